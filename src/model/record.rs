//! The data behind a [`Topology`](super::Topology). Collectors fill records in, the join merges
//! them, and `wire` stores them. Everything else goes through the handles' accessors.

use super::{
    Arch, Bar, Basis, Bytes, ClassCode, CoreKind, CpuArch, CpuModel, CpuSet, DeviceId, DeviceMinor,
    EmptySlot, Fact, GpuLabel, GpuState, Guid, HiveId, Import, IommuGroup, KfdNode, L3Domain,
    Layout, MigInstance, ModuleId, NicKind, NicPurpose, NumaId, NumaNode, Package, Partition,
    PciAddress, PciId, PciPath, PcieLink, Pod, Port, RackPlace, Role, Slot, StatedEnd, StatedPairs,
    StatedWire, Text, Unknown, Uuid, Vendor, VendorId, Warning, Wiring,
};

/// One machine.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Records {
    pub host: Host,
    /// In address order, with those of no known address last. A GPU's position is its label.
    pub gpus: Vec<GpuRecord>,
    pub nics: Vec<NicRecord>,
    /// In address order.
    pub functions: Vec<FunctionRecord>,
    pub empty_slots: Vec<EmptySlot>,
    /// In the order of their ids.
    pub kfd_nodes: Vec<KfdNode>,
    pub imports: Vec<Import>,
    pub stated_pairs: StatedPairs,
    pub warnings: Vec<Warning>,
}

/// Lookups in a list of functions that is in address order.
pub(crate) trait ByAddress {
    fn at(&self, address: PciAddress) -> Option<&FunctionRecord>;
    fn at_mut(&mut self, address: PciAddress) -> Option<&mut FunctionRecord>;
}

impl ByAddress for [FunctionRecord] {
    fn at(&self, address: PciAddress) -> Option<&FunctionRecord> {
        let position = self.binary_search_by_key(&address, |function| function.address).ok()?;
        Some(&self[position])
    }

    fn at_mut(&mut self, address: PciAddress) -> Option<&mut FunctionRecord> {
        let position = self.binary_search_by_key(&address, |function| function.address).ok()?;
        Some(&mut self[position])
    }
}

/// The label of the one of `gpus` that is at `address`.
pub(crate) fn gpu_at(gpus: &[GpuRecord], address: PciAddress) -> Option<GpuLabel> {
    gpus.iter().position(|gpu| gpu.address == Some(address)).map(GpuLabel::at)
}

keywords! {
    /// Which of NVIDIA's two kernel modules is loaded.
    pub KernelModule {
        /// The one whose source is published.
        Open = "open",
        /// The closed one.
        Proprietary = "proprietary",
    }
}

/// The machine, less its PCI devices.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Host {
    pub name: Fact<Text>,
    pub vendor: Fact<Text>,
    pub product: Fact<Text>,
    pub bios: Fact<Text>,
    pub cpu_arch: Fact<CpuArch>,
    pub cpu_model: Fact<CpuModel>,
    pub virtual_machine: Fact<bool>,
    pub amdgpu_driver: Fact<Text>,
    pub nvidia_driver: Fact<Text>,
    pub nvidia_module: Fact<KernelModule>,
    /// NVIDIA's driver was told to train no NVLink.
    pub has_nvlink_disabled: bool,
    pub amdgpu_noretry: Fact<i32>,
    /// A peer-memory module is loaded. GPUDirect RDMA can also work without one, through DMA-BUF.
    pub has_peer_memory: bool,
    /// Set where less than all of the machine's files was read.
    pub reduced_detail: Option<super::Detail>,
    /// The online CPUs.
    pub cpus: Fact<CpuSet>,
    pub packages: Fact<Vec<Package>>,
    pub l3_domains: Fact<Vec<L3Domain>>,
    pub core_kinds: Fact<Vec<CoreKind>>,
    pub memory: Fact<Bytes>,
    pub numa_nodes: Fact<Vec<NumaNode>>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct GpuRecord {
    /// Unknown only for a GPU that nothing but saved output names.
    pub address: Option<PciAddress>,
    pub vendor: Vendor,
    pub device_id: Fact<DeviceId>,
    pub model: Fact<Text>,
    pub arch: Fact<Arch>,
    pub wavefront_size: Fact<u32>,
    pub compute_units: Fact<u32>,
    pub memory: Fact<Bytes>,
    pub vram: Fact<Bytes>,
    pub gtt: Fact<Bytes>,
    pub uuid: Fact<Uuid>,
    pub minor: Fact<DeviceMinor>,
    pub device_nodes: Vec<super::DeviceNode>,
    pub numa_node: Fact<NumaId>,
    pub memory_node: Fact<NumaId>,
    pub cpus: Fact<CpuSet>,
    pub slot_link: Fact<PcieLink>,
    pub state: Fact<GpuState>,
    pub asleep: Fact<bool>,
    pub integrated: Fact<bool>,
    pub sramecc: Fact<bool>,
    pub hive: Fact<HiveId>,
    pub compute_partition: Fact<Text>,
    pub memory_partition: Fact<Text>,
    pub partitions: Vec<Partition>,
    pub expected_partitions: Fact<u32>,
    pub mig_mode: Fact<bool>,
    /// Whether the driver's report lists any, which it does without their ids in procfs.
    pub has_mig_devices: Fact<bool>,
    pub mig_instances: Fact<Vec<MigInstance>>,
    /// Its single fabric links, as saved output lists them. An empty list says that none is active.
    pub stated_wires: Option<Vec<StatedWire>>,
    /// The far end of each link that has one.
    pub stated_ends: Option<Vec<StatedEnd>>,
    pub firmware: Fact<Vec<super::Firmware>>,
    pub vbios: Fact<Text>,
    pub serial: Fact<Text>,
    pub part_number: Fact<Text>,
    pub physical_slot: Fact<Slot>,
    pub module_id: Fact<ModuleId>,
    pub rack_place: Fact<RackPlace>,
    pub pod: Fact<Pod>,
    /// The directory that holds the driver's files for it.
    pub sysfs_path: Fact<Text>,
    /// The join derives this from all the rest, so it is never stored.
    pub wiring: Wiring,
}

impl GpuRecord {
    pub fn new(vendor: Vendor, address: Option<PciAddress>) -> Self {
        Self {
            address,
            vendor,
            device_id: Fact::default(),
            model: Fact::default(),
            arch: Fact::default(),
            wavefront_size: Fact::default(),
            compute_units: Fact::default(),
            memory: Fact::default(),
            vram: Fact::default(),
            gtt: Fact::default(),
            uuid: Fact::default(),
            minor: Fact::default(),
            device_nodes: Vec::new(),
            numa_node: Fact::default(),
            memory_node: Fact::default(),
            cpus: Fact::default(),
            slot_link: Fact::default(),
            state: Fact::default(),
            asleep: Fact::default(),
            integrated: Fact::default(),
            sramecc: Fact::default(),
            hive: Fact::default(),
            compute_partition: Fact::default(),
            memory_partition: Fact::default(),
            partitions: Vec::new(),
            expected_partitions: Fact::default(),
            mig_mode: Fact::default(),
            has_mig_devices: Fact::default(),
            mig_instances: Fact::default(),
            stated_wires: None,
            stated_ends: None,
            firmware: Fact::default(),
            vbios: Fact::default(),
            serial: Fact::default(),
            part_number: Fact::default(),
            physical_slot: Fact::default(),
            module_id: Fact::default(),
            rack_place: Fact::default(),
            pod: Fact::default(),
            sysfs_path: Fact::default(),
            wiring: Wiring::default(),
        }
    }

    pub fn may_be_usable(&self) -> bool {
        self.state.value().is_none_or(|state| state == GpuState::Ready)
    }

    pub fn is_partitioned(&self) -> bool {
        self.partitions.len() > 1 || self.expected_partitions.value() > Some(1)
    }

    pub fn lacks_partitions(&self) -> bool {
        self.expected_partitions
            .value()
            .is_some_and(|expected| self.partitions.len() < expected as usize)
    }
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct NicRecord {
    pub label: Text,
    pub address: Option<PciAddress>,
    pub kind: NicKind,
    pub purpose: NicPurpose,
    /// Inferred for an adapter that is only known to be capable of RDMA.
    pub basis: Basis,
    pub board_id: Fact<Text>,
    pub physical_slot: Fact<Slot>,
    pub serial: Fact<Text>,
    pub part_number: Fact<Text>,
    pub guid: Fact<Guid>,
    pub firmware: Fact<Text>,
    pub numa_node: Fact<NumaId>,
    pub ports: Fact<Vec<Port>>,
    /// Its file under `/dev/infiniband`.
    pub device_node: Fact<Text>,
    /// Its network interfaces, as saved output names them. The kernel's are its function's.
    pub stated_interfaces: Vec<Text>,
}

impl NicRecord {
    pub fn new(label: Text, address: Option<PciAddress>, kind: NicKind) -> Self {
        Self {
            label,
            address,
            kind,
            purpose: NicPurpose::Jobs,
            basis: Basis::Observed,
            board_id: Fact::default(),
            physical_slot: Fact::default(),
            serial: Fact::default(),
            part_number: Fact::default(),
            guid: Fact::default(),
            firmware: Fact::default(),
            numa_node: Fact::default(),
            ports: Fact::default(),
            device_node: Fact::default(),
            stated_interfaces: Vec::new(),
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct FunctionRecord {
    pub address: PciAddress,
    pub path: Option<PciPath>,
    pub role: Option<Role>,
    pub vendor_id: Fact<VendorId>,
    pub device_id: Fact<DeviceId>,
    pub class: Fact<ClassCode>,
    pub driver: Fact<Text>,
    pub numa_node: Fact<NumaId>,
    pub asleep: Fact<bool>,
    pub link: Fact<PcieLink>,
    pub max_link: Fact<PcieLink>,
    /// A bridge inside a GPU's package.
    pub in_package: bool,
    /// Its link's figures are fixed by a specification, and say nothing of what it carries.
    pub placeholder_link: bool,
    pub layout: Option<Box<Layout>>,
    /// The maker's ids for the card or the switch, where an answer depends on them.
    pub subsystem: Fact<PciId>,
    /// Present on a virtual function only.
    pub physical_function: Fact<PciAddress>,
    pub enabled_vfs: Fact<u32>,
    pub total_vfs: Fact<u32>,
    pub iommu_group: Fact<IommuGroup>,
    pub bars: Fact<Vec<Bar>>,
    /// Its network interfaces or NVMe controllers.
    pub names: Vec<Text>,
    /// Bonds and VLANs above its interfaces.
    pub stacked_interfaces: Vec<Text>,
}

impl FunctionRecord {
    pub fn new(address: PciAddress, path: Option<PciPath>) -> Self {
        Self {
            address,
            path,
            role: None,
            vendor_id: Fact::default(),
            device_id: Fact::default(),
            class: Fact::default(),
            driver: Fact::default(),
            numa_node: Fact::default(),
            asleep: Fact::default(),
            link: Fact::default(),
            max_link: Fact::default(),
            in_package: false,
            placeholder_link: false,
            layout: None,
            subsystem: Fact::default(),
            physical_function: Fact::default(),
            enabled_vfs: Fact::default(),
            total_vfs: Fact::default(),
            iommu_group: Fact::default(),
            bars: Fact::default(),
            names: Vec::new(),
            stacked_interfaces: Vec::new(),
        }
    }

    pub fn id(&self) -> Option<PciId> {
        Some(PciId { vendor: self.vendor_id.value()?, device: self.device_id.value()? })
    }

    /// The bridges above it, from the root port down; none where its path is unknown.
    pub fn bridges(&self) -> &[PciAddress] {
        self.path.as_ref().map_or(&[], |path| &path.bridges)
    }
}

keywords! {
    /// A fact, for [`Gpu::basis`](crate::Gpu::basis), [`Function::basis`](crate::pci::Function::basis),
    /// [`Nic::basis_of`](crate::Nic::basis_of) and [`Topology::basis`](crate::Topology::basis). Each
    /// is named for its accessor.
    #[allow(missing_docs)]
    pub Field {
        VendorId = "vendor_id",
        DeviceId = "device_id",
        Class = "class",
        Driver = "driver",
        Link = "link",
        MaxLink = "max_link",
        IommuGroup = "iommu_group",
        Bars = "bars",
        Model = "model",
        Arch = "arch",
        WavefrontSize = "wavefront_size",
        ComputeUnits = "compute_units",
        Memory = "memory",
        Uuid = "uuid",
        Minor = "minor",
        NumaNode = "numa_node",
        MemoryNode = "memory_node",
        Cpus = "cpus",
        SlotLink = "slot_link",
        Asleep = "asleep",
        HostName = "host_name",
        CpuArch = "cpu_arch",
        CpuModel = "cpu_model",
        VirtualMachine = "virtual_machine",
        NvidiaDriver = "nvidia_driver",
        NvidiaModule = "nvidia_module",
        AmdgpuDriver = "amdgpu_driver",
        AmdgpuNoretry = "amdgpu_noretry",
        Packages = "packages",
        NumaNodes = "numa_nodes",
        L3Domains = "l3_domains",
        CoreKinds = "core_kinds",
        HostMemory = "host_memory",
        Vram = "vram",
        Gtt = "gtt",
        State = "state",
        Integrated = "integrated",
        Sramecc = "sramecc",
        Hive = "hive",
        ComputePartitionMode = "compute_partition_mode",
        MemoryPartitionMode = "memory_partition_mode",
        ExpectedPartitions = "expected_partitions",
        MigMode = "mig_mode",
        MigDevices = "mig_devices",
        MigInstances = "mig_instances",
        Vbios = "vbios",
        Serial = "serial",
        PartNumber = "part_number",
        SysfsPath = "sysfs_path",
        BoardId = "board_id",
        Firmware = "firmware",
        Ports = "ports",
        DeviceNode = "device_node",
        Subsystem = "subsystem",
        PhysicalFunction = "physical_function",
        EnabledVfs = "enabled_vfs",
        TotalVfs = "total_vfs",
        HostVendor = "host_vendor",
        HostProduct = "host_product",
        HostBios = "host_bios",
        PhysicalSlot = "physical_slot",
        ModuleId = "module_id",
        RackPlace = "rack_place",
        Pod = "pod",
        Guid = "guid",
    }
}

/// Ties a record's facts to their [`Field`]s. It names the other members too, so that a new one
/// does not compile until it is in one list or the other.
macro_rules! basis_of {
    ($record:ident { $($fact:ident: $field:ident,)* } except $($other:ident),*) => {
        impl $record {
            pub fn basis(&self, field: Field) -> Result<Basis, Unknown> {
                let Self { $($fact,)* $($other: _,)* } = self;
                match field {
                    $(Field::$field => $fact.basis(),)*
                    _ => Err(Unknown::NotCollected),
                }
            }
        }
    };
}

basis_of! {
    Host {
        name: HostName,
        vendor: HostVendor,
        product: HostProduct,
        bios: HostBios,
        cpu_arch: CpuArch,
        cpu_model: CpuModel,
        virtual_machine: VirtualMachine,
        nvidia_driver: NvidiaDriver,
        nvidia_module: NvidiaModule,
        amdgpu_driver: AmdgpuDriver,
        amdgpu_noretry: AmdgpuNoretry,
        cpus: Cpus,
        packages: Packages,
        l3_domains: L3Domains,
        core_kinds: CoreKinds,
        memory: HostMemory,
        numa_nodes: NumaNodes,
    }
    except has_nvlink_disabled, has_peer_memory, reduced_detail
}

basis_of! {
    GpuRecord {
        device_id: DeviceId,
        model: Model,
        arch: Arch,
        wavefront_size: WavefrontSize,
        compute_units: ComputeUnits,
        memory: Memory,
        vram: Vram,
        gtt: Gtt,
        uuid: Uuid,
        minor: Minor,
        numa_node: NumaNode,
        memory_node: MemoryNode,
        cpus: Cpus,
        slot_link: SlotLink,
        state: State,
        asleep: Asleep,
        integrated: Integrated,
        sramecc: Sramecc,
        hive: Hive,
        compute_partition: ComputePartitionMode,
        memory_partition: MemoryPartitionMode,
        expected_partitions: ExpectedPartitions,
        mig_mode: MigMode,
        has_mig_devices: MigDevices,
        mig_instances: MigInstances,
        firmware: Firmware,
        vbios: Vbios,
        serial: Serial,
        part_number: PartNumber,
        physical_slot: PhysicalSlot,
        module_id: ModuleId,
        rack_place: RackPlace,
        pod: Pod,
        sysfs_path: SysfsPath,
    }
    except address, vendor, device_nodes, partitions, stated_wires, stated_ends, wiring
}

basis_of! {
    NicRecord {
        board_id: BoardId,
        physical_slot: PhysicalSlot,
        serial: Serial,
        part_number: PartNumber,
        guid: Guid,
        firmware: Firmware,
        numa_node: NumaNode,
        ports: Ports,
        device_node: DeviceNode,
    }
    except label, address, kind, purpose, basis, stated_interfaces
}

basis_of! {
    FunctionRecord {
        vendor_id: VendorId,
        device_id: DeviceId,
        class: Class,
        driver: Driver,
        numa_node: NumaNode,
        asleep: Asleep,
        link: Link,
        max_link: MaxLink,
        subsystem: Subsystem,
        physical_function: PhysicalFunction,
        enabled_vfs: EnabledVfs,
        total_vfs: TotalVfs,
        iommu_group: IommuGroup,
        bars: Bars,
    }
    except address, path, role, in_package, placeholder_link, layout, names, stacked_interfaces
}

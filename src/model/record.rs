//! The data behind a [`Topology`](super::Topology). Collectors fill records in, the join merges
//! them, and `wire` stores them. Everything else goes through the handles' accessors.

use super::{
    Arch, Bar, Basis, Bytes, ClassCode, CpuArch, CpuModel, CpuSet, DeviceId, DeviceMinor, Fact,
    GpuLabel, GpuState, HiveId, Import, IommuGroup, KfdNode, Layout, MigInstance, NicKind,
    NicPurpose, NumaId, NumaNode, Package, Partition, PciAddress, PciId, PciPath, PcieLink, Port,
    Role, StatedEnd, StatedPairs, StatedWire, Text, Uuid, Vendor, VendorId, Warning, Wiring,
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
    /// In the order of their ids.
    pub kfd_nodes: Vec<KfdNode>,
    pub imports: Vec<Import>,
    pub stated_pairs: StatedPairs,
    pub warnings: Vec<Warning>,
}

impl Records {
    pub fn function_position(&self, address: PciAddress) -> Option<usize> {
        self.functions.binary_search_by_key(&address, |function| function.address).ok()
    }

    pub fn function(&self, address: PciAddress) -> Option<&FunctionRecord> {
        Some(&self.functions[self.function_position(address)?])
    }

    pub fn function_mut(&mut self, address: PciAddress) -> Option<&mut FunctionRecord> {
        let position = self.function_position(address)?;
        Some(&mut self.functions[position])
    }

    /// `None` where no NVSwitch is in view, or where a function may be one that cannot be identified.
    pub fn switch_count(&self) -> Option<SwitchCount> {
        let switches =
            || self.functions.iter().filter(|function| function.role == Some(Role::Nvswitch));
        // A switch's ids can read as zeros. It then still sits below the same root port as the others.
        let is_blank = |function: &FunctionRecord| {
            function.class.value().is_some_and(|class| class.get() == 0)
                && switches().any(|switch| switch.bridges().first() == function.bridges().first())
        };
        let mut generations = Vec::new();
        for function in self.functions.iter().filter(|function| function.path.is_some()) {
            match function.id().and_then(crate::catalog::nvswitch) {
                Some(arch) => generations.push(arch),
                None if function.role == Some(Role::Nvswitch) || is_blank(function) => return None,
                None if function.role.is_none()
                    && function.vendor_id.value().is_none_or(|id| id == VendorId::NVIDIA) =>
                {
                    return None;
                }
                None => {}
            }
        }
        let per_board = crate::catalog::switches_per_board(*generations.first()?);
        Some(SwitchCount {
            found: generations.len(),
            expected: generations.len().next_multiple_of(per_board),
        })
    }

    pub fn gpu_at(&self, address: PciAddress) -> Option<GpuLabel> {
        self.gpus.iter().position(|gpu| gpu.address == Some(address)).map(GpuLabel::at)
    }
}

/// The NVSwitches in view, and those that their boards have.
#[derive(Debug, Clone, Copy)]
pub(crate) struct SwitchCount {
    pub found: usize,
    pub expected: usize,
}

keywords! {
    /// Which of NVIDIA's two kernel modules is loaded.
    pub(crate) KernelModule {
        Open = "open",
        Proprietary = "proprietary",
    }
}

/// The machine, less its PCI devices.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Host {
    pub name: Option<Text>,
    pub cpu_arch: Option<CpuArch>,
    pub cpu_model: Option<CpuModel>,
    pub virtual_machine: Option<bool>,
    pub nvidia_driver: Option<Text>,
    pub nvidia_module: Option<KernelModule>,
    /// NVIDIA's driver was told to train no NVLink.
    pub has_nvlink_disabled: bool,
    pub amdgpu_noretry: Option<i32>,
    /// A peer-memory module is loaded. GPUDirect RDMA can also work without one, through DMA-BUF.
    pub has_peer_memory: bool,
    /// Set where less than all of the machine's files was read.
    pub reduced_detail: Option<super::Detail>,
    /// The online CPUs.
    pub cpus: Option<CpuSet>,
    pub packages: Option<Vec<Package>>,
    pub numa_nodes: Option<Vec<NumaNode>>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct GpuRecord {
    /// Unknown only for a GPU that nothing but saved output names.
    pub address: Option<PciAddress>,
    pub vendor: Vendor,
    pub device_id: Option<DeviceId>,
    pub model: Fact<Text>,
    pub arch: Fact<Arch>,
    pub wavefront_size: Fact<u32>,
    pub compute_units: Fact<u32>,
    pub memory: Fact<Bytes>,
    pub vram: Option<Bytes>,
    pub gtt: Option<Bytes>,
    pub uuid: Fact<Uuid>,
    pub minor: Fact<DeviceMinor>,
    pub device_nodes: Vec<Text>,
    pub numa_node: Fact<NumaId>,
    pub memory_node: Fact<NumaId>,
    pub cpus: Fact<CpuSet>,
    pub slot_link: Fact<PcieLink>,
    pub state: Option<GpuState>,
    pub asleep: Fact<bool>,
    pub integrated: Option<bool>,
    pub sramecc: Option<bool>,
    pub hive: Option<HiveId>,
    pub compute_partition: Option<Text>,
    pub memory_partition: Option<Text>,
    pub partitions: Vec<Partition>,
    pub expected_partitions: Option<u32>,
    pub mig_mode: Option<bool>,
    /// Whether the driver's report lists any, which it does without their ids in procfs.
    pub has_mig_devices: Option<bool>,
    pub mig_instances: Option<Vec<MigInstance>>,
    /// Its single fabric links, as saved output lists them. An empty list says that none is active.
    pub stated_wires: Option<Vec<StatedWire>>,
    /// The far end of each link that has one.
    pub stated_ends: Option<Vec<StatedEnd>>,
    pub vbios: Option<Text>,
    /// The directory that holds the driver's files for it.
    pub sysfs_path: Option<Text>,
    /// The join derives this from all the rest, so it is never stored.
    pub wiring: Wiring,
}

impl GpuRecord {
    pub fn new(vendor: Vendor, address: Option<PciAddress>) -> Self {
        Self {
            address,
            vendor,
            device_id: None,
            model: Fact::default(),
            arch: Fact::default(),
            wavefront_size: Fact::default(),
            compute_units: Fact::default(),
            memory: Fact::default(),
            vram: None,
            gtt: None,
            uuid: Fact::default(),
            minor: Fact::default(),
            device_nodes: Vec::new(),
            numa_node: Fact::default(),
            memory_node: Fact::default(),
            cpus: Fact::default(),
            slot_link: Fact::default(),
            state: None,
            asleep: Fact::default(),
            integrated: None,
            sramecc: None,
            hive: None,
            compute_partition: None,
            memory_partition: None,
            partitions: Vec::new(),
            expected_partitions: None,
            mig_mode: None,
            has_mig_devices: None,
            mig_instances: None,
            stated_wires: None,
            stated_ends: None,
            vbios: None,
            sysfs_path: None,
            wiring: Wiring::default(),
        }
    }

    pub fn id(&self) -> Option<PciId> {
        Some(PciId { vendor: self.vendor.id(), device: self.device_id? })
    }

    pub fn may_be_usable(&self) -> bool {
        self.state.is_none_or(|state| state == GpuState::Ready)
    }

    pub fn is_partitioned(&self) -> bool {
        self.partitions.len() > 1 || self.expected_partitions > Some(1)
    }

    pub fn lacks_partitions(&self) -> bool {
        self.expected_partitions.is_some_and(|expected| self.partitions.len() < expected as usize)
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
    pub board_id: Option<Text>,
    pub firmware: Option<Text>,
    pub numa_node: Option<NumaId>,
    pub ports: Option<Vec<Port>>,
    /// Its file under `/dev/infiniband`.
    pub device_node: Option<Text>,
}

impl NicRecord {
    pub fn new(label: Text, address: Option<PciAddress>, kind: NicKind) -> Self {
        Self {
            label,
            address,
            kind,
            purpose: NicPurpose::Jobs,
            basis: Basis::Observed,
            board_id: None,
            firmware: None,
            numa_node: None,
            ports: None,
            device_node: None,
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
    pub subsystem: Option<PciId>,
    /// Present on a virtual function only.
    pub physical_function: Option<PciAddress>,
    pub enabled_vfs: Option<u32>,
    pub total_vfs: Option<u32>,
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
            subsystem: None,
            physical_function: None,
            enabled_vfs: None,
            total_vfs: None,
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

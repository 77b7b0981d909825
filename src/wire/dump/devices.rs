//! A dump's GPUs, NICs and PCI functions.

use serde::{Deserialize, Serialize};

use super::positions::{StoredPod, StoredSlot};
use crate::model::{
    Arch, Bar, Basis, Bytes, ClassCode, CpuSet, DeviceId, DeviceMinor, FarEnd, Field, Function,
    FunctionRecord, Gid, GidEntry, GidIndex, Gpu, GpuLabel, GpuRecord, GpuState, Guid, HiveId,
    IommuGroup, Layout, Lid, LinkLayer, MegabitsPerSecond, MegabytesPerSecond, MigInstance,
    ModuleId, NicKind, NicPurpose, NicRecord, NumaId, Partition, PciAddress, PciId, PciPath,
    PcieLink, Port, PortState, RackPlace, RoceVersion, Role, StatedEnd, StatedWire, Text, Uuid,
    Vendor, VendorId, Wiring,
};
use crate::wire::later::{Losses, Word};
use crate::wire::provenance::Provenance;

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct StoredGpu {
    pub label: GpuLabel,
    /// Unknown only for a GPU that nothing but saved output names.
    address: Option<PciAddress>,
    vendor: Word<Vendor>,
    device_id: Option<DeviceId>,
    model: Option<Text>,
    arch: Option<Word<Arch>>,
    wavefront_size: Option<u32>,
    compute_units: Option<u32>,
    memory_bytes: Option<Bytes>,
    vram_bytes: Option<Bytes>,
    gtt_bytes: Option<Bytes>,
    uuid: Option<Word<Uuid>>,
    minor: Option<DeviceMinor>,
    device_nodes: Vec<Text>,
    numa_node: Option<NumaId>,
    memory_node: Option<NumaId>,
    cpus: Option<CpuSet>,
    slot_link: Option<PcieLink>,
    state: Option<Word<GpuState>>,
    asleep: Option<bool>,
    integrated: Option<bool>,
    sramecc: Option<bool>,
    hive: Option<HiveId>,
    compute_partition: Option<Text>,
    memory_partition: Option<Text>,
    partitions: Vec<Partition>,
    /// How many partitions its mode, or else its peers, call for.
    expected_partitions: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    mig_mode: Option<bool>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    has_mig_devices: Option<bool>,
    mig_instances: Option<Vec<MigInstance>>,
    imported_nvlinks: Option<Vec<StoredWire>>,
    /// Where each connected NVLink leads.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    imported_link_ends: Option<Vec<StoredEnd>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    vbios: Option<Text>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    firmware: Option<Vec<crate::model::Firmware>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    serial: Option<Text>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    part_number: Option<Text>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    physical_slot: Option<StoredSlot>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    module_id: Option<ModuleId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    rack_place: Option<RackPlace>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pod: Option<StoredPod>,
    /// The directory that holds the driver's files for it.
    sysfs_path: Option<Text>,
    provenance: Provenance,
}

/// One line of saved `nvidia-smi nvlink --status`.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct StoredWire {
    active: bool,
    mb_s: Option<MegabytesPerSecond>,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct StoredEnd {
    link: Option<u16>,
    /// An address, `switch` or `cpu`.
    to: Text,
}

impl StoredEnd {
    fn of(end: StatedEnd) -> Self {
        let to = match end.to {
            FarEnd::Device(address) => address.to_string(),
            FarEnd::Switch => "switch".into(),
            FarEnd::Cpu => "cpu".into(),
        };
        Self { link: end.link, to: Text::new(to) }
    }

    fn load(self) -> Option<StatedEnd> {
        let to = match &*self.to {
            "switch" => FarEnd::Switch,
            "cpu" => FarEnd::Cpu,
            address => FarEnd::Device(address.parse().ok()?),
        };
        Some(StatedEnd { link: self.link, to })
    }
}

impl StoredGpu {
    pub fn of(handle: Gpu<'_>, gpu: GpuRecord) -> Self {
        let wire = |wire: StatedWire| StoredWire { active: wire.active, mb_s: wire.rate };
        Self {
            label: handle.label(),
            address: gpu.address,
            vendor: gpu.vendor.into(),
            device_id: gpu.device_id.into_value(),
            model: gpu.model.get().cloned(),
            arch: gpu.arch.value().map(Word::from),
            wavefront_size: gpu.wavefront_size.value(),
            compute_units: gpu.compute_units.value(),
            memory_bytes: gpu.memory.value(),
            vram_bytes: gpu.vram.into_value(),
            gtt_bytes: gpu.gtt.into_value(),
            uuid: gpu.uuid.value().map(Word::from),
            minor: gpu.minor.value(),
            device_nodes: gpu.device_nodes.iter().map(|node| Text::new(node.path())).collect(),
            numa_node: gpu.numa_node.value(),
            memory_node: gpu.memory_node.value(),
            cpus: gpu.cpus.get().cloned(),
            slot_link: gpu.slot_link.value(),
            state: gpu.state.into_value().map(Word::from),
            asleep: gpu.asleep.value(),
            integrated: gpu.integrated.into_value(),
            sramecc: gpu.sramecc.into_value(),
            hive: gpu.hive.into_value(),
            compute_partition: gpu.compute_partition.into_value(),
            memory_partition: gpu.memory_partition.into_value(),
            partitions: gpu.partitions,
            expected_partitions: gpu.expected_partitions.into_value(),
            mig_mode: gpu.mig_mode.into_value(),
            has_mig_devices: gpu.has_mig_devices.into_value(),
            mig_instances: gpu.mig_instances.into_value(),
            imported_nvlinks: gpu.stated_wires.map(|wires| wires.into_iter().map(wire).collect()),
            imported_link_ends: gpu
                .stated_ends
                .map(|ends| ends.into_iter().map(StoredEnd::of).collect()),
            firmware: gpu.firmware.into_value(),
            vbios: gpu.vbios.into_value(),
            serial: gpu.serial.into_value(),
            part_number: gpu.part_number.into_value(),
            physical_slot: gpu.physical_slot.into_value().map(StoredSlot::of),
            module_id: gpu.module_id.into_value(),
            rack_place: gpu.rack_place.into_value(),
            pod: gpu.pod.into_value().map(StoredPod::of),
            sysfs_path: gpu.sysfs_path.into_value(),
            provenance: Provenance::of(|field| handle.basis(field)),
        }
    }

    pub fn load(self, unstated: Basis, losses: &mut Losses) -> GpuRecord {
        let known = self.provenance.load(unstated, losses);
        let wire = |wire: StoredWire| StatedWire { active: wire.active, rate: wire.mb_s };
        GpuRecord {
            address: self.address,
            vendor: losses.word("vendor", self.vendor).unwrap_or(Vendor::Unknown),
            device_id: known.fact(Field::DeviceId, self.device_id),
            model: known.fact(Field::Model, self.model),
            arch: known.fact(Field::Arch, losses.word("architecture", self.arch)),
            wavefront_size: known.fact(Field::WavefrontSize, self.wavefront_size),
            compute_units: known.fact(Field::ComputeUnits, self.compute_units),
            memory: known.fact(Field::Memory, self.memory_bytes),
            vram: known.fact(Field::Vram, self.vram_bytes),
            gtt: known.fact(Field::Gtt, self.gtt_bytes),
            uuid: known.fact(Field::Uuid, losses.word("UUID", self.uuid)),
            minor: known.fact(Field::Minor, self.minor),
            // A later release may know more kinds.
            device_nodes: self.device_nodes.iter().filter_map(|path| path.parse().ok()).collect(),
            numa_node: known.fact(Field::NumaNode, self.numa_node),
            memory_node: known.fact(Field::MemoryNode, self.memory_node),
            cpus: known.fact(Field::Cpus, self.cpus),
            slot_link: known.fact(Field::SlotLink, self.slot_link),
            state: known.fact(Field::State, losses.word("GPU state", self.state)),
            asleep: known.fact(Field::Asleep, self.asleep),
            integrated: known.fact(Field::Integrated, self.integrated),
            sramecc: known.fact(Field::Sramecc, self.sramecc),
            hive: known.fact(Field::Hive, self.hive),
            compute_partition: known.fact(Field::ComputePartitionMode, self.compute_partition),
            memory_partition: known.fact(Field::MemoryPartitionMode, self.memory_partition),
            partitions: self.partitions,
            expected_partitions: known.fact(Field::ExpectedPartitions, self.expected_partitions),
            mig_mode: known.fact(Field::MigMode, self.mig_mode),
            has_mig_devices: known.fact(Field::MigDevices, self.has_mig_devices),
            mig_instances: known.fact(Field::MigInstances, self.mig_instances),
            stated_wires: self.imported_nvlinks.map(|wires| wires.into_iter().map(wire).collect()),
            stated_ends: self
                .imported_link_ends
                .and_then(|ends| ends.into_iter().map(StoredEnd::load).collect()),
            firmware: known.fact(Field::Firmware, self.firmware),
            vbios: known.fact(Field::Vbios, self.vbios),
            serial: known.fact(Field::Serial, self.serial),
            part_number: known.fact(Field::PartNumber, self.part_number),
            physical_slot: known
                .fact(Field::PhysicalSlot, self.physical_slot.and_then(|slot| slot.load(losses))),
            module_id: known.fact(Field::ModuleId, self.module_id),
            rack_place: known.fact(Field::RackPlace, self.rack_place),
            pod: known.fact(Field::Pod, self.pod.and_then(|pod| pod.load(losses))),
            sysfs_path: known.fact(Field::SysfsPath, self.sysfs_path),
            wiring: Wiring::default(),
        }
    }
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct StoredNic {
    label: Text,
    address: Option<PciAddress>,
    kind: Word<NicKind>,
    #[serde(default)]
    purpose: Option<Word<NicPurpose>>,
    /// Left out where it is observed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    basis: Option<Word<Basis>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    board_id: Option<Text>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    physical_slot: Option<StoredSlot>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    serial: Option<Text>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    part_number: Option<Text>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    guid: Option<Guid>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    firmware: Option<Text>,
    numa_node: Option<NumaId>,
    ports: Option<Vec<StoredPort>>,
    /// Its file under `/dev/infiniband`.
    device_node: Option<Text>,
    /// Its network interfaces, where saved output names them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    imported_interfaces: Vec<Text>,
    #[serde(default)]
    provenance: Provenance,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct StoredPort {
    number: u32,
    state: Option<Word<PortState>>,
    physical_state: Option<Text>,
    mbit_s: Option<MegabitsPerSecond>,
    link_layer: Option<Text>,
    /// The entries of its GID table that are in use.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    gids: Option<Vec<StoredGid>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    guid: Option<Guid>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    lid: Option<Lid>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    mtu_bytes: Option<Bytes>,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct StoredGid {
    index: GidIndex,
    gid: Gid,
    roce_version: Option<Word<RoceVersion>>,
    interface: Option<Text>,
}

impl StoredGid {
    fn of(GidEntry { index, gid, roce_version, interface }: GidEntry) -> Self {
        Self { index, gid, roce_version: roce_version.map(Word::from), interface }
    }

    fn load(self, losses: &mut Losses) -> GidEntry {
        let roce_version = losses.word("RoCE version", self.roce_version);
        GidEntry { index: self.index, gid: self.gid, roce_version, interface: self.interface }
    }
}

impl StoredNic {
    pub fn of(nic: NicRecord) -> Self {
        let port = |port: Port| StoredPort {
            number: port.number,
            state: port.state.map(Word::from),
            physical_state: port.physical_state,
            mbit_s: port.mbit_s,
            link_layer: port.link_layer.map(|layer| Text::new(layer.name())),
            gids: port.gids.map(|gids| gids.into_iter().map(StoredGid::of).collect()),
            guid: port.guid,
            lid: port.lid,
            mtu_bytes: port.mtu,
        };
        Self {
            provenance: Provenance::of(|field| nic.basis(field)),
            label: nic.label,
            address: nic.address,
            kind: nic.kind.into(),
            purpose: Some(nic.purpose.into()),
            basis: (nic.basis != Basis::Observed).then(|| nic.basis.into()),
            board_id: nic.board_id.into_value(),
            physical_slot: nic.physical_slot.into_value().map(StoredSlot::of),
            serial: nic.serial.into_value(),
            part_number: nic.part_number.into_value(),
            guid: nic.guid.into_value(),
            firmware: nic.firmware.into_value(),
            numa_node: nic.numa_node.into_value(),
            ports: nic.ports.into_value().map(|ports| ports.into_iter().map(port).collect()),
            device_node: nic.device_node.into_value(),
            imported_interfaces: nic.stated_interfaces,
        }
    }

    pub fn load(self, unstated: Basis, losses: &mut Losses) -> NicRecord {
        let known = self.provenance.load(unstated, losses);
        let kind = losses.word("NIC kind", self.kind).unwrap_or(NicKind::Unknown);
        let purpose = losses.word("NIC purpose", self.purpose).unwrap_or(NicPurpose::Jobs);
        let basis = losses.word("basis", self.basis).unwrap_or(Basis::Observed);
        let slot = self.physical_slot.and_then(|slot| slot.load(losses));
        let port = |port: StoredPort| Port {
            number: port.number,
            state: losses.word("port state", port.state),
            physical_state: port.physical_state,
            mbit_s: port.mbit_s,
            link_layer: port.link_layer.and_then(|name| LinkLayer::from_name(&name)),
            gids: port.gids.map(|gids| gids.into_iter().map(|gid| gid.load(losses)).collect()),
            guid: port.guid,
            lid: port.lid,
            mtu: port.mtu_bytes,
        };
        NicRecord {
            label: self.label,
            address: self.address,
            kind,
            purpose,
            basis,
            board_id: known.fact(Field::BoardId, self.board_id),
            physical_slot: known.fact(Field::PhysicalSlot, slot),
            serial: known.fact(Field::Serial, self.serial),
            part_number: known.fact(Field::PartNumber, self.part_number),
            guid: known.fact(Field::Guid, self.guid),
            firmware: known.fact(Field::Firmware, self.firmware),
            numa_node: known.fact(Field::NumaNode, self.numa_node),
            ports: known
                .fact(Field::Ports, self.ports.map(|ports| ports.into_iter().map(port).collect())),
            device_node: known.fact(Field::DeviceNode, self.device_node),
            stated_interfaces: self.imported_interfaces,
        }
    }
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct StoredFunction {
    address: PciAddress,
    path: Option<PciPath>,
    role: Option<Word<Role>>,
    vendor_id: Option<VendorId>,
    device_id: Option<DeviceId>,
    class: Option<ClassCode>,
    driver: Option<Text>,
    numa_node: Option<NumaId>,
    asleep: Option<bool>,
    link: Option<PcieLink>,
    max_link: Option<PcieLink>,
    /// A bridge inside a GPU's package.
    in_package: bool,
    /// Its link's figures say nothing of what it carries, as in a USB4 tunnel.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    placeholder_link: bool,
    /// Its place as an NCCL topology file gives it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    layout: Option<Box<Layout>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, schemars(with = "Option<String>"))]
    subsystem: Option<PciId>,
    /// Present on a virtual function only.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    physical_function: Option<PciAddress>,
    sriov_enabled_vfs: Option<u32>,
    sriov_total_vfs: Option<u32>,
    iommu_group: Option<IommuGroup>,
    bars: Option<Vec<Bar>>,
    /// Its network interfaces or NVMe controllers.
    names: Vec<Text>,
    /// Bonds and VLANs above its interfaces.
    stacked_interfaces: Vec<Text>,
    provenance: Provenance,
}

impl StoredFunction {
    pub fn of(handle: Function<'_>, function: FunctionRecord) -> Self {
        Self {
            address: function.address,
            path: function.path,
            role: function.role.map(Word::from),
            vendor_id: function.vendor_id.value(),
            device_id: function.device_id.value(),
            class: function.class.value(),
            driver: function.driver.get().cloned(),
            numa_node: function.numa_node.value(),
            asleep: function.asleep.value(),
            link: function.link.value(),
            max_link: function.max_link.value(),
            in_package: function.in_package,
            placeholder_link: function.placeholder_link,
            layout: function.layout,
            subsystem: function.subsystem.into_value(),
            physical_function: function.physical_function.into_value(),
            sriov_enabled_vfs: function.enabled_vfs.into_value(),
            sriov_total_vfs: function.total_vfs.into_value(),
            iommu_group: function.iommu_group.value(),
            bars: function.bars.get().cloned(),
            names: function.names,
            stacked_interfaces: function.stacked_interfaces,
            provenance: Provenance::of(|field| handle.basis(field)),
        }
    }

    pub fn load(self, unstated: Basis, losses: &mut Losses) -> FunctionRecord {
        let known = self.provenance.load(unstated, losses);
        FunctionRecord {
            address: self.address,
            path: self.path,
            role: losses.word("role", self.role),
            vendor_id: known.fact(Field::VendorId, self.vendor_id),
            device_id: known.fact(Field::DeviceId, self.device_id),
            class: known.fact(Field::Class, self.class),
            driver: known.fact(Field::Driver, self.driver),
            numa_node: known.fact(Field::NumaNode, self.numa_node),
            asleep: known.fact(Field::Asleep, self.asleep),
            link: known.fact(Field::Link, self.link),
            max_link: known.fact(Field::MaxLink, self.max_link),
            in_package: self.in_package,
            placeholder_link: self.placeholder_link,
            layout: self.layout,
            subsystem: known.fact(Field::Subsystem, self.subsystem),
            physical_function: known.fact(Field::PhysicalFunction, self.physical_function),
            enabled_vfs: known.fact(Field::EnabledVfs, self.sriov_enabled_vfs),
            total_vfs: known.fact(Field::TotalVfs, self.sriov_total_vfs),
            iommu_group: known.fact(Field::IommuGroup, self.iommu_group),
            bars: known.fact(Field::Bars, self.bars),
            names: self.names,
            stacked_interfaces: self.stacked_interfaces,
        }
    }
}

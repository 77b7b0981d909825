//! The documents that describe devices one at a time.

use super::{documents, layout_notes};
use crate::analysis::RuntimeOrder;
use crate::catalog::Monitor;
use crate::export::outline::{Node, Scope, outline};
use crate::model::{
    Arch, Bytes, CpuSet, Device, DeviceMinor, Gpu, GpuLabel, GpuState, GpuTelemetry, GpuUser, Guid,
    HiveId, ImportKind, KfdNodeId, MigInstance, ModuleId, Nic, NicKind, NicPurpose, NumaId,
    Partition, PciAddress, PcieLink, Pod, Port, Processes, RackPlace, Slot, SlotSource, Topology,
    Uuid, Vendor, View,
};
use crate::wire::provenance::Provenance;

documents! {
    /// `gputopo list`.
    pub struct List {
        /// What the machine is.
        pub host: HostEntry,
        /// The GPUs, in address order.
        pub gpus: Vec<GpuEntry>,
        /// The RDMA devices and Slingshot NICs that are for jobs, in address order.
        pub nics: Vec<NicEntry>,
        /// Those that are not for jobs.
        pub other_nics: Vec<NicEntry>,
        /// The KFD nodes that a container or a cgroup keeps from this process.
        pub hidden_kfd_nodes: Vec<KfdNodeId>,
        /// What a reader must know, in sentences.
        pub notes: Vec<String>,
    }

    /// The machine of a [`List`].
    pub struct HostEntry {
        /// Its host name.
        pub name: Option<String>,
        /// Who makes it.
        pub vendor: Option<String>,
        /// Its model.
        pub product: Option<String>,
        /// The version of its firmware.
        pub bios: Option<String>,
        /// The version of its GPU driver.
        pub driver: Option<String>,
        /// The kernel module that has that version.
        pub driver_name: Option<String>,
    }

    /// One GPU of a [`List`].
    pub struct GpuEntry {
        /// Its name for display.
        pub label: GpuLabel,
        /// Its lasting key.
        pub address: Option<PciAddress>,
        /// Who makes it.
        pub vendor: Vendor,
        /// Its product name.
        pub model: Option<String>,
        /// Its compiler target.
        pub arch: Option<Arch>,
        /// The threads in one wavefront.
        pub wavefront_size: Option<u32>,
        /// Its compute units, over all partitions.
        pub compute_units: Option<u32>,
        /// The memory that a runtime can allocate.
        pub memory_bytes: Option<Bytes>,
        /// amdgpu's dedicated memory, or an APU's carve-out.
        pub vram_bytes: Option<Bytes>,
        /// The system memory that amdgpu may map for it.
        pub gtt_bytes: Option<Bytes>,
        /// Its UUID.
        pub uuid: Option<Uuid>,
        /// The name of the slot that it is in.
        pub physical_slot: Option<String>,
        /// What names that slot.
        pub physical_slot_source: Option<SlotSource>,
        /// Its socket, if it is an SXM or OAM module.
        pub module_id: Option<ModuleId>,
        /// The serial number of its board.
        pub serial: Option<String>,
        /// The maker's part number of its board.
        pub part_number: Option<String>,
        /// The version of its video BIOS.
        pub vbios: Option<String>,
        /// Where its tray is in a rack.
        pub rack_place: Option<RackPlace>,
        /// The NVLink clique or UALink pod that it shares with other machines' GPUs.
        pub pod: Option<Pod>,
        /// The N of its `/dev/nvidiaN`.
        pub minor: Option<DeviceMinor>,
        /// The paths under `/dev` that are known to be its own.
        pub device_nodes: Vec<String>,
        /// The NUMA node that it is attached to.
        pub numa_node: Option<NumaId>,
        /// The NUMA node that is its own memory.
        pub memory_node: Option<NumaId>,
        /// The online CPUs that are local to it.
        pub cpus: Option<CpuSet>,
        /// What the link of its slot runs at.
        pub slot_link: Option<PcieLink>,
        /// Its xGMI group.
        pub hive: Option<HiveId>,
        /// Its KFD nodes that are in view.
        pub partitions: Vec<Partition>,
        /// Its MIG instances.
        pub mig_instances: Option<Vec<MigInstance>>,
        /// Whether it is a CPU's built-in graphics.
        pub integrated: Option<bool>,
        /// Whether it is runtime-suspended.
        pub asleep: Option<bool>,
        /// Whether it can be used.
        pub state: Option<GpuState>,
        /// The HIP or CUDA index of each of its partitions; empty if the process cannot see it.
        pub runtime_indices: Option<Vec<crate::model::RuntimeIndex>>,
        /// For each fact, how it is known or why it is not.
        provenance: Provenance,
    }

    /// One NIC of a [`List`].
    pub struct NicEntry {
        /// The kernel's name for it.
        pub label: String,
        /// Its address. A software device has none.
        pub address: Option<PciAddress>,
        /// How programs reach it.
        pub kind: NicKind,
        /// What it is for.
        pub purpose: NicPurpose,
        /// Inferred for an adapter that is only known to be capable of RDMA.
        pub basis: crate::Basis,
        /// Its network interfaces, such as `ib0`.
        pub interfaces: Vec<String>,
        /// Its product name.
        pub model: Option<String>,
        /// The NUMA node that it is attached to.
        pub numa_node: Option<NumaId>,
        /// What the link of its slot runs at.
        pub slot_link: Option<PcieLink>,
        /// The name of the slot that it is in.
        pub physical_slot: Option<String>,
        /// What names that slot.
        pub physical_slot_source: Option<SlotSource>,
        /// The serial number of its board.
        pub serial: Option<String>,
        /// The maker's part number of its board.
        pub part_number: Option<String>,
        /// Its node GUID.
        pub guid: Option<Guid>,
        /// The version of its firmware.
        pub firmware: Option<String>,
        /// Its RDMA ports.
        pub ports: Option<Vec<Port>>,
    }

    /// `gputopo tree`.
    pub struct Tree {
        /// The machine.
        pub root: Node,
        /// What a reader must know, in sentences.
        pub notes: Vec<String>,
    }

    /// `gputopo procs`.
    pub struct Procs {
        /// One entry for each process on each GPU.
        pub processes: Vec<GpuUser>,
        /// False where some may be missing.
        pub complete: bool,
    }

    /// `gputopo clocks`.
    pub struct Clocks {
        /// One entry for each GPU.
        pub gpus: Vec<GpuTelemetry>,
        /// What a reader must know, in sentences.
        pub notes: Vec<String>,
    }
}

impl List {
    /// Every GPU and NIC, with each GPU's index for the process of `view`.
    /// It needs [`Detail::Links`](crate::Detail::Links), and names parts with
    /// [`Detail::Identity`](crate::Detail::Identity).
    pub fn of(topology: &Topology, view: &View) -> Self {
        topology.assert_detail(crate::Detail::Links);
        let order = RuntimeOrder::of(topology, view);
        let hidden_kfd_nodes: Vec<_> = topology.hidden_kfd_nodes().collect();
        let mut notes = layout_notes(topology);
        if !hidden_kfd_nodes.is_empty() {
            notes.push(format!(
                "AMD GPUs or partitions that a container or cgroup hides from this process: {}.",
                hidden_kfd_nodes.len()
            ));
        }
        for gpu in topology.gpus().filter(|gpu| gpu.state() == Some(GpuState::NoCompute)) {
            notes.push(format!(
                "{} has a driver and no compute device; dmesg may say why.",
                gpu.label()
            ));
        }
        let other_nics: Vec<_> = topology
            .all_nics()
            .filter(|nic| nic.purpose() != NicPurpose::Jobs)
            .map(nic_entry)
            .collect();
        if !other_nics.is_empty() {
            let named = other_nics.iter().map(|nic| format!("{} ({})", nic.label, nic.purpose));
            notes.push(format!(
                "Not for jobs, and not counted: {}.",
                crate::model::join(named, ", ")
            ));
        }
        Self {
            host: HostEntry::of(topology),
            other_nics,
            gpus: topology.gpus().map(|gpu| gpu_entry(gpu, &order)).collect(),
            nics: topology.nics().map(nic_entry).collect(),
            hidden_kfd_nodes,
            notes,
        }
    }
}

impl HostEntry {
    /// What [`Topology::host`] says.
    pub fn of(topology: &Topology) -> Self {
        let host = topology.host();
        Self {
            name: host.name().map(String::from),
            vendor: host.vendor().map(String::from),
            product: host.product().map(String::from),
            bios: host.bios().map(String::from),
            driver: host.driver().map(String::from),
            driver_name: host.driver_name().map(String::from),
        }
    }
}

fn gpu_entry(gpu: Gpu<'_>, order: &RuntimeOrder) -> GpuEntry {
    GpuEntry {
        label: gpu.label(),
        address: gpu.address(),
        vendor: gpu.vendor(),
        model: gpu.model().map(String::from),
        arch: gpu.arch(),
        wavefront_size: gpu.wavefront_size(),
        compute_units: gpu.compute_units(),
        memory_bytes: gpu.memory(),
        vram_bytes: gpu.vram(),
        gtt_bytes: gpu.gtt(),
        uuid: gpu.uuid(),
        physical_slot: gpu.physical_slot().map(Slot::to_string),
        physical_slot_source: gpu.physical_slot().map(Slot::source),
        serial: gpu.serial().map(String::from),
        part_number: gpu.part_number().map(String::from),
        module_id: gpu.module_id(),
        vbios: gpu.vbios().map(String::from),
        rack_place: gpu.rack_place().cloned(),
        pod: gpu.pod().cloned(),
        minor: gpu.minor(),
        device_nodes: gpu.device_nodes().map(|node| node.path()).collect(),
        numa_node: gpu.numa_node(),
        memory_node: gpu.memory_node(),
        cpus: gpu.cpus().cloned(),
        slot_link: gpu.slot_link(),
        hive: gpu.hive(),
        partitions: gpu.partitions().into(),
        mig_instances: gpu.mig_instances().map(Vec::from),
        integrated: gpu.integrated(),
        asleep: gpu.asleep(),
        state: gpu.state(),
        runtime_indices: order.indices(gpu),
        provenance: Provenance::of(|field| gpu.basis(field)),
    }
}

fn nic_entry(nic: Nic<'_>) -> NicEntry {
    let device = Device::from(nic);
    NicEntry {
        label: nic.label().into(),
        address: nic.address(),
        kind: nic.kind(),
        purpose: nic.purpose(),
        basis: nic.basis(),
        interfaces: nic.interfaces().map(String::from).collect(),
        model: device.model().map(String::from),
        numa_node: nic.numa_node(),
        slot_link: device.slot_link(),
        physical_slot: nic.physical_slot().map(Slot::to_string),
        physical_slot_source: nic.physical_slot().map(Slot::source),
        serial: nic.serial().map(String::from),
        part_number: nic.part_number().map(String::from),
        guid: nic.guid(),
        firmware: nic.firmware().map(String::from),
        ports: nic.ports().map(Vec::from),
    }
}

impl Tree {
    /// The usual devices below their switches; with `all`, every function below every bridge.
    pub fn of(topology: &Topology, all: bool) -> Self {
        topology.assert_detail(crate::Detail::Full);
        Self {
            root: outline(topology, if all { Scope::All } else { Scope::Usual }),
            notes: layout_notes(topology),
        }
    }
}

impl Procs {
    /// The users in `processes`.
    pub fn of(processes: Processes) -> Self {
        Self { processes: processes.users, complete: processes.complete }
    }
}

const SAVE_CLOCKS: &str = "NVIDIA's files hold no clocks. Save `nvidia-smi -q` (or `-q -d \
                           CLOCK,SUPPORTED_CLOCKS,PERFORMANCE`) and give it with --with.";

impl Clocks {
    /// `gpus`, with notes on how to get the readings that they lack.
    pub fn of(topology: &Topology, gpus: Vec<GpuTelemetry>) -> Self {
        let (mut needs_import, mut needs_waking) = (false, false);
        for (gpu, readings) in
            topology.gpus().zip(&gpus).filter(|(_, readings)| readings.basis.is_none())
        {
            needs_import |= gpu.vendor().has_monitor(Monitor::NvidiaSmi);
            needs_waking |=
                gpu.vendor().has_monitor(Monitor::AmdgpuFiles) && readings.asleep == Some(true);
        }
        let mut notes = Vec::new();
        if needs_import {
            notes.push(if topology.has_import(ImportKind::Query) {
                "The saved nvidia-smi output has no clocks for some GPUs.".into()
            } else if topology.is_only_saved_output() {
                "This input has no clocks: ask the sender for `nvidia-smi -q`.".into()
            } else {
                SAVE_CLOCKS.into()
            });
        }
        if needs_waking {
            notes.push("A sleeping GPU is read only with --wake.".into());
        }
        Self { gpus, notes }
    }
}

//! The documents that describe devices one at a time.

use super::super::outline::{Node, Scope, outline};
use super::{documents, layout_notes};
use crate::model::{
    Arch, Bytes, CpuSet, Device, DeviceMinor, GpuLabel, GpuRecord, GpuState, GpuTelemetry, HiveId,
    KfdNodeId, MigInstance, Nic, NicKind, NumaId, Partition, PciAddress, PcieLink, Port,
    Provenance, Topology, Uuid, Vendor,
};

documents! {
    pub struct List {
        pub gpus: Vec<GpuEntry>,
        pub nics: Vec<NicEntry>,
        /// The KFD nodes that a container or a cgroup keeps from this process.
        pub hidden_kfd_nodes: Vec<KfdNodeId>,
        pub notes: Vec<String>,
    }

    pub struct GpuEntry {
        pub label: GpuLabel,
        pub address: Option<PciAddress>,
        pub vendor: Vendor,
        pub model: Option<String>,
        pub arch: Option<Arch>,
        pub wavefront_size: Option<u32>,
        pub compute_units: Option<u32>,
        pub memory_bytes: Option<Bytes>,
        pub vram_bytes: Option<Bytes>,
        pub gtt_bytes: Option<Bytes>,
        pub uuid: Option<Uuid>,
        pub minor: Option<DeviceMinor>,
        pub device_nodes: Vec<String>,
        pub numa_node: Option<NumaId>,
        pub memory_node: Option<NumaId>,
        pub cpus: Option<CpuSet>,
        pub slot_link: Option<PcieLink>,
        pub hive: Option<HiveId>,
        pub partitions: Vec<Partition>,
        pub mig_instances: Option<Vec<MigInstance>>,
        pub integrated: Option<bool>,
        pub asleep: Option<bool>,
        pub state: Option<GpuState>,
        /// For each fact, how it is known or why it is not.
        provenance: Provenance,
    }

    pub struct NicEntry {
        pub label: String,
        pub address: Option<PciAddress>,
        pub kind: NicKind,
        pub model: Option<String>,
        pub numa_node: Option<NumaId>,
        pub slot_link: Option<PcieLink>,
        pub ports: Option<Vec<Port>>,
    }

    pub struct Tree {
        pub root: Node,
        pub notes: Vec<String>,
    }

    pub struct Clocks {
        pub gpus: Vec<GpuTelemetry>,
        pub notes: Vec<String>,
    }
}

impl List {
    pub fn of(topology: &Topology) -> Self {
        let hidden_kfd_nodes: Vec<_> = topology.hidden_kfd_nodes().collect();
        let mut notes = layout_notes(topology);
        if !hidden_kfd_nodes.is_empty() {
            notes.push(format!(
                "AMD GPUs or partitions that a container or cgroup hides from this process: {}.",
                hidden_kfd_nodes.len()
            ));
        }
        notes.extend(
            topology.0.gpus.iter().filter(|gpu| gpu.state == Some(GpuState::NoCompute)).map(
                |gpu| {
                    format!("{} has a driver and no compute device; dmesg may say why.", gpu.label)
                },
            ),
        );
        Self {
            gpus: topology.0.gpus.iter().map(gpu_entry).collect(),
            nics: topology.nics().map(nic_entry).collect(),
            hidden_kfd_nodes,
            notes,
        }
    }
}

fn gpu_entry(gpu: &GpuRecord) -> GpuEntry {
    GpuEntry {
        label: gpu.label,
        address: gpu.address,
        vendor: gpu.vendor,
        model: gpu.model.as_deref().map(String::from),
        arch: gpu.arch,
        wavefront_size: gpu.wavefront_size,
        compute_units: gpu.compute_units,
        memory_bytes: gpu.memory_bytes,
        vram_bytes: gpu.vram_bytes,
        gtt_bytes: gpu.gtt_bytes,
        uuid: gpu.uuid,
        minor: gpu.minor,
        device_nodes: gpu.device_nodes.iter().map(ToString::to_string).collect(),
        numa_node: gpu.numa_node,
        memory_node: gpu.memory_node,
        cpus: gpu.cpus.clone(),
        slot_link: gpu.slot_link,
        hive: gpu.hive,
        partitions: gpu.partitions.clone(),
        mig_instances: gpu.mig_instances.clone(),
        integrated: gpu.integrated,
        asleep: gpu.asleep,
        state: gpu.state,
        provenance: gpu.provenance.clone(),
    }
}

fn nic_entry(nic: Nic<'_>) -> NicEntry {
    let device = Device::from(nic);
    NicEntry {
        label: nic.label().into(),
        address: nic.address(),
        kind: nic.kind(),
        model: device.model().map(String::from),
        numa_node: nic.numa_node(),
        slot_link: device.slot_link(),
        ports: nic.ports().map(Vec::from),
    }
}

impl Tree {
    pub fn of(topology: &Topology, all: bool) -> Self {
        Self {
            root: outline(topology, if all { Scope::All } else { Scope::Usual }),
            notes: layout_notes(topology),
        }
    }
}

const SAVE_CLOCKS: &str = "NVIDIA's files hold no clocks. Save `nvidia-smi -q` \
    (or `-q -d CLOCK,SUPPORTED_CLOCKS,PERFORMANCE`) and give it with --with.";

impl Clocks {
    pub fn of(topology: &Topology, gpus: Vec<GpuTelemetry>) -> Self {
        let unread =
            || topology.0.gpus.iter().zip(&gpus).filter(|(_, readings)| readings.basis.is_none());
        let mut notes = Vec::new();
        if unread().any(|(gpu, _)| gpu.vendor == Vendor::Nvidia) {
            notes.push(SAVE_CLOCKS.into());
        }
        if unread().any(|(gpu, now)| gpu.vendor == Vendor::Amd && now.asleep == Some(true)) {
            notes.push("A sleeping GPU is read only with --wake.".into());
        }
        Self { gpus, notes }
    }
}

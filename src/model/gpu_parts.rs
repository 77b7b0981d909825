//! What GPUs are made of.

use super::{
    Bytes, DeviceMinor, DeviceNode, DeviceNodeKind, KfdGpuId, KfdNodeId, PartitionId, Text, Uuid,
};

keywords! {
    /// Who makes a GPU.
    pub Vendor {
        /// AMD.
        Amd = "amd",
        /// NVIDIA.
        Nvidia = "nvidia",
        /// Intel.
        Intel = "intel",
        /// One that only a later release knows, in a dump that it wrote.
        Unknown = "unknown",
    }
}

keywords! {
    /// Whether a GPU can be used for compute, and if not, why.
    pub GpuState {
        /// The driver's own view lists it.
        Ready = "ready",
        /// No driver is bound to it.
        NoDriver = "no-driver",
        /// It is for guests: bound to VFIO, or lent out through SR-IOV.
        Passthrough = "passthrough",
        /// A driver is bound, and offers no compute device.
        NoCompute = "no-compute",
        /// A container or a job's cgroup keeps it from this process.
        Hidden = "hidden",
        /// It has fallen off the bus, or does not answer.
        Lost = "lost",
    }
}

/// One KFD node of an AMD GPU. A GPU that is not partitioned has exactly one.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Partition {
    pub(crate) id: PartitionId,
    pub(crate) kfd_node: KfdNodeId,
    pub(crate) kfd_gpu_id: Option<KfdGpuId>,
    pub(crate) render_minor: Option<DeviceMinor>,
    pub(crate) card_minor: Option<DeviceMinor>,
    pub(crate) uuid: Option<Uuid>,
    pub(crate) compute_units: Option<u32>,
    pub(crate) memory_bytes: Option<Bytes>,
}

impl Partition {
    /// Its position within the GPU.
    pub fn id(&self) -> PartitionId {
        self.id
    }

    /// Its KFD node.
    pub fn kfd_node(&self) -> KfdNodeId {
        self.kfd_node
    }

    /// The N of its `/dev/dri/renderDN`.
    pub fn render_minor(&self) -> Option<DeviceMinor> {
        self.render_minor
    }

    /// The file through which ROCm uses it.
    pub fn render_node(&self) -> Option<DeviceNode> {
        Some(DeviceNode::new(DeviceNodeKind::Render, self.render_minor?))
    }

    /// The `/dev/dri/cardN` beside its render node. Each partition has its own.
    pub fn card_node(&self) -> Option<DeviceNode> {
        Some(DeviceNode::new(DeviceNodeKind::Card, self.card_minor?))
    }

    /// Its UUID. Most kernels give every partition the GPU's own.
    pub fn uuid(&self) -> Option<Uuid> {
        self.uuid
    }

    /// Its compute units.
    pub fn compute_units(&self) -> Option<u32> {
        self.compute_units
    }

    /// Its share of the GPU's memory.
    pub fn memory(&self) -> Option<Bytes> {
        self.memory_bytes
    }
}

/// The firmware that one block of an AMD GPU runs.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Firmware {
    pub(crate) block: Text,
    pub(crate) version: u32,
}

impl Firmware {
    /// amdgpu's name for the block, such as `mec`, `sdma` or `smc`.
    pub fn block(&self) -> &str {
        &self.block
    }

    /// Its version. Some blocks pack a part of it into each byte.
    pub fn version(&self) -> u32 {
        self.version
    }
}

/// A MIG GPU instance. Its profile and UUID are in no file.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct MigInstance {
    /// The GPU instance's number.
    pub gpu_instance: u32,
    /// The numbers of the compute instances within it.
    pub compute_instances: Vec<u32>,
}

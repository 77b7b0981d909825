//! GPUs and their parts.

use serde::{Deserialize, Serialize};

use super::{
    Arch, Basis, Bytes, CpuSet, DeviceId, DeviceMinor, Field, Function, GpuLabel, HiveId, KfdGpuId,
    KfdNodeId, MegabytesPerSecond, NumaId, PartitionId, PciAddress, PcieLink, Provenance, Text,
    Topology, Unknown, Uuid, VendorId, catalog,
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
    }
}

impl Vendor {
    pub(crate) fn id(self) -> VendorId {
        match self {
            Self::Amd => VendorId::AMD,
            Self::Nvidia => VendorId::NVIDIA,
            Self::Intel => VendorId::INTEL,
        }
    }

    pub(crate) fn from_id(id: VendorId) -> Option<Self> {
        [Self::Amd, Self::Nvidia, Self::Intel].into_iter().find(|vendor| vendor.id() == id)
    }
}

keywords! {
    /// Whether a GPU can be used for compute, and if not, why.
    pub GpuState {
        /// The driver's own view lists it.
        Ready = "ready",
        /// No driver is bound to it.
        NoDriver = "no-driver",
        /// It is bound to VFIO, for a guest.
        Passthrough = "passthrough",
        /// A driver is bound, and offers no compute device.
        NoCompute = "no-compute",
        /// A container or a job's cgroup keeps it from this process.
        Hidden = "hidden",
    }
}

/// One KFD node of an AMD GPU. A GPU that is not partitioned has exactly one.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Partition {
    pub(crate) id: PartitionId,
    pub(crate) kfd_node: KfdNodeId,
    pub(crate) kfd_gpu_id: Option<KfdGpuId>,
    pub(crate) render_minor: Option<DeviceMinor>,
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

    pub(crate) fn render_node(&self) -> Option<String> {
        self.render_minor.map(|minor| format!("/dev/dri/renderD{minor}"))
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

/// A MIG GPU instance. Its profile and UUID are in no file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct MigInstance {
    /// The GPU instance's number.
    pub gpu_instance: u32,
    /// The numbers of the compute instances within it.
    pub compute_instances: Vec<u32>,
}

/// One line of saved `nvidia-smi nvlink --status`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct NvlinkStatus {
    pub active: bool,
    pub mb_s: Option<MegabytesPerSecond>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct GpuRecord {
    pub label: GpuLabel,
    /// Unknown only for a GPU that nothing but saved output names.
    pub address: Option<PciAddress>,
    pub vendor: Vendor,
    pub device_id: Option<DeviceId>,
    pub model: Option<Text>,
    pub arch: Option<Arch>,
    pub wavefront_size: Option<u32>,
    pub compute_units: Option<u32>,
    pub memory_bytes: Option<Bytes>,
    pub vram_bytes: Option<Bytes>,
    pub gtt_bytes: Option<Bytes>,
    pub uuid: Option<Uuid>,
    pub minor: Option<DeviceMinor>,
    pub device_nodes: Vec<Text>,
    pub numa_node: Option<NumaId>,
    pub memory_node: Option<NumaId>,
    pub cpus: Option<CpuSet>,
    pub slot_link: Option<PcieLink>,
    pub state: Option<GpuState>,
    pub asleep: Option<bool>,
    pub integrated: Option<bool>,
    pub sramecc: Option<bool>,
    pub hive: Option<HiveId>,
    pub compute_partition: Option<Text>,
    pub memory_partition: Option<Text>,
    pub partitions: Vec<Partition>,
    /// How many partitions its mode, or else its peers, call for.
    pub expected_partitions: Option<u32>,
    pub mig_instances: Option<Vec<MigInstance>>,
    pub imported_nvlinks: Option<Vec<NvlinkStatus>>,
    /// The directory that holds the driver's files for it.
    pub sysfs_path: Option<Text>,
    pub provenance: Provenance,
}

impl GpuRecord {
    pub fn new(label: GpuLabel, address: Option<PciAddress>, vendor: Vendor) -> Self {
        Self {
            label,
            address,
            vendor,
            device_id: None,
            model: None,
            arch: None,
            wavefront_size: None,
            compute_units: None,
            memory_bytes: None,
            vram_bytes: None,
            gtt_bytes: None,
            uuid: None,
            minor: None,
            device_nodes: Vec::new(),
            numa_node: None,
            memory_node: None,
            cpus: None,
            slot_link: None,
            state: None,
            asleep: None,
            integrated: None,
            sramecc: None,
            hive: None,
            compute_partition: None,
            memory_partition: None,
            partitions: Vec::new(),
            expected_partitions: None,
            mig_instances: None,
            imported_nvlinks: None,
            sysfs_path: None,
            provenance: Provenance::default(),
        }
    }

    /// Whether nothing is known to keep a runtime from it.
    pub fn may_be_usable(&self) -> bool {
        self.state.is_none_or(|state| state == GpuState::Ready)
    }

    pub fn is_listed_by_nvidia_smi(&self) -> bool {
        self.vendor == Vendor::Nvidia && self.may_be_usable()
    }

    pub fn nvlink(&self) -> catalog::Nvlink {
        match self.vendor {
            Vendor::Nvidia => catalog::nvlink(self.device_id, self.arch),
            _ => catalog::Nvlink::None,
        }
    }

    /// Where no file states it, it is its architecture's default.
    pub fn assume_wavefront_size(&mut self) {
        if self.wavefront_size.is_none() {
            let size = super::inferred(self.arch.map(Arch::default_wavefront));
            self.wavefront_size = self.provenance.keep(Field::WavefrontSize, size);
        }
    }

    /// `GPU3 (0000:3b:00.0)`, for messages.
    pub fn name(&self) -> String {
        self.address
            .map_or_else(|| self.label.to_string(), |address| format!("{} ({address})", self.label))
    }

    /// How many of its model's NVLinks saved output does not cover. An empty list covers all:
    /// nvidia-smi prints one when no link is active.
    pub fn unlisted_nvlinks(&self) -> usize {
        match (self.nvlink(), self.imported_nvlinks.as_ref().map(Vec::len)) {
            (catalog::Nvlink::Fixed(count, _), listed @ (None | Some(1..))) => {
                (count as usize).saturating_sub(listed.unwrap_or(0))
            }
            _ => 0,
        }
    }

    pub fn is_integrated(&self) -> bool {
        self.integrated == Some(true)
    }

    /// Unknown where saved output stops short of what the model has.
    pub fn active_nvlinks(&self) -> Option<u32> {
        let links = self.imported_nvlinks.as_ref().filter(|_| self.unlisted_nvlinks() == 0)?;
        Some(links.iter().filter(|link| link.active).count() as u32)
    }

    pub fn has_mig_instances(&self) -> bool {
        self.mig_instances.as_ref().is_some_and(|instances| !instances.is_empty())
    }

    pub fn is_partitioned(&self) -> bool {
        self.partitions.len() > 1 || self.expected_partitions > Some(1)
    }

    pub fn lacks_partitions(&self) -> bool {
        self.expected_partitions.is_some_and(|expected| self.partitions.len() < expected as usize)
    }
}

/// One GPU of a [`Topology`]: a PCI function, so an MI250 card is two.
#[derive(Clone, Copy)]
pub struct Gpu<'t> {
    pub(crate) topology: &'t Topology,
    pub(crate) record: &'t GpuRecord,
    pub(crate) address: PciAddress,
}

impl<'t> Gpu<'t> {
    /// Its lasting key.
    pub fn address(self) -> PciAddress {
        self.address
    }

    /// Its name for display.
    pub fn label(self) -> GpuLabel {
        self.record.label
    }

    /// Who makes it.
    pub fn vendor(self) -> Vendor {
        self.record.vendor
    }

    /// Its product name.
    pub fn model(self) -> Option<&'t str> {
        self.record.model.as_deref()
    }

    /// Its compiler target.
    pub fn arch(self) -> Option<Arch> {
        self.record.arch
    }

    /// The threads in one wavefront.
    #[doc(alias = "warp_size")]
    pub fn wavefront_size(self) -> Option<u32> {
        self.record.wavefront_size
    }

    /// Its compute units, over all partitions. NVIDIA's files do not state them.
    pub fn compute_units(self) -> Option<u32> {
        self.record.compute_units
    }

    /// The memory that a runtime can allocate. On an APU that can be far more than
    /// [`vram`](Self::vram).
    pub fn memory(self) -> Option<Bytes> {
        self.record.memory_bytes
    }

    /// amdgpu's dedicated memory, or an APU's carve-out.
    pub fn vram(self) -> Option<Bytes> {
        self.record.vram_bytes
    }

    /// The system memory that amdgpu may map for it.
    pub fn gtt(self) -> Option<Bytes> {
        self.record.gtt_bytes
    }

    /// Its UUID.
    pub fn uuid(self) -> Option<Uuid> {
        self.record.uuid
    }

    /// The N of its `/dev/nvidiaN`, which is neither its label nor its CUDA index.
    pub fn minor(self) -> Option<DeviceMinor> {
        self.record.minor
    }

    /// The paths under `/dev` that are known to be its own.
    pub fn device_nodes(self) -> impl Iterator<Item = &'t str> {
        self.record.device_nodes.iter().map(|node| &**node)
    }

    /// The NUMA node that it is attached to.
    pub fn numa_node(self) -> Option<NumaId> {
        self.record.numa_node
    }

    /// The NUMA node that is its own memory, on POWER9 and Grace.
    pub fn memory_node(self) -> Option<NumaId> {
        self.record.memory_node
    }

    /// The online CPUs that are local to it.
    pub fn cpus(self) -> Option<&'t CpuSet> {
        self.record.cpus.as_ref()
    }

    /// What the link of its slot runs at. An idle GPU lowers the speed.
    pub fn slot_link(self) -> Option<PcieLink> {
        self.record.slot_link
    }

    /// Whether it can be used.
    pub fn state(self) -> Option<GpuState> {
        self.record.state
    }

    /// Whether it is runtime-suspended.
    pub fn asleep(self) -> Option<bool> {
        self.record.asleep
    }

    /// Whether it is a CPU's built-in graphics.
    pub fn integrated(self) -> Option<bool> {
        self.record.integrated
    }

    /// Its xGMI group. Membership alone does not prove a link.
    pub fn hive(self) -> Option<HiveId> {
        self.record.hive
    }

    /// Its KFD nodes that are in view. Other vendors' GPUs have none.
    pub fn partitions(self) -> &'t [Partition] {
        &self.record.partitions
    }

    /// Its MIG instances. An empty list does not say whether MIG mode is on.
    pub fn mig_instances(self) -> Option<&'t [MigInstance]> {
        self.record.mig_instances.as_deref()
    }

    /// Its PCI function, unless only a driver's view lists it.
    pub fn function(self) -> Option<Function<'t>> {
        self.topology.function(self.address)
    }

    /// How `field` is known.
    ///
    /// # Errors
    /// The reason that its accessor returns `None`.
    pub fn basis(self, field: Field) -> Result<Basis, Unknown> {
        self.record.provenance.basis(field)
    }
}

impl std::fmt::Debug for Gpu<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.record.fmt(f)
    }
}

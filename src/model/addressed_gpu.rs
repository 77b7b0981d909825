//! The handle of a GPU whose address is known.

use super::{
    AnyGpu, Arch, Basis, Bytes, CpuSet, DeviceMinor, Field, Function, GpuLabel, GpuState, HiveId,
    MigInstance, NumaId, Partition, PciAddress, PcieLink, Unknown, Uuid, Vendor,
};

/// One GPU of a [`Topology`](crate::Topology): a PCI function, so an MI250 card is two.
///
/// It dereferences to [`AnyGpu`], which has further accessors.
///
/// ```
/// let topology = gputopo::Machine::example("mi250")?.topology()?;
/// let gpu = topology.gpus().next().unwrap();
/// let nic = gpu.nearest_nics().unwrap()[0];
/// assert_eq!((nic.label(), nic.cpus()), ("mlx5_0", gpu.cpus()));
/// # Ok::<(), gputopo::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Gpu<'t> {
    pub(super) any: AnyGpu<'t>,
    pub(super) address: PciAddress,
}

impl<'t> Gpu<'t> {
    /// Its lasting key.
    pub fn address(self) -> PciAddress {
        self.address
    }

    /// Its name for display.
    pub fn label(self) -> GpuLabel {
        self.any.label()
    }

    /// Who makes it.
    pub fn vendor(self) -> Vendor {
        self.any.vendor()
    }

    /// Its product name.
    pub fn model(self) -> Option<&'t str> {
        self.any.model()
    }

    /// Its compiler target.
    pub fn arch(self) -> Option<Arch> {
        self.any.arch()
    }

    /// The threads in one wavefront.
    #[doc(alias = "warp_size")]
    pub fn wavefront_size(self) -> Option<u32> {
        self.any.wavefront_size()
    }

    /// Its compute units, over all partitions. NVIDIA's files do not state them.
    pub fn compute_units(self) -> Option<u32> {
        self.any.compute_units()
    }

    /// The memory that a runtime can allocate. On an APU that can be far more than
    /// [`vram`](Self::vram).
    pub fn memory(self) -> Option<Bytes> {
        self.any.memory()
    }

    /// amdgpu's dedicated memory, or an APU's carve-out.
    pub fn vram(self) -> Option<Bytes> {
        self.any.vram()
    }

    /// The system memory that amdgpu may map for it.
    pub fn gtt(self) -> Option<Bytes> {
        self.any.gtt()
    }

    /// Its UUID.
    pub fn uuid(self) -> Option<Uuid> {
        self.any.uuid()
    }

    /// The N of its `/dev/nvidiaN`, which is neither its label nor its CUDA index.
    pub fn minor(self) -> Option<DeviceMinor> {
        self.any.minor()
    }

    /// The paths under `/dev` that are known to be its own.
    pub fn device_nodes(self) -> impl Iterator<Item = &'t str> {
        self.any.device_nodes()
    }

    /// The NUMA node that it is attached to.
    pub fn numa_node(self) -> Option<NumaId> {
        self.any.numa_node()
    }

    /// The NUMA node that is its own memory, on POWER9 and Grace.
    pub fn memory_node(self) -> Option<NumaId> {
        self.any.memory_node()
    }

    /// The online CPUs that are local to it.
    pub fn cpus(self) -> Option<&'t CpuSet> {
        self.any.cpus()
    }

    /// What the link of its slot runs at. An idle GPU lowers the speed.
    pub fn slot_link(self) -> Option<PcieLink> {
        self.any.slot_link()
    }

    /// Whether it can be used.
    pub fn state(self) -> Option<GpuState> {
        self.any.state()
    }

    /// Whether it is runtime-suspended.
    pub fn asleep(self) -> Option<bool> {
        self.any.asleep()
    }

    /// Whether it is a CPU's built-in graphics.
    pub fn integrated(self) -> Option<bool> {
        self.any.integrated()
    }

    /// Its xGMI group. Membership alone does not prove a link.
    pub fn hive(self) -> Option<HiveId> {
        self.any.hive()
    }

    /// Its KFD nodes that are in view. Other vendors' GPUs have none.
    pub fn partitions(self) -> &'t [Partition] {
        self.any.partitions()
    }

    /// Its MIG instances. An empty list does not say whether MIG mode is on.
    pub fn mig_instances(self) -> Option<&'t [MigInstance]> {
        self.any.mig_instances()
    }

    /// Its PCI function, unless only a driver's view lists it.
    pub fn function(self) -> Option<Function<'t>> {
        self.any.function()
    }

    /// How `field` is known.
    ///
    /// # Errors
    /// The reason that its accessor returns `None`.
    pub fn basis(self, field: Field) -> Result<Basis, Unknown> {
        self.any.basis(field)
    }
}

impl std::fmt::Debug for Gpu<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.any.fmt(f)
    }
}

impl<'t> std::ops::Deref for Gpu<'t> {
    type Target = AnyGpu<'t>;

    fn deref(&self) -> &AnyGpu<'t> {
        &self.any
    }
}

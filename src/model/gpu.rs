//! The handle of a GPU.

use super::{
    Arch, Basis, Bytes, ComputeCapability, CpuSet, Device, DeviceMinor, DeviceNode, DeviceNodeKind,
    Field, Function, GpuLabel, GpuRecord, GpuState, HiveId, KfdNode, MigInstance, NumaId,
    Partition, PciAddress, PcieLink, Topology, Unknown, Uuid, Vendor,
};

/// One GPU of a [`Topology`]: a PCI function, so an MI250 card is two.
///
/// Two handles are equal if they name the same GPU of the same topology, or of a clone of it.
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
    pub(super) topology: &'t Topology,
    pub(super) label: GpuLabel,
}

impl<'t> Gpu<'t> {
    pub(crate) fn record(self) -> &'t GpuRecord {
        &self.topology.records.gpus[self.label.position()]
    }

    /// The topology that it belongs to.
    pub fn topology(self) -> &'t Topology {
        self.topology
    }

    /// Its lasting key. Saved output such as `nvidia-smi topo -m` names GPUs without one.
    ///
    /// ```
    /// let pasted = "GPU0 GPU1 CPU Affinity\nGPU0 X NV2 0-15\nGPU1 NV2 X 0-15\nLegend:";
    /// let topology = gputopo::Machine::from_reader(pasted.as_bytes())?.topology()?;
    /// assert_eq!(topology.gpus().len(), 2);
    /// assert!(topology.gpus().all(|gpu| gpu.address().is_none()));
    /// # Ok::<(), gputopo::Error>(())
    /// ```
    pub fn address(self) -> Option<PciAddress> {
        self.record().address
    }

    /// Its name for display.
    pub fn label(self) -> GpuLabel {
        self.label
    }

    /// `GPU3 (0000:3b:00.0)`, for messages.
    pub fn name(self) -> String {
        Device::from(self).name()
    }

    /// Who makes it.
    pub fn vendor(self) -> Vendor {
        self.record().vendor
    }

    /// Its product name.
    pub fn model(self) -> Option<&'t str> {
        self.record().model.text()
    }

    /// Its compiler target.
    pub fn arch(self) -> Option<Arch> {
        self.record().arch.value()
    }

    /// Its compute capability, if it is NVIDIA's and its [`arch`](Self::arch) is known.
    pub fn compute_capability(self) -> Option<ComputeCapability> {
        self.arch()?.compute_capability()
    }

    /// The threads in one wavefront.
    #[doc(alias = "warp_size")]
    pub fn wavefront_size(self) -> Option<u32> {
        self.record().wavefront_size.value()
    }

    /// Its compute units, over all partitions. NVIDIA's files do not state them.
    pub fn compute_units(self) -> Option<u32> {
        self.record().compute_units.value()
    }

    /// The memory that a runtime can allocate. On an APU that can be far more than
    /// [`vram`](Self::vram).
    pub fn memory(self) -> Option<Bytes> {
        self.record().memory.value()
    }

    /// amdgpu's dedicated memory, or an APU's carve-out.
    pub fn vram(self) -> Option<Bytes> {
        self.record().vram.value()
    }

    /// The system memory that amdgpu may map for it.
    pub fn gtt(self) -> Option<Bytes> {
        self.record().gtt.value()
    }

    /// The version of its video BIOS.
    pub fn vbios(self) -> Option<&'t str> {
        self.record().vbios.text()
    }

    /// The firmware that amdgpu has loaded into its blocks, by their names.
    pub fn firmware(self) -> Option<&'t [super::Firmware]> {
        self.record().firmware.slice()
    }

    /// Its UUID.
    pub fn uuid(self) -> Option<Uuid> {
        self.record().uuid.value()
    }

    /// The N of its `/dev/nvidiaN`, which is neither its label nor its CUDA index.
    pub fn minor(self) -> Option<DeviceMinor> {
        self.record().minor.value()
    }

    /// The files under `/dev` that are known to be its own, with those of its partitions.
    pub fn device_nodes(self) -> impl Iterator<Item = DeviceNode> + 't {
        self.record().device_nodes.iter().copied()
    }

    /// The first of those that is of `kind`.
    pub fn device_node(self, kind: DeviceNodeKind) -> Option<DeviceNode> {
        self.device_nodes().find(|node| node.kind() == kind)
    }

    /// The directory that holds its driver's files, as the machine itself names it.
    pub fn sysfs_path(self) -> Option<&'t str> {
        self.record().sysfs_path.text()
    }

    /// The NUMA node that it is attached to.
    pub fn numa_node(self) -> Option<NumaId> {
        self.record().numa_node.value()
    }

    /// The NUMA node that is its own memory, on POWER9 and Grace.
    pub fn memory_node(self) -> Option<NumaId> {
        self.record().memory_node.value()
    }

    /// The online CPUs that are local to it.
    pub fn cpus(self) -> Option<&'t CpuSet> {
        self.record().cpus.get()
    }

    /// What the link of its slot runs at. An idle GPU lowers the speed.
    pub fn slot_link(self) -> Option<PcieLink> {
        self.record().slot_link.value()
    }

    /// Whether it can be used.
    pub fn state(self) -> Option<GpuState> {
        self.record().state.value()
    }

    /// Whether nothing is known to keep a runtime from it: it is ready, or its state is unknown.
    pub fn may_be_usable(self) -> bool {
        self.record().may_be_usable()
    }

    /// Whether it is runtime-suspended.
    pub fn asleep(self) -> Option<bool> {
        self.record().asleep.value()
    }

    /// Whether it is a CPU's built-in graphics.
    pub fn integrated(self) -> Option<bool> {
        self.record().integrated.value()
    }

    pub(crate) fn is_integrated(self) -> bool {
        self.integrated() == Some(true)
    }

    /// Whether the driver runs it with ECC on its SRAM.
    pub fn sramecc(self) -> Option<bool> {
        self.record().sramecc.value()
    }

    /// Its xGMI group. Membership alone does not prove a link.
    pub fn hive(self) -> Option<HiveId> {
        self.record().hive.value()
    }

    /// Its KFD nodes that are in view. Other vendors' GPUs have none.
    pub fn partitions(self) -> &'t [Partition] {
        &self.record().partitions
    }

    /// How many partitions its mode, or else its peers, call for.
    pub fn expected_partitions(self) -> Option<u32> {
        self.record().expected_partitions.value()
    }

    /// Whether it has, or should have, more than one partition.
    pub fn is_partitioned(self) -> bool {
        self.record().is_partitioned()
    }

    /// Whether fewer partitions are in view than are expected.
    pub fn lacks_partitions(self) -> bool {
        self.record().lacks_partitions()
    }

    /// How its compute units are divided, such as `SPX` or `CPX`.
    pub fn compute_partition_mode(self) -> Option<&'t str> {
        self.record().compute_partition.text()
    }

    /// How its memory is divided, such as `NPS1`.
    pub fn memory_partition_mode(self) -> Option<&'t str> {
        self.record().memory_partition.text()
    }

    /// The node that stands for it in KFD's graph: its first partition's.
    pub fn kfd_node(self) -> Option<&'t KfdNode> {
        self.topology.kfd_node(self.partitions().first()?.kfd_node)
    }

    /// Its MIG instances. An empty list does not say whether MIG mode is on.
    pub fn mig_instances(self) -> Option<&'t [MigInstance]> {
        self.record().mig_instances.slice()
    }

    pub(crate) fn has_mig_instances(self) -> bool {
        self.record().has_mig_devices.value() == Some(true)
            || self.mig_instances().is_some_and(|instances| !instances.is_empty())
    }

    /// Whether MIG mode is on. Only saved `nvidia-smi -q` output says.
    pub fn mig_mode(self) -> Option<bool> {
        self.record().mig_mode.value()
    }

    pub(crate) fn is_in_mig_mode(self) -> bool {
        self.mig_mode() == Some(true) || self.has_mig_instances()
    }

    /// Whether it is known to be in MIG mode with no instance, so that CUDA cannot use it.
    pub fn lacks_mig_instances(self) -> bool {
        let are_listed = self.record().has_mig_devices.is_known() || self.mig_instances().is_some();
        self.mig_mode() == Some(true) && are_listed && !self.has_mig_instances()
    }

    /// Its PCI function, unless only a driver's view lists it.
    pub fn function(self) -> Option<Function<'t>> {
        self.topology.function(self.address()?)
    }

    /// How `field` is known.
    ///
    /// # Errors
    /// The reason that its accessor returns `None`.
    pub fn basis(self, field: Field) -> Result<Basis, Unknown> {
        self.record().basis(field)
    }
}

impl PartialEq for Gpu<'_> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.record(), other.record())
    }
}

impl Eq for Gpu<'_> {}

impl std::hash::Hash for Gpu<'_> {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        std::ptr::hash(self.record(), state);
    }
}

impl std::fmt::Debug for Gpu<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.record().fmt(f)
    }
}

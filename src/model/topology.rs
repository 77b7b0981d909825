use std::sync::Arc;

use super::{
    ByAddress, CpuArch, CpuSet, Device, Error, Function, Gpu, GpuLabel, Import, KfdNode, KfdNodeId,
    KfdNodeKind, Nic, NicPurpose, NumaId, NumaNode, Package, PciAddress, Records, Uuid, Warning,
    find_kfd_node, join,
};

/// The devices of one machine, and how they are wired.
///
/// It serialises as the document that `gputopo dump` prints, which is validated on load and
/// opens in every later release. Clones share their data, and each other's handles.
///
/// # Panics
/// A function that is given a topology and a handle of another one panics, since its answer would
/// be about the wrong device. Look the device up by its address instead.
///
/// ```
/// let topology = gputopo::Machine::example("mi250")?.topology()?;
/// let nic = topology.find("mlx5_0")?;
/// let near = topology.gpus().filter(|gpu| topology.route(*gpu, nic).pci() == Some(gputopo::pci::PciClass::Pix));
/// assert_eq!(near.count(), 2);
/// # Ok::<(), gputopo::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct Topology {
    pub(super) records: Arc<Records>,
}

impl Topology {
    /// Only the join makes one, so that what it derives is always there.
    pub(crate) fn from_records(records: Records) -> Self {
        Self { records: Arc::new(records) }
    }

    pub(crate) fn cpu_model(&self) -> Option<super::CpuModel> {
        self.records.host.cpu_model.value()
    }

    pub(crate) fn has_peer_memory(&self) -> bool {
        self.records.host.has_peer_memory
    }

    pub(crate) fn with_warning(mut self, warning: Warning) -> Self {
        Arc::make_mut(&mut self.records).warnings.push(warning);
        self
    }

    /// For the join, `wire` and the catalogue. Analyses ask the handles.
    pub(crate) fn records(&self) -> &Records {
        &self.records
    }

    /// Whether the two are one topology, or clones of one.
    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.records, &other.records)
    }

    /// `device`, which a caller handed in beside this topology.
    #[track_caller]
    pub(crate) fn own<'t>(&self, device: impl Into<Device<'t>>) -> Device<'t> {
        let device = device.into();
        assert!(self.is(device.topology()), "{} belongs to another topology", device.name());
        device
    }

    /// Every GPU, in the order of their labels: by address, with those of no known address last.
    pub fn gpus(&self) -> impl ExactSizeIterator<Item = Gpu<'_>> + DoubleEndedIterator + Clone {
        (0..self.records.gpus.len())
            .map(|position| Gpu { topology: self, label: GpuLabel::at(position) })
    }

    /// Every GPU, as [`all_nics`](Self::all_nics) is every NIC. [`gpus`](Self::gpus) leaves none out
    /// either.
    pub fn all_gpus(&self) -> impl ExactSizeIterator<Item = Gpu<'_>> + Clone {
        self.gpus()
    }

    /// The GPU with this label.
    pub fn labelled(&self, label: GpuLabel) -> Option<Gpu<'_>> {
        (label.position() < self.records.gpus.len()).then_some(Gpu { topology: self, label })
    }

    /// The GPU at `address`.
    pub fn gpu(&self, address: PciAddress) -> Option<Gpu<'_>> {
        self.labelled(super::gpu_at(&self.records.gpus, address)?)
    }

    /// The RDMA devices and Slingshot NICs that are for jobs, in address order.
    pub fn nics(&self) -> impl Iterator<Item = Nic<'_>> + Clone {
        self.all_nics().filter(|nic| nic.purpose() == NicPurpose::Jobs)
    }

    /// The same, with those of every other [purpose](Nic::purpose).
    pub fn all_nics(&self) -> impl Iterator<Item = Nic<'_>> + Clone {
        self.records.nics.iter().map(|record| Nic { topology: self, record })
    }

    /// Every PCI function, in address order.
    pub fn functions(&self) -> impl Iterator<Item = Function<'_>> + Clone {
        self.records.functions.iter().map(|record| Function { topology: self, record })
    }

    /// The PCI function at `address`.
    pub fn function(&self, address: PciAddress) -> Option<Function<'_>> {
        self.records.functions.at(address).map(|record| Function { topology: self, record })
    }

    /// The rows of the matrix: GPUs, then NICs.
    pub fn devices(&self) -> impl Iterator<Item = Device<'_>> + Clone {
        self.gpus().map(Device::from).chain(self.nics().map(Device::from))
    }

    /// The device with this label, interface name, PCI address or UUID, in either case.
    ///
    /// # Errors
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if `name` fits no device, or several.
    /// With less than full [`Detail`](crate::Detail), one that fits none is [`Incomplete`](crate::ErrorKind::Incomplete).
    pub fn find(&self, name: &str) -> Result<Device<'_>, Error> {
        let found = self.called(name);
        match found[..] {
            [device] => Ok(device),
            // Less detail leaves out the names of other functions than GPUs and NICs.
            [] => self.require(super::Detail::Full).and(Err(Error::invalid(format!(
                "no device is called \"{name}\"; give a PCI address, a UUID or a label ({})",
                join(self.devices().take(32).map(Device::label), ", "),
            )))),
            _ => Err(Error::invalid(format!(
                "\"{name}\" fits several devices; name one of {}",
                join(found.into_iter().map(Device::label), ", "),
            ))),
        }
    }

    /// GPUs and NICs that `name` fits; failing those, other functions.
    fn called(&self, name: &str) -> Vec<Device<'_>> {
        let address = name.parse::<PciAddress>().ok();
        let uuid = name.parse::<Uuid>().ok();
        let devices = self.gpus().map(Device::from).chain(self.all_nics().map(Device::from));
        // A NIC can be called `gpu7`, so the exact spelling goes first.
        let mut found: Vec<_> = devices.clone().filter(|device| device.label() == name).collect();
        if !found.is_empty() {
            return found;
        }
        for device in devices {
            let has_uuid = device.as_gpu().is_some_and(|gpu| {
                gpu.uuid() == uuid
                    || gpu.partitions().iter().any(|partition| partition.uuid == uuid)
            });
            if device.label().eq_ignore_ascii_case(name)
                || uuid.is_some() && has_uuid
                || address.is_some() && device.address() == address
            {
                found.push(device);
            }
        }
        let is_for_jobs = |device: &Device<'_>| {
            device.as_nic().is_none_or(|nic| nic.purpose() == NicPurpose::Jobs)
        };
        if found.iter().any(is_for_jobs) {
            found.retain(is_for_jobs);
        }
        if !found.is_empty() {
            return found;
        }
        for function in self.functions() {
            let mut names = function.record.names.iter().chain(&function.record.stacked_interfaces);
            if Some(function.address()) == address
                || names.any(|own| own.eq_ignore_ascii_case(name))
            {
                found.push(function.into());
            }
        }
        found
    }

    /// How `field`, a fact of the host, is known.
    ///
    /// # Errors
    /// The reason that its accessor returns `None`.
    pub fn basis(&self, field: super::Field) -> Result<super::Basis, super::Unknown> {
        self.records.host.basis(field)
    }

    /// The online CPUs.
    pub fn cpus(&self) -> Option<&CpuSet> {
        self.records.host.cpus.get()
    }

    /// The CPU sockets, ordered by their lowest CPU.
    pub fn packages(&self) -> Option<&[Package]> {
        self.records.host.packages.slice()
    }

    /// The NUMA nodes, in ascending order.
    pub fn numa_nodes(&self) -> Option<&[NumaNode]> {
        self.records.host.numa_nodes.slice()
    }

    /// The NUMA node numbered `id`.
    pub fn numa_node(&self, id: NumaId) -> Option<&NumaNode> {
        self.numa_nodes()?.iter().find(|node| node.id == id)
    }

    /// The socket that holds the CPUs of the NUMA node numbered `id`.
    pub fn package_of(&self, id: NumaId) -> Option<&Package> {
        let cpu = self.numa_node(id)?.cpus()?.iter().next()?;
        self.packages()?.iter().find(|package| package.cpus().contains(cpu))
    }

    /// The family of the machine's own CPUs, whatever machine reads the snapshot.
    pub fn cpu_arch(&self) -> Option<CpuArch> {
        self.records.host.cpu_arch.value()
    }

    /// The machine's host name.
    pub fn host_name(&self) -> Option<&str> {
        self.records.host.name.text()
    }

    /// The version of NVIDIA's kernel driver.
    pub fn nvidia_driver(&self) -> Option<&str> {
        self.records.host.nvidia_driver.text()
    }

    /// The version of amdgpu, such as `6.10.5`. Only AMD's own packages state one: the module that
    /// comes with a kernel has none.
    pub fn amdgpu_driver(&self) -> Option<&str> {
        self.records.host.amdgpu_driver.text()
    }

    pub(crate) fn nvidia_module(&self) -> Option<super::KernelModule> {
        self.records.host.nvidia_module.value()
    }

    pub(crate) fn has_nvlink_disabled(&self) -> bool {
        self.records.host.has_nvlink_disabled
    }

    /// Whether it is a guest of a hypervisor.
    pub fn virtual_machine(&self) -> Option<bool> {
        self.records.host.virtual_machine.value()
    }

    /// amdgpu's `noretry` parameter: −1 is automatic, 0 retries faults, and 1 does not.
    pub fn amdgpu_noretry(&self) -> Option<i32> {
        self.records.host.amdgpu_noretry.value()
    }

    /// KFD's own graph, in the order of its ids. It is empty without AMD's driver.
    pub fn kfd_nodes(&self) -> &[KfdNode] {
        &self.records.kfd_nodes
    }

    /// The KFD nodes that a container or a job's cgroup keeps from this process.
    pub fn hidden_kfd_nodes(&self) -> impl Iterator<Item = KfdNodeId> + '_ {
        let nodes = self.records.kfd_nodes.iter();
        nodes.filter(|node| node.kind == Some(KfdNodeKind::Hidden)).map(|node| node.id)
    }

    /// The saved vendor output that was joined in.
    pub fn imports(&self) -> &[Import] {
        &self.records.imports
    }

    /// False where it is made of output that cannot show a GPU, such as `lscpu`'s or `ibstat`'s.
    /// That [`gpus`](Self::gpus) is empty then says nothing of the machine.
    ///
    /// ```
    /// assert!(gputopo::Machine::example("mi250")?.topology()?.can_show_gpus());
    /// # Ok::<(), gputopo::Error>(())
    /// ```
    pub fn can_show_gpus(&self) -> bool {
        let Records { gpus, functions, imports, .. } = &*self.records;
        !gpus.is_empty()
            || !functions.is_empty()
            || imports.is_empty()
            || imports.iter().any(|import| !import.kind.is_beside_gpus())
    }

    pub(crate) fn has_import(&self, kind: super::ImportKind) -> bool {
        self.imports().iter().any(|import| import.kind == kind)
    }

    /// Whether none of it comes from the kernel's files, so that its reader is not on the machine.
    pub(crate) fn is_only_saved_output(&self) -> bool {
        !self.imports().is_empty()
            && self.records.host.cpus.basis() != Ok(super::Basis::Observed)
            && self.gpus().all(|gpu| gpu.sysfs_path().is_none())
    }

    /// The faults met while reading it.
    pub fn warnings(&self) -> &[Warning] {
        &self.records.warnings
    }

    /// The KFD node numbered `id`.
    pub fn kfd_node(&self, id: KfdNodeId) -> Option<&KfdNode> {
        find_kfd_node(self.kfd_nodes(), id)
    }
}

use super::{
    CpuSet, Function, Gpu, Hop, Nic, NumaId, PciAddress, PciClass, PcieLink, StatedPair, Topology,
};

/// Either end of a route: a GPU, a NIC or any other PCI function.
#[derive(Clone, Copy)]
pub struct Device<'t> {
    topology: &'t Topology,
    gpu: Option<Gpu<'t>>,
    nic: Option<Nic<'t>>,
    function: Option<Function<'t>>,
}

impl<'t> Device<'t> {
    /// The topology that it belongs to.
    pub fn topology(self) -> &'t Topology {
        self.topology
    }

    /// Its name for display: `GPU3`, `mlx5_0`, `eth0`, or else its address.
    pub fn label(self) -> String {
        if let Some(gpu) = self.gpu {
            return gpu.label().to_string();
        }
        if let Some(nic) = self.nic {
            return nic.label().into();
        }
        match self.function.and_then(|function| function.record.names.first()) {
            Some(name) => name.to_string(),
            None => super::join(self.address(), ""),
        }
    }

    /// `GPU3 (0000:3b:00.0)`, for messages.
    pub fn name(self) -> String {
        match self.address() {
            Some(address) => format!("{} ({address})", self.label()),
            None => self.label(),
        }
    }

    /// Its address. Software NICs have none, nor do GPUs that only saved output names.
    pub fn address(self) -> Option<PciAddress> {
        let of_function = self.function.map(Function::address);
        of_function.or(self.gpu.and_then(Gpu::address)).or(self.nic.and_then(Nic::address))
    }

    /// The NUMA node that it is attached to.
    pub fn numa_node(self) -> Option<NumaId> {
        let own = self.gpu.and_then(Gpu::numa_node).or(self.nic.and_then(Nic::numa_node));
        own.or(self.function.and_then(Function::numa_node))
    }

    /// The online CPUs that are local to it. A NIC's are those of its NUMA node.
    pub fn cpus(self) -> Option<&'t CpuSet> {
        match self.gpu {
            Some(gpu) => gpu.cpus(),
            None => self.topology.numa_node(self.numa_node()?)?.cpus(),
        }
    }

    /// What the link of its slot runs at.
    pub fn slot_link(self) -> Option<PcieLink> {
        match self.gpu {
            Some(gpu) => gpu.slot_link(),
            None => self.uplinks()?.first()?.link,
        }
    }

    /// The PCIe links from its slot up to its root bus.
    pub fn uplinks(self) -> Option<Vec<Hop>> {
        let function = self.function?;
        function.root_bus()?;
        let mut hops = super::hops(&self.topology.records.functions, function.record);
        // Its port goes on stating the link that it last had.
        if self.is_lost_gpu() {
            hops[0].link = None;
        }
        Some(hops)
    }

    pub(crate) fn is_lost_gpu(self) -> bool {
        self.gpu.is_some_and(|gpu| gpu.state() == Some(super::GpuState::Lost))
    }

    /// The class of the pair: by the PCI tree, or else as saved output states it.
    pub(crate) fn distance(self, other: Self) -> Option<PciClass> {
        self.pci_class(other).or_else(|| self.stated_pair(other)?.pci)
    }

    /// The class of the pair as the PCI tree gives it.
    pub(crate) fn pci_class(self, other: Self) -> Option<PciClass> {
        if self == other {
            return Some(PciClass::Same);
        }
        super::pci_class(&self.topology.records.functions, self.seat()?, other.seat()?)
    }

    fn seat(self) -> Option<super::Seat<'t>> {
        Some(super::Seat { function: self.function?.record, numa_node: self.numa_node() })
    }

    /// What saved output says of the pair.
    pub(crate) fn stated_pair(self, other: Self) -> Option<StatedPair> {
        let pairs = &self.topology.records.stated_pairs;
        if pairs.labels().is_empty() {
            return None;
        }
        pairs.get(&self.label(), &other.label())
    }

    /// Whether it is a GPU.
    pub fn is_gpu(self) -> bool {
        self.gpu.is_some()
    }

    /// The GPU that it is, if it is one.
    pub fn as_gpu(self) -> Option<Gpu<'t>> {
        self.gpu
    }

    /// The NIC that it is, if it is one.
    pub fn as_nic(self) -> Option<Nic<'t>> {
        self.nic
    }

    /// The PCI function that it is, if PCI lists it.
    pub fn as_function(self) -> Option<Function<'t>> {
        self.function
    }
}

impl PartialEq for Device<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.gpu == other.gpu && self.nic == other.nic && self.function == other.function
    }
}

impl Eq for Device<'_> {}

impl std::hash::Hash for Device<'_> {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        (self.gpu, self.nic, self.function).hash(state);
    }
}

impl<'t> From<Gpu<'t>> for Device<'t> {
    fn from(gpu: Gpu<'t>) -> Self {
        Self { topology: gpu.topology, gpu: Some(gpu), nic: None, function: gpu.function() }
    }
}

impl<'t> From<Nic<'t>> for Device<'t> {
    fn from(nic: Nic<'t>) -> Self {
        Self { topology: nic.topology, gpu: None, nic: Some(nic), function: nic.function() }
    }
}

impl<'t> From<Function<'t>> for Device<'t> {
    fn from(function: Function<'t>) -> Self {
        let (topology, address) = (function.topology, function.address());
        Self {
            topology,
            gpu: topology.gpu(address),
            nic: topology.nics().find(|nic| nic.address() == Some(address)),
            function: Some(function),
        }
    }
}

impl std::fmt::Debug for Device<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Device").field(&self.label()).field(&self.address()).finish()
    }
}

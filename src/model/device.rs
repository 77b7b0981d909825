use super::{
    Function, FunctionRecord, Gpu, GpuRecord, Hop, Nic, NicRecord, NumaId, PciAddress, PciClass,
    Topology, catalog, hops, outer_bridges,
};

/// Either end of a route: a GPU, a NIC or any other PCI function.
#[derive(Clone, Copy)]
pub struct Device<'t> {
    pub(crate) topology: &'t Topology,
    pub(crate) gpu: Option<&'t GpuRecord>,
    pub(crate) nic: Option<&'t NicRecord>,
    pub(crate) function: Option<&'t FunctionRecord>,
}

impl<'t> Device<'t> {
    pub(crate) fn of_gpu(topology: &'t Topology, gpu: &'t GpuRecord) -> Self {
        let function = gpu.address.and_then(|address| topology.function(address));
        Self { topology, gpu: Some(gpu), nic: None, function: function.map(|f| f.record) }
    }

    /// Its name for display: `GPU3`, `mlx5_0`, `eth0`, or else its address.
    pub fn label(self) -> String {
        let gpu = self.gpu.map(|gpu| gpu.label.to_string());
        let name = self.nic.map(|nic| &nic.label).or(self.function.and_then(|f| f.names.first()));
        let address = || self.address().map(|address| address.to_string());
        gpu.or(name.map(|name| name.to_string())).or_else(address).unwrap_or_default()
    }

    /// `GPU3 (0000:3b:00.0)`, for messages.
    pub(crate) fn name(self) -> String {
        self.address()
            .map_or_else(|| self.label(), |address| format!("{} ({address})", self.label()))
    }

    /// Whether it is a GPU with NVLink on its board, and an NVSwitch of its generation is in view.
    pub(crate) fn has_nvswitch(self) -> bool {
        let on_board = self.gpu.filter(|gpu| matches!(gpu.nvlink(), catalog::Nvlink::Fixed(..)));
        on_board.and_then(|gpu| gpu.arch).is_some_and(|arch| self.topology.1.contains(&arch))
    }

    pub(crate) fn kfd_node(self) -> Option<&'t super::KfdNode> {
        self.topology.kfd_node_of(self.gpu?)
    }

    /// Its address. Software NICs have none, nor do GPUs that only saved output names.
    pub fn address(self) -> Option<PciAddress> {
        self.function
            .map(|function| function.address)
            .or(self.gpu.and_then(|gpu| gpu.address))
            .or(self.nic.and_then(|nic| nic.address))
    }

    /// Its product name. Names from `pci.ids` come with the `cli` feature.
    pub fn model(self) -> Option<&'t str> {
        let listed = || catalog::listed_name(self.function?.vendor_id?, self.function?.device_id?);
        self.gpu.and_then(|gpu| gpu.model.as_deref()).or_else(listed)
    }

    /// The NUMA node that it is attached to.
    pub fn numa_node(self) -> Option<NumaId> {
        self.gpu.and_then(|gpu| gpu.numa_node).or(self.function.and_then(|f| f.numa_node))
    }

    pub(crate) fn slot_link(self) -> Option<super::PcieLink> {
        self.gpu.map_or_else(|| self.uplinks()?.first()?.link, |gpu| gpu.slot_link)
    }

    /// The PCIe links from its slot up to its root bus.
    pub fn uplinks(self) -> Option<Vec<Hop>> {
        let function = self.function.filter(|function| function.path.is_some())?;
        Some(hops(&self.topology.0.functions, function))
    }

    /// The class of the pair as the PCI tree gives it. `docs/model.md` states the rule.
    pub(crate) fn pci_class(self, other: Self) -> Option<PciClass> {
        if self == other {
            return Some(PciClass::Same);
        }
        let (a, b) = (self.function?, other.function?);
        if a.path.as_ref()?.root != b.path.as_ref()?.root {
            return Some(if self.numa_node()? == other.numa_node()? {
                PciClass::Node
            } else {
                PciClass::Sys
            });
        }
        let [a, b] = [a, b].map(|function| outer_bridges(&self.topology.0.functions, function));
        Some(match a.iter().zip(b).take_while(|(a, b)| a == b).count() {
            0 => PciClass::Phb,
            shared if a.len().max(b.len()) - shared <= 1 => PciClass::Pix,
            _ => PciClass::Pxb,
        })
    }

    /// The GPU that it is, if it is one with an address.
    pub fn as_gpu(self) -> Option<Gpu<'t>> {
        let record = self.gpu?;
        Some(Gpu { topology: self.topology, record, address: record.address? })
    }

    /// The NIC that it is, if it is one.
    pub fn as_nic(self) -> Option<Nic<'t>> {
        Some(Nic { topology: self.topology, record: self.nic? })
    }

    /// The PCI function that it is, if PCI lists it.
    pub fn as_function(self) -> Option<Function<'t>> {
        Some(Function { topology: self.topology, record: self.function? })
    }
}

impl PartialEq for Device<'_> {
    fn eq(&self, other: &Self) -> bool {
        fn place<T>(record: Option<&T>) -> Option<*const T> {
            record.map(std::ptr::from_ref)
        }
        place(self.gpu) == place(other.gpu)
            && place(self.nic) == place(other.nic)
            && place(self.function) == place(other.function)
    }
}

impl Eq for Device<'_> {}

impl<'t> From<Gpu<'t>> for Device<'t> {
    fn from(gpu: Gpu<'t>) -> Self {
        Self::of_gpu(gpu.topology, gpu.record)
    }
}

impl<'t> From<Nic<'t>> for Device<'t> {
    fn from(nic: Nic<'t>) -> Self {
        let function = nic.function().map(|function| function.record);
        Self { topology: nic.topology, gpu: None, nic: Some(nic.record), function }
    }
}

impl<'t> From<Function<'t>> for Device<'t> {
    fn from(Function { topology, record }: Function<'t>) -> Self {
        Self {
            topology,
            gpu: topology.gpu(record.address).map(|gpu| gpu.record),
            nic: topology.0.nics.iter().find(|nic| nic.address == Some(record.address)),
            function: Some(record),
        }
    }
}

impl std::fmt::Debug for Device<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Device").field(&self.label()).field(&self.address()).finish()
    }
}

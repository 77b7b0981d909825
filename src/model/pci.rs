//! PCI functions.

use super::{
    Basis, Bytes, ClassCode, DeviceId, Field, FunctionRecord, IommuGroup, NumaId, PciAddress,
    PciId, PcieLink, RootBus, Topology, Unknown, VendorId,
};

keywords! {
    /// What a PCI function is for, judged by its vendor and class together.
    pub Role {
        /// A GPU, or a virtual function of one.
        Gpu = "gpu",
        /// A display adapter that is no GPU, such as a BMC's.
        Display = "display",
        /// An NVSwitch.
        Nvswitch = "nvswitch",
        /// A network adapter of any kind.
        Network = "network",
        /// An NVMe drive.
        Nvme = "nvme",
        /// A root port, or a port of a switch.
        Bridge = "bridge",
        /// Anything else.
        Other = "other",
    }
}

/// A base address register that is in use.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Bar {
    /// The register's number, 0 to 5.
    pub index: u8,
    /// The size of its window. A GPU's BAR is not its memory size.
    pub size: Bytes,
}

/// One PCI function of a [`Topology`].
#[derive(Clone, Copy)]
pub struct Function<'t> {
    pub(super) topology: &'t Topology,
    pub(super) record: &'t FunctionRecord,
}

impl<'t> Function<'t> {
    /// Its address.
    pub fn address(self) -> PciAddress {
        self.record.address
    }

    /// What it is for.
    pub fn role(self) -> Option<Role> {
        self.record.role
    }

    /// Its vendor.
    pub fn vendor_id(self) -> Option<VendorId> {
        self.record.vendor_id.value()
    }

    /// Its product.
    pub fn device_id(self) -> Option<DeviceId> {
        self.record.device_id.value()
    }

    /// Its vendor and product together.
    pub fn id(self) -> Option<PciId> {
        self.record.id()
    }

    /// Its place in a topology file of NCCL's.
    pub(crate) fn layout(self) -> Option<&'t super::Layout> {
        self.record.layout.as_deref()
    }

    /// Whether its link's figures are placeholders, as those of a USB4 tunnel, or of a GPU on the
    /// CPU's package, are. A [`Hop`](crate::pci::Hop) through it has no figures.
    pub fn has_placeholder_link(self) -> bool {
        self.record.placeholder_link
    }

    /// Whether it is runtime-suspended.
    pub fn asleep(self) -> Option<bool> {
        self.record.asleep.value()
    }

    /// Its directory under `/sys/devices`, which spells out the bridges above it.
    pub fn sysfs_path(self) -> Option<&'t str> {
        self.record.path.as_ref().map(|path| &*path.text)
    }

    /// The bridges above it, from the root port down. It is empty where
    /// [`root_bus`](Self::root_bus) is unknown.
    pub fn bridges(self) -> &'t [PciAddress] {
        self.record.bridges()
    }

    /// The same, less the bridges inside a GPU's package.
    pub fn outer_bridges(self) -> &'t [PciAddress] {
        super::hop::outer_bridges(&self.topology.records.functions, self.record)
    }

    /// Its class code.
    pub fn class(self) -> Option<ClassCode> {
        self.record.class.value()
    }

    /// The driver bound to it. With none bound, the [basis](Self::basis) is [`Unknown::Absent`].
    pub fn driver(self) -> Option<&'t str> {
        self.record.driver.text()
    }

    /// The NUMA node that it is attached to.
    pub fn numa_node(self) -> Option<NumaId> {
        self.record.numa_node.value()
    }

    /// The root bus that it hangs from.
    pub fn root_bus(self) -> Option<RootBus> {
        self.record.path.as_ref().map(|path| path.root)
    }

    /// The nearest listed bridge above it. `None` on a root bus too.
    pub fn parent(self) -> Option<Function<'t>> {
        self.record.bridges().iter().rev().find_map(|bridge| self.topology.function(*bridge))
    }

    /// The state of its link, as it reports it. For a GPU, use
    /// [`Gpu::slot_link`](crate::Gpu::slot_link): this one can be inside the package.
    pub fn link(self) -> Option<PcieLink> {
        self.record.link.value()
    }

    /// The best that its own end of the link can do.
    pub fn max_link(self) -> Option<PcieLink> {
        self.record.max_link.value()
    }

    /// For an SR-IOV virtual function, the physical function that it belongs to.
    pub fn physical_function(self) -> Option<PciAddress> {
        self.record.physical_function.value()
    }

    /// How many SR-IOV virtual functions are enabled on it.
    pub fn enabled_vfs(self) -> Option<u32> {
        self.record.enabled_vfs.value()
    }

    /// Its IOMMU group.
    pub fn iommu_group(self) -> Option<IommuGroup> {
        self.record.iommu_group.value()
    }

    /// The base address registers in use.
    pub fn bars(self) -> Option<&'t [Bar]> {
        self.record.bars.get().map(Vec::as_slice)
    }

    /// Its network interfaces, which need [`Detail::Links`](crate::Detail::Links), or its NVMe
    /// controllers, which need all detail.
    pub fn names(self) -> impl Iterator<Item = &'t str> {
        let is_adapter = self.role() == Some(Role::Network);
        self.topology.assert_detail(if is_adapter {
            super::Detail::Links
        } else {
            super::Detail::Full
        });
        self.record.names.iter().map(|name| &**name)
    }

    /// How `field` is known.
    ///
    /// # Errors
    /// The reason that its accessor returns `None`.
    pub fn basis(self, field: Field) -> Result<Basis, Unknown> {
        self.record.basis(field)
    }
}

impl PartialEq for Function<'_> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.record, other.record)
    }
}

impl Eq for Function<'_> {}

impl std::hash::Hash for Function<'_> {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        std::ptr::hash(self.record, state);
    }
}

impl std::fmt::Debug for Function<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.record.fmt(f)
    }
}

impl<'t> Function<'t> {
    /// The functions directly below it, in address order. Only a bridge has any.
    ///
    /// ```
    /// let topology = gputopo::Machine::example("mi250")?.topology()?;
    /// let mut pending: Vec<_> = topology.root_functions().collect();
    /// let mut seen = 0;
    /// while let Some(function) = pending.pop() {
    ///     seen += 1;
    ///     pending.extend(function.children());
    /// }
    /// assert_eq!(seen, topology.functions().count());
    /// # Ok::<(), gputopo::Error>(())
    /// ```
    pub fn children(self) -> impl Iterator<Item = Function<'t>> {
        self.topology
            .functions()
            .filter(move |other| other.bridges().last() == Some(&self.address()))
    }

    pub(crate) fn subsystem(self) -> Option<PciId> {
        self.record.subsystem.value()
    }
}

impl Topology {
    /// The functions that are known to sit on a root bus, from which to walk down.
    pub fn root_functions(&self) -> impl Iterator<Item = Function<'_>> {
        self.functions()
            .filter(|function| function.root_bus().is_some() && function.bridges().is_empty())
    }
}

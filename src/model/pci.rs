//! PCI functions.

use serde::{Deserialize, Serialize};

use super::{
    Basis, Bytes, ClassCode, DeviceId, Field, IommuGroup, NumaId, PciAddress, PciPath, PcieLink,
    Provenance, RootBus, Text, Topology, Unknown, VendorId, catalog,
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
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Bar {
    /// The register's number, 0 to 5.
    pub index: u8,
    /// The size of its window. A GPU's BAR is not its memory size.
    #[serde(rename = "size_bytes")]
    pub size: Bytes,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct FunctionRecord {
    pub address: PciAddress,
    pub path: Option<PciPath>,
    pub role: Option<Role>,
    pub vendor_id: Option<VendorId>,
    pub device_id: Option<DeviceId>,
    pub class: Option<ClassCode>,
    pub driver: Option<Text>,
    pub numa_node: Option<NumaId>,
    pub asleep: Option<bool>,
    pub link: Option<PcieLink>,
    pub max_link: Option<PcieLink>,
    /// A bridge inside a GPU's package.
    pub in_package: bool,
    /// Present on a virtual function only.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub physical_function: Option<PciAddress>,
    pub sriov_enabled_vfs: Option<u32>,
    pub sriov_total_vfs: Option<u32>,
    pub iommu_group: Option<IommuGroup>,
    pub bars: Option<Vec<Bar>>,
    /// Its network interfaces or NVMe controllers.
    pub names: Vec<Text>,
    /// Bonds and VLANs above its interfaces.
    pub stacked_interfaces: Vec<Text>,
    pub provenance: Provenance,
}

impl FunctionRecord {
    pub fn new(address: PciAddress, path: Option<PciPath>) -> Self {
        Self {
            address,
            path,
            role: None,
            vendor_id: None,
            device_id: None,
            class: None,
            driver: None,
            numa_node: None,
            asleep: None,
            link: None,
            max_link: None,
            in_package: false,
            physical_function: None,
            sriov_enabled_vfs: None,
            sriov_total_vfs: None,
            iommu_group: None,
            bars: None,
            names: Vec::new(),
            stacked_interfaces: Vec::new(),
            provenance: Provenance::default(),
        }
    }

    /// Whether both ids are known and pass `test`.
    pub fn is(&self, test: impl Fn(VendorId, DeviceId) -> bool) -> bool {
        self.vendor_id.zip(self.device_id).is_some_and(|(vendor, id)| test(vendor, id))
    }

    /// The bridges above it, from the root port down; none where its path is unknown.
    pub fn bridges(&self) -> &[PciAddress] {
        self.path.as_ref().map_or(&[], |path| &path.bridges)
    }

    pub fn is_passed_through(&self) -> bool {
        self.driver.as_deref().is_some_and(|name| name.contains("vfio") || name == "pci-stub")
    }

    pub fn classify(&self) -> Option<Role> {
        let Some(class) = self.class else {
            let driven = matches!(self.driver.as_deref(), Some("amdgpu" | "nvidia"));
            return driven.then_some(Role::Gpu);
        };
        Some(match (class.0 >> 8, self.vendor_id) {
            (0x0300..=0x03ff, None) => return None,
            (0x0300..=0x03ff, _) if self.is(catalog::is_console_video) => Role::Display,
            (0x0300..=0x03ff, Some(VendorId::AMD | VendorId::NVIDIA | VendorId::INTEL))
            | (0x1200, Some(VendorId::AMD | VendorId::NVIDIA)) => Role::Gpu,
            (0x0300..=0x03ff, _) => Role::Display,
            // InfiniBand adapters older than class 0207 are serial bus controllers.
            (0x0200..=0x02ff | 0x0c06, _) => Role::Network,
            (0x0108, _) => Role::Nvme,
            (0x0604 | 0x0609, _) => Role::Bridge,
            _ if self.is(|vendor, id| catalog::nvswitch(vendor, id).is_some()) => Role::Nvswitch,
            _ => Role::Other,
        })
    }
}

/// Looks up `address` in functions that are sorted by it.
pub(crate) fn find_function(
    all: &[FunctionRecord],
    address: PciAddress,
) -> Option<&FunctionRecord> {
    all.binary_search_by_key(&address, |function| function.address).ok().map(|at| &all[at])
}

/// One PCI function of a [`Topology`].
#[derive(Clone, Copy)]
pub struct Function<'t> {
    pub(crate) topology: &'t Topology,
    pub(crate) record: &'t FunctionRecord,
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
        self.record.vendor_id
    }

    /// Its product.
    pub fn device_id(self) -> Option<DeviceId> {
        self.record.device_id
    }

    /// Its class code.
    pub fn class(self) -> Option<ClassCode> {
        self.record.class
    }

    /// The driver bound to it. With none bound, the [basis](Self::basis) is [`Unknown::Absent`].
    pub fn driver(self) -> Option<&'t str> {
        self.record.driver.as_deref()
    }

    /// The NUMA node that it is attached to.
    pub fn numa_node(self) -> Option<NumaId> {
        self.record.numa_node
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
        self.record.link
    }

    /// The best that its own end of the link can do.
    pub fn max_link(self) -> Option<PcieLink> {
        self.record.max_link
    }

    /// For an SR-IOV virtual function, the physical function that it belongs to.
    pub fn physical_function(self) -> Option<PciAddress> {
        self.record.physical_function
    }

    /// How many SR-IOV virtual functions are enabled on it.
    pub fn enabled_vfs(self) -> Option<u32> {
        self.record.sriov_enabled_vfs
    }

    /// Its IOMMU group.
    pub fn iommu_group(self) -> Option<IommuGroup> {
        self.record.iommu_group
    }

    /// The base address registers in use.
    pub fn bars(self) -> Option<&'t [Bar]> {
        self.record.bars.as_deref()
    }

    /// Its network interfaces, or its NVMe controllers.
    pub fn names(self) -> impl Iterator<Item = &'t str> {
        self.record.names.iter().map(|name| &**name)
    }

    /// How `field` is known.
    ///
    /// # Errors
    /// The reason that its accessor returns `None`.
    pub fn basis(self, field: Field) -> Result<Basis, Unknown> {
        self.record.provenance.basis(field)
    }
}

impl std::fmt::Debug for Function<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.record.fmt(f)
    }
}

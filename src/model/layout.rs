//! A device's place as NCCL's topology files give it: a NUMA node and a chain of switches.
//!
//! Such a file has no host bridges or ports, and its switches can have invented addresses, so they
//! are kept apart from the PCI tree and never shown.

use super::{NumaId, PciClass, PciId, PcieLink};

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Layout {
    pub numa_node: Option<NumaId>,
    /// From the CPU down.
    pub switches: Vec<LayoutSwitch>,
    /// The best that the link above the device can do.
    pub link: Option<PcieLink>,
    /// Whether the device supports GPUDirect RDMA.
    pub gdr: Option<bool>,
    /// The runtime's number for a GPU.
    pub index: Option<u32>,
    /// The GPU is joined to its CPU by NVLink-C2C.
    pub c2c: bool,
    /// The PCI tree is a hypervisor's invention, so this is what to believe.
    pub overrides_pci: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct LayoutSwitch {
    /// It is the same for every device below the switch, and means nothing else.
    pub key: u32,
    pub id: Option<PciId>,
    pub subsystem: Option<PciId>,
    pub link: Option<PcieLink>,
    /// It is inside a GPU's package.
    pub in_package: bool,
}

impl Layout {
    /// Without host bridges there is no telling `PHB` from `NODE`.
    pub fn class_to(&self, other: &Self) -> Option<PciClass> {
        let outer = |layout: &Self| -> Vec<u32> {
            layout
                .switches
                .iter()
                .filter(|switch| !switch.in_package)
                .map(|switch| switch.key)
                .collect()
        };
        let (ours, theirs) = (outer(self), outer(other));
        if ours.is_empty() || ours.first() != theirs.first() {
            return (self.numa_node? != other.numa_node?).then_some(PciClass::Sys);
        }
        Some(if ours == theirs { PciClass::Pix } else { PciClass::Pxb })
    }
}

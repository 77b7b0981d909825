//! Products, from the names that `lspci` prints without `-n`.

use super::names::listed_products;
use crate::model::{Arch, DeviceId, PciId, VendorId};

/// How `pci.ids` spells the vendors whose devices matter here. A longer name comes first.
#[rustfmt::skip]
const VENDORS: [(&str, u16); 15] = [
    ("NVIDIA Corporation", 0x10de), ("Advanced Micro Devices, Inc. [AMD/ATI]", 0x1002),
    ("Advanced Micro Devices, Inc. [AMD]", 0x1022), ("Intel Corporation", 0x8086),
    ("Mellanox Technologies", 0x15b3), ("Amazon.com, Inc.", 0x1d0f), ("Cray Inc", 0x17db),
    ("Broadcom Inc. and subsidiaries", 0x14e4), ("Broadcom / LSI", 0x1000), ("Red Hat, Inc.", 0x1b36),
    ("Habana Labs Ltd.", 0x1da3), ("ASPEED Technology, Inc.", 0x1a03), ("VMware", 0x15ad),
    ("Matrox Electronics Systems Ltd.", 0x102b), ("Cornelis Networks", 0x434e),
];

#[derive(Debug, Clone, Copy)]
pub(crate) struct Named<'a> {
    pub vendor: VendorId,
    /// Without the vendor's.
    pub name: &'a str,
}

pub(crate) fn product_named(text: &str) -> Option<Named<'_>> {
    VENDORS.iter().find_map(|(vendor, id)| {
        Some(Named { vendor: VendorId(*id), name: text.strip_prefix(vendor)?.trim() })
    })
}

impl Named<'_> {
    /// From `Device 2941`, or from a name that only one product has.
    pub fn id(self) -> Option<PciId> {
        let stated =
            self.name.strip_prefix("Device ").and_then(|digits| digits.parse::<DeviceId>().ok());
        if let Some(device) = stated {
            return Some(PciId { vendor: self.vendor, device });
        }
        // Intel has thousands of names, and none that tells a GPU's target or an adapter's kind.
        if self.vendor == VendorId::INTEL && !self.name.contains("Omni-Path") {
            return None;
        }
        let mut fitting = listed_products(self.vendor).filter(|(_, name)| *name == self.name);
        let (id, _) = fitting.next()?;
        fitting.next().is_none().then_some(id)
    }

    /// A name starts with its chip, such as `AD102GL`, which outlasts changes to the rest.
    pub fn arch(self) -> Option<Arch> {
        let chip = |name| -> &str { str::split(name, " [").next().unwrap_or(name) };
        let alike = listed_products(self.vendor)
            .filter(|(_, name)| chip(name) == self.name.split(" [").next().unwrap_or_default());
        let mut targets = alike.filter_map(|(id, _)| super::arch(id));
        let first = targets.next()?;
        targets.all(|other| other == first).then_some(first)
    }
}

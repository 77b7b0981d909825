//! Product names from `pci.ids`, which `build.rs` packs.

use crate::model::PciId;

#[cfg(feature = "names")]
pub(crate) fn listed_name(id: PciId) -> Option<&'static str> {
    mod table {
        include!(concat!(env!("OUT_DIR"), "/pci_names.rs"));
    }
    let key = (id.vendor.get(), id.device.get());
    let position = table::INDEX.binary_search_by_key(&key, |entry| entry.0).ok()?;
    let (_, start, end) = table::INDEX[position];
    table::NAMES.get(start as usize..end as usize)
}

#[cfg(not(feature = "names"))]
pub(crate) fn listed_name(_: PciId) -> Option<&'static str> {
    None
}

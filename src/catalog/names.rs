//! Product names from `pci.ids`, which `build.rs` packs.

use crate::model::PciId;

#[cfg(feature = "names")]
mod table {
    include!(concat!(env!("OUT_DIR"), "/pci_names.rs"));
}

#[cfg(feature = "listings")]
pub(super) fn listed_products(
    vendor: crate::model::VendorId,
) -> impl Iterator<Item = (PciId, &'static str)> {
    let first = table::INDEX.partition_point(|((own, _), ..)| *own < vendor.get());
    let own = table::INDEX[first..].iter().take_while(move |((own, _), ..)| *own == vendor.get());
    own.map(move |&((_, device), start, end)| {
        (
            PciId { vendor, device: crate::model::DeviceId(device) },
            &table::NAMES[start as usize..end as usize],
        )
    })
}

#[cfg(feature = "names")]
pub(crate) fn listed_name(id: PciId) -> Option<&'static str> {
    let key = (id.vendor.get(), id.device.get());
    let position = table::INDEX.binary_search_by_key(&key, |entry| entry.0).ok()?;
    let (_, start, end) = table::INDEX[position];
    table::NAMES.get(start as usize..end as usize)
}

#[cfg(not(feature = "names"))]
pub(crate) fn listed_name(_: PciId) -> Option<&'static str> {
    None
}

//! A DRM client's `/proc/PID/fdinfo/FD`.

use nom::Parser;
use nom::branch::alt;
use nom::bytes::complete::tag;
use nom::character::complete::{space0, u64};
use nom::combinator::{success, value};

use super::{field, trimmed, whole};
use crate::model::{Bytes, PciAddress};

/// What one open DRM device says of its user.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct DrmClient {
    /// The GPU's address.
    pub address: Option<PciAddress>,
    /// The client's id. Duplicated descriptors share it.
    pub id: Option<u64>,
    /// The video memory that it holds.
    pub vram: Option<Bytes>,
}

/// One descriptor's `fdinfo`. A key that is missing or garbled is `None`.
///
/// ```
/// use gputopo::parse::fdinfo::drm_client;
///
/// assert_eq!(drm_client(b"drm-memory-vram:\t4 KiB\n").vram.map(|size| size.get()), Some(4096));
/// ```
pub fn drm_client(input: &(impl AsRef<[u8]> + ?Sized)) -> DrmClient {
    let text = &*trimmed(input.as_ref());
    let get = |key| field(text, ':', key);
    let keys = [
        "drm-resident-vram",
        "drm-memory-vram",
        "drm-resident-vram0",
        "drm-resident-local0",
        "drm-total-vram",
    ];
    DrmClient {
        address: get("drm-pdev").and_then(|text| text.parse().ok()),
        id: get("drm-client-id").and_then(|text| text.parse().ok()),
        vram: keys.into_iter().find_map(|key| size(get(key)?)),
    }
}

fn size(text: &str) -> Option<Bytes> {
    let unit = alt((value(1 << 10, tag("KiB")), value(1 << 20, tag("MiB")), success(1)));
    whole("a size", text, (u64, space0, unit).map(|(count, _, unit)| count.checked_mul(unit)))
        .ok()?
        .map(Bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_come_in_three_units() {
        for size in ["2097152", "2048 KiB", "2 MiB"] {
            let client =
                drm_client(&format!("drm-pdev:\t0000:03:00.0\ndrm-memory-vram: \t{size}\n"));
            assert_eq!(
                (client.address, client.vram),
                ("03:00.0".parse().ok(), Some(Bytes(2 << 20)))
            );
        }
    }
}

//! A DRM client's `/proc/PID/fdinfo/FD`.

use nom::Parser;
use nom::branch::alt;
use nom::bytes::complete::tag;
use nom::character::complete::{space0, u64};
use nom::combinator::{success, value};

use super::{field, whole};
use crate::model::{Bytes, PciAddress};

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct DrmClient {
    pub address: Option<PciAddress>,
    /// Duplicated descriptors share it.
    pub id: Option<u64>,
    pub vram: Option<Bytes>,
}

pub(crate) fn drm_client(text: &str) -> DrmClient {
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

//! PCI config space, as the kernel's `pci_regs.h` lays it out.

use crate::model::{ConfigSpace, ParseError};

/// All that a process without `CAP_SYS_ADMIN` is given.
const HEADER: usize = 64;
const EXTENDED: usize = 0x100;
const WHOLE: usize = 4096;

const ACS: u16 = 0x000d;
/// Request redirect and completion redirect.
const ACS_REDIRECTS: u16 = 0b1100;
const ACS_DIRECT_TRANSLATED: u16 = 1 << 6;

fn word(bytes: &[u8], at: usize) -> Option<u16> {
    Some(u16::from_le_bytes(*bytes.get(at..)?.first_chunk()?))
}

/// Each extended capability's id and offset. The list can loop, so the walk is bounded.
fn extended_capabilities(bytes: &[u8]) -> impl Iterator<Item = (u16, usize)> {
    let next = |at: &usize| {
        Some(usize::from(word(bytes, at + 2)? >> 4) & !3).filter(|next| *next >= EXTENDED)
    };
    let offsets = std::iter::successors(Some(EXTENDED), next).take((WHOLE - EXTENDED) / 4);
    offsets.map_while(|at| Some((word(bytes, at).filter(|id| *id != u16::MAX)?, at)))
}

pub(crate) fn config_space(bytes: &[u8]) -> Result<ConfigSpace, ParseError> {
    let header = bytes.get(..HEADER).filter(|header| header.iter().any(|byte| *byte != 0));
    let header =
        header.ok_or_else(|| ParseError::new("expected at least 64 bytes of config space"))?;
    let responds = header.iter().any(|byte| *byte != 0xff);
    // GNU tar pads a short read with NULs, which would pass for a function without ACS.
    let is_whole =
        responds && bytes.len() >= WHOLE && bytes[HEADER..].iter().any(|byte| *byte != 0);
    let control = match extended_capabilities(bytes).find(|(id, _)| *id == ACS) {
        Some((_, offset)) => word(bytes, offset + 6),
        None => is_whole.then_some(0),
    };
    Ok(ConfigSpace {
        responds,
        acs_redirects: control.map(|control| control & ACS_REDIRECTS != 0),
        acs_passes_translated: control.is_some_and(|control| control & ACS_DIRECT_TRANSLATED != 0),
    })
}

#[cfg(feature = "archive")]
pub(crate) fn zero_serial_number(bytes: &mut [u8]) {
    const SERIAL_NUMBER: u16 = 0x0003;
    let found: Vec<_> =
        extended_capabilities(bytes).filter(|(id, _)| *id == SERIAL_NUMBER).collect();
    for (_, at) in found {
        bytes.iter_mut().skip(at + 4).take(8).for_each(|byte| *byte = 0);
    }
}

/// Empties the capabilities whose content is the vendor's own, and so may be an identity.
#[cfg(feature = "archive")]
pub(crate) fn zero_vendor_bytes(bytes: &mut [u8]) {
    const VITAL_PRODUCT_DATA: u8 = 0x03;
    const VENDOR: u8 = 0x09;
    const EXTENDED_VENDOR: u16 = 0x000b;
    const DESIGNATED_VENDOR: u16 = 0x0023;
    let mut ranges = Vec::new();
    let mut offset = bytes.get(0x34).map_or(0, |first| usize::from(first & !3));
    // The list can loop, so the walk is bounded.
    for _ in 0..EXTENDED / 4 {
        let Some(&[id, next, length]) =
            bytes.get(offset..).and_then(<[u8]>::first_chunk).filter(|_| offset >= HEADER)
        else {
            break;
        };
        match id {
            VENDOR => ranges.push(offset + 3..EXTENDED.min(offset + usize::from(length))),
            VITAL_PRODUCT_DATA => ranges.push(offset + 4..EXTENDED.min(offset + 8)),
            _ => {}
        }
        offset = usize::from(next & !3);
    }
    let mut starts: Vec<_> = extended_capabilities(bytes).map(|(_, offset)| offset).collect();
    starts.sort_unstable();
    for (id, offset) in extended_capabilities(bytes) {
        let end = starts.iter().copied().find(|start| *start > offset).unwrap_or(WHOLE);
        if matches!(id, EXTENDED_VENDOR | DESIGNATED_VENDOR) {
            ranges.push(offset + 8..end);
        }
    }
    // What lies behind an empty list is in no capability at all.
    if word(bytes, EXTENDED) == Some(0) {
        ranges.push(EXTENDED + 4..WHOLE);
    }
    if config_space(bytes).is_ok_and(|config| config.responds) {
        for range in ranges {
            bytes.iter_mut().take(range.end).skip(range.start).for_each(|byte| *byte = 0);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_read_says_nothing_of_acs_even_when_padded() {
        let mut bytes = vec![1; HEADER];
        assert_eq!(config_space(&bytes).unwrap().acs_redirects, None);
        bytes.resize(WHOLE, 0);
        assert_eq!(config_space(&bytes).unwrap().acs_redirects, None);
        bytes[0x100..0x108].copy_from_slice(&[0x0d, 0, 0x01, 0x10, 0x1f, 0, 0x1d, 0]);
        assert_eq!(config_space(&bytes).unwrap().acs_redirects, Some(true));
        assert!(!config_space(&[0xff; HEADER]).unwrap().responds);
    }
}

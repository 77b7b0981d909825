//! PCI config space, as the kernel's `pci_regs.h` lays it out.

use crate::model::{Acs, ParseError};

pub use crate::model::{ConfigSpace, Redirects};

/// All that a process without `CAP_SYS_ADMIN` is given.
const HEADER: usize = 64;
const EXTENDED: usize = 0x100;
const WHOLE: usize = 4096;

const EXPRESS: u8 = 0x10;
const ACS: u16 = 0x000d;
const ACS_REQUEST_REDIRECT: u16 = 1 << 2;
const ACS_COMPLETION_REDIRECT: u16 = 1 << 3;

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

/// A function's `config`, whole or as short as a user without root gets it.
///
/// ```
/// use gputopo::parse::config_space::config_space;
///
/// assert!(!config_space(&[0xff; 64])?.responds);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// If it has no header, or one of zeros alone.
pub fn config_space(input: &(impl AsRef<[u8]> + ?Sized)) -> Result<ConfigSpace, ParseError> {
    let bytes = input.as_ref();
    let header = bytes.get(..HEADER).filter(|header| header.iter().any(|byte| *byte != 0));
    let header =
        header.ok_or_else(|| ParseError::new("expected at least 64 bytes of config space"))?;
    let responds = header.iter().any(|byte| *byte != 0xff);
    // GNU tar pads a short read with NULs, which would pass for a function without ACS.
    let is_whole =
        responds && bytes.len() >= WHOLE && bytes[HEADER..].iter().any(|byte| *byte != 0);
    let acs = extended_capabilities(bytes).find(|(id, _)| *id == ACS);
    let control = match acs {
        Some((_, offset)) => word(bytes, offset + 6),
        None => is_whole.then_some(0),
    };
    Ok(ConfigSpace {
        responds,
        has_acs: acs.is_some(),
        acs_redirects: control.map(|control| Redirects {
            requests: control & ACS_REQUEST_REDIRECT != 0,
            completions: control & ACS_COMPLETION_REDIRECT != 0,
        }),
        acs_control: acs.and(control).map(Acs::from_register),
    })
}

/// What a root port or a switch's port says of the slot below it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct PortSlot {
    /// The number that the firmware gave the slot.
    pub number: u16,
    /// The bus of a card in it.
    pub bus: u8,
}

/// The slot of the port whose `config` this is. `None` if it has none, or was read without root.
///
/// ```
/// assert_eq!(gputopo::parse::config_space::port_slot(&[0xff; 256]), None);
/// ```
pub fn port_slot(input: &(impl AsRef<[u8]> + ?Sized)) -> Option<PortSlot> {
    const HAS_SLOT: u16 = 1 << 8;
    let bytes = input.as_ref();
    let head: &[u8; HEADER] = bytes.first_chunk()?;
    let express = capabilities(bytes).find(|offset| bytes[*offset] == EXPRESS)?;
    let has_slot = head[0x0e] & 0x7f == 1 && word(bytes, express + 2)? & HAS_SLOT != 0;
    // The number is in bits 19 to 31 of Slot Capabilities.
    has_slot.then_some(PortSlot { number: word(bytes, express + 0x16)? >> 3, bus: head[0x19] })
}

/// What sysfs would state in files of their own.
#[cfg(feature = "listings")]
pub(crate) struct Header {
    pub id: crate::model::PciId,
    pub class: crate::model::ClassCode,
    pub is_disabled: bool,
    pub secondary_bus: Option<u8>,
    pub link: Option<crate::model::PcieLink>,
    pub max_link: Option<crate::model::PcieLink>,
}

#[cfg(feature = "listings")]
pub(crate) fn header(bytes: &[u8]) -> Option<Header> {
    use crate::model::{
        ClassCode, DeviceId, Lanes, MegatransfersPerSecond, PciId, PcieLink, VendorId,
    };
    const MEMORY_AND_BUS_MASTER: u16 = 0b110;
    let head: &[u8; HEADER] = bytes.first_chunk()?;
    let express = capabilities(bytes).find(|offset| bytes[*offset] == EXPRESS);
    // Link Capabilities and Link Status have their speed and width in the same bits.
    let link = |register: usize| {
        let bits = word(bytes, express? + register)?;
        let width = Some((bits >> 4) as u8 & 0x3f).filter(|lanes| (1..=32).contains(lanes));
        PcieLink {
            speed: MegatransfersPerSecond::of_generation(bits as u8 & 0xf),
            width: width.map(Lanes),
        }
        .known()
    };
    Some(Header {
        id: PciId { vendor: VendorId(word(head, 0)?), device: DeviceId(word(head, 2)?) },
        class: ClassCode(u32::from_le_bytes([head[9], head[10], head[11], 0])),
        is_disabled: word(head, 4)? & MEMORY_AND_BUS_MASTER == 0,
        secondary_bus: (head[0x0e] & 0x7f == 1).then_some(head[0x19]),
        link: link(0x12),
        max_link: link(0x0c),
    })
}

/// The offset of each capability of the first 256 bytes. The list can loop, so the walk is bounded.
fn capabilities(bytes: &[u8]) -> impl Iterator<Item = usize> {
    const FIRST_POINTER: usize = 0x34;
    let follow = |pointer: usize| {
        Some(usize::from(bytes.get(pointer)? & !3))
            .filter(|offset| *offset >= HEADER && offset + 4 <= bytes.len())
    };
    std::iter::successors(follow(FIRST_POINTER), move |offset| follow(offset + 1))
        .take(EXTENDED / 4)
}

#[cfg(any(feature = "archive", feature = "listings"))]
pub(crate) fn zero_serial_number(bytes: &mut [u8]) {
    const SERIAL_NUMBER: u16 = 0x0003;
    let found: Vec<_> =
        extended_capabilities(bytes).filter(|(id, _)| *id == SERIAL_NUMBER).collect();
    for (_, at) in found {
        bytes.iter_mut().skip(at + 4).take(8).for_each(|byte| *byte = 0);
    }
}

/// Empties the capabilities whose content is the vendor's own, and so may be an identity.
pub(crate) fn zero_vendor_bytes(bytes: &mut [u8]) {
    const VITAL_PRODUCT_DATA: u8 = 0x03;
    const VENDOR: u8 = 0x09;
    const EXTENDED_VENDOR: u16 = 0x000b;
    const DESIGNATED_VENDOR: u16 = 0x0023;
    let mut ranges = Vec::new();
    for offset in capabilities(bytes) {
        match bytes[offset] {
            VENDOR => {
                ranges.push(offset + 3..EXTENDED.min(offset + usize::from(bytes[offset + 2])))
            }
            VITAL_PRODUCT_DATA => ranges.push(offset + 4..EXTENDED.min(offset + 8)),
            _ => {}
        }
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
        assert_eq!(config_space(&bytes).unwrap().acs_redirects.map(Redirects::any), Some(true));
        assert!(!config_space(&[0xff; HEADER]).unwrap().responds);
    }
}

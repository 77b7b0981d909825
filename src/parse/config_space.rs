//! PCI config space, as the kernel's `pci_regs.h` lays it out.

use crate::model::{ConfigSpace, ParseError};

/// All that a process without `CAP_SYS_ADMIN` is given.
const HEADER: usize = 64;
const EXTENDED: usize = 0x100;
const WHOLE: usize = 4096;

const ACS: u16 = 0x000d;
/// Request redirect and completion redirect.
const ACS_REDIRECTS: u16 = 0b1100;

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
    let acs_redirects = match extended_capabilities(bytes).find(|(id, _)| *id == ACS) {
        Some((_, at)) => word(bytes, at + 6).map(|control| control & ACS_REDIRECTS != 0),
        None => is_whole.then_some(false),
    };
    Ok(ConfigSpace { responds, acs_redirects })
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

//! The files of an RDMA port.

use nom::Parser;
use nom::bytes::complete::tag;
use nom::character::complete::{space1, u8};
use nom::combinator::rest;
use nom::sequence::{separated_pair, terminated};

use super::{decimal, trimmed, whole};
use crate::model::{Guid, MegabitsPerSecond, ParseError, PortState, RoceVersion, Text};

fn numbered_word(text: &str) -> Result<(u8, &str), ParseError> {
    whole("a state such as \"4: ACTIVE\"", text, separated_pair(u8, (tag(":"), space1), rest))
}

/// A port's `state`. `None` for a number that is none of the usual states.
///
/// ```
/// use gputopo::parse::infiniband::state;
///
/// assert_eq!(state(b"4: ACTIVE\n")?, Some(gputopo::nic::PortState::Active));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// If it is not a number and a word, or the two name different states.
pub fn state(input: &(impl AsRef<[u8]> + ?Sized)) -> Result<Option<PortState>, ParseError> {
    let text = &*trimmed(input.as_ref());
    let (number, word) = numbered_word(text)?;
    let Some((state, name)) = numbered_state(number) else { return Ok(None) };
    if !word.eq_ignore_ascii_case(name) {
        return Err(ParseError::expected(&format!("\"{number}: {name}\""), text));
    }
    Ok(Some(state))
}

/// The state with this number, and the kernel's name for it.
pub(crate) fn numbered_state(number: u8) -> Option<(PortState, &'static str)> {
    Some(match number {
        1 => (PortState::Down, "DOWN"),
        2 => (PortState::Init, "INIT"),
        3 => (PortState::Armed, "ARMED"),
        4 => (PortState::Active, "ACTIVE"),
        5 => (PortState::Active, "ACTIVE_DEFER"),
        _ => return None,
    })
}

/// The word in a port's `phys_state`.
///
/// ```
/// use gputopo::parse::infiniband::physical_state;
///
/// assert_eq!(&*physical_state(b"5: LinkUp\n")?, "LinkUp");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// If it is not a number and a word.
pub fn physical_state(input: &(impl AsRef<[u8]> + ?Sized)) -> Result<Text, ParseError> {
    let text = &*trimmed(input.as_ref());
    numbered_word(text).map(|(_, word)| Text::name(word))
}

/// A port's `rate`.
///
/// ```
/// use gputopo::parse::infiniband::rate;
///
/// assert_eq!(rate(b"200 Gb/sec (4X HDR)\n")?.get(), 200_000);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// If it is no rate.
pub fn rate(input: &(impl AsRef<[u8]> + ?Sized)) -> Result<MegabitsPerSecond, ParseError> {
    let text = &*trimmed(input.as_ref());
    whole(
        "a rate in Gb/sec",
        text,
        terminated(decimal, (space1, tag("Gb/sec"), rest)).map(MegabitsPerSecond),
    )
}

/// `gid_attrs/types/N`, on an Ethernet port.
///
/// ```
/// use gputopo::parse::infiniband::roce_version;
///
/// assert_eq!(roce_version(b"RoCE v2\n")?, gputopo::nic::RoceVersion::V2);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// If it names no version.
pub fn roce_version(input: &(impl AsRef<[u8]> + ?Sized)) -> Result<RoceVersion, ParseError> {
    let text = &*trimmed(input.as_ref());
    match text {
        "IB/RoCE v1" | "RoCE v1" => Ok(RoceVersion::V1),
        "RoCE v2" => Ok(RoceVersion::V2),
        _ => Err(ParseError::expected("a version of RoCE", text)),
    }
}

/// A device's `node_guid`; `None` for one of zeros, which is no GUID.
///
/// ```
/// let guid = gputopo::parse::infiniband::node_guid(b"0c42:a103:0017:aa6c\n")?;
/// assert_eq!(guid.map(|guid| guid.get()), Some(0x0c42_a103_0017_aa6c));
/// # Ok::<(), gputopo::ParseError>(())
/// ```
///
/// # Errors
/// If it is not four groups of four hex digits.
pub fn node_guid(input: &(impl AsRef<[u8]> + ?Sized)) -> Result<Option<Guid>, ParseError> {
    let guid: Guid = format!("0x{}", trimmed(input.as_ref()).replace(':', "")).parse()?;
    Ok(guid.known())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rates_can_be_fractions() {
        assert_eq!(rate("2.5 Gb/sec (1X SDR)"), Ok(MegabitsPerSecond(2500)));
        assert_eq!(state("1: DOWN"), Ok(Some(PortState::Down)));
        assert!(state("ACTIVE").is_err());
    }
}

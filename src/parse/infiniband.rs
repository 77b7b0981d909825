//! The files of an RDMA port.

use nom::Parser;
use nom::bytes::complete::tag;
use nom::character::complete::{space1, u8};
use nom::combinator::rest;
use nom::sequence::{separated_pair, terminated};

use super::{decimal, whole};
use crate::model::{MegabitsPerSecond, ParseError, PortState, RoceVersion, Text};

fn numbered_word(text: &str) -> Result<(u8, &str), ParseError> {
    whole("a state such as \"4: ACTIVE\"", text, separated_pair(u8, (tag(":"), space1), rest))
}

pub(crate) fn state(text: &str) -> Result<Option<PortState>, ParseError> {
    Ok(match numbered_word(text)?.0 {
        1 => Some(PortState::Down),
        2 => Some(PortState::Init),
        3 => Some(PortState::Armed),
        4 | 5 => Some(PortState::Active),
        _ => None,
    })
}

pub(crate) fn physical_state(text: &str) -> Result<Text, ParseError> {
    numbered_word(text).map(|(_, word)| Text::name(word))
}

/// `200 Gb/sec (4X HDR)`.
pub(crate) fn rate(text: &str) -> Result<MegabitsPerSecond, ParseError> {
    whole(
        "a rate in Gb/sec",
        text,
        terminated(decimal, (space1, tag("Gb/sec"), rest)).map(MegabitsPerSecond),
    )
}

/// `gid_attrs/types/N`, on an Ethernet port.
pub(crate) fn roce_version(text: &str) -> Result<RoceVersion, ParseError> {
    match text {
        "IB/RoCE v1" | "RoCE v1" => Ok(RoceVersion::V1),
        "RoCE v2" => Ok(RoceVersion::V2),
        _ => Err(ParseError::expected("a version of RoCE", text)),
    }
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

//! `nvidia-smi nvlink --status`, and `nvidia-smi -L`, whose lines are its headings.

use nom::Parser;
use nom::bytes::complete::{tag, take_until};
use nom::character::complete::{space0, space1, u16};
use nom::combinator::rest;
use serde::{Deserialize, Serialize};

use super::SmiIndex;
use crate::model::{MegabytesPerSecond, ParseError, PciAddress, Text, Uuid, limits};
use crate::parse::{decimal, whole};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct NvlinkGpu {
    pub index: SmiIndex,
    pub model: Text,
    pub uuid: Option<Uuid>,
    /// `None` where the output says nothing of them, as in MIG mode.
    pub links: Option<Vec<NvlinkStatus>>,
    /// Some of its lines are missing or garbled.
    pub partial: bool,
    /// From `--remotelinkinfo`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub remotes: Vec<Remote>,
    /// From `--errorcounters`, over all links: those that lost data or took a link down.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failures: Option<u64>,
    /// Those that were mended by sending again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retries: Option<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Remote {
    pub link: u16,
    /// `None` for a switch that is not on PCI.
    pub address: Option<PciAddress>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct NvlinkStatus {
    pub active: bool,
    pub mb_s: Option<MegabytesPerSecond>,
}

fn heading(line: &str) -> Option<NvlinkGpu> {
    let parts =
        (tag("GPU"), space1, u16, tag(":"), take_until::<_, _, ()>("(UUID:"), tag("(UUID:"));
    let (uuid, (_, _, index, _, model, _)) = { parts }.parse(line).ok()?;
    let uuid = uuid.trim().trim_end_matches(')').parse().ok();
    Some(NvlinkGpu {
        index: SmiIndex(index),
        model: Text::name(model.trim()),
        uuid,
        links: None,
        partial: false,
        remotes: Vec::new(),
        failures: None,
        retries: None,
    })
}

pub(super) fn is_heading(line: &str) -> bool {
    heading(line).is_some()
}

/// `Link 3: 25.781 GB/s` or `Link 3: <inactive>`.
fn link(line: &str) -> Option<(usize, NvlinkStatus)> {
    let (_, _, number, _, _, state) =
        whole("", line, (tag("Link"), space1, u16, tag(":"), space0, rest)).ok()?;
    let rate =
        whole("", state, (decimal, space1, tag("GB/s")).map(|parts| MegabytesPerSecond(parts.0)))
            .ok();
    let status = NvlinkStatus { active: rate.is_some(), mb_s: rate };
    (rate.is_some() || state.eq_ignore_ascii_case("<inactive>")).then_some((number.into(), status))
}

/// `Link 0: Remote Device 00000000:41:00.0: Link 0`.
fn remote(line: &str) -> Option<Remote> {
    let (link, rest) = line.strip_prefix("Link ")?.split_once(": Remote Device ")?;
    let (address, _) = rest.split_once(": Link")?;
    let is_switch = address.to_ascii_lowercase().ends_with(":ff:ff.0");
    Some(Remote {
        link: link.parse().ok()?,
        address: if is_switch { None } else { Some(address.parse().ok()?) },
    })
}

/// `Link 0: Replay Errors: 0`. Returns whether the line is a counter of any kind.
fn add_counter(gpu: &mut NvlinkGpu, line: &str) -> bool {
    let Some((name, value)) =
        line.strip_prefix("Link ").and_then(|rest| rest.split_once(": ")?.1.rsplit_once(':'))
    else {
        return false;
    };
    let total = match name.trim() {
        "Replay Errors" | "CRC Errors" | "Data CRC Errors" | "Flit CRC Errors"
        | "Symbol Errors" | "Effective Errors" => &mut gpu.retries,
        "Recovery Errors" | "Link recovery failed events" | "Rx Errors" => &mut gpu.failures,
        // Traffic, and errors that coding corrects, are normally not 0.
        _ => return true,
    };
    if let Ok(count) = value.trim().parse::<u64>() {
        *total = Some(total.unwrap_or(0).saturating_add(count));
    }
    true
}

pub(super) fn parse(lines: &[&str]) -> Result<Vec<NvlinkGpu>, ParseError> {
    let mut gpus: Vec<NvlinkGpu> = Vec::new();
    for line in lines {
        gpus.extend(heading(line));
        super::within(limits::GPUS, gpus.len())?;
        let Some(gpu) = gpus.last_mut() else { continue };
        if let Some((number, status)) = link(line) {
            let links = gpu.links.get_or_insert_default();
            gpu.partial |= number != links.len();
            links.push(status);
            super::within(limits::FABRIC_LINKS, links.len())?;
        } else if let Some(remote) = remote(line) {
            gpu.remotes.push(remote);
            super::within(limits::FABRIC_LINKS, gpu.remotes.len())?;
        } else if add_counter(gpu, line) {
            continue;
        } else if line.to_ascii_lowercase().contains("all links are inactive") {
            gpu.links = Some(Vec::new());
        } else if line.starts_with("Link") || super::is_elision(line) {
            gpu.partial = true;
        }
    }
    // One model prints one number of lines, so a last GPU with fewer was cut off.
    if let [.., before, last] = &mut gpus[..] {
        let count = |gpu: &NvlinkGpu| gpu.links.as_ref().map(Vec::len);
        last.partial |= before.model == last.model
            && count(last) != Some(0)
            && count(last) < count(before)
            && lines.last().is_some_and(|line| !line.contains("MIG"));
    }
    Ok(gpus)
}

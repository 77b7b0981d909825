//! `mlx5_0 port 1 ==> ib0 (Up)`, and with `-v`,
//! `0000:1a:00.0 mlx5_0 (MT4129 - SERIAL) DESCRIPTION fw 28.41.1000 port 1 (ACTIVE) ==> ib0 (Up)`.

use std::fmt;

use crate::model::{PciAddress, PortState};

#[derive(Clone, Copy)]
pub(super) struct Row<'a> {
    pub address: Option<PciAddress>,
    pub device: &'a str,
    pub firmware: Option<&'a str>,
    pub port: u32,
    pub state: Option<PortState>,
    pub interface: &'a str,
    /// Whether the interface has a carrier.
    pub is_up: bool,
}

fn is_name(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_alphanumeric())
        && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte))
}

fn row(line: &str) -> Option<Row<'_>> {
    let (left, right) = line.split_once("==>")?;
    let mut right = right.split_whitespace();
    let (interface, carrier) = (right.next()?, right.next()?);
    let words: Vec<_> = left.split_whitespace().collect();
    let (before, after) = words.split_at(words.iter().rposition(|word| *word == "port")?);
    let (address, device) = match *before {
        [device] => (None, device),
        [address, device, ..] => (Some(address.parse().ok()?), device),
        [] => return None,
    };
    let firmware = match *before {
        [.., "fw", version] if version.starts_with(|c: char| c.is_ascii_digit()) => Some(version),
        _ => None,
    };
    let state = after.get(2).map(|word| word.trim_matches(['(', ')']).to_ascii_lowercase());
    let row = Row {
        address,
        device,
        firmware: firmware.filter(|version| is_name(version)),
        port: after.get(1)?.parse().ok()?,
        state: state.and_then(|state| state.parse().ok()),
        interface,
        is_up: carrier == "(Up)",
    };
    let is_whole = matches!(carrier, "(Up)" | "(Down)" | "(NA)");
    (is_whole && is_name(device) && is_name(interface)).then_some(row)
}

pub(super) fn rows(text: &str) -> Vec<Row<'_>> {
    text.lines().filter_map(row).collect()
}

/// Whether the last line follows a row, and is only the start of one.
pub(super) fn ends_inside_row(text: &str) -> bool {
    let mut lines = text.lines().rev();
    let (Some(last), Some(before)) = (lines.next(), lines.next()) else { return false };
    let is_start = last.contains(" port") || last.get(..3) == before.get(..3);
    is_start && row(last).is_none() && row(before).is_some()
}

/// Without the adapter's serial number and description.
impl fmt::Display for Row<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.address {
            Some(address) => {
                write!(f, "{address} {} fw {}", self.device, self.firmware.unwrap_or("NA"))?
            }
            None => f.write_str(self.device)?,
        }
        write!(f, " port {}", self.port)?;
        if let Some(state) = self.state {
            write!(f, " ({})", state.to_string().to_ascii_uppercase())?;
        }
        writeln!(f, " ==> {} ({})", self.interface, if self.is_up { "Up" } else { "Down" })
    }
}

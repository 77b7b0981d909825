//! `ibstat`. It names each RDMA device, and gives no address.

use crate::model::{
    Basis, MegabitsPerSecond, NicKind, NicRecord, Port, PortState, Text, limits, thousandths,
};

const KEYS: [&str; 5] = ["Firmware version", "State", "Physical state", "Rate", "Link layer"];

fn device_name(line: &str) -> Option<&str> {
    line.strip_prefix("CA '")?.strip_suffix('\'')
}

fn port_number(line: &str) -> Option<u32> {
    line.strip_prefix("Port ")?.strip_suffix(':')?.parse().ok()
}

/// Whether `line` is one that is read. The others hold GUIDs.
pub(crate) fn is_line(line: &str) -> bool {
    let line = line.trim();
    device_name(line).is_some()
        || port_number(line).is_some()
        || line.split_once(':').is_some_and(|(key, _)| KEYS.contains(&key))
}

pub(crate) fn parse(text: &str) -> Vec<NicRecord> {
    let mut nics = Vec::new();
    for line in text.lines().filter(|line| is_line(line)).map(str::trim) {
        if let Some(name) = device_name(line) {
            if !limits::NICS.allows(nics.len()) {
                break;
            }
            nics.push(NicRecord {
                basis: Basis::Imported,
                ..NicRecord::new(Text::name(name), None, NicKind::Rdma)
            });
        }
        let Some(nic) = nics.last_mut() else { continue };
        if let Some(number) = port_number(line) {
            nic.ports.get_or_insert_default().push(Port {
                number,
                state: None,
                physical_state: None,
                mbit_s: None,
                link_layer: None,
            });
        }
        let Some((key, value)) = line.split_once(": ").map(|(key, value)| (key, value.trim()))
        else {
            continue;
        };
        match (key, nic.ports.iter_mut().flatten().next_back()) {
            ("Firmware version", _) => nic.firmware = Some(Text::name(value)),
            ("State", Some(port)) => {
                port.state = if value == "Initializing" {
                    Some(PortState::Init)
                } else {
                    value.to_ascii_lowercase().parse().ok()
                }
            }
            ("Physical state", Some(port)) => port.physical_state = Some(Text::name(value)),
            ("Rate", Some(port)) => {
                port.mbit_s = value
                    .split(' ')
                    .next()
                    .and_then(|rate| thousandths(rate).ok())
                    .filter(|rate| *rate > 0)
                    .map(MegabitsPerSecond)
            }
            ("Link layer", Some(port)) => {
                port.link_layer = Some(Text::name(value)).filter(|_| value != "Unknown")
            }
            _ => {}
        }
    }
    nics
}

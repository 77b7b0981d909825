//! `ibstat`. It names each RDMA device, and gives no address.

use crate::model::{
    Basis, Fact, Guid, Lid, LinkLayer, MegabitsPerSecond, NicKind, NicRecord, Port, PortState,
    Text, limits, thousandths,
};

const KEYS: [&str; 8] = [
    "Firmware version",
    "Node GUID",
    "State",
    "Physical state",
    "Rate",
    "Base lid",
    "Port GUID",
    "Link layer",
];

fn device_name(line: &str) -> Option<&str> {
    line.strip_prefix("CA '")?.strip_suffix('\'')
}

fn port_number(line: &str) -> Option<u32> {
    line.strip_prefix("Port ")?.strip_suffix(':')?.parse().ok()
}

/// Whether `line` is one that is read.
pub(crate) fn is_line(line: &str) -> bool {
    let line = line.trim();
    device_name(line).is_some()
        || port_number(line).is_some()
        || line.split_once(':').is_some_and(|(key, _)| KEYS.contains(&key))
}

/// `text` without a last line that has no end and may be cut short, as `Rate: 20` is of `Rate: 200`.
pub(crate) fn without_cut_line(text: &str) -> &str {
    let Some((before, last)) = text.rsplit_once('\n') else { return text };
    let value = last.rsplit(' ').next().unwrap_or_default();
    let is_whole = matches!(value, "InfiniBand" | "Ethernet") || value.parse::<Guid>().is_ok();
    // Below a heading, every port ends with its link layer.
    if is_line(last) && !is_whole && before.contains("Number of ports") { before } else { text }
}

/// Why `text` is not all that ibstat printed, if that shows.
pub(crate) fn shortfall(text: &str) -> Option<&'static str> {
    let last = &text[text.rfind("CA '")?..];
    if text[text.find("CA '")?..].lines().any(crate::formats::paste::is_elision) {
        return Some("some of its lines were left out");
    }
    // Output that was filtered, as by grep, announces no ports.
    if !text.contains("Number of ports") {
        return None;
    }
    let announced =
        crate::parse::field(last, ':', "Number of ports").and_then(|count| count.parse().ok());
    let finished = last.matches("Link layer:").count().max(last.matches("Port GUID:").count());
    announced.is_none_or(|ports: usize| finished < ports).then_some("it is cut off")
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
            nic.ports.imported_list().push(Port::new(number));
        }
        let Some((key, value)) = line.split_once(": ").map(|(key, value)| (key, value.trim()))
        else {
            continue;
        };
        let port = match &mut nic.ports {
            Fact::Known(ports, _) => ports.last_mut(),
            Fact::Unknown(_) => None,
        };
        match (key, port) {
            ("Firmware version", _) => nic.firmware = Fact::imported(Some(Text::name(value))),
            ("Node GUID", _) => nic.guid = Fact::imported(value.parse().ok().and_then(Guid::known)),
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
            ("Base lid", Some(port)) => port.lid = Lid::assigned(value).ok().flatten(),
            ("Port GUID", Some(port)) => port.guid = value.parse().ok().and_then(Guid::known),
            // libibumad's word, where the kernel has no `link_layer` file.
            ("Link layer", Some(port)) if value == "IB" => {
                port.link_layer = Some(LinkLayer::Infiniband)
            }
            ("Link layer", Some(port)) => port.link_layer = LinkLayer::from_name(value),
            _ => {}
        }
    }
    nics
}

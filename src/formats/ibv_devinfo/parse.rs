//! The keys and words are those of rdma-core's `libibverbs/examples/devinfo.c`.

use crate::formats::paste::is_elision;
use crate::model::{
    Basis, Bytes, Fact, Lid, LinkLayer, MegabitsPerSecond, NicKind, NicRecord, Port, PortState,
    Text, limits, thousandths,
};

pub(super) const DEVICE: &str = "hca_id";

pub(super) struct Listing {
    pub nics: Vec<NicRecord>,
    /// Why it is not all that the tool printed.
    pub shortfall: Option<&'static str>,
}

fn state(word: &str) -> Option<PortState> {
    word.strip_prefix("PORT_")?.to_ascii_lowercase().parse().ok()
}

/// In the kernel's words.
fn physical_state(word: &str) -> Option<&'static str> {
    Some(match word {
        "SLEEP" => "Sleep",
        "POLLING" => "Polling",
        "DISABLED" => "Disabled",
        "PORT_CONFIGURATION" | "PORT_CONFIGURATION_TRAINNING" => "PortConfigurationTraining",
        "LINK_UP" => "LinkUp",
        "LINK_ERROR_RECOVERY" => "LinkErrorRecovery",
        _ => return None,
    })
}

fn lanes(word: &str) -> Option<u32> {
    word.strip_suffix('X')?.parse().ok()
}

/// Each key that is read, with the first word of its value, from the first device on.
pub(super) fn fields(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let fields = text.lines().filter_map(|line| {
        let (key, value) = line.split_once(':')?;
        let (key, word) = (key.trim(), value.split_whitespace().next()?);
        let is_name = word.bytes().all(|b| b.is_ascii_alphanumeric() || b"_-.".contains(&b));
        let is_read = match key {
            DEVICE | "board_id" => is_name,
            "fw_ver" => is_name && word.starts_with(|c: char| c.is_ascii_digit()),
            "phys_port_cnt" | "port" => word.parse::<u8>().is_ok(),
            "port_lid" | "active_mtu" => word.parse::<u16>().is_ok(),
            "state" => state(word).is_some(),
            "phys_state" => physical_state(word).is_some(),
            "active_width" => lanes(word).is_some(),
            "active_speed" => thousandths(word).is_ok(),
            "link_layer" => {
                ["InfiniBand", "IB", "Ethernet", "Unspecified", "Unknown"].contains(&word)
            }
            _ => false,
        };
        is_read.then_some((key, word))
    });
    fields.skip_while(|(key, _)| *key != DEVICE)
}

/// `text` without a last line that has no end, and whose value may be cut short.
pub(super) fn without_cut_line(text: &str) -> &str {
    let Some((before, last)) = text.rsplit_once('\n') else { return text };
    let is_open =
        [DEVICE, "board_id", "fw_ver", "port_lid"].iter().any(|key| last.trim().starts_with(key))
            || last.contains("active_") && !last.contains('(');
    // Output that was filtered, as by grep, can end with any line.
    if is_open && before.contains("transport:") { before } else { text }
}

/// `None` where `text` is something else.
pub(super) fn parse(text: &str) -> Option<Listing> {
    let start = text.find(DEVICE)?;
    let mut nics: Vec<NicRecord> = Vec::new();
    let (mut announced, mut width) = (None, None);
    for (key, word) in fields(text) {
        if key == DEVICE {
            if !limits::NICS.allows(nics.len()) {
                break;
            }
            let nic = NicRecord::new(Text::name(word), None, NicKind::Rdma);
            nics.push(NicRecord { basis: Basis::Imported, ..nic });
            announced = None;
        }
        let nic = nics.last_mut()?;
        match key {
            DEVICE => {}
            "fw_ver" => nic.firmware = Fact::imported(Some(Text::name(word))),
            "board_id" => nic.board_id = Fact::imported(Some(Text::name(word))),
            "phys_port_cnt" => announced = word.parse::<usize>().ok(),
            "port" => {
                nic.ports.imported_list().push(Port::new(word.parse().ok()?));
                width = None;
            }
            "active_width" => width = lanes(word),
            _ => describe(last_port(nic, key), key, word, width),
        }
    }
    let finished = |ports: &[Port]| ports.iter().filter(|port| port.state.is_some()).count();
    let ports = nics.last()?.ports.slice().map_or(0, finished);
    // `-i` shows one port of several.
    let lacks_port = ports == 0 && (announced.is_some() || text.contains("transport:"))
        || nics.last()?.ports.slice().is_some_and(|all| all.len() > ports);
    let shortfall = if text[start..].lines().any(is_elision) {
        Some("some of its lines were left out")
    } else {
        lacks_port.then_some("it is cut off")
    };
    Some(Listing { nics, shortfall })
}

/// Output that was filtered has lost its `port:` lines, and each state then starts a port.
fn last_port<'a>(nic: &'a mut NicRecord, key: &str) -> &'a mut Port {
    let ports = nic.ports.imported_list();
    if ports.last().is_none_or(|port| key == "state" && port.state.is_some()) {
        ports.push(Port::new(ports.len() as u32 + 1));
    }
    let last = ports.len() - 1;
    &mut ports[last]
}

fn describe(port: &mut Port, key: &str, word: &str, width: Option<u32>) {
    match key {
        "state" => port.state = state(word),
        "phys_state" => port.physical_state = physical_state(word).map(Text::new),
        "port_lid" => port.lid = Lid::assigned(word).ok().flatten(),
        "active_mtu" => port.mtu = word.parse().ok().filter(|mtu: &Bytes| mtu.get() > 0),
        // The speed is that of one lane.
        "active_speed" => {
            let rate = thousandths(word).ok().zip(width).and_then(|(a, b)| a.checked_mul(b));
            port.mbit_s = rate.filter(|rate| *rate > 0).map(MegabitsPerSecond);
        }
        "link_layer" if word == "IB" => port.link_layer = Some(LinkLayer::Infiniband),
        "link_layer" => port.link_layer = LinkLayer::from_name(word),
        _ => {}
    }
}

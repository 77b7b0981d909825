//! The messages that say something of the job. Each prints in NCCL's words, with only the fields
//! that were understood, and parses back from that.

use std::fmt;

use super::channel::Channel;
use super::problems;
use crate::model::{Library, LinkLayer, PciAddress, ProblemKind, Text};

pub(super) const SOCKET: &str = "Socket";

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Event {
    Version {
        library: Library,
        number: String,
    },
    /// Any line that only RCCL prints.
    Rocm,
    /// As 12080 for 12.8.
    CudaDriver(u32),
    Bootstrap(String),
    Network(String),
    Provider(String),
    /// One entry of `NET/IB : Using`.
    RdmaPort {
        device: u32,
        name: String,
        port: u32,
        link_layer: LinkLayer,
    },
    /// One entry of `NET/Socket : Using`.
    Interface {
        device: u32,
        name: String,
    },
    /// Ports that NCCL uses as one device.
    Fused {
        device: u32,
        name: String,
    },
    NicAddress {
        name: String,
        address: PciAddress,
    },
    NicGdr {
        network: String,
        device: u32,
        name: String,
        is_supported: bool,
    },
    Init(Init),
    Hosts {
        count: u32,
        share_nvlink: bool,
    },
    Channel(Channel),
    Variable {
        name: String,
        value: String,
    },
    TopologyFile(String),
    Problem {
        kind: ProblemKind,
        message: String,
    },
    Gap(Gap),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Init {
    pub rank: u32,
    pub rank_count: u32,
    pub index: Option<u32>,
    pub bus_id: Option<u64>,
    pub is_complete: bool,
}

keywords! {
    /// What a digest had to leave out. It says so in a line of its own, so that a capture does too.
    pub(super) Gap {
        /// A message begins as a known one, and does not go on as one.
        Garbled = "some of NCCL's lines are cut off, wrapped or garbled",
        /// The graph has no end, or its lines do not nest.
        Graph = "NCCL's graph is cut off or has lost its indentation",
        /// The graph has the GPUs of other hosts too.
        SharedGraph = "NCCL's graph spans several hosts, and is not read",
        /// There is a bound on what is kept.
        Overflow = "it has too many different lines to keep them all",
    }
}

const GAP: &str = "gputopo: ";

/// NCCL's number for an address is its hex digits in a row.
pub(super) fn address(bus_id: u64) -> Option<PciAddress> {
    let (domain, bus) = (bus_id >> 20, bus_id >> 12 & 0xff);
    format!("{domain:x}:{bus:x}:{:x}.{:x}", bus_id >> 4 & 0xff, bus_id & 0xf).parse().ok()
}

fn spelled_with(text: &str, marks: &str) -> Option<String> {
    let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c));
    (is_plain && (1..=256).contains(&text.len())).then(|| text.into())
}

fn device_name(text: &str) -> Option<String> {
    spelled_with(text, "_-.+")
}

pub(super) fn network_name(text: &str) -> Option<String> {
    spelled_with(text, "_-. ").filter(|name| name.trim() == name)
}

fn free_text(text: &str) -> String {
    const LONGEST: usize = 400;
    format!("{:.LONGEST$}", Text::new(text.trim())).trim_end().into()
}

/// The word after `key`.
fn field<'a>(message: &'a str, key: &str) -> Option<&'a str> {
    message.split_once(key)?.1.split_whitespace().next()
}

fn number(message: &str, key: &str) -> Option<u32> {
    field(message, key)?.parse().ok()
}

/// `NCCL version 2.20.5+cuda12.4`, which older versions print with no header.
pub(super) fn version(line: &str) -> Option<Event> {
    let (library, rest) = match line.split_once("RCCL version ") {
        Some((_, rest)) => (Library::Rccl, rest.trim_start_matches([':', ' '])),
        None => (Library::Nccl, line.split_once("NCCL version ")?.1),
    };
    let word = rest.split_whitespace().next()?;
    // RCCL adds its branch and commit.
    let number = spelled_with(word.split('-').next()?, ".+")?;
    let is_whole = library == Library::Rccl || number.contains("+cuda");
    (is_whole && number.starts_with(|c: char| c.is_ascii_digit()))
        .then_some(Event::Version { library, number })
}

pub(super) fn of_warning(message: &str) -> Event {
    let message = free_text(message);
    Event::Problem { kind: problems::of_warning(&message), message }
}

/// What an `INFO` message says. Most say nothing that is kept.
pub(super) fn of_information(message: &str) -> Vec<Event> {
    read(message.trim()).unwrap_or_else(|| vec![Event::Gap(Gap::Garbled)])
}

/// `None` where it begins as a known message, and does not go on as one.
fn read(message: &str) -> Option<Vec<Event>> {
    const OF_ROCM: [&str; 3] = ["ROCr version", "Hipruntime version", "RCCL"];
    let after = |start| message.strip_prefix(start);
    let event = if let Some(rest) = after("Channel ").or(after("Ring ")) {
        // The lists of a ring's ranks begin alike.
        if !rest.contains('[') && !rest.contains(" via ") {
            return Some(Vec::new());
        }
        let channel = Event::Channel(Channel::parse(rest.split_once(':')?.1)?);
        let rocm = rest.contains(" nRanks ").then_some(Event::Rocm);
        return Some([channel].into_iter().chain(rocm).collect());
    } else if message.contains(" nNodes ") && message.starts_with("comm ") {
        let share_nvlink = field(message, " MNNVL ") == Some("1");
        Event::Hosts { count: number(message, " nNodes ")?, share_nvlink }
    } else if message.contains(" nranks ") && is_init(message) {
        return init(message);
    } else if let Some(list) = after("NET/IB : Using") {
        return rdma_ports(list.split_once(';')?.0);
    } else if let Some(list) = after("NET/Socket : Using") {
        return list.split_whitespace().map(interface).collect();
    } else if let Some(rest) = after("Bootstrap : Using ").or(after("Bootstrap: Using ")) {
        // Up to 2.7 it is a numbered list. Without brackets it is an RDMA port.
        let Some((name, _)) = rest.split_once(':').filter(|_| rest.contains('<')) else {
            return Some(Vec::new());
        };
        Event::Bootstrap(device_name(name.trim_start_matches("[0]"))?)
    } else if let Some(name) = after("Using network ") {
        Event::Network(network_name(name)?)
    } else if let Some(rest) = after("NET/OFI Selected ").filter(|rest| rest.contains("rovider is"))
    {
        Event::Provider(spelled_with(field(rest, " is ")?.trim_end_matches(','), "_;")?)
    } else if let Some(rest) = after("NET/IB : Made virtual device [") {
        let device = rest.split_once(']')?.0.parse().ok()?;
        Event::Fused { device, name: device_name(field(rest.split_once(" speed")?.0, "name=")?)? }
    } else if message.starts_with("NET/IB: [") && message.contains(" ar=") {
        return Some(Vec::from_iter(nic_address(message)));
    } else if let Some(rest) = after("NET/").filter(|rest| rest.contains("abled for HCA ")) {
        return Some(Vec::from_iter(nic_gdr(rest)));
    } else if let Some(version) = after("cudaDriverVersion ") {
        Event::CudaDriver(version.parse().ok().filter(|version| *version >= 9000)?)
    } else if let Some(path) = after("Loading topology file ") {
        Event::TopologyFile(free_text(path))
    } else if let Some(kind) = problems::of_information(message) {
        Event::Problem { kind, message: free_text(message) }
    } else if let Some(gap) = after(GAP) {
        Event::Gap(gap.parse().ok()?)
    } else {
        let rocm = OF_ROCM.iter().any(|start| message.starts_with(start)).then_some(Event::Rocm);
        return Some(Vec::from_iter(version(message).or_else(|| variable(message)).or(rocm)));
    };
    Some(vec![event])
}

/// `[Rank 0] ncclCommInitRank comm 0x55 rank 0`, of which older versions print only the end.
fn is_init(message: &str) -> bool {
    let mut words = message.split_whitespace().skip_while(|word| *word != "comm");
    words.nth(2) == Some("rank")
}

fn init(message: &str) -> Option<Vec<Event>> {
    let is_complete = message.contains("- Init COMPLETE");
    if !is_complete && !message.contains("- Init START") {
        // The same fields are printed when a communicator ends.
        let is_other = ["START", "COMPLETE"].iter().any(|end| message.contains(end));
        return (is_other || !message.contains(" cudaDev")).then(Vec::new);
    }
    let bus_id = match field(message, " busId ") {
        Some(digits) => {
            Some(u64::from_str_radix(digits, 16).ok().filter(|id| address(*id).is_some())?)
        }
        None => None,
    };
    Some(vec![Event::Init(Init {
        rank: number(message, " rank ")?,
        rank_count: number(message, " nranks ")?,
        index: number(message, " nvmlDev "),
        bus_id,
        is_complete,
    })])
}

/// `[0]mlx5_0:1/IB [1]={[1] mlx5_1:1/RoCE, [2] mlx5_2:1/RoCE} [RO]`.
fn rdma_ports(list: &str) -> Option<Vec<Event>> {
    let mut events = Vec::new();
    let mut group = None;
    for word in list.split_whitespace() {
        let (number, entry) = match word.strip_prefix('[') {
            Some(rest) => rest.split_once(']')?,
            None => ("", word),
        };
        if entry.starts_with("={") {
            group = Some(number.parse().ok()?);
        } else if !entry.is_empty() {
            let (name, rest) = entry.split_once(':')?;
            let (port, layer) = rest.split_once('/')?;
            events.push(Event::RdmaPort {
                device: group.or(number.parse().ok())?,
                name: device_name(name)?,
                port: port.parse().ok()?,
                link_layer: match layer.starts_with("IB") {
                    true => LinkLayer::Infiniband,
                    false => LinkLayer::Ethernet,
                },
            });
            group = group.filter(|_| !entry.ends_with('}'));
        }
    }
    Some(events)
}

/// `[0]eth0:192.0.2.1<0>`.
fn interface(entry: &str) -> Option<Event> {
    let (device, rest) = entry.strip_prefix('[')?.split_once(']')?;
    let name = device_name(rest.split_once(':')?.0)?;
    Some(Event::Interface { device: device.parse().ok()?, name })
}

/// `NET/IB: [0] mlx5_0:uverbs0:1/RoCE ... pciPath=/sys/devices/pci0000:4a/0000:4b:00.0 ar=0`.
fn nic_address(message: &str) -> Option<Event> {
    let name = device_name(field(message, "] ")?.split(':').next()?)?;
    let address = field(message, "pciPath=")?.rsplit('/').next()?.parse().ok()?;
    Some(Event::NicAddress { name, address })
}

/// `IB : GPU Direct RDMA Enabled for HCA 0 'mlx5_0'`.
fn nic_gdr(text: &str) -> Option<Event> {
    let (network, rest) = text.split_once(" : GPU Direct RDMA ")?;
    Some(Event::NicGdr {
        network: network_name(network)?,
        device: number(rest, " HCA ")?,
        name: device_name(rest.split_once('\'')?.1.split_once('\'')?.0)?,
        is_supported: rest.starts_with("Enabled"),
    })
}

fn variable(message: &str) -> Option<Event> {
    let (name, rest) = message.split_once(' ')?;
    let value = rest.strip_prefix("set by environment to ").or(rest.strip_prefix("set to "))?;
    let is_name = name.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_');
    if !is_name || name.len() > 80 || !["NCCL_", "RCCL_"].iter().any(|it| name.starts_with(it)) {
        return None;
    }
    // A number ends its sentence.
    let value = value.strip_suffix('.').filter(|it| it.parse::<i64>().is_ok()).unwrap_or(value);
    Some(Event::Variable { name: name.into(), value: free_text(value) })
}

impl Event {
    /// Whether the start of a longer message would have read as this.
    pub fn may_be_cut(&self, message: &str) -> bool {
        match self {
            Self::Variable { .. } => !message.ends_with('.'),
            Self::Network(name) => name != SOCKET,
            Self::Channel(Channel { net: Some(net), .. }) => !net.gdr && net.network != SOCKET,
            Self::Hosts { .. } => !message.contains("localRanks"),
            Self::TopologyFile(path) => !path.ends_with(".xml"),
            _ => false,
        }
    }
}

/// All of the line that follows the device's number.
impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let level = if matches!(self, Self::Problem { .. }) { "WARN" } else { "INFO" };
        write!(f, "NCCL {level} ")?;
        match self {
            Self::Version { library, number } => write!(f, "{library} version {number}"),
            Self::Rocm => write!(f, "ROCr version"),
            Self::CudaDriver(version) => write!(f, "cudaDriverVersion {version}"),
            Self::Bootstrap(name) => write!(f, "Bootstrap : Using {name}:<0>"),
            Self::Network(name) => write!(f, "Using network {name}"),
            Self::Provider(name) => write!(f, "NET/OFI Selected Provider is {name}"),
            Self::RdmaPort { device, name, port, link_layer } => {
                let layer = if *link_layer == LinkLayer::Infiniband { "IB" } else { "RoCE" };
                write!(f, "NET/IB : Using [{device}]{name}:{port}/{layer} ;")
            }
            Self::Interface { device, name } => {
                write!(f, "NET/Socket : Using [{device}]{name}:<0>")
            }
            Self::Fused { device, name } => {
                write!(f, "NET/IB : Made virtual device [{device}] name={name} speed=")
            }
            Self::NicAddress { name, address } => {
                write!(f, "NET/IB: [0] {name}: pciPath={address} ar=")
            }
            Self::NicGdr { network, device, name, is_supported } => {
                let state = if *is_supported { "Enabled" } else { "Disabled" };
                write!(f, "NET/{network} : GPU Direct RDMA {state} for HCA {device} '{name}'")
            }
            Self::Init(init) => init.fmt(f),
            Self::Hosts { count, share_nvlink } => {
                write!(f, "comm 0x0 nNodes {count} MNNVL {}", u8::from(*share_nvlink))
            }
            Self::Channel(channel) => channel.fmt(f),
            Self::Variable { name, value } => write!(f, "{name} set by environment to {value}"),
            Self::TopologyFile(path) => write!(f, "Loading topology file {path}"),
            Self::Problem { message, .. } => f.write_str(message),
            Self::Gap(gap) => write!(f, "{GAP}{gap}"),
        }
    }
}

impl fmt::Display for Init {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "comm 0x0 rank {} nranks {}", self.rank, self.rank_count)?;
        if let Some(index) = self.index {
            write!(f, " nvmlDev {index}")?;
        }
        if let Some(bus_id) = self.bus_id {
            write!(f, " busId {bus_id:x}")?;
        }
        f.write_str(if self.is_complete { " - Init COMPLETE" } else { " - Init START" })
    }
}

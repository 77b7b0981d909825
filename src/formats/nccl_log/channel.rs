//! The line that each transport prints when it connects two ranks.

use std::fmt;

use crate::model::Transport;

/// `Channel 00/0 : 3[3] -> 8[0] [send] via NET/IB/1(2)/GDRDMA`, less the channel's number.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Channel {
    pub from: End,
    pub to: End,
    pub transport: Transport,
    pub net: Option<Net>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct End {
    pub rank: u32,
    /// What is in brackets, read as hex. RCCL and NCCL 2.5 to 2.17 print the bus id there, and the
    /// other versions NVML's number.
    pub tag: Option<u64>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Net {
    pub network: String,
    pub device: u32,
    pub sends: bool,
    pub gdr: bool,
    pub through_rank: Option<u32>,
}

impl End {
    fn parse(text: &str) -> Option<Self> {
        let Some((rank, tag)) = text.split_once('[') else {
            return Some(Self { rank: text.parse().ok()?, tag: None });
        };
        let tag = u64::from_str_radix(tag.strip_suffix(']')?, 16).ok()?;
        Some(Self { rank: rank.parse().ok()?, tag: Some(tag) })
    }

    /// The tag, read as NVML's number.
    pub fn index(self) -> Option<u32> {
        format!("{:x}", self.tag?).parse().ok()
    }
}

impl Channel {
    /// `text` follows the colon.
    pub fn parse(text: &str) -> Option<Self> {
        let (ends, via) = text.split_once(" via ")?;
        let mut words = ends.split_whitespace();
        let from = End::parse(words.next()?)?;
        words.next().filter(|arrow| *arrow == "->")?;
        let to = End::parse(words.next()?)?;
        // RCCL adds its communicator.
        let via = via.split(" comm ").next()?;
        let (transport, net) = match via.split_once('/') {
            Some(("NET", rest)) => (Transport::Network, Some(Net::parse(rest, words.next()?)?)),
            Some(("P2P", rest)) if rest.starts_with("in") => (Transport::P2pIndirect, None),
            Some(("P2P", rest)) if rest.len() > 1 => (Transport::P2p, None),
            Some(("SHM", _)) => (Transport::SharedMemory, None),
            None if via == "direct shared memory" => (Transport::SharedMemory, None),
            _ => return None,
        };
        Some(Self { from, to, transport, net })
    }
}

impl Net {
    fn parse(text: &str, direction: &str) -> Option<Self> {
        let sends = match direction {
            "[send]" => true,
            "[receive]" => false,
            _ => return None,
        };
        let mut parts = text.split('/');
        let (network, device) = (super::event::network_name(parts.next()?)?, parts.next()?);
        let (device, through_rank) = match device.split_once('(') {
            Some((device, rank)) => (device, Some(rank.strip_suffix(')')?.parse().ok()?)),
            None => (device, None),
        };
        let flag = parts.next();
        let gdr = flag.is_some_and(|flag| flag.starts_with("GDRDMA"));
        if !gdr && flag.is_some_and(|flag| "GDRDMA".starts_with(flag)) {
            return None;
        }
        Some(Self { network, device: device.parse().ok()?, sends, gdr, through_rank })
    }
}

impl fmt::Display for End {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.tag {
            Some(tag) => write!(f, "{}[{tag:x}]", self.rank),
            None => write!(f, "{}", self.rank),
        }
    }
}

impl fmt::Display for Channel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Channel 00 : {} -> {} ", self.from, self.to)?;
        let Some(net) = &self.net else {
            return f.write_str(match self.transport {
                Transport::P2pIndirect => "via P2P/indirect",
                Transport::SharedMemory => "via SHM/direct",
                Transport::P2p | Transport::Network => "via P2P/direct",
            });
        };
        let direction = if net.sends { "send" } else { "receive" };
        write!(f, "[{direction}] via NET/{}/{}", net.network, net.device)?;
        if let Some(rank) = net.through_rank {
            write!(f, "({rank})")?;
        }
        f.write_str(if net.gdr { "/GDRDMA" } else { "" })
    }
}

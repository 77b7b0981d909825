//! The text of `rocm-smi`, `amd-smi` and `rocminfo`, and their JSON. Of amd-smi, only the topology
//! commands are read here.
//!
//! They describe the same things, so all of them in one file make one record.

pub(crate) mod condition;
pub(super) mod json;
pub(super) mod ras;
pub(super) mod rocminfo;
pub(crate) mod summary;
pub(crate) mod tables;

use std::collections::BTreeMap;

use condition::Condition;

use crate::model::{
    Arch, Bytes, DeviceId, MegabytesPerSecond, NumaId, ParseError, PciAddress, Text, Uuid, Weight,
    limits,
};

#[derive(Debug, Default, Clone, PartialEq)]
pub(crate) struct Rocm {
    /// By the tool's own number. Each partition has one.
    pub cards: BTreeMap<u16, Card>,
    /// By the same numbers.
    pub conditions: BTreeMap<u16, Condition>,
    /// The numbers may be the kernel's, which count other vendors' cards too.
    pub has_card_numbers: bool,
    pub pairs: Vec<Pair>,
    /// rocminfo's GPU agents, which are in another order, and whose addresses have no domain.
    pub agents: Vec<Card>,
    /// Why it is not all that the tools printed.
    pub shortfall: Option<&'static str>,
}

#[derive(Debug, Default, Clone, PartialEq)]
pub(crate) struct Card {
    pub address: Option<PciAddress>,
    pub uuid: Option<Uuid>,
    pub device_id: Option<DeviceId>,
    pub model: Option<Text>,
    pub arch: Option<Arch>,
    pub compute_units: Option<u32>,
    pub wavefront_size: Option<u32>,
    pub memory_bytes: Option<Bytes>,
    pub numa_node: Option<NumaId>,
    pub vbios: Option<Text>,
    pub compute_partition: Option<Text>,
    pub memory_partition: Option<Text>,
}

/// What one table says of two cards.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Pair {
    pub from: u16,
    pub to: u16,
    pub measure: Measure,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Measure {
    Weight(Weight),
    IsXgmi(bool),
    Access(bool),
    Bandwidth { one: MegabytesPerSecond, all: MegabytesPerSecond },
}

/// The tables that are read. Hop counts are not: the tools print 1 for any route over xGMI.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Table {
    Weight,
    LinkType,
    Access,
    Bandwidth,
}

impl Table {
    /// By a title or a JSON key, in lower case.
    pub fn named(name: &str) -> Option<Self> {
        if name.contains("weight") {
            Some(Self::Weight)
        } else if name.contains("link type") || name.contains("link_type") {
            Some(Self::LinkType)
        } else if name.contains("access") || name.contains("link_status") {
            Some(Self::Access)
        } else if name.contains("bandwidth") || name.contains("numa bw") {
            Some(Self::Bandwidth)
        } else {
            None
        }
    }

    fn read(self, cell: &str) -> Option<Measure> {
        Some(match (self, cell) {
            (Self::Weight, _) => Measure::Weight(cell.parse().ok()?),
            (Self::LinkType, "XGMI" | "PCIE") => Measure::IsXgmi(cell == "XGMI"),
            (Self::Access, "ENABLED" | "True") => Measure::Access(true),
            (Self::Access, "DISABLED" | "False") => Measure::Access(false),
            (Self::Bandwidth, _) => {
                let (one, all) = cell.split_once('-')?;
                Measure::Bandwidth { one: one.parse().ok()?, all: all.parse().ok()? }
            }
            _ => return None,
        })
    }
}

impl Rocm {
    fn card(&mut self, index: u16) -> Result<&mut Card, ParseError> {
        if !limits::IMPORTED_COLUMNS.allows(index) {
            return Err(ParseError::new(limits::IMPORTED_COLUMNS));
        }
        Ok(self.cards.entry(index).or_default())
    }

    /// The device is then among the `cards` too.
    pub(crate) fn condition(&mut self, index: u16) -> Result<&mut Condition, ParseError> {
        self.card(index)?;
        Ok(self.conditions.entry(index).or_default())
    }

    fn add(&mut self, from: u16, to: u16, table: Table, cell: &str) -> Result<(), ParseError> {
        self.card(from)?;
        self.card(to)?;
        self.pairs.extend(table.read(cell).filter(|_| from != to).map(|measure| Pair {
            from,
            to,
            measure,
        }));
        if limits::ENTRIES.allows(self.pairs.len()) {
            Ok(())
        } else {
            Err(ParseError::new(limits::ENTRIES))
        }
    }
}

pub(super) const SIGNS: [&str; 10] = [
    "ROCm System Management",
    "between two GPUs",
    "= Bandwidth =",
    " TABLE:",
    "PCI Bus: ",
    "(Topology) Numa",
    "Device Type:",
    "RAS INFO",
    "PAGES INFO",
    "Concise Info",
];

pub(super) fn has_sign(text: &str) -> bool {
    SIGNS.iter().any(|sign| text.contains(sign))
        || text.contains("SCLK") && text.lines().any(|line| summary::is_header(line.trim()))
}

/// `None` where `text` is something else.
pub(crate) fn parse_any(text: &str) -> Result<Option<Rocm>, ParseError> {
    let mut rocm = Rocm::default();
    json::read(&mut rocm, text)?;
    if has_sign(text) {
        read_text(&mut rocm, text)?;
    }
    rocm.conditions.retain(|_, condition| *condition != Condition::default());
    Ok((!rocm.cards.is_empty() || !rocm.agents.is_empty()).then_some(rocm))
}

fn read_text(rocm: &mut Rocm, text: &str) -> Result<(), ParseError> {
    rocm.agents = rocminfo::agents(text)?;
    tables::read(rocm, text)?;
    summary::read(rocm, text)?;
    ras::read(rocm, text)?;
    let lacks_end = |start, end| text.rfind(start).is_some_and(|at| !text[at..].contains(end));
    if text.lines().any(crate::formats::paste::is_elision) {
        rocm.shortfall = Some("some of its lines were left out");
    } else if tables::stops_short(text)
        || lacks_end("ROCm System Management Interface", "End of ROCm SMI Log")
        || lacks_end(rocminfo::START, rocminfo::END)
    {
        rocm.shortfall = Some("it is cut off");
    }
    Ok(())
}

//! `nvidia-smi nvlink --status`, and `nvidia-smi -L`, whose lines are its headings.

use std::collections::BTreeMap;

use nom::Parser;
use nom::bytes::complete::{tag, take_until};
use nom::character::complete::{space0, space1, u16};
use nom::combinator::rest;

use super::{SmiIndex, prompt, without_remark};
use crate::model::{MegabytesPerSecond, ParseError, PciAddress, Text, Uuid, limits};
use crate::parse::{decimal, whole};

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct NvlinkGpu {
    pub index: SmiIndex,
    pub model: Text,
    pub uuid: Option<Uuid>,
    /// `None` where the output says nothing of them, as in MIG mode.
    pub links: Option<Vec<NvlinkStatus>>,
    /// Some of its lines are missing or garbled.
    pub partial: bool,
    /// It was asked about by name, with `-i`.
    pub is_selected: bool,
    /// It says why it lists no link, as in MIG mode.
    pub is_unsupported: bool,
    /// How many of its links have error counters.
    pub counted_links: usize,
    /// From `--remotelinkinfo`.
    pub remotes: Vec<Remote>,
    /// From `--errorcounters`, over all links: those that lost data or took a link down.
    pub failures: Option<u64>,
    /// Those that were mended by sending again.
    pub retries: Option<u64>,
}

impl NvlinkGpu {
    pub fn new(index: SmiIndex, model: Text) -> Self {
        Self {
            index,
            model,
            uuid: None,
            links: None,
            partial: false,
            is_selected: false,
            is_unsupported: false,
            counted_links: 0,
            remotes: Vec::new(),
            failures: None,
            retries: None,
        }
    }

    /// `nvlink -e -i GPU -l LINK` prints this.
    pub fn is_one_links_counters(&self) -> bool {
        self.counted_links == 1
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Remote {
    pub link: u16,
    /// `None` for a switch that is not on PCI.
    pub address: Option<PciAddress>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct NvlinkStatus {
    pub active: bool,
    pub mb_s: Option<MegabytesPerSecond>,
}

pub(crate) fn heading(line: &str) -> Option<NvlinkGpu> {
    let parts =
        (tag("GPU"), space1, u16, tag(":"), take_until::<_, _, ()>("(UUID:"), tag("(UUID:"));
    let (uuid, (_, _, index, _, model, _)) = { parts }.parse(line).ok()?;
    let uuid = uuid.split(')').next()?.trim().parse().ok();
    Some(NvlinkGpu { uuid, ..NvlinkGpu::new(SmiIndex(index), Text::name(model.trim())) })
}

pub(crate) fn is_heading(line: &str) -> bool {
    heading(line).is_some()
}

/// `Link 3: 25.781 GB/s` or `Link 3: <inactive>`.
fn link(line: &str) -> Option<(usize, NvlinkStatus)> {
    let (_, _, number, _, _, state) =
        whole("", line, (tag("Link"), space1, u16, tag(":"), space0, rest)).ok()?;
    let rate =
        whole("", state, (decimal, space1, tag("GB/s")).map(|parts| MegabytesPerSecond(parts.0)))
            .ok();
    // A link that carries nothing is down, whatever it is called.
    let mb_s = rate.filter(|rate| rate.get() > 0);
    let status = NvlinkStatus { active: mb_s.is_some(), mb_s };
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

/// The counters of lost data and of links that went down, to Hopper and then for NVLink 5.
const FAILURES: [&str; 8] = [
    "Recovery Errors",
    "Malformed packet Errors",
    "Buffer overrun Errors",
    "Rx Errors",
    "Rx remote Errors",
    "Rx General Errors",
    "Local link integrity Errors",
    "Link recovery failed events",
];

/// The counters of errors that the link mended. Those of traffic, of raw bits and of what FEC
/// corrects are in neither list: a healthy link's are not 0. Nor is `Total link recovery events`,
/// which would count each event twice.
const RETRIES: [&str; 7] = [
    "Replay Errors",
    "CRC Errors",
    "Data CRC Errors",
    "Flit CRC Errors",
    "Symbol Errors",
    "Effective Errors",
    "Link recovery successful events",
];

/// `Link 0: Replay Errors: 0`.
pub(crate) struct Counter<'a> {
    pub link: u16,
    pub name: &'a str,
    pub value: &'a str,
}

impl Counter<'_> {
    pub fn counts_errors(&self) -> bool {
        FAILURES.contains(&self.name) || RETRIES.contains(&self.name)
    }
}

/// What one line below a GPU's heading is.
pub(crate) enum Line<'a> {
    Status {
        link: usize,
        status: NvlinkStatus,
    },
    Remote(Remote),
    Counter(Counter<'a>),
    AllInactive,
    /// It says why it lists no link, as in MIG mode.
    Unsupported,
    /// A mark such as `...`, or a line that is garbled or breaks off.
    Gap,
    Foreign,
}

impl<'a> Line<'a> {
    /// `may_be_cut` says that the line had no end.
    pub fn of(line: &'a str, may_be_cut: bool) -> Self {
        let line = without_remark(line);
        if let Some((link, status)) = link(line) {
            return Self::Status { link, status };
        }
        if let Some(remote) = remote(line) {
            return Self::Remote(remote);
        }
        if let Some(counter) = counter(line) {
            // Only 0 cannot be the start of a longer number.
            let is_cut = may_be_cut && counter.counts_errors() && counter.value != "0";
            return if is_cut { Self::Gap } else { Self::Counter(counter) };
        }
        if line.to_ascii_lowercase().contains("all links are inactive") {
            return Self::AllInactive;
        }
        if line.contains("MIG")
            || line.to_ascii_lowercase().contains("support")
                && line.to_ascii_lowercase().contains("nvlink")
        {
            return Self::Unsupported;
        }
        let is_link = line
            .strip_prefix("Link ")
            .is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
        let begins = |start: &str| start.starts_with(line) || line.starts_with(start);
        let breaks_off = may_be_cut && ["Link ", "GPU ", "NVML: "].into_iter().any(begins);
        if is_link || breaks_off || super::is_elision(line) { Self::Gap } else { Self::Foreign }
    }
}

fn counter(line: &str) -> Option<Counter<'_>> {
    let (link, rest) = line.strip_prefix("Link ")?.split_once(": ")?;
    let (name, value) = rest.rsplit_once(':')?;
    Some(Counter { link: link.parse().ok()?, name: name.trim(), value: value.trim() })
}

/// One GPU while its lines are being read.
struct Block {
    gpu: NvlinkGpu,
    /// How many error counters each link has shown.
    counters: BTreeMap<u16, usize>,
    /// It has a counter of replays, and not yet the one of CRC errors that always follows.
    awaits_crc: bool,
    /// The numbers of its links have a gap.
    skips_a_link: bool,
}

impl Block {
    fn read(&mut self, line: Line<'_>) -> Result<(), ParseError> {
        let gpu = &mut self.gpu;
        match line {
            Line::Status { link, status } => {
                let links = gpu.links.get_or_insert_default();
                // A link's place in the list is its number, so the list ends at a gap.
                if link == links.len() {
                    links.push(status);
                } else {
                    self.skips_a_link = true;
                }
                super::within(limits::FABRIC_LINKS, link.max(links.len()))?;
            }
            Line::Remote(remote) => {
                gpu.remotes.push(remote);
                super::within(limits::FABRIC_LINKS, gpu.remotes.len())?;
            }
            Line::Counter(counter) if counter.counts_errors() => self.add(&counter),
            Line::AllInactive => gpu.links = Some(Vec::new()),
            Line::Unsupported => gpu.is_unsupported = true,
            Line::Gap => gpu.partial = true,
            Line::Counter(_) | Line::Foreign => {}
        }
        Ok(())
    }

    fn add(&mut self, counter: &Counter<'_>) {
        *self.counters.entry(counter.link).or_default() += 1;
        self.awaits_crc |= counter.name == "Replay Errors";
        self.awaits_crc &= !counter.name.ends_with("CRC Errors");
        let gpu = &mut self.gpu;
        let total =
            if FAILURES.contains(&counter.name) { &mut gpu.failures } else { &mut gpu.retries };
        if let Ok(count) = counter.value.parse::<u64>() {
            *total = Some(total.unwrap_or(0).saturating_add(count));
        }
    }

    fn line_count(&self) -> usize {
        self.gpu.links.as_ref().map_or(0, Vec::len) + self.counters.values().sum::<usize>()
    }

    /// Whether it says why it lists no link.
    fn has_no_links(&self) -> bool {
        self.gpu.is_unsupported || self.gpu.links.as_ref().is_some_and(Vec::is_empty)
    }

    fn finish(self) -> NvlinkGpu {
        let lacks_counters = self.lacks_counters();
        let mut gpu = NvlinkGpu { counted_links: self.counters.len(), ..self.gpu };
        // Among counters, a status stands only for a link that has none.
        let lists_counters = gpu.counted_links > 0;
        gpu.links.take_if(|links| lists_counters && links.len() < gpu.counted_links);
        gpu.partial |= lacks_counters || self.skips_a_link && !lists_counters;
        gpu
    }

    /// Every link has as many counters as every other.
    fn lacks_counters(&self) -> bool {
        let (fewest, most) = (self.counters.values().min(), self.counters.values().max());
        fewest != most || self.awaits_crc && self.counters.len() == 1 && most < Some(&3)
    }
}

/// `may_be_cut` says that the last line had no end.
pub(crate) fn parse(
    lines: &[&str],
    prompt: &str,
    may_be_cut: bool,
) -> Result<Vec<NvlinkGpu>, ParseError> {
    let is_selected = prompt::selects_gpus(prompt);
    let mut blocks: Vec<Block> = Vec::new();
    for (number, line) in lines.iter().enumerate() {
        if let Some(gpu) = heading(line) {
            let gpu = NvlinkGpu { is_selected, ..gpu };
            blocks.push(Block {
                gpu,
                counters: BTreeMap::new(),
                awaits_crc: false,
                skips_a_link: false,
            });
            super::within(limits::GPUS, blocks.len())?;
        } else if let Some(block) = blocks.last_mut() {
            block.read(Line::of(line, may_be_cut && number + 1 == lines.len()))?;
        }
    }
    // One model prints one number of lines, so a last GPU with fewer was cut off.
    if let [.., before, last] = &mut blocks[..] {
        last.gpu.partial |= before.gpu.model == last.gpu.model
            && !last.has_no_links()
            && last.line_count() < before.line_count();
    }
    Ok(blocks.into_iter().map(Block::finish).collect())
}

//! `lspci`: plain, verbose, with hex dumps, as a tree or with paths, and several in one file.

mod details;
mod extent;
mod tree;

use std::collections::BTreeMap;

use crate::model::{
    Bar, ClassCode, ConfigSpace, IommuGroup, NumaId, ParseError, PciAddress, PciId, PcieLink, Text,
    hex, limits,
};

use crate::formats::paste::is_elision;
pub(crate) use details::slot_number;
pub(crate) use extent::with_cut_marked;

#[derive(Debug, Default)]
pub(crate) struct Lspci {
    pub functions: BTreeMap<PciAddress, Function>,
    /// Some output in it was not filtered by `-d` or `-s`, so it lists every function.
    pub is_whole: bool,
    /// A mark in it stands for lines that are missing.
    pub has_gap: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Function {
    /// The bridges above it from its root bus down, and then its own address.
    pub chain: Option<Vec<PciAddress>>,
    pub class: Option<ClassCode>,
    pub id: Option<PciId>,
    pub subsystem: Option<PciId>,
    /// The vendor's name and the product's together.
    pub name: Option<String>,
    /// For a bridge, the bus below it.
    pub secondary_bus: Option<u8>,
    /// It has lines of detail, so one that is missing says something.
    pub is_verbose: bool,
    pub numa_node: Option<NumaId>,
    pub driver: Option<Text>,
    /// Its record is whole and has no driver, where others have.
    pub lacks_driver: bool,
    pub iommu_group: Option<IommuGroup>,
    pub link: Option<PcieLink>,
    pub max_link: Option<PcieLink>,
    pub bars: Vec<Bar>,
    pub has_unassigned_bar: bool,
    pub config: Option<ConfigSpace>,
    /// The kernel's name for the slot that it is in.
    pub physical_slot: Option<Text>,
    /// For a port, the number of the slot below it.
    pub slot_number: Option<u16>,
    /// The firmware's name for it.
    pub label: Option<Text>,
    pub serial: Option<Text>,
    pub part_number: Option<Text>,
    /// It neither decodes memory nor masters the bus, as after a reset.
    pub is_disabled: bool,
    /// Lines were left out, and the next function's heading may have been among them.
    may_be_another: bool,
    has_acs: bool,
    pub hex: Vec<u8>,
}

/// The names of the classes that matter here, for output without numbers.
#[rustfmt::skip]
const CLASSES: [(&str, u32); 15] = [
    ("VGA compatible controller", 0x0300), ("3D controller", 0x0302), ("Display controller", 0x0380),
    ("Processing accelerators", 0x1200), ("Ethernet controller", 0x0200),
    ("Infiniband controller", 0x0207), ("Fabric controller", 0x0208), ("Network controller", 0x0280),
    ("InfiniBand", 0x0c06), ("Host bridge", 0x0600), ("PCI bridge", 0x0604), ("Bridge", 0x0680),
    ("Non-Volatile memory controller", 0x0108), ("Audio device", 0x0403), ("ISA bridge", 0x0601),
];
/// PCI's own code for a device that fits no class.
const OTHER_CLASS: u32 = 0xff00;

/// The first line of a function's record.
struct Heading<'a> {
    /// With `-PP`, the bridges too.
    chain: Vec<PciAddress>,
    class: &'a str,
    rest: &'a str,
}

/// `3b:00.0 3D controller [0302]: NVIDIA Corporation GV100GL [10de:1db5] (rev a1)`.
fn heading(line: &str) -> Option<Heading<'_>> {
    let line = line.trim_start();
    if line.as_bytes().get(3) == Some(&b' ') || !line.starts_with(|c: char| c.is_ascii_hexdigit()) {
        return None;
    }
    let (path, rest) = without_remark(line).split_once([' ', '\t'])?;
    let mut chain: Vec<PciAddress> = Vec::new();
    for part in path.split('/').take(limits::PCI_DEPTH.max as usize) {
        let address: PciAddress = part.parse().ok().filter(|_| part.contains('.'))?;
        chain.push(chain.first().map_or(address, |first| address.with_domain(first.domain())));
    }
    let (class, rest) = rest.split_once(": ")?;
    // Rows of other tools' tables begin with an address too.
    (class.len() < 64 && !class.contains(':')).then_some(Heading {
        chain,
        class: class.trim(),
        rest,
    })
}

/// People explain a line after a `#`. lspci's own, as in `Port #1`, have no space after them.
fn without_remark(line: &str) -> &str {
    line.split_once(" # ").map_or(line, |(line, _)| line)
}

/// The command line that a prompt or a bug report shows.
pub(crate) fn is_command(line: &str) -> bool {
    line.contains("lspci") && line.split_whitespace().any(|word| word.ends_with("lspci"))
}

pub(crate) fn is_filtered(command: &str) -> bool {
    command
        .split_whitespace()
        .any(|word| word.starts_with("-d") || word.starts_with("-s") || word == "grep")
}

/// Whether `line` starts a function's record, is part of a tree, or marks a gap.
pub(crate) fn is_entry(line: &str) -> bool {
    heading(line).is_some() || tree::is_line(line) || line == extent::MARK
}

/// `None` where `text` is something else.
pub(crate) fn parse(text: &str) -> Result<Option<Lspci>, ParseError> {
    let mut listing = Lspci::default();
    let mut output = Output::default();
    let mut tree = tree::Tree::default();
    for line in text.lines() {
        if let Some(heading) = heading(line) {
            output.add(&mut listing, heading);
        } else if tree::is_line(line) {
            tree.add_line(&mut listing, line)?;
            listing.is_whole |= !output.is_filtered;
        } else if is_elision(line) {
            listing.has_gap = true;
            if let Some(function) =
                output.addresses.last().and_then(|it| listing.functions.get_mut(it))
            {
                function.may_be_another = true;
            }
        } else if is_command(line) {
            std::mem::take(&mut output).finish(&mut listing);
            output.is_filtered = is_filtered(line);
        } else if let Some(function) =
            output.addresses.last().and_then(|address| listing.functions.get_mut(address))
        {
            details::read(function, without_remark(line).trim());
        }
        if !limits::FUNCTIONS.allows(listing.functions.len()) {
            return Err(ParseError::new(limits::FUNCTIONS));
        }
    }
    output.finish(&mut listing);
    listing.is_whole &= !listing.has_gap;
    Ok((!listing.functions.is_empty()).then_some(listing))
}

/// The output of one command.
#[derive(Default)]
struct Output {
    addresses: Vec<PciAddress>,
    is_filtered: bool,
    has_paths: bool,
}

impl Output {
    fn add(&mut self, listing: &mut Lspci, heading: Heading<'_>) {
        let address = heading.chain[heading.chain.len() - 1];
        if heading.chain.len() > 1 {
            self.has_paths = true;
            for end in 1..=heading.chain.len() {
                let function = listing.functions.entry(heading.chain[end - 1]).or_default();
                function.chain = Some(heading.chain[..end].into());
                function.secondary_bus =
                    heading.chain.get(end).map(|below| below.bus()).or(function.secondary_bus);
            }
        }
        self.addresses.push(address);
        let function = listing.functions.entry(address).or_default();
        function.hex.clear();
        function.bars.clear();
        let number = heading
            .class
            .rsplit([' ', '['])
            .next()
            .map(|word| word.trim_end_matches(']'))
            .filter(|digits| digits.len() == 4)
            .and_then(hex::<u32>);
        let by_name =
            CLASSES.iter().find(|(name, _)| *name == heading.class).map(|(_, class)| *class);
        function.class = number
            .or(by_name)
            .map(|class| ClassCode(class << 8))
            .or(function.class)
            .or(Some(ClassCode(OTHER_CLASS << 8)));
        if heading.rest.contains("(rev ff)") {
            function.config = Some(details::ALL_ONES);
        }
        function.set_product(heading.rest);
    }

    fn finish(self, listing: &mut Lspci) {
        let mut bridges = BTreeMap::new();
        let (mut any_driver, mut all_placed, mut has_chipset) = (false, true, false);
        for address in &self.addresses {
            let Some(function) = listing.functions.get_mut(address) else { continue };
            details::read_hex(function);
            any_driver |= function.driver.is_some();
            let class = function.class.map_or(OTHER_CLASS, ClassCode::subclass);
            all_placed &= function.secondary_bus.is_some()
                || class != 0x0604
                    && (function.is_verbose
                        || !function.hex.is_empty()
                        || self.addresses.last() == Some(address));
            // A filter for a vendor's GPUs or NICs lets through nothing of these classes.
            has_chipset |= matches!(class, 0x0600 | 0x0601 | 0x0604 | 0x0100..=0x01ff);
            if let Some(bus) = function.secondary_bus.filter(|bus| *bus > address.bus()) {
                bridges.insert((address.domain(), bus), *address);
            }
        }
        let is_whole = !self.is_filtered && has_chipset;
        listing.is_whole |= is_whole;
        for (position, address) in self.addresses.iter().enumerate() {
            let Some(function) = listing.functions.get_mut(address) else { continue };
            // The last record may be cut off before its driver.
            function.lacks_driver |=
                any_driver && function.is_verbose && position + 1 < self.addresses.len();
            if function.chain.is_some() || !(self.has_paths || is_whole && all_placed) {
                continue;
            }
            let mut chain = vec![*address];
            while let Some(bridge) =
                bridges.get(&(address.domain(), chain[0].bus())).filter(|_| !self.has_paths)
            {
                chain.insert(0, *bridge);
            }
            function.chain = Some(chain);
        }
    }
}

/// The `[10de:1db5]` of `-nn`, or the `10de:1db5` of `-n`, with the name before it.
fn split_ids(text: &str) -> (&str, Option<PciId>) {
    let text = text
        .split(" (rev ")
        .next()
        .unwrap_or(text)
        .split(" (prog-if ")
        .next()
        .unwrap_or(text)
        .trim();
    // With no revision to end the line, the sender's words may follow the ids.
    let text = &text[..end_of_ids(text).unwrap_or(text.len())];
    let (name, last) = text.rsplit_once([' ', '[']).unwrap_or(("", text));
    match last.trim_end_matches(']').parse() {
        Ok(id) => (name.trim_end(), Some(id)),
        Err(_) => (text, None),
    }
}

/// Where the last `[10de:1db5]` in `text` ends.
pub(crate) fn end_of_ids(text: &str) -> Option<usize> {
    text.rmatch_indices(']').map(|(at, _)| at + 1).find(|end| {
        text[..end - 1].rsplit('[').next().is_some_and(|ids| ids.parse::<PciId>().is_ok())
    })
}

impl Function {
    fn set_product(&mut self, text: &str) {
        let (name, id) = split_ids(text);
        self.id = id.or(self.id);
        if !name.is_empty() {
            self.name = Some(format!("{name:.160}"));
        }
    }
}

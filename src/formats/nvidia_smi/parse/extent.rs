//! Whether one GPU's block of `nvidia-smi -q` is all there.
//!
//! Nothing marks a block's end, and `-d` leaves most of it out on purpose. So a block is partial
//! where it begins something that nvidia-smi always finishes.

use std::fmt;

/// A key, and those of which one always comes later in the same block.
struct Follower {
    key: &'static str,
    one_of: &'static [&'static str],
    /// What is missing without it.
    subject: &'static str,
}

const fn after(
    key: &'static str,
    one_of: &'static [&'static str],
    subject: &'static str,
) -> Follower {
    Follower { key, one_of, subject }
}

#[rustfmt::skip]
const FOLLOWERS: [Follower; 8] = [
    after("Idle", &["SW Thermal Slowdown", "Display Clock Setting", "Unknown"], "throttle reasons"),
    after("SRAM Correctable", &["DRAM Uncorrectable"], "ECC counts"),
    after("SRAM Uncorrectable Parity", &["SRAM Threshold Exceeded"], "ECC counts"),
    after("Single Bit", &["Double Bit"], "ECC counts"),
    after("Device Memory", &["Total"], "ECC counts"),
    after("Single Bit ECC", &["Pending", "Pending Page Blacklist"], "retired pages"),
    after("Correctable Error", &["Remapping Failure Occurred"], "remapped rows"),
    after("Product Brand", &["Processes", "Compute Processes"], "lines, which end with `Processes`"),
];

/// What a block lacks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Lack {
    AllLines,
    /// The lines after this key or heading.
    LinesAfter(&'static str),
    FirstLines,
    RestOf(&'static str),
}

impl fmt::Display for Lack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AllLines => f.write_str("all of its lines"),
            Self::LinesAfter(name) => write!(f, "lines after `{name}`"),
            Self::FirstLines => f.write_str("its first lines"),
            Self::RestOf(subject) => write!(f, "the rest of its {subject}"),
        }
    }
}

#[derive(Default)]
pub(crate) struct Extent {
    /// The known headings and keys so far, in order.
    names: Vec<&'static str>,
    ends_in_heading: bool,
    /// Its processes have begun, and nothing of health comes after them.
    is_past_health: bool,
    first_gap: Option<Lack>,
}

impl Extent {
    pub fn add_heading(&mut self, name: &'static str) {
        self.add_key(name);
        self.ends_in_heading = !self.is_past_health;
    }

    pub fn add_key(&mut self, name: &'static str) {
        self.ends_in_heading = false;
        // A list of clocks repeats its keys, a different number of times for each GPU.
        let is_listed =
            self.names.last() == Some(&"Supported Clocks") && matches!(name, "Memory" | "Graphics");
        if !self.is_past_health && !is_listed {
            self.names.push(name);
        }
        self.is_past_health |= matches!(name, "Processes" | "Compute Processes");
    }

    /// Notes a mark such as `...`, or a line that breaks off.
    pub fn add_gap(&mut self) {
        if !self.is_past_health {
            let gap = self.names.last().copied().map_or(Lack::FirstLines, Lack::LinesAfter);
            self.first_gap.get_or_insert(gap);
        }
    }

    /// `before` is the block of the GPU before it, which shows how a whole one goes on.
    pub fn lack(&self, before: Option<&Self>) -> Option<Lack> {
        let Some(last) = self.names.last() else { return Some(Lack::AllLines) };
        let stops_short = before.is_some_and(|before| {
            before.names.len() > self.names.len() && before.names.starts_with(&self.names)
        });
        let early_end = (self.ends_in_heading || stops_short).then_some(Lack::LinesAfter(last));
        self.first_gap.or(early_end).or_else(|| self.missing_follower())
    }

    /// No choice of `-d` prints the name alone, so that is how a whole block begins.
    pub fn is_only_a_name(&self) -> bool {
        self.names == ["Product Name"]
    }

    fn missing_follower(&self) -> Option<Lack> {
        let missing = FOLLOWERS.iter().find(|Follower { key, one_of, .. }| {
            let last = self.names.iter().rposition(|name| name == key);
            last.is_some_and(|last| !self.names[last..].iter().any(|name| one_of.contains(name)))
        })?;
        Some(Lack::RestOf(missing.subject))
    }
}

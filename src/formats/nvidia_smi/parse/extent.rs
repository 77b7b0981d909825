//! Whether one GPU's block of `nvidia-smi -q` is all there.
//!
//! Nothing marks a block's end, and `-d` leaves most of it out on purpose. So a block is partial
//! where it begins something that nvidia-smi always finishes.

/// A key, and those of which one always comes later in the same block.
const FOLLOWERS: [(&str, &[&str]); 8] = [
    ("Product Brand", &["Processes", "Compute Processes"]),
    ("Idle", &["SW Thermal Slowdown", "Display Clock Setting", "Unknown"]),
    ("SRAM Correctable", &["DRAM Uncorrectable"]),
    ("SRAM Uncorrectable Parity", &["SRAM Threshold Exceeded"]),
    ("Single Bit", &["Double Bit"]),
    ("Device Memory", &["Total"]),
    ("Single Bit ECC", &["Pending", "Pending Page Blacklist"]),
    ("Correctable Error", &["Remapping Failure Occurred"]),
];

#[derive(Default)]
pub(crate) struct Extent {
    /// The known headings and keys so far, in order.
    names: Vec<&'static str>,
    ends_in_heading: bool,
    /// Its processes have begun, and nothing of health comes after them.
    is_past_health: bool,
    has_gap: bool,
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
        self.has_gap |= !self.is_past_health;
    }

    /// `before` is the block of the GPU before it, which shows how a whole one goes on.
    pub fn is_partial(&self, before: Option<&Self>) -> bool {
        let stops_short = before.is_some_and(|before| {
            before.names.len() > self.names.len() && before.names.starts_with(&self.names)
        });
        self.has_gap
            || self.ends_in_heading
            || self.names.is_empty()
            || stops_short
            || self.lacks_a_follower()
    }

    /// No choice of `-d` prints the name alone, so that is how a whole block begins.
    pub fn is_only_a_name(&self) -> bool {
        self.names == ["Product Name"]
    }

    fn lacks_a_follower(&self) -> bool {
        FOLLOWERS.iter().any(|(key, followers)| {
            let last = self.names.iter().rposition(|name| name == key);
            last.is_some_and(|last| !self.names[last..].iter().any(|name| followers.contains(name)))
        })
    }
}

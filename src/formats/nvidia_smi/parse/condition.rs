//! The keys of `nvidia-smi -q` that tell of a GPU's health, its slot and its firmware.

use crate::model::{Lanes, MegatransfersPerSecond, PcieLink, Text};

/// `N/A` is `None` throughout.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Condition {
    pub vbios: Option<Text>,
    pub mig_enabled: Option<bool>,
    pub mig_devices: Option<usize>,
    pub ecc_enabled: Option<bool>,
    pub busy_percent: Option<u8>,
    pub link: PcieLink,
    pub max_link: PcieLink,
    /// Since the driver loaded. The aggregate outlives repair.
    pub uncorrectable_errors: Option<u64>,
    pub correctable_errors: Option<u64>,
    pub sram_worn_out: Option<bool>,
    pub retired_pages: Option<u64>,
    pub retirement_pending: Option<bool>,
    pub remapped_rows: Option<u64>,
    pub remap_pending: Option<bool>,
    pub remap_failed: Option<bool>,
    pub repair_pending: Option<bool>,
    pub unrepairable: Option<bool>,
    /// Empty for none.
    pub recovery_action: Option<Text>,
    pub fabric_state: Option<Text>,
    pub fabric_status: Option<Text>,
    pub fabric_summary: Option<Text>,
    pub fabric_faults: Vec<Text>,
    pub fabric_impairments: Vec<Text>,
    /// The first line with an error in place of a value that a sound GPU always gives.
    pub failed_reading: Option<Text>,
    /// One of the counts in `uncorrectable_errors` could not be read.
    pub lacks_a_count: bool,
    /// Which of its two parts were given as numbers. Neither is, where the output has only a total.
    pub has_sram_count: bool,
    pub has_dram_count: bool,
}

/// What a GPU that awaits a reset prints in place of many of its values.
const NEEDS_RESET: &str = "GPU requires reset";

const LOST: &str = "GPU is lost";

/// The error that stands in place of a value, if one does.
pub(crate) fn error(value: &str) -> Option<&'static str> {
    let value = value.trim_matches(['[', ']']);
    [LOST, NEEDS_RESET, "Unknown Error", "ERR!"].into_iter().find(|error| value == *error)
}

/// Whether an error here is the GPU's fault. Sound GPUs print `Unknown Error` for features that
/// they lack, such as `Addressing Mode`.
fn is_vital(section: &str, key: &str) -> bool {
    key.contains("Uncorrectable")
        || key.ends_with("Power Draw")
        || matches!(
            (section, key),
            (_, "Product Name" | "Performance State" | "GPU Current Temp")
                | (_, "GPU Recovery Action" | "Remapping Failure Occurred")
                | ("PCIe Generation" | "Link Width" | "ECC Mode" | "Ecc Mode", "Current")
                | ("FB Memory Usage" | "Double Bit", "Total")
                | ("Remapped Rows" | "Retired Pages", "Pending" | "Pending Page Blacklist")
                | ("Clocks", "Graphics" | "SM" | "Memory")
                | ("Fabric" | "GPU Fabric", "Status")
        )
}

fn add(total: &mut Option<u64>, value: &str) {
    if let Ok(count) = value.parse::<u64>() {
        *total = Some(total.unwrap_or(0).saturating_add(count));
    }
}

impl Condition {
    /// `section` is the nearest heading above the line, and `is_volatile` whether that is within
    /// the volatile ECC counts.
    pub(crate) fn read(&mut self, section: &str, is_volatile: bool, key: &str, value: &str) {
        if is_volatile && (key.contains("Uncorrectable") || section == "Double Bit") {
            self.note_part_of_count(key, value);
        }
        if let Some(error) = error(value)
            && (error == LOST || error != NEEDS_RESET && is_vital(section, key))
        {
            // These keys mean nothing without their heading.
            let is_bare = !key.contains(' ') && !section.is_empty();
            let field = if is_bare { format!("{section} {key}") } else { key.into() };
            self.failed_reading.get_or_insert_with(|| Text::name(&format!("{field}: {error}")));
        }
        let row = || Text::name(&format!("{key}: {value}"));
        let text = (!matches!(value, "" | "N/A" | "Not Supported")
            && error(value).is_none()
            && !value.contains("??")
            && !value.contains("deprecated")
            && !value.contains(NEEDS_RESET))
        .then(|| Text::name(value));
        let flag = match value {
            "Yes" | "Enabled" => Some(true),
            "No" | "Disabled" => Some(false),
            _ => None,
        };
        let speed = || MegatransfersPerSecond::of_generation(value.parse().ok()?);
        let width = || {
            value
                .strip_suffix('x')?
                .parse()
                .ok()
                .filter(|lanes| (1..=32).contains(lanes))
                .map(Lanes)
        };
        match (section, key) {
            _ if value.contains(NEEDS_RESET) => self.call_for(NEEDS_RESET),
            (_, "VBIOS Version") => self.vbios = text,
            ("MIG Mode", "Current") => self.mig_enabled = flag,
            (_, "MIG Device") if value == "None" => self.mig_devices = Some(0),
            // MIG devices are listed between these two.
            ("MIG Mode", "Accounting Mode") if self.mig_enabled == Some(true) => {
                self.mig_devices.get_or_insert(0);
            }
            ("ECC Mode" | "Ecc Mode", "Current") => self.ecc_enabled = flag,
            ("Utilization", "Gpu" | "GPU") => {
                let percent = value.strip_suffix('%').and_then(|digits| digits.trim().parse().ok());
                self.busy_percent = percent.filter(|percent| *percent <= 100);
            }
            ("PCIe Generation", "Current") => self.link.speed = speed(),
            ("PCIe Generation", "Max") => self.max_link.speed = speed(),
            ("Link Width", "Current") => self.link.width = width(),
            ("Link Width", "Max") => self.max_link.width = width(),
            ("Double Bit", "Total") if is_volatile => add(&mut self.uncorrectable_errors, value),
            ("Volatile", _) if key.contains("Uncorrectable") => {
                add(&mut self.uncorrectable_errors, value)
            }
            ("Single Bit", "Total") | ("Volatile", "SRAM Correctable" | "DRAM Correctable")
                if is_volatile =>
            {
                add(&mut self.correctable_errors, value)
            }
            (_, "SRAM Threshold Exceeded") => self.sram_worn_out = flag,
            ("Retired Pages", "Single Bit ECC" | "Double Bit ECC") => {
                add(&mut self.retired_pages, value)
            }
            ("Retired Pages", "Pending" | "Pending Page Blacklist") => {
                self.retirement_pending = flag
            }
            ("Remapped Rows", "Uncorrectable Error") => add(&mut self.remapped_rows, value),
            ("Remapped Rows", "Pending") => self.remap_pending = flag,
            (_, "Remapping Failure Occurred") => self.remap_failed = flag,
            (_, "Channel Repair Pending" | "TPC Repair Pending") => {
                self.repair_pending = self.repair_pending.max(flag)
            }
            (_, "Unrepairable Memory") => self.unrepairable = flag,
            (_, "GPU Recovery Action") if text.is_some() => {
                self.call_for(if value == "None" { "" } else { value })
            }
            (_, "Reset Required" | "Drain and Reset Recommended") if flag.is_some() => {
                self.call_for(if flag == Some(true) { key } else { "" })
            }
            ("Fabric" | "GPU Fabric", "State") => self.fabric_state = text,
            ("Fabric" | "GPU Fabric", "Status") => self.fabric_status = text,
            ("Health", "Summary") => self.fabric_summary = text,
            ("Health", "Route Unhealthy") if value == "True" => self.fabric_faults.push(row()),
            ("Health", "Incorrect Configuration")
                if text.is_some() && !"None".starts_with(value) && value != "False" =>
            {
                self.fabric_faults.push(row())
            }
            ("Health", "Bandwidth") if value == "Degraded" => self.fabric_impairments.push(row()),
            // A recovery that the driver itself calls healthy is no fault.
            ("Health", "Route Recovery in progress" | "Access Timeout Recovery")
                if value == "True" && self.fabric_summary.as_deref() != Some("Healthy") =>
            {
                self.fabric_impairments.push(row())
            }
            _ => {}
        }
    }

    fn note_part_of_count(&mut self, key: &str, value: &str) {
        if value.parse::<u64>().is_ok() {
            self.has_sram_count |= key.starts_with("SRAM");
            self.has_dram_count |= key.starts_with("DRAM");
            return;
        }
        // A chip may have no counter for one of its caches. Its main memory is what ECC is for.
        let is_main_memory = key.starts_with("DRAM") || key == "Device Memory";
        let is_not_applicable = matches!(value.trim_matches(['[', ']']), "N/A" | "Not Supported");
        self.lacks_a_count |= is_main_memory || !is_not_applicable;
    }

    /// Whether a count of 0 says nothing, since errors may be in a part that was not read.
    pub(crate) fn may_hide_errors(&self) -> bool {
        self.lacks_a_count || self.has_sram_count && !self.has_dram_count
    }

    /// Whether the count leaves out a part, which the GPU may or may not have.
    pub(crate) fn counts_only_a_part(&self) -> bool {
        self.lacks_a_count || self.has_sram_count != self.has_dram_count
    }

    fn call_for(&mut self, action: &str) {
        if self.recovery_action.as_deref().is_none_or(str::is_empty) {
            self.recovery_action = Some(Text::name(action));
        }
    }
}

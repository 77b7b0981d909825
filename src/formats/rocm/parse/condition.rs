//! What ROCm's tools say of one device beyond its identity: readings, errors and serials.

use std::collections::{BTreeMap, BTreeSet};

use crate::evidence::{ProcessReport, Readings};
use crate::formats::paste::without_remark;
use crate::model::{
    Bytes, Megahertz, Millicelsius, Milliwatts, ModuleId, PartitionId, PcieLink, Percent, Text,
    ThrottleReason, thousandths,
};
use crate::parse::ras::ErrorCounts;

#[derive(Debug, Default, Clone, PartialEq)]
pub(crate) struct Condition {
    pub partition: Option<PartitionId>,
    pub serial: Option<Text>,
    pub part_number: Option<Text>,
    pub module_id: Option<ModuleId>,
    pub vram: Option<Bytes>,
    pub link: PcieLink,
    /// Its temperature is the edge's.
    pub readings: Readings,
    pub hotspot: Option<Millicelsius>,
    /// Each limit whose state is given, and whether it holds the clocks down.
    pub limits: Vec<(ThrottleReason, bool)>,
    pub errors: Errors,
    pub processes: Option<Vec<ProcessReport>>,
}

#[derive(Debug, Default, Clone, PartialEq)]
pub(crate) struct Errors {
    /// By the block's name, in lower case.
    pub blocks: BTreeMap<String, ErrorCounts>,
    /// The totals of all blocks, which are 0 too where no block counts anything.
    pub uncorrectable: Option<u64>,
    pub correctable: Option<u64>,
    pub deferred: Option<u64>,
    /// Whether the memory controller's block is enabled.
    pub has_ecc_on: Option<bool>,
    /// The addresses of its bad pages, so that output which is repeated counts once.
    pub retired_pages: Option<BTreeSet<Text>>,
    pub pending_pages: Option<BTreeSet<Text>>,
    pub failed_pages: Option<BTreeSet<Text>>,
    pub is_past_page_threshold: bool,
}

/// Keeps what is known where a later line has `N/A`.
pub(crate) fn set<T>(ours: &mut Option<T>, theirs: Option<T>) -> bool {
    let is_stated = theirs.is_some();
    if is_stated {
        *ours = theirs;
    }
    is_stated
}

/// Thousandths of the number in `value`, which must be followed by one of `units`.
fn quantity(value: &str, units: &[&str]) -> Option<u32> {
    let end = value.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(value.len());
    let (number, unit) = value.split_at(end);
    // The degree sign does not survive every editor.
    let unit = unit.trim_start_matches(|c: char| !c.is_ascii() || " ?_".contains(c));
    let has_unit = units.iter().any(|known| known.eq_ignore_ascii_case(unit));
    thousandths(number).ok().filter(|_| has_unit)
}

/// The second die of an MI250 has 0 W, as does whatever has no sensor.
pub(crate) fn watts(value: &str) -> Option<Milliwatts> {
    quantity(value, &["W"]).filter(|power| *power > 0).map(Milliwatts)
}

pub(crate) fn celsius(value: &str) -> Option<Millicelsius> {
    let degrees = quantity(value, &["C"]).filter(|degrees| (1..200_000).contains(degrees))?;
    Some(Millicelsius(degrees as i32))
}

/// The firmware's figure for "not available" is all ones.
pub(crate) fn megahertz(value: &str) -> Option<Megahertz> {
    let clock = quantity(value, &["MHz"])? / 1000;
    (clock < u32::from(u16::MAX)).then_some(Megahertz(clock))
}

pub(crate) fn percent(value: &str) -> Option<Percent> {
    Percent::of(quantity(value, &["%"])?, 100_000)
}

/// The tools' `MB` and `GB` are powers of two.
pub(crate) fn bytes(value: &str) -> Option<Bytes> {
    for (unit, shift) in [("B", 0), ("KB", 10), ("MB", 20), ("GB", 30)] {
        if let Some(amount) = quantity(value, &[unit]) {
            return Some(Bytes((u64::from(amount) << shift) / 1000));
        }
    }
    None
}

/// `None` for the words that stand where there is no value.
pub(crate) fn stated(value: &str) -> Option<Text> {
    let is_blank = ["", "N/A", "NA", "None", "UNKNOWN", "Unsupported", "Not supported"]
        .iter()
        .any(|blank| blank.eq_ignore_ascii_case(value));
    let is_zero = value.bytes().all(|byte| byte == b'0');
    (!is_blank && !is_zero).then(|| Text::name(value))
}

/// amdgpu's performance level, such as `auto`.
pub(crate) fn performance_level(value: &str) -> Option<String> {
    #[rustfmt::skip]
    const LEVELS: [&str; 11] = [
        "auto", "low", "high", "manual", "stable_std", "stable_peak", "stable_min_mclk",
        "stable_min_sclk", "determinism", "perf_determinism", "profile_standard",
    ];
    let level = value.trim_start_matches("AMDSMI_DEV_PERF_LEVEL_").to_ascii_lowercase();
    LEVELS.contains(&&*level).then_some(level)
}

impl Condition {
    /// One of rocm-smi's fields, whose `key` is in lower case and holds the unit.
    pub(super) fn describe(&mut self, key: &str, value: &str) {
        let value = without_remark(value);
        let with = |unit: &str| format!("{value}{unit}");
        // As in `0: (1300Mhz)`.
        let clock = || megahertz(value.split_once('(')?.1.strip_suffix(')')?);
        let readings = &mut self.readings;
        match key {
            "serial number" => set(&mut self.serial, stated(value)),
            "vram total memory (b)" => set(&mut self.vram, value.parse().ok()),
            "vram total used memory (b)" => set(&mut readings.memory_used, value.parse().ok()),
            "temperature (sensor edge) (c)" => set(&mut readings.temperature, celsius(&with("C"))),
            "temperature (sensor junction) (c)" => set(&mut self.hotspot, celsius(&with("C"))),
            "average graphics package power (w)" | "current socket graphics package power (w)" => {
                set(&mut readings.power, watts(&with("W")))
            }
            "max graphics package power (w)" => set(&mut readings.power_cap, watts(&with("W"))),
            "sclk clock level" | "sclk clock speed:" => {
                set(&mut readings.graphics.current, clock())
            }
            "mclk clock level" | "mclk clock speed:" => set(&mut readings.memory.current, clock()),
            "performance level" => set(&mut readings.pstate, performance_level(value)),
            "gpu use (%)" => set(&mut readings.busy, percent(&with("%"))),
            "gpu memory use (%)" | "gpu memory read/write activity (%)" => {
                set(&mut readings.memory_busy, percent(&with("%")))
            }
            "fan speed (%)" => set(&mut readings.fan, percent(&with("%"))),
            "fan rpm" => set(&mut readings.fan_speed, value.parse().ok()),
            _ => false,
        };
    }
}

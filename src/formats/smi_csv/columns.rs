//! The columns that are read, by the names in `nvidia-smi --help-query-gpu`, and their values.

use crate::formats::nvidia_smi::parse::condition::error;
use crate::model::{PciAddress, Uuid};

#[derive(Debug, PartialEq)]
pub(super) struct Column {
    pub name: &'static str,
    pub form: Form,
    /// The heading and the key that `nvidia-smi -q` has for it. The key is empty if it has none.
    pub section: &'static str,
    pub key: &'static str,
}

/// What a column's values look like.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Form {
    Count,
    /// A number, and a unit that `nounits` leaves off.
    Measure(&'static str),
    Address,
    Uuid,
    Hex,
    Version,
    Model,
    /// A serial number or a host's name.
    Identity,
    Time,
    PerformanceState,
    OneOf(&'static [&'static str]),
    /// A few of the driver's words.
    Words,
}

const fn column(
    name: &'static str,
    form: Form,
    section: &'static str,
    key: &'static str,
) -> Column {
    Column { name, form, section, key }
}

const MODE: Form = Form::OneOf(&["Enabled", "Disabled"]);
pub(super) const FLAG: Form = Form::OneOf(&["Yes", "No"]);
const TRUTH: Form = Form::OneOf(&["True", "False"]);
const REASON: Form = Form::OneOf(&["Active", "Not Active"]);
const COMPUTE_MODE: Form =
    Form::OneOf(&["Default", "Exclusive_Process", "Exclusive_Thread", "Prohibited"]);
const MEBIBYTES: Form = Form::Measure("MiB");
const MEGAHERTZ: Form = Form::Measure("MHz");
const PERCENT: Form = Form::Measure("%");
const WATTS: Form = Form::Measure("W");

pub(super) const REASONS: &str = "Clocks Event Reasons";
pub(super) const ERRORS: &str = "Volatile";

/// They are read in this order, whatever the header's, so that the same one of two always stands.
#[rustfmt::skip]
pub(super) const COLUMNS: &[Column] = &[
    column("timestamp", Form::Time, "", ""),
    column("hostname", Form::Identity, "", ""),
    column("driver_version", Form::Version, "", ""),
    column("kmd_version", Form::Version, "", ""),
    column("count", Form::Count, "", ""),
    column("index", Form::Count, "", ""),
    column("pci.bus_id", Form::Address, "", ""),
    column("serial", Form::Identity, "", ""),
    column("compute_cap", Form::Version, "", ""),
    column("name", Form::Model, "", "Product Name"),
    column("uuid", Form::Uuid, "", "GPU UUID"),
    column("pci.device_id", Form::Hex, "PCI", "Device Id"),
    column("vbios_version", Form::Version, "", "VBIOS Version"),
    column("pcie.link.gen.current", Form::Count, "PCIe Generation", "Current"),
    column("pcie.link.gen.gpucurrent", Form::Count, "PCIe Generation", "Current"),
    column("pcie.link.gen.max", Form::Count, "PCIe Generation", "Max"),
    column("pcie.link.width.current", Form::Count, "Link Width", "Current"),
    column("pcie.link.width.max", Form::Count, "Link Width", "Max"),
    column("gpu_recovery_action", Form::Words, "", "GPU Recovery Action"),
    column("reset_status.reset_required", FLAG, "", "Reset Required"),
    column("reset_status.drain_and_reset_recommended", FLAG, "", "Drain and Reset Recommended"),
    column("fan.speed", PERCENT, "", "Fan Speed"),
    column("pstate", Form::PerformanceState, "", "Performance State"),
    column("compute_mode", COMPUTE_MODE, "", "Compute Mode"),
    column("mig.mode.current", MODE, "MIG Mode", "Current"),
    column("memory.total", MEBIBYTES, "FB Memory Usage", "Total"),
    column("memory.reserved", MEBIBYTES, "FB Memory Usage", "Reserved"),
    column("memory.used", MEBIBYTES, "FB Memory Usage", "Used"),
    column("memory.free", MEBIBYTES, "FB Memory Usage", "Free"),
    column("utilization.gpu", PERCENT, "Utilization", "GPU"),
    column("utilization.memory", PERCENT, "Utilization", "Memory"),
    column("temperature.gpu", Form::Measure("C"), "Temperature", "GPU Current Temp"),
    column("power.draw", WATTS, "Power Readings", "Power Draw"),
    column("power.draw.average", WATTS, "Power Readings", "Average Power Draw"),
    column("power.draw.instant", WATTS, "Power Readings", "Instantaneous Power Draw"),
    column("power.limit", WATTS, "Power Readings", "Power Limit"),
    column("enforced.power.limit", WATTS, "Power Readings", "Enforced Power Limit"),
    column("power.default_limit", WATTS, "Power Readings", "Default Power Limit"),
    column("power.min_limit", WATTS, "Power Readings", "Min Power Limit"),
    column("power.max_limit", WATTS, "Power Readings", "Max Power Limit"),
    column("clocks.current.sm", MEGAHERTZ, "Clocks", "Graphics"),
    column("clocks.current.graphics", MEGAHERTZ, "Clocks", "Graphics"),
    column("clocks.current.memory", MEGAHERTZ, "Clocks", "Memory"),
    column("clocks.max.sm", MEGAHERTZ, "Max Clocks", "Graphics"),
    column("clocks.max.graphics", MEGAHERTZ, "Max Clocks", "Graphics"),
    column("clocks.max.memory", MEGAHERTZ, "Max Clocks", "Memory"),
    column("clocks.applications.graphics", MEGAHERTZ, "Applications Clocks", "Graphics"),
    column("clocks.applications.memory", MEGAHERTZ, "Applications Clocks", "Memory"),
    column("clocks.default_applications.graphics", MEGAHERTZ, "Default Applications Clocks", "Graphics"),
    column("clocks.default_applications.memory", MEGAHERTZ, "Default Applications Clocks", "Memory"),
    column("clocks_event_reasons.active", Form::Hex, "", ""),
    column("clocks_event_reasons.applications_clocks_setting", REASON, REASONS, "Applications Clocks Setting"),
    column("clocks_event_reasons.sw_power_cap", REASON, REASONS, "SW Power Cap"),
    column("clocks_event_reasons.hw_slowdown", REASON, REASONS, "HW Slowdown"),
    column("clocks_event_reasons.hw_thermal_slowdown", REASON, REASONS, "HW Thermal Slowdown"),
    column("clocks_event_reasons.hw_power_brake_slowdown", REASON, REASONS, "HW Power Brake Slowdown"),
    column("clocks_event_reasons.sync_boost", REASON, REASONS, "Sync Boost"),
    column("clocks_event_reasons.sw_thermal_slowdown", REASON, REASONS, "SW Thermal Slowdown"),
    column("ecc.mode.current", MODE, "ECC Mode", "Current"),
    column("ecc.errors.uncorrected.volatile.total", Form::Count, ERRORS, "Total Uncorrectable"),
    column("ecc.errors.uncorrected.volatile.dram", Form::Count, ERRORS, "DRAM Uncorrectable"),
    column("ecc.errors.uncorrected.volatile.sram", Form::Count, ERRORS, "SRAM Uncorrectable"),
    column("ecc.errors.uncorrected.volatile.sram.parity", Form::Count, ERRORS, "SRAM Uncorrectable Parity"),
    column("ecc.errors.uncorrected.volatile.sram.secded", Form::Count, ERRORS, "SRAM Uncorrectable SEC-DED"),
    column("ecc.errors.uncorrected.volatile.device_memory", Form::Count, ERRORS, "Device Memory Uncorrectable"),
    column("ecc.errors.uncorrected.volatile.register_file", Form::Count, ERRORS, "Register File Uncorrectable"),
    column("ecc.errors.uncorrected.volatile.l1_cache", Form::Count, ERRORS, "L1 Cache Uncorrectable"),
    column("ecc.errors.uncorrected.volatile.l2_cache", Form::Count, ERRORS, "L2 Cache Uncorrectable"),
    column("ecc.errors.uncorrected.volatile.texture_memory", Form::Count, ERRORS, "Texture Memory Uncorrectable"),
    column("ecc.errors.uncorrected.volatile.cbu", Form::Count, ERRORS, "CBU Uncorrectable"),
    column("ecc.errors.uncorrected.aggregate.sram.thresholdExceeded", FLAG, "Aggregate", "SRAM Threshold Exceeded"),
    column("retired_pages.single_bit_ecc.count", Form::Count, "Retired Pages", "Single Bit ECC"),
    column("retired_pages.double_bit.count", Form::Count, "Retired Pages", "Double Bit ECC"),
    column("retired_pages.pending", FLAG, "Retired Pages", "Pending"),
    column("remapped_rows.uncorrectable", Form::Count, "Remapped Rows", "Uncorrectable Error"),
    column("remapped_rows.pending", FLAG, "Remapped Rows", "Pending"),
    column("remapped_rows.failure", FLAG, "Remapped Rows", "Remapping Failure Occurred"),
    column("fabric.state", Form::Words, "Fabric", "State"),
    column("fabric.status", Form::Words, "Fabric", "Status"),
    column("fabric.health.summary", Form::Words, "Health", "Summary"),
    column("fabric.health.bandwidth", Form::Words, "Health", "Bandwidth"),
    column("fabric.health.route_recovery_in_progress", TRUTH, "Health", "Route Recovery in progress"),
    column("fabric.health.route_unhealthy", TRUTH, "Health", "Route Unhealthy"),
    column("fabric.health.access_timeout_recovery", TRUTH, "Health", "Access Timeout Recovery"),
    column("fabric.health.incorrect_configuration", Form::Words, "Health", "Incorrect Configuration"),
    OTHER,
];

/// Stands for every other column, of which only the driver's word that a GPU has failed is read.
pub(super) const OTHER: Column = column("other", Form::OneOf(&[]), "", "Another column");

/// The name in a header's cell, such as `memory.total [MiB]`, in its latest spelling.
pub(super) fn name_in(cell: &str) -> String {
    let name = cell.split('[').next().unwrap_or_default().trim().to_ascii_lowercase();
    match &*name {
        // `--query-remapped-rows` has these.
        "gpu_name" | "gpu_uuid" | "gpu_serial" => name["gpu_".len()..].into(),
        "gpu_bus_id" => "pci.bus_id".into(),
        _ => name.replace("clocks_throttle_reasons.", "clocks_event_reasons."),
    }
}

pub(super) fn named(name: &str) -> Option<&'static Column> {
    COLUMNS.iter().find(|column| column.name.eq_ignore_ascii_case(name))
}

/// What one cell holds.
#[derive(Debug, PartialEq)]
pub(super) enum Cell<'a> {
    /// Without its unit.
    Value(&'a str),
    /// The driver's words for its failure to give one.
    Failure(&'static str),
    /// `[N/A]`, `[Not Supported]` and the like.
    Absent,
    /// Nothing that nvidia-smi prints there.
    Misfit,
}

fn is_count(text: &str) -> bool {
    (1..=19).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_number(text: &str) -> bool {
    text.splitn(2, '.').all(is_count)
}

/// Drivers before 465 put no brand before some names, such as `A100-SXM4-40GB`.
fn is_model(text: &str) -> bool {
    const BRANDS: [&str; 11] = [
        "CMP", "Xavier", "NVIDIA", "Tesla", "GeForce", "Quadro", "GRID", "TITAN", "NVS",
        "Graphics", "Orin",
    ];
    let first = text.split([' ', '-']).next().unwrap_or_default();
    let is_code = first.starts_with(|c: char| c.is_ascii_uppercase())
        && first.contains(|c: char| c.is_ascii_digit());
    let is_whole = !text.contains("...") && text.bytes().all(|byte| matches!(byte, b' '..=b'~'));
    is_whole && text.len() <= 80 && (BRANDS.contains(&first) || text.starts_with("RTX ") || is_code)
}

impl Form {
    pub fn read(self, text: &str) -> Cell<'_> {
        if let Some(failure) = error(text) {
            return Cell::Failure(failure);
        }
        if matches!(text, "" | "N/A") || text.starts_with('[') && text.ends_with(']') {
            return Cell::Absent;
        }
        let is_made_of = |others: &str| {
            text.len() <= 64
                && text.chars().all(|c| c.is_ascii_alphanumeric() || others.contains(c))
        };
        let value = match self {
            Self::Measure(unit) => text.trim_end_matches(unit).trim_end(),
            _ => text,
        };
        let fits = match self {
            Self::Count | Self::Measure("MiB" | "MHz" | "%" | "C") => is_count(value),
            Self::Measure(_) => is_number(value),
            Self::Address => text.contains('.') && text.parse::<PciAddress>().is_ok(),
            Self::Uuid => text.parse::<Uuid>().is_ok(),
            Self::Hex => text
                .strip_prefix("0x")
                .is_some_and(|digits| u64::from_str_radix(digits, 16).is_ok()),
            Self::Version => {
                text.contains('.')
                    && text.len() <= 32
                    && text.chars().all(|c| c.is_ascii_hexdigit() || c == '.')
            }
            Self::Model => is_model(text),
            Self::Identity => is_made_of("-_."),
            Self::Time => text.starts_with(|c: char| c.is_ascii_digit()) && is_made_of("/-:. +"),
            Self::PerformanceState => text.strip_prefix('P').is_some_and(is_count),
            Self::OneOf(words) => {
                let word = words.iter().find(|word| word.eq_ignore_ascii_case(text));
                return match (word, text) {
                    (Some(word), _) => Cell::Value(word),
                    // `--query-remapped-rows` prints its flags as numbers.
                    (None, "0" | "1") if self == FLAG => {
                        Cell::Value(if text == "1" { "Yes" } else { "No" })
                    }
                    _ => Cell::Misfit,
                };
            }
            Self::Words => text.starts_with(|c: char| c.is_ascii_uppercase()) && is_made_of(" -_"),
        };
        if fits { Cell::Value(value) } else { Cell::Misfit }
    }

    /// Whether `text`, which fits, cannot be the start of a longer value.
    pub fn is_whole(self, text: &str) -> bool {
        match self {
            Self::Count => text == "0",
            Self::Measure(unit) => text.ends_with(unit) || text == "0",
            Self::Address | Self::Uuid | Self::OneOf(_) => true,
            // `535.104.05`, or `96.00.89.00.01`.
            Self::Version => {
                let parts: Vec<_> = text.split('.').collect();
                matches!(parts[..], [branch, _, last] if branch.len() == 3 && last.len() == 2)
                    || matches!(parts[..], [_, _, _, _, last] if last.len() == 2)
            }
            Self::Hex => text.len() == "0x0000000000000000".len(),
            Self::Words => matches!(text, "None" | "Completed" | "Success"),
            Self::PerformanceState => text != "P1",
            Self::Model | Self::Identity | Self::Time => false,
        }
    }
}

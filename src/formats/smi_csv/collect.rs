//! What the rows say. Their values are judged as those of `nvidia-smi -q` are.

use super::columns::{COLUMNS, ERRORS, Form, REASONS};
use super::parse::{Row, Table};
use crate::evidence::{Account, Coverage, ExpectedGpus, GpuReport, IfNoGpu, Scope, ToolIndex};
use crate::formats::kernel_log::parse::time::iso;
use crate::formats::nvidia_smi::collect::queried_gpu;
use crate::formats::nvidia_smi::parse::QueryGpu;
use crate::model::{
    Basis, Error, Fact, Import, ImportKind, PciAddress, Sensors, Text, WallClock, Warning,
};

const NAME: &str = "the saved nvidia-smi CSV";

/// The bits of `clocks_event_reasons.active`, from `nvml.h`, in the order of `-q`. 0x1 is idleness.
const REASON_BITS: [(u64, &str); 8] = [
    (0x2, "Applications Clocks Setting"),
    (0x4, "SW Power Cap"),
    (0x8, "HW Slowdown"),
    (0x40, "HW Thermal Slowdown"),
    (0x80, "HW Power Brake Slowdown"),
    (0x10, "Sync Boost"),
    (0x20, "SW Thermal Slowdown"),
    (0x100, "Display Clock Setting"),
];

/// For output that is nvidia-smi's and cannot be read. It costs the rest of a ticket nothing.
pub(super) fn unusable(reason: &str) -> Account {
    Account {
        scope: Scope::Driver,
        partial: Some(Text::new(reason)),
        if_no_gpu: IfNoGpu::Refuse(Error::incomplete(reason)),
        ..Account::new(Basis::Imported, Coverage::Addressed, NAME)
    }
}

/// `2026/07/14 08:12:38.696`, to the second, as nvidia-smi's other outputs have it.
fn time(row: &Row) -> Option<WallClock> {
    let seconds = row.value("timestamp")?.split('.').next()?;
    iso(&seconds.replace('/', "-").replace(' ', "T"))
}

fn address(row: &Row) -> Option<PciAddress> {
    row.value("pci.bus_id")?.parse().ok()
}

fn index(row: &Row) -> Option<ToolIndex> {
    row.value("index")?.parse().ok()
}

pub(super) fn why_unusable(table: &Table) -> Option<&str> {
    if table.rows.is_empty() {
        return Some(
            table.shortfall.as_deref().unwrap_or("nvidia-smi's CSV has no row below its header"),
        );
    }
    let count = table.rows[0].value("count").and_then(|count| count.parse().ok());
    let may_repeat = table.is_loop || table.has("timestamp") && count != Some(table.rows.len());
    (table.rows.len() > 1 && may_repeat && !table.tells_gpus_apart()).then_some(
        "nvidia-smi's CSV does not say which GPU each sample is of; ask for `index` among its \
         columns",
    )
}

pub(super) fn account(table: &Table) -> Account {
    if let Some(reason) = why_unusable(table) {
        return unusable(reason);
    }
    let mut rows: Vec<_> = table.rows.iter().collect();
    rows.sort_by_key(|row| index(row));
    let all_have = |column| rows.iter().all(|row| row.value(column).is_some());
    let is_in_sequence = if all_have("index") {
        rows.iter().zip(0..).all(|(row, number)| index(row) == Some(ToolIndex(number)))
    } else {
        !table.is_selection && table.shortfall.is_none()
    };
    let count: Option<usize> = rows.iter().find_map(|row| row.value("count")?.parse().ok());
    let lacks_gpus = !is_in_sequence || count.is_some_and(|count| count > rows.len());
    let is_all = !lacks_gpus && !table.is_selection && table.shortfall.is_none();
    let coverage = if all_have("pci.bus_id") {
        Coverage::Addressed
    } else if is_all && !all_have("uuid") {
        Coverage::AllNumbered
    } else {
        Coverage::SomeNumbered
    };

    let mut account = Account::new(Basis::Imported, coverage, NAME);
    account.scope = Scope::Driver;
    // By its number alone, a chosen GPU cannot be found in a machine, and its faults would be lost.
    let is_placed = table.is_selection && (all_have("pci.bus_id") || all_have("uuid"));
    let some_only = (!is_all && !is_placed).then_some("nvidia-smi's CSV shows only some GPUs");
    account.partial = table.shortfall.as_deref().or(some_only).map(Text::new);
    account.expected_gpus = Some(ExpectedGpus {
        shortfall: "nvidia-smi's CSV covers",
        gpu_count: count.filter(|_| !table.is_selection).or(is_all.then_some(rows.len())),
        shows_first_gpus: is_in_sequence,
        only_names_them: false,
        is_of_query: true,
    });
    let latest = rows.iter().max_by_key(|row| time(row));
    account.time = latest.and_then(|row| time(row));
    let timestamp = latest.and_then(|row| row.value("timestamp")).map(Text::name);
    account.import = Some(Import { kind: ImportKind::SmiCsv, timestamp });
    let driver = latest.and_then(|row| row.value("driver_version").or(row.value("kmd_version")));
    account.host.nvidia_driver = Fact::imported(driver.map(Text::name));
    if rows.len() > 1 && !table.tells_gpus_apart() {
        account.warnings.push(Warning::incomplete(
            "nvidia-smi's CSV has no index, address or UUID, so each row is taken for one GPU",
        ));
    }
    for (row, position) in rows.iter().zip(0..) {
        let mut report = report(row);
        if coverage != Coverage::Addressed {
            report.record.address = None;
            report.index = index(row).or(Some(ToolIndex(position)));
        }
        account.gpus.push(report);
    }
    account
}

fn as_query(row: &Row) -> QueryGpu {
    let mut gpu = QueryGpu::default();
    for column in COLUMNS.iter().filter(|column| !column.key.is_empty()) {
        let (section, key) = (column.section, column.key);
        if let Some(failure) = row.failures.get(column.name) {
            gpu.read(section, key, failure);
        }
        let Some(value) = row.value(column.name) else { continue };
        match (column.form, section) {
            (_, ERRORS | REASONS) => {}
            (Form::Measure(unit), _) => gpu.read(section, key, &format!("{value} {unit}")),
            (_, "Link Width") => gpu.read(section, key, &format!("{value}x")),
            _ => gpu.read(section, key, value),
        }
    }
    gpu.condition.uncorrectable_errors = uncorrectable_errors(row);
    gpu.throttle = throttle_reasons(row);
    gpu
}

/// The parts overlap, and one that counts no error says nothing of the others.
fn uncorrectable_errors(row: &Row) -> Option<u64> {
    let count = |name: &str| row.value(name)?.parse::<u64>().ok();
    let part = |name| count(&format!("ecc.errors.uncorrected.volatile.{name}"));
    let whole = part("total").or_else(|| Some(part("dram")?.saturating_add(part("sram")?)));
    let parts = COLUMNS.iter().filter(|column| column.section == ERRORS);
    parts.filter_map(|column| count(column.name)).filter(|count| *count > 0).max().max(whole)
}

/// `None` unless the columns show a fault, or could have shown any.
fn throttle_reasons(row: &Row) -> Option<Vec<Text>> {
    let mask = row.value("clocks_event_reasons.active").and_then(|mask| mask.strip_prefix("0x"));
    if let Some(mask) = mask.and_then(|mask| u64::from_str_radix(mask, 16).ok()) {
        let active = REASON_BITS.iter().filter(|(bit, _)| mask & bit != 0);
        return Some(active.map(|(_, name)| Text::new(name)).collect());
    }
    let mut active = Vec::new();
    for column in COLUMNS.iter().filter(|column| column.section == REASONS) {
        active.extend((row.value(column.name) == Some("Active")).then(|| Text::new(column.key)));
    }
    // `hw_slowdown` is set with either of its two causes.
    let has = |name| row.value(&format!("clocks_event_reasons.{name}")).is_some();
    let has_hardware =
        has("hw_slowdown") || has("hw_thermal_slowdown") && has("hw_power_brake_slowdown");
    let shows_fault = active.iter().any(|reason| reason.ends_with("Slowdown"));
    (shows_fault || has_hardware && has("sw_thermal_slowdown")).then_some(active)
}

fn report(row: &Row) -> GpuReport {
    let mut report = queried_gpu(address(row), &as_query(row));
    report.record.serial = Fact::imported(row.value("serial").and_then(crate::parse::dmi::stated));
    let arch = row.value("compute_cap").map(|version| format!("sm_{}", version.replace('.', "")));
    report.record.arch = Fact::imported(arch.and_then(|arch| arch.parse().ok()));
    let Some(health) = &mut report.health else { return report };
    // A fabric whose registration failed has the state `Completed` too.
    if row.value("fabric.status").is_none() {
        health.fabric.take_if(|fabric| fabric.is_sound());
    }
    // The count is a sum of two columns.
    if row
        .value("retired_pages.single_bit_ecc.count")
        .xor(row.value("retired_pages.double_bit.count"))
        .is_some()
    {
        health.retired_pages.take_if(|count| *count == 0);
    }
    if row.failures.get("fan.speed") == Some(&"Unknown Error") {
        let reading = Text::new("Fan Speed: Unknown Error");
        health.sensors = health.sensors.take().max(Some(Sensors::Incomplete(reading)));
    }
    report
}

//! What the tables say. Their values are judged as those of `nvidia-smi -q` are.

use super::line::ERROR;
use super::parse::{Column, Row, Table};
use crate::catalog;
use crate::evidence::{Account, Coverage, ExpectedGpus, GpuReport, IfNoGpu, ProcessReport, Scope};
use crate::formats::kernel_log::parse::time::ctime;
use crate::formats::nvidia_smi::collect::queried_gpu;
use crate::formats::nvidia_smi::parse::Lack;
use crate::formats::nvidia_smi::parse::QueryGpu;
use crate::model::{
    Basis, Error, Fact, Import, ImportKind, ParseError, ProcessEvidence, Sensors, Text, Vendor,
    Warning,
};

const NAME: &str = "the saved nvidia-smi table";

pub(super) fn require_one_machine(tables: &[Table]) -> Result<(), Error> {
    for (position, table) in tables.iter().enumerate() {
        if tables[..position].iter().any(|earlier| !may_be_one_machine(earlier, table)) {
            return Err(Error::damaged(ParseError::new(
                "it holds nvidia-smi's tables of several machines; give one at a time",
            )));
        }
    }
    Ok(())
}

pub(super) fn accounts(tables: &[Table]) -> Result<Vec<Account>, Error> {
    require_one_machine(tables)?;
    let mut accounts: Vec<_> = tables.iter().map(account).collect();
    // The driver may have been changed between two of them.
    let last = accounts
        .iter()
        .filter(|account| account.host.nvidia_driver.is_known())
        .max_by_key(|account| account.time);
    let driver = last.map(|account| account.host.nvidia_driver.clone()).unwrap_or_default();
    for account in &mut accounts {
        account.host.nvidia_driver = driver.clone();
        // A table names no host and no UUID, so a later one may be of a healthy twin.
        if tables.len() > 1 && account.gpus.iter().any(shows_fault) {
            account.time = None;
        }
    }
    Ok(accounts)
}

fn shows_fault(gpu: &GpuReport) -> bool {
    gpu.health.as_ref().is_some_and(|health| {
        health.sensors > Some(Sensors::Answering) || health.uncorrectable_errors > Some(0)
    })
}

/// A job sees only some of a machine's GPUs, and a lost GPU leaves the table.
fn may_be_one_machine(a: &Table, b: &Table) -> bool {
    let mut shared = 0;
    for ours in &a.gpus {
        let Some(theirs) = b.gpus.iter().find(|gpu| gpu.address == ours.address) else { continue };
        // Newer drivers put the brand before a name.
        let [ours, theirs] = [ours, theirs].map(|gpu| model(gpu)?.rsplit("NVIDIA ").next());
        if ours.zip(theirs).is_some_and(|(ours, theirs)| ours != theirs) {
            return false;
        }
        shared += 1;
    }
    let is_all = |table: &Table| !table.is_selection && shortfall(table).is_none();
    shared == a.gpus.len().min(b.gpus.len()) || !is_all(a) || !is_all(b)
}

fn cut_name(gpu: &Row) -> Option<&str> {
    gpu.name.split_once("...").or(gpu.name.split_once('…')).map(|(start, _)| start)
}

fn model(gpu: &Row) -> Option<&str> {
    let is_name = cut_name(gpu).is_none() && !matches!(&*gpu.name, "" | "N/A" | ERROR);
    is_name.then_some(&gpu.name)
}

fn shows_first_gpus(table: &Table) -> bool {
    table.gpus.iter().zip(0..).all(|(gpu, number)| gpu.index.get() == number)
}

/// Why `table` is not all that nvidia-smi printed.
fn shortfall(table: &Table) -> Option<&'static str> {
    if table.has_gap || table.gpus.is_empty() {
        return Some("nvidia-smi's table is cut off, elided or wrapped");
    }
    if !table.has_banner {
        return Some("nvidia-smi's table lacks its first lines");
    }
    (!table.is_selection && !shows_first_gpus(table))
        .then_some("nvidia-smi's table skips the number of a GPU")
}

fn account(table: &Table) -> Account {
    let mut account = Account::new(Basis::Imported, Coverage::Addressed, NAME);
    account.scope = Scope::Driver;
    account.import =
        Some(Import { kind: ImportKind::SmiTable, timestamp: table.timestamp.clone() });
    account.time = table.timestamp.as_deref().and_then(ctime);
    account.host.nvidia_driver = Fact::imported(table.driver.clone());
    account.partial = shortfall(table).map(Text::new);
    if table.gpus.is_empty() {
        account.if_no_gpu = IfNoGpu::Refuse(Error::incomplete(
            "nvidia-smi's table is cut off or changed, so that no GPU's row can be read; ask for \
             all of it, as a file",
        ));
        return account;
    }
    let is_all = account.partial.is_none() && !table.is_selection;
    account.expected_gpus = Some(ExpectedGpus {
        shortfall: "nvidia-smi's table covers",
        gpu_count: is_all.then_some(table.gpus.len()),
        shows_first_gpus: shows_first_gpus(table),
        only_names_them: false,
        is_of_query: true,
    });
    for gpu in &table.gpus {
        account.gpus.push(report(table, gpu));
        if cut_name(gpu).is_some() {
            account.warnings.push(Warning::incomplete(format!(
                "nvidia-smi's table cuts a name to \"{:.64}\", which is not taken for a model",
                gpu.name
            )));
        }
    }
    account
}

/// The heading and the key that `-q` has for a column, and the unit that it puts after a space.
fn in_query(column: Column) -> (&'static str, &'static str, &'static str) {
    match column {
        Column::Ecc => ("Volatile", "Volatile Uncorrectable ECC", ""),
        Column::Fan => ("", "Fan Speed", "%"),
        Column::Temperature => ("Temperature", "GPU Current Temp", "C"),
        Column::Performance => ("", "Performance State", ""),
        Column::Power => ("Power Readings", "Power Draw", "W"),
        Column::PowerCap => ("Power Readings", "Power Limit", "W"),
        Column::MemoryUsed => ("FB Memory Usage", "Used", "MiB"),
        Column::MemoryTotal => ("FB Memory Usage", "Total", "MiB"),
        Column::Load => ("Utilization", "GPU", "%"),
        Column::ComputeMode => ("", "Compute Mode", ""),
        Column::MigMode => ("MIG Mode", "Current", ""),
    }
}

fn as_query(row: &Row) -> QueryGpu {
    let mut gpu = QueryGpu::default();
    if cut_name(row).is_none() {
        gpu.read("", "Product Name", &row.name);
    }
    for (column, word) in &row.cells {
        let (section, key, unit) = in_query(*column);
        let value = match word.strip_suffix(unit) {
            Some(number) if !unit.is_empty() => format!("{number} {unit}"),
            _ => word.replace("E. ", "Exclusive_"),
        };
        gpu.read(section, key, &value);
    }
    // The column has a count where ECC is on, but in MIG mode only says that it is.
    let ecc = row.cells.get(&Column::Ecc).filter(|word| *word != ERROR);
    gpu.condition.ecc_enabled = ecc.map(|word| word != "Off");
    gpu.lack = (!row.has_readings).then_some(Lack::RestOf("row"));
    gpu
}

fn report(table: &Table, row: &Row) -> GpuReport {
    let mut gpu = as_query(row);
    let devices: Vec<_> = table.mig_devices.iter().filter(|own| own.gpu == row.index).collect();
    if !devices.is_empty() || table.lists_all_mig_devices && gpu.condition.mig_enabled == Some(true)
    {
        gpu.condition.mig_devices = Some(devices.len());
    }
    // Devices share their counts, and none of them counts for the whole GPU: 0 proves nothing.
    let of_devices = devices.iter().filter_map(|device| device.uncorrectable_errors).max();
    let errors = &mut gpu.condition.uncorrectable_errors;
    *errors = of_devices.filter(|count| *count > 0).max(*errors);

    let mut report = queried_gpu(Some(row.address), &gpu);
    // The last word of a cut name may be the start of another: `A10` of `A100`.
    if let Some((whole_words, _)) = cut_name(row).and_then(|start| start.rsplit_once([' ', '-'])) {
        report.record.arch = Fact::inferred(catalog::arch_of_name(Vendor::Nvidia, whole_words));
    }
    if let Some((column, _)) = row.cells.iter().find(|(_, word)| *word == ERROR)
        && let Some(health) = &mut report.health
    {
        let (section, key, _) = in_query(*column);
        let field = if key.contains(' ') { key } else { section };
        let reading = Text::new(format!("{field}: {ERROR}"));
        health.sensors = health.sensors.take().max(Some(Sensors::Incomplete(reading)));
    }
    report.processes = table.processes.as_ref().map(|processes| {
        let own = processes.iter().filter(|process| process.gpu == row.index);
        own.map(|process| ProcessReport {
            name: process.name.as_deref().map(Text::name),
            memory: process.memory,
            ..ProcessReport::new(process.pid, ProcessEvidence::NvidiaSmi)
        })
        .collect()
    });
    report
}

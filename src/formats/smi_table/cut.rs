//! What a capture keeps of a table: the values that were read, laid out afresh.

use super::parse::{Column, Row, Table};

const BORDER: &str = "+-----+\n";

pub(super) fn written(table: &Table) -> String {
    let mut out =
        String::from(if table.is_selection { "$ nvidia-smi -i\n" } else { "$ nvidia-smi\n" });
    if let Some(timestamp) = &table.timestamp {
        out += &format!("{timestamp}\n");
    }
    if table.has_banner {
        let driver = table.driver.as_deref().unwrap_or("N/A");
        out += &format!("| NVIDIA-SMI  Driver Version: {driver} |\n");
    }
    for gpu in &table.gpus {
        out += &of_gpu(gpu);
    }
    if table.has_gap {
        out += "...\n";
    }
    out += "| MIG devices: |\n";
    for device in &table.mig_devices {
        let errors = device.uncorrectable_errors.map_or("N/A".into(), |count| count.to_string());
        out += &format!("| {} 0 0 0 | N/A | N/A {errors} |\n", device.gpu);
    }
    if !table.lists_all_mig_devices {
        out += "...\n";
    }
    out += "| Processes: |\n";
    if table.processes.as_ref().is_some_and(Vec::is_empty) {
        out += "| No running processes found |\n";
    }
    for process in table.processes.iter().flatten() {
        let name = process.name.as_deref().unwrap_or("N/A");
        let memory = process.memory.map_or("N/A".into(), |size| format!("{}MiB", size.get() >> 20));
        out += &format!("| {} N/A N/A {} C {name} {memory} |\n", process.gpu, process.pid);
    }
    out + BORDER
}

fn of_gpu(gpu: &Row) -> String {
    let cell = |column| gpu.cells.get(&column).map_or("N/A", String::as_str);
    let mut out = format!(
        "| {} {} N/A | {} N/A | {} |\n",
        gpu.index,
        gpu.name,
        gpu.address,
        cell(Column::Ecc)
    );
    out += &format!(
        "| {} {} {} {} / {} | {} / {} |",
        cell(Column::Fan),
        cell(Column::Temperature),
        cell(Column::Performance),
        cell(Column::Power),
        cell(Column::PowerCap),
        cell(Column::MemoryUsed),
        cell(Column::MemoryTotal),
    );
    // A line that was not whole stays so.
    if gpu.has_readings {
        out += &format!(" {} {} |", cell(Column::Load), cell(Column::ComputeMode));
    }
    out + &format!("\n| | | {} |\n{BORDER}", cell(Column::MigMode))
}

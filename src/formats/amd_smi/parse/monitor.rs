//! `amd-smi monitor`: a header, and a row for each device and each sample.

use super::{Output, Shortfall};
use crate::formats::paste::without_remark;

/// The name that a column has in JSON.
fn field(column: &str) -> Option<&'static str> {
    Some(match column {
        "XCP" => "xcp",
        "POWER" => "power_usage",
        "PWR_CAP" => "max_power",
        "GPU_TEMP" | "GPU_T" => "hotspot_temperature",
        "GFX_UTIL" | "GFX%" => "gfx",
        "GFX_CLOCK" | "GFX_CLK" => "gfx_clock",
        "MEM_UTIL" | "MEM%" => "mem",
        "MEM_CLOCK" | "MEM_CLK" => "mem_clock",
        "SINGLE_ECC" => "single_bit_ecc",
        "DOUBLE_ECC" => "double_bit_ecc",
        "VRAM_USED" | "VRAM_USAGE" => "vram_used",
        "VRAM_TOTAL" => "vram_total",
        _ => return None,
    })
}

fn header(line: &str) -> Option<Vec<&str>> {
    let columns: Vec<_> = line.split_whitespace().take(64).collect();
    let starts_so = matches!(columns[..], ["GPU", ..] | ["TIMESTAMP", "GPU", ..]);
    let is_own = |column: &&str| field(column).is_some();
    (starts_so && !line.contains(char::is_lowercase) && columns.iter().any(is_own))
        .then_some(columns)
}

/// The cells of a row, where `182 W`, `2.9/ 15.9 GB` and `[0 %, 0 %]` are one each.
pub(super) fn cells(line: &str) -> Vec<String> {
    let mut cells: Vec<String> = Vec::new();
    for word in line.split_whitespace().take(512) {
        let is_degrees =
            word.ends_with('C') && word.chars().rev().skip(1).all(|c| c == '?' || !c.is_ascii());
        let is_unit =
            is_degrees || ["W", "%", "MHz", "B", "KB", "MB", "GB", "Mb/s"].contains(&word);
        let goes_on = |cell: &&mut String| {
            is_unit
                || word.starts_with('/')
                || cell.ends_with('/')
                || cell.starts_with('[') && !cell.ends_with(']')
        };
        match cells.last_mut().filter(goes_on) {
            Some(cell) => *cell += &format!(" {word}"),
            None => cells.push(word.into()),
        }
    }
    cells
}

/// `283/196592 MB` as `283 MB` and `196592 MB`.
pub(super) fn part_and_whole(cell: &str) -> (String, String) {
    let cell = cell.replace("N/A", "-");
    let (part, whole) = cell.split_once('/').unwrap_or(("-", "-"));
    let unit = whole.rsplit(' ').next().unwrap_or_default();
    (format!("{} {unit}", part.trim()), whole.trim().into())
}

pub(super) fn read(output: &mut Output, text: &str) {
    let mut columns = Vec::new();
    let mut last_device = None;
    for line in text.lines().map(|line| without_remark(line).trim()) {
        if let Some(own) = header(line) {
            (columns, last_device) = (own, None);
            continue;
        }
        if columns.is_empty() || line.is_empty() || crate::formats::paste::is_elision(line) {
            continue;
        }
        let cells = cells(line);
        let cell_of = |name| cells.get(columns.iter().position(|column| *column == name)?);
        let Some(Ok(device)) = cell_of("GPU").map(|cell| cell.parse::<u16>()) else {
            columns.clear();
            continue;
        };
        if cells.len() != columns.len() {
            // What else is on a wrapped line cannot be told from the start of a row.
            if line.contains(['%', 'W', 'C', 'B', '/']) {
                output.add(device, "", "xcp", "N/A");
            }
            output.shortfall = Some(Shortfall::CutOff);
            columns.clear();
            continue;
        }
        // Some releases give each of a GPU's partitions a row under the GPU's own number.
        if last_device.replace(device) == Some(device) && cell_of("XCP").is_some_and(|id| id != "0")
        {
            continue;
        }
        for (column, cell) in columns.iter().zip(&cells) {
            let Some(name) = field(column) else { continue };
            // Its total is rounded to a tenth of a gigabyte, and is not read.
            let value = if *column == "VRAM_USAGE" { &part_and_whole(cell).0 } else { cell };
            output.add(device, "", name, value);
        }
    }
}

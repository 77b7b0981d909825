//! rocm-smi's tables with a row for each device: the one that it prints by default, and `--showhw`.

use super::condition::{Condition, celsius, megahertz, percent, performance_level, set, watts};
use super::{Card, Rocm, tables};
use crate::formats::paste::without_remark;
use crate::model::{DeviceId, ParseError, Text, hex};

/// The column whose rows have a name on the line below.
pub(crate) const MODEL: &str = "[Model:Revision]";

/// The lines of such a table that say something.
pub(crate) enum Line<'a> {
    Header(Vec<String>),
    /// Each cell with its column. There is none where the row does not fit the header.
    Row(u16, Vec<(String, String)>),
    Name(&'a str),
}

pub(crate) fn is_header(line: &str) -> bool {
    let has = |words: [&str; 2]| words.iter().all(|word| line.contains(word));
    (line.starts_with("GPU") || line.starts_with("Device"))
        && (has([" SCLK", " MCLK"]) || has([" DID", " VBIOS"]))
}

/// The cells of a line, where `NPS1, SPX, 0` and `[0x74a1 : 0x00]` are one each.
fn cells(line: &str) -> Vec<String> {
    const MOST: usize = 64;
    let mut cells: Vec<String> = Vec::new();
    for word in without_remark(line).split_whitespace().take(MOST) {
        let is_open = |cell: &&mut String| {
            cell.ends_with(',')
                || cell.starts_with('[') && !cell.ends_with(']')
                || ["RAS", "VER", "ID", "OD"].contains(&word)
        };
        match cells.last_mut().filter(is_open) {
            Some(cell) => cell.push_str(word),
            // As in `Temp (DieEdge)`.
            None if word.starts_with('(') => {}
            None => cells.push(word.into()),
        }
    }
    cells
}

pub(crate) fn lines(text: &str) -> Vec<Line<'_>> {
    let mut lines = Vec::new();
    let mut columns = Vec::new();
    let (mut has_rows, mut follows_row) = (false, false);
    for line in text.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let may_be_name = std::mem::take(&mut follows_row);
        if is_header(line) {
            (columns, has_rows) = (cells(line), false);
            lines.push(Line::Header(columns.clone()));
            continue;
        }
        if has_rows && line.starts_with(['=', '`', '$']) || line.contains("End of ROCm") {
            columns.clear();
        }
        if columns.is_empty() {
            continue;
        }
        let cells = cells(line);
        if let Some(Ok(number)) = cells.first().map(|cell| cell.parse()) {
            let fits = cells.len() == columns.len();
            // A sentence can start with a number too.
            if fits || cells.len() == 1 || cells[1].starts_with(|c: char| !c.is_lowercase()) {
                let pairs = columns.iter().cloned().zip(cells).skip(1).filter(|_| fits);
                lines.push(Line::Row(number, pairs.collect()));
                (has_rows, follows_row) = (true, fits);
            }
        } else if may_be_name && columns.iter().any(|column| column == MODEL) {
            lines.extend(whole_name(without_remark(line)).map(Line::Name));
        }
    }
    lines
}

/// The table cuts a name at 20 characters, the last of which may be a space.
fn whole_name(name: &str) -> Option<&str> {
    // What can follow the number of an Instinct is only its form, such as `OAM`.
    let is_instinct = name.trim_start_matches("AMD ").starts_with("Instinct MI");
    let is_radeon = name.trim_start_matches("AMD ").starts_with("Radeon ");
    (is_instinct && name.len() < 20 || is_radeon && name.len() < 19).then_some(name)
}

pub(super) fn read(rocm: &mut Rocm, text: &str) -> Result<(), ParseError> {
    let mut last = None;
    for line in lines(text) {
        match line {
            Line::Header(columns) => {
                rocm.has_card_numbers |= columns.iter().any(|column| column == "AvgPwr");
            }
            Line::Row(number, cells) => {
                last = Some(number);
                rocm.condition(number)?;
                if cells.is_empty() {
                    rocm.shortfall = Some("a row of its table is cut off or wrapped");
                }
                let card = rocm.cards.entry(number).or_default();
                let condition = rocm.conditions.entry(number).or_default();
                for (column, cell) in cells {
                    describe(card, condition, &column, &cell);
                }
            }
            Line::Name(name) => {
                if let Some(number) = last {
                    rocm.card(number)?.model.get_or_insert_with(|| Text::name(name));
                }
            }
        }
    }
    Ok(())
}

/// Returns whether the cell states anything.
pub(crate) fn describe(
    card: &mut Card,
    condition: &mut Condition,
    column: &str,
    cell: &str,
) -> bool {
    let readings = &mut condition.readings;
    match column {
        "Temp" => set(&mut readings.temperature, celsius(cell)),
        "Power" | "AvgPwr" => set(&mut readings.power, watts(cell)),
        "PwrCap" => set(&mut readings.power_cap, watts(cell)),
        "SCLK" => set(&mut readings.graphics.current, megahertz(cell)),
        "MCLK" => set(&mut readings.memory.current, megahertz(cell)),
        // A GPU with no fan has 0% too.
        "Fan" => set(&mut readings.fan, percent(cell).filter(|speed| speed.get() > 0)),
        "Perf" => set(&mut readings.pstate, performance_level(cell)),
        "GPU%" => set(&mut readings.busy, percent(cell)),
        // The id under `Model` is the board maker's, and so is not read.
        "IDs" | "DID" => {
            let id = cell.split(',').next().unwrap_or_default().trim_start_matches("0x");
            set(&mut card.device_id, hex(id).map(DeviceId))
        }
        "BUS" => set(&mut card.address, tables::address(cell)),
        "VBIOS" => set(&mut card.vbios, cell.starts_with("113-").then(|| Text::name(cell))),
        "PARTITIONID" => set(&mut condition.partition, cell.parse().ok()),
        "Partitions" => {
            let mut parts = cell.split(',');
            set(&mut card.memory_partition, parts.next().and_then(memory_mode))
                | set(&mut card.compute_partition, parts.next().and_then(compute_mode))
                | set(&mut condition.partition, parts.next().and_then(|id| id.parse().ok()))
        }
        _ => false,
    }
}

pub(crate) fn compute_mode(word: &str) -> Option<Text> {
    (word.len() == 3 && word.ends_with("PX")).then(|| Text::name(word))
}

pub(crate) fn memory_mode(word: &str) -> Option<Text> {
    word.strip_prefix("NPS")?.parse::<u8>().ok().map(|_| Text::name(word))
}

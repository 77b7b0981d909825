//! The tables in a text, with the last row of each GPU.

use std::collections::BTreeMap;

use super::columns::{self, Cell, Column, Form, OTHER};
use crate::formats::nvidia_smi::parse::{has_open_end, prompt};
use crate::formats::paste::{is_elision, without_remark};
use crate::model::{Error, ParseError, limits};

#[derive(Debug, Default)]
pub(super) struct Found {
    pub tables: Vec<Table>,
    pub has_rows_without_header: bool,
}

#[derive(Debug)]
pub(super) struct Table {
    /// `None` for a column that is not read.
    columns: Vec<Option<&'static Column>>,
    delimiter: u8,
    pub rows: Vec<Row>,
    /// It was asked about chosen GPUs, with `-i`.
    pub is_selection: bool,
    /// It was asked to repeat, with `-l`.
    pub is_loop: bool,
    /// Why it is not all that nvidia-smi printed.
    pub shortfall: Option<String>,
}

/// Each cell under its column's name. Those that have no value are left out.
#[derive(Debug, Default)]
pub(super) struct Row {
    pub values: BTreeMap<&'static str, String>,
    /// The driver's words in place of a value.
    pub failures: BTreeMap<&'static str, &'static str>,
}

impl Row {
    pub fn value(&self, column: &str) -> Option<&str> {
        self.values.get(column).map(String::as_str)
    }

    fn keep_faults_of(&mut self, earlier: &Self) {
        for column in columns::COLUMNS {
            let name = column.name;
            if let Some(failure) = earlier.failures.get(name) {
                self.values.remove(name);
                self.failures.insert(name, failure);
            }
            let Some(value) = earlier.value(name) else { continue };
            let count = |row: &Self| row.value(name)?.parse::<u64>().ok();
            let had_more = column.section == columns::ERRORS && count(earlier) > count(self);
            if had_more || column.form == columns::FLAG && value == "Yes" {
                self.values.insert(name, value.into());
            }
        }
    }
}

/// The columns that tell one GPU of a machine from another.
pub(super) const KEYS: [&str; 4] = ["pci.bus_id", "index", "uuid", "serial"];

pub(super) fn parse(text: &str) -> Result<Found, Error> {
    let mut found = Found::default();
    let (mut rest, mut above) = (text, "");
    while let Some(line) = rest.split_inclusive('\n').next() {
        rest = &rest[line.len()..];
        let line = line.trim();
        if let Some(mut table) = Table::headed_by(line, rest) {
            table.is_selection = prompt::selects_gpus(above);
            table.is_loop = repeats(above);
            // A script that logs each minute repeats the header.
            let goes_on = |last: &mut Table| {
                last.columns == table.columns && table.has("timestamp") && table.tells_gpus_apart()
            };
            if let Some(last) = found.tables.pop_if(goes_on) {
                table = Table { delimiter: table.delimiter, ..last };
            }
            rest = table.read_rows(rest)?;
            found.tables.push(table);
            limits::IMPORTS.check(found.tables.len())?;
        } else if is_other_header(line) {
            // Its rows would pass for those of a table with no header.
            while let Some(row) = rest.split_inclusive('\n').next().filter(|row| row.contains(','))
            {
                rest = &rest[row.len()..];
            }
        } else {
            found.has_rows_without_header |= is_bare_row(line, above);
        }
        if !line.is_empty() && !line.starts_with("```") {
            above = line;
        }
    }
    Ok(found)
}

fn repeats(command: &str) -> bool {
    let mut words = command.split_whitespace().skip_while(|word| !word.contains("nvidia-smi"));
    words.any(|word| matches!(word, "-l" | "-lms") || word.starts_with("--loop"))
}

/// Whether it heads another query, whose rows are of processes, pages or clocks.
fn is_other_header(line: &str) -> bool {
    const SIGNS: [&str; 7] = [
        "pid",
        "process_name",
        "used_gpu_memory",
        "retired_pages.address",
        "retired_pages.cause",
        "graphics",
        "memory",
    ];
    line.contains(',') && line.split(',').any(|cell| SIGNS.contains(&&*columns::name_in(cell)))
}

/// Whether `line` is all values, and one of them, or the command above, shows it to be nvidia-smi's.
fn is_bare_row(line: &str, above: &str) -> bool {
    let is_asked = above.contains("--query-gpu") && above.contains("noheader");
    if line.is_empty() || !is_asked && !line.contains(", ") {
        return false;
    }
    let (mut has_sign, mut is_all_models) = (is_asked, true);
    for cell in line.split(',').map(str::trim) {
        let fits = |form: Form| matches!(form.read(cell), Cell::Value(_));
        let is_model = fits(Form::Model) && cell.contains(' ');
        let is_sign = is_model
            || fits(Form::Address)
            || fits(Form::Uuid)
            || fits(Form::Measure("MiB")) && cell.ends_with(" MiB");
        let is_value = columns::COLUMNS
            .iter()
            .filter(|column| !matches!(column.form, Form::Words | Form::Identity))
            .any(|column| column.form.read(cell) != Cell::Misfit);
        if cell.is_empty() || !is_value {
            return false;
        }
        has_sign |= is_sign;
        is_all_models &= fits(Form::Model);
    }
    // `NVIDIA A100, NVIDIA H100` is someone's list.
    has_sign && (is_asked || !is_all_models)
}

fn unquoted(cell: &str) -> &str {
    cell.trim().trim_matches('"').trim()
}

impl Table {
    /// `below` is the text after `line`.
    fn headed_by(line: &str, below: &str) -> Option<Self> {
        const GPU_STARTS: [&str; 6] = ["GPU-", "NVIDIA ", "Tesla ", "GeForce ", "Quadro ", "GRID "];
        // A spreadsheet saves it with semicolons or tabs.
        let delimiter =
            [',', ';', '\t'].into_iter().find(|mark| line.contains(*mark)).unwrap_or(',');
        let mut columns = Vec::new();
        // Other programs' tables have columns such as `name` and `index` too.
        let mut is_telling = false;
        for cell in without_remark(line).split(delimiter).map(unquoted) {
            let name = columns::name_in(cell);
            if !name.chars().all(|c| c.is_ascii_alphanumeric() || "._".contains(c)) {
                return None;
            }
            let column = columns::named(&name);
            is_telling |=
                column.is_some() && name.contains(['.', '_']) && !cell.starts_with("gpu_");
            is_telling |= name.starts_with("ecc.errors.") || name.starts_with("pcie.link.");
            columns.push(column);
        }
        if columns.iter().all(Option::is_none) && !is_telling || is_other_header(line) {
            return None;
        }
        let first_row = below.lines().find(|row| !row.trim().is_empty()).unwrap_or_default();
        let (mut names_gpu, mut has_value) = (false, false);
        for (column, cell) in columns.iter().zip(first_row.split(delimiter).map(unquoted)) {
            let Some(column) = column.filter(|_| !cell.is_empty()) else { continue };
            if column.form != Form::Words && column.form.read(cell) != Cell::Misfit {
                has_value = true;
                names_gpu |= GPU_STARTS.iter().any(|start| cell.starts_with(start));
            }
        }
        // One word on a line, as in `--help-query-gpu`, is a header only above its value.
        let is_header = names_gpu || is_telling && (columns.len() > 1 || has_value);
        is_header.then(|| Self {
            columns,
            delimiter: delimiter as u8,
            rows: Vec::new(),
            is_selection: false,
            is_loop: false,
            shortfall: None,
        })
    }

    pub fn has(&self, name: &str) -> bool {
        self.columns.iter().flatten().any(|column| column.name == name)
    }

    /// A GeForce has no serial number.
    pub fn tells_gpus_apart(&self) -> bool {
        KEYS[..3].iter().any(|key| self.has(key))
    }

    fn falls_short(&mut self, reason: impl Into<String>) {
        self.shortfall.get_or_insert(reason.into());
    }

    /// Returns what is left of `text` after the last row.
    fn read_rows<'a>(&mut self, text: &'a str) -> Result<&'a str, Error> {
        let mut reader = csv::ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .delimiter(self.delimiter)
            .from_reader(text.as_bytes());
        let mut record = csv::StringRecord::new();
        let mut end = 0;
        while let Ok(true) = reader.read_record(&mut record) {
            let next = reader.position().byte() as usize;
            let mut cells: Vec<_> = record.iter().map(unquoted).collect();
            if let Some(last) = cells.last_mut() {
                *last = without_remark(last);
            }
            let follows_blank_line = text[end..].trim_start_matches(' ').starts_with('\n');
            if cells.iter().all(|cell| cell.is_empty()) {
                // A spreadsheet's empty row.
            } else if cells.iter().all(|cell| cell.is_empty() || is_elision(cell)) {
                self.falls_short("nvidia-smi's CSV is elided");
            } else if self.is_row(&cells, follows_blank_line) {
                self.read_row(&cells, next == text.len() && has_open_end(text))?;
            } else if !cells[0].starts_with("Unable to determine the device handle") {
                break;
            }
            end = next;
        }
        Ok(&text[end..])
    }

    /// Whether it is a row, though perhaps a damaged one, rather than the text after the table.
    fn is_row(&self, cells: &[&str], follows_blank_line: bool) -> bool {
        if cells.len() != self.columns.len() && (follows_blank_line || self.columns.len() == 1) {
            return false;
        }
        let (mut fitting, mut others) = (0, 0);
        for (column, cell) in self.columns.iter().zip(cells) {
            let Some(column) = column.filter(|_| !cell.is_empty()) else { continue };
            if columns::name_in(cell) == column.name {
                return false;
            }
            match column.form.read(cell) {
                Cell::Misfit => others += 1,
                _ => fitting += 1,
            }
        }
        let is_alike = cells.len() == self.columns.len() && cells.len() > 1;
        if is_alike { fitting > 0 || others == 0 } else { fitting > others }
    }

    fn read_row(&mut self, cells: &[&str], may_be_cut: bool) -> Result<(), Error> {
        let mut cells = cells;
        while cells.len() > self.columns.len() && cells.last() == Some(&"") {
            cells = &cells[..cells.len() - 1];
        }
        if cells.len() != self.columns.len() {
            // There is no telling which column a cell belongs to.
            self.falls_short(format!(
                "a row of nvidia-smi's CSV has {} cells, and its header {}",
                cells.len(),
                self.columns.len()
            ));
            return Ok(());
        }
        let mut row = Row::default();
        for (position, text) in cells.iter().enumerate() {
            let column = self.columns[position].unwrap_or(&OTHER);
            let is_open = may_be_cut && position + 1 == cells.len();
            match column.form.read(text) {
                Cell::Failure(words) if *column == OTHER && !words.starts_with("GPU") => {}
                Cell::Failure(words) => _ = row.failures.insert(column.name, words),
                _ if *column == OTHER => {}
                Cell::Absent if is_open && text.is_empty() => self.falls_short(CUT_OFF),
                Cell::Absent => {}
                Cell::Misfit if matches!(column.form, Form::Identity | Form::Uuid) => {
                    // People mask these before they post.
                }
                Cell::Misfit => self.falls_short(format!(
                    "nvidia-smi's CSV has \"{text:.40}\" under {}, which is not as it prints that",
                    column.name
                )),
                Cell::Value(value) => {
                    let as_above = self.rows.last().and_then(|above| above.value(column.name));
                    if is_open && !column.form.is_whole(text) && as_above != Some(value) {
                        self.falls_short(CUT_OFF);
                        // However the number went on, there were such errors.
                        if column.section != columns::ERRORS {
                            continue;
                        }
                    }
                    row.values.insert(column.name, value.into());
                }
            }
        }
        self.add(row)
    }

    /// A later sample of a GPU takes the place of the earlier one.
    fn add(&mut self, mut row: Row) -> Result<(), Error> {
        let differs = |other: &Row, column| {
            row.value(column).zip(other.value(column)).is_some_and(|(ours, theirs)| ours != theirs)
        };
        let key = KEYS[..3].iter().find(|key| row.value(key).is_some());
        let earlier = key
            .and_then(|key| self.rows.iter().position(|other| other.value(key) == row.value(key)));
        let is_another_gpu = earlier.is_some_and(|position| {
            KEYS.iter().chain(&["name"]).any(|column| differs(&self.rows[position], column))
        });
        if is_another_gpu || self.rows.first().is_some_and(|first| differs(first, "hostname")) {
            return Err(Error::damaged(ParseError::new(
                "it holds nvidia-smi's CSV of several machines; give one at a time",
            )));
        }
        match earlier {
            Some(position) => {
                // Without a time, nothing shows that it is later, or of the same machine.
                if row.value("timestamp").is_none() {
                    row.keep_faults_of(&self.rows[position]);
                }
                self.rows[position] = row;
            }
            None if self.rows.len() < limits::GPUS.max as usize => self.rows.push(row),
            // These are samples, which nothing tells from GPUs.
            None if key.is_none() => self.is_loop = true,
            None => return limits::GPUS.check(self.rows.len() + 1),
        }
        Ok(())
    }
}

const CUT_OFF: &str = "the last line of nvidia-smi's CSV has no end, so its last value may be cut";

//! The tables in a text.

use std::collections::BTreeMap;

use super::line::{ERROR, Heading, Line, MigDevice, Process, is_number, uncommented, without_mark};
use crate::evidence::ToolIndex;
use crate::formats::kernel_log::parse::time::ctime;
use crate::formats::nvidia_smi::parse::prompt;
use crate::formats::paste::is_elision;
use crate::model::{Error, PciAddress, Text, limits};

#[derive(Debug, Default)]
pub(super) struct Table {
    pub timestamp: Option<Text>,
    pub has_banner: bool,
    pub driver: Option<Text>,
    /// It was asked about chosen GPUs, with `-i`.
    pub is_selection: bool,
    pub gpus: Vec<Row>,
    /// Lines are missing among those of its GPUs.
    pub has_gap: bool,
    pub mig_devices: Vec<MigDevice>,
    /// A GPU that has none of `mig_devices` has no MIG device.
    pub lists_all_mig_devices: bool,
    /// `None` where that part is left off, or says `Not Supported`.
    pub processes: Option<Vec<Process>>,
}

/// The lines of one GPU.
#[derive(Debug)]
pub(super) struct Row {
    pub index: ToolIndex,
    /// As printed, so it may be cut short.
    pub name: String,
    pub address: PciAddress,
    /// Each holds a value of its column's form, or `ERR!`.
    pub cells: BTreeMap<Column, String>,
    /// Its second line was read, to the end.
    pub has_readings: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Column {
    Ecc,
    Fan,
    Temperature,
    Performance,
    Power,
    PowerCap,
    MemoryUsed,
    MemoryTotal,
    Load,
    ComputeMode,
    MigMode,
}

impl Column {
    fn takes(self, word: &str) -> bool {
        let is_measure = |unit| word.strip_suffix(unit).is_some_and(is_number);
        match self {
            _ if word == ERROR => true,
            Self::Ecc => is_number(word) || matches!(word, "On" | "Off"),
            Self::Fan | Self::Load => is_measure("%"),
            Self::Temperature => is_measure("C"),
            Self::Performance => word.strip_prefix('P').is_some_and(is_number),
            Self::Power | Self::PowerCap => is_measure("W"),
            Self::MemoryUsed | Self::MemoryTotal => is_measure("MiB"),
            Self::ComputeMode => {
                matches!(word, "Default" | "E. Process" | "E. Thread" | "Prohibited")
            }
            Self::MigMode => matches!(word, "Enabled" | "Disabled"),
        }
    }
}

impl Row {
    fn set(&mut self, column: Column, word: &str) {
        if column.takes(word) {
            self.cells.insert(column, word.into());
        }
    }

    /// `N/A 40C P8 10W / 70W | 2MiB / 15360MiB | 0% Default`. Returns false where it is not whole.
    fn read_readings(&mut self, cells: &[&str]) -> bool {
        let words = |cell: usize| Vec::from_iter(cells.get(cell).unwrap_or(&"").split_whitespace());
        let [fan, temperature, performance, power, "/", cap] = words(0)[..] else { return false };
        self.set(Column::Fan, fan);
        self.set(Column::Temperature, temperature);
        self.set(Column::Performance, performance);
        self.set(Column::Power, power);
        self.set(Column::PowerCap, cap);
        match words(1)[..] {
            [used, "/", total] => {
                self.set(Column::MemoryUsed, used);
                self.set(Column::MemoryTotal, total);
            }
            [ERROR] => self.set(Column::MemoryTotal, ERROR),
            // Such as `Insufficient Permissions`, in a container that has one MIG device.
            _ => {}
        }
        let [load, mode @ ..] = &words(2)[..] else { return false };
        self.set(Column::Load, load);
        self.set(Column::ComputeMode, &mode.join(" "));
        true
    }
}

/// Where in a table the last of its lines was.
#[derive(Clone, Copy, Default, PartialEq)]
enum Place {
    #[default]
    AboveGpus,
    InGpu,
    BelowGpu,
    InMigDevices {
        has_gap: bool,
    },
    InProcesses,
}

#[derive(Default)]
struct Reader<'a> {
    tables: Vec<Table>,
    place: Place,
    /// The last two lines of text that were no table's: perhaps the command, and the time.
    above: [&'a str; 2],
    /// Whether the line before this one was a table's.
    is_within: bool,
}

pub(super) fn tables(text: &str) -> Result<Vec<Table>, Error> {
    let mut reader = Reader::default();
    for line in text.lines() {
        reader.read(line);
        limits::IMPORTS.check(reader.tables.len())?;
        limits::GPUS.check(reader.tables.last().map_or(0, |table| table.gpus.len()))?;
    }
    reader.end_gpu(false);
    Ok(reader.tables)
}

impl<'a> Reader<'a> {
    fn read(&mut self, text: &'a str) {
        if is_elision(text.trim().trim_matches('|')) {
            return self.read_elision();
        }
        let line = Line::of(text);
        self.is_within = !matches!(line, Line::Foreign);
        match line {
            Line::Foreign if text.trim().is_empty() || text.trim().starts_with("```") => {}
            Line::Foreign => self.above = [self.above[1], uncommented(text)],
            Line::Banner(driver) => {
                self.begin_table(Table { has_banner: true, driver, ..Table::default() })
            }
            Line::Border => self.end_gpu(true),
            Line::MigHeading => {
                self.end_gpu(false);
                self.place = Place::InMigDevices { has_gap: false };
            }
            Line::ProcessHeading => {
                self.end_gpu(false);
                if let (Place::InMigDevices { has_gap }, Some(table)) =
                    (self.place, self.tables.last_mut())
                {
                    table.lists_all_mig_devices |= !has_gap;
                }
                self.place = Place::InProcesses;
            }
            Line::Cells(cells) => match Heading::of(&cells) {
                Some(heading) => self.begin_gpu(heading),
                None => self.read_cells(&cells),
            },
        }
    }

    fn read_elision(&mut self) {
        let Some(table) = self.tables.last_mut() else { return };
        match self.place {
            Place::InMigDevices { .. } => self.place = Place::InMigDevices { has_gap: true },
            Place::InGpu => self.end_gpu(false),
            // Further down, it stands for the processes, or is someone's prose.
            Place::BelowGpu => table.has_gap |= self.is_within,
            // The numbers of the GPUs show whether any of them is among these lines.
            Place::AboveGpus | Place::InProcesses => {}
        }
    }

    fn begin_table(&mut self, mut table: Table) {
        self.end_gpu(false);
        let above = std::mem::take(&mut self.above);
        let words: Vec<_> = above[1].split_whitespace().collect();
        if words.len() == 5 && words[0].len() == 3 && ctime(above[1]).is_some() {
            table.timestamp = Some(Text::name(&words.join(" ")));
        }
        let command = if table.timestamp.is_some() { above[0] } else { above[1] };
        table.is_selection = prompt::selects_gpus(command);
        self.tables.push(table);
        self.place = Place::AboveGpus;
    }

    fn begin_gpu(&mut self, Heading { index, name, address, ecc }: Heading<'_>) {
        self.end_gpu(false);
        let goes_on = matches!(self.place, Place::AboveGpus | Place::BelowGpu)
            && self.tables.last().is_some_and(|table| {
                table.gpus.iter().all(|gpu| gpu.index != index && gpu.address != address)
            });
        if !goes_on {
            self.begin_table(Table::default());
        }
        let Some(table) = self.tables.last_mut() else { return };
        let mut row = Row { index, name, address, cells: BTreeMap::new(), has_readings: false };
        row.set(Column::Ecc, ecc.unwrap_or_default());
        table.has_gap |= ecc.is_none();
        table.gpus.push(row);
        self.place = Place::InGpu;
    }

    fn end_gpu(&mut self, has_border: bool) {
        let (Place::InGpu, Some(table)) = (self.place, self.tables.last_mut()) else { return };
        table.has_gap |= !has_border || table.gpus.last().is_some_and(|gpu| !gpu.has_readings);
        self.place = Place::BelowGpu;
    }

    fn read_cells(&mut self, cells: &[&str]) {
        let Some(table) = self.tables.last_mut() else { return };
        let first = cells.first().copied().unwrap_or_default();
        match (self.place, table.gpus.last_mut()) {
            (Place::InGpu, Some(gpu)) if first.is_empty() => {
                gpu.set(Column::MigMode, without_mark(cells.get(2).unwrap_or(&"")))
            }
            (Place::InGpu, Some(gpu)) if !gpu.has_readings => {
                gpu.has_readings = gpu.read_readings(cells)
            }
            // These readings are of a GPU whose first line is gone.
            (Place::InGpu, _) => self.end_gpu(false),
            (Place::BelowGpu, _) => {
                let is_readings = first.contains(" / ") || first.contains(ERROR);
                // Wrappers such as nvidia-htop put rows of their own here, with a pid second.
                let is_heading = matches!(
                    first.split_whitespace().collect::<Vec<_>>()[..],
                    [index, name, ..] if is_number(index) && !is_number(name) && name != "N/A"
                );
                table.has_gap |= is_readings || is_heading || cells.is_empty();
            }
            (Place::InMigDevices { .. }, _) => {
                table.lists_all_mig_devices |= first.starts_with("No MIG devices");
                table.mig_devices.extend(MigDevice::of(cells));
            }
            (Place::InProcesses, _) if first.starts_with("No running") => {
                table.processes.get_or_insert_default();
            }
            (Place::InProcesses, _) => {
                if let Some(process) = Process::of(cells) {
                    table.processes.get_or_insert_default().push(process);
                }
            }
            (Place::AboveGpus, _) => {}
        }
    }
}

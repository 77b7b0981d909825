//! The entries of `dmidecode` that name the machine and its slots.

use std::fmt;

use crate::formats::paste::is_elision;
use crate::model::limits;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Table {
    Firmware,
    System,
    Board,
    Slot,
}

/// dmidecode 3.7 renamed the first.
const TITLES: [(&str, Table); 5] = [
    ("BIOS Information", Table::Firmware),
    ("Platform Firmware Information", Table::Firmware),
    ("System Information", Table::System),
    ("Base Board Information", Table::Board),
    ("System Slot Information", Table::Slot),
];

impl Table {
    fn keys(self) -> &'static [&'static str] {
        match self {
            Self::Firmware => &["Vendor", "Version"],
            Self::System | Self::Board => &["Manufacturer", "Product Name"],
            Self::Slot => &["Designation", "Bus Address"],
        }
    }
}

/// It prints as dmidecode prints it, with only the fields that are read.
pub(super) struct Entry<'a> {
    pub table: Table,
    title: &'static str,
    fields: Vec<(&'a str, &'a str)>,
}

impl<'a> Entry<'a> {
    pub fn value(&self, key: &str) -> Option<&'a str> {
        self.fields.iter().find(|(own, _)| *own == key).map(|(_, value)| *value)
    }
}

impl fmt::Display for Entry<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.title)?;
        self.fields.iter().try_for_each(|(key, value)| writeln!(f, "\t{key}: {value}"))
    }
}

pub(super) fn entries(text: &str) -> Vec<Entry<'_>> {
    let mut entries: Vec<Entry<'_>> = Vec::new();
    let mut is_open = false;
    for line in text.lines().map(str::trim).filter(|line| !line.is_empty()) {
        if let Some(&(title, table)) = TITLES.iter().find(|(title, _)| *title == line) {
            is_open = limits::FUNCTIONS.allows(entries.len());
            entries.extend(is_open.then(|| Entry { table, title, fields: Vec::new() }));
            continue;
        }
        let Some(entry) = entries.last_mut().filter(|_| is_open) else { continue };
        let (key, value) = line.split_once(':').unwrap_or_default();
        if entry.table.keys().contains(&key) && entry.value(key).is_none() {
            entry.fields.push((key, value.trim()));
        }
        // People write such titles too, but dmidecode's first field follows at once.
        is_open = entry.value(entry.table.keys()[0]).is_some()
            && !line.starts_with("Handle 0x")
            && !is_elision(line);
    }
    entries.retain(|entry| entry.value(entry.table.keys()[0]).is_some());
    entries
}

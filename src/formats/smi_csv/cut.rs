//! What a capture keeps of the CSV: the columns that are read, and the last row of each GPU.

use super::collect::why_unusable;
use super::columns::{COLUMNS, Form};
use super::parse::{self, Table};

/// `stand_in` gives what is kept of a UUID, a serial number or a host's name.
pub(super) fn cut(text: &str, stand_in: &mut dyn FnMut(&str) -> String) -> String {
    let tables = parse::parse(text).unwrap_or_default().tables;
    // The capture remembers why the others were of no use.
    let usable = tables.iter().filter(|table| why_unusable(table).is_none());
    usable.map(|table| written(table, stand_in)).collect()
}

fn written(table: &Table, stand_in: &mut dyn FnMut(&str) -> String) -> String {
    // The driver's version makes any header known for nvidia-smi's.
    let is_kept = |name| table.has(name) || matches!(name, "driver_version" | "other");
    let columns: Vec<_> = COLUMNS.iter().filter(|column| is_kept(column.name)).collect();
    let mut out = csv::WriterBuilder::new().flexible(true).from_writer(Vec::new());
    let mut write = |cells: Vec<String>| {
        // Writing to memory cannot fail.
        let _ = out.write_record(cells);
    };
    write(vec![format!("$ nvidia-smi{}", if table.is_selection { " -i" } else { "" })]);
    write(columns.iter().map(|column| column.name.into()).collect());
    for row in &table.rows {
        let mut cells = Vec::new();
        for column in &columns {
            cells.push(match row.value(column.name) {
                Some(value) if matches!(column.form, Form::Uuid | Form::Identity) => {
                    stand_in(value)
                }
                Some(value) => value.into(),
                None => format!("[{}]", row.failures.get(column.name).unwrap_or(&"N/A")),
            });
        }
        write(cells);
    }
    if table.shortfall.is_some() {
        write(vec!["...".into()]);
    }
    String::from_utf8_lossy(&out.into_inner().unwrap_or_default()).into_owned() + "\n"
}

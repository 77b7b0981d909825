//! The table that plain `nvidia-smi` prints, in drivers 340 to 610.

mod collect;
mod cut;
mod line;
mod parse;

use super::format::{Format, Spot};
use crate::evidence::Account;
use crate::model::{Error, ImportKind};
use crate::redact::Redactor;

#[derive(Debug)]
pub(super) struct SmiTable;

impl Format for SmiTable {
    fn kind(&self) -> ImportKind {
        ImportKind::SmiTable
    }

    fn spots(&self) -> &'static [Spot] {
        &[Spot::Text]
    }

    fn read(&self, text: &str) -> Result<Vec<Account>, Error> {
        collect::accounts(&parse::tables(text)?)
    }

    fn require_one_machine(&self, texts: &[&str]) -> Result<(), Error> {
        let mut tables = Vec::new();
        for text in texts {
            tables.extend(parse::tables(text)?);
        }
        collect::require_one_machine(&tables)
    }

    fn cut(&self, text: &str, processes: bool) -> String {
        let mut tables = parse::tables(text).unwrap_or_default();
        if !processes {
            tables.iter_mut().for_each(|table| table.processes = None);
        }
        tables.iter().map(cut::written).collect()
    }

    /// Only the names of processes tell of anyone.
    fn redact(&self, text: &str, redactor: &mut Redactor) -> String {
        let mut tables = parse::tables(text).unwrap_or_default();
        for process in tables.iter_mut().flat_map(|table| table.processes.iter_mut().flatten()) {
            process.name = process.name.as_ref().map(|name| redactor.process(name));
        }
        tables.iter().map(cut::written).collect()
    }
}

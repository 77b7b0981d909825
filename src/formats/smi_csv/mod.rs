//! `nvidia-smi --query-gpu=… --format=csv`, with or without units.

mod collect;
mod columns;
mod cut;
mod parse;

use super::format::{Format, Spot};
use crate::evidence::Account;
use crate::model::{Error, ImportKind};
use crate::redact::Redactor;

#[derive(Debug)]
pub(super) struct SmiCsv;

impl Format for SmiCsv {
    fn kind(&self) -> ImportKind {
        ImportKind::SmiCsv
    }

    fn spots(&self) -> &'static [Spot] {
        &[Spot::Text]
    }

    fn read(&self, text: &str) -> Result<Vec<Account>, Error> {
        let found = parse::parse(text)?;
        let mut accounts: Vec<_> = found.tables.iter().map(collect::account).collect();
        if found.has_rows_without_header {
            accounts.push(collect::unusable(
                "nvidia-smi's CSV needs its header line, as nvidia-smi prints it, to name the \
                 columns; ask for `--format=csv` without `noheader`",
            ));
        }
        Ok(accounts)
    }

    fn cut(&self, text: &str, _processes: bool) -> String {
        cut::cut(text, &mut str::to_owned)
    }

    fn redact(&self, text: &str, redactor: &mut Redactor) -> String {
        cut::cut(text, &mut |identity| redactor.serial(identity))
    }
}

//! `amd-smi`: its table, and `list`, `static`, `metric`, `monitor`, `process` and `bad-pages`, as
//! text or JSON. Its topology tables are laid out as rocm-smi's are, and are read with those.

mod collect;
mod cut;
mod parse;

use super::format::{Format, Spot};
use crate::evidence::Account;
use crate::model::{Error, ImportKind};
use crate::redact::Redactor;

#[derive(Debug)]
pub(super) struct AmdSmi;

impl Format for AmdSmi {
    fn kind(&self) -> ImportKind {
        ImportKind::AmdSmi
    }

    fn spots(&self) -> &'static [Spot] {
        &[Spot::Text]
    }

    fn read(&self, text: &str) -> Result<Vec<Account>, Error> {
        collect::accounts(&parse::parse(text).map_err(Error::damaged)?)
    }

    fn cut(&self, text: &str, processes: bool) -> String {
        cut::rewrite(text, processes, None)
    }

    fn redact(&self, text: &str, redactor: &mut Redactor) -> String {
        cut::rewrite(text, true, Some(redactor))
    }

    fn program(&self) -> Option<&'static str> {
        Some("amd-smi")
    }
}

//! `rocm-smi`, `amd-smi` and `rocminfo`.

pub(crate) mod collect;
mod cut;
pub(crate) mod parse;

use super::format::{Format, Spot};
use crate::evidence::Account;
use crate::model::{Error, ImportKind};
use crate::redact::Redactor;

#[derive(Debug)]
pub(super) struct RocmTools;

impl Format for RocmTools {
    fn kind(&self) -> ImportKind {
        ImportKind::Rocm
    }

    fn spots(&self) -> &'static [Spot] {
        &[Spot::GpuTables]
    }

    fn read(&self, text: &str) -> Result<Vec<Account>, Error> {
        Ok(parse::parse_any(text)
            .map_err(Error::damaged)?
            .map(collect::accounts)
            .unwrap_or_default())
    }

    fn cut(&self, text: &str, _processes: bool) -> String {
        cut::rewrite(text, None)
    }

    fn redact(&self, text: &str, redactor: &mut Redactor) -> String {
        cut::rewrite(text, Some(redactor))
    }
}

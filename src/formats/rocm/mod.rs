//! `rocm-smi`, `rocminfo`, and `amd-smi topology` and `xgmi`.

pub(crate) mod collect;
mod cut;
mod devices;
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
        parse::parse_any(text).map_err(Error::damaged)?.map_or(Ok(Vec::new()), collect::accounts)
    }

    fn has_gpu_tables(&self, text: &str) -> bool {
        ["between two GPUs", "Bandwidth =", " TABLE:"].iter().any(|title| text.contains(title))
    }

    fn cut(&self, text: &str, _processes: bool) -> String {
        cut::rewrite(text, None)
    }

    fn redact(&self, text: &str, redactor: &mut Redactor) -> String {
        cut::rewrite(text, Some(redactor))
    }
}

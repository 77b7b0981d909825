//! The reports of PyTorch's and vLLM's `collect_env.py`, and of SGLang's `check_env.py`.
//!
//! The output of `lscpu`, `nvidia-smi topo -m` or `rocm-smi` within one is read by its own format.

mod collect;
mod cut;
mod parse;
mod variables;

use super::format::{Format, Spot};
use crate::evidence::Account;
use crate::model::{Error, ImportKind};
use crate::redact::Redactor;

#[derive(Debug)]
pub(super) struct CollectEnv;

impl Format for CollectEnv {
    fn kind(&self) -> ImportKind {
        ImportKind::CollectEnv
    }

    fn spots(&self) -> &'static [Spot] {
        &[Spot::Text]
    }

    fn read(&self, text: &str) -> Result<Vec<Account>, Error> {
        collect::accounts(&parse::reports(text)?)
    }

    fn cut(&self, text: &str, _processes: bool) -> String {
        cut::cut(text, None)
    }

    fn redact(&self, text: &str, redactor: &mut Redactor) -> String {
        cut::cut(text, Some(redactor))
    }
}

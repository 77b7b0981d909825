//! `lspci`, in any of its forms.

mod collect;
mod cut;
mod parse;

use std::borrow::Cow;

use super::format::{Format, Spot};
use crate::evidence::Account;
use crate::model::{Error, ImportKind};
use crate::redact::Redactor;

#[derive(Debug)]
pub(super) struct LspciText;

impl Format for LspciText {
    fn kind(&self) -> ImportKind {
        ImportKind::Lspci
    }

    fn spots(&self) -> &'static [Spot] {
        &[Spot::Text]
    }

    fn read(&self, text: &str) -> Result<Vec<Account>, Error> {
        Ok(Vec::from_iter(parse::parse(text).map_err(Error::damaged)?.map(collect::account)))
    }

    fn cut(&self, text: &str, _processes: bool) -> String {
        cut::cut(text)
    }

    fn redact(&self, text: &str, redactor: &mut Redactor) -> String {
        cut::redact(text, redactor)
    }

    fn without_cut_line<'a>(&self, text: &'a str) -> Cow<'a, str> {
        parse::with_cut_marked(text)
    }

    /// To anyone else, lspci shows neither capabilities nor more than 64 bytes.
    fn is_privileged(&self, text: &str) -> bool {
        text.contains("Capabilities: [") || text.contains("\n40: ")
    }

    fn program(&self) -> Option<&'static str> {
        Some("lspci")
    }
}

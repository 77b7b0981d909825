//! `ibstat`.

mod cut;
mod parse;

use std::borrow::Cow;

use super::format::{Format, Spot, beside_gpus};
use crate::evidence::Account;
use crate::model::{Error, ImportKind, Text};
use crate::redact::Redactor;

#[derive(Debug)]
pub(super) struct Ibstat;

impl Format for Ibstat {
    fn kind(&self) -> ImportKind {
        ImportKind::Ibstat
    }

    fn spots(&self) -> &'static [Spot] {
        &[Spot::Text]
    }

    fn read(&self, text: &str) -> Result<Vec<Account>, Error> {
        let nics = parse::parse(text);
        if nics.is_empty() {
            return Ok(Vec::new());
        }
        Ok(vec![Account {
            nics: Some(nics.into_iter().map(Into::into).collect()),
            partial: parse::shortfall(text).map(Text::new),
            ..beside_gpus("the saved ibstat output")
        }])
    }

    fn cut(&self, text: &str, _processes: bool) -> String {
        cut::cut(text, None)
    }

    fn redact(&self, text: &str, redactor: &mut Redactor) -> String {
        cut::cut(text, Some(redactor))
    }

    fn without_cut_line<'a>(&self, text: &'a str) -> Cow<'a, str> {
        parse::without_cut_line(text).into()
    }

    fn program(&self) -> Option<&'static str> {
        Some("ibstat")
    }
}

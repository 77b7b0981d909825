//! hwloc's XML.

mod collect;
mod cut;
mod parse;

use super::format::{Format, Spot};
use super::xml;
use crate::evidence::Account;
use crate::model::{Error, ImportKind};
use crate::redact::Redactor;

const ROOT: &str = "topology";

fn root(text: &str) -> &str {
    xml::root(text, ROOT).unwrap_or(text)
}

#[derive(Debug)]
pub(super) struct HwlocXml;

impl Format for HwlocXml {
    fn kind(&self) -> ImportKind {
        ImportKind::Hwloc
    }

    fn spots(&self) -> &'static [Spot] {
        &[Spot::Xml(ROOT)]
    }

    fn read(&self, text: &str) -> Result<Vec<Account>, Error> {
        Ok(vec![collect::account(parse::parse(root(text)).map_err(Error::damaged)?)])
    }

    fn cut(&self, text: &str, _processes: bool) -> String {
        cut::cut(root(text))
    }

    fn redact(&self, text: &str, redactor: &mut Redactor) -> String {
        cut::redact(root(text), redactor)
    }

    fn can_show_faults(&self) -> bool {
        false
    }
}

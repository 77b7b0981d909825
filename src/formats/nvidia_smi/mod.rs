//! `nvidia-smi`: `topo`, `nvlink`, `-L`, `pmon`, `-q` as text or XML, and its failures.

pub(crate) mod collect;
mod cut;
pub(crate) mod parse;
#[cfg(feature = "listings")]
mod xml;

use super::format::{Format, Spot};
use crate::evidence::Account;
use crate::model::{Error, ImportKind, ParseError, Warning};
use crate::redact::Redactor;
use cut::Keep;
use parse::Output;

#[derive(Debug)]
pub(super) struct NvidiaSmi;

impl Format for NvidiaSmi {
    /// One text can hold any of its commands, so each account has its own kind.
    fn kind(&self) -> ImportKind {
        ImportKind::Query
    }

    fn spots(&self) -> &'static [Spot] {
        &[
            Spot::GpuTables,
            #[cfg(feature = "listings")]
            Spot::Xml(xml::ROOT),
        ]
    }

    fn read(&self, text: &str) -> Result<Vec<Account>, Error> {
        Ok(outputs(text).map_err(Error::damaged)?.iter().map(collect::account).collect())
    }

    fn cut(&self, text: &str, processes: bool) -> String {
        rewrite(text, &mut Keep { processes, redactor: None })
    }

    fn redact(&self, text: &str, redactor: &mut Redactor) -> String {
        // Any processes that are left were asked for.
        rewrite(text, &mut Keep { processes: true, redactor: Some(redactor) })
    }

    fn warning_without_processes(&self, text: &str) -> Option<Warning> {
        let outputs = parse::outputs(text).ok()?;
        outputs.iter().any(|output| matches!(output, Output::Pmon(_))).then(without_pmon)
    }

    fn program(&self) -> Option<&'static str> {
        Some("nvidia-smi")
    }
}

pub(crate) fn without_pmon() -> Warning {
    Warning::incomplete("saved pmon output is left out, since processes were not asked for")
}

fn outputs(text: &str) -> Result<Vec<Output>, ParseError> {
    #[cfg(feature = "listings")]
    if let Some(root) = super::xml::root(text, xml::ROOT) {
        return xml::parse(root);
    }
    parse::outputs(text)
}

fn rewrite(text: &str, keep: &mut Keep<'_>) -> String {
    #[cfg(feature = "listings")]
    if let Some(root) = super::xml::root(text, xml::ROOT) {
        return xml::cut(root, keep);
    }
    cut::cut(text, keep)
}

//! `nvidia-bug-report.log`. Its commands are read by their own formats, and its quoted files here.

mod collect;
mod cut;
mod parse;
mod processors;

use super::format::{Bundle, Format, Spot};
use crate::evidence::Account;
use crate::model::{Error, ImportKind};
use crate::redact::Redactor;

#[derive(Debug)]
pub(super) struct BugReport;

impl Format for BugReport {
    fn kind(&self) -> ImportKind {
        ImportKind::ReportFiles
    }

    fn spots(&self) -> &'static [Spot] {
        &[Spot::Bundle(Bundle {
            kind: "bug-report",
            name: "a bug report",
            begins_in: parse::is_report,
            splitter: || Box::new(parse::Report::default()),
        })]
    }

    fn read(&self, text: &str) -> Result<Vec<Account>, Error> {
        Ok(Vec::from_iter(collect::of_files(&parse::files(text))))
    }

    fn cut(&self, text: &str, _processes: bool) -> String {
        cut::cut_files(text)
    }

    fn redact(&self, text: &str, redactor: &mut Redactor) -> String {
        cut::redact_files(text, redactor)
    }
}

//! Text that is too long to hold: a bug report or a kernel log, with any other output around it.

use super::{Saved, damaged, recognise};
use crate::model::{Error, ErrorKind, ImportKind, Input, InputStatus, limits};
use crate::parse::kernel_log::Digest;
use crate::parse::listings::bug_report::{self, Report, Section};
use crate::parse::paste::{self, Prefixes};

/// The lines that are not plainly the kernel's are searched for other output this much at a time.
const BATCH: usize = 4 << 20;

/// Whether `block`, which is a part of some text, shows that to be a bug report or to hold a log.
pub(super) fn is_streamed(block: &str) -> bool {
    paste::clean(block).is_ok_and(|text| bug_report::is_report(&text) || recognise::has_log(&text))
}

pub(super) fn read(blocks: impl Iterator<Item = Result<String, Error>>) -> Result<Saved, Error> {
    let mut prefixes = None;
    let mut report = None;
    let mut outside = Outside::default();
    let mut size = 0u64;
    for block in blocks {
        let block = block?;
        size += block.len() as u64;
        limits::LOG_SIZE.check(size)?;
        let block = paste::plain(block);
        let prefixes = match &prefixes {
            Some(prefixes) => prefixes,
            None => {
                report = bug_report::is_report(&block).then(Report::default);
                prefixes.insert(Prefixes::of(&block).map_err(damaged)?)
            }
        };
        for line in block.split_inclusive('\n') {
            let line = prefixes.strip(line).map_err(damaged)?;
            let is_taken = match &mut report {
                Some(report) => report.push(line)?,
                None => false,
            };
            if !is_taken {
                outside.push(line)?;
            }
        }
    }
    let mut saved = report.map(of_report).transpose()?.unwrap_or_default();
    saved.append(outside.finish()?)?;
    Ok(saved)
}

fn of_report(report: Report) -> Result<Saved, Error> {
    let mut whole = Input::read("bug-report");
    if !report.has_ended() {
        whole.mark_partial("it is cut off before its last line");
    }
    let mut saved = Saved::default();
    for Section { kind, text } in report.finish()? {
        let mut section = Saved::of_clean_section(kind, &text);
        for input in section.inputs.iter().filter(|input| input.may_hide_faults) {
            whole.mark_partial(&match (input.status, &input.reason) {
                (InputStatus::Partial, Some(reason)) => format!("in its {kind} section, {reason}"),
                _ => format!("its {kind} section is left out"),
            });
        }
        section.inputs.retain(|input| input.status == InputStatus::Unread);
        saved.append(section)?;
    }
    if saved.is_empty() {
        return Err(Error::new(
            ErrorKind::Damaged,
            "it is a bug report that is cut off, or has no section that can be read",
        ));
    }
    saved.inputs.insert(0, whole);
    Ok(saved.bundled())
}

/// The text that is no part of a bug report.
#[derive(Default)]
struct Outside {
    log: Digest,
    has_log: bool,
    /// The latest lines, until they have shown a log.
    recent: String,
    /// The lines that may be another tool's.
    batch: String,
    saved: Saved,
}

impl Outside {
    fn push(&mut self, line: &str) -> Result<(), Error> {
        const SAMPLE: usize = 64 << 10;
        self.log.push(line.trim_end_matches('\n'));
        if !self.has_log {
            self.recent += line;
            if self.recent.len() > SAMPLE {
                self.has_log = recognise::has_log(&std::mem::take(&mut self.recent));
            }
        }
        if !paste::has_kernel_stamp(line) {
            self.batch += line;
        }
        if self.batch.len() > BATCH {
            self.read_batch()?;
        }
        Ok(())
    }

    fn read_batch(&mut self) -> Result<(), Error> {
        let mut saved = Saved::default();
        // Damaged output beside a log costs only itself.
        if let Err(error) = recognise::add_tools(&mut saved, &std::mem::take(&mut self.batch)) {
            saved.inputs.push(Input::unread(error));
        }
        self.saved.append(saved)
    }

    fn finish(mut self) -> Result<Saved, Error> {
        self.read_batch()?;
        if self.has_log || recognise::has_log(&self.recent) {
            let log = self.log.finish();
            recognise::add_listing(&mut self.saved, ImportKind::KernelLog, &log)?;
        }
        Ok(self.saved.accounted())
    }
}

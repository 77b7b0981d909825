//! Reading a text whole, or in blocks where it is a log or a bundle and may be too long to hold.

use super::format::{Bundle, Format, Log, LogDigest, Section, Splitter, Spot};
use super::paste::{self, Prefixes};
use super::{Saved, recognise};
use crate::model::{Error, ErrorKind, Input, InputStatus, Reason, limits};

/// The lines that are not plainly the kernel's are searched for other output this much at a time.
const BATCH: usize = 4 << 20;

fn bundle_in(text: &str) -> Option<&'static Bundle> {
    recognise::spots().find_map(|(_, spot)| match spot {
        Spot::Bundle(bundle) if (bundle.begins_in)(text) => Some(bundle),
        _ => None,
    })
}

/// Every output in `text`, told apart by content. It is empty where `text` is something else.
pub(crate) fn read(text: &str) -> Result<Saved, Error> {
    let text = paste::clean(text).map_err(Error::damaged)?;
    if bundle_in(&text).is_some() {
        return read_blocks(std::iter::once(Ok(text)), None);
    }
    let mut saved = Saved::default();
    recognise::add(&mut saved, &text)?;
    Ok(saved.accounted())
}

/// Whether `block`, which is a part of some text, shows that to be a bundle or to hold a log.
pub(crate) fn is_streamed(block: &str) -> bool {
    let Ok(text) = paste::clean(block) else { return false };
    bundle_in(&text).is_some() || recognise::logs().any(|(_, log)| (log.is_in)(&text))
}

/// As [`read`], for text that [is streamed](is_streamed). Each block ends with a line. A `size`
/// that is known beforehand lets a text that is too long be refused unread.
pub(crate) fn read_blocks(
    blocks: impl Iterator<Item = Result<String, Error>>,
    size: Option<u64>,
) -> Result<Saved, Error> {
    let check = |size| limits::LOG_SIZE.check(size).map_err(|error| error.because(Reason::LongLog));
    check(size.unwrap_or(0))?;
    let mut prefixes = None;
    let mut bundle = None;
    let mut outside = Outside::new();
    let mut size = 0;
    for block in blocks {
        let block = block?;
        size += block.len() as u64;
        check(size)?;
        let block = paste::plain(block);
        let prefixes = match &prefixes {
            Some(prefixes) => prefixes,
            None => {
                bundle = bundle_in(&block).map(|bundle| (bundle, (bundle.splitter)()));
                prefixes.insert(Prefixes::of(&block).map_err(Error::damaged)?)
            }
        };
        for line in block.split_inclusive('\n') {
            let line = prefixes.strip(line).map_err(Error::damaged)?;
            let is_taken = match &mut bundle {
                Some((_, splitter)) => splitter.push(line)?,
                None => false,
            };
            if !is_taken {
                outside.push(line)?;
            }
        }
    }
    let mut saved = match bundle {
        Some((bundle, splitter)) => of_bundle(bundle, splitter)?,
        None => Saved::default(),
    };
    saved.append(outside.finish()?)?;
    Ok(saved)
}

fn of_bundle(bundle: &Bundle, splitter: Box<dyn Splitter>) -> Result<Saved, Error> {
    let mut whole = Input::read(bundle.kind);
    if !splitter.has_ended() {
        whole.mark_partial("it is cut off before its last line");
    }
    let mut saved = Saved::default();
    for Section { kind, text } in splitter.finish()? {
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
            format!("it is {} that is cut off, or has no section that can be read", bundle.name),
        ));
    }
    saved.inputs.insert(0, whole);
    Ok(saved.bundled())
}

/// A log that the text may turn out to hold.
struct OpenLog {
    format: &'static dyn Format,
    spot: &'static Log,
    digest: Box<dyn LogDigest>,
    is_shown: bool,
}

/// The text that is no part of a bundle.
struct Outside {
    logs: Vec<OpenLog>,
    /// The latest lines, until they have shown every log.
    recent: String,
    /// The lines that may be another tool's.
    batch: String,
    saved: Saved,
}

impl Outside {
    fn new() -> Self {
        let mut logs = Vec::new();
        for (format, spot) in recognise::logs() {
            logs.push(OpenLog { format, spot, digest: (spot.digest)(), is_shown: false });
        }
        Self { logs, recent: String::new(), batch: String::new(), saved: Saved::default() }
    }

    fn push(&mut self, line: &str) -> Result<(), Error> {
        const SAMPLE: usize = 64 << 10;
        for log in &mut self.logs {
            log.digest.push(line.trim_end_matches('\n'));
        }
        if self.logs.iter().any(|log| !log.is_shown) {
            self.recent += line;
        }
        if self.recent.len() > SAMPLE {
            self.look_for_logs();
        }
        if !paste::has_kernel_stamp(line) {
            self.batch += line;
        }
        if self.batch.len() > BATCH {
            self.read_batch()?;
        }
        Ok(())
    }

    fn look_for_logs(&mut self) {
        let recent = std::mem::take(&mut self.recent);
        for log in &mut self.logs {
            log.is_shown = log.is_shown || (log.spot.is_in)(&recent);
        }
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
        self.look_for_logs();
        for log in self.logs.into_iter().filter(|log| log.is_shown) {
            self.saved.add(log.format, &log.digest.finish())?;
        }
        Ok(self.saved.accounted())
    }
}

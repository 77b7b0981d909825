//! Reading a text whole, or in blocks where it is a log or a bundle and may be too long to hold.

use super::Saved;
use super::format::{Bundle, Format, Log, LogDigest, Section, Splitter};
use super::hosts::{self, Part, Sorter};
use super::paste::{self, Prefixes};
use super::recognise::{self, bundle_in};
use crate::model::{Error, ErrorKind, Input, InputStatus, Reason, limits};

/// The lines that are not plainly the kernel's are searched for other output this much at a time.
const BATCH: usize = 4 << 20;

fn has_job_log(text: &str) -> bool {
    recognise::job_logs().any(|(_, log)| (log.is_in)(text))
}

/// Every output in `text`, told apart by content. It is empty where `text` is something else.
pub(crate) fn read(text: &str) -> Result<Saved, Error> {
    let plain = paste::plain(text);
    if let Some(saved) = read_headed(&plain)? {
        return Ok(saved);
    }
    read_labelled(text, &plain)
}

/// The hosts whose names head their output. `None` where such headings are something else's.
fn read_headed(plain: &str) -> Result<Option<Saved>, Error> {
    let headed = paste::by_heading(plain)?;
    if headed.is_empty() || bundle_in(plain).is_some() {
        return Ok(None);
    }
    let mut parts = Vec::new();
    for paste::Headed { hosts, text } in headed {
        let saved = read_labelled(&text, &text);
        let mut senders: Vec<_> = hosts.into_iter().map(Some).collect();
        if senders.is_empty() {
            senders.push(None);
        }
        parts.extend(senders.into_iter().map(|sender| Part { sender, saved: saved.clone() }));
    }
    if !parts.iter().any(|part| part.sender.is_some() && part.has_output()) {
        return Ok(None);
    }
    hosts::of_labelled(parts).map(Some)
}

/// `plain` is `text`, made [plain](paste::plain).
fn read_labelled(text: &str, plain: &str) -> Result<Saved, Error> {
    let prefixes = Prefixes::of(plain);
    let is_of_several = prefixes.are_several_in(plain);
    if !is_of_several && (!has_job_log(plain) || bundle_in(plain).is_some()) {
        return read_one_host(text);
    }
    let own = prefixes.sender().filter(|_| !is_of_several);
    let mut sorter = Sorter::new(&prefixes);
    for line in plain.split_inclusive('\n').map(|line| prefixes.split(line)) {
        if !sorter.take_log(&line) {
            sorter.hold(line.sender.as_deref().or(own), line.text)?;
        }
    }
    sorter.finish(None)
}

/// The same, for text that must be one host's, and is not searched for a job's log.
pub(super) fn read_one_host(text: &str) -> Result<Saved, Error> {
    let text = paste::clean(text).map_err(Error::damaged)?;
    if bundle_in(&text).is_some() {
        let mut stream = Stream::beginning_with(&text);
        text.split_inclusive('\n').try_for_each(|line| stream.push(line))?;
        return stream.finish();
    }
    let mut saved = Saved::default();
    recognise::add(&mut saved, &text)?;
    Ok(saved.accounted())
}

/// Whether `block`, which is a part of some text, shows that to be a bundle, to hold a log, or to
/// be of several hosts.
pub(crate) fn is_streamed(block: &str) -> bool {
    let plain = paste::plain(block);
    if has_job_log(&plain) || Prefixes::of(&plain).are_several_in(&plain) {
        return true;
    }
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
    let mut size = 0;
    let mut blocks = blocks.map(|block| {
        let block = block?;
        size += block.len() as u64;
        check(size).map(|()| paste::plain(block))
    });
    let first = blocks.next().transpose()?.unwrap_or_default();
    let prefixes = Prefixes::of(&first);
    // Only one host's lines can be read as they come. Those of others are held.
    let mut stream = (!prefixes.are_several_in(&first)).then(|| Stream::beginning_with(&first));
    let is_bundle = stream.as_ref().is_some_and(|stream| stream.bundle.is_some());
    let mut sorter = Sorter::new(&prefixes);
    for block in std::iter::once(Ok(first)).chain(blocks) {
        for line in block?.split_inclusive('\n').map(|line| prefixes.split(line)) {
            if !is_bundle && sorter.take_log(&line) {
                continue;
            }
            match &mut stream {
                Some(stream) if !line.is_of_another => stream.push(line.text)?,
                _ => sorter.hold(line.sender.as_deref(), line.text)?,
            }
        }
    }
    let sender = prefixes.sender().map(String::from);
    sorter.finish(stream.map(|stream| Part { sender, saved: stream.finish() }))
}

struct OpenBundle {
    bundle: &'static Bundle,
    splitter: Box<dyn Splitter>,
}

/// One host's text, read line by line.
struct Stream {
    bundle: Option<OpenBundle>,
    outside: Outside,
}

impl Stream {
    fn beginning_with(text: &str) -> Self {
        let bundle =
            bundle_in(text).map(|bundle| OpenBundle { bundle, splitter: (bundle.splitter)() });
        Self { bundle, outside: Outside::new() }
    }

    fn push(&mut self, line: &str) -> Result<(), Error> {
        let is_taken = match &mut self.bundle {
            Some(open) => open.splitter.push(line)?,
            None => false,
        };
        if is_taken { Ok(()) } else { self.outside.push(line) }
    }

    fn finish(self) -> Result<Saved, Error> {
        let mut saved = match self.bundle {
            Some(OpenBundle { bundle, splitter }) => of_bundle(bundle, splitter)?,
            None => Saved::default(),
        };
        saved.append(self.outside.finish()?)?;
        Ok(saved)
    }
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

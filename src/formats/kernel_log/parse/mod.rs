//! The faults in a kernel log: `/dev/kmsg`, or the text of dmesg, the journal or syslog.
//!
//! `line` and `json` take off what surrounds a message, and `messages` makes an entry of each that
//! matters. `order` sorts the entries by time, and `cure` says which faults still stand.

mod aer;
mod amdgpu;
mod cure;
mod entry;
mod hosts;
mod json;
mod line;
mod messages;
mod mlx5;
mod nvidia;
mod order;
mod parts;
mod pci;
mod recognise;
mod stored;
pub(crate) mod time;

pub(crate) use recognise::is_log;

use std::collections::BTreeSet;

use crate::model::{KernelLog, LogGap, Stamp, Vendor};
use entry::{Entry, Sign};
use hosts::Hosts;
use line::Line;
use messages::Messages;
use order::Timeline;
use parts::Parts;

/// Words that people grep a log for. A line with none of them shows that it was not filtered.
const FILTER_WORDS: [&str; 12] =
    ["nvrm", "xid", "nvidia", "nvlink", "gpu", "drm", "kfd", "mlx", "aer", "pcie", "error", "fail"];

/// What dmesg and journalctl print in place of a log that they may not read.
const REFUSALS: [&str; 3] = [
    "dmesg: read kernel buffer failed",
    "No journal files were opened due to insufficient permissions",
    "You are currently not seeing messages from other users and the system",
];

/// Takes a log line by line, and keeps a bounded text that reads to the same result as the whole.
///
/// That text holds only the drivers' own words for faults and cures, with their times, and for
/// which GPU is where.
#[derive(Default)]
pub(crate) struct Digest {
    records: json::Records,
    messages: Messages,
    timeline: Timeline,
    hosts: Hosts,
    parts: Parts,
    /// Whether the last line with a clock time stated its zone.
    is_in_utc: bool,
    boot_id: Option<String>,
    covers: BTreeSet<Vendor>,
    gap: Option<LogGap>,
}

impl Digest {
    pub fn of(text: &str) -> Self {
        let mut digest = Self::default();
        text.lines().for_each(|line| digest.push(line));
        digest.parts.forget_cut_serial(text.rsplit('\n').next().unwrap_or_default());
        if text.rsplit('\n').next().is_some_and(may_start_a_fault) {
            digest.gap = Some(LogGap::Cut);
        }
        digest
    }

    pub fn push(&mut self, line: &str) {
        let line = line.trim_end();
        if self.push_stored(line).is_some() {
            return;
        }
        if let Some(records) = self.records.read(line) {
            return records.into_iter().for_each(|record| self.push_record(record));
        }
        // The first release kept a log as NVIDIA's faults and these marks.
        if line == "-- Reboot --" {
            self.covers.insert(Vendor::Nvidia);
        }
        self.push_line(Line::read(line, self.timeline.clock), false);
    }

    fn push_stored(&mut self, line: &str) -> Option<()> {
        if let Some(vendors) = stored::covers(line) {
            self.covers.extend(vendors);
        } else if let Some(gap) = stored::gap(line) {
            self.gap = Some(gap);
        } else if line == stored::IN_UTC {
            self.is_in_utc = true;
        } else {
            let stored::StoredLine { message, count, stamp } = stored::line(line)?;
            let mut add = |entry| self.timeline.add(Entry { count, ..entry });
            self.messages.read(message, stamp, &mut add);
            self.messages.finish().for_each(add);
        }
        Some(())
    }

    fn push_record(&mut self, record: json::Record) {
        if record.is_kernel == Some(false) {
            return;
        }
        let mut line = Line::read(&record.message, self.timeline.clock);
        line.is_in_utc |= line.stamp.clock.is_none();
        line.stamp = Stamp {
            clock: line.stamp.clock.or(record.stamp.clock),
            uptime: line.stamp.uptime.or(record.stamp.uptime),
        };
        line.host = line.host.or(record.host.as_deref());
        line.proof = line.proof.or(record.is_kernel.map(|_| line::Proof::Tag));
        let before = std::mem::replace(&mut self.boot_id, record.boot_id);
        let has_new_boot_id = before.is_some() && self.boot_id.is_some() && before != self.boot_id;
        self.push_line(line, has_new_boot_id);
    }

    fn push_line(&mut self, line: Line<'_>, has_new_boot_id: bool) {
        let message = line.message;
        if line.is_mention() && !is_about_the_log(message) {
            return;
        }
        let is_boot = messages::is_boot(message);
        let stamp = self.timeline.advance(line.stamp, is_boot, has_new_boot_id);
        if line.stamp.clock.is_some() {
            self.is_in_utc = line.is_in_utc;
        }
        self.hosts.note_line(line.host, stamp);
        if is_boot {
            self.parts.note_boot(stamp.clock);
        }
        self.parts.read(message, stamp.clock);
        self.messages.read(message, stamp, |entry| {
            self.hosts.note_sign(entry.sign);
            self.timeline.add(entry);
        });
        if line.proof.is_some() {
            self.note_coverage(message);
        } else if is_elision(message) {
            self.gap = Some(LogGap::Elided);
        } else if REFUSALS.iter().any(|refusal| message.contains(refusal)) {
            self.gap = Some(LogGap::Refused);
        }
        if nvidia::is_cut(message) {
            self.gap = Some(LogGap::Cut);
        }
    }

    fn note_coverage(&mut self, message: &str) {
        const ALL: [Vendor; 2] = [Vendor::Nvidia, Vendor::Amd];
        if self.covers.len() == ALL.len() || message.is_empty() {
            return;
        }
        let message = message.to_ascii_lowercase();
        if message.contains("nvrm") || message.contains("xid") {
            self.covers.insert(Vendor::Nvidia);
        } else if message.contains("amdgpu") {
            self.covers.insert(Vendor::Amd);
        } else if !FILTER_WORDS.iter().any(|word| message.contains(word)) {
            self.covers.extend(ALL);
        }
    }

    /// Notes that the rest of the log was not read.
    pub fn break_off(&mut self) {
        self.gap = Some(LogGap::Elided);
    }

    /// The entries, oldest first.
    fn take_entries(&mut self) -> Vec<Entry> {
        if self.records.is_cut() {
            self.gap = Some(LogGap::Cut);
        }
        if let Some(record) = self.records.finish() {
            self.push_record(record);
        }
        self.messages.finish().for_each(|entry| self.timeline.add(entry));
        if self.timeline.has_overflowed {
            self.gap = Some(LogGap::TooManyFaults);
        }
        if self.timeline.is_order_in_doubt() {
            self.gap = Some(LogGap::ClockFell);
        }
        std::mem::take(&mut self.timeline).finish()
    }

    /// For a log that is known to be one machine's, whatever names that has had.
    pub fn finish_as_one_host(mut self) -> String {
        self.hosts = Hosts::default();
        self.finish()
    }

    pub fn finish(mut self) -> String {
        let entries = self.take_entries();
        if self.hosts.are_several() {
            return stored::write(&[], &BTreeSet::new(), Some(LogGap::SeveralHosts));
        }
        let mut text = stored::write(&entries, &self.covers, self.gap);
        if self.is_in_utc && !entries.is_empty() {
            text.extend([stored::IN_UTC, "\n"]);
        }
        text + &self.parts.lines()
    }
}

/// Whether a last line that has no end may be the start of a fault. People also save whole logs
/// without the last line end, so that alone is no sign of a cut.
fn may_start_a_fault(text: &str) -> bool {
    const STARTS: [&str; 6] = ["NVRM", "nvidia", "amdgpu", "mlx5_core", "pcieport", "[drm:amdgpu"];
    let line = Line::read(text, None);
    let message = line.message;
    if message.is_empty() {
        return line.proof.is_some();
    }
    let mut messages = Messages::default();
    let mut is_understood = false;
    messages.read(message, line.stamp, |_| is_understood = true);
    if is_understood
        || message.strip_suffix(['.', '!']).is_some_and(|it| it.ends_with(char::is_alphabetic))
    {
        return false;
    }
    STARTS.iter().any(|start| start.starts_with(message) || message.starts_with(start))
        || message.starts_with('[') && !message.contains(']')
}

/// Whether `message` tells of a restart, or of lines that are missing.
fn is_about_the_log(message: &str) -> bool {
    is_elision(message)
        || messages::is_boot(message)
        || REFUSALS.iter().any(|refusal| message.contains(refusal))
}

/// A person's mark for lines left out. The kernel starts some lines of its own with dots.
fn is_elision(line: &str) -> bool {
    const MARKS: [&str; 7] = ["[...", "[…", "(...", "<snip", "[snip", "[truncated", "<truncated"];
    const WORDS: [&str; 4] = ["omitted", "truncated", "snip", "lines"];
    match line.strip_prefix("...").or(line.strip_prefix('…')) {
        Some(rest) => rest.is_empty() || WORDS.iter().any(|word| rest.contains(word)),
        None => MARKS.iter().any(|mark| line.starts_with(mark)),
    }
}

pub(crate) fn events(text: &str) -> KernelLog {
    // By way of the stored form, so that a capture cannot answer otherwise.
    let mut digest = Digest::of(&Digest::of(text).finish());
    let entries = digest.take_entries();
    let last_boot = entries.iter().rfind(|entry| entry.sign == Sign::Boot);
    KernelLog {
        shows_boot: last_boot.is_some(),
        last_boot: last_boot.and_then(|boot| boot.stamp.clock),
        events: cure::events(entries, digest.is_in_utc),
        parts: digest.parts.finish(),
        covers: digest.covers,
        gap: digest.gap,
        unread: None,
    }
}

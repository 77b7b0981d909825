//! Output that is of several hosts, or that says which host it is of.
//!
//! A launcher labels each line with its host or task, and a job's log names its hosts itself.
//! Which of them is the machine in question is settled only once every input has been read.

use std::collections::{BTreeMap, BTreeSet};

use super::format::{Format, HostLog, JobDigest};
use super::paste::{Labelled, Prefixes};
use super::{Saved, recognise, stream};
use crate::model::{Error, ErrorKind, Input, Remedy, join, limits};

/// A message names no more hosts than this.
const NAMED: usize = 4;

/// What stands for the name of the host whose output has none, among hosts that are named.
pub(crate) const UNLABELLED: &str = "unlabelled";

/// What to say where one machine is asked for.
pub(crate) fn refusal<'a>(names: impl ExactSizeIterator<Item = &'a str>) -> Error {
    let more = match names.len().saturating_sub(NAMED) {
        0 => String::new(),
        count => format!(" and {count} more"),
    };
    let names = join(names.take(NAMED).map(|name| format!("{name:.64}")), ", ");
    Error::several_machines(format!("it holds the output of several hosts or tasks: {names}{more}"))
        .remedied_by(Remedy::SplitHosts)
}

#[derive(Debug, Clone)]
struct LogText {
    format: &'static dyn Format,
    text: String,
}

/// All that is known to be of one host or task.
#[derive(Debug, Clone, Default)]
pub(crate) struct HostOutput {
    pub(super) saved: Saved,
    /// They stay text, since each rank can have a file of its own and all are one log.
    logs: Vec<LogText>,
    /// Why its lines could not be read.
    refusal: Option<Error>,
}

/// By name. The name is empty for a log whose lines have lost theirs.
pub(crate) type Hosts = BTreeMap<String, HostOutput>;

impl HostOutput {
    pub(crate) fn append(&mut self, other: Self) -> Result<(), Error> {
        for log in other.logs {
            match self.logs.iter_mut().find(|own| own.format.kind() == log.format.kind()) {
                Some(own) => own.text += &log.text,
                None => self.logs.push(log),
            }
        }
        self.refusal = self.refusal.take().or(other.refusal);
        self.saved.append(other.saved)
    }

    pub(super) fn retained(&self) -> usize {
        self.saved.retained() + self.logs.iter().map(|log| log.text.len()).sum::<usize>()
    }

    /// Whether it is all a job's log, so that to lose it hides no fault of a machine.
    pub(crate) fn is_only_a_log(&self) -> bool {
        self.saved.is_empty() && self.refusal.is_none()
    }

    pub(crate) fn read(&self) -> Result<Saved, Error> {
        let mut saved = self.saved.clone();
        for log in &self.logs {
            saved.add(log.format, &log.text)?;
        }
        match &self.refusal {
            Some(refusal) if saved.is_empty() => return Err(refusal.clone()),
            Some(refusal) => saved.inputs.push(Input::unread(refusal)),
            None => {}
        }
        Ok(saved)
    }

    fn of_log(format: &'static dyn Format, log: &HostLog) -> Self {
        let mut input = Input::read(format.kind());
        if let Some(reason) = &log.partial {
            input.mark_partial(reason);
        }
        let mut saved = Saved::default();
        saved.inputs.push(if format.can_show_faults() { input } else { input.harmless() });
        Self { saved, logs: vec![LogText { format, text: log.text.clone() }], refusal: None }
    }

    fn of_part(part: Result<Saved, Error>) -> Self {
        let nothing = || Error::new(ErrorKind::UnknownFormat, "its lines hold no tool's output");
        match part {
            Ok(saved) if !saved.is_empty() => Self { saved, ..Self::default() },
            Ok(_) => Self { refusal: Some(nothing()), ..Self::default() },
            Err(error) => Self { refusal: Some(error), ..Self::default() },
        }
    }
}

struct OpenLog {
    format: &'static dyn Format,
    digest: Box<dyn JobDigest>,
}

/// What one host or task printed, or the lines that have no label.
pub(super) struct Part {
    pub sender: Option<String>,
    pub saved: Result<Saved, Error>,
}

impl Part {
    /// Whether a format was found in it, though perhaps damaged.
    pub fn has_output(&self) -> bool {
        match &self.saved {
            Ok(saved) => !saved.is_empty(),
            Err(error) => error.kind() != ErrorKind::UnknownFormat,
        }
    }
}

/// Sorts the lines of one text by who printed them.
pub(super) struct Sorter {
    logs: Vec<OpenLog>,
    has_log: bool,
    held: BTreeMap<Option<String>, String>,
    held_size: usize,
    /// Some of a job's own output was not searched for other tools'.
    has_overflowed: bool,
    /// See [`Prefixes::name_services`].
    is_of_services: bool,
}

impl Sorter {
    pub fn new(prefixes: &Prefixes) -> Self {
        let open =
            |(format, log): (_, &super::format::JobLog)| OpenLog { format, digest: (log.digest)() };
        let logs = recognise::job_logs().map(open).collect();
        Self {
            logs,
            has_log: false,
            held: BTreeMap::new(),
            held_size: 0,
            has_overflowed: false,
            is_of_services: prefixes.name_services(),
        }
    }

    /// Returns false for a line that is no job's log.
    pub fn take_log(&mut self, line: &Labelled<'_>) -> bool {
        let sender = line.sender.as_deref();
        let is_taken = self.logs.iter_mut().any(|log| log.digest.push(line.text, sender));
        self.has_log |= is_taken;
        is_taken
    }

    /// Keeps a line until all of its sender's can be read together.
    pub fn hold(&mut self, sender: Option<&str>, line: &str) -> Result<(), Error> {
        if self.has_log && !limits::TEXT_SIZE.allows(self.held_size + line.len()) {
            self.has_overflowed = true;
            return Ok(());
        }
        self.held_size += line.len();
        self.held.entry(sender.map(String::from)).or_default().push_str(line);
        limits::RETAINED.check(self.held_size)?;
        limits::TASKS.check(self.held.len())
    }

    /// `streamed` is the part that was read as it came, and not held.
    pub fn finish(self, streamed: Option<Part>) -> Result<Saved, Error> {
        let mut parts = Vec::from_iter(streamed);
        for (sender, text) in self.held {
            parts.push(Part { sender, saved: stream::read_one_host(&text) });
        }
        let mut saved = Saved::default();
        let mut hosts_of_senders = BTreeMap::<String, Vec<String>>::new();
        for OpenLog { format, digest } in self.logs {
            for log in digest.finish() {
                saved.add_host(&log.host, HostOutput::of_log(format, &log))?;
                for sender in log.senders {
                    hosts_of_senders.entry(sender).or_default().push(log.host.clone());
                }
            }
        }
        if saved.hosts.is_empty() {
            if self.is_of_services {
                leave_out_other_services(&mut parts);
            }
            return of_labelled(parts);
        }
        if self.has_overflowed {
            let reason = format!("the job's own output is {}", limits::TEXT_SIZE);
            saved.inputs.push(Input::unread(reason).harmless());
        }
        add_beside_log(&mut saved, parts, &hosts_of_senders)?;
        Ok(saved)
    }
}

/// A database beside the trainer is no host. A second trainer is, whatever it printed.
fn leave_out_other_services(parts: &mut Vec<Part>) {
    let service = |part: &Part| Some(part.sender.as_ref()?.replace(char::is_numeric, ""));
    let is_silent = |part: &Part| part.saved.as_ref().is_ok_and(Saved::is_empty);
    let with_output: BTreeSet<_> =
        parts.iter().filter(|part| !is_silent(part)).map(service).collect();
    parts.retain(|part| with_output.contains(&service(part)));
}

/// A host whose lines cannot be read stays one of them, so that a fleet does not lose it.
pub(super) fn of_labelled(mut parts: Vec<Part>) -> Result<Saved, Error> {
    // Only a tool's output shows that the labels are of machines.
    if !parts.iter().any(Part::has_output) {
        return parts
            .into_iter()
            .find_map(|part| part.saved.err())
            .map_or(Ok(Saved::default()), Err);
    }
    if parts.len() <= 1 {
        return parts.pop().map_or(Ok(Saved::default()), |part| part.saved);
    }
    let mut saved = Saved::default();
    for part in parts {
        let output = HostOutput::of_part(part.saved);
        match part.sender {
            Some(sender) => saved.add_host(&sender, output)?,
            // A prompt, or the launcher's own remarks.
            None if output.saved.is_empty() => {}
            None => saved.add_host(UNLABELLED, output)?,
        }
    }
    Ok(saved)
}

/// Adds the other tools' output that a job printed, where it is plain which host's it is.
fn add_beside_log(
    saved: &mut Saved,
    parts: Vec<Part>,
    hosts_of_senders: &BTreeMap<String, Vec<String>>,
) -> Result<(), Error> {
    let sole_host = saved.hosts.keys().next().filter(|_| saved.hosts.len() == 1).cloned();
    let sender_count = parts.iter().filter(|part| part.sender.is_some()).count();
    // Most of what a job prints is no tool's.
    for Part { sender, saved: part } in parts.into_iter().filter(Part::has_output) {
        let logged = sender.as_ref().and_then(|sender| hosts_of_senders.get(sender));
        let host = match (logged.map(Vec::as_slice), sender) {
            (Some([host]), _) => Some(host.clone()),
            (None, Some(sender)) if sender_count > 1 => Some(sender),
            _ => sole_host.clone(),
        };
        match host {
            Some(host) => saved.add_host(&host, HostOutput::of_part(part))?,
            None => saved.inputs.push(Input::unread(
                "beside the log of several hosts is output that does not say which host's it is",
            )),
        }
    }
    Ok(())
}

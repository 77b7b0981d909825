//! The faults in the text of `dmesg` or `journalctl -k`.

use std::collections::BTreeMap;

use crate::model::{AerSeverity, EventKind, KernelEvent, PciAddress, limits};

/// What one line means here.
#[cfg_attr(not(feature = "archive"), allow(dead_code))]
pub(crate) enum Line<'a> {
    /// A boot, or a load of NVIDIA's driver: what came before has been reset.
    Restart,
    /// `message` starts at the driver's name, after any time and host name.
    Fault {
        address: PciAddress,
        kind: EventKind,
        message: &'a str,
    },
    Other,
}

/// Reads lines in order, since a boot can show only as an uptime that falls.
#[derive(Default)]
pub(crate) struct Lines {
    uptime: f64,
}

/// The `[ 1234.567890]` near the start of a line.
fn uptime(line: &str) -> Option<f64> {
    // syslog puts a date and a host name first, and no more.
    const LONGEST_PREFIX: usize = 80;
    let (prefix, rest) = line.split_once('[')?;
    let (stamp, _) = rest.split_once(']')?;
    if prefix.len() >= LONGEST_PREFIX || !stamp.contains('.') {
        return None;
    }
    stamp.trim().parse().ok()
}

impl Lines {
    /// Whether a restart came before `line`, and what the line itself is.
    pub fn read<'a>(&mut self, line: &'a str) -> (bool, Line<'a>) {
        // Lines of different CPUs can be a little out of order.
        const SLACK: f64 = 60.0;
        let mut restarted = false;
        if let Some(now) = uptime(line) {
            restarted = now + SLACK < self.uptime;
            self.uptime = now;
        }
        let is_restart = ["NVRM: loading NVIDIA", "Linux version ", "-- Boot ", "-- Reboot"]
            .iter()
            .any(|sign| line.contains(sign));
        (restarted, if is_restart { Line::Restart } else { fault(line).unwrap_or(Line::Other) })
    }
}

/// The first address in `text`. That of an Xid has no function.
fn first_address(text: &str) -> Option<PciAddress> {
    for word in text.split([' ', '(', ')']) {
        let word = word.trim_start_matches("PCI:").trim_end_matches([':', '.', ',']);
        // The length tells an address from a time of day.
        if word.matches(':').count() == 2
            && word.len() >= "0000:00:00".len()
            && let Ok(address) = word.parse()
        {
            return Some(address);
        }
    }
    None
}

fn starting_at<'a>(line: &'a str, marker: &str) -> Option<&'a str> {
    Some(&line[line.find(marker)?..])
}

fn fault(line: &str) -> Option<Line<'_>> {
    let (message, kind) = if let Some(message) = starting_at(line, "SXid (") {
        (message, switch_event(message)?)
    } else if let Some(message) = starting_at(line, "NVRM: Xid (") {
        let number = event_number(message)?;
        (message, EventKind::Xid { number, is_fatal: stated_fatality(number, message) })
    } else if let Some(message) = starting_at(line, "NVRM: ") {
        (message, driver_event(message)?)
    } else if let Some((before, after)) = line.split_once("PCIe Bus Error: severity=") {
        let reporter = before.split(' ').rfind(|word| first_address(word).is_some())?;
        (starting_at(line, reporter)?, EventKind::Aer(aer_severity(after)))
    } else {
        let message = starting_at(line, "mlx5_core ")?;
        if !message.contains("health compromised")
            && !message.contains("unrecoverable hardware error")
        {
            return None;
        }
        (message, EventKind::NicFailure)
    };
    Some(Line::Fault { address: first_address(message)?, kind, message })
}

/// The 79 of `Xid (PCI:0000:3b:00): 79, ...`.
fn event_number(message: &str) -> Option<u32> {
    let (_, rest) = message.split_once("): ")?;
    rest.split([',', ' ']).next()?.parse().ok()
}

fn switch_event(message: &str) -> Option<EventKind> {
    let is_fatal = message.contains(", Fatal");
    // One event has further lines of data, with no severity.
    if !is_fatal && !message.contains("Non-fatal") {
        return None;
    }
    Some(EventKind::Sxid { number: event_number(message)?, is_fatal })
}

fn driver_event(message: &str) -> Option<EventKind> {
    // One wording puts "fallen off the bus" on a line of its own, after "… installed in this system has".
    let is_first_of_two = message.contains("The NVIDIA GPU")
        && !message.contains("is not supported")
        && message.ends_with("has");
    if message.contains("fallen off the bus") || is_first_of_two {
        return Some(EventKind::FellOffBus);
    }
    message.contains("RmInitAdapter failed").then_some(EventKind::FailedToStart)
}

fn aer_severity(text: &str) -> AerSeverity {
    let stated = text.split(',').next().unwrap_or_default();
    if stated.starts_with("Correct") {
        AerSeverity::Correctable
    } else if stated.contains("Non-Fatal") {
        AerSeverity::NonFatal
    } else {
        AerSeverity::Fatal
    }
}

/// Xids 144 to 150 say how bad they are, and 154 what must now be done.
fn stated_fatality(number: u32, message: &str) -> Option<bool> {
    match number {
        144..=150 if message.contains("Nonfatal") => Some(false),
        144..=150 => message.contains("Fatal").then_some(true),
        154 => Some(!message.trim_end().ends_with("(None)")),
        _ => None,
    }
}

/// Whether it starts as a line of `dmesg`, `dmesg -T` or the journal does.
fn is_stamped(line: &str) -> bool {
    if line.contains(" kernel: ") {
        return true;
    }
    let has_clock_time =
        line.get(..32).is_some_and(|start| start.matches(':').count() >= 2 && start.contains("] "));
    line.trim_start().starts_with('[') && (uptime(line).is_some() || has_clock_time)
}

/// Whether `text` is a kernel log, though it may show no fault.
pub(crate) fn is_log(text: &str) -> bool {
    let sample: Vec<_> = text.lines().filter(|line| !line.trim().is_empty()).take(50).collect();
    let stamped = sample.iter().filter(|line| is_stamped(line)).count();
    if stamped * 2 > sample.len() {
        return true;
    }
    // People also paste a few lines with no stamps.
    let has_sign = ["NVRM: ", "SXid (", "PCIe Bus Error"].iter().any(|sign| text.contains(sign));
    has_sign && text.lines().any(|line| fault(line).is_some())
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Occurrence {
    address: PciAddress,
    kind: EventKind,
}

pub(crate) fn events(text: &str) -> Vec<KernelEvent> {
    let mut lines = Lines::default();
    let mut past = BTreeMap::<Occurrence, u64>::new();
    let mut present = BTreeMap::<Occurrence, u64>::new();
    for line in text.lines() {
        let (restarted, line) = lines.read(line);
        if restarted || matches!(line, Line::Restart) {
            for (occurrence, count) in std::mem::take(&mut present) {
                *past.entry(occurrence).or_default() += count;
            }
        }
        if let Line::Fault { address, kind, .. } = line
            && limits::WARNINGS.allows(past.len() + present.len())
        {
            *present.entry(Occurrence { address, kind }).or_default() += 1;
        }
    }
    let mut events = Vec::new();
    for (counts, is_past) in [(past, true), (present, false)] {
        for (Occurrence { address, kind }, count) in counts {
            events.push(KernelEvent { address, kind, is_past, count });
        }
    }
    events
}

/// Takes a log line by line, and keeps text that reads to the same result as the whole.
#[derive(Default)]
#[allow(dead_code)]
pub(crate) struct Digest {
    lines: Lines,
    kept: String,
}

#[allow(dead_code)]
impl Digest {
    pub fn push(&mut self, line: &str) {
        let (restarted, line) = self.lines.read(line);
        if (restarted || matches!(line, Line::Restart)) && !self.kept.ends_with("-- Reboot --\n") {
            self.kept += "-- Reboot --\n";
        }
        if let Line::Fault { message, .. } = line {
            self.kept += message;
            self.kept.push('\n');
        }
    }

    pub fn finish(self) -> String {
        self.kept
    }
}

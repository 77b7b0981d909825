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
    let (_, rest) = line.split_once('[').filter(|(before, _)| before.len() < 80)?;
    rest.split_once(']')
        .map(|(inside, _)| inside.trim())
        .filter(|inside| inside.contains('.'))?
        .parse()
        .ok()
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
    let words = text
        .split([' ', '(', ')'])
        .map(|word| word.trim_start_matches("PCI:").trim_end_matches([':', '.', ',']));
    words
        .filter(|word| word.matches(':').count() == 2 && word.len() >= 10)
        .find_map(|word| word.parse().ok())
}

fn fault(line: &str) -> Option<Line<'_>> {
    let number =
        |message: &str| message.split_once("): ")?.1.split([',', ' ']).next()?.parse().ok();
    let from = |marker: &str| line.find(marker).map(|start| &line[start..]);
    let (message, kind) = if let Some(message) = from("SXid (") {
        // One event has further lines of data, with no severity.
        let is_fatal = message.contains(", Fatal");
        (
            message,
            EventKind::Sxid {
                number: number(message).filter(|_| is_fatal || message.contains("Non-fatal"))?,
                is_fatal,
            },
        )
    } else if let Some(message) = from("NVRM: Xid (") {
        let number = number(message)?;
        (message, EventKind::Xid { number, is_fatal: stated_fatality(number, message) })
    } else if let Some(message) = from("NVRM: ") {
        // One wording puts "fallen off the bus" on a line of its own, after "… installed in this system has".
        let is_lost = message.contains("fallen off the bus")
            || message.contains("The NVIDIA GPU")
                && !message.contains("is not supported")
                && message.ends_with("has");
        (
            message,
            if is_lost {
                EventKind::FellOffBus
            } else {
                message.contains("RmInitAdapter failed").then_some(EventKind::FailedToStart)?
            },
        )
    } else if let Some((before, after)) = line.split_once("PCIe Bus Error: severity=") {
        let severity = match after.split(',').next()? {
            stated if stated.starts_with("Correct") => AerSeverity::Correctable,
            stated if stated.contains("Non-Fatal") => AerSeverity::NonFatal,
            _ => AerSeverity::Fatal,
        };
        let reporter = before.split(' ').rfind(|word| first_address(word).is_some())?;
        (from(reporter)?, EventKind::Aer(severity))
    } else {
        let message = from("mlx5_core ")?;
        (
            message,
            (message.contains("health compromised")
                || message.contains("unrecoverable hardware error"))
            .then_some(EventKind::NicFailure)?,
        )
    };
    Some(Line::Fault { address: first_address(message)?, kind, message })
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

/// Whether `text` is a kernel log, though it may show no fault.
pub(crate) fn is_log(text: &str) -> bool {
    let is_stamped = |line: &&str| {
        line.contains(" kernel: ")
            || line.trim_start().starts_with('[')
                && (uptime(line).is_some()
                    || line.get(..32).is_some_and(|start| {
                        start.matches(':').count() >= 2 && start.contains("] ")
                    }))
    };
    let sample: Vec<_> = text.lines().filter(|line| !line.trim().is_empty()).take(50).collect();
    sample.iter().copied().filter(is_stamped).count() * 2 > sample.len()
        || ["NVRM: ", "SXid (", "PCIe Bus Error"].iter().any(|sign| text.contains(sign))
            && text.lines().any(|line| fault(line).is_some())
}

pub(crate) fn events(text: &str) -> Vec<KernelEvent> {
    let mut lines = Lines::default();
    let mut past = BTreeMap::<(PciAddress, EventKind), u64>::new();
    let mut present = BTreeMap::new();
    for line in text.lines() {
        let (restarted, line) = lines.read(line);
        if restarted || matches!(line, Line::Restart) {
            for (key, count) in std::mem::take(&mut present) {
                *past.entry(key).or_default() += count;
            }
        }
        if let Line::Fault { address, kind, .. } = line
            && limits::WARNINGS.allows(past.len() + present.len())
        {
            *present.entry((address, kind)).or_default() += 1;
        }
    }
    let event = |((address, kind), count), is_past| KernelEvent { address, kind, is_past, count };
    past.into_iter()
        .map(|entry| event(entry, true))
        .chain(present.into_iter().map(|entry| event(entry, false)))
        .collect()
}

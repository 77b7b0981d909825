//! When the kernel logged an event.

use std::fmt;

use serde::Serialize;

use crate::model::KernelEvent;

/// When an event was logged, as far as its line says. It prints as `at 2026-01-02 10:00:00`, or
/// else as `1234 s after boot`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct LoggedTime {
    /// In ISO 8601. It ends in `Z` where the log states its zone, and is else by the machine's own
    /// clock. Where the log states no year, it starts with `--`, as `--01-02T10:00:00` does.
    pub clock: Option<String>,
    /// The whole seconds since the machine started, as `dmesg` prints them.
    pub uptime_s: Option<u64>,
}

impl LoggedTime {
    pub(super) fn of(event: &KernelEvent) -> Option<Self> {
        let zone = if event.is_in_utc { "Z" } else { "" };
        let clock = event.last.clock.map(|clock| clock.iso() + zone);
        let uptime_s = event.last.uptime.map(|uptime| uptime.as_secs());
        (clock.is_some() || uptime_s.is_some()).then_some(Self { clock, uptime_s })
    }
}

impl fmt::Display for LoggedTime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.clock, self.uptime_s) {
            (Some(clock), _) => {
                let clock = clock.trim_start_matches('-').replace('T', " ");
                write!(f, "at {}", clock.replace('Z', " UTC"))
            }
            (None, Some(seconds)) => write!(f, "{seconds} s after boot"),
            (None, None) => Ok(()),
        }
    }
}

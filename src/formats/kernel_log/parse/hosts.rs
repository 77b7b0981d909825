//! Telling the log of one host, which may be renamed as it boots, from that of several.

use std::time::Duration;

use super::entry::Sign;
use super::order::END_OF_BOOT;
use super::time;
use crate::model::Stamp;

/// No host is renamed this often.
const MOST_RUNS: usize = 64;

/// Lines that follow each other under one name.
struct Run {
    name: String,
    start: Option<Duration>,
    last_boot: Option<Duration>,
    last_fault: Option<Duration>,
}

#[derive(Default)]
pub(super) struct Hosts {
    runs: Vec<Run>,
    /// The time of the latest line, if it belongs to the last run.
    now: Option<Duration>,
}

impl Hosts {
    pub fn note_line(&mut self, name: Option<&str>, stamp: Stamp) {
        self.now = None;
        let Some(name) = name.filter(|name| !is_same_host(name, "localhost")) else { return };
        self.now = stamp.clock.map(|clock| clock.0).or(stamp.uptime);
        if let Some(run) = self.runs.last_mut().filter(|run| is_same_host(&run.name, name)) {
            run.start = run.start.into_iter().chain(self.now).min();
        } else if self.runs.len() < MOST_RUNS {
            let name = name.into();
            self.runs.push(Run { name, start: self.now, last_boot: None, last_fault: None });
        }
    }

    /// Notes what the latest line says.
    pub fn note_sign(&mut self, sign: Sign) {
        let Some(run) = self.runs.last_mut() else { return };
        match sign {
            Sign::Boot => run.last_boot = run.last_boot.max(self.now),
            Sign::Fault(_) => run.last_fault = run.last_fault.max(self.now),
            _ => {}
        }
    }

    pub fn are_several(mut self) -> bool {
        self.runs.sort_by_key(|run| run.start);
        let runs = &self.runs;
        let returns = |at: usize| runs[..at].iter().any(|run| run.name == runs[at].name);
        runs.len() == MOST_RUNS
            || (1..runs.len()).any(|at| returns(at) || !is_renamed(&runs[at - 1], &runs[at]))
    }
}

/// Whether the new name carries on the boot that the old one began. After a fault it is not
/// trusted to, since another host's lines could then cure that.
fn is_renamed(old: &Run, new: &Run) -> bool {
    old.last_boot.zip(new.start).is_some_and(|(boot, start)| {
        let end = boot + END_OF_BOOT;
        (boot..end).contains(&start)
            && old.last_fault.is_none_or(|fault| fault < boot)
            && new.last_boot.is_none_or(|next| next > end)
    })
}

/// A name can come with or without its domain.
fn is_same_host(a: &str, b: &str) -> bool {
    a.split('.').zip(b.split('.')).all(|(a, b)| a.eq_ignore_ascii_case(b))
}

/// The host's name in what syslog or the journal puts before `kernel:`.
pub(super) fn of_header(header: &str) -> Option<&str> {
    let is_time = |word| {
        time::time_of_day(word).or(time::seconds(word)).is_some() || time::iso(word).is_some()
    };
    let words = header.split_ascii_whitespace().rev();
    // `journalctl -o short-full` puts the zone after the time, and BusyBox adds `kern.warn`.
    let mut names = words.take_while(|word| !is_time(word)).filter(|word| {
        word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
            && word.parse::<i32>().is_err()
            && !word.starts_with("kern.")
    });
    let last = names.next()?;
    Some(names.filter(|word| !is_zone(word)).last().unwrap_or(last)).filter(|word| !is_zone(word))
}

fn is_zone(word: &str) -> bool {
    let is_short = (3..=4).contains(&word.len());
    word == "UTC" || is_short && word.ends_with('T') && word.bytes().all(|b| b.is_ascii_uppercase())
}

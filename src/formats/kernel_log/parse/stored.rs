//! The form in which a capture keeps a log. Later releases must go on reading it:
//!
//! ```text
//! -- Kernel log of: nvidia amd --
//! NVRM: Xid (PCI:0000:3b:00): 48, ## count=2 uptime=900.100000
//! ```

use std::collections::BTreeSet;
use std::time::Duration;

use super::entry::Entry;
use super::time::seconds;
use crate::model::{LogGap, Stamp, Vendor, WallClock};

pub(super) const HEADER: &str = "-- Kernel log of:";
pub(super) const IN_UTC: &str = "-- Times are in UTC --";
const GAP: &str = "-- Incomplete: ";
const NOTES: &str = " ## count=";
const VENDORS: [(&str, Vendor); 2] = [("nvidia", Vendor::Nvidia), ("amd", Vendor::Amd)];

pub(super) fn write(entries: &[Entry], covers: &BTreeSet<Vendor>, gap: Option<LogGap>) -> String {
    let time =
        |name, time: Duration| format!(" {name}={}.{:06}", time.as_secs(), time.subsec_micros());
    let mut text = String::from(HEADER);
    for (name, _) in VENDORS.iter().filter(|(_, vendor)| covers.contains(vendor)) {
        text.extend([" ", name]);
    }
    text += " --\n";
    text.extend(gap.map(|gap| format!("{GAP}{} --\n", gap.reason())));
    for entry in entries {
        text += &format!("{}{NOTES}{}", entry.text, entry.count);
        text.extend(entry.stamp.uptime.map(|uptime| time("uptime", uptime)));
        text.extend(entry.stamp.clock.map(|clock| time("clock", clock.0)));
        text.push('\n');
    }
    text
}

pub(super) fn covers(line: &str) -> Option<impl Iterator<Item = Vendor>> {
    let names = line.strip_prefix(HEADER)?;
    Some(VENDORS.into_iter().filter(|(name, _)| names.contains(name)).map(|(_, vendor)| vendor))
}

pub(super) fn gap(line: &str) -> Option<LogGap> {
    let reason = line.strip_prefix(GAP)?;
    LogGap::ALL.into_iter().find(|gap| reason.starts_with(gap.reason())).or(Some(LogGap::Cut))
}

pub(super) struct StoredLine<'a> {
    pub message: &'a str,
    pub count: u64,
    pub stamp: Stamp,
}

pub(super) fn line(line: &str) -> Option<StoredLine<'_>> {
    let (message, notes) = line.split_once(NOTES)?;
    let time = |name| notes.split(' ').find_map(|note| seconds(note.strip_prefix(name)?));
    Some(StoredLine {
        message,
        count: notes.split(' ').next()?.parse().ok()?,
        stamp: Stamp { clock: time("clock=").map(WallClock), uptime: time("uptime=") },
    })
}

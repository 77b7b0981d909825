//! Putting a log's entries in the order of their times, in bounded memory.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::entry::{Entry, Key, Sign};
use crate::model::{LogDriver, Stamp, WallClock};

/// Lines of different CPUs can be a little out of order.
const SLACK: Duration = Duration::from_secs(60);
/// The drivers have loaded by this uptime.
const END_OF_BOOT: Duration = Duration::from_secs(300);
const MOST_KEYS: usize = 1024;
const MOST_ENTRIES: usize = 4 * MOST_KEYS;

#[derive(Default)]
pub(super) struct Timeline {
    /// In the order of their lines.
    entries: Vec<Entry>,
    /// Where each fault is that has come since the last entry that could cure one.
    repeats: BTreeMap<Key, usize>,
    keys: BTreeSet<Key>,
    pub has_overflowed: bool,
    /// The last line that had a time.
    previous: Stamp,
    pub clock: Option<WallClock>,
    /// How often a line was later than the one before it, and how often earlier.
    rises: u64,
    falls: u64,
}

impl Timeline {
    /// Notes the time of the next line, and returns it with what the lines before it supply.
    pub fn advance(&mut self, stamp: Stamp, is_boot: bool, has_new_boot_id: bool) -> Stamp {
        if stamp == Stamp::default() {
            return Stamp { clock: self.clock, ..self.previous };
        }
        let previous = std::mem::replace(&mut self.previous, stamp);
        self.clock = stamp.clock.or(self.clock);
        let filled = Stamp { clock: self.clock, ..stamp };
        let step = match (previous.clock.zip(stamp.clock), previous.uptime.zip(stamp.uptime)) {
            (Some(_), _) => {
                self.note_boot_between(previous.min(stamp), previous.max(stamp), has_new_boot_id);
                stamp.cmp(&previous)
            }
            // An uptime falls at each boot, whichever way the log runs.
            (None, Some(_)) if is_boot => Ordering::Equal,
            (None, Some((before, now))) => {
                if now + SLACK < before && now < END_OF_BOOT && self.clock.is_none() {
                    self.add(Entry::boot(Sign::UptimeFell, filled));
                }
                now.cmp(&before)
            }
            (None, None) => Ordering::Equal,
        };
        self.rises += u64::from(step.is_gt());
        self.falls += u64::from(step.is_lt());
        filled
    }

    fn note_boot_between(&mut self, earlier: Stamp, later: Stamp, has_new_boot_id: bool) {
        let (Some(before), Some(after)) = (earlier.clock, later.clock) else { return };
        let start = WallClock(after.0.saturating_sub(later.uptime.unwrap_or_default()));
        // A small fall is a boot only if the clock leaves time for one.
        let slack = if start > before { Duration::ZERO } else { SLACK };
        let fell = earlier.uptime.zip(later.uptime).is_some_and(|(old, new)| new + slack < old);
        if !fell && !has_new_boot_id {
            return;
        }
        let just_after = WallClock(before.0 + Duration::from_micros(1));
        let stamp = Stamp { clock: Some(start.max(just_after).min(after)), uptime: None };
        self.add(Entry::boot(Sign::Boot, stamp));
    }

    pub fn add(&mut self, entry: Entry) {
        let key = entry.key();
        if let Some(position) = self.repeats.get(&key) {
            let known = &mut self.entries[*position];
            let count = known.count.saturating_add(entry.count);
            // An announcement names no driver, so the report itself is the one to keep.
            let is_better = entry.driver != LogDriver::Other || known.driver == LogDriver::Other;
            let stamp = known.stamp.max(entry.stamp);
            if is_better && (entry.stamp > known.stamp || entry.driver != known.driver) {
                *known = entry;
            }
            (known.count, known.stamp) = (count, stamp);
            return;
        }
        if self.keys.len() == MOST_KEYS && !self.keys.contains(&key) {
            self.has_overflowed = true;
            return;
        }
        self.keys.insert(key);
        if self.entries.len() == MOST_ENTRIES {
            self.thin_out();
        }
        match entry.sign {
            Sign::Fault(_) => _ = self.repeats.insert(key, self.entries.len()),
            _ => self.repeats.clear(),
        }
        self.entries.push(entry);
    }

    /// Only the latest of each entry decides a verdict. Until the log's direction is known, that
    /// may be the first, the last, or the one with the highest time.
    fn thin_out(&mut self) {
        struct Kept {
            first: usize,
            last: usize,
            highest: usize,
        }
        let mut kept = BTreeMap::<Key, Kept>::new();
        for (at, entry) in self.entries.iter().enumerate() {
            let own = kept.entry(entry.key()).or_insert(Kept { first: at, last: at, highest: at });
            own.last = at;
            if entry.stamp > self.entries[own.highest].stamp {
                own.highest = at;
            }
        }
        let mut firsts = BTreeMap::new();
        for (at, entry) in std::mem::take(&mut self.entries).into_iter().enumerate() {
            let Kept { first, last, highest } = kept[&entry.key()];
            let position = *firsts.entry(entry.key()).or_insert(self.entries.len());
            if [first, last, highest].contains(&at) {
                self.entries.push(entry);
            } else {
                let first = &mut self.entries[position];
                first.count = first.count.saturating_add(entry.count);
            }
        }
        self.repeats.clear();
    }

    /// The entries, oldest first.
    pub fn finish(self) -> Vec<Entry> {
        let Self { mut entries, rises, falls, clock, .. } = self;
        // A stored log is in order already, and so is one with no times.
        if rises + falls == 0 {
            return entries;
        }
        if falls > rises {
            entries.reverse();
        }
        let is_forward = falls * 4 <= rises;
        let is_shuffled = !is_forward && rises * 4 > falls;
        if !is_forward {
            entries.retain(|entry| entry.sign != Sign::UptimeFell);
        }
        if clock.is_some() || is_shuffled {
            entries.sort_by_key(|entry| entry.stamp);
            return entries;
        }
        // An uptime orders only the lines of one boot.
        for boot in entries.split_mut(|entry| matches!(entry.sign, Sign::Boot | Sign::UptimeFell)) {
            boot.sort_by_key(|entry| entry.stamp);
        }
        entries
    }
}

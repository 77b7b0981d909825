//! Putting a log's entries in the order of their times, in bounded memory.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::entry::{Entry, Key, Sign};
use crate::model::{LogDriver, Stamp, WallClock};

/// Lines of different CPUs can be a little out of order.
const SLACK: Duration = Duration::from_secs(60);
/// The drivers have loaded by this uptime.
pub(super) const END_OF_BOOT: Duration = Duration::from_secs(300);
/// The least by which a change of time zone, or of summer time, shows in a log.
const ZONE_STEP: Duration = Duration::from_secs(20 * 60);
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
    has_crossing: bool,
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
            (Some(_), _) => self.step_between(previous, stamp, has_new_boot_id),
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

    /// Notes any boot between two lines, and returns what they show of the way that the log runs.
    fn step_between(&mut self, previous: Stamp, next: Stamp, has_new_boot_id: bool) -> Ordering {
        let (earlier, later, step) = (previous.min(next), previous.max(next), next.cmp(&previous));
        let (Some(before), Some(after)) = (earlier.clock, later.clock) else { return step };
        let start = WallClock(after.0.saturating_sub(later.uptime.unwrap_or_default()));
        // A small fall is a boot only if the clock leaves time for one.
        let slack = if start > before { Duration::ZERO } else { SLACK };
        let fell = earlier.uptime.zip(later.uptime).is_some_and(|(old, new)| new + slack < old);
        if !fell && !has_new_boot_id {
            return step;
        }
        let just_after = WallClock(before.0 + Duration::from_micros(1));
        let stamp = Stamp { clock: Some(start.max(just_after).min(after)), uptime: None };
        if has_new_boot_id || after.0 - before.0 > WallClock::DAY {
            self.add(Entry::boot(Sign::Boot, stamp));
            return step;
        }
        self.has_crossing = true;
        self.add(Entry::boot(Sign::Crossing { clock_fell: step.is_lt() }, stamp));
        Ordering::Equal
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

    /// Whether a log that runs forward ends with a fault that is dated before an earlier line's
    /// cure. A clock that was set back looks the same as files that were joined newest first.
    pub fn is_order_in_doubt(&self) -> bool {
        if self.falls == 0 || self.falls > self.rises.div_ceil(4) {
            return false;
        }
        let is_boot = |entry: &Entry| entry.sign == Sign::Boot;
        let is_fault = |entry: &&Entry| matches!(entry.sign, Sign::Fault(_));
        let last_boot = &self.entries[self.entries.iter().rposition(is_boot).unwrap_or(0)..];
        let is_after = |cure: Stamp, fault: Stamp| {
            let lead = cure.clock.zip(fault.clock).and_then(|(a, b)| a.0.checked_sub(b.0));
            lead.is_some_and(|lead| match fault.uptime {
                Some(uptime) => lead > WallClock::DAY && cure.uptime.is_none_or(|it| it <= uptime),
                None => (ZONE_STEP..WallClock::DAY).contains(&lead),
            })
        };
        last_boot.iter().enumerate().filter(|(_, entry)| is_fault(entry)).any(|(at, fault)| {
            let mut cures = last_boot[..at].iter().filter(|entry| !is_fault(entry));
            cures.any(|cure| is_after(cure.stamp, fault.stamp))
        })
    }

    /// The entries, oldest first.
    pub fn finish(self) -> Vec<Entry> {
        let Self { mut entries, rises, falls, clock, has_crossing, .. } = self;
        // A stored log is in order already, and so is one with no times.
        if rises + falls == 0 && !has_crossing {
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
        let is_crossing = |entry: &Entry| matches!(entry.sign, Sign::Crossing { .. });
        let set_back = (!is_shuffled).then_some(Sign::Crossing { clock_fell: is_forward });
        for entry in entries.iter_mut().filter(|it| is_crossing(it) && Some(it.sign) != set_back) {
            entry.sign = Sign::Boot;
        }
        if clock.is_some() || is_shuffled {
            // A clock orders only the lines up to where it was set back.
            for stretch in entries.split_mut(is_crossing) {
                stretch.sort_by_key(|entry| entry.stamp);
            }
            entries.retain(|entry| !is_crossing(entry));
            return entries;
        }
        // An uptime orders only the lines of one boot.
        for boot in entries.split_mut(|entry| matches!(entry.sign, Sign::Boot | Sign::UptimeFell)) {
            boot.sort_by_key(|entry| entry.stamp);
        }
        entries
    }
}

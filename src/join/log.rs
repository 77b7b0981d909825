//! Several kernel logs of one machine, as one.

use std::collections::BTreeMap;

use crate::model::{Cure, KernelEvent, KernelLog, Stamp};

pub(super) fn merged<'a>(logs: impl Iterator<Item = &'a KernelLog>) -> Option<KernelLog> {
    let logs: Vec<_> = logs.collect();
    let mut whole = KernelLog::default();
    let mut events = BTreeMap::<_, KernelEvent>::new();
    for (position, log) in logs.iter().enumerate() {
        whole.covers.extend(&log.covers);
        whole.parts.extend(log.parts.clone());
        whole.shows_boot |= log.shows_boot;
        whole.gap = whole.gap.or(log.gap);
        whole.unread = whole.unread.or(log.unread);
        let others = logs.iter().enumerate().filter(|(other, _)| *other != position);
        let boots: Vec<_> = others.filter_map(|(_, other)| other.last_boot).collect();
        for mut event in log.events.iter().cloned() {
            if event.last.clock.is_some_and(|own| boots.iter().any(|boot| own.is_before(*boot))) {
                event.cure = event.cure.or(Some(Cure::Restart));
            }
            // A report has the same lines in `dmesg`, in the journal and in a log file.
            let key = (event.cure.is_none(), event.address, event.kind);
            let known = events.entry(key).or_insert_with(|| event.clone());
            known.count = known.count.max(event.count);
            known.driver = known.driver.min(event.driver);
            if !known.last.is_same_moment(event.last) {
                known.last = later(known.last, event.last);
                if known.last.clock == event.last.clock {
                    known.is_in_utc = event.is_in_utc;
                }
            }
        }
    }
    whole.events = events.into_values().collect();
    (!logs.is_empty()).then_some(whole)
}

/// Times that cannot be compared are both kept.
fn later(a: Stamp, b: Stamp) -> Stamp {
    match (a.clock.and(b.clock), a.uptime.and(b.uptime)) {
        (Some(_), _) => a.max(b),
        (None, Some(_)) => std::cmp::max_by_key(a, b, |stamp| stamp.uptime),
        (None, None) => Stamp { clock: a.clock.or(b.clock), uptime: a.uptime.or(b.uptime) },
    }
}

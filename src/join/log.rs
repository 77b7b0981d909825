//! Several kernel logs of one machine, as one.

use crate::collect::Account;
use crate::model::{Health, KernelEvent};

pub(super) fn add(health: &mut Health, accounts: &[Account]) {
    for log in accounts.iter().filter_map(|account| account.log.as_ref()) {
        let known = health.log.get_or_insert_default();
        for event in &log.events {
            add_event(&mut known.events, event);
        }
    }
}

/// A report has the same lines in `dmesg`, in the journal and in a log file.
fn add_event(known: &mut Vec<KernelEvent>, event: &KernelEvent) {
    match known.iter_mut().find(|own| {
        own.address == event.address && own.kind == event.kind && own.is_past == event.is_past
    }) {
        Some(own) => own.count = own.count.max(event.count),
        None => known.push(event.clone()),
    }
}

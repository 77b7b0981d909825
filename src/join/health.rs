//! The config space, conditions and logged faults in saved output, joined to what the files show.

use super::precedence::fill;
use super::readings::reports;
use crate::collect::Evidence;
use crate::model::{GpuHealth, Health, KernelEvent, Topology};

pub(crate) fn add(health: &mut Health, topology: &Topology, listed: &Evidence) {
    for account in &listed.accounts {
        for report in &account.functions {
            let address = report.record.address;
            let Some(theirs) = report.config.filter(|_| topology.function(address).is_some())
            else {
                continue;
            };
            let ours = &mut health.functions.entry(address).or_default().config;
            // Without root, only the first bytes of the file can be read.
            if !ours.is_ok_and(|ours| {
                !ours.responds || ours.acs_redirects.is_some() || !theirs.responds
            }) {
                *ours = Ok(theirs);
            }
        }
        for (gpu, report) in reports(topology, listed, account) {
            if let Some(theirs) = &report.health {
                merge(health.gpus.entry(gpu.label()).or_default(), theirs.clone());
            }
        }
        if let Some(events) = &account.events {
            let known = health.events.get_or_insert_default();
            for event in events {
                add_event(known, event);
            }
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

fn merge(ours: &mut GpuHealth, theirs: GpuHealth) {
    fill(&mut ours.uncorrectable_errors, theirs.uncorrectable_errors);
    fill(&mut ours.failed_repairs, theirs.failed_repairs);
    fill(&mut ours.pending_repairs, theirs.pending_repairs);
    fill(&mut ours.retired_pages, theirs.retired_pages);
    fill(&mut ours.remapped_rows, theirs.remapped_rows);
    fill(&mut ours.recovery_action, theirs.recovery_action);
    fill(&mut ours.fabric, theirs.fabric);
    fill(&mut ours.link_failures, theirs.link_failures);
    fill(&mut ours.link_retries, theirs.link_retries);
    fill(&mut ours.throttle, theirs.throttle);
    fill(&mut ours.slot, theirs.slot);
    ours.is_in_mig_mode |= theirs.is_in_mig_mode;
}

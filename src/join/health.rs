//! The config space, conditions and logged faults in saved output, joined to what the files show.

use super::readings::{replace, reports};
use crate::collect::Evidence;
use crate::model::{GpuHealth, Health, Topology};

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
        if let Some(reason) = super::numbered::shortfall(topology, listed, account) {
            super::numbered::mark_partial(&mut health.inputs, account, &reason);
        }
        health.tool_failures.extend(account.tool_failures.iter().cloned());
    }
    super::log::add(health, &listed.accounts);
}

/// A GPU's condition changes, so the last reading wins.
fn merge(ours: &mut GpuHealth, theirs: GpuHealth) {
    replace(&mut ours.uncorrectable_errors, theirs.uncorrectable_errors);
    replace(&mut ours.deferred_errors, theirs.deferred_errors);
    replace(&mut ours.failed_repairs, theirs.failed_repairs);
    replace(&mut ours.pending_repairs, theirs.pending_repairs);
    replace(&mut ours.retired_pages, theirs.retired_pages);
    replace(&mut ours.remapped_rows, theirs.remapped_rows);
    replace(&mut ours.recovery_action, theirs.recovery_action);
    replace(&mut ours.fabric, theirs.fabric);
    replace(&mut ours.link_failures, theirs.link_failures);
    replace(&mut ours.link_retries, theirs.link_retries);
    replace(&mut ours.throttle, theirs.throttle);
    replace(&mut ours.slot, theirs.slot);
    replace(&mut ours.has_ecc_on, theirs.has_ecc_on);
    replace(&mut ours.busy_percent, theirs.busy_percent);
    replace(&mut ours.power_limit, theirs.power_limit);
}

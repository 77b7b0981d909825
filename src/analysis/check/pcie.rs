//! Checks of config space and error counters: of each GPU and NIC, and the bridges above them.

use super::{Severity, Subject, Tally};
use crate::model::Unknown;

pub(super) fn why_no_config(reason: Unknown) -> &'static str {
    match reason {
        Unknown::Asleep => "asleep",
        Unknown::Absent | Unknown::NotCollected => "config space is not in view",
        _ => "config space could not be read",
    }
}

pub(super) fn unresponsive(machine: &Subject<'_>, tally: &mut Tally) {
    const REMEDY: &str =
        "read dmesg, then power-cycle the machine; if it recurs, replace the device";
    for (address, name) in machine.functions(tally) {
        if let Some(sign) = machine.why_lost(address) {
            tally.find(Severity::Error, address, format!("{name} {sign}"), REMEDY);
            continue;
        }
        match machine.config(address) {
            Ok(_) => tally.pass(),
            Err(reason) => tally.skip(address, why_no_config(reason)),
        }
    }
}

pub(super) fn aer_errors(machine: &Subject<'_>, tally: &mut Tally) {
    for (address, name) in machine.functions(tally) {
        let totals =
            machine.health.function_at(address).map(|health| health.aer).unwrap_or_default();
        let before = machine
            .options
            .earlier
            .as_ref()
            .and_then(|earlier| earlier.health.function_at(address))
            .map(|health| health.aer);
        let since = if before.is_some() { "the earlier capture" } else { "boot" };
        let before = before.unwrap_or_default();
        let new = |total: Option<u64>, earlier| {
            total.map(|total| super::subject::Counter { total, earlier }.growth().unwrap_or(total))
        };
        let worst_first = [
            (Severity::Error, "fatal", new(totals.fatal, before.fatal)),
            (Severity::Warning, "non-fatal", new(totals.non_fatal, before.non_fatal)),
            (Severity::Info, "correctable", new(totals.correctable, before.correctable)),
        ];
        let mut worst = None;
        let mut counts = Vec::new();
        for (severity, kind, total) in worst_first {
            if let Some(total @ 1..) = total {
                worst.get_or_insert(severity);
                counts.push(format!("{total} {kind}"));
            }
        }
        match worst {
            Some(severity) => {
                let counts = counts.join(", ");
                tally.find(
                    severity,
                    address,
                    format!("{name} has counted PCIe errors since {since}: {counts}"),
                    "search dmesg for AER; if the count grows, reseat or replace the device",
                );
            }
            None if worst_first.iter().all(|(.., total)| total.is_some()) => tally.pass(),
            None => tally.skip(address, "there are no AER counters"),
        }
    }
}

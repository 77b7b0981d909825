//! Checks of config space and error counters: of each GPU and NIC, and the bridges above them.

use super::cause::Restart;
use super::subject::{Counter, Loss};
use super::{FaultKind, Rules, Severity, Statement, Subject, Tally};
use crate::model::Unknown;

/// Between two captures. A sound link corrects a few errors.
const TOLERATED_CORRECTIONS: u64 = 100;

pub(super) fn why_no_config(reason: Unknown) -> &'static str {
    match reason {
        Unknown::Asleep => "asleep",
        Unknown::Absent | Unknown::NotCollected => "config space is not in view",
        _ => "config space could not be read",
    }
}

pub(super) fn unresponsive(machine: &Subject<'_>, tally: &mut Tally) {
    let has_log = machine.health.log.as_ref().is_some_and(|log| !log.covers.is_empty());
    let remedy = if has_log {
        "power-cycle the machine; if it recurs, check the device's seating and power, or replace it"
    } else {
        "read dmesg, then power-cycle the machine; if it recurs, replace the device"
    };
    for (address, device) in machine.functions(tally) {
        if let Some(loss) = machine.why_lost(address) {
            tally.state(Severity::Error, lost(device, loss).ended_by(Restart::PowerCycle), remedy);
            continue;
        }
        match machine.config(address) {
            Ok(_) => tally.pass(),
            Err(reason) => tally.skip(address, why_no_config(reason)),
        }
    }
}

fn lost(device: Statement, loss: Loss) -> Statement {
    match loss {
        Loss::Blocked => device.either(
            "does not answer: reading its files blocked",
            "do not answer: reading their files blocked",
        ),
        Loss::AllOnes => device.either(
            "has fallen off the bus: its config space reads as all ones",
            "have fallen off the bus: their config space reads as all ones",
        ),
        Loss::Reported => device.either(
            "is lost: it is off the bus, or its driver cannot reach it",
            "are lost: they are off the bus, or their driver cannot reach them",
        ),
    }
}

pub(super) fn aer_errors(machine: &Subject<'_>, tally: &mut Tally) {
    for (address, device) in machine.functions(tally) {
        let totals =
            machine.health.function_at(address).map(|health| health.aer).unwrap_or_default();
        let before = machine
            .options
            .earlier
            .as_ref()
            .and_then(|earlier| earlier.health.function_at(address))
            .map(|health| health.aer)
            .filter(|_| !machine.has_restarted());
        let since = if before.is_some() { "the earlier capture" } else { "boot" };
        let before = before.unwrap_or_default();
        let corrected =
            totals.correctable.map(|total| Counter { total, earlier: before.correctable });
        let is_a_flood = corrected.and_then(Counter::growth) > Some(TOLERATED_CORRECTIONS)
            && machine.options.rules >= Rules::THIRD;
        let new = |total: Option<u64>, earlier| {
            total.map(|total| Counter { total, earlier }.growth().unwrap_or(total))
        };
        let worst_first = [
            (Severity::Error, "fatal", new(totals.fatal, before.fatal)),
            (Severity::Warning, "non-fatal", new(totals.non_fatal, before.non_fatal)),
            (
                if is_a_flood { Severity::Warning } else { Severity::Info },
                "correctable",
                new(totals.correctable, before.correctable),
            ),
        ];
        let mut worst = None;
        let mut counts = Vec::new();
        for (severity, kind, total) in worst_first {
            if let Some(total @ 1..) = total {
                worst.get_or_insert((severity, kind));
                counts.push(format!("{total} {kind}"));
            }
        }
        match worst {
            Some((severity, kind)) => {
                let counted = device.has().words(format!("counted PCIe errors since {since}:"));
                tally.state(
                    severity,
                    counted.value(counts.join(", ")).of_kind(FaultKind::Counter(kind)),
                    "search dmesg for AER; if the count grows, reseat or replace the device",
                );
            }
            None if worst_first.iter().all(|(.., total)| total.is_some()) => tally.pass(),
            None => tally.skip(address, "there are no AER counters"),
        }
    }
}

//! Checks of what a GPU's driver says of its condition.

use super::cause::{Cause, Restart};
use super::subject::ask_driver;
use super::{Severity, Statement, Subject, Tally};
use crate::catalog::Monitor;
use crate::model::{Gpu, Recovery, join};

pub(super) fn needs_reset(machine: &Subject<'_>, tally: &mut Tally) {
    for gpu in machine.discrete_gpus().filter(|gpu| gpu.vendor().has_monitor(Monitor::NvidiaSmi)) {
        let Some(condition) = machine.condition(gpu) else {
            ask_driver(tally, gpu);
            continue;
        };
        match &condition.recovery {
            None => tally.skip(gpu.label(), "its driver does not say"),
            Some(Recovery::NotNeeded) => tally.pass(),
            Some(Recovery::Needed(action)) => tally.state(
                Severity::Error,
                call_for(gpu, action),
                "drain the node, and do as the driver says",
            ),
        }
    }
}

fn call_for(gpu: Gpu<'_>, action: &str) -> Statement {
    const CALLS: &str = "the driver calls for this on";
    let call = Statement::about(gpu).after(CALLS, CALLS).words(format!(": {action}"));
    // These are nvidia-smi's words. It gives the second for every GPU once one is lost.
    match action {
        "Reset" | "Drain and Reset" => call.ended_by(Restart::Reset),
        "Reboot" => call.ended_by(Restart::Reboot).caused_by(Cause::AnyLoss),
        _ => call.ended_by(Restart::Needless),
    }
}

pub(super) fn throttled(machine: &Subject<'_>, tally: &mut Tally) {
    for gpu in machine.discrete_gpus() {
        let Some(reasons) =
            machine.condition(gpu).and_then(|condition| condition.throttle.as_ref())
        else {
            ask_driver(tally, gpu);
            continue;
        };
        let faults: Vec<_> = reasons.iter().filter(|reason| reason.is_fault()).collect();
        if faults.is_empty() {
            tally.pass();
            continue;
        }
        tally.state(
            Severity::Warning,
            Statement::about(gpu).is().words("slowed by").value(join(faults, ", ")),
            "check the cooling and the power supplies, and the BMC's event log",
        );
    }
}

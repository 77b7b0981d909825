//! Checks of what a GPU's driver says of its condition.

use super::subject::ask_driver;
use super::{Severity, Subject, Tally};
use crate::catalog::Monitor;
use crate::model::{Recovery, join};

pub(super) fn needs_reset(machine: &Subject<'_>, tally: &mut Tally) {
    for gpu in machine.discrete_gpus().filter(|gpu| gpu.vendor().has_monitor(Monitor::NvidiaSmi)) {
        let Some(condition) = machine.condition(gpu) else {
            ask_driver(tally, gpu);
            continue;
        };
        match &condition.recovery {
            None => tally.skip(gpu.label(), "its driver does not say"),
            Some(Recovery::NotNeeded) => tally.pass(),
            Some(Recovery::Needed(action)) => tally.find(
                Severity::Error,
                gpu.address(),
                format!("the driver calls for this on {}: {action}", gpu.name()),
                "drain the node, and do as the driver says",
            ),
        }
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
        tally.find(
            Severity::Warning,
            gpu.address(),
            format!("{} is slowed by {}", gpu.name(), join(faults, ", ")),
            "check the cooling and the power supplies, and the BMC's event log",
        );
    }
}

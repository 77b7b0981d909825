//! Checks of what a GPU's driver says of its condition.

use super::subject::ask_driver;
use super::{Severity, Subject, Tally};
use crate::model::{Vendor, join};

pub(super) fn needs_reset(machine: &Subject<'_>, tally: &mut Tally) {
    for gpu in machine.discrete_gpus().filter(|gpu| gpu.vendor() == Vendor::Nvidia) {
        match machine.condition(gpu).map(|condition| condition.recovery_action.as_deref()) {
            None => ask_driver(tally, gpu),
            Some(None) => tally.skip(gpu.label(), "its driver does not say"),
            Some(Some("")) => tally.pass(),
            Some(Some(action)) => tally.find(
                Severity::Error,
                gpu.address(),
                format!("the driver calls for this on {}: {action}", gpu.name()),
                "drain the node, and do as the driver says",
            ),
        }
    }
}

/// Idling, the power cap and clock settings slow a healthy GPU too.
fn is_fault(reason: &str) -> bool {
    let reason = reason.to_ascii_lowercase();
    ["slowdown", "brake", "thermal", "temp", "hot", "thm"].iter().any(|sign| reason.contains(sign))
}

pub(super) fn throttled(machine: &Subject<'_>, tally: &mut Tally) {
    for gpu in machine.discrete_gpus() {
        let Some(reasons) =
            machine.condition(gpu).and_then(|condition| condition.throttle.as_ref())
        else {
            ask_driver(tally, gpu);
            continue;
        };
        let faults: Vec<_> = reasons.iter().filter(|reason| is_fault(reason)).collect();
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

//! Checks of what a GPU's driver says of its condition.

use super::{Severity, Subject, Tally};
use crate::model::{AnyGpu, Vendor, join};

pub(super) const GIVE_QUERY: &str = "add --with <(nvidia-smi -q)";
pub(super) const POLL: &str = "add --poll, to `capture` too";
const RESET: &str = "drain the node and reset the GPU; if it recurs, replace the GPU";
/// NVIDIA's drivers can retire 64 pages, and have 512 spare rows.
const MOST_RETIRED_PAGES: u64 = 63;
const MOST_REMAPPED_ROWS: u64 = 512;

fn ask(tally: &mut Tally, gpu: AnyGpu<'_>) {
    let remedy = if gpu.vendor() == Vendor::Nvidia { GIVE_QUERY } else { POLL };
    tally.ask(gpu.label(), "the driver's report is not in view", remedy);
}

pub(super) fn needs_reset(machine: &Subject<'_>, tally: &mut Tally) {
    for gpu in machine.driven_gpus().filter(|gpu| gpu.vendor() == Vendor::Nvidia) {
        match machine.condition(gpu).map(|condition| condition.recovery_action.as_deref()) {
            None => ask(tally, gpu),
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

pub(super) fn memory_errors(machine: &Subject<'_>, tally: &mut Tally) {
    for gpu in machine.driven_gpus() {
        let Some(condition) = machine.condition(gpu) else {
            ask(tally, gpu);
            continue;
        };
        let mut find = |severity, fault: String, remedy| {
            tally.find(severity, gpu.address(), format!("{} has {fault}", gpu.name()), remedy)
        };
        let is_worn = gpu.vendor() == Vendor::Nvidia
            && condition.retired_pages >= Some(MOST_RETIRED_PAGES)
            || condition.remapped_rows >= Some(MOST_REMAPPED_ROWS);
        if let Some(failed @ [_, ..]) = condition.failed_repairs.as_deref() {
            find(Severity::Error, join(failed, " and "), "replace the GPU");
        } else if let Some(pending @ [_, ..]) = condition.pending_repairs.as_deref() {
            find(Severity::Warning, format!("{} pending", join(pending, " and ")), RESET);
        } else if is_worn {
            find(
                Severity::Warning,
                "used up its spare memory pages or rows".into(),
                "replace the GPU",
            );
        }
        // The count starts again when the GPU is reset, so none of it has been cured.
        match machine.counter(gpu, |condition| condition.uncorrectable_errors) {
            Some(counter) => counter.judge(
                tally,
                gpu.into(),
                "uncorrectable errors",
                [Severity::Error; 2],
                RESET,
            ),
            None if condition.failed_repairs.is_some() || condition.pending_repairs.is_some() => {
                tally.pass()
            }
            None if gpu.vendor() == Vendor::Amd => {
                tally.ask(gpu.label(), "no RAS counter is in view", POLL)
            }
            None => tally.skip(gpu.label(), "its driver does not count them"),
        }
    }
}

/// Idling, the power cap and clock settings slow a healthy GPU too.
fn is_fault(reason: &str) -> bool {
    let reason = reason.to_ascii_lowercase();
    ["slowdown", "brake", "thermal", "temp", "hot", "thm"].iter().any(|sign| reason.contains(sign))
}

pub(super) fn throttled(machine: &Subject<'_>, tally: &mut Tally) {
    for gpu in machine.driven_gpus() {
        let Some(reasons) =
            machine.condition(gpu).and_then(|condition| condition.throttle.as_ref())
        else {
            ask(tally, gpu);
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

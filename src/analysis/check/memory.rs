//! Errors in a GPU's memory, and the repairs that follow them.

use super::subject::ask_driver;
use super::{Severity, Subject, Tally};
use crate::model::{Gpu, GpuHealth, join};

const RESET: &str = "drain the node and reset the GPU; if it recurs, replace the GPU";
/// amdgpu keeps its counts for as long as it is loaded, so a reset does not clear them.
const REBOOT: &str = "drain the node and reboot it; if the errors return, replace the GPU";
const REPLACE: &str = "replace the GPU";
/// NVIDIA's drivers have 512 spare rows.
const MOST_REMAPPED_ROWS: u64 = 512;

pub(super) fn memory_errors(machine: &Subject<'_>, tally: &mut Tally) {
    for gpu in machine.discrete_gpus() {
        let Some(condition) = machine.condition(gpu) else {
            ask_driver(tally, gpu);
            continue;
        };
        let remedy = if gpu.vendor().row().reset_clears_errors { RESET } else { REBOOT };
        // A sound record of repairs says nothing of errors that no repair has followed.
        match machine.counter(gpu, |condition| condition.uncorrectable_errors) {
            Some(counter) => counter.judge(
                tally,
                gpu.into(),
                "uncorrectable errors",
                [Severity::Error; 2],
                remedy,
            ),
            None if condition.has_ecc_on == Some(false) => tally.skip(gpu.label(), "ECC is off"),
            None => tally.skip(gpu.label(), "no count of its memory errors is in view"),
        }
        // The data is lost, and no program has read it yet.
        if let Some(counter) = machine.counter(gpu, |condition| condition.deferred_errors) {
            counter.judge(tally, gpu.into(), "deferred errors", [Severity::Warning; 2], remedy);
        }
        repairs(tally, gpu, condition, remedy);
    }
}

fn repairs(tally: &mut Tally, gpu: Gpu<'_>, condition: &GpuHealth, to_finish: &str) {
    let mut find = |severity, fault: String, remedy| {
        tally.find(severity, gpu.address(), format!("{} has {fault}", gpu.name()), remedy)
    };
    let most_pages = gpu.vendor().row().most_retired_pages;
    let is_worn = most_pages.is_some() && condition.retired_pages >= most_pages
        || condition.remapped_rows >= Some(MOST_REMAPPED_ROWS);
    if let Some(failed @ [_, ..]) = condition.failed_repairs.as_deref() {
        find(Severity::Error, join(failed, " and "), REPLACE);
    } else if let Some(pending @ [_, ..]) = condition.pending_repairs.as_deref() {
        find(Severity::Warning, format!("{} pending", join(pending, " and ")), to_finish);
    } else if is_worn {
        find(Severity::Warning, "used up its spare memory pages or rows".into(), REPLACE);
    }
}

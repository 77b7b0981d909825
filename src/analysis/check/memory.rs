//! Errors in a GPU's memory, and the repairs that follow them.

use super::cause::Restart;
use super::subject::{ask_driver, has_counted};
use super::{Rules, Severity, Statement, Subject, Tally};
use crate::model::{Gpu, GpuHealth, join};

const RESET: &str = "drain the node and reset the GPU; if it recurs, replace the GPU";
/// amdgpu keeps its counts for as long as it is loaded, so a reset does not clear them.
const REBOOT: &str = "drain the node and reboot it; if the errors return, replace the GPU";
const REPLACE: &str = "replace the GPU";
/// Between two captures.
const TOLERATED_CORRECTIONS: u64 = 1000;
/// NVIDIA's drivers have 512 spare rows.
const MOST_REMAPPED_ROWS: u64 = 512;

pub(super) fn memory_errors(machine: &Subject<'_>, tally: &mut Tally) {
    for gpu in machine.discrete_gpus() {
        let Some(condition) = machine.condition(gpu) else {
            ask_driver(tally, gpu);
            continue;
        };
        let (remedy, restart) = if gpu.vendor().row().reset_clears_errors {
            (RESET, Restart::Reset)
        } else {
            (REBOOT, Restart::Reboot)
        };
        // A sound record of repairs says nothing of errors that no repair has followed.
        match machine.counter(gpu, |condition| condition.uncorrectable_errors) {
            Some(counter) => counter.judge(
                tally,
                has_counted(gpu, "uncorrectable-errors", "uncorrectable errors").ended_by(restart),
                [Severity::Error; 2],
                remedy,
            ),
            None if condition.has_ecc_on == Some(false) => tally.skip(gpu.label(), "ECC is off"),
            None => tally.skip(gpu.label(), "no count of its memory errors is in view"),
        }
        // The data is lost, and no program has read it yet.
        if let Some(counter) = machine.counter(gpu, |condition| condition.deferred_errors) {
            let deferred = has_counted(gpu, "deferred-errors", "deferred errors").ended_by(restart);
            counter.judge(tally, deferred, [Severity::Warning; 2], remedy);
        }
        if machine.options.rules >= Rules::THIRD {
            corrections(machine, tally, gpu);
        }
        repairs(tally, gpu, condition, remedy, restart);
    }
}

/// Every GPU corrects some errors, so only their growth is told.
fn corrections(machine: &Subject<'_>, tally: &mut Tally, gpu: Gpu<'_>) {
    let counter = machine.counter(gpu, |condition| condition.correctable_errors);
    if let Some(counter) = counter.filter(|counter| counter.growth() > Some(0)) {
        let is_a_flood = counter.growth() > Some(TOLERATED_CORRECTIONS);
        counter.judge(
            tally,
            has_counted(gpu, "correctable-errors", "correctable errors"),
            [Severity::Info, if is_a_flood { Severity::Warning } else { Severity::Info }],
            "if the count keeps growing, run the vendor's diagnostics, and plan to replace the GPU",
        );
    }
}

fn repairs(
    tally: &mut Tally,
    gpu: Gpu<'_>,
    condition: &GpuHealth,
    to_finish: &str,
    restart: Restart,
) {
    let has = || Statement::about(gpu).has();
    let most_pages = gpu.vendor().row().most_retired_pages;
    let is_worn = most_pages.is_some() && condition.retired_pages >= most_pages
        || condition.remapped_rows >= Some(MOST_REMAPPED_ROWS);
    if let Some(failed @ [_, ..]) = condition.failed_repairs.as_deref() {
        let failed = has().value(join(failed, " and ")).of_condition("failed-repair");
        tally.state(Severity::Error, failed, REPLACE);
    } else if let Some(pending @ [_, ..]) = condition.pending_repairs.as_deref() {
        let pending =
            has().value(join(pending, " and ")).words("pending").of_condition("pending-repair");
        tally.state(Severity::Warning, pending.ended_by(restart), to_finish);
    } else if is_worn {
        let worn =
            has().words("used up").either("its", "their").words("spare memory pages or rows");
        tally.state(Severity::Warning, worn.of_condition("no-spares"), REPLACE);
    }
}

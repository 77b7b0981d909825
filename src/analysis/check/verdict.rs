//! One outcome from all of the checks, and the line that gives its reason.

use super::{Area, CheckId, Digest, Doubt, Outcome, Report, Rules, Subject};
use crate::model::{ImportKind, InputStatus, Topology, WarningKind, join};

/// `suspicion` is a fault that a check saw, and could not be sure of.
pub(super) fn conclude(report: Report, machine: &Subject<'_>, suspicion: Option<String>) -> Report {
    if let Some(summary) = worst_fault(&report) {
        return Report { outcome: Outcome::Faulty, summary, ..report };
    }
    if let Some((doubt, summary)) = doubt(&report, machine, suspicion) {
        return Report { outcome: Outcome::Inconclusive, doubt: Some(doubt), summary, ..report };
    }
    Report { outcome: Outcome::Healthy, summary: coverage(&report, machine), ..report }
}

fn and_more(count: usize) -> String {
    if count == 0 { String::new() } else { format!(" (and {count} more)") }
}

pub(in crate::analysis) fn worst_fault(report: &Report) -> Option<String> {
    let digest = Digest::of(&report.findings);
    let mut faults = digest.faults();
    let worst = &faults.next()?.lead;
    Some(format!("{}: {}{}", worst.id, worst.message, and_more(faults.count())))
}

fn doubt(
    report: &Report,
    machine: &Subject<'_>,
    suspicion: Option<String>,
) -> Option<(Doubt, String)> {
    if let Some(check) = report.not_checked.iter().find(|check| check.required) {
        let reason = format!("{} is required, and was not checked: {}", check.id, check.reason);
        return Some((Doubt::Required, reason));
    }
    let mut warnings = machine.topology.warnings().iter().chain(machine.health.warnings());
    if warnings.any(|warning| warning.kind() == WarningKind::TimedOut) {
        return Some((Doubt::TimedOut, "a read timed out, so not all was checked".into()));
    }
    let mut hiding = report.inputs.iter().filter(|input| input.may_hide_faults());
    if let Some(input) = hiding.next() {
        let name = input.path().or(input.kind()).unwrap_or("an input");
        let status = if input.status() == InputStatus::Partial { "only partly" } else { "not" };
        let reason = input.reason().map(|reason| format!(": {reason}")).unwrap_or_default();
        let more = and_more(hiding.count());
        return Some((Doubt::Input, format!("{name} was {status} read{reason}{more}")));
    }
    if let Some(suspicion) = suspicion {
        return Some((Doubt::Listing, suspicion));
    }
    if !machine.topology.can_show_gpus() {
        return Some((Doubt::NoGpu, "this input cannot show GPUs".into()));
    }
    if machine.topology.gpus().next().is_none() && machine.options.gpus != Some(0) {
        return Some((Doubt::NoGpu, "there is no GPU in view".into()));
    }
    if rests_on_a_job_log(machine.topology) {
        let reason = "NCCL's log shows only the job's GPUs, and not their health";
        return Some((Doubt::NothingPassed, reason.into()));
    }
    if !report.passed.is_empty() && shows_only_settings(report, machine) {
        let reason = "this input shows how the GPUs are set up, and nothing of their health";
        return Some((Doubt::NothingPassed, reason.into()));
    }
    let reason = "this input holds the evidence for no whole check";
    report.passed.is_empty().then(|| (Doubt::NothingPassed, reason.into()))
}

/// A tool's table shows that the GPUs' settings agree, and would show the same of failing GPUs.
fn shows_only_settings(report: &Report, machine: &Subject<'_>) -> bool {
    use CheckId::{ModeMismatch, NumaUnknown, PowerCap, VersionMismatch};
    let is_of_settings = |id: &CheckId| {
        matches!(id, ModeMismatch | NumaUnknown | PowerCap | VersionMismatch)
            && !machine.options.required.contains(id)
    };
    machine.topology.functions().next().is_none()
        && machine.options.rules >= Rules::THIRD
        && report.passed.iter().all(is_of_settings)
}

/// A job's log describes the machine only where no other source lists its devices.
fn rests_on_a_job_log(topology: &Topology) -> bool {
    let mut kinds = topology.imports().iter().map(|import| import.kind());
    let is_log = |kind| matches!(kind, ImportKind::NcclLog | ImportKind::KernelLog);
    // The kernel's files give each function a class, and a log gives none.
    kinds.clone().all(is_log)
        && kinds.any(|kind| kind == ImportKind::NcclLog)
        && topology.functions().all(|function| function.class().is_none())
}

fn coverage(report: &Report, machine: &Subject<'_>) -> String {
    let names = |areas: &[Area]| join(areas.iter().map(|area| area.name()), ", ");
    let mut line = match machine.topology.gpus().count() {
        0 => "no GPU, as expected".into(),
        1 => "1 GPU".into(),
        count => format!("{count} GPUs"),
    };
    if machine.health.is_of_dump {
        line += " in a dump, which holds no health";
    }
    if report.covered.is_empty() {
        line += &format!("; checked only {}", join(&report.passed, ", "));
    } else {
        line += &format!("; checked {}", names(&report.covered));
    }
    if !report.not_covered.is_empty() {
        line += &format!("; not checked: {}", names(&report.not_covered));
    }
    line
}

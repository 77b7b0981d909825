//! One outcome from all of the rules, and the line that gives its reason.

use super::Job;
use crate::analysis::check::{CheckId, Doubt, Outcome, Report, worst_fault};
use crate::model::join;

/// `report` still has the outcome of `check`. `vital_gaps` are the vital rules that could not run.
pub(super) fn conclude(report: Report, job: &Job<'_>, vital_gaps: &[CheckId]) -> Report {
    if let Some(summary) = worst_fault(&report) {
        return Report { outcome: Outcome::Faulty, doubt: None, summary, ..report };
    }
    if report.doubt.is_some_and(|doubt| doubt != Doubt::NothingPassed) {
        return report;
    }
    if let Some((doubt, summary)) = doubt(&report, job, vital_gaps) {
        return Report { outcome: Outcome::Inconclusive, doubt: Some(doubt), summary, ..report };
    }
    Report { outcome: Outcome::Healthy, doubt: None, summary: coverage(&report, job), ..report }
}

fn doubt(report: &Report, job: &Job<'_>, vital_gaps: &[CheckId]) -> Option<(Doubt, String)> {
    if let Some(check) = report.not_checked.iter().find(|check| check.required) {
        let reason = format!("{} is required, and was not checked: {}", check.id, check.reason);
        return Some((Doubt::Required, reason));
    }
    if job.surroundings.enclosures.is_none() {
        let reason = "this input does not show a job's limits or device files; run `doctor` or \
                      `capture` where the job runs";
        let lacks_targets = job.options.software.is_some() && job.options.programs.is_empty();
        let of_build = "; to judge the build, add the output of `torch.cuda.get_arch_list()`";
        return Some((
            Doubt::NoProcess,
            [reason, if lacks_targets { of_build } else { "" }].concat(),
        ));
    }
    if let Some(gap) = report.not_checked.iter().find(|check| vital_gaps.contains(&check.id)) {
        return Some((Doubt::NoProcess, format!("{} was not checked: {}", gap.id, gap.reason)));
    }
    let reason = "this input holds the evidence for no whole rule";
    report.passed.is_empty().then(|| (Doubt::NothingPassed, reason.into()))
}

fn coverage(report: &Report, job: &Job<'_>) -> String {
    let mut line = match job.gpus.len() {
        1 => "1 GPU".into(),
        count => format!("{count} GPUs"),
    };
    line += &match job.nodes {
        0 | 1 => ", for a job on one node".into(),
        nodes => format!(" here, for a job on {nodes} nodes"),
    };
    if !job.enclosures().is_empty() {
        line += &format!(", in {}", join(job.enclosures(), " in "));
    }
    if job.surroundings.is_rooted_elsewhere {
        line += "; the device files are the mounted node's, and not this process's own";
    }
    if !report.not_checked.is_empty() {
        let ids = report.not_checked.iter().map(|check| check.id);
        line += &format!("; not checked: {}", join(ids, ", "));
    }
    line
}

//! The job's build has no code for its GPUs, or needs a newer driver.

use std::fmt;
use std::panic::RefUnwindSafe;

use super::{Job, Severity, Tally, framework};
use crate::analysis::target::{self, Build, Cause, CauseKind, Target, Targets, Verdict};
use crate::catalog::DriverVersion;
use crate::model::{Error, GpuLabel, LibraryKind, Software, Toolkit, View, join};

/// What a job runs: a list of targets, or files that were read for theirs.
pub(crate) trait Program: fmt::Debug + Send + Sync + RefUnwindSafe {
    fn judge(&self, targets: &Targets, software: Option<&Software>) -> Verdict;

    /// Whether PyTorch's own kernels decide, so that another of its wheels mends it.
    fn is_pytorch(&self) -> bool;
}

impl Program for Build {
    fn judge(&self, targets: &Targets, software: Option<&Software>) -> Verdict {
        // PyTorch's list leaves out the toolkit, which its report has.
        match software.and_then(Software::toolkit) {
            Some(Toolkit::Cuda(cuda)) if self.is_pytorch() && self.cuda().is_none() => {
                targets.judge(&self.clone().compiled_by(cuda))
            }
            _ => targets.judge(self),
        }
    }

    fn is_pytorch(&self) -> bool {
        self.is_listed_by_pytorch()
    }
}

pub(super) fn run(job: &Job<'_>, tally: &mut Tally) {
    let (programs, software) = (&job.options.programs, job.options.software.as_ref());
    if programs.is_empty() {
        return framework::judge_build(job, tally);
    }
    let targets = match targets(job) {
        Ok(targets) => targets,
        Err(error) => return tally.skip(error, "there is no GPU to hold it to"),
    };
    for program in programs {
        let verdict = program.judge(&targets, software);
        report(&verdict, program.is_pytorch(), &targets, tally);
    }
}

/// Where the process reaches no GPU, those that it would: one fault must not hide the next.
fn targets(job: &Job<'_>) -> Result<Targets, Error> {
    let targets = target::targets(job.topology, job.view)
        .or_else(|_| target::targets(job.topology, &View::default()))?;
    Ok(match compat_version(job) {
        Some(version) => targets.with_library(version),
        None => targets,
    })
}

/// That of the forward-compatibility library, if the job would load one that its GPUs take.
fn compat_version(job: &Job<'_>) -> Option<DriverVersion> {
    let library = job.surroundings.driver_libraries.cuda.as_ref()?;
    let is_taken =
        library.kind == LibraryKind::Compat && !job.gpus.iter().any(|gpu| gpu.is_consumer());
    library.version.as_ref().filter(|_| is_taken)?.parse().ok()
}

/// The GPUs of which the same is said.
struct Group<'v> {
    labels: Vec<GpuLabel>,
    target: &'v Target,
    runs: Option<bool>,
    causes: &'v [Cause],
    notes: &'v [String],
}

fn groups<'v>(verdict: &'v Verdict, targets: &'v Targets) -> Vec<Group<'v>> {
    let mut groups: Vec<Group<'_>> = Vec::new();
    for gpu in &verdict.gpus {
        let Some(target) = targets.gpus.iter().find(|own| own.label == gpu.label) else { continue };
        let is_same = |group: &&mut Group<'_>| {
            group.target.arch == target.arch
                && group.causes == gpu.causes
                && group.notes == gpu.notes
        };
        match groups.iter_mut().find(is_same) {
            Some(group) => group.labels.push(gpu.label),
            None => groups.push(Group {
                labels: vec![gpu.label],
                target,
                runs: gpu.runs,
                causes: &gpu.causes,
                notes: &gpu.notes,
            }),
        }
    }
    groups
}

fn report(verdict: &Verdict, is_pytorch: bool, targets: &Targets, tally: &mut Tally) {
    let groups = groups(verdict, targets);
    // The job may keep off a GPU that only drives a display.
    let runs_on_any = groups.iter().any(|group| group.runs == Some(true));
    let severity = if runs_on_any { Severity::Warning } else { Severity::Error };
    for group in &groups {
        let gpus = match groups.len() {
            1 => group.target.arch.to_string(),
            _ => format!("{} ({})", join(&group.labels, ", "), group.target.arch),
        };
        let causes = join(group.causes.iter().map(|cause| &cause.message), "; also, ");
        match group.runs {
            Some(false) => {
                let message = format!("it will not run on {gpus}: {causes}");
                tally.find(severity, None, message, &remedy(group, is_pytorch));
            }
            Some(true) if group.notes.is_empty() => tally.pass(),
            Some(true) => {
                let message = format!("it runs on {gpus}, but {}", join(group.notes, "; "));
                let suitable = group.target.suitable_build().description;
                let remedy = format!("nothing, unless it fails; what runs here is {suitable}");
                tally.find(Severity::Info, None, message, &remedy);
            }
            None => tally.skip(causes, "whether it runs is unknown"),
        }
    }
}

fn remedy(group: &Group<'_>, is_pytorch: bool) -> String {
    let target = group.target;
    let is_of_the_wheel = |cause: &Cause| matches!(cause.kind, CauseKind::Arch | CauseKind::Driver);
    let has_easier_way = target.is_steered_by_a_variable() || target.integrated == Some(true);
    if is_pytorch && !has_easier_way && group.causes.iter().all(is_of_the_wheel) {
        return framework::install_pytorch(target);
    }
    let remedies = join(group.causes.iter().map(|cause| &cause.remedy), "; and ");
    format!("{remedies}; what runs here is {}", target.suitable_build().description)
}

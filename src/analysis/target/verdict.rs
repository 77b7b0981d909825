use serde::Serialize;

use super::faults::{self, Fault};
use super::{Build, Target, driver};
use crate::model::{GpuLabel, Isa, PciAddress, join};

/// Whether a [`Build`] runs on a machine.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Verdict {
    /// False if it fails on any GPU; else unknown if it is unknown for any.
    pub runs: Option<bool>,
    /// One entry for each GPU that the program's runtime would see.
    pub gpus: Vec<GpuVerdict>,
}

/// Whether a [`Build`] runs on one GPU.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct GpuVerdict {
    /// The GPU's label.
    pub label: GpuLabel,
    /// The GPU's address.
    pub address: Option<PciAddress>,
    /// Unknown where it hangs on what is, such as a feature's setting or the driver's version.
    pub runs: Option<bool>,
    /// Every reason that it does not, or may not.
    pub causes: Vec<Cause>,
    /// What the verdict leaves open, in words.
    pub notes: Vec<String>,
}

/// One reason that a build fails on a GPU.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Cause {
    /// What does not match.
    pub kind: CauseKind,
    /// The same in words.
    pub message: String,
    /// What to do, in words: a compiler flag, a visibility mask or a newer driver.
    pub remedy: String,
}

keywords! {
    /// What about a build does not match a GPU.
    pub CauseKind {
        /// It has no code for the processor.
        Arch = "arch",
        /// Its code needs another setting of `sramecc` or `xnack`.
        Feature = "feature",
        /// It assumes another wavefront size.
        WavefrontSize = "wavefront-size",
        /// It needs a newer NVIDIA driver, or the driver could not be judged.
        Driver = "driver",
        /// Its GPU code was not found, or could not be read.
        Unread = "unread",
    }
}

impl GpuVerdict {
    pub(super) fn of(target: &Target, faults: Vec<Fault>) -> Self {
        let (mut runs, mut causes) = (Some(true), Vec::new());
        for fault in faults {
            runs = both(runs, fault.is_certain.then_some(false));
            causes.push(fault.cause);
        }
        Self { label: target.label, address: target.address, runs, causes, notes: Vec::new() }
    }
}

impl Verdict {
    pub(super) fn of(gpus: Vec<GpuVerdict>) -> Self {
        Self { runs: gpus.iter().map(|gpu| gpu.runs).fold(Some(true), both), gpus }
    }

    /// The verdict on a program that needs both of two builds to run.
    #[must_use]
    pub fn and(mut self, other: Self) -> Self {
        for theirs in other.gpus {
            let Some(ours) = self.gpus.iter_mut().find(|gpu| gpu.label == theirs.label) else {
                self.gpus.push(theirs);
                continue;
            };
            ours.runs = both(ours.runs, theirs.runs);
            for cause in theirs.causes {
                if ours.causes.iter().all(|own| own.kind != cause.kind) {
                    ours.causes.push(cause);
                }
            }
            for note in theirs.notes {
                if !ours.notes.contains(&note) {
                    ours.notes.push(note);
                }
            }
        }
        self.runs = both(self.runs, other.runs);
        self
    }
}

/// One sure failure settles it. Short of that, one unknown leaves it unknown.
fn both(first: Option<bool>, second: Option<bool>) -> Option<bool> {
    match (first, second) {
        (Some(false), _) | (_, Some(false)) => Some(false),
        (Some(true), Some(true)) => Some(true),
        _ => None,
    }
}

pub(super) fn judge(all_targets: &[Target], build: &Build) -> Verdict {
    // A HIP program never meets the NVIDIA card beside its Radeon, nor the reverse.
    let mut targets = Vec::new();
    for target in all_targets {
        if build.code.iter().any(|code| code.is_of_family(target.arch)) {
            targets.push(target);
        }
    }
    if targets.is_empty() {
        targets.extend(all_targets);
    }

    let mut gpus: Vec<_> = targets.iter().map(|target| judge_gpu(target, build)).collect();
    // A CPU's own graphics is seldom wanted, so hiding it is easier than building for it.
    if let Some(mask) = mask_of_those_that_run(&targets, &gpus) {
        for (target, gpu) in targets.iter().zip(&mut gpus) {
            if target.integrated != Some(true) {
                continue;
            }
            for cause in &mut gpu.causes {
                cause.remedy = format!(
                    "hide this integrated GPU with ROCR_VISIBLE_DEVICES={mask} (and no other \
                     mask), or {}",
                    cause.remedy
                );
            }
        }
    }
    Verdict::of(gpus)
}

pub(super) fn judge_gpu(target: &Target, build: &Build) -> GpuVerdict {
    let mut verdict = GpuVerdict::of(target, faults::of(target, build));
    if verdict.runs == Some(true) {
        verdict.notes.extend(driver::note(target, build));
    }
    verdict
}

/// ROCr's mask for the AMD GPUs that run the build, if there are any and their numbers are known.
fn mask_of_those_that_run(targets: &[&Target], gpus: &[GpuVerdict]) -> Option<String> {
    let mut indices = Vec::new();
    for (target, gpu) in targets.iter().zip(gpus) {
        if gpu.runs == Some(true) && matches!(target.arch.0, Isa::Gfx(_)) {
            indices.extend_from_slice(target.indices.as_deref()?);
        }
    }
    indices.sort_unstable();
    (!indices.is_empty()).then(|| join(indices, ","))
}

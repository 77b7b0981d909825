use serde::Serialize;

use super::Target;
use super::build::{Build, Code, sign};
use crate::model::{GpuLabel, Isa, PciAddress, Vendor, join};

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
    /// Unknown where the build needs a feature whose setting is.
    pub runs: Option<bool>,
    /// Every reason that it does not, or may not.
    pub causes: Vec<Cause>,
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
    /// What to do, in words: a compiler flag, or a visibility mask.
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
    }
}

impl Verdict {
    /// The verdict on a program that needs both of two builds to run.
    #[must_use]
    pub fn and(mut self, other: Self) -> Self {
        for theirs in other.gpus {
            let Some(ours) = self.gpus.iter_mut().find(|gpu| gpu.label == theirs.label) else {
                self.gpus.push(theirs);
                continue;
            };
            ours.runs = all([ours.runs, theirs.runs]);
            let new: Vec<_> = theirs
                .causes
                .into_iter()
                .filter(|cause| ours.causes.iter().all(|own| own.kind != cause.kind))
                .collect();
            ours.causes.extend(new);
        }
        Self { runs: all([self.runs, other.runs]), ..self }
    }
}

/// What `HSA_OVERRIDE_GFX_VERSION` could do for a build with no code for this GPU.
fn override_advice(target: &Target, usable: &[&Code]) -> String {
    let mut stand_ins = crate::catalog::same_instruction_set(target.arch).into_iter();
    match stand_ins.find(|arch| usable.iter().any(|code| code.covers(*arch))).map(|arch| arch.0) {
        Some(Isa::Gfx(number)) => format!(
            ", or set HSA_OVERRIDE_GFX_VERSION={:x}.{}.{}, since the instruction set is the same",
            number >> 8,
            number >> 4 & 15,
            number & 15
        ),
        _ => "; HSA_OVERRIDE_GFX_VERSION is unsafe here".into(),
    }
}

fn all(outcomes: impl IntoIterator<Item = Option<bool>>) -> Option<bool> {
    let outcomes: Vec<_> = outcomes.into_iter().collect();
    if outcomes.contains(&Some(false)) {
        Some(false)
    } else {
        (!outcomes.contains(&None)).then_some(true)
    }
}

pub(super) fn judge(targets: &[Target], build: &Build) -> Verdict {
    // A HIP program never meets the NVIDIA card beside its Radeon, nor the reverse.
    let addressed =
        |target: &Target| build.code.iter().any(|code| code.vendor() == target.arch.vendor());
    let any_addressed = targets.iter().any(addressed);
    let targets: Vec<_> =
        targets.iter().filter(|target| !any_addressed || addressed(target)).collect();
    let mut gpus: Vec<_> = targets.iter().map(|target| judge_gpu(target, build)).collect();

    let fine = targets.iter().zip(&gpus).filter(|(_, gpu)| gpu.runs == Some(true));
    let indices: Option<Vec<_>> = fine
        .filter(|(target, _)| target.arch.vendor() == Vendor::Amd)
        .map(|(target, _)| target.indices.clone())
        .collect();
    if let Some(mut indices) =
        indices.map(|indices| indices.concat()).filter(|indices| !indices.is_empty())
    {
        indices.sort_unstable();
        let integrated =
            targets.iter().zip(&mut gpus).filter(|(target, _)| target.integrated == Some(true));
        for cause in integrated.flat_map(|(_, gpu)| &mut gpu.causes) {
            cause.remedy = format!(
                "hide this integrated GPU with ROCR_VISIBLE_DEVICES={} (and no other mask), or {}",
                join(&indices, ","),
                cause.remedy
            );
        }
    }
    Verdict { runs: all(gpus.iter().map(|gpu| gpu.runs)), gpus }
}

fn judge_gpu(target: &Target, build: &Build) -> GpuVerdict {
    let faults = [
        code_fault(target, build),
        wavefront_fault(target, build).map(|cause| (Some(false), cause)),
    ];
    let (outcomes, causes): (Vec<_>, _) = faults.into_iter().flatten().unzip();
    GpuVerdict { label: target.label, address: target.address, runs: all(outcomes), causes }
}

/// Whether the fault is certain (`Some(false)`) or only possible, with its cause.
fn code_fault(target: &Target, build: &Build) -> Option<(Option<bool>, Cause)> {
    let arch = target.runs_as;
    let flag = match arch.0 {
        Isa::Gfx(_) => format!("--offload-arch={arch}"),
        Isa::Sm(capability) => format!("-gencode arch=compute_{capability},code={arch}"),
    };
    let setting = |feature: &str| {
        target.features(arch).find(|(name, _)| *name == feature).and_then(|(_, on)| on)
    };
    let fits = |code: &&Code| {
        all(code.features.iter().map(|(feature, on)| setting(feature).map(|own| own == *on)))
    };
    let covering: Vec<_> = build.code.iter().filter(|code| code.covers(arch)).collect();
    // With code for either setting of a feature, it need not be known.
    let opposes = |a: &Code, b: &Code| match (&a.features[..], &b.features[..]) {
        ([(a, a_on)], [(b, b_on)]) => a == b && a_on != b_on,
        _ => false,
    };
    let both_signs = |a: &&Code| covering.iter().any(|b| opposes(a, b));
    if build.code.is_empty()
        || covering.iter().any(|code| fits(code) == Some(true) || both_signs(code))
    {
        return None;
    }
    let names = |code: &mut dyn Iterator<Item = &Code>| join(code.map(|code| &code.name), ", ");
    if covering.is_empty() {
        let symptom = if arch.vendor() == Vendor::Amd {
            "\"Cannot find Symbol\" or \"no binary for GPU\""
        } else {
            "\"no kernel image is available\""
        };
        let message = format!(
            "the build ({}) has no code for {arch}; expect {symptom}",
            names(&mut build.code.iter())
        );
        let mut remedy = format!("rebuild with {flag}");
        let for_amd: Vec<_> =
            build.code.iter().filter(|code| code.vendor() == Vendor::Amd).collect();
        if arch.vendor() == Vendor::Amd && !for_amd.is_empty() {
            remedy += &override_advice(
                target,
                &for_amd.into_iter().filter(|code| fits(code) != Some(false)).collect::<Vec<_>>(),
            );
        }
        let with_ptx = |code: &Code| format!("{}+PTX", code.name);
        let would_run =
            |name: &String| name.parse::<Build>().is_ok_and(|build| build.code[0].covers(arch));
        if let Some(name) =
            build.code.iter().rev().map(with_ptx).find(would_run).filter(|_| !build.is_read)
        {
            let bare = name.trim_end_matches("+PTX");
            remedy += &format!(
                "; {bare} here means a cubin alone, and if it was built with nvcc -arch={bare} it \
                 has PTX too, and runs: ask for {name}"
            );
        }
        return Some((Some(false), Cause { kind: CauseKind::Arch, message, remedy }));
    }
    let settings = target
        .features(arch)
        .map(|(name, on)| on.map_or(format!("{name} unknown"), |on| format!("{name}{}", sign(on))));
    let message = format!(
        "the build has {}, and the GPU has {} (xnack is predicted)",
        names(&mut covering.iter().copied()),
        join(settings, ", ")
    );
    let needs = covering
        .iter()
        .flat_map(|code| &code.features)
        .find(|(name, on)| name == "xnack" && setting(name) != Some(*on));
    let variable =
        needs.map(|(_, on)| format!(", or try HSA_XNACK={}", u8::from(*on))).unwrap_or_default();
    let cause = Cause {
        kind: CauseKind::Feature,
        message,
        remedy: format!("rebuild with {flag}, which takes either setting{variable}"),
    };
    Some((covering.iter().all(|code| fits(code) == Some(false)).then_some(false), cause))
}

fn wavefront_fault(target: &Target, build: &Build) -> Option<Cause> {
    let own = target.wavefront_size;
    let assumed = build.wavefront_size.filter(|size| *size != own)?;
    let has_wave64_mode = assumed == 64 && target.arch.processor().has_wave64_mode;
    let flag = if has_wave64_mode {
        ", or build with -mwavefrontsize64, which HIP does not support officially"
    } else {
        ""
    };
    Some(Cause {
        kind: CauseKind::WavefrontSize,
        message: format!(
            "the program assumes a wavefront size of {assumed}, and {} runs wave {own}",
            target.arch
        ),
        remedy: format!("use warpSize in place of {assumed}{flag}"),
    })
}

//! Why a build does not run on one GPU, and what mends it.

use super::build::{Build, Code};
use super::driver::Need;
use super::features::Feature;
use super::{Cause, CauseKind, Target};
use crate::catalog;
use crate::model::{Arch, Isa, join};

pub(super) struct Fault {
    pub cause: Cause,
    /// False where it hangs on a setting that is unknown.
    pub is_certain: bool,
}

pub(super) fn of(target: &Target, build: &Build) -> Vec<Fault> {
    let mut faults = Vec::new();
    faults.extend(code_fault(target, build));
    faults.extend(Need::of(target, build).and_then(|need| need.fault(target)));
    faults.extend(wavefront_fault(target, build));
    faults
}

fn code_fault(target: &Target, build: &Build) -> Option<Fault> {
    // A build that names no target assumes nothing.
    if build.code.is_empty() {
        return None;
    }
    let covering: Vec<&Code> = build.code.iter().filter(|code| target.loads(code)).collect();
    if let Some(fault) = override_fault(target, build, &covering) {
        return Some(fault);
    }
    if covering.is_empty() {
        let cause = ignored_code(target, build).unwrap_or_else(|| no_code(target, build));
        return Some(Fault { cause, is_certain: true });
    }
    let mut is_certain = true;
    for code in &covering {
        // With code for either setting of a feature, the setting need not be known.
        if covering.iter().any(|other| are_opposites(code, other)) {
            return None;
        }
        match fits(target, code) {
            Some(true) => return None,
            Some(false) => {}
            None => is_certain = false,
        }
    }
    Some(Fault { cause: wrong_features(target, &covering), is_certain })
}

/// `HSA_OVERRIDE_GFX_VERSION` changes which code is loaded, and translates none of it.
fn override_fault(target: &Target, build: &Build, loaded: &[&Code]) -> Option<Fault> {
    let Target { arch, runs_as, .. } = *target;
    let is_generic = |code: &&Code| code.name.contains("generic") && code.covers(arch);
    if runs_as == arch
        || catalog::same_instruction_set(arch).contains(&runs_as)
        || !loaded.is_empty() && loaded.iter().all(is_generic)
    {
        return None;
    }
    let is_foreign = catalog::instruction_sets_clash(arch, runs_as);
    let outcome = if loaded.is_empty() {
        "and the build has none"
    } else if is_foreign {
        "whose instruction set is another"
    } else {
        "which is not the same processor: some kernels may run, and others crash or go wrong"
    };
    let message =
        format!("HSA_OVERRIDE_GFX_VERSION makes this {arch} load code for {runs_as}, {outcome}");
    let mut remedy = String::from("unset HSA_OVERRIDE_GFX_VERSION");
    if !build.code.iter().any(|code| code.covers(arch)) {
        remedy += &format!(", and rebuild with {}", compiler_flag(arch));
    }
    let cause = Cause { kind: CauseKind::Arch, message, remedy };
    Some(Fault { cause, is_certain: is_foreign || loaded.is_empty() })
}

/// Where the build has code for an NVIDIA GPU, and a variable makes the driver pass over it.
fn ignored_code(target: &Target, build: &Build) -> Option<Cause> {
    let arch = target.arch;
    let (name, ignored, lacking) = if build.code.iter().any(|code| code.has_cubin_for(arch)) {
        (target.jit.forced_by?, "cubins", "PTX")
    } else if build.code.iter().any(|code| code.has_ptx_for(arch)) {
        (target.jit.disabled_by?, "PTX", "cubin")
    } else {
        return None;
    };
    let message = format!(
        "{name}=1 makes the driver ignore the build's {ignored}, and no {lacking} is left for {arch}"
    );
    let mut remedy = format!("unset {name}");
    if let Some(cubin) = cubin_whose_ptx_would_run(build, target) {
        remedy += &ptx_advice(cubin);
    }
    Some(Cause { kind: CauseKind::Arch, message, remedy })
}

/// Whether the GPU has each feature as the code needs it.
fn fits(target: &Target, code: &Code) -> Option<bool> {
    let mut fits = Some(true);
    for need in &code.needs {
        match target.setting(need.feature) {
            Some(is_on) if is_on != need.is_on => return Some(false),
            Some(_) => {}
            None => fits = None,
        }
    }
    fits
}

fn are_opposites(code: &Code, other: &Code) -> bool {
    let ([ours], [theirs]) = (&code.needs[..], &other.needs[..]) else { return false };
    ours.feature == theirs.feature && ours.is_on != theirs.is_on
}

fn compiler_flag(arch: Arch) -> String {
    match arch.0 {
        Isa::Gfx(_) => format!("--offload-arch={arch}"),
        Isa::Sm(capability) => format!("-gencode arch=compute_{capability},code={arch}"),
    }
}

fn no_code(target: &Target, build: &Build) -> Cause {
    let arch = target.runs_as;
    let symptom = match arch.0 {
        Isa::Gfx(_) => "\"Cannot find Symbol\" or \"no binary for GPU\"",
        Isa::Sm(_) => "\"no kernel image is available\"",
    };
    let mut names: Vec<_> = build.code.iter().map(|code| &code.name).collect();
    names.dedup();
    let names = join(names, ", ");
    let message = format!("the build ({names}) has no code for {arch}; expect {symptom}");

    let mut remedy = format!("rebuild with {}", compiler_flag(arch));
    if let (Some(cuda), Isa::Sm(capability)) = (build.cuda, arch.0)
        && cuda.has_dropped(capability)
    {
        remedy += &format!(", and an older toolkit: CUDA {} has dropped {arch}", cuda.major);
    }
    if matches!(arch.0, Isa::Gfx(_)) && build.code.iter().any(|code| code.is_of_family(arch)) {
        remedy += &override_advice(target, build);
    }
    if let Some(name) = cubin_whose_ptx_would_run(build, target) {
        remedy += &ptx_advice(name);
    }
    Cause { kind: CauseKind::Arch, message, remedy }
}

fn ptx_advice(name: &str) -> String {
    format!(
        "; {name} here means a cubin alone, and if it was built with nvcc -arch={name} it has PTX \
         too, and runs: ask for {name}+PTX"
    )
}

/// What `HSA_OVERRIDE_GFX_VERSION` could do for a build with no code for this GPU.
fn override_advice(target: &Target, build: &Build) -> String {
    for stand_in in catalog::same_instruction_set(target.arch) {
        let has_code = build
            .code
            .iter()
            .any(|code| code.covers(stand_in) && fits(target, code) != Some(false));
        if has_code && let Isa::Gfx(number) = stand_in.0 {
            let (major, minor, stepping) = (number >> 8, number >> 4 & 15, number & 15);
            return format!(
                ", or set HSA_OVERRIDE_GFX_VERSION={major:x}.{minor}.{stepping}, since the \
                 instruction set is the same"
            );
        }
    }
    "; HSA_OVERRIDE_GFX_VERSION is unsafe here".into()
}

/// `nvcc -arch=sm_80` embeds PTX too, which someone who types `sm_80` may not know.
fn cubin_whose_ptx_would_run<'b>(build: &'b Build, target: &Target) -> Option<&'b str> {
    if build.is_read {
        return None;
    }
    for code in build.code.iter().rev() {
        if let Ok(with_ptx) = format!("{}+PTX", code.name).parse::<Build>()
            && target.loads(&with_ptx.code[0])
        {
            return Some(&code.name);
        }
    }
    None
}

fn wrong_features(target: &Target, covering: &[&Code]) -> Cause {
    let arch = target.runs_as;
    let mut settings = Vec::new();
    for feature in Feature::all_of(arch) {
        settings.push(match target.setting(feature) {
            Some(is_on) => feature.set_to(is_on).to_string(),
            None => format!("{feature} unknown"),
        });
    }
    let names = join(covering.iter().map(|code| &code.name), ", ");
    let message = format!(
        "the build has {names}, and the GPU has {} (xnack is predicted)",
        join(settings, ", ")
    );

    // SRAM ECC is the machine's, but each process chooses XNACK for itself.
    let mut remedy = format!("rebuild with {}, which takes either setting", compiler_flag(arch));
    for need in covering.iter().flat_map(|code| &code.needs) {
        if need.feature == Feature::Xnack && target.setting(Feature::Xnack) != Some(need.is_on) {
            remedy += &format!(", or try HSA_XNACK={}", u8::from(need.is_on));
            break;
        }
    }
    Cause { kind: CauseKind::Feature, message, remedy }
}

fn wavefront_fault(target: &Target, build: &Build) -> Option<Fault> {
    let (assumed, own) = (build.wavefront_size?, target.wavefront_size);
    if assumed == own {
        return None;
    }
    let message = format!(
        "the program assumes a wavefront size of {assumed}, and {} runs wave {own}",
        target.arch
    );
    let mut remedy = format!("use warpSize in place of {assumed}");
    if assumed == 64 && target.arch.processor().has_wave64_mode {
        remedy += ", or build with -mwavefrontsize64, which HIP does not support officially";
    }
    Some(Fault {
        cause: Cause { kind: CauseKind::WavefrontSize, message, remedy },
        is_certain: true,
    })
}

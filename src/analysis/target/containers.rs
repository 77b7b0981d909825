//! The verdict on a file that holds many fatbins or offload bundles.

use super::driver::{self, Need};
use super::faults::Fault;
use super::{Build, Cause, CauseKind, GpuVerdict, Target, Verdict, verdict};
use crate::model::Isa;

/// Fatbins or offload bundles that have the same targets.
pub(crate) struct Containers {
    pub build: Build,
    pub count: usize,
}

/// `whole` has the code of all of `containers`. `None` if there are none.
pub(crate) fn judge_containers(
    targets: &[Target],
    containers: &[Containers],
    whole: &Build,
) -> Option<Verdict> {
    // HIP gives each source file one bundle, and each must have code for the GPU.
    let each = containers.iter().map(|alike| verdict::judge(targets, &alike.build));
    let mut gpus = each.reduce(Verdict::and)?.gpus;

    let total = count(containers);
    for gpu in &mut gpus {
        let target = targets.iter().find(|target| target.label == gpu.label)?;
        let mut covering = Vec::new();
        for alike in containers {
            if alike.build.code.iter().any(|code| target.loads(code)) {
                covering.push(alike);
            }
        }
        let covered = count(covering.iter().copied());
        match target.arch.0 {
            Isa::Sm(_) if covered == 0 => *gpu = verdict::judge_gpu(target, whole),
            Isa::Sm(_) => *gpu = judge_fatbins(target, &covering, total, whole),
            Isa::Gfx(_) if 0 < covered && covered < total => gpu.notes.push(format!(
                "{covered} of its {total} offload bundles {} code for {}; the other source files \
                 were built without it",
                have(covered),
                target.runs_as
            )),
            Isa::Gfx(_) => {}
        }
    }
    Some(Verdict::of(gpus))
}

/// CUDA's libraries keep the kernels of some architectures in fatbins of their own, and launch
/// only those that suit the GPU. Headers do not tell that from a source file that lacks a target.
fn judge_fatbins(
    target: &Target,
    covering: &[&Containers],
    total: usize,
    whole: &Build,
) -> GpuVerdict {
    let covered = count(covering.iter().copied());
    let share =
        format!("{covered} of its {total} fatbins {} code for {}", have(covered), target.arch);
    let (mut faults, mut notes) = (Vec::new(), Vec::new());
    if let Some(Refusal { mut fault, fatbins }) = refusal(target, covering) {
        // Fatbins that the driver refuses may be meant for other GPUs, and never be launched.
        if fatbins < covered {
            fault.is_certain = false;
            fault.cause.message = format!(
                "for {fatbins} of its {covered} fatbins with code for {}, {}",
                target.arch, fault.cause.message
            );
        }
        if are_strays(fatbins, covered) {
            notes.push(format!(
                "the driver may not load {fatbins} of its {covered} fatbins with code for {}, \
                 which may be no more than a linker's stub",
                target.arch
            ));
        } else {
            faults.push(fault);
        }
    }
    if are_strays(covered, total) {
        let cause = Cause {
            kind: CauseKind::Arch,
            message: format!("only {share}, which may be no more than a linker's stub"),
            remedy: format!("look for {} in the list of GPUs that it was built for", target.arch),
        };
        faults.push(Fault { cause, is_certain: false });
    }

    let mut gpu = GpuVerdict::of(target, faults);
    if gpu.runs != Some(true) {
        return gpu;
    }
    gpu.notes = notes;
    if covered < total {
        gpu.notes.push(format!(
            "{share}. CUDA libraries keep separate fatbins for some architectures; in a build of \
             your own, a kernel from one of the others fails when it is launched"
        ));
    }
    gpu.notes.extend(driver::note(target, whole));
    gpu
}

/// A large library can hold a few fatbins for nvcc's default target, such as the stub of a device
/// link. cuBLAS 12.9 has one. They prove nothing either way.
fn are_strays(fatbins: usize, among: usize) -> bool {
    fatbins <= 3 && fatbins * 20 < among
}

/// The fatbins that a driver would not load.
struct Refusal {
    /// That of the one that asks the most.
    fault: Fault,
    fatbins: usize,
}

fn refusal(target: &Target, covering: &[&Containers]) -> Option<Refusal> {
    let (mut unmet, mut fatbins) = (Vec::new(), 0);
    for alike in covering {
        if let Some(need) = Need::of(target, &alike.build)
            && need.fault(target).is_some()
        {
            unmet.push(need);
            fatbins += alike.count;
        }
    }
    Some(Refusal { fault: Need::greatest(unmet)?.fault(target)?, fatbins })
}

fn count<'a>(containers: impl IntoIterator<Item = &'a Containers>) -> usize {
    containers.into_iter().map(|alike| alike.count).sum()
}

fn have(count: usize) -> &'static str {
    if count == 1 { "has" } else { "have" }
}

//! NCCL's route from one GPU to another, and whether it allows P2P there.

use super::PathType;
use super::system::{Direct, GpuNode, Outcome, Path, System};
use crate::model::{CpuArch, CpuVendor, MegabytesPerSecond};

/// A fabric's rate decides nothing here: it is never compared with another.
const FABRIC_BANDWIDTH: MegabytesPerSecond = MegabytesPerSecond::new(u32::MAX);

pub(super) fn route(system: &System<'_>, from: &GpuNode<'_>, to: &GpuNode<'_>) -> Option<Outcome> {
    let path = match fabric_type(system, from, to) {
        Some(kind) => Path { kind, bandwidth: FABRIC_BANDWIDTH },
        None => system.over_pci(from.place.as_ref()?, to.place.as_ref()?)?,
    };
    let level = match level(system) {
        Some(level) => level,
        // No CPU makes the default lower than this.
        None if path.kind <= PathType::Pxb => PathType::Pxb,
        None => return None,
    };
    let reason = if path.kind > level {
        format!("{} is past the P2P level, {level}", path.kind)
    } else if !is_refused(system, from, to, path.kind) {
        return Some(Outcome { path, direct: Direct::On });
    } else if path.kind <= PathType::Nvb && !system.is_rccl && !system.variables.ignores_refused_p2p
    {
        return Some(Outcome { path, direct: Direct::Aborts });
    } else {
        "the driver refuses peer access".into()
    };
    // Without P2P, data is staged in host memory.
    let detour = system.through_cpu(from.place.as_ref()?, to.place.as_ref()?)?;
    Some(Outcome { path: detour, direct: Direct::Off(reason) })
}

/// Through another GPU, NCCL asks the driver about each of the two hops, and not about the ends.
fn is_refused(system: &System<'_>, from: &GpuNode<'_>, to: &GpuNode<'_>, kind: PathType) -> bool {
    let refuses = |a: &GpuNode<'_>, b: &GpuNode<'_>| {
        [(a, b), (b, a)]
            .iter()
            .any(|(a, b)| system.topology.route(a.gpu, b.gpu).peer_access() == Some(false))
    };
    if kind != PathType::Nvb {
        return refuses(from, to);
    }
    let mut between = from.neighbours.intersection(&to.neighbours).map(|gpu| &system.gpus[*gpu]);
    between.all(|gpu| refuses(from, gpu) || refuses(gpu, to))
}

fn fabric_type(system: &System<'_>, from: &GpuNode<'_>, to: &GpuNode<'_>) -> Option<PathType> {
    if from.neighbours.contains(&to.position) {
        return Some(if system.is_rccl { PathType::Xgmi } else { PathType::Nvl });
    }
    let share_a_neighbour = !from.neighbours.is_disjoint(&to.neighbours);
    (share_a_neighbour && !system.is_rccl).then_some(PathType::Nvb)
}

/// The farthest type on which P2P is allowed. The default can depend on the CPU.
fn level(system: &System<'_>) -> Option<PathType> {
    if let Some(level) = system.variables.p2p_level {
        return Some(level);
    }
    let has_too_many_gpus = !system.is_rccl && system.gpus.len() > 2;
    if has_too_many_gpus && !system.may_be_smaller {
        return Some(PathType::Pxb);
    }
    let is_far_reaching = match system.topology.cpu_arch()? {
        CpuArch::X86 => system.topology.cpu_model()?.vendor == CpuVendor::Amd,
        arch => system.is_rccl && arch != CpuArch::Arm,
    };
    if !is_far_reaching {
        return Some(PathType::Pxb);
    }
    (!has_too_many_gpus).then_some(PathType::Sys)
}

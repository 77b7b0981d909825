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
    // XGMI is RCCL's name for NVL, so it is not past it.
    let is_too_far = path.kind > level && !(path.kind == PathType::Xgmi && level == PathType::Nvl);
    let reason = if is_too_far {
        format!("{} is past the P2P level, {level}", path.kind)
    } else if system.topology.route(from.gpu, to.gpu).peer_access() == Some(false) {
        "the driver refuses peer access".into()
    } else {
        return Some(Outcome { path, direct: Direct::On });
    };
    // Without P2P, data is staged in host memory.
    let detour = system.through_cpu(from.place.as_ref()?, to.place.as_ref()?)?;
    Some(Outcome { path: detour, direct: Direct::Off(reason) })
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
    if system.view.variable("NCCL_P2P_DISABLE") == Some("1") {
        return Some(PathType::Loc);
    }
    if let Some(level) = system.level("NCCL_P2P_LEVEL") {
        return Some(level);
    }
    if !system.is_rccl && system.gpus.len() > 2 {
        return Some(PathType::Pxb);
    }
    let is_far_reaching = match system.topology.cpu_arch()? {
        CpuArch::X86 => system.topology.cpu_model()?.vendor == CpuVendor::Amd,
        arch => system.is_rccl && arch != CpuArch::Arm,
    };
    Some(if is_far_reaching { PathType::Sys } else { PathType::Pxb })
}

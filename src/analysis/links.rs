//! Whether a GPU's links are all there. `plan`, `check` and `diff` share these rules.

use crate::catalog;
use crate::model::{Arch, Basis, Device, Gpu, Hop, LinkKind, MegabytesPerSecond, PcieLink, Peer};

/// No board has more NVLinks for each GPU, so a row of a matrix that adds up to more is switched.
const MOST_NVLINKS: u32 = 18;

/// A GPU has fewer active NVLinks than it should.
#[derive(Debug, Clone, Copy)]
pub(super) struct Shortfall {
    pub active: u32,
    pub expected: u32,
}

/// How many of its NVLinks are up, from their status or else from a saved matrix.
pub(super) fn active_nvlinks(gpu: Gpu<'_>) -> Option<u32> {
    // MIG takes the links down.
    if !gpu.vendor().has_fabric(LinkKind::Nvlink) || gpu.is_in_mig_mode() {
        return None;
    }
    gpu.active_links().or_else(|| by_matrix(gpu))
}

fn by_matrix(gpu: Gpu<'_>) -> Option<u32> {
    let mut counts = Vec::new();
    for (peer, link) in gpu.edges() {
        if matches!(peer, Peer::Gpu(_)) && link.basis == Basis::Imported {
            counts.push(link.count?);
        }
    }
    let total = counts.iter().sum();
    let board = catalog::board_nvlinks(gpu.id(), gpu.model());
    if gpu.edge(Peer::Nvswitch).is_some() || total > board.unwrap_or(MOST_NVLINKS) {
        return counts.into_iter().max();
    }
    // A matrix of some of a mesh's GPUs leaves out the links to the others.
    let others = same_model(gpu).count() - 1;
    (others > 0 && counts.len() >= others).then_some(total)
}

/// The GPUs of its model, itself among them.
pub(super) fn same_model(gpu: Gpu<'_>) -> impl Iterator<Item = Gpu<'_>> {
    gpu.topology().gpus().filter(move |other| {
        other.vendor() == gpu.vendor()
            && other.id() == gpu.id()
            && (gpu.id().is_some() || other.model() == gpu.model())
    })
}

/// What is known of whether a GPU's NVLinks are all there.
#[derive(Debug, Clone, Copy)]
pub(super) enum Nvlinks {
    Sound,
    Short(Shortfall),
    /// Their state is known, and neither its peers nor its board say what it should be.
    NoStandard,
    Unseen,
}

/// `None` where its links are all there, or where nothing says that they are not.
pub(super) fn nvlink_shortfall(gpu: Gpu<'_>) -> Option<Shortfall> {
    match judge_nvlinks(gpu) {
        Nvlinks::Short(shortfall) => Some(shortfall),
        Nvlinks::Sound | Nvlinks::NoStandard | Nvlinks::Unseen => None,
    }
}

pub(super) fn judge_nvlinks(gpu: Gpu<'_>) -> Nvlinks {
    let Some(active) = active_nvlinks(gpu) else { return Nvlinks::Unseen };
    if gpu.topology().has_nvlink_disabled() {
        return Nvlinks::NoStandard;
    }
    let board = catalog::board_nvlinks(gpu.id(), gpu.model());
    let peers: Vec<_> = same_model(gpu).filter(|peer| !peer.is_in_mig_mode()).collect();
    let counts: Vec<_> = peers.iter().filter_map(|peer| active_nvlinks(*peer)).collect();
    let mut expected = counts.iter().copied().max().unwrap_or(active);

    let is_from_matrix = gpu.active_links().is_none();
    let linked_peers =
        |gpu: &Gpu<'_>| gpu.edges().filter(|(_, link)| link.kind == LinkKind::Nvlink).count();
    if is_from_matrix {
        // A job's part of a mesh is uneven too, so only the pattern of a whole board is judged.
        let linked = counts.iter().filter(|count| **count > 0).count();
        let is_all_to_all =
            peers.iter().map(linked_peers).all(|others| others == 0 || others + 1 >= linked);
        let are_bridged_pairs = peers.iter().all(|peer| linked_peers(peer) <= 1);
        if !(are_bridged_pairs || peers.len() >= 8 || peers.len() >= 4 && is_all_to_all) {
            return Nvlinks::Unseen;
        }
    }
    // A card without a bridge has no active link, by design.
    let is_unnamed_board = gpu.id().is_none()
        && gpu.model().is_none()
        && peers.iter().any(|peer| linked_peers(peer) > 1);
    if active == 0 && board.is_none() && !is_unnamed_board {
        // A matrix alone does not name the model, which may be a board's.
        let is_named = gpu.id().is_some() || gpu.model().is_some();
        return if is_named { Nvlinks::Sound } else { Nvlinks::NoStandard };
    }

    // Some boards, and guests with a few of a board's GPUs, leave links unused.
    let has_switch = gpu.edge(Peer::Nvswitch).is_some() && peers.len() > 1;
    let is_whole_board = peers.len() >= 8
        || peers.len() >= 4
            && (gpu.arch() >= Some(Arch::sm(80)) || expected == 0)
            && gpu.topology().virtual_machine() != Some(true);
    if has_switch || is_whole_board && !is_from_matrix {
        expected = expected.max(board.unwrap_or(0));
    }
    if active < expected {
        Nvlinks::Short(Shortfall { active, expected })
    } else if Some(active) < board && (active == 0 || counts.len() < 2) {
        Nvlinks::NoStandard
    } else {
        Nvlinks::Sound
    }
}

/// An idle Radeon narrows its slot's link as well as slowing it.
pub(super) fn may_have_narrowed_at_idle(device: Device<'_>, slot: &Hop) -> bool {
    let narrows = device
        .as_gpu()
        .is_some_and(|gpu| gpu.vendor().row().narrows_link_at_idle && gpu.is_consumer());
    let speed = |link: Option<PcieLink>| link?.speed;
    narrows && speed(slot.link).zip(speed(slot.max_link)).is_some_and(|(now, best)| now < best)
}

/// What each link above `device` carries under load, from its slot up.
pub(super) fn capacities(device: Device<'_>) -> Vec<(Hop, Option<MegabytesPerSecond>)> {
    let mut capacities = Vec::new();
    for (position, hop) in device.uplinks().unwrap_or_default().into_iter().enumerate() {
        let mut link = hop.link.or(hop.max_link).unwrap_or_default();
        if position == 0 && device.is_gpu() {
            // A GPU saves power on its link until it has work.
            let best = hop.max_link.unwrap_or_default();
            link.speed = best.speed;
            if may_have_narrowed_at_idle(device, &hop) {
                link.width = best.width;
            }
        }
        capacities.push((hop, link.bandwidth()));
    }
    capacities
}

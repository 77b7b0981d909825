//! Hands ranks the cores that a strictly local division would leave idle or lopsided.

use std::collections::BTreeSet;

use super::cpus::{Core, Cores};
use super::domains::Domains;
use super::gpus::Choice;
use super::shares::Seat;
use crate::model::{CpuId, CpuSet, NumaNode, Topology, View};

/// `shares` holds each rank's local cores.
///
/// Without a plan, the ranks would spread over all of the job's CPUs. One rank for each GPU of a
/// whole machine stays local, as under mpibind, unless that costs it over half of its even share.
pub(super) fn balance(
    topology: &Topology,
    view: &View,
    choice: &Choice<'_>,
    seats: &[Seat<'_>],
    shares: &mut [Vec<Core>],
) {
    let Some(online) = topology.cpus() else { return };
    let allowed = online.clone().within(view.cpus());
    let is_allotted = allowed != *online && choice.is_all_in_view;
    // Otherwise the other CPUs may be another job's. An unbound rank uses them all already.
    if !(is_allotted || choice.is_whole_machine) || shares.iter().any(Vec::is_empty) {
        return;
    }

    let mut gpu_counts = vec![0; shares.len()];
    for seat in seats {
        gpu_counts[seat.rank] += 1;
    }
    let cores = Cores::of(topology).within(&allowed);
    let even_share = cores.len() / seats.len();
    let per_gpu = |shares: &[Vec<Core>], rank: usize| shares[rank].len() / gpu_counts[rank];
    let is_cramped = |shares: &[Vec<Core>], rank: usize| per_gpu(shares, rank) < even_share / 2;
    let ranks = 0..shares.len();
    let has_few_ranks = shares.len() == 1 || shares.len() < seats.len() + choice.left_in_view.len();
    if !is_allotted && !has_few_ranks && !ranks.clone().any(|rank| is_cramped(shares, rank)) {
        return;
    }

    let used: BTreeSet<CpuId> = shares.iter().flatten().flatten().copied().collect();
    let spare = cores.into_values().filter(|core| !core.iter().any(|cpu| used.contains(cpu)));
    share_spare(topology, seats, spare.collect(), shares);

    while let Some(poor) = ranks.clone().find(|rank| is_cramped(shares, *rank)) {
        let richest = ranks.clone().max_by_key(|rank| per_gpu(shares, *rank));
        let Some(rich) = richest.filter(|rich| per_gpu(shares, *rich) > even_share) else { return };
        let core = shares[rich].pop();
        shares[poor].extend(core);
    }
}

/// Each package's spare cores go, by L3 domain or in runs, to the seats on it; where it has none, to all seats.
fn share_spare(
    topology: &Topology,
    seats: &[Seat<'_>],
    spare: Vec<Core>,
    shares: &mut [Vec<Core>],
) {
    let packages = topology.packages().unwrap_or_default();
    let package_of = |cpu: CpuId| packages.iter().position(|package| package.cpus().contains(cpu));
    let first_local_cpu = |seat: &Seat<'_>| {
        let gpu = seat.agent.gpu;
        let of_node = || topology.numa_node(gpu.numa_node()?).and_then(NumaNode::cpus);
        gpu.cpus().or_else(of_node).map(CpuSet::iter)?.next()
    };
    let with_spare: BTreeSet<_> = spare.iter().map(|core| package_of(core[0])).collect();
    let domains = Domains::of(topology);
    for package in with_spare {
        let is_near = |seat: &&Seat<'_>| first_local_cpu(seat).and_then(package_of) == package;
        let mut takers: Vec<_> = seats.iter().filter(is_near).copied().collect();
        if takers.is_empty() {
            takers.extend(seats);
        }
        let cores: Vec<_> =
            spare.iter().filter(|core| package_of(core[0]) == package).cloned().collect();
        if let Some(divided) = domains.divide(&cores, &takers, None) {
            for share in divided {
                shares[share.rank].extend(share.cores);
            }
            continue;
        }
        for (position, core) in cores.iter().enumerate() {
            shares[takers[position * takers.len() / cores.len()].rank].push(core.to_vec());
        }
    }
}

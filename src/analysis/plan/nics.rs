//! Each rank's NICs, decided for the whole machine at once.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::rails::{Network, Rail};
use crate::model::{Device, MegabitsPerSecond, Nic, PciClass};

/// How far a NIC is from a GPU. Nearer sorts first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Distance {
    class_is_unknown: bool,
    class: Option<PciClass>,
    maybe_other_node: bool,
    maybe_other_package: bool,
}

impl Distance {
    pub fn between(gpu: Device<'_>, nic: Nic<'_>) -> Self {
        let route = gpu.topology().route(gpu, nic);
        let class = route.pci();
        Self {
            class_is_unknown: class.is_none(),
            class,
            maybe_other_node: gpu.numa_node().is_none() || gpu.numa_node() != nic.numa_node(),
            maybe_other_package: route.crosses_packages() != Some(false),
        }
    }

    pub fn is_through_switches(self) -> bool {
        matches!(self.class, Some(PciClass::Pix | PciClass::Pxb))
    }
}

impl<'t> crate::Gpu<'t> {
    /// The NICs that are equally nearest to it over PCI, whatever their state. `None` where the
    /// distance to every NIC is unknown.
    pub fn nearest_nics(self) -> Option<Vec<Nic<'t>>> {
        let distance = |nic: &Nic<'_>| Distance::between(self.into(), *nic);
        let Some(least) = self.topology().nics().map(|nic| distance(&nic)).min() else {
            return Some(Vec::new());
        };
        least.class?;
        Some(self.topology().nics().filter(|nic| distance(nic) == least).collect())
    }
}

/// One of the NICs that are nearest to a GPU.
#[derive(Debug, Clone, Copy)]
struct Candidate {
    /// Its position among the network's rails.
    rail: usize,
    speed: MegabitsPerSecond,
}

/// The positions among the network's rails of those that are equally nearest to `gpu`.
fn nearest_rails(network: &Network<'_>, gpu: Device<'_>) -> Vec<usize> {
    let to_each: Vec<_> =
        network.rails.iter().map(|rail| Distance::between(gpu, rail.nic)).collect();
    let least = to_each.iter().min().copied();
    (0..to_each.len()).filter(|position| Some(to_each[*position]) == least).collect()
}

/// The positions of the fastest among the rails that are nearest to `gpu`.
pub(super) fn best_rails(network: &Network<'_>, gpu: Device<'_>) -> Vec<usize> {
    let nearest = candidates(network, &nearest_rails(network, gpu));
    let fastest = nearest.iter().map(|candidate| candidate.speed).max();
    let best = nearest.iter().filter(|candidate| Some(candidate.speed) == fastest);
    best.map(|candidate| candidate.rail).collect()
}

/// For each of `gpus`, positions among the network's rails. A GPU comes once for each of its ranks.
pub(super) fn assign(network: &Network<'_>, gpus: &[Device<'_>]) -> Vec<Vec<usize>> {
    let mut distances = Vec::new();
    let mut nearest = Vec::new();
    for gpu in gpus {
        let positions = nearest_rails(network, *gpu);
        distances
            .push(positions.first().map(|rail| Distance::between(*gpu, network.rails[*rail].nic)));
        nearest.push(candidates(network, &positions));
    }
    if let Some(chosen) = several_each(&nearest) {
        return chosen;
    }
    // Ranks with a NIC close by, or with little choice, go first; the rest even out the load.
    let mut order: Vec<_> = (0..gpus.len()).collect();
    order.sort_by_key(|rank| (distances[*rank], nearest[*rank].len()));
    one_each(&nearest, &order, network.rails.len())
}

/// Speeds go by port rate, or else by slot, whichever is known for all.
fn candidates<'t>(network: &Network<'t>, positions: &[usize]) -> Vec<Candidate> {
    let with_speeds = |speed_of: fn(&Rail<'t>) -> Option<MegabitsPerSecond>| -> Option<Vec<_>> {
        positions
            .iter()
            .map(|&rail| Some(Candidate { rail, speed: speed_of(&network.rails[rail])? }))
            .collect()
    };
    let all_equal = || with_speeds(|_| Some(MegabitsPerSecond::new(1)));
    with_speeds(Rail::rate)
        .or_else(|| with_speeds(Rail::slot_rate))
        .or_else(all_equal)
        .unwrap_or_default()
}

/// Where the fastest of the nearest NICs divide into two or more for every rank, with none shared.
fn several_each(nearest: &[Vec<Candidate>]) -> Option<Vec<Vec<usize>>> {
    let mut ranks_by_pool = BTreeMap::<Vec<usize>, Vec<usize>>::new();
    for (rank, candidates) in nearest.iter().enumerate() {
        let fastest = candidates.iter().map(|candidate| candidate.speed).max()?;
        let pool = candidates
            .iter()
            .filter(|candidate| candidate.speed == fastest)
            .map(|candidate| candidate.rail);
        ranks_by_pool.entry(pool.collect()).or_default().push(rank);
    }
    let mut taken = BTreeSet::new();
    let mut chosen = vec![Vec::new(); nearest.len()];
    for (pool, ranks) in ranks_by_pool {
        let each = pool.len() / ranks.len();
        if each < 2 || !pool.iter().all(|rail| taken.insert(*rail)) {
            return None;
        }
        for (share, rank) in pool.chunks(each).zip(ranks) {
            chosen[rank] = share.to_vec();
        }
    }
    Some(chosen)
}

/// Each rank takes the nearest NIC on which it would get the most bandwidth.
fn one_each(nearest: &[Vec<Candidate>], order: &[usize], rail_count: usize) -> Vec<Vec<usize>> {
    let mut users = vec![0u64; rail_count];
    let mut chosen = vec![Vec::new(); nearest.len()];
    for &rank in order {
        let share_in_bits = |candidate: &Candidate| {
            u64::from(candidate.speed.get()) * 1_000_000 / (users[candidate.rail] + 1)
        };
        let best = nearest[rank]
            .iter()
            .min_by_key(|candidate| (Reverse(share_in_bits(candidate)), users[candidate.rail]));
        if let Some(&Candidate { rail, .. }) = best {
            users[rail] += 1;
            chosen[rank].push(rail);
        }
    }
    chosen
}

//! Each rank's local CPUs and memory nodes.

use std::collections::{BTreeMap, BTreeSet};

use super::domains::{Domains, Share};
use super::gpus::Choice;
use super::shares::Seat;
use super::{balance, placement};
use crate::model::{
    CpuId, CpuSet, Device, NumaId, NumaNode, Package, Topology, View, Warning, join,
};

#[derive(Debug, Clone, Default)]
pub(super) struct Host {
    pub cpus: Option<CpuSet>,
    pub core_count: Option<usize>,
    pub numa_nodes: BTreeSet<NumaId>,
}

/// One for each rank.
pub(super) fn assign(
    topology: &Topology,
    view: &View,
    choice: &Choice<'_>,
    seats: &[Seat<'_>],
    cores_per_rank: Option<usize>,
    warnings: &mut Vec<Warning>,
) -> Vec<Host> {
    let mut hosts = Vec::new();
    let mut seats_by_pool = BTreeMap::<CpuSet, Vec<Seat<'_>>>::new();
    for own in seats.chunk_by(|a, b| a.rank == b.rank) {
        let mut host = Host::default();
        let mut pools = Vec::new();
        for seat in own {
            let gpu = Device::from(seat.agent.gpu);
            let mut faults = Vec::new();
            pools.extend(allowed_cpus(gpu, view, &mut faults).map(|pool| (pool, *seat)));
            host.numa_nodes.extend(memory_node(gpu, view, &mut faults));
            for fault in faults {
                let warning = placement(format!("{} {fault}", gpu.label())).about(gpu.address());
                if !warnings.contains(&warning) {
                    warnings.push(warning);
                }
            }
        }
        hosts.push(host);
        // Binding a rank beside some of its GPUs would starve the others.
        if pools.len() < own.len() {
            continue;
        }
        if cores_per_rank.is_some() || own.len() == seats.len() {
            pools = vec![(CpuSet::union_of(pools.iter().map(|(pool, _)| pool)), own[0])];
        }
        for (pool, seat) in pools {
            seats_by_pool.entry(pool).or_default().push(seat);
        }
    }

    let mut shares = vec![Vec::new(); hosts.len()];
    // Small pools choose first, since a larger one that overlaps them has cores to spare.
    let mut pools: Vec<_> = seats_by_pool.into_iter().collect();
    pools.sort_by_key(|(pool, _)| pool.len());
    let mut cores = Cores::of(topology);
    for (pool, mut takers) in pools {
        let labels: BTreeSet<_> = takers.iter().map(|seat| seat.agent.gpu.label()).collect();
        // The GPUs of one rank need no core each.
        if takers[0].rank == takers[takers.len() - 1].rank
            || cores.within(&pool).len() < takers.len()
        {
            takers.dedup_by_key(|seat| seat.rank);
        }
        let division = cores.divide(&pool, &takers, cores_per_rank);
        if let Some(fault) = division.fault {
            warnings.push(placement(format!("the ranks on {} {fault}", join(labels, ", "))));
        }
        for share in division.shares {
            shares[share.rank].extend(share.cores);
        }
    }
    for share in &mut shares {
        share.sort();
        share.dedup();
    }
    if cores_per_rank.is_none() {
        balance::balance(topology, view, choice, seats, &mut shares);
    }
    for (host, share) in hosts.iter_mut().zip(shares).filter(|(_, share)| !share.is_empty()) {
        host.core_count = Some(share.len());
        host.cpus = Some(share.into_iter().flatten().collect());
    }
    hosts
}

fn may_have_cpus(node: &NumaNode) -> bool {
    node.cpus().is_none_or(|cpus| !cpus.is_empty())
}

/// The GPU's own node if it passes `test` or is not described, or else the nearest that passes.
fn nearest(gpu: Device<'_>, test: fn(&NumaNode) -> bool) -> Option<NumaId> {
    let topology = gpu.topology();
    let Some(own) = topology.numa_node(gpu.numa_node()?).filter(|node| !test(node)) else {
        return gpu.numa_node();
    };
    let passing = topology
        .numa_nodes()?
        .iter()
        .filter(|other| test(other) && own.distance(other.id()).is_some());
    passing.map(NumaNode::id).min_by_key(|other| own.distance(*other))
}

fn allowed_cpus(gpu: Device<'_>, view: &View, faults: &mut Vec<String>) -> Option<CpuSet> {
    let mut local = gpu.cpus().filter(|cpus| !cpus.is_empty());
    if local.is_none()
        && let Some(node) = nearest(gpu, may_have_cpus)
    {
        local = gpu.topology().numa_node(node).and_then(NumaNode::cpus);
        if local.is_some() && Some(node) != gpu.numa_node() {
            faults.push(format!("has no local CPU online, so it gets those of NUMA node {node}"));
        }
    }
    let Some(local) = local else {
        faults.push("has no known local CPUs, so none are bound".into());
        return None;
    };
    let allowed = local.clone().within(view.cpus());
    if allowed.is_empty() {
        faults.push(format!(
            "has its local CPUs ({}) outside the cpuset, so none are bound",
            local.abridged()
        ));
        return None;
    }
    Some(allowed)
}

/// A node without CPUs is a device's memory, and no place for a process's own.
fn memory_node(gpu: Device<'_>, view: &View, faults: &mut Vec<String>) -> Option<NumaId> {
    let node = nearest(gpu, |node| {
        may_have_cpus(node) && node.memory().is_none_or(|size| size.get() > 0)
    })?;
    if view.memory_nodes().is_some_and(|allowed| !allowed.contains(&node)) {
        faults.push(format!("has its memory node ({node}) outside the cpuset, so none is bound"));
        return None;
    }
    Some(node)
}

/// The allowed CPUs of one core.
pub(super) type Core = Vec<CpuId>;

struct Division {
    shares: Vec<Share>,
    /// Why the shares may not be disjoint.
    fault: Option<String>,
}

/// A core goes by its lowest CPU.
pub(super) struct Cores {
    of_cpu: BTreeMap<CpuId, CpuId>,
    taken: BTreeSet<CpuId>,
    domains: Domains,
}

impl Cores {
    pub fn of(topology: &Topology) -> Self {
        let mut of_cpu = BTreeMap::new();
        for core in
            topology.packages().unwrap_or_default().iter().filter_map(Package::cores).flatten()
        {
            let Some(lowest) = core.iter().next() else { continue };
            of_cpu.extend(core.iter().map(|cpu| (cpu, lowest)));
        }
        Self { of_cpu, taken: BTreeSet::new(), domains: Domains::of(topology) }
    }

    /// The cores that `pool` makes, each by its lowest CPU.
    pub fn within(&self, pool: &CpuSet) -> BTreeMap<CpuId, Core> {
        let mut cores = BTreeMap::<CpuId, Core>::new();
        for cpu in pool.iter() {
            cores.entry(*self.of_cpu.get(&cpu).unwrap_or(&cpu)).or_default().push(cpu);
        }
        cores
    }

    /// Splits `pool` into whole cores for each of `seats`.
    fn divide(&mut self, pool: &CpuSet, seats: &[Seat<'_>], each: Option<usize>) -> Division {
        let ranks = seats.len();
        let mut cores = self.within(pool);
        let free = cores.keys().filter(|core| !self.taken.contains(*core)).count();
        let mut fault = None;
        if free < ranks {
            fault = Some(format!("share cores: CPUs {} have too few to go round", pool.abridged()));
        } else {
            cores.retain(|core, _| !self.taken.contains(core));
            if ranks > 1 && pool.iter().any(|cpu| !self.of_cpu.contains_key(&cpu)) {
                fault =
                    Some(format!("may share cores: those of CPUs {} are unknown", pool.abridged()));
            }
        }

        let cores: Vec<_> = cores.into_values().collect();
        if let Some(each) = each
            && cores.len() < each.saturating_mul(ranks)
        {
            fault.get_or_insert(format!(
                "get fewer than {each} cores each: CPUs {} have too few",
                pool.abridged()
            ));
        }
        let by_domain = self.domains.divide(&cores, seats, each);
        let shares = by_domain.unwrap_or_else(|| plain_runs(&cores, seats, each));
        for core in shares.iter().flat_map(|share| &share.cores) {
            self.taken.insert(*self.of_cpu.get(&core[0]).unwrap_or(&core[0]));
        }
        Division { shares, fault }
    }
}

/// A run of cores for each seat. Where there are too few, neighbours share one.
fn plain_runs(cores: &[Core], seats: &[Seat<'_>], each: Option<usize>) -> Vec<Share> {
    let count = each.map_or(cores.len(), |each| cores.len().min(each.saturating_mul(seats.len())));
    let mut shares = Vec::new();
    for (position, seat) in seats.iter().enumerate() {
        let first = position * count / seats.len();
        let end = ((position + 1) * count / seats.len()).max(first + 1);
        shares.push(Share { rank: seat.rank, cores: cores[first..end].to_vec() });
    }
    shares
}

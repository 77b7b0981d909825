//! Each rank's CPUs and memory node.

use std::collections::{BTreeMap, BTreeSet};

use super::placement;
use crate::model::{CpuId, CpuSet, Device, NumaId, NumaNode, Topology, View, Warning, join};

#[derive(Debug, Clone, Default)]
pub(super) struct Host {
    pub cpus: Option<CpuSet>,
    pub numa_node: Option<NumaId>,
}

pub(super) fn assign(
    topology: &Topology,
    view: &View,
    gpus: &[Device<'_>],
    warnings: &mut Vec<Warning>,
) -> Vec<Host> {
    let mut hosts = vec![Host::default(); gpus.len()];
    // Small pools choose first, since a larger one that overlaps them has cores to spare.
    let mut pools: BTreeMap<(usize, CpuSet), Vec<usize>> = BTreeMap::new();
    for (rank, gpu) in gpus.iter().enumerate() {
        let mut warn = |fault: String| {
            warnings.push(placement(format!("{} {fault}", gpu.label())).about(gpu.address()))
        };
        let node = nearest(topology, gpu.numa_node(), |node| {
            node.cpus.as_ref().is_none_or(|cpus| !cpus.is_empty())
        });
        let own = gpu.gpu.and_then(|gpu| gpu.cpus.as_ref()).filter(|cpus| !cpus.is_empty());
        match own
            .or_else(|| topology.numa_node(node?)?.cpus.as_ref())
            .map(|local| (local, local.clone().within(view.cpus())))
        {
            None => warn("has no known local CPUs, so none are bound".into()),
            Some((local, allowed)) if allowed.is_empty() => {
                warn(format!("has its local CPUs ({local}) outside the cpuset, so none are bound"))
            }
            Some((_, allowed)) => pools.entry((allowed.len(), allowed)).or_default().push(rank),
        }
        match nearest(topology, node, |node| {
            node.memory_bytes.is_none_or(|size| size.0 > 0)
                && node.cpus.as_ref().is_none_or(|cpus| !cpus.is_empty())
        }) {
            Some(node) if view.memory_nodes().is_some_and(|allowed| !allowed.contains(&node)) => {
                warn(format!("has its memory node ({node}) outside the cpuset, so none is bound"));
            }
            node => hosts[rank].numa_node = node,
        }
    }

    let cores = topology
        .packages()
        .into_iter()
        .flatten()
        .flat_map(|package| package.cores.iter().flatten());
    let core_of: BTreeMap<CpuId, CpuId> = cores
        .flat_map(|core| core.iter().filter_map(|cpu| Some((cpu, core.iter().next()?))))
        .collect();
    let mut taken = BTreeSet::new();
    for ((_, pool), ranks) in pools {
        let mut cores: BTreeMap<CpuId, Vec<CpuId>> = BTreeMap::new();
        pool.iter()
            .for_each(|cpu| cores.entry(*core_of.get(&cpu).unwrap_or(&cpu)).or_default().push(cpu));
        let names =
            || join(ranks.iter().map(|rank| gpus[*rank].label()).collect::<BTreeSet<_>>(), ", ");
        if cores.keys().filter(|core| !taken.contains(*core)).count() >= ranks.len() {
            cores.retain(|core, _| !taken.contains(core));
        } else {
            warnings.push(placement(format!(
                "CPUs {pool} have too few cores to go round, so the ranks on {} share them",
                names()
            )));
        }
        if ranks.len() > 1 && pool.iter().any(|cpu| !core_of.contains_key(&cpu)) {
            warnings.push(placement(format!(
                "which of CPUs {pool} are one core is unknown, so the ranks on {} may share cores",
                names()
            )));
        }
        taken.extend(cores.keys().copied());
        let cores: Vec<_> = cores.into_values().collect();
        for (at, rank) in ranks.iter().enumerate() {
            let [first, end] = [at, at + 1].map(|at| at * cores.len() / ranks.len());
            hosts[*rank].cpus =
                Some(cores[first..end.max(first + 1)].iter().flatten().copied().collect());
        }
    }
    hosts
}

/// `start` if it passes `test` or is not described, or else the nearest node that passes.
fn nearest(
    topology: &Topology,
    start: Option<NumaId>,
    test: impl Fn(&NumaNode) -> bool,
) -> Option<NumaId> {
    let Some(node) = topology.numa_node(start?).filter(|node| !test(node)) else { return start };
    let passing = topology.numa_nodes()?.iter().filter(|other| test(other));
    passing.filter_map(|other| Some((node.distance(other.id)?, other.id))).min().map(|(_, id)| id)
}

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
        let warning = |fault| placement(format!("{} {fault}", gpu.label())).about(gpu.address());
        match allowed_cpus(*gpu, view) {
            Ok(pool) => pools.entry((pool.len(), pool)).or_default().push(rank),
            Err(fault) => warnings.push(warning(fault)),
        }
        match memory_node(*gpu, view) {
            Ok(node) => hosts[rank].numa_node = node,
            Err(fault) => warnings.push(warning(fault)),
        }
    }

    let mut cores = Cores::of(topology);
    for ((_, pool), ranks) in pools {
        let (shares, fault) = cores.divide(&pool, ranks.len());
        if let Some(fault) = fault {
            let labels: BTreeSet<_> = ranks.iter().map(|rank| gpus[*rank].label()).collect();
            warnings.push(placement(format!("the ranks on {} {fault}", join(labels, ", "))));
        }
        for (rank, share) in ranks.into_iter().zip(shares) {
            hosts[rank].cpus = Some(share);
        }
    }
    hosts
}

fn may_have_cpus(node: &NumaNode) -> bool {
    node.cpus.as_ref().is_none_or(|cpus| !cpus.is_empty())
}

/// The GPU's own node if it passes `test` or is not described, or else the nearest that passes.
fn nearest(gpu: Device<'_>, test: impl Fn(&NumaNode) -> bool) -> Option<NumaId> {
    let Some(own) = gpu.topology().numa_node(gpu.numa_node()?).filter(|node| !test(node)) else {
        return gpu.numa_node();
    };
    let passing = gpu.topology().numa_nodes()?.iter().filter(|other| test(other));
    passing.filter_map(|other| Some((own.distance(other.id)?, other.id))).min().map(|(_, id)| id)
}

fn allowed_cpus(gpu: Device<'_>, view: &View) -> Result<CpuSet, String> {
    let own = gpu.as_any_gpu().and_then(|gpu| gpu.cpus()).filter(|cpus| !cpus.is_empty());
    let of_node = || gpu.topology().numa_node(nearest(gpu, may_have_cpus)?)?.cpus.as_ref();
    let local = own.or_else(of_node).ok_or("has no known local CPUs, so none are bound")?;
    let allowed = local.clone().within(view.cpus());
    if allowed.is_empty() {
        return Err(format!("has its local CPUs ({local}) outside the cpuset, so none are bound"));
    }
    Ok(allowed)
}

/// A node without CPUs is a device's memory, and no place for a process's own.
fn memory_node(gpu: Device<'_>, view: &View) -> Result<Option<NumaId>, String> {
    let is_host_memory =
        |node: &NumaNode| may_have_cpus(node) && node.memory_bytes.is_none_or(|size| size.0 > 0);
    match (nearest(gpu, is_host_memory), view.memory_nodes()) {
        (Some(node), Some(allowed)) if !allowed.contains(&node) => {
            Err(format!("has its memory node ({node}) outside the cpuset, so none is bound"))
        }
        (node, _) => Ok(node),
    }
}

/// A core goes by its lowest CPU.
struct Cores {
    of_cpu: BTreeMap<CpuId, CpuId>,
    taken: BTreeSet<CpuId>,
}

impl Cores {
    fn of(topology: &Topology) -> Self {
        let mut of_cpu = BTreeMap::new();
        for package in topology.packages().unwrap_or_default() {
            for core in package.cores().unwrap_or_default() {
                of_cpu.extend(core.iter().filter_map(|cpu| Some((cpu, core.iter().next()?))));
            }
        }
        Self { of_cpu, taken: BTreeSet::new() }
    }

    /// Splits `pool` into `count` runs of whole cores, and says why they may not be disjoint.
    fn divide(&mut self, pool: &CpuSet, count: usize) -> (Vec<CpuSet>, Option<String>) {
        let mut cores: BTreeMap<CpuId, Vec<CpuId>> = BTreeMap::new();
        for cpu in pool.iter() {
            cores.entry(*self.of_cpu.get(&cpu).unwrap_or(&cpu)).or_default().push(cpu);
        }
        let enough = cores.keys().filter(|core| !self.taken.contains(*core)).count() >= count;
        let siblings_unknown = count > 1 && pool.iter().any(|cpu| !self.of_cpu.contains_key(&cpu));
        let fault = match (enough, siblings_unknown) {
            (false, _) => Some(format!("share cores: CPUs {pool} have too few to go round")),
            (true, true) => Some(format!("may share cores: those of CPUs {pool} are unknown")),
            (true, false) => None,
        };
        cores.retain(|core, _| self.taken.insert(*core) || !enough);
        let cores: Vec<_> = cores.into_values().collect();
        let share = |at: usize| {
            let (first, end) = (at * cores.len() / count, (at + 1) * cores.len() / count);
            cores[first..end.max(first + 1)].iter().flatten().copied().collect()
        };
        ((0..count).map(share).collect(), fault)
    }
}

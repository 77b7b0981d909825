//! A PCI function's NUMA node and local CPUs.

use super::numa::{Numa, list_or_mask};
use crate::model::{Basis, CpuSet, Fact, NumaId, Unknown, inferred};
use crate::parse;
use crate::source::Dir;

#[derive(Debug, Clone)]
pub(super) struct Locality {
    pub node: Fact<NumaId>,
    pub cpus: Fact<CpuSet>,
    /// The kernel said −1. Other views then make up a node, and must not be believed.
    pub disclaimed: bool,
}

impl Locality {
    pub const ABSENT: Self =
        Self { node: Err(Unknown::Absent), cpus: Err(Unknown::Absent), disclaimed: false };
}

pub(super) fn read(dir: &Dir<'_>, numa: &Numa, wants_cpus: bool) -> Locality {
    let stated = dir.parse("numa_node", parse::pci::numa_node);
    let local = match wants_cpus || stated == Err(Unknown::Absent) {
        true => list_or_mask(dir, "local_cpulist", "local_cpus")
            .map(|cpus| cpus.within(numa.online.as_ref())),
        false => Err(Unknown::NotCollected),
    };
    let node_with_those_cpus = || {
        let local = local
            .as_ref()
            .ok()
            .filter(|cpus| !cpus.is_empty() && Some(*cpus) != numa.online.as_ref())?;
        numa.nodes
            .iter()
            .flatten()
            .find(|node| node.cpus.as_ref() == Some(local))
            .map(|node| node.id)
    };
    let node = match stated {
        Ok(Some(node)) => Ok((node, Basis::Observed)),
        Ok(None) => inferred(numa.only_node()),
        Err(Unknown::Absent) => inferred(numa.only_node().or_else(node_with_those_cpus)),
        Err(reason) => Err(reason),
    };
    let cpus = match (local, node) {
        // Without a node the kernel lists every CPU, which says nothing of what is near.
        (Ok(cpus), Err(reason))
            if stated == Ok(None) || numa.online.as_ref().is_none_or(|all| *all == cpus) =>
        {
            Err(reason)
        }
        (Ok(cpus), _) if cpus.is_empty() => Err(Unknown::Absent),
        (Ok(cpus), _) => Ok((cpus, Basis::Observed)),
        (Err(Unknown::Absent), Ok((node, _))) => inferred(numa.cpus_of(node)),
        (Err(reason), _) => Err(reason),
    };
    Locality { node, cpus, disclaimed: stated == Ok(None) }
}

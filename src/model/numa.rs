//! CPUs and memory.

use std::collections::BTreeMap;

use super::{Bytes, CpuSet, NumaId, PackageId};

/// A NUMA node. It can lack CPUs, as a GPU's memory does, or lack memory.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NumaNode {
    pub(crate) id: NumaId,
    pub(crate) cpus: Option<CpuSet>,
    pub(crate) memory_bytes: Option<Bytes>,
    pub(crate) distances: Option<BTreeMap<NumaId, u32>>,
}

impl NumaNode {
    /// Unknown unless those of every node are known.
    pub(crate) fn cpus_of_all(nodes: &[Self]) -> Option<CpuSet> {
        let sets: Option<Vec<_>> = nodes.iter().map(Self::cpus).collect();
        Some(CpuSet::union(sets?)).filter(|cpus| !cpus.is_empty())
    }

    /// Linux's number for it.
    pub fn id(&self) -> NumaId {
        self.id
    }

    /// Its online CPUs.
    pub fn cpus(&self) -> Option<&CpuSet> {
        self.cpus.as_ref()
    }

    /// Its memory.
    pub fn memory(&self) -> Option<Bytes> {
        self.memory_bytes
    }

    /// The firmware's relative cost of reaching `other`, where 10 is local.
    pub fn distance(&self, other: NumaId) -> Option<u32> {
        self.distances.as_ref()?.get(&other).copied()
    }
}

/// A CPU socket. It can span several NUMA nodes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Package {
    pub(crate) id: Option<PackageId>,
    pub(crate) cpus: CpuSet,
    pub(crate) cores: Option<Vec<CpuSet>>,
}

impl Package {
    /// The firmware's number for it.
    pub fn id(&self) -> Option<PackageId> {
        self.id
    }

    /// Its online CPUs.
    pub fn cpus(&self) -> &CpuSet {
        &self.cpus
    }

    /// The CPUs of each core, ordered by their lowest number.
    pub fn cores(&self) -> Option<&[CpuSet]> {
        self.cores.as_deref()
    }
}

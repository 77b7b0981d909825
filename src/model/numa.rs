//! CPUs and memory.

use std::collections::BTreeMap;

use super::{Bytes, CpuSet, NumaId, PackageId, Text, Topology};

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
        Some(CpuSet::union_of(sets?)).filter(|cpus| !cpus.is_empty())
    }

    /// The memory of those that have CPUs. Unknown unless that of each is known.
    pub(crate) fn memory_beside_cpus(nodes: &[Self]) -> Option<Bytes> {
        let mut total = 0u64;
        for node in nodes {
            if !node.cpus()?.is_empty() {
                total = total.checked_add(node.memory()?.get())?;
            }
        }
        (total > 0).then_some(Bytes(total))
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

/// The CPUs that share one level 3 cache. An EPYC socket has many.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct L3Domain {
    pub(crate) cpus: CpuSet,
    pub(crate) size_bytes: Option<Bytes>,
}

impl L3Domain {
    /// Its online CPUs.
    pub fn cpus(&self) -> &CpuSet {
        &self.cpus
    }

    /// The size of the cache.
    pub fn size(&self) -> Option<Bytes> {
        self.size_bytes
    }
}

/// The CPUs whose cores are of one design.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CoreKind {
    pub(crate) cpus: CpuSet,
    pub(crate) name: Option<Text>,
    pub(crate) capacity: Option<u32>,
}

impl CoreKind {
    /// Its online CPUs.
    pub fn cpus(&self) -> &CpuSet {
        &self.cpus
    }

    /// As hwloc has it: `IntelCore`, `IntelAtom`, `IntelLowPower`, or an Arm part such as `0xd85`.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// Linux's rating of its first CPU, where the machine's fastest has 1024. It ranks the kinds.
    pub fn capacity(&self) -> Option<u32> {
        self.capacity
    }
}

impl Topology {
    /// The CPUs of each core, ordered by their lowest number. Unknown unless all cores are known.
    ///
    /// ```
    /// let topology = gputopo::Machine::example("mi250")?.topology()?;
    /// let cores = topology.cores().unwrap();
    /// assert_eq!((cores.len(), cores[0].to_string()), (32, "0,32".into()));
    /// # Ok::<(), gputopo::Error>(())
    /// ```
    pub fn cores(&self) -> Option<Vec<&CpuSet>> {
        let mut cores = Vec::new();
        for package in self.packages()? {
            cores.extend(package.cores()?);
        }
        cores.sort();
        Some(cores)
    }

    /// The level 3 caches, ordered by their lowest CPU. A CPU can be in none.
    ///
    /// ```
    /// let topology = gputopo::Machine::example("mi250")?.topology()?;
    /// for domain in topology.l3_domains().unwrap_or_default() {
    ///     println!("CPUs {} share {:?}", domain.cpus(), domain.size());
    /// }
    /// # Ok::<(), gputopo::Error>(())
    /// ```
    pub fn l3_domains(&self) -> Option<&[L3Domain]> {
        self.records.host.l3_domains.slice()
    }

    /// The kinds of core, ordered by their lowest CPU. Linux states them on Arm and on Intel's
    /// hybrid processors; elsewhere only hwloc's XML can say that there is just one.
    ///
    /// ```
    /// let topology = gputopo::Machine::example("mi250")?.topology()?;
    /// let kinds = topology.core_kinds().unwrap_or_default();
    /// let fastest = kinds.iter().max_by_key(|kind| kind.capacity());
    /// assert!(fastest.is_none());
    /// # Ok::<(), gputopo::Error>(())
    /// ```
    pub fn core_kinds(&self) -> Option<&[CoreKind]> {
        self.records.host.core_kinds.slice()
    }

    /// The memory of the NUMA nodes that have CPUs. Unlike `MemTotal`, it leaves out a GPU's or a
    /// CXL device's memory, which [`numa_nodes`](Self::numa_nodes) lists.
    ///
    /// ```
    /// let topology = gputopo::Machine::example("mi250")?.topology()?;
    /// assert!(topology.host_memory() > topology.numa_nodes().unwrap()[0].memory());
    /// # Ok::<(), gputopo::Error>(())
    /// ```
    pub fn host_memory(&self) -> Option<Bytes> {
        self.records.host.memory.value()
    }
}

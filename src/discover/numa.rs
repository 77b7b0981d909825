//! NUMA nodes, packages and cores, from `/sys/devices/system`.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::{
    CpuId, CpuSet, NumaId, NumaNode, Package, PackageId, Reading, Unknown, WarningKind, limits,
};
use crate::parse::numa as parse;
use crate::source::{Dir, Reader};

pub(super) struct Numa {
    pub online: Option<CpuSet>,
    pub nodes: Option<Vec<NumaNode>>,
}

impl Numa {
    pub fn only_node(&self) -> Option<NumaId> {
        match self.nodes.as_deref()? {
            [node] => Some(node.id),
            _ => None,
        }
    }

    pub fn cpus_of(&self, id: NumaId) -> Option<CpuSet> {
        self.nodes
            .as_ref()?
            .iter()
            .find(|node| node.id == id)?
            .cpus
            .clone()
            .filter(|cpus| !cpus.is_empty())
    }
}

/// A set that the kernel offers both as a list and as a mask. Old captures have only the mask.
pub(super) fn list_or_mask(dir: &Dir<'_>, list: &str, mask: &str) -> Reading<CpuSet> {
    match dir.decode(list, parse::node_cpus) {
        Err(Unknown::Absent) => dir.parse(mask, parse::cpu_mask),
        listed => listed,
    }
}

pub(super) fn read(reader: &Reader<'_>) -> Numa {
    let online = reader.dir("/sys/devices/system/cpu").parse("online", parse::some_cpus).ok();
    let nodes = nodes(&reader.dir("/sys/devices/system/node"), online.as_ref());
    let of_nodes = || {
        let sets: Option<Vec<_>> = nodes.as_ref()?.iter().map(|node| node.cpus.as_ref()).collect();
        Some(CpuSet::union(sets?)).filter(|cpus| !cpus.is_empty())
    };
    Numa { online: online.or_else(of_nodes), nodes }
}

fn nodes(dir: &Dir<'_>, online: Option<&CpuSet>) -> Option<Vec<NumaNode>> {
    // A partial capture can lack a node's directory, and then must not pass for a one-node machine.
    let mut ids: BTreeSet<NumaId> =
        dir.parse("online", parse::node_list).unwrap_or_default().into_iter().collect();
    for (id, name) in dir.numbered::<NumaId>("node").unwrap_or_default() {
        if limits::NUMA_ID.allows(id.0) {
            ids.insert(id);
        } else {
            dir.warn(WarningKind::Limit, &name, limits::NUMA_ID);
        }
    }
    let node = |id: &NumaId| {
        let dir = dir.dir(&format!("node{id}"));
        let row = dir.parse("distance", parse::distances).ok();
        NumaNode {
            id: *id,
            cpus: list_or_mask(&dir, "cpulist", "cpumap").ok().map(|cpus| cpus.within(online)),
            memory_bytes: dir.parse("meminfo", parse::memory_total).ok(),
            distances: row.and_then(|row| {
                if row.len() != ids.len() {
                    dir.malformed(
                        "distance",
                        format_args!("{} distances for {} nodes", row.len(), ids.len()),
                    );
                    return None;
                }
                Some(ids.iter().copied().zip(row).collect())
            }),
        }
    };
    (!ids.is_empty()).then(|| ids.iter().map(node).collect())
}

/// Reads one CPU of each core. Core ids repeat across packages, so cores are told by siblings.
pub(super) fn packages(reader: &Reader<'_>, online: Option<&CpuSet>) -> Option<Vec<Package>> {
    let dir = reader.dir("/sys/devices/system/cpu");
    let listed = || {
        Some(
            dir.numbered::<CpuId>("cpu")
                .ok()?
                .into_iter()
                .map(|(id, _)| id)
                .filter(|id| limits::CPU_ID.allows(id.0))
                .collect(),
        )
    };
    let cpus: CpuSet = online.cloned().or_else(listed)?;
    let mut placed = BTreeSet::new();
    let mut packages = BTreeMap::<PackageId, (Vec<CpuSet>, bool)>::new();
    for cpu in cpus.iter() {
        if placed.contains(&cpu) {
            continue;
        }
        let dir = dir.dir(&format!("cpu{cpu}/topology"));
        // A CPU of no known package would leave every package's count in doubt.
        let id = dir.value("physical_package_id").ok()?;
        let core = list_or_mask(&dir, "thread_siblings_list", "thread_siblings")
            .ok()
            .map(|core| core.intersection(&cpus));
        let core = core.filter(|core| {
            core.contains(cpu) && core.iter().all(|sibling| !placed.contains(&sibling))
        });
        let (cores, unknown) = packages.entry(id).or_default();
        *unknown |= core.is_none();
        let core = core.unwrap_or_else(|| CpuSet::from_iter([cpu]));
        placed.extend(core.iter());
        cores.push(core);
    }
    let package = |(id, (cores, unknown)): (PackageId, (Vec<CpuSet>, bool))| Package {
        id: Some(id).filter(|id| id.0 >= 0),
        cpus: CpuSet::union(&cores),
        cores: (!unknown).then_some(cores),
    };
    let mut packages: Vec<_> = packages.into_iter().map(package).collect();
    packages.sort_by(|a, b| a.cpus.cmp(&b.cpus));
    Some(packages).filter(|packages| !packages.is_empty())
}

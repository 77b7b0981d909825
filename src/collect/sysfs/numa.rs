//! NUMA nodes, packages and cores, from `/sys/devices/system`.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::{
    CpuId, CpuSet, Fact, Host, NumaId, NumaNode, Package, PackageId, Reading, Unknown, WarningKind,
    limits,
};
use crate::parse::numa as parse;
use crate::source::{Dir, Reader};

/// A set that the kernel offers both as a list and as a mask. Old captures have only the mask.
pub(super) fn list_or_mask(dir: &Dir<'_>, list: &str, mask: &str) -> Reading<CpuSet> {
    match dir.decode(list, parse::node_cpus) {
        Err(Unknown::Absent) => dir.parse(mask, parse::cpu_mask),
        listed => listed,
    }
}

pub(super) fn read(reader: &Reader<'_>, host: &mut Host) {
    let online = reader.dir("/sys/devices/system/cpu").parse("online", parse::some_cpus).ok();
    host.numa_nodes = Fact::found(nodes(&reader.dir("/sys/devices/system/node"), online.as_ref()));
    host.cpus = Fact::found(online.or_else(|| NumaNode::cpus_of_all(host.numa_nodes.slice()?)));
    // A kernel without NUMA has no memory but the host's.
    if !host.numa_nodes.is_known() {
        host.memory = Fact::observed(reader.dir("/proc").parse("meminfo", parse::memory_total));
    }
}

fn nodes(folder: &Dir<'_>, online: Option<&CpuSet>) -> Option<Vec<NumaNode>> {
    // A partial capture can lack a node's directory, and then must not pass for a one-node machine.
    let mut ids = BTreeSet::from_iter(folder.parse("online", parse::node_list).unwrap_or_default());
    for (id, name) in folder.numbered::<NumaId>("node").unwrap_or_default() {
        if limits::NUMA_ID.allows(id.get()) {
            ids.insert(id);
        } else {
            folder.warn(WarningKind::Limit, &name, limits::NUMA_ID);
        }
    }
    let mut nodes = Vec::new();
    for id in &ids {
        let dir = folder.dir(&format!("node{id}"));
        let distances = distances(&dir, &ids);
        nodes.push(NumaNode {
            id: *id,
            cpus: list_or_mask(&dir, "cpulist", "cpumap").ok().map(|cpus| cpus.within(online)),
            memory_bytes: dir.parse("meminfo", parse::memory_total).ok(),
            distances,
        });
    }
    (!nodes.is_empty()).then_some(nodes)
}

fn distances(dir: &Dir<'_>, ids: &BTreeSet<NumaId>) -> Option<BTreeMap<NumaId, u32>> {
    let row = dir.parse("distance", parse::distances).ok()?;
    if row.len() != ids.len() {
        dir.malformed("distance", format_args!("{} distances for {} nodes", row.len(), ids.len()));
        return None;
    }
    Some(ids.iter().copied().zip(row).collect())
}

#[derive(Default)]
struct Cores {
    cores: Vec<CpuSet>,
    /// Some CPU's siblings are unknown, so it stands in `cores` alone.
    guessed: bool,
}

/// Reads one CPU of each core. Core ids repeat across packages, so cores are told by siblings.
pub(super) fn packages(reader: &Reader<'_>, online: Option<&CpuSet>) -> Option<Vec<Package>> {
    let folder = reader.dir("/sys/devices/system/cpu");
    let cpus = online.cloned().or_else(|| listed_cpus(&folder))?;
    folder.prefetch();
    let mut placed = BTreeSet::new();
    let mut package_ids = BTreeMap::new();
    let mut by_package = BTreeMap::<PackageId, Cores>::new();
    for cpu in cpus.iter() {
        if placed.contains(&cpu) {
            continue;
        }
        let dir = folder.dir(&format!("cpu{cpu}/topology"));
        // A CPU of no known package would leave every package's count in doubt.
        let package = by_package.entry(package_id(&dir, cpu, &mut package_ids)?).or_default();
        let siblings = list_or_mask(&dir, "thread_siblings_list", "thread_siblings");
        let mut core = siblings.unwrap_or_default().intersection(&cpus);
        if !core.contains(cpu) || core.iter().any(|sibling| placed.contains(&sibling)) {
            package.guessed = true;
            core = CpuSet::from_iter([cpu]);
        }
        placed.extend(core.iter());
        package.cores.push(core);
    }
    let mut packages = Vec::new();
    for (id, Cores { cores, guessed }) in by_package {
        packages.push(Package {
            id: (id.get() >= 0).then_some(id),
            cpus: CpuSet::union_of(&cores),
            cores: (!guessed).then_some(cores),
        });
    }
    packages.sort_by(|a, b| a.cpus.cmp(&b.cpus));
    (!packages.is_empty()).then_some(packages)
}

/// One CPU names all of its package, which `known` then remembers, so the others need not be asked.
fn package_id(
    dir: &Dir<'_>,
    cpu: CpuId,
    known: &mut BTreeMap<CpuId, PackageId>,
) -> Option<PackageId> {
    if let Some(id) = known.get(&cpu) {
        return Some(*id);
    }
    let id = dir.value("physical_package_id").ok()?;
    let members = list_or_mask(dir, "core_siblings_list", "core_siblings").unwrap_or_default();
    if members.contains(cpu) {
        known.extend(members.iter().map(|member| (member, id)));
    }
    Some(id)
}

fn listed_cpus(folder: &Dir<'_>) -> Option<CpuSet> {
    let ids = folder.numbered::<CpuId>("cpu").ok()?.into_iter().map(|(id, _)| id);
    Some(ids.filter(|id| limits::CPU_ID.allows(id.get())).collect())
}

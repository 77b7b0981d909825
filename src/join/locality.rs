//! A device's NUMA node and local CPUs.

use super::precedence::fill;
use crate::evidence::FunctionReport;
use crate::model::{
    Basis, CpuSet, Fact, GpuRecord, Host, KfdNode, NumaId, Text, Unknown, Warning, WarningKind,
    find_kfd_node,
};

/// Where PCI puts a function.
#[derive(Debug, Clone, Default)]
pub(super) struct Locality {
    pub node: Fact<NumaId>,
    cpus: Fact<CpuSet>,
    /// The kernel said −1. Other views then make up a node, and must not be believed.
    disclaimed: bool,
    directory: Option<Text>,
}

impl Locality {
    /// `None` where the source was not asked.
    pub fn of(report: &FunctionReport, basis: Basis, host: &Host) -> Option<Self> {
        if report.numa_node == Err(Unknown::NotCollected) {
            return None;
        }
        let local = report.local_cpus.clone().map(|cpus| cpus.within(host.cpus.get()));
        let node = match report.numa_node {
            Ok(Some(node)) => Fact::Known(node, basis),
            Ok(None) => Fact::inferred(only_node(host)),
            Err(Unknown::Absent) => {
                Fact::inferred(only_node(host).or_else(|| node_with(host, local.as_ref().ok()?)))
            }
            Err(reason) => Fact::Unknown(reason),
        };
        let disclaimed = report.numa_node == Ok(None);
        let is_every_cpu = |cpus: &CpuSet| host.cpus.get().is_none_or(|all| all == cpus);
        let cpus = match (local, node) {
            // Where no input lists the nodes, the one package is as near as can be told.
            (Ok(cpus), _) if disclaimed && has_only_one_package(host) => Fact::inferred(Some(cpus)),
            // Without a node the kernel lists every CPU, which says nothing of what is near.
            (Ok(cpus), Fact::Unknown(reason)) if disclaimed || is_every_cpu(&cpus) => {
                Fact::Unknown(reason)
            }
            (Ok(cpus), _) if cpus.is_empty() => Fact::ABSENT,
            (Ok(cpus), _) => Fact::Known(cpus, basis),
            (Err(Unknown::Absent), Fact::Known(node, _)) => Fact::inferred(cpus_of(host, node)),
            (Err(reason), _) => Fact::Unknown(reason),
        };
        Some(Self { node, cpus, disclaimed, directory: report.directory.clone() })
    }

    pub fn merge(&mut self, other: Self) {
        self.node.offer(other.node);
        self.cpus.offer(other.cpus);
        self.disclaimed |= other.disclaimed;
        fill(&mut self.directory, other.directory);
    }
}

fn has_only_one_package(host: &Host) -> bool {
    !host.numa_nodes.is_known()
        && host.packages.basis() == Ok(Basis::Imported)
        && matches!(host.packages.slice(), Some([_]))
}

fn only_node(host: &Host) -> Option<NumaId> {
    match host.numa_nodes.slice()? {
        [node] => Some(node.id),
        _ => None,
    }
}

fn node_with(host: &Host, cpus: &CpuSet) -> Option<NumaId> {
    if cpus.is_empty() || Some(cpus) == host.cpus.get() {
        return None;
    }
    let mut nodes = host.numa_nodes.slice().into_iter().flatten();
    Some(nodes.find(|node| node.cpus() == Some(cpus))?.id)
}

fn cpus_of(host: &Host, id: NumaId) -> Option<CpuSet> {
    let node = host.numa_nodes.slice().into_iter().flatten().find(|node| node.id == id)?;
    node.cpus.clone().filter(|cpus| !cpus.is_empty())
}

/// For a GPU of which saved output gives only the node, or cuts the list of CPUs short.
pub(super) fn add_cpus_of_node(gpu: &mut GpuRecord, host: &Host) {
    if let (Some(node), false) = (gpu.numa_node.value(), gpu.cpus.is_known()) {
        gpu.cpus.offer(Fact::inferred(cpus_of(host, node)));
    }
}

/// Gives `gpu` PCI's locality, or else its driver's. The warning is for a disagreement of the two.
pub(super) fn place(
    gpu: &mut GpuRecord,
    pci: Locality,
    host: &Host,
    kfd_nodes: &[KfdNode],
) -> Option<Warning> {
    gpu.numa_node.offer(pci.node);
    gpu.cpus.offer(pci.cpus);
    gpu.sysfs_path.offer(Fact::found(pci.directory));
    let kfd_node =
        gpu.partitions.first().and_then(|first| find_kfd_node(kfd_nodes, first.kfd_node));
    let host_link = kfd_node.and_then(|node| node.host_link(kfd_nodes));
    let by_driver = host_link.map(|link| NumaId::new(link.to.get()));
    match gpu.numa_node {
        Fact::Unknown(Unknown::Absent | Unknown::NotCollected) if !pci.disclaimed => {
            let node = by_driver.or(only_node(host));
            gpu.numa_node = Fact::inferred(node);
            gpu.cpus.offer(Fact::inferred(node.and_then(|node| cpus_of(host, node))));
            None
        }
        Fact::Known(node, Basis::Observed) => {
            let other = by_driver.filter(|other| *other != node)?;
            let message =
                format!("PCI puts it on NUMA node {node} and KFD on node {other}; PCI's is used");
            Some(Warning::new(WarningKind::Disagreement, message).about(gpu.address))
        }
        _ => None,
    }
}

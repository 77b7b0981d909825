//! One line on what saved output alone cannot answer, and what to ask its sender for.

use crate::model::{Basis, ImportKind, Topology, Warning, join};

pub(super) fn note(topology: Topology) -> Topology {
    let has = |kind| topology.imports().iter().any(|import| import.kind() == kind);
    let is_nvidia_smi = |kind| {
        matches!(
            kind,
            ImportKind::Topo
                | ImportKind::Nvlink
                | ImportKind::Query
                | ImportKind::Pmon
                | ImportKind::P2p
        )
    };
    // Each command has its own notes on what nvidia-smi's output lacks.
    if topology.imports().iter().all(|import| is_nvidia_smi(import.kind())) {
        return topology;
    }
    let gpus: Vec<_> = topology.gpus().collect();
    let mut routes = gpus.iter().flat_map(|from| gpus.iter().map(|to| topology.route(*from, *to)));
    let (mut gaps, mut commands) = (Vec::new(), Vec::new());
    if has(ImportKind::Nccl) && !has(ImportKind::Lspci) && !has(ImportKind::Hwloc) {
        gaps.push("devices outside the job");
    }
    if routes.clone().any(|route| route.pci().is_none())
        || gpus.iter().any(|gpu| gpu.numa_node().is_none())
    {
        gaps.push("every PCI distance and NUMA node");
        commands.push(
            if has(ImportKind::Lspci) && gpus.iter().all(|gpu| gpu.slot_link().is_some()) {
                "`lstopo --whole-io topo.xml`"
            } else {
                "`sudo lspci -nnvvv`"
            },
        );
    }
    let with_fabric =
        gpus.iter().map(|gpu| gpu.vendor()).filter(|vendor| vendor.row().fabric.is_some());
    if let Some(fabric) = with_fabric.min().and_then(|vendor| vendor.row().fabric)
        && routes.any(|route| route.link().is_none_or(|link| link.count.is_none()))
    {
        gaps.push(fabric.wiring);
        commands.push(fabric.command);
    }
    if topology.nics().all(|nic| nic.basis() == Basis::Inferred || nic.address().is_none()) {
        gaps.push("which RDMA device is where");
    }
    if gaps.is_empty() {
        gaps.push("what a process there may use");
    }
    commands.push("`gputopo capture`");
    let message =
        format!("this input cannot show {}; ask for {}", join(gaps, ", "), join(commands, " or "));
    let mut records = topology.into_records();
    records.warnings.push(Warning::incomplete(message));
    Topology::from_records(records)
}

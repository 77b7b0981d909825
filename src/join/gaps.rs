//! One line on what saved output alone cannot answer, and what to ask its sender for.

use crate::evidence::{Account, Scope};
use crate::model::{Basis, Device, Topology, Warning, join};

pub(super) fn note(topology: &Topology, accounts: &[&Account]) -> Option<Warning> {
    let has = |scope| accounts.iter().any(|account| account.scope == scope);
    if accounts.iter().all(|account| account.scope == Scope::Driver || account.import.is_none()) {
        return None;
    }
    let gpus: Vec<_> = topology.gpus().collect();
    let any_pair = |test: fn(Device<'_>, Device<'_>) -> bool| {
        gpus.iter().any(|from| gpus.iter().any(|to| test((*from).into(), (*to).into())))
    };
    let (mut gaps, mut commands) = (Vec::new(), Vec::new());
    if has(Scope::Job) && !has(Scope::Bus) && !has(Scope::Machine) {
        gaps.push("devices outside the job");
    }
    if any_pair(|from, to| from.distance(to).is_none())
        || gpus.iter().any(|gpu| gpu.numa_node().is_none())
    {
        gaps.push("every PCI distance and NUMA node");
        // Only the fullest form of lspci shows links.
        if !has(Scope::Bus) || gpus.iter().all(|gpu| gpu.slot_link().is_none()) {
            commands.push("`sudo lspci -nnvvv`");
        } else if !has(Scope::Machine) {
            commands.push("`lstopo --whole-io topo.xml`");
        }
    }
    let with_fabric =
        gpus.iter().map(|gpu| gpu.vendor()).filter(|vendor| vendor.row().fabric.is_some());
    if let Some(fabric) = with_fabric.min().and_then(|vendor| vendor.row().fabric)
        && any_pair(|from, to| from.link_to(to).is_none_or(|link| link.count.is_none()))
    {
        gaps.push(fabric.wiring);
        if !fabric.was_given(topology) {
            commands.push(fabric.command);
        }
    }
    let shows_bus = has(Scope::Bus) || has(Scope::Machine);
    let may_have_rdma = topology.nics().next().is_some()
        || !shows_bus && gpus.iter().any(|gpu| gpu.is_for_servers());
    if may_have_rdma
        && topology.nics().all(|nic| nic.basis() == Basis::Inferred || nic.address().is_none())
    {
        gaps.push("which RDMA device is where");
    }
    if gaps.is_empty() {
        return None;
    }
    commands.push("`gputopo capture`");
    let message =
        format!("this input cannot show {}; ask for {}", join(gaps, ", "), join(commands, " or "));
    Some(Warning::incomplete(message))
}

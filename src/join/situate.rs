//! What follows from each GPU's place on PCI: its state, its slot, its CPUs and its device files.

use std::collections::BTreeSet;

use super::bus::Bus;
use super::{locality, state};
use crate::catalog;
use crate::evidence::Account;
use crate::model::{
    Basis, ByAddress, DeviceNode, Fact, FunctionRecord, GpuRecord, Host, KfdNode, PciAddress,
    PcieLink, Role, Unknown, Warning, hops,
};

pub(super) struct Situated {
    pub host: Host,
    pub functions: Vec<FunctionRecord>,
    pub gpus: Vec<GpuRecord>,
}

impl Situated {
    /// `source` is what showed the bus. There is none for a dump, whose GPUs are situated already.
    pub fn of(
        mut host: Host,
        bus: Bus,
        mut gpus: Vec<GpuRecord>,
        kfd_nodes: &[KfdNode],
        source: Option<&Account>,
        warnings: &mut Vec<Warning>,
    ) -> Self {
        let Bus { mut functions, localities, .. } = bus;
        for address in gpus.iter().filter_map(|gpu| gpu.address) {
            if let Some(function) = functions.at_mut(address) {
                function.role = Some(Role::Gpu);
            }
        }
        if let Some(source) = source {
            if host.virtual_machine.value() != Some(true) && catalog::shows_hypervisor(&functions) {
                host.virtual_machine = Fact::inferred(Some(true));
            }
            for gpu in &mut gpus {
                let Some(address) = gpu.address else { continue };
                mark_package_bridges(&mut functions, gpu, address);
                gpu.integrated = Fact::inferred(is_integrated(gpu, &host, &functions));
                if let Some(function) = functions.at_mut(address) {
                    function.placeholder_link |= catalog::is_on_cpu_package(gpu);
                }
            }
            let drivers = state::Drivers::of(source, kfd_nodes, &functions, &gpus);
            for gpu in &mut gpus {
                let Some(address) = gpu.address else { continue };
                gpu.state = drivers.state_of(gpu);
                gpu.slot_link.offer(slot_link(gpu, &functions));
                for partition in &mut gpu.partitions {
                    let card = partition.render_node().and_then(|node| source.drm_cards.get(&node));
                    partition.card_minor = card.map(|card| card.minor());
                }
                gpu.device_nodes = device_nodes(gpu, source);
                let on_pci = localities.get(&address).cloned().unwrap_or_default();
                warnings.extend(locality::place(gpu, on_pci, &host, kfd_nodes));
            }
        }
        // In a flat virtual machine, a topology file knows what the hypervisor hides.
        if catalog::hides_layout(&host, &functions, &gpus) {
            for layout in functions.iter_mut().filter_map(|function| function.layout.as_mut()) {
                layout.overrides_pci = true;
            }
        }
        Self { host, functions, gpus }
    }
}

/// Marks the two-port switch that some discrete GPUs carry in their own package.
fn mark_package_bridges(functions: &mut [FunctionRecord], gpu: &GpuRecord, address: PciAddress) {
    let Some(switch) = &gpu.vendor.row().package_switch else { return };
    let Some(&[ref above @ .., upstream, downstream]) =
        functions.at(address).map(FunctionRecord::bridges)
    else {
        return;
    };
    let vendor_of = |address| functions.at(address)?.vendor_id.value();
    // A driver can name an address where PCI has another vendor's device.
    if vendor_of(address).is_some_and(|id| id != gpu.vendor.id()) {
        return;
    }
    // Ids alone miss new chips, and vendors alone match old chipsets, so the shape counts too.
    let has_its_vendors = match (vendor_of(upstream), vendor_of(downstream)) {
        (Some(upper), Some(lower)) => {
            switch.upstream_vendors.contains(&upper) && lower == gpu.vendor.id()
        }
        // A tree names no bridge.
        (None, None) => switch.since.is_some() && gpu.arch.value() >= switch.since,
        _ => false,
    };
    let is_known_port =
        functions.at(upstream).and_then(FunctionRecord::id).is_some_and(switch.is_known_port);
    let in_package = is_known_port || has_its_vendors && !above.is_empty();
    for bridge in [upstream, downstream] {
        if let Some(bridge) = functions.at_mut(bridge) {
            bridge.in_package |= in_package;
        }
    }
}

fn is_integrated(gpu: &GpuRecord, host: &Host, functions: &[FunctionRecord]) -> Option<bool> {
    if let Some(known) = gpu.arch.value().and_then(|arch| arch.processor().integrated) {
        return Some(known);
    }
    let path = functions.at(gpu.address?)?.path.as_ref()?;
    let is_virtual = host.virtual_machine.value() == Some(true);
    (gpu.vendor.row().is_built_in_at)(catalog::Place { path, is_virtual })
}

fn slot_link(gpu: &GpuRecord, functions: &[FunctionRecord]) -> Fact<PcieLink> {
    let Some(function) = gpu.address.and_then(|address| functions.at(address)) else {
        return Fact::ABSENT;
    };
    if function.link.is_unknown_for(Unknown::Asleep) {
        return Fact::Unknown(Unknown::Asleep);
    }
    // Without its path, a GPU's own link may be the one inside its package.
    if function.path.is_none() && gpu.vendor.row().package_switch.is_some() {
        return Fact::ABSENT;
    }
    let slot = hops(functions, function)[0];
    let basis_at = |end: Option<PciAddress>| functions.at(end?).map(|end| end.link.basis());
    let card = basis_at(Some(slot.device)).unwrap_or(Err(Unknown::Absent));
    match slot.link {
        Some(link) => Fact::Known(
            link,
            card.ok().or(basis_at(slot.port).and_then(Result::ok)).unwrap_or(Basis::Inferred),
        ),
        None => Fact::Unknown(card.err().unwrap_or(Unknown::Absent)),
    }
}

/// The vendor's own file comes first, then cards, then render nodes.
fn device_nodes(gpu: &GpuRecord, account: &Account) -> Vec<DeviceNode> {
    let own = account.drm_nodes.iter().filter(|report| Some(report.owner) == gpu.address);
    let mut nodes: BTreeSet<_> = own.map(|report| report.node).collect();
    for partition in &gpu.partitions {
        nodes.extend(partition.card_node());
        nodes.extend(partition.render_node());
    }
    // Saved output does not show that this machine has the file.
    let minor = gpu.minor.value().filter(|_| gpu.minor.basis() == Ok(account.basis));
    if let (Some(kind), Some(minor)) = (gpu.vendor.row().device_file, minor) {
        nodes.insert(DeviceNode::new(kind, minor));
    }
    nodes.into_iter().collect()
}

//! The machine as one nested tree, for `tree` and for pictures.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::model::{
    Bytes, CpuSet, Device, Function, NumaId, PciAddress, PcieLink, Role, RootBus, Topology, join,
};

keywords! {
    /// What a [`Node`] stands for.
    #[allow(missing_docs)]
    pub NodeKind {
        Machine = "machine",
        Package = "package",
        NumaNode = "numa-node",
        HostBridge = "host-bridge",
        Switch = "switch",
        Gpu = "gpu",
        Nic = "nic",
        Nvswitch = "nvswitch",
        Network = "network",
        Nvme = "nvme",
        Display = "display",
        Bridge = "bridge",
        Other = "other",
    }
}

/// One line of the tree. A key that does not apply, or is unknown, is left out.
#[derive(Debug, Clone, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Node {
    /// What it stands for.
    pub kind: NodeKind,
    /// Its name for display.
    pub label: String,
    /// Its PCI address.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub address: Option<PciAddress>,
    /// Its product name, or its PCI ids.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// The CPUs that it holds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cpus: Option<CpuSet>,
    /// The memory that it holds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory_bytes: Option<Bytes>,
    /// The PCIe link above it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub link: Option<PcieLink>,
    /// What is below it.
    pub children: Vec<Node>,
}

impl Node {
    fn new(kind: NodeKind, label: impl ToString) -> Self {
        Self {
            kind,
            label: label.to_string(),
            address: None,
            model: None,
            cpus: None,
            memory_bytes: None,
            link: None,
            children: Vec::new(),
        }
    }

    fn of_device(device: Device<'_>, link: Option<PcieLink>) -> Self {
        let kind = match device.as_function().and_then(|function| function.role()) {
            _ if device.is_gpu() => NodeKind::Gpu,
            _ if device.as_nic().is_some() => NodeKind::Nic,
            Some(Role::Nvswitch) => NodeKind::Nvswitch,
            Some(Role::Network) => NodeKind::Network,
            Some(Role::Nvme) => NodeKind::Nvme,
            Some(Role::Display) => NodeKind::Display,
            Some(Role::Bridge) => NodeKind::Bridge,
            _ => NodeKind::Other,
        };
        let ids = || Some(device.as_function()?.id()?.to_string());
        let label = Some(device.label())
            .filter(|label| device.as_nic().is_some() || *label != join(device.address(), ""));
        Self {
            address: device.address(),
            model: device.model().map(String::from).or_else(ids),
            link,
            ..Self::new(kind, label.unwrap_or_else(|| kind.to_string()))
        }
    }

    /// The child at `address`, made if need be. Devices come in order, so it is among the last.
    fn child(&mut self, address: PciAddress, make: impl FnOnce() -> Self) -> &mut Self {
        let at = self
            .children
            .iter()
            .rposition(|child| child.address == Some(address))
            .unwrap_or(self.children.len());
        if at == self.children.len() {
            self.children.push(make());
        }
        &mut self.children[at]
    }

    fn sort(&mut self) {
        self.children.sort_by_key(|child| child.address);
        self.children.iter_mut().for_each(Self::sort);
    }
}

/// Which devices a tree shows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scope {
    /// GPUs and the matrix's NICs, below their switches, with no CPU packages.
    Cluster,
    /// Also NVSwitches, Ethernet and NVMe.
    Usual,
    /// Every function, below every bridge.
    All,
}

pub(crate) fn outline(topology: &Topology, scope: Scope) -> Node {
    let shown = |function: &Function<'_>| match scope {
        Scope::Cluster => false,
        Scope::Usual => {
            matches!(function.role(), Some(Role::Nvswitch | Role::Network | Role::Nvme))
                && function.physical_function().is_none()
        }
        Scope::All => true,
    };
    let others = topology
        .functions()
        .filter(shown)
        .map(Device::from)
        .filter(|device| !device.is_gpu() && device.as_nic().is_none());
    let mut buses: BTreeMap<RootBus, (Option<NumaId>, Node)> = BTreeMap::new();
    let mut by_node: BTreeMap<Option<NumaId>, Vec<Node>> = BTreeMap::new();
    let mut loose = Vec::new();
    for device in topology.devices().chain(others) {
        match device.as_function().and_then(Function::root_bus) {
            Some(root) => {
                let (node, bus) = buses
                    .entry(root)
                    .or_insert_with(|| (None, Node::new(NodeKind::HostBridge, root)));
                *node = node.or(device.numa_node());
                place(bus, device, scope);
            }
            None => loose.push((device.numa_node(), Node::of_device(device, device.slot_link()))),
        }
    }
    for (node, mut below) in buses.into_values().chain(loose) {
        below.sort();
        by_node.entry(node).or_default().push(below);
    }
    hosts(topology, by_node, scope)
}

fn place(bus: &mut Node, device: Device<'_>, scope: Scope) {
    let listed = |address| device.topology().function(address).map(Device::from);
    let bridge = |kind: NodeKind, address, link| Node {
        kind,
        label: kind.to_string(),
        address: Some(address),
        ..listed(address).map_or(Node::new(kind, ""), |bridge| Node::of_device(bridge, link))
    };
    let Some(function) = device.as_function() else { return };
    if scope == Scope::All {
        let own_link = |address| listed(address)?.as_function()?.link();
        let parent = function.bridges().iter().fold(bus, |parent, at| {
            parent.child(*at, || bridge(NodeKind::Bridge, *at, own_link(*at)))
        });
        match device.as_nic() {
            Some(_) => parent.children.push(Node::of_device(device, function.link())),
            None => {
                _ = parent.child(function.address(), || Node::of_device(device, function.link()))
            }
        }
    } else {
        let hops = device.uplinks().unwrap_or_default();
        let parent = hops.iter().skip(1).rev().fold(bus, |parent, hop| {
            parent.child(hop.device, || bridge(NodeKind::Switch, hop.device, hop.link))
        });
        parent.children.push(Node::of_device(device, device.slot_link()));
    }
}

/// Puts each NUMA node below the package that holds all of its CPUs.
fn hosts(
    topology: &Topology,
    mut by_node: BTreeMap<Option<NumaId>, Vec<Node>>,
    scope: Scope,
) -> Node {
    let packages = topology.packages().filter(|_| scope != Scope::Cluster).unwrap_or_default();
    let mut machine = Node {
        cpus: topology.cpus().cloned(),
        ..Node::new(NodeKind::Machine, topology.host_name().unwrap_or("machine"))
    };
    machine.children.extend(packages.iter().enumerate().map(|(at, package)| Node {
        cpus: Some(package.cpus.clone()),
        ..Node::new(NodeKind::Package, format!("package {at}"))
    }));
    let unplaced = by_node.remove(&None).unwrap_or_default();
    for node in topology.numa_nodes().into_iter().flatten() {
        by_node.entry(Some(node.id)).or_default();
    }
    for (id, children) in by_node.into_iter().filter_map(|(id, children)| Some((id?, children))) {
        let (cpus, memory_bytes) = topology
            .numa_node(id)
            .map_or((None, None), |node| (node.cpus.clone(), node.memory_bytes));
        let holds_all = |all: &CpuSet| {
            cpus.as_ref().is_some_and(|cpus| !cpus.is_empty() && all.intersection(cpus) == *cpus)
        };
        let parent = match packages.iter().position(|package| holds_all(&package.cpus)) {
            Some(at) => &mut machine.children[at],
            None => &mut machine,
        };
        let owner = topology
            .all_gpus()
            .find(|gpu| gpu.memory_node() == Some(id))
            .map(|gpu| format!("the memory of {}", gpu.label()));
        parent.children.push(Node {
            cpus,
            memory_bytes,
            children,
            model: owner,
            ..Node::new(NodeKind::NumaNode, format!("NUMA node {id}"))
        });
    }
    if !unplaced.is_empty() {
        machine.children.push(Node {
            children: unplaced,
            ..Node::new(NodeKind::NumaNode, "NUMA node unknown")
        });
    }
    machine
}

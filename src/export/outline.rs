//! The machine as one nested tree, for `tree` and for pictures.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::model::{
    Bytes, CpuSet, Device, Function, NumaId, Package, PciAddress, PcieLink, Role, RootBus, Topology,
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
        // A function with no name is labelled by its address, which the node has anyway.
        let is_unnamed = device.as_nic().is_none()
            && device.address().is_some_and(|address| device.label() == address.to_string());
        let mut node =
            if is_unnamed { Self::new(kind, kind) } else { Self::new(kind, device.label()) };
        node.address = device.address();
        node.link = link;
        node.model = match device.model() {
            Some(model) => Some(model.into()),
            None => device.as_function().and_then(Function::id).map(|id| id.to_string()),
        };
        node
    }

    /// A bridge above a device. A partial capture can name one in a path, and lack its files.
    fn of_bridge(
        topology: &Topology,
        kind: NodeKind,
        address: PciAddress,
        link: Option<PcieLink>,
    ) -> Self {
        let mut node = Self::new(kind, kind);
        node.address = Some(address);
        if let Some(function) = topology.function(address) {
            node.model = Self::of_device(function.into(), link).model;
            node.link = link;
        }
        node
    }

    /// The child at `address`, made if need be. Devices come in order, so it is among the last.
    fn child(&mut self, address: PciAddress, make: impl FnOnce() -> Self) -> &mut Self {
        let known = self.children.iter().rposition(|child| child.address == Some(address));
        let position = known.unwrap_or(self.children.len());
        if known.is_none() {
            self.children.push(make());
        }
        &mut self.children[position]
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
    /// The same, in their packages.
    #[cfg(feature = "html")]
    Picture,
    /// Also NVSwitches, Ethernet and NVMe.
    Usual,
    /// Every function, below every bridge.
    All,
}

impl Scope {
    /// Whether it shows a function that is neither a GPU nor a NIC.
    fn shows(self, function: Function<'_>) -> bool {
        match self {
            Self::Cluster => false,
            #[cfg(feature = "html")]
            Self::Picture => false,
            Self::Usual => {
                matches!(function.role(), Some(Role::Nvswitch | Role::Network | Role::Nvme))
                    && function.physical_function().is_none()
            }
            Self::All => true,
        }
    }
}

/// A host bridge with all that is below it, or a device whose place on PCI is unknown.
struct Branch {
    numa_node: Option<NumaId>,
    top: Node,
}

pub(crate) fn outline(topology: &Topology, scope: Scope) -> Node {
    let mut by_node = BTreeMap::<NumaId, Vec<Node>>::new();
    let mut unplaced = Vec::new();
    for node in topology.numa_nodes().unwrap_or_default() {
        by_node.insert(node.id, Vec::new());
    }
    for Branch { numa_node, mut top } in branches(topology, scope) {
        top.sort();
        match numa_node {
            Some(id) => by_node.entry(id).or_default().push(top),
            None => unplaced.push(top),
        }
    }

    let mut machine = Node::new(NodeKind::Machine, topology.host_name().unwrap_or("machine"));
    machine.cpus = topology.cpus().cloned();
    let packages =
        if scope == Scope::Cluster { &[] } else { topology.packages().unwrap_or_default() };
    for (number, package) in packages.iter().enumerate() {
        let mut node = Node::new(NodeKind::Package, format!("package {number}"));
        node.cpus = Some(package.cpus.clone());
        machine.children.push(node);
    }
    for (id, children) in by_node {
        let node = Node { children, ..numa_node(topology, id) };
        match package_holding(packages, node.cpus.as_ref()) {
            Some(number) => machine.children[number].children.push(node),
            None => machine.children.push(node),
        }
    }
    if !unplaced.is_empty() {
        machine.children.push(Node {
            children: unplaced,
            ..Node::new(NodeKind::NumaNode, "NUMA node unknown")
        });
    }
    machine
}

fn branches(topology: &Topology, scope: Scope) -> Vec<Branch> {
    let mut devices: Vec<_> = topology.devices().collect();
    for function in topology.functions() {
        let device = Device::from(function);
        if scope.shows(function) && !device.is_gpu() && device.as_nic().is_none() {
            devices.push(device);
        }
    }

    let mut buses = BTreeMap::<RootBus, Branch>::new();
    let mut loose = Vec::new();
    for device in devices {
        let function = device.as_function();
        let (Some(function), Some(root)) = (function, function.and_then(Function::root_bus)) else {
            loose.push(Branch {
                numa_node: device.numa_node(),
                top: Node::of_device(device, device.slot_link()),
            });
            continue;
        };
        let bus = buses.entry(root).or_insert_with(|| Branch {
            numa_node: None,
            top: Node::new(NodeKind::HostBridge, root),
        });
        // sysfs gives a host bridge no node of its own, so it takes that of its first device.
        bus.numa_node = bus.numa_node.or(device.numa_node());
        if scope == Scope::All {
            add_below_bridges(&mut bus.top, device, function);
        } else {
            add_below_switches(&mut bus.top, device);
        }
    }
    buses.into_values().chain(loose).collect()
}

fn add_below_bridges(host_bridge: &mut Node, device: Device<'_>, function: Function<'_>) {
    let topology = device.topology();
    let mut parent = host_bridge;
    for &address in function.bridges() {
        let link = topology.function(address).and_then(Function::link);
        parent =
            parent.child(address, || Node::of_bridge(topology, NodeKind::Bridge, address, link));
    }
    let node = Node::of_device(device, function.link());
    if device.as_nic().is_some() {
        // One function can have several RDMA devices.
        parent.children.push(node);
    } else {
        // A bridge may be there already, as the parent of an earlier device.
        parent.child(function.address(), || node);
    }
}

fn add_below_switches(host_bridge: &mut Node, device: Device<'_>) {
    let topology = device.topology();
    let mut parent = host_bridge;
    // The first hop is the device's own slot, and each later one is a switch's uplink.
    for hop in device.uplinks().unwrap_or_default().iter().skip(1).rev() {
        parent = parent.child(hop.device, || {
            Node::of_bridge(topology, NodeKind::Switch, hop.device, hop.link)
        });
    }
    parent.children.push(Node::of_device(device, device.slot_link()));
}

fn numa_node(topology: &Topology, id: NumaId) -> Node {
    let mut node = Node::new(NodeKind::NumaNode, format!("NUMA node {id}"));
    if let Some(known) = topology.numa_node(id) {
        node.cpus = known.cpus.clone();
        node.memory_bytes = known.memory_bytes;
    }
    if let Some(gpu) = topology.gpus().find(|gpu| gpu.memory_node() == Some(id)) {
        node.model = Some(format!("the memory of {}", gpu.label()));
    }
    node
}

/// A node with no CPUs, or with those of two packages, belongs to none.
fn package_holding(packages: &[Package], cpus: Option<&CpuSet>) -> Option<usize> {
    let cpus = cpus.filter(|cpus| !cpus.is_empty())?;
    packages.iter().position(|package| package.cpus.intersection(cpus) == *cpus)
}

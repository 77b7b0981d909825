//! The facts that two healthy nodes of one model share.

use std::collections::BTreeMap;
use std::fmt;

use crate::analysis::links::may_have_narrowed_at_idle;
use crate::catalog;
use crate::model::{
    AnyGpu, Bytes, CpuSet, Device, Field, Function, Hop, Link, LinkKind, Nic, NumaId, PciAddress,
    Peer, Role, Topology, Unknown, Vendor,
};

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Shape(pub BTreeMap<Place, Part>);

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Place {
    Host,
    Node(NumaId),
    Pci(PciAddress),
    /// The second or later RDMA device of one function, by its position there.
    SubDevice(PciAddress, usize),
    /// A device without an address.
    Named(String),
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Part {
    /// For display only.
    pub label: String,
    pub facts: BTreeMap<Aspect, Value>,
    /// The link to any GPU that `facts` does not name.
    other_links: Value,
    pub link_count: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Aspect {
    Own(&'static str),
    Port(u32, &'static str),
    LinkTo(PciAddress),
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Value {
    Text(String),
    /// Known only from saved output, which the other node may lack.
    Imported(String),
    Mebibytes(u64),
    Unknown,
    /// Not looked at, as on a sleeping GPU or without saved output. It equals anything.
    Unexamined,
}

impl Value {
    /// One part in this many: kernels and firmware reserve different amounts of the same memory.
    const MEMORY_TOLERANCE: u64 = 50;

    fn of(value: Option<impl ToString>) -> Self {
        value.map_or(Self::Unknown, |value| Self::Text(value.to_string()))
    }

    fn cpus(cpus: Option<&CpuSet>) -> Self {
        Self::of(cpus.map(|cpus| if cpus.is_empty() { "none".into() } else { cpus.to_string() }))
    }

    /// Rounded to under 1%, so that nearly equal nodes have one shape.
    fn memory(size: Option<Bytes>) -> Self {
        size.map_or(Self::Unknown, |size| {
            let step = 1 << (size.0 >> 20).max(1).ilog2().saturating_sub(7);
            Self::Mebibytes(((size.0 >> 20) + step / 2) / step * step)
        })
    }

    fn imported_if(self, is_imported: bool) -> Self {
        match self {
            Self::Text(text) if is_imported => Self::Imported(text),
            other => other,
        }
    }

    fn unless(self, unexamined: bool) -> Self {
        if unexamined { Self::Unexamined } else { self }
    }

    pub fn matches(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Unexamined, _) | (_, Self::Unexamined) => true,
            (Self::Imported(_), Self::Unknown) | (Self::Unknown, Self::Imported(_)) => true,
            (Self::Imported(a), Self::Text(b)) | (Self::Text(a), Self::Imported(b)) => a == b,
            (Self::Mebibytes(a), Self::Mebibytes(b)) => {
                a.abs_diff(*b) <= a.max(b) / Self::MEMORY_TOLERANCE
            }
            _ => self == other,
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) | Self::Imported(text) => text.fmt(f),
            Self::Mebibytes(size) => f.write_str(&Bytes(size.saturating_mul(1 << 20)).rounded()),
            Self::Unknown | Self::Unexamined => f.write_str("unknown"),
        }
    }
}

/// The aspect that holds a NIC's name.
pub(super) const NAME: &str = "name";

impl Part {
    pub fn get(&self, aspect: Aspect) -> &Value {
        let unstated =
            if matches!(aspect, Aspect::LinkTo(_)) { &self.other_links } else { &Value::Unknown };
        self.facts.get(&aspect).unwrap_or(unstated)
    }

    fn set(&mut self, aspect: &'static str, value: Value) {
        self.facts.insert(Aspect::Own(aspect), value);
    }

    /// A GPU slows its link when idle, so there the speed is not compared.
    fn add_slot(&mut self, device: Device<'_>, hop: Option<&Hop>) {
        let asleep = device.address().is_some_and(|address| is_asleep(device.topology(), address));
        self.add_hop(["slot", "slot speed", "slot maximum"], hop, asleep);
        if device.is_gpu() {
            self.set("slot speed", Value::Unexamined);
        }
        if hop.is_some_and(|slot| may_have_narrowed_at_idle(device, slot)) {
            self.set("slot", Value::Unexamined);
        }
    }

    fn add_hop(&mut self, aspects: [&'static str; 3], hop: Option<&Hop>, asleep: bool) {
        let link = hop.and_then(|hop| hop.link).unwrap_or_default();
        let values = [
            Value::of(link.width.map(|lanes| format!("x{}", lanes.0))),
            Value::of(link.speed.map(|speed| speed.name())),
            Value::of(hop.and_then(|hop| hop.max_link)),
        ];
        for (aspect, value) in aspects.into_iter().zip(values) {
            self.set(aspect, value.unless(asleep));
        }
    }

    fn add_gpu(&mut self, gpu: AnyGpu<'_>) {
        let asleep = gpu.asleep() == Some(true);
        // Only saved output states these two of an NVIDIA GPU, and one of two nodes may lack it.
        let is_imported = |field| gpu.basis(field) == Ok(crate::Basis::Imported);
        let needs_import = gpu.vendor() == Vendor::Nvidia && gpu.memory().is_none();
        self.set("memory", Value::memory(gpu.memory()).unless(needs_import));
        self.set(
            "active NVLinks",
            Value::of(gpu.active_links()).unless(gpu.active_links().is_none()),
        );
        self.set("architecture", Value::of(gpu.arch()).imported_if(is_imported(Field::Model)));
        self.set("state", Value::of(gpu.state()));
        self.set("local CPUs", Value::cpus(gpu.cpus()).imported_if(is_imported(Field::Cpus)));
        self.set("NUMA node", Value::of(gpu.numa_node()).imported_if(is_imported(Field::NumaNode)));
        self.set("model", Value::of(model(gpu.into())).imported_if(gpu.function().is_none()));
        self.set("compute units", Value::of(gpu.compute_units()));
        self.set("partitions", Value::of(Some(gpu.partitions().len())));
        self.set("compute partition mode", Value::of(gpu.compute_partition_mode()).unless(asleep));
        self.set("memory partition mode", Value::of(gpu.memory_partition_mode()).unless(asleep));
    }

    fn add_fabric(&mut self, gpu: AnyGpu<'_>) {
        let topology = gpu.topology();
        if gpu.edges_are_complete() {
            self.other_links = Value::Text("none".into());
            // A link to a GPU that is hidden from this process is unknown, not gone.
            for peer in topology.gpus().filter(|peer| topology.route(gpu, *peer).link().is_none()) {
                self.facts.insert(Aspect::LinkTo(peer.address()), Value::Unknown);
            }
        }
        self.link_count = gpu.active_links().unwrap_or(0) as usize;
        for (peer, link) in gpu.edges() {
            self.link_count += link.count.unwrap_or(0) as usize;
            if let Peer::Gpu(label) = peer
                && let Some(address) = topology.labelled(label).and_then(AnyGpu::address)
            {
                self.facts.insert(Aspect::LinkTo(address), Value::Text(describe(link)));
            }
        }
    }

    fn add_nic(&mut self, nic: Nic<'_>) {
        self.set(NAME, Value::of(Some(nic.label())));
        for port in nic.ports().unwrap_or_default() {
            let mut set =
                |aspect, value| self.facts.insert(Aspect::Port(port.number, aspect), value);
            set("state", Value::of(port.state));
            // A port that is down reports a default rate.
            set("rate", Value::of(port.mbit_s).unless(!port.may_be_up()));
            set("link layer", Value::of(port.link_layer.as_ref()));
        }
    }
}

impl Shape {
    pub fn of(topology: &Topology) -> Self {
        let mut shape = Self::default();
        let switches = topology.functions().filter(|f| f.role() == Some(Role::Nvswitch)).count();
        let host = shape.part(Place::Host, "machine".into());
        host.set("CPU family", Value::of(topology.cpu_arch()));
        host.set("CPUs", Value::cpus(topology.cpus()));
        host.set("NVSwitches", Value::of(Some(switches)));
        for node in topology.numa_nodes().unwrap_or_default() {
            let part = shape.part(Place::Node(node.id), format!("NUMA node {}", node.id));
            part.set("CPUs", Value::cpus(node.cpus()));
            part.set("memory", Value::memory(node.memory()));
        }
        topology.devices().for_each(|device| shape.add_device(device));
        shape
    }

    fn part(&mut self, place: Place, label: String) -> &mut Part {
        let empty = || Part {
            label,
            facts: BTreeMap::new(),
            other_links: Value::Unexamined,
            link_count: 0,
        };
        self.0.entry(place).or_insert_with(empty)
    }

    fn add_device(&mut self, device: Device<'_>) {
        let hops = device.uplinks().unwrap_or_default();
        for hop in hops.iter().skip(1) {
            let switch = self.part(Place::Pci(hop.device), format!("switch {}", hop.device));
            let asleep = is_asleep(device.topology(), hop.device);
            switch.add_hop(["uplink", "uplink speed", "uplink maximum"], Some(hop), asleep);
        }
        let mut place = device.address().map_or_else(|| Place::Named(device.label()), Place::Pci);
        if let Some(address) = device.address() {
            let mut position = 0;
            while self.0.contains_key(&place) {
                position += 1;
                place = Place::SubDevice(address, position);
            }
        }
        let part = self.part(place, device.label());
        part.set("NUMA node", Value::of(device.numa_node()));
        part.set("model", Value::of(model(device)));
        part.add_slot(device, hops.first());
        if let Some(gpu) = device.as_any_gpu() {
            part.add_gpu(gpu);
            part.add_fabric(gpu);
        }
        if let Some(nic) = device.as_nic() {
            part.add_nic(nic);
        }
    }
}

fn is_asleep(topology: &Topology, address: PciAddress) -> bool {
    topology.function(address).is_some_and(|f| f.basis(Field::Link) == Err(Unknown::Asleep))
}

/// By PCI ids, since the name that a driver gives depends on its version and on sleep.
fn model(device: Device<'_>) -> Option<String> {
    let id = device.as_function().and_then(Function::id).or_else(|| device.as_any_gpu()?.id())?;
    Some(format!("{} [{id}]", catalog::model(id).unwrap_or("device".into())))
}

/// NVLink's rate comes from a second import, which one of two nodes may lack.
fn describe(link: Link) -> String {
    let without_rate = Link { min_bandwidth: None, max_bandwidth: None, ..link };
    match link.max_bandwidth.filter(|_| link.kind == LinkKind::Xgmi) {
        Some(rate) => format!("{without_rate} ({rate})"),
        None => without_rate.to_string(),
    }
}

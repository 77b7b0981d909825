//! The facts that two healthy nodes of one model share.

use std::collections::BTreeMap;

use super::aspect::{Aspect, PortProperty, Property, Value};
use crate::analysis::links::may_have_narrowed_at_idle;
use crate::catalog::{self, Monitor};
use crate::model::{
    Basis, Device, Field, Function, Gpu, Hop, Link, LinkKind, LinkLayer, Nic, NumaId, PciAddress,
    PcieLink, Peer, PortState, Role, Topology, Unknown,
};

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Shape(pub BTreeMap<Place, Part>);

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Place {
    Host,
    Node(NumaId),
    Pci(PciAddress),
    /// The second or later RDMA device of one function, by its position there.
    SubDevice(PciAddress, usize),
    /// A device without an address.
    Named(String),
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Part {
    /// For display only.
    pub label: String,
    pub kind: PartKind,
    /// It has no name of its own, so its label holds its address.
    pub is_named_by_address: bool,
    pub facts: BTreeMap<Aspect, Value>,
    /// The link to any GPU that `facts` does not name.
    other_links: Value,
    link_count: usize,
    /// Of the host: its input shows the bus, and so could show a NIC.
    shows_bus: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum PartKind {
    Gpu,
    Nic,
    Other,
}

impl Place {
    pub fn address(&self) -> Option<PciAddress> {
        match self {
            Self::Pci(address) | Self::SubDevice(address, _) => Some(*address),
            Self::Host | Self::Node(_) | Self::Named(_) => None,
        }
    }
}

/// The three properties of one PCIe link.
struct HopProperties {
    width: Property,
    speed: Property,
    maximum: Property,
}

const SLOT: HopProperties = HopProperties {
    width: Property::Slot,
    speed: Property::SlotSpeed,
    maximum: Property::SlotMaximum,
};
const UPLINK: HopProperties = HopProperties {
    width: Property::Uplink,
    speed: Property::UplinkSpeed,
    maximum: Property::UplinkMaximum,
};

impl Part {
    pub fn get(&self, aspect: Aspect) -> &Value {
        let unstated =
            if matches!(aspect, Aspect::LinkTo(_)) { &self.other_links } else { &Value::Unknown };
        self.facts.get(&aspect).unwrap_or(unstated)
    }

    fn set(&mut self, property: Property, value: Value) {
        self.facts.insert(Aspect::Own(property), value);
    }

    /// A GPU slows its link when idle, so there the speed is not compared.
    fn add_slot(&mut self, device: Device<'_>, hop: Option<&Hop>) {
        let asleep = device.address().is_some_and(|address| is_asleep(device.topology(), address));
        self.add_hop(SLOT, hop, asleep);
        if device.is_gpu() {
            self.set(Property::SlotSpeed, Value::Unexamined);
        }
        if hop.is_some_and(|slot| may_have_narrowed_at_idle(device, slot)) {
            self.set(Property::Slot, Value::Unexamined);
        }
    }

    fn add_hop(&mut self, properties: HopProperties, hop: Option<&Hop>, asleep: bool) {
        let link = hop.and_then(|hop| hop.link).unwrap_or_default();
        let lanes = |link: PcieLink| link.width.map(|lanes| u32::from(lanes.get()));
        let rate = |link: PcieLink| link.speed.map(|speed| speed.get());
        let width = lanes(link).map(|count| Value::amount(format!("x{count}"), [Some(count)]));
        let speed = link.speed.map(|speed| Value::amount(speed.name(), [rate(link)]));
        let best = hop.and_then(|hop| hop.max_link);
        let maximum = best.map(|best| Value::amount(best, [rate(best), lanes(best)]));
        for (property, value) in
            [(properties.width, width), (properties.speed, speed), (properties.maximum, maximum)]
        {
            self.set(property, value.unwrap_or(Value::Unknown).unless(asleep));
        }
    }

    fn add_gpu(&mut self, gpu: Gpu<'_>) {
        self.kind = PartKind::Gpu;
        let asleep = gpu.asleep() == Some(true);
        // Only saved output states these two of an NVIDIA GPU, and one of two nodes may lack it.
        let is_imported = |field| gpu.basis(field) == Ok(Basis::Imported);
        let needs_import = gpu.vendor().has_monitor(Monitor::NvidiaSmi) && gpu.memory().is_none();
        self.set(Property::Memory, Value::memory(gpu.memory()).unless(needs_import));
        self.set(
            Property::ActiveNvlinks,
            Value::count(gpu.active_links()).unless(gpu.active_links().is_none()),
        );
        self.set(
            Property::Architecture,
            Value::of(gpu.arch()).imported_if(is_imported(Field::Model)),
        );
        let is_on_bus = gpu.function().is_some();
        let on_bus = Value::amount(if is_on_bus { "yes" } else { "no" }, [Some(is_on_bus.into())]);
        self.set(Property::OnBus, on_bus.unless(gpu.topology().functions().next().is_none()));
        self.set(Property::State, gpu.state().map_or(Value::Unknown, Value::GpuState));
        self.set(
            Property::LocalCpus,
            Value::cpus(gpu.cpus()).imported_if(is_imported(Field::Cpus)),
        );
        self.set(
            Property::NumaNode,
            Value::of(gpu.numa_node()).imported_if(is_imported(Field::NumaNode)),
        );
        self.set(
            Property::Model,
            Value::of(model(gpu.into())).imported_if(gpu.function().is_none()),
        );
        self.set(Property::ComputeUnits, Value::count(gpu.compute_units()));
        self.set(Property::Partitions, Value::count(Some(gpu.partitions().len() as u32)));
        self.set(
            Property::ComputePartitionMode,
            Value::of(gpu.compute_partition_mode()).unless(asleep),
        );
        self.set(
            Property::MemoryPartitionMode,
            Value::of(gpu.memory_partition_mode()).unless(asleep),
        );
    }

    fn add_fabric(&mut self, gpu: Gpu<'_>) {
        let topology = gpu.topology();
        if gpu.edges_are_complete() {
            self.other_links = fabric_link(Link::none(Basis::Inferred));
            // A link to a GPU that is hidden from this process is unknown, not gone.
            for peer in topology.gpus().filter(|peer| topology.route(gpu, *peer).link().is_none()) {
                self.facts.extend(peer.address().map(|at| (Aspect::LinkTo(at), Value::Unknown)));
            }
        }
        self.link_count = gpu.active_links().unwrap_or(0) as usize;
        for (peer, link) in gpu.edges() {
            self.link_count += link.count.unwrap_or(0) as usize;
            if let Peer::Gpu(label) = peer
                && let Some(address) = topology.labelled(label).and_then(Gpu::address)
            {
                self.facts.insert(Aspect::LinkTo(address), fabric_link(link));
            }
        }
    }

    fn add_nic(&mut self, nic: Nic<'_>) {
        self.kind = PartKind::Nic;
        self.set(Property::Name, Value::of(Some(nic.label())));
        self.is_named_by_address = nic.basis() == Basis::Inferred;
        for port in nic.ports().unwrap_or_default() {
            let mut set =
                |property, value| self.facts.insert(Aspect::Port(port.number, property), value);
            set(PortProperty::State, port.state.map_or(Value::Unknown, Value::PortState));
            // A port that is down reports a default rate.
            let rate = port.mbit_s.map(|rate| Value::amount(rate, [Some(rate.get())]));
            set(PortProperty::Rate, rate.unwrap_or(Value::Unknown).unless(!port.may_be_up()));
            set(PortProperty::LinkLayer, Value::of(port.link_layer().map(LinkLayer::name)));
        }
    }
}

impl Shape {
    pub fn of(topology: &Topology) -> Self {
        topology.assert_detail(crate::Detail::Links);
        let mut shape = Self::default();
        let switches = topology.functions().filter(|f| f.role() == Some(Role::Nvswitch)).count();
        let host = shape.part(Place::Host, "machine".into());
        host.set(Property::CpuFamily, Value::of(topology.cpu_arch()));
        host.set(Property::Cpus, Value::cpus(topology.cpus()));
        host.set(Property::Nvswitches, Value::count(Some(switches as u32)));
        host.shows_bus = topology.functions().next().is_some();
        for node in topology.numa_nodes().unwrap_or_default() {
            let part = shape.part(Place::Node(node.id), format!("NUMA node {}", node.id));
            part.set(Property::Cpus, Value::cpus(node.cpus()));
            part.set(Property::Memory, Value::memory(node.memory()));
        }
        topology.devices().for_each(|device| shape.add_device(device));
        shape
    }

    pub fn count(&self, kind: PartKind) -> usize {
        self.0.values().filter(|part| part.kind == kind).count()
    }

    pub fn shows_bus(&self) -> bool {
        self.0.get(&Place::Host).is_some_and(|host| host.shows_bus)
    }

    pub fn only_gpus(&self) -> Self {
        let mut gpus = self.clone();
        gpus.0.retain(|_, part| part.kind == PartKind::Gpu);
        gpus
    }

    /// How much of it is there and works, to tell the sounder of two shapes.
    pub fn soundness(&self) -> usize {
        let is_active = |value: &&Value| **value == Value::PortState(PortState::Active);
        let of_part =
            |part: &Part| 1 + part.link_count + part.facts.values().filter(is_active).count();
        self.0.values().map(of_part).sum()
    }

    fn part(&mut self, place: Place, label: String) -> &mut Part {
        let empty = || Part {
            label,
            kind: PartKind::Other,
            is_named_by_address: false,
            facts: BTreeMap::new(),
            other_links: Value::Unexamined,
            link_count: 0,
            shows_bus: false,
        };
        self.0.entry(place).or_insert_with(empty)
    }

    fn add_device(&mut self, device: Device<'_>) {
        let hops = device.uplinks().unwrap_or_default();
        for hop in hops.iter().skip(1) {
            let switch = self.part(Place::Pci(hop.device), format!("switch {}", hop.device));
            let asleep = is_asleep(device.topology(), hop.device);
            switch.is_named_by_address = true;
            switch.add_hop(UPLINK, Some(hop), asleep);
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
        part.set(Property::NumaNode, Value::of(device.numa_node()));
        part.set(Property::Model, Value::of(model(device)));
        part.add_slot(device, hops.first());
        if let Some(gpu) = device.as_gpu() {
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
    let id = device.as_function().and_then(Function::id).or_else(|| device.as_gpu()?.id())?;
    Some(format!("{} [{id}]", catalog::model(id).unwrap_or("device".into())))
}

/// NVLink's rate comes from a second import, which one of two nodes may lack.
fn fabric_link(link: Link) -> Value {
    let without_rate = Link { min_bandwidth: None, max_bandwidth: None, ..link };
    let rate = link.max_bandwidth.filter(|_| link.kind == LinkKind::Xgmi);
    let text = match rate {
        Some(rate) => format!("{without_rate} ({rate})"),
        None => without_rate.to_string(),
    };
    // Fewer hops are nearer, and no link at all is farthest.
    let nearness = match link.kind {
        LinkKind::None => 0,
        _ => u32::MAX - link.hops.unwrap_or(1),
    };
    Value::amount(text, [Some(nearness), link.count, rate.map(|rate| rate.get())])
}

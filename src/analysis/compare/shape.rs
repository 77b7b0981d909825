//! The facts that two healthy nodes of one model share.

use std::collections::BTreeMap;
use std::fmt;

use crate::model::{
    Basis, Bytes, Device, Field, GpuRecord, Hop, KfdLinkKind, Link, LinkKind, NicRecord, NumaId,
    PciAddress, Role, Topology, Unknown, catalog, join,
};

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Shape(pub BTreeMap<Place, Part>);

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Place {
    Host,
    Node(NumaId),
    Pci(PciAddress),
    /// A device without an address.
    Named(String),
}

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Part {
    /// For display only.
    pub label: String,
    pub facts: BTreeMap<Aspect, Value>,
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

    /// Rounded to under 1%, so that nearly equal nodes have one shape.
    fn memory(size: Option<Bytes>) -> Self {
        size.map_or(Self::Unknown, |size| {
            let step = 1 << (size.0 >> 20).max(1).ilog2().saturating_sub(7);
            Self::Mebibytes(((size.0 >> 20) + step / 2) / step * step)
        })
    }

    fn unless(self, unexamined: bool) -> Self {
        if unexamined { Self::Unexamined } else { self }
    }

    pub fn matches(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Unexamined, _) | (_, Self::Unexamined) => true,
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
            Self::Text(text) => text.fmt(f),
            Self::Mebibytes(size) => f.write_str(&Bytes(size.saturating_mul(1 << 20)).rounded()),
            Self::Unknown | Self::Unexamined => f.write_str("unknown"),
        }
    }
}

impl Part {
    fn set(&mut self, aspect: &'static str, value: Value) {
        self.facts.insert(Aspect::Own(aspect), value);
    }
}

impl Shape {
    pub fn of(topology: &Topology) -> Self {
        let mut shape = Self::default();
        let host = shape.part(Place::Host, "machine".into());
        host.set("CPU family", Value::of(topology.cpu_arch()));
        host.set("CPUs", Value::of(topology.cpus()));
        host.set(
            "NVSwitches",
            Value::of(Some(
                topology.functions().filter(|f| f.role() == Some(Role::Nvswitch)).count(),
            )),
        );
        for node in topology.numa_nodes().into_iter().flatten() {
            let part = shape.part(Place::Node(node.id), format!("NUMA node {}", node.id));
            part.set(
                "CPUs",
                Value::of(
                    node.cpus
                        .as_ref()
                        .map(|cpus| if cpus.is_empty() { "none".into() } else { cpus.to_string() }),
                ),
            );
            part.set("memory", Value::memory(node.memory_bytes));
        }
        topology.devices().for_each(|device| shape.add_device(device));
        shape
    }

    fn part(&mut self, place: Place, label: String) -> &mut Part {
        self.0.entry(place).or_insert_with(|| Part { label, facts: BTreeMap::new() })
    }

    fn add_device(&mut self, device: Device<'_>) {
        let hops = device.uplinks().unwrap_or_default();
        let asleep = |address| {
            device
                .topology
                .function(address)
                .is_some_and(|f| f.basis(Field::Link) == Err(Unknown::Asleep))
        };
        for hop in hops.iter().skip(1) {
            add_link(
                self.part(Place::Pci(hop.device), format!("switch {}", hop.device)),
                ["uplink", "uplink speed", "uplink maximum"],
                Some(hop),
                asleep(hop.device),
                true,
            );
        }
        let part = self.part(
            device.address().map_or_else(|| Place::Named(device.label()), Place::Pci),
            device.label(),
        );
        part.set("NUMA node", Value::of(device.numa_node()));
        let ids = device
            .function
            .and_then(|f| f.vendor_id.zip(f.device_id))
            .or(device.gpu.and_then(|gpu| Some((gpu.vendor.id(), gpu.device_id?))));
        part.set(
            "model",
            Value::of(ids.map(|(vendor, id)| {
                join(
                    catalog::model(vendor, id).into_iter().chain([format!("[{vendor}:{id}]")]),
                    " ",
                )
            })),
        );
        add_link(
            part,
            ["slot", "slot speed", "slot maximum"],
            hops.first(),
            device.address().is_some_and(asleep),
            device.gpu.is_none(),
        );
        if let Some(gpu) = device.gpu {
            add_gpu(part, gpu);
            add_fabric(part, device);
        }
        if let Some(nic) = device.nic {
            add_nic(part, nic);
        }
    }
}

fn add_link(
    part: &mut Part,
    [width, speed, maximum]: [&'static str; 3],
    hop: Option<&Hop>,
    asleep: bool,
    steady_speed: bool,
) {
    let link = hop.and_then(|hop| hop.link).unwrap_or_default();
    part.set(width, Value::of(link.width.map(|lanes| format!("x{}", lanes.0))).unless(asleep));
    part.set(
        speed,
        Value::of(link.speed.map(|speed| speed.name())).unless(asleep || !steady_speed),
    );
    part.set(maximum, Value::of(hop.and_then(|hop| hop.max_link)).unless(asleep));
}

fn add_gpu(part: &mut Part, gpu: &GpuRecord) {
    let is_nvidia = gpu.vendor == crate::model::Vendor::Nvidia;
    part.set("architecture", Value::of(gpu.arch));
    part.set("state", Value::of(gpu.state));
    part.set("local CPUs", Value::of(gpu.cpus.as_ref()));
    part.set("compute units", Value::of(gpu.compute_units));
    part.set(
        "memory",
        Value::memory(gpu.memory_bytes)
            .unless(is_nvidia && gpu.provenance.basis(Field::Memory) != Ok(Basis::Imported)),
    );
    part.set("partitions", Value::of(Some(gpu.partitions.len())));
    for (aspect, mode) in [
        ("compute partition mode", &gpu.compute_partition),
        ("memory partition mode", &gpu.memory_partition),
    ] {
        part.set(aspect, Value::of(mode.as_ref()).unless(gpu.asleep == Some(true)));
    }
    let saved = gpu.imported_nvlinks.as_ref().filter(|_| gpu.unlisted_nvlinks() == 0);
    part.set(
        "active NVLinks",
        Value::of(saved.map(|links| links.iter().filter(|link| link.active).count()))
            .unless(saved.is_none()),
    );
}

/// A peer that has no entry has no link, unless the aspect "fabric" is unexamined.
fn add_fabric(part: &mut Part, device: Device<'_>) {
    let topology = device.topology;
    let by_kfd = device
        .kfd_node()
        .into_iter()
        .flat_map(|node| &node.io_links)
        .filter(|link| link.kind == KfdLinkKind::Xgmi);
    let mut peers: Vec<_> = by_kfd.filter_map(|link| topology.gpu_of_kfd_node(link.to)).collect();
    let imported = topology
        .0
        .imported_matrix
        .as_ref()
        .is_some_and(|matrix| matrix.cells.iter().flatten().any(|cell| cell.nvlinks.is_some()));
    if imported {
        peers.extend(&topology.0.gpus);
    }
    part.set(FABRIC, Value::Unknown.unless(!imported && device.kfd_node().is_none()));
    for (peer, address) in
        peers.into_iter().filter_map(|peer| Some((Device::of_gpu(topology, peer), peer.address?)))
    {
        if let Some(link) =
            topology.route(device, peer).link().filter(|link| link.kind != LinkKind::None)
        {
            part.facts.insert(Aspect::LinkTo(address), Value::Text(describe(link)));
        }
    }
}

pub(super) const FABRIC: &str = "fabric";

fn describe(link: Link) -> String {
    // NVLink's rate comes from a second import, which one of two nodes may lack.
    let rate = link.max_bandwidth.filter(|_| link.kind == LinkKind::Xgmi);
    format!(
        "{}{}",
        Link { min_bandwidth: None, max_bandwidth: None, ..link },
        join(rate.map(|rate| format!(" ({rate})")), "")
    )
}

fn add_nic(part: &mut Part, nic: &NicRecord) {
    part.set("name", Value::of(Some(&nic.label)));
    for port in nic.ports.iter().flatten() {
        let mut set = |aspect, value| part.facts.insert(Aspect::Port(port.number, aspect), value);
        set("state", Value::of(port.state));
        // A port that is down reports a default rate.
        set("rate", Value::of(port.mbit_s).unless(!port.may_be_up()));
        set("link layer", Value::of(port.link_layer.as_ref()));
    }
}

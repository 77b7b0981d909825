//! Where NCCL puts a device: below a chain of switches, on a NUMA node.

use super::PathType;
use super::system::is_verbs;
use crate::catalog;
use crate::model::{
    Basis, CpuArch, CpuVendor, Device, Field, Function, MegabytesPerSecond, NumaId, PciAddress,
    PciId, PcieLink, Role, Topology, Unknown, Vendor,
};

/// A switch of a topology file has no address that can be believed.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Key {
    Real(PciAddress),
    Stated(u32),
}

#[derive(Debug, Clone, Copy)]
struct Switch {
    key: Key,
    id: Option<PciId>,
    subsystem: Option<PciId>,
    uplink: MegabytesPerSecond,
}

/// The kernel's −1 is a node of its own to NCCL.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Node {
    Numbered(NumaId),
    Unnumbered,
}

#[derive(Debug, Clone)]
pub(super) struct Place {
    node: Option<Node>,
    /// From the CPU down.
    switches: Vec<Switch>,
    uplink: MegabytesPerSecond,
    /// It is below Broadcom switches that NCCL may merge, by ids that are not in view.
    is_doubtful: bool,
}

/// NCCL's figure for a link. It takes an unknown one for Gen3 x16.
fn bandwidth(link: Option<PcieLink>) -> MegabytesPerSecond {
    let link = link.unwrap_or_default();
    let per_16_lanes = match link.speed.map_or(8000, |speed| speed.get()) {
        ..=2500 => 3000,
        2501..=5000 => 6000,
        speed => speed.saturating_mul(3) / 2,
    };
    MegabytesPerSecond::new(
        per_16_lanes / 16 * link.width.map_or(16, |lanes| u32::from(lanes.get())),
    )
}

fn uplink(function: Function<'_>) -> MegabytesPerSecond {
    let ends = [function.max_link(), function.parent().and_then(Function::max_link)];
    ends.into_iter().flatten().map(|link| bandwidth(Some(link))).min().unwrap_or(bandwidth(None))
}

/// NCCL reads `numa_node`, and infers nothing.
fn node(function: Function<'_>) -> Option<Node> {
    match function.basis(Field::NumaNode) {
        Ok(Basis::Observed | Basis::Imported) => function.numa_node().map(Node::Numbered),
        Ok(_) | Err(Unknown::Absent) => Some(Node::Unnumbered),
        Err(_) => None,
    }
}

/// Whether NCCL makes one switch of `child` and `parent`. Broadcom's large switches show as two
/// levels, which the top digit of the subsystem id tells from two real switches.
fn absorbs(parent: &Switch, child: &Switch) -> Option<bool> {
    const GEN4_SWITCH: u16 = 0xc010;
    let Some(id) = parent.id else { return Some(false) };
    if !catalog::is_merged_by_nccl(id) || child.id != parent.id {
        return Some(false);
    }
    let (upper, lower) = (parent.subsystem?, child.subsystem?);
    let digits = [upper.device.get() >> 12, lower.device.get() >> 12];
    let wanted = if id.device.get() == GEN4_SWITCH { [0xa, 0xa] } else { [0, 1] };
    Some(upper.vendor == id.vendor && lower.vendor == id.vendor && digits == wanted)
}

/// Whether NCCL may place a NIC at a Data Direct function, beside a GPU. Only the NIC's driver
/// knows which that is. In NCCL's own dump, that function already stands for the NIC.
pub(super) fn may_use_data_direct(device: Device<'_>) -> bool {
    let own_id = device.as_function().and_then(Function::id);
    let Some(own_id) = own_id.filter(|id| !device.is_gpu() && !catalog::is_data_direct(*id)) else {
        return false;
    };
    device.topology().functions().any(|function| {
        function.role() != Some(Role::Network)
            && function
                .id()
                .is_some_and(|id| catalog::is_data_direct(id) && id.vendor == own_id.vendor)
    })
}

impl Place {
    /// Under NCCL's defaults.
    pub fn of(device: Device<'_>) -> Option<Self> {
        if may_use_data_direct(device) { None } else { Self::of_own_function(device) }
    }

    pub fn of_own_function(device: Device<'_>) -> Option<Self> {
        let function = device.as_function()?;
        let mut place = Self::of_file(function).or_else(|| Self::of_tree(device, function))?;
        // RCCL takes -1 for node 0.
        if place.node == Some(Node::Unnumbered)
            && device.topology().gpus().any(|gpu| gpu.vendor() == Vendor::Amd)
        {
            place.node = Some(Node::Numbered(NumaId::new(0)));
        }
        let mut position = 0;
        while let [parent, child, ..] = &place.switches[position.min(place.switches.len())..] {
            match absorbs(parent, child) {
                Some(true) => drop(place.switches.remove(position + 1)),
                Some(false) => {}
                None => place.is_doubtful |= function.layout().is_none(),
            }
            position += 1;
        }
        Some(place)
    }

    fn of_file(function: Function<'_>) -> Option<Self> {
        let layout = function.layout()?;
        let switches = layout.switches.iter().map(|switch| Switch {
            key: Key::Stated(switch.key),
            id: switch.id,
            subsystem: switch.subsystem,
            uplink: bandwidth(switch.link),
        });
        let uplink = if layout.link.is_some() { bandwidth(layout.link) } else { uplink(function) };
        Some(Self {
            node: Some(layout.numa_node.map_or(Node::Unnumbered, Node::Numbered)),
            switches: switches.collect(),
            uplink,
            is_doubtful: false,
        })
    }

    fn of_tree(device: Device<'_>, function: Function<'_>) -> Option<Self> {
        let topology = device.topology();
        function.root_bus()?;
        let mut place = Self {
            node: node(function),
            switches: Vec::new(),
            uplink: uplink(function),
            is_doubtful: false,
        };
        // NCCL moves a verbs NIC to the first device of its bus. A plugin supplies its own addresses.
        if device.as_nic().is_some_and(is_verbs) && function.address().device() != 0 {
            let Some(first) = topology.function(function.address().first_of_bus()) else {
                let node = topology.gpus().find_map(|gpu| gpu.function()).and_then(node);
                return Some(Self { node, ..place });
            };
            place.node = node(first).or(place.node.filter(|_| !function.bridges().is_empty()));
            place.uplink = uplink(first);
        }
        // It climbs two folders at a time, while their names have the usual 12 characters.
        for pair in
            function.bridges().rchunks_exact(2).filter(|_| function.address().domain() <= 0xffff)
        {
            let upstream = topology.function(pair[0]);
            let switch = Switch {
                key: Key::Real(pair[0]),
                id: upstream.and_then(Function::id),
                subsystem: upstream.and_then(Function::subsystem),
                uplink: upstream.map_or(bandwidth(None), uplink),
            };
            place.switches.insert(0, switch);
        }
        Some(place)
    }

    pub fn depth(&self) -> usize {
        self.switches.len()
    }

    fn shared(&self, other: &Self) -> usize {
        self.switches.iter().zip(&other.switches).take_while(|(a, b)| a.key == b.key).count()
    }

    pub fn type_to(&self, other: &Self) -> Option<PathType> {
        match self.shared(other) {
            0 => self.type_through_cpu(other),
            shared if shared == self.depth() && shared == other.depth() => Some(PathType::Pix),
            shared
                if (self.is_doubtful || other.is_doubtful)
                    && self.depth().max(other.depth()) == shared + 1 =>
            {
                None
            }
            _ => Some(PathType::Pxb),
        }
    }

    pub fn type_through_cpu(&self, other: &Self) -> Option<PathType> {
        Some(if self.node? == other.node? { PathType::Phb } else { PathType::Sys })
    }

    /// The narrowest link up to the switch at `depth`, or to the CPU for 0.
    pub fn bandwidth_up_to(&self, depth: usize) -> MegabytesPerSecond {
        self.switches[depth..].iter().map(|switch| switch.uplink).fold(self.uplink, Ord::min)
    }

    pub fn bandwidth_to(&self, other: &Self) -> MegabytesPerSecond {
        let shared = self.shared(other);
        self.bandwidth_up_to(shared).min(other.bandwidth_up_to(shared))
    }
}

/// NCCL's figure for the way between two NUMA nodes.
pub(super) fn between_nodes(topology: &Topology) -> MegabytesPerSecond {
    let gigabytes = match topology.cpu_model() {
        _ if topology.cpu_arch() == Some(CpuArch::Power) => 32,
        Some(cpu) if cpu.vendor == CpuVendor::Amd => 16,
        Some(cpu) if cpu.vendor == CpuVendor::Intel => match cpu.model.unwrap_or(0) {
            // From Emerald Rapids, Sapphire Rapids and Skylake on.
            0xcf.. => 40,
            0x8f.. => 22,
            0x55.. => 10,
            _ => 6,
        },
        _ => 6,
    };
    MegabytesPerSecond::new(gigabytes * 1000)
}

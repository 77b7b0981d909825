//! The PCI tree of a made-up machine, numbered depth first as firmware does.

use super::model::{Driver, GPUS_PER_BOARD};
use super::{Fabric, Fault, Server};
use crate::model::{Error, LinkLayer, NumaId, PciAddress, limits};

const BUSES: usize = 256;
const SLOTS: usize = 32;
const BRIDGE: u32 = 0x06_0400;

/// Where a GPU or a NIC was put: the truth to hold a tool's answers against.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Placed {
    /// Its own address.
    pub address: PciAddress,
    /// The NUMA node of its socket.
    pub numa_node: NumaId,
    /// The root port above it. No two share a host bridge.
    pub root_port: PciAddress,
    /// The upstream port of the nearest switch.
    pub switch: PciAddress,
}

#[derive(Clone, Copy)]
pub(super) struct Link {
    pub generation: u8,
    pub lanes: u8,
}

impl Link {
    pub fn x16(generation: u8) -> Self {
        Self { generation, lanes: 16 }
    }
}

/// A kind of PCI function.
#[derive(Clone, Copy)]
pub(super) struct Part {
    pub vendor: u16,
    pub device: u16,
    pub class: u32,
    pub max_link: Link,
}

impl Part {
    pub fn new(vendor: u16, device: u16, class: u32, max_link: Link) -> Self {
        Self { vendor, device, class, max_link }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    RootPort,
    UpstreamPort,
    DownstreamPort,
    Gpu(usize),
    Nic,
    Nvswitch,
    PartOfCpu,
}

pub(super) struct Function {
    pub address: PciAddress,
    pub dir: String,
    pub socket: usize,
    pub kind: Kind,
    pub part: Part,
    pub lanes: u8,
    /// Of a bridge, the first and last bus below it.
    pub buses: Option<(u8, u8)>,
    parent: Option<usize>,
}

#[derive(Default)]
pub(super) struct Layout {
    /// In address order within each host bridge. A missing GPU is among them.
    pub functions: Vec<Function>,
    pub gpus: Vec<Placed>,
    pub nics: Vec<Placed>,
    domain: u32,
    next_bus: usize,
    socket: usize,
}

impl Layout {
    pub fn of(server: &Server) -> Result<Self, Error> {
        let devices = server.gpus_per_switch.saturating_add(server.nics_per_switch);
        let leaves = server.leaves_per_switch;
        let too_wide = || Error::invalid("a switch has at most 32 ports, and 253 buses below it");
        if devices.max(leaves) > SLOTS {
            return Err(too_wide());
        }
        // A switch has one bus above it and one inside it.
        let buses = 3 + if leaves == 0 { devices } else { leaves * (2 + devices) };
        if buses > BUSES {
            return Err(too_wide());
        }

        let mut layout = Self::default();
        for socket in 0..server.sockets {
            layout.socket = socket;
            for _ in 0..server.switches_per_socket {
                layout.add_switches(server, buses);
            }
            layout.add_parts_of_cpu(server.functions_per_cpu);
            limits::FUNCTIONS.check(layout.functions.len())?;
        }
        layout.add_nvswitches(server);
        Ok(layout)
    }

    pub fn dir_of(&self, device: &Placed) -> &str {
        let function = self.functions.iter().find(|function| function.address == device.address);
        function.map_or("", |function| &function.dir)
    }

    fn add_switches(&mut self, server: &Server, buses: usize) {
        // Switches are as fast as the GPUs, or as the NICs where those are faster.
        let link = Link::x16(server.model.product().part.max_link.generation.max(4));
        let top = self.add_first_switch(buses, link);
        if server.leaves_per_switch == 0 {
            self.add_devices(server, top, top);
        }
        for slot in 0..server.leaves_per_switch {
            let part = self.functions[top].part;
            let port = self.add_below(top, slot, Kind::DownstreamPort, part);
            let leaf = self.add_below(port, 0, Kind::UpstreamPort, part);
            self.add_devices(server, top, leaf);
        }
    }

    fn add_devices(&mut self, server: &Server, top: usize, switch: usize) {
        let port_part = self.functions[switch].part;
        let root_port = self.functions[top].parent.unwrap_or(top);
        for slot in 0..server.gpus_per_switch + server.nics_per_switch {
            let port = self.add_below(switch, slot, Kind::DownstreamPort, port_part);
            let gpu = self.gpus.len();
            let is_gpu = slot < server.gpus_per_switch;
            let device = match is_gpu {
                true => self.add_below(port, 0, Kind::Gpu(gpu), server.model.product().part),
                false => self.add_below(port, 0, Kind::Nic, adapter(server, port_part.max_link)),
            };
            // A port runs as its device does.
            self.functions[port].part.max_link = self.functions[device].part.max_link;
            if is_gpu && server.has(Fault::NarrowLink { gpu }) {
                self.functions[port].lanes /= 2;
                self.functions[device].lanes /= 2;
            }
            let placed = Placed {
                address: self.functions[device].address,
                numa_node: NumaId(self.socket as u32),
                root_port: self.functions[root_port].address,
                switch: self.functions[switch].address,
            };
            if is_gpu { self.gpus.push(placed) } else { self.nics.push(placed) }
        }
    }

    /// A board's NVSwitches are managed through one narrow PCIe switch.
    fn add_nvswitches(&mut self, server: &Server) {
        let Driver::Nvidia(Some(nvlinks)) = server.model.product().driver else { return };
        if server.chosen_fabric() != Fabric::Nvswitch {
            return;
        }
        let link = Link { generation: 3, lanes: 2 };
        let nvswitch = Part::new(0x10de, nvlinks.switch_device, 0x06_8000, link);
        for _ in 0..self.gpus.len() / GPUS_PER_BOARD {
            let switch = self.add_first_switch(3 + nvlinks.switches_per_board, link);
            for slot in 0..nvlinks.switches_per_board {
                let part = self.functions[switch].part;
                let port = self.add_below(switch, slot, Kind::DownstreamPort, part);
                self.add_below(port, 0, Kind::Nvswitch, nvswitch);
            }
        }
    }

    fn add_parts_of_cpu(&mut self, count: usize) {
        let part = Part::new(0x8086, 0x324c, 0x08_8000, Link::x16(1));
        let mut bus = 0;
        for number in 0..count {
            if number % 256 == 0 {
                bus = self.open_root_bus(1);
            }
            self.add(None, bus, number as u8, Kind::PartOfCpu, part);
        }
    }

    /// A host bridge, its root port and the upstream port below that, which is returned.
    fn add_first_switch(&mut self, buses: usize, link: Link) -> usize {
        let bus = self.open_root_bus(buses);
        let root_part = Part::new(0x8086, 0x352a, BRIDGE, link);
        let root_port = self.add(None, bus, 1 << 3, Kind::RootPort, root_part);
        let device = if link.generation >= 5 { 0xc030 } else { 0xc010 };
        self.add_below(root_port, 0, Kind::UpstreamPort, Part::new(0x1000, device, BRIDGE, link))
    }

    /// A root bus with room for `buses` in all. A further domain begins when one is full.
    fn open_root_bus(&mut self, buses: usize) -> u8 {
        self.next_bus = self.next_bus.next_multiple_of(0x10);
        if self.next_bus + buses > BUSES {
            self.domain += 1;
            self.next_bus = 0;
        }
        self.take_bus()
    }

    fn take_bus(&mut self) -> u8 {
        self.next_bus += 1;
        (self.next_bus - 1) as u8
    }

    fn add_below(&mut self, bridge: usize, slot: usize, kind: Kind, part: Part) -> usize {
        let (bus, _) = self.functions[bridge].buses.unwrap_or_default();
        self.add(Some(bridge), bus, (slot as u8) << 3, kind, part)
    }

    fn add(&mut self, parent: Option<usize>, bus: u8, devfn: u8, kind: Kind, part: Part) -> usize {
        let address =
            PciAddress::from_location(self.domain, u16::from_be_bytes([bus, devfn]).into());
        let dir = match parent {
            Some(parent) => format!("{}/{address}", self.functions[parent].dir),
            None => format!("sys/devices/pci{:04x}:{bus:02x}/{address}", self.domain),
        };
        let mut buses = None;
        if part.class == BRIDGE {
            let below = self.take_bus();
            buses = Some((below, below));
            let mut above = parent;
            while let Some(bridge) = above {
                let bridge = &mut self.functions[bridge];
                bridge.buses = bridge.buses.map(|(first, _)| (first, below));
                above = bridge.parent;
            }
        }
        let (socket, lanes) = (self.socket, part.max_link.lanes);
        self.functions.push(Function { address, dir, socket, kind, part, lanes, buses, parent });
        self.functions.len() - 1
    }
}

/// A ConnectX-7 below a Gen5 switch, and otherwise a ConnectX-6.
fn adapter(server: &Server, link: Link) -> Part {
    let device = if link.generation >= 5 { 0x1021 } else { 0x101b };
    let class = if server.link_layer == LinkLayer::Ethernet { 0x02_0000 } else { 0x02_0700 };
    Part::new(0x15b3, device, class, link)
}

//! The graph that `ncclTopoPrint` writes from 2.6 on: a tree below each CPU, and then the routes.

use std::collections::BTreeSet;
use std::fmt;

use super::event::{Gap, address};
use crate::model::{
    CpuArch, CpuVendor, DeviceId, MegabytesPerSecond, NumaId, PathType, PciAddress, PciId,
    VendorId, limits,
};

pub(super) const START: &str = "=== System : maxBw";
const OLD_START: &str = "=== System : maxWidth";
pub(super) const END: &str = "==========================================";

/// NCCL's figure for what has no link, such as a NIC that is on no bus.
const LOCAL: MegabytesPerSecond = MegabytesPerSecond::new(5_000_000);

pub(super) fn is_start(message: &str) -> bool {
    message.starts_with(START) || message.starts_with(OLD_START) && !message.contains("maxSpeed")
}

/// `GPU/0-17000 (0)`.
#[derive(Debug, Clone, PartialEq)]
struct Vertex {
    kind: String,
    /// Which host's it is, where NVLink joins several.
    system: u64,
    id: u64,
    detail: String,
}

/// `+ PCI[24.0] - GPU/0-17000 (0)`, or a CPU, which has no link.
#[derive(Debug, Clone)]
pub(super) struct Branch {
    indent: usize,
    link: Option<Edge>,
    vertex: Vertex,
}

#[derive(Debug, Clone)]
struct Edge {
    kind: String,
    /// As printed, since its width sets the indentation below.
    figure: String,
    bandwidth: MegabytesPerSecond,
}

/// `GPU/0-17000 :GPU/0-65000 (1/240.0/NVL) NET/0-0 (4/12.0/PHB)`.
#[derive(Debug, Clone)]
pub(super) struct Routes {
    from: Vertex,
    to: Vec<(Vertex, PathType)>,
}

fn kind(text: &str) -> Option<String> {
    let is_kind = text.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit());
    (is_kind && (3..=4).contains(&text.len())).then(|| text.into())
}

fn bandwidth(gigabytes: &str) -> Option<MegabytesPerSecond> {
    let figure: f64 = gigabytes.parse().ok().filter(|figure| (0.0..1e6).contains(figure))?;
    Some(MegabytesPerSecond::new((figure * 1000.0).round() as u32))
}

impl Vertex {
    fn parse(text: &str) -> Option<Self> {
        let mut words = text.split(' ');
        let (name, id) = words.next()?.split_once('/')?;
        let (system, id) = id.split_once('-').unwrap_or(("0", id));
        let mut detail = match words.next() {
            Some(word) => word.strip_prefix('(')?.strip_suffix(')')?,
            None => "",
        };
        // Before its speed comes the NIC's GUID.
        if name == "NET" {
            detail = detail.rsplit('/').next()?;
        }
        let is_plain = detail.chars().all(|c| c.is_ascii_hexdigit() || "/.-".contains(c));
        Some(Self {
            kind: kind(name)?,
            system: u64::from_str_radix(system, 16).ok()?,
            id: u64::from_str_radix(id, 16).ok()?,
            detail: if is_plain && detail.len() <= 16 { detail.into() } else { String::new() },
        })
    }

    /// From 2.30 on, a `DEV` is the device, and has a `GPU` for each of its ranks.
    fn is_gpu(&self) -> bool {
        self.kind == "GPU" || self.kind == "DEV"
    }

    fn address(&self) -> Option<PciAddress> {
        // The rank on the device is in the bits above.
        address(self.id & ((1 << 40) - 1))
    }

    /// The vendor, the device and the subsystem, as one number.
    fn pci_id(&self) -> Option<PciId> {
        let ids = u64::from_str_radix(&self.detail, 16).ok().filter(|ids| ids >> 48 != 0)?;
        let (vendor, device) = ((ids >> 48) as u16, (ids >> 32) as u16);
        Some(PciId { vendor: VendorId(vendor), device: DeviceId(device) })
    }
}

impl Branch {
    pub fn parse(message: &str) -> Option<Self> {
        let text = message.trim_start_matches(' ');
        let indent = message.len() - text.len();
        let Some(text) = text.strip_prefix("+ ") else {
            let vertex = Vertex::parse(text).filter(|vertex| vertex.kind == "CPU")?;
            return Some(Self { indent: 0, link: None, vertex });
        };
        let (link, vertex) = text.split_once("] - ")?;
        let (name, figure) = link.split_once('[').filter(|(_, figure)| figure.len() <= 8)?;
        let link = Edge { kind: kind(name)?, figure: figure.into(), bandwidth: bandwidth(figure)? };
        (indent < 1024).then_some(Self { indent, link: Some(link), vertex: Vertex::parse(vertex)? })
    }

    /// The indentation of what is below it.
    fn inner_indent(&self) -> usize {
        let width = |link: &Edge| "+ [] - ".len() + link.kind.len() + link.figure.len();
        self.indent + self.link.as_ref().map_or(0, width)
    }
}

impl Routes {
    /// NCCL cuts a long line short, so only its whole entries count.
    pub fn parse(message: &str) -> Option<Self> {
        let (from, list) = message.split_once(" :")?;
        let from = Vertex::parse(from).filter(|from| from.kind == "GPU")?;
        let words: Vec<_> = list.split_whitespace().take(2048).collect();
        let mut to = Vec::new();
        for pair in words.windows(2) {
            let kind = pair[1].strip_suffix(')').and_then(|rest| rest.rsplit('/').next());
            if let Some(kind) = kind.and_then(|kind| kind.parse().ok())
                && let Some(vertex) = Vertex::parse(pair[0])
                && (vertex.kind == "GPU" && vertex != from || vertex.kind == "NET")
            {
                to.push((vertex, kind));
            }
        }
        Some(Self { from, to })
    }
}

impl fmt::Display for Vertex {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{:x}-{:x}", self.kind, self.system, self.id)?;
        if self.detail.is_empty() { Ok(()) } else { write!(f, " ({})", self.detail) }
    }
}

impl fmt::Display for Branch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(Edge { kind, figure, .. }) = &self.link {
            write!(f, "{:1$}+ {kind}[{figure}] - ", "", self.indent)?;
        }
        self.vertex.fmt(f)
    }
}

impl fmt::Display for Routes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} :", self.from)?;
        self.to.iter().try_for_each(|(vertex, kind)| write!(f, "{vertex} (0/0/{kind}) "))
    }
}

/// The lines of one graph, as one thread printed them.
#[derive(Debug, Clone, Default)]
pub(super) struct Printed {
    pub branches: Vec<Branch>,
    pub has_ended: bool,
    pub routes: Vec<Routes>,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Switch {
    /// It is the same for each device below.
    pub key: u32,
    pub id: Option<PciId>,
}

/// Where a GPU or a NIC hangs.
#[derive(Debug, Clone)]
pub(super) struct Seat {
    pub address: PciAddress,
    pub id: Option<PciId>,
    pub numa_node: Option<NumaId>,
    /// From the CPU down.
    pub switches: Vec<Switch>,
}

#[derive(Debug, Clone)]
pub(super) struct Net {
    pub device: u32,
    pub speed: Option<MegabytesPerSecond>,
    /// `None` for one that is on no bus.
    pub seat: Option<Seat>,
}

/// The NVLinks or xGMI links from a GPU to one other, or to the NVSwitches.
#[derive(Debug, Clone, Copy)]
pub(super) struct Fabric {
    pub from: PciAddress,
    /// `None` for the switches.
    pub to: Option<PciAddress>,
    pub is_xgmi: bool,
    pub bandwidth: MegabytesPerSecond,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Target {
    Gpu(PciAddress),
    Net(u32),
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Route {
    pub from: PciAddress,
    pub to: Target,
    pub kind: PathType,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Graph {
    pub cpu_arch: Option<CpuArch>,
    pub cpu_vendor: Option<CpuVendor>,
    pub gpus: Vec<Seat>,
    pub nets: Vec<Net>,
    pub fabric: Vec<Fabric>,
    /// The GPUs that NVLink-C2C joins to their CPU.
    pub on_c2c: BTreeSet<PciAddress>,
    pub routes: Vec<Route>,
}

/// A branch that later ones can be below.
struct Open<'p> {
    position: usize,
    branch: &'p Branch,
}

impl Printed {
    pub fn graph(&self) -> Result<Graph, Gap> {
        let gpus = self.branches.iter().map(|own| &own.vertex).filter(|own| own.is_gpu());
        if gpus.map(|gpu| gpu.system).collect::<BTreeSet<_>>().len() > 1 {
            return Err(Gap::SharedGraph);
        }
        let mut graph = self.tree().filter(|_| self.has_ended).ok_or(Gap::Graph)?;
        graph.routes = self.routes_within(&graph).ok_or(Gap::Graph)?;
        Ok(graph)
    }

    /// `None` where the lines do not nest as NCCL's do.
    fn tree(&self) -> Option<Graph> {
        let mut graph = Graph::default();
        let mut above: Vec<Open<'_>> = Vec::new();
        for (position, branch) in self.branches.iter().enumerate() {
            let Some(link) = &branch.link else {
                graph.note_cpu(&branch.vertex);
                above = vec![Open { position, branch }];
                continue;
            };
            while above.last()?.branch.inner_indent() != branch.indent {
                above.pop();
            }
            let next = self.branches.get(position + 1);
            if branch.vertex.kind == "PCI" && next?.indent != branch.inner_indent() {
                return None;
            }
            graph.add(&above, link, &branch.vertex)?;
            if link.kind == "PCI" {
                above.push(Open { position, branch });
            }
        }
        let is_listed = |address| graph.gpus.iter().any(|gpu| gpu.address == address);
        let is_whole = graph.fabric.iter().filter_map(|links| links.to).all(is_listed);
        (is_whole && !graph.gpus.is_empty()).then_some(graph)
    }

    /// `None` where a route leads to what the tree lacks, so that lines of it were left out.
    fn routes_within(&self, graph: &Graph) -> Option<Vec<Route>> {
        let gpu = |vertex: &Vertex| {
            vertex.address().filter(|own| graph.gpus.iter().any(|gpu| gpu.address == *own))
        };
        let mut routes = Vec::new();
        for Routes { from, to } in &self.routes {
            for (vertex, kind) in to {
                let to = match vertex.is_gpu() {
                    true => Target::Gpu(gpu(vertex)?),
                    false => {
                        let mut devices = graph.nets.iter().map(|net| net.device);
                        Target::Net(devices.find(|own| u64::from(*own) == vertex.id)?)
                    }
                };
                routes.push(Route { from: gpu(from)?, to, kind: *kind });
            }
        }
        Some(routes)
    }
}

impl Graph {
    /// `(1/2/-1)` is the architecture, the vendor and a class of models, as `graph.h` numbers them.
    fn note_cpu(&mut self, cpu: &Vertex) {
        let mut numbers = cpu.detail.split('/');
        self.cpu_arch = match numbers.next() {
            Some("1") => Some(CpuArch::X86),
            Some("2") => Some(CpuArch::Power),
            Some("3") => Some(CpuArch::Arm),
            _ => None,
        };
        self.cpu_vendor = match numbers.next().filter(|_| self.cpu_arch == Some(CpuArch::X86)) {
            Some("1") => Some(CpuVendor::Intel),
            Some("2") => Some(CpuVendor::Amd),
            _ => None,
        };
    }

    /// `None` where such a link cannot start at the last of `above`.
    fn add(&mut self, above: &[Open<'_>], link: &Edge, vertex: &Vertex) -> Option<()> {
        let (last, upper) = above.split_last()?;
        let parent = &last.branch.vertex;
        match (parent.kind.as_str(), link.kind.as_str()) {
            ("CPU" | "PCI", "PCI") if vertex.is_gpu() => self.gpus.push(seat(above, vertex)?),
            ("NIC", "NET") if vertex.kind == "NET" => {
                let is_on_bus = last.branch.link.as_ref()?.bandwidth != LOCAL;
                self.nets.push(Net {
                    device: vertex.id.try_into().ok()?,
                    speed: bandwidth(&vertex.detail),
                    seat: seat(upper, parent).filter(|_| is_on_bus),
                });
            }
            ("GPU" | "DEV", "C2C") => _ = self.on_c2c.insert(parent.address()?),
            ("GPU" | "DEV", "NVL" | "XGMI") if vertex.kind != "CPU" => self.fabric.push(Fabric {
                from: parent.address()?,
                to: if vertex.is_gpu() { Some(vertex.address()?) } else { None },
                is_xgmi: link.kind == "XGMI",
                bandwidth: link.bandwidth,
            }),
            // POWER9 has NVLinks of its own.
            ("CPU", "NVL") if self.cpu_arch != Some(CpuArch::X86) => {}
            ("CPU" | "PCI", "NVL" | "XGMI" | "NET") | ("GPU" | "DEV" | "NIC", "PCI") => {
                return None;
            }
            _ => {}
        }
        Some(())
    }
}

fn seat(above: &[Open<'_>], vertex: &Vertex) -> Option<Seat> {
    let (cpu, switches) = above.split_first()?;
    let switch =
        |open: &Open<'_>| Switch { key: open.position as u32, id: open.branch.vertex.pci_id() };
    // The kernel's -1 is printed as a very large number.
    let node = Some(cpu.branch.vertex.id).filter(|id| limits::NUMA_ID.allows(*id));
    Some(Seat {
        address: vertex.address()?,
        id: vertex.pci_id(),
        numa_node: node.and_then(|id| id.try_into().ok()).map(NumaId::new),
        switches: switches.iter().map(switch).collect(),
    })
}

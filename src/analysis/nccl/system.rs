//! The GPUs and NICs that NCCL sees, for one guess at the wiring that the files do not show.

use std::collections::BTreeSet;

use super::PathType;
use super::place::{Place, between_nodes};
use crate::analysis::hca;
use crate::model::{
    AnyGpu, CpuArch, LinkKind, LinkLayer, MegabitsPerSecond, MegabytesPerSecond, Nic, NicKind,
    NicPurpose, Topology, Vendor, View,
};

/// NCCL opens no more NICs than this.
const MOST_NICS: usize = 32;

/// Without a stated rate, all such NICs count as alike.
const UNSTATED_RATE: MegabitsPerSecond = MegabitsPerSecond::new(100_000);

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Path {
    pub kind: PathType,
    pub bandwidth: MegabytesPerSecond,
}

/// Whether P2P or GPUDirect RDMA is on, and why not.
#[derive(Debug, Clone, PartialEq)]
pub(super) enum Direct {
    On,
    Off(String),
    If(&'static str),
}

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Outcome {
    pub path: Path,
    pub direct: Direct,
}

/// What to make of two GPUs where the input does not show whether a fabric joins them.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum UnseenLinks {
    Absent,
    Present,
}

pub(super) struct GpuNode<'t> {
    pub gpu: AnyGpu<'t>,
    /// Its place in the system's list.
    pub position: usize,
    pub place: Option<Place>,
    /// The positions of the GPUs that a fabric joins it to directly.
    pub neighbours: BTreeSet<usize>,
    /// NVLink-C2C joins it to its CPU.
    pub has_c2c: bool,
}

pub(super) struct NicNode<'t> {
    pub nic: Nic<'t>,
    /// Its place in the system's list.
    pub position: usize,
    pub place: Option<Place>,
    pub speed: MegabytesPerSecond,
}

pub(super) struct System<'t> {
    pub topology: &'t Topology,
    pub view: &'t View,
    pub gpus: Vec<GpuNode<'t>>,
    pub nics: Vec<NicNode<'t>>,
    pub is_rccl: bool,
}

impl<'t> System<'t> {
    pub fn new(topology: &'t Topology, view: &'t View, unseen: UnseenLinks) -> Self {
        let mut cards: Vec<_> =
            topology.all_gpus().filter(|gpu| gpu.may_be_usable() && !gpu.is_integrated()).collect();
        let is_rccl = !cards.iter().any(|gpu| gpu.vendor() == Vendor::Nvidia)
            && topology.all_gpus().any(|gpu| gpu.vendor() == Vendor::Amd);
        let vendor = if is_rccl { Vendor::Amd } else { Vendor::Nvidia };
        cards.retain(|gpu| gpu.vendor() == vendor);

        let mut gpus = Vec::new();
        for (position, &gpu) in cards.iter().enumerate() {
            gpus.push(GpuNode {
                gpu,
                position,
                place: Place::of(gpu.into()),
                neighbours: neighbours(gpu, &cards, unseen),
                has_c2c: has_c2c(gpu),
            });
        }
        let mut nics = Vec::new();
        for nic in topology.all_nics() {
            if nics.len() < MOST_NICS
                && let Some(speed) = port_speed(nic, view)
            {
                nics.push(NicNode {
                    nic,
                    position: nics.len(),
                    place: Place::of(nic.into()),
                    speed,
                });
            }
        }
        Self { topology, view, gpus, nics, is_rccl }
    }

    /// A level is a type's name, or a number from before the types had names.
    pub fn level(&self, variable: &str) -> Option<PathType> {
        let text = self.view.variable(variable)?;
        match text.parse::<u64>() {
            Ok(0) => Some(PathType::Loc),
            Ok(1) => Some(PathType::Pix),
            Ok(2) => Some(PathType::Pxb),
            Ok(3) => Some(PathType::Phb),
            Ok(_) => Some(PathType::Sys),
            Err(_) => text.parse().ok(),
        }
    }

    pub fn through_cpu(&self, from: &Place, to: &Place) -> Option<Path> {
        let kind = from.type_through_cpu(to)?;
        let mut bandwidth = from.bandwidth_up_to(0).min(to.bandwidth_up_to(0));
        if kind == PathType::Sys {
            bandwidth = bandwidth.min(between_nodes(self.topology));
        }
        Some(Path { kind, bandwidth })
    }

    pub fn over_pci(&self, from: &Place, to: &Place) -> Option<Path> {
        let kind = from.type_to(to)?;
        if kind >= PathType::Phb {
            return self.through_cpu(from, to);
        }
        Some(Path { kind, bandwidth: from.bandwidth_to(to) })
    }
}

fn neighbours(gpu: AnyGpu<'_>, all: &[AnyGpu<'_>], unseen: UnseenLinks) -> BTreeSet<usize> {
    let mut neighbours = BTreeSet::new();
    for (position, &other) in all.iter().enumerate() {
        let is_linked = match gpu.topology().route(gpu, other).link() {
            Some(link) => link.kind != LinkKind::None && link.count != Some(0),
            None => unseen == UnseenLinks::Present,
        };
        if is_linked && other != gpu {
            neighbours.insert(position);
        }
    }
    neighbours
}

/// A topology file says so. In a tree, the sign is a Grace CPU that has the GPU's memory as a node.
fn has_c2c(gpu: AnyGpu<'_>) -> bool {
    let is_stated =
        gpu.function().and_then(|function| function.layout()).is_some_and(|layout| layout.c2c);
    let is_on_grace = gpu.vendor() == Vendor::Nvidia
        && gpu.memory_node().is_some()
        && gpu.topology().cpu_arch() == Some(CpuArch::Arm);
    is_stated || is_on_grace
}

/// Whether NCCL drives it itself. EFA and Slingshot come with a plugin, which has its own rules.
pub(super) fn is_verbs(nic: Nic<'_>) -> bool {
    nic.kind() == NicKind::Rdma && nic.link_layer(None) != Some(LinkLayer::Efa)
}

/// Its speed, where it has an active port that NCCL would open.
fn port_speed(nic: Nic<'_>, view: &View) -> Option<MegabytesPerSecond> {
    if matches!(nic.purpose(), NicPurpose::SubnetManagement | NicPurpose::SriovParent)
        || nic.device_node().is_some_and(|node| view.bars(node))
    {
        return None;
    }
    let is_disabled = view.variable("NCCL_IB_DISABLE") == Some("1");
    let allows = |port| !is_verbs(nic) || !is_disabled && hca::allows(view, nic.label(), port);
    let ports = nic.ports().unwrap_or_default();
    let mut fastest = (ports.is_empty() && allows(1)).then_some(UNSTATED_RATE);
    for port in ports {
        if port.may_be_up() && allows(port.number()) {
            fastest = fastest.max(Some(port.rate().unwrap_or(UNSTATED_RATE)));
        }
    }
    Some(MegabytesPerSecond::new(fastest?.get() / 8))
}

//! The GPUs and NICs that NCCL sees, for one guess at the wiring that the files do not show.

use std::collections::BTreeSet;

use super::PathType;
use super::job::Job;
use super::place::{Place, between_nodes, may_use_data_direct};
use super::variables::{NamedNetwork, Variables};
use crate::analysis::hca;
use crate::model::{
    CpuArch, Gpu, LinkKind, LinkLayer, MegabitsPerSecond, MegabytesPerSecond, Nic, NicKind,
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
    /// The driver refuses P2P over NVLink, which NCCL takes for a hardware fault.
    Aborts,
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
    pub gpu: Gpu<'t>,
    /// Its place in the system's list.
    pub position: usize,
    /// The library's number for it, which counts GPUs outside the job too.
    pub device_number: usize,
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
    pub variables: Variables,
    /// The job may have only some of `gpus`.
    pub may_be_smaller: bool,
    /// Some NIC may be placed at a DMA function, and so has no known place.
    pub has_data_direct: bool,
}

impl<'t> System<'t> {
    pub fn new(topology: &'t Topology, view: &'t View, job: &Job<'t>, unseen: UnseenLinks) -> Self {
        let variables = Variables::of(view, job.is_rccl);
        let mut gpus = Vec::new();
        for (position, &gpu) in job.gpus.iter().enumerate() {
            gpus.push(GpuNode {
                gpu,
                position,
                device_number: job.device_number(gpu),
                place: Place::of(gpu.into()),
                neighbours: neighbours(gpu, &job.gpus, unseen),
                has_c2c: has_c2c(gpu),
            });
        }
        let mut nics = Vec::new();
        let mut has_data_direct = false;
        for nic in topology.all_nics() {
            if nics.len() < MOST_NICS
                && let Some(speed) = port_speed(nic, view, &variables)
            {
                let is_moved = variables.uses_data_direct && may_use_data_direct(nic.into());
                has_data_direct |= is_moved;
                let place = if is_moved { None } else { Place::of_own_function(nic.into()) };
                nics.push(NicNode { nic, position: nics.len(), place, speed });
            }
        }
        let (is_rccl, may_be_smaller) = (job.is_rccl, job.doubt.is_some());
        Self { topology, view, gpus, nics, is_rccl, variables, may_be_smaller, has_data_direct }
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

fn neighbours(gpu: Gpu<'_>, all: &[Gpu<'_>], unseen: UnseenLinks) -> BTreeSet<usize> {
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
fn has_c2c(gpu: Gpu<'_>) -> bool {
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
fn port_speed(nic: Nic<'_>, view: &View, variables: &Variables) -> Option<MegabytesPerSecond> {
    if matches!(nic.purpose(), NicPurpose::SubnetManagement | NicPurpose::SriovParent)
        || nic.device_node().is_some_and(|node| view.bars(node))
    {
        return None;
    }
    let allows = |port| {
        if is_verbs(nic) {
            !variables.disables_verbs && hca::allows(view, nic.label(), port)
        } else {
            variables.network.is_none_or(|network| network == NamedNetwork::Plugin)
        }
    };
    let ports = nic.ports().unwrap_or_default();
    let mut fastest = (ports.is_empty() && allows(1)).then_some(UNSTATED_RATE);
    for port in ports {
        if port.may_be_up() && allows(port.number()) {
            fastest = fastest.max(Some(port.rate().unwrap_or(UNSTATED_RATE)));
        }
    }
    Some(MegabytesPerSecond::new(fastest?.get() / 8))
}

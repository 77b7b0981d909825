//! The prediction for one job in the terms that `doctor` judges: what carries each kind of traffic.

use std::collections::BTreeSet;

use super::job::Job;
use super::system::{Direct, Outcome, System, UnseenLinks, is_verbs};
use super::variables::NamedNetwork;
use super::{PathType, net, p2p};
use crate::catalog::has_board_nvlinks;
use crate::model::{Gpu, GpuLabel, Nic, Topology, View};

/// What carries the traffic between two GPUs of one node.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::analysis) enum Carrier {
    Fabric,
    Pcie,
    HostMemory,
}

pub(in crate::analysis) struct Peers<'t> {
    pub from: Gpu<'t>,
    pub to: Gpu<'t>,
    pub carrier: Option<Carrier>,
}

pub(in crate::analysis) struct Outlook<'t> {
    pub is_rccl: bool,
    /// Each pair of GPUs once, in an order that no variable changes.
    pub peers: Vec<Peers<'t>>,
    /// Those that the library opens, itself or through a plugin.
    pub nics: Vec<Nic<'t>>,
    /// Those of them that it drives itself, and that some GPU may prefer.
    pub preferred_nics: Vec<Nic<'t>>,
    /// Whether it is known that each of those is preferred.
    pub knows_preferences: bool,
    /// The GPUs that are near enough to some NIC for GPUDirect RDMA.
    pub gdr_gpus: BTreeSet<GpuLabel>,
    /// `NCCL_NET` allows only RDMA, and there is no NIC for it.
    pub lacks_named_network: bool,
}

impl<'t> Outlook<'t> {
    /// Where the links are not in view, a board's NVLinks are taken to be there, and bridges not.
    pub fn of(topology: &'t Topology, view: &View, gpus: &[Gpu<'t>]) -> Self {
        let job = Job::of_log(topology, gpus);
        let is_on_board = job.gpus.iter().all(|gpu| has_board_nvlinks(*gpu));
        let unseen = if is_on_board { UnseenLinks::Present } else { UnseenLinks::Absent };
        let system = System::new(topology, view, &job, unseen);

        let mut peers = Vec::new();
        for from in &system.gpus {
            for to in &system.gpus[from.position + 1..] {
                let carrier = carrier(&system, p2p::route(&system, from, to));
                let (from, to) = (job.gpus[from.position], job.gpus[to.position]);
                peers.push(Peers { from, to, carrier });
            }
        }

        let network = net::network(&system);
        let mut gdr_gpus = BTreeSet::new();
        for (gpu, routes) in job.gpus.iter().zip(&network.routes) {
            if routes.iter().flatten().any(|route| !matches!(route.direct, Direct::Off(_))) {
                gdr_gpus.insert(gpu.label());
            }
        }
        let (mut nics, mut preferred_nics) = (Vec::new(), Vec::new());
        for nic in topology.all_nics() {
            let Some(node) = system.nics.iter().find(|node| node.nic == nic) else { continue };
            nics.push(nic);
            let may_prefer = |picks: &Option<net::Picks>| {
                picks.as_ref().is_none_or(|own| own.contains(&node.position))
            };
            if is_verbs(nic) && network.picks.iter().any(may_prefer) {
                preferred_nics.push(nic);
            }
        }
        let lacks_named_network =
            system.variables.network == Some(NamedNetwork::Verbs) && nics.is_empty();
        Self {
            is_rccl: job.is_rccl,
            peers,
            nics,
            preferred_nics,
            knows_preferences: network.picks.iter().all(Option::is_some),
            gdr_gpus,
            lacks_named_network,
        }
    }

    pub fn library(&self) -> &'static str {
        if self.is_rccl { "RCCL" } else { "NCCL" }
    }

    /// The NICs that the library drives itself.
    pub fn verbs_nics(&self) -> Vec<Nic<'t>> {
        self.nics.iter().copied().filter(|nic| is_verbs(*nic)).collect()
    }
}

fn carrier(system: &System<'_>, route: Option<Outcome>) -> Option<Carrier> {
    if system.variables.p2p_level == Some(PathType::Loc) {
        return Some(Carrier::HostMemory);
    }
    let Outcome { path, direct } = route?;
    match direct {
        Direct::On if path.kind < PathType::Pix => Some(Carrier::Fabric),
        Direct::On => Some(Carrier::Pcie),
        Direct::Off(_) => Some(Carrier::HostMemory),
        Direct::Aborts | Direct::If(_) => None,
    }
}

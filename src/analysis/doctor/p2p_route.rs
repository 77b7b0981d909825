//! The IOMMU or ACS is on a route that this job's P2P takes over PCIe. The library looks at neither,
//! and the first collective can hang. These are the routes that `nccl` warns of.

use super::{Fix, Job, Severity, Tally};
use crate::analysis::Route;
use crate::analysis::nccl::{Carrier, Isolation, Outlook, PathType};
use crate::catalog::Runtime;
use crate::model::{Gpu, PciClass, join};

/// NVIDIA's driver refuses it to GeForce cards.
pub(super) fn offers_pcie_p2p(gpu: Gpu<'_>) -> bool {
    !(gpu.vendor().has_runtime(Runtime::Cuda) && gpu.is_consumer())
}

fn pairs_on_pcie<'t>(outlook: &Outlook<'t>) -> Vec<(Gpu<'t>, Gpu<'t>)> {
    let on_pcie = outlook.peers.iter().filter(|peers| peers.carrier == Some(Carrier::Pcie));
    let pairs = on_pcie.map(|peers| (peers.from, peers.to));
    pairs.filter(|(from, to)| offers_pcie_p2p(*from) && offers_pcie_p2p(*to)).collect()
}

fn isolation(job: &Job<'_>, outlook: &Outlook<'_>) -> Isolation {
    let mut isolation = Isolation::default();
    for (from, to) in pairs_on_pcie(outlook) {
        isolation.add(from, to, job.health);
    }
    isolation
}

pub(super) fn is_obstructed(job: &Job<'_>, outlook: &Outlook<'_>) -> bool {
    let isolation = isolation(job, outlook);
    !isolation.translated_gpus.is_empty() || !isolation.switch_ports.is_empty()
}

pub(super) fn run(job: &Job<'_>, tally: &mut Tally) {
    let outlook = job.outlook(job.view);
    for peers in outlook.peers.iter().filter(|peers| peers.carrier.is_none()) {
        if offers_pcie_p2p(peers.from) {
            tally.skip(
                format!("{} to {}", peers.from.label(), peers.to.label()),
                "the route is unknown",
            );
        }
    }
    // A guest cannot change either, and its host needs both.
    if job.topology.virtual_machine() == Some(true) {
        return;
    }
    let mut may_be_bridged = false;
    for (from, to) in pairs_on_pcie(&outlook) {
        let route = job.topology.route(from, to);
        may_be_bridged |= route.link().is_none();
        if shows_obstacles(job, route, [from, to]) {
            tally.pass();
        } else {
            let pair = format!("{} to {}", from.label(), to.label());
            tally.skip(pair, "the IOMMU or ACS is not in view; only root can read ACS");
        }
    }

    let isolation = isolation(job, &outlook);
    let doubt = if may_be_bridged { ", unless a bridge joins the GPUs" } else { "" };
    let fabric = if outlook.is_rccl { PathType::Xgmi } else { PathType::Nvl };
    let until = |cure: &str| {
        Fix::export("NCCL_P2P_LEVEL", fabric).remark(&format!("until the host {cure}"))
    };
    if !isolation.translated_gpus.is_empty() {
        let gpus = join(&isolation.translated_gpus, ", ");
        let message =
            format!("this job's P2P over PCIe can hang{doubt}: the IOMMU translates for {gpus}");
        job.find(tally, Severity::Warning, message, &until("boots with iommu=pt"));
    }
    if !isolation.switch_ports.is_empty() {
        let message = format!(
            "this job's P2P over PCIe can be slow or hang{doubt}: ACS sends it up to the CPU at \
             switch port {}",
            join(&isolation.switch_ports, ", ")
        );
        let ports = join(&isolation.switch_ports, ";");
        job.find(
            tally,
            Severity::Warning,
            message,
            &until(&format!("boots with pci=disable_acs_redir={ports}")),
        );
    }
}

/// Whether the IOMMU or ACS would have been seen on `route`.
fn shows_obstacles(job: &Job<'_>, route: Route<'_>, ends: [Gpu<'_>; 2]) -> bool {
    let shows_iommu = |gpu: &Gpu<'_>| {
        let Some(function) = gpu.function() else { return false };
        let has_none = function.sysfs_path().is_some() && function.iommu_group().is_none();
        has_none || job.health.function(function).is_some_and(|own| own.is_translated().is_some())
    };
    let shows_acs = |port| {
        job.health.function_at(port).is_some_and(|own| own.redirects_peer_traffic().is_some())
    };
    let turns_in_switch = route.pci() <= Some(PciClass::Pxb);
    let mut ports = route.hops().into_iter().flatten().filter_map(|hop| hop.port);
    ends.iter().all(shows_iommu) && (!turns_in_switch || ports.all(shows_acs))
}

//! Access Control Services on the switch ports between GPUs and NICs.

use std::collections::BTreeMap;

use super::pcie::why_no_config;
use super::{Ask, Severity, Statement, Subject, Tally};
use crate::catalog;
use crate::model::{Device, Function, PciAddress, Redirects};

const NEEDS_ROOT: &str = "only root can read ACS from config space";

pub(super) fn acs_redirect(machine: &Subject<'_>, tally: &mut Tally) {
    let topology = machine.topology;
    let guests = topology.functions().any(Function::is_passed_through);
    let (severity, remedy) = match guests || topology.virtual_machine() == Some(true) {
        true => (Severity::Info, "passthrough needs ACS, so leave it on"),
        false => (
            Severity::Warning,
            "unless this machine hosts guests, turn ACS off in the firmware, or boot with \
             pci=disable_acs_redir=PORT for each such port",
        ),
    };
    for (port, (below, peer)) in ports_between_peers(machine) {
        match machine.config(port).map(|config| config.acs_redirects.map(Redirects::any)) {
            Ok(Some(false)) => tally.pass(),
            Ok(Some(true))
                if machine.config(port).is_ok_and(|config| config.acs_passes_translated()) =>
            {
                tally.state(
                    Severity::Info,
                    traffic(port, "lets traffic from", below, peer)
                        .words("pass only where ATS has translated it"),
                    "this is the setting for a NIC with ATS; without ATS, turn ACS off",
                )
            }
            Ok(Some(true)) => tally.state(
                severity,
                traffic(port, "sends traffic from", below, peer).words("up to the CPU"),
                remedy,
            ),
            Ok(None) => tally.ask(port, NEEDS_ROOT, Ask::ConfigSpace),
            Err(reason) => tally.skip(port, why_no_config(reason)),
        }
    }
}

/// What ACS on `port` `does` to the traffic from the device `below` it to `peer`.
fn traffic(port: PciAddress, does: &'static str, below: Device<'_>, peer: Device<'_>) -> Statement {
    Statement::about_bridge(port, below)
        .after(does, does)
        .after(format!("ACS on switch port {port}"), "ACS on switch ports")
        .either(format!("to {}", peer.label()), "to their peers")
}

/// Each switch port on a route between a GPU and another GPU or a NIC, with one such pair.
fn ports_between_peers<'t>(
    machine: &'t Subject<'t>,
) -> BTreeMap<PciAddress, (Device<'t>, Device<'t>)> {
    let mut by_root_port: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for device in machine.endpoints() {
        let own: Vec<_> =
            device.uplinks().into_iter().flatten().filter_map(|hop| hop.port).collect();
        by_root_port.entry(own.last().copied()).or_default().push((device, own));
    }
    let mut ports = BTreeMap::new();
    for peers in by_root_port.values() {
        for (below, port) in
            peers.iter().flat_map(|(device, own)| own.iter().map(move |port| (*device, *port)))
        {
            let is_beyond = |(peer, its): &&(Device<'_>, Vec<_>)| {
                (below.is_gpu() || peer.is_gpu()) && !its.contains(&port)
            };
            if !ports.contains_key(&port) {
                ports.extend(peers.iter().find(is_beyond).map(|(peer, _)| (port, (below, *peer))));
            }
        }
    }
    ports
}

/// A ConnectX-8's DMA function sends its requests straight to the GPU beside it, and the GPU its
/// completions straight back. All else must go up, as rdma-core's `rdma_topo` sets it.
pub(super) fn data_direct(machine: &Subject<'_>, tally: &mut Tally) {
    const REMEDY: &str = "set ACS as rdma-core's `rdma_topo` computes it; neither all on nor all \
                          off is right for Data Direct";
    let topology = machine.topology;
    for dma in topology.functions().filter(|own| own.id().is_some_and(catalog::is_data_direct)) {
        let mut gpus = topology.gpus().filter_map(|gpu| gpu.function());
        let Some((to_dma, to_gpu)) = gpus.find_map(|gpu| parting_ports(dma, gpu)) else {
            tally.skip(dma.address(), "no GPU is known to share its switch");
            continue;
        };
        let wanted = [
            (to_dma, Redirects { requests: false, completions: true }),
            (to_gpu, Redirects { requests: true, completions: false }),
        ];
        for (port, wanted) in wanted {
            match machine.config(port).map(|config| config.acs_redirects) {
                Ok(Some(set)) if set == wanted => tally.pass(),
                Ok(Some(_)) if machine.config(port).is_ok_and(|config| !config.has_acs) => {
                    tally.skip(port, "the port has no ACS to set")
                }
                Ok(Some(set)) => {
                    let message = format!(
                        "ACS on switch port {port} redirects {set}, and Data Direct function {} \
                         needs it to redirect {wanted}",
                        dma.address()
                    );
                    tally.find(Severity::Warning, port, message, REMEDY);
                }
                Ok(None) => tally.ask(port, NEEDS_ROOT, Ask::ConfigSpace),
                Err(reason) => tally.skip(port, why_no_config(reason)),
            }
        }
    }
}

/// The two ports of the lowest switch that both functions are below.
fn parting_ports(a: Function<'_>, b: Function<'_>) -> Option<(PciAddress, PciAddress)> {
    let pairs = a.bridges().iter().copied().zip(b.bridges().iter().copied());
    let shares_root_port = a.bridges().first()? == b.bridges().first()?;
    pairs.filter(|_| shares_root_port).find(|(ours, theirs)| ours != theirs)
}

//! Checks of config space and error counters: of each GPU and NIC, and the bridges above them.

use std::collections::BTreeMap;

use super::{Evidence, Severity, Tally};
use crate::model::{Device, FunctionRecord, PciAddress, Unknown, join};

fn why_no_config(reason: Unknown) -> &'static str {
    match reason {
        Unknown::Asleep => "asleep",
        Unknown::Absent | Unknown::NotCollected => "config space is not in view",
        _ => "config space could not be read",
    }
}

pub(super) fn unresponsive(evidence: &Evidence<'_>, tally: &mut Tally) {
    const REMEDY: &str =
        "read dmesg, then power-cycle the machine; if it recurs, replace the device";
    for (address, name) in evidence.functions(tally) {
        match evidence.config(address) {
            Ok(config) if config.responds => tally.pass(),
            Ok(_) => tally.find(
                Severity::Error,
                address,
                format!("{name} has fallen off the bus: its config space reads as all ones"),
                REMEDY,
            ),
            Err(Unknown::TimedOut) => {
                tally.find(Severity::Error, address, format!("reading {name} blocked"), REMEDY)
            }
            Err(reason) => tally.skip(address, why_no_config(reason)),
        }
    }
}

pub(super) fn aer_errors(evidence: &Evidence<'_>, tally: &mut Tally) {
    for (address, name) in evidence.functions(tally) {
        let totals = evidence
            .health
            .functions
            .get(&address)
            .map_or([Err(Unknown::NotCollected); 3], |health| health.aer);
        let kinds = [
            (Severity::Info, "correctable"),
            (Severity::Warning, "non-fatal"),
            (Severity::Error, "fatal"),
        ];
        let counted: Vec<_> = kinds
            .into_iter()
            .zip(totals)
            .filter_map(|(kind, total)| Some((kind, total.ok().filter(|total| *total > 0)?)))
            .collect();
        match counted.last() {
            Some(((severity, _), _)) => {
                let counts = join(
                    counted.iter().rev().map(|((_, kind), total)| format!("{total} {kind}")),
                    ", ",
                );
                tally.find(
                    *severity,
                    address,
                    format!("{name} has counted PCIe errors since boot: {counts}"),
                    "search dmesg for AER; if the count grows, reseat or replace the device",
                );
            }
            None if totals.iter().all(Result::is_ok) => tally.pass(),
            None => tally.skip(address, "there are no AER counters"),
        }
    }
}

pub(super) fn acs_redirect(evidence: &Evidence<'_>, tally: &mut Tally) {
    let topology = evidence.topology;
    let guests = topology.0.functions.iter().any(FunctionRecord::is_passed_through);
    let (severity, remedy) = match guests || topology.0.host.virtual_machine == Some(true) {
        true => (Severity::Info, "passthrough needs ACS, so leave it on"),
        false => (
            Severity::Warning,
            "unless this machine hosts guests, turn ACS off in the firmware or with pci=disable_acs_redir",
        ),
    };
    for (port, (below, peer)) in ports_between_peers(evidence) {
        match evidence.config(port).map(|config| config.acs_redirects) {
            Ok(Some(false)) => tally.pass(),
            Ok(Some(true)) => tally.find(
                severity,
                port,
                format!(
                    "ACS on switch port {port} sends traffic from {} to {} up to the CPU",
                    below.label(),
                    peer.label()
                ),
                remedy,
            ),
            Ok(None) => tally.skip(port, "only root can read ACS from config space"),
            Err(reason) => tally.skip(port, why_no_config(reason)),
        }
    }
}

/// Each switch port on a route between a GPU and another GPU or a NIC, with one such pair.
fn ports_between_peers<'t>(
    evidence: &'t Evidence<'t>,
) -> BTreeMap<PciAddress, (Device<'t>, Device<'t>)> {
    let mut by_root_port: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for device in evidence.endpoints() {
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
                (below.gpu.is_some() || peer.gpu.is_some()) && !its.contains(&port)
            };
            if !ports.contains_key(&port) {
                ports.extend(peers.iter().find(is_beyond).map(|(peer, _)| (port, (below, *peer))));
            }
        }
    }
    ports
}

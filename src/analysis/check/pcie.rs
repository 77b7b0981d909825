//! Checks of config space and error counters: of each GPU and NIC, and the bridges above them.

use std::collections::BTreeMap;

use super::{Severity, Subject, Tally};
use crate::model::{Device, Function, PciAddress, Unknown};

fn why_no_config(reason: Unknown) -> &'static str {
    match reason {
        Unknown::Asleep => "asleep",
        Unknown::Absent | Unknown::NotCollected => "config space is not in view",
        _ => "config space could not be read",
    }
}

pub(super) fn unresponsive(machine: &Subject<'_>, tally: &mut Tally) {
    const REMEDY: &str =
        "read dmesg, then power-cycle the machine; if it recurs, replace the device";
    for (address, name) in machine.functions(tally) {
        if let Some(sign) = machine.why_lost(address) {
            tally.find(Severity::Error, address, format!("{name} {sign}"), REMEDY);
            continue;
        }
        match machine.config(address) {
            Ok(_) => tally.pass(),
            Err(reason) => tally.skip(address, why_no_config(reason)),
        }
    }
}

pub(super) fn aer_errors(machine: &Subject<'_>, tally: &mut Tally) {
    for (address, name) in machine.functions(tally) {
        let totals = machine.health.function(address).map(|health| health.aer).unwrap_or_default();
        let before = machine
            .options
            .earlier
            .as_ref()
            .and_then(|earlier| earlier.health.function(address))
            .map(|health| health.aer);
        let since = if before.is_some() { "the earlier capture" } else { "boot" };
        let before = before.unwrap_or_default();
        let new = |total: Option<u64>, earlier| {
            total.map(|total| super::subject::Counter { total, earlier }.growth().unwrap_or(total))
        };
        let worst_first = [
            (Severity::Error, "fatal", new(totals.fatal, before.fatal)),
            (Severity::Warning, "non-fatal", new(totals.non_fatal, before.non_fatal)),
            (Severity::Info, "correctable", new(totals.correctable, before.correctable)),
        ];
        let mut worst = None;
        let mut counts = Vec::new();
        for (severity, kind, total) in worst_first {
            if let Some(total @ 1..) = total {
                worst.get_or_insert(severity);
                counts.push(format!("{total} {kind}"));
            }
        }
        match worst {
            Some(severity) => {
                let counts = counts.join(", ");
                tally.find(
                    severity,
                    address,
                    format!("{name} has counted PCIe errors since {since}: {counts}"),
                    "search dmesg for AER; if the count grows, reseat or replace the device",
                );
            }
            None if worst_first.iter().all(|(.., total)| total.is_some()) => tally.pass(),
            None => tally.skip(address, "there are no AER counters"),
        }
    }
}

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
        match machine.config(port).map(|config| config.acs_redirects) {
            Ok(Some(false)) => tally.pass(),
            Ok(Some(true))
                if machine.config(port).is_ok_and(|config| config.acs_passes_translated) =>
            {
                tally.find(
                    Severity::Info,
                    port,
                    format!(
                        "ACS on switch port {port} lets traffic from {} to {} pass only where ATS \
                         has translated it",
                        below.label(),
                        peer.label()
                    ),
                    "this is the setting for a NIC with ATS; without ATS, turn ACS off",
                )
            }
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
            Ok(None) => tally.ask(port, "only root can read ACS from config space", "run as root"),
            Err(reason) => tally.skip(port, why_no_config(reason)),
        }
    }
}

/// Guests and Grace need translation, and one device has no peer traffic.
pub(super) fn iommu(machine: &Subject<'_>, tally: &mut Tally) {
    let topology = machine.topology;
    let needs_it = topology.virtual_machine() == Some(true)
        || topology.cpu_arch().is_some_and(|arch| arch != crate::CpuArch::X86);
    if needs_it || machine.endpoints().count() < 2 {
        return;
    }
    let mut translated = Vec::new();
    for gpu in machine.driven_gpus() {
        match gpu.address().and_then(|address| machine.health.function(address)?.is_translated) {
            Some(true) => translated.push(gpu.label()),
            Some(false) => tally.pass(),
            None => {}
        }
    }
    if !translated.is_empty() {
        let message =
            format!("the IOMMU translates the traffic of {}", crate::model::join(translated, ", "));
        tally.find(
            Severity::Info,
            None,
            message,
            "if peer traffic is slow or hangs, boot with iommu=pt",
        );
    }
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

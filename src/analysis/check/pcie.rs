//! Checks of the PCIe links and bridges above each GPU and NIC.

use std::collections::{BTreeMap, BTreeSet};

use super::{Evidence, Severity, Tally};
use crate::model::{
    ConfigSpace, Device, FunctionRecord, GpuState, Hop, PciAddress, PcieLink, Reading, Unknown,
};

const NOT_IN_TREE: &str = "not in the PCI tree";
/// From this load on, a GPU has no reason to save power on its link.
const BUSY_PERCENT: u8 = 50;

impl Evidence<'_> {
    /// The GPUs, and the NICs that are hardware.
    fn endpoints(&self) -> impl Iterator<Item = Device<'_>> {
        self.topology.devices().filter(|device| device.gpu.is_some() || device.address().is_some())
    }

    fn config(&self, address: PciAddress) -> Reading<ConfigSpace> {
        self.health
            .functions
            .get(&address)
            .map_or(Err(Unknown::NotCollected), |health| health.config)
    }

    /// Each endpoint and each bridge above one, once, with its name.
    fn functions(&self, tally: &mut Tally) -> BTreeMap<PciAddress, String> {
        let mut functions = BTreeMap::new();
        for device in self.endpoints() {
            let Some(function) = device.function else {
                tally.skip(device.label(), NOT_IN_TREE);
                continue;
            };
            functions.insert(function.address, device.name());
            for bridge in function.bridges() {
                functions
                    .entry(*bridge)
                    .or_insert_with(|| format!("bridge {bridge} above {}", device.label()));
            }
        }
        functions
    }
}

/// One physical link, with the first device found below it.
struct Uplink<'t> {
    hop: Hop,
    device: Device<'t>,
    is_slot: bool,
}

impl Uplink<'_> {
    fn name(&self) -> String {
        match self.is_slot {
            true => format!("the slot of {}", self.device.name()),
            false => {
                format!("the uplink of switch {}, above {},", self.hop.device, self.device.label())
            }
        }
    }

    fn address(&self) -> Option<PciAddress> {
        if self.is_slot { self.device.address() } else { Some(self.hop.device) }
    }
}

/// The links on which `part` is below what both ends allow, each with its value and that maximum.
fn shortfalls<'t, T: Ord>(
    evidence: &'t Evidence<'t>,
    tally: &mut Tally,
    part: fn(PcieLink) -> Option<T>,
) -> Vec<(Uplink<'t>, T, T)> {
    let mut seen = BTreeSet::new();
    let mut short = Vec::new();
    for device in evidence
        .endpoints()
        .filter(|device| device.gpu.is_none_or(|gpu| gpu.integrated != Some(true)))
    {
        let Some(hops) = device.uplinks() else {
            tally.skip(device.label(), NOT_IN_TREE);
            continue;
        };
        let is_lost = device
            .address()
            .is_some_and(|address| evidence.config(address).is_ok_and(|config| !config.responds));
        for (at, hop) in hops
            .into_iter()
            .enumerate()
            .filter(|(_, hop)| seen.insert(hop.port.unwrap_or(hop.device)))
        {
            let subject = || if at == 0 { device.label() } else { hop.device.to_string() };
            match hop.link.and_then(part).zip(hop.max_link.and_then(part)) {
                _ if at == 0 && is_lost => tally.skip(subject(), "unresponsive"),
                None if device.function.is_some_and(|function| function.asleep == Some(true)) => {
                    tally.skip(subject(), "asleep")
                }
                None => {
                    tally.skip(subject(), "the link's state, or the maximum of one end, is unknown")
                }
                Some((now, best)) if now < best => {
                    short.push((Uplink { hop, device, is_slot: at == 0 }, now, best))
                }
                Some(_) => tally.pass(),
            }
        }
    }
    short
}

pub(super) fn link_width(evidence: &Evidence<'_>, tally: &mut Tally) {
    for (link, now, best) in shortfalls(evidence, tally, |link| link.width) {
        // A GPU whose memory is a NUMA node moves its data over NVLink or C2C instead.
        let unused = link.is_slot && link.device.gpu.is_some_and(|gpu| gpu.memory_node.is_some());
        let message =
            format!("{} runs at x{}, and both ends allow x{}", link.name(), now.0, best.0);
        tally.find(
            if unused { Severity::Info } else { Severity::Warning },
            link.address(),
            message,
            "reseat the card, riser or cable",
        );
    }
}

pub(super) fn link_speed(evidence: &Evidence<'_>, tally: &mut Tally) {
    for (link, now, best) in shortfalls(evidence, tally, |link| link.speed) {
        let load = link
            .address()
            .and_then(|address| evidence.health.functions.get(&address)?.busy_percent);
        let (severity, remedy) = match link.is_slot
            && link.device.gpu.is_some()
            && load.is_none_or(|percent| percent < BUSY_PERCENT)
        {
            true => {
                (Severity::Info, "an idle GPU slows its link to save power; check again under load")
            }
            false => (
                Severity::Warning,
                "reseat the card, riser or cable, and check the firmware's PCIe settings",
            ),
        };
        tally.find(
            severity,
            link.address(),
            format!("{} runs at {}, and both ends allow {}", link.name(), now.name(), best.name()),
            remedy,
        );
    }
}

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
                let counts = crate::model::join(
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
    let guests = topology.0.gpus.iter().any(|gpu| gpu.state == Some(GpuState::Passthrough))
        || topology.0.functions.iter().any(FunctionRecord::is_passed_through);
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

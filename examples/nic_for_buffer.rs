//! An RDMA library picks the ports for a buffer, which is on a GPU or in a NUMA node's memory.
//!
//! `cargo run --example nic_for_buffer -- gpu|numa NUMBER [SNAPSHOT]`

use std::cmp::Reverse;
use std::error::Error;

use gputopo::cpu::NumaId;
use gputopo::gpu::RuntimeIndex;
use gputopo::nic::{GidEntry, GidKind, LinkLayer, Port, PortState, RoceVersion};
use gputopo::pci::PciClass;
use gputopo::units::MegabytesPerSecond;
use gputopo::{Endpoint, Machine, Nic, Topology};

const USAGE: &str = "usage: nic_for_buffer gpu|numa NUMBER [SNAPSHOT]";

fn main() -> Result<(), Box<dyn Error>> {
    let mut args = std::env::args().skip(1);
    let (place, number) = (args.next().ok_or(USAGE)?, args.next().ok_or(USAGE)?.parse()?);
    let machine = args.next().map_or(Ok(Machine::live()), Machine::open)?;
    let topology = machine.topology()?;
    let buffer = match place.as_str() {
        "gpu" => {
            let vendor = topology.gpus().next().ok_or("there is no GPU")?.vendor();
            topology.runtime_gpu(&machine.view()?, vendor, RuntimeIndex::new(number))?.into()
        }
        "numa" => Endpoint::Numa(NumaId::new(number)),
        _ => return Err(USAGE.into()),
    };

    let best = best_ports(&topology, buffer);
    if best.is_empty() {
        return Err(format!("no active port has a known route to {}", buffer.label()).into());
    }
    for Choice { nic, port, distance, bandwidth } in best {
        let rate = bandwidth.map_or("an unknown rate".into(), |rate| rate.to_string());
        let gid = source_gid(port).map_or("unknown".into(), |entry| entry.index().to_string());
        println!("{} port {}: {distance} at {rate}, GID index {gid}", nic.label(), port.number());
    }
    Ok(())
}

#[derive(Debug)]
pub struct Choice<'t> {
    pub nic: Nic<'t>,
    pub port: &'t Port,
    pub distance: PciClass,
    /// That of the slowest PCIe link on the way, or of the port if that is slower.
    pub bandwidth: Option<MegabytesPerSecond>,
}

/// The nearest active ports, and of those the fastest. Ties come in the same order in every process.
pub fn best_ports<'t>(topology: &'t Topology, buffer: Endpoint<'t>) -> Vec<Choice<'t>> {
    let mut choices = Vec::new();
    for nic in topology.nics() {
        let route = topology.route(buffer, nic);
        let Some(distance) = route.pci() else { continue };
        // An idle GPU slows its link, so go by what the route allows, and not by its present rate.
        let on_pci = route.pci_bandwidth().best;
        for port in nic.ports().unwrap_or_default() {
            if port.state() == Some(PortState::Active) {
                let on_wire = port.rate().map(MegabytesPerSecond::from);
                let bandwidth = on_pci.zip(on_wire).map(|(pci, wire)| pci.min(wire));
                choices.push(Choice { nic, port, distance, bandwidth });
            }
        }
    }
    let rank = |choice: &Choice<'_>| (choice.distance, Reverse(choice.bandwidth));
    let best = choices.iter().map(rank).min();
    choices.retain(|choice| Some(rank(choice)) == best);
    choices
}

/// The GID to send from. On Ethernet, it must be one that routers pass on.
pub fn source_gid(port: &Port) -> Option<&GidEntry> {
    let mut gids = port.gids()?.iter();
    if port.link_layer()? != LinkLayer::Ethernet {
        return gids.next();
    }
    gids.find(|entry| {
        entry.roce_version() == Some(RoceVersion::V2) && entry.gid().kind() != GidKind::LinkLocal
    })
}

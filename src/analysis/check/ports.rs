//! Checks of RDMA ports: how many, how fast and how clean.

use std::collections::BTreeMap;

use super::peers::outnumbering;
use super::subject::{Counter, has_counted};
use super::{Ask, Severity, Statement, Subject, Tally};
use crate::model::{Function, Health, Nic, Port, PortState, Topology};

/// A sound link has a few symbol and receive errors.
const TOLERATED_ERRORS: u64 = 120;

#[derive(Clone, Copy)]
struct NicPort<'t> {
    nic: Nic<'t>,
    port: &'t Port,
}

impl NicPort<'_> {
    fn is_active(self) -> bool {
        self.port.state() == Some(PortState::Active)
    }

    /// Whether the two should run at one rate: the same product and board, on the same link layer.
    fn is_like(self, other: Self) -> bool {
        self.nic.function().and_then(Function::id) == other.nic.function().and_then(Function::id)
            && self.nic.board_id() == other.nic.board_id()
            && self.nic.link_layer(Some(self.port)) == other.nic.link_layer(Some(other.port))
    }

    fn counters(self, health: &Health) -> Option<&BTreeMap<&'static str, u64>> {
        Some(&health.port_named(self.nic.label(), self.port.number())?.counters)
    }
}

fn ports(topology: &Topology) -> Vec<NicPort<'_>> {
    let mut ports = Vec::new();
    for nic in topology.nics() {
        for port in nic.ports().unwrap_or_default() {
            ports.push(NicPort { nic, port });
        }
    }
    ports
}

pub(super) fn port_count(machine: &Subject<'_>, tally: &mut Tally) {
    let Some(expected) = machine.options.ports else { return };
    let topology = machine.topology;
    let ports = ports(topology);
    let active = ports.iter().filter(|port| port.is_active()).count();
    // An input with no PCI devices cannot show that there are no NICs.
    let may_be_unlisted = topology.functions().next().is_none() && topology.nics().next().is_none();
    let any_unread = topology.nics().any(|nic| nic.ports().is_none())
        || ports.iter().any(|own| own.port.state().is_none());
    if active >= expected {
        tally.pass();
    } else if may_be_unlisted || any_unread {
        tally.ask("this machine", "not every port's state is in view", Ask::PortStates);
    } else {
        let message = format!("{active} ports are active, and {expected} expected");
        let remedy =
            "see which are down in `gputopo list`, and check their cables and switch ports";
        tally.find(Severity::Error, None, message, remedy);
    }
}

pub(super) fn nic_rate(machine: &Subject<'_>, tally: &mut Tally) {
    let mut active = ports(machine.topology);
    active.retain(|own| own.is_active() && own.nic.address().is_some());
    for &own in &active {
        let Some(rate) = own.port.rate() else { continue };
        let mut rates = Vec::new();
        for other in &active {
            if own.is_like(*other) {
                rates.extend(other.port.rate());
            }
        }
        if rates.len() < 2 {
            continue;
        }
        match outnumbering(&rate, &rates) {
            Some(usual) if *usual > rate => {
                let slow = Statement::about(own.nic)
                    .by_label()
                    .words(format!("port {}", own.port.number()))
                    .either("runs at", "run at")
                    .value(rate)
                    .and_its_peers()
                    .words("at")
                    .value(usual);
                let remedy = "reseat or replace the cable, and check the switch port's settings";
                tally.state(Severity::Warning, slow, remedy);
            }
            _ => tally.pass(),
        }
    }
}

pub(super) fn nic_errors(machine: &Subject<'_>, tally: &mut Tally) {
    for nic in machine.topology.nics().filter(|nic| nic.ports().is_none()) {
        tally.skip(nic.label(), "no port is in view");
    }
    for own in ports(machine.topology) {
        if !own.port.may_be_up() {
            continue;
        }
        let Some(counters) = own.counters(machine.health) else {
            tally.ask(own.nic.label(), "its counters are not in view", Ask::Poll);
            continue;
        };
        let before =
            machine.options.earlier.as_ref().and_then(|earlier| own.counters(&earlier.health));
        for (&name, &total) in counters {
            let mut counter =
                Counter { total, earlier: before.and_then(|before| before.get(name)).copied() };
            // The counters are narrow and stick at their maximum, where growth cannot show.
            let mut what = format!("{name} on port {}", own.port.number());
            if is_maximum(name, total) && counter.earlier == Some(total) {
                counter.earlier = None;
                what += ", up to its maximum, where growth cannot show";
            }
            let is_slight = matches!(name, "symbol_error" | "port_rcv_errors")
                && counter.growth() <= Some(TOLERATED_ERRORS);
            let of_growth = if is_slight { Severity::Info } else { Severity::Warning };
            counter.judge(
                tally,
                has_counted(own.nic, name, &what),
                [Severity::Info, of_growth],
                "if the count grows, reseat or replace the cable",
            );
        }
    }
}

/// InfiniBand's counters have 4, 8 or 16 bits.
fn is_maximum(counter: &str, total: u64) -> bool {
    match counter {
        _ if total == 0xffff => true,
        "local_link_integrity_errors" | "excessive_buffer_overrun_errors" => total == 0xf,
        "link_downed" | "link_error_recovery" => total == 0xff,
        _ => false,
    }
}

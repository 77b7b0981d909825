//! Checks of RDMA ports: how many, how fast and how clean.

use super::condition::POLL;
use super::peers::outnumbering;
use super::subject::Counter;
use super::{Severity, Subject, Tally};
use crate::model::{Health, Nic, Port, PortState};

fn ports<'t>(machine: &'t Subject<'t>) -> impl Iterator<Item = (Nic<'t>, &'t Port)> {
    machine
        .topology
        .nics()
        .flat_map(|nic| nic.ports().unwrap_or_default().iter().map(move |port| (nic, port)))
}

fn is_active(port: &Port) -> bool {
    port.state() == Some(PortState::Active)
}

pub(super) fn port_count(machine: &Subject<'_>, tally: &mut Tally) {
    let Some(expected) = machine.options.ports else { return };
    let active = ports(machine).filter(|(_, port)| is_active(port)).count();
    let is_unread = |nic: &Nic<'_>| {
        nic.ports().is_none_or(|ports| ports.iter().any(|port| port.state().is_none()))
    };
    let may_be_unlisted =
        machine.topology.functions().next().is_none() && machine.topology.nics().next().is_none();
    if active >= expected {
        tally.pass();
    } else if may_be_unlisted || machine.topology.nics().any(|nic| is_unread(&nic)) {
        tally.ask("this machine", "not every port's state is in view", "add --with <(ibstat)");
    } else {
        tally.find(
            Severity::Error,
            None,
            format!("{active} ports are active, and {expected} expected"),
            "see which are down in `gputopo list`, and check their cables and switch ports",
        );
    }
}

pub(super) fn nic_rate(machine: &Subject<'_>, tally: &mut Tally) {
    let active: Vec<_> =
        ports(machine).filter(|(nic, port)| is_active(port) && nic.address().is_some()).collect();
    let kind = |nic: Nic<'_>, port: &Port| {
        (
            nic.function().and_then(|function| function.id()),
            nic.board_id().map(String::from),
            nic.link_layer(Some(port)),
        )
    };
    for &(nic, port) in &active {
        let own = kind(nic, port);
        let rates: Vec<_> = active
            .iter()
            .filter(|(other, its)| kind(*other, its) == own)
            .filter_map(|(_, port)| port.rate())
            .collect();
        let Some(rate) = port.rate().filter(|_| rates.len() > 1) else { continue };
        match outnumbering(&rate, &rates).filter(|usual| **usual > rate) {
            Some(usual) => tally.find(
                Severity::Warning,
                nic.address(),
                format!(
                    "{} port {} runs at {rate}, and its like at {usual}",
                    nic.label(),
                    port.number()
                ),
                "reseat or replace the cable, and check the switch port's settings",
            ),
            None => tally.pass(),
        }
    }
}

pub(super) fn nic_errors(machine: &Subject<'_>, tally: &mut Tally) {
    for (nic, port) in ports(machine).filter(|(_, port)| port.may_be_up()) {
        let counters = |health: &Health| {
            health
                .ports
                .iter()
                .find(|errors| *errors.nic == *nic.label() && errors.port == port.number())
                .map(|errors| errors.counters.clone())
        };
        let Some(now) = counters(machine.health) else {
            tally.ask(nic.label(), "its counters are not in view", POLL);
            continue;
        };
        let before = machine
            .options
            .earlier
            .as_ref()
            .and_then(|earlier| counters(&earlier.health))
            .unwrap_or_default();
        for (name, total) in now {
            // The counters are narrow and stick at their maximum, where growth cannot show.
            let is_stuck = matches!(
                (name, total),
                ("local_link_integrity_errors" | "excessive_buffer_overrun_errors", 15)
                    | ("link_downed" | "link_error_recovery", 255)
                    | (_, 65535)
            );
            let counter = Counter {
                total,
                earlier: before.get(name).copied().filter(|earlier| !is_stuck || *earlier != total),
            };
            // A sound link has a few symbol and receive errors.
            let is_slight =
                matches!(name, "symbol_error" | "port_rcv_errors") && counter.growth() <= Some(120);
            let severities =
                [Severity::Info, if is_slight { Severity::Info } else { Severity::Warning }];
            counter.judge(
                tally,
                nic.into(),
                &format!("{name} on port {}", port.number()),
                severities,
                "if the count grows, reseat or replace the cable",
            );
        }
    }
}

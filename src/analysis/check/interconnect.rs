//! Checks of NVLink, NVSwitches and xGMI hives.

use super::cause::Restart;
use super::subject::{ask_driver, has_counted};
use super::{Ask, Severity, Statement, Subject, Tally};
use crate::analysis::links::{Nvlinks, judge_nvlinks, same_model};
use crate::model::{Arch, Gpu, LinkKind, Peer, join};

const RESEAT: &str =
    "drain the node and power-cycle it; if it recurs, reseat the GPU, its bridge or its board";

/// MIG takes a GPU's links down.
fn with_nvlinks<'t>(machine: &'t Subject<'t>) -> impl Iterator<Item = Gpu<'t>> {
    machine.discrete_gpus().filter(|gpu| {
        gpu.vendor().has_fabric(LinkKind::Nvlink)
            && !gpu.is_in_mig_mode()
            && (gpu.fabric_links().is_none_or(|links| !links.is_empty())
                || gpu.active_links().is_some())
    })
}

pub(super) fn nvlink_down(machine: &Subject<'_>, tally: &mut Tally) {
    if machine.topology.has_nvlink_disabled() {
        let message = "the driver's option NvLinkDisable turns every NVLink off".into();
        return tally.find(Severity::Info, None, message, "unless it was meant, remove the option");
    }
    for gpu in with_nvlinks(machine) {
        match judge_nvlinks(gpu) {
            Nvlinks::Short(links) => tally.state(
                Severity::Error,
                Statement::about(gpu)
                    .has()
                    .value(links.active)
                    .words("active NVLinks, where")
                    .value(links.expected)
                    .words("are expected")
                    .ended_by(Restart::PowerCycle),
                RESEAT,
            ),
            _ if machine.condition(gpu).is_some_and(|condition| condition.omits_links)
                && gpu.active_links().is_none() =>
            {
                let message =
                    format!("nvidia-smi lists no NVLink of {}, unlike its peers", gpu.name());
                tally.suspect(gpu.label(), message)
            }
            Nvlinks::Sound => tally.pass(),
            Nvlinks::NoStandard => tally.skip(gpu.label(), "nothing says how many should be up"),
            Nvlinks::Unseen => ask_driver(tally, gpu),
        }
    }
}

pub(super) fn nvlink_errors(machine: &Subject<'_>, tally: &mut Tally) {
    for gpu in with_nvlinks(machine).filter(|gpu| gpu.active_links() != Some(0)) {
        let failures = machine.counter(gpu, |condition| condition.link_failures);
        let retries = machine.counter(gpu, |condition| condition.link_retries);
        if failures.or(retries).is_none() {
            ask_driver(tally, gpu);
        }
        for (counter, name, what, of_growth) in [
            (failures, "link-failures", "NVLink failures", Severity::Error),
            (retries, "link-retries", "NVLink retries", Severity::Warning),
        ] {
            if let Some(counter) = counter {
                counter.judge(
                    tally,
                    has_counted(gpu, name, what),
                    [Severity::Info, of_growth],
                    "if the count grows, reseat the GPU, its bridge or its board",
                );
            }
        }
    }
}

/// From Hopper on, a GPU does so through its switches. Blackwell's are not on PCI.
fn registers_with_fabric(gpu: Gpu<'_>) -> bool {
    let has_switches = gpu.edge(Peer::Nvswitch).is_some()
        || gpu.id().is_some_and(crate::catalog::has_switch_management_adapter);
    has_switches && gpu.arch() >= Some(Arch::sm(90))
}

pub(super) fn fabric_state(machine: &Subject<'_>, tally: &mut Tally) {
    for gpu in machine.discrete_gpus() {
        let Some(fabric) = machine.condition(gpu).and_then(|condition| condition.fabric.as_ref())
        else {
            if registers_with_fabric(gpu) {
                ask_driver(tally, gpu);
            }
            continue;
        };
        if &*fabric.state == "Not Supported" {
            continue;
        }
        if fabric.is_sound() {
            tally.pass();
        } else if fabric.has_joined() {
            let is_broken = !fabric.faults.is_empty() || fabric.bad_summary().is_some();
            let rows = fabric.faults.iter().chain(&fabric.impairments).map(|row| &**row);
            let words = join(fabric.bad_summary().into_iter().chain(rows), "; ");
            let joined = Statement::about(gpu).is().words("in the NVLink fabric, which reports:");
            tally.state(
                if is_broken { Severity::Error } else { Severity::Warning },
                joined.value(words).of_condition("unhealthy"),
                "read the fabric manager's log, and check the GPU's NVLinks and their switches",
            );
        } else {
            let (severity, words) = match (&*fabric.state, fabric.status.as_deref()) {
                ("Completed", Some(status)) => (Severity::Error, status),
                (state @ "In Progress", _) => (Severity::Warning, state),
                (state, _) => (Severity::Error, state),
            };
            let outside = Statement::about(gpu).has().words("not joined the NVLink fabric:");
            tally.state(
                severity,
                outside.value(words).of_condition("not-joined"),
                "check that nvidia-fabricmanager runs, at the driver's version, and read its log",
            );
        }
    }
}

/// An RCCL dump holds only a job's GPUs, so it cannot show that one is outside every hive.
fn is_in_hive(gpu: Gpu<'_>) -> Option<bool> {
    if gpu.hive().is_some()
        || gpu
            .edges()
            .any(|(peer, link)| matches!(peer, Peer::Gpu(_)) && link.kind == LinkKind::Xgmi)
    {
        return Some(true);
    }
    let is_of_job =
        gpu.function().is_some_and(|own| own.layout().is_some() && own.root_bus().is_none());
    (gpu.edges_are_complete()
        || !is_of_job && gpu.edges().count() + 1 >= same_model(gpu).count().max(2))
    .then_some(false)
}

pub(super) fn xgmi_hive(machine: &Subject<'_>, tally: &mut Tally) {
    for gpu in machine.driven_gpus().filter(|gpu| gpu.vendor().has_fabric(LinkKind::Xgmi)) {
        let count =
            |inside| same_model(gpu).filter(|peer| is_in_hive(*peer) == Some(inside)).count();
        match is_in_hive(gpu) {
            Some(true) => tally.pass(),
            // Cards are bridged in pairs or fours, and some machines bridge only a few.
            Some(false)
                if count(true) > count(false)
                    && (count(true) > 2 || same_model(gpu).count().is_multiple_of(2)) =>
            {
                let outside = Statement::about(gpu)
                    .is()
                    .words("in no xGMI hive, and")
                    .value(count(true))
                    .either("of its peers are", "of their peers are")
                    .of_condition("outside-hive");
                tally.state(Severity::Error, outside.ended_by(Restart::PowerCycle), RESEAT);
            }
            _ => {}
        }
        // KFD states its links once, so only the counters show a link that failed later.
        match machine.counter(gpu, |condition| condition.link_failures) {
            Some(counter) => counter.judge(
                tally,
                has_counted(gpu, "link-failures", "uncorrectable xGMI errors")
                    .ended_by(Restart::PowerCycle),
                [Severity::Error; 2],
                RESEAT,
            ),
            None if is_in_hive(gpu) != Some(true) => {}
            None if machine.condition(gpu).is_none() => {
                tally.ask(gpu.label(), "no count of its xGMI errors is in view", Ask::Poll)
            }
            None => tally.skip(gpu.label(), "no count of its xGMI errors is in view"),
        }
    }
}

//! Checks of NVLink, NVSwitches and xGMI hives.

use super::condition::GIVE_QUERY;
use super::{Severity, Subject, Tally};
use crate::analysis::links::{active_nvlinks, likes, nvlink_shortfall};
use crate::model::{AnyGpu, Arch, LinkKind, Peer, Vendor};

const RESEAT: &str =
    "drain the node and power-cycle it; if it recurs, reseat the GPU, its bridge or its board";

/// MIG takes a GPU's links down.
fn with_nvlinks<'t>(machine: &'t Subject<'t>) -> impl Iterator<Item = AnyGpu<'t>> {
    machine.driven_gpus().filter(|gpu| {
        let is_in_mig_mode = gpu.has_mig_instances()
            || machine.condition(*gpu).is_some_and(|condition| condition.is_in_mig_mode);
        gpu.vendor() == Vendor::Nvidia
            && !is_in_mig_mode
            && (gpu.fabric_links().is_none_or(|links| !links.is_empty())
                || gpu.active_links().is_some())
    })
}

pub(super) fn nvlink_down(machine: &Subject<'_>, tally: &mut Tally) {
    for gpu in with_nvlinks(machine) {
        match nvlink_shortfall(gpu) {
            Some(links) => tally.find(
                Severity::Error,
                gpu.address(),
                format!(
                    "{} has {} active NVLinks, where {} are expected",
                    gpu.name(),
                    links.active,
                    links.expected
                ),
                RESEAT,
            ),
            None if active_nvlinks(gpu).is_some() => tally.pass(),
            None => tally.ask(
                gpu.label(),
                "the state of its links is not in view",
                "add --with <(nvidia-smi nvlink -s)",
            ),
        }
    }
}

pub(super) fn nvlink_errors(machine: &Subject<'_>, tally: &mut Tally) {
    for gpu in with_nvlinks(machine) {
        let failures = machine.counter(gpu, |condition| condition.link_failures);
        let retries = machine.counter(gpu, |condition| condition.link_retries);
        if failures.or(retries).is_none() {
            tally.ask(
                gpu.label(),
                "its counters are not in view",
                "add --with <(nvidia-smi nvlink -e)",
            );
        }
        for (counter, what, of_growth) in [
            (failures, "NVLink failures", Severity::Error),
            (retries, "NVLink retries", Severity::Warning),
        ] {
            if let Some(counter) = counter {
                counter.judge(
                    tally,
                    gpu.into(),
                    what,
                    [Severity::Info, of_growth],
                    "if the count grows, reseat the GPU, its bridge or its board",
                );
            }
        }
    }
}

pub(super) fn nvswitch_count(machine: &Subject<'_>, tally: &mut Tally) {
    let Some(count) = machine.topology.switch_count() else { return };
    if count.found == count.expected {
        return tally.pass();
    }
    tally.find(
        Severity::Error,
        None,
        format!("{} of the board's {} NVSwitches are on the bus", count.found, count.expected),
        RESEAT,
    );
}

pub(super) fn fabric_state(machine: &Subject<'_>, tally: &mut Tally) {
    for gpu in machine.driven_gpus() {
        let Some(fabric) = machine.condition(gpu).and_then(|condition| condition.fabric.as_ref())
        else {
            if gpu.edge(Peer::Nvswitch).is_some() && gpu.arch() >= Some(Arch::sm(90)) {
                tally.ask(gpu.label(), "the driver's report is not in view", GIVE_QUERY);
            }
            continue;
        };
        let summary = fabric
            .summary
            .as_deref()
            .filter(|summary| summary.contains("Unhealthy") || summary.contains("Limited"));
        let (severity, words) = match (&*fabric.state, fabric.status.as_deref(), summary) {
            ("Not Supported", ..) => continue,
            ("Completed", None | Some("Success"), None) => {
                tally.pass();
                continue;
            }
            ("Completed", None | Some("Success"), Some(words)) | ("Completed", Some(words), _) => {
                (Severity::Error, words)
            }
            (state @ "In Progress", ..) => (Severity::Warning, state),
            (state, ..) => (Severity::Error, state),
        };
        tally.find(
            severity,
            gpu.address(),
            format!("{} has not joined the NVLink fabric: {words}", gpu.name()),
            "check that nvidia-fabricmanager runs, at the driver's version, and read its log",
        );
    }
}

/// An RCCL dump holds only a job's GPUs, so it cannot show that one is outside every hive.
fn is_in_hive(gpu: AnyGpu<'_>) -> Option<bool> {
    if gpu.hive().is_some()
        || gpu
            .edges()
            .any(|(peer, link)| matches!(peer, Peer::Gpu(_)) && link.kind == LinkKind::Xgmi)
    {
        return Some(true);
    }
    let is_of_job = gpu.function().is_some_and(|function| function.layout().is_some());
    (gpu.edges_are_complete() || !is_of_job && gpu.edges().count() + 1 >= likes(gpu).count().max(2))
        .then_some(false)
}

pub(super) fn xgmi_hive(machine: &Subject<'_>, tally: &mut Tally) {
    for gpu in machine.driven_gpus().filter(|gpu| gpu.vendor() == Vendor::Amd) {
        let count = |inside| likes(gpu).filter(|like| is_in_hive(*like) == Some(inside)).count();
        match is_in_hive(gpu) {
            Some(true) => tally.pass(),
            // Cards are bridged in pairs or fours, and some machines bridge only a few.
            Some(false)
                if count(true) > count(false)
                    && (count(true) > 2 || likes(gpu).count().is_multiple_of(2)) =>
            {
                tally.find(
                    Severity::Error,
                    gpu.address(),
                    format!(
                        "{} is in no xGMI hive, and {} of its like are",
                        gpu.name(),
                        count(true)
                    ),
                    RESEAT,
                );
            }
            _ => {}
        }
        if let Some(counter) = machine.counter(gpu, |condition| condition.link_failures) {
            counter.judge(
                tally,
                gpu.into(),
                "uncorrectable xGMI errors",
                [Severity::Error; 2],
                RESEAT,
            );
        }
    }
}

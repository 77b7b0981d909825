//! The clocks and processes in saved output, joined to those that the files show.

use super::identify;
use crate::collect::{self, Account, Coverage, GpuReport, Readings};
use crate::model::{
    Basis, Clock, Gpu, GpuTelemetry, GpuUser, ProcessEvidence, Processes, Telemetry, Text,
    Topology, Warning, join,
};

/// Each of the account's reports that can be placed, with its GPU.
pub(super) fn reports<'a, 't>(
    topology: &'t Topology,
    listed: &collect::Evidence,
    account: &'a Account,
) -> Vec<(Gpu<'t>, &'a GpuReport)> {
    // Output of another machine was refused when the topology was made.
    let numbering =
        identify::Numbering::new(topology.records(), &listed.accounts, &listed.device_files);
    let labels = numbering.gpus(topology.records(), account).unwrap_or_default();
    let gpus = labels.into_iter().map(|label| topology.labelled(label?));
    gpus.zip(&account.gpus).filter_map(|(gpu, report)| Some((gpu?, report))).collect()
}

/// Readings change over time, so where several outputs state one, the last one given wins.
pub(crate) fn add_telemetry(
    telemetry: &mut Telemetry,
    topology: &Topology,
    listed: &collect::Evidence,
) {
    let mut timestamps: Vec<Vec<&Text>> = vec![Vec::new(); telemetry.gpus.len()];
    for account in &listed.accounts {
        let timestamp = account.import.as_ref().and_then(|import| import.timestamp.as_ref());
        for (gpu, report) in reports(topology, listed, account) {
            let position = gpu.label().position();
            let ours = &mut telemetry.gpus[position];
            let Some(theirs) = &report.readings else { continue };
            if ours.basis == Some(Basis::Observed) {
                continue;
            }
            let before = ours.clone();
            update(ours, theirs.clone());
            if *ours == before {
                continue;
            }
            ours.basis = Some(Basis::Imported);
            if let Some(timestamp) = timestamp
                && !timestamps[position].contains(&timestamp)
            {
                timestamps[position].push(timestamp);
                ours.timestamp = Some(join(&timestamps[position], "; "));
            }
        }
    }
}

pub(super) fn replace<T>(ours: &mut Option<T>, theirs: Option<T>) {
    if theirs.is_some() {
        *ours = theirs;
    }
}

fn update(ours: &mut GpuTelemetry, theirs: Readings) {
    update_clock(&mut ours.graphics, theirs.graphics);
    update_clock(&mut ours.memory, theirs.memory);
    replace(&mut ours.pstate, theirs.pstate);
    replace(&mut ours.throttle, theirs.throttle);
    replace(&mut ours.power, theirs.power);
    replace(&mut ours.power_cap, theirs.power_cap);
    replace(&mut ours.temperature, theirs.temperature);
}

fn update_clock(ours: &mut Clock, theirs: Clock) {
    replace(&mut ours.current, theirs.current);
    replace(&mut ours.max, theirs.max);
    replace(&mut ours.default, theirs.default);
    replace(&mut ours.application, theirs.application);
    replace(&mut ours.supported, theirs.supported);
    replace(&mut ours.supported_complete, theirs.supported_complete);
}

/// `observed` with the processes that `listed` names. `None` where neither knows of any.
pub(crate) fn add_processes(
    observed: Option<Processes>,
    topology: &Topology,
    listed: &collect::Evidence,
) -> Option<Processes> {
    let mut imported = Vec::new();
    let mut says_something = false;
    let mut accounts: Vec<_> = listed.accounts.iter().collect();
    accounts.sort_by_key(|account| account.coverage);
    for account in accounts {
        // A process monitor that mentions no GPU has seen no process.
        says_something |= account.coverage == Coverage::Mentioned;
        for (gpu, report) in reports(topology, listed, account) {
            says_something |= report.processes.is_some();
            for process in report.processes.iter().flatten() {
                imported.push(GpuUser {
                    gpu: gpu.label(),
                    address: gpu.address(),
                    pid: process.pid,
                    name: process.name.as_deref().map(String::from),
                    memory: process.memory,
                    evidence: ProcessEvidence::NvidiaSmi,
                    basis: Basis::Imported,
                });
            }
        }
    }
    let mut processes = match observed {
        Some(observed) => observed,
        None if says_something => {
            let warning = Warning::incomplete(
                "the list may be incomplete: it is only what saved nvidia-smi output shows",
            );
            Processes { users: Vec::new(), complete: false, warnings: vec![warning] }
        }
        None => return None,
    };
    processes.users.append(&mut imported);
    // The sort is stable, so of two entries for one process the observed one stays, and is filled in.
    processes.users.sort_by_key(|user| (user.gpu, user.pid));
    processes.users.dedup_by(|later, kept| {
        let same = later.gpu == kept.gpu && later.pid == kept.pid;
        if same && kept.memory.is_none() && later.memory.is_some() {
            kept.memory = later.memory;
            kept.evidence = later.evidence;
            kept.basis = later.basis;
        }
        same
    });
    Some(processes)
}

//! The clocks and processes in saved output.

use super::numbered;
use crate::model::{
    Basis, Clock, Evidence, GpuRecord, GpuUser, Processes, Telemetry, Topology, Warning, join,
};
use crate::parse::smi::{Output, Query, QueryClock, SmiProcess};

fn queries(outputs: &[Output]) -> impl Iterator<Item = &Query> {
    outputs
        .iter()
        .filter_map(|output| if let Output::Query(query) = output { Some(query) } else { None })
}

/// Where several outputs state a reading, the last one given wins.
pub(crate) fn add_telemetry(telemetry: &mut Telemetry, outputs: &[Output]) {
    for gpu in telemetry.gpus.iter_mut().filter(|gpu| gpu.basis.is_none()) {
        let mut timestamps = Vec::new();
        for query in queries(outputs) {
            let Some((_, theirs)) =
                query.gpus.iter().find(|(address, _)| Some(*address) == gpu.address)
            else {
                continue;
            };
            let before = gpu.clone();
            merge(&mut gpu.graphics, &theirs.graphics);
            merge(&mut gpu.memory, &theirs.memory);
            gpu.pstate = theirs.pstate.as_ref().map(ToString::to_string).or(gpu.pstate.take());
            let reasons = theirs
                .throttle
                .as_ref()
                .map(|reasons| reasons.iter().map(ToString::to_string).collect());
            gpu.throttle = reasons.or(gpu.throttle.take());
            gpu.power = theirs.power_mw.or(gpu.power);
            gpu.power_cap = theirs.power_cap_mw.or(gpu.power_cap);
            gpu.temperature = theirs.temperature_millicelsius.or(gpu.temperature);
            if *gpu != before {
                gpu.basis = Some(Basis::Imported);
                timestamps
                    .extend(query.timestamp.as_ref().filter(|time| !timestamps.contains(time)));
            }
        }
        gpu.timestamp = (!timestamps.is_empty()).then(|| join(timestamps, "; "));
    }
}

fn merge(ours: &mut Clock, theirs: &QueryClock) {
    ours.current = theirs.current_mhz.or(ours.current);
    ours.max = theirs.max_mhz.filter(|max| max.0 > 0).or(ours.max);
    ours.default = theirs.default_mhz.or(ours.default);
    ours.application = theirs.application_mhz.or(ours.application);
    if !theirs.supported_mhz.is_empty() {
        ours.supported = Some(theirs.supported_mhz.clone());
        ours.supported_complete = Some(!theirs.supported_elided);
    }
}

/// `observed` with the processes that `outputs` list. `None` where neither knows of any.
pub(crate) fn add_processes(
    observed: Option<Processes>,
    topology: &Topology,
    outputs: &[Output],
) -> Option<Processes> {
    let gpus = &topology.0.gpus;
    let order = numbered(gpus);
    let mut listed: Vec<(&GpuRecord, &SmiProcess)> = Vec::new();
    let mut says_something = false;
    for (address, theirs) in queries(outputs).flat_map(|query| &query.gpus) {
        says_something |= theirs.processes.is_some();
        listed.extend(
            theirs
                .processes
                .iter()
                .flatten()
                .filter_map(|process| Some((topology.gpu(*address)?.record, process))),
        );
    }
    for output in outputs {
        if let Output::Pmon(rows) = output {
            says_something = true;
            listed.extend(rows.iter().filter_map(|(index, process)| {
                Some((&gpus[*order.get(usize::from(index.0))?], process))
            }));
        }
    }
    let only_saved = || Processes {
        users: Vec::new(),
        complete: false,
        warnings: vec![Warning::incomplete(
            "the list may be incomplete: it is only what saved nvidia-smi output shows",
        )],
    };
    let mut processes = observed.or_else(|| says_something.then(only_saved))?;
    processes.users.extend(listed.into_iter().map(|(gpu, process)| GpuUser {
        gpu: gpu.label,
        address: gpu.address,
        pid: process.pid,
        name: process.name.as_ref().map(ToString::to_string),
        memory: process.memory_bytes,
        evidence: Evidence::NvidiaSmi,
        basis: Basis::Imported,
    }));
    // The sort is stable, so of two entries for one process the observed one stays, and is filled in.
    processes.users.sort_by_key(|user| (user.gpu, user.pid));
    processes.users.dedup_by(|later, kept| {
        let same = (later.gpu, later.pid) == (kept.gpu, kept.pid);
        if same && kept.memory.is_none() && later.memory.is_some() {
            (kept.memory, kept.evidence, kept.basis) = (later.memory, later.evidence, later.basis);
        }
        same
    });
    Some(processes)
}

//! What the reading process runs under, and its limits.
//!
//! The mount table, the cgroups' paths and the environment name users and jobs. So they are read
//! through [`Reader::as_process`], and a capture keeps only the [`Notes`] of what they showed.

mod devices;
mod driver_libraries;
mod enclosures;
mod host;
mod libraries;
mod memory;
mod notes;
mod process;
mod quota;
mod verbs;

use std::collections::BTreeMap;

use crate::model::{Ceiling, Millicpus, Surroundings};
use crate::source::Reader;
use libraries::Libraries;
use notes::Notes;
use process::Process;

/// The variables that say how many nodes, ranks and threads a job has.
#[rustfmt::skip]
const COUNTS: &[&str] = &[
    "CROSS_SIZE", "GROUP_WORLD_SIZE", "LOCAL_RANK", "LOCAL_SIZE", "LOCAL_WORLD_SIZE", "PET_NNODES", "WORLD_SIZE",
    "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE", "OMPI_COMM_WORLD_SIZE", "OMPI_MCA_orte_num_nodes",
    "MV2_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_LOCAL_SIZE", "MV2_COMM_WORLD_SIZE",
    "MPI_LOCALNRANKS", "MPI_LOCALRANKID", "PMI_SIZE",
    "PALS_LOCAL_RANKID", "PALS_LOCAL_SIZE",
    "FLUX_JOB_NNODES", "FLUX_JOB_SIZE", "FLUX_TASK_LOCAL_ID",
    "SLURM_JOB_NUM_NODES", "SLURM_LOCALID", "SLURM_NNODES", "SLURM_NODEID", "SLURM_NTASKS_PER_NODE", "SLURM_STEP_ID",
    "SLURM_STEP_NUM_NODES", "SLURM_STEP_NUM_TASKS", "SLURM_STEP_TASKS_PER_NODE", "SLURM_TASKS_PER_NODE",
    "OMP_NUM_THREADS",
];

/// `saved_variables` are those of a snapshot's manifest.
pub(crate) fn read(
    reader: &Reader<'_>,
    saved_variables: &BTreeMap<String, String>,
) -> Surroundings {
    let mut notes = Notes::of(reader);
    // A sosreport has a mount table, but it is that of no job.
    if reader.as_process(|own| own.dir("/sos_commands").exists()) {
        return Surroundings::default();
    }
    let surroundings = reader.as_process(|own| {
        let process = Process::read(own, saved_variables);
        let libraries = Libraries::of(&process);
        let enclosures = enclosures::read(&process, &mut notes);
        let is_rooted_elsewhere =
            (reader.is_rooted_elsewhere() && own.is_own_root()).then_some(true);
        Surroundings {
            counts: counts(&process, &mut notes),
            shared_memory: memory::shared(&process, &mut notes),
            locked_memory: memory::locked(&process, &mut notes),
            cpu_quota: notes.recall("cpu-quota", quota::read(&process)),
            devices: devices::read(reader, &process, &mut notes),
            verbs: verbs::read(&process, &libraries, &mut notes),
            driver_libraries: driver_libraries::read(reader, &process, &mut notes),
            host: host::read(reader, enclosures.as_deref().unwrap_or_default(), &mut notes),
            is_rooted_elsewhere: notes.recall("other-root", is_rooted_elsewhere) == Some(true),
            enclosures,
        }
    });
    notes.keep(reader);
    surroundings
}

/// The same quota, and nothing else.
pub(crate) fn cpu_quota(reader: &Reader<'_>) -> Option<Ceiling<Millicpus>> {
    let found = reader.as_process(|own| quota::read(&Process::read(own, &BTreeMap::new())));
    Notes::of(reader).recall("cpu-quota", found)
}

fn counts(process: &Process<'_>, notes: &mut Notes) -> BTreeMap<String, String> {
    // As `8`, `4(x2),3` or `2:4`. Anything else is no count, and could be a secret.
    let is_count = |text: &String| text.chars().all(|c| c.is_ascii_digit() || "(x),: ".contains(c));
    let mut counts = BTreeMap::new();
    for name in COUNTS {
        if let Some(value) = notes.recall(name, process.variable(name).filter(is_count)) {
            counts.insert(name.to_string(), value);
        }
    }
    counts
}

//! What a process runs under, by the marks that each engine and launcher leaves.

use super::{Notes, Process};
use crate::model::Enclosure;

/// Innermost first.
pub(super) fn read(process: &Process<'_>, notes: &mut Notes) -> Option<Vec<Enclosure>> {
    notes.recall_list("enclosures", process.is_in_view().then(|| detect(process)))
}

fn detect(process: &Process<'_>) -> Vec<Enclosure> {
    let has_variable = |name| process.variable(name).is_some();
    let has_file = |dir, name| process.root.dir(dir).has(name);
    let in_cgroup = |mark| process.cgroups.iter().any(|group| group.pathname.contains(mark));

    let is_pod = has_variable("KUBERNETES_SERVICE_HOST")
        || in_cgroup("kubepods")
        || has_file("/var/run/secrets", "kubernetes.io");
    let mut found = Vec::new();
    if has_file("/", ".singularity.d")
        || has_variable("APPTAINER_CONTAINER")
        || has_variable("SINGULARITY_CONTAINER")
    {
        found.push(Enclosure::Apptainer);
    } else if is_pod {
        // A pod's runtime can leave Docker's or Podman's mark, and takes the flags of neither.
    } else if has_file("/run", ".containerenv")
        || process.variable("container").as_deref() == Some("podman")
        || in_cgroup("/libpod-")
    {
        found.push(Enclosure::Podman);
    } else if has_file("/", ".dockerenv") || in_cgroup("/docker/") || in_cgroup("/docker-") {
        found.push(Enclosure::Docker);
    } else if has_engines_shm(process) {
        found.push(Enclosure::Container);
    }
    if has_variable("SLURM_JOB_ID") || has_variable("SLURM_JOBID") {
        found.push(Enclosure::Slurm);
    }
    if is_pod {
        found.push(Enclosure::Kubernetes);
    }
    // A desktop's terminal inherits the variable, but runs in a scope.
    let is_own_service = found.iter().all(|inner| *inner == Enclosure::Apptainer);
    if is_own_service && has_variable("INVOCATION_ID") && !in_cgroup(".scope") {
        found.push(Enclosure::Service);
    }
    found
}

/// Container engines call the mount `shm`. So do some hosts, but those have the kernel's own `/dev`.
fn has_engines_shm(process: &Process<'_>) -> bool {
    process.mount_at("/dev/shm").is_some_and(|mount| mount.mount_source.as_deref() == Some("shm"))
        && process.mount_at("/dev").is_some_and(|mount| mount.fs_type != "devtmpfs")
}

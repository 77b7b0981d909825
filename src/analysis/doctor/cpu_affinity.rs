//! None of the process's CPUs is local to its GPUs, so every launch and copy crosses NUMA nodes.

use super::{Fix, Job, NO_PROCESS, Severity, Tally};
use crate::model::{CpuSet, Enclosure, join};

pub(super) fn run(job: &Job<'_>, tally: &mut Tally) {
    if job.gpus.is_empty() || job.topology.numa_nodes().is_some_and(|nodes| nodes.len() < 2) {
        return;
    }
    let Some(own) = job.view.cpus().filter(|cpus| !cpus.is_empty()) else {
        return tally.skip("the cpuset", NO_PROCESS);
    };
    if job.topology.cpus().is_some_and(|online| online.is_subset(own)) {
        return tally.pass();
    }
    let mut local = CpuSet::default();
    for gpu in &job.gpus {
        match gpu.cpus().filter(|cpus| !cpus.is_empty()) {
            Some(cpus) => local = local.union(cpus),
            None => return tally.skip(gpu.label(), "its local CPUs are unknown"),
        }
    }
    if !local.is_disjoint(own) {
        return tally.pass();
    }
    let message = format!(
        "this process may run only on CPUs {}, and those local to {} are {}",
        own.abridged(),
        join(job.gpus.iter().map(|gpu| gpu.label()), ", "),
        local.abridged()
    );
    let fix = Fix::shell(format!("taskset -cp {local} $$"))
        .run_flags(&format!("--cpuset-cpus={local}"))
        .under(Enclosure::Slurm, "#SBATCH --gres-flags=enforce-binding")
        .under(
            Enclosure::Kubernetes,
            "topologyManagerPolicy: restricted  # in the kubelet's configuration",
        )
        .under(Enclosure::Service, format!("CPUAffinity={local}"));
    job.find(tally, Severity::Warning, message, &fix);
}

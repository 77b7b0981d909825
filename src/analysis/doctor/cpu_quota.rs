//! A cgroup allows less CPU time than the process has CPUs. OpenMP and PyTorch start a thread for
//! each CPU, and the kernel then stops them all for most of each period.

use super::{Fix, Job, NO_PROCESS, Severity, Tally};
use crate::model::{Ceiling, Enclosure};

/// A quota of this many thousandths for each CPU throttles too little to matter.
const NEARLY_WHOLE: u64 = 900;

pub(super) fn run(job: &Job<'_>, tally: &mut Tally) {
    let (quota, cpus) = match (job.surroundings.cpu_quota, job.view.cpus()) {
        (Some(Ceiling::Unlimited), _) => return tally.pass(),
        (Some(Ceiling::At(quota)), Some(cpus)) => (quota, cpus.len()),
        _ => return tally.skip("the cgroup's quota", NO_PROCESS),
    };
    let granted = quota.get() as f64 / 1000.0;
    if job.local_ranks > 1 && quota.get() < NEARLY_WHOLE * job.local_ranks as u64 {
        let ranks = job.local_ranks;
        let message =
            format!("the cgroup's CPU quota is {granted}, too little for its {ranks} ranks");
        return job.find(tally, Severity::Warning, message, &raise_to(ranks));
    }
    // The first of a list is for the outermost parallel region.
    let chosen = job.surroundings.counts.get("OMP_NUM_THREADS");
    let chosen = chosen.and_then(|list| list.split(',').next()?.trim().parse::<usize>().ok());
    let share = |ranks: usize| (quota.whole_cpus() / ranks).max(1);
    let fits = chosen.is_some_and(|threads| (1..=share(job.local_ranks)).contains(&threads));
    if fits || cpus == 1 || quota.get() >= NEARLY_WHOLE * cpus as u64 {
        return tally.pass();
    }
    let message = format!(
        "the cgroup's CPU quota is {granted} of the {cpus} CPUs in view, so threads will be throttled"
    );
    let fix = Fix::export("OMP_NUM_THREADS", share(job.local_ranks.max(job.gpus.len())));
    job.find(tally, Severity::Warning, message, &fix);
}

/// No count of threads helps where each rank lacks even one CPU.
fn raise_to(cpus: usize) -> Fix {
    Fix::shell(format!(
        "sudo systemctl set-property UNIT CPUQuota={cpus}00%  # the unit in /proc/self/cgroup"
    ))
    .run_flags(&format!("--cpus={cpus}"))
    .under(Enclosure::Kubernetes, format!("resources: {{limits: {{cpu: {cpus}}}}}"))
    .under(Enclosure::Service, format!("CPUQuota={cpus}00%"))
}

//! Automatic NUMA balancing is on. It unmaps pages to see who uses them, which stalls a GPU that
//! shares them. AMD says to turn it off for Instinct GPUs, and NVIDIA for Grace; neither does for the rest.

use super::{Fix, Job, NO_PROCESS, Severity, Tally};
use crate::catalog::Runtime;
use crate::model::{CpuArch, Gpu};

pub(super) fn run(job: &Job<'_>, tally: &mut Tally) {
    let is_hurt = |gpu: &Gpu<'_>| {
        let is_instinct = gpu.vendor().has_runtime(Runtime::Rocm) && !gpu.is_consumer();
        is_instinct || gpu.memory_node().is_some() && job.topology.cpu_arch() == Some(CpuArch::Arm)
    };
    let has_one_node = job.topology.numa_nodes().is_some_and(|nodes| nodes.len() < 2);
    if has_one_node || !job.gpus.iter().any(is_hurt) {
        return;
    }
    match job.surroundings.host.balances_numa {
        None => tally.skip("kernel.numa_balancing", NO_PROCESS),
        Some(false) => tally.pass(),
        Some(true) => {
            let message = "automatic NUMA balancing is on, which makes these GPUs' speed uneven";
            let fix = Fix::on_host(job, "sudo sysctl kernel.numa_balancing=0");
            job.find(tally, Severity::Warning, message.into(), &fix);
        }
    }
}

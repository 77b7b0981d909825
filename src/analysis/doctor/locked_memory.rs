//! The limit on locked memory is low. RDMA pins its queues and buffers, and `ibv_reg_mr` or
//! `ibv_create_qp` fails past the limit. The common defaults, 64 KiB and 8 MiB, are both too low.

use super::{Fix, Job, NO_PROCESS, Severity, Tally};
use crate::model::{Bytes, Ceiling, Enclosure};

/// NCCL's buffers take some megabytes for each connection, and a rank has tens of connections.
const TOO_LITTLE: Bytes = Bytes::new(64 << 20);
/// Vendors ask for no limit. systemd's eighth of all memory is more than a job pins.
const AMPLE: Bytes = Bytes::new(4 << 30);

pub(super) fn run(job: &Job<'_>, tally: &mut Tally) {
    if job.rdma_nics().is_empty() {
        return;
    }
    let locked = &job.surroundings.locked_memory;
    let limit = match locked.soft {
        None => return tally.skip("the limit", NO_PROCESS),
        Some(Ceiling::At(limit)) if limit < AMPLE && locked.is_exempt != Some(true) => limit,
        Some(_) => return tally.pass(),
    };
    let (severity, outcome) = if limit <= TOO_LITTLE {
        (Severity::Error, "cannot register its buffers")
    } else {
        (Severity::Warning, "may fail to register its buffers")
    };
    // MPI or UCX may still use it.
    let severity = if job.has_rdma_off() { Severity::Info } else { severity };
    let message = format!("locked memory is limited to {}, so RDMA {outcome}", limit.rounded());
    job.find_across_nodes(tally, severity, message, &fix(locked.hard == Some(Ceiling::Unlimited)));
}

fn fix(may_raise_it: bool) -> Fix {
    const RAISE: &str = "ulimit -l unlimited";
    const ALLOW: &str = "echo '* - memlock unlimited' | sudo tee /etc/security/limits.d/memlock.conf  \
                         # then log in again, and check `ulimit -l`";
    // Slurm hands the submitting shell's limit to each task, unless it is told not to.
    let in_slurm = if may_raise_it {
        "srun --propagate=NONE  # or `ulimit -l unlimited` in the task"
    } else {
        "LimitMEMLOCK=infinity  # in slurmd.service, with PropagateResourceLimitsExcept=MEMLOCK in slurm.conf"
    };
    Fix::shell(if may_raise_it { RAISE } else { ALLOW })
        .run_flags("--ulimit memlock=-1:-1")
        .under(Enclosure::Slurm, in_slurm)
        .under(Enclosure::Kubernetes, "securityContext: {capabilities: {add: [IPC_LOCK]}}")
        .under(Enclosure::Service, "LimitMEMLOCK=infinity  # under [Service], in `systemctl edit`")
}

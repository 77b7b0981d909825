//! `/dev/shm` is too small. NCCL and RCCL put segments of 4 to 10 MB there for each connection
//! between GPUs that have no P2P, and for their proxies. Docker's default is 64 MiB.

use super::{Fix, Job, NO_PROCESS, Severity, Tally};
use crate::model::{Bytes, Ceiling, Enclosure};

/// Room for a few segments in each direction. Reports have four GPUs fail in this much together.
const FOR_EACH_GPU: u64 = 64 << 20;

pub(super) fn run(job: &Job<'_>, tally: &mut Tally) {
    let gpus = job.local_gpu_count();
    if gpus < 2 {
        return;
    }
    let needed = Bytes::new(FOR_EACH_GPU * gpus as u64);
    let shm = &job.surroundings.shared_memory;
    // NCCL's guide asks for 1 GiB. A tmpfs takes only what is used, so more costs nothing.
    let mut gibibytes = gpus as u64;
    let mut in_shell = None;
    let fault = match (shm.size, shm.free) {
        _ if shm.is_writable == Some(false) => {
            in_shell =
                Some("sudo mkdir -p /dev/shm && sudo mount -t tmpfs -o mode=1777 tmpfs /dev/shm");
            "is missing or may not be written".into()
        }
        (None, _) => return tally.skip("/dev/shm", NO_PROCESS),
        (Some(Ceiling::At(size)), _) if size < needed => format!("is only {}", size.rounded()),
        (Some(Ceiling::At(size)), Some(free)) if free < needed => {
            gibibytes += size.get().div_ceil(1 << 30);
            format!("has only {} free of {}", free.rounded(), size.rounded())
        }
        (Some(_), _) => return tally.pass(),
    };
    let remount = format!("sudo mount -o remount,size={gibibytes}G /dev/shm");
    let fix = Fix::shell(in_shell.map_or(remount, String::from))
        .run_flags(&format!("--shm-size={gibibytes}g"))
        .under(Enclosure::Apptainer, "apptainer exec --bind /dev/shm")
        .under(
            Enclosure::Kubernetes,
            format!(
                "volumes: [{{name: shm, emptyDir: {{medium: Memory, sizeLimit: {gibibytes}Gi}}}}]  \
                 # and volumeMounts: [{{name: shm, mountPath: /dev/shm}}]"
            ),
        );
    // Recent NCCL can do without, so this is never an error.
    let message = format!(
        "/dev/shm {fault}, so {gpus} GPUs that talk through shared memory can fail or hang"
    );
    job.find(tally, Severity::Warning, message, &fix);
}

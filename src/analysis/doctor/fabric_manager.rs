//! NVSwitches with no fabric manager. CUDA then fails with error 802, while nvidia-smi looks well.

use super::{Fix, Job, Severity, Tally};
use crate::catalog::{Runtime, has_rack_nvlink};
use crate::model::{NicPurpose, Role};

pub(super) fn run(job: &Job<'_>, tally: &mut Tally) {
    if !needs_one(job) {
        return;
    }
    // What the driver says of the fabric is worth more, and `check` has judged that.
    let has_joined =
        |label| job.health.gpus.get(&label)?.fabric.as_ref().map(|own| own.has_joined());
    if job.gpus.iter().all(|gpu| has_joined(gpu.label()) == Some(true)) {
        return tally.pass();
    }
    match job.surroundings.host.runs_fabric_manager {
        Some(true) => tally.pass(),
        None => tally.skip("nv-fabricmanager", "the host's processes are not all in view"),
        Some(false) => {
            let message = "the GPUs are behind NVSwitches and nv-fabricmanager is not running, so \
                           CUDA fails with error 802";
            let fix = Fix::on_host(job, "sudo systemctl enable --now nvidia-fabricmanager")
                .remark("its version must be the driver's");
            job.find(tally, Severity::Error, message.into(), &fix);
        }
    }
}

/// A rack's switches have a manager of their own, and so may those that a guest is not given.
fn needs_one(job: &Job<'_>) -> bool {
    let topology = job.topology;
    let has_switches = topology
        .functions()
        .any(|function| function.role() == Some(Role::Nvswitch) && !function.is_passed_through())
        || topology.all_nics().any(|nic| nic.purpose() == NicPurpose::SwitchManagement);
    has_switches
        && !topology.has_nvlink_disabled()
        && job.gpus.iter().any(|gpu| {
            gpu.vendor().has_runtime(Runtime::Cuda)
                && !has_rack_nvlink(*gpu)
                && !gpu.is_in_mig_mode()
        })
}

//! No IMEX channel, on a tray whose NVLinks reach other trays. NCCL then stops with "MNNVL is
//! available but not working on this system" (`src/mnnvl.cc`). One node needs no channel.

use super::device_files::Barred;
use super::{Fix, Job, NO_PROCESS, Severity, Tally};
use crate::analysis::nccl::integer;
use crate::catalog::{IMEX_CHANNELS, has_rack_nvlink};
use crate::model::Enclosure;

pub(super) fn run(job: &Job<'_>, tally: &mut Tally) {
    let is_turned_off = job.view.variable("NCCL_MNNVL_ENABLE").and_then(integer) == Some(0);
    if is_turned_off || !job.gpus.iter().any(|gpu| has_rack_nvlink(*gpu)) {
        return;
    }
    let Some(devices) = &job.surroundings.devices else {
        return tally.skip(IMEX_CHANNELS, NO_PROCESS);
    };
    let mut channels: Vec<_> =
        devices.files.keys().filter(|path| path.starts_with(IMEX_CHANNELS)).cloned().collect();
    if channels.is_empty() {
        channels.push(format!("{IMEX_CHANNELS}/channel0"));
    }
    let barred = Barred::among(&channels, devices);
    if barred.missing.len() + barred.denied.len() < channels.len() {
        return tally.pass();
    }
    let to_make = format!(
        "sudo mkdir -p {IMEX_CHANNELS} && sudo mknod -m 666 {IMEX_CHANNELS}/channel0 c \
         \"$(awk '/nvidia-caps-imex-channels/ {{print $1}}' /proc/devices)\" 0  # shared by all users"
    );
    let to_be_given = Fix::shell(to_make)
        .run_flags(&format!("--device {}", channels[0]))
        .under(Enclosure::Apptainer, format!("apptainer exec --bind {IMEX_CHANNELS}"))
        .under(Enclosure::Slurm, "SwitchType=switch/nvidia_imex  # in slurm.conf")
        .under(
            Enclosure::Kubernetes,
            "resourceClaims: [{name: imex, resourceClaimTemplateName: NAME}]  # a ComputeDomain's channel",
        );
    // No file says whether the job's other nodes are in this rack.
    let message = format!("NVLink to other trays needs an IMEX channel: {}", barred.cause());
    job.find_across_nodes(tally, Severity::Warning, message, &barred.fix(to_be_given));
}

//! The process sees RDMA NICs in sysfs and can open none. NCCL then falls back to sockets, and
//! crawls with no error. A pod that was given only some of the host's NICs is normal.

use super::device_files::Barred;
use super::{Fix, Job, NO_PROCESS, Severity, Tally};
use crate::model::Enclosure;

pub(super) fn run(job: &Job<'_>, tally: &mut Tally) {
    let nics = job.rdma_nics();
    if nics.is_empty() {
        return;
    }
    let Some(devices) = &job.surroundings.devices else {
        return tally.skip("/dev/infiniband", NO_PROCESS);
    };
    let mut files: Vec<_> =
        nics.iter().filter_map(|nic| nic.device_node().map(String::from)).collect();
    if files.is_empty() {
        if devices.files.keys().any(|path| path.starts_with("/dev/infiniband/")) {
            return tally.skip(nics[0].label(), "its device file is unknown");
        }
        let message = "no RDMA NIC has a verbs device, so traffic falls back to TCP sockets".into();
        let fix = Fix::shell("sudo modprobe ib_uverbs  # on the host");
        return job.find_across_nodes(tally, Severity::Warning, message, &fix);
    }
    if files.iter().any(|path| devices.files.contains_key(path)) {
        files.retain(|path| devices.files.contains_key(path));
    }
    let barred = Barred::among(&files, devices);
    if barred.missing.len() + barred.denied.len() < files.len() {
        return tally.pass();
    }
    let mut to_be_given = barred
        .in_shell("sudo udevadm trigger  # or, in a sandbox, bind the host's /dev/infiniband")
        .run_flags("--device /dev/infiniband")
        .under(
            Enclosure::Kubernetes,
            "resources: {limits: {rdma/NAME: 1}}  # `kubectl describe node` lists the resource's name",
        );
    if !barred.missing.is_empty() {
        to_be_given =
            to_be_given.under(Enclosure::Apptainer, "apptainer exec --bind /dev/infiniband");
    }
    let message = format!(
        "no RDMA NIC can be used, so traffic falls back to TCP sockets: {}",
        barred.cause()
    );
    job.find_across_nodes(tally, Severity::Warning, message, &barred.fix(to_be_given));
}

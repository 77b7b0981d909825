//! The process sees RDMA NICs in sysfs and can open none. NCCL then falls back to sockets, and
//! crawls with no error. A pod that was given only some of the host's NICs is normal.

use super::device_files::Barred;
use super::{Fix, Job, NO_PROCESS, Severity, Tally};
use crate::model::{Basis, DeviceAccess, Enclosure, Nic, NicKind, join};

pub(super) fn run(job: &Job<'_>, tally: &mut Tally) {
    let nics = job.rdma_nics();
    if nics.is_empty() {
        return all_down(job, tally);
    }
    let Some(devices) = &job.surroundings.devices else {
        return tally.skip("/dev/infiniband", NO_PROCESS);
    };
    let files_of = |nics: &[Nic<'_>]| {
        Vec::from_iter(nics.iter().filter_map(|nic| nic.device_node().map(String::from)))
    };
    let files = files_of(&nics);
    if files.is_empty() {
        if devices.files.keys().any(|path| path.starts_with("/dev/infiniband/")) {
            return tally.skip(nics[0].label(), "its device file is unknown");
        }
        let message = "no RDMA NIC has a verbs device, so traffic falls back to TCP sockets".into();
        let fix = Fix::shell("sudo modprobe ib_uverbs  # on the host");
        return job.find_across_nodes(tally, Severity::Warning, message, &fix);
    }
    let fastest = files_of(&Job::fastest(&nics));
    let (barred, effect) = if let Some(barred) = all_barred(&files, devices) {
        (barred, "no RDMA NIC can be used, so traffic falls back to TCP sockets")
    } else if let Some(barred) = all_barred(&fastest, devices) {
        (barred, "only NICs of under half the best rate can be used")
    } else {
        return tally.pass();
    };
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
    let message = format!("{effect}: {}", barred.cause());
    job.find_across_nodes(tally, Severity::Warning, message, &barred.fix(to_be_given));
}

/// Why none of `files` can be opened, if that is so.
fn all_barred(files: &[String], devices: &DeviceAccess) -> Option<Barred> {
    let mut files = files.to_vec();
    if files.iter().any(|path| devices.files.contains_key(path)) {
        files.retain(|path| devices.files.contains_key(path));
    }
    let barred = Barred::among(&files, devices);
    (!files.is_empty() && barred.missing.len() + barred.denied.len() == files.len())
        .then_some(barred)
}

/// Many lone machines have an adapter with no cable, so one node hears nothing of it.
fn all_down(job: &Job<'_>, tally: &mut Tally) {
    let is_rdma = |nic: &Nic<'_>| nic.kind() == NicKind::Rdma && nic.basis() != Basis::Inferred;
    let has_only_rdma = job.topology.nics().all(|nic| is_rdma(&nic));
    let down = join(job.topology.nics().map(Nic::label), ", ");
    if job.nodes > 1
        && has_only_rdma
        && !down.is_empty()
        && !job.gpus.is_empty()
        && !job.has_rdma_off()
    {
        let message = format!("no port of {down} is active, so traffic falls back to TCP sockets");
        let fix = Fix::shell(
            "gputopo list  # for each port's state; mend its cable, switch or subnet manager",
        );
        job.find(tally, Severity::Warning, message, &fix);
    }
}

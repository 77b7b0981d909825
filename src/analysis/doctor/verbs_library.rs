//! libibverbs is not installed, or has no provider for these NICs. It then lists no device, and
//! NCCL falls back to sockets. Images for CUDA and Python often have neither.

use std::collections::BTreeSet;

use super::{Fix, Job, NO_PROCESS, Severity, Tally};
use crate::catalog::VERBS_PROVIDERS;
use crate::model::{Enclosure, Nic, join};

pub(super) fn run(job: &Job<'_>, tally: &mut Tally) {
    let mut nics = job.rdma_nics();
    if nics.is_empty() {
        return;
    }
    let verbs = &job.surroundings.verbs;
    let Some(has_library) = verbs.has_library else {
        return tally.skip("libibverbs", NO_PROCESS);
    };
    if !has_library {
        return find(job, tally, "libibverbs.so.1 is not installed");
    }
    let is_barred = |nic: &Nic<'_>| nic.device_node().is_some_and(|file| job.view.bars(file));
    if !nics.iter().all(is_barred) {
        nics.retain(|nic| !is_barred(nic));
    }
    let nics = Job::fastest(&nics);
    let wanted = BTreeSet::from_iter(nics.iter().filter_map(|nic| provider(*nic)));
    // A management NIC of another make needs none.
    if wanted.iter().any(|provider| verbs.providers.contains(*provider)) {
        return tally.pass();
    }
    match nics.iter().find(|nic| provider(**nic).is_none()) {
        Some(nic) => tally.skip(nic.label(), "its provider is unknown"),
        None => find(job, tally, &format!("libibverbs has no {} provider", join(wanted, " or "))),
    }
}

/// By its PCI driver, or else by the name that the kernel gave it.
fn provider(nic: Nic<'_>) -> Option<&'static str> {
    let driver = nic.function().and_then(|function| function.driver()).unwrap_or_default();
    let mut rows = VERBS_PROVIDERS.iter();
    let row =
        rows.find(|row| row.drivers.contains(&driver) || nic.label().starts_with(row.provider))?;
    Some(row.provider)
}

fn find(job: &Job<'_>, tally: &mut Tally, cause: &str) {
    const INSTALL: &str = "apt-get install -y libibverbs1 ibverbs-providers";
    const OTHERS: &str = "or dnf install libibverbs";
    let mut fix = Fix::shell(format!("sudo {INSTALL}  # {OTHERS}"));
    for container in Enclosure::ALL.iter().filter(|enclosure| enclosure.is_container()) {
        fix =
            fix.under(*container, format!("apt-get update && {INSTALL}  # in the image; {OTHERS}"));
    }
    let message = format!("{cause}, so traffic falls back to TCP sockets or to slower NICs");
    job.find_across_nodes(tally, Severity::Warning, message, &fix);
}

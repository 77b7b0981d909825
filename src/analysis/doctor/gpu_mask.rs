//! A mask hides every GPU. A runtime stops at the first item that names none, so a host's index in
//! a container that has only some GPUs is enough, and so is an empty value.

use std::collections::BTreeSet;

use super::{Fix, Job, Setting, Severity, Tally};
use crate::analysis::runtime;
use crate::model::{Enclosure, Error, Vendor, View};

pub(super) fn run(job: &Job<'_>, tally: &mut Tally) {
    let mut culprits = Vec::new();
    for vendor in BTreeSet::from_iter(job.cards().iter().map(|gpu| gpu.vendor())) {
        match culprit(job, vendor) {
            Ok(Some(name)) => culprits.push((vendor, name)),
            // A job needs only one vendor's GPUs.
            Ok(None) => return too_few(job, tally),
            Err(_) => return unresolved(job, vendor, tally),
        }
    }
    for (vendor, name) in culprits {
        let Some(mask) = Setting::of(job.view, name) else { continue };
        let message = format!("{mask} hides every {} GPU", vendor.brand());
        let in_slurm = format!("unset {name}  # if Slurm set it, ask for --gpus-per-node instead");
        job.find(
            tally,
            Severity::Error,
            message,
            &mask.removal().under(Enclosure::Slurm, in_slurm),
        );
    }
}

/// A launcher may show each rank its own GPUs, and some jobs mean their ranks to share.
fn too_few(job: &Job<'_>, tally: &mut Tally) {
    let (gpus, ranks) = (job.gpus.len(), job.local_ranks);
    if gpus < 2 || ranks <= gpus || ranks.saturating_mul(gpus) <= job.cards().len() {
        return job.pass_variables(tally);
    }
    let message = format!(
        "{ranks} ranks are on this node and see {gpus} GPUs, and NCCL allows no two on one"
    );
    let fix =
        Fix::shell(format!("torchrun --nproc-per-node={gpus}  # unless they are meant to share"));
    job.find(tally, Severity::Info, message, &fix);
}

fn unresolved(job: &Job<'_>, vendor: Vendor, tally: &mut Tally) {
    for mask in
        runtime::masks(job.view, vendor).into_iter().filter_map(|it| Setting::of(job.view, it))
    {
        let (mut items, mut seen) = (Vec::from_iter(mask.value.split(',')), BTreeSet::new());
        let count = items.len();
        items.retain(|item| seen.insert(item.trim()));
        if items.len() < count {
            let message = format!("{mask} names a GPU twice, and the runtime may then show none");
            return job.find(
                tally,
                Severity::Warning,
                message,
                &Fix::export(mask.name, items.join(",")),
            );
        }
    }
    tally.skip(vendor.brand(), "the files do not show what the mask names");
}

/// The first of the masks after which no GPU is left.
fn culprit(job: &Job<'_>, vendor: Vendor) -> Result<Option<&'static str>, Error> {
    let mut names = runtime::masks(job.view, vendor);
    names.retain(|name| job.view.variable(name).is_some());
    if names.is_empty() {
        return Ok(None);
    }
    let shows_none =
        |view: &View| Ok::<_, Error>(runtime::of_vendor(job.topology, view, vendor)?.is_empty());
    let mut view = job.view.clone();
    // With no GPU to open, the fault is one of access.
    if !shows_none(&view)? || shows_none(&view.without_variables())? {
        return Ok(None);
    }
    while let [_, .., last] = names[..] {
        // HIP would take CUDA's mask in place of its own.
        view = view.without_variable(last).without_variable(crate::catalog::CUDA_MASK);
        if !shows_none(&view)? {
            break;
        }
        names.pop();
    }
    Ok(names.pop())
}

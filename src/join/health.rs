//! The config space, conditions and logged faults in saved output, joined to what the files show.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::readings::{replace, reports};
use crate::catalog::Monitor;
use crate::collect::{Account, Evidence};
use crate::model::{
    Gpu, GpuHealth, GpuLabel, GpuState, Health, ImportKind, Recovery, Topology, Unlisted, WallClock,
};

/// One output's word on one GPU.
struct Sample<'a> {
    time: Option<WallClock>,
    health: &'a GpuHealth,
}

pub(crate) fn add(health: &mut Health, topology: &Topology, listed: &Evidence) {
    let mut samples = BTreeMap::<GpuLabel, Vec<Sample<'_>>>::new();
    for account in &listed.accounts {
        for report in &account.functions {
            let address = report.record.address;
            health.unassigned_bars.extend(report.has_unassigned_bar.then_some(address));
            let Some(theirs) = report.config.filter(|_| topology.function(address).is_some())
            else {
                continue;
            };
            let ours = &mut health.functions.entry(address).or_default().config;
            // Without root, only the first bytes of the file can be read.
            if !ours.is_ok_and(|ours| {
                !ours.responds || ours.acs_redirects.is_some() || !theirs.responds
            }) {
                *ours = Ok(theirs);
            }
        }
        for (gpu, report) in reports(topology, listed, account) {
            if let Some(theirs) = &report.health {
                samples
                    .entry(gpu.label())
                    .or_default()
                    .push(Sample { time: account.time, health: theirs });
            }
        }
        if let Some(reason) = super::numbered::shortfall(topology, listed, account) {
            super::numbered::mark_partial(&mut health.inputs, account, &reason);
        }
        health.tool_failures.extend(account.tool_failures.iter().cloned());
    }
    for (label, samples) in samples {
        merge(health.gpus.entry(label).or_default(), &samples);
    }
    for gpu in topology.gpus() {
        health.unlisted.extend(why_unlisted(gpu, listed).map(|why| (gpu.label(), why)));
    }
    let has = |kind| listed.accounts.iter().any(|account| is_of_kind(account, kind));
    health.has_asked_tool = !health.tool_failures.is_empty()
        || listed.accounts.iter().any(|account| account.is_own_run)
        || [ImportKind::Query, ImportKind::Topo, ImportKind::Nvlink].into_iter().all(has);
    super::log::add(health, &listed.accounts);
}

fn is_of_kind(account: &Account, kind: ImportKind) -> bool {
    account.import.as_ref().is_some_and(|import| import.kind == kind)
}

fn is_later(time: Option<WallClock>, than: Option<WallClock>) -> bool {
    time.zip(than).is_some_and(|(time, than)| time > than)
}

/// `None` unless output that lists every GPU that its tool could reach lacks this one.
fn why_unlisted(gpu: Gpu<'_>, listed: &Evidence) -> Option<Unlisted> {
    let address = gpu
        .address()
        .filter(|_| gpu.vendor().has_monitor(Monitor::NvidiaSmi) && gpu.may_be_usable())?;
    let queries =
        || listed.accounts.iter().filter(|account| is_of_kind(account, ImportKind::Query));
    let names =
        |account: &Account| account.gpus.iter().any(|own| own.record.address == Some(address));
    let is_whole = |account: &Account| {
        account
            .expected_gpus
            .as_ref()
            .is_some_and(|stated| stated.gpu_count == Some(account.gpus.len()))
    };
    let (files, node) = (&listed.device_files, gpu.device_nodes().next());
    let why = |account: &Account| {
        let is_unconfined = node.is_some_and(|node| files.permitted.get(node) == Some(&true))
            || listed.accounts.iter().any(|other| {
                is_of_kind(other, ImportKind::Topo) && other.gpus.len() > account.gpus.len()
            });
        if node.is_some_and(|node| files.bars(node)) {
            Some(Unlisted::Barred)
        } else if account.is_own_run && is_unconfined && gpu.state() == Some(GpuState::Ready) {
            Some(Unlisted::Unreached)
        } else {
            // Another job's output may show the rest.
            let is_shown =
                queries().any(|other| names(other) && !is_later(account.time, other.time));
            (!is_shown).then_some(Unlisted::Unexplained)
        }
    };
    queries().filter(|account| is_whole(account) && !names(account)).filter_map(why).max()
}

/// The latest value of a field. Where the times cannot tell, the one that `badness` ranks highest.
fn latest<T: Clone, Rank: Ord>(
    samples: &[Sample<'_>],
    field: impl Fn(&GpuHealth) -> Option<T>,
    badness: impl Fn(&T) -> Rank,
) -> Option<T> {
    let stated = || samples.iter().filter_map(|sample| Some((sample.time, field(sample.health)?)));
    let last = stated().filter_map(|(time, _)| time).max();
    stated().filter(|(time, _)| !is_later(last, *time)).map(|(_, value)| value).max_by_key(badness)
}

fn merge(ours: &mut GpuHealth, samples: &[Sample<'_>]) {
    macro_rules! take {
        ($($field:ident),+: $badness:expr) => {
            $(replace(&mut ours.$field, latest(samples, |health| health.$field.clone(), $badness));)+
        };
    }
    take!(uncorrectable_errors, deferred_errors, retired_pages, remapped_rows: |count| *count);
    take!(link_failures, link_retries: |count| *count);
    take!(failed_repairs, pending_repairs: |repairs| repairs.len());
    // Of two requests, the longer asks for more, as `Drain and Reset` does.
    take!(recovery: |recovery| match recovery {
        Recovery::NotNeeded => None,
        Recovery::Needed(action) => Some(action.len()),
    });
    take!(sensors: Clone::clone);
    take!(fabric: |fabric| (&*fabric.state != "Not Supported", !fabric.is_sound()));
    take!(throttle: |reasons| reasons.iter().filter(|reason| reason.is_fault()).count());
    take!(has_ecc_on: |is_on| !*is_on);
    take!(power_limit: |cap| Reverse(*cap));
    // A link's speed means something only beside the load of the same moment.
    let slot = latest(
        samples,
        |health| Some((health.slot?, health.busy_percent)),
        |((link, best), load)| (Reverse(link.width), load.filter(|_| link.speed < best.speed)),
    );
    if let Some((slot, load)) = slot {
        (ours.slot, ours.busy_percent) = (Some(slot), load);
    }
    ours.omits_links = samples.iter().any(|sample| sample.health.omits_links);
}

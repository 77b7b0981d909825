//! GPUs that saved output knows by number, and not by address.

use std::collections::BTreeSet;

use super::identify::Numbering;
use super::{Draft, fabric, gpus};
use crate::catalog::{self, Nvlink};
use crate::collect::{Account, Coverage, Evidence};
use crate::model::{Error, Fact, GpuLabel, GpuRecord, Input, Topology, Vendor, Warning, limits};

/// Where no source has shown the whole machine, makes sure that there is a GPU for each number.
pub(super) fn add_gpus(draft: &mut Draft, accounts: &[Account]) -> Result<(), Error> {
    if draft.gpus_settled {
        return Ok(());
    }
    let mut numbers = BTreeSet::new();
    let mut vendor = None;
    for report in accounts.iter().flat_map(|account| &account.gpus) {
        let Some(index) = report.index else { continue };
        let number = usize::from(index.get());
        numbers.insert(number);
        if numbers.last() == Some(&number) {
            vendor = Some(report.record.vendor);
        }
    }
    let (Some(highest), Some(vendor)) = (numbers.last(), vendor) else { return Ok(()) };
    let count = highest + 1;
    limits::GPUS.check(count)?;

    let gpus = &mut draft.records.gpus;
    let gaps = count - numbers.len();
    if !gpus.is_empty() && gpus.len() >= gaps && gpus.iter().all(|gpu| is_lost(gpu, accounts)) {
        *gpus = with_lost_in_gaps(std::mem::take(gpus), &numbers, count, vendor);
    }
    if (1..count).contains(&gpus.len()) && !addressed_are_first(accounts) {
        return Err(Error::incomplete(
            "the saved -q output covers only some GPUs, and does not say which; give the machine \
             with --from, and this with --with",
        ));
    }
    if gpus.len() < count {
        gpus.resize(count, GpuRecord::new(vendor, None));
    }
    Ok(())
}

fn is_lost(gpu: &GpuRecord, accounts: &[Account]) -> bool {
    let Some(address) = gpu.address else { return false };
    accounts.iter().any(|account| account.unresponsive.contains(&address))
}

/// A lost GPU has an address and no heading, so it belongs where the numbers have a gap.
fn with_lost_in_gaps(
    lost: Vec<GpuRecord>,
    numbers: &BTreeSet<usize>,
    count: usize,
    vendor: Vendor,
) -> Vec<GpuRecord> {
    let mut lost = lost.into_iter();
    let mut gpus = Vec::new();
    for number in 0..count {
        let own = if numbers.contains(&number) { None } else { lost.next() };
        gpus.push(own.unwrap_or_else(|| GpuRecord::new(vendor, None)));
    }
    gpus.extend(lost);
    gpus
}

/// Whether the GPUs that have addresses are known to be numbers 0, 1 and so on.
fn addressed_are_first(accounts: &[Account]) -> bool {
    let mut addressed = accounts
        .iter()
        .filter(|account| account.coverage == Coverage::Addressed && !account.gpus.is_empty());
    addressed
        .all(|account| account.expected_gpus.as_ref().is_some_and(|stated| stated.shows_first_gpus))
}

/// Adds the facts of an account that names its GPUs by number. `labels` says which each is.
pub(super) fn add_facts(
    draft: &mut Draft,
    account: &Account,
    labels: &[Option<GpuLabel>],
) -> Result<(), Error> {
    for (report, label) in account.gpus.iter().zip(labels) {
        let Some(label) = *label else { continue };
        let mut theirs = report.record.clone();
        // Where PCI lists the GPU, a tool only repeats what the kernel told it.
        if draft.functions_settled
            && let Some(address) = draft.records.gpus[label.position()].address
            && draft.records.function(address).is_some()
        {
            theirs.numa_node = Fact::default();
            theirs.cpus = Fact::default();
        }
        // Unless the board tells how many links are left out, the listed ones would pass for all.
        if !report.whole
            && (theirs.stated_wires.as_ref().is_some_and(Vec::is_empty)
                || !matches!(
                    catalog::nvlink(&draft.records.gpus[label.position()]),
                    Nvlink::Fixed(..)
                ))
        {
            theirs.stated_wires = None;
        }
        gpus::merge(&mut draft.records, account, label, theirs)?;
    }
    Ok(())
}

/// Output that is cut between two GPUs looks whole, and only the machine shows that it is not.
/// Returns why `account` is partial, if that is so.
pub(super) fn shortfall(
    topology: &Topology,
    listed: &Evidence,
    account: &Account,
) -> Option<String> {
    if account.coverage != Coverage::SomeNumbered || account.expected_gpus.is_none() {
        return None;
    }
    let shown = account.gpus.len();
    // In a job or a container, the tool's other output has as few.
    let sees_no_more = |other: &Account| match &other.expected_gpus {
        Some(stated) => stated.gpu_count == Some(shown),
        None => other.coverage == Coverage::AllNumbered && other.gpus.len() == shown,
    };
    if listed.accounts.iter().any(sees_no_more) {
        return None;
    }
    let records = topology.records();
    let numbering = Numbering::new(records, &listed.accounts, &listed.device_files);
    let labels = numbering.gpus(records, account).ok()?;
    let record = |label: &GpuLabel| &records.gpus[label.position()];
    // A GPU of another model may have no NVLink, and then nothing is printed of it.
    let is_alike = |gpu: &GpuRecord| {
        labels.iter().flatten().map(record).any(|own| {
            own.device_id.value() == gpu.device_id.value()
                && (gpu.model.text().is_none() || own.model.text() == gpu.model.text())
        })
    };
    let mut missing = numbering.order(records, account);
    missing.retain(|label| {
        !labels.contains(&Some(*label)) && record(label).may_be_usable() && is_alike(record(label))
    });
    (!missing.is_empty()).then(|| format!("it shows {shown} of {} GPUs", shown + missing.len()))
}

/// Marks the input that `account` came from. An account does not know its file, so where several
/// could be it, it is listed by itself.
pub(super) fn mark_partial(inputs: &mut Vec<Input>, account: &Account, reason: &str) {
    let Some(import) = &account.import else { return };
    let kind = import.kind.to_string();
    let mut fitting: Vec<_> =
        inputs.iter_mut().filter(|input| input.kind() == Some(&kind)).collect();
    if let [only] = &mut fitting[..] {
        return only.mark_partial(reason);
    }
    let mut input = Input::read(kind);
    input.mark_partial(reason);
    inputs.push(input);
}

/// Warns where an account that should describe every GPU falls short.
pub(super) fn check_promise(
    draft: &mut Draft,
    account: &Account,
    labels: &[Option<GpuLabel>],
    visible: usize,
) {
    let Some(stated) = &account.expected_gpus else { return };
    let mut covered = 0;
    for (report, label) in account.gpus.iter().zip(labels) {
        let Some(label) = label else { continue };
        let lacks_wires = report.record.stated_wires.is_some()
            && fabric::unlisted_wires(&draft.records.gpus[label.position()]) > 0;
        covered += usize::from(report.whole && !lacks_wires);
    }
    let expected = visible.max(stated.gpu_count.unwrap_or(0));
    if covered < expected {
        draft.warn(Warning::incomplete(format_args!(
            "{} {covered} of {expected} GPUs",
            stated.shortfall
        )));
    }
}

//! What saved output says of GPUs that it knows by number, or pairs in a table.

use std::borrow::Cow;
use std::collections::BTreeSet;

use super::identify::Numbering;
use super::mismatch::Refusal;
use super::readings::latest::{Sample, Samples};
use super::{fabric, gpus, pairs};
use crate::catalog::{self, Nvlink};
use crate::evidence::{Account, Coverage, Evidence, GpuReport};
use crate::model::{
    Basis, ByAddress, DeviceFiles, Error, Fact, FunctionRecord, GpuLabel, GpuRecord, NicRecord,
    Remedy, StatedPairs, Vendor, Warning, limits,
};

/// `evidence`, less the GPUs of a `rocminfo` that shows fewer than another tool numbers, where
/// nothing says which they are. It obeys the job's masks and shows no health, so little is lost.
pub(super) fn without_unplaced_agents(mut evidence: Cow<'_, Evidence>) -> Cow<'_, Evidence> {
    let accounts = &evidence.accounts;
    let reports = || accounts.iter().flat_map(|account| &account.gpus);
    let is_agent = |report: &GpuReport| report.lacks_domain;
    let agents =
        BTreeSet::from_iter(reports().filter(|it| is_agent(it)).map(|it| it.record.address));
    let vendor = reports().find(|it| is_agent(it)).map(|it| it.record.vendor);
    let others = || reports().filter(|it| Some(it.record.vendor) == vendor && !is_agent(it));
    let count = others().filter_map(|it| Some(usize::from(it.index?.get()) + 1)).max().unwrap_or(0);
    let has_addresses = evidence.dump.is_some()
        || accounts.iter().any(|account| !account.functions.is_empty())
        || others().any(|report| report.record.address.is_some());
    if has_addresses || !(1..count).contains(&agents.len()) {
        return evidence;
    }
    let warning = Warning::incomplete(format!(
        "rocminfo shows {} of {count} GPUs and does not say which, so it is left out",
        agents.len()
    ));
    for account in &mut evidence.to_mut().accounts {
        if account.gpus.iter().any(is_agent) {
            account.gpus.clear();
            account.warnings.push(warning.clone());
        }
    }
    evidence
}

/// `gpus`, with one of no known address for each number that they do not reach.
pub(super) fn with_one_for_each_number(
    mut gpus: Vec<GpuRecord>,
    accounts: &[&Account],
) -> Result<Vec<GpuRecord>, Error> {
    let numbered =
        accounts.iter().flat_map(|account| &account.gpus).filter(|it| it.index.is_some());
    // Each vendor's tool numbers its own GPUs from 0.
    for vendor in BTreeSet::from_iter(numbered.map(|report| report.record.vendor)) {
        let is_own = |account: &&Account| account.gpus.iter().any(|it| it.record.vendor == vendor);
        let own_accounts: Vec<_> = accounts.iter().copied().filter(is_own).collect();
        let own: Vec<_> = gpus.iter().filter(|gpu| gpu.vendor == vendor).cloned().collect();
        let known = own.len();
        let own = of_one_vendor(own, vendor, &own_accounts, accounts)?;
        if own.len() > known {
            gpus.retain(|gpu| gpu.vendor != vendor);
            gpus.extend(own);
        }
    }
    Ok(in_address_order(gpus))
}

/// One with no address stays before the next of its vendor that has one, so it keeps its number.
fn in_address_order(gpus: Vec<GpuRecord>) -> Vec<GpuRecord> {
    let mut places: Vec<_> = (0..gpus.len()).collect();
    places.sort_by_cached_key(|&at| {
        let alike = gpus[at..].iter().filter(|gpu| gpu.vendor == gpus[at].vendor);
        let address = alike.filter_map(|gpu| gpu.address).next();
        (address.is_none(), address)
    });
    places.into_iter().map(|at| gpus[at].clone()).collect()
}

fn of_one_vendor(
    mut gpus: Vec<GpuRecord>,
    vendor: Vendor,
    own_accounts: &[&Account],
    accounts: &[&Account],
) -> Result<Vec<GpuRecord>, Error> {
    let mut numbers = BTreeSet::new();
    for report in own_accounts.iter().flat_map(|account| &account.gpus) {
        numbers.extend(report.index.map(|index| usize::from(index.get())));
    }
    let Some(highest) = numbers.last() else { return Ok(gpus) };
    let count = highest + 1;
    limits::GPUS.check(count)?;

    let gaps = count - numbers.len();
    if !gpus.is_empty() && gpus.len() >= gaps && gpus.iter().all(|gpu| is_lost(gpu, accounts)) {
        gpus = with_lost_in_gaps(gpus, &numbers, count, vendor);
    }
    if (1..count).contains(&gpus.len()) && !addressed_are_first(own_accounts) {
        return Err(Error::incomplete(
            "the saved output with addresses covers only some GPUs, and does not say which; give it beside \
             the machine",
        )
        .remedied_by(Remedy::ImportIntoMachine));
    }
    if gpus.len() < count {
        gpus.resize(count, GpuRecord::new(vendor, None));
    }
    Ok(gpus)
}

fn is_lost(gpu: &GpuRecord, accounts: &[&Account]) -> bool {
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
fn addressed_are_first(accounts: &[&Account]) -> bool {
    let mut addressed = accounts
        .iter()
        .filter(|account| account.coverage == Coverage::Addressed && !account.gpus.is_empty());
    addressed
        .all(|account| account.expected_gpus.as_ref().is_some_and(|stated| stated.shows_first_gpus))
}

/// What the earlier stages have settled.
pub(super) struct Known<'a> {
    pub functions: &'a [FunctionRecord],
    pub nics: &'a [NicRecord],
    pub files: &'a DeviceFiles,
    pub bus_is_whole: bool,
}

pub(super) struct Described {
    pub gpus: Vec<GpuRecord>,
    pub stated_pairs: StatedPairs,
}

/// Adds what each saved output says, now that every GPU has its label.
pub(super) fn describe(
    gpus: Vec<GpuRecord>,
    stated_pairs: StatedPairs,
    accounts: &[&Account],
    known: &Known<'_>,
    warnings: &mut Vec<Warning>,
) -> Result<Described, Error> {
    let numbering = Numbering::new(&gpus, accounts, known.files);
    let mut mig: Vec<Samples<'_, GpuRecord>> = gpus.iter().map(|_| Samples::default()).collect();
    let mut described = Described { gpus, stated_pairs };
    let saved: Vec<_> =
        accounts.iter().filter(|account| account.basis != Basis::Observed).collect();
    for account in saved.iter().filter(|account| account.coverage != Coverage::Logged) {
        let added = numbering.labels(&described.gpus, account).and_then(|labels| {
            described.add_facts(account, &labels, known)?;
            for (report, label) in account.gpus.iter().zip(&labels) {
                let Some(label) = label else { continue };
                mig[label.position()].push(Sample::saved(account, &report.record));
            }
            let visible = numbering.order(&described.gpus, account).len();
            warnings.extend(shortfall(
                &described.gpus,
                account,
                &labels,
                visible,
                saved.len() == 1,
            ));
            pairs::add(&mut described, account, &labels, known)
        });
        if let Err(refusal) = added {
            warnings.push(refusal.into_warning(account, account.bundle.is_some())?);
        }
    }
    for (gpu, mut samples) in described.gpus.iter_mut().zip(mig) {
        // MIG mode is switched while a machine runs, so it is a reading. With no instance it is a fault.
        let is_unusable = |stated: &GpuRecord| {
            stated.mig_mode.value() == Some(true) && stated.has_mig_devices.value() == Some(false)
        };
        if let Some(last) = samples.latest_where(|stated| stated.mig_mode.is_known(), is_unusable) {
            (gpu.mig_mode, gpu.has_mig_devices) = (last.mig_mode, last.has_mig_devices);
        }
    }
    Ok(described)
}

impl Described {
    /// `labels` says which GPU each of the account's is.
    fn add_facts(
        &mut self,
        account: &Account,
        labels: &[Option<GpuLabel>],
        known: &Known<'_>,
    ) -> Result<(), Refusal> {
        // The list of GPUs has the facts of those that are named by address.
        if account.coverage <= Coverage::Addressed {
            return Ok(());
        }
        for (report, label) in account.gpus.iter().zip(labels) {
            let Some(label) = *label else { continue };
            let ours = &mut self.gpus[label.position()];
            let theirs = credible_part(report, ours, known);
            gpus::merge(ours, label, account, theirs)?;
        }
        Ok(())
    }
}

fn credible_part(report: &GpuReport, ours: &GpuRecord, known: &Known<'_>) -> GpuRecord {
    let mut theirs = report.record.clone();
    // Where PCI lists the GPU, a tool only repeats what the kernel told it.
    if known.bus_is_whole
        && ours.address.is_some_and(|address| known.functions.at(address).is_some())
    {
        theirs.numa_node = Fact::default();
        theirs.cpus = Fact::default();
    }
    // Unless the board tells how many links are left out, the listed ones would pass for all.
    let shows_what_is_left_out = matches!(catalog::nvlink(ours), Nvlink::Fixed(..))
        && !theirs.stated_wires.as_ref().is_some_and(Vec::is_empty);
    if !report.whole && !shows_what_is_left_out {
        theirs.stated_wires = None;
    }
    theirs
}

/// The warning for an account that should describe all `visible` GPUs, and does not.
fn shortfall(
    gpus: &[GpuRecord],
    account: &Account,
    labels: &[Option<GpuLabel>],
    visible: usize,
    is_only_output: bool,
) -> Option<Warning> {
    let stated = account
        .expected_gpus
        .as_ref()
        .filter(|stated| is_only_output || !stated.only_names_them)?;
    let mut covered = 0;
    for (report, label) in account.gpus.iter().zip(labels) {
        let Some(label) = label else { continue };
        let lacks_wires = report.record.stated_wires.is_some()
            && fabric::unlisted_wires(&gpus[label.position()]) > 0;
        covered += usize::from(report.whole && !lacks_wires);
    }
    let expected = visible.max(stated.gpu_count.unwrap_or(0));
    let message = format!("{} {covered} of {expected} GPUs", stated.shortfall);
    (covered < expected).then(|| Warning::incomplete(message))
}

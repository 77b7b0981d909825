//! Which of the machine's GPUs a report means, and whether it is of this machine at all.

use super::mismatch;
use crate::catalog;
use crate::collect::{Account, Coverage, GpuReport};
use crate::model::{DeviceFiles, Error, GpuLabel, GpuRecord, GpuState, Records, Vendor};

/// The lists of GPUs that a tool may have seen, likeliest first. It numbers them in address order.
pub(super) struct Numbering(Vec<Vec<GpuLabel>>);

impl Numbering {
    pub fn new(records: &Records, accounts: &[Account], files: &DeviceFiles) -> Self {
        let those = |keep: &dyn Fn(&GpuRecord) -> bool| -> Vec<GpuLabel> {
            let positions =
                (0..records.gpus.len()).filter(|position| keep(&records.gpus[*position]));
            positions.map(GpuLabel::at).collect()
        };
        let is_barred =
            |gpu: &GpuRecord| gpu.device_nodes.first().is_some_and(|node| files.bars(node));
        let mut lists = vec![
            // A lost GPU keeps its number, and may have been sound when the output was saved.
            those(&|gpu| gpu.may_be_usable() || gpu.state == Some(GpuState::Lost)),
            those(&|gpu| gpu.may_be_usable()),
            // Inside a job, a tool sees only the job's GPUs.
            those(&|gpu| gpu.may_be_usable() && !is_barred(gpu)),
        ];
        // Other output from that job may name them.
        for account in accounts.iter().filter(|account| account.promise.is_some()) {
            let names = |gpu: &GpuRecord, report: &GpuReport| {
                gpu.address.is_some() && gpu.address == report.record.address
                    || gpu.uuid.get().is_some() && gpu.uuid.get() == report.record.uuid.get()
            };
            let says_all = account
                .promise
                .as_ref()
                .and_then(|promise| promise.gpu_count)
                .is_none_or(|count| count == account.gpus.len());
            if says_all {
                lists.push(those(&|gpu| account.gpus.iter().any(|report| names(gpu, report))));
            }
        }
        Self(lists)
    }

    /// The GPUs that the account's tool numbered: the first list that is as long as its own.
    pub fn order(&self, records: &Records, account: &Account) -> Vec<GpuLabel> {
        let vendor = account.gpus.first().map(|report| report.record.vendor);
        let of_vendor = |list: &Vec<GpuLabel>| -> Vec<GpuLabel> {
            list.iter()
                .copied()
                .filter(|label| Some(records.gpus[label.position()].vendor) == vendor)
                .collect()
        };
        let lists: Vec<_> = self.0.iter().map(of_vendor).collect();
        let plausible = match account.coverage {
            Coverage::AllNumbered => &lists[..],
            // With no count of its own, it saw what this process sees.
            Coverage::Mentioned if lists[2].len() < lists[1].len() => return lists[2].clone(),
            Coverage::Mentioned => &[],
            // A list that an account made itself says nothing of whether it is whole.
            _ => &lists[..3],
        };
        let highest = account
            .gpus
            .iter()
            .filter_map(|report| report.index)
            .max()
            .map_or(0, |index| usize::from(index.get()));
        plausible
            .iter()
            .find(|list| list.len() == account.gpus.len() && list.len() > highest)
            .unwrap_or(&lists[0])
            .clone()
    }

    /// One entry for each of the account's GPUs; `None` where there is no telling which it is.
    pub fn gpus(
        &self,
        records: &Records,
        account: &Account,
    ) -> Result<Vec<Option<GpuLabel>>, Error> {
        if let Some(first) = account.gpus.first() {
            require_vendor(records, account, first.record.vendor)?;
        }
        let order = self.order(records, account);
        if account.coverage == Coverage::AllNumbered && account.gpus.len() != order.len() {
            // ROCm's tools number partitions, in an order that they do not state.
            if order
                .iter()
                .map(|label| records.gpus[label.position()].partitions.len())
                .sum::<usize>()
                == account.gpus.len()
            {
                return Ok(vec![None; account.gpus.len()]);
            }
            return Err(mismatch(
                account,
                format_args!(
                    "the matrix has {} GPUs, and the machine {}",
                    account.gpus.len(),
                    order.len()
                ),
            ));
        }
        account.gpus.iter().map(|report| gpu(records, account, report, &order)).collect()
    }
}

fn gpu(
    records: &Records,
    account: &Account,
    report: &GpuReport,
    order: &[GpuLabel],
) -> Result<Option<GpuLabel>, Error> {
    if let Some(address) = report.record.address {
        return Ok(records.gpu_at(with_domain(records, report).unwrap_or(address)));
    }
    let uuid = report.record.uuid.value();
    if uuid.is_some()
        && let Some(position) = records.gpus.iter().position(|gpu| gpu.uuid.value() == uuid)
    {
        return Ok(Some(GpuLabel::at(position)));
    }
    let Some(index) = report.index else { return Ok(None) };
    let by_index = order.get(usize::from(index.get())).copied();
    if account.coverage != Coverage::SomeNumbered {
        let beyond = || {
            mismatch(
                account,
                format_args!("it names GPU {index}, and the machine has {}", order.len()),
            )
        };
        return by_index.map(Some).ok_or_else(beyond);
    }
    // An index means the same to both only when both see the same GPUs.
    let same_gpus =
        account.gpus.len() == order.len() || records.gpus.iter().any(|gpu| gpu.address.is_none());
    if same_gpus && by_index.is_some() {
        return Ok(by_index);
    }
    let mut alike = records.gpus.iter().filter(|gpu| gpu.vendor == report.record.vendor);
    match uuid {
        Some(uuid) if alike.all(|gpu| gpu.uuid.get().is_some()) => {
            Err(mismatch(account, format_args!("it has no GPU with UUID {uuid}")))
        }
        _ => Ok(None),
    }
}

/// The address of the one known GPU that a report without a domain can mean.
pub(super) fn with_domain(records: &Records, report: &GpuReport) -> Option<crate::PciAddress> {
    let stated = report.record.address.filter(|_| report.lacks_domain)?;
    let mut fitting = records
        .gpus
        .iter()
        .filter_map(|gpu| gpu.address)
        .filter(|address| address.with_domain(0) == stated);
    fitting.next().filter(|_| fitting.next().is_none())
}

pub(super) fn require_vendor(
    records: &Records,
    account: &Account,
    vendor: Vendor,
) -> Result<(), Error> {
    if records.gpus.iter().any(|gpu| gpu.vendor == vendor) {
        return Ok(());
    }
    Err(mismatch(account, format_args!("it has no {} GPU", vendor.brand())))
}

/// Refuses `theirs` unless it can describe the GPU that `ours` does.
pub(super) fn require_same_gpu(
    account: &Account,
    label: GpuLabel,
    ours: &GpuRecord,
    theirs: &GpuRecord,
) -> Result<(), Error> {
    fn difference<T: PartialEq + std::fmt::Display>(
        ours: Option<T>,
        theirs: Option<T>,
    ) -> Option<String> {
        let (ours, theirs) = ours.zip(theirs)?;
        (ours != theirs).then(|| format!("{ours}, not {theirs}"))
    }
    let their_arch =
        theirs.model.text().and_then(|name| catalog::arch_of_name(theirs.vendor, name));
    let found = difference(ours.device_id, theirs.device_id)
        .map(|ids| format!("device {ids}"))
        .or(difference(ours.uuid.value(), theirs.uuid.value()))
        .or(difference(ours.arch.value(), their_arch));
    match found {
        Some(difference) => Err(mismatch(account, format_args!("{label} is {difference}"))),
        None => Ok(()),
    }
}

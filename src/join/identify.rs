//! Which of the machine's GPUs a report means, and whether it is of this machine at all.

use super::mismatch;
use crate::catalog;
use crate::collect::{Account, Coverage, GpuReport};
use crate::model::{
    DeviceFiles, Error, GpuLabel, GpuRecord, GpuState, PciAddress, Records, Vendor,
};

/// The lists of GPUs that a tool may have seen. It numbers them in address order.
pub(super) struct Numbering {
    /// A lost GPU keeps its number, and may have been sound when the output was saved.
    with_lost: Vec<GpuLabel>,
    usable: Vec<GpuLabel>,
    /// Inside a job, a tool sees only the job's GPUs.
    of_this_job: Vec<GpuLabel>,
    /// Other output from a job may name its GPUs.
    named_by_output: Vec<Vec<GpuLabel>>,
}

fn labels_of(records: &Records, keep: impl Fn(&GpuRecord) -> bool) -> Vec<GpuLabel> {
    let mut labels = Vec::new();
    for (position, gpu) in records.gpus.iter().enumerate() {
        if keep(gpu) {
            labels.push(GpuLabel::at(position));
        }
    }
    labels
}

fn names(report: &GpuReport, gpu: &GpuRecord) -> bool {
    let by_address = gpu.address.is_some() && gpu.address == report.record.address;
    let by_uuid = gpu.uuid.get().is_some() && gpu.uuid.get() == report.record.uuid.get();
    by_address || by_uuid
}

impl Numbering {
    pub fn new(records: &Records, accounts: &[Account], files: &DeviceFiles) -> Self {
        let mut named_by_output = Vec::new();
        for account in accounts {
            let Some(stated) = &account.expected_gpus else { continue };
            // Output that was cut short names only some of the GPUs that its tool saw.
            if stated.gpu_count.is_none_or(|count| count == account.gpus.len()) {
                named_by_output.push(labels_of(records, |gpu| {
                    account.gpus.iter().any(|report| names(report, gpu))
                }));
            }
        }
        let is_barred =
            |gpu: &GpuRecord| gpu.device_nodes.first().is_some_and(|node| files.bars(node));
        Self {
            with_lost: labels_of(records, |gpu| {
                gpu.may_be_usable() || gpu.state.value() == Some(GpuState::Lost)
            }),
            usable: labels_of(records, GpuRecord::may_be_usable),
            of_this_job: labels_of(records, |gpu| gpu.may_be_usable() && !is_barred(gpu)),
            named_by_output,
        }
    }

    /// The GPUs that the account's tool numbered: the likeliest list that is as long as its own.
    pub fn order(&self, records: &Records, account: &Account) -> Vec<GpuLabel> {
        let vendor = account.gpus.first().map(|report| report.record.vendor);
        let of_vendor = |list: &[GpuLabel]| {
            let mut list = list.to_vec();
            list.retain(|label| Some(records.gpus[label.position()].vendor) == vendor);
            list
        };
        if account.coverage == Coverage::Mentioned {
            // With no count of its own, it saw what this process sees.
            let of_this_job = of_vendor(&self.of_this_job);
            let is_confined = of_this_job.len() < of_vendor(&self.usable).len();
            return if is_confined { of_this_job } else { of_vendor(&self.with_lost) };
        }

        let mut candidates = vec![&self.with_lost, &self.usable, &self.of_this_job];
        // For any other account, a list that it made itself would prove nothing.
        if account.coverage == Coverage::AllNumbered {
            candidates.extend(&self.named_by_output);
        }
        let highest = account.gpus.iter().filter_map(|report| report.index).max();
        let highest = highest.map_or(0, |index| usize::from(index.get()));
        for candidate in candidates {
            let list = of_vendor(candidate);
            if list.len() == account.gpus.len() && highest < list.len() {
                return list;
            }
        }
        of_vendor(&self.with_lost)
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
            let partitions: usize =
                order.iter().map(|label| records.gpus[label.position()].partitions.len()).sum();
            if partitions == account.gpus.len() {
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
        if by_index.is_none() {
            let reason = format!("it names GPU {index}, and the machine has {}", order.len());
            return Err(mismatch(account, reason));
        }
        return Ok(by_index);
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
pub(super) fn with_domain(records: &Records, report: &GpuReport) -> Option<PciAddress> {
    let stated = report.record.address.filter(|_| report.lacks_domain)?;
    let mut fitting: Vec<_> = records.gpus.iter().filter_map(|gpu| gpu.address).collect();
    fitting.retain(|address| address.with_domain(0) == stated);
    match fitting[..] {
        [only] => Some(only),
        _ => None,
    }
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
    let found = difference(ours.device_id.value(), theirs.device_id.value())
        .map(|ids| format!("device {ids}"))
        .or(difference(ours.uuid.value(), theirs.uuid.value()))
        .or(difference(ours.arch.value(), their_arch));
    match found {
        Some(difference) => Err(mismatch(account, format_args!("{label} is {difference}"))),
        None => Ok(()),
    }
}

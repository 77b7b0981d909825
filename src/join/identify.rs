//! Which of the machine's GPUs a report means, and whether it is of this machine at all.

use super::mismatch::{Refusal, mismatch};
use crate::catalog;
use crate::evidence::{Account, Coverage, GpuReport};
use crate::model::{DeviceFiles, GpuLabel, GpuRecord, GpuState, PciAddress, Vendor, gpu_at};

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

fn labels_of(gpus: &[GpuRecord], keep: impl Fn(&GpuRecord) -> bool) -> Vec<GpuLabel> {
    let mut labels = Vec::new();
    for (position, gpu) in gpus.iter().enumerate() {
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
    pub fn new(gpus: &[GpuRecord], accounts: &[&Account], files: &DeviceFiles) -> Self {
        let mut named_by_output = Vec::new();
        for account in accounts {
            let Some(stated) = &account.expected_gpus else { continue };
            // Output that was cut short names only some of the GPUs that its tool saw.
            if stated.gpu_count.is_none_or(|count| count == account.gpus.len()) {
                named_by_output.push(labels_of(gpus, |gpu| {
                    account.gpus.iter().any(|report| names(report, gpu))
                }));
            }
        }
        let is_barred =
            |gpu: &GpuRecord| gpu.device_nodes.first().is_some_and(|node| files.bars(&node.path()));
        Self {
            with_lost: labels_of(gpus, |gpu| {
                gpu.may_be_usable() || gpu.state.value() == Some(GpuState::Lost)
            }),
            usable: labels_of(gpus, GpuRecord::may_be_usable),
            of_this_job: labels_of(gpus, |gpu| gpu.may_be_usable() && !is_barred(gpu)),
            named_by_output,
        }
    }

    /// The GPUs that the account's tool numbered: the likeliest list that is as long as its own.
    pub fn order(&self, gpus: &[GpuRecord], account: &Account) -> Vec<GpuLabel> {
        let vendor = account.gpus.first().map(|report| report.record.vendor);
        let of_vendor = |list: &[GpuLabel]| {
            let mut list = list.to_vec();
            list.retain(|label| Some(gpus[label.position()].vendor) == vendor);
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
    pub fn labels(
        &self,
        gpus: &[GpuRecord],
        account: &Account,
    ) -> Result<Vec<Option<GpuLabel>>, Refusal> {
        if let Some(first) = account.gpus.first() {
            require_vendor(gpus, first.record.vendor)?;
        }
        let order = self.order(gpus, account);
        if account.may_number_partitions && account.gpus.len() > order.len() {
            // They sort by address, so a GPU's partitions follow one another.
            let mut owners = Vec::new();
            for label in &order {
                owners.extend(gpus[label.position()].partitions.iter().map(|_| Some(*label)));
            }
            if owners.len() == account.gpus.len() {
                return Ok(owners);
            }
        }
        if account.coverage == Coverage::AllNumbered && account.gpus.len() != order.len() {
            // ROCm's tools number partitions, in an order that they do not state.
            let partitions: usize =
                order.iter().map(|label| gpus[label.position()].partitions.len()).sum();
            if partitions == account.gpus.len() {
                return Ok(vec![None; account.gpus.len()]);
            }
            return Err(mismatch(format_args!(
                "{} has {} GPUs, and the machine {}",
                if account.matrix.is_some() { "the matrix" } else { "it" },
                account.gpus.len(),
                order.len()
            )));
        }
        account.gpus.iter().map(|report| gpu(gpus, account, report, &order)).collect()
    }
}

fn gpu(
    gpus: &[GpuRecord],
    account: &Account,
    report: &GpuReport,
    order: &[GpuLabel],
) -> Result<Option<GpuLabel>, Refusal> {
    if let Some(address) = address_of(gpus, report) {
        return Ok(gpu_at(gpus, address));
    }
    let uuid = report.record.uuid.value();
    if uuid.is_some()
        && let Some(position) = gpus.iter().position(|gpu| gpu.uuid.value() == uuid)
    {
        return Ok(Some(GpuLabel::at(position)));
    }
    let Some(index) = report.index else { return Ok(None) };
    let by_index = order.get(usize::from(index.get())).copied();
    if account.coverage != Coverage::SomeNumbered {
        if by_index.is_none() {
            let reason = format!("it names GPU {index}, and the machine has {}", order.len());
            return Err(mismatch(reason));
        }
        return Ok(by_index);
    }
    // An index means the same to both only when both see the same GPUs.
    let same_gpus =
        account.gpus.len() == order.len() || gpus.iter().any(|gpu| gpu.address.is_none());
    if same_gpus && by_index.is_some() {
        return Ok(by_index);
    }
    let mut alike = gpus.iter().filter(|gpu| gpu.vendor == report.record.vendor);
    match uuid {
        Some(uuid) if alike.all(|gpu| gpu.uuid.get().is_some()) => {
            Err(mismatch(format_args!("it has no GPU with UUID {uuid}")))
        }
        _ => Ok(None),
    }
}

/// The address that a report names. One without a domain means the only known GPU that fits.
pub(super) fn address_of(gpus: &[GpuRecord], report: &GpuReport) -> Option<PciAddress> {
    let stated = report.record.address?;
    if !report.lacks_domain {
        return Some(stated);
    }
    let mut fitting: Vec<_> = gpus.iter().filter_map(|gpu| gpu.address).collect();
    fitting.retain(|address| address.with_domain(0) == stated);
    match fitting[..] {
        [only] => Some(only),
        _ => Some(stated),
    }
}

pub(super) fn require_vendor(gpus: &[GpuRecord], vendor: Vendor) -> Result<(), Refusal> {
    if gpus.iter().any(|gpu| gpu.vendor == vendor) {
        return Ok(());
    }
    Err(mismatch(format_args!("it has no {} GPU", vendor.brand())))
}

/// Refuses `theirs` unless it can describe the GPU that `ours` does.
pub(super) fn require_same_gpu(
    label: GpuLabel,
    ours: &GpuRecord,
    theirs: &GpuRecord,
) -> Result<(), Refusal> {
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
        Some(difference) => Err(mismatch(format_args!("{label} is {difference}"))),
        None => Ok(()),
    }
}

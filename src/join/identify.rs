//! Which of the machine's GPUs a report means, and whether it is of this machine at all.

use super::mismatch;
use crate::catalog;
use crate::collect::{Account, Coverage, GpuReport};
use crate::model::{Error, GpuLabel, GpuRecord, Records, Vendor};

/// The GPUs that the account's tool numbers, in its order.
pub(super) fn tool_order(records: &Records, account: &Account) -> Vec<GpuLabel> {
    let vendor = account.gpus.first().map(|report| report.record.vendor);
    let mut order = Vec::new();
    for (position, gpu) in records.gpus.iter().enumerate() {
        if Some(gpu.vendor) == vendor && gpu.may_be_usable() {
            order.push(GpuLabel::at(position));
        }
    }
    order
}

/// One entry for each of the account's GPUs; `None` where there is no telling which it is.
pub(super) fn gpus(records: &Records, account: &Account) -> Result<Vec<Option<GpuLabel>>, Error> {
    if let Some(first) = account.gpus.first() {
        require_vendor(records, account, first.record.vendor)?;
    }
    let order = tool_order(records, account);
    if account.coverage == Coverage::AllNumbered && account.gpus.len() != order.len() {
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

fn gpu(
    records: &Records,
    account: &Account,
    report: &GpuReport,
    order: &[GpuLabel],
) -> Result<Option<GpuLabel>, Error> {
    if let Some(address) = report.record.address {
        return Ok(records.gpu_at(address));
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

//! The list of NICs, and what each is for.

use super::Draft;
use crate::catalog;
use crate::collect::{Account, Coverage, NicReport};
use crate::model::{
    DeviceFiles, Error, Lanes, NicPurpose, NicRecord, PciAddress, Records, VendorId, limits,
};

pub(super) fn add(draft: &mut Draft, account: &mut Account) -> Result<(), Error> {
    let Some(listed) = account.nics.take() else { return Ok(()) };
    if draft.nics_settled {
        return Ok(());
    }
    let mut added = Vec::new();
    for report in &listed {
        let records = &draft.records;
        if records.nics.iter().any(|known| known.label == report.record.label) {
            continue;
        }
        let Some(purpose) = purpose(report, &listed, records, &draft.device_files) else {
            continue;
        };
        let function = report.record.address.and_then(|address| records.function(address));
        let numa_node =
            function.and_then(|function| function.numa_node.value()).or(report.record.numa_node);
        added.push(NicRecord { purpose, numa_node, ..report.record.clone() });
    }
    let records = &mut draft.records;
    records.nics.append(&mut added);
    if account.coverage == Coverage::Machine {
        draft.nics_settled = !records.functions.is_empty() || !records.nics.is_empty();
        // By length before text, so that mlx5_2 comes before mlx5_10.
        records.nics.sort_by_key(|nic| {
            (nic.address.is_none(), nic.address, nic.label.len(), nic.label.clone())
        });
    }
    limits::NICS.check(records.nics.len())
}

/// `None` for a virtual function whose parent stands for it.
fn purpose(
    nic: &NicReport,
    all: &[NicReport],
    records: &Records,
    files: &DeviceFiles,
) -> Option<NicPurpose> {
    let Some(address) = nic.record.address else { return Some(NicPurpose::Jobs) };
    let is_barred =
        |nic: &NicReport| nic.record.device_node.as_ref().is_some_and(|node| files.bars(node));
    let parent_of = |nic: &NicReport| records.function(nic.record.address?)?.physical_function;
    if nic.is_sub_device {
        return Some(NicPurpose::SubnetManagement);
    }
    if let Some(parent) = parent_of(nic)
        && parent != address
    {
        // A pod sees the parent on PCI. Its RDMA device is out of view there, or cannot be opened.
        let mut parents =
            all.iter().filter(|other| other.record.address == Some(parent)).peekable();
        let stands_in = parents.peek().is_none() || parents.all(is_barred) && !is_barred(nic);
        return stands_in.then_some(NicPurpose::Jobs);
    }
    if is_barred(nic)
        && all.iter().any(|other| parent_of(other) == Some(address) && !is_barred(other))
    {
        return Some(NicPurpose::SriovParent);
    }
    if nic.board_id.as_deref().is_some_and(catalog::is_switch_management_board)
        || manages_switches(address, records)
    {
        return Some(NicPurpose::SwitchManagement);
    }
    Some(NicPurpose::Jobs)
}

/// NVIDIA's own marker is in `vpd`, which is never read. But no adapter that is meant for jobs has
/// four ports behind two lanes.
fn manages_switches(address: PciAddress, records: &Records) -> bool {
    const NARROW: Lanes = Lanes::new(2);
    let Some(fourth) = records.function(address.with_function(3)) else { return false };
    let width = fourth
        .max_link
        .value()
        .and_then(|link| link.width)
        .min(fourth.link.value().and_then(|link| link.width));
    let width =
        width.or(fourth.link.value().or(fourth.max_link.value()).and_then(|link| link.width));
    fourth.vendor_id.value() == Some(VendorId::MELLANOX)
        && fourth.physical_function.is_none()
        && width.is_some_and(|width| width <= NARROW)
        && records
            .gpus
            .iter()
            .any(|gpu| gpu.id().is_some_and(catalog::has_switch_management_adapter))
}

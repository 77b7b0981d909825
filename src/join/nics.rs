//! The list of NICs, and what each is for.

use super::Draft;
use crate::catalog;
use crate::collect::{Account, Coverage, NicReport};
use crate::model::{
    Basis, DeviceFiles, Error, Fact, Lanes, NicKind, NicPurpose, NicRecord, PciAddress, Records,
    Role, Text, VendorId, limits,
};

pub(super) fn add(draft: &mut Draft, account: &mut Account) -> Result<(), Error> {
    let Some(listed) = account.nics.take() else { return Ok(()) };
    let mut added = Vec::new();
    for report in &listed {
        let records = &mut draft.records;
        if let Some(known) =
            records.nics.iter_mut().find(|known| known.label == report.record.label)
        {
            // A tree that has lost its ports still takes them from saved output.
            known.ports.offer(report.record.ports.clone());
            known.firmware.offer(report.record.firmware.clone());
            continue;
        }
        if draft.nics_settled {
            continue;
        }
        let Some(purpose) = purpose(report, &listed, records, &draft.device_files) else {
            continue;
        };
        let function = report.record.address.and_then(|address| records.function(address));
        let mut numa_node = function.map_or(Fact::default(), |function| function.numa_node);
        if !numa_node.is_known() {
            numa_node.offer(report.record.numa_node);
        }
        added.push(NicRecord { purpose, numa_node, ..report.record.clone() });
    }
    let records = &mut draft.records;
    records.nics.append(&mut added);
    if account.coverage == Coverage::Machine && !draft.nics_settled {
        draft.nics_settled = draft.functions_settled || !records.nics.is_empty();
        // By length before text, so that mlx5_2 comes before mlx5_10.
        records.nics.sort_by_key(|nic| {
            (nic.address.is_none(), nic.address, nic.label.len(), nic.label.clone())
        });
    }
    limits::NICS.check(records.nics.len())
}

/// Where no source names an RDMA device, lists by address the adapters that could be one.
pub(super) fn add_capable_adapters(draft: &mut Draft) -> Result<(), Error> {
    let records = &draft.records;
    if draft.nics_settled || !records.nics.is_empty() {
        return Ok(());
    }
    let mut listed = Vec::new();
    for function in records.functions.iter().filter(|function| function.role == Some(Role::Network))
    {
        let is_capable = function.id().map_or(
            function.vendor_id.value() == Some(VendorId::MELLANOX),
            catalog::is_rdma_capable,
        );
        if is_capable {
            let is_slingshot = function.id().is_some_and(catalog::is_slingshot);
            let kind = if is_slingshot { NicKind::Slingshot } else { NicKind::Rdma };
            let record = NicRecord::new(
                Text::new(function.address.to_string()),
                Some(function.address),
                kind,
            );
            listed.push(NicRecord { basis: Basis::Inferred, ..record }.into());
        }
    }
    add(
        draft,
        &mut Account {
            nics: Some(listed),
            ..Account::new(Basis::Inferred, Coverage::Addressed, "")
        },
    )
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
        |nic: &NicReport| nic.record.device_node.get().is_some_and(|node| files.bars(node));
    let parent_of =
        |nic: &NicReport| records.function(nic.record.address?)?.physical_function.value();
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
    if nic.record.board_id.text().is_some_and(catalog::is_switch_management_board)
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
        && fourth.physical_function.value().is_none()
        && width.is_some_and(|width| width <= NARROW)
        && records
            .gpus
            .iter()
            .any(|gpu| gpu.id().is_some_and(catalog::has_switch_management_adapter))
}

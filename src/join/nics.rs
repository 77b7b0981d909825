//! The list of NICs, and what each is for.

use super::mismatch::Census;
use super::precedence::merge_nic;
use crate::catalog;
use crate::evidence::{Account, Coverage, NicReport};
use crate::model::{
    Basis, ByAddress, DeviceFiles, Error, Fact, FunctionRecord, GpuRecord, Lanes, NicKind,
    NicPurpose, NicRecord, PciAddress, Role, Text, VendorId, limits,
};

/// What the earlier stages have settled.
pub(super) struct Devices<'a> {
    pub functions: &'a [FunctionRecord],
    pub gpus: &'a [GpuRecord],
    pub files: &'a DeviceFiles,
    pub bus_is_whole: bool,
}

/// `stored` holds the NICs of a dump.
pub(super) fn list(
    stored: Vec<NicRecord>,
    dump: Option<Census>,
    accounts: &[&Account],
    devices: &Devices<'_>,
) -> Result<Vec<NicRecord>, Error> {
    let mut nics = stored;
    let mut is_whole = dump.is_some();
    for account in accounts {
        let Some(listed) = &account.nics else { continue };
        let mut added = Vec::new();
        for report in listed {
            match nics.iter_mut().find(|known| known.label == report.record.label) {
                // A tree that has lost its ports still takes them from saved output.
                Some(known) => merge_nic(known, report.record.clone()),
                None if is_whole => {}
                None => added.extend(record(report, listed, devices)),
            }
        }
        nics.append(&mut added);
        limits::NICS.check(nics.len())?;
        if account.coverage == Coverage::Machine && !is_whole {
            is_whole = devices.bus_is_whole || !nics.is_empty();
            // By length before text, so that mlx5_2 comes before mlx5_10.
            nics.sort_by_key(|nic| {
                (nic.address.is_none(), nic.address, nic.label.len(), nic.label.clone())
            });
        }
    }
    if !is_whole && nics.is_empty() {
        let adapters: Vec<_> = devices.functions.iter().filter_map(capable_adapter).collect();
        limits::NICS.check(adapters.len())?;
        nics.extend(adapters.iter().filter_map(|report| record(report, &adapters, devices)));
    }
    Ok(nics)
}

/// `None` for a virtual function whose parent stands for it.
fn record(report: &NicReport, all: &[NicReport], devices: &Devices<'_>) -> Option<NicRecord> {
    let purpose = purpose(report, all, devices)?;
    let function = report.record.address.and_then(|address| devices.functions.at(address));
    let mut numa_node = function.map_or(Fact::default(), |function| function.numa_node);
    if !numa_node.is_known() {
        numa_node.offer(report.record.numa_node);
    }
    Some(NicRecord { purpose, numa_node, ..report.record.clone() })
}

/// Where no source names an RDMA device, an adapter that could be one is listed by its address.
fn capable_adapter(function: &FunctionRecord) -> Option<NicReport> {
    let is_capable = function
        .id()
        .map_or(function.vendor_id.value() == Some(VendorId::MELLANOX), catalog::is_rdma_capable);
    if function.role != Some(Role::Network) || !is_capable {
        return None;
    }
    let is_slingshot = function.id().is_some_and(catalog::is_slingshot);
    let kind = if is_slingshot { NicKind::Slingshot } else { NicKind::Rdma };
    let record =
        NicRecord::new(Text::new(function.address.to_string()), Some(function.address), kind);
    Some(NicRecord { basis: Basis::Inferred, ..record }.into())
}

fn purpose(nic: &NicReport, all: &[NicReport], devices: &Devices<'_>) -> Option<NicPurpose> {
    let Some(address) = nic.record.address else { return Some(NicPurpose::Jobs) };
    let is_barred =
        |nic: &NicReport| nic.record.device_node.get().is_some_and(|node| devices.files.bars(node));
    let parent_of =
        |nic: &NicReport| devices.functions.at(nic.record.address?)?.physical_function.value();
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
        || manages_switches(address, devices)
    {
        return Some(NicPurpose::SwitchManagement);
    }
    Some(NicPurpose::Jobs)
}

/// NVIDIA's own marker is in `vpd`, which is never read. But no adapter that is meant for jobs has
/// four ports behind two lanes.
fn manages_switches(address: PciAddress, devices: &Devices<'_>) -> bool {
    const NARROW: Lanes = Lanes::new(2);
    let Some(fourth) = devices.functions.at(address.with_function(3)) else { return false };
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
        && devices
            .gpus
            .iter()
            .any(|gpu| gpu.id().is_some_and(catalog::has_switch_management_adapter))
}

//! ROCm's tools number partitions, not GPUs. One command's output says where each number is, and
//! another's then needs that to be understood.

use std::collections::{BTreeMap, BTreeSet};

use super::{Account, Coverage, GpuReport, ToolIndex};
use crate::model::{GpuRecord, PciAddress};

/// The GPU that a device belongs to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(not(feature = "listings"), allow(dead_code))]
pub(crate) enum Owner {
    At(PciAddress),
    /// By its place among the GPUs.
    Numbered(ToolIndex),
}

pub(crate) type Owners = BTreeMap<ToolIndex, Owner>;

/// Gives their GPUs to the devices of each account, where another account has the same numbers.
pub(crate) fn resolve(accounts: &mut [Account]) {
    let mut tables: Vec<_> = accounts.iter().map(|account| account.device_owners.clone()).collect();
    tables.retain(|table| !table.is_empty());
    // Those with addresses come first.
    tables.sort_by_key(|table| table.values().next().copied());
    for account in accounts.iter_mut().filter(|account| account.may_number_partitions) {
        let numbers: Vec<_> = account.gpus.iter().filter_map(|report| report.index).collect();
        // Output with other numbers may be from another job, where they mean other devices.
        let Some(table) = tables.iter().find(|table| table.keys().eq(&numbers)) else { continue };
        let mut seen = BTreeSet::new();
        for (report, owner) in account.gpus.iter_mut().zip(table.values()) {
            if table.values().filter(|other| *other == owner).count() > 1 {
                keep_what_is_the_gpus(report, seen.insert(*owner));
            }
            match *owner {
                Owner::At(address) => {
                    (report.record.address, report.index) = (Some(address), None);
                    account.coverage = Coverage::Addressed;
                }
                Owner::Numbered(index) => report.index = Some(index),
            }
        }
        account.may_number_partitions = false;
        if account.coverage == Coverage::Addressed {
            account.expected_gpus = None;
        }
        account.warnings.clear();
    }
}

/// A partition has its own share of memory and its own id. The first speaks for the whole GPU.
fn keep_what_is_the_gpus(report: &mut GpuReport, is_first: bool) {
    let blank = GpuRecord::new(report.record.vendor, None);
    if !is_first {
        report.record = blank;
        report.readings = None;
        return;
    }
    report.record.memory = blank.memory;
    report.record.vram = blank.vram;
    report.record.compute_units = blank.compute_units;
    report.record.uuid = blank.uuid;
    if let Some(readings) = &mut report.readings {
        readings.memory_used = None;
    }
}

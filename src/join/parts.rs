//! Which part each GPU and NIC is, and where a technician finds it.

use std::collections::BTreeSet;

use super::slots::Slots;
use crate::catalog;
use crate::evidence::Account;
use crate::model::{Fact, GpuRecord, GpuState, NicRecord, Records};

pub(super) fn identified(mut records: Records, accounts: &[&Account]) -> Records {
    for gpu in &mut records.gpus {
        add_logged_part(gpu, accounts);
    }
    for nic in &mut records.nics {
        add_product_data(nic, accounts);
    }
    drop_shared_module_ids(&mut records.gpus);
    if !is_guest(&records) {
        let slots = Slots::of(accounts, &records.functions);
        for gpu in &mut records.gpus {
            gpu.physical_slot
                .offer(gpu.address.map(|at| slots.of_function(at)).unwrap_or_default());
        }
        for nic in &mut records.nics {
            nic.physical_slot
                .offer(nic.address.map(|at| slots.of_function(at)).unwrap_or_default());
        }
        if records.empty_slots.is_empty() {
            records.empty_slots = slots.empty();
        }
    }
    records
}

/// A hypervisor makes its slots up.
fn is_guest(records: &Records) -> bool {
    records.host.virtual_machine.value() == Some(true)
        || catalog::is_named_as_guest(&records.host)
        || catalog::hides_layout(&records.host, &records.functions, &records.gpus)
}

/// A lost GPU cannot say what it is, but its driver said so before its first fault.
fn add_logged_part(gpu: &mut GpuRecord, accounts: &[&Account]) {
    let Some(address) = gpu.address else { return };
    for log in accounts.iter().filter_map(|account| account.log.as_ref()) {
        let Some(part) = log.part_at(address, gpu.uuid.value()) else { continue };
        gpu.serial.offer(Fact::imported(part.serial.clone()));
        // On any other, a UUID would say that the driver has started it.
        if gpu.state.value() == Some(GpuState::Lost) {
            gpu.uuid.offer(Fact::imported(part.uuid));
        }
    }
}

fn add_product_data(nic: &mut NicRecord, accounts: &[&Account]) {
    let functions = accounts.iter().flat_map(|account| &account.functions);
    for function in functions.filter(|function| Some(function.record.address) == nic.address) {
        nic.serial.offer(Fact::imported(function.serial.clone()));
        nic.part_number.offer(Fact::imported(function.part_number.clone()));
    }
}

/// Each baseboard counts from the start, and nothing says which board a module is on.
fn drop_shared_module_ids(gpus: &mut [GpuRecord]) {
    let mut seen = BTreeSet::new();
    if !gpus.iter().filter_map(|gpu| gpu.module_id.value()).all(|id| seen.insert(id)) {
        gpus.iter_mut().for_each(|gpu| gpu.module_id = Fact::ABSENT);
    }
}

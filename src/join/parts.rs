//! Which part each GPU and NIC is, and where a technician finds it.

use std::collections::{BTreeMap, BTreeSet};

use super::slots::Slots;
use crate::catalog;
use crate::evidence::Account;
use crate::model::{ByAddress, Fact, FunctionRecord, GpuRecord, GpuState, NicRecord, Records};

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
        drop_shared_slots(&mut records.gpus, &records.functions);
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

/// Only GPUs below one root port can be in one slot. Two sources can each have a "slot 2".
fn drop_shared_slots(gpus: &mut [GpuRecord], functions: &[FunctionRecord]) {
    let name = |gpu: &GpuRecord| {
        let name = gpu.physical_slot.get()?.name().to_ascii_lowercase();
        Some(name.trim_start_matches("slot").trim().to_owned())
    };
    let mut ports = BTreeMap::<_, BTreeSet<_>>::new();
    for gpu in gpus.iter() {
        let top = |address| functions.at(address).and_then(|own| own.bridges().first().copied());
        ports.entry(name(gpu)).or_default().insert(gpu.address.and_then(top).or(gpu.address));
    }
    for gpu in gpus {
        if name(gpu).is_some() && ports[&name(gpu)].len() > 1 {
            gpu.physical_slot = Fact::ABSENT;
        }
    }
}

/// Each baseboard counts from the start, and nothing says which board a module is on. Where two
/// GPUs have one serial, as an MI250's do, the numbers count dies.
fn drop_shared_module_ids(gpus: &mut [GpuRecord]) {
    let modules = || gpus.iter().filter(|gpu| gpu.module_id.value().is_some());
    let (mut ids, mut serials) = (BTreeSet::new(), BTreeSet::new());
    if !modules().all(|gpu| ids.insert(gpu.module_id.value()))
        || !modules().filter_map(|gpu| gpu.serial.get()).all(|serial| serials.insert(serial))
    {
        gpus.iter_mut().for_each(|gpu| gpu.module_id = Fact::ABSENT);
    }
}

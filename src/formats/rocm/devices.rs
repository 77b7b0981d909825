//! From the tools' devices to GPUs. A device is a GPU, or one partition of it.

use std::collections::BTreeSet;

use super::parse::condition::{Condition, Errors};
use super::parse::{Card, Rocm};
use crate::catalog;
use crate::evidence::{GpuReport, Readings, ras};
use crate::model::{Bytes, Fact, GpuHealth, GpuRecord, PartitionId, Text};

/// The numbers of each GPU's devices, in order.
pub(super) fn by_gpu(rocm: &Rocm, has_addresses: bool) -> Vec<Vec<u16>> {
    let address = |number: &u16| rocm.cards[number].address.map(|own| own.function_zero());
    let mut gpus: Vec<Vec<u16>> = Vec::new();
    for number in rocm.cards.keys() {
        let owner = if has_addresses {
            gpus.iter_mut().find(|devices| address(&devices[0]) == address(number))
        } else {
            gpus.last_mut().filter(|devices| continues(rocm, devices, *number))
        };
        match owner {
            Some(devices) => devices.push(*number),
            None => gpus.push(vec![*number]),
        }
    }
    gpus
}

pub(super) fn partition(rocm: &Rocm, number: u16) -> Option<PartitionId> {
    rocm.conditions.get(&number)?.partition
}

pub(super) fn has_partition_mode(card: &Card) -> bool {
    card.compute_partition.as_deref().is_some_and(|mode| mode != "SPX")
}

/// Whether `number` is a further partition of the GPU that has `devices`. The tools sort by
/// address, so a GPU's partitions follow one another.
fn continues(rocm: &Rocm, devices: &[u16], number: u16) -> bool {
    let (first, own) = (&rocm.cards[&devices[0]], &rocm.cards[&number]);
    if [first, own].iter().any(|card| card.compute_partition.as_deref() == Some("SPX")) {
        return false;
    }
    let before = devices.last().and_then(|last| partition(rocm, *last));
    match before.zip(partition(rocm, number)) {
        Some((before, own)) => own > before,
        // Newer drivers give the mode of the first partition alone, and older ones give all one id.
        None => {
            has_partition_mode(first)
                && (own.compute_partition.is_none() || own.uuid.is_some() && own.uuid == first.uuid)
        }
    }
}

/// The first of `devices` speaks for the GPU, but for its errors and its processes.
pub(super) fn report(rocm: &Rocm, devices: &[u16], record: GpuRecord) -> GpuReport {
    let card = &rocm.cards[&devices[0]];
    let blank = Condition::default();
    let first = rocm.conditions.get(&devices[0]).unwrap_or(&blank);
    let mut report = GpuReport::new(GpuRecord {
        serial: Fact::imported(first.serial.clone()),
        part_number: Fact::imported(first.part_number.clone()),
        slot_link: Fact::imported(first.link.known()),
        vram: Fact::imported(first.vram),
        ..record
    });
    let record = &mut report.record;
    let is_module = record.id().is_some_and(catalog::is_oam);
    record.module_id = Fact::imported(first.module_id.filter(|_| is_module));
    if !may_be_integrated(record) {
        record.memory.offer(Fact::imported(first.vram));
    }
    let mut readings = first.readings.clone();
    readings.temperature = readings.temperature.or(first.hotspot);
    let throttle = throttle(first);
    readings.throttle = throttle.clone().or(readings.throttle);

    let is_partition = devices.len() > 1
        || has_partition_mode(card)
        || card.address.is_some_and(|address| address.function() > 0);
    if is_partition {
        // Each figure may be the partition's, or the whole GPU's, by the driver's version.
        (record.memory, record.vram) = (Fact::<Bytes>::default(), Fact::default());
        record.compute_units = Fact::default();
        readings.memory_used = None;
    }

    let mut health = GpuHealth { throttle, ..GpuHealth::default() };
    // Peers' limits can be compared only where it is known which are peers.
    if record.device_id.is_known() || record.model.is_known() {
        health.power_limit = readings.power_cap;
    }
    let always_counts = always_counts_errors(record);
    for condition in devices.iter().filter_map(|number| rocm.conditions.get(number)) {
        add_errors(&mut health, &condition.errors, always_counts);
        if let Some(processes) = &condition.processes {
            report.processes.get_or_insert_default().extend_from_slice(processes);
        }
    }
    report.health = Some(health).filter(|health| *health != GpuHealth::default());
    report.readings = Some(readings).filter(|readings| *readings != Readings::default());
    report
}

/// An APU's VRAM is a carve-out, and not what a runtime may allocate.
fn may_be_integrated(gpu: &GpuRecord) -> bool {
    match gpu.arch.value().or_else(|| catalog::arch(gpu.id()?)) {
        Some(arch) => arch.processor().integrated == Some(true),
        None => gpu.model.text().is_some_and(|name| name.ends_with("Graphics")),
    }
}

/// A fault shows in any one limit, and its absence only in all four that are of heat.
fn throttle(condition: &Condition) -> Option<Vec<crate::model::ThrottleReason>> {
    const THERMAL_LIMITS: usize = 4;
    let faults = || condition.limits.iter().filter(|(reason, _)| reason.is_fault());
    if faults().count() < THERMAL_LIMITS && !faults().any(|(_, is_active)| *is_active) {
        return None;
    }
    let active = condition.limits.iter().filter(|(_, is_active)| *is_active);
    Some(active.map(|(reason, _)| reason.clone()).collect())
}

/// An Instinct has ECC. A guest's driver does not count its errors, and an MI300A's CPU does.
fn always_counts_errors(gpu: &GpuRecord) -> bool {
    let by_id = gpu.id().and_then(catalog::model);
    let name = by_id.as_deref().or(gpu.model.text()).unwrap_or_default();
    name.contains("Instinct") && !name.contains(" VF") && !name.contains("MI300A")
}

/// Partitions share their GPU's counts, so the worst stands.
fn add_errors(health: &mut GpuHealth, errors: &Errors, always_counts: bool) {
    let mut own = GpuHealth::default();
    ras::add_blocks(&mut own, errors.blocks.iter().map(|(name, counts)| (&**name, counts)));
    // amd-smi's totals are sums over the enabled blocks, and so are 0 for a GPU that has none.
    let counts = errors.has_ecc_on.unwrap_or(always_counts || errors.correctable > Some(0));
    let credible = |total: Option<u64>| total.filter(|total| counts || *total > 0);
    let of_links = own.link_failures.unwrap_or(0);
    let total = credible(errors.uncorrectable.map(|total| total.saturating_sub(of_links)));
    health.uncorrectable_errors =
        health.uncorrectable_errors.max(own.uncorrectable_errors).max(total);
    health.deferred_errors =
        health.deferred_errors.max(own.deferred_errors).max(credible(errors.deferred));
    health.correctable_errors =
        health.correctable_errors.max(own.correctable_errors).max(credible(errors.correctable));
    health.link_failures = health.link_failures.max(own.link_failures);
    health.has_ecc_on = health.has_ecc_on.or(errors.has_ecc_on);

    let count = |pages: &Option<BTreeSet<Text>>| Some(pages.as_ref()?.len() as u64);
    health.retired_pages = health.retired_pages.max(count(&errors.retired_pages));
    let pending = count(&errors.pending_pages).map(ras::pending_repairs);
    health.pending_repairs = health.pending_repairs.take().max(pending);
    let mut failed = count(&errors.failed_pages).map(ras::failed_repairs);
    if errors.is_past_page_threshold {
        failed.get_or_insert_default().push("more bad pages than its driver allows");
    }
    health.failed_repairs = health.failed_repairs.take().max(failed);
}

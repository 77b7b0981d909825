//! Config space and error counters of each GPU, each NIC and the bridges above them, and the
//! kernel's log.

use std::collections::BTreeSet;

use super::{Settings, is_asleep};
use crate::model::{
    AerTotals, Device, Function, FunctionHealth, Health, Role, Text, Topology, Unknown,
};
use crate::parse::{self, config_space::config_space};
use crate::source::{Dir, Reader};

pub(super) fn dir_of<'r>(reader: &'r Reader<'r>, function: Function<'_>) -> Dir<'r> {
    match function.sysfs_path() {
        Some(path) => reader.dir(path),
        None => reader.dir(&format!("/sys/bus/pci/devices/{}", function.address())),
    }
}

pub(crate) fn read(reader: &Reader<'_>, settings: Settings, topology: &Topology) -> Health {
    let mut addresses = BTreeSet::new();
    for endpoint in topology.devices().filter_map(Device::as_function) {
        addresses.insert(endpoint.address());
        addresses.extend(endpoint.bridges());
    }
    for function in topology.functions() {
        if function.id().is_some_and(crate::catalog::is_data_direct) {
            addresses.extend(function.bridges());
        }
    }
    let mut health = Health::default();
    for function in addresses.into_iter().filter_map(|address| topology.function(address)) {
        health.functions.insert(function.address(), function_health(reader, settings, function));
    }
    for gpu in topology.gpus().filter(|gpu| gpu.vram().is_some()).filter_map(|gpu| gpu.function()) {
        let dir = dir_of(reader, gpu).expecting(&[Unknown::Unreadable]);
        if let Ok(visible) = dir.value("mem_info_vis_vram_total") {
            health.visible_vram.insert(gpu.address(), visible);
        }
    }
    super::counters::read(reader, settings, topology, &mut health);
    health.log = super::kernel_log::read(reader);
    // Redaction leaves no UUID there.
    let is_uuid = |id: &str| Ok((id.len() == 36).then(|| Text::new(id)));
    let random = reader.dir("/proc/sys/kernel/random").expecting(&[Unknown::Denied]);
    health.boot_id = random.parse("boot_id", is_uuid).ok().flatten();
    health.warnings = reader.take_warnings();
    health
}

fn function_health(
    reader: &Reader<'_>,
    settings: Settings,
    function: Function<'_>,
) -> FunctionHealth {
    let dir = dir_of(reader, function);
    // It may have gone to sleep since the topology was read.
    let asleep = is_asleep(&dir).ok();
    let awake = settings.gate(&dir, asleep);
    let config = match awake.decode("config", config_space) {
        // A device that has only just been woken can still read as all ones.
        Ok(config) if !config.responds && asleep == Some(true) => Err(Unknown::Asleep),
        config => config,
    };
    let aer = AerTotals {
        correctable: dir.parse("aer_dev_correctable", parse::pci::aer_total).ok(),
        non_fatal: dir.parse("aer_dev_nonfatal", parse::pci::aer_total).ok(),
        fatal: dir.parse("aer_dev_fatal", parse::pci::aer_total).ok(),
    };
    let (mut busy_percent, mut is_translated) = (None, None);
    if function.role() == Some(Role::Gpu) {
        is_translated = dir.parse("iommu_group/type", |kind| Ok(kind.starts_with("DMA"))).ok();
        let dir = awake.expecting(&[Unknown::Unreadable, Unknown::Denied]);
        busy_percent = dir.parse("gpu_busy_percent", parse::integer).ok();
    }
    FunctionHealth { config, aer, busy_percent, is_translated }
}

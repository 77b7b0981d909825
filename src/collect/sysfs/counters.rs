//! The error counters that query a device: amdgpu's RAS blocks, and RDMA ports.

use std::collections::BTreeMap;

use super::{Settings, is_asleep};
use crate::catalog::Monitor;
use crate::evidence::ras::{add_blocks, failed_repairs, pending_repairs};
use crate::model::{GpuHealth, Health, PortHealth, Topology, Unknown};
use crate::parse::{self, ras};
use crate::source::{Dir, PORT_COUNTERS, Reader, is_ras_block};

/// Devices that lack a counter still have its file.
const ORDINARY: &[Unknown] = &[Unknown::Unreadable, Unknown::Malformed, Unknown::Denied];

pub(super) fn read(
    reader: &Reader<'_>,
    settings: Settings,
    topology: &Topology,
    health: &mut Health,
) {
    if reader.is_live() && !settings.poll {
        return;
    }
    for gpu in topology.gpus().filter(|gpu| gpu.vendor().has_monitor(Monitor::AmdgpuFiles)) {
        let Some(dir) = gpu.sysfs_path().map(|path| reader.dir(path)) else { continue };
        let dir = settings.gate(&dir, is_asleep(&dir).ok()).expecting(ORDINARY);
        health.gpus.insert(gpu.label(), of_ras(&dir));
    }
    for nic in topology.nics() {
        for port in nic.ports().unwrap_or_default() {
            let path = format!("infiniband/{}/ports/{}/counters", nic.label(), port.number());
            let below_device = || {
                nic.function().map(|function| super::health::dir_of(reader, function).dir(&path))
            };
            let dir = reader
                .dir(&format!("/sys/class/{path}"))
                .or(|| {
                    below_device().unwrap_or_else(|| reader.dir("/").unless(true, Unknown::Absent))
                })
                .expecting(ORDINARY);
            // Each failed read logs a kernel error, so the first ends the attempt.
            let mut counters = BTreeMap::new();
            for name in PORT_COUNTERS {
                match dir.parse(name, parse::integer) {
                    Ok(count) => drop(counters.insert(name, count)),
                    Err(Unknown::Absent) => {}
                    Err(_) => break,
                }
            }
            if !counters.is_empty() {
                health.ports.push(PortHealth {
                    nic: crate::model::Text::new(nic.label()),
                    port: port.number(),
                    counters,
                });
            }
        }
    }
}

fn of_ras(device: &Dir<'_>) -> GpuHealth {
    let mut health = GpuHealth::default();
    let blocks = device.dir("ras").entries(|name| is_ras_block(name).then(|| name.to_owned()));
    let mut counted = Vec::new();
    for (name, _) in blocks.iter().flatten() {
        let Ok(counts) = device.parse(&format!("ras/{name}"), ras::error_counts) else { continue };
        counted.push((name.trim_start_matches("aca_").trim_end_matches("_err_count"), counts));
    }
    add_blocks(&mut health, counted.iter().map(|(block, counts)| (*block, counts)));
    if let Ok(pages) = device.parse("ras/gpu_vram_bad_pages", ras::bad_pages) {
        health.retired_pages = Some(pages.retired);
        health.failed_repairs = Some(failed_repairs(pages.failed));
        health.pending_repairs = Some(pending_repairs(pages.pending));
    }
    health
}

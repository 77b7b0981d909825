//! Config space and error counters of each GPU, each NIC and the bridges above them.

use std::collections::BTreeSet;

use super::Settings;
use crate::model::{FunctionHealth, FunctionRecord, Health, Role, Topology, Unknown};
use crate::parse::{self, config_space::config_space};
use crate::source::{Dir, Reader};

pub(super) fn dir_of<'r>(reader: &'r Reader<'r>, function: &FunctionRecord) -> Dir<'r> {
    match &function.path {
        Some(path) => reader.dir(&path.text),
        None => reader.dir(&format!("/sys/bus/pci/devices/{}", function.address)),
    }
}

pub(crate) fn read(reader: &Reader<'_>, settings: Settings, topology: &Topology) -> Health {
    let endpoints = topology.devices().filter_map(|device| device.function);
    let addresses: BTreeSet<_> =
        endpoints.flat_map(|f| f.bridges().iter().chain([&f.address])).collect();
    let mut health = Health::default();
    for function in addresses.into_iter().filter_map(|address| topology.function(*address)) {
        let dir = dir_of(reader, function.record);
        // It may have gone to sleep since the topology was read.
        let (asleep, awake) = settings.power_gate(&dir);
        let busy = awake
            .expecting(&[Unknown::Unreadable, Unknown::Denied])
            .unless(function.role() != Some(Role::Gpu), Unknown::Absent);
        let config = awake.decode("config", config_space);
        let record = FunctionHealth {
            // A device that has only just been woken can still read as all ones.
            config: config.and_then(|config| {
                if !config.responds && asleep == Ok(true) {
                    Err(Unknown::Asleep)
                } else {
                    Ok(config)
                }
            }),
            aer: ["aer_dev_correctable", "aer_dev_nonfatal", "aer_dev_fatal"]
                .map(|name| dir.parse(name, parse::pci::aer_total)),
            busy_percent: busy.parse("gpu_busy_percent", parse::integer).ok(),
        };
        health.functions.insert(function.address(), record);
    }
    health.warnings = reader.take_warnings();
    health
}

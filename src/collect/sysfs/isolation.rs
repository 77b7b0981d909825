//! The part of a machine's health that decides where P2P traffic goes: ACS and the IOMMU.

use std::collections::BTreeSet;

use super::health::dir_of;
use super::{Settings, is_asleep};
use crate::model::{AerTotals, FunctionHealth, Health, Topology, Unknown};
use crate::parse::config_space::config_space;
use crate::source::Reader;

const UNREAD: FunctionHealth = FunctionHealth {
    config: Err(Unknown::NotCollected),
    aer: AerTotals { correctable: None, non_fatal: None, fatal: None },
    busy_percent: None,
    is_translated: None,
};

pub(crate) fn read(reader: &Reader<'_>, settings: Settings, topology: &Topology) -> Health {
    let mut health = Health::default();
    let mut bridges = BTreeSet::new();
    for gpu in topology.gpus().filter_map(|gpu| gpu.function()) {
        let is_translated =
            dir_of(reader, gpu).parse("iommu_group/type", |kind| Ok(kind.starts_with("DMA"))).ok();
        health.functions.insert(gpu.address(), FunctionHealth { is_translated, ..UNREAD });
        bridges.extend(gpu.bridges());
    }
    for bridge in bridges.into_iter().filter_map(|address| topology.function(address)) {
        let dir = dir_of(reader, bridge);
        if !dir.has("config") {
            continue;
        }
        // It may have gone to sleep since the topology was read.
        let config = settings.gate(&dir, is_asleep(&dir).ok()).decode("config", config_space);
        health.functions.insert(bridge.address(), FunctionHealth { config, ..UNREAD });
    }
    health.warnings = reader.take_warnings();
    health
}

use std::collections::BTreeMap;

use super::{Options, Tally};
use crate::model::{ConfigSpace, Device, Health, PciAddress, Reading, Topology, Unknown};

pub(super) const NOT_IN_TREE: &str = "not in the PCI tree";

/// What every check works from.
pub(super) struct Subject<'a> {
    pub topology: &'a Topology,
    pub health: &'a Health,
    pub options: &'a Options,
}

impl Subject<'_> {
    /// The GPUs, and the NICs that are hardware.
    pub fn endpoints(&self) -> impl Iterator<Item = Device<'_>> {
        self.topology.devices().filter(|device| device.is_gpu() || device.address().is_some())
    }

    pub fn config(&self, address: PciAddress) -> Reading<ConfigSpace> {
        self.health
            .functions
            .get(&address)
            .map_or(Err(Unknown::NotCollected), |health| health.config)
    }

    /// Each endpoint and each bridge above one, once, with its name.
    pub fn functions(&self, tally: &mut Tally) -> BTreeMap<PciAddress, String> {
        let mut functions = BTreeMap::new();
        for device in self.endpoints() {
            let Some(function) = device.as_function() else {
                tally.skip(device.label(), NOT_IN_TREE);
                continue;
            };
            functions.insert(function.address(), device.name());
            for bridge in function.bridges() {
                functions
                    .entry(*bridge)
                    .or_insert_with(|| format!("bridge {bridge} above {}", device.label()));
            }
        }
        functions
    }
}

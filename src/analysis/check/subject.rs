use std::collections::BTreeMap;

use super::{Options, Tally};
use crate::model::{
    ConfigSpace, Device, GpuState, Health, PciAddress, Reading, Topology, Unknown, WarningKind,
};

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

    /// The sign that the function at `address` does not answer, if there is one.
    pub fn why_lost(&self, address: PciAddress) -> Option<&'static str> {
        let mut warnings = self.topology.warnings().iter().chain(self.health.warnings());
        if warnings.any(|warning| {
            warning.kind() == WarningKind::TimedOut && warning.device() == Some(address)
        }) {
            return Some("does not answer: reading its files blocked");
        }
        if self.config(address).is_ok_and(|config| !config.responds) {
            return Some("has fallen off the bus: its config space reads as all ones");
        }
        (self.topology.gpu(address)?.state()? == GpuState::Lost)
            .then_some("is lost: it is off the bus, or its driver cannot reach it")
    }

    /// Each endpoint and each bridge above one, once, with its name.
    pub fn functions(&self, tally: &mut Tally) -> BTreeMap<PciAddress, String> {
        let mut functions = BTreeMap::new();
        for device in self.endpoints() {
            let Some(function) = device.as_function() else {
                match device.address().filter(|address| self.why_lost(*address).is_some()) {
                    Some(address) => _ = functions.insert(address, device.name()),
                    None => tally.skip(device.label(), NOT_IN_TREE),
                }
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

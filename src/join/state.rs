//! One state for each GPU, which every command then shares.

use std::collections::{BTreeMap, BTreeSet};

use super::bus::Bus;
use crate::catalog::{self, DeviceList};
use crate::evidence::{Account, Coverage};
use crate::model::{
    Basis, ByAddress, DeviceNodeKind, Fact, FunctionRecord, GpuRecord, GpuState, KfdNode,
    KfdNodeKind, PciAddress, Unknown, Vendor,
};

/// What the drivers' own views show.
pub(super) struct Drivers<'a> {
    source: &'a Account,
    functions: &'a [FunctionRecord],
    /// The state of a GPU that KFD's driver is bound to, and that has no node.
    without_kfd_node: Option<GpuState>,
}

impl<'a> Drivers<'a> {
    pub fn of(
        source: &'a Account,
        kfd_nodes: &[KfdNode],
        functions: &'a [FunctionRecord],
        gpus: &[GpuRecord],
    ) -> Self {
        Self {
            source,
            functions,
            without_kfd_node: without_kfd_node(source, kfd_nodes, functions, gpus),
        }
    }

    /// `gpu.state` holds what its driver's own view says, if that lists it.
    pub fn state_of(&self, gpu: &GpuRecord) -> Fact<GpuState> {
        let Some(function) = gpu.address.and_then(|address| self.functions.at(address)) else {
            return gpu.state;
        };
        if function.driver.text().is_some_and(catalog::is_passthrough_driver) {
            return Fact::Known(GpuState::Passthrough, self.source.basis);
        }
        if gpu.state.basis() == Ok(self.source.basis) {
            return gpu.state;
        }
        if lends_itself_out(function, self.functions) {
            return Fact::inferred(Some(GpuState::Passthrough));
        }
        // Saved output may be older than the files, so it counts only where they tell nothing.
        match self.state_of_unlisted(function, gpu.vendor) {
            None if gpu.state.is_known() => gpu.state,
            state => Fact::inferred(state),
        }
    }

    fn state_of_unlisted(&self, function: &FunctionRecord, vendor: Vendor) -> Option<GpuState> {
        let keeps_no_list = vendor.is_listed_in(DeviceList::RenderNodes);
        let mut drm_nodes =
            self.source.drm_nodes.iter().filter(|report| report.owner == function.address);
        if keeps_no_list && drm_nodes.any(|report| report.node.kind() == DeviceNodeKind::Render) {
            return Some(GpuState::Ready);
        }
        let Some(driver) = function.driver.text() else {
            let unbound = (function.path.is_some() || self.source.basis != Basis::Observed)
                && function.driver.is_unknown_for(Unknown::Absent);
            return unbound.then_some(GpuState::NoDriver);
        };
        match catalog::compute_driver_vendor(driver) {
            Some(vendor) if vendor.is_listed_in(DeviceList::Kfd) => self.without_kfd_node,
            Some(vendor) => self.source.driver_lists.contains(&vendor).then_some(GpuState::Hidden),
            None => (!keeps_no_list).then_some(GpuState::NoCompute),
        }
    }
}

/// An SR-IOV host's driver offers no compute device of its own: the guests get the GPU.
fn lends_itself_out(function: &FunctionRecord, functions: &[FunctionRecord]) -> bool {
    let Some(driver) = function.driver.text() else { return false };
    let mut virtual_functions =
        functions.iter().filter(|other| other.physical_function.value() == Some(function.address));
    catalog::is_sriov_host_driver(driver)
        || virtual_functions
            .any(|own| own.driver.text().is_some_and(catalog::is_passthrough_driver))
}

fn without_kfd_node(
    source: &Account,
    kfd_nodes: &[KfdNode],
    functions: &[FunctionRecord],
    gpus: &[GpuRecord],
) -> Option<GpuState> {
    let all_read = kfd_nodes.iter().all(|node| node.kind.is_some())
        && source.compute_nodes.iter().all(|node| node.address.is_some());
    if kfd_nodes.is_empty() || !all_read {
        return None;
    }
    let hidden = kfd_nodes.iter().filter(|node| node.kind == Some(KfdNodeKind::Hidden)).count();
    if hidden == 0 {
        return Some(GpuState::NoCompute);
    }
    let mut without_node = 0;
    for gpu in gpus.iter().filter(|gpu| gpu.partitions.is_empty()) {
        let driver = gpu.address.and_then(|address| functions.at(address)?.driver.text());
        let vendor = driver.and_then(catalog::compute_driver_vendor);
        without_node +=
            usize::from(vendor.is_some_and(|vendor| vendor.is_listed_in(DeviceList::Kfd)));
    }
    // With fewer hidden nodes than such GPUs, there is no telling which are which.
    (hidden >= without_node).then_some(GpuState::Hidden)
}

/// The devices that are off the bus or do not answer, and how that is known.
pub(super) fn lost(accounts: &[&Account], bus: &Bus) -> BTreeMap<PciAddress, Basis> {
    // A log may be old: another may show a later boot, and the machine's own files overrule it.
    let log = super::log::merged(accounts.iter().flat_map(|account| &account.log));
    let still_lost: BTreeSet<_> =
        log.iter().filter(|_| !bus.is_whole).flat_map(|log| log.lost_gpus()).collect();
    let mut lost = BTreeMap::new();
    for account in accounts {
        for address in &account.unresponsive {
            if account.coverage != Coverage::Logged || still_lost.contains(address) {
                lost.entry(*address).or_insert(account.basis);
            }
        }
    }
    lost
}

/// A GPU that any source shows to be lost is lost, whatever its driver still lists.
pub(super) fn with_lost(
    mut gpus: Vec<GpuRecord>,
    lost: &BTreeMap<PciAddress, Basis>,
) -> Vec<GpuRecord> {
    for gpu in &mut gpus {
        let Some(basis) = gpu.address.and_then(|address| lost.get(&address)) else { continue };
        gpu.state = Fact::Known(GpuState::Lost, *basis);
        // Its port still states a speed, for a link that is down.
        if gpu.slot_link.is_known() {
            gpu.slot_link = Fact::Unknown(Unknown::Unreadable);
        }
    }
    gpus
}

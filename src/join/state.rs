//! One state for each GPU, which every command then shares.

use crate::catalog::{self, DeviceList};
use crate::collect::{Account, DrmNode};
use crate::model::{
    Fact, FunctionRecord, GpuRecord, GpuState, KfdNodeKind, Records, Unknown, Vendor,
};

/// `gpu.state` holds what its driver's own view says, if that lists it.
pub(super) fn of(gpu: &GpuRecord, records: &Records, account: &Account) -> Fact<GpuState> {
    let Some(function) = gpu.address.and_then(|address| records.function(address)) else {
        return gpu.state;
    };
    if function.driver.text().is_some_and(catalog::is_passthrough_driver) {
        return Fact::Known(GpuState::Passthrough, account.basis);
    }
    if gpu.state.is_known() {
        return gpu.state;
    }
    if lends_itself_out(function, records) {
        return Fact::inferred(Some(GpuState::Passthrough));
    }
    Fact::inferred(of_unlisted(function, gpu.vendor, records, account))
}

/// An SR-IOV host's driver offers no compute device of its own: the guests get the GPU.
fn lends_itself_out(function: &FunctionRecord, records: &Records) -> bool {
    let Some(driver) = function.driver.text() else { return false };
    let mut virtual_functions = records
        .functions
        .iter()
        .filter(|other| other.physical_function.value() == Some(function.address));
    catalog::is_sriov_host_driver(driver)
        || virtual_functions
            .any(|own| own.driver.text().is_some_and(catalog::is_passthrough_driver))
}

/// A GPU that any source shows to be lost is lost, whatever its driver still lists.
pub(super) fn mark_lost(records: &mut Records, accounts: &[Account]) {
    for account in accounts {
        for address in &account.unresponsive {
            let Some(label) = records.gpu_at(*address) else { continue };
            let gpu = &mut records.gpus[label.position()];
            if gpu.state.value() != Some(GpuState::Lost) {
                gpu.state = Fact::Known(GpuState::Lost, account.basis);
            }
            // Its port still states a speed, for a link that is down.
            if gpu.slot_link.value().is_some_and(|link| link.width.is_none()) {
                gpu.slot_link = Fact::Unknown(Unknown::Unreadable);
            }
        }
    }
}

/// The state of a GPU that its vendor's compute view does not list.
fn of_unlisted(
    function: &FunctionRecord,
    vendor: Vendor,
    records: &Records,
    account: &Account,
) -> Option<GpuState> {
    let keeps_no_list = vendor.is_listed_in(DeviceList::RenderNodes);
    let mut drm_nodes = account.drm_nodes.iter().filter(|report| report.owner == function.address);
    if keeps_no_list && drm_nodes.any(|report| matches!(report.node, DrmNode::Render(_))) {
        return Some(GpuState::Ready);
    }
    let Some(driver) = function.driver.text() else {
        let unbound = (function.path.is_some() || account.basis != crate::Basis::Observed)
            && function.driver.is_unknown_for(Unknown::Absent);
        return unbound.then_some(GpuState::NoDriver);
    };
    match catalog::compute_driver_vendor(driver) {
        Some(vendor) if vendor.is_listed_in(DeviceList::Kfd) => {
            without_compute_node(records, account)
        }
        Some(vendor) => account.driver_lists.contains(&vendor).then_some(GpuState::Hidden),
        None => (!keeps_no_list).then_some(GpuState::NoCompute),
    }
}

fn without_compute_node(records: &Records, account: &Account) -> Option<GpuState> {
    let all_read = records.kfd_nodes.iter().all(|node| node.kind.is_some())
        && account.compute_nodes.iter().all(|node| node.address.is_some());
    if records.kfd_nodes.is_empty() || !all_read {
        return None;
    }
    let hidden =
        records.kfd_nodes.iter().filter(|node| node.kind == Some(KfdNodeKind::Hidden)).count();
    if hidden == 0 {
        return Some(GpuState::NoCompute);
    }
    let mut without_node = 0;
    for gpu in records.gpus.iter().filter(|gpu| gpu.partitions.is_empty()) {
        let driver = gpu.address.and_then(|address| records.function(address)?.driver.text());
        let vendor = driver.and_then(catalog::compute_driver_vendor);
        without_node +=
            usize::from(vendor.is_some_and(|vendor| vendor.is_listed_in(DeviceList::Kfd)));
    }
    // With fewer hidden nodes than such GPUs, there is no telling which are which.
    (hidden >= without_node).then_some(GpuState::Hidden)
}

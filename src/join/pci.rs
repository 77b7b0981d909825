//! PCI functions, and what their shape tells of the machine.

use super::Draft;
use super::locality::Locality;
use super::precedence::{merge_function, offer};
use crate::catalog;
use crate::collect::{Account, FunctionReport};
use crate::model::{
    FunctionRecord, PciAddress, PcieLink, Records, Role, Vendor, VendorId, Warning, WarningKind,
};

pub(super) fn add(draft: &mut Draft, account: &mut Account) {
    let mut added = Vec::new();
    for mut report in std::mem::take(&mut account.functions) {
        let address = report.record.address;
        report.record.placeholder_link = is_tunnel_end(&report);
        if let Some(locality) = Locality::of(&report, account.basis, &draft.records.host) {
            offer(&mut report.record.numa_node, locality.node);
            draft.localities.entry(address).or_default().merge(locality);
        }
        match draft.records.function_mut(address) {
            Some(known) => merge_function(known, report.record),
            None => added.push(report.record),
        }
    }
    draft.records.functions.append(&mut added);
    draft.records.functions.sort_by_key(|function| function.address);
}

/// USB4 fixes the link of a tunnel at 2.5 GT/s, whatever the tunnel carries.
fn is_tunnel_end(report: &FunctionReport) -> bool {
    let function = &report.record;
    let is_fixed = function.link.value().is_some_and(PcieLink::is_gen1)
        && function.max_link.value().is_none_or(PcieLink::is_gen1);
    is_fixed && (report.removable || function.id().is_some_and(catalog::is_tunnel_port))
}

/// So that "no GPUs" is never all that is said of a machine that computes.
pub(super) fn unsupported_accelerators(records: &Records) -> Vec<Warning> {
    let mut warnings = Vec::new();
    for function in &records.functions {
        if let Some((what, id)) = catalog::unsupported_accelerator(function).zip(function.id()) {
            let message = format!("{what} [{id}] is here, and is not supported");
            warnings.push(Warning::new(WarningKind::Unsupported, message).about(function.address));
        }
    }
    warnings
}

/// A virtual function is no device of its own while its parent is in view.
pub(super) fn is_shadowed(records: &Records, address: PciAddress) -> bool {
    let parent = records.function(address).and_then(|function| function.physical_function);
    parent.is_some_and(|parent| parent != address && records.function(parent).is_some())
}

/// Marks the two-port switch that AMD's and Intel's discrete GPUs carry in their own package.
pub(super) fn mark_package_bridges(records: &mut Records, gpu: PciAddress, vendor: Vendor) {
    let Some(&[ref above @ .., upstream, downstream]) =
        records.function(gpu).map(FunctionRecord::bridges)
    else {
        return;
    };
    let vendor_of = |bridge| records.function(bridge)?.vendor_id.value();
    let known_port = records
        .function(upstream)
        .and_then(FunctionRecord::id)
        .is_some_and(catalog::is_amd_package_port);
    // Ids alone miss new chips, and vendors alone match old chipsets, so the shape counts too.
    let in_package = match (vendor, vendor_of(upstream), vendor_of(downstream)) {
        (Vendor::Amd, ..) if known_port => true,
        (Vendor::Amd, Some(VendorId::AMD | VendorId::AMD_CPU), Some(VendorId::AMD))
        | (Vendor::Intel, Some(VendorId::INTEL), Some(VendorId::INTEL)) => !above.is_empty(),
        _ => false,
    };
    for bridge in [upstream, downstream] {
        if let Some(bridge) = records.function_mut(bridge) {
            bridge.in_package |= in_package;
        }
    }
}

/// Judged by displays, GPUs and their root ports alone, so that scans of any detail agree.
pub(super) fn shows_hypervisor(records: &Records) -> bool {
    let is_emulated = |function: &FunctionRecord| function.id().is_some_and(catalog::is_emulated);
    for function in &records.functions {
        if !matches!(function.role, Some(Role::Gpu | Role::Display)) {
            continue;
        }
        let path = function.path.as_ref().map_or("", |path| &path.text);
        let on_hyper_v = path.contains("/VMBUS:") || path.contains("/MSFT1000:");
        let root_port = function.bridges().first().and_then(|port| records.function(*port));
        if on_hyper_v || is_emulated(function) || root_port.is_some_and(is_emulated) {
            return true;
        }
    }
    false
}

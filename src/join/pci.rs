//! PCI functions, and what their shape tells of the machine.

use super::locality::Locality;
use super::precedence::merge_function;
use super::{Draft, mismatch};
use crate::catalog;

use crate::collect::{Account, Coverage, FunctionReport};
use crate::model::{
    Basis, Error, FunctionRecord, PciAddress, PcieLink, Records, Role, Topology, Vendor, Warning,
    WarningKind,
};

pub(super) fn add(draft: &mut Draft, account: &mut Account) -> Result<(), Error> {
    require_same_machine(draft, account)?;
    let mut added = Vec::with_capacity(account.functions.len());
    for mut report in std::mem::take(&mut account.functions) {
        let address = report.record.address;
        if draft.functions_settled && draft.records.function(address).is_none() {
            continue;
        }
        report.record.placeholder_link = is_tunnel_end(&report);
        if let Some(locality) = Locality::of(&report, account.basis, &draft.records.host) {
            report.record.numa_node.offer(locality.node);
            draft.localities.entry(address).or_default().merge(locality);
        }
        match draft.records.function_mut(address) {
            Some(known) => merge_function(known, report.record),
            None => added.push(report.record),
        }
    }
    draft.functions_settled |= account.basis == Basis::Observed && !added.is_empty();
    draft.bus_listed |= account.coverage == Coverage::Machine
        && added.iter().any(|function| function.role == Some(Role::Gpu));
    // Where a paste repeats an address, its last word stands.
    added.reverse();
    added.append(&mut draft.records.functions);
    added.sort_by_key(|function| function.address);
    added.dedup_by_key(|function| function.address);
    draft.records.functions = added;
    Ok(())
}

/// Judged by GPUs alone, since scans of any detail must agree.
fn require_same_machine(draft: &Draft, account: &mut Account) -> Result<(), Error> {
    let records = &draft.records;
    let is_gpu = |function: &&FunctionRecord| function.role == Some(Role::Gpu);
    let theirs: Vec<_> =
        account.functions.iter().map(|report| &report.record).filter(is_gpu).collect();
    // A cloud vendor's file serves every size of an instance, and some state made-up device ids.
    let is_layout = theirs.iter().any(|function| function.layout.is_some());
    let mut absent = Vec::new();
    for function in &theirs {
        let Some(known) = records.function(function.address) else {
            absent.push(function.address);
            continue;
        };
        let vendors_differ = known
            .vendor_id
            .value()
            .zip(function.vendor_id.value())
            .is_some_and(|(ours, theirs)| ours != theirs);
        let are_stated = !is_layout
            && [known, function].iter().all(|own| own.device_id.basis() != Ok(Basis::Inferred));
        let ids_differ = are_stated
            && known.id().zip(function.id()).is_some_and(|(ours, theirs)| ours != theirs);
        if vendors_differ || ids_differ {
            return Err(mismatch(
                account,
                format_args!("it has another device at {}", function.address),
            ));
        }
    }
    let ours: Vec<_> = records
        .functions
        .iter()
        .filter(is_gpu)
        .filter(|function| !is_shadowed(records, function.address))
        .collect();
    let is_listed =
        |address| account.functions.iter().any(|report| report.record.address == address);
    let unlisted = ours.iter().find(|function| !is_listed(function.address));
    let are_at_odds = draft.bus_listed && unlisted.is_some() && !absent.is_empty();
    if !draft.functions_settled && !are_at_odds {
        return Ok(());
    }
    if let Some(address) = absent.first()
        && !(is_layout
            && (unlisted.is_none() && !ours.is_empty() || absent.len() * 2 < theirs.len()))
    {
        return Err(mismatch(account, format_args!("it has no GPU at {address}")));
    }
    if let Some(function) = unlisted
        && account.coverage == Coverage::Machine
    {
        return Err(mismatch(account, format_args!("it lacks the GPU at {}", function.address)));
    }
    for report in &mut account.gpus {
        report.proves_gpu &=
            !report.record.address.is_some_and(|address| absent.contains(&address));
    }
    Ok(())
}

/// In a flat virtual machine, a topology file knows what the hypervisor hides.
pub(super) fn prefer_stated_layout(records: &mut Records) {
    if records.functions.iter().all(|function| function.layout.is_none()) {
        return;
    }
    let topology = Topology::from_records(std::mem::take(records));
    let is_hidden = topology.layout_is_hidden();
    *records = topology.into_records();
    for layout in records.functions.iter_mut().filter_map(|function| function.layout.as_mut()) {
        layout.overrides_pci |= is_hidden;
    }
}

/// USB4 fixes the link of a tunnel at 2.5 GT/s, whatever the tunnel carries.
fn is_tunnel_end(report: &FunctionReport) -> bool {
    let function = &report.record;
    let is_fixed = function.link.value().is_some_and(PcieLink::is_gen1)
        && function.max_link.value().is_none_or(PcieLink::is_gen1);
    is_fixed && (report.removable || function.id().is_some_and(catalog::is_tunnel_port))
}

/// So that a list of GPUs is never taken for all that a machine computes with.
pub(super) fn unsupported_accelerators(records: &Records) -> Vec<Warning> {
    let mut warnings = Vec::new();
    for function in records.functions.iter().filter(|own| own.role != Some(Role::Gpu)) {
        if let Some((what, id)) = catalog::unsupported_accelerator(function).zip(function.id()) {
            let message = format!("{what} [{id}] is here, and is not supported");
            warnings.push(Warning::new(WarningKind::Unsupported, message).about(function.address));
        }
    }
    warnings
}

/// A virtual function is no device of its own while its parent is in view.
pub(super) fn is_shadowed(records: &Records, address: PciAddress) -> bool {
    let parent = records.function(address).and_then(|function| function.physical_function.value());
    parent.is_some_and(|parent| parent != address && records.function(parent).is_some())
}

/// Marks the two-port switch that AMD's and Intel's discrete GPUs carry in their own package.
pub(super) fn mark_package_bridges(records: &mut Records, gpu: PciAddress, vendor: Vendor) {
    let Some(&[ref above @ .., upstream, downstream]) =
        records.function(gpu).map(FunctionRecord::bridges)
    else {
        return;
    };
    let vendor_of = |address| records.function(address)?.vendor_id.value();
    // A driver can name an address where PCI has another vendor's device.
    if vendor_of(gpu).is_some_and(|id| id != vendor.id()) {
        return;
    }
    let Some(switch) = &vendor.row().package_switch else { return };
    let upstream_id = records.function(upstream).and_then(FunctionRecord::id);
    // Ids alone miss new chips, and vendors alone match old chipsets, so the shape counts too.
    let has_its_vendors = match (vendor_of(upstream), vendor_of(downstream)) {
        (Some(upper), Some(lower)) => {
            switch.upstream_vendors.contains(&upper) && lower == vendor.id()
        }
        // A tree names no bridge.
        (None, None) => {
            let arch =
                records.gpu_at(gpu).and_then(|label| records.gpus[label.position()].arch.value());
            switch.since.is_some() && arch >= switch.since
        }
        _ => false,
    };
    let in_package =
        upstream_id.is_some_and(switch.is_known_port) || has_its_vendors && !above.is_empty();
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

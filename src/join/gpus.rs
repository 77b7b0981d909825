//! The list of GPUs, and each one's facts.

use std::collections::{BTreeMap, BTreeSet};

use super::precedence::merge_gpu;
use super::{Draft, identify, locality, mismatch, partitions, pci, state};
use crate::catalog;
use crate::collect::{Account, Coverage, DrmNode, IfNoGpu};
use crate::model::{
    Basis, Error, Fact, FunctionRecord, GpuLabel, GpuRecord, PciAddress, PcieLink, Records, Role,
    Text, Unknown, Vendor, Warning, WarningKind, hops, limits,
};

/// Adds the GPUs of an account that names them by address.
pub(super) fn add_addressed(draft: &mut Draft, account: &mut Account) -> Result<(), Error> {
    draft.records.kfd_nodes.append(&mut account.kfd_nodes);
    for report in &mut account.gpus {
        report.record.address =
            identify::with_domain(&draft.records, report).or(report.record.address);
    }
    let account = &*account;
    let owners = partitions::assign(draft, account);
    let mut vendors: BTreeMap<_, _> =
        owners.keys().map(|address| (*address, Vendor::Amd)).collect();
    for report in account.gpus.iter().filter(|report| report.proves_gpu) {
        vendors.extend(report.record.address.map(|address| (address, report.record.vendor)));
    }
    if account.basis == Basis::Observed || !draft.gpus_settled {
        add_gpus_on_pci(draft, &mut vendors);
    }
    limits::GPUS.check(vendors.len())?;
    for (address, vendor) in vendors {
        admit(draft, account, address, vendor)?;
    }
    limits::GPUS.check(draft.records.gpus.len())?;
    draft.records.gpus.sort_by_key(|gpu| (gpu.address.is_none(), gpu.address));

    for report in &account.gpus {
        let Some(label) = report.record.address.and_then(|address| draft.records.gpu_at(address))
        else {
            continue;
        };
        if draft.records.gpus[label.position()].vendor == report.record.vendor {
            merge(&mut draft.records, account, label, report.record.clone())?;
        }
    }
    if account.basis != Basis::Observed {
        if !draft.gpus_settled {
            draft.records.gpus.iter_mut().for_each(infer_identity);
        }
    } else {
        for gpu in &mut draft.records.gpus {
            withdraw_carve_out(gpu, &owners);
            if let Some(nodes) = gpu.address.and_then(|address| owners.get(&address)) {
                partitions::describe(gpu, nodes);
            }
            infer_identity(gpu);
        }
        complete(draft, account);
    }
    if account.coverage == Coverage::Machine {
        // A tree with no PCI devices, as in a gVisor sandbox, can contradict nothing.
        draft.gpus_settled |=
            !draft.records.gpus.is_empty() || matches!(account.if_no_gpu, IfNoGpu::ThereIsNone);
    }
    Ok(())
}

/// Adds to `vendors`, which holds the GPUs that drivers list, those that only PCI shows.
fn add_gpus_on_pci(draft: &mut Draft, vendors: &mut BTreeMap<PciAddress, Vendor>) {
    let mut warnings = Vec::new();
    for function in &draft.records.functions {
        let address = function.address;
        if let Some(claimed) = vendors.get(&address) {
            if function.vendor_id.value().is_some_and(|id| id != claimed.id()) {
                let message = format!(
                    "the {claimed} driver lists a GPU here, where PCI has another vendor's device"
                );
                warnings.push(Warning::new(WarningKind::Disagreement, message).about(address));
            }
            continue;
        }
        if pci::is_shadowed(&draft.records, address) {
            continue;
        }
        if let Some(vendor) = gpu_vendor(function) {
            vendors.insert(address, vendor);
        } else if function.role.is_none()
            && function.class.get().is_some()
            && function.path.is_some()
        {
            warnings.push(
                Warning::incomplete("this display adapter's vendor is unknown, so it may be a GPU")
                    .about(address),
            );
        }
    }
    draft.records.warnings.append(&mut warnings);
}

/// Whose GPU a function is, if it is one.
fn gpu_vendor(function: &FunctionRecord) -> Option<Vendor> {
    let by_driver = function.driver.text().and_then(catalog::compute_driver_vendor);
    // Without a class, the driver or the product still tells.
    let known_product = function
        .id()
        .is_some_and(|id| catalog::arch(id).is_some() && catalog::nvswitch(id).is_none());
    let is_gpu =
        function.role.map_or(by_driver.is_some() || known_product, |role| role == Role::Gpu);
    if !is_gpu {
        return None;
    }
    function.vendor_id.value().map_or(by_driver, Vendor::from_id)
}

/// Makes sure that there is a GPU at `address`.
fn admit(
    draft: &mut Draft,
    account: &Account,
    address: PciAddress,
    vendor: Vendor,
) -> Result<(), Error> {
    // A driver can list a GPU that has since left the bus, so a bundle may add to its own list.
    let is_closed = draft.gpus_settled && !draft.rests_on_bundle_of(account);
    let records = &mut draft.records;
    let known = records.gpu_at(address).map(|label| records.gpus[label.position()].vendor);
    if known == Some(vendor) {
        return Ok(());
    }
    if known.is_some() || is_closed {
        identify::require_vendor(records, account, vendor)?;
        return Err(mismatch(
            account,
            format_args!("it has no {} GPU at {address}", vendor.brand()),
        ));
    }
    let mut gpu = GpuRecord::new(vendor, Some(address));
    if account.basis == Basis::Observed {
        // Every file that could state these has been looked for.
        gpu.model = Fact::ABSENT;
        gpu.compute_units = Fact::ABSENT;
        gpu.memory = Fact::ABSENT;
        gpu.uuid = Fact::ABSENT;
        gpu.minor = Fact::ABSENT;
        gpu.memory_node = Fact::ABSENT;
        gpu.asleep = Fact::ABSENT;
        gpu.cpus = Fact::ABSENT;
    }
    if let Some(function) = records.function_mut(address) {
        function.role = Some(Role::Gpu);
        gpu.device_id = function.device_id;
        gpu.asleep.offer(function.asleep);
    }
    records.gpus.push(gpu);
    Ok(())
}

pub(super) fn merge(
    records: &mut Records,
    account: &Account,
    label: GpuLabel,
    theirs: GpuRecord,
) -> Result<(), Error> {
    let ours = &mut records.gpus[label.position()];
    if account.basis != Basis::Observed {
        identify::require_same_gpu(account, label, ours, &theirs)?;
    }
    merge_gpu(ours, theirs);
    if ours.model.get().is_some() || ours.address.is_some() {
        infer_identity(ours);
    }
    Ok(())
}

/// An APU's VRAM is a carve-out, which can be a two-hundredth of what a runtime may allocate.
fn withdraw_carve_out(gpu: &mut GpuRecord, owners: &partitions::Owners<'_>) {
    let nodes = gpu.address.and_then(|address| owners.get(&address));
    let arch = nodes.and_then(|nodes| nodes.iter().find_map(|node| node.arch)).or(gpu.arch.value());
    if arch.and_then(|arch| arch.processor().integrated) == Some(true)
        && gpu.memory.value() == gpu.vram.value()
    {
        gpu.memory = Fact::ABSENT;
    }
}

/// Fills in what the catalogue knows of the product.
fn infer_identity(gpu: &mut GpuRecord) {
    let id = gpu.id();
    if let Some(name) = id.and_then(catalog::model) {
        gpu.model.offer(Fact::Known(Text::new(name), Basis::Inferred));
    }
    let arch =
        id.and_then(catalog::arch).or_else(|| catalog::arch_of_name(gpu.vendor, gpu.model.text()?));
    gpu.arch.offer(Fact::inferred(arch));
    if gpu.wavefront_size.basis() != Ok(Basis::Observed) {
        gpu.wavefront_size =
            Fact::inferred(gpu.arch.value().map(|arch| arch.processor().wavefront_size));
    }
}

/// Derives what follows from a GPU's place on PCI.
pub(super) fn complete(draft: &mut Draft, account: &Account) {
    for position in 0..draft.records.gpus.len() {
        let mut gpu = draft.records.gpus[position].clone();
        let Some(address) = gpu.address else { continue };
        pci::mark_package_bridges(&mut draft.records, address, gpu.vendor);
        gpu.integrated = Fact::inferred(is_integrated(&gpu, &draft.records));
        if let Some(function) = draft.records.function_mut(address) {
            function.placeholder_link |= catalog::is_on_cpu_package(&gpu);
        }
        let records = &draft.records;
        gpu.state = state::of(&gpu, records, account);
        let slot_link = slot_link(&gpu, records);
        gpu.slot_link.offer(slot_link);
        if gpu.device_nodes.is_empty() {
            gpu.device_nodes = device_nodes(&gpu, account);
        }
        let on_pci = draft.localities.get(&address).cloned().unwrap_or_default();
        gpu.sysfs_path.offer(Fact::found(on_pci.directory.clone()));
        let disagreement = locality::place(&mut gpu, on_pci, records);
        draft.records.warnings.extend(disagreement);
        draft.records.gpus[position] = gpu;
    }
    partitions::count(&mut draft.records);
    if draft.records.host.virtual_machine.value() != Some(true)
        && pci::shows_hypervisor(&draft.records)
    {
        draft.records.host.virtual_machine = Fact::inferred(Some(true));
    }
}

fn is_integrated(gpu: &GpuRecord, records: &Records) -> Option<bool> {
    if let Some(known) = gpu.arch.value().and_then(|arch| arch.processor().integrated) {
        return Some(known);
    }
    let path = records.function(gpu.address?)?.path.as_ref()?;
    let is_virtual =
        records.host.virtual_machine.value() == Some(true) || pci::shows_hypervisor(records);
    (gpu.vendor.row().is_built_in_at)(catalog::Place { path, is_virtual })
}

fn slot_link(gpu: &GpuRecord, records: &Records) -> Fact<PcieLink> {
    let Some(function) = gpu.address.and_then(|address| records.function(address)) else {
        return Fact::ABSENT;
    };
    if function.link.is_unknown_for(Unknown::Asleep) {
        return Fact::Unknown(Unknown::Asleep);
    }
    // Without its path, a GPU's own link may be the one inside its package.
    if function.path.is_none() && gpu.vendor.row().package_switch.is_some() {
        return Fact::ABSENT;
    }
    let slot = hops(records, function)[0];
    let basis_at = |end: Option<PciAddress>| records.function(end?).map(|end| end.link.basis());
    let card = basis_at(Some(slot.device)).unwrap_or(Err(Unknown::Absent));
    match slot.link {
        Some(link) => Fact::Known(
            link,
            card.ok().or(basis_at(slot.port).and_then(Result::ok)).unwrap_or(Basis::Inferred),
        ),
        None => Fact::Unknown(card.err().unwrap_or(Unknown::Absent)),
    }
}

fn device_nodes(gpu: &GpuRecord, account: &Account) -> Vec<Text> {
    let own = account.drm_nodes.iter().filter(|report| Some(report.owner) == gpu.address);
    let mut drm: BTreeSet<_> = own.map(|report| report.node).collect();
    drm.extend(
        gpu.partitions.iter().filter_map(|partition| partition.render_minor).map(DrmNode::Render),
    );
    let nvidia = gpu.minor.value().map(|minor| format!("/dev/nvidia{minor}"));
    nvidia.into_iter().chain(drm.into_iter().map(DrmNode::path)).map(Text::new).collect()
}

/// A log shows GPUs where nothing else does. It may be old, so the machine's own files overrule it.
pub(super) fn add_logged(draft: &mut Draft, accounts: &mut [Account]) -> Result<(), Error> {
    let is_alone = draft.records.gpus.is_empty() && !draft.gpus_settled;
    let log = super::log::merged(accounts.iter().flat_map(|account| &account.log));
    let lost: BTreeSet<_> = log.iter().flat_map(|log| log.lost_gpus()).collect();
    for account in accounts.iter_mut().filter(|account| account.coverage == Coverage::Logged) {
        // Another log may show a later boot.
        account.unresponsive.retain(|address| lost.contains(address));
        if is_alone {
            add_addressed(draft, account)?;
        }
        if draft.functions_settled {
            account.unresponsive.clear();
        }
    }
    Ok(())
}

//! The precedence table. Where two sources state one fact, the first row that differs decides.
//!
//! | Rule | Wins |
//! |---|---|
//! | Basis | Observed, then imported, then inferred |
//! | Coverage | A source that shows the whole machine, then one with addresses, then one with numbers |
//! | Order | The source that was given first |
//!
//! Accounts are merged in that order, so a fact gives way only to a stronger basis.

use crate::collect::Account;
use crate::collect::Coverage;
use crate::model::{Fact, FunctionRecord, GpuRecord, Host, Unknown};

pub(super) fn sort(accounts: &mut [Account]) {
    // Among the outputs that number their GPUs, none is more to be believed than another.
    accounts.sort_by_key(|account| (account.basis, account.coverage.min(Coverage::AllNumbered)));
}

/// Takes `theirs` if it is better known than `ours`, or says more of why neither is known.
pub(super) fn offer<T>(ours: &mut Fact<T>, theirs: Fact<T>) {
    let is_better = match (ours.basis(), theirs.basis()) {
        (Ok(our_basis), Ok(their_basis)) => their_basis < our_basis,
        (Ok(_), Err(_)) => false,
        (Err(_), Ok(_)) => true,
        (Err(_), Err(Unknown::NotCollected)) => false,
        (Err(our_reason), Err(_)) => matches!(our_reason, Unknown::NotCollected | Unknown::Absent),
    };
    if is_better {
        *ours = theirs;
    }
}

/// For facts that keep no basis.
pub(super) fn fill<T>(ours: &mut Option<T>, theirs: Option<T>) {
    if ours.is_none() {
        *ours = theirs;
    }
}

pub(super) fn merge_host(ours: &mut Host, theirs: Host) {
    fill(&mut ours.name, theirs.name);
    fill(&mut ours.cpu_arch, theirs.cpu_arch);
    fill(&mut ours.cpu_model, theirs.cpu_model);
    fill(&mut ours.virtual_machine, theirs.virtual_machine);
    fill(&mut ours.nvidia_driver, theirs.nvidia_driver);
    fill(&mut ours.nvidia_module, theirs.nvidia_module);
    ours.has_nvlink_disabled |= theirs.has_nvlink_disabled;
    fill(&mut ours.amdgpu_noretry, theirs.amdgpu_noretry);
    ours.reduced_detail = ours.reduced_detail.or(theirs.reduced_detail);
    ours.has_peer_memory |= theirs.has_peer_memory;
    fill(&mut ours.cpus, theirs.cpus);
    fill(&mut ours.packages, theirs.packages);
    fill(&mut ours.numa_nodes, theirs.numa_nodes);
}

pub(super) fn merge_function(ours: &mut FunctionRecord, theirs: FunctionRecord) {
    fill(&mut ours.path, theirs.path);
    fill(&mut ours.role, theirs.role);
    fill(&mut ours.layout, theirs.layout);
    fill(&mut ours.subsystem, theirs.subsystem);
    offer(&mut ours.vendor_id, theirs.vendor_id);
    offer(&mut ours.device_id, theirs.device_id);
    offer(&mut ours.class, theirs.class);
    offer(&mut ours.driver, theirs.driver);
    offer(&mut ours.numa_node, theirs.numa_node);
    offer(&mut ours.asleep, theirs.asleep);
    offer(&mut ours.link, theirs.link);
    offer(&mut ours.max_link, theirs.max_link);
    offer(&mut ours.iommu_group, theirs.iommu_group);
    offer(&mut ours.bars, theirs.bars);
    ours.placeholder_link |= theirs.placeholder_link;
    fill(&mut ours.physical_function, theirs.physical_function);
    fill(&mut ours.enabled_vfs, theirs.enabled_vfs);
    fill(&mut ours.total_vfs, theirs.total_vfs);
    if ours.names.is_empty() {
        ours.names = theirs.names;
    }
}

pub(super) fn merge_gpu(ours: &mut GpuRecord, theirs: GpuRecord) {
    // Links go down over time, and their listings carry none, so the worst one stands.
    let down = |gpu: &GpuRecord| {
        let wires = gpu.stated_wires.as_ref()?;
        Some((wires.is_empty(), wires.iter().filter(|wire| !wire.active).count(), wires.len()))
    };
    let has_more_links_down = down(&theirs) >= down(ours);
    fill(&mut ours.device_id, theirs.device_id);
    offer(&mut ours.model, theirs.model);
    offer(&mut ours.arch, theirs.arch);
    offer(&mut ours.wavefront_size, theirs.wavefront_size);
    offer(&mut ours.compute_units, theirs.compute_units);
    offer(&mut ours.memory, theirs.memory);
    offer(&mut ours.uuid, theirs.uuid);
    offer(&mut ours.minor, theirs.minor);
    offer(&mut ours.numa_node, theirs.numa_node);
    offer(&mut ours.memory_node, theirs.memory_node);
    offer(&mut ours.cpus, theirs.cpus);
    offer(&mut ours.slot_link, theirs.slot_link);
    fill(&mut ours.vram, theirs.vram);
    fill(&mut ours.gtt, theirs.gtt);
    fill(&mut ours.state, theirs.state);
    fill(&mut ours.sramecc, theirs.sramecc);
    fill(&mut ours.hive, theirs.hive);
    fill(&mut ours.vbios, theirs.vbios);
    fill(&mut ours.stated_ends, theirs.stated_ends);
    fill(&mut ours.compute_partition, theirs.compute_partition);
    fill(&mut ours.memory_partition, theirs.memory_partition);
    ours.mig_mode = theirs.mig_mode.or(ours.mig_mode);
    ours.has_mig_devices = theirs.has_mig_devices.or(ours.has_mig_devices);
    fill(&mut ours.mig_instances, theirs.mig_instances);
    if has_more_links_down {
        ours.stated_wires = theirs.stated_wires;
    }
}

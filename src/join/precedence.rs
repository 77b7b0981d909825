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
use crate::model::{FunctionRecord, GpuRecord, Host};

pub(super) fn sort(accounts: &mut [Account]) {
    // Among the outputs that number their GPUs, none is more to be believed than another.
    accounts.sort_by_key(|account| (account.basis, account.coverage.min(Coverage::AllNumbered)));
}

/// For facts that keep no basis.
pub(super) fn fill<T>(ours: &mut Option<T>, theirs: Option<T>) {
    if ours.is_none() {
        *ours = theirs;
    }
}

pub(super) fn merge_host(ours: &mut Host, theirs: Host) {
    ours.name.offer(theirs.name);
    ours.cpu_arch.offer(theirs.cpu_arch);
    ours.cpu_model.offer(theirs.cpu_model);
    ours.virtual_machine.offer(theirs.virtual_machine);
    ours.nvidia_driver.offer(theirs.nvidia_driver);
    ours.nvidia_module.offer(theirs.nvidia_module);
    ours.has_nvlink_disabled |= theirs.has_nvlink_disabled;
    ours.amdgpu_noretry.offer(theirs.amdgpu_noretry);
    ours.reduced_detail = ours.reduced_detail.or(theirs.reduced_detail);
    ours.has_peer_memory |= theirs.has_peer_memory;
    ours.cpus.offer(theirs.cpus);
    ours.packages.offer(theirs.packages);
    ours.numa_nodes.offer(theirs.numa_nodes);
}

pub(super) fn merge_function(ours: &mut FunctionRecord, theirs: FunctionRecord) {
    fill(&mut ours.path, theirs.path);
    fill(&mut ours.role, theirs.role);
    fill(&mut ours.layout, theirs.layout);
    ours.subsystem.offer(theirs.subsystem);
    ours.vendor_id.offer(theirs.vendor_id);
    ours.device_id.offer(theirs.device_id);
    ours.class.offer(theirs.class);
    ours.driver.offer(theirs.driver);
    ours.numa_node.offer(theirs.numa_node);
    ours.asleep.offer(theirs.asleep);
    ours.link.offer(theirs.link);
    ours.max_link.offer(theirs.max_link);
    ours.iommu_group.offer(theirs.iommu_group);
    ours.bars.offer(theirs.bars);
    ours.placeholder_link |= theirs.placeholder_link;
    ours.physical_function.offer(theirs.physical_function);
    ours.enabled_vfs.offer(theirs.enabled_vfs);
    ours.total_vfs.offer(theirs.total_vfs);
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
    ours.device_id.offer(theirs.device_id);
    ours.model.offer(theirs.model);
    ours.arch.offer(theirs.arch);
    ours.wavefront_size.offer(theirs.wavefront_size);
    ours.compute_units.offer(theirs.compute_units);
    ours.memory.offer(theirs.memory);
    ours.uuid.offer(theirs.uuid);
    ours.minor.offer(theirs.minor);
    ours.numa_node.offer(theirs.numa_node);
    ours.memory_node.offer(theirs.memory_node);
    ours.cpus.offer(theirs.cpus);
    ours.slot_link.offer(theirs.slot_link);
    ours.vram.offer(theirs.vram);
    ours.gtt.offer(theirs.gtt);
    ours.state.offer(theirs.state);
    ours.sramecc.offer(theirs.sramecc);
    ours.hive.offer(theirs.hive);
    ours.vbios.offer(theirs.vbios);
    fill(&mut ours.stated_ends, theirs.stated_ends);
    ours.compute_partition.offer(theirs.compute_partition);
    ours.memory_partition.offer(theirs.memory_partition);
    ours.mig_mode.offer(theirs.mig_mode);
    ours.has_mig_devices.offer(theirs.has_mig_devices);
    ours.mig_instances.offer(theirs.mig_instances);
    if has_more_links_down {
        ours.stated_wires = theirs.stated_wires;
    }
}

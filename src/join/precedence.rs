//! The precedence table. Where two sources state one fact, the first row that differs decides.
//!
//! | Rule | Wins |
//! |---|---|
//! | Basis | Observed, then imported, then inferred |
//! | Coverage | A source that shows the whole machine, then one with addresses, then one with numbers |
//! | Order | The source that was given first |
//!
//! Accounts are merged in that order, so a fact gives way only to a stronger basis. Each merge names
//! every member of its record, so that a new one does not compile until it has a rule.

use crate::evidence::{Account, Coverage, Evidence};
use crate::model::{
    Basis, Fact, FunctionRecord, GpuRecord, Host, NicRecord, NumaNode, Port, PortState, StatedPair,
    StatedWire, Unknown,
};

pub(super) fn in_order(evidence: &Evidence) -> Vec<&Account> {
    let mut accounts: Vec<_> = evidence.accounts.iter().collect();
    // NCCL loads one topology file, so one that was given takes the place of the machine's own.
    let mut functions = evidence.accounts.iter().flat_map(|account| &account.functions);
    if functions.all(|function| function.record.layout.is_none()) {
        accounts.extend(&evidence.nccl_layout);
    }
    // Among the outputs that number their GPUs, none is more to be believed than another.
    accounts.sort_by_key(|account| (account.basis, account.coverage.min(Coverage::AllNumbered)));
    accounts
}

pub(super) fn fill<T>(ours: &mut Option<T>, theirs: Option<T>) {
    if ours.is_none() {
        *ours = theirs;
    }
}

fn fill_list<T>(ours: &mut Vec<T>, theirs: Vec<T>) {
    if ours.is_empty() {
        *ours = theirs;
    }
}

pub(super) fn host(mut host: Host, accounts: &[&Account]) -> Host {
    for account in accounts {
        merge_host(&mut host, account.host.clone());
    }
    if let Fact::Known(nodes, basis) = &host.numa_nodes {
        let memory = NumaNode::memory_beside_cpus(nodes).ok_or(Unknown::Absent);
        host.memory.offer(Fact::new(memory, *basis));
    }
    host
}

fn merge_host(ours: &mut Host, theirs: Host) {
    let Host {
        name,
        vendor,
        product,
        bios,
        cpu_arch,
        cpu_model,
        virtual_machine,
        nvidia_driver,
        nvidia_module,
        has_nvlink_disabled,
        amdgpu_driver,
        amdgpu_noretry,
        has_peer_memory,
        reduced_detail,
        cpus,
        packages,
        l3_domains,
        core_kinds,
        memory,
        numa_nodes,
    } = theirs;
    ours.name.offer(name);
    ours.vendor.offer(vendor);
    ours.product.offer(product);
    ours.bios.offer(bios);
    ours.cpu_arch.offer(cpu_arch);
    ours.cpu_model.offer(cpu_model);
    ours.virtual_machine.offer(virtual_machine);
    ours.nvidia_driver.offer(nvidia_driver);
    ours.nvidia_module.offer(nvidia_module);
    ours.has_nvlink_disabled |= has_nvlink_disabled;
    ours.amdgpu_driver.offer(amdgpu_driver);
    ours.amdgpu_noretry.offer(amdgpu_noretry);
    ours.has_peer_memory |= has_peer_memory;
    fill(&mut ours.reduced_detail, reduced_detail);
    ours.cpus.offer(cpus);
    ours.packages.offer(packages);
    ours.l3_domains.offer(l3_domains);
    ours.core_kinds.offer(core_kinds);
    ours.memory.offer(memory);
    merge_nodes(&mut ours.numa_nodes, numa_nodes);
}

/// lscpu lists the same nodes as numactl does, without their memory and their distances.
fn merge_nodes(ours: &mut Fact<Vec<NumaNode>>, theirs: Fact<Vec<NumaNode>>) {
    let (Fact::Known(nodes, Basis::Imported), Some(others)) = (&mut *ours, theirs.slice()) else {
        return ours.offer(theirs);
    };
    for node in nodes {
        let Some(other) = others.iter().find(|it| it.id == node.id && it.cpus == node.cpus) else {
            continue;
        };
        fill(&mut node.memory_bytes, other.memory_bytes);
        fill(&mut node.distances, other.distances.clone());
    }
    ours.offer(theirs);
}

pub(super) fn merge_function(ours: &mut FunctionRecord, theirs: FunctionRecord) {
    let FunctionRecord {
        address: _,
        path,
        role,
        vendor_id,
        device_id,
        class,
        driver,
        numa_node,
        asleep,
        link,
        max_link,
        in_package,
        placeholder_link,
        layout,
        subsystem,
        physical_function,
        enabled_vfs,
        total_vfs,
        iommu_group,
        bars,
        names,
        stacked_interfaces,
    } = theirs;
    fill(&mut ours.path, path);
    fill(&mut ours.role, role);
    ours.vendor_id.offer(vendor_id);
    ours.device_id.offer(device_id);
    ours.class.offer(class);
    ours.driver.offer(driver);
    ours.numa_node.offer(numa_node);
    ours.asleep.offer(asleep);
    ours.link.offer(link);
    ours.max_link.offer(max_link);
    ours.in_package |= in_package;
    ours.placeholder_link |= placeholder_link;
    fill(&mut ours.layout, layout);
    ours.subsystem.offer(subsystem);
    ours.physical_function.offer(physical_function);
    ours.enabled_vfs.offer(enabled_vfs);
    ours.total_vfs.offer(total_vfs);
    ours.iommu_group.offer(iommu_group);
    ours.bars.offer(bars);
    fill_list(&mut ours.names, names);
    fill_list(&mut ours.stacked_interfaces, stacked_interfaces);
}

pub(super) fn merge_gpu(ours: &mut GpuRecord, theirs: GpuRecord) {
    let GpuRecord {
        address: _,
        vendor: _,
        device_id,
        model,
        arch,
        wavefront_size,
        compute_units,
        memory,
        vram,
        gtt,
        uuid,
        minor,
        device_nodes,
        numa_node,
        memory_node,
        cpus,
        slot_link,
        state,
        asleep,
        integrated,
        sramecc,
        hive,
        compute_partition,
        memory_partition,
        partitions,
        expected_partitions,
        mig_mode,
        has_mig_devices,
        mig_instances,
        stated_wires,
        stated_ends,
        firmware,
        vbios,
        serial,
        part_number,
        physical_slot,
        module_id,
        rack_place,
        pod,
        sysfs_path,
        wiring: _,
    } = theirs;
    ours.device_id.offer(device_id);
    ours.model.offer(model);
    ours.arch.offer(arch);
    ours.wavefront_size.offer(wavefront_size);
    ours.compute_units.offer(compute_units);
    ours.memory.offer(memory);
    ours.vram.offer(vram);
    ours.gtt.offer(gtt);
    ours.uuid.offer(uuid);
    ours.minor.offer(minor);
    fill_list(&mut ours.device_nodes, device_nodes);
    ours.numa_node.offer(numa_node);
    ours.memory_node.offer(memory_node);
    ours.cpus.offer(cpus);
    ours.slot_link.offer(slot_link);
    ours.state.offer(state);
    ours.asleep.offer(asleep);
    ours.integrated.offer(integrated);
    ours.sramecc.offer(sramecc);
    ours.hive.offer(hive);
    ours.compute_partition.offer(compute_partition);
    ours.memory_partition.offer(memory_partition);
    fill_list(&mut ours.partitions, partitions);
    ours.expected_partitions.offer(expected_partitions);
    ours.mig_mode.offer(mig_mode);
    ours.has_mig_devices.offer(has_mig_devices);
    ours.mig_instances.offer(mig_instances);
    // Links go down over time, and their listings carry no time, so the worst one stands.
    if outage(stated_wires.as_deref()) >= outage(ours.stated_wires.as_deref()) {
        ours.stated_wires = stated_wires;
    }
    fill(&mut ours.stated_ends, stated_ends);
    ours.firmware.offer(firmware);
    ours.vbios.offer(vbios);
    ours.serial.offer(serial);
    ours.part_number.offer(part_number);
    ours.physical_slot.offer(physical_slot);
    ours.module_id.offer(module_id);
    ours.rack_place.offer(rack_place);
    ours.pod.offer(pod);
    ours.sysfs_path.offer(sysfs_path);
}

/// How bad a list of links is. Worse sorts last.
#[derive(PartialEq, PartialOrd)]
struct Outage {
    has_no_link: bool,
    down: usize,
    listed: usize,
}

fn outage(wires: Option<&[StatedWire]>) -> Option<Outage> {
    let wires = wires?;
    let down = wires.iter().filter(|wire| !wire.active).count();
    Some(Outage { has_no_link: wires.is_empty(), down, listed: wires.len() })
}

/// A later source finds a NIC by its label alone, so it moves none that has its place.
pub(super) fn merge_nic(ours: &mut NicRecord, theirs: NicRecord) {
    let NicRecord {
        label: _,
        address,
        kind: _,
        purpose: _,
        basis: _,
        board_id,
        physical_slot,
        serial,
        part_number,
        guid,
        firmware,
        numa_node: _,
        ports,
        device_node,
        stated_interfaces,
    } = theirs;
    if ours.basis == Basis::Imported {
        fill(&mut ours.address, address);
    }
    fill_list(&mut ours.stated_interfaces, stated_interfaces);
    ours.board_id.offer(board_id);
    ours.physical_slot.offer(physical_slot);
    ours.serial.offer(serial);
    ours.part_number.offer(part_number);
    ours.guid.offer(guid);
    ours.firmware.offer(firmware);
    merge_ports(&mut ours.ports, ports);
    ours.device_node.offer(device_node);
}

/// Saved outputs each know things that the others leave out: hwloc has GIDs, and `ibstat` none.
fn merge_ports(ours: &mut Fact<Vec<Port>>, theirs: Fact<Vec<Port>>) {
    let offered =
        [ours.get(), theirs.get()].into_iter().flatten().flatten().cloned().collect::<Vec<_>>();
    ours.offer(theirs);
    let Fact::Known(ports, Basis::Imported) = ours else { return };
    for port in ports {
        for other in offered.iter().filter(|other| other.number == port.number) {
            port.gids = port.gids.take().or_else(|| other.gids.clone());
            port.guid = port.guid.or(other.guid);
            port.lid = port.lid.or(other.lid);
            port.mtu = port.mtu.or(other.mtu);
            port.mbit_s = port.mbit_s.or(other.mbit_s);
            port.link_layer = port.link_layer.or(other.link_layer);
            // These listings carry no time, so a port that one shows as not active stays so.
            if other.state.is_some() && matches!(port.state, None | Some(PortState::Active)) {
                port.state = other.state;
            }
            if port.state == other.state {
                fill(&mut port.physical_state, other.physical_state.clone());
            }
        }
    }
}

/// Tables of one machine each know what the other leaves out. The later one stands.
pub(super) fn merge_pair(ours: &mut StatedPair, theirs: StatedPair) {
    let StatedPair { pci, nvlinks, xgmi, weight, p2p } = theirs;
    ours.pci = pci.or(ours.pci);
    ours.nvlinks = nvlinks.or(ours.nvlinks);
    ours.xgmi = xgmi.filter(|link| link.count.is_some()).or(ours.xgmi).or(xgmi);
    ours.weight = weight.or(ours.weight);
    ours.p2p = p2p.or(ours.p2p);
}

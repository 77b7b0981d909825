//! Which GPU each compute node belongs to, and whether a GPU has all of its partitions.

use std::collections::BTreeMap;

use super::bus;
use crate::catalog;
use crate::evidence::{Account, ComputeNode};
use crate::model::{
    Arch, Basis, ByAddress, Bytes, DeviceId, DeviceNode, DeviceNodeKind, Fact, FunctionRecord,
    GpuLabel, GpuRecord, GpuState, KfdNode, KfdNodeKind, Partition, PartitionId, PciAddress, PciId,
    Reading, Role, Text, Vendor, Warning, WarningKind,
};

/// KFD is this vendor's own view.
pub(super) const VENDOR: Vendor = Vendor::Amd;

/// The compute nodes of each GPU.
pub(super) type Owners<'a> = BTreeMap<PciAddress, Vec<&'a ComputeNode>>;

pub(super) fn assign<'a>(
    functions: &[FunctionRecord],
    account: &'a Account,
    warnings: &mut Vec<Warning>,
) -> Owners<'a> {
    let drm_owners: BTreeMap<_, _> =
        account.drm_nodes.iter().map(|report| (report.node, report.owner)).collect();
    let mut owners = Owners::new();
    for node in &account.compute_nodes {
        let arch = node
            .arch
            .or_else(|| catalog::arch(PciId { vendor: VENDOR.id(), device: node.device_id? }));
        let can_partition = arch.is_none_or(Arch::partitions);
        let by_location =
            node.address.map(|stated| owner_by_location(functions, stated, can_partition));
        let render_node =
            node.render_minor.map(|minor| DeviceNode::new(DeviceNodeKind::Render, minor));
        let render_owner = render_node.and_then(|file| drm_owners.get(&file).copied());
        let by_render_node = render_owner.filter(|address| is_kfd_gpu(functions, *address));

        let Some(address) = by_render_node.or(by_location) else {
            warnings.push(
                Warning::incomplete("this GPU node has no PCI address, so it is left out")
                    .at(&node.path),
            );
            continue;
        };
        let disagreement = |message: String| {
            Warning::new(WarningKind::Disagreement, message).at(&node.path).about(address)
        };
        if let Some(other) = by_location
            && other.function_zero() != address.function_zero()
        {
            warnings.push(disagreement(format!(
                "its location is {other}, and its render node is {address}'s"
            )));
        }
        let nodes = owners.entry(address).or_default();
        match nodes.first() {
            Some(first) if !can_partition => warnings.push(disagreement(format!(
                "KFD node {} has the same address, so this one is left out",
                first.id
            ))),
            _ => nodes.push(node),
        }
    }
    owners
}

fn is_kfd_gpu(functions: &[FunctionRecord], address: PciAddress) -> bool {
    let Some(function) = functions.at(address) else { return false };
    function.role == Some(Role::Gpu)
        && function.vendor_id.value().is_none_or(|id| id == VENDOR.id())
        && !bus::is_shadowed(functions, address)
}

/// A partition's number is mixed into the function bits of its location.
fn owner_by_location(
    functions: &[FunctionRecord],
    stated: PciAddress,
    can_partition: bool,
) -> PciAddress {
    if is_kfd_gpu(functions, stated) {
        return stated;
    }
    if can_partition || is_kfd_gpu(functions, stated.function_zero()) {
        stated.function_zero()
    } else {
        stated
    }
}

/// Adds what its compute nodes say of `gpu`. They outrank the driver's other files.
pub(super) fn describe(gpu: &mut GpuRecord, owners: &Owners<'_>) {
    let nodes = gpu.address.and_then(|address| owners.get(&address));
    withdraw_carve_out(gpu, nodes.map_or(&[], Vec::as_slice));
    let Some(nodes) = nodes else { return };
    let first_stated =
        |pick: fn(&ComputeNode) -> Option<u32>| nodes.iter().find_map(|node| pick(node));
    gpu.state = Fact::Known(GpuState::Ready, Basis::Observed);
    gpu.device_id.offer(Fact::found(nodes.iter().find_map(|node| node.device_id)));
    gpu.hive = Fact::found(nodes.iter().find_map(|node| node.hive));
    gpu.sramecc = Fact::found(nodes.iter().find_map(|node| node.sramecc));
    gpu.arch.offer(Fact::found(nodes.iter().find_map(|node| node.arch)));
    gpu.wavefront_size.offer(Fact::found(first_stated(|node| node.wavefront_size)));
    gpu.compute_units = Fact::found(total_units(nodes));

    let from_files = std::mem::replace(&mut gpu.memory, Fact::observed(total_memory(nodes)));
    gpu.memory.offer(from_files);

    // Since Linux 7 each partition has an id of its own, and only the PCI device has the GPU's.
    let mut uuid = Fact::found(nodes.iter().find_map(|node| node.uuid));
    if nodes.len() == 1 {
        std::mem::swap(&mut uuid, &mut gpu.uuid);
    }
    gpu.uuid.offer(uuid);

    let arch = gpu.arch.value().or_else(|| catalog::arch(gpu.id()?));
    gpu.partitions = partitions(nodes, arch.is_some_and(Arch::partitions));
}

/// An APU's VRAM is a carve-out, which can be a two-hundredth of what a runtime may allocate.
fn withdraw_carve_out(gpu: &mut GpuRecord, nodes: &[&ComputeNode]) {
    let arch = nodes.iter().find_map(|node| node.arch).or(gpu.arch.value());
    if arch.and_then(|arch| arch.processor().integrated) == Some(true)
        && gpu.memory.value() == gpu.vram.value()
    {
        gpu.memory = Fact::ABSENT;
    }
}

fn total_units(nodes: &[&ComputeNode]) -> Option<u32> {
    let mut total = 0u32;
    for node in nodes {
        total = total.checked_add(node.compute_units?)?;
    }
    (total > 0).then_some(total)
}

fn total_memory(nodes: &[&ComputeNode]) -> Reading<Bytes> {
    let mut total = 0u64;
    for node in nodes {
        total = total.saturating_add(node.memory?.get());
    }
    Ok(Bytes::new(total))
}

fn partitions(nodes: &[&ComputeNode], can_partition: bool) -> Vec<Partition> {
    // Where the function bits number the partitions, a hidden one leaves a gap and shifts no other.
    let bits: Option<Vec<u8>> = nodes.iter().map(|node| Some(node.address?.function())).collect();
    let bits = bits.filter(|bits| can_partition && bits.is_sorted_by(|a, b| a < b));
    let mut partitions = Vec::new();
    for (position, node) in nodes.iter().enumerate() {
        partitions.push(Partition {
            id: PartitionId::new(
                bits.as_ref().map_or(position as u32, |bits| bits[position].into()),
            ),
            kfd_node: node.id,
            kfd_gpu_id: node.gpu_id,
            render_minor: node.render_minor,
            card_minor: None,
            uuid: node.uuid,
            compute_units: node.compute_units,
            memory_bytes: node.memory.ok(),
        });
    }
    partitions
}

/// GPUs that are alike in these should have one number of partitions.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Kind {
    device_id: Option<DeviceId>,
    mode: Option<Text>,
    units_of_each: Option<u32>,
}

impl Kind {
    fn of(gpu: &GpuRecord) -> Option<Self> {
        Some(Self {
            device_id: gpu.device_id.value(),
            mode: gpu.compute_partition.get().cloned(),
            units_of_each: gpu.partitions.first()?.compute_units,
        })
    }
}

/// Sets `expected_partitions`, and withdraws totals that were summed over too few.
pub(super) fn count(gpus: &mut [GpuRecord], kfd_nodes: &[KfdNode], warnings: &mut Vec<Warning>) {
    let any_hidden = kfd_nodes.iter().any(|node| node.kind == Some(KfdNodeKind::Hidden));
    let mut counts = BTreeMap::<Kind, Vec<u32>>::new();
    for gpu in gpus.iter() {
        if let Some(kind) = Kind::of(gpu) {
            counts.entry(kind).or_default().push(gpu.partitions.len() as u32);
        }
    }
    for (position, gpu) in gpus.iter_mut().enumerate() {
        let Some(kind) = Kind::of(gpu) else { continue };
        let is_plain = !gpu.arch.value().is_some_and(Arch::partitions)
            && kind.mode.is_none()
            && gpu.partitions.len() == 1;
        if is_plain {
            continue;
        }
        // CPX means one partition for each die, whose number differs by product, so peers tell it.
        let by_mode = kind.mode.as_deref().and_then(catalog::partitions_of_mode);
        let peers = &counts[&kind];
        let by_peers = peers.iter().max().copied().filter(|_| peers.len() > 1);
        gpu.expected_partitions = Fact::inferred(by_mode.or(by_peers));

        if gpu.lacks_partitions() || any_hidden && by_mode.is_none() {
            gpu.compute_units = Fact::ABSENT;
            gpu.memory = Fact::ABSENT;
        }
        if let Some(expected) = gpu.expected_partitions.value()
            && gpu.lacks_partitions()
            && !any_hidden
        {
            let message = format!(
                "{} has {} partitions, where {expected} are expected",
                GpuLabel::at(position),
                gpu.partitions.len()
            );
            warnings.push(Warning::incomplete(message).about(gpu.address));
        }
    }
}

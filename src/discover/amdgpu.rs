//! An AMD GPU's identity, from its KFD nodes and from amdgpu's files in its PCI directory.

use super::kfd::KfdGpu;
use crate::model::{
    Bytes, Field, GpuRecord, ParseError, Partition, PartitionId, Unknown, Uuid, catalog, first,
    hex, observed,
};
use crate::parse::{self, or_blank};
use crate::source::Dir;

/// `awake` is `dir`, or nothing while the GPU sleeps.
pub(super) fn describe(gpu: &mut GpuRecord, nodes: &[&KfdGpu], dir: &Dir<'_>, awake: &Dir<'_>) {
    // Drivers create these files on cards that cannot answer them.
    let (dir, awake) =
        (dir.expecting(&[Unknown::Unreadable]), awake.expecting(&[Unknown::Unreadable]));
    let stated =
        |name| dir.parse(name, or_blank(parse::word)).and_then(|text| text.ok_or(Unknown::Absent));
    let unique_id = |text: &str| {
        hex(text).map(Uuid::amd).ok_or_else(|| ParseError::expected("16 hex digits", text))
    };
    let own_uuid = dir
        .parse("unique_id", or_blank(unique_id))
        .and_then(|id| id.flatten().ok_or(Unknown::Absent));
    let vram = dir.value::<Bytes>("mem_info_vram_total");
    gpu.vram_bytes = vram.ok();
    gpu.gtt_bytes = dir.value("mem_info_gtt_total").ok();
    gpu.compute_partition = awake.parse("current_compute_partition", parse::word).ok();
    gpu.memory_partition = awake.parse("current_memory_partition", parse::word).ok();

    gpu.hive = nodes.iter().find_map(|node| node.hive);
    gpu.sramecc = nodes.iter().find_map(|node| node.sramecc);
    let arch = observed(nodes.iter().find_map(|node| node.arch).ok_or(Unknown::Absent));
    let uuid = nodes.iter().find_map(|node| node.uuid).ok_or(Unknown::Absent);
    let wavefront = nodes.iter().find_map(|node| node.wavefront_size).ok_or(Unknown::Absent);
    let units = nodes
        .iter()
        .try_fold(0u32, |sum, node| sum.checked_add(node.compute_units?))
        .filter(|sum| *sum > 0);
    let banks = nodes.iter().try_fold(0u64, |sum, node| Ok(sum.saturating_add(node.memory?.0)));
    let banks = banks.and_then(|sum| if sum > 0 { Ok(Bytes(sum)) } else { Err(Unknown::Absent) });

    let facts = &mut gpu.provenance;
    gpu.model = facts.keep(
        Field::Model,
        first([observed(stated("product_name")), facts.fact(Field::Model, gpu.model.take())]),
    );
    gpu.arch = facts.keep(Field::Arch, first([arch, facts.fact(Field::Arch, gpu.arch)]));
    // Since Linux 7 each partition has an id of its own, and only the PCI device has the GPU's.
    let uuids = if nodes.len() > 1 { [own_uuid, uuid] } else { [uuid, own_uuid] };
    gpu.uuid = facts.keep(Field::Uuid, observed(first(uuids)));
    gpu.wavefront_size = facts.keep(Field::WavefrontSize, observed(wavefront));
    gpu.compute_units = facts.keep(Field::ComputeUnits, observed(units.ok_or(Unknown::Absent)));
    // An APU's carve-out can be a two-hundredth of what a runtime may allocate.
    let is_apu = gpu.arch.and_then(catalog::integrated) == Some(true);
    gpu.memory_bytes = facts.keep(
        Field::Memory,
        observed(first([banks, if is_apu { Err(Unknown::Absent) } else { vram }])),
    );
    gpu.partitions = partitions(nodes, gpu.arch.is_some_and(|arch| arch.partitions()));
}

fn partitions(nodes: &[&KfdGpu], can_partition: bool) -> Vec<Partition> {
    // Where the function bits number the partitions, a hidden one leaves a gap and shifts no other.
    let bits: Option<Vec<u8>> = nodes.iter().map(|node| Some(node.address?.function())).collect();
    let bits = bits.filter(|bits| can_partition && bits.is_sorted_by(|a, b| a < b));
    let partition = |(at, node): (usize, &&KfdGpu)| Partition {
        id: PartitionId(bits.as_ref().map_or(at as u32, |bits| bits[at].into())),
        kfd_node: node.node,
        kfd_gpu_id: node.gpu_id,
        render_minor: node.render_minor,
        uuid: node.uuid,
        compute_units: node.compute_units,
        memory_bytes: node.memory.ok(),
    };
    nodes.iter().enumerate().map(partition).collect()
}

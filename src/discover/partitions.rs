//! Which GPU each KFD node belongs to, and whether a GPU has all of its partitions.

use std::collections::BTreeMap;

use super::drm::{Drm, DrmNode};
use super::kfd::{Kfd, KfdGpu};
use super::pci::Pci;
use crate::model::{
    Field, GpuRecord, PciAddress, Role, Unknown, VendorId, Warning, WarningKind, catalog,
};
use crate::source::Reader;

pub(super) type Owners<'k> = BTreeMap<PciAddress, Vec<&'k KfdGpu>>;

pub(super) fn assign<'k>(
    reader: &Reader<'_>,
    kfd: &'k Kfd,
    pci: &Pci<'_>,
    drm: &Drm<'_>,
) -> Owners<'k> {
    let is_amd_gpu = |address: &PciAddress| {
        let fits = pci.function(*address).is_some_and(|f| {
            f.role == Some(Role::Gpu) && f.vendor_id.is_none_or(|id| id == VendorId::AMD)
        });
        fits && !pci.is_shadowed(*address)
    };
    let mut owners = Owners::new();
    for node in &kfd.gpus {
        let warn = |kind, address, message: String| {
            reader.warn(Warning::new(kind, message).at(&node.properties_path).about(address))
        };
        let arch = node.arch.or_else(|| catalog::arch(VendorId::AMD, node.device_id?));
        let can_partition = arch.is_none_or(|arch| arch.partitions());
        let by_location = node.address.map(|stated| {
            let unlisted = if can_partition { stated.function_zero() } else { stated };
            [stated, stated.function_zero()].into_iter().find(is_amd_gpu).unwrap_or(unlisted)
        });
        let by_render_node = node
            .render_minor
            .and_then(|minor| drm.owner(DrmNode::Render(minor)))
            .filter(is_amd_gpu);
        let Some(address) = by_render_node.or(by_location) else {
            warn(
                WarningKind::Incomplete,
                None,
                "this GPU node has no PCI address, so it is left out".into(),
            );
            continue;
        };
        if let Some(other) =
            by_location.filter(|other| other.function_zero() != address.function_zero())
        {
            warn(
                WarningKind::Disagreement,
                Some(address),
                format!("its location is {other}, and its render node is {address}'s"),
            );
        }
        let nodes = owners.entry(address).or_default();
        match nodes.first() {
            Some(first) if !can_partition => {
                let message = format!(
                    "KFD node {} has the same address, so this one is left out",
                    first.node
                );
                warn(WarningKind::Disagreement, Some(address), message);
            }
            _ => nodes.push(node),
        }
    }
    owners
}

/// Sets `expected_partitions`, and withdraws totals that were summed over too few.
pub(super) fn count(reader: &Reader<'_>, gpus: &mut [GpuRecord], any_hidden: bool) {
    // CPX means one partition for each die, whose number differs by product, so peers tell it.
    let kind = |gpu: &GpuRecord| {
        Some((gpu.device_id, gpu.compute_partition.clone(), gpu.partitions.first()?.compute_units))
    };
    let mut most = BTreeMap::new();
    for gpu in gpus.iter() {
        let (count, peers) = most.entry(kind(gpu)).or_insert((0, 0));
        (*count, *peers) = (gpu.partitions.len().max(*count), *peers + 1);
    }
    for gpu in gpus.iter_mut().filter(|gpu| !gpu.partitions.is_empty()) {
        if !gpu.arch.is_some_and(|arch| arch.partitions())
            && gpu.compute_partition.is_none()
            && gpu.partitions.len() == 1
        {
            continue;
        }
        gpu.expected_partitions = match gpu.compute_partition.as_deref() {
            Some("SPX") => Some(1),
            Some("DPX") => Some(2),
            Some("TPX") => Some(3),
            Some("QPX") => Some(4),
            _ => {
                most.get(&kind(gpu)).filter(|(_, peers)| *peers > 1).map(|(count, _)| *count as u32)
            }
        };
        let told_by_mode = gpu.compute_partition.as_deref().is_some_and(|mode| mode != "CPX");
        if gpu.lacks_partitions() || any_hidden && !told_by_mode {
            gpu.compute_units = gpu.provenance.keep(Field::ComputeUnits, Err(Unknown::Absent));
            gpu.memory_bytes = gpu.provenance.keep(Field::Memory, Err(Unknown::Absent));
        }
        if let Some(expected) =
            gpu.expected_partitions.filter(|_| gpu.lacks_partitions() && !any_hidden)
        {
            let message = format!(
                "{} has {} partitions, where {expected} are expected",
                gpu.label,
                gpu.partitions.len()
            );
            reader.warn(Warning::incomplete(message).about(gpu.address));
        }
    }
}

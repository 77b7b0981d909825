//! The xGMI or NVLink connection between two devices.

use super::route::imported_cell;
use crate::model::catalog::Nvlink;
use crate::model::{
    Basis, Device, GpuRecord, Isa, KfdLink, Link, LinkKind, MegabytesPerSecond, Vendor, limits,
};

pub(super) fn link(from: Device<'_>, to: Device<'_>) -> Option<Link> {
    let Some((a, b)) = from.gpu.zip(to.gpu).filter(|(a, b)| a.vendor == b.vendor && from != to)
    else {
        return Some(Link::none(Basis::Inferred));
    };
    match a.vendor {
        Vendor::Amd => xgmi(from, to)
            .or_else(|| (lacks_xgmi(a) || lacks_xgmi(b)).then_some(Link::none(Basis::Inferred))),
        Vendor::Nvidia => nvlink(from, to),
        Vendor::Intel => {
            (a.is_integrated() || b.is_integrated()).then_some(Link::none(Basis::Inferred))
        }
    }
}

pub(super) fn lacks_xgmi(gpu: &GpuRecord) -> bool {
    // The Radeon Pro W6800X, a gfx1030, is the one later chip that has it.
    gpu.is_integrated()
        || gpu.arch.is_some_and(|arch| {
            matches!(arch.0, Isa::Gfx(..0x906 | 0x1000..=0x102f | 0x1031..0x1250))
        })
}

fn xgmi(from: Device<'_>, to: Device<'_>) -> Option<Link> {
    let (a, b) = from.kfd_node().zip(to.kfd_node())?;
    match a.xgmi_to(b.id).or(b.xgmi_to(a.id)) {
        Some(link) => {
            Some(describe_xgmi(link, from.gpu?.is_partitioned() || to.gpu?.is_partitioned()))
        }
        None if a.io_links_complete && b.io_links_complete => Some(Link::none(Basis::Observed)),
        None => a.hive.zip(b.hive).filter(|(a, b)| a != b).map(|_| Link::none(Basis::Inferred)),
    }
}

pub(super) fn describe_xgmi(link: &KfdLink, partitioned: bool) -> Link {
    let hops = link.xgmi_hops().filter(|_| !partitioned);
    let indirect = hops.is_some_and(|hops| hops > 1);
    let (min, max) = if indirect { (None, None) } else { (link.min_mb_s, link.max_mb_s) };
    let whole =
        min.zip(max).filter(|(min, max)| max.0.checked_rem(min.0) == Some(0) && hops.is_some());
    let count =
        whole.map(|(min, max)| max.0 / min.0).filter(|count| limits::FABRIC_LINKS.allows(*count));
    Link {
        kind: LinkKind::Xgmi,
        count: if indirect { Some(0) } else { count },
        hops,
        min_bandwidth: min,
        max_bandwidth: max,
        basis: Basis::Observed,
    }
}

fn nvlink(from: Device<'_>, to: Device<'_>) -> Option<Link> {
    let (a, b) = from.gpu.zip(to.gpu)?;
    let bonded = |count: u32, rate: Option<MegabytesPerSecond>, basis| match count {
        0 => Link::none(basis),
        _ => Link {
            kind: LinkKind::Nvlink,
            count: Some(count),
            hops: Some(1),
            min_bandwidth: rate,
            max_bandwidth: rate.and_then(|rate| rate.0.checked_mul(count)).map(MegabytesPerSecond),
            basis,
        },
    };
    let rate = imported_rate(a).zip(imported_rate(b)).map(|(a, b)| a.min(b));
    if let Some(count) = imported_cell(from, to).and_then(|cell| cell.nvlinks) {
        return Some(bonded(count.into(), rate, Basis::Imported));
    }
    match (a.nvlink(), b.nvlink()) {
        (Nvlink::None, _) | (_, Nvlink::None) => Some(Link::none(Basis::Inferred)),
        _ if [a, b].iter().any(|gpu| gpu.active_nvlinks() == Some(0)) => {
            Some(Link::none(Basis::Imported))
        }
        (Nvlink::Fixed(count, nominal), other) if other == a.nvlink() && from.has_nvswitch() => {
            let count =
                [a, b].into_iter().filter_map(GpuRecord::active_nvlinks).fold(count, u32::min);
            Some(bonded(count, rate.or(Some(nominal)), Basis::Inferred))
        }
        _ => None,
    }
}

fn imported_rate(gpu: &GpuRecord) -> Option<MegabytesPerSecond> {
    gpu.imported_nvlinks.iter().flatten().filter_map(|link| link.mb_s).min()
}

//! KFD's topology: AMD's compute nodes and the links between them.

use crate::evidence::{Account, ComputeNode};
use crate::model::{
    Arch, Bytes, DeviceId, DeviceMinor, Error, HiveId, KfdGpuId, KfdLink, KfdLinkKind, KfdNode,
    KfdNodeId, KfdNodeKind, MegabytesPerSecond, PciAddress, Reading, Unknown, Uuid, WarningKind,
    Weight, limits,
};
use crate::parse::KfdProperties;
use crate::source::{Dir, Reader};

const ATTEMPTS: usize = 5;
const SRAM_ECC_ON: u32 = 1 << 26;
/// Where Linux 5.10 puts it.
const OLD_SRAM_ECC_ON: u32 = 1 << 19;

#[derive(Debug, Default)]
struct Scan {
    nodes: Vec<KfdNode>,
    gpus: Vec<ComputeNode>,
}

/// The links of one folder that could be read.
struct Links {
    read: Vec<KfdLink>,
    /// Whether those are all that the folder lists.
    complete: bool,
}

pub(super) fn root<'r>(reader: &'r Reader<'r>) -> Dir<'r> {
    reader.dir("/sys/class/kfd/kfd").or(|| reader.dir("/sys/devices/virtual/kfd/kfd"))
}

/// Adding or removing a GPU renumbers the nodes, so a scan that spans a change is thrown away.
pub(super) fn read(reader: &Reader<'_>, account: &mut Account) -> Result<(), Error> {
    let topology = root(reader).dir("topology");
    let generation =
        || topology.expecting(&[Unknown::Denied, Unknown::Unreadable]).reread("generation_id").ok();
    for _ in 0..ATTEMPTS {
        let before = generation();
        let kfd = scan(&topology.dir("nodes"))?;
        if generation() == before {
            account.kfd_nodes = kfd.nodes;
            account.compute_nodes = kfd.gpus;
            return Ok(());
        }
        topology.forget();
    }
    topology.warn(
        WarningKind::Incomplete,
        "generation_id",
        "KFD's topology kept changing, so it was left out",
    );
    Ok(())
}

fn scan(nodes: &Dir<'_>) -> Result<Scan, Error> {
    let listed = nodes.numbered::<KfdNodeId>("").unwrap_or_default();
    limits::KFD_NODES.check(listed.len())?;
    let mut kfd = Scan::default();
    for (id, name) in listed {
        let dir = nodes.dir(&name);
        let properties = properties(&dir);
        let kind = kind(&dir, &properties);
        let properties = properties.ok();
        let visible = dir.unless(kind == Some(KfdNodeKind::Hidden), Unknown::Denied);
        let io_links = links(&visible.dir("io_links"));
        let stated_links = properties.as_ref().and_then(|p| p.get("io_links_count"));
        let hive =
            properties.as_ref().and_then(|p| p.get("hive_id")).filter(|id| *id != 0).map(HiveId);
        kfd.nodes.push(KfdNode {
            id,
            kind,
            hive,
            io_links_complete: io_links.complete
                && stated_links.is_none_or(|count| count <= io_links.read.len() as u64),
            io_links: io_links.read,
            p2p_links: links(&visible.dir("p2p_links")).read,
        });
        if let (Some(KfdNodeKind::Gpu), Some(properties)) = (kind, properties) {
            kfd.gpus.push(gpu(id, &dir, &properties, hive));
        }
    }
    Ok(kfd)
}

fn properties(dir: &Dir<'_>) -> Reading<KfdProperties> {
    let properties: KfdProperties = dir.value("properties")?;
    if let Some(fault) = properties.fault() {
        dir.malformed("properties", fault);
    }
    Ok(properties)
}

fn kind(dir: &Dir<'_>, properties: &Reading<KfdProperties>) -> Option<KfdNodeKind> {
    let is_cpu = || dir.expecting(&[Unknown::Denied]).value("gpu_id") == Ok(KfdGpuId(0));
    match properties.as_ref().map(|p| p.get("simd_count").or(p.get("vendor_id"))) {
        Ok(Some(0)) => Some(KfdNodeKind::Cpu),
        Ok(Some(_)) => Some(KfdNodeKind::Gpu),
        _ if is_cpu() => Some(KfdNodeKind::Cpu),
        Err(Unknown::Denied) => Some(KfdNodeKind::Hidden),
        Ok(None) => {
            dir.malformed("properties", "it has no simd_count");
            None
        }
        Err(_) => None,
    }
}

fn links(folder: &Dir<'_>) -> Links {
    let Ok(listed) = folder.numbered::<u32>("") else {
        return Links { read: Vec::new(), complete: false };
    };
    let read: Vec<_> = listed.iter().filter_map(|(_, name)| link(&folder.dir(name))).collect();
    Links { complete: read.len() == listed.len(), read }
}

fn link(dir: &Dir<'_>) -> Option<KfdLink> {
    let properties = properties(dir).ok()?;
    let Some((kind, to)) = properties.get("type").zip(properties.u32("node_to")) else {
        dir.malformed("properties", "it lacks type or node_to");
        return None;
    };
    Some(KfdLink {
        kind: match kind {
            2 => KfdLinkKind::Pcie,
            11 => KfdLinkKind::Xgmi,
            _ => KfdLinkKind::Other,
        },
        to: KfdNodeId(to),
        weight: properties.u32("weight").map(Weight),
        min_bandwidth: properties.nonzero("min_bandwidth").map(MegabytesPerSecond),
        max_bandwidth: properties.nonzero("max_bandwidth").map(MegabytesPerSecond),
        enabled: properties.get("flags").map(|flags| flags & 1 == 1),
    })
}

fn gpu(
    id: KfdNodeId,
    dir: &Dir<'_>,
    properties: &KfdProperties,
    hive: Option<HiveId>,
) -> ComputeNode {
    // Old kernels print no domain. A line that was garbled may have been one.
    let domain = properties.u32("domain").or(properties.fault().is_none().then_some(0));
    let compute_units = properties.nonzero("simd_count").zip(properties.nonzero("simd_per_cu"));
    ComputeNode {
        id,
        address: domain
            .zip(properties.u32("location_id"))
            .map(|(domain, location)| PciAddress::from_location(domain, location)),
        gpu_id: dir.value("gpu_id").ok().filter(|id: &KfdGpuId| id.0 != 0),
        render_minor: properties.nonzero("drm_render_minor").map(DeviceMinor),
        device_id: properties.nonzero("device_id").and_then(|id| id.try_into().ok()).map(DeviceId),
        arch: properties.u32("gfx_target_version").and_then(Arch::from_gfx_target_version),
        wavefront_size: properties.nonzero("wave_front_size"),
        compute_units: compute_units.map(|(simds, per_unit)| simds / per_unit),
        memory: memory(&dir.dir("mem_banks")),
        uuid: properties.get("unique_id").and_then(Uuid::amd),
        hive,
        sramecc: properties
            .u32("capability")
            .map(|bits| bits & (SRAM_ECC_ON | OLD_SRAM_ECC_ON) != 0),
        path: format!("{}/properties", dir.path().unwrap_or_default()),
    }
}

/// The banks that are VRAM, whether or not the CPU can see all of it.
fn memory(banks: &Dir<'_>) -> Reading<Bytes> {
    let mut total = 0u64;
    for (_, name) in banks.numbered::<u32>("")? {
        let bank = properties(&banks.dir(&name))?;
        if matches!(bank.get("heap_type"), Some(1 | 2)) {
            total = total.saturating_add(bank.get("size_in_bytes").ok_or(Unknown::Malformed)?);
        }
    }
    if total == 0 { Err(Unknown::Absent) } else { Ok(Bytes(total)) }
}

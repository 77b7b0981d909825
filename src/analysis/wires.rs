//! The single xGMI links and NVLinks of one GPU.

use serde::Serialize;

use super::fabric;
use crate::model::catalog::Nvlink;
use crate::model::{
    Basis, Device, GpuLabel, GpuRecord, KfdLinkKind, LinkKind, MegabytesPerSecond, PciAddress,
    Vendor, limits,
};

/// One xGMI link or NVLink.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct FabricLink {
    /// Which fabric.
    pub kind: LinkKind,
    /// What is at its far end. Saved output does not say which NVLink leads to which GPU.
    #[cfg_attr(test, schemars(with = "Option<String>"))]
    pub peer: Option<Peer>,
    /// The address of the GPU at its far end.
    pub peer_address: Option<PciAddress>,
    /// Whether it is up. KFD states this once, when the driver loads.
    pub active: Option<bool>,
    /// Its rate in one direction.
    #[serde(rename = "mb_s")]
    pub rate: Option<MegabytesPerSecond>,
    /// How this is known.
    pub basis: Basis,
}

/// The far end of a [`FabricLink`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Peer {
    /// Another GPU.
    Gpu(GpuLabel),
    /// The host's CPU.
    Cpu,
    /// An NVSwitch.
    Nvswitch,
}

impl std::fmt::Display for Peer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Gpu(label) => label.fmt(f),
            Self::Cpu => f.pad("CPU"),
            Self::Nvswitch => f.pad("NVSwitch"),
        }
    }
}

impl Serialize for Peer {
    fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(self)
    }
}

impl Device<'_> {
    /// Each of its xGMI links or NVLinks. The list is empty where it is known to have none.
    ///
    /// Where KFD states no bandwidth, all links to one peer are one entry without a rate.
    pub fn fabric_links(self) -> Option<Vec<FabricLink>> {
        let Some(gpu) = self.gpu else { return Some(Vec::new()) };
        match gpu.vendor {
            Vendor::Amd => xgmi(self, gpu).or_else(|| fabric::lacks_xgmi(gpu).then(Vec::new)),
            Vendor::Nvidia => nvlinks(self, gpu),
            Vendor::Intel => gpu.is_integrated().then(Vec::new),
        }
    }
}

fn xgmi(device: Device<'_>, gpu: &GpuRecord) -> Option<Vec<FabricLink>> {
    let topology = device.topology;
    let node = device.kfd_node().filter(|node| node.io_links_complete && !gpu.is_partitioned())?;
    let host = node.host_link(&topology.0.kfd_nodes);
    let mut links = Vec::new();
    for link in node.io_links.iter().filter(|link| link.kind == KfdLinkKind::Xgmi) {
        let whole = fabric::describe_xgmi(link, false);
        let to_host = Some(link) == host;
        if !to_host && whole.hops.is_none() {
            return None;
        }
        let other = topology.gpu_of_kfd_node(link.to).filter(|_| !to_host);
        let one = FabricLink {
            kind: LinkKind::Xgmi,
            peer: if to_host { Some(Peer::Cpu) } else { other.map(|gpu| Peer::Gpu(gpu.label)) },
            peer_address: other.and_then(|gpu| gpu.address),
            active: link.enabled,
            rate: link.min_mb_s,
            basis: Basis::Observed,
        };
        links.extend(std::iter::repeat_n(one, whole.count.unwrap_or(1) as usize));
        limits::FABRIC_LINKS.check(links.len()).ok()?;
    }
    links.sort_by_key(|link| (link.peer.is_none(), link.peer));
    Some(links)
}

fn nvlinks(device: Device<'_>, gpu: &GpuRecord) -> Option<Vec<FabricLink>> {
    let peer = device.has_nvswitch().then_some(Peer::Nvswitch);
    let link = |active, rate, basis| FabricLink {
        kind: LinkKind::Nvlink,
        peer,
        peer_address: None,
        active,
        rate,
        basis,
    };
    let mut links: Vec<_> = gpu
        .imported_nvlinks
        .iter()
        .flatten()
        .map(|saved| link(Some(saved.active), saved.mb_s, Basis::Imported))
        .collect();
    match gpu.nvlink() {
        Nvlink::Fixed(_, rate) => links.extend(std::iter::repeat_n(
            link(None, Some(rate), Basis::Inferred),
            gpu.unlisted_nvlinks(),
        )),
        Nvlink::Possible if gpu.imported_nvlinks.is_none() => return None,
        Nvlink::Possible | Nvlink::None => {}
    }
    Some(links)
}

//! KFD's own graph, kept as the kernel states it.

use serde::{Deserialize, Serialize};

use super::{HiveId, KfdNodeId, MegabytesPerSecond, Weight};

keywords! {
    pub(crate) KfdNodeKind {
        Cpu = "cpu",
        Gpu = "gpu",
        /// A GPU that the device cgroup keeps from this process.
        Hidden = "hidden",
    }
}

keywords! {
    pub(crate) KfdLinkKind {
        Pcie = "pcie",
        Xgmi = "xgmi",
        Other = "other",
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct KfdNode {
    pub id: KfdNodeId,
    pub kind: Option<KfdNodeKind>,
    pub hive: Option<HiveId>,
    pub io_links: Vec<KfdLink>,
    /// Whether every one of `io_links` was read, so that a missing link proves something.
    pub io_links_complete: bool,
    pub p2p_links: Vec<KfdLink>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct KfdLink {
    pub kind: KfdLinkKind,
    pub to: KfdNodeId,
    pub weight: Option<Weight>,
    pub min_mb_s: Option<MegabytesPerSecond>,
    pub max_mb_s: Option<MegabytesPerSecond>,
    pub enabled: Option<bool>,
}

impl KfdLink {
    /// An xGMI link weighs 15 for each hop. Between partitions the weight is a constant instead.
    pub fn xgmi_hops(&self) -> Option<u32> {
        self.weight.filter(|weight| weight.0 > 0 && weight.0 % 15 == 0).map(|weight| weight.0 / 15)
    }
}

impl KfdNode {
    pub fn xgmi_to(&self, other: KfdNodeId) -> Option<&KfdLink> {
        self.io_links.iter().find(|link| link.to == other && link.kind == KfdLinkKind::Xgmi)
    }

    pub fn link_to(&self, other: KfdNodeId) -> Option<&KfdLink> {
        self.xgmi_to(other).or_else(|| self.p2p_links.iter().find(|link| link.to == other))
    }

    /// A GPU's link to its CPU, whose `to` is a Linux NUMA id rather than a KFD node: with gaps
    /// in the NUMA ids it can dangle or name a GPU. Only this `io_link` is ever PCIe.
    pub fn host_link(&self, all: &[KfdNode]) -> Option<&KfdLink> {
        let is_cpu =
            |id| find_kfd_node(all, id).is_some_and(|node| node.kind == Some(KfdNodeKind::Cpu));
        let pcie = self.io_links.iter().find(|link| link.kind == KfdLinkKind::Pcie);
        pcie.or_else(|| self.io_links.iter().find(|link| is_cpu(link.to)))
    }
}

/// Looks up `id` in nodes that are sorted by it.
pub(crate) fn find_kfd_node(all: &[KfdNode], id: KfdNodeId) -> Option<&KfdNode> {
    all.binary_search_by_key(&id, |node| node.id).ok().map(|at| &all[at])
}

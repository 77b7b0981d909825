//! KFD's own graph, kept as the kernel states it. The fabric's edges are derived from it.

use super::{Basis, HiveId, KfdNodeId, Link, LinkKind, MegabytesPerSecond, Weight, limits};

keywords! {
    /// What a [`KfdNode`] stands for.
    pub KfdNodeKind {
        /// A NUMA node's CPUs.
        Cpu = "cpu",
        /// A GPU, or a partition of one.
        Gpu = "gpu",
        /// A GPU that the device cgroup keeps from this process.
        Hidden = "hidden",
    }
}

keywords! {
    /// What a [`KfdLink`] runs over.
    pub KfdLinkKind {
        /// PCIe.
        Pcie = "pcie",
        /// xGMI.
        Xgmi = "xgmi",
        /// Anything else, such as the link between two sockets.
        Other = "other",
    }
}

/// One directory under KFD's `topology/nodes`.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct KfdNode {
    /// Its directory's number.
    pub id: KfdNodeId,
    /// What it stands for.
    pub kind: Option<KfdNodeKind>,
    /// Its xGMI group.
    pub hive: Option<HiveId>,
    /// Its links to its CPU and to the members of its hive.
    pub io_links: Vec<KfdLink>,
    /// Whether every one of `io_links` was read, so that a missing link proves something.
    pub io_links_complete: bool,
    /// The routes that KFD derives to other nodes.
    pub p2p_links: Vec<KfdLink>,
}

/// One link of a [`KfdNode`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct KfdLink {
    /// What it runs over.
    pub kind: KfdLinkKind,
    /// Its far end.
    pub to: KfdNodeId,
    /// Its cost.
    pub weight: Option<Weight>,
    /// The rate of one physical link.
    pub min_bandwidth: Option<MegabytesPerSecond>,
    /// The rate of all of them together.
    pub max_bandwidth: Option<MegabytesPerSecond>,
    /// Whether it was up when the driver loaded.
    pub enabled: Option<bool>,
}

impl KfdLink {
    /// KFD states the rate of one link and of all together, so their ratio is the count.
    pub(crate) fn as_xgmi(&self, partitioned: bool) -> Link {
        let hops = if partitioned { None } else { self.xgmi_hops() };
        let mut described = Link {
            kind: LinkKind::Xgmi,
            count: None,
            hops,
            min_bandwidth: self.min_bandwidth,
            max_bandwidth: self.max_bandwidth,
            basis: Basis::Observed,
        };
        if hops > Some(1) {
            return Link { count: Some(0), min_bandwidth: None, max_bandwidth: None, ..described };
        }
        if let Some((one, all)) = self.min_bandwidth.zip(self.max_bandwidth)
            && hops.is_some()
            && all.get().checked_rem(one.get()) == Some(0)
        {
            described.count =
                Some(all.get() / one.get()).filter(|count| limits::FABRIC_LINKS.allows(*count));
        }
        described
    }

    /// An xGMI link weighs 15 for each hop. Between partitions the weight is a constant instead.
    pub fn xgmi_hops(&self) -> Option<u32> {
        const ONE_HOP: u32 = 15;
        let weight = self.weight?.get();
        (weight > 0 && weight % ONE_HOP == 0).then_some(weight / ONE_HOP)
    }
}

impl KfdNode {
    /// Its xGMI link to `other`.
    pub fn xgmi_to(&self, other: KfdNodeId) -> Option<&KfdLink> {
        self.io_links.iter().find(|link| link.to == other && link.kind == KfdLinkKind::Xgmi)
    }

    /// Its xGMI link to `other`, or else its derived route there.
    pub fn link_to(&self, other: KfdNodeId) -> Option<&KfdLink> {
        self.xgmi_to(other).or_else(|| self.p2p_links.iter().find(|link| link.to == other))
    }

    /// A GPU's link to its CPU, given `all` of the machine's nodes.
    ///
    /// Its `to` is a Linux NUMA id rather than a KFD node: with gaps in the NUMA ids it can dangle
    /// or name a GPU. Only this `io_link` is ever PCIe.
    pub fn host_link(&self, all: &[KfdNode]) -> Option<&KfdLink> {
        let is_cpu =
            |id| find_kfd_node(all, id).is_some_and(|node| node.kind == Some(KfdNodeKind::Cpu));
        let pcie = self.io_links.iter().find(|link| link.kind == KfdLinkKind::Pcie);
        pcie.or_else(|| self.io_links.iter().find(|link| is_cpu(link.to)))
    }
}

/// Looks up `id` in nodes that are sorted by it.
pub(crate) fn find_kfd_node(all: &[KfdNode], id: KfdNodeId) -> Option<&KfdNode> {
    let position = all.binary_search_by_key(&id, |node| node.id).ok()?;
    Some(&all[position])
}

//! How two devices are connected.

use super::{Basis, MegabytesPerSecond};

keywords! {
    /// The distance between two devices over PCI, in `nvidia-smi topo`'s words. Nearer sorts first.
    pub PciClass {
        /// The same device.
        Same = "X",
        /// At most one switch.
        Pix = "PIX",
        /// Several switches, and no host bridge.
        Pxb = "PXB",
        /// One host bridge.
        Phb = "PHB",
        /// Two host bridges on one NUMA node.
        Node = "NODE",
        /// Two NUMA nodes.
        Sys = "SYS",
    }
}

keywords! {
    /// A GPU-to-GPU fabric.
    pub LinkKind {
        /// AMD's Infinity Fabric.
        Xgmi = "xgmi",
        /// NVIDIA's NVLink, direct or through NVSwitches.
        Nvlink = "nvlink",
        /// Known to have none: traffic goes over PCI.
        None = "none",
    }
}

/// The fabric between two devices.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Link {
    /// Which fabric, if any.
    pub kind: LinkKind,
    /// The links that join the two directly. It is 0 where traffic passes another GPU.
    pub count: Option<u32>,
    /// The steps from GPU to GPU. An NVSwitch is not a step.
    pub hops: Option<u32>,
    /// The rate of one link.
    pub min_bandwidth: Option<MegabytesPerSecond>,
    /// The rate of all of them together.
    pub max_bandwidth: Option<MegabytesPerSecond>,
    /// How this is known.
    pub basis: Basis,
}

impl Link {
    pub(crate) fn none(basis: Basis) -> Self {
        let kind = LinkKind::None;
        Self { kind, count: Some(0), hops: None, min_bandwidth: None, max_bandwidth: None, basis }
    }

    /// `count` links of `rate` each, with no GPU between the ends.
    pub(crate) fn direct(
        kind: LinkKind,
        count: Option<u32>,
        rate: Option<MegabytesPerSecond>,
        basis: Basis,
    ) -> Self {
        if count == Some(0) {
            return Self::none(basis);
        }
        let total = rate.zip(count).and_then(|(rate, count)| rate.0.checked_mul(count));
        Self {
            kind,
            count,
            hops: Some(1),
            min_bandwidth: rate,
            max_bandwidth: total.map(MegabytesPerSecond),
            basis,
        }
    }
}

/// In words: `xGMI, 4 links, 50000-200000 MB/s`.
impl std::fmt::Display for Link {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let kind = match self.kind {
            LinkKind::None => return f.pad("none"),
            LinkKind::Xgmi => "xGMI",
            LinkKind::Nvlink => "NVLink",
        };
        let count = match (self.count, self.hops) {
            (_, Some(hops @ 2..)) => format!("{hops} hops"),
            (Some(1), _) => "1 link".into(),
            (Some(count), _) => format!("{count} links"),
            (None, _) => "link count unknown".into(),
        };
        let rate = self
            .min_bandwidth
            .zip(self.max_bandwidth)
            .map(|(min, max)| format!(", {}-{max}", min.0));
        f.pad(&format!("{kind}, {count}{}", rate.unwrap_or_default()))
    }
}

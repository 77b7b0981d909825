//! What a route carries now, and what it could.

use serde::Serialize;

use super::Route;
use super::links::nvlink_shortfall;
use crate::model::{
    Basis, Detail, Device, Gpu, Hop, Link, LinkKind, MegabytesPerSecond, PcieLink, Peer,
};

/// A route's rate in one direction, before packet overhead. The links inside and between CPUs are
/// not counted.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Bandwidth {
    /// As its links run at present. An idle GPU slows its PCIe link, often to Gen1.
    #[serde(rename = "now_mb_s")]
    pub now: Option<MegabytesPerSecond>,
    /// With every link up, at the most that both of its ends allow.
    #[serde(rename = "best_mb_s")]
    pub best: Option<MegabytesPerSecond>,
}

impl Route<'_> {
    /// Its bandwidth over the fabric if it has one, and else over PCIe. It is unknown where
    /// [`link`](Self::link) is.
    ///
    /// ```
    /// let topology = gputopo::Machine::example("mi250")?.topology()?;
    /// let route = topology.route(topology.find("GPU0")?, topology.find("GPU1")?);
    /// assert_eq!(route.bandwidth().best.map(|rate| rate.get()), Some(200_000));
    /// assert_eq!(route.pci_bandwidth().best.map(|rate| rate.get()), Some(31_507));
    /// # Ok::<(), gputopo::Error>(())
    /// ```
    ///
    /// # Panics
    /// If the topology was read with less than [`Detail::Links`].
    #[track_caller]
    pub fn bandwidth(self) -> Bandwidth {
        self.topology().assert_detail(Detail::Links);
        match self.link() {
            Some(link) if link.kind == LinkKind::None => self.pci_bandwidth(),
            _ => self.fabric_bandwidth(),
        }
    }

    /// That of its slowest PCIe link. Each figure is unknown if that of any hop is.
    ///
    /// # Panics
    /// If the topology was read with less than [`Detail::Links`].
    #[track_caller]
    pub fn pci_bandwidth(self) -> Bandwidth {
        self.topology().assert_detail(Detail::Links);
        let hops = self.hops().unwrap_or_default();
        // `None` sorts first.
        let least = |link: fn(&Hop) -> Option<PcieLink>| {
            hops.iter().map(|hop| link(hop)?.bandwidth()).min().flatten()
        };
        Bandwidth { now: least(|hop| hop.link), best: least(|hop| hop.max_link) }
    }

    /// That of its xGMI links or NVLinks together.
    pub fn fabric_bandwidth(self) -> Bandwidth {
        let Some(link) = self.fabric() else { return Bandwidth::default() };
        // The driver goes on listing a lost GPU's links.
        let has_lost_end = self.devices_at_ends().into_iter().flatten().any(Device::is_lost_gpu);
        let now = link.max_bandwidth.filter(|_| !has_lost_end);
        if link.kind != LinkKind::Nvlink {
            return Bandwidth { now, best: link.max_bandwidth };
        }
        // The model of a board says which links there are, and not that they are up.
        let now = now.filter(|_| link.basis != Basis::Inferred);
        let gpus = self.devices_at_ends().map(|end| end?.as_gpu());
        Bandwidth { now, best: with_all_nvlinks(link, gpus) }
    }
}

fn with_all_nvlinks(link: Link, ends: [Option<Gpu<'_>>; 2]) -> Option<MegabytesPerSecond> {
    let shortfalls = ends.into_iter().flatten().filter_map(nvlink_shortfall);
    let Some(expected) = shortfalls.map(|shortfall| shortfall.expected).min() else {
        return link.max_bandwidth;
    };
    // A link that is down does not say where it leads, unless they all lead to the switches.
    if ends.into_iter().any(|gpu| gpu.and_then(|gpu| gpu.edge(Peer::Nvswitch)).is_none()) {
        return None;
    }
    link.min_bandwidth?.get().checked_mul(expected).map(MegabytesPerSecond)
}

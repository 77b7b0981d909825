//! The fabric as a graph: edges from each GPU to other GPUs, to switches and to CPUs.

use std::collections::BTreeMap;

use super::{Basis, Device, Gpu, GpuLabel, Link, LinkKind, MegabytesPerSecond, PciAddress};

/// One xGMI link or NVLink.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct FabricLink {
    /// Which fabric.
    pub kind: LinkKind,
    /// What is at its far end.
    pub peer: Option<Peer>,
    /// The address of the GPU at its far end.
    pub peer_address: Option<PciAddress>,
    /// Whether it is up. KFD states this once, when the driver loads.
    pub active: Option<bool>,
    /// Its rate in one direction.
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

/// One GPU's part of the graph.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Wiring {
    /// All switches are one peer. An edge of kind `None` says that the two are known not to be joined.
    pub edges: BTreeMap<Peer, Link>,
    /// Set where `edges` is known to list every GPU that it reaches.
    pub complete: Option<Basis>,
    /// Set where it is known to reach no GPU at all.
    pub isolated: Option<Basis>,
    /// The single links that the edges are made of.
    pub wires: Option<Vec<FabricLink>>,
}

impl<'t> Gpu<'t> {
    /// Its edges in the fabric: to each GPU that a source pairs it with, to its CPU, and to the
    /// switches as one peer. [`Route::link`](crate::Route::link) also follows the switches.
    pub fn edges(self) -> impl Iterator<Item = (Peer, Link)> + 't {
        self.record().wiring.edges.iter().map(|(peer, link)| (*peer, *link))
    }

    /// Its edge to `peer`.
    pub fn edge(self, peer: Peer) -> Option<Link> {
        self.record().wiring.edges.get(&peer).copied()
    }

    /// Whether [`edges`](Self::edges) is known to name every GPU that it reaches.
    pub fn edges_are_complete(self) -> bool {
        self.record().wiring.complete.is_some()
    }

    /// Each of its xGMI links or NVLinks. The list is empty where it is known to have none.
    ///
    /// Where KFD states no bandwidth, all links to one peer are one entry without a rate.
    pub fn fabric_links(self) -> Option<&'t [FabricLink]> {
        self.record().wiring.wires.as_deref()
    }

    /// How many of its links are up, where saved output covers them all.
    pub fn active_links(self) -> Option<u32> {
        self.record().stated_wires.as_ref()?;
        let mut active = 0;
        for link in self.fabric_links()? {
            active += u32::from(link.active?);
        }
        Some(active)
    }

    fn link_to(self, other: Self) -> Option<Link> {
        if let Some(link) =
            self.edge(Peer::Gpu(other.label())).or(other.edge(Peer::Gpu(self.label())))
        {
            return Some(link);
        }
        let (ours, theirs) = (&self.record().wiring, &other.record().wiring);
        if let Some((ours, theirs)) = ours.complete.zip(theirs.complete) {
            return Some(Link::none(ours.max(theirs)));
        }
        if let Some(basis) = ours.isolated.max(theirs.isolated) {
            return Some(Link::none(basis));
        }
        if let Some((up, down)) = self.edge(Peer::Nvswitch).zip(other.edge(Peer::Nvswitch)) {
            // Through a switch, the weaker of the two ends sets the pace.
            let count = up.count.min(down.count);
            let rate = up.min_bandwidth.min(down.min_bandwidth);
            return Some(Link::direct(up.kind, count, rate, up.basis.max(down.basis)));
        }
        let (our_hive, their_hive) = self.hive().zip(other.hive())?;
        (our_hive != their_hive).then_some(Link::none(Basis::Inferred))
    }
}

impl Device<'_> {
    /// No fabric joins a NIC, or the GPUs of two vendors.
    pub(crate) fn link_to(self, other: Self) -> Option<Link> {
        match self.as_gpu().zip(other.as_gpu()) {
            Some((ours, theirs)) if ours.vendor() == theirs.vendor() && self != other => {
                ours.link_to(theirs)
            }
            _ => Some(Link::none(Basis::Inferred)),
        }
    }
}

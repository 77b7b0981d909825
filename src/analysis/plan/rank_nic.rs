//! A NIC as a plan hands it to a rank.

use std::fmt;

use super::rails::Rail;
use crate::model::{LinkLayer, MegabitsPerSecond, NicKind, NumaId, PciAddress};

/// One NIC of a [`Rank`](super::Rank). It prints as its label, by which
/// [`Topology::find`](crate::Topology::find) gives the rest of its facts.
///
/// ```
/// use gputopo::{Machine, View, plan};
///
/// let topology = Machine::example("mi250")?.topology()?;
/// let plan = plan::plan(&topology, &View::default(), &plan::Options::default())?;
/// let nic = &plan.ranks[0].nics[0];
/// assert_eq!((nic.label.as_str(), nic.ports[0]), ("mlx5_0", 1));
/// assert_eq!(nic.address, topology.find("mlx5_0")?.address());
/// # Ok::<(), gputopo::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct RankNic {
    /// The kernel's name for it, such as `mlx5_0`.
    pub label: String,
    /// Its address. A software device has none.
    pub address: Option<PciAddress>,
    /// How programs reach it.
    pub kind: NicKind,
    /// The link layer that the plan uses it on.
    pub link_layer: Option<LinkLayer>,
    /// The [numbers](crate::nic::Port::number) of the ports that the rank may use. It is empty
    /// where the input shows no port.
    pub ports: Vec<u32>,
    /// The rate of the fastest of them.
    pub rate: Option<MegabitsPerSecond>,
    /// The NUMA node that it is attached to.
    pub numa_node: Option<NumaId>,
}

impl RankNic {
    pub(super) fn of(rail: &Rail<'_>) -> Self {
        Self {
            label: rail.nic.label().into(),
            address: rail.nic.address(),
            kind: rail.nic.kind(),
            link_layer: rail.layer,
            ports: rail.ports.iter().map(|port| port.number()).collect(),
            rate: rail.rate(),
            numa_node: rail.nic.numa_node(),
        }
    }
}

impl fmt::Display for RankNic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.label)
    }
}

pub(super) fn labels<S: serde::Serializer>(nics: &[RankNic], out: S) -> Result<S::Ok, S::Error> {
    out.collect_seq(nics.iter().map(|nic| &nic.label))
}

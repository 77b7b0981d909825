//! The physical PCIe links above a function.

use serde::Serialize;

use super::{FunctionRecord, PciAddress, PcieLink, find_function};

/// One physical PCIe link.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Hop {
    /// The end further from the CPU: an endpoint, or a switch's upstream port.
    pub device: PciAddress,
    /// The root port or downstream port that it is plugged into; `None` on a root bus.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub port: Option<PciAddress>,
    /// What the link runs at.
    pub link: Option<PcieLink>,
    /// What both of its ends allow.
    pub max_link: Option<PcieLink>,
}

/// The bridges above `function`, less those inside a GPU's package.
pub(crate) fn outer_bridges<'a>(
    all: &[FunctionRecord],
    function: &'a FunctionRecord,
) -> &'a [PciAddress] {
    let inside = |bridge: &PciAddress| find_function(all, *bridge).is_some_and(|b| b.in_package);
    let bridges = function.bridges();
    &bridges[..bridges.len() - bridges.iter().rev().take_while(|bridge| inside(bridge)).count()]
}

/// The links from `function`'s slot up to its root bus.
///
/// Port types are in privileged config space, so they are taken from the nesting: counting up
/// from an endpoint, bridges alternate between a port and the upstream side of its switch.
pub(crate) fn hops(all: &[FunctionRecord], function: &FunctionRecord) -> Vec<Hop> {
    let outer = outer_bridges(all, function);
    let card = function.bridges().get(outer.len()).copied().unwrap_or(function.address);
    let upwards: Vec<_> = std::iter::once(card).chain(outer.iter().rev().copied()).collect();
    let hop = |ends: &[PciAddress]| {
        let (device, port) = (ends[0], ends.get(1).copied());
        let [near, far] = [Some(device), port].map(|end| find_function(all, end?));
        let state = |end: Option<&FunctionRecord>| end.and_then(|f| f.link).unwrap_or_default();
        let best = |end: Option<&FunctionRecord>| end.and_then(|f| f.max_link).unwrap_or_default();
        // Below a sleeping device the link is down, whatever the port last recorded.
        let awake = near
            .is_none_or(|f| f.provenance.basis(super::Field::Link) != Err(super::Unknown::Asleep));
        Hop {
            device,
            port,
            link: state(near).lower(state(far), false).known().filter(|_| awake),
            max_link: best(near).lower(best(far), true).known(),
        }
    };
    // A bridge left over at the top is a root port, whose link is the one below it.
    let pairs = upwards.chunks(2).enumerate().filter(|(at, ends)| *at == 0 || ends.len() == 2);
    pairs.map(|(_, ends)| hop(ends)).collect()
}

//! The physical PCIe links above a function.

use super::{FunctionRecord, PciAddress, PcieLink, Records, Unknown};

/// One physical PCIe link.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Hop {
    /// The end further from the CPU: an endpoint, or a switch's upstream port.
    pub device: PciAddress,
    /// The root port or downstream port that it is plugged into; `None` on a root bus.
    pub port: Option<PciAddress>,
    /// What the link runs at.
    pub link: Option<PcieLink>,
    /// What both of its ends allow.
    pub max_link: Option<PcieLink>,
}

/// The bridges above `function`, less those inside a GPU's package.
pub(super) fn outer_bridges<'a>(
    records: &Records,
    function: &'a FunctionRecord,
) -> &'a [PciAddress] {
    let mut bridges = function.bridges();
    while let [above @ .., last] = bridges
        && records.function(*last).is_some_and(|bridge| bridge.in_package)
    {
        bridges = above;
    }
    bridges
}

/// The links from `function`'s slot up to its root bus.
///
/// Port types are in privileged config space, so they are taken from the nesting: counting up
/// from an endpoint, bridges alternate between a port and the upstream side of its switch.
pub(crate) fn hops(records: &Records, function: &FunctionRecord) -> Vec<Hop> {
    let outer = outer_bridges(records, function);
    // A card with a switch in its package meets the slot at that switch's upstream port.
    let card = function.bridges().get(outer.len()).copied().unwrap_or(function.address);
    let mut upwards = outer.iter().rev().copied();
    let mut hops = vec![hop(records, card, upwards.next())];
    // A bridge left over at the top is a root port, whose link is the one below it.
    while let (Some(switch), Some(port)) = (upwards.next(), upwards.next()) {
        hops.push(hop(records, switch, Some(port)));
    }
    hops
}

fn hop(records: &Records, device: PciAddress, port: Option<PciAddress>) -> Hop {
    let lower = records.function(device);
    let upper = port.and_then(|port| records.function(port));
    if lower.into_iter().chain(upper).any(|end| end.placeholder_link) {
        return Hop { device, port, link: None, max_link: None };
    }
    let current =
        |end: Option<&FunctionRecord>| end.and_then(|end| end.link.value()).unwrap_or_default();
    let best =
        |end: Option<&FunctionRecord>| end.and_then(|end| end.max_link.value()).unwrap_or_default();
    // Below a sleeping device the link is down, whatever the port last recorded.
    let asleep = lower.is_some_and(|end| end.link.is_unknown_for(Unknown::Asleep));
    Hop {
        device,
        port,
        link: if asleep { None } else { current(lower).lower(current(upper), false).known() },
        max_link: best(lower).lower(best(upper), true).known(),
    }
}

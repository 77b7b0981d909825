//! The PCI tree above a function: its links, and the distance to another.

use super::{ByAddress, FunctionRecord, NumaId, PciAddress, PciClass, PcieLink, Unknown};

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
pub(crate) fn outer_bridges<'a>(
    functions: &[FunctionRecord],
    function: &'a FunctionRecord,
) -> &'a [PciAddress] {
    let mut bridges = function.bridges();
    while let [above @ .., last] = bridges
        && functions.at(*last).is_some_and(|bridge| bridge.in_package)
    {
        bridges = above;
    }
    bridges
}

/// The links from `function`'s slot up to its root bus.
///
/// Port types are in privileged config space, so they are taken from the nesting: counting up
/// from an endpoint, bridges alternate between a port and the upstream side of its switch.
pub(crate) fn hops(functions: &[FunctionRecord], function: &FunctionRecord) -> Vec<Hop> {
    let outer = outer_bridges(functions, function);
    // A card with a switch in its package meets the slot at that switch's upstream port.
    let card = function.bridges().get(outer.len()).copied().unwrap_or(function.address);
    let mut upwards = outer.iter().rev().copied();
    let mut hops = vec![hop(functions, card, upwards.next())];
    // A bridge left over at the top is a root port, whose link is the one below it.
    while let (Some(switch), Some(port)) = (upwards.next(), upwards.next()) {
        hops.push(hop(functions, switch, Some(port)));
    }
    hops
}

fn hop(functions: &[FunctionRecord], device: PciAddress, port: Option<PciAddress>) -> Hop {
    let lower = functions.at(device);
    let upper = port.and_then(|port| functions.at(port));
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

/// A device's place in the PCI tree.
#[derive(Clone, Copy)]
pub(crate) struct Seat<'a> {
    pub function: &'a FunctionRecord,
    pub numa_node: Option<NumaId>,
}

/// The class of two devices as the PCI tree gives it. `docs/model.md` states the rule.
pub(crate) fn pci_class(
    functions: &[FunctionRecord],
    from: Seat<'_>,
    to: Seat<'_>,
) -> Option<PciClass> {
    let (ours, theirs) = (from.function, to.function);
    if let Some((own, other)) = ours.layout.as_ref().zip(theirs.layout.as_ref())
        && (own.overrides_pci || ours.path.is_none() || theirs.path.is_none())
        && let Some(class) = own.class_to(other)
    {
        return Some(class);
    }
    if ours.path.as_ref()?.root != theirs.path.as_ref()?.root {
        let same_node = from.numa_node? == to.numa_node?;
        return Some(if same_node { PciClass::Node } else { PciClass::Sys });
    }
    let (ours, theirs) = (outer_bridges(functions, ours), outer_bridges(functions, theirs));
    let shared = ours.iter().zip(theirs).take_while(|(a, b)| a == b).count();
    let unshared = ours.len().max(theirs.len()) - shared;
    Some(match (shared, unshared) {
        (0, _) => PciClass::Phb,
        (_, 0 | 1) => PciClass::Pix,
        _ => PciClass::Pxb,
    })
}

use std::collections::BTreeSet;

use serde::Serialize;

use super::shape::{Aspect, NAME, Part, Place, Shape, Value};
use crate::model::PciAddress;

/// One thing that differs between two machines. It prints as `GPU3 slot: x16 → x8`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Difference {
    /// The device, where it is one; for a NIC that moved, its first address.
    pub address: Option<PciAddress>,
    /// What changed, in words. A device has the first machine's label, where it is there.
    pub message: String,
}

impl std::fmt::Display for Difference {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&self.message)
    }
}

impl Place {
    fn address(&self) -> Option<PciAddress> {
        if let Self::Pci(address) | Self::SubDevice(address, _) = self {
            Some(*address)
        } else {
            None
        }
    }
}

impl Difference {
    fn at(place: &Place, message: String) -> Self {
        Self { address: place.address(), message }
    }
}

pub(super) fn between(before: &Shape, after: &Shape) -> Vec<Difference> {
    [missing_and_added(before, after), changed(before, after, |_, _, _| true)].concat()
}

/// What `healthy` has and `node` lacks.
pub(super) fn losses(healthy: &Shape, node: &Shape) -> Vec<Difference> {
    let mut losses = Vec::new();
    // Saved output may show no NUMA node at all.
    let shows_nodes = node.0.keys().any(|place| matches!(place, Place::Node(_)));
    for (place, part) in only_in(healthy, node) {
        if shows_nodes || !matches!(place, Place::Node(_)) {
            losses.push(Difference::at(place, format!("{} is missing", name(place, part))));
        }
    }
    losses.extend(changed(healthy, node, is_loss));
    losses
}

fn is_loss(aspect: Aspect, from: &Value, to: &Value) -> bool {
    let (before, after) = (from.to_string(), to.to_string());
    let numbers = |text: &str| -> Vec<f64> {
        text.split(|c: char| !c.is_ascii_digit() && c != '.')
            .filter_map(|word| word.parse().ok())
            .collect()
    };
    match (aspect, from, to) {
        (Aspect::Own(NAME), ..) | (_, Value::Unknown, _) => false,
        (Aspect::Port(_, "state"), ..) => before == "active",
        (Aspect::Own("state"), ..) => after != "ready" && after != "unknown",
        (Aspect::Own("model" | "architecture" | "NUMA node" | "local CPUs" | "CPUs"), _, to) => {
            *to != Value::Unknown
        }
        (_, Value::Mebibytes(before), Value::Mebibytes(after)) => after < before,
        (_, _, Value::Unknown) => false,
        // The rest are amounts: links, lanes, rates and counts.
        _ if before == "none" => false,
        _ => {
            let (before, after) = (numbers(&before), numbers(&after));
            before.is_empty()
                || before.len() != after.len()
                || before.iter().zip(&after).any(|(before, after)| after < before)
        }
    }
}

fn only_in<'s>(shape: &'s Shape, other: &Shape) -> Vec<(&'s Place, &'s Part)> {
    shape.0.iter().filter(|(place, _)| !other.0.contains_key(place)).collect()
}

/// The label, with the address unless it holds that already.
fn name(place: &Place, part: &Part) -> String {
    match place.address() {
        Some(address) if !part.label.ends_with(&address.to_string()) => {
            format!("{} ({address})", part.label)
        }
        _ => part.label.clone(),
    }
}

fn missing_and_added(before: &Shape, after: &Shape) -> Vec<Difference> {
    let mut added = only_in(after, before);
    let mut differences = Vec::new();
    for (place, part) in only_in(before, after) {
        let nic_name = part.facts.get(&Aspect::Own(NAME));
        let same_nic = |(to, other): &(&Place, &Part)| {
            to.address().is_some() && nic_name == Some(other.get(Aspect::Own(NAME)))
        };
        let moved = place.address().and_then(|from| {
            Some((from, added.remove(added.iter().position(same_nic)?).0.address()?))
        });
        let message = match moved {
            Some((from, to)) => format!("{} moved: {from} → {to}", part.label),
            None => format!("{} is missing", name(place, part)),
        };
        differences.push(Difference::at(place, message));
    }
    for (place, part) in added {
        differences.push(Difference::at(place, format!("{} was added", name(place, part))));
    }
    differences
}

fn changed(
    before: &Shape,
    after: &Shape,
    counts: fn(Aspect, &Value, &Value) -> bool,
) -> Vec<Difference> {
    let in_both = |place: &Place| before.0.get(place).zip(after.0.get(place));
    let (mut differences, mut links_told) = (Vec::new(), BTreeSet::new());
    for (place, (old, new)) in before.0.keys().filter_map(|place| Some((place, in_both(place)?))) {
        for aspect in old.facts.keys().chain(new.facts.keys()).collect::<BTreeSet<_>>() {
            let (from, to) = (old.get(*aspect), new.get(*aspect));
            let what = match *aspect {
                _ if from.matches(to) || !counts(*aspect, from, to) => continue,
                Aspect::Own(name) => name.into(),
                Aspect::Port(number, name) => format!("port {number} {name}"),
                Aspect::LinkTo(peer) => {
                    // A missing peer has been told, and so may the other end of this link.
                    let ends = BTreeSet::from([place.address(), Some(peer)]);
                    match in_both(&Place::Pci(peer)) {
                        Some((peer, _)) if links_told.insert((ends, from, to)) => {
                            format!("link to {}", peer.label)
                        }
                        _ => continue,
                    }
                }
            };
            differences.push(Difference::at(place, format!("{} {what}: {from} → {to}", old.label)));
        }
    }
    differences
}

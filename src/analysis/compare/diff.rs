//! What changed from one shape to another.

use std::collections::BTreeSet;

use serde::Serialize;

use super::aspect::{Aspect, PortProperty, Property, Value};
use super::shape::{Part, PartKind, Place, Shape};
use crate::model::{GpuState, PciAddress, PortState};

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

pub(super) fn between(before: &Shape, after: &Shape) -> Vec<Difference> {
    let mut differences = missing_and_added(before, after);
    differences.extend(changed(before, after, Changes::All).into_iter().map(|it| it.difference));
    differences
}

/// For an input that shows only the GPUs, and only some facts of those.
pub(super) fn between_gpus(before: &Shape, after: &Shape) -> Vec<Difference> {
    let [before, after] = [before, after].map(Shape::only_gpus);
    let mut differences = missing_and_added(&before, &after);
    differences
        .extend(changed(&before, &after, Changes::Known).into_iter().map(|it| it.difference));
    differences
}

/// Something that a healthy node has, and another lacks.
#[derive(Debug, Clone)]
pub(crate) struct Loss {
    pub difference: Difference,
    pub kind: LossKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum LossKind {
    Missing(PartKind),
    /// What wears out or comes loose, by its name.
    Degraded(&'static str),
    /// What a node may have been built or set up with, such as its memory or a mode.
    Unlike,
}

impl LossKind {
    fn of(aspect: Aspect) -> Self {
        use Property::*;
        Self::Degraded(match aspect {
            Aspect::Own(Slot | Uplink) => "narrow-link",
            Aspect::Own(SlotSpeed | UplinkSpeed) => "slow-link",
            Aspect::Own(ActiveNvlinks | Nvswitches) | Aspect::LinkTo(_) => "lost-links",
            Aspect::Own(State | OnBus) => "not-ready",
            Aspect::Port(_, PortProperty::State) => "port-down",
            Aspect::Port(_, PortProperty::Rate) => "slow-port",
            Aspect::Own(_) | Aspect::Port(_, PortProperty::LinkLayer) => return Self::Unlike,
        })
    }
}

/// What `healthy` has and `node` lacks.
pub(super) fn losses(healthy: &Shape, node: &Shape) -> Vec<Loss> {
    let mut losses = Vec::new();
    // Saved output may show no NUMA node at all.
    let shows_nodes = node.0.keys().any(|place| matches!(place, Place::Node(_)));
    for missing in only_in(healthy, node) {
        if shows_nodes || !matches!(missing.place, Place::Node(_)) {
            let kind = LossKind::Missing(missing.part.kind);
            losses.push(Loss { difference: missing.that("is missing"), kind });
        }
    }
    losses.extend(changed(healthy, node, Changes::Losses));
    losses
}

/// A part that only one of two shapes has.
struct Unmatched<'s> {
    place: &'s Place,
    part: &'s Part,
}

fn only_in<'s>(shape: &'s Shape, other: &Shape) -> Vec<Unmatched<'s>> {
    let mut unmatched = Vec::new();
    for (place, part) in &shape.0 {
        if !other.0.contains_key(place) {
            unmatched.push(Unmatched { place, part });
        }
    }
    unmatched
}

impl Unmatched<'_> {
    /// Its label, its address unless the label holds that already, and then `happened`.
    fn that(&self, happened: &str) -> Difference {
        let (label, address) = (&self.part.label, self.place.address());
        let message = match address {
            Some(address) if !self.part.is_named_by_address => {
                format!("{label} ({address}) {happened}")
            }
            _ => format!("{label} {happened}"),
        };
        Difference { address, message }
    }

    /// A NIC that keeps its name at a new address has moved. It is then taken out of `added`.
    fn moved_to_one_of(&self, added: &mut Vec<Self>) -> Option<Difference> {
        const NAME: Aspect = Aspect::Own(Property::Name);
        let from = self.place.address()?;
        let name = self.part.facts.get(&NAME)?;
        let position = added
            .iter()
            .position(|other| other.place.address().is_some() && other.part.get(NAME) == name)?;
        let to = added.remove(position).place.address()?;
        Some(Difference {
            address: Some(from),
            message: format!("{} moved: {from} → {to}", self.part.label),
        })
    }
}

fn missing_and_added(before: &Shape, after: &Shape) -> Vec<Difference> {
    let mut added = only_in(after, before);
    let mut differences = Vec::new();
    for missing in only_in(before, after) {
        let moved = missing.moved_to_one_of(&mut added);
        differences.push(moved.unwrap_or_else(|| missing.that("is missing")));
    }
    for new in added {
        differences.push(new.that("was added"));
    }
    differences
}

#[derive(Clone, Copy, PartialEq)]
enum Changes {
    All,
    Known,
    Losses,
}

/// A change to a link, which both of its ends show alike.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct LinkChange<'s> {
    ends: BTreeSet<Option<PciAddress>>,
    from: &'s Value,
    to: &'s Value,
}

fn changed(before: &Shape, after: &Shape, wanted: Changes) -> Vec<Loss> {
    let mut differences = Vec::new();
    let mut links_told = BTreeSet::new();
    for (place, old) in &before.0 {
        let Some(new) = after.0.get(place) else { continue };
        let aspects: BTreeSet<Aspect> = old.facts.keys().chain(new.facts.keys()).copied().collect();
        for aspect in aspects {
            let (from, to) = (old.get(aspect), new.get(aspect));
            let is_wanted = match wanted {
                Changes::All => true,
                Changes::Known => ![from, to].contains(&&Value::Unknown),
                Changes::Losses => is_loss(aspect, from, to),
            };
            if from.matches(to) || !is_wanted {
                continue;
            }
            let what = match aspect {
                Aspect::Own(property) => property.name().into(),
                Aspect::Port(number, property) => format!("port {number} {}", property.name()),
                Aspect::LinkTo(address) => {
                    // A missing peer has been told already, and so may the other end of this link.
                    let peer_place = Place::Pci(address);
                    let (Some(peer), Some(_)) =
                        (before.0.get(&peer_place), after.0.get(&peer_place))
                    else {
                        continue;
                    };
                    let ends = BTreeSet::from([place.address(), Some(address)]);
                    if !links_told.insert(LinkChange { ends, from, to }) {
                        continue;
                    }
                    format!("link to {}", peer.label)
                }
            };
            let message = format!("{} {what}: {from} → {to}", old.label);
            let difference = Difference { address: place.address(), message };
            differences.push(Loss { difference, kind: LossKind::of(aspect) });
        }
    }
    differences
}

fn is_loss(aspect: Aspect, from: &Value, to: &Value) -> bool {
    match (from, to) {
        _ if aspect == Aspect::Own(Property::Name) => false,
        // What the healthy node does not show sets no standard.
        (Value::Unknown, _) => false,
        (Value::PortState(state), _) => *state == PortState::Active,
        (_, Value::Unknown) => false,
        (_, Value::GpuState(state)) => *state != GpuState::Ready,
        (Value::Mebibytes(before), Value::Mebibytes(after)) => after < before,
        (Value::Amount(before), Value::Amount(after)) => after.is_less_than(before),
        // A model, a mode or a place has no better and worse, so any change is a fault.
        _ => true,
    }
}

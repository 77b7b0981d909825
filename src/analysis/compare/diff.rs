use std::collections::BTreeSet;

use serde::Serialize;

use super::shape::{Aspect, FABRIC, Part, Place, Shape, Value};
use crate::model::PciAddress;

/// One thing that differs between two machines. It prints as `GPU3 slot: x16 → x8`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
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
        if let Self::Pci(address) = self { Some(*address) } else { None }
    }
}

pub(super) fn between(before: &Shape, after: &Shape) -> Vec<Difference> {
    let only_in = |a: &'_ Shape, b: &Shape| {
        a.0.iter()
            .filter(|(place, _)| !b.0.contains_key(place))
            .map(|(place, part)| (place.address(), part.clone()))
            .collect::<Vec<_>>()
    };
    let mut added = only_in(after, before);
    let mut differences = Vec::new();
    let name = |address: Option<PciAddress>, part: &Part| match address
        .filter(|address| !part.label.ends_with(&address.to_string()))
    {
        Some(address) => format!("{} ({address})", part.label),
        None => part.label.clone(),
    };
    for (address, part) in only_in(before, after) {
        let nic_name = part.facts.get(&Aspect::Own("name"));
        let moved = added.iter().position(|(to, other)| {
            to.is_some() && nic_name.is_some() && other.facts.get(&Aspect::Own("name")) == nic_name
        });
        let message = match address.and_then(|from| Some((from, added.remove(moved?).0?))) {
            Some((from, to)) => format!("{} moved: {from} → {to}", part.label),
            None => format!("{} is missing", name(address, &part)),
        };
        differences.push(Difference { address, message });
    }
    differences.extend(added.iter().map(|(address, part)| Difference {
        address: *address,
        message: format!("{} was added", name(*address, part)),
    }));

    let mut links_told = BTreeSet::new();
    for (place, old, new) in
        before.0.iter().filter_map(|(place, old)| Some((place, old, after.0.get(place)?)))
    {
        for aspect in old.facts.keys().chain(new.facts.keys()).collect::<BTreeSet<_>>() {
            let (from, to) = (value(old, *aspect), value(new, *aspect));
            if from.matches(&to) {
                continue;
            }
            let what = match *aspect {
                Aspect::Own(name) => name.into(),
                Aspect::Port(number, name) => format!("port {number} {name}"),
                Aspect::LinkTo(peer) => {
                    // A missing peer has been told, and so may the other end of this link.
                    let Some(part) = before
                        .0
                        .get(&Place::Pci(peer))
                        .filter(|_| after.0.contains_key(&Place::Pci(peer)))
                    else {
                        continue;
                    };
                    if !links_told.insert((
                        BTreeSet::from([place.address(), Some(peer)]),
                        from.clone(),
                        to.clone(),
                    )) {
                        continue;
                    }
                    format!("link to {}", part.label)
                }
            };
            differences.push(Difference {
                address: place.address(),
                message: format!("{} {what}: {from} → {to}", old.label),
            });
        }
    }
    differences
}

fn value(part: &Part, aspect: Aspect) -> Value {
    let unstated = || match aspect {
        Aspect::LinkTo(_) if part.facts.get(&Aspect::Own(FABRIC)) == Some(&Value::Unexamined) => {
            Value::Unexamined
        }
        Aspect::LinkTo(_) => Value::Text("none".into()),
        _ => Value::Unknown,
    };
    part.facts.get(&aspect).cloned().unwrap_or_else(unstated)
}

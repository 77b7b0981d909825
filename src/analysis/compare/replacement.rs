//! A new part in an old one's position.

use super::Difference;
use crate::analysis::part::{Change, Parts};
use crate::model::{Topology, join};

/// Two machines have different parts as a matter of course, so it is empty for those.
pub(crate) fn between(before: &Topology, after: &Topology) -> Vec<Difference> {
    let (old_parts, new_parts) = (Parts::of(before), Parts::of(after));
    if !old_parts.are_of_same_node(&new_parts) {
        return Vec::new();
    }
    let mut replaced: Vec<Difference> = Vec::new();
    let mut old_numbers = std::collections::BTreeSet::new();
    for device in before.devices() {
        let Some(address) = device.address() else { continue };
        let old = &old_parts.by_address[&address];
        let Some(new) = new_parts.by_address.get(&address) else { continue };
        let is_real = |change: &Change| before.host_name().is_some() || !change.is_of_stand_ins();
        let Some(Change { name, from, to }) = old.unlike(new).filter(is_real) else { continue };
        // A card's functions go together, and so do its dies.
        if replaced.iter().any(|told| told.address == Some(address.function_zero()))
            || !old_numbers.insert(from.clone())
        {
            continue;
        }
        let position = old.position.as_ref().or(new.position.as_ref());
        let place =
            join([address.to_string()].into_iter().chain(position.map(|it| it.to_string())), ", ");
        let label = device.label();
        let message = match (old_parts.address_of(new), new_parts.address_of(old)) {
            (_, Some(now)) => format!("{label} ({place}), {name} {from}, is at {now} now"),
            (Some(then), None) => {
                format!(
                    "{label} ({place}), {name} {from}, is gone, and the part from {then} has its address"
                )
            }
            (None, None) => format!("{label} ({place}) was replaced: {name} {from} → {to}"),
        };
        replaced.push(Difference { address: Some(address), message });
    }
    replaced
}

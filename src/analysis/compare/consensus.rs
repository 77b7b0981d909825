//! The shape that most of some nodes have, fact by fact.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::aspect::{Aspect, Value};
use super::shape::{Part, Place, Shape};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Vote {
    /// The commonest stands, and in a tie the earlier.
    Plurality,
    /// Only what more than half have stands.
    Majority,
}

/// Nodes that say the same, and the first shape that did.
#[derive(Default)]
struct Votes {
    nodes: usize,
    first: usize,
}

/// The parts that different shapes have at one place, each with its number of nodes.
type Candidates<'a> = Vec<(&'a Part, usize)>;

impl Shape {
    /// Each shape comes with its number of nodes.
    pub fn consensus<'a>(shapes: impl Iterator<Item = (&'a Shape, usize)>, rule: Vote) -> Self {
        let mut total = 0;
        let mut places = BTreeMap::<&Place, Candidates<'_>>::new();
        for (shape, nodes) in shapes {
            total += nodes;
            for (place, part) in &shape.0 {
                places.entry(place).or_default().push((part, nodes));
            }
        }
        let mut consensus = Self::default();
        for (place, candidates) in places {
            let present: usize = candidates.iter().map(|(_, nodes)| nodes).sum();
            if present * 2 < total + usize::from(rule == Vote::Majority) {
                continue;
            }
            let mut part = candidates[0].0.clone();
            for (other, _) in &candidates {
                for aspect in other.facts.keys() {
                    part.facts.entry(*aspect).or_insert(Value::Unexamined);
                }
            }
            for (aspect, value) in &mut part.facts {
                *value = usual(&candidates, *aspect, rule);
            }
            consensus.0.insert(place.clone(), part);
        }
        consensus
    }
}

fn usual(candidates: &Candidates<'_>, aspect: Aspect, rule: Vote) -> Value {
    let mut votes = BTreeMap::<&Value, Votes>::new();
    for (position, (part, nodes)) in candidates.iter().enumerate() {
        votes.entry(part.get(aspect)).or_insert(Votes { nodes: 0, first: position }).nodes += nodes;
    }
    votes.remove(&Value::Unexamined);
    // Sizes that are nearly equal back each other up.
    let support = |value: &Value| -> usize {
        match value {
            Value::Mebibytes(_) => votes
                .iter()
                .filter(|(other, _)| value.matches(other))
                .map(|(_, votes)| votes.nodes)
                .sum(),
            _ => votes[value].nodes,
        }
    };
    let best =
        votes.iter().max_by_key(|(value, own)| (support(value), own.nodes, Reverse(own.first)));
    let voters: usize = votes.values().map(|votes| votes.nodes).sum();
    let best = best.filter(|(value, _)| rule == Vote::Plurality || support(value) * 2 > voters);
    best.map_or(Value::Unexamined, |(value, _)| (*value).clone())
}

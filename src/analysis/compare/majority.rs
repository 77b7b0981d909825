//! Each kind's majority, as the baseline of its nodes.

use super::consensus::Vote;
use super::diff::Loss;
use super::fleet::{Grouping, Kind};
use super::shape::Shape;
use super::wear;
use crate::analysis::check::Finding;
use crate::analysis::part::Part;

/// Some nodes, and what they lack.
pub(crate) struct Shortfall {
    pub members: Vec<String>,
    pub findings: Vec<Finding>,
}

impl Grouping {
    /// What some nodes lack and most of their kind have. `has_ecc` says whether a node has it on.
    pub(crate) fn shortfalls(&self, has_ecc: impl Fn(&String) -> Option<bool>) -> Vec<Shortfall> {
        let mut shortfalls = Vec::new();
        for kind in &self.kinds() {
            shortfalls.extend(in_shape(kind));
            let names = || kind.shapes.iter().flat_map(|(_, nodes)| nodes.names());
            let off: Vec<_> =
                names().filter(|name| has_ecc(name) == Some(false)).cloned().collect();
            if names().filter(|name| has_ecc(name) == Some(true)).count() > off.len() {
                shortfalls.push(Shortfall { members: off, findings: vec![Finding::without_ecc()] });
            }
        }
        shortfalls
    }
}

fn in_shape(kind: &Kind<'_>) -> Vec<Shortfall> {
    if kind.shapes.len() == 1 {
        return Vec::new();
    }
    let votes = kind.shapes.iter().map(|(shape, nodes)| (*shape, nodes.names().count()));
    let usual = Shape::consensus(votes, Vote::Majority);
    let finding = |loss: &Loss| {
        let address = loss.difference.address;
        let position = address.and_then(|it| kind.shapes[0].1.positions.get(&it)?.clone());
        Finding::against_majority(loss, Part { position, ..Part::default() })
    };
    let mut shortfalls = Vec::new();
    for (shape, nodes) in &kind.shapes {
        let findings: Vec<_> = wear::between(&usual, shape).iter().map(finding).collect();
        if !findings.is_empty() {
            shortfalls.push(Shortfall { members: nodes.names().cloned().collect(), findings });
        }
    }
    shortfalls
}

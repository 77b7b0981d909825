//! Each kind's majority, as the baseline of its nodes.

use super::consensus::Vote;
use super::diff::{self, Loss, LossKind};
use super::fleet::{Grouping, Nodes};
use super::shape::{PartKind, Shape};
use crate::analysis::check::Finding;
use crate::analysis::part::Part;

/// Nodes of one shape, and what they lack.
pub(crate) struct Shortfall {
    pub members: Vec<String>,
    pub findings: Vec<Finding>,
}

impl Grouping {
    /// What some nodes lack and most of their kind have. Nobody chose this baseline, so only what
    /// can break counts: a node that is merely built or set up otherwise is odd, and not unhealthy.
    pub(crate) fn shortfalls(&self) -> Vec<Shortfall> {
        let mut shortfalls = Vec::new();
        for kind in self.kinds().iter().filter(|kind| kind.shapes.len() > 1) {
            let votes = kind.shapes.iter().map(|(shape, nodes)| (*shape, nodes.names().count()));
            let usual = Shape::consensus(votes, Vote::Majority);
            let finding = |loss: &Loss| {
                let address = loss.difference.address;
                let position = address.and_then(|it| kind.shapes[0].1.positions.get(&it)?.clone());
                Finding::against_majority(loss, Part { position, ..Part::default() })
            };
            for (shape, nodes) in &kind.shapes {
                let losses = diff::losses(&usual, shape);
                let faults = losses.iter().filter(|loss| is_a_fault(loss, &usual, shape, nodes));
                let findings: Vec<_> = faults.map(finding).collect();
                if !findings.is_empty() {
                    shortfalls
                        .push(Shortfall { members: nodes.names().cloned().collect(), findings });
                }
            }
        }
        shortfalls
    }
}

fn is_a_fault(loss: &Loss, usual: &Shape, shape: &Shape, nodes: &Nodes) -> bool {
    // With as many as the others have, it is only at another address.
    let has_fewer = |kind| shape.count(kind) < usual.count(kind);
    match loss.kind {
        LossKind::Missing(PartKind::Gpu) => has_fewer(PartKind::Gpu),
        LossKind::Missing(PartKind::Nic) => nodes.shows_bus && has_fewer(PartKind::Nic),
        // A switch that is gone shows in what was below it.
        LossKind::Missing(PartKind::Other) | LossKind::Unlike => false,
        LossKind::Degraded(_) => nodes.shows_bus || loss.difference.address.is_some(),
    }
}

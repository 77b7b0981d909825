//! The losses that are faults against a standard that nobody chose: a majority, or the node itself
//! earlier. Only what can break counts, since a node may be built or set up otherwise.

use super::diff::{self, Loss, LossKind};
use super::shape::{PartKind, Shape};

pub(super) fn between(standard: &Shape, node: &Shape) -> Vec<Loss> {
    // With as many as the standard has, it is only at another address.
    let has_fewer = |kind| node.count(kind) < standard.count(kind);
    let mut losses = diff::losses(standard, node);
    losses.retain(|loss| match loss.kind {
        LossKind::Missing(PartKind::Gpu) => has_fewer(PartKind::Gpu),
        LossKind::Missing(PartKind::Nic) => node.shows_bus() && has_fewer(PartKind::Nic),
        // A switch that is gone shows in what was below it.
        LossKind::Missing(PartKind::Other) | LossKind::Unlike => false,
        LossKind::Degraded(_) => node.shows_bus() || loss.difference.address.is_some(),
    });
    losses
}

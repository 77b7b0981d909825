//! What differs between machines.
//!
//! Devices are joined on address. Host names, device minors, driver versions and a GPU's idle link
//! speed are ignored, so that two healthy nodes of one model are equal. Serials and UUIDs count
//! only between two readings of one node, where a new one is a replaced part.
//!
//! ```
//! use gputopo::{Machine, compare};
//!
//! let mi250 = Machine::open("testdata/mi250.tree")?.topology()?;
//! let v100 = Machine::open("testdata/v100.tree")?.topology()?;
//! assert!(compare::diff(&mi250, &mi250).is_empty());
//!
//! let mut fleet = compare::Grouping::default();
//! for (name, topology) in [("n1", &v100), ("n2", &mi250), ("n3", &mi250)] {
//!     fleet.add(name, topology);
//! }
//! assert_eq!(fleet.into_groups()[0].members, ["n2", "n3"]);
//! # Ok::<(), gputopo::Error>(())
//! ```

mod aspect;
mod consensus;
mod diff;
mod fleet;
mod majority;
mod replacement;
mod shape;
mod versions;
mod wear;

pub use diff::Difference;
pub use fleet::{Group, Grouping};
pub use versions::Minority;

use crate::model::Topology;
pub(crate) use diff::{Loss, LossKind};
pub(crate) use replacement::between as replacements;
pub(crate) use shape::PartKind;
use shape::Shape;

/// What changed from `before` to `after`.
pub fn diff(before: &Topology, after: &Topology) -> Vec<Difference> {
    let mut differences = replacement::between(before, after);
    differences.extend(diff::between(&Shape::of(before), &Shape::of(after)));
    differences
}

/// The driver, VBIOS and NIC firmware versions that changed. One that either lacks is left out.
pub fn diff_versions(before: &Topology, after: &Topology) -> Vec<Difference> {
    versions::Versions::of(before).changes_to(&versions::Versions::of(after))
}

/// Whether two host names are one, with or without its domain.
pub(crate) fn is_same_host(a: &str, b: &str) -> bool {
    a == b || a.split('.').next() == Some(b) || b.split('.').next() == Some(a)
}

/// Whether two readings can be of one node: no host name, and no whole set of GPUs, says otherwise.
pub(super) fn may_be_same_node(earlier: &Topology, later: &Topology) -> bool {
    if let Some((old, new)) = earlier.host_name().zip(later.host_name())
        && !is_same_host(old, new)
        && ![old, new].contains(&"redacted")
    {
        return false;
    }
    let has_no_gpu = |topology: &Topology| topology.gpus().all(|gpu| gpu.address().is_none());
    has_no_gpu(earlier)
        || has_no_gpu(later)
        || later.gpus().any(|gpu| {
            gpu.address()
                .and_then(|address| earlier.gpu(address))
                .is_some_and(|old| old.id() == gpu.id())
        })
}

/// A healthy node, to hold others of its model to.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Baseline(Shape);

impl Baseline {
    pub fn of(healthy: &Topology) -> Self {
        Self(Shape::of(healthy))
    }

    pub fn losses(&self, node: &Topology) -> Vec<Loss> {
        diff::losses(&self.0, &Shape::of(node))
    }

    /// Only those of what can break.
    pub fn wear(&self, node: &Topology) -> Vec<Loss> {
        wear::between(&self.0, &Shape::of(node))
    }
}

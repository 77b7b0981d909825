//! What differs between machines.
//!
//! Devices are joined on address. Serials, UUIDs, host names, device minors, driver versions and
//! a GPU's idle link speed are ignored, so that two healthy nodes of one model are equal.
//!
//! ```
//! use gputopo::{Machine, compare};
//!
//! let mi250 = Machine::open("testdata/mi250.tree")?.topology()?;
//! let v100 = Machine::open("testdata/v100.tree")?.topology()?;
//! assert!(compare::diff(&mi250, &mi250).is_empty());
//!
//! let mut fleet = compare::Fleet::default();
//! for (name, topology) in [("n1", &v100), ("n2", &mi250), ("n3", &mi250)] {
//!     fleet.add(name, topology);
//! }
//! assert_eq!(fleet.into_groups()[0].members, ["n2", "n3"]);
//! # Ok::<(), gputopo::Error>(())
//! ```

mod consensus;
mod diff;
mod fleet;
mod shape;

pub use diff::Difference;
pub use fleet::{Fleet, Group};

use crate::model::Topology;
use shape::Shape;

/// What changed from `before` to `after`.
pub fn diff(before: &Topology, after: &Topology) -> Vec<Difference> {
    diff::between(&Shape::of(before), &Shape::of(after))
}

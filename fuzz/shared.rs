//! What the fuzz targets share: the test suite's trees and invariants, and generated inputs.

pub mod damage;
#[path = "../tests/common/invariants.rs"]
pub mod invariants;
pub mod saved;
#[path = "../tests/common/tree.rs"]
pub mod tree;

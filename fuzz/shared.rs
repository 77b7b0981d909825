//! The test suite's trees and invariants, for the fuzz targets.

#[path = "../tests/common/invariants.rs"]
pub mod invariants;
#[path = "../tests/common/tree.rs"]
pub mod tree;

#[path = "../tests/common/generate.rs"]
pub mod generate;

//! What the fuzz targets share: the test suite's trees and invariants, and generated inputs.

#[path = "../tests/common/generate.rs"]
pub mod generate;
#[path = "../tests/common/invariants.rs"]
pub mod invariants;
pub mod recipe;
pub mod saved;
#[path = "../tests/common/tree.rs"]
pub mod tree;

#[macro_use]
mod model;
pub mod parse;
mod source;mod discover;mod snapshot;mod machine;
pub use model::*;pub use machine::Machine; pub use source::Files; pub use snapshot::CaptureOptions;

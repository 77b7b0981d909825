//! Captures: what the real readers asked for, and redaction.

mod capture;

#[cfg(feature = "listings")]
mod kernel_log;
mod listings;
mod names;
mod redact;
mod smi;

pub use capture::{CaptureOptions, Snapshot};

pub(crate) use capture::{Capture, record};
#[cfg(all(fuzzing, feature = "listings"))]
pub(crate) use listings::cut;

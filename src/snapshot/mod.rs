//! Captures: what the real readers asked for, and redaction.

mod capture;

#[cfg(feature = "listings")]
mod kernel_log;
#[cfg(feature = "listings")]
mod listings;
mod redact;

pub use capture::CaptureOptions;

pub(crate) use capture::{Capture, record};
#[cfg(all(fuzzing, feature = "listings"))]
pub(crate) use listings::cut;

//! Captures: what the real readers asked for, and redaction.

mod capture;
mod redact;

pub use capture::{CaptureOptions, Snapshot};

pub(crate) use capture::{Capture, record};

//! Captures: what the real readers asked for, a manifest, and redaction.

#[cfg(feature = "archive")]
mod capture;
mod manifest;
#[cfg(feature = "archive")]
mod redact;

#[cfg(feature = "archive")]
pub use capture::CaptureOptions;
#[cfg(feature = "archive")]
pub(crate) use capture::{Capture, record};
pub(crate) use manifest::{Manifest, Sections};

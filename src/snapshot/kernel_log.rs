//! What a capture keeps of a kernel log.

use crate::parse::kernel_log::Digest;

/// Only faults, cures and their times: no host names, process names or other fields.
pub(super) fn cut(text: &str) -> String {
    Digest::of(text).finish()
}

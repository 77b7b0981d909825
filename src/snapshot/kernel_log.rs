//! What a capture keeps of a kernel log.

use crate::model::join;
use crate::parse::listings::kernel_log::{Line, Lines};

/// Only faults and restarts, without times, host names or process names.
pub(super) fn cut(text: &str) -> String {
    let mut out = String::new();
    let mut reader = Lines::default();
    for line in text.lines() {
        let (restarted, line) = reader.read(line);
        if restarted || matches!(line, Line::Restart) {
            out += "-- Reboot --\n";
        }
        let Line::Fault { message, .. } = line else { continue };
        let is_private = |part: &&str| part.starts_with("pid=") || part.starts_with("name=");
        out += &(join(message.split(", ").filter(|part| !is_private(part)), ", ") + "\n");
    }
    out
}

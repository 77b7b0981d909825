//! What a capture keeps of the files that a bug report quotes.

use super::parse;
use crate::model::join;
use crate::redact::{Redactor, without_build_host};
use crate::source::{Redaction, Rule};

pub(super) fn cut_files(text: &str) -> String {
    let mut out = String::new();
    for (path, content) in parse::files(text) {
        let Some(rule) = Rule::of(path) else { continue };
        // Nothing marks where a quoted file ends, and another command's output can follow it.
        let content = content.split("\n\n").next().unwrap_or_default();
        let content = match rule.redaction {
            Redaction::BuildHost => {
                let is_version = |line: &&str| {
                    line.starts_with("NVRM version:") || line.starts_with("GCC version:")
                };
                without_build_host(&join(content.lines().filter(is_version), "\n"))
            }
            Redaction::KnownKeys | Redaction::SerialLine => {
                join(content.lines().take_while(|line| line.contains(':')), "\n")
            }
            _ => content.split_whitespace().next().unwrap_or_default().into(),
        };
        out += &format!("*** {path}\n{content}\n");
    }
    out
}

/// Each quoted file is redacted as the allow-list says of the file itself.
pub(super) fn redact_files(text: &str, redactor: &mut Redactor) -> String {
    let mut out = String::new();
    for (path, content) in parse::files(text) {
        let Some(rule) = Rule::of(path) else { continue };
        let content = redactor.file(rule.redaction, content.into());
        out += &format!("*** {path}\n{}\n", String::from_utf8_lossy(&content));
    }
    out
}

//! What a capture keeps of `numactl`, `ibstat` and the files that a bug report quotes.

use crate::model::join;
use crate::parse::listings::{bug_report, ibstat, numactl};
use crate::snapshot::redact::{Redactor, without_build_host};
use crate::source::{Redaction, Rule};

/// The words of `line` up to the first that `is_known` refuses.
fn known_start(line: &str, is_known: fn(&str) -> bool) -> String {
    join(line.split_whitespace().take_while(|word| is_known(word)), " ")
}

pub(super) fn cut_numactl(text: &str) -> String {
    let is_known = |word: &str| {
        let number = word.trim_matches(['(', ')', ':']);
        number.bytes().all(|byte| byte.is_ascii_digit() || b",-".contains(&byte))
            || ["available:", "nodes", "node", "cpus:", "size:", "free:", "MB", "distances:"]
                .contains(&word)
    };
    let mut out = String::new();
    for line in text.lines().filter(|line| numactl::is_line(line.trim())) {
        let line = known_start(line, is_known);
        if line.contains([':', ' ']) {
            out += &(line + "\n");
        }
    }
    out
}

/// `rename` gives the name under which a device is kept.
pub(super) fn cut_ibstat(text: &str, rename: &mut dyn FnMut(&str) -> String) -> String {
    // As infiniband-diags prints them.
    #[rustfmt::skip]
    const WORDS: [&str; 16] = [
        "Down", "Initializing", "Armed", "Active", "Sleep", "Polling", "Disabled",
        "PortConfigurationTraining", "LinkUp", "LinkErrorRecovery", "PhyTest", "InfiniBand",
        "Infiniband", "Ethernet", "IB", "Unknown",
    ];
    let mut out = String::new();
    for line in text.lines().filter(|line| ibstat::is_line(line)).map(str::trim) {
        if let Some(name) = line.strip_prefix("CA '") {
            out += &format!("CA '{}'\n", rename(name.trim_end_matches('\'')));
            continue;
        }
        let Some((key, value)) = line.split_once(':').filter(|_| !out.is_empty()) else { continue };
        let value = value.split_whitespace().next().unwrap_or_default();
        let is_number = value.starts_with(|c: char| c.is_ascii_digit());
        let is_known = match key {
            "Firmware version" | "Rate" => is_number,
            _ => WORDS.contains(&value),
        };
        if is_known {
            out += &format!("\t\t{key}: {value}\n");
        } else if key.starts_with("Port ") {
            out += &format!("\t{key}:\n");
        }
    }
    out
}

pub(super) fn cut_files(text: &str) -> String {
    let mut out = String::new();
    for (path, content) in bug_report::files(text) {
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
    for (path, content) in bug_report::files(text) {
        let Some(rule) = Rule::of(path) else { continue };
        let content = redactor.file(rule.redaction, content.into());
        out += &format!("*** {path}\n{}\n", String::from_utf8_lossy(&content));
    }
    out
}

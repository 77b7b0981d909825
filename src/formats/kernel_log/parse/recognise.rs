//! Telling a kernel log from other text.

use super::entry::Sign;
use super::line::{Line, Proof};
use super::messages::{Messages, is_boot};
use super::{REFUSALS, json, stored, time};
use crate::model::Stamp;

const SAMPLED_LINES: usize = 400;
const DRIVER_WORDS: [&str; 6] =
    ["NVRM: ", "SXid (", "amdgpu", "mlx5_core", "PCIe Bus Error", "AER: "];
/// A CI job can put stamps like dmesg's before nvidia-smi's output.
const NVIDIA_SMI_WORDS: [&str; 3] = ["CPU Affinity", "NVSMI LOG", "(UUID: GPU-"];

/// Whether `text` is a kernel log, or the start of one, though it may show no fault.
pub(crate) fn is_log(text: &str) -> bool {
    let mut records = json::Records::default();
    let (mut lines, mut stamped, mut worded) = (0, 0, 0);
    for raw in text.lines().filter(|line| !line.trim().is_empty()).take(SAMPLED_LINES) {
        if is_said_of_a_log(raw) {
            return true;
        }
        let read = records.read(raw);
        if read.iter().flatten().any(|record| record.is_kernel.is_some()) {
            return true;
        }
        let message = read.as_ref().and_then(|read| read.first()).map(|record| &*record.message);
        let line = Line::read(message.unwrap_or(raw), None);
        lines += 1;
        match line.proof {
            Some(Proof::Tag) => return true,
            Some(_) if is_boot(line.message) => return true,
            Some(Proof::Stamp) => stamped += 1,
            Some(Proof::Wording) => worded += 1,
            None => stamped += usize::from(is_of_syslog(raw)),
        }
    }
    let is_stamped = stamped * 2 > lines && !NVIDIA_SMI_WORDS.iter().any(|it| text.contains(it));
    is_stamped || worded * 10 > lines || has_fault(text)
}

/// A line that a tool prints about a log, or in place of one.
fn is_said_of_a_log(line: &str) -> bool {
    line.starts_with(stored::HEADER)
        || line.trim_end().ends_with("-- No entries --")
        || REFUSALS.iter().any(|refusal| line.contains(refusal))
}

/// `Jan  2 10:00:00 node1 systemd[1]: `. The kernel's own lines may be far below.
fn is_of_syslog(line: &str) -> bool {
    line.split_once("]: ").is_some_and(|(header, _)| time::of_header(header, None).is_some())
}

/// People also paste a few lines among other text.
fn has_fault(text: &str) -> bool {
    let mut messages = Messages::default();
    let mut found = false;
    for line in text.lines().filter(|line| DRIVER_WORDS.iter().any(|word| line.contains(word))) {
        if Line::read(line, None).is_mention() {
            continue;
        }
        messages
            .read(line, Stamp::default(), |entry| found |= matches!(entry.sign, Sign::Fault(_)));
        if found {
            return true;
        }
    }
    messages.finish().next().is_some()
}

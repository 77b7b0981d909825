//! What a capture keeps of a report: the lines that are read, laid out afresh. That leaves out its
//! paths, its packages, and every variable that is not known.

use super::parse::{self, Key, MODELS, Report};
use crate::redact::Redactor;

pub(super) fn cut(text: &str, mut redactor: Option<&mut Redactor>) -> String {
    let mut out = String::new();
    for mut report in parse::reports(text).unwrap_or_default() {
        if redactor.is_some() {
            report.words.values_mut().for_each(|word| *word = without_own_label(word));
        }
        out += &written(&report);
        for (name, value) in report.variables.iter() {
            let value = redactor.as_mut().map_or(value.into(), |it| it.variable(name, value));
            out += &format!("{name}={value}\n");
        }
    }
    out
}

/// Whoever builds a wheel chooses what follows the `+` of its version.
fn without_own_label(version: &str) -> String {
    let Some((release, label)) = version.split_once('+') else { return version.into() };
    let mut known = Vec::new();
    for part in label.split('.') {
        let mut builds = ["cpu", "xpu", "cu", "rocm", "git", "g"].iter();
        let rest = builds.find_map(|build| part.strip_prefix(build)).unwrap_or(part);
        let is_known = rest.chars().all(|c| c.is_ascii_hexdigit());
        known.push(if is_known { part } else { "redacted" });
    }
    format!("{release}+{}", known.join("."))
}

fn written(report: &Report) -> String {
    let line = |key: Key| report.words.get(&key).map(|word| format!("{key}: {word}\n"));
    // One of these begins a report, and SGLang's list follows it.
    let first = [Key::TorchVersion, Key::SglangCuda, Key::SglangRocm];
    let mut out = first.into_iter().find_map(line).unwrap_or(format!("{}: N/A\n", first[0]));
    if report.has_models {
        out += &format!("{MODELS}: {}\n", report.first_gpu.as_deref().unwrap_or_default());
    }
    for (index, gpu) in &report.gpus {
        out += &format!("GPU {index}: {}\n", gpu.model);
        if let Some(capability) = &gpu.capability {
            out += &format!("GPU {index} Compute Capability: {capability}\n");
        }
        if gpu.has_mig_devices {
            out += "  MIG Device 0:\n";
        }
    }
    if report.is_cut {
        out += "...\n";
    }
    out += "GPU Topology:\n";
    for number in 0..report.matrix.gpu_count {
        out += &format!("GPU{number} ");
    }
    if report.matrix.gpu_count > 0 {
        out += &format!("\nGPU0{}\n", " NV1".repeat(report.matrix.linked_peers));
    }
    // vLLM's version is the last of these, and its variables follow it.
    out.extend(Key::ALL.iter().copied().filter(|key| !first.contains(key)).filter_map(line));
    out
}

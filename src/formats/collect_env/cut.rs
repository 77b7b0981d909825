//! What a capture keeps of a report: the lines that are read, laid out afresh. That leaves out its
//! paths, its packages, and every variable that is not known.

use super::parse::{self, Key, MODELS, Report};

/// `value_of` gives what is kept of a variable, from its name and its value.
pub(super) fn cut(text: &str, value_of: &mut dyn FnMut(&str, &str) -> String) -> String {
    let mut out = String::new();
    for report in parse::reports(text).unwrap_or_default() {
        out += &written(&report);
        for (name, value) in report.variables.iter() {
            out += &format!("{name}={}\n", value_of(name, value));
        }
    }
    out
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

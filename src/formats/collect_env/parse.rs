//! The reports in a text. vLLM's script is PyTorch's with more at its end, and pads its keys.

use std::collections::{BTreeMap, BTreeSet};

use super::variables;
use crate::catalog::is_gpu_variable;
use crate::evidence::{ToolIndex, Variables};
use crate::formats::nvidia_smi::parse::has_open_end;
use crate::formats::paste::{is_elision, without_remark};
use crate::model::{Error, limits};

keywords! {
    /// The lines that are read for one word.
    pub(super) Key {
        TorchVersion = "PyTorch version",
        CudaBuild = "CUDA used to build PyTorch",
        RocmBuild = "ROCM used to build PyTorch",
        IsAvailable = "Is CUDA available",
        Driver = "Nvidia driver version",
        SglangCuda = "CUDA available",
        SglangRocm = "ROCM available",
        SglangDriver = "CUDA Driver Version",
        SglangTorch = "PyTorch",
        SglangVersion = "sglang",
        VllmVersion = "vLLM Version",
    }
}

pub(super) const MODELS: &str = "GPU models and configuration";

#[derive(Debug, Default)]
pub(super) struct Report {
    /// The first word of each: a version, `True`, `False` or `None`; or else `N/A`.
    pub words: BTreeMap<Key, String>,
    /// It has the heading of PyTorch's list of GPUs.
    pub has_models: bool,
    /// PyTorch's are those of `nvidia-smi -L`. SGLang's are those that the job sees, by its numbers.
    pub gpus: BTreeMap<ToolIndex, ListedGpu>,
    /// Under ROCm, PyTorch names only the job's first GPU: `AMD Instinct MI300X (gfx942:xnack-)`.
    pub first_gpu: Option<String>,
    pub matrix: Matrix,
    pub variables: Variables,
    pub is_cut: bool,
}

#[derive(Debug, Default, Clone, PartialEq)]
pub(super) struct ListedGpu {
    pub model: String,
    /// Such as `9.0`.
    pub capability: Option<String>,
    pub has_mig_devices: bool,
}

/// As much of the matrix as tells which GPUs the listed ones can be.
#[derive(Debug, Default)]
pub(super) struct Matrix {
    pub gpu_count: usize,
    /// How many GPUs the first one reaches over NVLink or xGMI.
    pub linked_peers: usize,
}

fn field(line: &str) -> Option<(String, &str)> {
    let (key, value) = line.trim_start_matches(['-', '*', '#', '`', ' ']).split_once(':')?;
    // Most lines of a long text are told from these by their length.
    let key = Some(key).filter(|key| key.len() < 2048)?;
    Some((key.split_whitespace().collect::<Vec<_>>().join(" "), without_remark(value).trim()))
}

pub(super) fn reports(text: &str) -> Result<Vec<Report>, Error> {
    if !text.contains("PyTorch") && !text.contains("models") && !text.contains("Capability") {
        return Ok(Vec::new());
    }
    let mut lines: Vec<_> = text.lines().map(str::trim).collect();
    let is_cut = has_open_end(text) && lines.pop_if(|last| may_be_cut(last)).is_some();
    let begins = |line: &str| {
        let key = field(line).and_then(|(key, _)| key.parse().ok());
        matches!(key, Some(Key::TorchVersion | Key::SglangCuda | Key::SglangRocm))
    };
    let mut reports = Vec::new();
    let mut parts = lines.chunk_by(|_, next| !begins(next)).peekable();
    while let Some(part) = parts.next() {
        let mut report = Report::of(part);
        report.is_cut |= is_cut && parts.peek().is_none();
        limits::GPUS.check(report.gpus.len())?;
        reports.extend(report.is_a_report().then_some(report));
        limits::IMPORTS.check(reports.len())?;
    }
    Ok(reports)
}

/// Whether a last line with no end would be misread, if it is only the start of one.
fn may_be_cut(line: &str) -> bool {
    if let Some((name, _)) = variables::assignment(line) {
        return is_gpu_variable(name);
    }
    field(line).is_some_and(|(key, value)| {
        let is_read = key.parse::<Key>().is_ok() || key == MODELS || gpu_numbers(&key).is_some();
        is_read && !matches!(value, "True" | "False" | "N/A")
    })
}

/// `GPU 0`, or SGLang's `GPU 0,1,2`.
fn gpu_numbers(key: &str) -> Option<Vec<ToolIndex>> {
    key.strip_prefix("GPU ")?.split(',').map(|number| number.parse().ok()).collect()
}

fn word(value: &str) -> &str {
    let word = value.split_whitespace().next().unwrap_or_default();
    let is_version = word.starts_with(|c: char| c.is_ascii_digit())
        && word.contains('.')
        && word.len() <= 64
        && word.chars().all(|c| c.is_ascii_alphanumeric() || ".+-_".contains(c));
    match word {
        "True" | "Yes" => "True",
        "False" => "False",
        "No" if value == word => "False",
        "None" => word,
        _ if is_version => word,
        _ => "N/A",
    }
}

impl Report {
    fn of(lines: &[&str]) -> Self {
        let mut report = Self { matrix: Matrix::of(lines), ..Self::default() };
        // Lines like those of the list come later too, as from `nvidia-smi -L`.
        let mut is_in_list = false;
        for (number, line) in lines.iter().enumerate().filter(|(_, line)| !line.is_empty()) {
            if is_in_list {
                report.is_cut |= is_elision(line);
                if is_elision(line) || report.read_listed(line) {
                    continue;
                }
                is_in_list = false;
            }
            let Some((key, value)) = field(line) else { continue };
            if key == MODELS && !report.has_models {
                (report.has_models, is_in_list) = (true, true);
                if !report.read_listed(value) {
                    report.first_gpu = Some(value.into()).filter(|_| is_amd_name(value));
                }
            }
            let Ok(key) = key.parse() else { continue };
            if report.words.contains_key(&key) {
                continue;
            }
            // The script prints this for Python's None, unless the machine has no driver either.
            let has_none = key == Key::CudaBuild && value.starts_with("Could not collect");
            report.words.insert(key, if has_none { "None" } else { word(value) }.into());
            match key {
                Key::SglangCuda | Key::SglangRocm => is_in_list = true,
                Key::VllmVersion => report.variables = variables::read(&lines[number + 1..]),
                _ => {}
            }
        }
        report.is_cut |= is_in_list;
        report
    }

    /// Returns false where `line` is no part of a list of GPUs.
    fn read_listed(&mut self, line: &str) -> bool {
        if line.starts_with("MIG ") && line.contains("Device") {
            if let Some(mut last) = self.gpus.last_entry() {
                last.get_mut().has_mig_devices = true;
            }
            return true;
        }
        let Some((key, value)) = field(line) else { return false };
        let of_capability = key.strip_suffix(" Compute Capability");
        let Some(numbers) = gpu_numbers(of_capability.unwrap_or(&key)) else { return false };
        for number in numbers {
            let gpu = self.gpus.entry(number).or_default();
            if of_capability.is_some() {
                gpu.capability = Some(word(value).into());
            } else {
                let model = value.split("(UUID:").next().unwrap_or_default();
                gpu.model =
                    format!("{:.80}", model.split_whitespace().collect::<Vec<_>>().join(" "));
            }
        }
        true
    }

    pub fn has(&self, key: Key) -> bool {
        self.words.contains_key(&key)
    }

    pub fn is_sglangs(&self) -> bool {
        !self.has_models && (self.has(Key::SglangCuda) || self.has(Key::SglangRocm))
    }

    /// People's own scripts print a `PyTorch version` and a `CUDA available` too.
    fn is_a_report(&self) -> bool {
        if self.is_sglangs() {
            return self.has(Key::SglangVersion)
                || self.gpus.values().any(|gpu| gpu.capability.is_some());
        }
        self.has_models || self.has(Key::CudaBuild) || self.has(Key::RocmBuild)
    }
}

/// The same line says `Could not collect` or `No CUDA` where there is no name.
fn is_amd_name(value: &str) -> bool {
    value.len() <= 128
        && ["AMD", "Radeon", "Instinct", "(gfx"].iter().any(|sign| value.contains(sign))
}

impl Matrix {
    fn of(lines: &[&str]) -> Self {
        let has_number = |word: &str, stem| {
            word.strip_prefix(stem).is_some_and(|number: &str| number.parse::<u16>().is_ok())
        };
        let mut labels = BTreeSet::new();
        let mut linked_peers = 0;
        for line in lines.iter().filter(|line| line.starts_with("GPU0")) {
            let words = line.split_whitespace();
            labels.extend(words.clone().filter(|word| has_number(word, "GPU")));
            let links = words.filter(|word| *word == "XGMI" || has_number(word, "NV"));
            linked_peers = linked_peers.max(links.count());
        }
        Self { gpu_count: labels.len(), linked_peers }
    }
}

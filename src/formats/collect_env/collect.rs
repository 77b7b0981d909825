//! What a report says of the machine and of the job.

use super::parse::{Key, ListedGpu, Report};
use crate::evidence::{Account, Coverage, GpuReport, IfNoGpu, Scope, ToolIndex};
use crate::model::{
    Basis, CudaVersion, Error, Fact, Framework, GpuRecord, ParseError, RocmVersion, Software, Text,
    Toolkit, Vendor, Warning, join, limits,
};

const NAME: &str = "the saved collect_env report";

pub(super) fn accounts(reports: &[Report]) -> Result<Vec<Account>, Error> {
    // SGLang's are only those that its job sees.
    let mut lists = reports.iter().filter(|report| is_of_nvidia_smi(report) && !report.is_cut);
    let models =
        |report: &Report| Vec::from_iter(report.gpus.values().map(|gpu| gpu.model.clone()));
    if let Some(first) = lists.next()
        && lists.any(|other| models(other) != models(first))
    {
        return Err(Error::damaged(ParseError::new(
            "it holds collect_env's reports of several machines; give one at a time",
        )));
    }
    reports.iter().map(account).collect()
}

fn is_of_nvidia_smi(report: &Report) -> bool {
    report.has_models && report.gpus.values().any(|gpu| !gpu.model.contains("Intel"))
}

fn account(report: &Report) -> Result<Account, Error> {
    let mut account = Account::new(Basis::Imported, Coverage::SomeNumbered, NAME);
    account.variables = report.variables.clone();
    account.software = Some(software(report));
    let driver = version(report, Key::Driver).or(version(report, Key::SglangDriver));
    account.host.nvidia_driver = Fact::imported(driver.map(Text::name));
    let is_in_sequence = report.gpus.keys().zip(0..).all(|(index, number)| index.get() == number);
    if report.is_cut || !is_in_sequence {
        account.partial = Some(Text::new("collect_env's report is cut off or elided"));
    }

    if is_of_nvidia_smi(report) {
        if account.partial.is_none() {
            account.coverage = Coverage::AllNumbered;
        }
        for (index, gpu) in &report.gpus {
            account.gpus.push(numbered(*index, record(Vendor::Nvidia, gpu)));
        }
    } else {
        add_gpus_of_job(&mut account, report)?;
    }
    if account.gpus.is_empty() {
        account.coverage = Coverage::Addressed;
        account.if_no_gpu = IfNoGpu::Warn(Warning::incomplete(
            "collect_env's report names no GPU: there is none, its driver did not answer, or that \
             part is left out",
        ));
    }
    Ok(account)
}

fn numbered(index: ToolIndex, record: GpuRecord) -> GpuReport {
    GpuReport { index: Some(index), ..GpuReport::new(record) }
}

fn record(vendor: Vendor, gpu: &ListedGpu) -> GpuRecord {
    let mut record = GpuRecord::new(vendor, None);
    let is_name = !gpu.model.is_empty() && !gpu.model.contains("...") && !gpu.model.contains('…');
    record.model = Fact::imported(is_name.then(|| Text::name(&gpu.model)));
    // ROCm's `9.4` leaves out the last digit of `gfx942`.
    if vendor == Vendor::Nvidia {
        let arch =
            gpu.capability.as_ref().map(|version| format!("sm_{}", version.replace('.', "")));
        record.arch = Fact::imported(arch.and_then(|arch| arch.parse().ok()));
    }
    if gpu.has_mig_devices {
        record.mig_mode = Fact::imported(Some(true));
        record.has_mig_devices = Fact::imported(Some(true));
    }
    record
}

/// `AMD Instinct MI300X (gfx942:sramecc+:xnack-)`.
fn first_amd_gpu(text: &str) -> GpuRecord {
    let text = text.trim_end_matches("NoGCNArchNameOnOldPyTorch");
    let (model, target) = text.split_at(text.rfind("(gfx").unwrap_or(text.len()));
    let gpu = ListedGpu { model: model.trim().into(), ..ListedGpu::default() };
    let arch = target.split(['(', ':', ')']).nth(1).and_then(|arch| arch.parse().ok());
    GpuRecord { arch: Fact::imported(arch), ..record(Vendor::Amd, &gpu) }
}

/// The runtime numbers the job's GPUs in an order of its own, and the matrix has the machine's.
fn add_gpus_of_job(account: &mut Account, report: &Report) -> Result<(), Error> {
    let mut records = Vec::from_iter(report.first_gpu.as_deref().map(first_amd_gpu));
    if report.is_sglangs() {
        let vendor = if report.has(Key::SglangRocm) { Vendor::Amd } else { Vendor::Nvidia };
        records.extend(report.gpus.values().map(|gpu| record(vendor, gpu)));
    }
    let Some(first) = records.first().cloned() else { return Ok(()) };
    let (count, is_one_model) = (report.matrix.gpu_count, records.iter().all(|own| *own == first));
    limits::GPUS.check(count)?;
    if count == 0 {
        account.scope = Scope::Job;
        if report.first_gpu.is_some() {
            account.warnings.push(Warning::incomplete(
                "under ROCm, collect_env names only the job's first GPU, and there may be more",
            ));
        }
    } else if is_one_model && count > records.len() && report.matrix.linked_peers + 1 == count {
        // A fabric joins only GPUs of one model.
        let model = Fact::inferred(first.model.get().cloned());
        records =
            vec![GpuRecord { model, arch: Fact::inferred(first.arch.value()), ..first }; count];
    } else if !is_one_model || count != records.len() {
        let mut models: Vec<_> = records.iter().filter_map(|own| own.model.text()).collect();
        models.dedup();
        account.warnings.push(Warning::incomplete(format!(
            "the job sees {}, but its report does not say which of the {count} GPUs that is",
            if models.is_empty() { "a GPU".into() } else { join(models, " and ") }
        )));
        records = vec![GpuRecord::new(first.vendor, None); count];
    }
    for (record, number) in records.into_iter().zip(0..) {
        account.gpus.push(numbered(ToolIndex(number), record));
    }
    Ok(())
}

fn version(report: &Report, key: Key) -> Option<&str> {
    let word = report.words.get(&key)?;
    word.starts_with(|c: char| c.is_ascii_digit()).then_some(word)
}

fn software(report: &Report) -> Software {
    let torch = version(report, Key::TorchVersion).or(version(report, Key::SglangTorch));
    let (framework, own) = if report.has(Key::VllmVersion) {
        (Framework::Vllm, version(report, Key::VllmVersion))
    } else if report.is_sglangs() {
        (Framework::Sglang, version(report, Key::SglangVersion))
    } else {
        (Framework::PyTorch, torch)
    };
    let available = [Key::IsAvailable, Key::SglangCuda, Key::SglangRocm]
        .iter()
        .find_map(|key| report.words.get(key)?.to_ascii_lowercase().parse().ok());
    Software {
        framework,
        version: own.map(Text::name),
        torch_version: torch.map(Text::name),
        toolkit: toolkit(report, torch),
        finds_gpu: available,
    }
}

/// The start of `6.3.42133-1b9c17779`.
fn major_and_minor(version: &str) -> Option<(u16, u16)> {
    let mut parts = version.split(|c: char| !c.is_ascii_digit());
    Some((parts.next()?.parse().ok()?, parts.next()?.parse().ok()?))
}

fn toolkit(report: &Report, torch: Option<&str>) -> Option<Toolkit> {
    // A wheel's version ends with its build: `+cu121`, `+rocm6.2` or `+cpu`.
    let build = torch.and_then(|version| version.split_once('+')).map(|(_, build)| build);
    let rocm = version(report, Key::RocmBuild).or_else(|| build?.strip_prefix("rocm"));
    if let Some((major, minor)) = rocm.and_then(major_and_minor) {
        return Some(Toolkit::Rocm(RocmVersion { major, minor }));
    }
    let of_wheel = || {
        let digits: u16 = build?.strip_prefix("cu")?.parse().ok()?;
        Some((digits / 10, digits % 10))
    };
    let cuda = version(report, Key::CudaBuild).and_then(major_and_minor).or_else(of_wheel);
    if let Some((major, minor)) = cuda {
        return Some(Toolkit::Cuda(CudaVersion { major, minor }));
    }
    // A build for Intel's GPUs has no CUDA either, and says so in its version.
    let has_no_cuda = report.words.get(&Key::CudaBuild).is_some_and(|word| word == "None");
    (build == Some("cpu") || build.is_none() && has_no_cuda).then_some(Toolkit::CpuOnly)
}

//! What `collect_env` shows of a job's PyTorch: its toolkit, and whether it found a GPU. The report
//! lists no targets, so it can show that a build fails, and never that it runs.

use super::{Job, Severity, Tally};
use crate::analysis::runtime;
use crate::analysis::target::{self, Target};
use crate::catalog::{self, DriverVersion, Runtime};
use crate::model::{Framework, Gpu, Isa, Software, Toolkit, View};

struct Misfit {
    severity: Severity,
    /// What follows "is built for".
    why: String,
}

/// The rule `build`, where nothing but the report tells of the build.
pub(super) fn judge_build(job: &Job<'_>, tally: &mut Tally) {
    let Some(software) = &job.options.software else { return };
    if let Some(misfit) = misfit(job, software) {
        let message = format!("{} is built for {}", name(software), misfit.why);
        return tally.find(misfit.severity, None, message, &remedy(job, software));
    }
    if software.toolkit() == Some(Toolkit::CpuOnly) && job.topology.gpus().next().is_none() {
        let message = format!("{} is built for the CPU only", name(software));
        let remedy = format!("{}  # if there is a GPU", install_from("auto"));
        return tally.find(Severity::Info, None, message, &remedy);
    }
    tally.skip("torch.cuda.get_arch_list()", "the report does not list the build's targets");
}

/// The rule `framework-gpu`: PyTorch found no GPU, and its build does not explain that.
pub(super) fn run(job: &Job<'_>, tally: &mut Tally) {
    let Some(software) = &job.options.software else { return };
    match software.finds_gpu() {
        Some(true) => return tally.pass(),
        Some(false) => {}
        None => return,
    }
    let is_explained = misfit(job, software).is_some_and(|own| own.severity == Severity::Error);
    let tool = match software.toolkit() {
        Some(Toolkit::Cuda(_)) if !is_explained => "nvidia-smi -L",
        Some(Toolkit::Rocm(_)) if !is_explained => "rocminfo",
        _ => return,
    };
    let name = name(software);
    let (message, remedy) = if job.cards().is_empty() {
        let remedy = "where the job runs: it needs a driver, and in a container the GPUs' files";
        (format!("{name} finds no GPU, and its report names none"), format!("{tool}  # {remedy}"))
    } else if runtime::is_masked(job.view)
        && runtime::visible(job.topology, job.view).is_ok_and(|agents| agents.is_empty())
    {
        let masks = "CUDA_VISIBLE_DEVICES HIP_VISIBLE_DEVICES ROCR_VISIBLE_DEVICES";
        (format!("{name} finds no GPU, since a mask hides them all"), format!("unset {masks}"))
    } else {
        let remedy = "python -c 'import torch; torch.cuda.init()'  # it names the runtime's error";
        (format!("{name} finds no GPU, though the driver lists one"), remedy.into())
    };
    tally.find(Severity::Error, None, message, &remedy);
}

fn name(software: &Software) -> String {
    software.torch_version().map_or("PyTorch".into(), |version| format!("PyTorch {version}"))
}

/// The mildest misfit, if the build fits none of the GPUs.
fn misfit(job: &Job<'_>, software: &Software) -> Option<Misfit> {
    let toolkit = software.toolkit()?;
    // Where it found a GPU, a compatibility library makes up for an old driver.
    let driver = job.topology.nvidia_driver().filter(|_| software.finds_gpu() != Some(true));
    let driver = driver.and_then(|version| version.parse().ok());
    let mut misfits = Vec::new();
    for gpu in job.topology.gpus().filter(|gpu| !gpu.vendor().row().target_prefixes.is_empty()) {
        misfits.push(misfit_on(gpu, driver, toolkit)?);
    }
    misfits.into_iter().max_by_key(|misfit| misfit.severity)
}

fn misfit_on(gpu: Gpu<'_>, driver: Option<DriverVersion>, toolkit: Toolkit) -> Option<Misfit> {
    let error = |why| Some(Misfit { severity: Severity::Error, why });
    let warning = |why| Some(Misfit { severity: Severity::Warning, why });
    let (vendor, brand) = (gpu.vendor(), gpu.vendor().brand());
    match toolkit {
        Toolkit::CpuOnly => error(format!("the CPU only, so it cannot use the {brand} GPU")),
        Toolkit::Rocm(rocm) if vendor.has_runtime(Runtime::Rocm) => {
            let arch = gpu.arch()?;
            let first = catalog::first_rocm(arch).filter(|first| rocm.major < first.major)?;
            warning(format!("{toolkit}, and ROCm supports {arch} only from {first}"))
        }
        Toolkit::Cuda(cuda) if vendor.has_runtime(Runtime::Cuda) => {
            if let Some((driver, least)) = driver.zip(cuda.oldest_driver())
                && driver < least
            {
                return error(format!(
                    "{toolkit}, which needs driver {least} or later, and this is {driver}"
                ));
            }
            let arch = gpu.arch()?;
            let Isa::Sm(capability) = arch.0 else { return None };
            if cuda.has_dropped(capability) {
                return error(format!("{toolkit}, which has dropped {arch}"));
            }
            // A cubin runs on the later GPUs of its generation, as sm_86's does on sm_89.
            catalog::first_cuda(capability / 10 * 10).filter(|first| cuda < *first)?;
            warning(format!(
                "{toolkit}, which has no code for {arch}; unless the build holds PTX, expect \"no \
                 kernel image is available\""
            ))
        }
        Toolkit::Cuda(_) | Toolkit::Rocm(_) => {
            error(format!("{toolkit}, which is not for {brand}'s GPUs"))
        }
    }
}

fn remedy(job: &Job<'_>, software: &Software) -> String {
    let targets = target::targets(job.topology, &View::default());
    let Some(target) = targets.ok().and_then(|targets| targets.gpus.into_iter().next()) else {
        return install_from("auto");
    };
    match software.framework() {
        Framework::PyTorch => install_pytorch(&target),
        // Their own kernels are tied to one PyTorch.
        framework @ (Framework::Vllm | Framework::Sglang) => {
            format!("install {framework} again, as {}", target.suitable_build().description)
        }
    }
}

fn install_from(backend: &str) -> String {
    format!("uv pip install --reinstall torch --torch-backend={backend}")
}

/// The line that installs a PyTorch which runs on `target`, under its driver.
pub(super) fn install_pytorch(target: &Target) -> String {
    let suitable = target.suitable_build().description;
    match target.pytorch_backend() {
        Some(backend) => format!("{}  # what runs here is {suitable}", install_from(&backend)),
        None => format!("install PyTorch again, as {suitable}"),
    }
}

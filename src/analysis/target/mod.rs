//! Compiler targets, and whether a build runs on a machine's GPUs.
//!
//! ```
//! use gputopo::{Machine, View, target};
//!
//! let topology = Machine::open("testdata/mi210.tree")?.topology()?;
//! let targets = target::targets(&topology, &View::default())?;
//! assert_eq!(targets.distinct(), ["gfx90a".parse()?]);
//!
//! let build: target::Build = "gfx942".parse()?;
//! assert_eq!(targets.judge(&build).runs, Some(false));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod build;
#[cfg(feature = "binaries")]
mod containers;
mod cuda;
mod driver;
mod faults;
mod features;
mod jit;
mod suitable;
mod verdict;

pub use crate::model::CudaVersion;
pub use build::Build;
#[cfg(feature = "binaries")]
pub(crate) use build::{Image, after_triple};
#[cfg(feature = "binaries")]
pub(crate) use containers::{Containers, judge_containers};
pub(super) use features::{overridden, override_name};
pub use suitable::SuitableBuild;
pub use verdict::{Cause, CauseKind, GpuVerdict, Verdict};

use serde::Serialize;

use super::runtime;
use crate::catalog::DriverVersion;
use crate::model::{
    Arch, Error, Gpu, GpuLabel, Isa, PciAddress, RuntimeIndex, Topology, View, Warning, WarningKind,
};
use features::Feature;
use jit::Jit;

/// The targets of the GPUs that a process can use.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Targets {
    /// One entry for each GPU, in address order.
    pub gpus: Vec<Target>,
    /// The GPUs that were left out, and the variables that change what is loaded.
    pub warnings: Vec<Warning>,
}

/// What code for one GPU must be compiled for.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Target {
    /// The GPU's label.
    pub label: GpuLabel,
    /// The GPU's address.
    pub address: Option<PciAddress>,
    /// The processor.
    pub arch: Arch,
    /// The processor whose code the runtime loads: another under `HSA_OVERRIDE_GFX_VERSION`.
    pub runs_as: Arch,
    /// LLVM's target id, such as `amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack-`, or CUDA's `sm_70`.
    /// A feature whose setting is unknown is left out.
    pub target_id: String,
    /// Whether SRAM ECC is on. It is off where the processor lacks it.
    pub sramecc: Option<bool>,
    /// Whether a process would get XNACK. Each process settles that for itself.
    #[serde(rename = "xnack_predicted")]
    pub predicted_xnack: Option<bool>,
    /// The threads in one wavefront.
    pub wavefront_size: u32,
    /// Whether it is a CPU's built-in graphics.
    pub integrated: Option<bool>,
    /// ROCr's numbers for it, for a mask.
    #[serde(skip)]
    indices: Option<Vec<RuntimeIndex>>,
    /// The version of the machine's NVIDIA driver.
    #[serde(skip)]
    driver: Option<DriverVersion>,
    #[serde(skip)]
    jit: Jit,
}

impl Targets {
    /// The same under a libcuda of `version`, which decides what loads if it is newer than the module.
    pub(crate) fn with_library(mut self, version: DriverVersion) -> Self {
        for driver in self.gpus.iter_mut().filter_map(|gpu| gpu.driver.as_mut()) {
            *driver = version.max(*driver);
        }
        self
    }

    /// Each processor once, in the order of its first GPU.
    pub fn distinct(&self) -> Vec<Arch> {
        let mut seen = std::collections::BTreeSet::new();
        self.gpus.iter().map(|gpu| gpu.arch).filter(|arch| seen.insert(*arch)).collect()
    }

    /// Whether `build` runs on each GPU, and what to do where it does not.
    pub fn judge(&self, build: &Build) -> Verdict {
        verdict::judge(&self.gpus, build)
    }

    /// The CUDA or ROCm builds to install, once for each processor.
    pub fn suitable_builds(&self) -> Vec<SuitableBuild> {
        let mut builds = Vec::new();
        for build in self.gpus.iter().map(Target::suitable_build) {
            if !builds.contains(&build) {
                builds.push(build);
            }
        }
        builds
    }

    /// The verdict on a build that `cause` leaves unknown on every GPU.
    #[cfg(feature = "binaries")]
    pub(crate) fn doubt(&self, cause: Cause) -> Verdict {
        let fault = || faults::Fault { cause: cause.clone(), is_certain: false };
        Verdict::of(self.gpus.iter().map(|gpu| GpuVerdict::of(gpu, vec![fault()])).collect())
    }

    /// The verdict on a PyTorch that has no GPU code at all.
    #[cfg(feature = "binaries")]
    pub(crate) fn judge_cpu_only(&self) -> Verdict {
        let mut gpus = Vec::new();
        for gpu in &self.gpus {
            let cause = Cause {
                kind: CauseKind::Arch,
                message: "this PyTorch is built for the CPU only".into(),
                remedy: format!("install {}", gpu.suitable_build().description),
            };
            gpus.push(GpuVerdict::of(gpu, vec![faults::Fault { cause, is_certain: true }]));
        }
        Verdict::of(gpus)
    }
}

/// The targets of the AMD and NVIDIA GPUs that `view` reaches. Where none is usable yet, as
/// before a driver is installed, those that are present stand in.
///
/// # Errors
/// [`Incomplete`](crate::ErrorKind::Incomplete) if there is no such GPU, or the target of one is
/// unknown: a default would build a program that cannot run.
pub fn targets(topology: &Topology, view: &View) -> Result<Targets, Error> {
    let mut warnings = Vec::new();
    // A build for every GPU also runs on those that the mask selects.
    let agents = runtime::visible(topology, view).or_else(|error| {
        warnings.push(Warning::incomplete(format_args!("every GPU is counted, since {error}")));
        runtime::visible(topology, &View::default())
    })?;
    let present = topology.gpus().filter(|gpu| !gpu.vendor().row().target_prefixes.is_empty());
    let none_usable = !present.clone().any(Gpu::may_be_usable);
    let outcome = if none_usable { "no program can use it yet" } else { "its target is left out" };
    let xnack = features::xnack(topology, view);

    let mut gpus = Vec::new();
    for gpu in present {
        if let Some(state) = gpu.state().filter(|_| !gpu.may_be_usable()) {
            warnings.push(
                Warning::incomplete(format!("{} is {state}, so {outcome}", gpu.label()))
                    .about(gpu.address()),
            );
        }
        let own: Vec<_> = agents.iter().filter(|agent| agent.gpu.label() == gpu.label()).collect();
        if none_usable || !own.is_empty() {
            gpus.push(Target {
                indices: own.iter().map(|agent| agent.index).collect(),
                ..Target::of(topology, view, gpu, xnack)?
            });
        }
    }
    for Target { arch, runs_as, address, .. } in gpus.iter().filter(|gpu| gpu.runs_as != gpu.arch) {
        let message = format!("HSA_OVERRIDE_GFX_VERSION makes this {arch} load code for {runs_as}");
        warnings.push(Warning::new(WarningKind::Disagreement, message).about(*address));
    }
    let why = if none_usable {
        "there is no AMD or NVIDIA GPU"
    } else {
        "a visibility mask or the device files hide every GPU"
    };
    if gpus.is_empty() {
        return Err(Error::incomplete(format!("no target is known: {why}")));
    }
    Ok(Targets { gpus, warnings })
}

impl Target {
    fn of(
        topology: &Topology,
        view: &View,
        gpu: Gpu<'_>,
        xnack: Option<bool>,
    ) -> Result<Self, Error> {
        let unknown = || {
            format!(
                "the target of {} is unknown: no file states it, and its PCI id is in no table",
                gpu.name()
            )
        };
        let arch = gpu.arch().ok_or_else(|| Error::incomplete(unknown()))?;
        let (triple, jit) = match arch.0 {
            Isa::Gfx(_) => (build::TRIPLE, Jit::default()),
            Isa::Sm(_) => ("", Jit::of(view)),
        };
        let mut target = Self {
            label: gpu.label(),
            address: gpu.address(),
            arch,
            runs_as: features::overridden(topology, view, gpu)?.unwrap_or(arch),
            target_id: format!("{triple}{arch}"),
            sramecc: if Feature::Sramecc.exists_on(arch) {
                features::sramecc(gpu, view)
            } else {
                Some(false)
            },
            predicted_xnack: if Feature::Xnack.exists_on(arch) { xnack } else { Some(false) },
            wavefront_size: gpu.wavefront_size().unwrap_or(arch.processor().wavefront_size),
            integrated: gpu.integrated(),
            indices: None,
            driver: topology.nvidia_driver().and_then(|version| version.parse().ok()),
            jit,
        };
        for feature in Feature::all_of(arch) {
            let setting =
                if feature == Feature::Xnack { target.predicted_xnack } else { target.sramecc };
            if let Some(is_on) = setting {
                target.target_id += &format!(":{}", feature.set_to(is_on));
            }
        }
        Ok(target)
    }

    /// Whether a variable changes which code is loaded for it.
    pub(crate) fn is_steered_by_a_variable(&self) -> bool {
        self.runs_as != self.arch || self.jit != Jit::default()
    }

    /// Whether the runtime would take `code` for this GPU.
    fn loads(&self, code: &build::Code) -> bool {
        match self.arch.0 {
            Isa::Sm(_) => self.loads_cubin(code) || self.loads_ptx(code),
            Isa::Gfx(_) => code.covers(self.runs_as),
        }
    }

    fn loads_cubin(&self, code: &build::Code) -> bool {
        self.jit.forced_by.is_none() && code.has_cubin_for(self.arch)
    }

    fn loads_ptx(&self, code: &build::Code) -> bool {
        self.jit.disabled_by.is_none() && code.has_ptx_for(self.arch)
    }

    /// Whether `feature` is on, for the code that this GPU loads.
    fn setting(&self, feature: Feature) -> Option<bool> {
        match feature {
            _ if !feature.exists_on(self.runs_as) => None,
            Feature::Sramecc => self.sramecc,
            Feature::Xnack => self.predicted_xnack,
        }
    }
}

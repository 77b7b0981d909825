//! Whether NVIDIA's driver is new enough for a build.

use super::build::Build;
use super::faults::Fault;
use super::{Cause, CauseKind, Target};
use crate::catalog::{self, DriverVersion, PtxVersion};
use crate::model::{CudaVersion, Isa};

/// Something that a build asks of the driver.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Need {
    /// To load what this toolkit compiled.
    Toolkit(CudaVersion),
    /// To compile this PTX, since no cubin fits the GPU.
    Ptx(PtxVersion),
    /// The same, where only the toolkit that wrote the PTX is known.
    PtxOf(CudaVersion),
    /// To unpack code that is compressed with zstd.
    Zstd,
}

impl Need {
    /// What asks the most of the driver, among the build's code that `target` would load.
    pub fn of(target: &Target, build: &Build) -> Option<Self> {
        let mut loaded: Vec<_> =
            build.code.iter().filter(|code| target.loads_cubin(code)).collect();
        let has_cubin = !loaded.is_empty();
        if !has_cubin {
            loaded = build.code.iter().filter(|code| target.loads_ptx(code)).collect();
        }
        if loaded.is_empty() {
            return None;
        }

        let mut needs = Vec::new();
        if loaded.iter().all(|code| code.is_zstd) {
            needs.push(Self::Zstd);
        }
        needs.extend(build.cuda.map(Self::Toolkit));
        if !has_cubin {
            let version = loaded.iter().filter_map(|code| code.ptx_version).min();
            needs.extend(version.map(Self::Ptx).or(build.cuda.map(Self::PtxOf)));
        }
        Self::greatest(needs)
    }

    pub fn greatest(needs: impl IntoIterator<Item = Self>) -> Option<Self> {
        needs.into_iter().max_by_key(|need| (need.oldest_driver().is_none(), need.oldest_driver()))
    }

    /// `None` where it is newer than every driver in the catalogue.
    fn oldest_driver(self) -> Option<DriverVersion> {
        match self {
            Self::Toolkit(cuda) => cuda.oldest_driver(),
            Self::Ptx(version) => Some(version.release()?.driver),
            Self::PtxOf(cuda) => Some(cuda.release()?.ptx.release()?.driver),
            Self::Zstd => Some(catalog::FIRST_DRIVER_WITH_ZSTD),
        }
    }

    /// Why `target`'s driver does not meet it, or may not.
    pub fn fault(self, target: &Target) -> Option<Fault> {
        let oldest = self.oldest_driver();
        let wanted = match oldest {
            Some(oldest) => format!("driver {oldest} or later"),
            None => "a driver newer than any that gputopo knows".into(),
        };
        let need = format!("{}, which needs {wanted}", self.describe(target));
        let Some(driver) = target.driver else {
            return Some(not_judged(
                format!("its version is unknown, and {need}"),
                "run this where the driver is loaded, or add the output of nvidia-smi -q",
            ));
        };
        if oldest.is_some_and(|oldest| driver >= oldest) {
            return None;
        }
        if driver.is_newer_than_known() {
            return Some(not_judged(
                format!("it is {driver}, and {need}"),
                "upgrade gputopo, or compare the build's CUDA version with nvidia-smi's",
            ));
        }
        let message =
            format!("the driver ({driver}) is too old: {need}; expect \"{}\"", self.symptom());
        let cause = Cause { kind: CauseKind::Driver, message, remedy: self.remedy(target, driver) };
        Some(Fault { cause, is_certain: true })
    }

    fn describe(self, target: &Target) -> String {
        let no_cubin = match target.jit.forced_by {
            Some(name) => format!("{name}=1 leaves the build only PTX"),
            None => format!("the build has no cubin for {}, only PTX", target.arch),
        };
        match self {
            Self::Toolkit(cuda) => format!("the build is from CUDA {cuda}"),
            Self::Ptx(version) => format!("{no_cubin} {version}"),
            Self::PtxOf(cuda) => format!("{no_cubin} from CUDA {cuda}"),
            Self::Zstd => "the build's code is compressed with zstd".into(),
        }
    }

    fn symptom(self) -> &'static str {
        match self {
            Self::Toolkit(_) => "CUDA driver version is insufficient for CUDA runtime version",
            Self::Ptx(_) | Self::PtxOf(_) => {
                "the provided PTX was compiled with an unsupported toolchain"
            }
            Self::Zstd => "device kernel image is invalid",
        }
    }

    fn remedy(self, target: &Target, driver: DriverVersion) -> String {
        let mut remedy = String::from("upgrade the driver");
        if let Some(oldest) = self.oldest_driver() {
            remedy += &format!(" to {oldest} or later");
        }
        if self == Self::Zstd {
            remedy += ", or rebuild without nvcc's --compress-mode";
        } else if let Some(release) = driver.release() {
            remedy += &format!(", or take a build from CUDA {} or earlier", release.cuda);
        }
        if target.integrated != Some(true) {
            remedy += "; on a data-centre GPU, NVIDIA's forward-compatibility package \
                       (cuda-compat) mends it too, and gputopo cannot see whether that is loaded";
        }
        remedy
    }
}

fn not_judged(why: String, remedy: &str) -> Fault {
    let message = format!("the driver was not judged: {why}");
    Fault {
        cause: Cause { kind: CauseKind::Driver, message, remedy: remedy.into() },
        is_certain: false,
    }
}

/// What a verdict of "runs" on an NVIDIA GPU leaves open.
pub(super) fn note(target: &Target, build: &Build) -> Option<String> {
    if !matches!(target.arch.0, Isa::Sm(_)) || build.code.is_empty() {
        return None;
    }
    let Some(cuda) = build.cuda else {
        return Some("the driver was not judged, since the build's CUDA version is unknown".into());
    };
    let driver = target.driver?;
    let supported = driver.release()?.cuda;
    (cuda > supported).then(|| {
        format!(
            "the build is from CUDA {cuda} and the driver ({driver}) is for {supported}, so it \
             relies on minor-version compatibility: PTX that it writes as it runs, and newer \
             driver features, can fail"
        )
    })
}

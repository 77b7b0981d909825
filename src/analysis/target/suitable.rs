//! Which CUDA or ROCm build to install for a GPU and its driver.

use serde::Serialize;

use super::Target;
use crate::catalog;
use crate::model::{Arch, CudaVersion, Isa};

/// No one looks for a build from before this, so a range need not start there.
const OLDEST_IN_USE: CudaVersion = CudaVersion { major: 11, minor: 0 };

/// The last toolkit for which PyTorch builds Maxwell's and Pascal's code.
const LAST_WITH_OLD_GPUS: CudaVersion = CudaVersion { major: 12, minor: 6 };

/// The builds that can run on one processor, under the machine's driver.
///
/// ```
/// use gputopo::{Machine, View, target};
///
/// let targets = target::targets(&Machine::example("mi300x")?.topology()?, &View::default())?;
/// let advice = &targets.suitable_builds()[0].description;
/// assert_eq!(advice, "a rocm6.0 or later build that lists gfx942");
/// # Ok::<(), gputopo::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct SuitableBuild {
    /// The processor.
    pub arch: Arch,
    /// The first CUDA toolkit that compiles for it.
    pub oldest_cuda: Option<CudaVersion>,
    /// The last that does, and that the driver takes in full. Unknown where no limit is known.
    pub newest_cuda: Option<CudaVersion>,
    /// The same in words, with toolkits named as wheels name them: `a cu128 or later build`.
    pub description: String,
}

impl Target {
    /// The builds that can run on it.
    pub fn suitable_build(&self) -> SuitableBuild {
        let arch = self.arch;
        let Isa::Sm(capability) = arch.0 else {
            let description = match catalog::first_rocm(arch) {
                Some(rocm) => format!("a rocm{rocm} or later build that lists {arch}"),
                None => format!("a ROCm build that lists {arch}"),
            };
            return SuitableBuild { arch, oldest_cuda: None, newest_cuda: None, description };
        };

        let oldest = catalog::first_cuda(capability);
        let last = catalog::last_cuda(capability);
        let of_driver = self.driver.and_then(|driver| Some(driver.release()?.cuda));
        let outgrown = oldest.filter(|oldest| of_driver.is_some_and(|own| own < *oldest));
        let newest = last.into_iter().chain(of_driver.filter(|_| outgrown.is_none())).min();

        let mut description = range(oldest, newest, arch);
        if let Some(release) = outgrown.and_then(CudaVersion::release) {
            description += &format!(", with driver {} or later", release.driver);
        }
        if let Some(newest) = newest
            && self.takes_later_minors(newest)
        {
            let major = newest.major;
            description += &format!(", or a later cu{major}x by minor-version compatibility");
        }
        if (50..75).contains(&capability) && newest.is_some_and(|own| own.major == 12) {
            let tag = tag(LAST_WITH_OLD_GPUS);
            description += &format!(" (PyTorch's builds after {tag} may leave out {arch})");
        }
        SuitableBuild { arch, oldest_cuda: oldest, newest_cuda: newest, description }
    }

    /// The newest of PyTorch's CUDA builds that runs on it as the machine is, such as `cu128`.
    /// Where the driver is unknown it is the oldest, which asks least of that.
    pub(crate) fn pytorch_backend(&self) -> Option<String> {
        let Isa::Sm(capability @ 50..) = self.arch.0 else { return None };
        // Jetsons have builds of their own.
        if self.integrated == Some(true) {
            return None;
        }
        let oldest = catalog::first_cuda(capability);
        let mut builds = Vec::from(catalog::PYTORCH_CUDA);
        builds.retain(|cuda| {
            Some(*cuda) >= oldest && (capability >= 75 || *cuda <= LAST_WITH_OLD_GPUS)
        });
        let Some(driver) = self.driver else { return builds.first().copied().map(tag) };
        builds.retain(|cuda| cuda.oldest_driver().is_some_and(|least| driver >= least));
        let is_taken_in_full =
            |cuda: &&CudaVersion| cuda.release().is_some_and(|release| driver >= release.driver);
        let of_gpu = oldest.and_then(CudaVersion::release);
        if of_gpu.is_some_and(|release| driver < release.driver) {
            return None;
        }
        builds.iter().rfind(is_taken_in_full).or(builds.first()).copied().map(tag)
    }

    fn takes_later_minors(&self, cuda: CudaVersion) -> bool {
        let next = CudaVersion { minor: cuda.minor + 1, ..cuda };
        let exists = next.release().is_some_and(|release| release.cuda.major == cuda.major);
        exists && self.driver.zip(next.oldest_driver()).is_some_and(|(own, least)| own >= least)
    }
}

fn range(oldest: Option<CudaVersion>, newest: Option<CudaVersion>, arch: Arch) -> String {
    match (oldest.filter(|oldest| *oldest >= OLDEST_IN_USE), newest) {
        (Some(oldest), Some(newest)) if oldest == newest => format!("a {} build", tag(oldest)),
        (Some(oldest), Some(newest)) => format!("a {} to {} build", tag(oldest), tag(newest)),
        (Some(oldest), None) => format!("a {} or later build", tag(oldest)),
        (None, Some(newest)) => format!("a {} or earlier build", tag(newest)),
        (None, None) => format!("a CUDA build that lists {arch}"),
    }
}

fn tag(cuda: CudaVersion) -> String {
    format!("cu{}{}", cuda.major, cuda.minor)
}

//! Which GPUs a cubin or a piece of PTX runs on.

use crate::catalog;

/// A CUDA target, such as `sm_90a` or `8.0+PTX`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct CudaTarget {
    /// Ten times the compute capability.
    capability: u16,
    scope: Scope,
    has_cubin: bool,
    has_ptx: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Scope {
    Portable,
    /// The suffix `f`.
    Family,
    /// The suffix `a`.
    OneChip,
}

impl CudaTarget {
    /// From nvcc's, PyTorch's or CMake's spelling, in lower case.
    pub fn parse(name: &str) -> Option<Self> {
        let (rest, with_ptx) = name.strip_suffix("+ptx").map_or((name, false), |rest| (rest, true));
        let (version, has_cubin, has_ptx) = match rest.split_once('_') {
            Some(("sm", version)) => (version.to_owned(), true, with_ptx),
            Some(("compute", version)) => (version.to_owned(), false, true),
            _ if rest.contains('.') => (rest.replacen('.', "", 1), true, with_ptx),
            // CMake builds both kinds of code, unless it is told which.
            _ => match rest.split_once('-') {
                Some((version, "real")) => (version.to_owned(), true, false),
                Some((version, "virtual")) => (version.to_owned(), false, true),
                _ => (rest.to_owned(), true, true),
            },
        };
        let capability: u16 = version.strip_suffix(['a', 'f']).unwrap_or(&version).parse().ok()?;
        // The suffixes came with Hopper and with Blackwell.
        let (scope, earliest) = match version.chars().last()? {
            'a' => (Scope::OneChip, 90),
            'f' => (Scope::Family, 100),
            _ => (Scope::Portable, 10),
        };
        let target = Self { capability, scope, has_cubin, has_ptx };
        (earliest..1000).contains(&capability).then_some(target)
    }

    /// Ten times the compute capability.
    #[cfg(feature = "binaries")]
    pub fn capability(self) -> u16 {
        self.capability
    }

    /// Whether it has neither the suffix `a` nor `f`.
    #[cfg(feature = "binaries")]
    pub fn is_portable(self) -> bool {
        self.scope == Scope::Portable
    }

    pub fn cubin_runs_on(self, gpu: u16) -> bool {
        self.has_cubin && self.is_binary_compatible(gpu)
    }

    /// Plain PTX compiles for any later GPU. With a suffix it goes no further than a cubin.
    pub fn ptx_runs_on(self, gpu: u16) -> bool {
        let is_portable = self.scope == Scope::Portable && self.capability <= gpu;
        self.has_ptx && (is_portable || self.is_binary_compatible(gpu))
    }

    /// Code runs on later minors of its major, but a Tegra shares none with any other GPU.
    fn is_binary_compatible(self, gpu: u16) -> bool {
        let own = catalog::current_capability(self.capability);
        let gpu = catalog::current_capability(gpu);
        if self.scope == Scope::OneChip || catalog::is_tegra(own) || catalog::is_tegra(gpu) {
            return own == gpu;
        }
        own / 10 == gpu / 10 && own <= gpu
    }
}

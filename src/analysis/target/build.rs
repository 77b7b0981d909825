//! What a program was compiled for, by LLVM's and CUDA's rules.

use std::str::FromStr;

use super::cuda::CudaTarget;
use super::features::{Feature, Setting};
use crate::catalog::{self, PtxVersion};
use crate::model::{Arch, CudaVersion, Isa, ParseError};

pub(super) const TRIPLE: &str = "amdgcn-amd-amdhsa--";

/// What a program was compiled for. The default assumes nothing, and runs anywhere.
///
/// It parses from a list, split by commas, semicolons or spaces, of LLVM targets (`gfx90a`,
/// `gfx90a:xnack-`, `gfx11-generic`) and CUDA targets (`sm_80`, `sm_90a`, `compute_80`, `8.0+PTX`).
/// Offload bundle ids (`hipv4-amdgcn-amd-amdhsa--gfx90a`) and CMake's spellings (`80`, `90-real`,
/// `80-virtual`) are taken too, and so is `torch.cuda.get_arch_list()` as Python prints it.
///
/// ```
/// let build: gputopo::target::Build = "['sm_90', 'sm_100', 'compute_120']".parse()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Build {
    pub(super) code: Vec<Code>,
    pub(super) wavefront_size: Option<u32>,
    /// The toolkit that compiled it.
    pub(super) cuda: Option<CudaVersion>,
    /// It was read from a binary or listed by PyTorch, so nobody has left its PTX out.
    pub(super) is_read: bool,
    /// It is `torch.cuda.get_arch_list()`.
    is_pytorchs: bool,
}

/// One code object, cubin or piece of PTX, as a file's headers describe it.
#[cfg(feature = "binaries")]
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Image {
    pub target: String,
    pub ptx_version: Option<PtxVersion>,
    /// Whether NVIDIA's driver would have to unpack it with zstd.
    pub is_zstd: bool,
}

#[cfg(feature = "binaries")]
impl Image {
    pub fn of(target: String) -> Self {
        Self { target, ptx_version: None, is_zstd: false }
    }
}

/// One code object, cubin or piece of PTX.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Code {
    pub name: String,
    processors: Processors,
    /// The target-id features that it needs on or off.
    pub needs: Vec<Setting>,
    pub ptx_version: Option<PtxVersion>,
    pub is_zstd: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum Processors {
    Gfx(Vec<Arch>),
    /// SPIR-V, which the runtime compiles for the GPU that it finds.
    AnyGfx,
    Sm(CudaTarget),
}

impl Build {
    /// The same build, whose source assumes that a wavefront has this many threads.
    #[must_use]
    pub fn assuming_wavefront_size(self, threads: u32) -> Self {
        Self { wavefront_size: Some(threads), ..self }
    }

    /// The same build, compiled by this CUDA toolkit, so that NVIDIA's driver can be judged too.
    #[must_use]
    pub fn compiled_by(self, cuda: CudaVersion) -> Self {
        Self { cuda: Some(cuda), ..self }
    }

    pub(crate) fn cuda(&self) -> Option<CudaVersion> {
        self.cuda
    }

    pub(crate) fn is_listed_by_pytorch(&self) -> bool {
        self.is_pytorchs
    }

    /// `None` where this release knows none of their targets.
    #[cfg(feature = "binaries")]
    pub(crate) fn of_images<'a>(
        images: impl IntoIterator<Item = &'a Image>,
        cuda: Option<CudaVersion>,
    ) -> Option<Self> {
        let mut code = Vec::new();
        for image in images {
            if let Some(named) = Code::parse(&image.target.to_ascii_lowercase()) {
                code.push(Code { ptx_version: image.ptx_version, is_zstd: image.is_zstd, ..named });
            }
        }
        (!code.is_empty()).then_some(Self { code, cuda, is_read: true, ..Self::default() })
    }
}

/// What tells a package's special kernels from its main ones.
#[cfg(feature = "binaries")]
impl Build {
    /// Whether all of its code is tied to one chip or family, as `sm_90a` is.
    pub(crate) fn is_for_single_chips(&self) -> bool {
        let is_tied =
            |code: &Code| matches!(code.processors, Processors::Sm(own) if !own.is_portable());
        self.code.iter().all(is_tied)
    }

    /// Whether it names more processors than `other`.
    pub(crate) fn is_wider_than(&self, other: &Self) -> bool {
        self.processors().len() > other.processors().len()
    }

    /// Whether it may lack `arch` on purpose. CUDA code for older GPUs alone is merely out of date,
    /// but AMD's processors are in no such order.
    pub(crate) fn may_leave_out(&self, arch: Arch) -> bool {
        match arch.0 {
            Isa::Sm(_) => self.processors().iter().all(|own| *own > arch),
            Isa::Gfx(_) => !self.processors().contains(&arch),
        }
    }

    fn processors(&self) -> std::collections::BTreeSet<Arch> {
        let mut processors = std::collections::BTreeSet::new();
        for code in &self.code {
            match &code.processors {
                Processors::Gfx(members) => processors.extend(members),
                Processors::AnyGfx => {}
                Processors::Sm(target) => processors.extend([Arch::sm(target.capability())]),
            }
        }
        processors
    }
}

impl Code {
    fn new(name: &str, processors: Processors, needs: Vec<Setting>) -> Self {
        Self { name: name.into(), processors, needs, ptx_version: None, is_zstd: false }
    }

    fn parse(name: &str) -> Option<Self> {
        match CudaTarget::parse(name) {
            Some(target) => Some(Self::new(name, Processors::Sm(target), Vec::new())),
            None => Self::llvm(name),
        }
    }

    /// Whether it is for the same vendor's GPUs as `arch`.
    pub fn is_of_family(&self, arch: Arch) -> bool {
        match arch.0 {
            Isa::Gfx(_) => matches!(self.processors, Processors::Gfx(_) | Processors::AnyGfx),
            Isa::Sm(_) => matches!(self.processors, Processors::Sm(_)),
        }
    }

    pub fn covers(&self, arch: Arch) -> bool {
        match (&self.processors, arch.0) {
            (Processors::Gfx(members), _) => members.contains(&arch),
            (Processors::AnyGfx, Isa::Gfx(_)) => true,
            _ => self.has_cubin_for(arch) || self.has_ptx_for(arch),
        }
    }

    pub fn has_cubin_for(&self, arch: Arch) -> bool {
        match (&self.processors, arch.0) {
            (Processors::Sm(target), Isa::Sm(gpu)) => target.cubin_runs_on(gpu),
            _ => false,
        }
    }

    pub fn has_ptx_for(&self, arch: Arch) -> bool {
        match (&self.processors, arch.0) {
            (Processors::Sm(target), Isa::Sm(gpu)) => target.ptx_runs_on(gpu),
            _ => false,
        }
    }

    fn llvm(name: &str) -> Option<Self> {
        let mut parts = name.split(':');
        let processor = parts.next()?;
        if name == "amdgcnspirv" {
            return Some(Self::new(name, Processors::AnyGfx, Vec::new()));
        }
        let members = match processor.parse::<Arch>() {
            Ok(arch @ Arch(Isa::Gfx(_))) => vec![arch],
            _ => catalog::generic_members(processor),
        };
        let first = *members.first()?;
        let mut needs: Vec<Setting> = Vec::new();
        for part in parts {
            let need = Feature::all_of(first).find_map(|feature| feature.parse_setting(part))?;
            if needs.iter().any(|earlier| earlier.feature == need.feature) {
                return None;
            }
            needs.push(need);
        }
        Some(Self::new(name, Processors::Gfx(members), needs))
    }
}

impl FromStr for Build {
    type Err = ParseError;
    fn from_str(text: &str) -> Result<Self, ParseError> {
        let bad = |item| {
            ParseError::expected(
                "a target such as gfx90a, gfx90a:xnack-, gfx11-generic, sm_80 or compute_80",
                item,
            )
        };
        let mut code = Vec::new();
        // Web pages and chat programs curl a paste's quotation marks.
        let is_separator = |c: char| c.is_whitespace() || ",;[]()'\"`‘’“”".contains(c);
        // A paste from Python's prompt begins with the call.
        const CALL: &str = "get_arch_list()";
        let list = &text[text.to_ascii_lowercase().rfind(CALL).map_or(0, |at| at + CALL.len())..];
        for item in list.split(is_separator).filter(|item| !["", ">>>"].contains(item)) {
            let name = item.to_ascii_lowercase();
            // Every offload bundle has an entry for the host, which holds no code.
            if name.starts_with("host-") {
                continue;
            }
            let name = after_triple(&name).unwrap_or(&name);
            code.push(Code::parse(name).ok_or_else(|| bad(item))?);
        }
        let is_pythons = text.contains('[');
        if code.is_empty() && is_pythons {
            return Err(ParseError::new(
                "the list is empty, as PyTorch's is where it is built for the CPU only or finds no \
                 GPU; give its folder in place of the list",
            ));
        }
        if code.is_empty() {
            return Err(bad(text));
        }
        Ok(Self { code, is_read: is_pythons, is_pytorchs: is_pythons, ..Self::default() })
    }
}

/// The target in an offload bundle's id, which is `kind-arch-vendor-os-[environment]-target`.
pub(crate) fn after_triple(name: &str) -> Option<&str> {
    let after = ["-amd-amdhsa-", "-nvidia-cuda-"]
        .iter()
        .find_map(|triple| Some(name.split_once(triple)?.1));
    after.map(|rest| rest.trim_start_matches("unknown").trim_start_matches('-'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_covers_what_llvm_and_cuda_say() {
        for (built, runs, fails) in [
            ("gfx9-generic", "gfx906", "gfx90a"),
            ("gfx10-3-generic", "gfx1032", "gfx1010"),
            ("amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack-", "gfx90a", "gfx942"),
            ("sm_80", "sm_86", "sm_90"),
            ("host-x86_64-unknown-linux-gnu-,hipv4-amdgcn-amd-amdhsa--gfx90a", "gfx90a", "gfx942"),
            ("hip-spirv64-amd-amdhsa--amdgcnspirv", "gfx1100", "sm_80"),
            ("gfx11-generic", "gfx1154", "gfx1170"),
            ("gfx12-5-generic:xnack+", "gfx1250", "gfx1201"),
            ("80", "sm_90", "sm_75"),
            ("80-real", "sm_86", "sm_90"),
            ("80-virtual", "sm_120", "sm_75"),
            ("90a-real", "sm_90", "sm_100"),
            ("sm_86", "sm_89", "sm_80"),
            ("compute_70", "sm_120", "sm_61"),
            ("8.0+PTX", "sm_90", "sm_75"),
            ("compute_90a", "sm_90", "sm_100"),
            ("compute_100f", "sm_103", "sm_120"),
            ("gfx11-7-generic", "gfx1172", "gfx1154"),
            ("gfx13-generic", "gfx1310", "gfx1250"),
            // Tegra's targets stand apart, and Thor's has two names.
            ("sm_101", "sm_110", "sm_103"),
            ("sm_101a", "sm_110", "sm_100"),
            ("compute_101f", "sm_110", "sm_103"),
            ("sm_100", "sm_103", "sm_110"),
            ("sm_87", "sm_87", "sm_89"),
            ("sm_86", "sm_89", "sm_87"),
            ("sm_72", "sm_72", "sm_75"),
            ("compute_80", "sm_87", "sm_72"),
        ] {
            let code = &built.parse::<Build>().unwrap().code[0];
            assert!(code.covers(runs.parse().unwrap()), "{built} on {runs}");
            assert!(!code.covers(fails.parse().unwrap()), "{built} on {fails}");
        }
    }

    #[test]
    fn case_changes_nothing() {
        let pasted = ">>> torch.cuda.get_arch_list()\n['sm_90', 'gfx90a']";
        assert_eq!(pasted.to_uppercase().parse(), Ok(pasted.parse::<Build>().unwrap()));
    }

    #[test]
    fn what_no_compiler_takes_is_refused() {
        for bad in [
            "",
            "mi250",
            "gfx90a:xnack",
            "gfx1030:xnack+",
            "gfx90a:xnack+:xnack-",
            "gfx8-generic",
            "sm_",
            "sm_90f",
            "80-both",
        ] {
            assert!(bad.parse::<Build>().is_err(), "{bad}");
        }
    }
}

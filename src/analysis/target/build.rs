//! What a program was compiled for, by LLVM's and CUDA's rules.

use std::str::FromStr;

use super::features::{Feature, Setting};
use crate::catalog;
use crate::model::{Arch, Isa, ParseError, Vendor};

pub(super) const TRIPLE: &str = "amdgcn-amd-amdhsa--";

/// What a program was compiled for. The default assumes nothing, and runs anywhere.
///
/// It parses from a list, split by commas, semicolons or spaces, of LLVM targets (`gfx90a`,
/// `gfx90a:xnack-`, `gfx11-generic`) and CUDA targets (`sm_80`, `sm_90a`, `compute_80`, `8.0+PTX`).
/// Offload bundle ids (`hipv4-amdgcn-amd-amdhsa--gfx90a`) and CMake's spellings (`80`, `90-real`,
/// `80-virtual`) are taken too.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Build {
    pub(super) code: Vec<Code>,
    pub(super) wavefront_size: Option<u32>,
    /// It was read from a binary, so nobody has left its PTX out.
    pub(crate) is_read: bool,
}

/// One code object, cubin or piece of PTX.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Code {
    pub name: String,
    processors: Processors,
    /// The target-id features that it needs on or off.
    pub needs: Vec<Setting>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum Processors {
    Gfx(Vec<Arch>),
    /// SPIR-V, which the runtime compiles for the GPU that it finds.
    AnyGfx,
    Sm(std::ops::RangeInclusive<u16>),
}

impl Build {
    /// The same build, whose source assumes that a wavefront has this many threads.
    #[must_use]
    pub fn assuming_wavefront_size(self, threads: u32) -> Self {
        Self { wavefront_size: Some(threads), ..self }
    }
}

impl Code {
    pub fn vendor(&self) -> Vendor {
        match self.processors {
            Processors::Gfx(_) | Processors::AnyGfx => Vendor::Amd,
            Processors::Sm(_) => Vendor::Nvidia,
        }
    }

    pub fn covers(&self, arch: Arch) -> bool {
        match (&self.processors, arch.0) {
            (Processors::Gfx(members), _) => members.contains(&arch),
            (Processors::AnyGfx, Isa::Gfx(_)) => true,
            (Processors::Sm(range), Isa::Sm(capability)) => range.contains(&capability),
            _ => false,
        }
    }

    fn llvm(name: &str) -> Option<Self> {
        let mut parts = name.split(':');
        let processor = parts.next()?;
        if name == "amdgcnspirv" {
            return Some(Self {
                name: name.into(),
                processors: Processors::AnyGfx,
                needs: Vec::new(),
            });
        }
        let members = match processor.parse::<Arch>() {
            Ok(arch) if arch.vendor() == Vendor::Amd => vec![arch],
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
        Some(Self { name: name.into(), processors: Processors::Gfx(members), needs })
    }

    /// A cubin runs on later minors of its major, and PTX on anything later. An `a` suffix means
    /// that one chip, and `f` its family.
    fn cuda(name: &str) -> Option<Self> {
        let (rest, with_ptx) = name.strip_suffix("+ptx").map_or((name, false), |rest| (rest, true));
        let (version, is_ptx) = match rest.split_once('_') {
            Some(("sm", version)) => (version.to_owned(), with_ptx),
            Some(("compute", version)) => (version.to_owned(), true),
            _ if rest.contains('.') => (rest.replacen('.', "", 1), with_ptx),
            // CMake builds both kinds of code, unless it is told which.
            _ => match rest.split_once('-') {
                Some((version, "real")) => (version.to_owned(), false),
                Some((version, "virtual")) => (version.to_owned(), true),
                _ => (rest.to_owned(), true),
            },
        };
        let first: u16 = version.strip_suffix(['a', 'f']).unwrap_or(&version).parse().ok()?;
        // The suffixes came with Hopper and with Blackwell.
        let earliest = match version.chars().last()? {
            'a' => 90,
            'f' => 100,
            _ => 10,
        };
        if !(earliest..1000).contains(&first) {
            return None;
        }
        let last = match version.chars().last()? {
            'a' => first,
            suffix if suffix == 'f' || !is_ptx => first / 10 * 10 + 9,
            _ => u16::MAX,
        };
        Some(Self {
            name: name.into(),
            processors: Processors::Sm(first..=last),
            needs: Vec::new(),
        })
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
        for item in text.split([',', ';', ' ', '\n']).filter(|item| !item.is_empty()) {
            let name = item.to_ascii_lowercase();
            // Every offload bundle has an entry for the host, which holds no code.
            if name.starts_with("host-") {
                continue;
            }
            let name = after_triple(&name).unwrap_or(&name);
            code.push(Code::llvm(name).or_else(|| Code::cuda(name)).ok_or_else(|| bad(item))?);
        }
        if code.is_empty() {
            Err(bad(text))
        } else {
            Ok(Self { code, wavefront_size: None, is_read: false })
        }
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
        ] {
            let code = &built.parse::<Build>().unwrap().code[0];
            assert!(code.covers(runs.parse().unwrap()), "{built} on {runs}");
            assert!(!code.covers(fails.parse().unwrap()), "{built} on {fails}");
        }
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

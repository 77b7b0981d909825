//! What a program was compiled for, by LLVM's and CUDA's rules.

use std::str::FromStr;

use super::features;
use crate::model::{Arch, Isa, ParseError, Vendor};

pub(super) const TRIPLE: &str = "amdgcn-amd-amdhsa--";

/// LLVM's generic targets, with the processors that each runs on.
const GENERIC: [(&str, &[u16]); 6] = [
    ("gfx9-generic", &[0x900, 0x902, 0x904, 0x906, 0x909, 0x90c]),
    ("gfx9-4-generic", &[0x942, 0x950]),
    ("gfx10-1-generic", &[0x1010, 0x1011, 0x1012, 0x1013]),
    ("gfx10-3-generic", &[0x1030, 0x1031, 0x1032, 0x1033, 0x1034, 0x1035, 0x1036]),
    ("gfx11-generic", &[0x1100, 0x1101, 0x1102, 0x1103, 0x1150, 0x1151, 0x1152, 0x1153]),
    ("gfx12-generic", &[0x1200, 0x1201]),
];

pub(super) fn sign(on: bool) -> char {
    if on { '+' } else { '-' }
}

/// What a program was compiled for. The default assumes nothing, and runs anywhere.
///
/// It parses from a list, split by commas, semicolons or spaces, of LLVM targets (`gfx90a`,
/// `gfx90a:xnack-`, `gfx11-generic`) and CUDA targets (`sm_80`, `sm_90a`, `compute_80`, `8.0+PTX`).
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Build {
    pub(super) code: Vec<Code>,
    pub(super) wavefront_size: Option<u32>,
}

/// One code object, cubin or piece of PTX.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Code {
    pub name: String,
    processors: Processors,
    /// The target-id features that it needs on or off.
    pub features: Vec<(String, bool)>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum Processors {
    Gfx(Vec<u16>),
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
            Processors::Gfx(_) => Vendor::Amd,
            Processors::Sm(_) => Vendor::Nvidia,
        }
    }

    pub fn covers(&self, arch: Arch) -> bool {
        match (&self.processors, arch.0) {
            (Processors::Gfx(names), Isa::Gfx(name)) => names.contains(&name),
            (Processors::Sm(range), Isa::Sm(capability)) => range.contains(&capability),
            _ => false,
        }
    }

    fn llvm(name: &str) -> Option<Self> {
        let mut parts = name.split(':');
        let processor = parts.next()?;
        let names =
            match (GENERIC.iter().find(|(generic, _)| *generic == processor), processor.parse()) {
                (Some((_, names)), _) => names.to_vec(),
                (None, Ok(Arch(Isa::Gfx(name)))) => vec![name],
                _ => return None,
            };
        let mut features: Vec<(String, bool)> = Vec::new();
        for part in parts {
            let (feature, on) = part
                .strip_suffix('+')
                .map(|f| (f, true))
                .or(part.strip_suffix('-').map(|f| (f, false)))?;
            let exists = match feature {
                "sramecc" => features::has_sramecc(Arch::gfx(names[0])),
                "xnack" => features::has_xnack(Arch::gfx(names[0])),
                _ => false,
            };
            if !exists || features.iter().any(|(known, _)| known == feature) {
                return None;
            }
            features.push((feature.into(), on));
        }
        Some(Self { name: name.into(), processors: Processors::Gfx(names), features })
    }

    /// A cubin runs on later minors of its major, and PTX on anything later. An `a` suffix means
    /// that one chip, and `f` its family.
    fn cuda(name: &str) -> Option<Self> {
        let (rest, with_ptx) = name.strip_suffix("+ptx").map_or((name, false), |rest| (rest, true));
        let (version, is_ptx) = match rest.split_once('_') {
            Some(("sm", version)) => (version.to_owned(), with_ptx),
            Some(("compute", version)) => (version.to_owned(), true),
            _ => (rest.split_once('.').map(|(major, minor)| format!("{major}{minor}"))?, with_ptx),
        };
        let first: u16 = version
            .strip_suffix(['a', 'f'])
            .unwrap_or(&version)
            .parse()
            .ok()
            .filter(|n| (10..1000).contains(n))?;
        let last = match version.chars().last()? {
            'a' => first,
            suffix if suffix == 'f' || !is_ptx => first / 10 * 10 + 9,
            _ => u16::MAX,
        };
        Some(Self {
            name: name.into(),
            processors: Processors::Sm(first..=last),
            features: Vec::new(),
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
        let code = |item| {
            let name = str::to_ascii_lowercase(item);
            Code::llvm(name.strip_prefix(TRIPLE).unwrap_or(&name))
                .or_else(|| Code::cuda(&name))
                .ok_or_else(|| bad(item))
        };
        let code: Vec<_> = text
            .split([',', ';', ' ', '\n'])
            .filter(|item| !item.is_empty())
            .map(code)
            .collect::<Result<_, _>>()?;
        if code.is_empty() { Err(bad(text)) } else { Ok(Self { code, wavefront_size: None }) }
    }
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
        ] {
            assert!(bad.parse::<Build>().is_err(), "{bad}");
        }
    }
}

//! Instruction sets.

use std::fmt;
use std::str::FromStr;

use super::ParseError;
use super::ids::hex;

keywords! {
    /// The family of a machine's CPUs.
    pub CpuArch {
        /// x86, 32- or 64-bit.
        X86 = "x86",
        /// Arm, 32- or 64-bit.
        Arm = "arm",
        /// IBM POWER.
        Power = "power",
        /// Known to be none of the others.
        Other = "other",
    }
}

keywords! {
    /// The maker of an x86 processor.
    pub CpuVendor {
        /// `GenuineIntel`.
        Intel = "intel",
        /// `AuthenticAMD`.
        Amd = "amd",
        /// Any other.
        Other = "other",
    }
}

/// An x86 processor, by the kernel's numbers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct CpuModel {
    /// `vendor_id`.
    pub vendor: CpuVendor,
    /// `cpu family`.
    pub family: Option<u32>,
    /// `model`.
    pub model: Option<u32>,
}

impl CpuModel {
    /// `vendor` is CPUID's text, such as `GenuineIntel`.
    pub(crate) fn new(vendor: &str, family: Option<&str>, model: Option<&str>) -> Self {
        let vendor = match vendor {
            "GenuineIntel" => CpuVendor::Intel,
            "AuthenticAMD" => CpuVendor::Amd,
            _ => CpuVendor::Other,
        };
        Self {
            vendor,
            family: family.and_then(|text| text.parse().ok()),
            model: model.and_then(|text| text.parse().ok()),
        }
    }
}

/// A GPU's compiler target, such as `gfx90a` or `sm_70`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Arch(pub(crate) Isa);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Isa {
    /// The name's digits read as hex, so that `gfx90a` is `0x90a`.
    Gfx(u16),
    /// Ten times the compute capability.
    Sm(u16),
}

/// The version of an NVIDIA GPU's architecture. It prints as `9.0`, and later ones compare greater.
///
/// ```
/// use gputopo::gpu::ComputeCapability;
///
/// let topology = gputopo::Machine::example("v100")?.topology()?;
/// let capability = topology.gpus().next().unwrap().compute_capability().unwrap();
/// assert_eq!(capability.to_string(), "7.0");
/// assert!(capability < ComputeCapability { major: 8, minor: 0 });
/// # Ok::<(), gputopo::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ComputeCapability {
    /// The 8 of 8.6.
    pub major: u32,
    /// The 6 of 8.6.
    pub minor: u32,
}

impl fmt::Display for ComputeCapability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}.{}", self.major, self.minor))
    }
}

impl Arch {
    /// The compute capability of an `sm_` target. AMD's targets have none.
    pub fn compute_capability(self) -> Option<ComputeCapability> {
        match self.0 {
            Isa::Gfx(_) => None,
            Isa::Sm(tenths) => Some(ComputeCapability {
                major: u32::from(tenths / 10),
                minor: u32::from(tenths % 10),
            }),
        }
    }

    pub(crate) const fn gfx(name: u16) -> Self {
        Self(Isa::Gfx(name))
    }

    pub(crate) const fn sm(capability: u16) -> Self {
        Self(Isa::Sm(capability))
    }

    /// From KFD's `gfx_target_version`: major × 10000 + minor × 100 + stepping.
    pub(crate) fn from_gfx_target_version(version: u32) -> Option<Self> {
        let (major, minor, stepping) = (version / 10_000, version / 100 % 100, version % 100);
        let valid = (6..100).contains(&major) && minor < 16 && stepping < 16;
        valid.then(|| {
            Self::gfx(
                (major / 10) as u16 * 0x1000 + (major % 10 * 0x100 + minor * 16 + stepping) as u16,
            )
        })
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Isa::Gfx(name) => f.pad(&format!("gfx{name:x}")),
            Isa::Sm(capability) => f.pad(&format!("sm_{capability}")),
        }
    }
}

impl fmt::Debug for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Arch {
    type Err = ParseError;
    fn from_str(text: &str) -> Result<Self, ParseError> {
        let gfx = text.strip_prefix("gfx").and_then(hex).filter(|name| *name >= 0x600);
        let sm = text.strip_prefix("sm_").and_then(|n| n.parse().ok()).filter(|n| *n >= 10);
        let arch = gfx.map(Self::gfx).or(sm.map(Self::sm));
        arch.ok_or_else(|| ParseError::expected("a target such as gfx90a or sm_70", text))
    }
}

serde_as_text!(Arch);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn minor_and_stepping_are_hex_digits() {
        let names =
            [(90010, "gfx90a"), (90402, "gfx942"), (100_306, "gfx1036"), (110_501, "gfx1151")];
        for (version, name) in names {
            assert_eq!(Arch::from_gfx_target_version(version), name.parse().ok());
            assert_eq!(name.parse::<Arch>().unwrap().to_string(), name);
        }
        assert_eq!(Arch::from_gfx_target_version(0), None);
        assert_eq!(Arch::from_gfx_target_version(90099), None);
    }
}

//! What kind of CPUs a machine has.

use procfs_core::{CpuInfo, FromRead};

use super::trimmed;
use crate::model::{CpuArch, ParseError};

pub use crate::model::{CpuModel, CpuVendor};

/// `/proc/sys/kernel/arch`, which is what `uname -m` prints.
///
/// ```
/// use gputopo::parse::cpuinfo::machine;
///
/// assert_eq!(machine(b"aarch64\n")?, gputopo::cpu::CpuArch::Arm);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// If it names no known architecture.
pub fn machine(input: &(impl AsRef<[u8]> + ?Sized)) -> Result<CpuArch, ParseError> {
    let text = &*trimmed(input.as_ref());
    let starts = |names: &[&str]| names.iter().any(|name| text.starts_with(name));
    match text {
        "x86_64" | "i386" | "i586" | "i686" => Ok(CpuArch::X86),
        _ if starts(&["aarch64", "arm"]) => Ok(CpuArch::Arm),
        _ if starts(&["ppc", "powerpc"]) => Ok(CpuArch::Power),
        _ if starts(&["riscv", "s390", "loongarch", "mips", "sparc", "ia64"]) => Ok(CpuArch::Other),
        _ => Err(ParseError::expected("a CPU architecture", text)),
    }
}

/// What `/proc/cpuinfo` says of one processor.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Processor {
    /// The family whose keys it has.
    pub arch: Option<CpuArch>,
    /// Only x86 has one.
    pub model: Option<CpuModel>,
    /// Whether it runs in a virtual machine. Only x86 says.
    pub under_hypervisor: Option<bool>,
}

/// The first processor in `/proc/cpuinfo`. The rest of the file may be cut off.
///
/// ```
/// use gputopo::parse::cpuinfo::first_processor;
///
/// assert_eq!(first_processor(b"processor : 0\nflags : fpu hypervisor\n")?.under_hypervisor, Some(true));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// If it does not begin with fields.
pub fn first_processor(input: &(impl AsRef<[u8]> + ?Sized)) -> Result<Processor, ParseError> {
    let text = &*trimmed(input.as_ref());
    let lines = text.lines().take_while(|line| !line.trim().is_empty());
    let first: String = lines.flat_map(|line| [line.trim(), "\n"]).collect();
    let info = CpuInfo::from_read(first.as_bytes()).ok().filter(|_| first.contains(':'));
    let info = info.ok_or_else(|| ParseError::expected("a processor's fields", text))?;
    let get = |key| info.get_field(0, key);
    let power = get("cpu").is_some_and(|name| name.starts_with("POWER"))
        || super::field(text, ':', "timebase").is_some();
    let signs = [
        (get("vendor_id").and(get("cpu family")).is_some(), CpuArch::X86),
        (get("CPU implementer").is_some(), CpuArch::Arm),
        (power, CpuArch::Power),
    ];
    Ok(Processor {
        arch: signs.into_iter().find(|sign| sign.0).map(|sign| sign.1),
        model: get("vendor_id")
            .map(|vendor| CpuModel::new(vendor, get("cpu family"), get("model"))),
        under_hypervisor: info.flags(0).map(|flags| flags.contains(&"hypervisor")),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_family_has_keys_of_its_own() {
        let x86 = "processor\t: 0\nvendor_id\t: GenuineIntel\ncpu family\t: 6\nflags\t\t: fpu \
                   hypervisor\n";
        assert_eq!(
            first_processor(x86),
            Ok(Processor {
                arch: Some(CpuArch::X86),
                model: Some(CpuModel::new("GenuineIntel", Some("6"), None)),
                under_hypervisor: Some(true)
            })
        );
        let power = "processor\t: 0\ncpu\t\t: POWER9, altivec supported\n\nprocessor\t: 1\n";
        assert_eq!(first_processor(power).unwrap().arch, Some(CpuArch::Power));
        assert!(first_processor("").is_err());
    }
}

//! What kind of CPUs a machine has.

use procfs_core::{CpuInfo, FromRead};

use crate::model::{CpuArch, CpuModel, ParseError};

/// From `uname -m` text.
pub(crate) fn machine(text: &str) -> Result<CpuArch, ParseError> {
    let starts = |names: &[&str]| names.iter().any(|name| text.starts_with(name));
    match text {
        "x86_64" | "i386" | "i586" | "i686" => Ok(CpuArch::X86),
        _ if starts(&["aarch64", "arm"]) => Ok(CpuArch::Arm),
        _ if starts(&["ppc", "powerpc"]) => Ok(CpuArch::Power),
        _ if starts(&["riscv", "s390", "loongarch", "mips", "sparc", "ia64"]) => Ok(CpuArch::Other),
        _ => Err(ParseError::expected("a CPU architecture", text)),
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Processor {
    pub arch: Option<CpuArch>,
    pub model: Option<CpuModel>,
    /// Only x86 says.
    pub under_hypervisor: Option<bool>,
}

/// The first processor in `/proc/cpuinfo`.
pub(crate) fn first_processor(text: &str) -> Result<Processor, ParseError> {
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

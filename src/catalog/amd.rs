//! AMD's Instinct products.

use crate::model::{Arch, DeviceId, Isa, PciId, VendorId};

#[rustfmt::skip]
const INSTINCT: &[(u16, &str)] = &[
    (0x738c, "MI100"), (0x738e, "MI100"),
    (0x7408, "MI250X"), (0x740c, "MI250X/MI250"), (0x740f, "MI210"), (0x7410, "MI210 VF"),
    (0x74a0, "MI300A"), (0x74a1, "MI300X"), (0x74a2, "MI308X"), (0x74a5, "MI325X"),
    (0x74a8, "MI308X HF"), (0x74a9, "MI300X HF"),
    (0x74b4, "MI300A VF"), (0x74b5, "MI300X VF"), (0x74b6, "MI308X VF"), (0x74b9, "MI325X VF"),
    (0x74bc, "MI308X HF VF"), (0x74bd, "MI300X HF VF"),
    (0x75a0, "MI350X"), (0x75a3, "MI355X"), (0x75a8, "MI350P"),
    (0x75b0, "MI350X VF"), (0x75b3, "MI355X VF"),
];

pub(super) fn instinct_name(device: DeviceId) -> Option<&'static str> {
    INSTINCT.iter().find(|(id, _)| *id == device.get()).map(|(_, name)| *name)
}

/// From a name that holds an Instinct's number as a word, such as `AMD Instinct MI300X OAM`.
pub(super) fn arch_of_name(name: &str) -> Option<Arch> {
    let mut words = name.split(|c: char| !c.is_ascii_alphanumeric());
    let (device, _) = words.find_map(|word| {
        INSTINCT.iter().find(|(_, names)| names.split('/').any(|name| name == word))
    })?;
    super::arch(PciId { vendor: VendorId::AMD, device: DeviceId(*device) })
}

pub(super) fn is_instinct(id: PciId) -> bool {
    id.vendor == VendorId::AMD && instinct_name(id.device).is_some()
}

/// Whether it is one whole OAM module. An MI250's module is two GPUs.
pub(crate) fn is_oam(id: PciId) -> bool {
    let family = instinct_name(id.device).and_then(|name| name.split(' ').next());
    id.vendor == VendorId::AMD
        && family.is_some_and(|name| name.starts_with("MI3") && name.ends_with('X'))
}

/// amdgpu keeps XNACK from the virtual function of an MI200.
pub(crate) fn never_gets_xnack(id: PciId) -> bool {
    id.vendor == VendorId::AMD && instinct_name(id.device) == Some("MI210 VF")
}

/// How many partitions a compute partition mode makes, where that is the same on every product.
pub(crate) fn partitions_of_mode(mode: &str) -> Option<u32> {
    match mode {
        "SPX" => Some(1),
        "DPX" => Some(2),
        "TPX" => Some(3),
        "QPX" => Some(4),
        _ => None,
    }
}

/// Whether code for `other` is known not to run on `arch`. Close relatives may run some of it.
pub(crate) fn instruction_sets_clash(arch: Arch, other: Arch) -> bool {
    let (Isa::Gfx(own), Isa::Gfx(other)) = (arch.0, other.0) else { return true };
    let is_instinct = |number| matches!(number, 0x906 | 0x908 | 0x90a | 0x942 | 0x950);
    own >> 8 != other >> 8
        || own >> 4 == 0x101 && other >> 4 == 0x103
        || own != other && is_instinct(own) && is_instinct(other)
}

/// The processors whose code `arch` can run unchanged, likeliest first.
pub(crate) fn same_instruction_set(arch: Arch) -> Vec<Arch> {
    let numbers: &[_] = match arch.0 {
        Isa::Gfx(0x1030..=0x1036) => &[0x1030, 0x1031, 0x1032, 0x1033, 0x1034, 0x1035, 0x1036],
        Isa::Gfx(0x1200 | 0x1201) => &[0x1200, 0x1201],
        Isa::Gfx(0x902 | 0x909 | 0x90c) => &[0x900],
        Isa::Gfx(0x1011..=0x1013) => &[0x1010],
        _ => &[],
    };
    numbers.iter().map(|number| Arch::gfx(*number)).collect()
}

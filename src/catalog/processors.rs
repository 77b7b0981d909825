//! One row for each processor.
//!
//! AMD's targets and features are those of LLVM's AMDGPU usage guide, as KFD reports them. The ids
//! are from amdgpu's own table, `pci.ids` and libdrm's `amdgpu.ids`.

use crate::model::{Arch, DeviceId, Isa};

/// Whether a processor can retry a page fault.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Xnack {
    /// Its targets have no such feature.
    Absent,
    /// Its targets have the feature, and KFD never grants it.
    Never,
    /// KFD leaves the choice to the runtime.
    Unrestricted,
    /// amdgpu's `noretry` decides for the whole machine, and by default grants it.
    OnByDefault,
    OffByDefault,
    /// Off by default, and any process may ask for it.
    PerProcess,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Processor {
    /// The threads in a wavefront or warp, unless the compiler is told otherwise.
    pub wavefront_size: u32,
    pub has_wave64_mode: bool,
    /// The generic target that runs on it.
    pub generic: Option<&'static str>,
    pub xnack: Xnack,
    pub has_sramecc: bool,
    /// Whether it exists only as a CPU's built-in graphics. Memory size would not tell.
    pub integrated: Option<bool>,
    pub may_have_fabric: bool,
    /// Whether one GPU can appear as several KFD nodes.
    pub can_partition: bool,
    /// Its firmware reports hotspot throttling even when it is cold.
    pub has_false_hotspot_bit: bool,
}

const GCN: Processor = Processor {
    wavefront_size: 64,
    has_wave64_mode: false,
    generic: None,
    xnack: Xnack::Absent,
    has_sramecc: false,
    integrated: Some(false),
    may_have_fabric: false,
    can_partition: false,
    has_false_hotspot_bit: false,
};
const VEGA: Processor =
    Processor { generic: Some("gfx9-generic"), xnack: Xnack::OffByDefault, ..GCN };
const CDNA: Processor =
    Processor { xnack: Xnack::PerProcess, has_sramecc: true, may_have_fabric: true, ..GCN };
const CDNA3: Processor = Processor { can_partition: true, ..CDNA };
const RDNA: Processor = Processor { wavefront_size: 32, has_wave64_mode: true, ..GCN };
const RDNA1: Processor =
    Processor { generic: Some("gfx10-1-generic"), xnack: Xnack::Never, ..RDNA };
const RDNA2: Processor = Processor { generic: Some("gfx10-3-generic"), ..RDNA };
const RDNA3: Processor =
    Processor { generic: Some("gfx11-generic"), has_false_hotspot_bit: true, ..RDNA };
const RDNA4: Processor = Processor { generic: Some("gfx12-generic"), ..RDNA3 };
const GFX12_5: Processor =
    Processor { wavefront_size: 32, generic: Some("gfx12-5-generic"), ..CDNA3 };
/// LLVM has the target, and no product is known yet.
const GFX13: Processor =
    Processor { generic: Some("gfx13-generic"), integrated: None, may_have_fabric: true, ..RDNA };
const CUDA: Processor = Processor { wavefront_size: 32, ..GCN };

impl Processor {
    const fn apu(self) -> Self {
        Self { integrated: Some(true), has_false_hotspot_bit: false, ..self }
    }

    const fn xnack(self, xnack: Xnack) -> Self {
        Self { xnack, ..self }
    }

    const fn generic(self, name: &'static str) -> Self {
        Self { generic: Some(name), ..self }
    }
}

struct Row {
    arch: Arch,
    processor: Processor,
    ids: &'static [u16],
}

const fn gfx(name: u16, processor: Processor, ids: &'static [u16]) -> Row {
    Row { arch: Arch::gfx(name), processor, ids }
}

#[rustfmt::skip]
const AMD: &[Row] = &[
    gfx(0x700, GCN.apu(), &[0x1304, 0x1305, 0x1306, 0x1307, 0x1309, 0x130a, 0x130b, 0x130c, 0x130d,
        0x130e, 0x130f, 0x1310, 0x1311, 0x1312, 0x1313, 0x1315, 0x1316, 0x1317, 0x1318, 0x131b,
        0x131c, 0x131d]),
    gfx(0x701, GCN, &[]),
    gfx(0x801, GCN.apu().xnack(Xnack::Unrestricted), &[0x9870, 0x9874, 0x9875, 0x9876, 0x9877]),
    gfx(0x802, GCN, &[]),
    gfx(0x803, GCN, &[0x67c0, 0x67c2, 0x67c4, 0x67c7, 0x67d0, 0x67df, 0x67e0, 0x67e1, 0x67e3,
        0x67e8, 0x67eb, 0x67ef, 0x67ff, 0x694c, 0x694e, 0x694f, 0x6981, 0x6985, 0x6987, 0x6995,
        0x699f, 0x6fdf, 0x7300]),
    gfx(0x805, GCN, &[]),
    gfx(0x810, GCN.apu().xnack(Xnack::Unrestricted), &[0x98e4]),
    gfx(0x900, VEGA, &[0x6860, 0x6861, 0x6862, 0x6863, 0x6864, 0x6867, 0x6868, 0x6869, 0x686a,
        0x686b, 0x686c, 0x686d, 0x686e, 0x686f, 0x687f]),
    gfx(0x902, VEGA.apu().xnack(Xnack::OnByDefault), &[0x15d8, 0x15dd]),
    gfx(0x904, VEGA.xnack(Xnack::OnByDefault), &[0x69a0, 0x69a1, 0x69a2, 0x69a3, 0x69af]),
    gfx(0x906, CDNA.xnack(Xnack::OffByDefault).generic("gfx9-generic"), &[0x66a0, 0x66a1, 0x66a2,
        0x66a3, 0x66a4, 0x66a7, 0x66af]),
    gfx(0x908, CDNA.xnack(Xnack::OffByDefault), &[0x7388, 0x738c, 0x738e, 0x7390]),
    gfx(0x909, VEGA.apu().xnack(Xnack::OnByDefault), &[]),
    gfx(0x90a, CDNA, &[0x7408, 0x740c, 0x740f, 0x7410]),
    gfx(0x90c, VEGA.apu().xnack(Xnack::OnByDefault), &[0x15e7, 0x1636, 0x1638, 0x164c]),
    gfx(0x940, CDNA3, &[]),
    gfx(0x941, CDNA3, &[]),
    gfx(0x942, CDNA3.generic("gfx9-4-generic"), &[0x74a0, 0x74a1, 0x74a2, 0x74a5, 0x74a8, 0x74a9,
        0x74b4, 0x74b5, 0x74b6, 0x74b9, 0x74bc, 0x74bd]),
    gfx(0x950, CDNA3.generic("gfx9-4-generic"), &[0x75a0, 0x75a3, 0x75a8, 0x75b0, 0x75b3, 0x75b8]),
    gfx(0x1010, RDNA1, &[0x7310, 0x7312, 0x7318, 0x7319, 0x731a, 0x731b, 0x731e, 0x731f]),
    gfx(0x1011, RDNA1, &[0x7360, 0x7362]),
    gfx(0x1012, RDNA1, &[0x7340, 0x7341, 0x7347, 0x734f]),
    gfx(0x1013, RDNA1.apu(), &[0x13db, 0x13f9, 0x13fa, 0x13fb, 0x13fc, 0x13fe, 0x143f]),
    // The Radeon Pro W6800X is the one Radeon of its kind that has xGMI.
    gfx(0x1030, Processor { may_have_fabric: true, ..RDNA2 }, &[0x73a0, 0x73a1, 0x73a2, 0x73a3,
        0x73a5, 0x73a8, 0x73a9, 0x73ab, 0x73ac, 0x73ad, 0x73ae, 0x73af, 0x73bf]),
    gfx(0x1031, RDNA2, &[0x73c0, 0x73c1, 0x73c3, 0x73ce, 0x73da, 0x73db, 0x73dc, 0x73dd, 0x73de,
        0x73df]),
    gfx(0x1032, RDNA2, &[0x73e0, 0x73e1, 0x73e2, 0x73e3, 0x73e8, 0x73e9, 0x73ea, 0x73eb, 0x73ec,
        0x73ed, 0x73ef, 0x73ff]),
    gfx(0x1033, RDNA2.apu(), &[0x1435, 0x163f]),
    gfx(0x1034, RDNA2, &[0x7420, 0x7421, 0x7422, 0x7423, 0x7424, 0x743f]),
    gfx(0x1035, RDNA2.apu(), &[0x164d, 0x1681]),
    gfx(0x1036, RDNA2.apu(), &[0x13c0, 0x1506, 0x164e]),
    gfx(0x1037, RDNA.apu(), &[]),
    gfx(0x1100, RDNA3, &[0x7448, 0x7449, 0x744a, 0x744b, 0x744c, 0x745e]),
    gfx(0x1101, RDNA3, &[0x7460, 0x7461, 0x7470, 0x747e]),
    gfx(0x1102, RDNA3, &[0x73f0, 0x7480, 0x7481, 0x7483, 0x7487, 0x7489, 0x748b, 0x7499, 0x749f]),
    gfx(0x1103, RDNA3.apu(), &[0x15bf, 0x15c8, 0x164f, 0x1900, 0x1901]),
    gfx(0x1150, RDNA3.apu(), &[0x150e]),
    gfx(0x1151, RDNA3.apu(), &[0x1586]),
    gfx(0x1152, RDNA3.apu(), &[0x1114]),
    gfx(0x1153, RDNA3.apu(), &[0x1902]),
    gfx(0x1154, RDNA3.apu(), &[]),
    gfx(0x1170, RDNA3.apu().generic("gfx11-7-generic"), &[]),
    gfx(0x1171, RDNA3.apu().generic("gfx11-7-generic"), &[]),
    gfx(0x1172, RDNA3.apu().generic("gfx11-7-generic"), &[]),
    gfx(0x1200, RDNA4, &[0x7590]),
    gfx(0x1201, RDNA4, &[0x7550, 0x7551]),
    gfx(0x1250, GFX12_5, &[]),
    gfx(0x1251, GFX12_5, &[]),
    gfx(0x1310, GFX13, &[]),
];

/// What is known of `arch`. For one that has no row, that is what its whole family shares.
pub(crate) fn processor(arch: Arch) -> Processor {
    if let Some(row) = AMD.iter().find(|row| row.arch == arch) {
        return row.processor;
    }
    match arch.0 {
        Isa::Gfx(..0x900) => Processor { integrated: None, ..GCN },
        Isa::Gfx(..0x1000) => Processor { integrated: None, may_have_fabric: true, ..GCN },
        Isa::Gfx(_) => {
            Processor { integrated: None, may_have_fabric: true, has_wave64_mode: false, ..RDNA }
        }
        // Thor and GB10.
        Isa::Sm(110 | 121) => CUDA.apu(),
        Isa::Sm(..=53 | 61 | 89 | 120) => CUDA,
        Isa::Sm(_) => Processor { may_have_fabric: true, ..CUDA },
    }
}

pub(super) fn arch_of(device: DeviceId) -> Option<Arch> {
    Some(AMD.iter().find(|row| row.ids.contains(&device.get()))?.arch)
}

/// The processors that a generic target runs on; none if `name` is no such target.
pub(crate) fn generic_members(name: &str) -> Vec<Arch> {
    AMD.iter().filter(|row| row.processor.generic == Some(name)).map(|row| row.arch).collect()
}

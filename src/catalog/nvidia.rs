//! NVIDIA's chips, data-centre products and NVSwitches.
//!
//! The ids are from the open kernel modules' product list and `pci.ids`.

use std::ops::RangeInclusive;

use super::processor;
use crate::model::{Arch, DeviceId, GpuRecord, MegabytesPerSecond, PciId, Vendor, VendorId};

/// How a model takes part in NVLink.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Nvlink {
    None,
    /// Through a bridge that files cannot see, or in a form that is not documented.
    Possible,
    /// On the board: this many links, each of this rate.
    Fixed(u32, MegabytesPerSecond),
}

const fn fixed(links: u32, gb_s: u32) -> Nvlink {
    Nvlink::Fixed(links, MegabytesPerSecond(gb_s * 1000))
}

/// NVIDIA gives each chip a block of ids. The number is ten times the compute capability.
#[rustfmt::skip]
const CHIPS: &[(RangeInclusive<u16>, u16)] = &[
    (0x0fc0..=0x0fff, 30),  // GK107
    (0x102d..=0x102d, 37),  // GK210
    (0x1001..=0x103f, 35),  // GK110, GK180
    (0x1180..=0x11ff, 30),  // GK104, GK106
    (0x1280..=0x12bf, 35),  // GK208
    (0x130b..=0x130b, 35),  // GK110
    (0x1340..=0x139f, 50),  // GM108, GM107
    (0x13b0..=0x13bd, 50),  // GM107
    (0x13ad..=0x143f, 52),  // GM204, GM206
    (0x15c2..=0x15ff, 60),  // GP100
    (0x1617..=0x1667, 52),  // GM204
    (0x1725..=0x172f, 60),  // GP100
    (0x174d..=0x179c, 50),  // GM108, GM107
    (0x17c2..=0x17ff, 52),  // GM200
    (0x1b00..=0x1d7f, 61),  // GP102 to GP108
    (0x1d80..=0x1dff, 70),  // GV100
    (0x1e00..=0x1fff, 75),  // TU102 to TU117
    (0x2080..=0x20ff, 80),  // GA100
    (0x2180..=0x21ff, 75),  // TU116
    (0x2200..=0x227f, 86),  // GA102
    (0x2300..=0x23ff, 90),  // GH100
    (0x2400..=0x25ff, 86),  // GA103 to GA107
    (0x2680..=0x28ff, 89),  // AD102 to AD107
    (0x2900..=0x29ff, 100), // GB100, GB102
    (0x2b00..=0x2b00, 110), // Thor
    (0x2b80..=0x2dff, 120), // GB202 to GB207
    (0x2e00..=0x2e3f, 121), // GB10 and GB20B
    (0x2f00..=0x2f7f, 120), // GB205
    (0x3180..=0x31ff, 103), // GB110
    (0x3200..=0x323f, 103), // GB112
];

pub(super) struct Product {
    ids: &'static [u16],
    /// It starts with its family. Those that start with G share a package with a Grace CPU.
    pub name: &'static str,
    nvlink: Nvlink,
}

const fn row(ids: &'static [u16], name: &'static str, nvlink: Nvlink) -> Product {
    Product { ids, name, nvlink }
}

#[rustfmt::skip]
const PRODUCTS: &[Product] = &[
    row(&[0x15f7, 0x15f8], "P100 PCIe", Nvlink::None),
    row(&[0x15f9], "P100 SXM2", fixed(4, 20)),
    row(&[0x1b38], "P40", Nvlink::None),
    row(&[0x1bb3], "P4", Nvlink::None),
    row(&[0x1db1, 0x1df5], "V100 SXM2 16GB", fixed(6, 25)),
    row(&[0x1db5], "V100 SXM2 32GB", fixed(6, 25)),
    row(&[0x1db8], "V100 SXM3 32GB", fixed(6, 25)),
    row(&[0x1db2, 0x1db7], "V100 DGXS", fixed(4, 25)),
    row(&[0x1db3, 0x1db4, 0x1db6], "V100 PCIe", Nvlink::None),
    row(&[0x1df6], "V100S PCIe", Nvlink::None),
    row(&[0x1eb8], "T4", Nvlink::None),
    row(&[0x20b0], "A100 SXM4 40GB", fixed(12, 25)),
    row(&[0x20b2], "A100 SXM4 80GB", fixed(12, 25)),
    row(&[0x20b3], "A100 SXM4 64GB", fixed(12, 25)),
    row(&[0x20f1, 0x20b5], "A100 PCIe", Nvlink::Possible),
    row(&[0x20bd, 0x20f3], "A800 SXM4", fixed(8, 25)),
    row(&[0x20f5, 0x20f6], "A800 PCIe", Nvlink::Possible),
    row(&[0x20b7], "A30", Nvlink::Possible),
    row(&[0x2235], "A40", Nvlink::Possible),
    row(&[0x2236], "A10", Nvlink::None),
    row(&[0x2237], "A10G", Nvlink::None),
    row(&[0x2238], "A10M", Nvlink::None),
    row(&[0x25b6], "A16 or A2", Nvlink::None),
    row(&[0x27b8], "L4", Nvlink::None),
    row(&[0x27b6], "L2", Nvlink::None),
    row(&[0x26b5], "L40", Nvlink::None),
    row(&[0x26b9], "L40S", Nvlink::None),
    row(&[0x26ba], "L20", Nvlink::None),
    row(&[0x2330, 0x2339], "H100 SXM5", fixed(18, 25)),
    row(&[0x2331], "H100 PCIe", Nvlink::Possible),
    row(&[0x2321], "H100 NVL", Nvlink::Possible),
    row(&[0x2335], "H200 SXM5", fixed(18, 25)),
    row(&[0x233b], "H200 NVL", Nvlink::Possible),
    row(&[0x2324], "H800 SXM5", fixed(8, 25)),
    row(&[0x2322, 0x233a], "H800 PCIe", Nvlink::Possible),
    row(&[0x2329, 0x232c], "H20", fixed(18, 25)),
    row(&[0x230c, 0x230e], "H20 NVL16", Nvlink::Possible),
    row(&[0x2342, 0x2348], "GH200", Nvlink::Possible),
    row(&[0x2901], "B200", fixed(18, 50)),
    row(&[0x2941], "GB200", fixed(18, 50)),
    row(&[0x3182], "B300", fixed(18, 50)),
    row(&[0x31a1, 0x31c2, 0x31c3], "GB300", fixed(18, 50)),
    row(&[0x2e12], "GB10", Nvlink::None),
];

/// A GeForce series tells its generation.
const GEFORCE: [(&str, u16); 6] = [
    ("GTX 10", 61),
    ("GTX 16", 75),
    ("RTX 20", 75),
    ("RTX 30", 86),
    ("RTX 40", 89),
    ("RTX 50", 120),
];

pub(super) fn product(device: DeviceId) -> Option<&'static Product> {
    PRODUCTS.iter().find(|product| product.ids.contains(&device.get()))
}

pub(super) fn arch_of(device: DeviceId) -> Option<Arch> {
    let (_, capability) = CHIPS.iter().find(|(ids, _)| ids.contains(&device.get()))?;
    Some(Arch::sm(*capability))
}

pub(super) fn arch_of_name(name: &str) -> Option<Arch> {
    if name.contains("GeForce") {
        // The RTX 2050 is a chip of the series after it.
        let (_, capability) =
            GEFORCE.iter().find(|(series, _)| name.contains(series) && !name.contains("2050"))?;
        return Some(Arch::sm(*capability));
    }
    let has_word = |family: &str| name.split([' ', '-']).any(|word| word == family);
    let product =
        PRODUCTS.iter().find(|product| product.name.split(' ').next().is_some_and(has_word))?;
    arch_of(DeviceId(product.ids[0]))
}

pub(crate) fn nvlink(gpu: &GpuRecord) -> Nvlink {
    if gpu.vendor != Vendor::Nvidia {
        return Nvlink::None;
    }
    if let Some(product) = gpu.device_id.value().and_then(product) {
        return product.nvlink;
    }
    match gpu.arch.value() {
        Some(arch) if !processor(arch).may_have_fabric => Nvlink::None,
        _ => Nvlink::Possible,
    }
}

/// The GPU generation that an NVSwitch serves.
pub(crate) fn nvswitch(id: PciId) -> Option<Arch> {
    match (id.vendor, id.device.get()) {
        (VendorId::NVIDIA, 0x1ac2) => Some(Arch::sm(70)),
        (VendorId::NVIDIA, 0x1ae8 | 0x1af0..=0x1aff) => Some(Arch::sm(80)),
        (VendorId::NVIDIA, 0x22a0..=0x22af) => Some(Arch::sm(90)),
        _ => None,
    }
}

/// From Blackwell on, an HGX board's NVSwitches are not on PCI, and are managed through a ConnectX.
pub(crate) fn has_switch_management_adapter(gpu: PciId) -> bool {
    gpu.vendor == VendorId::NVIDIA
        && arch_of(gpu.device).is_some_and(|arch| [Arch::sm(100), Arch::sm(103)].contains(&arch))
}

/// How many NVLinks the GPU has on its board. Cards that take a bridge have none there.
pub(crate) fn board_nvlinks(id: Option<PciId>, name: Option<&str>) -> Option<u32> {
    let count = |product: &Product| match product.nvlink {
        Nvlink::Fixed(count, _) => Some(count),
        _ => None,
    };
    if let Some(id) = id {
        return count(product(id.device).filter(|_| id.vendor == VendorId::NVIDIA)?);
    }
    let words: Vec<_> = name?.split([' ', '-']).collect();
    if words.iter().any(|word| ["PCIE", "PCIe", "NVL", "NVL16"].contains(word)) {
        return None;
    }
    PRODUCTS
        .iter()
        .filter(|product| {
            product.name.split(' ').next().is_some_and(|family| words.contains(&family))
        })
        .find_map(count)
}

/// The GPUs of which several sit behind a switch on one card: GRID K1, K2 and K520, GTX 690,
/// TITAN Z, and Tesla K80, M10 and M60.
pub(crate) fn shares_its_card(id: PciId) -> bool {
    const IDS: [u16; 8] = [0x0ff2, 0x11bf, 0x118a, 0x1188, 0x1001, 0x102d, 0x13bd, 0x13f2];
    id.vendor == VendorId::NVIDIA && IDS.contains(&id.device.get())
}

/// The nominal rate of one NVLink of a generation, in one direction.
pub(crate) fn nvlink_rate(arch: Arch) -> Option<MegabytesPerSecond> {
    match arch.0 {
        crate::model::Isa::Sm(60) => Some(20_000),
        crate::model::Isa::Sm(86) => Some(14_062),
        crate::model::Isa::Sm(70..=90) => Some(25_000),
        crate::model::Isa::Sm(100..=103) => Some(50_000),
        _ => None,
    }
    .map(MegabytesPerSecond)
}

/// Thor was `sm_101` until CUDA 13 renamed it `sm_110`.
pub(crate) fn current_capability(capability: u16) -> u16 {
    if capability == 101 { 110 } else { capability }
}

/// The GPUs of Jetson and DRIVE modules: K1, X1, X2, Xavier, Orin and Thor.
pub(crate) fn is_tegra(capability: u16) -> bool {
    matches!(current_capability(capability), 32 | 53 | 62 | 72 | 87 | 110)
}

/// Whether only the open kernel module drives the GPU. The driver's README says that of
/// "Blackwell and later".
pub(crate) fn needs_open_module(arch: Arch) -> bool {
    matches!(arch.0, crate::model::Isa::Sm(100..))
}

/// How many NVSwitches on PCI one baseboard of this generation has.
pub(crate) fn switches_per_board(arch: Arch) -> usize {
    if arch < Arch::sm(90) { 6 } else { 4 }
}

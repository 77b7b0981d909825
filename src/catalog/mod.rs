//! What is known of a product from its PCI ids alone. Everything here is `inferred`.
//!
//! NVIDIA's ids are from the open kernel modules' product list and `pci.ids`; AMD's are from
//! ROCr's fallback table and from KFD captures that state both the id and the target.

use crate::model::{
    Arch, DeviceId, FunctionRecord, GpuRecord, Isa, MegabytesPerSecond, PciId, Role, Vendor,
    VendorId,
};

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

/// Ids, name, ten times the compute capability, NVLink. A name starts with its family.
#[rustfmt::skip]
const NVIDIA: &[(&[u16], &str, u16, Nvlink)] = &[
    (&[0x15f7, 0x15f8], "P100 PCIe", 60, Nvlink::None),
    (&[0x15f9], "P100 SXM2", 60, fixed(4, 20)),
    (&[0x1b38], "P40", 61, Nvlink::None),
    (&[0x1bb3], "P4", 61, Nvlink::None),
    (&[0x1db1, 0x1df5], "V100 SXM2 16GB", 70, fixed(6, 25)),
    (&[0x1db5], "V100 SXM2 32GB", 70, fixed(6, 25)),
    (&[0x1db8], "V100 SXM3 32GB", 70, fixed(6, 25)),
    (&[0x1db2, 0x1db7], "V100 DGXS", 70, fixed(4, 25)),
    (&[0x1db3, 0x1db4, 0x1db6], "V100 PCIe", 70, Nvlink::None),
    (&[0x1df6], "V100S PCIe", 70, Nvlink::None),
    (&[0x1eb8], "T4", 75, Nvlink::None),
    (&[0x20b0], "A100 SXM4 40GB", 80, fixed(12, 25)),
    (&[0x20b2], "A100 SXM4 80GB", 80, fixed(12, 25)),
    (&[0x20b3], "A100 SXM4 64GB", 80, fixed(12, 25)),
    (&[0x20f1, 0x20b5], "A100 PCIe", 80, Nvlink::Possible),
    (&[0x20bd, 0x20f3], "A800 SXM4", 80, fixed(8, 25)),
    (&[0x20f5, 0x20f6], "A800 PCIe", 80, Nvlink::Possible),
    (&[0x20b7], "A30", 80, Nvlink::Possible),
    (&[0x2235], "A40", 86, Nvlink::Possible),
    (&[0x2236], "A10", 86, Nvlink::None),
    (&[0x2237], "A10G", 86, Nvlink::None),
    (&[0x2238], "A10M", 86, Nvlink::None),
    (&[0x25b6], "A16 or A2", 86, Nvlink::None),
    (&[0x27b8], "L4", 89, Nvlink::None),
    (&[0x27b6], "L2", 89, Nvlink::None),
    (&[0x26b5], "L40", 89, Nvlink::None),
    (&[0x26b9], "L40S", 89, Nvlink::None),
    (&[0x26ba], "L20", 89, Nvlink::None),
    (&[0x2330, 0x2339], "H100 SXM5", 90, fixed(18, 25)),
    (&[0x2331], "H100 PCIe", 90, Nvlink::Possible),
    (&[0x2321], "H100 NVL", 90, Nvlink::Possible),
    (&[0x2335], "H200 SXM5", 90, fixed(18, 25)),
    (&[0x233b], "H200 NVL", 90, Nvlink::Possible),
    (&[0x2324], "H800 SXM5", 90, fixed(8, 25)),
    (&[0x2322, 0x233a], "H800 PCIe", 90, Nvlink::Possible),
    (&[0x2329, 0x232c], "H20", 90, fixed(18, 25)),
    (&[0x2342, 0x2348], "GH200", 90, Nvlink::Possible),
    (&[0x2901], "B200", 100, fixed(18, 50)),
    (&[0x2941], "GB200", 100, fixed(18, 50)),
    (&[0x3182], "B300", 103, fixed(18, 50)),
    (&[0x31c2], "GB300", 103, fixed(18, 50)),
    (&[0x2e12], "GB10", 121, Nvlink::None),
];

#[rustfmt::skip]
const INSTINCT: &[(u16, &str)] = &[
    (0x738c, "MI100"), (0x738e, "MI100"), (0x7408, "MI250X"), (0x740c, "MI250X/MI250"),
    (0x740f, "MI210"), (0x74a0, "MI300A"), (0x74a1, "MI300X"),
];

fn nvidia(id: DeviceId) -> Option<(&'static str, u16, Nvlink)> {
    let product = NVIDIA.iter().find(|product| product.0.contains(&id.0))?;
    Some((product.1, product.2, product.3))
}

pub(crate) fn model(PciId { vendor, device: id }: PciId) -> Option<String> {
    let own = match vendor {
        VendorId::NVIDIA => nvidia(id).map(|(name, ..)| format!("NVIDIA {name}")),
        VendorId::AMD => {
            let product = INSTINCT.iter().find(|product| product.0 == id.0);
            product.map(|(_, name)| format!("AMD Instinct {name}"))
        }
        _ => None,
    };
    own.or_else(|| listed_name(PciId { vendor, device: id }).map(String::from))
}

/// The name in `pci.ids`, which only builds with the command carry.
#[cfg(feature = "names")]
pub(crate) fn listed_name(PciId { vendor, device: id }: PciId) -> Option<&'static str> {
    mod table {
        include!(concat!(env!("OUT_DIR"), "/pci_names.rs"));
    }
    let at = table::INDEX.binary_search_by_key(&(vendor.0, id.0), |entry| entry.0).ok()?;
    let (_, start, end) = table::INDEX[at];
    table::NAMES.get(start as usize..end as usize)
}

#[cfg(not(feature = "names"))]
pub(crate) fn listed_name(_: PciId) -> Option<&'static str> {
    None
}

pub(crate) fn arch(PciId { vendor, device: id }: PciId) -> Option<Arch> {
    match vendor {
        VendorId::AMD => gfx(id).map(Arch::gfx),
        VendorId::NVIDIA => nvidia(id).map(|product| product.1).or(sm_of_chip(id)).map(Arch::sm),
        _ => None,
    }
}

/// For a GPU known by name only, such as `Tesla V100-SXM2-32GB`.
pub(crate) fn arch_of_nvidia_name(name: &str) -> Option<Arch> {
    let named = |family: &str| name.split([' ', '-']).any(|word| word == family);
    let product = NVIDIA.iter().find(|product| product.1.split(' ').next().is_some_and(named))?;
    Some(Arch::sm(product.2))
}

fn sm_of_chip(id: DeviceId) -> Option<u16> {
    Some(match id.0 {
        0x15f0..=0x15ff => 60,
        0x1d81..=0x1df6 => 70,
        0x1e02..=0x1ff9 | 0x2182..=0x21d1 => 75,
        0x2080..=0x20ff => 80,
        0x2200..=0x223f | 0x2414..=0x25fb => 86,
        0x2681..=0x28f8 => 89,
        0x2302..=0x23f0 => 90,
        0x2900..=0x29f1 => 100,
        // The gap holds GB10 and its kin, which are sm_121.
        0x2b85..=0x2dff | 0x2f00..=0x2f58 => 120,
        _ => return None,
    })
}

fn gfx(id: DeviceId) -> Option<u16> {
    Some(match id.0 {
        0x6860..=0x6864 | 0x6867..=0x686e | 0x687f => 0x900,
        0x15d8 | 0x15dd => 0x902,
        0x66a0..=0x66a4 | 0x66a7 | 0x66af => 0x906,
        0x7388 | 0x738c | 0x738e | 0x7390 => 0x908,
        0x7408 | 0x740c | 0x740f | 0x7410 => 0x90a,
        0x15e7 | 0x1636 | 0x1638 | 0x164c => 0x90c,
        0x74a0 | 0x74a1 => 0x942,
        0x7310 | 0x7312 | 0x7318 | 0x731a | 0x731e | 0x731f => 0x1010,
        0x7360 | 0x7362 => 0x1011,
        0x7340 | 0x7341 | 0x7347 => 0x1012,
        0x73a0..=0x73a3 | 0x73a5 | 0x73a8 | 0x73a9 | 0x73ab..=0x73ae | 0x73bf => 0x1030,
        0x73ef => 0x1032,
        0x163f => 0x1033,
        0x15bf => 0x1103,
        0x150e => 0x1150,
        _ => return None,
    })
}

pub(crate) fn nvlink(gpu: &GpuRecord) -> Nvlink {
    if gpu.vendor != Vendor::Nvidia {
        return Nvlink::None;
    }
    match (gpu.device_id.and_then(nvidia), gpu.arch.value()) {
        (Some((.., nvlink)), _) => nvlink,
        (None, Some(Arch(Isa::Sm(61 | 89 | 120 | 121)))) => Nvlink::None,
        (None, _) => Nvlink::Possible,
    }
}

/// Whether a target exists only as a CPU's built-in graphics. Memory size would not tell.
pub(crate) fn integrated(arch: Arch) -> Option<bool> {
    match arch.0 {
        Isa::Gfx(0x700 | 0x801 | 0x810 | 0x902 | 0x909 | 0x90c | 0x1013 | 0x1033)
        | Isa::Gfx(0x1035..=0x1037 | 0x1103 | 0x1150..=0x1153)
        | Isa::Sm(121) => Some(true),
        Isa::Gfx(0x802..=0x805 | 0x900 | 0x904..=0x908 | 0x90a | 0x940..=0x950)
        | Isa::Gfx(0x1010..=0x1012 | 0x1030..=0x1034 | 0x1100..=0x1102 | 0x1200 | 0x1201)
        | Isa::Sm(_) => Some(false),
        Isa::Gfx(_) => None,
    }
}

/// The GPU generation that an NVSwitch serves.
pub(crate) fn nvswitch(PciId { vendor, device: id }: PciId) -> Option<Arch> {
    match (vendor, id.0) {
        (VendorId::NVIDIA, 0x1ac2) => Some(Arch::sm(70)),
        (VendorId::NVIDIA, 0x1ae8 | 0x1af0..=0x1aff) => Some(Arch::sm(80)),
        (VendorId::NVIDIA, 0x22a0..=0x22af) => Some(Arch::sm(90)),
        _ => None,
    }
}

pub(crate) fn is_slingshot(PciId { vendor, device: id }: PciId) -> bool {
    matches!((vendor.0, id.0), (0x17db, 0x0501) | (0x1590, 0x0371))
}

/// ATI's ES1000 and Rage XL carry AMD's vendor id, and were only ever server consoles.
pub(crate) fn is_console_video(PciId { vendor, device: id }: PciId) -> bool {
    matches!((vendor, id.0), (VendorId::AMD, 0x515e | 0x5969 | 0x4752))
}

/// Root ports and displays that only hypervisors provide: QEMU's, VMware's, Hyper-V's and EC2's.
pub(crate) fn is_emulated(PciId { vendor, device: id }: PciId) -> bool {
    matches!((vendor.0, id.0), (0x1b36 | 0x15ad, _) | (0x1234 | 0x1d0f, 0x1111) | (0x1414, 0x5353))
}

/// The upstream and downstream ports inside Vega 10 and MI300, which carry the CPU vendor's id.
pub(crate) fn is_amd_package_port(PciId { vendor, device: id }: PciId) -> bool {
    matches!((vendor, id.0), (VendorId::AMD_CPU, 0x1470 | 0x1471 | 0x14c7 | 0x1500 | 0x1501))
        || matches!((vendor, id.0), (VendorId::AMD, 0x1478 | 0x1479 | 0x14a0 | 0x14a1 | 0x14c8))
}

pub(crate) fn lacks_xgmi(arch: Arch) -> bool {
    matches!(arch.0, Isa::Gfx(..0x906 | 0x1000..=0x102f | 0x1031..0x1250))
}

pub(crate) fn is_passthrough_driver(name: &str) -> bool {
    name.contains("vfio") || name == "pci-stub"
}

/// The vendor whose GPUs the driver offers for compute.
pub(crate) fn compute_driver_vendor(name: &str) -> Option<Vendor> {
    match name {
        "amdgpu" => Some(Vendor::Amd),
        "nvidia" => Some(Vendor::Nvidia),
        _ => None,
    }
}

/// What a function is for, by its class and vendor together.
pub(crate) fn role(function: &FunctionRecord) -> Option<Role> {
    let Some(class) = function.class.value() else {
        return function.driver.text().and_then(compute_driver_vendor).map(|_| Role::Gpu);
    };
    let id = function.id();
    Some(match (class.subclass(), function.vendor_id.value()) {
        (0x0300..=0x03ff, None) => return None,
        (0x0300..=0x03ff, _) if id.is_some_and(is_console_video) => Role::Display,
        (0x0300..=0x03ff, Some(VendorId::AMD | VendorId::NVIDIA | VendorId::INTEL))
        | (0x1200, Some(VendorId::AMD | VendorId::NVIDIA)) => Role::Gpu,
        (0x0300..=0x03ff, _) => Role::Display,
        // InfiniBand adapters older than class 0207 are serial bus controllers.
        (0x0200..=0x02ff | 0x0c06, _) => Role::Network,
        (0x0108, _) => Role::Nvme,
        (0x0604 | 0x0609, _) => Role::Bridge,
        _ if id.and_then(nvswitch).is_some() => Role::Nvswitch,
        _ => Role::Other,
    })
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

pub(crate) fn arch_of_name(vendor: Vendor, name: &str) -> Option<Arch> {
    if vendor == Vendor::Nvidia { arch_of_nvidia_name(name) } else { None }
}

/// Whether the product is known to have no link to other GPUs.
pub(crate) fn lacks_fabric(gpu: &GpuRecord) -> bool {
    match gpu.vendor {
        Vendor::Nvidia => nvlink(gpu) == Nvlink::None,
        _ => gpu.integrated == Some(true) || gpu.arch.value().is_some_and(lacks_xgmi),
    }
}

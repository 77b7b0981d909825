//! The GPUs and fabrics that a made-up machine can have.

use super::layout::{Link, Part};

/// A GPU product.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Model {
    /// NVIDIA V100 PCIe, which has no NVLink.
    V100Pcie,
    /// NVIDIA V100 SXM2, with 6 NVLinks.
    V100,
    /// NVIDIA A100 SXM4, with 12 NVLinks.
    A100,
    /// NVIDIA H100 SXM5, with 18 NVLinks.
    H100,
    /// NVIDIA H200 SXM5, with 18 NVLinks.
    H200,
    /// NVIDIA L40S, which has no NVLink.
    L40s,
    /// AMD Instinct MI210, in xGMI hives of up to four.
    Mi210,
    /// AMD Instinct MI300X, in xGMI hives of up to eight.
    Mi300x,
}

/// What joins the GPUs, besides PCIe.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Fabric {
    /// No fabric is in the files. Of a model that always has NVLinks, the wiring is then unknown.
    None,
    /// Hives in which every GPU has a link to every other. They are as large as the model allows,
    /// and all of one size.
    Xgmi,
    /// A board's NVSwitches for every eight GPUs.
    Nvswitch,
    /// Four GPUs, with their NVLinks shared out evenly. No kernel file shows these, so they are
    /// in [`Server::nvidia_smi`](super::Server::nvidia_smi).
    Nvlink,
}

pub(super) const GPUS_PER_BOARD: usize = 8;

pub(super) struct Product {
    pub name: &'static str,
    pub part: Part,
    pub driver: Driver,
}

#[derive(Clone, Copy)]
pub(super) enum Driver {
    Nvidia(Option<Nvlinks>),
    Amdgpu(Instinct),
}

#[derive(Clone, Copy)]
pub(super) struct Nvlinks {
    pub count: usize,
    /// As nvidia-smi prints it.
    pub rate: &'static str,
    pub switch_device: u16,
    pub switches_per_board: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Instinct {
    pub gfx_target_version: u32,
    pub compute_units: u32,
    pub memory_bytes: u64,
    pub largest_hive: usize,
    pub xgmi_mb_s: u32,
    pub has_partition_modes: bool,
}

const MI210: Instinct = Instinct {
    gfx_target_version: 90010,
    compute_units: 104,
    memory_bytes: 68_702_699_520,
    largest_hive: 4,
    xgmi_mb_s: 50_000,
    has_partition_modes: false,
};

const MI300X: Instinct = Instinct {
    gfx_target_version: 90402,
    compute_units: 304,
    memory_bytes: 206_141_652_992,
    largest_hive: 8,
    xgmi_mb_s: 64_000,
    has_partition_modes: true,
};

fn nvidia(name: &'static str, device: u16, generation: u8, links: Option<Nvlinks>) -> Product {
    let part = Part::new(0x10de, device, 0x03_0200, Link::x16(generation));
    Product { name, part, driver: Driver::Nvidia(links) }
}

fn amd(name: &'static str, device: u16, class: u32, generation: u8, chip: Instinct) -> Product {
    let part = Part::new(0x1002, device, class, Link::x16(generation));
    Product { name, part, driver: Driver::Amdgpu(chip) }
}

impl Model {
    /// Every model.
    pub const ALL: &[Self] = &[
        Self::V100Pcie,
        Self::V100,
        Self::A100,
        Self::H100,
        Self::H200,
        Self::L40s,
        Self::Mi210,
        Self::Mi300x,
    ];

    pub(super) fn product(self) -> Product {
        let links = |count, rate, switch_device, switches_per_board| {
            Some(Nvlinks { count, rate, switch_device, switches_per_board })
        };
        match self {
            Self::V100Pcie => nvidia("Tesla V100-PCIE-32GB", 0x1db6, 3, None),
            Self::V100 => nvidia("Tesla V100-SXM2-32GB", 0x1db5, 3, links(6, "25.781", 0x1ac2, 6)),
            Self::A100 => nvidia("NVIDIA A100-SXM4-80GB", 0x20b2, 4, links(12, "25", 0x1af1, 6)),
            Self::H100 => {
                nvidia("NVIDIA H100 80GB HBM3", 0x2330, 5, links(18, "26.562", 0x22a3, 4))
            }
            Self::H200 => nvidia("NVIDIA H200", 0x2335, 5, links(18, "26.562", 0x22a3, 4)),
            Self::L40s => nvidia("NVIDIA L40S", 0x26b9, 4, None),
            Self::Mi210 => amd("AMD Instinct MI210", 0x740f, 0x03_8000, 4, MI210),
            Self::Mi300x => amd("AMD Instinct MI300X", 0x74a1, 0x12_0000, 5, MI300X),
        }
    }

    /// The fabrics that can join this many GPUs, the usual one first.
    pub(super) fn fabrics(self, gpus: usize) -> &'static [Fabric] {
        match self.product().driver {
            _ if gpus < 2 => &[Fabric::None],
            Driver::Nvidia(Some(_)) if gpus == 4 => &[Fabric::Nvlink, Fabric::None],
            Driver::Nvidia(Some(_)) if gpus.is_multiple_of(GPUS_PER_BOARD) => {
                &[Fabric::Nvswitch, Fabric::None]
            }
            Driver::Amdgpu(chip) if gpus.is_multiple_of(gpus.min(chip.largest_hive)) => {
                &[Fabric::Xgmi, Fabric::None]
            }
            Driver::Nvidia(_) | Driver::Amdgpu(_) => &[Fabric::None],
        }
    }
}

//! The fields that are read, under each name that they have had from ROCm 5.7 to 7.

use crate::model::ThrottleKind;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Key {
    Address,
    Partition,
    Model,
    DeviceId,
    /// amdgpu's `unique_id`.
    UniqueId,
    ComputeUnits,
    Target,
    Vbios,
    Serial,
    PartNumber,
    Socket,
    ComputeMode,
    MemoryMode,
    NumaNode,
    Vram,
    VramUsed,
    LinkWidth,
    LinkSpeed,
    Busy,
    MemoryBusy,
    Power,
    PowerCap,
    PowerCapMin,
    PowerCapMax,
    Edge,
    Hotspot,
    GraphicsClock,
    GraphicsClockMax,
    MemoryClock,
    MemoryClockMax,
    Fan,
    FanSpeed,
    PerformanceLevel,
    /// Whether anything holds the clocks down, without saying what.
    Throttled,
    Limit(ThrottleKind, &'static str),
    Uncorrectable,
    Correctable,
    Deferred,
    BlockUncorrectable,
    BlockDeferred,
    MemoryEcc,
    PastPageThreshold,
    /// A heading that has words in place of pages.
    NoPages(Pages),
    Page(Pages),
    NoProcesses,
    ProcessName,
    ProcessId,
    ProcessMemory,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Pages {
    Retired,
    Pending,
    Unreservable,
}

impl Pages {
    fn named(name: &str) -> Option<Self> {
        match name {
            "retired" => Some(Self::Retired),
            "pending" => Some(Self::Pending),
            "un_res" => Some(Self::Unreservable),
            _ => None,
        }
    }
}

/// The driver's `amdgpu_ras_block` names, as amd-smi spells them.
#[rustfmt::skip]
const BLOCKS: [&str; 19] = [
    "umc", "sdma", "gfx", "mmhub", "athub", "pcie_bif", "hdp", "xgmi_wafl", "df", "smn", "sem", "mp0",
    "mp1", "fuse", "mca", "vcn", "jpeg", "ih", "mpio",
];

impl Key {
    /// `section` is the heading just above the field; it is empty directly below the GPU's number.
    pub fn of(section: &str, name: &str) -> Option<Self> {
        use ThrottleKind::{PowerLimit, Thermal};
        Some(match (section, name) {
            (_, "bdf") => Self::Address,
            (_, "partition_id") | ("", "xcp") => Self::Partition,
            ("asic", "market_name") => Self::Model,
            ("asic", "device_id") => Self::DeviceId,
            ("asic", "asic_serial") => Self::UniqueId,
            ("asic", "oam_id") => Self::Socket,
            ("asic", "num_compute_units") => Self::ComputeUnits,
            ("asic", "target_graphics_version") => Self::Target,
            // The kernel's `vbios_version` is what amd-smi calls the part number.
            ("vbios" | "ifwi", "part_number") => Self::Vbios,
            ("board", "product_serial") => Self::Serial,
            ("board", "model_number") => Self::PartNumber,
            ("partition", "compute_partition" | "accelerator_partition") => Self::ComputeMode,
            ("partition", "memory_partition") => Self::MemoryMode,
            // Its `node` is KFD's, which makes one up where the kernel knows none.
            ("numa", "affinity") => Self::NumaNode,
            ("vram", "size" | "vram_size_mb") | ("mem_usage", "total_vram") => Self::Vram,
            ("", "vram_total") | ("fb_usage", "fb_total") => Self::Vram,
            ("mem_usage", "used_vram") | ("fb_usage", "fb_used") | ("", "vram_used") => {
                Self::VramUsed
            }
            ("pcie", "width" | "current_lanes") => Self::LinkWidth,
            ("pcie", "speed" | "current_speed") => Self::LinkSpeed,
            ("usage", "gfx_activity" | "gfx_usage") | ("", "gfx") => Self::Busy,
            ("usage", "umc_activity") | ("", "mem") => Self::MemoryBusy,
            ("power", "socket_power" | "average_socket_power" | "current_power") => Self::Power,
            ("", "power_usage") => Self::Power,
            ("limit", "socket_power" | "current_power") | ("power", "power_limit") => {
                Self::PowerCap
            }
            ("limit" | "ppt0", "socket_power_limit") | ("", "max_power") => Self::PowerCap,
            ("limit" | "ppt0", "min_power" | "min_power_limit") => Self::PowerCapMin,
            ("limit" | "ppt0", "max_power" | "max_power_limit") => Self::PowerCapMax,
            ("temperature", "edge") => Self::Edge,
            ("temperature", "hotspot") | ("", "hotspot_temperature") => Self::Hotspot,
            ("gfx" | "gfx_0", "clk" | "cur_clk") | ("", "gfx_clock" | "gfx_clk") => {
                Self::GraphicsClock
            }
            ("gfx" | "gfx_0", "max_clk") => Self::GraphicsClockMax,
            ("mem" | "mem_0", "clk" | "cur_clk") | ("", "mem_clock") => Self::MemoryClock,
            ("mem" | "mem_0", "max_clk") => Self::MemoryClockMax,
            ("fan", "usage") => Self::Fan,
            ("fan", "rpm") => Self::FanSpeed,
            (_, "perf_level") => Self::PerformanceLevel,
            ("power", "throttle_status") => Self::Throttled,
            (_, "prochot_violation_status") => Self::Limit(Thermal, "processor hot signal"),
            (_, "ppt_violation_status") => Self::Limit(PowerLimit, "package power limit"),
            (_, "socket_thermal_violation_status") => Self::Limit(Thermal, "socket temperature"),
            (_, "vr_thermal_violation_status") => {
                Self::Limit(Thermal, "voltage regulator temperature")
            }
            (_, "hbm_thermal_violation_status") => Self::Limit(Thermal, "memory temperature"),
            (_, "total_uncorrectable_count" | "total_uncorrectable" | "double_bit_ecc") => {
                Self::Uncorrectable
            }
            ("ecc", "uncorrectable" | "uncorrectable_count") => Self::Uncorrectable,
            (_, "total_correctable_count" | "total_correctable" | "single_bit_ecc") => {
                Self::Correctable
            }
            (_, "total_deferred_count") => Self::Deferred,
            (_, "uncorrectable_count" | "uncorrectable") if BLOCKS.contains(&section) => {
                Self::BlockUncorrectable
            }
            (_, "deferred_count") if BLOCKS.contains(&section) => Self::BlockDeferred,
            ("ecc_block_state", "umc") => Self::MemoryEcc,
            (_, "bad_page_threshold_exceeded") => Self::PastPageThreshold,
            (_, "page_address") => Self::Page(Pages::named(section)?),
            (_, "process_info") => Self::NoProcesses,
            ("process_info", "name") => Self::ProcessName,
            ("process_info", "pid") => Self::ProcessId,
            ("process_info" | "memory_usage", "vram_mem") => Self::ProcessMemory,
            _ => Self::NoPages(Pages::named(name)?),
        })
    }

    /// Whether the start of its value would pass for a whole one. None of these ends any output.
    pub fn has_open_end(self) -> bool {
        matches!(
            self,
            Self::Model
                | Self::DeviceId
                | Self::UniqueId
                | Self::ComputeUnits
                | Self::Vbios
                | Self::Serial
                | Self::PartNumber
                | Self::LinkWidth
                | Self::FanSpeed
                | Self::ProcessId
        )
    }

    pub fn is_of_process(self) -> bool {
        matches!(
            self,
            Self::NoProcesses | Self::ProcessName | Self::ProcessId | Self::ProcessMemory
        )
    }
}

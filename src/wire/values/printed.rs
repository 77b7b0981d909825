//! The values that JSON documents print, and that are never read back.

use serde::{Serialize, Serializer};

use crate::model::{
    Basis, Bytes, Clock, ComputeMode, FabricLink, GidEntry, GpuLabel, GpuTelemetry, GpuUser, Guid,
    Hop, Import, ImportKind, Lid, Link, LinkKind, LinkLayer, MegabitsPerSecond, MegabytesPerSecond,
    Megahertz, Millicelsius, Milliwatts, PciAddress, PcieLink, Peer, Percent, Pid, Port, PortState,
    ProcessEvidence, Remedy, RevolutionsPerMinute, Text, ThrottleReason, Warning, WarningKind,
};

printed! {
    /// One xGMI link or NVLink.
    FabricLink {
        /// Which fabric.
        kind: LinkKind,
        /// What is at its far end.
        #[cfg_attr(test, schemars(with = "Option<String>"))]
        peer: Option<Peer>,
        /// The address of the GPU at its far end.
        peer_address: Option<PciAddress>,
        /// Whether it is up. KFD states this once, when the driver loads.
        active: Option<bool>,
        /// Its rate in one direction.
        #[serde(rename = "mb_s")]
        rate: Option<MegabytesPerSecond>,
        /// How this is known.
        basis: Basis,
    }

    /// One physical PCIe link.
    Hop {
        /// The end further from the CPU: an endpoint, or a switch's upstream port.
        device: PciAddress,
        /// The root port or downstream port that it is plugged into; `None` on a root bus.
        #[serde(skip_serializing_if = "Option::is_none")]
        port: Option<PciAddress>,
        /// What the link runs at.
        link: Option<PcieLink>,
        /// What both of its ends allow.
        max_link: Option<PcieLink>,
    }

    /// One piece of saved output that a topology draws on.
    Import {
        kind: ImportKind,
        timestamp: Option<Text>,
    }

    /// The fabric between two devices.
    Link {
        /// Which fabric, if any.
        kind: LinkKind,
        /// The links that join the two directly. It is 0 where traffic passes another GPU.
        count: Option<u32>,
        /// The steps from GPU to GPU. An NVSwitch is not a step.
        hops: Option<u32>,
        /// The rate of one link.
        #[serde(rename = "min_mb_s")]
        min_bandwidth: Option<MegabytesPerSecond>,
        /// The rate of all of them together.
        #[serde(rename = "max_mb_s")]
        max_bandwidth: Option<MegabytesPerSecond>,
        /// How this is known.
        basis: Basis,
    }

    /// One port of an RDMA device.
    Port {
        number: u32,
        state: Option<PortState>,
        physical_state: Option<Text>,
        mbit_s: Option<MegabitsPerSecond>,
        #[serde(serialize_with = "by_name")]
        #[cfg_attr(test, schemars(with = "Option<Text>"))]
        link_layer: Option<LinkLayer>,
        // `list` does not read a port's addresses. A dump has them.
        #[serde(skip)]
        gids: Option<Vec<GidEntry>>,
        #[serde(skip)]
        guid: Option<Guid>,
        #[serde(skip)]
        lid: Option<Lid>,
        #[serde(skip)]
        mtu: Option<Bytes>,
    }

    /// One process on one GPU.
    GpuUser {
        /// The GPU's label.
        gpu: GpuLabel,
        /// The GPU's address.
        address: Option<PciAddress>,
        /// The process. KFD states the host's pid, even inside a container.
        pid: Pid,
        /// The program's name, never its arguments.
        name: Option<String>,
        /// The GPU memory that it holds.
        #[serde(rename = "memory_bytes")]
        memory: Option<Bytes>,
        /// Its share of the GPU: on NVIDIA, of the time in which kernels ran; on AMD, of the compute
        /// units that hold its waves at this instant.
        #[serde(rename = "gpu_percent")]
        share: Option<Percent>,
        /// Its load on the memory controller. Only `nvidia-smi pmon` states it.
        #[serde(rename = "memory_busy_percent")]
        memory_busy: Option<Percent>,
        /// The strongest sign that it uses the GPU.
        evidence: ProcessEvidence,
        /// How this is known.
        basis: Basis,
    }

    /// The readings of one GPU.
    GpuTelemetry {
        /// The GPU's label.
        label: GpuLabel,
        /// The GPU's address.
        address: Option<PciAddress>,
        /// NVIDIA's performance state, such as `P0`, or amdgpu's performance level, such as `auto`.
        pstate: Option<String>,
        /// The shader clock.
        graphics: Clock,
        /// The memory clock.
        memory: Clock,
        /// The power drawn. An APU's includes its CPU, and an MI250's first die reports for both.
        #[serde(rename = "power_mw")]
        power: Option<Milliwatts>,
        /// The power limit in force.
        #[serde(rename = "power_cap_mw")]
        power_cap: Option<Milliwatts>,
        /// The share of the last sampling period in which it ran work.
        #[serde(rename = "busy_percent")]
        busy: Option<Percent>,
        /// The same for its memory controller. It does not say how full the memory is.
        #[serde(rename = "memory_busy_percent")]
        memory_busy: Option<Percent>,
        /// Its memory that is in use. An APU's includes the system memory that it has mapped.
        #[serde(rename = "memory_used_bytes")]
        memory_used: Option<Bytes>,
        /// The memory that NVIDIA's driver keeps for itself, beside that in use.
        #[serde(rename = "memory_reserved_bytes")]
        memory_reserved: Option<Bytes>,
        /// How hard its fan is driven. Most data-centre GPUs have none.
        #[serde(rename = "fan_percent")]
        fan: Option<Percent>,
        /// How fast its fan turns. Only amdgpu states it.
        #[serde(rename = "fan_rpm")]
        fan_speed: Option<RevolutionsPerMinute>,
        /// The lowest power limit that can be set.
        #[serde(rename = "power_cap_min_mw")]
        power_cap_min: Option<Milliwatts>,
        /// The highest power limit that can be set.
        #[serde(rename = "power_cap_max_mw")]
        power_cap_max: Option<Milliwatts>,
        /// The power limit that it starts with.
        #[serde(rename = "power_cap_default_mw")]
        power_cap_default: Option<Milliwatts>,
        /// How many processes NVIDIA's driver lets compute on it.
        compute_mode: Option<ComputeMode>,
        /// The chip's temperature: at its edge, else at its hottest point.
        #[serde(rename = "temperature_millicelsius")]
        temperature: Option<Millicelsius>,
        /// The active throttle reasons, in words. Being idle is not one.
        #[cfg_attr(test, schemars(with = "Option<Vec<String>>"))]
        throttle: Option<Vec<ThrottleReason>>,
        /// Whether the GPU is runtime-suspended.
        asleep: Option<bool>,
        /// Where the readings came from; `None` if there are none.
        basis: Option<Basis>,
        /// When imported readings were printed, in the output's own words.
        timestamp: Option<String>,
    }

    /// One clock domain.
    Clock {
        /// What it runs at.
        #[serde(rename = "current_mhz")]
        current: Option<Megahertz>,
        /// The most that it may run at.
        #[serde(rename = "max_mhz")]
        max: Option<Megahertz>,
        /// NVIDIA's default application clock.
        #[serde(rename = "default_mhz")]
        default: Option<Megahertz>,
        /// NVIDIA's application clock.
        #[serde(rename = "application_mhz")]
        application: Option<Megahertz>,
        /// The levels that it can be set to, ascending.
        #[serde(rename = "supported_mhz")]
        supported: Option<Vec<Megahertz>>,
        /// False where `supported` was elided or cut off, or is only the two ends of a range.
        supported_complete: Option<bool>,
    }

    /// A fault that cost one field or one device, while everything else loaded.
    Warning {
        kind: WarningKind,
        path: Option<Text>,
        device: Option<PciAddress>,
        message: Text,
        /// What the caller can do about it.
        #[serde(skip_serializing_if = "Option::is_none")]
        remedy: Option<Remedy>,
    }
}

fn by_name<S: Serializer>(layer: &Option<LinkLayer>, out: S) -> Result<S::Ok, S::Error> {
    layer.map(LinkLayer::name).serialize(out)
}

impl Serialize for Peer {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(self)
    }
}

impl Serialize for ThrottleReason {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(self)
    }
}

//! What is compared of a part of a machine, and the values that it takes.

use std::fmt;

use crate::model::{Bytes, CpuSet, GpuState, PciAddress, PortState};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Aspect {
    Own(Property),
    /// Of the NIC's port with this number.
    Port(u32, PortProperty),
    LinkTo(PciAddress),
}

/// Differences are listed in this order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Property {
    CpuFamily,
    Cpus,
    NumaNode,
    Nvswitches,
    ActiveNvlinks,
    Architecture,
    ComputePartitionMode,
    ComputeUnits,
    LocalCpus,
    Memory,
    MemoryPartitionMode,
    Model,
    Name,
    OnBus,
    Partitions,
    Slot,
    SlotMaximum,
    SlotSpeed,
    State,
    Uplink,
    UplinkMaximum,
    UplinkSpeed,
}

impl Property {
    pub fn name(self) -> &'static str {
        match self {
            Self::CpuFamily => "CPU family",
            Self::Cpus => "CPUs",
            Self::NumaNode => "NUMA node",
            Self::Nvswitches => "NVSwitches",
            Self::ActiveNvlinks => "active NVLinks",
            Self::Architecture => "architecture",
            Self::ComputePartitionMode => "compute partition mode",
            Self::ComputeUnits => "compute units",
            Self::LocalCpus => "local CPUs",
            Self::Memory => "memory",
            Self::MemoryPartitionMode => "memory partition mode",
            Self::Model => "model",
            Self::Name => "name",
            Self::OnBus => "on the PCI bus",
            Self::Partitions => "partitions",
            Self::Slot => "slot",
            Self::SlotMaximum => "slot maximum",
            Self::SlotSpeed => "slot speed",
            Self::State => "state",
            Self::Uplink => "uplink",
            Self::UplinkMaximum => "uplink maximum",
            Self::UplinkSpeed => "uplink speed",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum PortProperty {
    LinkLayer,
    Rate,
    State,
}

impl PortProperty {
    pub fn name(self) -> &'static str {
        match self {
            Self::LinkLayer => "link layer",
            Self::Rate => "rate",
            Self::State => "state",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Value {
    Text(String),
    /// Known only from saved output, which the other node may lack.
    Imported(String),
    Mebibytes(u64),
    Amount(Amount),
    GpuState(GpuState),
    PortState(PortState),
    Unknown,
    /// Not looked at, as on a sleeping GPU or without saved output. It equals anything.
    Unexamined,
}

/// Something of which more is better, such as a link's lanes and speed.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Amount {
    text: String,
    /// One for each way in which it can shrink.
    sizes: Vec<Option<u32>>,
}

impl Amount {
    pub fn is_less_than(&self, other: &Self) -> bool {
        let is_less = |(ours, theirs): (&Option<u32>, &Option<u32>)| {
            ours.zip(*theirs).is_some_and(|(ours, theirs)| ours < theirs)
        };
        self.sizes.iter().zip(&other.sizes).any(is_less)
    }
}

impl Value {
    /// One part in this many: kernels and firmware reserve different amounts of the same memory.
    const MEMORY_TOLERANCE: u64 = 50;

    pub fn of(value: Option<impl ToString>) -> Self {
        value.map_or(Self::Unknown, |value| Self::Text(value.to_string()))
    }

    pub fn amount(text: impl ToString, sizes: impl Into<Vec<Option<u32>>>) -> Self {
        Self::Amount(Amount { text: text.to_string(), sizes: sizes.into() })
    }

    pub fn count(count: Option<u32>) -> Self {
        count.map_or(Self::Unknown, |count| Self::amount(count, [Some(count)]))
    }

    pub fn cpus(cpus: Option<&CpuSet>) -> Self {
        Self::of(cpus.map(|cpus| if cpus.is_empty() { "none".into() } else { cpus.to_string() }))
    }

    /// Rounded to under 1%, so that nearly equal nodes have one shape.
    pub fn memory(size: Option<Bytes>) -> Self {
        size.map_or(Self::Unknown, |size| {
            let step = 1 << (size.0 >> 20).max(1).ilog2().saturating_sub(7);
            Self::Mebibytes(((size.0 >> 20) + step / 2) / step * step)
        })
    }

    pub fn imported_if(self, is_imported: bool) -> Self {
        match self {
            Self::Text(text) if is_imported => Self::Imported(text),
            other => other,
        }
    }

    pub fn unless(self, unexamined: bool) -> Self {
        if unexamined { Self::Unexamined } else { self }
    }

    pub fn matches(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Unexamined, _) | (_, Self::Unexamined) => true,
            (Self::Imported(_), Self::Unknown) | (Self::Unknown, Self::Imported(_)) => true,
            (Self::Imported(a), Self::Text(b)) | (Self::Text(a), Self::Imported(b)) => a == b,
            (Self::Mebibytes(a), Self::Mebibytes(b)) => {
                a.abs_diff(*b) <= a.max(b) / Self::MEMORY_TOLERANCE
            }
            _ => self == other,
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) | Self::Imported(text) => text.fmt(f),
            Self::Amount(amount) => amount.text.fmt(f),
            Self::GpuState(state) => state.fmt(f),
            Self::PortState(state) => state.fmt(f),
            Self::Mebibytes(size) => f.write_str(&Bytes(size.saturating_mul(1 << 20)).rounded()),
            Self::Unknown | Self::Unexamined => f.write_str("unknown"),
        }
    }
}

//! How a machine's GPUs are wired, from Linux's own files: no vendor library, no ioctl, no root.
//!
//! ```
//! # fn main() -> Result<(), gputopo::Error> {
//! let machine = gputopo::Machine::open("testdata/mi250.tree")?; // or Machine::live()
//! let topology = machine.topology()?;
//! for gpu in topology.gpus() {
//!     println!("{} {:?} {:?}", gpu.name(), gpu.arch(), gpu.numa_node());
//! }
//!
//! let route = topology.route(topology.find("GPU0")?, topology.find("GPU1")?);
//! assert_eq!(route.link().and_then(|link| link.count), Some(4));
//! # Ok(())
//! # }
//! ```
//!
//! A [`Machine`] is this machine or a snapshot of one. It yields six things, each read when it is
//! asked for:
//!
//! | | Holds | Goes into |
//! |---|---|---|
//! | [`Topology`] | GPUs, NICs, PCI functions, NUMA nodes | Everything |
//! | [`View`] | One process's cpuset, masks and access | [`plan`], [`target`] |
//! | [`Surroundings`] | Its container, launcher and limits | [`doctor`] |
//! | [`Health`] | Config space and error counters | [`check`] |
//! | [`Telemetry`] | Load, memory in use, clocks, power and throttling | |
//! | [`Processes`] | Who uses which GPU | |
//!
//! `None` means unknown, never zero or "fine"; [`Gpu::basis`] says why, or how a fact is known. A
//! bad file costs one field and gives a [`Warning`]. Only an input that cannot answer at all is an
//! [`Error`].
//!
//! # Modules
//!
//! | To | Use |
//! |---|---|
//! | Ask a question | [`check`], [`doctor`], [`plan`], [`nccl`], [`target`], [`compare`] |
//! | Write an answer | [`report`] for the command's JSON, [`export`] for other tools' formats |
//! | Look into a device or a reading | [`gpu`], [`nic`], [`identity`], [`cpu`], [`pci`], [`kfd`], [`health`], [`telemetry`], [`process`], [`input`], [`units`] |
//! | Parse one kernel file | [`parse`] |
//!
//! # Features
//!
//! - With none, it reads live machines, directories, `.tree` files, dumps and [`Files`].
//! - `archive` adds tar and zip archives, and captures.
//! - `listings` adds `lspci`, hwloc and NCCL XML, ROCm's tools, kernel logs and bug reports.
//! - `binaries` adds the `binary` module, which reads the targets inside executables and wheels.
//! - `html` adds the SVG picture and the HTML pages.
//! - `names` adds product names from `pci.ids`.
//! - `cli`, a default, adds the command and all of these.
//! - `testing`, a default, adds the `testing` module: made-up machines, for tests and fuzzers.

#![forbid(unsafe_code)]
#![deny(missing_docs)]
#![cfg_attr(docsrs, feature(doc_cfg))]

#[macro_use]
mod model;

mod analysis;
#[cfg(feature = "binaries")]
pub mod binary;
mod catalog;
mod collect;
mod evidence;
pub mod export;
mod formats;
mod join;
mod machine;
pub mod parse;
#[cfg_attr(not(all(feature = "archive", feature = "listings")), allow(dead_code))]
mod redact;
pub mod report;
#[cfg(feature = "archive")]
mod snapshot;
mod source;
#[cfg(feature = "testing")]
pub mod testing;
mod wire;

pub use analysis::{
    Bandwidth, Endpoint, Route, RuntimeOrder, check, compare, doctor, nccl, plan, target,
};
pub use machine::Machine;
pub use model::{
    Arch, Basis, CpuSet, Detail, Device, Error, ErrorKind, Field, Gpu, GpuLabel, GpuState, Health,
    Link, LinkKind, Nic, ParseError, PciAddress, Processes, Remedy, Shortage, Surroundings,
    Telemetry, Topology, Unknown, Vendor, View, Warning, WarningKind,
};
#[cfg(feature = "archive")]
pub use snapshot::{CaptureOptions, Snapshot};
pub use source::Files;

/// CPUs, their packages, caches and kinds, and NUMA nodes.
pub mod cpu {
    pub use crate::model::{
        CoreKind, CpuArch, CpuId, L3Domain, NumaId, NumaNode, Package, PackageId,
    };
}

/// The parts of a [`Gpu`]: its partitions, its fabric links and its ids.
pub mod gpu {
    pub use crate::analysis::{NoDevice, RuntimeDevice, UnknownOrder};
    pub use crate::model::{
        ComputeCapability, DeviceMinor, DeviceNode, DeviceNodeKind, FabricLink, Firmware, HiveId,
        MigInstance, Partition, PartitionId, Peer, RuntimeIndex, Uuid,
    };
}

/// The parts of [`Health`]: the counters and conditions of a GPU, a PCI function and a port.
pub mod health {
    pub use crate::model::{Acs, FabricRegistration, FunctionHealth, GpuHealth, PortHealth};
}

/// What a machine is, and where a technician finds each of its parts.
pub mod identity {
    pub use crate::model::{
        HostIdentity, ModuleId, Pod, PodKind, Position, RackPlace, Slot, SlotSource,
    };
}

/// What a [`Machine`] was read from, and how whole each input was.
pub mod input {
    pub use crate::machine::Host;
    pub use crate::model::{Import, ImportKind, Input, InputStatus};
}

/// The topology of KFD, AMD's compute driver, as its own files state it.
pub mod kfd {
    pub use crate::model::{KfdLink, KfdLinkKind, KfdNode, KfdNodeId, KfdNodeKind, Weight};
}

/// The parts of a [`Nic`]: its ports and their addresses, its kind and its purpose.
pub mod nic {
    pub use crate::model::{
        Gid, GidEntry, GidIndex, GidKind, Guid, Lid, LinkLayer, NicKind, NicPurpose, Port,
        PortState, RoceVersion,
    };
}

/// PCI functions, their ids, and the links and distances between them.
pub mod pci {
    pub use crate::model::{
        Bar, ClassCode, DeviceId, Function, Hop, IommuGroup, PciAddress, PciClass, PciId, PcieLink,
        Role, RootBus, VendorId,
    };
}

/// The parts of [`Processes`] and of a [`View`].
pub mod process {
    pub use crate::model::{Enclosure, GpuUser, Pid, ProcessEvidence, VariableOrigin};
}

/// The framework that a job runs, as [`Machine::software`] gives it.
pub mod software {
    pub use crate::model::{Framework, RocmVersion, Software, Toolkit};
}

/// The parts of [`Telemetry`]: clocks, power and throttling.
pub mod telemetry {
    pub use crate::model::{Clock, ComputeMode, GpuTelemetry, ThrottleKind, ThrottleReason};
}

/// Numbers that carry their unit.
pub mod units {
    pub use crate::model::{
        Bytes, Lanes, MegabitsPerSecond, MegabytesPerSecond, Megahertz, MegatransfersPerSecond,
        Millicelsius, Millicpus, Milliwatts, Percent, RevolutionsPerMinute, UnixTime,
    };
}

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct ReadmeExamples;

#[cfg(all(doctest, feature = "testing"))]
#[doc = include_str!("../docs/testing.md")]
struct TestingExamples;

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
//! A [`Machine`] is this machine or a snapshot of one. It yields five things, each read when it is
//! asked for:
//!
//! | | Holds | Goes into |
//! |---|---|---|
//! | [`Topology`] | GPUs, NICs, PCI functions, NUMA nodes | Everything |
//! | [`View`] | One process's cpuset, masks and access | [`plan`], [`target`] |
//! | [`Health`] | Config space and error counters | [`check`] |
//! | [`Telemetry`] | Clocks, power and throttling | |
//! | [`Processes`] | Who uses which GPU | |
//!
//! `None` means unknown, never zero or "fine"; [`Gpu::basis`] says why, or how a fact is known. A
//! bad file costs one field and gives a [`Warning`]. Only an input that cannot answer at all is an
//! [`Error`].
//!
//! # Features
//!
//! - With none, it reads live machines, directories, `.tree` files, dumps and [`Files`].
//! - `archive` adds tar and zip archives, and captures.
//! - `listings` adds `lspci`, hwloc and NCCL XML, ROCm's tools, kernel logs and bug reports.
//! - `binaries` adds the `binary` module, which reads the targets inside executables and wheels.
//! - `names` adds product names from `pci.ids`.
//! - `cli`, the default, adds the command and all of these.

#![forbid(unsafe_code)]
#![deny(missing_docs)]

#[macro_use]
mod model;

mod analysis;
#[cfg(feature = "binaries")]
pub mod binary;
mod catalog;
mod collect;
pub mod export;
#[cfg(fuzzing)]
#[doc(hidden)]
pub mod fuzzing;
mod join;
mod machine;
pub mod parse;
pub mod report;
#[cfg(feature = "archive")]
mod snapshot;
mod source;
mod wire;

pub use analysis::{Route, RuntimeDevice, RuntimeOrder, check, compare, nccl, plan, target};
pub use machine::Machine;
pub use model::{
    Arch, Bar, Basis, Bytes, ClassCode, Clock, CpuArch, CpuId, CpuSet, Detail, Device, DeviceId,
    DeviceMinor, Error, ErrorKind, Evidence, FabricLink, Field, Function, Gpu, GpuLabel, GpuState,
    GpuTelemetry, GpuUser, Health, HiveId, Hop, Import, ImportKind, Input, InputStatus, IommuGroup,
    KfdLink, KfdLinkKind, KfdNode, KfdNodeId, KfdNodeKind, Lanes, Link, LinkKind, LinkLayer,
    MegabitsPerSecond, MegabytesPerSecond, Megahertz, MegatransfersPerSecond, MigInstance,
    Millicelsius, Milliwatts, Nic, NicKind, NicPurpose, NumaId, NumaNode, Package, PackageId,
    ParseError, Partition, PartitionId, PciAddress, PciClass, PciId, PcieLink, Peer, Pid, Port,
    PortState, Processes, Role, RootBus, RuntimeIndex, Shortage, Telemetry, ThrottleKind,
    ThrottleReason, Topology, Unknown, Uuid, VariableOrigin, Vendor, VendorId, View, Warning,
    WarningKind, Weight,
};
#[cfg(feature = "archive")]
pub use snapshot::{CaptureOptions, Snapshot};
pub use source::Files;

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct ReadmeExamples;

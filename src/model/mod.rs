//! The types that every other layer shares. Nothing here does I/O, or imports another layer.
//!
//! An id, a unit or a keyword has one spelling, in text and in JSON. The keys of a struct are in
//! `wire`, and the methods that look a product up are in `catalog`.

#[macro_use]
mod macros;

mod address;
mod arch;
mod cpuset;
mod detail;
mod device;
mod device_node;
mod error;
mod fabric;
mod fact;
mod function_health;
mod gid;
mod gpu;
mod gpu_health;
mod gpu_parts;
mod health;
mod hop;
mod identity;
mod ids;
mod import;
mod input;
mod kfd;
mod layout;
pub(crate) mod limits;
mod link;
mod log;
mod nccl_log;
mod nic;
mod numa;
mod path_type;
mod pci;
mod port_health;
mod position;
mod process;
mod record;
mod remedy;
mod software;
mod surroundings;
mod telemetry;
mod text;
mod topology;
mod units;
mod view;
mod warning;

pub use address::{PciAddress, RootBus};
pub use arch::{Arch, ComputeCapability, CpuArch, CpuModel, CpuVendor};
pub use cpuset::CpuSet;
pub use detail::Detail;
pub use device::Device;
pub use device_node::{DeviceNode, DeviceNodeKind};
pub(crate) use error::Reason;
pub use error::{Error, ErrorKind, ParseError, Shortage};
pub use fabric::{FabricLink, Peer};
pub use fact::{Basis, Unknown};
pub use function_health::{Acs, ConfigSpace, FunctionHealth, Redirects};
pub use gid::{Gid, GidEntry, GidIndex, GidKind, Guid, Lid, RoceVersion};
pub use gpu::Gpu;
pub use gpu_health::{FabricRegistration, GpuHealth};
pub use gpu_parts::{Firmware, GpuState, MigInstance, Partition, Vendor};
pub use health::Health;
pub use hop::Hop;
pub use identity::HostIdentity;
pub use ids::{
    ClassCode, CpuId, DeviceId, DeviceMinor, GpuLabel, HiveId, IommuGroup, KfdNodeId, NumaId,
    PackageId, PartitionId, PciId, Pid, Uuid, VendorId,
};
pub use import::{Import, ImportKind};
pub use input::{Input, InputStatus};
pub use kfd::{KfdLink, KfdLinkKind, KfdNode, KfdNodeKind};
pub use link::{Link, LinkKind, PciClass};
pub use nccl_log::{
    Connection, ConnectionEnd, Library, Log, LoggedGpu, LoggedNic, LoggedPath, NetworkUse, Problem,
    ProblemKind, Setting, Transport,
};
pub use nic::{LinkLayer, Nic, NicKind, NicPurpose, Port, PortState};
pub use numa::{CoreKind, L3Domain, NumaNode, Package};
pub use path_type::PathType;
pub use pci::{Bar, Function, Role};
pub use port_health::PortHealth;
pub use position::{ModuleId, Pod, PodKind, Position, RackPlace, Slot, SlotSource};
pub use process::{GpuUser, ProcessEvidence, Processes};
pub use record::{Field, KernelModule};
pub use remedy::Remedy;
pub use software::{CudaVersion, Framework, RocmVersion, Software, Toolkit};
pub use surroundings::{Enclosure, Millicpus, Surroundings};
pub use telemetry::{Clock, ComputeMode, GpuTelemetry, Telemetry, ThrottleKind, ThrottleReason};
pub use text::Text;
pub use topology::Topology;
pub use units::{
    Bytes, Lanes, MegabitsPerSecond, MegabytesPerSecond, Megahertz, MegatransfersPerSecond,
    Millicelsius, Milliwatts, PcieLink, Percent, RevolutionsPerMinute, UnixTime, Weight,
};
pub use view::{VariableOrigin, View};
pub use warning::{Warning, WarningKind};

pub(crate) use address::PciPath;
pub(crate) use arch::Isa;
pub(crate) use fabric::Wiring;
pub(crate) use fact::{Fact, Reading, either};
pub(crate) use function_health::AerTotals;
pub(crate) use gpu_health::{Recovery, Sensors};
pub(crate) use health::{Owner, ToolFailure, ToolFailureCause, Unlisted};
pub(crate) use hop::{Seat, hops, outer_bridges, pci_class};
pub use ids::RuntimeIndex;
pub(crate) use ids::{KfdGpuId, hex};
pub(crate) use import::{FarEnd, StatedEnd, StatedPair, StatedPairs, StatedWire};
pub(crate) use kfd::find_kfd_node;
pub(crate) use layout::{Layout, LayoutSwitch};
pub(crate) use log::*;
pub(crate) use position::EmptySlot;
pub(crate) use record::{ByAddress, FunctionRecord, GpuRecord, Host, NicRecord, Records, gpu_at};
pub(crate) use surroundings::{
    Ceiling, DeviceAccess, DriverLibraries, DriverLibrary, GroupId, HostState, Interface,
    KernelRelease, LibraryKind, LockedMemory, Permission, SharedMemory, Verbs,
};
pub(crate) use text::join;
pub use text::wrapped;
pub(crate) use units::thousandths;
pub(crate) use view::{DeviceFiles, Variable};

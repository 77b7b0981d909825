//! The types that every other layer shares. Nothing here does I/O.

#[macro_use]
mod macros;

mod address;
mod arch;
pub(crate) mod catalog;
mod cpuset;
mod device;
mod error;
mod fact;
mod gpu;
mod health;
mod hop;
mod ids;
mod kfd;
pub(crate) mod limits;
mod link;
mod nic;
mod numa;
mod pci;
mod process;
mod telemetry;
mod text;
mod topology;
mod units;
mod view;
mod warning;
mod wire;

pub use address::{PciAddress, RootBus};
pub use arch::{Arch, CpuArch};
pub use cpuset::CpuSet;
pub use device::Device;
pub use error::{Error, ErrorKind, ParseError};
pub use fact::{Basis, Field, Unknown};
pub use gpu::{Gpu, GpuState, MigInstance, Partition, Vendor};
pub use health::Health;
pub use hop::Hop;
pub use ids::{
    ClassCode, CpuId, DeviceId, DeviceMinor, GpuLabel, HiveId, IommuGroup, KfdNodeId, NumaId,
    PackageId, PartitionId, Pid, Uuid, VendorId,
};
pub use link::{Link, LinkKind, PciClass};
pub use nic::{Nic, NicKind, Port, PortState};
pub use numa::{NumaNode, Package};
pub use pci::{Bar, Function, Role};
pub use process::{Evidence, GpuUser, Processes};
pub use telemetry::{Clock, GpuTelemetry, Telemetry};
pub use topology::{Detail, Topology};
pub use units::{
    Bytes, Lanes, MegabitsPerSecond, MegabytesPerSecond, Megahertz, MegatransfersPerSecond,
    Millicelsius, Milliwatts, PcieLink, Weight,
};
pub use view::View;
pub use warning::{Warning, WarningKind};
pub use wire::{Import, ImportKind};

pub(crate) use address::PciPath;
pub(crate) use arch::Isa;
pub(crate) use fact::{Fact, Provenance, Reading, first, inferred, observed};
pub(crate) use gpu::{GpuRecord, NvlinkStatus};
pub(crate) use health::{ConfigSpace, FunctionHealth};
pub(crate) use hop::{hops, outer_bridges};
pub(crate) use ids::{KfdGpuId, RuntimeIndex, hex};
pub(crate) use kfd::{KfdLink, KfdLinkKind, KfdNode, KfdNodeKind, find_kfd_node};
pub(crate) use nic::NicRecord;
pub(crate) use pci::{FunctionRecord, find_function};
pub(crate) use text::{Text, join};
pub(crate) use units::thousandths;
pub(crate) use view::is_gpu_variable;
pub(crate) use wire::{Host, ImportedCell, ImportedMatrix, Schema, Wire};

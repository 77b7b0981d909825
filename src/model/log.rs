//! What the kernel logged.

use super::PciAddress;

/// The faults in one or several kernel logs.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct KernelLog {
    pub events: Vec<KernelEvent>,
}

/// A fault in the kernel's log, with all of its repeats.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct KernelEvent {
    pub address: PciAddress,
    pub kind: EventKind,
    /// The log goes on to a later boot, or to a later load of the driver.
    pub is_past: bool,
    pub count: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(not(feature = "listings"), allow(dead_code))]
pub(crate) enum EventKind {
    /// `is_fatal` is set where the line itself says which.
    Xid {
        number: u32,
        is_fatal: Option<bool>,
    },
    Sxid {
        number: u32,
        is_fatal: bool,
    },
    Aer(AerSeverity),
    FellOffBus,
    FailedToStart,
    NicFailure,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(not(feature = "listings"), allow(dead_code))]
pub(crate) enum AerSeverity {
    Correctable,
    NonFatal,
    Fatal,
}

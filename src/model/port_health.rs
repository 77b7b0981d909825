//! An RDMA port's error counters.

use std::collections::BTreeMap;

use super::Text;

/// The error counters of one RDMA port. They are narrow, and stick at their maximum. `None` is
/// unknown. [`Health::port`](crate::Health::port) gives it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PortHealth {
    pub(crate) nic: Text,
    pub(crate) port: u32,
    pub(crate) counters: BTreeMap<&'static str, u64>,
}

impl PortHealth {
    /// How often the link failed to recover, and went down.
    pub fn link_downs(&self) -> Option<u64> {
        self.counters.get("link_downed").copied()
    }

    /// How often the link recovered by training again.
    pub fn link_recoveries(&self) -> Option<u64> {
        self.counters.get("link_error_recovery").copied()
    }

    /// How often physical errors passed the port's threshold.
    pub fn link_integrity_errors(&self) -> Option<u64> {
        self.counters.get("local_link_integrity_errors").copied()
    }

    /// How often its buffer overran for too long.
    pub fn buffer_overruns(&self) -> Option<u64> {
        self.counters.get("excessive_buffer_overrun_errors").copied()
    }

    /// The minor errors on its lanes.
    pub fn symbol_errors(&self) -> Option<u64> {
        self.counters.get("symbol_error").copied()
    }

    /// The packets that arrived with an error.
    pub fn receive_errors(&self) -> Option<u64> {
        self.counters.get("port_rcv_errors").copied()
    }

    /// Each counter that is known, by the name of the kernel's file.
    pub fn counters(&self) -> impl Iterator<Item = (&'static str, u64)> {
        self.counters.iter().map(|(name, count)| (*name, *count))
    }
}

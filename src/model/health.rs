use std::collections::BTreeMap;

use super::{PciAddress, Reading, Warning};

/// Config space and error counters of each GPU, each NIC and the bridges above them.
///
/// It is the evidence for [`check`](crate::check::check).
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Health {
    pub(crate) functions: BTreeMap<PciAddress, FunctionHealth>,
    pub(crate) warnings: Vec<Warning>,
}

impl Health {
    /// The faults met while reading it.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct FunctionHealth {
    pub config: Reading<ConfigSpace>,
    /// AER totals since boot: correctable, non-fatal, fatal.
    pub aer: [Reading<u64>; 3],
    pub busy_percent: Option<u8>,
}

/// What config space says of a function.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct ConfigSpace {
    /// False where the header reads as all ones.
    pub responds: bool,
    /// Whether ACS sends peer traffic up to the root complex. Unknown after a short read.
    pub acs_redirects: Option<bool>,
}

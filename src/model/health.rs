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
    pub(crate) fn function(&self, address: PciAddress) -> Option<&FunctionHealth> {
        self.functions.get(&address)
    }

    /// The faults met while reading it.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct FunctionHealth {
    pub config: Reading<ConfigSpace>,
    pub aer: AerTotals,
    pub busy_percent: Option<u8>,
}

/// PCIe errors since boot.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct AerTotals {
    pub correctable: Option<u64>,
    pub non_fatal: Option<u64>,
    pub fatal: Option<u64>,
}

/// What config space says of a function.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct ConfigSpace {
    /// False where the header reads as all ones.
    pub responds: bool,
    /// Whether ACS sends peer traffic up to the root complex. Unknown after a short read.
    pub acs_redirects: Option<bool>,
    /// Whether it lets through the requests that a device has translated itself, with ATS.
    pub acs_passes_translated: bool,
}

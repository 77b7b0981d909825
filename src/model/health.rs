use std::collections::{BTreeMap, BTreeSet};

use super::{
    GpuLabel, Input, KernelLog, Milliwatts, PciAddress, PcieLink, Reading, Text, ThrottleReason,
    Warning,
};

/// Config space, error counters, throttling and logged faults: of each GPU, each NIC and the
/// bridges above them, from the files and from saved output.
///
/// It is the evidence for [`check`](crate::check::check).
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Health {
    pub(crate) functions: BTreeMap<PciAddress, FunctionHealth>,
    pub(crate) gpus: BTreeMap<GpuLabel, GpuHealth>,
    pub(crate) ports: Vec<PortErrors>,
    /// `None` where no kernel log was given.
    pub(crate) log: Option<KernelLog>,
    /// Why the vendor's tool could not ask the driver, in its own words.
    pub(crate) tool_failures: Vec<ToolFailure>,
    /// The GPUs that the vendor's tool left out of its list of all that it could reach.
    pub(crate) unlisted: BTreeMap<GpuLabel, Unlisted>,
    /// The vendor's tool has been asked all that it can be, whatever it answered.
    pub(crate) has_asked_tool: bool,
    /// The functions with a memory BAR that was given no address.
    pub(crate) unassigned_bars: BTreeSet<PciAddress>,
    pub(crate) inputs: Vec<Input>,
    /// The machine was opened from a dump, which holds its topology alone.
    pub(crate) is_of_dump: bool,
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
    /// Whether the IOMMU translates its addresses, rather than passing them through.
    pub is_translated: Option<bool>,
}

impl Default for FunctionHealth {
    fn default() -> Self {
        Self {
            config: Err(super::Unknown::NotCollected),
            aer: AerTotals::default(),
            busy_percent: None,
            is_translated: None,
        }
    }
}

/// What a GPU's driver says of its condition. Counts are since the driver loaded.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct GpuHealth {
    pub uncorrectable_errors: Option<u64>,
    /// Uncorrectable errors in data that no program has read yet.
    pub deferred_errors: Option<u64>,
    /// Memory faults that only a new card mends, in words.
    pub failed_repairs: Option<Vec<&'static str>>,
    /// Repairs of memory that wait for a reset, in words.
    pub pending_repairs: Option<Vec<&'static str>>,
    pub retired_pages: Option<u64>,
    pub remapped_rows: Option<u64>,
    pub recovery: Option<Recovery>,
    pub fabric: Option<FabricRegistration>,
    /// Errors of its fabric links that lost data or took a link down.
    pub link_failures: Option<u64>,
    /// Errors of its fabric links that were mended by sending again.
    pub link_retries: Option<u64>,
    pub throttle: Option<Vec<ThrottleReason>>,
    pub has_ecc_on: Option<bool>,
    pub busy_percent: Option<u8>,
    /// The cap that is in force.
    pub power_limit: Option<Milliwatts>,
    /// Its slot's link and the best that both ends allow, where only the driver states them.
    pub slot: Option<(PcieLink, PcieLink)>,
    pub sensors: Option<Sensors>,
    /// Its board has fabric links, and the tool listed its peers' and none of its own.
    pub omits_links: bool,
}

/// Whether the driver asks for a reset, a reboot or the like. Worse sorts last.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Recovery {
    NotNeeded,
    /// What to do, in the driver's words.
    Needed(Text),
}

/// Whether a GPU gives the values that a sound one always gives. Worse sorts last.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Sensors {
    Answering,
    /// The first line that has an error in place of its value.
    Failed(Text),
}

/// Why the vendor's tool does not list a GPU. Worse sorts last.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Unlisted {
    /// The process may not open it.
    Barred,
    /// The tool may have run in a job or a container.
    Unexplained,
    /// Nothing kept the tool from it.
    Unreached,
}

/// A run of the vendor's tool that failed or hung.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct ToolFailure {
    pub cause: ToolFailureCause,
    /// The GPU that it names, if any.
    pub address: Option<PciAddress>,
    /// What the tool printed.
    pub quote: Text,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ToolFailureCause {
    /// The user-space libraries are of another version than the kernel module.
    VersionMismatch,
    /// The kernel module is not loaded, or does not answer.
    NoDriver,
    /// The driver runs, and has started no GPU.
    NoDevices,
    /// The tool or its library is not installed.
    NotInstalled,
    /// This process may not open the GPUs, as in a container that has lost them.
    NoAccess,
    Hang,
    Other,
}

/// A GPU's standing with the fabric manager, in the driver's words.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct FabricRegistration {
    pub state: Text,
    pub status: Option<Text>,
    pub summary: Option<Text>,
    /// The rows of its health that say that traffic cannot pass.
    pub faults: Vec<Text>,
    /// Those that say that traffic is slowed or held up.
    pub impairments: Vec<Text>,
}

impl FabricRegistration {
    pub fn has_joined(&self) -> bool {
        &*self.state == "Completed" && self.status.as_deref().is_none_or(|word| word == "Success")
    }

    /// The summary, where that is a bad one.
    pub fn bad_summary(&self) -> Option<&str> {
        self.summary
            .as_deref()
            .filter(|words| words.contains("Unhealthy") || words.contains("Limited"))
    }

    pub fn is_sound(&self) -> bool {
        self.has_joined()
            && self.bad_summary().is_none()
            && self.faults.is_empty()
            && self.impairments.is_empty()
    }
}

/// The error counters of one RDMA port, by the kernel's names.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct PortErrors {
    pub nic: Text,
    pub port: u32,
    pub counters: BTreeMap<&'static str, u64>,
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
    /// Whether it was seen to have the ACS capability. One without it redirects nothing.
    pub has_acs: bool,
    /// Unknown after a short read.
    pub acs_redirects: Option<Redirects>,
    /// Whether it lets through the requests that a device has translated itself, with ATS.
    pub acs_passes_translated: bool,
}

/// The peer traffic that ACS sends up to the root complex.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Redirects {
    pub requests: bool,
    pub completions: bool,
}

impl Redirects {
    pub fn any(self) -> bool {
        self.requests || self.completions
    }
}

impl std::fmt::Display for Redirects {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match (self.requests, self.completions) {
            (true, true) => "requests and completions",
            (true, false) => "requests alone",
            (false, true) => "completions alone",
            (false, false) => "nothing",
        })
    }
}

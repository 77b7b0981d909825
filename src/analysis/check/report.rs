//! What the checks found, and what they could not look at.

use serde::Serialize;

use super::{CheckId, DeviceLabel, FaultKind, LoggedTime, Rules, Statement};
use crate::model::{Input, PciAddress, Position, Uuid};

keywords! {
    /// How much a finding matters. Worse sorts first.
    pub Severity {
        /// Jobs will fail.
        Error = "error",
        /// Jobs will be slow, or may fail.
        Warning = "warning",
        /// Often normal. It fails no check.
        Info = "info",
    }
}

keywords! {
    /// The result of all checks together.
    pub Outcome {
        /// Nothing that was checked is worse than [`Severity::Info`].
        Healthy = "healthy",
        /// There is a warning or an error.
        Faulty = "faulty",
        /// Nothing was found, and that proves nothing. [`Report::doubt`] says why.
        Inconclusive = "inconclusive",
    }
}

keywords! {
    /// Why finding nothing proves nothing.
    pub Doubt {
        /// A [required](super::Options::require) check could not run on every device.
        Required = "required",
        /// A read blocked, so its device was skipped.
        TimedOut = "timed-out",
        /// An input that could hold a fault was partial or unread.
        Input = "input",
        /// A device seems to be missing from a listing that may not be whole.
        Listing = "listing",
        /// There is no GPU.
        NoGpu = "no-gpu",
        /// The input does not show enough of the job's process for [`doctor`](crate::doctor).
        NoProcess = "no-process",
        /// No check passed.
        NothingPassed = "nothing-passed",
    }
}

keywords! {
    /// A side of a machine's health, which one or a few checks cover.
    pub Area {
        /// Uncorrectable errors in each GPU's memory.
        MemoryErrors = "memory-errors",
        /// The NVLinks or xGMI links between GPUs.
        Fabric = "fabric",
        /// The faults that the kernel logged.
        KernelLog = "kernel-log",
        /// Whether heat or power slows a GPU.
        Throttling = "throttling",
        /// Whether each GPU has a driver that offers it for compute.
        Drivers = "drivers",
        /// The width and speed of PCIe links.
        PcieLinks = "pcie-links",
        /// Whether PCI devices answer, and their error counts.
        PcieErrors = "pcie-errors",
        /// The state of RDMA ports.
        Ports = "ports",
    }
}

impl Area {
    /// Its name in a sentence.
    pub fn name(self) -> &'static str {
        match self {
            Self::MemoryErrors => "memory errors",
            Self::Fabric => "fabric",
            Self::KernelLog => "kernel log",
            Self::Throttling => "throttling",
            Self::Drivers => "drivers",
            Self::PcieLinks => "PCIe links",
            Self::PcieErrors => "PCIe errors",
            Self::Ports => "NIC ports",
        }
    }
}

/// What the checks found.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Report {
    /// The result of all checks together.
    pub outcome: Outcome,
    /// Why the outcome is inconclusive, where it is.
    pub doubt: Option<Doubt>,
    /// The reason for the outcome in one line. For a healthy one, it says what was covered.
    pub summary: String,
    /// The areas that were checked on every device.
    pub covered: Vec<Area>,
    /// The areas that this machine has, and that were not checked on every device.
    pub not_covered: Vec<Area>,
    /// Each input, and how much of it was understood.
    pub inputs: Vec<Input>,
    /// The set of checks that was in force.
    pub rules: Rules,
    /// What is wrong or notable, worst first.
    pub findings: Vec<Finding>,
    /// The checks that ran on every device that they apply to, and found nothing.
    pub passed: Vec<CheckId>,
    /// The checks that could not run, or not on every device.
    pub not_checked: Vec<NotChecked>,
}

impl Report {
    /// The warnings and errors, worst first.
    pub fn faults(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.severity != Severity::Info)
    }

    /// Whether every GPU's memory errors were checked, and its fabric if it may have one.
    pub fn covers_gpus(&self) -> bool {
        self.covered.contains(&Area::MemoryErrors) && !self.not_covered.contains(&Area::Fabric)
    }
}

/// One thing that a check found.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Finding {
    /// The check.
    pub id: CheckId,
    /// How much it matters.
    pub severity: Severity,
    /// The set that added the check.
    pub rules: Rules,
    /// The device; `None` for the machine as a whole.
    pub address: Option<PciAddress>,
    /// Where a technician finds that device, such as `module 3` or `slot 5`.
    #[cfg_attr(test, schemars(with = "Option<String>"))]
    pub position: Option<Position>,
    /// The serial number of its board.
    pub serial: Option<String>,
    /// The maker's part number of its board.
    pub part_number: Option<String>,
    /// Its UUID, if it is a GPU.
    pub uuid: Option<Uuid>,
    /// When the kernel last logged it, if it is a logged event.
    pub time: Option<LoggedTime>,
    /// The device and the evidence, in words.
    pub message: String,
    /// What to do, in words.
    pub remedy: String,
    /// The device's label; `None` for the machine as a whole.
    #[cfg_attr(test, schemars(with = "Option<String>"))]
    pub device: Option<DeviceLabel>,
    /// Which fault it is, where its check can find several.
    #[cfg_attr(test, schemars(with = "Option<String>"))]
    pub kind: Option<FaultKind>,
    /// Whether it is over: an event that was cured or is in the earlier capture, or a counter that
    /// has not grown.
    pub history: bool,
    #[serde(skip)]
    pub(super) statement: Statement,
}

impl Finding {
    /// The fault in a word or two, such as `Xid 79` or `link-width`.
    pub fn name(&self) -> String {
        match self.kind {
            Some(kind) if matches!(self.id, CheckId::KernelLog | CheckId::Baseline) => kind.name(),
            _ => self.id.to_string(),
        }
    }

    pub(in crate::analysis) fn new(
        id: CheckId,
        severity: Severity,
        rules: Rules,
        statement: Statement,
        remedy: String,
    ) -> Self {
        Self {
            id,
            severity,
            rules,
            address: statement.address,
            position: None,
            serial: None,
            part_number: None,
            uuid: None,
            time: statement.time(),
            message: statement.message(),
            remedy,
            device: statement.device.clone(),
            kind: statement.kind,
            history: statement.past.is_some(),
            statement,
        }
    }
}

/// A check that could not run, or not on every device.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct NotChecked {
    /// The check.
    pub id: CheckId,
    /// Why not, in words.
    pub reason: String,
    /// Whether it was [required](super::Options::require).
    pub required: bool,
    /// What would let it run, where that is in the user's hands.
    pub remedy: Option<String>,
}

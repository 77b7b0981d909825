//! A health check that is safe to gate jobs on. `docs/checks.md` describes each one.
//!
//! ```
//! use gputopo::{Machine, check};
//!
//! let machine = Machine::open("testdata/mi250.tree")?;
//! let topology = machine.topology()?;
//! let options = check::Options::default().expect_gpus(8);
//! let report = check::check(&topology, &machine.health(&topology)?, &options);
//! assert_eq!(report.outcome, check::Outcome::Healthy);
//! # Ok::<(), gputopo::Error>(())
//! ```

mod devices;
mod fabric;
mod links;
mod pcie;
mod subject;
mod tally;

use std::collections::BTreeSet;

use serde::Serialize;

use crate::model::{Health, PciAddress, Topology};
use subject::Subject;
use tally::Tally;

keywords! {
    /// The stable name of a check.
    pub CheckId {
        /// A PCIe link is narrower than both of its ends allow.
        LinkWidth = "link-width",
        /// A PCIe link is slower than both of its ends allow.
        LinkSpeed = "link-speed",
        /// A switch port sends peer traffic up to the CPU.
        AcsRedirect = "acs-redirect",
        /// A device has fallen off the bus.
        Unresponsive = "unresponsive",
        /// A GPU has no driver.
        NoDriver = "no-driver",
        /// A GPU's driver offers no compute device.
        NoCompute = "no-compute",
        /// An xGMI link is missing, or its ends disagree.
        XgmiLink = "xgmi-link",
        /// A GPU lacks some of its partitions.
        PartitionCount = "partition-count",
        /// A device's NUMA node is unknown.
        NumaUnknown = "numa-unknown",
        /// An RDMA port is not active.
        NicDown = "nic-down",
        /// PCIe errors were counted.
        AerErrors = "aer-errors",
        /// There are more or fewer GPUs than expected.
        GpuCount = "gpu-count",
        /// There are more or fewer NICs than expected.
        NicCount = "nic-count",
    }
}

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
        /// Nothing could be checked, a [required](Options::require) check could not be, or a read
        /// timed out.
        Inconclusive = "inconclusive",
    }
}

/// Which checks run, and how harshly.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Options {
    strict: bool,
    ignored: BTreeSet<CheckId>,
    required: BTreeSet<CheckId>,
    gpus: Option<usize>,
    nics: Option<usize>,
}

impl Options {
    /// Makes warnings of the findings that are often normal.
    #[must_use]
    pub fn strict(self, strict: bool) -> Self {
        Self { strict, ..self }
    }

    /// Drops a check.
    #[must_use]
    pub fn ignore(mut self, id: CheckId) -> Self {
        self.ignored.insert(id);
        self
    }

    /// Makes the outcome [`Inconclusive`](Outcome::Inconclusive) unless a check runs in full.
    #[must_use]
    pub fn require(mut self, id: CheckId) -> Self {
        self.required.insert(id);
        self
    }

    /// How many GPUs there should be. Nothing else can tell that a card has vanished.
    #[must_use]
    pub fn expect_gpus(self, count: usize) -> Self {
        Self { gpus: Some(count), ..self }
    }

    /// How many RDMA and Slingshot NICs there should be on PCI.
    #[must_use]
    pub fn expect_nics(self, count: usize) -> Self {
        Self { nics: Some(count), ..self }
    }
}

/// What the checks found.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Report {
    /// The result of all checks together.
    pub outcome: Outcome,
    /// What is wrong or notable, worst first.
    pub findings: Vec<Finding>,
    /// The checks that ran on every device that they apply to, and found nothing.
    pub passed: Vec<CheckId>,
    /// The checks that could not run, or not on every device.
    pub not_checked: Vec<NotChecked>,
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
    /// The device; `None` for the machine as a whole.
    pub address: Option<PciAddress>,
    /// The device and the evidence, in words.
    pub message: String,
    /// What to do, in words.
    pub remedy: String,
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
    /// Whether it was [required](Options::require).
    pub required: bool,
}

type Check = fn(&Subject<'_>, &mut Tally);

/// Each check, with what to say when nothing here is its subject.
const CHECKS: [(CheckId, Check, &str); 13] = [
    (CheckId::GpuCount, devices::gpu_count, "no expected count was given"),
    (CheckId::NicCount, devices::nic_count, "no expected count was given"),
    (CheckId::Unresponsive, pcie::unresponsive, "there is no GPU or NIC"),
    (CheckId::NoDriver, devices::no_driver, "there is no GPU"),
    (CheckId::NoCompute, devices::no_compute, "no GPU has a compute driver"),
    (CheckId::PartitionCount, fabric::partition_count, "no GPU is known to be partitionable"),
    (CheckId::XgmiLink, fabric::xgmi_link, "no two GPUs are known to share an xGMI hive"),
    (CheckId::LinkWidth, links::link_width, "there is no GPU or NIC in a slot"),
    (CheckId::LinkSpeed, links::link_speed, "there is no GPU or NIC in a slot"),
    (
        CheckId::AcsRedirect,
        pcie::acs_redirect,
        "no GPU is known to share a switch with a GPU or NIC",
    ),
    (CheckId::AerErrors, pcie::aer_errors, "there is no GPU or NIC"),
    (CheckId::NicDown, devices::nic_down, "there is no NIC"),
    (CheckId::NumaUnknown, devices::numa_unknown, "there is no GPU or NIC"),
];

/// Runs every check that is not ignored. What cannot be checked is listed, and never passes.
/// It needs [`Detail::Links`](crate::Detail::Links).
pub fn check(topology: &Topology, health: &Health, options: &Options) -> Report {
    let machine = Subject { topology, health, options };
    let mut report = Report {
        outcome: Outcome::Healthy,
        findings: Vec::new(),
        passed: Vec::new(),
        not_checked: Vec::new(),
    };
    let mut checked_any = false;
    for (id, run, without_subject) in CHECKS {
        let required = options.required.contains(&id);
        if options.ignored.contains(&id) {
            report.not_checked.extend(required.then(|| NotChecked {
                id,
                reason: "it is ignored too".into(),
                required,
            }));
            continue;
        }
        let mut tally = Tally::new(id, options.strict);
        run(&machine, &mut tally);
        checked_any |= tally.checked_any();
        match tally.shortfall(without_subject) {
            Some(reason) => report.not_checked.push(NotChecked { id, reason, required }),
            None if tally.findings.is_empty() => report.passed.push(id),
            None => {}
        }
        report.findings.extend(tally.findings);
    }
    // What blocked was not read, so the rest cannot vouch for the machine.
    let mut warnings = topology.warnings().iter().chain(health.warnings());
    let any_blocked = warnings.any(|warning| warning.kind() == crate::WarningKind::TimedOut);
    report.findings.sort_by_key(|finding| finding.severity);
    if report.findings.iter().any(|finding| finding.severity != Severity::Info) {
        report.outcome = Outcome::Faulty;
    } else if !checked_any || any_blocked || report.not_checked.iter().any(|check| check.required) {
        report.outcome = Outcome::Inconclusive;
    }
    report
}

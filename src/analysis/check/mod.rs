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

mod condition;
mod devices;
mod fabric;
mod interconnect;
mod kernel_log;
mod links;
mod options;
mod pcie;
mod peers;
mod ports;
mod subject;
mod tally;

use serde::Serialize;

pub use options::{Options, Rules};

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
        /// A GPU has fewer active NVLinks than its peers or its board.
        NvlinkDown = "nvlink-down",
        /// NVLink errors were counted.
        NvlinkErrors = "nvlink-errors",
        /// Some of a board's NVSwitches are gone.
        NvswitchCount = "nvswitch-count",
        /// A GPU has not registered with the fabric manager.
        FabricState = "fabric-state",
        /// A GPU is outside the hives that its like are in, or has uncorrectable xGMI errors.
        XgmiHive = "xgmi-hive",
        /// A GPU's memory has uncorrectable errors, or repairs that failed or wait.
        MemoryErrors = "memory-errors",
        /// The driver calls for a reset.
        NeedsReset = "needs-reset",
        /// Hardware, a power brake or heat slows a GPU.
        Throttled = "throttled",
        /// The kernel logged an Xid, SXid or AER event.
        KernelLog = "kernel-log",
        /// Jobs cannot get a GPU whose like are ready.
        GpuUnusable = "gpu-unusable",
        /// A port is slower than its like.
        NicRate = "nic-rate",
        /// A port has counted errors.
        NicErrors = "nic-errors",
        /// Fewer ports are active than expected.
        PortCount = "port-count",
        /// The IOMMU translates peer traffic on bare metal.
        Iommu = "iommu",
        /// A GPU's BAR is smaller than its peers'.
        BarSize = "bar-size",
        /// A firmware version is unlike its peers'.
        VersionMismatch = "version-mismatch",
        /// A healthy node of this model has something that this one lacks.
        Baseline = "baseline",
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

/// What the checks found.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Report {
    /// The result of all checks together.
    pub outcome: Outcome,
    /// The set of checks that was in force.
    pub rules: Rules,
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
    /// The set that added the check.
    pub rules: Rules,
    /// How much it matters once that set is in force.
    pub full_severity: Severity,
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
    /// What would let it run, where that is in the user's hands.
    pub remedy: Option<String>,
}

type Check = fn(&Subject<'_>, &mut Tally);

struct Row {
    id: CheckId,
    rules: Rules,
    run: Check,
    /// What to say when nothing here is its subject.
    without_subject: &'static str,
}

const fn first(id: CheckId, run: Check, without_subject: &'static str) -> Row {
    Row { id, rules: Rules::FIRST, run, without_subject }
}

const fn second(id: CheckId, run: Check, without_subject: &'static str) -> Row {
    Row { id, rules: Rules::SECOND, run, without_subject }
}

#[rustfmt::skip]
const CHECKS: [Row; 30] = [
    first(CheckId::GpuCount, devices::gpu_count, "no expected count was given"),
    first(CheckId::NicCount, devices::nic_count, "no expected count was given"),
    first(CheckId::Unresponsive, pcie::unresponsive, "there is no GPU or NIC"),
    first(CheckId::NoDriver, devices::no_driver, "there is no GPU"),
    first(CheckId::NoCompute, devices::no_compute, "no GPU has a compute driver"),
    first(CheckId::PartitionCount, fabric::partition_count, "no GPU is known to be partitionable"),
    first(CheckId::XgmiLink, fabric::xgmi_link, "no two GPUs are known to share an xGMI hive"),
    first(CheckId::LinkWidth, links::link_width, "there is no GPU or NIC in a slot"),
    first(CheckId::LinkSpeed, links::link_speed, "there is no GPU or NIC in a slot"),
    first(CheckId::AcsRedirect, pcie::acs_redirect, "no GPU is known to share a switch with a GPU or NIC"),
    first(CheckId::AerErrors, pcie::aer_errors, "there is no GPU or NIC"),
    first(CheckId::NicDown, devices::nic_down, "there is no NIC"),
    first(CheckId::NumaUnknown, devices::numa_unknown, "there is no GPU or NIC"),
    second(CheckId::Baseline, peers::baseline, "no baseline was given"),
    second(CheckId::GpuUnusable, peers::gpu_unusable, "no GPU is known to be ready"),
    second(CheckId::NeedsReset, condition::needs_reset, "there is no NVIDIA GPU"),
    second(CheckId::MemoryErrors, condition::memory_errors, "no GPU counts them"),
    second(CheckId::Throttled, condition::throttled, "there is no GPU"),
    second(CheckId::NvswitchCount, interconnect::nvswitch_count, "no NVSwitch is in view, or one cannot be identified"),
    second(CheckId::NvlinkDown, interconnect::nvlink_down, "no GPU is known to have NVLinks"),
    second(CheckId::NvlinkErrors, interconnect::nvlink_errors, "no GPU is known to have NVLinks"),
    second(CheckId::FabricState, interconnect::fabric_state, "no GPU is known to need a fabric manager"),
    second(CheckId::XgmiHive, interconnect::xgmi_hive, "no GPU is known to be in a hive"),
    second(CheckId::KernelLog, kernel_log::kernel_log, "there is no GPU"),
    second(CheckId::PortCount, ports::port_count, "no expected count was given"),
    second(CheckId::NicRate, ports::nic_rate, "no two active ports are alike"),
    second(CheckId::NicErrors, ports::nic_errors, "there is no RDMA port"),
    second(CheckId::BarSize, peers::bar_size, "no two GPUs are alike and show their BARs"),
    second(CheckId::VersionMismatch, peers::version_mismatch, "no two devices are alike and show their firmware"),
    second(CheckId::Iommu, pcie::iommu, "no GPU is known to be in an IOMMU group on bare metal"),
];

/// Runs every check that is not ignored. What cannot be checked is listed, and never passes.
/// It needs [`Detail::Links`](crate::Detail::Links).
pub fn check(topology: &Topology, health: &Health, options: &Options) -> Report {
    let machine = Subject { topology, health, options };
    let mut report = Report {
        outcome: Outcome::Healthy,
        rules: options.rules,
        findings: Vec::new(),
        passed: Vec::new(),
        not_checked: Vec::new(),
    };
    let mut checked_any = false;
    for Row { id, rules, run, without_subject } in CHECKS {
        let required = options.required.contains(&id);
        if options.ignored.contains(&id) {
            report.not_checked.extend(required.then(|| NotChecked {
                id,
                reason: "it is ignored too".into(),
                remedy: None,
                required,
            }));
            continue;
        }
        // No existing gate has the options that these two need.
        let in_force =
            rules <= options.rules || matches!(id, CheckId::Baseline | CheckId::PortCount);
        let mut tally = Tally::new(id, rules, in_force, options.strict);
        run(&machine, &mut tally);
        checked_any |= in_force && tally.checked_any();
        match tally.shortfall(without_subject) {
            Some(reason) => report.not_checked.push(NotChecked {
                id,
                reason,
                required,
                remedy: tally.remedy.map(String::from),
            }),
            None if tally.findings.is_empty() => report.passed.push(id),
            None => {}
        }
        report.findings.extend(tally.findings);
    }
    // What blocked was not read, so the rest cannot vouch for the machine.
    let mut warnings = topology.warnings().iter().chain(health.warnings());
    let any_blocked = warnings.any(|warning| warning.kind() == crate::WarningKind::TimedOut);
    report.findings.sort_by_key(|finding| (finding.severity, finding.full_severity));
    if report.findings.iter().any(|finding| finding.severity != Severity::Info) {
        report.outcome = Outcome::Faulty;
    } else if !checked_any || any_blocked || report.not_checked.iter().any(|check| check.required) {
        report.outcome = Outcome::Inconclusive;
    }
    report
}

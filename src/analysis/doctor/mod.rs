//! Will a job run here? It judges one process where it stands: in its container, under its
//! launcher, as its user. None of it is a reason to drain a node. `docs/doctor.md` has each rule.
//!
//! ```
//! use gputopo::check::Outcome;
//! use gputopo::{Machine, doctor};
//!
//! let machine = Machine::example("v100")?; // or Machine::live()
//! let topology = machine.topology()?;
//! let (health, view) = (machine.health(&topology)?, machine.view()?);
//! let options = doctor::Options::default().nodes(2);
//! let report = doctor::doctor(&topology, &health, &view, &machine.surroundings()?, &options);
//! for finding in report.faults() {
//!     println!("{}\n  {}", finding.message, finding.remedy);
//! }
//! // An example shows a machine, and no process.
//! assert_eq!(report.outcome, Outcome::Inconclusive);
//! # Ok::<(), gputopo::Error>(())
//! ```

mod build;
mod cpu_affinity;
mod cpu_quota;
mod device_files;
mod driver_library;
mod fabric_manager;
mod fix;
mod framework;
mod gfx_override;
mod gpu_access;
mod gpu_mask;
mod gpudirect;
mod imex_channel;
mod job;
mod link_disabled;
mod locked_memory;
mod log;
mod nic_choice;
mod nodes;
mod numa_balancing;
mod options;
mod p2p_route;
mod rdma_access;
mod roce;
mod setting;
mod shared_memory;
mod small_bar;
mod socket_interface;
mod verbs_library;
mod verdict;

#[cfg(feature = "binaries")]
pub(crate) use build::Program;
pub use log::review;
pub use options::Options;

use super::check::{self, CheckId, NotChecked, Report, Rules, Severity, Tally};
use crate::model::{Health, Surroundings, Topology, View};
use fix::Fix;
use job::Job;
use setting::Setting;

/// Why most rules cannot run on a listing, a bare tree or an earlier release's capture.
const NO_PROCESS: &str = "the input does not show it; run `doctor` or `capture` where the job runs";

/// A rule passes, skips or finds. One that does none of these does not apply, and is not listed.
type Rule = fn(&Job<'_>, &mut Tally);

struct Row {
    id: CheckId,
    run: Rule,
    /// Whether this job cannot be called OK while the rule is not checked.
    is_vital: fn(&Job<'_>) -> bool,
}

const fn rule(id: CheckId, run: Rule) -> Row {
    Row { id, run, is_vital: |_| false }
}

impl Row {
    const fn vital(self) -> Self {
        Self { is_vital: |_| true, ..self }
    }

    const fn vital_across_nodes(self) -> Self {
        Self { is_vital: |job| job.nodes > 1, ..self }
    }
}

/// Among findings of one severity, an earlier row's come first.
const RULES: &[Row] = &[
    // The build.
    rule(CheckId::Build, build::run),
    rule(CheckId::FrameworkGpu, framework::run),
    // Access.
    rule(CheckId::GpuAccess, gpu_access::run).vital(),
    rule(CheckId::RdmaAccess, rdma_access::run).vital_across_nodes(),
    rule(CheckId::ImexChannel, imex_channel::run),
    rule(CheckId::VerbsLibrary, verbs_library::run),
    // The driver.
    rule(CheckId::DriverLibrary, driver_library::run),
    rule(CheckId::FabricManager, fabric_manager::run),
    rule(CheckId::GpuDirect, gpudirect::run),
    // Limits.
    rule(CheckId::SharedMemory, shared_memory::run).vital(),
    rule(CheckId::LockedMemory, locked_memory::run).vital_across_nodes(),
    rule(CheckId::CpuQuota, cpu_quota::run),
    rule(CheckId::CpuAffinity, cpu_affinity::run),
    // Variables.
    rule(CheckId::GpuMask, gpu_mask::run),
    rule(CheckId::GfxOverride, gfx_override::run),
    rule(CheckId::LinkDisabled, link_disabled::run),
    rule(CheckId::NicChoice, nic_choice::run),
    rule(CheckId::SocketInterface, socket_interface::run),
    rule(CheckId::GidIndex, roce::gid_index),
    // The host.
    rule(CheckId::P2pRoute, p2p_route::run),
    rule(CheckId::SmallBar, small_bar::run),
    rule(CheckId::RoceGid, roce::routable_gid),
    rule(CheckId::RoceMtu, roce::mtu),
    rule(CheckId::NumaBalancing, numa_balancing::run),
];

/// The faults that [`check`](check::check) finds, and then this process's own, worst first. Each
/// remedy of the latter is a line to paste. It needs [`Detail::Links`](crate::Detail::Links).
///
/// # Panics
/// If `health` is [another topology's](Health::is_of).
#[track_caller]
pub fn doctor(
    topology: &Topology,
    health: &Health,
    view: &View,
    surroundings: &Surroundings,
    options: &Options,
) -> Report {
    let mut of_node = options.check.clone();
    of_node.required.retain(|id| RULES.iter().all(|row| row.id != *id));
    let mut report = check::check(topology, health, &of_node);
    report.findings.retain(|finding| finding.severity != Severity::Info);
    report.not_checked.retain(|check| check.required);
    report.passed.clear();

    let job = Job::new(topology, health, view, surroundings, options);
    // What did happen comes before what may.
    let mut findings = log::findings(options, true);
    let mut vital_gaps = Vec::new();
    for row in RULES {
        let id = row.id;
        let required = options.required().contains(&id);
        let mut tally = Tally::new(id, Rules::THIRD, options.check.strict);
        if !options.check.ignored.contains(&id) {
            (row.run)(&job, &mut tally);
        }
        if tally.skipped_any() && (row.is_vital)(&job) {
            vital_gaps.push(id);
        }
        match tally.shortfall("it is ignored, or does not apply to this job") {
            Some(reason) if tally.skipped_any() || required => {
                report.not_checked.push(NotChecked { id, reason, required, remedy: None });
            }
            None if tally.findings.is_empty() => report.passed.push(id),
            _ => {}
        }
        findings.extend(tally.findings);
    }
    report.passed.retain(|id| findings.iter().all(|finding| finding.id != *id));
    findings.sort_by_key(|finding| finding.severity);
    report.findings.extend(findings);
    verdict::conclude(report, &job, &vital_gaps)
}

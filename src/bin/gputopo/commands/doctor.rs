use std::num::NonZeroUsize;
use std::path::PathBuf;

use gputopo::doctor::{self, Options};
use gputopo::input::ImportKind;
use gputopo::{Detail, Machine, binary};

use super::{arch, check};
use crate::Failure;
use crate::output::Status;
use crate::session::Session;

#[derive(clap::Args)]
pub struct Args {
    /// A capture, a job's NCCL log or collect_env's report to judge, in place of this process
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// How many nodes the job has (default: what the launcher says, or 1)
    #[arg(long, value_name = "N")]
    nodes: Option<NonZeroUsize>,
    #[command(flatten)]
    build: arch::BuildFlags,
    #[command(flatten)]
    check: check::Flags,
    #[command(flatten)]
    layout: check::Layout,
}

impl Args {
    pub fn run(self, session: &mut Session) -> Result<Status, Failure> {
        session.add_files(self.files);
        let mut options = Options::default();
        if let Some(nodes) = self.nodes {
            options = options.nodes(nodes.get());
        }
        if let Some(build) = self.build.listed() {
            options = options.built_for(build);
        }
        for path in &self.build.binary {
            options = options.binary(binary::open(path)?);
        }
        let machine = session.machine()?;
        if let Some(software) = machine.software() {
            options = options.software(software);
        }
        let logs = machine.nccl_logs();
        let is_only_a_log = !logs.is_empty() && shows_only_a_job(machine);
        options = options.logs(logs);
        if is_only_a_log {
            let report = doctor::review(machine.inputs(), &options.check(self.check.of_any_node()));
            session.answer(&report, |report| self.layout.render(report))?;
            return Ok(report.outcome.into());
        }

        let topology = session.topology(Detail::Full)?;
        let options = options.check(self.check.options(session, &topology)?);
        let health = session.health(&topology)?;
        let view = session.view()?;
        let surroundings = session.machine()?.surroundings()?;
        let report = doctor::doctor(&topology, &health, &view, &surroundings, &options);
        session.answer(&report, |report| self.layout.render(report))?;
        Ok(report.outcome.into())
    }
}

/// A kernel's log beside the job's still has faults for `check` to find.
fn shows_only_a_job(machine: &Machine) -> bool {
    if machine.shows_more_than_a_job() {
        return false;
    }
    let Ok(topology) = machine.topology_with(Detail::Distances) else { return true };
    topology.imports().iter().all(|import| import.kind() == ImportKind::NcclLog)
}

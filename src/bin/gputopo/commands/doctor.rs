use std::num::NonZeroUsize;
use std::path::PathBuf;

use gputopo::Detail;
use gputopo::doctor::{self, Options};

use super::check;
use crate::Failure;
use crate::output::Status;
use crate::session::Session;

#[derive(clap::Args)]
pub struct Args {
    /// A capture or saved output to judge, in place of this process
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// How many nodes the job has (default: what the launcher says, or 1)
    #[arg(long, value_name = "N")]
    nodes: Option<NonZeroUsize>,
    #[command(flatten)]
    check: check::Flags,
}

impl Args {
    pub fn run(self, session: &mut Session) -> Result<Status, Failure> {
        session.add_files(self.files);
        let topology = session.topology(Detail::Full)?;
        let mut options = Options::default().check(self.check.options(session, &topology)?);
        if let Some(nodes) = self.nodes {
            options = options.nodes(nodes.get());
        }
        let health = session.machine()?.health(&topology)?;
        session.warn(health.warnings());
        let view = session.view()?;
        let surroundings = session.machine()?.surroundings()?;
        let report = doctor::doctor(&topology, &health, &view, &surroundings, &options);
        session.answer(&report, check::render)?;
        Ok(report.outcome.into())
    }
}

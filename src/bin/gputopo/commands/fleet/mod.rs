mod gather;
mod text;

use std::path::PathBuf;
use std::time::SystemTime;

use gputopo::Detail;
use gputopo::report::{Fleet, Standard, Survey};
use gputopo::units::UnixTime;

use crate::output::{self, Status};
use crate::session::Session;
use crate::{Failure, files};
use gather::Gatherer;

#[derive(clap::Args)]
pub struct Args {
    /// Snapshots, the output of several hosts, or folders that hold them at any depth
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Exit by health alone, so that a node which is only unlike its kind passes
    #[arg(long)]
    check: bool,
    /// An earlier folder of the same fleet: say what changed, and judge counters by their growth
    #[arg(long, value_name = "PATH")]
    since: Option<PathBuf>,
    /// Also write a page that shows every node; - is standard output
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Print CSV with a row for each GPU and NIC, in place of the verdict
    #[arg(long, conflicts_with_all = ["check", "since", "html"])]
    inventory: bool,
}

impl Args {
    pub fn run(self, session: &mut Session) -> Result<Status, Failure> {
        session.refuse_source()?;
        if self.inventory {
            session.refuse_json("--inventory writes CSV")?;
        }
        let page = self.html.map(|path| files::Page::new(path, session)).transpose()?;
        let gatherer = Gatherer::new(session, self.inventory);
        let mut survey = Survey::default();
        if let Some(earlier) = self.since {
            survey = Survey::since(gatherer.earlier(earlier)?);
        }
        let now = UnixTime::new(SystemTime::UNIX_EPOCH.elapsed()?.as_secs());
        let fleet = Fleet::of(gatherer.survey(&self.paths, survey.at(now))?);
        if self.inventory {
            return inventory(&fleet);
        }
        let standard = if self.check { Standard::Healthy } else { Standard::HealthyAndUniform };
        let status = fleet.outcome(standard).into();
        if let Some(page) = page {
            let reopen = |path: &_| gatherer.reopen(path).ok()?.topology_with(Detail::Full).ok();
            page.write(&fleet.html(standard, reopen), session)?;
            if page.is_standard_output() {
                return Ok(status);
            }
        }
        session.answer(&fleet, text::render)?;
        Ok(status)
    }
}

fn inventory(fleet: &Fleet) -> Result<Status, Failure> {
    output::write(|out| fleet.inventory().try_for_each(|rows| out.write_all(rows.as_bytes())))?;
    for node in &fleet.unreadable {
        output::warning(format_args!("{} is left out: {}", node.path, node.message));
    }
    Ok(match fleet.node_count() {
        0 => Status::CouldNotTell,
        _ if fleet.unreadable.is_empty() => Status::Answered,
        _ => Status::Findings,
    })
}

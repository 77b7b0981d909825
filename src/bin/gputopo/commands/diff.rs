use std::path::PathBuf;

use gputopo::report::Diff;

use crate::Failure;
use crate::output::Status;
use crate::session::Session;
use crate::text;

#[derive(clap::Args)]
pub struct Args {
    /// The earlier or healthy snapshot; - is standard input
    a: PathBuf,
    /// The other
    b: PathBuf,
    /// Compare driver, VBIOS and NIC firmware versions too
    #[arg(long)]
    versions: bool,
}

impl Args {
    pub fn run(self, session: &mut Session) -> Result<Status, Failure> {
        session.refuse_source()?;
        let (before, after) = (session.snapshot(&self.a)?, session.snapshot(&self.b)?);
        session.warn(before.warnings());
        session.warn(after.warnings());
        let mut diff = Diff::of(&before, &after);
        if self.versions {
            diff.differences.extend(gputopo::compare::diff_versions(&before, &after));
        }
        let equal = diff.differences.is_empty();
        session.answer(&diff, |diff| {
            if equal { "No differences.\n".into() } else { text::lines(&diff.differences) }
        })?;
        Ok(if equal { Status::Answered } else { Status::Findings })
    }
}

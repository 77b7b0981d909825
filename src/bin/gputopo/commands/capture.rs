use std::io::IsTerminal;
use std::path::PathBuf;

use gputopo::CaptureOptions;
use gputopo::report::Capture;

use crate::Failure;
use crate::files::{Readers, save};
use crate::output::Status;
use crate::session::{Session, is_dash};

#[derive(clap::Args)]
pub struct Args {
    /// The .tar.gz to write; - is standard output
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Replace host names, UUIDs, serials, GUIDs and process names
    #[arg(long)]
    redact: bool,
    /// Keep which process uses which GPU; command lines are never kept
    #[arg(long)]
    processes: bool,
    /// Replace FILE if it exists
    #[arg(long)]
    force: bool,
}

impl Args {
    pub fn run(self, session: &mut Session) -> Result<Status, Failure> {
        let named = |error: &dyn std::fmt::Display| format!("{}: {error}", self.output.display());
        match self.output.symlink_metadata() {
            _ if is_dash(&self.output) && std::io::stdout().is_terminal() => {
                return Err("standard output is a terminal; redirect it, or give -o FILE".into());
            }
            _ if is_dash(&self.output) => {
                session.refuse_json("standard output carries the archive")?
            }
            Ok(_) if !self.output.metadata().is_ok_and(|target| target.is_file()) => {
                return Err(named(&"it is no regular file; use -o - to write to a stream").into());
            }
            Ok(_) if !self.force => return Err(named(&"it exists; --force replaces it").into()),
            _ => {}
        }
        let options = CaptureOptions::default().redact(self.redact).processes(self.processes);
        let snapshot = session.machine()?.snapshot(options)?;
        session.warn(snapshot.warnings());
        let mut archive = Vec::new();
        snapshot.write(&mut archive)?;
        let readers = if snapshot.is_privileged() { Readers::Owner } else { Readers::ByUmask };
        if is_dash(&self.output) {
            if readers == Readers::Owner {
                restrict_standard_output();
            }
            return session.print_whole(&archive);
        }
        save(&archive, &self.output, self.force, readers).map_err(|error| named(&error))?;
        session.answer(&Capture::of(&self.output), |_| String::new())
    }
}

/// With `-o - > FILE`, the shell has already made the file.
fn restrict_standard_output() {
    #[cfg(unix)]
    {
        use rustix::fs::{FileType, Mode, fchmod, fstat};
        let out = std::io::stdout();
        if fstat(&out).is_ok_and(|stat| FileType::from_raw_mode(stat.st_mode).is_file()) {
            // Only its owner may change it, and the mode is then that person's choice.
            let _ = fchmod(&out, Mode::RUSR | Mode::WUSR);
        }
    }
}

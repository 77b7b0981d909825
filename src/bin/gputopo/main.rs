//! The `gputopo` command: arguments, tables and exit codes over the library.

#![forbid(unsafe_code)]

mod commands;
mod files;
mod grid;
mod output;
mod session;
mod smi_runner;
mod text;

use std::process::ExitCode;

use clap::{FromArgMatches, Parser};

use output::Status;
use session::{Globals, Session};

/// Shows how a machine's GPUs are wired, live or from a snapshot, with no vendor tools.
#[derive(Parser)]
#[command(
    version,
    after_help = "\
Exit status: 0 answered, or all well; 1 findings, differences or a build that will not run;
2 could not tell.

Examples:
  gputopo matrix
  gputopo doctor
  ssh node17 gputopo capture -o - > node17.tar.gz
  gputopo report node17.tar.gz

`gputopo COMMAND --help` has each command's options."
)]
struct Cli {
    #[command(subcommand)]
    command: Option<commands::Command>,
    #[command(flatten)]
    globals: Globals,
}

/// Why a command could not answer.
type Failure = Box<dyn std::error::Error>;

fn main() -> ExitCode {
    let matches = commands::manual::command().get_matches();
    let Cli { command, globals } =
        Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let mut session = Session::new(globals);
    let command = command.unwrap_or(commands::Command::List);
    // `check` has already weighed a timeout, and its exit code must agree with its first line.
    let weighs_timeouts =
        matches!(command, commands::Command::Check(_) | commands::Command::Report(_));
    let outcome = command.run(&mut session);
    let status = outcome.unwrap_or_else(|failure| {
        output::error(output::explained(&failure));
        Status::CouldNotTell
    });
    let blocked = session.timed_out();
    if blocked.is_empty() {
        return status.into();
    }
    output::error(format_args!("timed out reading {}", blocked.join(", ")));
    output::close();
    if weighs_timeouts && matches!(status, Status::Findings) {
        status.into()
    } else {
        Status::CouldNotTell.into()
    }
}

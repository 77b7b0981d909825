//! Standard output, standard error and the exit status.

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use anstyle::AnsiColor;
use gputopo::check::Outcome;
use gputopo::report::printable;
use gputopo::{Remedy, Warning};

/// Of warnings that are alike, this many are shown in full; and this many kinds in all.
const ALIKE: usize = 2;
const KINDS: usize = 20;

#[derive(Debug, Clone, Copy)]
pub enum Status {
    Answered = 0,
    Findings = 1,
    CouldNotTell = 2,
}

impl From<Outcome> for Status {
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Healthy => Self::Answered,
            Outcome::Faulty => Self::Findings,
            _ => Self::CouldNotTell,
        }
    }
}

impl From<Status> for ExitCode {
    fn from(status: Status) -> Self {
        Self::from(status as u8)
    }
}

/// Writes bytes as they are. A reader that has left, as `head` does, is no fault.
pub fn write(fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut out = io::BufWriter::new(io::stdout().lock());
    match fill(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

/// Writes text, in colour on a terminal only.
pub fn print(text: &str) -> io::Result<()> {
    let choice = anstream::AutoStream::choice(&io::stdout());
    write(|out| match choice {
        anstream::ColorChoice::Never => write!(out, "{}", anstream::adapter::strip_str(text)),
        _ => out.write_all(text.as_bytes()),
    })
}

fn report(colour: AnsiColor, word: &str, message: impl Display) {
    let style = colour.on_default().bold();
    // With standard error gone there is no one left to tell.
    let _ = writeln!(anstream::stderr(), "{style}{word}:{style:#} {}", printable(message));
}

pub fn error(message: impl Display) {
    report(AnsiColor::Red, "error", message);
}

pub fn warning(message: impl Display) {
    report(AnsiColor::Yellow, "warning", message);
}

/// The library names no flag, so the command adds its own.
fn hinted(message: impl Display, remedy: Option<Remedy>) -> String {
    let hint = match remedy {
        Some(Remedy::Import) => "use --with",
        Some(Remedy::ImportOrWake) => "use --with, or --wake",
        Some(Remedy::ImportIntoMachine) => "use --with for this, and --from for the machine",
        Some(Remedy::CaptureProcesses) => "`gputopo capture --processes` makes one",
        Some(Remedy::ChooseLinkLayer) => "--link-layer overrides",
        Some(Remedy::SplitHosts) => "give it to `gputopo fleet`, or keep one host's lines",
        _ => return message.to_string(),
    };
    format!("{message} ({hint})")
}

/// Why a command could not answer, with the flag that would help.
pub fn explained(failure: &crate::Failure) -> String {
    hinted(failure, failure.downcast_ref().and_then(gputopo::Error::remedy))
}

/// Warnings are alike when only their numbers and their directories differ.
pub fn warnings(warnings: &[Warning]) {
    let mut groups: Vec<(_, Vec<&Warning>)> = Vec::new();
    for warning in warnings {
        let words = warning
            .message()
            .split('"')
            .next()
            .unwrap_or_default()
            .replace(|c: char| c.is_ascii_hexdigit(), "");
        let key = (warning.kind(), warning.path().and_then(|path| path.rsplit('/').next()), words);
        match groups.iter().position(|(known, _)| *known == key) {
            Some(at) => groups[at].1.push(warning),
            None => groups.push((key, vec![warning])),
        }
    }
    for (_, alike) in groups.iter().take(KINDS) {
        let line = |own: &Warning| hinted(own, own.remedy());
        match alike.len() {
            ..=ALIKE => alike.iter().for_each(|own| warning(line(own))),
            count => warning(format_args!("{} (and {} more like it)", line(alike[0]), count - 1)),
        }
    }
    let rest: usize = groups.iter().skip(KINDS).map(|(_, alike)| alike.len()).sum();
    if rest > 0 {
        warning(format_args!("{rest} more; --json lists them all"));
    }
}

/// A thread that is stuck in the kernel can keep this process from ending, and with it the
/// `ssh` that waits for its output.
pub fn close() {
    #[cfg(unix)]
    if let Ok(null) = std::fs::File::options().write(true).open("/dev/null") {
        let _ = rustix::stdio::dup2_stdout(&null).and(rustix::stdio::dup2_stderr(&null));
    }
}

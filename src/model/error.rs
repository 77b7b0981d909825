use std::fmt::{self, Display};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Remedy, Text};

/// An input that cannot be opened, or a question that it cannot answer.
///
/// The message is one line and is safe to print. A fault in a single file is a
/// [`Warning`](crate::Warning) instead.
///
/// The message is whole: it repeats the [`path`](Self::path) and the
/// [`source`](std::error::Error::source), which are there for programs.
#[derive(Debug, Clone)]
pub struct Error {
    kind: ErrorKind,
    message: Text,
    path: Option<PathBuf>,
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
    shortage: Option<Shortage>,
    reason: Option<Reason>,
    remedy: Option<Remedy>,
}

/// Why an input was refused, where the crate acts on more than its [`ErrorKind`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reason {
    /// It is of a known kind that is not read, and the message says what to send instead.
    WrongFile,
    /// The same, of a kind that cannot show a fault.
    HarmlessFile,
    SeveralMachines,
    /// It is a log or a bug report, and is past their limit.
    LongLog,
}

/// Fewer GPUs are free than a job needs. The same request may succeed later, or elsewhere.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Shortage {
    /// How many it needs.
    pub needed: usize,
    /// How many it could have.
    pub usable: usize,
}

// The source is only ever read, so a panic cannot leave it half changed.
impl UnwindSafe for Error {}
impl RefUnwindSafe for Error {}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.source.as_deref()?)
    }
}

/// The cause of an [`Error`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A path could not be opened, read or written.
    Io,
    /// The input is in no format that this build reads.
    UnknownFormat,
    /// The input is cut off or corrupt.
    Damaged,
    /// The input was written by a later release, in a newer format.
    NewerFormat,
    /// The input is past a stated limit.
    Limit,
    /// The input holds no machine, or several.
    NoMachine,
    /// The input lacks the files that would answer the question.
    Incomplete,
    /// Saved vendor output is not from this machine.
    Mismatch,
    /// An argument names nothing, or asks for what cannot be done.
    InvalidArgument,
    /// Fewer GPUs are free than a job needs. [`Error::shortage`] has the counts.
    Shortage,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl AsRef<str>) -> Self {
        Self {
            kind,
            message: Text::new(message),
            path: None,
            source: None,
            shortage: None,
            reason: None,
            remedy: None,
        }
    }

    pub(crate) fn because(self, reason: Reason) -> Self {
        Self { reason: Some(reason), ..self }
    }

    pub(crate) fn is(&self, reason: Reason) -> bool {
        self.reason == Some(reason)
    }

    /// Whether nothing at all is known of what the input is.
    pub(crate) fn is_unrecognised(&self) -> bool {
        self.kind == ErrorKind::UnknownFormat
            && !self.is(Reason::WrongFile)
            && !self.is(Reason::HarmlessFile)
    }

    pub(crate) fn several_machines(message: impl AsRef<str>) -> Self {
        Self::new(ErrorKind::NoMachine, message).because(Reason::SeveralMachines)
    }

    /// Whether a folder or an archive holds no machine's tree, rather than several.
    pub(crate) fn finds_no_tree(&self) -> bool {
        self.kind == ErrorKind::NoMachine && !self.is(Reason::SeveralMachines)
    }

    pub(crate) fn damaged(error: ParseError) -> Self {
        Self::new(ErrorKind::Damaged, error.to_string()).caused_by(error)
    }

    pub(crate) fn incomplete(message: impl AsRef<str>) -> Self {
        Self::new(ErrorKind::Incomplete, message)
    }

    pub(crate) fn invalid(message: impl AsRef<str>) -> Self {
        Self::new(ErrorKind::InvalidArgument, message)
    }

    pub(crate) fn io(error: impl Into<std::io::Error>) -> Self {
        let error = error.into();
        Self::new(ErrorKind::Io, error.to_string()).caused_by(error)
    }

    pub(crate) fn caused_by(self, source: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self { source: Some(Arc::new(source)), ..self }
    }

    pub(crate) fn context(self, subject: impl Display) -> Self {
        Self { message: Text::new(format!("{subject}: {}", self.message)), ..self }
    }

    pub(crate) fn in_file(self, path: &Path) -> Self {
        Self { path: Some(path.into()), ..self.context(path.display()) }
    }

    pub(crate) fn too_few(needed: usize, usable: usize, message: String) -> Self {
        Self {
            shortage: Some(Shortage { needed, usable }),
            ..Self::new(ErrorKind::Shortage, message)
        }
    }

    pub(crate) fn remedied_by(self, remedy: Remedy) -> Self {
        Self { remedy: Some(remedy), ..self }
    }

    /// What the caller can do about it, where that is in its hands.
    pub fn remedy(&self) -> Option<Remedy> {
        self.remedy
    }

    /// The counts behind a [`Shortage`](ErrorKind::Shortage).
    pub fn shortage(&self) -> Option<Shortage> {
        self.shortage
    }

    /// The input at fault, where it was opened by path.
    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// What went wrong, for programs to match on.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

/// Text that is not in the expected format.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ParseError(Text);

impl Display for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for ParseError {}

impl ParseError {
    pub(crate) fn new(message: impl Display) -> Self {
        Self(Text::new(message.to_string()))
    }

    pub(crate) fn expected(what: &str, found: &str) -> Self {
        match found.trim() {
            "" => Self::new(format_args!("empty; expected {what}")),
            found => Self::new(format_args!("expected {what}, found \"{found:.40}\"")),
        }
    }
}

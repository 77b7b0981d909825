use std::fmt::Display;

use super::Text;

/// An input that cannot be opened, or a question that it cannot answer.
///
/// The message is one line and is safe to print. A fault in a single file is a
/// [`Warning`](crate::Warning) instead.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: Text,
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
    /// An argument names nothing, or asks for more than there is.
    InvalidArgument,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl AsRef<str>) -> Self {
        Self { kind, message: Text::new(message) }
    }

    pub(crate) fn incomplete(message: impl AsRef<str>) -> Self {
        Self::new(ErrorKind::Incomplete, message)
    }

    pub(crate) fn invalid(message: impl AsRef<str>) -> Self {
        Self::new(ErrorKind::InvalidArgument, message)
    }

    pub(crate) fn io(error: impl Into<std::io::Error>) -> Self {
        Self::new(ErrorKind::Io, error.into().to_string())
    }

    pub(crate) fn context(self, subject: impl Display) -> Self {
        Self::new(self.kind, format!("{subject}: {}", self.message))
    }

    /// What went wrong, for programs to match on.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

/// Text that is not in the expected format.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ParseError(Text);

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

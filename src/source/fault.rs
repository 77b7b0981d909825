//! Why a read failed.

use std::{fmt, io};

use serde::{Deserialize, Serialize};

use crate::model::{Unknown, WarningKind, limits};

/// The spellings are part of the snapshot format.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Cause {
    Absent,
    Denied,
    TimedOut,
    /// Another file of the same device timed out.
    Skipped,
    TooLarge,
    TooManyEntries,
    LinkDepth,
    NotAFile,
    NotAllowed,
    #[serde(other)]
    Unreadable,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Fault {
    pub cause: Cause,
    /// Linux's number for the error.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub errno: Option<i32>,
}

impl Fault {
    pub fn unknown(self) -> Unknown {
        match self.cause {
            Cause::Absent => Unknown::Absent,
            Cause::Denied => Unknown::Denied,
            Cause::TimedOut | Cause::Skipped => Unknown::TimedOut,
            _ => Unknown::Unreadable,
        }
    }

    pub fn warning_kind(self) -> Option<WarningKind> {
        match self.cause {
            Cause::Absent | Cause::Skipped => None,
            Cause::Denied => Some(WarningKind::Denied),
            Cause::TimedOut => Some(WarningKind::TimedOut),
            Cause::TooLarge | Cause::TooManyEntries | Cause::LinkDepth => Some(WarningKind::Limit),
            Cause::NotAFile | Cause::NotAllowed | Cause::Unreadable => {
                Some(WarningKind::Unreadable)
            }
        }
    }
}

impl From<Cause> for Fault {
    fn from(cause: Cause) -> Self {
        Self { cause, errno: None }
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        let cause = match error.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => return Cause::Absent.into(),
            io::ErrorKind::PermissionDenied => Cause::Denied,
            _ => Cause::Unreadable,
        };
        Self { cause, errno: error.raw_os_error().filter(|_| cfg!(target_os = "linux")) }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.cause {
            Cause::Absent => f.write_str("absent"),
            Cause::Denied => f.write_str("permission denied"),
            Cause::TimedOut | Cause::Skipped => {
                f.write_str("the read timed out, so its device was skipped")
            }
            Cause::TooLarge => limits::FILE_SIZE.fmt(f),
            Cause::TooManyEntries => limits::ENTRIES.fmt(f),
            Cause::LinkDepth => write!(f, "links loop, or are {}", limits::LINK_DEPTH),
            Cause::NotAFile => f.write_str("not a regular file"),
            Cause::NotAllowed => f.write_str("links to a file that is not on the allow-list"),
            Cause::Unreadable => f.write_str("the read failed"),
        }?;
        // The number, not its text: the text would be that of the system reading the snapshot.
        self.errno.map_or(Ok(()), |errno| write!(f, " (errno {errno})"))
    }
}

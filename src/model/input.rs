//! How much of each input was understood.

use std::fmt::Display;

use super::{Error, Reason, Text, Warning};

keywords! {
    /// How much of an [`Input`] was understood.
    pub InputStatus {
        /// All of it.
        Read = "read",
        /// Some of it: the rest is cut off, elided, wrapped or damaged.
        Partial = "partial",
        /// None of it.
        Unread = "unread",
    }
}

/// One file, folder member or machine that an answer draws on.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Input {
    pub(crate) path: Option<Text>,
    pub(crate) kind: Option<Text>,
    pub(crate) status: InputStatus,
    pub(crate) reason: Option<Text>,
    pub(crate) may_hide_faults: bool,
}

impl Input {
    pub(crate) fn read(kind: impl Display) -> Self {
        Self {
            path: None,
            kind: Some(Text::new(kind.to_string())),
            status: InputStatus::Read,
            reason: None,
            may_hide_faults: false,
        }
    }

    pub(crate) fn unread(reason: impl Display) -> Self {
        Self {
            path: None,
            kind: None,
            status: InputStatus::Unread,
            reason: Some(Text::new(reason.to_string())),
            may_hide_faults: true,
        }
    }

    pub(crate) fn refused(error: &Error) -> Self {
        Self { may_hide_faults: !error.is(Reason::HarmlessFile), ..Self::unread(error) }
    }

    pub(crate) fn of_kind(self, kind: impl Display) -> Self {
        Self { kind: Some(Text::new(kind.to_string())), ..self }
    }

    /// For what could not have shown a fault, whatever was lost of it.
    pub(crate) fn harmless(self) -> Self {
        Self { may_hide_faults: false, ..self }
    }

    pub(crate) fn is_incomplete(&self) -> bool {
        self.status != InputStatus::Read
    }

    /// The first reason stands.
    pub(crate) fn mark_partial(&mut self, reason: &str) {
        if self.status == InputStatus::Read {
            self.status = InputStatus::Partial;
            self.reason = Some(Text::new(reason));
        }
        self.may_hide_faults = true;
    }

    /// Names it as the file `name`, or as a member of the folder or archive of that name.
    pub(crate) fn place_in(&mut self, name: &str) {
        self.path = Some(Text::new(match &self.path {
            Some(member) => {
                format!("{}/{}", name.trim_end_matches('/'), member.trim_start_matches('/'))
            }
            None => name.to_owned(),
        }));
    }

    /// Its path can name a host or a customer, and so can the text that a parser's error quotes.
    #[cfg(feature = "archive")]
    pub(crate) fn redacted(self) -> Self {
        let reason = self.reason.filter(|_| self.status == InputStatus::Partial);
        Self { path: None, reason, ..self }
    }

    /// What the commands that do not judge health say of it.
    pub(crate) fn warning(&self) -> Option<Warning> {
        // A file of no known kind that hides nothing is litter, such as `.DS_Store`.
        if self.status == InputStatus::Read || self.kind.is_none() && !self.may_hide_faults {
            return None;
        }
        let subject = match &self.kind {
            Some(kind) => format!("the {kind} input"),
            None if self.path.is_some() => "the file".to_owned(),
            None => "one file".to_owned(),
        };
        let fate = if self.status == InputStatus::Partial {
            "is read only in part"
        } else {
            "is left out"
        };
        let warning = Warning::incomplete(match &self.reason {
            Some(reason) => format!("{subject} {fate}: {reason}"),
            None => format!("{subject} {fate}"),
        });
        Some(match &self.path {
            Some(path) => warning.at(path),
            None => warning,
        })
    }

    /// Where it came from; `None` for a stream with no name.
    pub fn path(&self) -> Option<&str> {
        self.path.as_deref()
    }

    /// What it holds, such as `kernel-log`; `None` where that is not known.
    pub fn kind(&self) -> Option<&str> {
        self.kind.as_deref()
    }

    /// How much of it was understood.
    pub fn status(&self) -> InputStatus {
        self.status
    }

    /// Why not all of it was, in words.
    pub fn reason(&self) -> Option<&str> {
        self.reason.as_deref()
    }

    /// Whether the part that was not understood could have shown a fault.
    pub fn may_hide_faults(&self) -> bool {
        self.may_hide_faults
    }
}

/// As `partial: dmesg.txt: a line of the log is cut off`.
impl Display for Input {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}: {}", self.status, self.path().or(self.kind()).unwrap_or("an input"))?;
        self.reason().map_or(Ok(()), |reason| write!(f, ": {reason}"))
    }
}

//! How much of each input was understood.

use serde::{Deserialize, Serialize};

use super::Text;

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
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Input {
    pub(crate) path: Option<Text>,
    pub(crate) kind: Option<Text>,
    pub(crate) status: InputStatus,
    pub(crate) reason: Option<Text>,
    pub(crate) may_hide_faults: bool,
}

impl Input {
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

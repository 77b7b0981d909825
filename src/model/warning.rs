use std::fmt;

use super::{PciAddress, Remedy, Text};

keywords! {
    /// What a [`Warning`] is about.
    pub WarningKind {
        /// Reading a file was not permitted.
        Denied = "denied",
        /// A file exists, and reading it failed.
        Unreadable = "unreadable",
        /// A file is empty or garbled.
        Malformed = "malformed",
        /// A read blocked, so its device was skipped.
        TimedOut = "timed-out",
        /// A file is past a stated limit.
        Limit = "limit",
        /// Two views of one device disagree.
        Disagreement = "disagreement",
        /// Part of the answer is missing.
        Incomplete = "incomplete",
        /// A plan had to settle for less than local, exclusive resources.
        Placement = "placement",
        /// A device computes, and is of a kind that gputopo does not describe.
        Unsupported = "unsupported",
    }
}

/// A fault that cost one field or one device, while everything else loaded.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Warning {
    pub(crate) kind: WarningKind,
    pub(crate) path: Option<Text>,
    pub(crate) device: Option<PciAddress>,
    pub(crate) message: Text,
    pub(crate) remedy: Option<Remedy>,
}

impl Warning {
    pub(crate) fn new(kind: WarningKind, message: impl fmt::Display) -> Self {
        Self {
            kind,
            path: None,
            device: None,
            message: Text::new(message.to_string()),
            remedy: None,
        }
    }

    pub(crate) fn incomplete(message: impl fmt::Display) -> Self {
        Self::new(WarningKind::Incomplete, message)
    }

    pub(crate) fn at(self, path: &str) -> Self {
        Self { path: Some(Text::new(path)), ..self }
    }

    pub(crate) fn about(self, device: impl Into<Option<PciAddress>>) -> Self {
        Self { device: device.into(), ..self }
    }

    pub(crate) fn remedied_by(self, remedy: Remedy) -> Self {
        Self { remedy: Some(remedy), ..self }
    }

    /// What the caller can do about it, where that is in its hands.
    pub fn remedy(&self) -> Option<Remedy> {
        self.remedy
    }

    /// The sort of fault.
    pub fn kind(&self) -> WarningKind {
        self.kind
    }

    /// The file at fault, as the machine itself names it.
    pub fn path(&self) -> Option<&str> {
        self.path.as_deref()
    }

    /// The device that it belongs to.
    pub fn device(&self) -> Option<PciAddress> {
        self.device
    }

    /// A sentence for people. Its wording can change in any release.
    pub fn message(&self) -> &str {
        &self.message
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.path, self.device) {
            (Some(path), _) => write!(f, "{path}: {}", self.message),
            (None, Some(device)) => write!(f, "{device}: {}", self.message),
            (None, None) => f.write_str(&self.message),
        }
    }
}

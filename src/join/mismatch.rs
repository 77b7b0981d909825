//! What becomes of an account that disagrees with the others.

use std::fmt::Display;

use crate::evidence::{Account, Bundle};
use crate::model::{Error, ErrorKind, Warning, WarningKind};

/// Why an account was not joined.
pub(super) enum Refusal {
    /// What it says is not so of this machine.
    Mismatch(String),
    Limit(Error),
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self::Limit(error)
    }
}

pub(super) fn mismatch(reason: impl Display) -> Refusal {
    Refusal::Mismatch(reason.to_string())
}

impl Refusal {
    pub fn into_error(self, account: &Account) -> Error {
        match self {
            Self::Limit(error) => error,
            Self::Mismatch(reason) => {
                let message = format!("{} is not of this machine: {reason}", account.name);
                Error::new(ErrorKind::Mismatch, message)
            }
        }
    }

    /// The parts of one report are of one machine, so where they disagree that costs only the
    /// part. Any other account that disagrees is another machine's.
    pub fn into_warning(
        self,
        account: &Account,
        is_part_of_report: bool,
    ) -> Result<Warning, Error> {
        match self {
            Self::Mismatch(reason) if is_part_of_report => {
                let message =
                    format!("{} disagrees with the rest of the report: {reason}", account.name);
                Ok(Warning::new(WarningKind::Disagreement, message))
            }
            refusal => Err(refusal.into_error(account)),
        }
    }
}

/// The source that first listed the machine's devices, and so says which machine this is.
#[derive(Debug, Clone, Copy)]
pub(super) struct Census {
    /// The bug report or sosreport that it came in.
    report: Option<Bundle>,
}

impl Census {
    pub const OF_DUMP: Self = Self { report: None };

    pub fn by(account: &Account) -> Self {
        Self { report: account.bundle }
    }
}

/// Whether `account` came in the same report as the census, or in a report that precedes any.
pub(super) fn shares_report(account: &Account, census: Option<Census>) -> bool {
    account.bundle.is_some() && census.is_none_or(|census| census.report == account.bundle)
}

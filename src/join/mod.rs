//! The one join: a pure function from [`Evidence`] to the model.
//!
//! It does no I/O, and does not know which format a record came from. `precedence` holds the table
//! that decides between sources, and `docs/model.md` states it.

mod fabric;
mod gpus;
mod identify;
mod locality;
mod matrix;
mod nics;
mod partitions;
mod pci;
mod precedence;
pub(crate) mod readings;
mod state;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashSet};

use crate::collect::{Account, Coverage, Evidence, Silence};
use crate::model::{Error, ErrorKind, PciAddress, Records, Topology, Warning};
use locality::Locality;

/// The model while it is being made.
#[derive(Default)]
struct Draft {
    records: Records,
    /// A source has shown every GPU, so one that it lacks belongs to another machine.
    gpus_settled: bool,
    /// The same for NICs.
    nics_settled: bool,
    localities: BTreeMap<PciAddress, Locality>,
}

impl Draft {
    fn warn(&mut self, warning: Warning) {
        self.records.warnings.push(warning);
    }
}

pub(crate) fn topology(evidence: Evidence) -> Result<Topology, Error> {
    let Evidence { dump, mut accounts } = evidence;
    let mut draft = Draft::default();
    if let Some(records) = dump {
        draft = Draft { records, gpus_settled: true, nics_settled: true, ..draft };
    }
    precedence::sort(&mut accounts);

    // First the devices that have addresses, since those fix the labels that numbers refer to.
    for account in &mut accounts {
        draft.records.warnings.append(&mut account.warnings);
        precedence::merge_host(&mut draft.records.host, std::mem::take(&mut account.host));
        pci::add(&mut draft, account);
        if account.coverage <= Coverage::Addressed {
            gpus::add_addressed(&mut draft, account)?;
        }
        nics::add(&mut draft, account)?;
    }
    gpus::add_unaddressed(&mut draft, &accounts)?;
    if draft.records.gpus.is_empty()
        && let Some(account) = accounts.first()
    {
        match &account.silence {
            Silence::Refusal(error)
                if !draft.gpus_settled || account.coverage == Coverage::Machine =>
            {
                return Err(error.clone());
            }
            Silence::Doubt(warning) => draft.warn(warning.clone()),
            _ => {}
        }
    }

    for account in &accounts {
        if account.coverage > Coverage::Machine {
            let labels = identify::gpus(&draft.records, account)?;
            if account.coverage > Coverage::Addressed {
                gpus::add_numbered(&mut draft, account, &labels)?;
            }
            gpus::check_promise(&mut draft, account, &labels);
            draft = matrix::add(draft, account, &labels)?;
        }
        draft.records.imports.extend(account.import.clone());
    }

    let mut records = draft.records;
    let mut seen = HashSet::new();
    records.warnings.retain(|warning| seen.insert(warning.clone()));
    fabric::derive(&mut records);
    Ok(Topology::from_records(records))
}

fn mismatch(account: &Account, reason: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Mismatch, format!("{} is not of this machine: {reason}", account.name))
}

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
use crate::model::{DeviceFiles, Error, ErrorKind, PciAddress, Records, Topology, Warning};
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
    device_files: DeviceFiles,
}

impl Draft {
    fn warn(&mut self, warning: Warning) {
        self.records.warnings.push(warning);
    }
}

pub(crate) fn topology(evidence: Evidence) -> Result<Topology, Error> {
    let Evidence { dump, mut accounts, device_files } = evidence;
    let mut draft = Draft { device_files, ..Draft::default() };
    if let Some(records) = dump {
        let shows_devices = !records.gpus.is_empty() || !records.functions.is_empty();
        draft =
            Draft { records, gpus_settled: shows_devices, nics_settled: shows_devices, ..draft };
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
        let unsupported = pci::unsupported_accelerators(&draft.records);
        draft.records.warnings.extend(unsupported);
        match &account.silence {
            Silence::Refusal(error) if !draft.gpus_settled => return Err(error.clone()),
            Silence::Doubt(warning) => draft.warn(warning.clone()),
            _ => {}
        }
    }
    state::mark_lost(&mut draft.records, &accounts);

    let numbering = identify::Numbering::new(&draft.records, &accounts, &draft.device_files);
    for account in &accounts {
        if account.coverage > Coverage::Machine {
            let labels = numbering.gpus(&draft.records, account)?;
            if account.coverage > Coverage::Addressed {
                gpus::add_numbered(&mut draft, account, &labels)?;
            }
            let visible = numbering.order(&draft.records, account).len();
            let is_only_listing =
                accounts.iter().filter(|other| other.coverage > Coverage::Machine).count() == 1;
            if is_only_listing
                || account.promise.as_ref().is_some_and(|promise| !promise.is_kept_by_names)
            {
                gpus::check_promise(&mut draft, account, &labels, visible);
            }
            draft = matrix::add(draft, account, &labels)?;
        }
        draft.records.imports.extend(account.import.clone());
    }

    let mut records = draft.records;
    fabric::derive(&mut records);
    let mut seen = HashSet::new();
    records.warnings.retain(|warning| seen.insert(warning.clone()));
    Ok(Topology::from_records(records))
}

fn mismatch(account: &Account, reason: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Mismatch, format!("{} is not of this machine: {reason}", account.name))
}

//! The one join: a pure function from [`Evidence`] to the model.
//!
//! It does no I/O, and does not know which format a record came from. `precedence` holds the table
//! that decides between sources, and `docs/model.md` states it.

mod fabric;
mod gaps;
mod gpus;
pub(crate) mod health;
mod identify;
mod locality;
mod log;
mod matrix;
mod nics;
mod numbered;
mod partitions;
mod pci;
mod precedence;
pub(crate) mod readings;
mod state;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashSet};

use crate::collect::{Account, Bundle, Coverage, Evidence, IfNoGpu};
use crate::model::{Basis, DeviceFiles, Error, ErrorKind, PciAddress, Records, Topology, Warning};
use locality::Locality;

/// The model while it is being made.
#[derive(Default)]
struct Draft {
    records: Records,
    /// A source has shown every GPU, so one that it lacks belongs to another machine.
    gpus_settled: bool,
    /// The same for NICs.
    nics_settled: bool,
    /// The same for PCI functions.
    functions_settled: bool,
    /// A listing of the whole bus has shown GPUs. A later one may know more of them, but not others.
    bus_listed: bool,
    /// The bundle of the first source that did any of these for GPUs or functions.
    settled_by: Option<Bundle>,
    localities: BTreeMap<PciAddress, Locality>,
    device_files: DeviceFiles,
}

impl Draft {
    fn warn(&mut self, warning: Warning) {
        self.records.warnings.push(warning);
    }

    fn is_settled(&self) -> bool {
        self.gpus_settled || self.functions_settled || self.bus_listed
    }

    /// Whether `account` is part of a bundle that no source outside it has to vouch for.
    fn rests_on_bundle_of(&self, account: &Account) -> bool {
        account.bundle.is_some() && (!self.is_settled() || self.settled_by == account.bundle)
    }

    /// Adds devices by their addresses. A bundle whose devices are not the machine's is another's.
    fn add_devices(
        &mut self,
        account: &mut Account,
        add: fn(&mut Self, &mut Account) -> Result<(), Error>,
    ) -> Result<(), Error> {
        if !self.is_settled() {
            self.settled_by = account.bundle;
        }
        let added = add(self, account);
        if self.rests_on_bundle_of(account) { self.tolerate(account, added) } else { added }
    }

    /// The parts of one report are of one machine, so where they disagree that costs only the part.
    fn tolerate(&mut self, account: &Account, outcome: Result<(), Error>) -> Result<(), Error> {
        match outcome {
            Err(error) if account.bundle.is_some() && error.kind() == ErrorKind::Mismatch => {
                let reason = error
                    .to_string()
                    .replace("is not of this machine", "disagrees with the rest of the report");
                self.warn(Warning::new(crate::WarningKind::Disagreement, reason));
                Ok(())
            }
            outcome => outcome,
        }
    }
}

pub(crate) fn topology(evidence: Evidence) -> Result<Topology, Error> {
    let Evidence { dump, mut accounts, device_files, nccl_layout } = evidence;
    // NCCL loads one topology file, so one that was given takes the place of the machine's own.
    let mut functions = accounts.iter().flat_map(|account| &account.functions);
    if functions.all(|function| function.record.layout.is_none()) {
        accounts.extend(nccl_layout);
    }
    let mut draft = Draft { device_files, ..Draft::default() };
    if let Some(records) = dump {
        let shows_devices = !records.gpus.is_empty() || !records.functions.is_empty();
        let functions_settled = !records.functions.is_empty();
        draft = Draft {
            records,
            gpus_settled: shows_devices,
            nics_settled: shows_devices,
            functions_settled,
            ..draft
        };
    }
    precedence::sort(&mut accounts);
    let is_all_imported = !draft.gpus_settled
        && !accounts.is_empty()
        && accounts.iter().all(|account| account.basis != Basis::Observed);

    for account in &mut accounts {
        draft.records.warnings.append(&mut account.warnings);
        precedence::merge_host(&mut draft.records.host, std::mem::take(&mut account.host));
    }
    for account in &mut accounts {
        draft.add_devices(account, pci::add)?;
    }
    // First the devices that have addresses, since those fix the labels that numbers refer to.
    for account in accounts.iter_mut().filter(|account| account.coverage <= Coverage::Addressed) {
        draft.add_devices(account, gpus::add_addressed)?;
    }
    numbered::add_gpus(&mut draft, &accounts)?;
    gpus::add_logged(&mut draft, &mut accounts)?;
    if is_all_imported && !draft.records.functions.is_empty() {
        gpus::complete(&mut draft, &Account::new(Basis::Imported, Coverage::Addressed, ""));
    }
    for account in &mut accounts {
        nics::add(&mut draft, account)?;
    }
    nics::add_capable_adapters(&mut draft)?;
    let unsupported = pci::unsupported_accelerators(&draft.records);
    draft.records.warnings.extend(unsupported);
    if draft.records.gpus.is_empty() {
        explain_silence(&mut draft, &accounts)?;
    }
    state::mark_lost(&mut draft.records, &accounts);
    pci::prefer_stated_layout(&mut draft.records);

    let numbering = identify::Numbering::new(&draft.records, &accounts, &draft.device_files);
    for account in &accounts {
        if account.basis != Basis::Observed && account.coverage != Coverage::Logged {
            let added = add_by_label(&mut draft, account, &accounts, &numbering);
            draft.tolerate(account, added)?;
        }
        draft.records.imports.extend(account.import.clone());
    }

    let mut records = draft.records;
    fabric::derive(&mut records);
    let mut seen = HashSet::new();
    records.warnings.retain(|warning| seen.insert(warning.clone()));
    let topology = Topology::from_records(records);
    Ok(if is_all_imported { gaps::note(topology) } else { topology })
}

fn explain_silence(draft: &mut Draft, accounts: &[Account]) -> Result<(), Error> {
    let proof = accounts.iter().find(|account| matches!(account.if_no_gpu, IfNoGpu::ThereIsNone));
    let Some(account) = proof.or(accounts.first()) else { return Ok(()) };
    match &account.if_no_gpu {
        IfNoGpu::Refuse(error) if !draft.gpus_settled => return Err(error.clone()),
        IfNoGpu::Warn(warning) => draft.warn(warning.clone()),
        _ => {}
    }
    Ok(())
}

/// Adds what saved output says once each of its GPUs has a label.
fn add_by_label(
    draft: &mut Draft,
    account: &Account,
    all: &[Account],
    numbering: &identify::Numbering,
) -> Result<(), Error> {
    let labels = numbering.gpus(&draft.records, account)?;
    if account.coverage > Coverage::Addressed {
        numbered::add_facts(draft, account, &labels)?;
    }
    let is_only_listing = all.iter().filter(|other| other.basis != Basis::Observed).count() == 1;
    if is_only_listing
        || account.expected_gpus.as_ref().is_some_and(|stated| !stated.only_names_them)
    {
        let visible = numbering.order(&draft.records, account).len();
        numbered::check_promise(draft, account, &labels, visible);
    }
    matrix::add(&mut draft.records, account, &labels)
}

fn mismatch(account: &Account, reason: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Mismatch, format!("{} is not of this machine: {reason}", account.name))
}

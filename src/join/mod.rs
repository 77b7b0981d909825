//! The one join: a pure function from [`Evidence`] to a topology and the saved readings of its GPUs.
//!
//! It does no I/O, and does not know which format a record came from. Each stage takes what the
//! earlier ones returned, and adds only to the list of warnings. `precedence` decides between the
//! sources of a fact, and `readings::latest` between those of a reading.

mod bus;
mod fabric;
mod gaps;
mod gpus;
mod identify;
mod job_log;
mod locality;
mod log;
mod mismatch;
mod nics;
mod numbered;
mod pairs;
mod partitions;
mod parts;
mod precedence;
mod readings;
mod situate;
mod slots;
mod state;
#[cfg(test)]
mod tests;
mod view;

use std::collections::HashSet;
use std::sync::Arc;

use crate::evidence::{Account, Coverage, Evidence, IfNoGpu};
use crate::model::{Basis, Error, Records, Topology, Warning};
use bus::Bus;
use gpus::GpuList;
use mismatch::Census;
pub(crate) use readings::SavedReadings;
use situate::Situated;
pub(crate) use view::with_saved_variables;

/// All that the evidence says of a machine.
#[derive(Debug, Clone)]
pub(crate) struct Joined {
    pub topology: Topology,
    pub readings: Arc<SavedReadings>,
}

pub(crate) fn join(evidence: Evidence) -> Result<Joined, Error> {
    let topology = topology(&evidence)?;
    let readings = SavedReadings::of(&topology, evidence.accounts, &evidence.device_files);
    Ok(Joined { topology, readings: Arc::new(readings) })
}

pub(crate) fn topology(evidence: &Evidence) -> Result<Topology, Error> {
    let evidence = &*numbered::without_unplaced_agents(job_log::weighed(evidence));
    let accounts = precedence::in_order(evidence);
    let files = &evidence.device_files;
    let Records {
        host,
        gpus,
        nics,
        functions,
        empty_slots,
        mut kfd_nodes,
        mut imports,
        stated_pairs,
        mut warnings,
    } = evidence.dump.clone().unwrap_or_default();
    // A dump is a topology that was joined before, so saved output adds no device to it.
    let dump = (!gpus.is_empty() || !functions.is_empty()).then_some(Census::OF_DUMP);
    let own_files = accounts.iter().copied().find(|account| account.basis == Basis::Observed);
    let is_all_imported = dump.is_none() && own_files.is_none() && !accounts.is_empty();
    for account in &accounts {
        warnings.extend_from_slice(&account.warnings);
        kfd_nodes.extend_from_slice(&account.kfd_nodes);
        imports.extend(account.import.clone());
    }

    let host = precedence::host(host, &accounts);
    let bus = Bus::of(functions, dump, &accounts, &host, &mut warnings)?;
    let list = GpuList::of(gpus, dump, &accounts, &bus, &mut warnings)?;
    let lost = state::lost(&accounts, &bus);
    let (bus_is_whole, list_is_whole) = (bus.is_whole, list.is_whole());

    let saved_output = Account::new(Basis::Imported, Coverage::Addressed, "");
    let source =
        own_files.or((is_all_imported && !bus.functions.is_empty()).then_some(&saved_output));
    let Situated { host, functions, gpus } =
        Situated::of(host, bus, list.gpus, &kfd_nodes, source, &mut warnings);
    let gpus = state::with_lost(gpus, &lost);
    job_log::require_same_machine(&accounts, &gpus)?;

    let devices = nics::Devices { functions: &functions, gpus: &gpus, files, bus_is_whole };
    let nics = nics::list(nics, dump, &accounts, &devices)?;
    warnings.extend(bus::unsupported_accelerators(&functions));
    if gpus.is_empty() {
        warnings.extend(explain_no_gpu(&accounts, list_is_whole)?);
    }

    let known = numbered::Known { functions: &functions, nics: &nics, files, bus_is_whole };
    let numbered::Described { mut gpus, stated_pairs } =
        numbered::describe(gpus, stated_pairs, &accounts, &known, &mut warnings)?;
    if is_all_imported {
        gpus.iter_mut().for_each(|gpu| locality::add_cpus_of_node(gpu, &host));
    }

    let records = fabric::wired(Records {
        host,
        gpus,
        nics,
        functions,
        empty_slots,
        kfd_nodes,
        imports,
        stated_pairs,
        warnings,
    });
    let mut records = parts::identified(records, &accounts);
    let mut seen = HashSet::new();
    records.warnings.retain(|warning| seen.insert(warning.clone()));
    let topology = Topology::from_records(records);
    let note = if is_all_imported && topology.can_show_gpus() {
        gaps::note(&topology, &accounts)
    } else {
        None
    };
    Ok(note.into_iter().fold(topology, Topology::with_warning))
}

/// No GPU is an answer only where a source could have shown one.
fn explain_no_gpu(accounts: &[&Account], list_is_whole: bool) -> Result<Option<Warning>, Error> {
    if accounts.iter().any(|account| matches!(account.if_no_gpu, IfNoGpu::ThereIsNone)) {
        return Ok(None);
    }
    let mut meanings: Vec<_> = accounts.iter().map(|account| &account.if_no_gpu).collect();
    // An output that could have shown a GPU has more to say of why it does not.
    meanings.sort_by_key(|meaning| matches!(meaning, IfNoGpu::CannotShow(_)));
    match meanings.first() {
        Some(IfNoGpu::Refuse(error)) if !list_is_whole => Err(error.clone()),
        Some(IfNoGpu::Warn(warning) | IfNoGpu::CannotShow(warning)) => Ok(Some(warning.clone())),
        _ => Ok(None),
    }
}

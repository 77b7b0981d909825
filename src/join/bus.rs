//! The list of PCI functions.

use std::collections::BTreeMap;

use super::locality::Locality;
use super::mismatch::{Census, Refusal, mismatch, shares_report};
use super::precedence::merge_function;
use crate::catalog;
use crate::evidence::{Account, Coverage, FunctionReport};
use crate::model::{
    Basis, ByAddress, Error, FunctionRecord, Host, PciAddress, PcieLink, Role, Warning, WarningKind,
};

pub(super) struct Bus {
    /// In address order.
    pub functions: Vec<FunctionRecord>,
    pub localities: BTreeMap<PciAddress, Locality>,
    /// The kernel's own files listed them, so saved output adds none.
    pub is_whole: bool,
    /// Those files, or a listing of the whole bus that shows GPUs.
    pub census: Option<Census>,
}

impl Bus {
    /// `stored` holds the functions of a dump.
    pub fn of(
        stored: Vec<FunctionRecord>,
        dump: Option<Census>,
        accounts: &[&Account],
        host: &Host,
        warnings: &mut Vec<Warning>,
    ) -> Result<Self, Error> {
        let is_whole = !stored.is_empty();
        let mut bus =
            Self { functions: stored, localities: BTreeMap::new(), is_whole, census: dump };
        for account in accounts {
            match bus.require_same_machine(account) {
                Ok(()) => bus.add(account, host),
                Err(refusal) => {
                    warnings
                        .push(refusal.into_warning(account, shares_report(account, bus.census))?);
                }
            }
        }
        Ok(bus)
    }

    fn add(&mut self, account: &Account, host: &Host) {
        let mut added = Vec::new();
        for report in &account.functions {
            let address = report.record.address;
            if self.is_whole && self.functions.at(address).is_none() {
                continue;
            }
            let mut function = report.record.clone();
            function.placeholder_link = is_tunnel_end(report);
            if let Some(locality) = Locality::of(report, account.basis, host) {
                function.numa_node.offer(locality.node);
                self.localities.entry(address).or_default().merge(locality);
            }
            match self.functions.at_mut(address) {
                Some(known) => merge_function(known, function),
                None => added.push(function),
            }
        }
        if added.is_empty() {
            return;
        }
        self.is_whole = account.basis == Basis::Observed;
        if self.is_whole || account.coverage == Coverage::Machine && added.iter().any(is_gpu) {
            self.census.get_or_insert(Census::by(account));
        }
        // Where a paste repeats an address, its last word stands.
        added.reverse();
        added.append(&mut self.functions);
        added.sort_by_key(|function| function.address);
        added.dedup_by_key(|function| function.address);
        self.functions = added;
    }

    /// Judged by GPUs alone, since scans of any detail must agree.
    fn require_same_machine(&self, account: &Account) -> Result<(), Refusal> {
        let theirs: Vec<_> = gpus_of(account).collect();
        let is_layout = is_layout(account);
        let mut absent = Vec::new();
        for function in &theirs {
            match self.functions.at(function.address) {
                None => absent.push(function.address),
                Some(known) if are_other_devices(known, function, is_layout) => {
                    return Err(mismatch(format_args!(
                        "it has another device at {}",
                        function.address
                    )));
                }
                Some(_) => {}
            }
        }
        let mut ours: Vec<_> = self.functions.iter().filter(|function| is_gpu(function)).collect();
        ours.retain(|function| !is_shadowed(&self.functions, function.address));
        let is_listed =
            |address| account.functions.iter().any(|report| report.record.address == address);
        let unlisted = ours.iter().find(|function| !is_listed(function.address));
        // Of two listings, one may know more GPUs than the other, but not other ones.
        let are_at_odds = self.census.is_some() && unlisted.is_some() && !absent.is_empty();
        if !self.is_whole && !are_at_odds {
            return Ok(());
        }
        let is_for_larger_instance = is_layout
            && (unlisted.is_none() && !ours.is_empty() || absent.len() * 2 < theirs.len());
        if let Some(address) = absent.first()
            && !is_for_larger_instance
        {
            return Err(mismatch(format_args!("it has no GPU at {address}")));
        }
        match unlisted {
            Some(function) if account.coverage == Coverage::Machine => {
                Err(mismatch(format_args!("it lacks the GPU at {}", function.address)))
            }
            _ => Ok(()),
        }
    }

    /// Whether `address` is a GPU that a topology file has only for a larger instance.
    pub fn is_spare_in(&self, account: &Account, address: PciAddress) -> bool {
        self.functions.at(address).is_none() && is_layout(account)
    }
}

fn is_gpu(function: &FunctionRecord) -> bool {
    function.role == Some(Role::Gpu)
}

fn gpus_of(account: &Account) -> impl Iterator<Item = &FunctionRecord> {
    account.functions.iter().map(|report| &report.record).filter(|function| is_gpu(function))
}

/// A cloud vendor's topology file serves every size of an instance, and some state made-up device ids.
fn is_layout(account: &Account) -> bool {
    gpus_of(account).any(|function| function.layout.is_some())
}

fn are_other_devices(ours: &FunctionRecord, theirs: &FunctionRecord, is_layout: bool) -> bool {
    let vendors = ours.vendor_id.value().zip(theirs.vendor_id.value());
    let are_stated =
        !is_layout && [ours, theirs].iter().all(|own| own.device_id.basis() != Ok(Basis::Inferred));
    let ids = ours.id().zip(theirs.id()).filter(|_| are_stated);
    vendors.is_some_and(|(ours, theirs)| ours != theirs)
        || ids.is_some_and(|(ours, theirs)| ours != theirs)
}

/// USB4 fixes the link of a tunnel at 2.5 GT/s, whatever the tunnel carries.
fn is_tunnel_end(report: &FunctionReport) -> bool {
    let function = &report.record;
    let is_fixed = function.link.value().is_some_and(PcieLink::is_gen1)
        && function.max_link.value().is_none_or(PcieLink::is_gen1);
    is_fixed && (report.removable || function.id().is_some_and(catalog::is_tunnel_port))
}

/// So that a list of GPUs is never taken for all that a machine computes with.
pub(super) fn unsupported_accelerators(functions: &[FunctionRecord]) -> Vec<Warning> {
    let mut warnings = Vec::new();
    for function in functions.iter().filter(|own| own.role != Some(Role::Gpu)) {
        if let Some((what, id)) = catalog::unsupported_accelerator(function).zip(function.id()) {
            let message = format!("{what} [{id}] is here, and is not supported");
            warnings.push(Warning::new(WarningKind::Unsupported, message).about(function.address));
        }
    }
    warnings
}

/// A virtual function is no device of its own while its parent is in view.
pub(super) fn is_shadowed(functions: &[FunctionRecord], address: PciAddress) -> bool {
    let parent = functions.at(address).and_then(|function| function.physical_function.value());
    parent.is_some_and(|parent| parent != address && functions.at(parent).is_some())
}

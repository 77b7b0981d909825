//! The few files that matter only to NCCL's view of the PCI tree.

use std::collections::BTreeSet;

use super::Settings;
use super::pci::Pci;
use crate::model::{Detail, Fact, PciId, Role, Unknown};
use crate::{catalog, parse};

pub(super) fn read(pci: &mut Pci<'_>, settings: Settings) {
    let (mut nested_switches, mut stand_ins) = (BTreeSet::new(), BTreeSet::new());
    for function in pci.entries.iter().map(|entry| &entry.report.record) {
        if matches!(function.role, Some(Role::Gpu | Role::Network)) && function.bridges().len() >= 4
        {
            nested_switches.extend(function.bridges().rchunks_exact(2).map(|pair| pair[0]));
        }
        // NCCL takes a NIC's node from the first function of its bus.
        if function.role == Some(Role::Network) && function.address.device() != 0 {
            stand_ins.insert(function.address.first_of_bus());
        }
    }
    for address in nested_switches {
        let Some(entry) = pci.position(address).map(|position| &mut pci.entries[position]) else {
            continue;
        };
        entry.read_ids();
        if entry.report.record.id().is_some_and(catalog::is_merged_by_nccl) {
            let ids = entry
                .dir
                .value("subsystem_vendor")
                .ok()
                .zip(entry.dir.value("subsystem_device").ok());
            entry.report.record.subsystem =
                Fact::found(ids.map(|(vendor, device)| PciId { vendor, device }));
        }
    }
    for address in stand_ins {
        let Some(entry) = pci.position(address).map(|position| &mut pci.entries[position]) else {
            continue;
        };
        entry.report.numa_node = entry.dir.parse("numa_node", parse::pci::numa_node);
        if settings.detail >= Detail::Links
            && entry.report.record.max_link.is_unknown_for(Unknown::NotCollected)
        {
            entry.read_links(settings);
        }
    }
}

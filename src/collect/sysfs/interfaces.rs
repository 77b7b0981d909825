//! The names that the kernel gives PCI functions: network interfaces and NVMe controllers.

use std::collections::{BTreeMap, BTreeSet};

use super::nic::function_of;
use super::pci::Pci;
use crate::model::{Role, Text};
use crate::source::Reader;

/// Bonds and VLANs nest a few deep; the kernel stops at 8.
const STACK_DEPTH: usize = 8;

/// The interfaces that are directly on top of each interface.
type Uppers = BTreeMap<Text, Vec<Text>>;

/// The names in each function's own directory.
pub(super) fn name_adapters(pci: &mut Pci<'_>, detail: crate::Detail) {
    for entry in &mut pci.entries {
        let folder = match entry.report.record.role {
            Some(Role::Network) => "net",
            Some(Role::Nvme) if detail == crate::Detail::Full => "nvme",
            _ => continue,
        };
        let names = entry.dir.dir(folder).names().unwrap_or_default();
        entry.report.record.names = names.iter().map(|name| Text::name(name)).collect();
    }
}

/// The interfaces that are further down, and those that are stacked on others.
pub(super) fn add_from_class(reader: &Reader<'_>, pci: &mut Pci<'_>) {
    let class = reader.dir("/sys/class/net");
    let mut uppers = Uppers::new();
    for name in class.names().unwrap_or_default() {
        let dir = class.dir(&name);
        if let Some(function) = function_of(&dir).and_then(|address| pci.function_mut(address)) {
            // A virtio interface is a level further down. One on USB is not the controller's.
            if function.role == Some(Role::Network) {
                function.names.push(Text::name(&name));
            }
            continue;
        }
        let lowers = dir.entries(|entry| entry.strip_prefix("lower_").map(Text::name));
        for (lower, _) in lowers.unwrap_or_default() {
            uppers.entry(lower).or_default().push(Text::name(&name));
        }
    }

    for entry in &mut pci.entries {
        let function = &mut entry.report.record;
        function.names.sort();
        function.names.dedup();
        function.stacked_interfaces = stacked_on(&function.names, &uppers);
    }
}

fn stacked_on(names: &[Text], uppers: &Uppers) -> Vec<Text> {
    let mut stacked = BTreeSet::new();
    let mut level: Vec<&Text> = names.iter().collect();
    for _ in 0..STACK_DEPTH {
        for name in std::mem::take(&mut level) {
            for upper in uppers.get(name).into_iter().flatten() {
                if stacked.insert(upper) {
                    level.push(upper);
                }
            }
        }
    }
    stacked.into_iter().cloned().collect()
}

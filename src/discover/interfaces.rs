//! The names that the kernel gives PCI functions: network interfaces and NVMe controllers.

use std::collections::{BTreeMap, BTreeSet};

use super::nic::function_of;
use super::pci::Pci;
use crate::model::{Role, Text};
use crate::source::Reader;

/// Bonds and VLANs nest a few deep; the kernel stops at 8.
const STACK_DEPTH: usize = 8;

pub(super) fn name_functions(reader: &Reader<'_>, pci: &mut Pci<'_>) {
    for (function, dir) in pci.functions.iter_mut().zip(pci.dirs.values()) {
        let class = match function.role {
            Some(Role::Network) => "net",
            Some(Role::Nvme) => "nvme",
            _ => continue,
        };
        function.names =
            dir.dir(class).names().into_iter().flatten().map(|name| Text::name(&name)).collect();
    }

    let class = reader.dir("/sys/class/net");
    let mut uppers = BTreeMap::<Text, Vec<Text>>::new();
    for name in class.names().unwrap_or_default() {
        let (dir, name) = (class.dir(&name), Text::name(&name));
        match function_of(&dir).and_then(|address| pci.function_mut(address)) {
            // A virtio interface is a level further down. One on USB is not the controller's.
            Some(function) if function.role == Some(Role::Network) => function.names.push(name),
            Some(_) => {}
            None => {
                for (lower, _) in dir
                    .entries(|entry| entry.strip_prefix("lower_").map(Text::name))
                    .unwrap_or_default()
                {
                    uppers.entry(lower).or_default().push(name.clone());
                }
            }
        }
    }
    for function in &mut pci.functions {
        function.names.sort();
        function.names.dedup();
        let mut stacked = BTreeSet::new();
        let mut level: Vec<&Text> = function.names.iter().collect();
        for _ in 0..STACK_DEPTH {
            level = level
                .iter()
                .filter_map(|name| uppers.get(name))
                .flatten()
                .filter(|upper| stacked.insert(*upper))
                .collect();
        }
        function.stacked_interfaces = stacked.into_iter().cloned().collect();
    }
}

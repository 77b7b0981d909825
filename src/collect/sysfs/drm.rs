//! DRM nodes, from `/sys/class/drm`.

use std::collections::{BTreeMap, BTreeSet};

use super::pci::{Pci, uevent};
use crate::evidence::{DrmNode, DrmReport};
use crate::model::{PciAddress, Role};
use crate::source::{Dir, Reader, file_name};

pub(super) struct DrmDevice<'r> {
    pub dir: Dir<'r>,
    nodes: BTreeSet<DrmNode>,
}

/// Only PCI devices: the platform devices of MI300 partitions belong to a GPU through KFD alone.
pub(super) struct Drm<'r> {
    pub devices: BTreeMap<PciAddress, DrmDevice<'r>>,
}

/// Connectors, such as `card0-DP-1`, are no nodes.
fn node_named(name: &str) -> Option<DrmNode> {
    if let Some(minor) = name.strip_prefix("card") {
        return minor.parse().ok().map(DrmNode::Card);
    }
    name.strip_prefix("renderD")?.parse().ok().map(DrmNode::Render)
}

pub(super) fn list<'r>(reader: &'r Reader<'r>) -> Drm<'r> {
    let class = reader.dir("/sys/class/drm");
    let mut drm = Drm { devices: BTreeMap::new() };
    for (node, name) in class.entries(node_named).unwrap_or_default() {
        let dir = class.dir(&name).dir("device");
        let by_name = dir.path().ok().map(file_name).and_then(PciAddress::from_dir_name);
        if let Some(address) = by_name.or_else(|| uevent(&dir).address) {
            drm.add(address, &dir, node);
        }
    }
    drm
}

impl<'r> Drm<'r> {
    fn add(&mut self, address: PciAddress, dir: &Dir<'r>, node: DrmNode) {
        let new = || DrmDevice { dir: dir.clone(), nodes: BTreeSet::new() };
        self.devices.entry(address).or_insert_with(new).nodes.insert(node);
    }

    /// For captures that keep the PCI tree and leave out `/sys/class`.
    pub fn add_nodes_below(&mut self, pci: &Pci<'r>) {
        for entry in &pci.entries {
            let function = &entry.report.record;
            let has_both_nodes =
                self.devices.get(&function.address).is_some_and(|device| device.nodes.len() >= 2);
            if function.role != Some(Role::Gpu) || has_both_nodes {
                continue;
            }
            for (node, _) in entry.dir.dir("drm").entries(node_named).unwrap_or_default() {
                self.add(function.address, &entry.dir, node);
            }
        }
    }

    pub fn into_reports(self) -> Vec<DrmReport> {
        let mut reports = Vec::new();
        for (owner, device) in self.devices {
            reports.extend(device.nodes.into_iter().map(|node| DrmReport { node, owner }));
        }
        reports
    }
}

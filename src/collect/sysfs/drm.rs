//! DRM nodes, from `/sys/class/drm`.

use std::collections::{BTreeMap, BTreeSet};

use super::pci::{Pci, uevent};
use crate::evidence::DrmReport;
use crate::model::{DeviceNode, DeviceNodeKind, PciAddress, Role};
use crate::source::{Dir, Reader, file_name};

pub(super) struct DrmDevice<'r> {
    pub dir: Dir<'r>,
    nodes: BTreeSet<DeviceNode>,
}

pub(super) struct Drm<'r> {
    pub devices: BTreeMap<PciAddress, DrmDevice<'r>>,
    /// By path. Those of MI300 partitions belong to a GPU through KFD alone.
    platform_devices: BTreeMap<String, BTreeSet<DeviceNode>>,
}

/// Connectors, such as `card0-DP-1`, are no nodes.
fn node_named(name: &str) -> Option<DeviceNode> {
    format!("/dev/dri/{name}").parse().ok()
}

pub(super) fn list<'r>(reader: &'r Reader<'r>) -> Drm<'r> {
    let class = reader.dir("/sys/class/drm");
    let mut drm = Drm { devices: BTreeMap::new(), platform_devices: BTreeMap::new() };
    for (node, name) in class.entries(node_named).unwrap_or_default() {
        let dir = class.dir(&name).dir("device");
        let by_name = dir.path().ok().map(file_name).and_then(PciAddress::from_dir_name);
        if let Some(address) = by_name.or_else(|| uevent(&dir).address) {
            drm.add(address, &dir, node);
        } else if let Ok(path) = dir.path() {
            drm.platform_devices.entry(path.into()).or_default().insert(node);
        }
    }
    drm
}

impl<'r> Drm<'r> {
    fn add(&mut self, address: PciAddress, dir: &Dir<'r>, node: DeviceNode) {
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

    /// The card node of each render node whose device has just those two.
    pub fn cards(&self) -> BTreeMap<DeviceNode, DeviceNode> {
        let on_pci = self.devices.values().map(|device| &device.nodes);
        let mut cards = BTreeMap::new();
        for nodes in on_pci.chain(self.platform_devices.values()) {
            if let [card, render] = Vec::from_iter(nodes)[..]
                && card.kind() == DeviceNodeKind::Card
                && render.kind() == DeviceNodeKind::Render
            {
                cards.insert(*render, *card);
            }
        }
        cards
    }

    pub fn into_reports(self) -> Vec<DrmReport> {
        let mut reports = Vec::new();
        for (owner, device) in self.devices {
            reports.extend(device.nodes.into_iter().map(|node| DrmReport { node, owner }));
        }
        reports
    }
}

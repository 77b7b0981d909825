//! DRM nodes, from `/sys/class/drm`.

use std::collections::{BTreeMap, BTreeSet};

use super::pci::{Pci, uevent};
use crate::model::{DeviceMinor, PciAddress, Role};
use crate::source::{Dir, Reader};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum DrmNode {
    Card(DeviceMinor),
    Render(DeviceMinor),
}

impl DrmNode {
    /// Connectors, such as `card0-DP-1`, are no nodes.
    fn named(name: &str) -> Option<Self> {
        let minor = |prefix| name.strip_prefix(prefix)?.parse().ok();
        minor("card").map(Self::Card).or_else(|| minor("renderD").map(Self::Render))
    }

    pub fn path(self) -> String {
        match self {
            Self::Card(minor) => format!("/dev/dri/card{minor}"),
            Self::Render(minor) => format!("/dev/dri/renderD{minor}"),
        }
    }
}

pub(super) struct DrmDevice<'r> {
    pub dir: Dir<'r>,
    pub nodes: BTreeSet<DrmNode>,
}

/// Only PCI devices: the platform devices of MI300 partitions belong to a GPU through KFD alone.
pub(super) struct Drm<'r> {
    pub devices: BTreeMap<PciAddress, DrmDevice<'r>>,
    owners: BTreeMap<DrmNode, PciAddress>,
}

pub(super) fn read<'r>(reader: &'r Reader<'r>) -> Drm<'r> {
    let class = reader.dir("/sys/class/drm");
    let mut drm = Drm { devices: BTreeMap::new(), owners: BTreeMap::new() };
    for (node, name) in class.entries(DrmNode::named).unwrap_or_default() {
        let dir = class.dir(&name).dir("device");
        let own_name = dir.path().ok().map(crate::source::file_name);
        if let Some(address) =
            own_name.and_then(PciAddress::from_dir_name).or_else(|| uevent(&dir).address)
        {
            drm.add(address, &dir, node);
        }
    }
    drm
}

impl<'r> Drm<'r> {
    fn add(&mut self, address: PciAddress, dir: &Dir<'r>, node: DrmNode) {
        let device = self
            .devices
            .entry(address)
            .or_insert_with(|| DrmDevice { dir: dir.clone(), nodes: BTreeSet::new() });
        device.nodes.insert(node);
        self.owners.insert(node, address);
    }

    /// For captures that keep the PCI tree and leave out `/sys/class`.
    pub fn add_nodes_below(&mut self, pci: &Pci<'r>) {
        for (function, dir) in pci.functions.iter().zip(pci.dirs.values()) {
            if function.role == Some(Role::Gpu) && self.nodes(function.address).count() < 2 {
                for (node, _) in dir.dir("drm").entries(DrmNode::named).unwrap_or_default() {
                    self.add(function.address, dir, node);
                }
            }
        }
    }

    pub fn nodes(&self, address: PciAddress) -> impl Iterator<Item = DrmNode> {
        self.devices.get(&address).into_iter().flat_map(|device| device.nodes.iter().copied())
    }

    pub fn owner(&self, node: DrmNode) -> Option<PciAddress> {
        self.owners.get(&node).copied()
    }
}

//! RDMA devices and Slingshot NICs.

use std::collections::BTreeMap;

use super::Settings;
use super::pci::Pci;
use crate::model::{
    Detail, Error, NicKind, NicRecord, PciAddress, Port, Role, Text, Unknown, catalog, limits,
};
use crate::parse::{self, infiniband};
use crate::source::{Dir, Reader};

pub(super) struct RdmaDevice<'r> {
    name: String,
    dir: Dir<'r>,
    pub address: Option<PciAddress>,
}

/// The function behind a class device. A subfunction sits a level or two below it.
pub(super) fn function_of(dir: &Dir<'_>) -> Option<PciAddress> {
    dir.pci_address().or_else(|| dir.dir("device").pci_address())
}

pub(super) fn list_rdma<'r>(reader: &'r Reader<'r>) -> Result<Vec<RdmaDevice<'r>>, Error> {
    let devices = rdma_devices_in(&reader.dir("/sys/class/infiniband"));
    limits::NICS.check(devices.len()).map(|()| devices)
}

fn rdma_devices_in<'r>(parent: &Dir<'r>) -> Vec<RdmaDevice<'r>> {
    let device = |name: String| {
        let dir = parent.dir(&name);
        RdmaDevice { address: function_of(&dir), name, dir }
    };
    parent
        .names()
        .unwrap_or_default()
        .into_iter()
        .take(limits::NICS.max as usize + 1)
        .map(device)
        .collect()
}

pub(super) fn read<'r>(
    reader: &'r Reader<'r>,
    settings: Settings,
    pci: &Pci<'r>,
    mut rdma: Vec<RdmaDevice<'r>>,
) -> Result<Vec<NicRecord>, Error> {
    let adapters = || {
        pci.functions
            .iter()
            .zip(pci.dirs.values())
            .filter(|(function, _)| function.role == Some(Role::Network))
    };
    if rdma.is_empty() {
        // Some captures keep the PCI tree and leave out `/sys/class`.
        rdma = adapters().flat_map(|(_, dir)| rdma_devices_in(&dir.dir("infiniband"))).collect();
    }
    let record = |label: &str, address: Option<PciAddress>, kind| NicRecord {
        label: Text::name(label),
        address,
        kind,
        numa_node: address.and_then(|address| pci.function(address)?.numa_node),
        ports: None,
        device_node: None,
    };
    let mut verbs = verbs_nodes(reader);
    let mut nics = Vec::new();
    for device in rdma {
        let asleep = device.address.and_then(|address| pci.function(address)?.asleep);
        let skip = settings.detail < Detail::Links;
        let awake = settings.gate(&device.dir, asleep).unless(skip, Unknown::NotCollected);
        nics.push(NicRecord {
            ports: ports(&awake.dir("ports")),
            device_node: verbs.remove(&Text::name(&device.name)),
            ..record(&device.name, device.address, NicKind::Rdma)
        });
    }
    let cxi = reader.dir("/sys/class/cxi");
    let cxi: BTreeMap<_, _> = cxi
        .names()
        .into_iter()
        .flatten()
        .filter_map(|name| Some((function_of(&cxi.dir(&name))?, name)))
        .collect();
    for (function, dir) in adapters().filter(|(function, _)| function.is(catalog::is_slingshot)) {
        let below = |class| dir.dir(class).names().ok()?.into_iter().next();
        let name =
            cxi.get(&function.address).cloned().or_else(|| below("cxi")).or_else(|| below("net"));
        nics.push(record(
            &name.unwrap_or_else(|| function.address.to_string()),
            Some(function.address),
            NicKind::Slingshot,
        ));
    }
    nics.retain(|nic| !nic.address.is_some_and(|address| pci.is_shadowed(address)));
    nics.sort_by_key(|nic| {
        (nic.address.is_none(), nic.address, nic.label.len(), nic.label.clone())
    });
    limits::NICS.check(nics.len()).map(|()| nics)
}

fn ports(dir: &Dir<'_>) -> Option<Vec<Port>> {
    let port = |(number, name): (u32, String)| {
        let dir = dir.dir(&name);
        Port {
            number,
            state: dir.parse("state", infiniband::state).ok().flatten(),
            physical_state: dir.parse("phys_state", infiniband::physical_state).ok(),
            // Some drivers answer EINVAL while the port is down, and some always.
            mbit_s: dir
                .expecting(&[Unknown::Unreadable])
                .parse("rate", infiniband::rate)
                .ok()
                .filter(|rate| rate.0 > 0),
            link_layer: dir
                .parse("link_layer", parse::word)
                .ok()
                .filter(|layer| &**layer != "Unknown"),
        }
    };
    Some(dir.numbered("").ok()?.into_iter().map(port).collect())
}

/// Each RDMA device's file under `/dev/infiniband`, by the device's name.
fn verbs_nodes(reader: &Reader<'_>) -> BTreeMap<Text, Text> {
    let class = reader.dir("/sys/class/infiniband_verbs");
    let node = |(_, name): (u32, String)| {
        Some((
            class.dir(&name).parse("ibdev", parse::word).ok()?,
            Text::new(format!("/dev/infiniband/{name}")),
        ))
    };
    class.numbered("uverbs").into_iter().flatten().filter_map(node).collect()
}

//! RDMA devices and Slingshot NICs.

use std::collections::BTreeMap;

use super::Settings;
use super::pci::{Pci, PciEntry};
use crate::catalog;
use crate::evidence::NicReport;
use crate::model::{
    Detail, Error, Fact, LinkLayer, NicKind, NicRecord, PciAddress, Port, Role, Text, Unknown,
    limits,
};
use crate::parse::{self, infiniband};
use crate::source::{Dir, Reader};

pub(super) struct RdmaDevice<'r> {
    name: Text,
    dir: Dir<'r>,
    pub address: Option<PciAddress>,
}

/// The function behind a class device. A subfunction sits a level or two below it.
pub(super) fn function_of(dir: &Dir<'_>) -> Option<PciAddress> {
    dir.pci_address().or_else(|| dir.dir("device").pci_address())
}

pub(super) fn list_rdma<'r>(reader: &'r Reader<'r>) -> Result<Vec<RdmaDevice<'r>>, Error> {
    rdma_devices_in(&reader.dir("/sys/class/infiniband"))
}

fn rdma_devices_in<'r>(parent: &Dir<'r>) -> Result<Vec<RdmaDevice<'r>>, Error> {
    let names = parent.names().unwrap_or_default();
    limits::NICS.check(names.len())?;
    let mut devices = Vec::new();
    for name in names {
        let dir = parent.dir(&name);
        devices.push(RdmaDevice { address: function_of(&dir), name: Text::name(&name), dir });
    }
    Ok(devices)
}

pub(super) fn read<'r>(
    reader: &'r Reader<'r>,
    settings: Settings,
    pci: &Pci<'r>,
    mut rdma: Vec<RdmaDevice<'r>>,
) -> Result<Vec<NicReport>, Error> {
    let adapters: Vec<_> = pci
        .entries
        .iter()
        .filter(|entry| entry.report.record.role == Some(Role::Network))
        .collect();
    if rdma.is_empty() {
        // Some captures keep the PCI tree and leave out `/sys/class`.
        for adapter in &adapters {
            rdma.extend(rdma_devices_in(&adapter.dir.dir("infiniband"))?);
        }
    }
    let mut verbs = verbs_nodes(reader);
    let mut nics = Vec::new();
    let has_managed_switches = pci
        .entries
        .iter()
        .any(|entry| entry.report.record.id().is_some_and(catalog::has_switch_management_adapter));
    let sub_devices: Vec<_> =
        rdma.iter().map(|device| is_sub_device(device, &rdma, &verbs)).collect();
    for (device, is_sub_device) in rdma.into_iter().zip(sub_devices) {
        let mut nic = NicRecord::new(device.name, device.address, NicKind::Rdma);
        nic.device_node = Fact::found(verbs.remove(&nic.label));
        // Drivers that have no such text fail the read.
        let identity = device.dir.expecting(&[Unknown::Unreadable]);
        let text = |name| identity.parse(name, parse::or_blank(parse::word)).ok().flatten();
        if has_managed_switches || settings.detail > Detail::Distances {
            nic.board_id = Fact::found(text("board_id"));
        }
        if settings.detail >= Detail::Links {
            nic.firmware = Fact::found(text("fw_ver"));
        }
        if settings.detail >= Detail::Identity {
            nic.guid =
                Fact::found(identity.parse("node_guid", infiniband::node_guid).ok().flatten());
        }
        if settings.detail > Detail::Distances {
            let asleep = device.address.and_then(|address| pci.is_asleep(address));
            let folder = settings.gate(&device.dir, asleep).dir("ports");
            nic.ports = Fact::found(ports(reader, settings, &folder));
        }
        nics.push(NicReport { record: nic, is_sub_device });
    }
    nics.extend(slingshot(reader, &adapters).into_iter().map(NicReport::from));
    Ok(nics)
}

/// The kernel gives a subnet-management sub-device no verbs node. Its exact type is only in netlink.
fn is_sub_device(
    device: &RdmaDevice<'_>,
    all: &[RdmaDevice<'_>],
    verbs: &BTreeMap<Text, Text>,
) -> bool {
    if device.address.is_none() || verbs.contains_key(&device.name) {
        return false;
    }
    let mut siblings =
        all.iter().filter(|other| other.address == device.address && other.name != device.name);
    siblings.any(|sibling| {
        verbs.contains_key(&sibling.name)
            || device.name.starts_with("smi") && !sibling.name.starts_with("smi")
    })
}

fn slingshot(reader: &Reader<'_>, adapters: &[&PciEntry<'_>]) -> Vec<NicRecord> {
    let class = reader.dir("/sys/class/cxi");
    let mut names = BTreeMap::new();
    for name in class.names().unwrap_or_default() {
        if let Some(address) = function_of(&class.dir(&name)) {
            names.insert(address, name);
        }
    }
    let mut nics = Vec::new();
    for adapter in adapters {
        let function = &adapter.report.record;
        if !function.id().is_some_and(catalog::is_slingshot) {
            continue;
        }
        let first_in = |folder| adapter.dir.dir(folder).names().ok()?.into_iter().next();
        let name =
            names.remove(&function.address).or_else(|| first_in("cxi")).or_else(|| first_in("net"));
        let name = name.unwrap_or_else(|| function.address.to_string());
        nics.push(NicRecord::new(Text::name(&name), Some(function.address), NicKind::Slingshot));
    }
    nics
}

fn ports(reader: &Reader<'_>, settings: Settings, folder: &Dir<'_>) -> Option<Vec<Port>> {
    let mut ports = Vec::new();
    for (number, name) in folder.numbered("").ok()? {
        let dir = folder.dir(&name);
        let state = dir.parse("state", infiniband::state).ok().flatten();
        let physical_state = dir.parse("phys_state", infiniband::physical_state).ok();
        // Some drivers answer EINVAL while the port is down, and some always.
        let rate = dir.expecting(&[Unknown::Unreadable]).parse("rate", infiniband::rate).ok();
        let link_layer = dir.parse("link_layer", parse::word).ok();
        let mut port = Port {
            state,
            physical_state,
            mbit_s: rate.filter(|rate| rate.get() > 0),
            link_layer: link_layer.and_then(|name| LinkLayer::from_name(&name)),
            ..Port::new(number)
        };
        // A table of GIDs is some 256 files.
        if settings.detail == Detail::Full {
            super::gids::read(reader, &dir, &mut port);
        }
        ports.push(port);
    }
    Some(ports)
}

/// Each RDMA device's file under `/dev/infiniband`, by the device's name.
fn verbs_nodes(reader: &Reader<'_>) -> BTreeMap<Text, Text> {
    let class = reader.dir("/sys/class/infiniband_verbs");
    let mut nodes = BTreeMap::new();
    for (_, name) in class.numbered::<u32>("uverbs").unwrap_or_default() {
        if let Ok(device) = class.dir(&name).parse("ibdev", parse::word) {
            nodes.insert(device, Text::new(format!("/dev/infiniband/{name}")));
        }
    }
    nodes
}

//! The PCI tree, from `/sys/bus/pci/devices`.

use std::collections::BTreeSet;

use super::drm::Drm;
use super::numa::list_or_mask;
use super::{Settings, is_asleep};
use crate::catalog;
use crate::evidence::FunctionReport;
use crate::model::{
    Detail, Error, Fact, FunctionRecord, PciAddress, PciPath, PcieLink, Reading, Role, Text,
    Unknown, VendorId, WarningKind, either, limits,
};
use crate::parse::{self, config_space::config_space, pci::Uevent};
use crate::source::{Dir, Reader};

pub(super) struct Pci<'r> {
    /// In address order.
    pub entries: Vec<PciEntry<'r>>,
}

pub(super) struct PciEntry<'r> {
    pub report: FunctionReport,
    pub dir: Dir<'r>,
}

impl Pci<'_> {
    pub fn position(&self, address: PciAddress) -> Option<usize> {
        self.entries.binary_search_by_key(&address, |entry| entry.report.record.address).ok()
    }

    pub fn function_mut(&mut self, address: PciAddress) -> Option<&mut FunctionRecord> {
        let position = self.position(address)?;
        Some(&mut self.entries[position].report.record)
    }

    pub fn is_asleep(&self, address: PciAddress) -> Option<bool> {
        self.entries[self.position(address)?].report.record.asleep.value()
    }

    /// The GPUs whose registers read as all ones.
    pub fn off_the_bus(&self, reader: &Reader<'_>, settings: Settings) -> Vec<PciAddress> {
        let mut lost = Vec::new();
        for entry in &self.entries {
            let function = &entry.report.record;
            // A device that has only just been woken can still read as all ones.
            if function.role != Some(Role::Gpu) || function.asleep.value() == Some(true) {
                continue;
            }
            let dir = settings.gate(&entry.dir, function.asleep.value()).expecting(&[
                Unknown::Denied,
                Unknown::Malformed,
                Unknown::Unreadable,
            ]);
            let by_width = dir.parse("current_link_width", parse::pci::is_all_ones_width);
            // The width comes from config space too, and is far cheaper to get from a device.
            let wants_config = reader.is_in_memory() || by_width.is_err();
            let by_config = wants_config
                && dir.decode("config", config_space).is_ok_and(|config| !config.responds);
            if by_width == Ok(true) || by_config {
                lost.push(function.address);
            }
        }
        lost
    }

    pub fn into_reports(self) -> Vec<FunctionReport> {
        self.entries.into_iter().map(|entry| entry.report).collect()
    }
}

/// `named` holds the addresses that other views call a GPU or a NIC.
///
/// Most of a server's functions are parts of its CPUs, so below [`Detail::Full`] only the endpoints
/// that matter, and the bridges above them, are read beyond their class.
pub(super) fn read<'r>(
    reader: &'r Reader<'r>,
    settings: Settings,
    drm: &Drm<'r>,
    named: &BTreeSet<PciAddress>,
) -> Result<Pci<'r>, Error> {
    let mut entries = locate(reader)?;
    for (&address, device) in &drm.devices {
        if let Err(position) =
            entries.binary_search_by_key(&address, |entry| entry.report.record.address)
        {
            entries.insert(position, PciEntry::new(address, device.dir.clone()));
        }
    }

    let everything = settings.detail == Detail::Full;
    let mut above_endpoints = BTreeSet::new();
    let mut nic_slots = BTreeSet::new();
    let mut to_identify = BTreeSet::new();
    let mut others = Vec::new();
    for entry in &mut entries {
        let is_named = named.contains(&entry.report.record.address);
        if !everything && !is_named && !entry.may_be_endpoint() {
            others.push(entry);
            continue;
        }
        entry.read_endpoint(settings, is_named);
        let function = &entry.report.record;
        above_endpoints.extend(function.bridges().iter().copied());
        if function.role != Some(Role::Gpu) {
            nic_slots.extend(function.bridges().last().copied());
        }
        to_identify.extend(telling_bridges(function, is_named));
    }
    for entry in others {
        let address = entry.report.record.address;
        if to_identify.contains(&address) || entry.may_be_nvswitch() || entry.may_be_data_direct() {
            entry.read_ids();
        }
        entry.report.record.role = catalog::role(&entry.report.record);
        if settings.detail >= Detail::Links && above_endpoints.contains(&address)
            || settings.detail == Detail::Ranks && nic_slots.contains(&address)
        {
            entry.read_links(settings);
        }
    }
    let mut pci = Pci { entries };
    super::nccl::read(&mut pci, settings);
    Ok(pci)
}

/// The bridges whose ids say something of a GPU: its root port, which may be a hypervisor's, and
/// the last two, which may be inside its package.
fn telling_bridges(function: &FunctionRecord, is_named: bool) -> Vec<PciAddress> {
    let bridges = function.bridges();
    let is_display = function.role.is_none_or(|role| matches!(role, Role::Gpu | Role::Display));
    let is_nic = function.role == Some(Role::Network)
        && function.vendor_id.value().is_some_and(|id| id != VendorId::AMD);
    if !is_display && (!is_named || is_nic) {
        return Vec::new();
    }
    let may_have_switch = function.vendor_id.value() != Some(VendorId::NVIDIA);
    let last_two = bridges.iter().rev().take(if may_have_switch { 2 } else { 0 });
    bridges.first().into_iter().chain(last_two).copied().collect()
}

/// Each function, with its class. Those of one bus are side by side, so one link leads to them all.
fn locate<'r>(reader: &'r Reader<'r>) -> Result<Vec<PciEntry<'r>>, Error> {
    let devices = reader.dir("/sys/bus/pci/devices");
    let listed = devices.entries(PciAddress::from_dir_name).unwrap_or_default();
    limits::FUNCTIONS.check(listed.len())?;
    let mut last_bus: Option<(PciAddress, Dir<'r>)> = None;
    let mut entries = Vec::with_capacity(listed.len());
    for (address, name) in listed {
        if let Some((sibling, parent)) = &last_bus
            && sibling.shares_bus_with(address)
        {
            let dir = parent.dir(&name);
            if dir.exists() {
                entries.push(PciEntry::new(address, dir));
                continue;
            }
        }
        let dir = devices.dir(&name);
        if let Some(path) = path_of(address, &dir) {
            let parent = dir.dir("..");
            // Most functions are on a root bus, where one listing costs less than a lookup each.
            if path.bridges.is_empty() {
                parent.prefetch();
            }
            last_bus = Some((address, parent));
        }
        match dir.path() {
            Err(Unknown::Absent) => {
                devices.warn(WarningKind::Unreadable, &name, "the link leads nowhere")
            }
            Ok(path) if !limits::PCI_DEPTH.allows(path.matches('/').count()) => {
                devices.warn(WarningKind::Limit, &name, limits::PCI_DEPTH)
            }
            _ => {}
        }
        entries.push(PciEntry::new(address, dir));
    }
    Ok(entries)
}

fn path_of(address: PciAddress, dir: &Dir<'_>) -> Option<PciPath> {
    PciPath::new(dir.path().ok()?).filter(|path| path.address == address)
}

/// `uevent` repeats a function's identity, and is all that some captures keep.
pub(super) fn uevent(dir: &Dir<'_>) -> Uevent {
    dir.parse("uevent", |text| Ok(parse::pci::uevent(text))).unwrap_or_default()
}

fn or_uevent<T>(reading: Reading<T>, dir: &Dir<'_>, pick: fn(Uevent) -> Option<T>) -> Fact<T> {
    Fact::observed(reading.or_else(|reason| pick(uevent(dir)).ok_or(reason)))
}

impl<'r> PciEntry<'r> {
    fn new(address: PciAddress, dir: Dir<'r>) -> Self {
        let mut function = FunctionRecord::new(address, path_of(address, &dir));
        function.class = or_uevent(dir.value("class"), &dir, |event| event.class);
        Self { report: FunctionReport::new(function), dir }
    }

    /// A display, an accelerator or a NIC, as far as the class tells.
    fn may_be_endpoint(&self) -> bool {
        let class = self.report.record.class.value();
        class.is_none_or(|class| matches!(class.subclass(), 0x0200..=0x03ff | 0x0c06 | 0x1200))
    }

    fn may_be_nvswitch(&self) -> bool {
        self.report.record.class.value().is_some_and(|class| class.subclass() == 0x0680)
    }

    /// A DMA controller, or any system peripheral below a switch. A CPU's own are on a root bus.
    fn may_be_data_direct(&self) -> bool {
        let function = &self.report.record;
        let Some(class) = function.class.value() else { return false };
        class.subclass() == 0x0801 || class.subclass() >> 8 == 0x08 && function.bridges().len() >= 3
    }

    fn read_endpoint(&mut self, settings: Settings, is_named: bool) {
        self.dir.prefetch();
        self.read_ids();
        self.read_binding();
        self.report.record.role = catalog::role(&self.report.record);
        self.read_links(settings);
        self.read_locality(is_named);
        if settings.detail == Detail::Full
            || settings.detail >= Detail::Links && self.report.record.role == Some(Role::Gpu)
        {
            self.read_resources();
        }
    }

    pub fn read_ids(&mut self) {
        let (function, dir) = (&mut self.report.record, &self.dir);
        function.vendor_id = or_uevent(dir.value("vendor"), dir, |event| event.vendor);
        function.device_id = or_uevent(dir.value("device"), dir, |event| event.device);
    }

    fn read_binding(&mut self) {
        let (function, dir) = (&mut self.report.record, &self.dir);
        function.driver = match dir.link_name("driver") {
            // In a tree that keeps its links, a missing one means that no driver is bound.
            Err(Unknown::Absent) if function.path.is_some() => Fact::ABSENT,
            driver => or_uevent(driver.map(|name| Text::name(&name)), dir, |event| event.driver),
        };
        function.physical_function = Fact::found(
            dir.link_name("physfn").ok().and_then(|name| PciAddress::from_dir_name(&name)),
        );
    }

    pub fn read_links(&mut self, settings: Settings) {
        let function = &mut self.report.record;
        function.asleep = Fact::observed(is_asleep(&self.dir));
        // An adapter's fourth function may be one that manages NVSwitches, which its width tells.
        let is_telling = function.role == Some(Role::Network) && function.address.function() == 3;
        let wants_all = settings.detail >= Detail::Links || is_telling;
        let wants_slot = settings.detail == Detail::Ranks && function.role != Some(Role::Gpu);
        if !wants_all && !wants_slot {
            return;
        }
        let awake = settings.gate(&self.dir, function.asleep.value());
        function.link = link(&awake, "current_link_speed", "current_link_width");
        let is_gen1 = function.link.value().is_some_and(PcieLink::is_gen1);
        if wants_all || is_gen1 {
            function.max_link = link(&awake, "max_link_speed", "max_link_width");
        }
        if function.role == Some(Role::Bridge) && is_gen1 {
            // It may be the end of a tunnel.
            self.report.removable =
                self.dir.parse("removable", |text| Ok(text == "removable")) == Ok(true);
            self.read_ids();
        }
    }

    fn read_locality(&mut self, is_named: bool) {
        let report = &mut self.report;
        let may_be_gpu = match report.record.role {
            None | Some(Role::Gpu) => true,
            Some(Role::Network) => false,
            Some(_) => is_named,
        };
        report.numa_node = self.dir.parse("numa_node", parse::pci::numa_node);
        // Without `numa_node`, the local CPUs can still tell the node.
        if may_be_gpu || report.numa_node == Err(Unknown::Absent) {
            report.local_cpus = list_or_mask(&self.dir, "local_cpulist", "local_cpus");
        }
        if may_be_gpu {
            report.directory = self.dir.path().ok().map(Text::new);
        }
    }

    fn read_resources(&mut self) {
        let (function, dir) = (&mut self.report.record, &self.dir);
        let group = dir
            .link_name("iommu_group")
            .and_then(|name| name.parse().map_err(|error| dir.malformed("iommu_group", error)));
        function.iommu_group = Fact::observed(group);
        function.bars = Fact::observed(dir.parse("resource", parse::pci::bars));
        function.enabled_vfs = Fact::observed(dir.parse("sriov_numvfs", parse::integer));
        function.total_vfs = Fact::observed(dir.parse("sriov_totalvfs", parse::integer));
    }
}

/// A link is known as soon as one of its two parts is.
fn link(dir: &Dir<'_>, speed_file: &str, width_file: &str) -> Fact<PcieLink> {
    let speed = dir
        .parse(speed_file, parse::pci::link_speed)
        .and_then(|speed| speed.ok_or(Unknown::Absent));
    let width = dir
        .parse(width_file, parse::pci::link_width)
        .and_then(|width| width.ok_or(Unknown::Absent));
    let link = PcieLink { speed: speed.ok(), width: width.ok() };
    Fact::observed(either(speed.map(|_| link), width.map(|_| link)))
}

//! The PCI tree, from `/sys/bus/pci/devices`.

use std::collections::{BTreeMap, BTreeSet};

use super::Settings;
use super::drm::Drm;
use super::locality::{self, Locality};
use super::numa::Numa;
use crate::model::{
    Detail, Error, Field, FunctionRecord, PciAddress, PciPath, PcieLink, Reading, Role, Text,
    Unknown, VendorId, WarningKind, catalog, find_function, first, limits, observed,
};
use crate::parse::{self, pci::Uevent};
use crate::source::{Dir, Reader};

pub(super) struct Pci<'r> {
    /// Sorted by address.
    pub functions: Vec<FunctionRecord>,
    pub dirs: BTreeMap<PciAddress, Dir<'r>>,
    pub localities: BTreeMap<PciAddress, Locality>,
}

impl Pci<'_> {
    pub fn function(&self, address: PciAddress) -> Option<&FunctionRecord> {
        find_function(&self.functions, address)
    }

    pub fn function_mut(&mut self, address: PciAddress) -> Option<&mut FunctionRecord> {
        let at = self.functions.binary_search_by_key(&address, |function| function.address).ok()?;
        self.functions.get_mut(at)
    }

    /// The bridge at `address`, with its ids, which a scan of less detail reads only on demand.
    pub fn identified(&mut self, address: PciAddress) -> Option<&FunctionRecord> {
        let dir = self.dirs.get(&address)?.clone();
        let bridge = self.function_mut(address)?;
        if bridge.provenance.basis(Field::VendorId) == Err(Unknown::NotCollected) {
            read_ids(bridge, &dir);
        }
        Some(bridge)
    }

    /// A virtual function is no device of its own while its parent is in view.
    pub fn is_shadowed(&self, address: PciAddress) -> bool {
        let parent = self.function(address).and_then(|function| function.physical_function);
        parent.is_some_and(|parent| parent != address && self.function(parent).is_some())
    }
}

/// `named` holds the addresses that other views call a GPU or a NIC.
pub(super) fn read<'r>(
    reader: &'r Reader<'r>,
    settings: Settings,
    numa: &Numa,
    drm: &Drm<'r>,
    named: &BTreeSet<PciAddress>,
) -> Result<Pci<'r>, Error> {
    let mut dirs = locate(reader)?;
    for (address, device) in &drm.devices {
        dirs.entry(*address).or_insert_with(|| device.dir.clone());
    }
    let mut functions: Vec<_> = dirs.iter().map(|(address, dir)| classify(*address, dir)).collect();

    // GPUs, other displays and NICs; and, as far as the class tells, NVSwitches.
    let is_endpoint = |f: &FunctionRecord| {
        named.contains(&f.address)
            || f.class.is_none_or(|class| matches!(class.0 >> 8, 0x0200..=0x03ff | 0x0c06 | 0x1200))
    };
    let may_be_nvswitch = |f: &FunctionRecord| f.class.is_some_and(|class| class.0 >> 8 == 0x0680);
    let above_endpoints: BTreeSet<_> =
        functions.iter().filter(|f| is_endpoint(f)).flat_map(|f| f.bridges()).copied().collect();

    let mut localities = BTreeMap::new();
    for (function, dir) in functions.iter_mut().zip(dirs.values()) {
        let (endpoint, on_a_path) =
            (is_endpoint(function), above_endpoints.contains(&function.address));
        let wanted = |needed: bool| needed || settings.detail == Detail::Full;
        if wanted(endpoint || may_be_nvswitch(function)) {
            read_ids(function, dir);
        }
        if wanted(endpoint) {
            read_binding(function, dir);
        }
        function.role = function.classify();
        let wants_links = settings.detail >= Detail::Links;
        if wanted(endpoint || on_a_path && wants_links) {
            let (asleep, awake) = settings.power_gate(dir);
            function.asleep = function.provenance.keep(Field::Asleep, observed(asleep));
            read_links(function, &awake.unless(!wants_links, Unknown::NotCollected));
        }
        if wanted(endpoint) {
            let is_gpu = function.role.is_none_or(|role| role == Role::Gpu)
                || named.contains(&function.address) && function.role != Some(Role::Network);
            let locality = locality::read(dir, numa, is_gpu);
            function.numa_node = function.provenance.keep(Field::NumaNode, locality.node);
            localities.insert(function.address, locality);
        }
        if wanted(false) {
            read_resources(function, dir);
        }
    }
    Ok(Pci { functions, dirs, localities })
}

/// Each function's directory. Those of one bus are side by side, so one link leads to them all.
fn locate<'r>(reader: &'r Reader<'r>) -> Result<BTreeMap<PciAddress, Dir<'r>>, Error> {
    let bus = reader.dir("/sys/bus/pci/devices");
    let listed = bus.entries(PciAddress::from_dir_name).unwrap_or_default();
    limits::FUNCTIONS.check(listed.len())?;
    let mut last_parent: Option<(PciAddress, Dir<'r>)> = None;
    let mut dirs = BTreeMap::new();
    for (address, name) in listed {
        let same_bus = |(known, _): &&(PciAddress, _)| {
            (known.domain(), known.bus()) == (address.domain(), address.bus())
        };
        let sibling = last_parent.as_ref().filter(same_bus).map(|(_, parent)| parent.dir(&name));
        let dir = sibling.filter(Dir::exists).unwrap_or_else(|| {
            let dir = bus.dir(&name);
            if let Some(path) = path_of(address, &dir) {
                let parent = dir.dir("..");
                // Most functions are on a root bus, where one listing costs less than a lookup each.
                if path.bridges.is_empty() {
                    parent.prefetch();
                }
                last_parent = Some((address, parent));
            }
            dir
        });
        match dir.path() {
            Err(Unknown::Absent) => {
                bus.warn(WarningKind::Unreadable, &name, "the link leads nowhere")
            }
            Ok(path) if !limits::PCI_DEPTH.allows(path.matches('/').count()) => {
                bus.warn(WarningKind::Limit, &name, limits::PCI_DEPTH)
            }
            _ => {}
        }
        dirs.insert(address, dir);
    }
    Ok(dirs)
}

fn path_of(address: PciAddress, dir: &Dir<'_>) -> Option<PciPath> {
    PciPath::new(dir.path().ok()?).filter(|path| path.address == address)
}

/// `uevent` repeats a function's identity, and is all that some captures keep.
pub(super) fn uevent(dir: &Dir<'_>) -> Uevent {
    dir.parse("uevent", |text| Ok(parse::pci::uevent(text))).unwrap_or_default()
}

fn or_uevent<T>(
    reading: Reading<T>,
    dir: &Dir<'_>,
    pick: impl Fn(Uevent) -> Option<T>,
) -> Reading<T> {
    reading.or_else(|reason| pick(uevent(dir)).ok_or(reason))
}

fn classify(address: PciAddress, dir: &Dir<'_>) -> FunctionRecord {
    let mut function = FunctionRecord::new(address, path_of(address, dir));
    let class = or_uevent(dir.value("class"), dir, |event| event.class);
    function.class = function.provenance.keep(Field::Class, observed(class));
    function
}

fn read_ids(function: &mut FunctionRecord, dir: &Dir<'_>) {
    let vendor = or_uevent(dir.value("vendor"), dir, |event| event.vendor);
    let device = or_uevent(dir.value("device"), dir, |event| event.device);
    function.vendor_id = function.provenance.keep(Field::VendorId, observed(vendor));
    function.device_id = function.provenance.keep(Field::DeviceId, observed(device));
}

fn read_binding(function: &mut FunctionRecord, dir: &Dir<'_>) {
    let driver = match dir.link_name("driver") {
        // In a tree that keeps its links, a missing one means that no driver is bound.
        Err(Unknown::Absent) if function.path.is_some() => Err(Unknown::Absent),
        driver => or_uevent(driver.map(|name| Text::name(&name)), dir, |event| event.driver),
    };
    function.driver = function.provenance.keep(Field::Driver, observed(driver));
    function.physical_function =
        dir.link_name("physfn").ok().and_then(|name| PciAddress::from_dir_name(&name));
}

fn read_links(function: &mut FunctionRecord, awake: &Dir<'_>) {
    let link = |speed: &str, width: &str| {
        let speed = awake
            .parse(speed, parse::pci::link_speed)
            .and_then(|speed| speed.ok_or(Unknown::Absent));
        let width = awake
            .parse(width, parse::pci::link_width)
            .and_then(|width| width.ok_or(Unknown::Absent));
        let link = PcieLink { speed: speed.ok(), width: width.ok() };
        observed(first([speed.map(|_| link), width.map(|_| link)]))
    };
    function.link =
        function.provenance.keep(Field::Link, link("current_link_speed", "current_link_width"));
    function.max_link =
        function.provenance.keep(Field::MaxLink, link("max_link_speed", "max_link_width"));
}

fn read_resources(function: &mut FunctionRecord, dir: &Dir<'_>) {
    let group = dir
        .link_name("iommu_group")
        .and_then(|name| name.parse().map_err(|error| dir.malformed("iommu_group", error)));
    function.iommu_group = function.provenance.keep(Field::IommuGroup, observed(group));
    function.bars =
        function.provenance.keep(Field::Bars, observed(dir.parse("resource", parse::pci::bars)));
    function.sriov_enabled_vfs = dir.parse("sriov_numvfs", parse::integer).ok();
    function.sriov_total_vfs = dir.parse("sriov_totalvfs", parse::integer).ok();
}

/// Marks the two-port switch that AMD's and Intel's discrete GPUs carry in their own package.
/// Ids alone miss new chips, and vendors alone match old chipsets, so the shape counts too.
pub(super) fn mark_package_bridges(pci: &mut Pci<'_>, gpu: PciAddress, vendor: VendorId) {
    let bridges = pci.function(gpu).map(FunctionRecord::bridges);
    let Some(&[ref above @ .., upstream, downstream]) =
        bridges.filter(|_| vendor != VendorId::NVIDIA)
    else {
        return;
    };
    let below_a_port = !above.is_empty();
    let vendors = [upstream, downstream].map(|bridge| pci.identified(bridge)?.vendor_id);
    let by_id = pci.function(upstream).is_some_and(|port| port.is(catalog::is_amd_package_port));
    let in_package = match (vendor, vendors) {
        (VendorId::AMD, _) if by_id => true,
        (VendorId::AMD, [Some(VendorId::AMD | VendorId::AMD_CPU), Some(VendorId::AMD)])
        | (VendorId::INTEL, [Some(VendorId::INTEL), Some(VendorId::INTEL)]) => below_a_port,
        _ => false,
    };
    for bridge in [upstream, downstream] {
        if let Some(bridge) = pci.function_mut(bridge) {
            bridge.in_package |= in_package;
        }
    }
}

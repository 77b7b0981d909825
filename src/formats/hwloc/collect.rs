//! hwloc's XML.

use std::collections::BTreeMap;

use super::parse::{Endpoint, Function, Hwloc, OsDevice};
use crate::catalog;
use crate::evidence::{
    Account, Coverage, FunctionReport, GpuReport, IfNoGpu, MatrixDevice, MatrixReport, Scope,
    SlotReport,
};
use crate::model::{
    Basis, Bytes, CoreKind, CpuModel, CpuSet, Error, Fact, FarEnd, FunctionRecord, GidEntry,
    GpuRecord, HiveId, Host, L3Domain, Lid, Link, LinkKind, NicKind, NicRecord, NumaId, NumaNode,
    Package, PciAddress, PciPath, Port, Role, SlotSource, StatedEnd, StatedPair, Text, Unknown,
    Uuid, Vendor, hex, limits,
};
use crate::parse::{cpuinfo, dmi, infiniband};

pub(super) fn account(mut hwloc: Hwloc) -> Account {
    let mut account = Account::new(Basis::Imported, Coverage::Machine, "the hwloc XML");
    account.scope = Scope::Machine;
    hwloc.nodes.sort_by_key(|node| node.id);
    hwloc.nodes.dedup_by_key(|node| node.id);
    account.host = host(&hwloc);
    let mut nics = Vec::new();
    for function in &hwloc.functions {
        let report = function_report(function, &account.host);
        let address = report.record.address;
        let vendor = function.id.and_then(|id| Vendor::from_id(id.vendor));
        if let Some(vendor) = vendor.filter(|_| report.record.role == Some(Role::Gpu)) {
            account.gpus.push(GpuReport::new(gpu(
                &hwloc,
                function,
                GpuRecord::new(vendor, Some(address)),
            )));
        }
        nics.extend(
            function
                .devices
                .iter()
                .filter(|device| device.is_rdma)
                .map(|device| nic(device, address).into()),
        );
        let slot = function.slot.as_deref();
        account.slots.extend(slot.map(|name| SlotReport::new(name, SlotSource::Kernel, address)));
        account.functions.push(report);
    }
    account.nics = Some(nics).filter(|nics| !nics.is_empty());
    account.matrix = hives(&account.gpus);
    account.if_no_gpu = match hwloc.functions.is_empty() {
        true => IfNoGpu::Refuse(Error::incomplete(
            "the hwloc XML has no PCI devices; ask for `lstopo --whole-io topo.xml`",
        )),
        false => IfNoGpu::ThereIsNone,
    };
    account
}

fn host(hwloc: &Hwloc) -> Host {
    let info = |name: &str| hwloc.infos.get(name).map(String::as_str);
    let stated = |name| info(name).and_then(dmi::stated);
    let model = dmi::Model {
        vendor: stated("DMISysVendor"),
        product: stated("DMIProductName"),
        board_vendor: stated("DMIBoardVendor"),
        board: stated("DMIBoardName"),
    }
    .or_board();
    let mut host = Host {
        vendor: Fact::imported(model.vendor),
        product: Fact::imported(model.product),
        bios: Fact::imported(stated("DMIBIOSVersion")),
        name: Fact::imported(info("HostName").map(Text::name)),
        cpus: Fact::imported(hwloc.cpus.clone()),
        packages: Fact::imported(packages(hwloc)),
        l3_domains: Fact::imported(l3_domains(hwloc)),
        core_kinds: Fact::imported(core_kinds(hwloc)),
        numa_nodes: Fact::imported(numa_nodes(hwloc)),
        ..Host::default()
    };
    if let Some(name) = info("Architecture") {
        host.cpu_arch = Fact::imported(cpuinfo::machine(name).ok());
    }
    if let Some(vendor) = info("CPUVendor") {
        host.cpu_model = Fact::imported(Some(CpuModel::new(
            vendor,
            info("CPUFamilyNumber"),
            info("CPUModelNumber"),
        )));
    }
    host
}

fn numa_nodes(hwloc: &Hwloc) -> Option<Vec<NumaNode>> {
    let mut nodes: Vec<NumaNode> = Vec::new();
    for node in &hwloc.nodes {
        // hwloc gives a node of memory alone the CPUs that are near it, and the kernel gives it none.
        let repeats = nodes.iter().any(|earlier| shares_cpus(earlier, &node.cpus));
        let cpus = if repeats { CpuSet::default() } else { node.cpus.clone() };
        nodes.push(NumaNode {
            id: node.id,
            cpus: Some(cpus),
            memory_bytes: node.memory,
            distances: distances(hwloc, node.id),
        });
    }
    (!nodes.is_empty()).then_some(nodes)
}

fn shares_cpus(node: &NumaNode, cpus: &CpuSet) -> bool {
    node.cpus().is_some_and(|own| !own.intersection(cpus).is_empty())
}

fn distances(hwloc: &Hwloc, from: NumaId) -> Option<BTreeMap<NumaId, u32>> {
    let mut row = BTreeMap::new();
    for to in &hwloc.nodes {
        row.insert(to.id, *hwloc.numa_distances.get(&(from, to.id))?);
    }
    Some(row)
}

fn packages(hwloc: &Hwloc) -> Option<Vec<Package>> {
    let mut packages = Vec::new();
    for package in hwloc.packages.iter().filter(|package| !package.cores.is_empty()) {
        let mut cores = package.cores.clone();
        cores.sort();
        packages.push(Package {
            id: package.id,
            cpus: CpuSet::union_of(&cores),
            cores: Some(cores),
        });
    }
    packages.sort_by(|a, b| a.cpus.cmp(&b.cpus));
    (!packages.is_empty()).then_some(packages)
}

fn l3_domains(hwloc: &Hwloc) -> Option<Vec<L3Domain>> {
    let mut domains = hwloc.l3_domains.clone();
    domains.sort_by(|a, b| a.cpus.cmp(&b.cpus));
    let count: usize = domains.iter().map(|domain| domain.cpus.len()).sum();
    let are_disjoint = CpuSet::union_of(domains.iter().map(L3Domain::cpus)).len() == count;
    (count > 0 && are_disjoint).then_some(domains)
}

/// Several of hwloc's kinds are believed only where it names each one's design.
fn core_kinds(hwloc: &Hwloc) -> Option<Vec<CoreKind>> {
    let mut stated: Vec<_> = hwloc.cpu_kinds.iter().collect();
    stated.sort_by_key(|kind| &kind.cpus);
    let mut kinds: Vec<CoreKind> = Vec::new();
    for kind in &stated {
        let name = kind.infos.get("CoreType").or(kind.infos.get("CPUPart"));
        let name = name.map(|name| Text::name(name));
        if name.is_none() && stated.len() > 1 {
            return None;
        }
        if let Some(known) = kinds.iter_mut().find(|known| known.name == name) {
            known.cpus = known.cpus.union(&kind.cpus);
            continue;
        }
        let capacity = kind.infos.get("LinuxCapacity").and_then(|text| text.parse().ok());
        kinds.push(CoreKind { cpus: kind.cpus.clone(), name, capacity });
    }
    let covered = CpuSet::union_of(kinds.iter().map(CoreKind::cpus));
    (!kinds.is_empty() && Some(&covered) == hwloc.cpus.as_ref()).then_some(kinds)
}

fn function_report(function: &Function, host: &Host) -> FunctionReport {
    let mut record = FunctionRecord::new(
        function.chain[function.chain.len() - 1],
        PciPath::of_chain(&function.chain),
    );
    record.class = Fact::imported(function.class);
    record.vendor_id = Fact::imported(function.id.map(|id| id.vendor));
    record.device_id = Fact::imported(function.id.map(|id| id.device));
    record.subsystem = Fact::imported(function.subsystem);
    record.role = catalog::role(&record);
    for device in &function.devices {
        if device.is_interface {
            record.names.push(Text::name(&device.name));
        }
    }
    FunctionReport {
        numa_node: Ok(only_local_node(function, host)),
        local_cpus: function.local_cpus.clone().ok_or(Unknown::Absent),
        ..FunctionReport::new(record)
    }
}

/// A device that hangs from more than one node's CPUs has no node.
fn only_local_node(function: &Function, host: &Host) -> Option<NumaId> {
    let local_cpus = function.local_cpus.as_ref()?;
    let mut local = host.numa_nodes.slice()?.iter().filter(|node| shares_cpus(node, local_cpus));
    match (local.next(), local.next()) {
        (Some(only), None) => Some(only.id()),
        _ => None,
    }
}

/// One GPU can have a device for each of several libraries, and for each of its partitions.
fn info<'f>(function: &'f Function, name: &str) -> Option<&'f str> {
    function.devices.iter().find_map(|device| device.infos.get(name)).map(String::as_str)
}

/// OpenCL gives an AMD GPU's target for its name, and ROCm's library sometimes its PCI id.
fn model(function: &Function) -> Option<Text> {
    for device in &function.devices {
        if let Some(name) = device.infos.get("GPUModel")
            && !device.name.starts_with("opencl")
            && !name.is_empty()
            && !name.starts_with("0x")
        {
            return Some(Text::name(name));
        }
    }
    None
}

fn uuid(function: &Function) -> Option<Uuid> {
    let nvidia = info(function, "NVIDIAUUID").and_then(|uuid| uuid.parse().ok());
    nvidia.or(info(function, "AMDUUID").and_then(hex).and_then(Uuid::amd))
}

fn memory(function: &Function) -> Option<Bytes> {
    // Each partition states its own share, or all that it can reach: there is no telling which.
    if function.devices.iter().filter(|device| device.name.starts_with("rsmi")).count() > 1 {
        return None;
    }
    let kibibytes = |name| info(function, name)?.parse::<u64>().ok()?.checked_mul(1024).map(Bytes);
    kibibytes("CUDAGlobalMemorySize").or(kibibytes("RSMIVRAMSize"))
}

fn gpu(hwloc: &Hwloc, function: &Function, mut gpu: GpuRecord) -> GpuRecord {
    gpu.device_id = Fact::imported(function.id.map(|id| id.device));
    gpu.model = Fact::imported(model(function));
    gpu.uuid = Fact::imported(uuid(function));
    let serial = info(function, "NVIDIASerial").or(info(function, "AMDSerial"));
    gpu.serial = Fact::imported(serial.and_then(dmi::stated));
    gpu.memory = Fact::imported(memory(function));
    gpu.compute_units =
        Fact::imported(info(function, "CUDAMultiProcessors").and_then(|count| count.parse().ok()));
    gpu.hive = Fact::imported(
        info(function, "XGMIHiveID").and_then(hex).filter(|id| *id != 0).map(HiveId),
    );
    gpu.memory_node = Fact::imported(
        hwloc.nodes.iter().find(|node| node.owner == gpu.address).map(|node| node.id),
    );
    gpu.stated_ends = nvlink_ends(hwloc, &gpu);
    gpu
}

/// hwloc gives bandwidths, which are whole multiples of one link's.
fn nvlink_ends(hwloc: &Hwloc, gpu: &GpuRecord) -> Option<Vec<StatedEnd>> {
    let one = u64::from(catalog::nvlink_rate(catalog::arch(gpu.id()?)?)?.get());
    let own = Endpoint::Function(gpu.address?);
    let mut ends = Vec::new();
    for (_, to, bandwidth) in
        hwloc.nvlink_bandwidths.as_ref()?.iter().filter(|(from, ..)| *from == own)
    {
        let to = match *to {
            Endpoint::Package => FarEnd::Cpu,
            Endpoint::Function(address) if is_display(hwloc, address) => FarEnd::Device(address),
            Endpoint::Function(_) => FarEnd::Switch,
        };
        let count = bandwidth.saturating_add(one / 2) / one;
        if !limits::FABRIC_LINKS.allows(count + ends.len() as u64) {
            return None;
        }
        ends.extend(std::iter::repeat_n(StatedEnd { link: None, to }, count as usize));
    }
    (!ends.is_empty()).then_some(ends)
}

fn is_display(hwloc: &Hwloc, address: PciAddress) -> bool {
    let function = hwloc.functions.iter().find(|function| function.chain.last() == Some(&address));
    function.and_then(|function| function.class).is_some_and(|class| class.subclass() >> 8 == 3)
}

/// hwloc's xGMI matrices have one figure for every pair of a hive, so they show no wiring.
fn hives(gpus: &[GpuReport]) -> Option<MatrixReport> {
    if gpus.iter().all(|gpu| gpu.record.hive.get().is_none())
        || !limits::IMPORTED_COLUMNS.allows(gpus.len())
    {
        return None;
    }
    let over_xgmi = Link { kind: LinkKind::Xgmi, count: None, ..Link::none(Basis::Imported) };
    let mut cells = Vec::new();
    for from in gpus {
        let mut row = Vec::new();
        for to in gpus {
            let share_a_hive = from.record.hive.is_known() && from.record.hive == to.record.hive;
            row.push(StatedPair {
                xgmi: share_a_hive.then_some(over_xgmi),
                ..StatedPair::default()
            });
        }
        cells.push(row);
    }
    Some(MatrixReport { devices: (0..gpus.len()).map(MatrixDevice::Gpu).collect(), cells })
}

/// hwloc lists the entries that are in use. With none, it may not have looked.
fn gids(device: &OsDevice, port: u32) -> Option<Vec<GidEntry>> {
    let prefix = format!("Port{port}GID");
    let mut gids = Vec::new();
    for (name, value) in &device.infos {
        if let Some(index) = name.strip_prefix(&prefix) {
            gids.push(GidEntry::new(index.parse().ok()?, value.parse().ok()?));
        }
    }
    gids.retain(|entry| entry.gid.is_in_use());
    gids.sort_by_key(GidEntry::index);
    (!gids.is_empty()).then_some(gids)
}

fn nic(device: &OsDevice, address: PciAddress) -> NicRecord {
    let mut ports = Vec::new();
    for number in 1.. {
        let Some(state) = device.infos.get(&format!("Port{number}State")) else { break };
        let lid = device.infos.get(&format!("Port{number}LID"));
        let mut port = Port {
            state: state.parse().ok().and_then(infiniband::numbered_state).map(|(state, _)| state),
            lid: lid.and_then(|lid| Lid::assigned(lid).ok().flatten()),
            ..Port::new(number)
        };
        if let Some(gids) = gids(device, number) {
            port.set_gids(gids);
        }
        ports.push(port);
    }
    NicRecord {
        basis: Basis::Imported,
        guid: Fact::imported(
            device.infos.get("NodeGUID").and_then(|it| infiniband::node_guid(it).ok()?),
        ),
        ports: Fact::imported(Some(ports).filter(|ports| !ports.is_empty())),
        ..NicRecord::new(Text::name(&device.name), Some(address), NicKind::Rdma)
    }
}

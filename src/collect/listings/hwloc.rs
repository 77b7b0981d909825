//! hwloc's XML.

use crate::catalog;
use crate::collect::{
    Account, Coverage, FunctionReport, GpuReport, MatrixDevice, MatrixReport, Silence,
};
use crate::model::{
    Basis, Bytes, CpuModel, CpuSet, Error, Fact, FarEnd, FunctionRecord, GpuRecord, HiveId, Host,
    Link, LinkKind, NicKind, NicRecord, NumaNode, Package, PciAddress, PciPath, Port, Role,
    StatedEnd, StatedPair, Text, Unknown, Uuid, Vendor, hex, limits,
};
use crate::parse::listings::hwloc::{Endpoint, Function, Hwloc, OsDevice};
use crate::parse::{cpuinfo, infiniband};

pub(super) fn account(mut hwloc: Hwloc) -> Account {
    let mut account = Account::new(Basis::Imported, Coverage::Machine, "the hwloc XML");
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
        account.functions.push(report);
    }
    account.nics = Some(nics).filter(|nics| !nics.is_empty());
    account.matrix = hives(&account.gpus);
    account.silence = match hwloc.functions.is_empty() {
        true => Silence::Refusal(Error::incomplete(
            "the hwloc XML has no PCI devices; ask for `lstopo --whole-io topo.xml`",
        )),
        false => Silence::Proof,
    };
    account
}

fn host(hwloc: &Hwloc) -> Host {
    let info = |name: &str| hwloc.infos.get(name).map(String::as_str);
    let mut nodes: Vec<NumaNode> = Vec::new();
    for node in &hwloc.nodes {
        // A node that repeats another's CPUs has none of its own.
        let repeats = nodes
            .iter()
            .filter_map(NumaNode::cpus)
            .any(|cpus| !cpus.intersection(&node.cpus).is_empty());
        let row = hwloc
            .nodes
            .iter()
            .map(|other| Some((other.id, *hwloc.numa_distances.get(&(node.id, other.id))?)));
        nodes.push(NumaNode {
            id: node.id,
            cpus: Some(if repeats { CpuSet::default() } else { node.cpus.clone() }),
            memory_bytes: node.memory,
            distances: row.collect(),
        });
    }
    let mut packages = Vec::new();
    for package in hwloc.packages.iter().filter(|package| !package.cores.is_empty()) {
        let mut cores = package.cores.clone();
        cores.sort();
        packages.push(Package { id: package.id, cpus: CpuSet::union(&cores), cores: Some(cores) });
    }
    packages.sort_by(|a, b| a.cpus.cmp(&b.cpus));
    Host {
        name: info("HostName").map(Text::name),
        cpu_arch: info("Architecture").and_then(|name| cpuinfo::machine(name).ok()),
        cpu_model: info("CPUVendor")
            .map(|vendor| CpuModel::new(vendor, info("CPUFamilyNumber"), info("CPUModelNumber"))),
        cpus: hwloc.cpus.clone(),
        packages: Some(packages).filter(|packages| !packages.is_empty()),
        numa_nodes: Some(nodes).filter(|nodes| !nodes.is_empty()),
        ..Host::default()
    }
}

fn function_report(function: &Function, host: &Host) -> FunctionReport {
    let mut record = FunctionRecord::new(
        function.chain[function.chain.len() - 1],
        PciPath::of_chain(&function.chain),
    );
    record.class = Fact::imported(function.class);
    record.vendor_id = Fact::imported(function.id.map(|id| id.vendor));
    record.device_id = Fact::imported(function.id.map(|id| id.device));
    record.subsystem = function.subsystem;
    record.role = catalog::role(&record);
    record.names = function
        .devices
        .iter()
        .filter(|device| device.is_interface)
        .map(|device| Text::name(&device.name))
        .collect();
    // A device that hangs from more than one node's CPUs has no node.
    let is_local = |node: &&NumaNode| {
        node.cpus()
            .zip(function.local_cpus.as_ref())
            .is_some_and(|(cpus, local)| !cpus.intersection(local).is_empty())
    };
    let local: Vec<_> = host.numa_nodes.iter().flatten().filter(is_local).collect();
    let numa_node = match local[..] {
        [node] => Some(node.id()),
        _ => None,
    };
    FunctionReport {
        numa_node: Ok(numa_node),
        local_cpus: function.local_cpus.clone().ok_or(Unknown::Absent),
        ..FunctionReport::new(record)
    }
}

/// One GPU can have a device for each of several libraries, and each of its partitions.
fn gpu(hwloc: &Hwloc, function: &Function, mut gpu: GpuRecord) -> GpuRecord {
    let info = |name: &str| {
        function.devices.iter().find_map(|device| device.infos.get(name)).map(String::as_str)
    };
    let kibibytes = |name| info(name)?.parse::<u64>().ok()?.checked_mul(1024).map(Bytes);
    let is_whole =
        function.devices.iter().filter(|device| device.name.starts_with("rsmi")).count() <= 1;
    let mut models = function
        .devices
        .iter()
        .filter(|device| !device.name.starts_with("opencl"))
        .filter_map(|device| device.infos.get("GPUModel"));
    gpu.device_id = function.id.map(|id| id.device);
    gpu.model = Fact::imported(
        models
            .find(|name| !name.is_empty() && !name.starts_with("0x"))
            .map(|name| Text::name(name)),
    );
    gpu.uuid = Fact::imported(
        info("NVIDIAUUID")
            .and_then(|uuid| uuid.parse().ok())
            .or(info("AMDUUID").and_then(hex).and_then(Uuid::amd)),
    );
    gpu.memory = Fact::imported(
        kibibytes("CUDAGlobalMemorySize").or(kibibytes("RSMIVRAMSize")).filter(|_| is_whole),
    );
    gpu.compute_units =
        Fact::imported(info("CUDAMultiProcessors").and_then(|count| count.parse().ok()));
    gpu.hive = info("XGMIHiveID").and_then(hex).filter(|id| *id != 0).map(HiveId);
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
        let is_gpu = |address| {
            hwloc.functions.iter().any(|other| {
                other.chain.last() == Some(&address)
                    && other.class.is_some_and(|class| class.subclass() >> 8 == 3)
            })
        };
        let to = match *to {
            Endpoint::Package => FarEnd::Cpu,
            Endpoint::Function(address) if is_gpu(address) => FarEnd::Device(address),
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

/// hwloc's xGMI matrices have one figure for every pair of a hive, so they show no wiring.
fn hives(gpus: &[GpuReport]) -> Option<MatrixReport> {
    gpus.iter()
        .find(|gpu| gpu.record.hive.is_some())
        .filter(|_| limits::IMPORTED_COLUMNS.allows(gpus.len()))?;
    let over_xgmi = Link { kind: LinkKind::Xgmi, count: None, ..Link::none(Basis::Imported) };
    let cell = |from: &GpuReport, to: &GpuReport| StatedPair {
        xgmi: (from.record.hive.is_some() && from.record.hive == to.record.hive)
            .then_some(over_xgmi),
        ..StatedPair::default()
    };
    let cells = gpus.iter().map(|from| gpus.iter().map(|to| cell(from, to)).collect()).collect();
    Some(MatrixReport { devices: (0..gpus.len()).map(MatrixDevice::Gpu).collect(), cells })
}

fn nic(device: &OsDevice, address: PciAddress) -> NicRecord {
    let mut ports = Vec::new();
    for number in 1.. {
        let Some(state) = device.infos.get(&format!("Port{number}State")) else { break };
        ports.push(Port {
            number,
            state: infiniband::state(&format!("{state}: state")).ok().flatten(),
            physical_state: None,
            mbit_s: None,
            link_layer: None,
        });
    }
    NicRecord {
        basis: Basis::Imported,
        ports: Some(ports).filter(|ports| !ports.is_empty()),
        ..NicRecord::new(Text::name(&device.name), Some(address), NicKind::Rdma)
    }
}

//! The devices that one host's lines show.

use super::digest::{HostGraph, HostLines};
use super::graph::{Fabric, Graph, Seat, Target};
use super::record::{self, Devices};
use crate::catalog;
use crate::evidence::{
    Account, Coverage, FunctionReport, GpuReport, IfNoGpu, MatrixDevice, MatrixReport, Scope,
    ToolIndex,
};
use crate::model::{
    Basis, CpuModel, Error, Fact, FunctionRecord, GpuRecord, Layout, LayoutSwitch, Library, Link,
    LinkKind, Log, LoggedNic, MegabitsPerSecond, MegabytesPerSecond, NicKind, NicRecord, PathType,
    PciAddress, Port, Role, StatedPair, Text, Vendor, Warning, limits,
};

pub(super) fn account(lines: &HostLines) -> Account {
    let log = record::log(lines);
    let mut account = Account::new(Basis::Imported, Coverage::Addressed, "NCCL's log");
    account.scope = Scope::Job;
    account.host.name = Fact::imported(log.host.as_ref().map(Text::new));
    account.partial = log.gaps.first().map(Text::new);
    account.if_no_gpu = IfNoGpu::Refuse(Error::incomplete(
        "NCCL's log does not get as far as naming a GPU; `gputopo nccl` shows what it does say",
    ));
    for setting in log.variables.iter().filter(|own| log.variable(&own.name).is_some()) {
        account.variables.set(&setting.name, &setting.value);
    }
    let graph = lines.graph.as_ref().map(|own| &own.graph);
    add_gpus(&mut account, &log, graph);
    add_nics(&mut account, &log, lines);
    if let Some(graph) = graph {
        let model = graph.cpu_vendor.map(|vendor| CpuModel { vendor, family: None, model: None });
        account.host.cpu_arch = Fact::imported(graph.cpu_arch);
        account.host.cpu_model = Fact::imported(model);
        account.matrix = matrix(&account.gpus, graph);
    }
    account.functions.sort_by_key(|report| report.record.address);
    account.nccl_log = Some(log.into());
    account
}

fn add_gpus(account: &mut Account, log: &Log, graph: Option<&Graph>) {
    let vendor = match log.library {
        Some(Library::Rccl) => Vendor::Amd,
        Some(Library::Nccl) => Vendor::Nvidia,
        None => {
            let message =
                "the log lacks the lines that tell NCCL from RCCL; its GPUs are taken for NVIDIA's";
            account.warnings.extend(log.gpus.first().map(|_| Warning::incomplete(message)));
            Vendor::Nvidia
        }
    };
    let has_addresses = log.gpus.iter().any(|gpu| gpu.address.is_some());
    for gpu in log.gpus.iter().take(limits::GPUS.max as usize) {
        let mut report = GpuReport::new(GpuRecord::new(vendor, gpu.address));
        if let Some(address) = gpu.address {
            let seat = graph.and_then(|graph| graph.gpus.iter().find(|own| own.address == address));
            let mut function = function(address, Role::Gpu, seat);
            if let Some(layout) = &mut function.record.layout {
                layout.index = gpu.index;
                layout.c2c = graph.is_some_and(|graph| graph.on_c2c.contains(&address));
            }
            account.functions.push(function);
        } else if !has_addresses {
            account.coverage = Coverage::Mentioned;
            report.index = gpu.index.and_then(|index| index.try_into().ok()).map(ToolIndex::new);
        } else {
            continue;
        }
        account.gpus.push(report);
    }
}

fn function(address: PciAddress, role: Role, seat: Option<&Seat>) -> FunctionReport {
    let mut record = FunctionRecord::new(address, None);
    record.role = Some(role);
    let Some(seat) = seat else { return FunctionReport::new(record) };
    record.vendor_id = Fact::imported(seat.id.map(|id| id.vendor));
    record.device_id = Fact::imported(seat.id.map(|id| id.device));
    // With their ids, switches that NCCL has merged already would be merged again.
    let switches = seat.switches.iter().map(|switch| LayoutSwitch {
        key: switch.key,
        id: None,
        subsystem: None,
        link: None,
        in_package: switch.id.is_some_and(catalog::is_amd_package_port),
    });
    let layout =
        Layout { numa_node: seat.numa_node, switches: switches.collect(), ..Layout::default() };
    record.layout = Some(Box::new(layout));
    FunctionReport { numa_node: Ok(seat.numa_node), ..FunctionReport::new(record) }
}

/// Socket interfaces are no NICs here.
fn add_nics(account: &mut Account, log: &Log, lines: &HostLines) {
    if log.uses_sockets() || log.nics.is_empty() {
        return;
    }
    let devices = Devices::of(lines, log);
    let mut nics: Vec<NicRecord> = Vec::new();
    for nic in log.nics.iter().take(limits::NICS.max as usize) {
        let mut seat = None;
        let mut rate = None;
        if let Some(HostGraph { pid, graph, .. }) = &lines.graph {
            for net in &graph.nets {
                let Some(name) = devices.name(*pid, net.device) else { continue };
                if name.split('+').any(|own| own == nic.name) {
                    seat = net.seat.as_ref().filter(|seat| Some(seat.address) == nic.address);
                    // That of fused ports is their sum.
                    rate = net.speed.filter(|_| *name == nic.name);
                }
            }
        }
        if let Some(address) = nic.address
            && account.functions.iter().all(|known| known.record.address != address)
        {
            let mut function = function(address, Role::Network, seat);
            if let Some(layout) = &mut function.record.layout {
                layout.gdr = nic.gdr;
            }
            account.functions.push(function);
        }
        if nics.iter().all(|known| *known.label != nic.name) {
            let kind = if nic.name.starts_with("cxi") { NicKind::Slingshot } else { NicKind::Rdma };
            let record = NicRecord::new(Text::new(&nic.name), nic.address, kind);
            nics.push(NicRecord { basis: Basis::Imported, ..record });
        }
        if let Some(port) = port(nic, rate)
            && let Some(record) = nics.iter_mut().find(|known| *known.label == nic.name)
        {
            record.ports.imported_list().push(port);
        }
    }
    account.nics = Some(nics.into_iter().map(Into::into).collect());
}

/// NCCL lists only the ports that are up, so its list says nothing of their health.
fn port(nic: &LoggedNic, rate: Option<MegabytesPerSecond>) -> Option<Port> {
    Some(Port {
        mbit_s: rate.and_then(|rate| rate.get().checked_mul(8)).map(MegabitsPerSecond::new),
        link_layer: nic.link_layer,
        ..Port::new(nic.port?)
    })
}

/// The graph has only the links between the job's GPUs, so it gives pairs and no GPU's total.
fn matrix(gpus: &[GpuReport], graph: &Graph) -> Option<MatrixReport> {
    let addresses: Option<Vec<_>> = gpus.iter().map(|gpu| gpu.record.address).collect();
    let addresses = addresses.filter(|all| limits::IMPORTED_COLUMNS.allows(all.len()))?;
    let is_nvidia = gpus.iter().all(|gpu| gpu.record.vendor == Vendor::Nvidia);
    let mut cells = Vec::new();
    for &from in &addresses {
        let cell = |&to: &PciAddress| match from == to {
            true => StatedPair::default(),
            false if is_nvidia => {
                StatedPair { nvlinks: nvlinks(graph, from, to), ..StatedPair::default() }
            }
            false => StatedPair { xgmi: xgmi(graph, from, to), ..StatedPair::default() },
        };
        cells.push(addresses.iter().map(cell).collect());
    }
    Some(MatrixReport { devices: (0..gpus.len()).map(MatrixDevice::Gpu).collect(), cells })
}

fn links(graph: &Graph, from: PciAddress, to: Option<PciAddress>) -> Option<&Fabric> {
    graph.fabric.iter().find(|links| links.from == from && links.to == to)
}

fn route(graph: &Graph, from: PciAddress, to: PciAddress) -> Option<PathType> {
    let mut routes = graph.routes.iter();
    Some(routes.find(|route| route.from == from && route.to == Target::Gpu(to))?.kind)
}

fn xgmi(graph: &Graph, from: PciAddress, to: PciAddress) -> Option<Link> {
    links(graph, from, Some(to))?;
    Some(Link { kind: LinkKind::Xgmi, count: None, hops: Some(1), ..Link::none(Basis::Imported) })
}

fn nvlinks(graph: &Graph, from: PciAddress, to: PciAddress) -> Option<u8> {
    let count = |links: Option<&Fabric>| nvlink_count(links?.bandwidth);
    let direct = [links(graph, from, Some(to)), links(graph, to, Some(from))];
    let switched = [links(graph, from, None), links(graph, to, None)];
    for [there, back] in [direct, switched] {
        if there.is_some() && back.is_some() {
            return Some(count(there)?.min(count(back)?));
        }
    }
    // Only its own route shows that no line for a link was left out.
    let has_none = direct.iter().all(Option::is_none) && route(graph, from, to)? != PathType::Nvl;
    has_none.then_some(0)
}

/// NCCL multiplies the count by a figure for the GPU's generation, which the log does not name. It
/// is known where only one generation gives that product.
fn nvlink_count(total: MegabytesPerSecond) -> Option<u8> {
    struct Generation {
        megabytes_of_a_link: u32,
        most_links: u32,
    }
    const fn generation(megabytes_of_a_link: u32, most_links: u32) -> Generation {
        Generation { megabytes_of_a_link, most_links }
    }
    // From `graph/topo.h`. Older versions have 21 and 22 for Volta and Ampere.
    const GENERATIONS: [Generation; 7] = [
        generation(12_000, 4),
        generation(18_000, 4),
        generation(20_000, 18),
        generation(20_600, 18),
        generation(21_000, 12),
        generation(22_000, 12),
        generation(40_100, 18),
    ];
    let mut counts = GENERATIONS.iter().filter_map(|own| {
        let count = total.get() / own.megabytes_of_a_link;
        let is_exact = count * own.megabytes_of_a_link == total.get();
        (is_exact && (1..=own.most_links).contains(&count)).then_some(count as u8)
    });
    counts.next().filter(|_| counts.next().is_none())
}

//! One host's lines, as the record of what NCCL did there.

use std::collections::{BTreeMap, BTreeSet};

use super::channel::{Channel, End};
use super::digest::{Entry, HostGraph, HostLines};
use super::event::{Event, Init, SOCKET, address};
use super::graph::Target;
use crate::model::{
    Connection, ConnectionEnd, Library, Log, LoggedGpu, LoggedNic, LoggedPath, NetworkUse,
    PciAddress, Problem, ProblemKind, Setting, join,
};

pub(super) fn log(lines: &HostLines) -> Log {
    let mut log =
        Log { host: Some(lines.name.clone()).filter(|name| !name.is_empty()), ..Log::default() };
    for event in lines.events() {
        note(&mut log, event);
    }
    log.variables.sort();
    log.library = log.library.or_else(|| library_by_graph(lines));
    log.network = network(lines);
    let (ranks, devices) = (Ranks::of(lines), Devices::of(lines, &log));
    log.rank_count = ranks.inits.iter().map(|init| init.rank_count).max();
    log.connections = connections(lines, &ranks, &devices);
    log.gpus = gpus(lines, &ranks, &log.connections);
    log.nics = nics(lines, &log, &devices);
    log.paths = lines.graph.as_ref().map(|graph| paths(graph, &devices)).unwrap_or_default();
    weigh_network(&mut log);
    log
}

/// Enters what an event says by itself.
fn note(log: &mut Log, event: &Event) {
    match event {
        Event::Version { library, number } if log.version.is_none() => {
            (log.library, log.version) = (Some(*library), Some(number.clone()));
        }
        Event::Rocm => _ = log.library.get_or_insert(Library::Rccl),
        Event::CudaDriver(version) => {
            log.library.get_or_insert(Library::Nccl);
            log.cuda_driver = Some(format!("{}.{}", version / 1000, version % 1000 / 10));
        }
        Event::Bootstrap(name) => _ = log.bootstrap_interface.get_or_insert(name.clone()),
        Event::Provider(name) => _ = log.provider.get_or_insert(name.clone()),
        Event::TopologyFile(path) => _ = log.topology_file.get_or_insert(path.clone()),
        Event::Hosts { count, .. } => log.host_count = log.host_count.max(Some(*count)),
        Event::Variable { name, value } => {
            log.variables.push(Setting { name: name.clone(), value: value.clone() });
        }
        Event::Problem { kind, message } => {
            log.problems.push(Problem { kind: *kind, message: message.clone() });
        }
        Event::Gap(gap) => log.gaps.push(gap.to_string()),
        _ => {}
    }
}

fn library_by_graph(lines: &HostLines) -> Option<Library> {
    let links = lines.graph.as_ref()?.graph.fabric.first()?;
    Some(if links.is_xgmi { Library::Rccl } else { Library::Nccl })
}

/// Before 2.6 no line names it, and it is the first that lists devices.
fn network(lines: &HostLines) -> Option<String> {
    let named = lines.events().filter_map(|event| match event {
        Event::Network(name) => Some(name),
        Event::Channel(channel) => Some(&channel.net.as_ref()?.network),
        _ => None,
    });
    // One rank on TCP slows them all.
    if let Some(name) = named.min_by_key(|name| *name != SOCKET) {
        return Some(name.clone());
    }
    lines.events().find_map(|event| match event {
        Event::RdmaPort { .. } => Some("IB".into()),
        Event::Interface { .. } => Some(SOCKET.into()),
        _ => None,
    })
}

/// To lack RDMA harms only a job that uses the network, and has no other.
fn weigh_network(log: &mut Log) {
    let needs_rdma = !log.is_local() && (log.uses_sockets() || log.network.is_none());
    let is_asked_for = log.variable("NCCL_IB_DISABLE").is_some_and(|value| value != "0")
        || log.variable("NCCL_NET").is_some_and(|name| name.eq_ignore_ascii_case(SOCKET));
    let is_cause = |problem: &Problem| {
        matches!(problem.kind, ProblemKind::NoRdmaDevice | ProblemKind::NoVerbsLibrary)
    };
    if !needs_rdma || is_asked_for {
        log.problems.retain(|problem| !is_cause(problem));
    } else if log.uses_sockets() {
        let position = log.problems.iter().rposition(is_cause).map_or(0, |cause| cause + 1);
        let message = format!("Using network {SOCKET}");
        log.problems.insert(position, Problem { kind: ProblemKind::SocketFallback, message });
    }
}

/// Which GPU each of this host's ranks is on.
struct Ranks {
    inits: Vec<Init>,
    /// A peer over P2P can then be on another host.
    share_nvlink: bool,
}

impl Ranks {
    fn of(lines: &HostLines) -> Self {
        let mut ranks = Self { inits: Vec::new(), share_nvlink: false };
        for event in lines.events() {
            match event {
                Event::Init(init) => ranks.inits.push(*init),
                Event::Hosts { share_nvlink, .. } => ranks.share_nvlink |= share_nvlink,
                _ => {}
            }
        }
        ranks
    }

    /// The bus id that all of the matching ranks have.
    fn sole_bus_id(&self, matches: impl Fn(&Init) -> bool) -> Option<u64> {
        let mut ids = self.inits.iter().filter(|init| matches(init)).map(|init| init.bus_id);
        let first = ids.next()?;
        first.filter(|_| ids.all(|id| id == first))
    }

    fn address(&self, end: End) -> Option<PciAddress> {
        // No GPU is on the first four devices of the first bus, and no host numbers forty.
        const LEAST_BUS_ID: u64 = 0x40;
        let is_bus_id = |tag: &u64| {
            *tag >= LEAST_BUS_ID || self.inits.iter().any(|own| own.bus_id == Some(*tag))
        };
        let has_index = |init: &Init| end.tag.is_none() || init.index == end.index();
        // A task that is confined to its own GPU knows that as number 0, so the rank comes first.
        let by_rank = || self.sole_bus_id(|init| has_index(init) && init.rank == end.rank);
        let by_index = || {
            let is_telling = !self.share_nvlink && end.tag.is_some_and(|tag| tag != 0);
            self.sole_bus_id(has_index).filter(|_| is_telling)
        };
        address(end.tag.filter(is_bus_id).or_else(by_rank).or_else(by_index)?)
    }
}

/// The names of the chosen network's devices, by number and then by process.
pub(super) struct Devices(BTreeMap<u32, BTreeMap<u32, String>>);

/// Whether the network's devices are those of `NET/IB : Using`, as with the `IBext` plugin.
fn is_verbs(log: &Log) -> bool {
    log.network.as_ref().is_some_and(|name| name.starts_with("IB"))
}

impl Devices {
    pub fn of(lines: &HostLines, log: &Log) -> Self {
        let mut names = BTreeMap::<u32, BTreeMap<u32, String>>::new();
        for Entry { pid, event } in &lines.entries {
            let (device, name) = match event {
                Event::Interface { device, name } if log.uses_sockets() => (device, name),
                Event::RdmaPort { device, name, .. } | Event::Fused { device, name }
                    if is_verbs(log) =>
                {
                    (device, name)
                }
                Event::NicGdr { network, device, name, .. }
                    if log.network.as_ref() == Some(network) =>
                {
                    (device, name)
                }
                _ => continue,
            };
            let known = names.entry(*device).or_default().entry(*pid).or_default();
            let mut parts: Vec<_> = known.split('+').filter(|part| !part.is_empty()).collect();
            for part in name.split('+') {
                if !parts.contains(&part) {
                    parts.push(part);
                }
            }
            *known = join(parts, "+");
        }
        Self(names)
    }

    /// Ranks with different `NCCL_IB_HCA` give one number to different devices.
    pub fn name(&self, pid: u32, device: u32) -> Option<&String> {
        let names = self.0.get(&device)?;
        let first = names.values().next()?;
        names.get(&pid).or(names.values().all(|name| name == first).then_some(first))
    }
}

fn connections(lines: &HostLines, ranks: &Ranks, devices: &Devices) -> Vec<Connection> {
    let mut connections = BTreeSet::new();
    for Entry { pid, event } in &lines.entries {
        let Event::Channel(Channel { from, to, transport, net }) = event else { continue };
        let receives = net.as_ref().is_some_and(|net| !net.sends);
        let (own, peer) = if receives { (*to, *from) } else { (*from, *to) };
        // Hosts are alike, so a peer on the network would be taken for one of this host's.
        let peer_address = if net.is_some() { None } else { ranks.address(peer) };
        connections.insert(Connection {
            own: ConnectionEnd { rank: own.rank, address: ranks.address(own) },
            peer: ConnectionEnd { rank: peer.rank, address: peer_address },
            transport: *transport,
            net: net.as_ref().map(|net| NetworkUse {
                device: net.device,
                nic: devices.name(*pid, net.device).cloned(),
                sends: net.sends,
                gdr: net.gdr,
                through_rank: net.through_rank,
            }),
        });
    }
    connections.into_iter().collect()
}

fn gpus(lines: &HostLines, ranks: &Ranks, connections: &[Connection]) -> Vec<LoggedGpu> {
    let mut inits = ranks.inits.clone();
    inits.sort_by_key(|init| std::cmp::Reverse(init.rank_count));
    let completed: BTreeSet<_> = inits.iter().filter(|init| init.is_complete).copied().collect();
    let mut gpus: Vec<LoggedGpu> = Vec::new();
    for init in inits.iter().filter(|init| init.bus_id.is_some() || init.index.is_some()) {
        let address = init.bus_id.and_then(address);
        let is_complete = completed.contains(&Init { is_complete: true, ..*init });
        let is_same = |gpu: &&mut LoggedGpu| {
            gpu.address == address && (address.is_some() || gpu.index == init.index)
        };
        match gpus.iter_mut().find(is_same) {
            Some(gpu) => gpu.is_initialised = gpu.is_initialised.min(Some(is_complete)),
            None => gpus.push(LoggedGpu {
                address,
                index: init.index,
                rank: Some(init.rank),
                is_initialised: Some(is_complete),
            }),
        }
    }
    let in_graph = lines.graph.iter().flat_map(|own| &own.graph.gpus).map(|gpu| gpu.address);
    let ends = connections.iter().flat_map(|own| [own.own.address, own.peer.address]);
    for address in in_graph.chain(ends.flatten()).collect::<BTreeSet<_>>() {
        if gpus.iter().all(|gpu| gpu.address != Some(address)) {
            gpus.push(LoggedGpu {
                address: Some(address),
                index: None,
                rank: None,
                is_initialised: None,
            });
        }
    }
    gpus.sort_by_key(|gpu| (gpu.address, gpu.index));
    gpus
}

fn nics(lines: &HostLines, log: &Log, devices: &Devices) -> Vec<LoggedNic> {
    let mut nics: Vec<LoggedNic> = Vec::new();
    let named = |name: &String| LoggedNic {
        name: name.clone(),
        port: None,
        link_layer: None,
        address: None,
        gdr: None,
    };
    for event in lines.events() {
        let nic = match event {
            Event::Interface { name, .. } if log.uses_sockets() => named(name),
            Event::RdmaPort { name, port, link_layer, .. } if is_verbs(log) => {
                LoggedNic { port: Some(*port), link_layer: Some(*link_layer), ..named(name) }
            }
            // A plugin lists its devices nowhere else.
            Event::NicGdr { network, name, .. }
                if !is_verbs(log) && log.network.as_ref() == Some(network) =>
            {
                named(name)
            }
            _ => continue,
        };
        if !nics.contains(&nic) {
            nics.push(nic);
        }
    }
    for nic in &mut nics {
        for event in lines.events() {
            match event {
                Event::NicAddress { name, address } if *name == nic.name => {
                    nic.address = Some(*address)
                }
                Event::NicGdr { name, is_supported, .. }
                    if name.split('+').any(|own| own == nic.name) =>
                {
                    nic.gdr = Some(*is_supported)
                }
                _ => {}
            }
        }
        let Some(HostGraph { pid, graph, .. }) = &lines.graph else { continue };
        let is_own = |name: &String| name.split('+').any(|own| own == nic.name);
        let net = graph.nets.iter().find(|net| devices.name(*pid, net.device).is_some_and(is_own));
        nic.address = nic.address.or(net.and_then(|net| Some(net.seat.as_ref()?.address)));
    }
    nics
}

fn paths(HostGraph { pid, graph, .. }: &HostGraph, devices: &Devices) -> Vec<LoggedPath> {
    let mut paths = Vec::new();
    for route in &graph.routes {
        let mut path = LoggedPath { from: route.from, gpu: None, nic: None, kind: route.kind };
        match route.to {
            Target::Gpu(address) => path.gpu = Some(address),
            Target::Net(device) => {
                let name = devices.name(*pid, device).cloned();
                path.nic = Some(name.unwrap_or_else(|| format!("NET/{device}")));
            }
        }
        paths.push(path);
    }
    paths
}

//! The fabric's edges, from a driver's graph, from saved output and from the catalogue.

use std::collections::{BTreeMap, BTreeSet};

use crate::catalog::{self, Nvlink};
use crate::model::{
    Arch, Basis, ByAddress, FabricLink, FarEnd, GpuLabel, GpuRecord, KfdLinkKind, KfdNode,
    KfdNodeId, Link, LinkKind, MegabytesPerSecond, Peer, Records, Role, Warning, WarningKind,
    Wiring, find_kfd_node, gpu_at, limits,
};

/// Gives each GPU its part of the graph.
pub(super) fn wired(mut records: Records) -> Records {
    let mut graph = Graph {
        records: &records,
        owners: BTreeMap::new(),
        switched: BTreeSet::new(),
        lacks_switches: records.switch_count().is_some_and(|count| count.found < count.expected),
    };
    for (position, gpu) in records.gpus.iter().enumerate() {
        graph.owners.extend(
            gpu.partitions.iter().map(|partition| (partition.kfd_node, GpuLabel::at(position))),
        );
    }
    graph
        .switched
        .extend(records.functions.iter().filter_map(|function| catalog::nvswitch(function.id()?)));
    let wirings: Vec<_> =
        (0..records.gpus.len()).map(|position| graph.wiring(GpuLabel::at(position))).collect();
    for (gpu, wiring) in records.gpus.iter_mut().zip(wirings) {
        gpu.wiring = wiring;
    }
    for position in 0..records.gpus.len() {
        reconcile(&mut records, GpuLabel::at(position));
    }
    records
}

/// A saved matrix can be older than a saved list of links, and then claims links that are down.
fn reconcile(records: &mut Records, label: GpuLabel) {
    let gpu = &records.gpus[label.position()];
    let Some(wires) = gpu.stated_wires.as_ref().filter(|_| unlisted_wires(gpu) == 0) else {
        return;
    };
    let active = wires.iter().filter(|wire| wire.active).count() as u32;
    let mut claims = Vec::new();
    for (peer, link) in &gpu.wiring.edges {
        if let (Peer::Gpu(other), Some(count @ 1..)) = (*peer, link.count) {
            claims.push((other, count));
        }
    }
    let total: u32 = claims.iter().map(|(_, count)| count).sum();
    // Through a switch, every pair has all of the links.
    let is_switched = total as usize > wires.len();
    let claimed =
        if is_switched { claims.iter().map(|(_, count)| *count).max().unwrap_or(0) } else { total };
    if claimed <= active {
        return;
    }
    let message = format!(
        "the saved matrix gives {label} {claimed} NVLinks, and the saved link status {active} \
         that are active; the status is used"
    );
    records.warnings.push(Warning::new(WarningKind::Disagreement, message).about(gpu.address));
    for (other, count) in claims {
        // Between two GPUs that are wired directly, there is no telling whose link it was.
        let left = (is_switched || active == 0).then_some(count.min(active));
        for (from, to) in [(label, other), (other, label)] {
            if let Some(link) = records.gpus[from.position()].wiring.edges.get_mut(&Peer::Gpu(to))
                && link.kind != LinkKind::None
            {
                *link =
                    Link::direct(link.kind, left.min(link.count), link.min_bandwidth, link.basis);
            }
        }
    }
}

/// How many of its model's links saved output does not cover. An empty list covers them all.
pub(super) fn unlisted_wires(gpu: &GpuRecord) -> usize {
    let Nvlink::Fixed(count, _) = catalog::nvlink(gpu) else { return 0 };
    match gpu.stated_wires.as_deref() {
        Some([]) => 0,
        listed => (count as usize).saturating_sub(listed.map_or(0, <[_]>::len)),
    }
}

struct Graph<'a> {
    records: &'a Records,
    /// The GPU of each KFD node.
    owners: BTreeMap<KfdNodeId, GpuLabel>,
    /// The GPU generations whose switches are in view.
    switched: BTreeSet<Arch>,
    /// Some of a board's switches are gone, and with them an unknown share of each GPU's links.
    lacks_switches: bool,
}

impl Graph<'_> {
    fn gpu(&self, label: GpuLabel) -> &GpuRecord {
        &self.records.gpus[label.position()]
    }

    fn wiring(&self, label: GpuLabel) -> Wiring {
        let gpu = self.gpu(label);
        let mut wiring = Wiring::default();
        if let Some(node) = gpu
            .partitions
            .first()
            .and_then(|first| find_kfd_node(&self.records.kfd_nodes, first.kfd_node))
        {
            self.add_driver_graph(&mut wiring, gpu, node);
        }
        self.add_stated_pairs(&mut wiring, label);
        let is_disabled =
            gpu.vendor.has_fabric(LinkKind::Nvlink) && self.records.host.has_nvlink_disabled;
        if !is_disabled {
            self.add_board_links(&mut wiring, gpu);
        }
        self.add_stated_ends(&mut wiring, gpu);
        if is_disabled || catalog::lacks_fabric(gpu) {
            wiring.isolated = Some(Basis::Inferred);
            wiring.wires.get_or_insert_default();
        }
        wiring
    }

    fn add_driver_graph(&self, wiring: &mut Wiring, gpu: &GpuRecord, node: &KfdNode) {
        let host = node.host_link(&self.records.kfd_nodes);
        // Between partitions, KFD shows neither count nor hops.
        let mut wires = (node.io_links_complete && !gpu.is_partitioned()).then(Vec::new);
        for link in node.io_links.iter().filter(|link| link.kind == KfdLinkKind::Xgmi) {
            let to_host = Some(link) == host;
            let other = self.owners.get(&link.to).copied().filter(|_| !to_host);
            let peer = if to_host { Some(Peer::Cpu) } else { other.map(Peer::Gpu) };
            let other = other.map(|label| self.gpu(label));
            // A GPU stands in the graph as its first partition.
            let is_first = other.is_none_or(|other| {
                other.partitions[0].kfd_node == link.to && !std::ptr::eq(other, gpu)
            });
            if let Some(peer) = peer
                && is_first
            {
                let partitioned =
                    gpu.is_partitioned() || other.is_some_and(GpuRecord::is_partitioned);
                wiring.edges.entry(peer).or_insert(link.as_xgmi(partitioned));
            }

            let whole = link.as_xgmi(false);
            let wire = FabricLink {
                kind: LinkKind::Xgmi,
                peer,
                peer_address: other.and_then(|other| other.address),
                active: link.enabled,
                rate: link.min_bandwidth,
                basis: Basis::Observed,
            };
            if let Some(known) = &mut wires {
                known.extend(std::iter::repeat_n(wire, whole.count.unwrap_or(1) as usize));
                if !to_host && whole.hops.is_none() || !limits::FABRIC_LINKS.allows(known.len()) {
                    wires = None;
                }
            }
        }
        if let Some(wires) = &mut wires {
            wires.sort_by_key(|wire| (wire.peer.is_none(), wire.peer));
        }
        wiring.wires = wires;
        wiring.complete = node.io_links_complete.then_some(Basis::Observed);
    }

    fn add_stated_pairs(&self, wiring: &mut Wiring, label: GpuLabel) {
        let stated = &self.records.stated_pairs;
        let Some(row) = stated.row(&label.to_string()) else { return };
        for (cell, name) in row.iter().zip(stated.labels()) {
            let Ok(other) = name.parse::<GpuLabel>() else { continue };
            // A NIC can be called `gpu7`.
            if other == label
                || !name.starts_with("GPU")
                || other.position() >= self.records.gpus.len()
            {
                continue;
            }
            if let Some(link) = cell.xgmi {
                wiring.edges.entry(Peer::Gpu(other)).or_insert(link);
            }
            if let Some(count) = cell.nvlinks {
                let rate = stated_rate(self.gpu(label)).min(stated_rate(self.gpu(other)));
                wiring.edges.insert(
                    Peer::Gpu(other),
                    Link::direct(LinkKind::Nvlink, Some(count.into()), rate, Basis::Imported),
                );
            }
        }
    }

    fn peer_at(&self, end: FarEnd) -> Option<Peer> {
        match end {
            FarEnd::Switch => Some(Peer::Nvswitch),
            FarEnd::Cpu => Some(Peer::Cpu),
            FarEnd::Device(address) => {
                let is_switch = self
                    .records
                    .functions
                    .at(address)
                    .is_some_and(|function| function.role == Some(Role::Nvswitch));
                gpu_at(&self.records.gpus, address)
                    .map(Peer::Gpu)
                    .or(is_switch.then_some(Peer::Nvswitch))
            }
        }
    }

    fn add_stated_ends(&self, wiring: &mut Wiring, gpu: &GpuRecord) {
        let Some(ends) = &gpu.stated_ends else { return };
        let rate = stated_rate(gpu).or(gpu.arch.value().and_then(catalog::nvlink_rate));
        let blank = FabricLink {
            kind: LinkKind::Nvlink,
            peer: None,
            peer_address: None,
            active: None,
            rate,
            basis: Basis::Imported,
        };
        // A board's links that lead nowhere are kept, with their state unknown.
        let wires = wiring.wires.get_or_insert_default();
        let mut counts = BTreeMap::<Option<Peer>, u32>::new();
        for (order, end) in ends.iter().enumerate() {
            let position = end.link.map_or(order, usize::from);
            if !limits::FABRIC_LINKS.allows(position) {
                continue;
            }
            if wires.len() <= position {
                wires.resize(position + 1, blank);
            }
            let wire = &mut wires[position];
            wire.peer = self.peer_at(end.to);
            if let (FarEnd::Device(address), None | Some(Peer::Gpu(_))) = (end.to, wire.peer) {
                wire.peer_address = Some(address);
            }
            wire.basis = Basis::Imported;
            *counts.entry(wire.peer).or_default() += u32::from(*wire.active.get_or_insert(true));
        }
        // A device that is not in view may be a switch, unless other links lead straight to GPUs.
        let is_direct = !counts.contains_key(&None)
            || counts.keys().any(|peer| matches!(peer, Some(Peer::Gpu(_))));
        if is_direct && !counts.contains_key(&Some(Peer::Nvswitch)) {
            wiring.complete = Some(Basis::Imported);
            wiring.edges.remove(&Peer::Nvswitch);
        }
        for (peer, count) in counts {
            let link = Link::direct(LinkKind::Nvlink, Some(count), rate, Basis::Imported);
            match peer {
                Some(Peer::Nvswitch) => drop(wiring.edges.insert(Peer::Nvswitch, link)),
                Some(peer) => drop(wiring.edges.entry(peer).or_insert(link)),
                None => {}
            }
        }
    }

    /// The single links that saved output lists, then those that the product is known to have.
    fn add_board_links(&self, wiring: &mut Wiring, gpu: &GpuRecord) {
        let board = match catalog::nvlink(gpu) {
            Nvlink::Fixed(count, rate) => Some((count, rate)),
            _ if gpu.stated_wires.is_none() => return,
            _ => None,
        };
        let has_switch =
            board.is_some() && gpu.arch.value().is_some_and(|arch| self.switched.contains(&arch));
        let blank = FabricLink {
            kind: LinkKind::Nvlink,
            peer: has_switch.then_some(Peer::Nvswitch),
            peer_address: None,
            active: None,
            rate: board.map(|(_, rate)| rate),
            basis: Basis::Inferred,
        };
        let mut wires = Vec::new();
        for stated in gpu.stated_wires.iter().flatten() {
            wires.push(FabricLink {
                active: Some(stated.active),
                rate: stated.rate,
                basis: Basis::Imported,
                ..blank
            });
        }
        let all_stated = unlisted_wires(gpu) == 0;
        let active = all_stated
            .then(|| wires.iter().filter(|wire| wire.active == Some(true)).count() as u32);
        wires.extend(std::iter::repeat_n(blank, unlisted_wires(gpu)));
        wiring.wires = Some(wires);

        if active == Some(0) {
            wiring.isolated = Some(Basis::Imported);
        }
        if let Some((count, nominal)) = board
            && has_switch
        {
            let count =
                active.map(|active| active.min(count)).or((!self.lacks_switches).then_some(count));
            let rate = stated_rate(gpu).unwrap_or(nominal);
            wiring.edges.insert(
                Peer::Nvswitch,
                Link::direct(LinkKind::Nvlink, count, Some(rate), Basis::Inferred),
            );
        }
    }
}

fn stated_rate(gpu: &GpuRecord) -> Option<MegabytesPerSecond> {
    gpu.stated_wires.iter().flatten().filter_map(|wire| wire.rate).min()
}

//! Checks of what KFD shows: xGMI links and partitions.

use std::collections::BTreeMap;

use super::{Severity, Subject, Tally};
use crate::model::{
    AnyGpu, KfdLink, KfdLinkKind, KfdNode, KfdNodeKind, Role, Topology, Vendor, join,
};

const RESEAT: &str = "search dmesg for xgmi, then reseat the GPUs or their bridge";

pub(super) fn partition_count(machine: &Subject<'_>, tally: &mut Tally) {
    let topology = machine.topology;
    let any_unseen = topology
        .kfd_nodes()
        .iter()
        .any(|node| node.kind.is_none_or(|kind| kind == KfdNodeKind::Hidden));
    let has_bmc = topology.functions().any(|function| function.role() == Some(Role::Display));
    let remedy = format!(
        "older kernels allow 64 DRM devices, and {} takes one; blacklist its driver (ast or \
         mgag200), or upgrade the kernel",
        if has_bmc { "this machine's BMC video" } else { "a BMC's video" }
    );
    for gpu in topology.all_gpus().filter(|gpu| {
        gpu.arch().is_some_and(|arch| arch.partitions()) || gpu.expected_partitions().is_some()
    }) {
        match gpu.expected_partitions() {
            None => tally.skip(gpu.label(), "neither a partition mode nor a peer tells the count"),
            Some(_) if !gpu.lacks_partitions() => tally.pass(),
            Some(_) if any_unseen => {
                tally.skip(gpu.label(), "some KFD nodes are hidden or unreadable")
            }
            Some(expected) => tally.find(
                Severity::Error,
                gpu.address(),
                format!(
                    "{} has {} partitions, where {expected} are expected",
                    gpu.name(),
                    gpu.partitions().len()
                ),
                &remedy,
            ),
        }
    }
}

pub(super) fn xgmi_link(machine: &Subject<'_>, tally: &mut Tally) {
    let topology = machine.topology;
    let mut hives: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (gpu, node) in topology.all_gpus().filter_map(|gpu| Some((gpu, gpu.kfd_node()?))) {
        if let Some(hive) = node.hive {
            hives.entry(hive).or_default().push((gpu, node));
        }
    }
    for mut members in hives.into_values().filter(|members| members.len() > 1) {
        members.retain(|(gpu, node)| {
            let unknown = if gpu.is_partitioned() {
                Some("KFD shows no wiring between partitioned GPUs")
            } else {
                (!node.io_links_complete).then_some("some of KFD's links are unreadable")
            };
            unknown.inspect(|reason| tally.skip(gpu.label(), reason)).is_none()
        });
        if !ends_disagree(&members, tally) {
            count_neighbours(topology, &members, tally);
        }
    }
}

fn describe(link: Option<&KfdLink>) -> String {
    let Some(link) = link else { return "no link".into() };
    let parts = [
        link.weight.map(|weight| format!("weight {weight}")),
        link.max_bandwidth.map(|rate| rate.to_string()),
        (link.enabled == Some(false)).then(|| "disabled".into()),
    ];
    join(parts.into_iter().flatten(), ", ")
}

fn ends_disagree(members: &[(AnyGpu<'_>, &KfdNode)], tally: &mut Tally) -> bool {
    let before = tally.findings.len();
    for (at, (a, node_a)) in members.iter().enumerate() {
        for (b, node_b) in &members[at + 1..] {
            let (there, back) = (node_a.xgmi_to(node_b.id), node_b.xgmi_to(node_a.id));
            // A field that is garbled at one end is unknown, which is no disagreement.
            let agree = match there.zip(back) {
                Some((there, back)) => {
                    there.weight.zip(back.weight).is_none_or(|(a, b)| a == b)
                        && there.max_bandwidth == back.max_bandwidth
                        && there.enabled.zip(back.enabled).is_none_or(|(a, b)| a == b)
                }
                None => there.is_none() && back.is_none(),
            };
            if !agree {
                let message = format!(
                    "the ends of an xGMI link disagree: {} states {}, and {} states {}",
                    a.name(),
                    describe(there),
                    b.name(),
                    describe(back)
                );
                let strength =
                    |link: Option<&KfdLink>| link.map(|link| (link.enabled, link.max_bandwidth));
                tally.find(
                    Severity::Error,
                    if strength(back) < strength(there) { b.address() } else { a.address() },
                    message,
                    RESEAT,
                );
            }
        }
    }
    tally.findings.len() > before
}

fn count_neighbours(topology: &Topology, members: &[(AnyGpu<'_>, &KfdNode)], tally: &mut Tally) {
    let to_gpus = |node: &KfdNode| {
        let host = node.host_link(topology.kfd_nodes()).copied();
        node.io_links
            .iter()
            .copied()
            .filter(|link| link.kind == KfdLinkKind::Xgmi && Some(*link) != host)
            .collect::<Vec<_>>()
    };
    let links: Vec<_> = members.iter().map(|(_, node)| to_gpus(node)).collect();
    // Older kernels and chips state no bandwidth on any link.
    let rates_stated = links.iter().flatten().any(|link| link.max_bandwidth.is_some());
    let is_direct = |link: &&KfdLink| {
        link.xgmi_hops() == Some(1)
            && link.enabled != Some(false)
            && (link.max_bandwidth.is_some() || !rates_stated)
    };
    let counts: Vec<_> = links.iter().map(|links| links.iter().filter(is_direct).count()).collect();
    let most = counts.iter().copied().max().unwrap_or(0);
    // The neighbours of a GPU that is out of KFD lack a link through no fault of their own.
    let any_absent = topology.all_gpus().any(|gpu| {
        gpu.vendor() == Vendor::Amd
            && gpu.partitions().is_empty()
            && gpu.arch() == members.first().and_then(|(gpu, _)| gpu.arch())
    });
    for (((gpu, _), links), count) in members.iter().zip(&links).zip(counts) {
        match count == most {
            true if most == 0 => tally.skip(gpu.label(), "KFD shows no direct link in its hive"),
            true => tally.pass(),
            false if any_absent => {
                tally.skip(gpu.label(), "a GPU that may be a neighbour is not in KFD")
            }
            false if links.iter().any(|link| link.xgmi_hops().is_none()) => {
                tally.skip(gpu.label(), "the weight of a link is unknown")
            }
            false => tally.find(
                Severity::Error,
                gpu.address(),
                format!(
                    "{} has {count} direct xGMI neighbours, where its hive peers have {most}",
                    gpu.name()
                ),
                RESEAT,
            ),
        }
    }
}

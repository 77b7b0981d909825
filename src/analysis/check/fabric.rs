//! Checks of what KFD shows: xGMI links and partitions.

use std::collections::BTreeMap;

use super::{Severity, Statement, Subject, Tally};
use crate::model::{
    Gpu, HiveId, KfdLink, KfdLinkKind, KfdNode, KfdNodeKind, LinkKind, Role, Topology, join,
};

const RESEAT: &str = "search dmesg for xgmi, then reseat the GPUs or their bridge";

pub(super) fn partition_count(machine: &Subject<'_>, tally: &mut Tally) {
    let topology = machine.topology;
    // A node that cannot be read may be the very partition that seems to be missing.
    let any_unseen = topology
        .kfd_nodes()
        .iter()
        .any(|node| matches!(node.kind, None | Some(KfdNodeKind::Hidden)));
    let has_bmc = topology.functions().any(|function| function.role() == Some(Role::Display));
    let culprit = if has_bmc { "this machine's BMC video" } else { "a BMC's video" };
    let remedy = format!(
        "older kernels allow 64 DRM devices, and {culprit} takes one; blacklist its driver (ast \
         or mgag200), or upgrade the kernel"
    );

    for gpu in topology.gpus() {
        let Some(expected) = gpu.expected_partitions() else {
            if gpu.arch().is_some_and(|arch| arch.partitions()) {
                tally.skip(gpu.label(), "neither a partition mode nor a peer tells the count");
            }
            continue;
        };
        if !gpu.lacks_partitions() {
            tally.pass();
        } else if any_unseen {
            tally.skip(gpu.label(), "some KFD nodes are hidden or unreadable");
        } else {
            let found = gpu.partitions().len();
            let short = Statement::about(gpu).has().value(found).words("partitions, where");
            tally.state(Severity::Error, short.value(expected).words("are expected"), &remedy);
        }
    }
}

/// A GPU of an xGMI hive.
struct Member<'t> {
    gpu: Gpu<'t>,
    node: &'t KfdNode,
}

pub(super) fn xgmi_link(machine: &Subject<'_>, tally: &mut Tally) {
    for gpu in machine.discrete_gpus().filter(|gpu| !gpu.vendor().has_fabric(LinkKind::Nvlink)) {
        let has_none = gpu.fabric_links().is_some_and(<[_]>::is_empty);
        if gpu.kfd_node().is_none() && !has_none {
            tally.skip(gpu.label(), "KFD's links are not in view");
        }
    }
    for hive in hives(machine.topology).into_values() {
        if hive.len() < 2 {
            continue;
        }
        let mut members = Vec::new();
        for member in hive {
            if member.gpu.is_partitioned() {
                tally.skip(member.gpu.label(), "KFD shows no wiring between partitioned GPUs");
            } else if !member.node.io_links_complete {
                tally.skip(member.gpu.label(), "some of KFD's links are unreadable");
            } else {
                members.push(member);
            }
        }
        // A link whose ends disagree also lowers a count, and one fault should be told once.
        let findings_before = tally.findings.len();
        compare_ends(&members, tally);
        if tally.findings.len() == findings_before {
            count_neighbours(machine.topology, &members, tally);
        }
    }
}

fn hives(topology: &Topology) -> BTreeMap<HiveId, Vec<Member<'_>>> {
    let mut hives = BTreeMap::<_, Vec<_>>::new();
    for gpu in topology.gpus() {
        if let Some(node) = gpu.kfd_node()
            && let Some(hive) = node.hive
        {
            hives.entry(hive).or_default().push(Member { gpu, node });
        }
    }
    hives
}

fn compare_ends(members: &[Member<'_>], tally: &mut Tally) {
    for (position, first) in members.iter().enumerate() {
        for second in &members[position + 1..] {
            let there = first.node.xgmi_to(second.node.id);
            let back = second.node.xgmi_to(first.node.id);
            if ends_agree(there, back) {
                continue;
            }
            let message = format!(
                "the ends of an xGMI link disagree: {} states {}, and {} states {}",
                first.gpu.name(),
                describe(there),
                second.gpu.name(),
                describe(back)
            );
            let weaker = if is_weaker(back, there) { second } else { first };
            let unlike = Statement::plain(message).at(weaker.gpu.address());
            tally.state(Severity::Error, unlike.of_condition("ends-disagree"), RESEAT);
        }
    }
}

fn ends_agree(there: Option<&KfdLink>, back: Option<&KfdLink>) -> bool {
    let (Some(there), Some(back)) = (there, back) else {
        return there.is_none() && back.is_none();
    };
    there.max_bandwidth == back.max_bandwidth
        && !differ(there.weight, back.weight)
        && !differ(there.enabled, back.enabled)
}

/// A field that is garbled at one end is unknown, which is no disagreement.
fn differ<T: PartialEq>(ours: Option<T>, theirs: Option<T>) -> bool {
    ours.is_some() && theirs.is_some() && ours != theirs
}

/// A missing link is the weakest, then a disabled one, then a slow one.
fn is_weaker(link: Option<&KfdLink>, other: Option<&KfdLink>) -> bool {
    let Some(other) = other else { return false };
    let Some(link) = link else { return true };
    link.enabled.cmp(&other.enabled).then(link.max_bandwidth.cmp(&other.max_bandwidth)).is_lt()
}

fn describe(link: Option<&KfdLink>) -> String {
    let Some(link) = link else { return "no link".into() };
    let mut parts = Vec::new();
    if let Some(weight) = link.weight {
        parts.push(format!("weight {weight}"));
    }
    if let Some(rate) = link.max_bandwidth {
        parts.push(rate.to_string());
    }
    if link.enabled == Some(false) {
        parts.push("disabled".into());
    }
    join(parts, ", ")
}

impl Member<'_> {
    /// Its xGMI links, less the one to its CPU.
    fn links_to_gpus(&self) -> impl Iterator<Item = &KfdLink> {
        let host = self.node.host_link(self.gpu.topology().kfd_nodes());
        self.node
            .io_links
            .iter()
            .filter(move |link| link.kind == KfdLinkKind::Xgmi && Some(*link) != host)
    }

    /// Where the hive states rates at all, a link without one is down.
    fn direct_neighbours(&self, hive_states_rates: bool) -> usize {
        let mut count = 0;
        for link in self.links_to_gpus() {
            let is_up =
                link.enabled != Some(false) && (link.max_bandwidth.is_some() || !hive_states_rates);
            if is_up && link.xgmi_hops() == Some(1) {
                count += 1;
            }
        }
        count
    }
}

/// Every GPU of a healthy hive has as many direct neighbours as every other.
fn count_neighbours(topology: &Topology, members: &[Member<'_>], tally: &mut Tally) {
    // Older kernels and chips state no bandwidth on any link.
    let states_rates =
        members.iter().flat_map(Member::links_to_gpus).any(|link| link.max_bandwidth.is_some());
    let Some(most) = members.iter().map(|member| member.direct_neighbours(states_rates)).max()
    else {
        return;
    };
    // The neighbours of a GPU that is out of KFD lack a link through no fault of their own.
    let arch = members[0].gpu.arch();
    let any_absent = topology.gpus().any(|gpu| {
        gpu.vendor().has_fabric(LinkKind::Xgmi) && gpu.partitions().is_empty() && gpu.arch() == arch
    });

    for member in members {
        let gpu = member.gpu;
        let count = member.direct_neighbours(states_rates);
        if most == 0 {
            tally.skip(gpu.label(), "KFD shows no direct link in its hive");
        } else if count == most {
            tally.pass();
        } else if any_absent {
            tally.skip(gpu.label(), "a GPU that may be a neighbour is not in KFD");
        } else if member.links_to_gpus().any(|link| link.xgmi_hops().is_none()) {
            tally.skip(gpu.label(), "the weight of a link is unknown");
        } else {
            let short = Statement::about(gpu)
                .has()
                .value(count)
                .words("direct xGMI neighbours, where")
                .either("its", "their")
                .words("hive peers have")
                .value(most);
            tally.state(Severity::Error, short.of_condition("missing-link"), RESEAT);
        }
    }
}

//! lscpu's summary. Newer releases indent it by sections, and pastes often lose that.

use std::collections::BTreeMap;

use crate::formats::paste::without_remark;
use crate::model::{CpuArch, CpuModel, CpuSet, NumaId, NumaNode, limits};
use crate::parse::cpuinfo;

const ONLINE: &str = "On-line CPU(s) list";
const NODE_COUNT: &str = "NUMA node(s)";

#[derive(Debug, PartialEq)]
pub(super) struct Summary {
    pub arch: Option<CpuArch>,
    pub model: Option<CpuModel>,
    pub has_hypervisor: bool,
    pub cpus: Option<CpuSet>,
    pub nodes: Option<Vec<NumaNode>>,
    /// It tells of nodes, and does not list them all.
    pub lacks_nodes: bool,
}

fn node_id(key: &str) -> Option<NumaId> {
    let id: NumaId = key.strip_prefix("NUMA node")?.strip_suffix(" CPU(s)")?.parse().ok()?;
    limits::NUMA_ID.allows(id.get()).then_some(id)
}

/// The lines that are read, where their values are of the right kind.
pub(super) fn fields(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.lines().filter_map(|line| {
        let (key, value) = without_remark(line).split_once(':')?;
        let (key, value) = (key.trim(), value.trim());
        let is_word =
            !value.is_empty() && value.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_');
        let is_read = match key {
            "Architecture" => is_word && cpuinfo::machine(value).is_ok(),
            "Vendor ID" => {
                matches!(value, "GenuineIntel" | "AuthenticAMD" | "HygonGenuine" | "CentaurHauls")
            }
            "CPU(s)" | "CPU family" | "Model" | NODE_COUNT => value.parse::<u32>().is_ok(),
            "Hypervisor vendor" => return Some((key, "present")),
            _ => (key == ONLINE || node_id(key).is_some()) && value.parse::<CpuSet>().is_ok(),
        };
        is_read.then_some((key, value))
    })
}

/// `None` where `text` is something else.
pub(super) fn parse(text: &str) -> Option<Summary> {
    if !text.contains("CPU(s)") {
        return None;
    }
    // Of a hybrid's several kinds of core, the first stands.
    let mut first = BTreeMap::new();
    for (key, value) in fields(text) {
        first.entry(key).or_insert(value);
    }
    let get = |key| first.get(key).copied();
    let mut nodes = Vec::new();
    for (key, value) in &first {
        let Some(id) = node_id(key) else { continue };
        nodes.push(NumaNode { id, cpus: value.parse().ok(), memory_bytes: None, distances: None });
    }
    nodes.sort_by_key(|node| node.id);
    let online: Option<CpuSet> = get(ONLINE).and_then(|list| list.parse().ok());
    let online = online.filter(|cpus| !cpus.is_empty());
    if online.is_none() && nodes.is_empty() && get("Architecture").and(get("CPU(s)")).is_none() {
        return None;
    }

    // In a container, the nodes are the host's, and hold CPUs that are not online there.
    let of_nodes = NumaNode::cpus_of_all(&nodes);
    let holds =
        |cpus: &CpuSet| of_nodes.as_ref().is_some_and(|all| all.intersection(cpus) == *cpus);
    let announced = get(NODE_COUNT).and_then(|count| count.parse::<usize>().ok());
    let is_whole = match announced {
        Some(count) => count == nodes.len() && online.as_ref().is_none_or(holds),
        None => online.as_ref().is_some_and(holds),
    };
    let lacks_nodes = !is_whole && (announced.is_some() || !nodes.is_empty());
    Some(Summary {
        arch: get("Architecture").and_then(|name| cpuinfo::machine(name).ok()),
        model: get("Vendor ID")
            .map(|vendor| CpuModel::new(vendor, get("CPU family"), get("Model"))),
        has_hypervisor: get("Hypervisor vendor").is_some(),
        cpus: online.or(of_nodes.filter(|_| is_whole)),
        nodes: Some(nodes).filter(|nodes| is_whole && !nodes.is_empty()),
        lacks_nodes,
    })
}

/// `text` without a last line that has no end, and may have lost some of the online CPUs. Those of
/// a node are checked against them.
pub(super) fn without_cut_line(text: &str) -> &str {
    match text.rsplit_once('\n') {
        Some((before, last)) if last.trim_start().starts_with(ONLINE) => before,
        _ => text,
    }
}

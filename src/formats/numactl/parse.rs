//! `numactl --hardware`.

use std::collections::BTreeMap;

use crate::model::{Bytes, CpuId, NumaId, NumaNode, limits};

pub(crate) fn is_line(line: &str) -> bool {
    let is_row = line.trim().split_once(':').is_some_and(|(node, row)| {
        node.parse::<u16>().is_ok()
            && row.split_whitespace().all(|word| word.parse::<u16>().is_ok())
    });
    line.starts_with("node ") || line.starts_with("available: ") || is_row
}

/// `text` without a last line that has no end, and may have lost some of its node's CPUs.
pub(crate) fn without_cut_line(text: &str) -> &str {
    match text.rsplit_once('\n') {
        Some((before, last)) if last.starts_with("node ") && !last.ends_with("MB") => before,
        _ => text,
    }
}

/// Empty where `text` is something else, or lacks a node that it announces.
pub(crate) fn parse(text: &str) -> Vec<NumaNode> {
    let mut nodes = BTreeMap::<NumaId, NumaNode>::new();
    let (mut announced, mut in_distances) = (None, false);
    for (key, value) in text.lines().filter_map(|line| line.trim().split_once(':')) {
        let numbers = || value.split_whitespace().map_while(|word| word.parse::<u32>().ok());
        let id =
            |text: &str| text.parse().ok().filter(|id: &NumaId| limits::NUMA_ID.allows(id.get()));
        match key.split(' ').collect::<Vec<_>>()[..] {
            ["available"] => announced = numbers().next(),
            ["node", "distances"] => in_distances = true,
            ["node", number, what] => {
                let Some(id) = id(number) else { continue };
                let node = nodes.entry(id).or_insert(NumaNode {
                    id,
                    cpus: None,
                    memory_bytes: None,
                    distances: None,
                });
                match what {
                    "cpus" => {
                        node.cpus = Some(
                            numbers()
                                .filter(|cpu| limits::CPU_ID.allows(*cpu))
                                .map(CpuId)
                                .collect(),
                        )
                    }
                    "size" => {
                        node.memory_bytes =
                            numbers().next().map(|mebibytes| Bytes(u64::from(mebibytes) << 20))
                    }
                    _ => {}
                }
            }
            [number] if in_distances && numbers().count() == nodes.len() => {
                let row = nodes.keys().copied().zip(numbers()).collect();
                if let Some(node) = id(number).and_then(|id| nodes.get_mut(&id)) {
                    node.distances.get_or_insert(row);
                }
            }
            _ => {}
        }
    }
    if announced == Some(nodes.len() as u32) { nodes.into_values().collect() } else { Vec::new() }
}

//! The best-connected subset of some GPUs.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use crate::model::{Device, PciClass};

/// The sets tried in all. Up to 12 GPUs, that is every one.
const EFFORT: usize = 200_000;

/// How far apart two GPUs are. Nearer sorts first, and unknown last.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Distance {
    SameGpu,
    Fabric {
        hops: u32,
        links: Reverse<Option<u32>>,
    },
    Pci(PciClass),
    /// No fabric and no PCI path; all that is known is whether they share a NUMA node.
    Numa {
        apart: bool,
    },
    Unknown,
}

fn distance(a: Device<'_>, b: Device<'_>) -> Distance {
    let route = a.topology().route(a, b);
    match (route.fabric(), route.pci()) {
        _ if a == b => Distance::SameGpu,
        (Some(link), _) => {
            Distance::Fabric { hops: link.hops.unwrap_or(u32::MAX), links: Reverse(link.count) }
        }
        (None, Some(class)) => Distance::Pci(class),
        (None, None) => a
            .numa_node()
            .zip(b.numa_node())
            .map_or(Distance::Unknown, |(a, b)| Distance::Numa { apart: a != b }),
    }
}

/// Positions in `gpus`, ascending. The best set has the fewest pairs at the worst distance, then
/// at the next worst, and so on; sharing a NUMA node settles ties. It is found by beam search.
pub(super) fn best_connected(gpus: &[Device<'_>], count: usize) -> Vec<usize> {
    let pairs: Vec<Vec<_>> =
        gpus.iter().map(|a| gpus.iter().map(|b| distance(*a, *b)).collect()).collect();
    let worst_first: Vec<_> =
        pairs.iter().flatten().collect::<BTreeSet<_>>().into_iter().rev().collect();
    let slot = |distance: &Distance| worst_first.partition_point(|other| *other > distance);
    // After the distances come two tallies: GPUs of unknown locality, and pairs on different nodes.
    let (unplaced, split) = (worst_first.len(), worst_first.len() + 1);
    let nodes: Vec<_> = gpus.iter().map(|gpu| gpu.numa_node()).collect();

    let width = (EFFORT / gpus.len() / count).max(1);
    let mut beam = BTreeSet::from([(vec![0u32; split + 1], Vec::<usize>::new())]);
    for _ in 0..count {
        for (tally, members) in std::mem::take(&mut beam).into_iter().take(width) {
            for added in 0..gpus.len() {
                let Err(at) = members.binary_search(&added) else { continue };
                let (mut tally, mut members) = (tally.clone(), members.clone());
                tally[unplaced] += u32::from(nodes[added].is_none());
                for member in &members {
                    tally[slot(&pairs[added][*member].max(pairs[*member][added]))] += 1;
                    tally[split] += u32::from(nodes[added] != nodes[*member]);
                }
                members.insert(at, added);
                beam.insert((tally, members));
            }
        }
    }
    beam.pop_first().map(|(_, members)| members).unwrap_or_default()
}

//! Which of a job's GPUs each rank gets.

use super::Options;
use crate::analysis::runtime::Agent;

/// One rank's use of one GPU. CPUs and NICs are divided among seats, so that a rank with several
/// GPUs gets those of each.
#[derive(Debug, Clone, Copy)]
pub(super) struct Seat<'t> {
    pub rank: usize,
    pub agent: Agent<'t>,
}

/// The seats of `ranks` ranks, in rank order. Every rank and every GPU has at least one.
pub(super) fn seats<'t>(gpus: &[Agent<'t>], ranks: usize, options: &Options) -> Vec<Seat<'t>> {
    let mut seats = Vec::new();
    if options.is_masked_by_launcher {
        for rank in 0..ranks {
            seats.extend(gpus.iter().map(|&agent| Seat { rank, agent }));
        }
    } else if ranks >= gpus.len() && options.is_indexed_by_rank() {
        // Such a program takes `local_rank % device_count`.
        seats.extend((0..ranks).map(|rank| Seat { rank, agent: gpus[rank % gpus.len()] }));
    } else if ranks >= gpus.len() {
        seats.extend((0..ranks).map(|rank| Seat { rank, agent: gpus[rank * gpus.len() / ranks] }));
    } else {
        seats = share_out(gpus, ranks);
    }
    seats
}

/// Runs of neighbouring GPUs, whose lengths differ by one at most.
fn share_out<'t>(gpus: &[Agent<'t>], ranks: usize) -> Vec<Seat<'t>> {
    let node = |agent: &Agent<'_>| agent.gpu.numa_node();
    let mut ordered = gpus.to_vec();
    // A mask may take sockets in turn. A lone rank keeps the mask's order.
    if ranks > 1 {
        ordered
            .sort_by_cached_key(|agent| gpus.iter().position(|other| node(other) == node(agent)));
    }

    let mut seats = Vec::new();
    let least = gpus.len() / ranks;
    let mut rest = &ordered[..];
    for rank in 0..ranks {
        let ranks_left = ranks - rank;
        let left_over = rest.len() - least * ranks_left;
        // A GPU that is left over waits for a rank on its own node, for as long as it can.
        let takes_one_more = left_over == ranks_left
            || left_over > 0 && node(&rest[least - 1]) == node(&rest[least]);
        let (own, later) = rest.split_at(least + usize::from(takes_one_more));
        seats.extend(own.iter().map(|&agent| Seat { rank, agent }));
        rest = later;
    }
    seats
}

//! The last columns of `topo -m`: CPU Affinity, NUMA Affinity and GPU NUMA ID.
//!
//! Any of them can be empty, as for a GPU whose CPUs are outside the job's cpuset, and pasting
//! can lose the tabs that would say which.

use super::topo::Affinity;
use crate::model::{NumaId, limits};

/// nvidia-smi cuts a CPU list off after this many items, without a sign.
const CPU_ITEMS: usize = 6;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
struct Cells<'a> {
    cpus: &'a str,
    numa: &'a str,
    own_node: &'a str,
}

/// `tails` holds what follows the matrix cells in each GPU's row.
pub(crate) fn of_rows(header: &str, tails: &[&str]) -> Vec<Affinity> {
    let columns = ["CPU Affinity", "NUMA Affinity", "GPU NUMA"]
        .iter()
        .filter(|title| header.contains(*title))
        .count();
    let rows: Vec<_> = tails.iter().map(|tail| cells(tail, columns)).collect();
    let lists_differ = rows.iter().any(|row| row.numa.contains(',') && row.numa != rows[0].numa);
    let mut affinities = Vec::new();
    for row in rows {
        let memory_node = node(row.own_node);
        // With memory of its own, a GPU lists its CPU's node and then nodes of GPU memory. Any
        // other list, such as `0-1`, means that the node is not known.
        let first_of_list = row
            .numa
            .split_once(',')
            .filter(|_| memory_node.is_some() || lists_differ)
            .map(|(first, _)| first);
        let is_whole = !row.cpus.is_empty() && row.cpus.split(',').count() < CPU_ITEMS;
        affinities.push(Affinity {
            cpus: row.cpus.parse().ok().filter(|_| is_whole),
            numa_node: node(first_of_list.unwrap_or(row.numa)),
            memory_node,
        });
    }
    affinities
}

fn node(text: &str) -> Option<NumaId> {
    text.parse().ok().filter(|node: &NumaId| limits::NUMA_ID.allows(node.get()))
}

fn cells(tail: &str, columns: usize) -> Cells<'_> {
    let mut words: Vec<_> = tail.split_whitespace().take(3).collect();
    if words.len() < columns {
        let has_empty_first_cell = tail.trim_start_matches(' ').starts_with("\t\t");
        // One CPU and no node is no reading that a driver gives.
        let starts_with_node = columns > 1
            && words.first().is_some_and(|word| word.parse::<u32>().is_ok())
            && !tail.ends_with(char::is_whitespace);
        if columns > 1 && has_empty_first_cell || starts_with_node {
            words.insert(0, "");
        } else if columns == 3 && words.len() == 2 && !tail.contains('\t') && words[1] == "N/A" {
            // A list that is CPUs without a node, or nodes without CPUs.
            return Cells::default();
        }
    }
    let word = |position: usize| words.get(position).copied().unwrap_or_default();
    Cells { cpus: word(0), numa: word(1), own_node: word(2) }
}

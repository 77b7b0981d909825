//! Divides cores among ranks along the borders of L3 domains.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::cpus::Core;
use super::shares::Seat;
use crate::model::{CpuId, Topology};

/// The cores that one rank is given.
pub(super) struct Share {
    pub rank: usize,
    pub cores: Vec<Core>,
}

/// Each CPU's L3 domain, by its position in the topology's list.
pub(super) struct Domains(BTreeMap<CpuId, usize>);

impl Domains {
    pub fn of(topology: &Topology) -> Self {
        let mut of_cpu = BTreeMap::new();
        for (position, domain) in topology.l3_domains().unwrap_or_default().iter().enumerate() {
            of_cpu.extend(domain.cpus().iter().map(|cpu| (cpu, position)));
        }
        Self(of_cpu)
    }

    /// Whole domains for each rank where there are enough, and else a part of one domain. `seats`
    /// are in rank order, and a rank's share goes by how many it has.
    ///
    /// `None` where plain runs of cores are better: the cores are all of one domain, or a rank
    /// would get under half of an even share, or fewer than the `each` that was asked for.
    pub fn divide(
        &self,
        cores: &[Core],
        seats: &[Seat<'_>],
        each: Option<usize>,
    ) -> Option<Vec<Share>> {
        let domains = self.group(cores);
        if domains.len() < 2 {
            return None;
        }
        let ranks: Vec<_> = seats.chunk_by(|a, b| a.rank == b.rank).collect();
        let weights: Vec<_> = ranks.iter().map(|seats| seats.len()).collect();
        let least =
            |weight: usize| each.unwrap_or((cores.len() * weight).div_ceil(2 * seats.len()));
        let is_enough = |divided: &Vec<Vec<Core>>| {
            divided.iter().zip(&weights).all(|(own, weight)| own.len() >= least(*weight))
        };
        // A small domain can starve the rank that it falls to, so the smallest are set aside in turn.
        let sizes: BTreeSet<_> = domains.iter().map(Vec::len).collect();
        let divided = sizes.into_iter().find_map(|smallest| {
            let (large, small): (Vec<_>, Vec<_>) =
                domains.iter().cloned().partition(|domain| domain.len() >= smallest);
            let mut divided = if large.len() >= weights.len() {
                whole_domains(&large, &weights)?
            } else {
                parts_of_domains(&large, &weights)?
            };
            if each.is_none() {
                add_small_domains(&mut divided, &weights, &large, small)?;
            }
            Some(divided).filter(is_enough)
        })?;

        let mut shares = Vec::new();
        for (own_seats, mut own) in ranks.into_iter().zip(divided) {
            if let Some(each) = each {
                // The fullest domains hold that many in the fewest.
                let mut groups = self.group(&own);
                groups.sort_by_key(|group| std::cmp::Reverse(group.len()));
                own = groups.into_iter().flatten().take(each).collect();
            }
            shares.push(Share { rank: own_seats[0].rank, cores: own });
        }
        Some(shares)
    }

    /// The cores of each domain. Those of none count as one more.
    fn group(&self, cores: &[Core]) -> Vec<Vec<Core>> {
        let mut groups = BTreeMap::<Option<usize>, Vec<Core>>::new();
        for core in cores {
            groups.entry(self.0.get(&core[0]).copied()).or_default().push(core.clone());
        }
        groups.into_values().collect()
    }
}

fn whole_domains(domains: &[Vec<Core>], weights: &[usize]) -> Option<Vec<Vec<Core>>> {
    let sizes: Vec<_> = domains.iter().map(Vec::len).collect();
    Some(runs(&sizes, weights)?.into_iter().map(|run| domains[run].concat()).collect())
}

/// Gives each of `small` to the poorest rank that has whole domains. `None` if no rank has.
fn add_small_domains(
    divided: &mut [Vec<Core>],
    weights: &[usize],
    large: &[Vec<Core>],
    small: Vec<Vec<Core>>,
) -> Option<()> {
    let has_whole = |rank: &usize| large.iter().any(|domain| divided[*rank].starts_with(domain));
    let takers: Vec<_> = (0..divided.len()).filter(has_whole).collect();
    for domain in small {
        let poorest = takers.iter().min_by_key(|rank| divided[**rank].len() / weights[**rank])?;
        divided[*poorest].extend(domain);
    }
    Some(())
}

/// Each domain takes a run of ranks, who split it.
fn parts_of_domains(domains: &[Vec<Core>], weights: &[usize]) -> Option<Vec<Vec<Core>>> {
    let sizes: Vec<_> = domains.iter().map(Vec::len).collect();
    let mut parts = Vec::new();
    for (domain, ranks) in domains.iter().zip(runs(weights, &sizes)?) {
        for run in runs(&vec![1; domain.len()], &weights[ranks])? {
            parts.push(domain[run].to_vec());
        }
    }
    Some(parts)
}

/// Cuts items of these `sizes` into one run for each of `weights`, as near to their proportions as
/// can be. `None` if a run would be empty.
fn runs(sizes: &[usize], weights: &[usize]) -> Option<Vec<Range<usize>>> {
    let spare_items = sizes.len().checked_sub(weights.len())?;
    let total_size: usize = sizes.iter().sum();
    let total_weight: usize = weights.iter().sum();
    let mut runs = Vec::new();
    let (mut end, mut size_so_far, mut weight_so_far) = (0, 0, 0);
    for (position, weight) in weights.iter().enumerate() {
        weight_so_far += weight;
        let miss = |size: usize| (size * total_weight).abs_diff(weight_so_far * total_size);
        let start = end;
        while end == start
            || end <= position + spare_items && miss(size_so_far + sizes[end]) < miss(size_so_far)
        {
            size_so_far += sizes[end];
            end += 1;
        }
        runs.push(start..end);
    }
    Some(runs)
}

#[cfg(test)]
mod tests {
    use super::runs;

    #[test]
    fn runs_are_in_proportion_and_never_empty() {
        assert_eq!(runs(&[3; 8], &[1; 3]), Some(vec![0..3, 3..5, 5..8]));
        assert_eq!(runs(&[8; 4], &[3, 1]), Some(vec![0..3, 3..4]));
        assert_eq!(runs(&[1, 1, 30], &[1; 3]), Some(vec![0..1, 1..2, 2..3]));
        assert_eq!(runs(&[30, 1, 1], &[1; 2]), Some(vec![0..1, 1..3]));
        assert_eq!(runs(&[8], &[1; 2]), None);
    }
}

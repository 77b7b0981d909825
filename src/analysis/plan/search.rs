//! The best-connected subset of some GPUs.
//!
//! The best set has the fewest pairs at the worst distance, then at the next worst, and so on.
//! Of sets that are equal in that, the best leaves the best-connected GPUs behind.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use crate::analysis::links::capacities;
use crate::model::{Gpu, Hop, MegabytesPerSecond, PciClass};

/// The pairs that the exact search may weigh. It is enough for any 16 GPUs.
const EFFORT: usize = 4_000_000;
/// The greedy search starts from this many GPUs.
const SEEDS: usize = 16;

/// How far apart two GPUs are. Nearer sorts first, and unknown last.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Distance {
    SameGpu,
    Fabric {
        hops: u32,
        links: Reverse<Option<u32>>,
    },
    Pci {
        narrowest: Reverse<MegabytesPerSecond>,
        class: PciClass,
    },
    /// No fabric and no PCI path; all that is known is whether they share a NUMA node.
    Numa {
        apart: bool,
    },
    Unknown,
}

/// One GPU, with what each link above it carries.
struct Placed<'t> {
    gpu: Gpu<'t>,
    uplinks: Vec<(Hop, Option<MegabytesPerSecond>)>,
}

impl Placed<'_> {
    fn to_host(&self) -> Option<MegabytesPerSecond> {
        self.uplinks.iter().filter_map(|(_, rate)| *rate).min()
    }

    /// A link of unknown width counts as `widest`: nothing says that it is narrow.
    fn distance(&self, other: &Self, widest: MegabytesPerSecond) -> Distance {
        if self.gpu == other.gpu {
            return Distance::SameGpu;
        }
        let route = self.gpu.topology().route(self.gpu, other.gpu);
        if let Some(link) = route.fabric() {
            return Distance::Fabric {
                hops: link.hops.unwrap_or(u32::MAX),
                links: Reverse(link.count),
            };
        }
        if let Some(class) = route.pci() {
            let is_crossed =
                |link: &&(Hop, _)| !(self.uplinks.contains(link) && other.uplinks.contains(link));
            let crossed = self.uplinks.iter().chain(&other.uplinks).filter(is_crossed);
            let narrowest = crossed.filter_map(|(_, rate)| *rate).fold(widest, Ord::min);
            return Distance::Pci { narrowest: Reverse(narrowest), class };
        }
        match self.gpu.numa_node().zip(other.gpu.numa_node()) {
            Some((ours, theirs)) => Distance::Numa { apart: ours != theirs },
            None => Distance::Unknown,
        }
    }
}

/// A count for each distance, worst first, and then for each lesser fault. Less is better.
type Tally = Vec<u32>;

/// The lesser faults, by their place after the distances.
const NARROW_TO_HOST: usize = 0;
const UNPLACED: usize = 1;
const OTHER_PACKAGE: usize = 2;
const OTHER_NODE: usize = 3;
const LESSER_FAULTS: usize = 4;

#[derive(Debug, Clone, Copy, PartialEq)]
struct Pair {
    /// Its distance's place in a tally.
    level: usize,
    other_package: bool,
    other_node: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
struct Single {
    narrow_to_host: bool,
    unplaced: bool,
}

/// What any set of the candidates costs. The partitions of one GPU share its entries.
struct Costs {
    levels: usize,
    gpu_of: Vec<usize>,
    pairs: Vec<Vec<Pair>>,
    singles: Vec<Single>,
}

impl Costs {
    fn of(candidates: &[Gpu<'_>]) -> Self {
        let mut positions = BTreeMap::new();
        let mut gpus = Vec::new();
        let mut gpu_of = Vec::new();
        for gpu in candidates {
            gpu_of.push(*positions.entry(gpu.label()).or_insert_with(|| {
                gpus.push(Placed { gpu: *gpu, uplinks: capacities((*gpu).into()) });
                gpus.len() - 1
            }));
        }
        let slots = gpus.iter().filter_map(|placed| placed.uplinks.first()?.1);
        let widest = slots.max().unwrap_or(MegabytesPerSecond::new(0));
        let mut distances = vec![vec![Distance::SameGpu; gpus.len()]; gpus.len()];
        for a in 0..gpus.len() {
            for b in 0..a {
                distances[a][b] = gpus[a].distance(&gpus[b], widest);
                distances[b][a] = distances[a][b];
            }
        }
        let worst_first: Vec<_> =
            distances.iter().flatten().collect::<BTreeSet<_>>().into_iter().rev().collect();
        let best_to_host = gpus.iter().filter_map(Placed::to_host).max();

        let mut costs =
            Self { levels: worst_first.len(), gpu_of, pairs: Vec::new(), singles: Vec::new() };
        for (placed, row) in gpus.iter().zip(&distances) {
            let gpu = placed.gpu;
            let pair = |(other, distance): (&Placed<'_>, &Distance)| Pair {
                level: worst_first.partition_point(|worse| *worse > distance),
                other_package: gpu.topology().route(gpu, other.gpu).crosses_packages()
                    == Some(true),
                other_node: gpu.numa_node() != other.gpu.numa_node(),
            };
            costs.pairs.push(gpus.iter().zip(row).map(pair).collect());
            costs.singles.push(Single {
                narrow_to_host: placed.to_host().is_some_and(|own| Some(own) < best_to_host),
                unplaced: gpu.numa_node().is_none(),
            });
        }
        costs
    }

    fn empty(&self) -> Tally {
        vec![0; self.levels + LESSER_FAULTS]
    }

    fn pair(&self, a: usize, b: usize) -> Pair {
        self.pairs[self.gpu_of[a]][self.gpu_of[b]]
    }

    /// Adds to `tally` what `added` costs beside `members`.
    fn add(&self, tally: &mut [u32], members: &[usize], added: usize) {
        let single = self.singles[self.gpu_of[added]];
        tally[self.levels + NARROW_TO_HOST] += u32::from(single.narrow_to_host);
        tally[self.levels + UNPLACED] += u32::from(single.unplaced);
        for member in members.iter().filter(|member| **member != added) {
            let pair = self.pair(added, *member);
            tally[pair.level] += 1;
            tally[self.levels + OTHER_PACKAGE] += u32::from(pair.other_package);
            tally[self.levels + OTHER_NODE] += u32::from(pair.other_node);
        }
    }

    /// Whether swapping the two changes no set's cost.
    fn are_twins(&self, a: usize, b: usize) -> bool {
        let mut others = (0..self.gpu_of.len()).filter(|other| *other != a && *other != b);
        self.gpu_of[a] == self.gpu_of[b]
            || self.singles[self.gpu_of[a]] == self.singles[self.gpu_of[b]]
                && others.all(|other| self.pair(a, other) == self.pair(b, other))
    }
}

/// A whole set. The better sorts first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Choice {
    tally: Tally,
    /// The costs between its members and all candidates. The more it takes, the fewer it leaves.
    removed: Reverse<Tally>,
    members: Vec<usize>,
}

struct Search<'a> {
    costs: &'a Costs,
    count: usize,
    /// Those that are not required.
    optional: Vec<usize>,
    /// For each candidate, what it costs beside all the others.
    rows: Vec<Tally>,
    effort: usize,
    best: Option<Choice>,
}

/// `count` positions in `candidates`, ascending, with all of `required` among them.
pub(super) fn best_connected(
    candidates: &[Gpu<'_>],
    count: usize,
    required: &[usize],
) -> Vec<usize> {
    let all: Vec<_> = (0..candidates.len()).collect();
    if count >= all.len() {
        return all;
    }
    if required.len() >= count {
        return required.into();
    }
    let costs = Costs::of(candidates);
    let mut rows = vec![costs.empty(); all.len()];
    for (candidate, row) in rows.iter_mut().enumerate() {
        costs.add(row, &all, candidate);
    }
    let optional = all.into_iter().filter(|candidate| !required.contains(candidate)).collect();
    let mut search = Search { costs: &costs, count, optional, rows, effort: 0, best: None };

    let mut tally = costs.empty();
    for (position, member) in required.iter().enumerate() {
        costs.add(&mut tally, &required[..position], *member);
    }
    // A good set found early lets the exact search skip most others, and stands if it runs out.
    let step = search.optional.len().div_ceil(SEEDS);
    for seed in search.optional.clone().into_iter().step_by(step) {
        search.grow(required.into(), tally.clone(), seed);
    }
    search.effort = 0;
    search.extend(&mut required.into(), &tally, 0);
    search.best.map(|best| best.members).unwrap_or_default()
}

impl Search<'_> {
    /// Adds `next`, and then always the candidate that costs least.
    fn grow(&mut self, mut members: Vec<usize>, mut tally: Tally, mut next: usize) {
        let mut beside = vec![self.costs.empty(); self.rows.len()];
        for candidate in &self.optional {
            self.costs.add(&mut beside[*candidate], &members, *candidate);
        }
        let mut left = self.optional.clone();
        while members.len() < self.count {
            self.costs.add(&mut tally, &members, next);
            members.push(next);
            left.retain(|candidate| *candidate != next);
            for candidate in &left {
                self.costs.add(&mut beside[*candidate], &[next], *candidate);
            }
            next = left.iter().copied().min_by_key(|candidate| &beside[*candidate]).unwrap_or(next);
        }
        self.consider(&members, &tally);
    }

    /// Tries every way to fill `members` up from `optional[from..]`.
    fn extend(&mut self, members: &mut Vec<usize>, tally: &[u32], from: usize) {
        let missing = self.count - members.len();
        if missing == 0 {
            return self.consider(members, tally);
        }
        let mut extended = tally.to_vec();
        for position in from..=self.optional.len() - missing {
            let candidate = self.optional[position];
            self.effort += members.len() + 1;
            if self.effort > EFFORT {
                return;
            }
            // Every set with this one in place of its twin has just been tried.
            if position > from && self.costs.are_twins(self.optional[position - 1], candidate) {
                continue;
            }
            extended.copy_from_slice(tally);
            self.costs.add(&mut extended, members, candidate);
            // Adding more can only raise a tally.
            if self.best.as_ref().is_some_and(|best| extended > best.tally) {
                continue;
            }
            members.push(candidate);
            self.extend(members, &extended, position + 1);
            members.pop();
        }
    }

    fn consider(&mut self, members: &[usize], tally: &[u32]) {
        let mut removed = self.costs.empty();
        for member in members {
            for (sum, count) in removed.iter_mut().zip(&self.rows[*member]) {
                *sum += count;
            }
        }
        let mut members = members.to_vec();
        members.sort_unstable();
        let choice = Choice { tally: tally.into(), removed: Reverse(removed), members };
        if self.best.as_ref().is_none_or(|best| choice < *best) {
            self.best = Some(choice);
        }
    }
}

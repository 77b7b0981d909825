use std::fmt;
use std::ops::{BitAnd, BitOr, Sub};
use std::str::FromStr;

use super::{CpuId, ParseError, limits};

/// A set of logical CPUs. It prints and parses in the kernel's list form, `0-15,128-143`.
///
/// ```
/// use gputopo::CpuSet;
///
/// let (node, job): (CpuSet, CpuSet) = ("0-7".parse()?, "4-11".parse()?);
/// assert_eq!((&node & &job).to_string(), "4-7");
/// assert_eq!((&node | &job).to_string(), "0-11");
/// assert_eq!((&node - &job).to_string(), "0-3");
///
/// let even: CpuSet = node.iter().filter(|cpu| cpu.get() % 2 == 0).collect();
/// assert!(even.is_subset(&node));
/// for cpu in &even {
///     assert!(node.contains(cpu));
/// }
/// # Ok::<(), gputopo::ParseError>(())
/// ```
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CpuSet {
    /// Ascending, and never adjacent.
    ranges: Vec<Range>,
}

/// Both ends belong to it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Range {
    first: u32,
    last: u32,
}

impl fmt::Display for Range {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { first, last } = self;
        if first == last { write!(f, "{first}") } else { write!(f, "{first}-{last}") }
    }
}

impl CpuSet {
    fn from_ranges(mut ranges: Vec<Range>) -> Self {
        ranges.sort_unstable();
        ranges.dedup_by(|next, kept| {
            let touches = next.first <= kept.last.saturating_add(1);
            if touches {
                kept.last = kept.last.max(next.last);
            }
            touches
        });
        ranges.shrink_to_fit();
        Self { ranges }
    }

    /// The CPUs in ascending order.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = CpuId> + Clone + '_ {
        self.ranges.iter().flat_map(|range| (range.first..=range.last).map(CpuId))
    }

    /// Its lowest CPU.
    pub fn first(&self) -> Option<CpuId> {
        self.iter().next()
    }

    /// How many CPUs the set holds.
    pub fn len(&self) -> usize {
        self.ranges.iter().map(|range| (range.last - range.first) as usize + 1).sum()
    }

    /// Whether the set holds no CPU.
    pub fn is_empty(&self) -> bool {
        self.ranges.is_empty()
    }

    /// Whether `cpu` is in the set.
    pub fn contains(&self, cpu: CpuId) -> bool {
        let at = self.ranges.partition_point(|range| range.last < cpu.0);
        self.ranges.get(at).is_some_and(|range| range.first <= cpu.0)
    }

    /// The CPUs that are in both sets.
    pub fn intersection(&self, other: &Self) -> Self {
        let mut ranges = Vec::new();
        for &Range { first, last } in &self.ranges {
            let from = other.ranges.partition_point(|range| range.last < first);
            let overlapping = other.ranges[from..].iter().take_while(|range| range.first <= last);
            for range in overlapping {
                ranges.push(Range { first: range.first.max(first), last: range.last.min(last) });
            }
        }
        Self { ranges }
    }

    /// The CPUs that are in either set.
    pub fn union(&self, other: &Self) -> Self {
        Self::union_of([self, other])
    }

    /// The CPUs that are in this set and not in `other`.
    pub fn difference(&self, other: &Self) -> Self {
        self.iter().filter(|cpu| !other.contains(*cpu)).collect()
    }

    /// Whether `other` has all of this set's CPUs.
    pub fn is_subset(&self, other: &Self) -> bool {
        self.intersection(other) == *self
    }

    /// Whether this set has all of the CPUs of `other`.
    pub fn is_superset(&self, other: &Self) -> bool {
        other.is_subset(self)
    }

    /// Whether no CPU is in both sets.
    pub fn is_disjoint(&self, other: &Self) -> bool {
        self.intersection(other).is_empty()
    }

    /// For people. A long list, as where sockets take CPUs in turn, loses its middle: `0,2,4,…,46`.
    pub fn abridged(&self) -> String {
        match self.ranges[..] {
            [first, second, third, _, _, _, .., last] => {
                format!("{first},{second},{third},…,{last}")
            }
            _ => self.to_string(),
        }
    }

    /// Drops the CPUs that are known to be outside `bound`.
    pub(crate) fn within(self, bound: Option<&Self>) -> Self {
        bound.map(|bound| self.intersection(bound)).unwrap_or(self)
    }

    pub(crate) fn union_of<'a>(sets: impl IntoIterator<Item = &'a Self>) -> Self {
        Self::from_ranges(sets.into_iter().flat_map(|set| &set.ranges).copied().collect())
    }
}

impl FromIterator<CpuId> for CpuSet {
    fn from_iter<I: IntoIterator<Item = CpuId>>(cpus: I) -> Self {
        Self::from_ranges(cpus.into_iter().map(|cpu| Range { first: cpu.0, last: cpu.0 }).collect())
    }
}

impl Extend<CpuId> for CpuSet {
    fn extend<I: IntoIterator<Item = CpuId>>(&mut self, cpus: I) {
        *self = self.union(&cpus.into_iter().collect());
    }
}

impl IntoIterator for &CpuSet {
    type Item = CpuId;
    type IntoIter = std::vec::IntoIter<CpuId>;

    fn into_iter(self) -> Self::IntoIter {
        Vec::from_iter(self.iter()).into_iter()
    }
}

impl IntoIterator for CpuSet {
    type Item = CpuId;
    type IntoIter = std::vec::IntoIter<CpuId>;

    fn into_iter(self) -> Self::IntoIter {
        (&self).into_iter()
    }
}

impl BitAnd for &CpuSet {
    type Output = CpuSet;

    fn bitand(self, other: Self) -> CpuSet {
        self.intersection(other)
    }
}

impl BitOr for &CpuSet {
    type Output = CpuSet;

    fn bitor(self, other: Self) -> CpuSet {
        self.union(other)
    }
}

impl Sub for &CpuSet {
    type Output = CpuSet;

    fn sub(self, other: Self) -> CpuSet {
        self.difference(other)
    }
}

impl FromStr for CpuSet {
    type Err = ParseError;
    fn from_str(text: &str) -> Result<Self, ParseError> {
        let bad = || ParseError::expected("a list such as 0-15,32", text);
        let mut ranges = Vec::new();
        for item in text.split_terminator(',') {
            let (first, last) = item.split_once('-').unwrap_or((item, item));
            let bound = |digits: &str| digits.trim().parse::<u64>().map_err(|_| bad());
            let (first, last) = (bound(first)?, bound(last)?);
            if first > last {
                return Err(bad());
            }
            if !limits::CPU_ID.allows(last) {
                return Err(ParseError::new(format_args!("{last} is {}", limits::CPU_ID)));
            }
            ranges.push(Range { first: first as u32, last: last as u32 });
        }
        Ok(Self::from_ranges(ranges))
    }
}

impl fmt::Display for CpuSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&super::join(&self.ranges, ","))
    }
}

serde_as_text!(CpuSet);

#[cfg(test)]
mod tests {
    use super::*;

    fn set(text: &str) -> CpuSet {
        text.parse().unwrap()
    }

    #[test]
    fn lists_are_normalised() {
        assert_eq!(set("8,0-3,2-5,6").to_string(), "0-6,8");
        assert_eq!(set("").len(), 0);
        assert_eq!(set("0-87").intersection(&set("0-15,80-103")), set("0-15,80-87"));
    }

    #[test]
    fn set_operations_agree_with_those_of_bits() {
        let of = |bits: u32| (0..5).filter(|bit| bits >> bit & 1 == 1).map(CpuId).collect();
        for a in 0..32 {
            for b in 0..32 {
                let (left, right): (CpuSet, CpuSet) = (of(a), of(b));
                assert_eq!(&left | &right, of(a | b));
                assert_eq!(&left & &right, of(a & b));
                assert_eq!(&left - &right, of(a & !b));
                assert_eq!(left.is_subset(&right), a & !b == 0);
                assert_eq!(left.is_disjoint(&right), a & b == 0);
            }
        }
    }

    #[test]
    fn bad_and_huge_lists_are_refused() {
        for bad in ["3-1", "a", "1,,2", "-1"] {
            assert!(bad.parse::<CpuSet>().is_err(), "{bad}");
        }
        let error = "0-4294967295".parse::<CpuSet>().unwrap_err();
        assert!(error.to_string().contains("CPU id limit"));
    }
}

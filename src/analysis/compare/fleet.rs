use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use super::diff::{self, Difference};
use super::shape::Shape;
use crate::model::{Text, Topology};

/// Nodes, grouped by shape. It keeps each distinct shape once, and a name for each node.
#[derive(Debug, Clone, Default)]
pub struct Fleet {
    members: BTreeMap<Shape, Vec<String>>,
}

/// Nodes of one shape.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Group {
    /// Their names, sorted, with control characters escaped.
    pub members: Vec<String>,
    /// What changes from the largest group to this one.
    pub differences: Vec<Difference>,
}

/// Nodes whose shapes are exactly equal.
struct Twins {
    shape: Shape,
    members: Vec<String>,
}

impl Fleet {
    /// Adds a node. It needs [`Detail::Links`](crate::Detail::Links).
    pub fn add(&mut self, name: impl AsRef<str>, topology: &Topology) {
        self.members.entry(Shape::of(topology)).or_default().push(Text::new(name).to_string());
    }

    /// The groups, largest first, whatever order the nodes were added in.
    pub fn into_groups(self) -> Vec<Group> {
        groups(self.members.into_iter().map(|(shape, members)| Twins { shape, members }).collect())
    }
}

/// Shapes that differ only by a sleeping GPU, by saved output or within the memory tolerance belong
/// together. So each is compared with one reference, which takes time in proportion to their number.
fn groups(mut all: Vec<Twins>) -> Vec<Group> {
    for twins in &mut all {
        twins.members.sort_unstable();
    }
    // A tie goes to the shape that comes first, and that should be the better wired.
    all.sort_by_cached_key(|twins| {
        (Reverse(twins.members.len()), Reverse(twins.shape.link_count()), twins.members[0].clone())
    });
    let all: Vec<_> = all.iter().collect();
    let by_consensus = alike(&all, &consensus(&all));
    let size = |group: &[&Twins]| group.iter().map(|twins| twins.members.len()).sum::<usize>();
    let Some((_, largest)) = by_consensus
        .iter()
        .min_by_key(|(differences, group)| (Reverse(size(group)), differences.len()))
    else {
        return Vec::new();
    };

    let mut groups = Vec::new();
    for (differences, group) in alike(&all, &consensus(largest)) {
        let mut members: Vec<_> =
            group.iter().flat_map(|twins| twins.members.iter().cloned()).collect();
        members.sort_unstable();
        groups.push(Group { members, differences });
    }
    groups.sort_by_cached_key(|group| {
        (!group.differences.is_empty(), Reverse(group.members.len()), group.members[0].clone())
    });
    groups
}

fn consensus(group: &[&Twins]) -> Shape {
    Shape::consensus(group.iter().map(|twins| (&twins.shape, twins.members.len())))
}

/// `all`, sorted by how each differs from `reference`.
fn alike<'a>(all: &[&'a Twins], reference: &Shape) -> BTreeMap<Vec<Difference>, Vec<&'a Twins>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for twins in all {
        groups.entry(diff::between(reference, &twins.shape)).or_default().push(*twins);
    }
    groups
}

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use super::diff::{self, Difference};
use super::shape::Shape;
use crate::model::{Text, Topology};

/// Nodes, grouped by shape. It keeps one shape for each group, and a name for each node.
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

impl Fleet {
    /// Adds a node. It needs [`Detail::Links`](crate::Detail::Links).
    pub fn add(&mut self, name: impl AsRef<str>, topology: &Topology) {
        self.members.entry(Shape::of(topology)).or_default().push(Text::new(name).to_string());
    }

    /// The groups, largest first, whatever order the nodes were added in.
    pub fn into_groups(self) -> Vec<Group> {
        // Shapes that differ only by a sleeping GPU, or within the memory tolerance, are merged.
        let mut groups: Vec<(Vec<Shape>, Vec<String>)> = Vec::new();
        for (shape, members) in largest_first(self.members) {
            let fits = |shapes: &[Shape]| {
                shapes.iter().all(|other| diff::between(other, &shape).is_empty())
            };
            match groups.iter().position(|(shapes, _)| fits(shapes)) {
                Some(at) => {
                    groups[at].0.push(shape);
                    groups[at].1.extend(members);
                }
                None => groups.push((vec![shape], members)),
            }
        }
        let groups = largest_first(groups);
        let usual = groups.first().map(|(shapes, _)| shapes.clone()).unwrap_or_default();
        let explain = |shapes: &[Shape]| {
            let mut all = usual
                .iter()
                .flat_map(|usual| shapes.iter().map(move |shape| diff::between(usual, shape)));
            all.find(|differences| !differences.is_empty()).unwrap_or_default()
        };
        groups
            .into_iter()
            .map(|(shapes, members)| Group { members, differences: explain(&shapes) })
            .collect()
    }
}

fn largest_first<T>(groups: impl IntoIterator<Item = (T, Vec<String>)>) -> Vec<(T, Vec<String>)> {
    let mut groups: Vec<_> = groups.into_iter().collect();
    groups.iter_mut().for_each(|(_, members)| members.sort_unstable());
    groups.sort_by(|(_, a), (_, b)| (Reverse(a.len()), a).cmp(&(Reverse(b.len()), b)));
    groups
}

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use super::aspect::{Aspect, Property};
use super::consensus::Vote;
use super::diff::{self, Difference};
use super::shape::{Part, Place, Shape};
use super::versions::{self, Minority, Versions};
use crate::model::{PciAddress, Position, Text, Topology};

/// Nodes, grouped by shape. It keeps each distinct shape once, and a name for each node.
#[derive(Debug, Clone, Default)]
pub struct Grouping {
    shapes: BTreeMap<Shape, Nodes>,
}

/// The nodes of one shape.
#[derive(Debug, Clone, Default)]
pub(super) struct Nodes {
    /// Where their devices are; `None` where two of them disagree.
    pub positions: BTreeMap<PciAddress, Option<Position>>,
    /// Their commonest GPU, and how many GPUs each has.
    gpu: Option<String>,
    gpu_count: usize,
    by_versions: BTreeMap<Versions, Vec<String>>,
}

impl Nodes {
    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.by_versions.values().flatten()
    }
}

/// One kind of machine. Its first shape is its commonest.
pub(super) struct Kind<'a> {
    model: String,
    pub shapes: Vec<(&'a Shape, &'a Nodes)>,
}

impl Kind<'_> {
    /// A node of its kind has the same GPU or none, and most of what it has is at the same addresses.
    fn admits(&self, shape: &Shape, nodes: &Nodes) -> bool {
        let (usual, its_nodes) = self.shapes[0];
        let is_device = |place: &&Place| matches!(place, Place::Pci(_));
        let [ours, theirs] = [usual, shape].map(|shape| shape.0.keys().filter(is_device).count());
        // With no GPU to go by, an address alone is too little.
        const MODEL: Aspect = Aspect::Own(Property::Model);
        let is_shared = |place: &&Place| {
            let is_alike = |part: &Part| part.get(MODEL) == shape.0[place].get(MODEL);
            usual.0.get(place).is_some_and(|part| nodes.gpu.is_some() || is_alike(part))
        };
        let shared = shape.0.keys().filter(is_device).filter(is_shared).count();
        (nodes.gpu == its_nodes.gpu || nodes.gpu.is_none() && shared > 0)
            && shared * 2 >= ours.min(theirs)
    }
}

/// Nodes of one shape.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Group {
    /// Their kind of machine, named for its GPUs. Groups of one kind have the same.
    pub model: String,
    /// Their names, sorted, with control characters escaped.
    pub members: Vec<String>,
    /// What changes from what is usual in its kind to this one. That is its largest group, or where
    /// none of three or more has a majority, the commonest value of each fact.
    pub differences: Vec<Difference>,
}

/// Nodes whose shapes are exactly equal.
struct Identical<'a> {
    shape: &'a Shape,
    members: Vec<String>,
}

impl Grouping {
    /// Adds a node. It needs [`Detail::Links`](crate::Detail::Links).
    pub fn add(&mut self, name: impl AsRef<str>, topology: &Topology) {
        let nodes = self.shapes.entry(Shape::of(topology)).or_default();
        let commonest = topology.gpus().max_by_key(|gpu| {
            (!gpu.is_integrated(), crate::analysis::links::same_model(*gpu).count())
        });
        // A driver's name for a product depends on its version.
        let by_id = |gpu: crate::Gpu<'_>| {
            gpu.id().map(|id| crate::catalog::model(id).unwrap_or_else(|| id.to_string()))
        };
        nodes.gpu =
            commonest.map(|gpu| by_id(gpu).unwrap_or_else(|| gpu.model().unwrap_or("GPU").into()));
        nodes.gpu_count = topology.gpus().count();
        for (address, own) in topology.devices().filter_map(|it| it.address().zip(it.position())) {
            let known = nodes.positions.entry(address).or_insert_with(|| Some(own.clone()));
            known.take_if(|known| *known != own);
        }
        nodes
            .by_versions
            .entry(Versions::of(topology))
            .or_default()
            .push(Text::new(name).to_string());
    }

    /// The groups, by kind of machine and then largest first, whatever order the nodes were added in.
    pub fn into_groups(self) -> Vec<Group> {
        let mut all = Vec::new();
        for kind in self.kinds() {
            let identical = kind.shapes.iter().map(|(shape, nodes)| Identical {
                shape,
                members: nodes.names().cloned().collect(),
            });
            all.extend(groups(&kind.model, identical.collect()));
        }
        all
    }

    /// The driver and firmware versions that are unusual within their kind of machine.
    pub fn minority_versions(&self) -> Vec<Minority> {
        let of_kind = |kind: Kind<'_>| {
            versions::minorities(
                &kind.model,
                kind.shapes.iter().flat_map(|(_, nodes)| &nodes.by_versions),
            )
        };
        self.kinds().into_iter().flat_map(of_kind).collect()
    }

    /// Takes out the nodes that fail `keep`.
    pub(crate) fn retain(&mut self, keep: impl Fn(&String) -> bool) {
        for nodes in self.shapes.values_mut() {
            nodes.by_versions.values_mut().for_each(|names| names.retain(&keep));
            nodes.by_versions.retain(|_, names| !names.is_empty());
        }
        self.shapes.retain(|_, nodes| !nodes.by_versions.is_empty());
    }

    pub(super) fn kinds(&self) -> Vec<Kind<'_>> {
        /// Only this many kinds are tried, so that time stays linear when every node is its own.
        const TRIED: usize = 64;
        let mut shapes = Vec::from_iter(&self.shapes);
        shapes.sort_by_cached_key(|(_, nodes)| {
            (
                nodes.gpu.is_none(),
                Reverse(nodes.names().count()),
                Reverse(nodes.gpu_count),
                nodes.names().min(),
            )
        });
        let mut kinds: Vec<Kind<'_>> = Vec::new();
        let mut namesakes = BTreeMap::<String, usize>::new();
        for (shape, nodes) in shapes {
            if let Some(kind) = kinds.iter_mut().take(TRIED).find(|kind| kind.admits(shape, nodes))
            {
                kind.shapes.push((shape, nodes));
                continue;
            }
            let mut model = nodes
                .gpu
                .as_ref()
                .map_or("no GPU".into(), |gpu| format!("{} × {gpu}", nodes.gpu_count));
            let number = namesakes.entry(model.clone()).or_default();
            *number += 1;
            if *number > 1 {
                model += &format!(", layout {number}");
            }
            kinds.push(Kind { model, shapes: vec![(shape, nodes)] });
        }
        kinds.sort_by_cached_key(|kind| {
            Reverse(kind.shapes.iter().map(|(_, nodes)| nodes.names().count()).sum::<usize>())
        });
        kinds
    }
}

/// Shapes that differ only by a sleeping GPU, by saved output or within the memory tolerance belong
/// together. So each is compared with one reference, which takes time in proportion to their number.
fn groups(model: &str, mut all: Vec<Identical<'_>>) -> Vec<Group> {
    for nodes in &mut all {
        nodes.members.sort_unstable();
    }
    // A tie goes to the shape that comes first, and that should be the sounder.
    all.sort_by_cached_key(|nodes| {
        (Reverse(nodes.members.len()), Reverse(nodes.shape.soundness()), nodes.members[0].clone())
    });
    let all: Vec<_> = all.iter().collect();
    let of_all = consensus(&all);
    let by_consensus = by_differences(&all, &of_all);
    let size =
        |group: &[&Identical<'_>]| group.iter().map(|nodes| nodes.members.len()).sum::<usize>();
    let Some((_, largest)) = by_consensus
        .iter()
        .min_by_key(|(differences, group)| (Reverse(size(group)), differences.len()))
    else {
        return Vec::new();
    };

    // Where most nodes each have a fault of their own, the largest group may have one too.
    let is_standard = by_consensus.len() < 3 || size(largest) * 2 > size(&all);
    let usual = if is_standard { consensus(largest) } else { of_all };
    let mut groups = Vec::new();
    for (differences, group) in by_differences(&all, &usual) {
        let mut members: Vec<_> =
            group.iter().flat_map(|nodes| nodes.members.iter().cloned()).collect();
        members.sort_unstable();
        groups.push(Group { model: model.into(), members, differences });
    }
    groups.sort_by_cached_key(|group| {
        (!group.differences.is_empty(), Reverse(group.members.len()), group.members[0].clone())
    });
    groups
}

fn consensus(group: &[&Identical<'_>]) -> Shape {
    let shows_bus = group.iter().any(|nodes| nodes.shape.shows_bus());
    let voters = group.iter().filter(|nodes| nodes.shape.shows_bus() == shows_bus);
    Shape::consensus(voters.map(|nodes| (nodes.shape, nodes.members.len())), Vote::Plurality)
}

/// `all`, sorted by how each differs from `reference`. Sizes that print alike count as one.
fn by_differences<'a>(
    all: &[&'a Identical<'a>],
    reference: &Shape,
) -> BTreeMap<Vec<Difference>, Vec<&'a Identical<'a>>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for nodes in all {
        let are_alike = reference.shows_bus() == nodes.shape.shows_bus();
        let between = if are_alike { diff::between } else { diff::between_gpus };
        groups.entry(between(reference, nodes.shape)).or_default().push(*nodes);
    }
    groups
}

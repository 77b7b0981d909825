//! A machine as a Graphviz picture.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::outline::{Node, NodeKind, Scope, outline};
use super::{linked_pairs, quoted};
use crate::model::{Basis, Gpu, Link, LinkKind, Peer, Topology};

const PREAMBLE: [&str; 4] = [
    "graph gputopo {",
    "graph [fontname=\"sans-serif\", newrank=true, nodesep=0.15, ranksep=1.1];",
    "node [fontname=\"sans-serif\", fontsize=11, shape=box, style=\"rounded,filled\", \
     fillcolor=white];",
    "edge [color=gray45];",
];

/// Pen widths in points: of the weakest link, and the most that any link gets.
const THINNEST: f64 = 1.5;
const THICKEST: f64 = 9.0;

/// A longer CPU list would widen its whole cluster.
const CPU_LIST_LENGTH: usize = 40;

/// A Graphviz graph: NUMA nodes as clusters of host bridges, switches, GPUs and NICs, and fabric
/// links whose thickness is their bandwidth. Inferred links are dashed.
pub fn dot(topology: &Topology) -> String {
    topology.assert_detail(crate::Detail::Links);
    let mut graph = Graph { lines: PREAMBLE.map(String::from).into(), ..Graph::default() };
    graph.add(&outline(topology, Scope::Cluster), None);
    graph.add_fabric(topology);
    graph.lines.join("\n  ") + "\n}\n"
}

/// A node's identifier. It is a number, so that no text from a snapshot is ever one.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Id(usize);

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "n{}", self.0)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Edge {
    from: Id,
    to: End,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum End {
    Nvswitches,
    Gpu(Id),
}

#[derive(Default)]
struct Graph {
    lines: Vec<String>,
    next_id: Id,
    /// By label.
    gpus: BTreeMap<String, Id>,
}

impl Graph {
    fn add(&mut self, node: &Node, parent: Option<Id>) {
        let id = self.next_id;
        self.next_id.0 += 1;
        match node.kind {
            NodeKind::Machine => self.add_children(node, None),
            NodeKind::NumaNode if node.children.is_empty() => {}
            NodeKind::NumaNode => self.add_cluster(node, id),
            _ => self.add_box(node, id, parent),
        }
    }

    fn add_children(&mut self, node: &Node, parent: Option<Id>) {
        for child in &node.children {
            self.add(child, parent);
        }
    }

    fn add_cluster(&mut self, node: &Node, id: Id) {
        let mut title = vec![node.label.clone()];
        if let Some(cpus) = &node.cpus {
            let cpus = cpus.to_string();
            let ellipsis = if cpus.len() > CPU_LIST_LENGTH { "…" } else { "" };
            title.push(format!("CPUs {cpus:.CPU_LIST_LENGTH$}{ellipsis}"));
        }
        self.lines.push(format!(
            "subgraph cluster_{} {{ label={}; style=filled; color=gray95;",
            id.0,
            label(&title)
        ));
        self.add_children(node, None);
        self.lines.push("}".into());
    }

    fn add_box(&mut self, node: &Node, id: Id, parent: Option<Id>) {
        let mut text = vec![node.label.clone()];
        if node.kind == NodeKind::Gpu {
            self.gpus.insert(node.label.clone(), id);
            text.extend(node.model.clone());
        }
        text.extend(node.address.map(|address| address.to_string()));
        text.extend(node.link.map(|link| link.to_string()));
        let fill = match node.kind {
            NodeKind::Gpu => "palegreen",
            NodeKind::Nic => "lightblue",
            _ => "white",
        };
        self.lines.push(format!("{id} [label={}, fillcolor={fill}];", label(&text)));
        if let Some(parent) = parent {
            self.lines.push(format!("{parent} -- {id};"));
        }
        self.add_children(node, Some(id));
    }

    fn id_of(&self, gpu: Gpu<'_>) -> Option<Id> {
        self.gpus.get(&gpu.label().to_string()).copied()
    }

    /// The direct links. Where several pairs share an edge, it shows the widest.
    fn fabric_edges(&self, topology: &Topology) -> BTreeMap<Edge, Link> {
        let mut edges = BTreeMap::<Edge, Link>::new();
        for pair in linked_pairs(topology) {
            let (Some(from), Some(to)) = (self.id_of(pair.from), self.id_of(pair.to)) else {
                continue;
            };
            if pair.link.count == Some(0) {
                continue;
            }
            // All-to-all through switches is one edge for each GPU, not one for each pair.
            let is_switched =
                pair.from.edge(Peer::Nvswitch).is_some() && pair.to.edge(Peer::Nvswitch).is_some();
            let own_edges = if is_switched {
                vec![Edge { from, to: End::Nvswitches }, Edge { from: to, to: End::Nvswitches }]
            } else {
                vec![Edge { from, to: End::Gpu(to) }]
            };
            for edge in own_edges {
                if edges.get(&edge).is_none_or(|kept| pair.link.count >= kept.count) {
                    edges.insert(edge, pair.link);
                }
            }
        }
        edges
    }

    fn add_fabric(&mut self, topology: &Topology) {
        let edges = self.fabric_edges(topology);
        let Some(weakest) = edges.values().map(strength).min() else { return };
        if edges.keys().any(|edge| edge.to == End::Nvswitches) {
            self.lines.push("nvswitch [label=\"NVSwitches\", fillcolor=khaki];".into());
        }
        let mut kinds = BTreeSet::new();
        for (Edge { from, to }, link) in edges {
            let width =
                (THINNEST * f64::from(strength(&link)) / f64::from(weakest.max(1))).min(THICKEST);
            let colour = if link.kind == LinkKind::Xgmi { "firebrick" } else { "forestgreen" };
            let style = if link.basis == Basis::Inferred { "dashed" } else { "solid" };
            let text = format!("{link} ({})", link.basis);
            // Edges that leave by the bottom stay clear of the PCI tree.
            let start = match to {
                End::Nvswitches => format!("{from}:s -- nvswitch ["),
                End::Gpu(to) => format!("{from}:s -- {to}:s [constraint=false, "),
            };
            self.lines.push(format!(
                "{start}tooltip={}, color={colour}, penwidth={width:.1}, style={style}];",
                quoted(&text)
            ));
            kinds.insert(Reverse(LegendEntry { strength: strength(&link), text }));
        }
        let mut legend = vec!["Fabric links, from thick to thin:".to_owned()];
        legend.extend(kinds.into_iter().map(|Reverse(entry)| entry.text));
        self.lines.push(format!("label={};", label(&legend)));
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct LegendEntry {
    strength: u32,
    text: String,
}

/// Its bandwidth, or without one its number of links. Only the ratio of two is used.
fn strength(link: &Link) -> u32 {
    match link.max_bandwidth {
        Some(bandwidth) => bandwidth.get(),
        None => link.count.unwrap_or(1),
    }
}

/// Graphviz reads `&lt;` and the like even in plain labels.
fn label(lines: &[String]) -> String {
    quoted(&lines.join("\n").replace('&', "&amp;"))
}

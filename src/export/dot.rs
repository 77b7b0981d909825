use std::collections::BTreeMap;

use super::outline::{Node, NodeKind, Scope, outline};
use super::{LinkedPair, linked_pairs, quoted};
use crate::model::{Basis, Link, LinkKind, MegabytesPerSecond, Peer, Topology, join};

/// A Graphviz graph: NUMA nodes as clusters of host bridges, switches, GPUs and NICs, and fabric
/// links whose thickness is their bandwidth. Inferred links are dashed.
pub fn dot(topology: &Topology) -> String {
    let mut graph = Graph::default();
    graph.lines.extend(
        [
            "graph gputopo {",
            "graph [fontname=\"sans-serif\", newrank=true, nodesep=0.15, ranksep=1.1];",
            "node [fontname=\"sans-serif\", fontsize=11, shape=box, style=\"rounded,filled\", \
             fillcolor=white];",
            "edge [color=gray45];",
        ]
        .map(String::from),
    );
    graph.add(&outline(topology, Scope::Cluster), None);
    graph.add_fabric(topology);
    graph.lines.join("\n  ") + "\n}\n"
}

#[derive(Default)]
struct Graph {
    lines: Vec<String>,
    /// Names are numbers, so that no text from a snapshot is ever an identifier.
    next_name: usize,
    gpus: BTreeMap<String, usize>,
}

/// Graphviz reads `&lt;` and the like even in plain labels.
fn label(lines: impl IntoIterator<Item = Option<String>>) -> String {
    quoted(&join(lines.into_iter().flatten(), "\n").replace('&', "&amp;"))
}

impl Graph {
    fn add(&mut self, node: &Node, parent: Option<usize>) {
        let name = self.next_name;
        self.next_name += 1;
        let fill = match node.kind {
            NodeKind::Machine => {
                return node.children.iter().for_each(|child| self.add(child, None));
            }
            NodeKind::NumaNode if node.children.is_empty() => return,
            NodeKind::NumaNode => {
                let title = label([
                    Some(node.label.clone()),
                    node.cpus.as_ref().map(|cpus| {
                        format!(
                            "CPUs {cpus:.40}{}",
                            if cpus.to_string().len() > 40 { "…" } else { "" }
                        )
                    }),
                ]);
                self.lines.push(format!(
                    "subgraph cluster_{name} {{ label={title}; style=filled; color=gray95;"
                ));
                node.children.iter().for_each(|child| self.add(child, None));
                return self.lines.push("}".into());
            }
            NodeKind::Gpu => {
                self.gpus.insert(node.label.clone(), name);
                "palegreen"
            }
            NodeKind::Nic => "lightblue",
            _ => "white",
        };
        let model = node.model.clone().filter(|_| node.kind == NodeKind::Gpu);
        let text = label([
            Some(node.label.clone()),
            model,
            node.address.map(|address| address.to_string()),
            node.link.map(|link| link.to_string()),
        ]);
        self.lines.push(format!("n{name} [label={text}, fillcolor={fill}];"));
        self.lines.extend(parent.map(|parent| format!("n{parent} -- n{name};")));
        node.children.iter().for_each(|child| self.add(child, Some(name)));
    }

    fn add_fabric(&mut self, topology: &Topology) {
        let mut edges: BTreeMap<(usize, Option<usize>), Link> = BTreeMap::new();
        for LinkedPair { from: a, to: b, link } in linked_pairs(topology) {
            let name = |gpu: crate::AnyGpu<'_>| self.gpus.get(&gpu.label().to_string()).copied();
            let Some((from, to)) = name(a).zip(name(b)).filter(|_| link.count != Some(0)) else {
                continue;
            };
            // All-to-all through switches is one edge for each GPU, not one for each pair.
            let ends = if a.edge(Peer::Nvswitch).is_some() && b.edge(Peer::Nvswitch).is_some() {
                vec![(from, None), (to, None)]
            } else {
                vec![(from, Some(to))]
            };
            for ends in ends {
                edges
                    .entry(ends)
                    .and_modify(|kept| *kept = std::cmp::max_by_key(*kept, link, |link| link.count))
                    .or_insert(link);
            }
        }
        if edges.keys().any(|(_, to)| to.is_none()) {
            self.lines.push("nvswitch [label=\"NVSwitches\", fillcolor=khaki];".into());
        }
        let strength = |link: &Link| {
            link.max_bandwidth.map(MegabytesPerSecond::get).or(link.count).unwrap_or(1)
        };
        let weakest = edges.values().map(strength).min().unwrap_or(1).max(1);
        let mut kinds = Vec::new();
        for ((from, to), link) in edges {
            let width = (1.5 * f64::from(strength(&link)) / f64::from(weakest)).min(9.0);
            let colour = if link.kind == LinkKind::Xgmi { "firebrick" } else { "forestgreen" };
            let style = if link.basis == Basis::Inferred { "dashed" } else { "solid" };
            let text = format!("{link} ({})", link.basis);
            // Edges that leave by the bottom stay clear of the PCI tree.
            let ends = to.map_or(format!("n{from}:s -- nvswitch ["), |to| {
                format!("n{from}:s -- n{to}:s [constraint=false, ")
            });
            self.lines.push(format!(
                "{ends}tooltip={}, color={colour}, penwidth={width:.1}, style={style}];",
                quoted(&text)
            ));
            kinds.push((strength(&link), text));
        }
        kinds.sort_by(|a, b| b.cmp(a));
        kinds.dedup();
        if !kinds.is_empty() {
            let legend = ["Fabric links, from thick to thin:".into()]
                .into_iter()
                .chain(kinds.into_iter().map(|(_, text)| text));
            self.lines.push(format!("label={};", label(legend.map(Some))));
        }
    }
}

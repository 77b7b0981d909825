//! Finding a node in an earlier survey.

use std::collections::HashMap;
use std::hash::Hash;
use std::path::PathBuf;

use super::Visit;
use crate::analysis::compare::is_same_host;

/// The nodes of the earlier survey.
#[derive(Debug)]
pub(super) struct Earlier {
    pub nodes: Vec<Visit>,
    by_name: Index<PathBuf>,
    by_host: Index<String>,
    by_part: Index<u64>,
}

/// The place of the one node that has a key; `None` where several have it.
type Index<K> = HashMap<K, Option<usize>>;

fn index<K: Hash + Eq>(nodes: &[Visit], keys: impl Fn(&Visit) -> Vec<K>) -> Index<K> {
    let mut index = Index::new();
    for (at, node) in nodes.iter().enumerate() {
        for key in keys(node) {
            index.entry(key).or_insert(Some(at)).take_if(|only| *only != at);
        }
    }
    index
}

impl Earlier {
    pub fn of(nodes: Vec<Visit>) -> Self {
        Self {
            by_name: index(&nodes, |node| vec![node.name.clone()]),
            by_host: index(&nodes, |node| node.host.iter().cloned().collect()),
            // With two, a node is still known after one is replaced.
            by_part: index(&nodes, |node| node.part_hashes.iter().take(2).copied().collect()),
            nodes,
        }
    }

    /// The node of the same file name, host or parts, unless its host is another.
    pub fn find(&self, visit: &Visit) -> Option<&Visit> {
        let by_host = visit.host.as_ref().and_then(|host| self.by_host.get(host));
        let by_part = visit.part_hashes.iter().map(|part| self.by_part.get(part));
        let places = [self.by_name.get(&visit.name), by_host].into_iter().chain(by_part);
        places.filter_map(|at| Some(&self.nodes[(*at?)?])).find(|node| {
            node.host.as_ref().zip(visit.host.as_ref()).is_none_or(|(a, b)| is_same_host(a, b))
        })
    }
}

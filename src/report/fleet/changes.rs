//! What has changed in a fleet since an earlier survey.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use super::Visit;
use super::visit::{is_of_a_counter, is_same_fault};
use crate::analysis::check::{CheckId, Finding};
use crate::analysis::compare::Difference;
use crate::report::summary::counted;
use crate::report::{NodeNames, documents};

documents! {
    /// What has changed since an earlier survey.
    #[derive(Default)]
    pub struct Changes {
        /// The faults that are new, and the counters that have grown enough to be one.
        pub new: Vec<NodeFindings>,
        /// The earlier faults that were looked for, and are gone.
        pub mended: Vec<NodeFindings>,
        /// The earlier snapshots of the nodes that have none now, sorted.
        pub silent: Vec<String>,
        /// The same nodes by name, folded.
        pub silent_names: String,
        /// The nodes that had no earlier snapshot, sorted.
        pub added: Vec<String>,
        /// The nodes that have a new part in an old one's position.
        pub replaced: Vec<Replaced>,
        /// The counters that have grown, too little for a fault.
        pub grown: Vec<NodeFindings>,
        /// The counts and logged events that were faults then, and to which nothing was added.
        pub unchanged: Vec<NodeFindings>,
        /// The earlier faults that the later snapshot could not have shown.
        pub unchecked: Vec<NodeFindings>,
    }

    /// Some findings of one node.
    pub struct NodeFindings {
        /// Its snapshot.
        pub path: String,
        /// The findings, worst first.
        pub findings: Vec<Finding>,
    }

    /// A node that has new parts.
    pub struct Replaced {
        /// Its snapshot.
        pub path: String,
        /// Each part, with its old and new number.
        pub differences: Vec<Difference>,
    }
}

/// The nodes of the earlier survey.
#[derive(Debug)]
pub(super) struct Earlier {
    nodes: Vec<Visit>,
    by_name: HashMap<PathBuf, usize>,
    /// `None` for a name that several nodes have.
    by_host: HashMap<String, Option<usize>>,
}

impl Earlier {
    pub fn of(nodes: Vec<Visit>) -> Self {
        let by_name = nodes.iter().enumerate().map(|(at, node)| (node.name.clone(), at)).collect();
        let mut by_host = HashMap::new();
        for (at, host) in
            nodes.iter().enumerate().filter_map(|(at, node)| Some((at, node.host.clone()?)))
        {
            by_host.entry(host).and_modify(|only| *only = None).or_insert(Some(at));
        }
        Self { nodes, by_name, by_host }
    }

    /// The node of the same file name, unless its host is another; or else of the same host.
    pub fn find(&self, visit: &Visit) -> Option<&Visit> {
        let namesake = self.by_name.get(&visit.name).map(|at| &self.nodes[*at]);
        let may_be_it =
            |node: &&Visit| node.host.is_none() || visit.host.is_none() || node.host == visit.host;
        namesake
            .filter(may_be_it)
            .or_else(|| Some(&self.nodes[(*self.by_host.get(visit.host.as_ref()?)?)?]))
    }
}

impl Changes {
    pub(super) fn of(earlier: &Earlier, nodes: &[Visit]) -> Self {
        let mut changes = Self::default();
        let mut reporting = HashSet::new();
        for node in nodes {
            let before = earlier.find(node);
            reporting.extend(before.map(|before| &before.path));
            changes.added.extend(before.is_none().then(|| node.path.clone()));
            changes.add(node, before.map_or(&[], |before| &before.faults));
        }
        let paths = || earlier.nodes.iter().map(|node| &node.path);
        changes.silent = paths().filter(|path| !reporting.contains(path)).cloned().collect();
        changes.silent_names = NodeNames::of(paths().map(String::as_str)).fold(&changes.silent);
        changes.new.sort_by_key(|node| node.findings[0].severity);
        changes
    }

    fn add(&mut self, node: &Visit, before: &[Finding]) {
        let note = |list: &mut Vec<NodeFindings>, findings: Vec<Finding>| {
            list.extend(
                (!findings.is_empty()).then(|| NodeFindings { path: node.path.clone(), findings }),
            );
        };
        let is_among =
            |fault: &Finding, others: &[Finding]| others.iter().any(|it| is_same_fault(fault, it));
        let is_new = |fault: &&Finding| {
            !is_among(fault, before) || node.comparison.is_some() && is_of_a_counter(fault)
        };
        note(&mut self.new, node.faults.iter().filter(is_new).cloned().collect());

        let mut unchanged: &[Finding] = &[];
        if let Some(comparison) = &node.comparison {
            unchanged = &comparison.unchanged;
            note(&mut self.unchanged, unchanged.into());
            note(&mut self.grown, comparison.grown.clone());
            let differences = comparison.replaced.clone();
            self.replaced.extend(
                (!differences.is_empty())
                    .then(|| Replaced { path: node.path.clone(), differences }),
            );
        }
        // A device that has a new fault, or is gone, has not been mended of its old one.
        let is_still_faulty = |old: &Finding| {
            old.address.is_some()
                && node
                    .faults
                    .iter()
                    .any(|new| new.address == old.address && !is_among(new, before))
        };
        let gone = before.iter().filter(|old| {
            !is_among(old, &node.faults) && !is_among(old, unchanged) && !is_still_faulty(old)
        });
        let (mended, unchecked) = gone.cloned().partition(|old| was_looked_for(old, node));
        note(&mut self.mended, mended);
        note(&mut self.unchecked, unchecked);
    }

    /// Its counts, in one line.
    pub fn headline(&self) -> String {
        format!(
            "Since the earlier captures: new faults on {}, {} mended, {} stopped reporting, {} joined",
            counted(self.new.len(), "node"),
            self.mended.len(),
            self.silent.len(),
            self.added.len()
        )
    }
}

fn was_looked_for(fault: &Finding, node: &Visit) -> bool {
    node.doubt.is_none() && (fault.id == CheckId::Baseline || !node.not_checked.contains(&fault.id))
}

//! What has changed in a fleet since an earlier survey.

use std::collections::HashSet;

use super::Visit;
use super::earlier::Earlier;
use super::visit::{Comparison, is_among};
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
        /// The counts that were faults then, and to which nothing was added.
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
        let silent = || earlier.nodes.iter().filter(|node| !reporting.contains(&node.path));
        changes.silent = silent().map(|node| node.path.clone()).collect();
        let names = NodeNames::of(paths().map(String::as_str));
        // Another node may have its file's name by now.
        let taken: HashSet<_> = nodes.iter().map(|node| &node.name).collect();
        let name = |node: &Visit| {
            let host = node.host.clone().filter(|_| taken.contains(&node.name));
            host.unwrap_or_else(|| names.name(&node.path).into())
        };
        changes.silent_names = NodeNames::WHOLE.fold(&Vec::from_iter(silent().map(name)));
        changes.new.sort_by_key(|node| node.findings[0].severity);
        changes
    }

    fn add(&mut self, node: &Visit, before: &[Finding]) {
        let note = |list: &mut Vec<NodeFindings>, findings: Vec<Finding>| {
            list.extend(
                (!findings.is_empty()).then(|| NodeFindings { path: node.path.clone(), findings }),
            );
        };
        let added = node.comparison.as_ref().map_or(&[][..], |comparison| &comparison.added);
        let is_new = |fault: &&Finding| !is_among(fault, before) || is_among(fault, added);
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
    // The kernel keeps only its latest lines, so a fault can be gone from its log and still stand.
    let is_over =
        |comparison: &Comparison| comparison.has_restarted || is_among(fault, &comparison.ended);
    if fault.id == CheckId::KernelLog
        && !node.shows_boot
        && !node.comparison.as_deref().is_some_and(is_over)
    {
        return false;
    }
    node.doubt.is_none() && (fault.id == CheckId::Baseline || !node.not_checked.contains(&fault.id))
}

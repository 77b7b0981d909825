//! The documents that compare machines.

use std::collections::BTreeMap;

use super::{documents, printable};
use crate::analysis::{check, compare};
use crate::model::Topology;

documents! {
    /// `gputopo diff`.
    pub struct Diff {
        /// What changed from the first machine to the second.
        pub differences: Vec<compare::Difference>,
    }

    /// `gputopo fleet`.
    pub struct Fleet {
        /// Nodes of one shape: by kind of machine, and then largest first.
        pub groups: Vec<compare::Group>,
        /// The nodes with a warning or an error under the latest rules, worst first.
        pub unhealthy: Vec<Unhealthy>,
        /// The nodes on which nothing was found, where that proves nothing.
        pub inconclusive: Vec<Inconclusive>,
        /// The areas of health that were not checked, each with its nodes.
        pub not_checked: Vec<Uncovered>,
        /// The versions that are unusual within a kind of machine.
        pub versions: Vec<compare::Minority>,
        /// The snapshots that could not be opened.
        pub unreadable: Vec<Unreadable>,
    }

    /// A node that fails its checks.
    pub struct Unhealthy {
        /// Its snapshot.
        pub path: String,
        /// Its warnings and errors, worst first.
        pub findings: Vec<check::Finding>,
    }

    /// A node whose checks prove nothing.
    pub struct Inconclusive {
        /// Its snapshot.
        pub path: String,
        /// Why.
        pub doubt: check::Doubt,
        /// The same, in words.
        pub message: String,
    }

    /// An area of health that was not checked on some nodes.
    pub struct Uncovered {
        /// The area.
        pub area: check::Area,
        /// Their snapshots, sorted.
        pub members: Vec<String>,
    }

    /// A snapshot that could not be opened.
    pub struct Unreadable {
        /// Where it is.
        pub path: String,
        /// Why not, in words.
        pub message: String,
    }
}

impl Diff {
    /// What changed from `before` to `after`.
    pub fn of(before: &Topology, after: &Topology) -> Self {
        Self { differences: compare::diff(before, after) }
    }
}

/// What the nodes of a [`Fleet`] are held to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Standard {
    /// Each passes its checks.
    Healthy,
    /// Each is also readable, and is built and wired as most nodes of its kind are.
    HealthyAndUniform,
}

/// What is kept of each node of a fleet while the rest are read.
#[derive(Debug, Default)]
pub struct Survey {
    shapes: compare::Grouping,
    unhealthy: Vec<Unhealthy>,
    inconclusive: Vec<Inconclusive>,
    not_covered: BTreeMap<check::Area, Vec<String>>,
    unreadable: Vec<Unreadable>,
}

impl Survey {
    /// Adds a node, with what its checks found.
    pub fn add(&mut self, path: &std::path::Path, topology: &Topology, report: check::Report) {
        self.shapes.add(path.to_string_lossy(), topology);
        let path = printable(path.display());
        for area in &report.not_covered {
            self.not_covered.entry(*area).or_default().push(path.clone());
        }
        if let Some(doubt) = report.doubt {
            self.inconclusive.push(Inconclusive { path, doubt, message: report.summary });
        } else if report.outcome == check::Outcome::Faulty {
            self.unhealthy.push(Unhealthy { path, findings: report.faults().cloned().collect() });
        }
    }

    /// Adds a snapshot that could not be opened.
    pub fn add_unreadable(&mut self, unreadable: Unreadable) {
        self.unreadable.push(unreadable);
    }
}

impl Fleet {
    /// The same whatever order the nodes were added in.
    pub fn of(survey: Survey) -> Self {
        let Survey { shapes, mut unhealthy, mut inconclusive, not_covered, mut unreadable } =
            survey;
        unhealthy.sort_by_cached_key(|node| {
            (node.findings.first().map(|finding| finding.severity), node.path.clone())
        });
        inconclusive.sort_by(|a, b| a.path.cmp(&b.path));
        unreadable.sort_by(|a, b| a.path.cmp(&b.path));
        let mut not_checked = Vec::new();
        for (area, mut members) in not_covered {
            members.sort_unstable();
            not_checked.push(Uncovered { area, members });
        }
        Self {
            versions: shapes.minority_versions(),
            groups: shapes.into_groups(),
            unhealthy,
            inconclusive,
            not_checked,
            unreadable,
        }
    }

    /// Whether every node meets `standard`.
    pub fn outcome(&self, standard: Standard) -> check::Outcome {
        if self.groups.is_empty() {
            return check::Outcome::Inconclusive;
        }
        let must_be_uniform = standard == Standard::HealthyAndUniform;
        let is_uneven = self.odd_groups().next().is_some() || !self.unreadable.is_empty();
        if !self.unhealthy.is_empty() || must_be_uniform && is_uneven {
            return check::Outcome::Faulty;
        }
        // A node with no GPU that is not odd is of a kind that has none, such as a login node.
        let is_in_doubt =
            |node: &Inconclusive| !must_be_uniform || node.doubt != check::Doubt::NoGpu;
        if self.inconclusive.iter().any(is_in_doubt) || !self.unreadable.is_empty() {
            return check::Outcome::Inconclusive;
        }
        check::Outcome::Healthy
    }

    /// The groups that are unlike most nodes of their kind.
    pub fn odd_groups(&self) -> impl Iterator<Item = &compare::Group> {
        self.groups.chunk_by(|a, b| a.model == b.model).flat_map(|kind| &kind[1..])
    }
}

impl Unreadable {
    /// `error` need not repeat the path.
    pub fn new(path: &std::path::Path, error: impl std::fmt::Display) -> Self {
        let (path, message) = (printable(path.display()), printable(error));
        let message = message.strip_prefix(&format!("{path}: ")).unwrap_or(&message).into();
        Self { path, message }
    }
}

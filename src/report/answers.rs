//! The documents that wrap an analysis.

use std::collections::BTreeMap;

use super::{documents, printable};
use crate::analysis::{check, compare, plan};
use crate::model::{Error, GpuUser, Processes, Topology};

documents! {
    /// `gputopo procs`.
    pub struct Procs {
        /// One entry for each process on each GPU.
        pub processes: Vec<GpuUser>,
        /// False where some may be missing.
        pub complete: bool,
    }

    /// `gputopo plan`.
    pub struct Plan {
        /// Every rank, or the one that was asked for.
        pub ranks: Vec<Rank>,
        /// The variables that the whole job shares; only with `--env` and no `--rank`.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub env: Option<BTreeMap<String, String>>,
    }

    /// One rank of a [`Plan`].
    pub struct Rank {
        /// Its number on this node, from 0.
        pub rank: usize,
        /// What it is given.
        #[serde(flatten)]
        pub resources: plan::Rank,
        /// Its variables; only with `--env`.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub env: Option<BTreeMap<String, String>>,
    }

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

    /// `gputopo capture`.
    pub struct Capture {
        /// The file that was written.
        pub path: String,
    }
}

impl From<Processes> for Procs {
    fn from(processes: Processes) -> Self {
        Self { processes: processes.users, complete: processes.complete }
    }
}

impl Plan {
    /// Every rank of `plan`.
    pub fn of(plan: &plan::Plan) -> Self {
        let rank = |(rank, resources): (usize, &plan::Rank)| Rank {
            rank,
            resources: resources.clone(),
            env: None,
        };
        Self { ranks: plan.ranks.iter().enumerate().map(rank).collect(), env: None }
    }

    /// Every rank of `plan`, with the variables that they share.
    ///
    /// # Errors
    /// As for [`plan::Plan::env`].
    pub fn with_env(plan: &plan::Plan) -> Result<Self, Error> {
        Ok(Self {
            env: Some(plan.env()?.map(|(name, value)| (name.into(), value.into())).collect()),
            ..Self::of(plan)
        })
    }

    /// One rank of `plan`, with its variables if `with_env`.
    ///
    /// # Errors
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if there is no such rank, and as for
    /// [`plan::Rank::env`].
    pub fn of_rank(plan: &plan::Plan, rank: usize, with_env: bool) -> Result<Self, Error> {
        let Some(resources) = plan.ranks.get(rank) else {
            return Err(Error::invalid(format!(
                "there is no such rank: the plan has ranks 0 to {}",
                plan.ranks.len().saturating_sub(1)
            )));
        };
        let mut env = None;
        if with_env {
            env = Some(resources.env()?.map(|(name, value)| (name.into(), value.into())).collect());
        }
        Ok(Self { ranks: vec![Rank { rank, resources: resources.clone(), env }], env: None })
    }
}

impl Diff {
    /// What changed from `before` to `after`.
    pub fn of(before: &Topology, after: &Topology) -> Self {
        Self { differences: compare::diff(before, after) }
    }
}

/// What is kept of each node of a fleet while the rest are read.
#[derive(Debug, Default)]
pub struct Survey {
    shapes: compare::Fleet,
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

impl Capture {
    /// A capture that was written to `path`.
    pub fn new(path: &std::path::Path) -> Self {
        Self { path: printable(path.display()) }
    }
}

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

impl Fleet {
    /// The nodes that were read, beside those that could not be.
    pub fn of(fleet: compare::Fleet, unreadable: Vec<Unreadable>) -> Self {
        Self {
            versions: fleet.minority_versions(),
            groups: fleet.into_groups(),
            unhealthy: Vec::new(),
            unreadable,
        }
    }

    /// Adds the nodes that fail their checks.
    #[must_use]
    pub fn with_unhealthy(self, mut unhealthy: Vec<Unhealthy>) -> Self {
        unhealthy.sort_by_cached_key(|node| {
            (node.findings.first().map(|finding| finding.severity), node.path.clone())
        });
        Self { unhealthy, ..self }
    }
}

impl Unhealthy {
    /// `None` where `report` has no warning or error.
    pub fn of(path: &std::path::Path, report: check::Report) -> Option<Self> {
        let mut findings = report.findings;
        findings.retain(|finding| finding.severity != check::Severity::Info);
        (!findings.is_empty()).then(|| Self { path: printable(path.display()), findings })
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

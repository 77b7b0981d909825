//! The documents that compare machines.

mod changes;
mod earlier;
mod repeats;
mod survey;
mod visit;

pub use changes::{Changes, NodeFindings, Replaced};
pub use survey::Survey;
pub use visit::Visit;

use super::summary::counted;
use super::{NodeNames, documents, printable};
use crate::analysis::{check, compare};
use crate::model::{Topology, UnixTime, WallClock};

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
        /// The nodes with a warning or an error under the latest rules, or that lack what most of
        /// their kind have; worst first.
        pub unhealthy: Vec<Unhealthy>,
        /// The nodes on which nothing was found, where that proves nothing.
        pub inconclusive: Vec<Inconclusive>,
        /// The areas of health that were not checked, each with its nodes.
        pub not_checked: Vec<Uncovered>,
        /// The versions that are unusual within a kind of machine.
        pub versions: Vec<compare::Minority>,
        /// The snapshots that could not be opened.
        pub unreadable: Vec<Unreadable>,
        /// The hosts of which there are several captures.
        pub repeated: Vec<Repeated>,
        /// The nodes whose latest capture is old.
        pub stale: Vec<Stale>,
        /// What has changed since an earlier survey, where one was given.
        pub changes: Option<Changes>,
        /// Each node's rows, where they were asked for.
        #[serde(skip)]
        #[cfg_attr(not(feature = "listings"), allow(dead_code))]
        inventory: Vec<Box<str>>,
    }

    /// A node that fails its checks.
    pub struct Unhealthy {
        /// Its snapshot.
        pub path: String,
        /// Its warnings and errors, worst first.
        pub findings: Vec<check::Finding>,
        #[serde(skip)]
        #[cfg_attr(not(feature = "html"), allow(dead_code))]
        pub(super) source: std::path::PathBuf,
    }

    /// A host of which there are several captures. The latest stands for it.
    pub struct Repeated {
        /// Its name.
        pub host: String,
        /// The snapshot that stands for it.
        pub path: String,
        /// The others, sorted.
        pub superseded: Vec<String>,
    }

    /// A node whose capture is over a day older than the fleet's newest, or is no newer than its
    /// capture in the earlier survey.
    pub struct Stale {
        /// Its snapshot.
        pub path: String,
        /// When that was captured, in seconds since 1970.
        pub saved_at: UnixTime,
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

impl Fleet {
    /// Whether every node meets `standard`.
    pub fn outcome(&self, standard: Standard) -> check::Outcome {
        if self.groups.is_empty() {
            return check::Outcome::Inconclusive;
        }
        let must_be_uniform = standard == Standard::HealthyAndUniform;
        let lacks_nodes = !self.unreadable.is_empty()
            || self.changes.as_ref().is_some_and(|changes| !changes.silent.is_empty());
        let is_uneven = self.odd_groups().next().is_some() || lacks_nodes;
        if !self.unhealthy.is_empty() || must_be_uniform && is_uneven {
            return check::Outcome::Faulty;
        }
        // A node with no GPU that is not odd is of a kind that has none, such as a login node.
        let is_in_doubt =
            |node: &Inconclusive| !must_be_uniform || node.doubt != check::Doubt::NoGpu;
        if self.inconclusive.iter().any(is_in_doubt) || lacks_nodes {
            return check::Outcome::Inconclusive;
        }
        check::Outcome::Healthy
    }

    /// How many nodes could be read.
    pub fn node_count(&self) -> usize {
        self.groups.iter().map(|group| group.members.len()).sum()
    }

    /// What turns its paths into names.
    pub fn names(&self) -> NodeNames {
        NodeNames::of(self.groups.iter().flat_map(|group| &group.members).map(String::as_str))
    }

    /// Its counts, in one line.
    pub fn headline(&self) -> String {
        let odd: usize = self.only_odd().map(|(_, members)| members.len()).sum();
        let odd = if odd > 0 { format!(", {odd} unlike their kind") } else { String::new() };
        format!(
            "{} in {}, {} unreadable, {} unhealthy{odd}",
            counted(self.node_count(), "node"),
            counted(self.groups.len(), "group"),
            self.unreadable.len(),
            self.unhealthy.len()
        )
    }

    /// What could not be checked, and on which nodes, in lines.
    pub fn gaps(&self) -> Vec<String> {
        let names = self.names();
        let doubts =
            self.inconclusive.iter().map(|it| format!("{}: {}", names.name(&it.path), it.message));
        let areas = self
            .not_checked
            .iter()
            .map(|it| format!("{}: {}", it.area.name(), names.fold(&it.members)));
        doubts.chain(areas).collect()
    }

    /// The stale and the superseded captures, in lines.
    pub fn notes_on_captures(&self) -> Vec<String> {
        const MOST_HOSTS: usize = 10;
        let names = self.names();
        let mut by_day = std::collections::BTreeMap::<String, Vec<&String>>::new();
        for Stale { path, saved_at } in &self.stale {
            let moment = WallClock(std::time::Duration::from_secs(saved_at.get())).iso();
            by_day.entry(moment.split('T').take(1).collect()).or_default().push(path);
        }
        let mut lines = Vec::new();
        for (day, paths) in by_day {
            lines.push(format!("stale, captured on {day}: {}", names.fold(paths)));
        }
        for Repeated { host, path, superseded } in self.repeated.iter().take(MOST_HOSTS) {
            let more = Some(superseded.len() - 1)
                .filter(|more| *more > 0)
                .map(|more| format!(" and {more} more"));
            lines.push(format!(
                "{host}: {path} supersedes {}{}",
                superseded[0],
                more.unwrap_or_default()
            ));
        }
        if let Some(more @ 1..) = self.repeated.len().checked_sub(MOST_HOSTS) {
            lines.push(format!("and {} with several captures", counted(more, "more host")));
        }
        lines
    }

    /// CSV with a row for each GPU and NIC of the visits made [with one](Visit::with_inventory), in
    /// pieces. No cell of it is a formula to a spreadsheet.
    #[cfg(feature = "listings")]
    pub fn inventory(&self) -> impl Iterator<Item = std::borrow::Cow<'_, str>> {
        let rows = self.inventory.iter().map(|rows| (&**rows).into());
        [super::inventory::csv::heading().into()].into_iter().chain(rows)
    }

    /// Each of the [odd groups](Self::odd_groups) that has healthy nodes, with those nodes.
    pub fn only_odd(&self) -> impl Iterator<Item = (&compare::Group, Vec<&String>)> {
        let unhealthy: std::collections::HashSet<_> =
            self.unhealthy.iter().map(|node| &node.path).collect();
        self.odd_groups().filter_map(move |group| {
            let members: Vec<_> =
                group.members.iter().filter(|path| !unhealthy.contains(path)).collect();
            (!members.is_empty()).then_some((group, members))
        })
    }

    /// The groups that are unlike most nodes of their kind.
    pub fn odd_groups(&self) -> impl Iterator<Item = &compare::Group> {
        self.groups.iter().filter(|group| !group.differences.is_empty())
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

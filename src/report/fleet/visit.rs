//! What is kept of one node while the rest of a fleet is read.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use crate::analysis::check::{self, Area, CheckId, Doubt, FaultKind, Finding, Severity};
use crate::analysis::compare::{self, Difference};
use crate::analysis::part::is_own_name;
use crate::model::{Health, Topology, UnixTime};
use crate::report::printable;

/// One snapshot of a fleet, checked. It is far smaller than its topology.
#[derive(Debug, Clone)]
pub struct Visit {
    pub(super) source: PathBuf,
    pub(super) path: String,
    /// Its path from the folder that was given, which an earlier folder may have too.
    pub(super) name: PathBuf,
    pub(super) host: Option<String>,
    pub(super) saved_at: Option<UnixTime>,
    /// Of its GPUs' UUIDs and its NICs' GUIDs.
    pub(super) part_hashes: Box<[u64]>,
    pub(super) faults: Vec<Finding>,
    pub(super) doubt: Option<(Doubt, String)>,
    pub(super) not_covered: Vec<Area>,
    pub(super) not_checked: Vec<CheckId>,
    /// Whether it has a count above zero or a logged event, which an earlier capture may have too.
    has_history: bool,
    pub(super) comparison: Option<Box<Comparison>>,
    pub(super) inventory: Box<str>,
}

/// What its earlier capture shows of a node.
#[derive(Debug, Clone)]
pub(super) struct Comparison {
    /// Faults by their totals, which have not grown.
    pub unchanged: Vec<Finding>,
    /// Counters that have grown, too little for a fault.
    pub grown: Vec<Finding>,
    pub replaced: Vec<Difference>,
}

impl Visit {
    /// Checks the node at `path`, which was found below `folder`.
    ///
    /// # Panics
    /// If `health` is [another topology's](Health::is_of).
    #[track_caller]
    pub fn of(folder: &Path, path: &Path, topology: &Topology, health: &Health) -> Self {
        let report = check::check(topology, health, &check::Options::default());
        let uuids = topology.gpus().filter_map(|gpu| gpu.uuid()).map(hash);
        let guids = topology.nics().filter_map(|nic| nic.guid()).map(hash);
        let corrects = |gpu| health.gpu(gpu).and_then(|gpu| gpu.correctable_errors()) > Some(0);
        let name = path.strip_prefix(folder).ok().filter(|name| !name.as_os_str().is_empty());
        let mut visit = Self {
            source: path.into(),
            path: printable(path.display()),
            name: name.or(path.file_name().map(Path::new)).unwrap_or(path).into(),
            host: topology.host_name().filter(|name| is_own_name(name)).map(String::from),
            saved_at: health.saved_at(),
            part_hashes: uuids.chain(guids).collect(),
            faults: Vec::new(),
            doubt: None,
            not_covered: report.not_covered.clone(),
            not_checked: report.not_checked.iter().map(|check| check.id).collect(),
            has_history: topology.gpus().any(corrects)
                || report
                    .findings
                    .iter()
                    .any(|it| is_of_a_counter(it) || it.id == CheckId::KernelLog),
            comparison: None,
            inventory: Box::default(),
        };
        visit.take_verdict(&report);
        visit
    }

    fn take_verdict(&mut self, report: &check::Report) {
        self.faults = report.faults().cloned().collect();
        self.doubt = report.doubt.map(|doubt| (doubt, report.summary.clone()));
    }

    /// Keeps its rows for [`Fleet::inventory`](super::Fleet::inventory).
    #[cfg(feature = "listings")]
    #[must_use]
    pub fn with_inventory(self, topology: &Topology) -> Self {
        Self { inventory: crate::report::inventory::csv::rows(&self.path, topology).into(), ..self }
    }

    /// Judges its counters and its log anew, by what was added since an `earlier` reading of the
    /// node. It changes nothing if that is of another node.
    ///
    /// # Panics
    /// If `health` is [another topology's](Health::is_of).
    #[must_use]
    #[track_caller]
    pub fn since(
        mut self,
        topology: &Topology,
        health: &Health,
        earlier: &Topology,
        earlier_health: Health,
    ) -> Self {
        let Ok(options) = check::Options::default().since(earlier, earlier_health, topology) else {
            return self;
        };
        let report = check::check(topology, health, &options);
        let mut unchanged = std::mem::take(&mut self.faults);
        self.take_verdict(&report);
        unchanged.retain(|old| !self.faults.iter().any(|fault| is_same_fault(old, fault)));
        let has_grown =
            |it: &Finding| it.severity == Severity::Info && is_of_a_counter(it) && !it.history;
        let grown = report.findings.into_iter().filter(has_grown).collect();
        let replaced = compare::replacements(earlier, topology);
        self.comparison = Some(Box::new(Comparison { unchanged, grown, replaced }));
        self
    }

    /// Whether reading `earlier` again could change what is said of it.
    pub(super) fn depends_on(&self, earlier: &Self) -> bool {
        self.has_history || self.part_hashes != earlier.part_hashes
    }
}

fn hash(id: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    id.hash(&mut hasher);
    hasher.finish()
}

pub(super) fn is_of_a_counter(finding: &Finding) -> bool {
    matches!(finding.kind, Some(FaultKind::Counter(_)))
}

/// A label shifts when a GPU goes, so it counts only where there is no address.
pub(super) fn is_same_fault(a: &Finding, b: &Finding) -> bool {
    (a.id, a.kind, a.address) == (b.id, b.kind, b.address)
        && (a.address.is_some() || a.device == b.device)
}

//! What is kept of one node while the rest of a fleet is read.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use crate::analysis::check::{self, Area, CheckId, Doubt, FaultKind, Finding, Severity};
use crate::analysis::compare::{self, Baseline, Difference};
use crate::analysis::part::is_own_name;
use crate::model::{Device, Health, Topology, UnixTime};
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
    /// Of its shape and its serials, to tell whether anything has changed.
    hardware_hash: u64,
    /// False if it is off on any GPU.
    pub(super) has_ecc: Option<bool>,
    /// Whether its kernel log reaches back to a boot.
    pub(super) shows_boot: bool,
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
    /// The faults that were counted or logged since, whether or not it had their like before.
    pub added: Vec<Finding>,
    /// The logged faults that are over, and what it lacked and now has.
    pub ended: Vec<Finding>,
    pub has_restarted: bool,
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
        let serials: Vec<_> = topology.devices().map(Device::serial).collect();
        let corrects = |gpu| health.gpu(gpu).and_then(|gpu| gpu.correctable_errors()) > Some(0);
        let name = path.strip_prefix(folder).ok().filter(|name| !name.as_os_str().is_empty());
        let mut visit = Self {
            source: path.into(),
            path: printable(path.display()),
            name: name.or(path.file_name().map(Path::new)).unwrap_or(path).into(),
            host: topology.host_name().filter(|name| is_own_name(name)).map(String::from),
            saved_at: health.saved_at(),
            part_hashes: uuids.chain(guids).collect(),
            hardware_hash: hash((Baseline::of(topology), serials)),
            has_ecc: topology.gpus().filter_map(|gpu| health.gpu(gpu)?.has_ecc_on).min(),
            shows_boot: health.log.as_ref().is_some_and(|log| log.shows_boot),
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

    /// Judges its counters anew, by what was added since an `earlier` reading of the
    /// node, and finds what it has lost. It changes nothing if that is of another node, or is newer.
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
        let has_restarted = health.is_of_another_boot(&earlier_health);
        let is_older = self.saved_at.is_some() && earlier_health.saved_at() > self.saved_at;
        let options = check::Options::default().since(earlier, earlier_health, topology);
        let Some(options) = options.ok().filter(|_| !is_older) else { return self };
        let report = check::check(topology, health, &options);
        let by_totals = std::mem::take(&mut self.faults);
        self.take_verdict(&report);
        let is_logged = |it: &Finding| it.id == CheckId::KernelLog;
        let added = self.faults.iter().filter(|it| is_of_a_counter(it) || is_logged(it));
        let added = added.cloned().collect();

        // A logged fault is no less there for being a day old.
        let old = by_totals.into_iter().filter(|old| !is_among(old, &self.faults));
        let (uncured, unchanged): (Vec<_>, Vec<_>) = old.partition(is_logged);
        self.add_faults(uncured);

        let mut ended = Finding::regained(earlier, topology);
        ended.extend(report.findings.iter().filter(|it| is_logged(it) && it.history).cloned());
        let has_grown =
            |it: &Finding| it.severity == Severity::Info && is_of_a_counter(it) && !it.history;
        let grown = report.findings.into_iter().filter(has_grown).collect();
        let replaced = compare::replacements(earlier, topology);
        self.comparison =
            Some(Box::new(Comparison { added, ended, has_restarted, unchanged, grown, replaced }));
        self
    }

    pub(super) fn add_faults(&mut self, faults: Vec<Finding>) {
        if !faults.is_empty() {
            self.faults.extend(faults);
            self.faults.sort_by_key(|finding| finding.severity);
            self.doubt = None;
        }
    }

    /// Whether its input may lack what the node has.
    pub(super) fn may_be_cut_short(&self) -> bool {
        matches!(self.doubt, Some((Doubt::Input | Doubt::Listing | Doubt::TimedOut, _)))
    }

    /// Whether reading `earlier` again could change what is said of it.
    pub(super) fn depends_on(&self, earlier: &Self) -> bool {
        self.has_history
            || earlier.has_history
            || self.part_hashes != earlier.part_hashes
            || self.hardware_hash != earlier.hardware_hash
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

pub(super) fn is_among(fault: &Finding, others: &[Finding]) -> bool {
    others.iter().any(|other| is_same_fault(fault, other))
}

/// A label shifts when a GPU goes, so it counts only where there is no address.
fn is_same_fault(a: &Finding, b: &Finding) -> bool {
    (a.id, a.kind, a.address) == (b.id, b.kind, b.address)
        && (a.address.is_some() || a.device == b.device)
}

//! Gathering a fleet's nodes, one at a time.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use super::changes::{Changes, Earlier};
use super::{
    Fleet, Inconclusive, Repeated, Stale, Uncovered, Unhealthy, Unreadable, Visit, repeats,
};
use crate::analysis::check::{Doubt, Finding};
use crate::analysis::compare::Grouping;
use crate::model::{Topology, UnixTime, WallClock};

/// The nodes of a fleet, as they are read.
///
/// ```
/// use gputopo::report::{Fleet, Survey, Visit};
///
/// let mut survey = Survey::default();
/// for name in ["mi210", "v100"] {
///     let machine = gputopo::Machine::example(name)?;
///     let topology = machine.topology()?;
///     let visit = Visit::of("".as_ref(), name.as_ref(), &topology, &machine.health(&topology)?);
///     survey.add(visit, &topology);
/// }
/// assert_eq!(Fleet::of(survey).node_count(), 2);
/// # Ok::<(), gputopo::Error>(())
/// ```
#[derive(Debug, Default)]
pub struct Survey {
    shapes: Grouping,
    visits: Vec<Visit>,
    unreadable: Vec<Unreadable>,
    earlier: Option<Earlier>,
    now: Option<UnixTime>,
}

impl Survey {
    /// One that says what has changed since `earlier`.
    pub fn since(mut earlier: Self) -> Self {
        Self { earlier: Some(Earlier::of(earlier.settle().0)), ..Self::default() }
    }

    /// With the present time, a node whose clock is ahead makes no other look stale.
    #[must_use]
    pub fn at(self, now: UnixTime) -> Self {
        Self { now: Some(now), ..self }
    }

    /// The earlier snapshot of the same node, where [comparing](Visit::since) could show anything.
    pub fn to_compare(&self, visit: &Visit) -> Option<&Path> {
        let earlier = self.earlier.as_ref()?.find(visit)?;
        visit.depends_on(earlier).then_some(&earlier.source)
    }

    /// Adds a node, with the topology that was visited.
    pub fn add(&mut self, visit: Visit, topology: &Topology) {
        self.shapes.add(&visit.path, topology);
        self.visits.push(visit);
    }

    /// Whether no node has been added.
    pub fn is_empty(&self) -> bool {
        self.visits.is_empty()
    }

    /// Adds a snapshot that could not be opened.
    pub fn add_unreadable(&mut self, unreadable: Unreadable) {
        self.unreadable.push(unreadable);
    }

    /// Each node once, in the order of their paths, and held to the majority of its kind.
    fn settle(&mut self) -> (Vec<Visit>, Vec<Repeated>) {
        self.visits.sort_by(|a, b| a.path.cmp(&b.path));
        let (mut nodes, repeated) = repeats::latest(std::mem::take(&mut self.visits));
        let superseded: HashSet<_> = repeated.iter().flat_map(|host| &host.superseded).collect();
        self.shapes.retain(|path| !superseded.contains(path));
        let shortfalls = self.shapes.shortfalls();
        let mut lacks = HashMap::new();
        for shortfall in &shortfalls {
            lacks.extend(shortfall.members.iter().map(|path| (path, &shortfall.findings)));
        }
        for node in &mut nodes {
            if let Some(findings) = lacks.get(&node.path) {
                add_shortfall(node, findings);
            }
        }
        (nodes, repeated)
    }

    fn stale(&self, nodes: &[Visit]) -> Vec<Stale> {
        const DAY: u64 = WallClock::DAY.as_secs();
        let is_possible = |time: &UnixTime| self.now.is_none_or(|now| time.0 <= now.0 + DAY);
        let newest = nodes.iter().filter_map(|node| node.saved_at).filter(is_possible).max();
        let stale = |node: &Visit| {
            let saved_at = node.saved_at?;
            let before = self.earlier.as_ref().and_then(|earlier| earlier.find(node)?.saved_at);
            (newest?.0 > saved_at.0.saturating_add(DAY) || before >= Some(saved_at))
                .then(|| Stale { path: node.path.clone(), saved_at })
        };
        nodes.iter().filter_map(stale).collect()
    }
}

fn add_shortfall(node: &mut Visit, findings: &[Finding]) {
    // What an input that was cut short lacks, its node may well have.
    if matches!(node.doubt, Some((Doubt::Input | Doubt::Listing | Doubt::TimedOut, _))) {
        return;
    }
    let is_told = |loss: &&Finding| {
        loss.address.is_some() && node.faults.iter().any(|fault| fault.address == loss.address)
    };
    let untold: Vec<_> = findings.iter().filter(|loss| !is_told(loss)).cloned().collect();
    node.faults.extend(untold);
    node.faults.sort_by_key(|finding| finding.severity);
    node.doubt = None;
}

impl Fleet {
    /// The same whatever order the nodes were added in.
    pub fn of(mut survey: Survey) -> Self {
        let (nodes, repeated) = survey.settle();
        let stale = survey.stale(&nodes);
        let changes = survey.earlier.take().map(|earlier| Changes::of(&earlier, &nodes));
        let (mut unhealthy, mut inconclusive, mut inventory) = (Vec::new(), Vec::new(), Vec::new());
        let mut not_covered = BTreeMap::<_, Vec<_>>::new();
        for node in nodes {
            let Visit { path, source, faults, .. } = node;
            for area in node.not_covered {
                not_covered.entry(area).or_default().push(path.clone());
            }
            inventory.push(node.inventory);
            if let Some((doubt, message)) = node.doubt {
                inconclusive.push(Inconclusive { path, doubt, message });
            } else if !faults.is_empty() {
                unhealthy.push(Unhealthy { path, findings: faults, source });
            }
        }
        unhealthy.sort_by_key(|node| node.findings[0].severity);
        survey.unreadable.sort_by(|a, b| a.path.cmp(&b.path));
        Self {
            versions: survey.shapes.minority_versions(),
            groups: survey.shapes.into_groups(),
            unhealthy,
            inconclusive,
            not_checked: not_covered
                .into_iter()
                .map(|(area, members)| Uncovered { area, members })
                .collect(),
            unreadable: survey.unreadable,
            repeated,
            stale,
            changes,
            inventory,
        }
    }
}

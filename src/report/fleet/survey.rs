//! Gathering a fleet's nodes, one at a time.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use super::changes::Changes;
use super::earlier::Earlier;
use super::visit::is_among;
use super::{
    Fleet, Inconclusive, Repeated, Stale, Uncovered, Unhealthy, Unreadable, Visit, repeats,
};
use crate::analysis::check::{CheckId, Finding};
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
        let has_ecc: HashMap<_, _> = nodes.iter().map(|node| (&node.path, node.has_ecc)).collect();
        let shortfalls = self.shapes.shortfalls(|path| *has_ecc.get(path)?);
        let mut lacks = HashMap::<_, Vec<_>>::new();
        for shortfall in &shortfalls {
            for path in &shortfall.members {
                lacks.entry(path).or_default().push(&shortfall.findings);
            }
        }
        for node in &mut nodes {
            for findings in lacks.get(&node.path).into_iter().flatten() {
                add_shortfall(node, findings);
            }
            if let Some(before) = self.earlier.as_ref().and_then(|earlier| earlier.find(node)) {
                add_shortfall(node, &still_lacking(node, before));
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
    let is_told = |loss: &&Finding| {
        is_among(loss, &node.faults)
            || loss.address.is_some() && node.faults.iter().any(|it| it.address == loss.address)
    };
    if !node.may_be_cut_short() {
        node.add_faults(findings.iter().filter(|loss| !is_told(loss)).cloned().collect());
    }
}

/// What `node` lacked `before` and has not got back. Most of its kind may lack it too by now.
fn still_lacking(node: &Visit, before: &Visit) -> Vec<Finding> {
    let ended = node.comparison.as_ref().map_or(&[][..], |comparison| &comparison.ended);
    let has_ended = |old: &Finding| {
        is_among(old, ended)
            || node.has_ecc != Some(false) && is_among(old, &[Finding::without_ecc()])
    };
    let lacked = before.faults.iter().filter(|old| old.id == CheckId::Baseline);
    lacked.filter(|old| !has_ended(old)).cloned().collect()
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

//! Findings as a person wants to read them: each fault once.

mod history;
mod wording;

use std::collections::BTreeMap;

use serde::Serialize;

use super::cause::{Cause, Restart};
use super::statement::Piece;
use super::{CheckId, DeviceLabel, FaultKind, Finding, Severity};
pub use history::History;

/// Findings with their likes folded together, and their consequences below them.
///
/// ```
/// use gputopo::{Machine, check};
///
/// let machine = Machine::example("v100")?;
/// let topology = machine.topology()?;
/// let options = check::Options::default().expect_gpus(8);
/// let report = check::check(&topology, &machine.health(&topology)?, &options);
/// let digest = check::Digest::of(&report.findings);
/// assert_eq!(digest.faults().next().unwrap().lead.message, "4 GPUs found, and 8 expected");
/// # Ok::<(), gputopo::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Digest {
    /// What is wrong or notable now, in the order of the findings.
    pub issues: Vec<Issue>,
    /// What is over.
    pub history: Option<History>,
}

/// One fault, on however many devices, with all that points to it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Issue {
    /// The fault itself.
    pub lead: Folded,
    /// What else was found that comes with it, and that the same remedy ends.
    pub related: Vec<Folded>,
    /// What to do, in words.
    pub remedy: String,
}

/// Like findings, each of another device, as one.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Folded {
    /// The check.
    pub id: CheckId,
    /// How much it matters.
    pub severity: Severity,
    /// Which of the check's faults it is.
    #[cfg_attr(test, schemars(with = "Option<String>"))]
    pub kind: Option<FaultKind>,
    /// The devices, in the order of the findings; none for the machine as a whole.
    #[cfg_attr(test, schemars(with = "Vec<String>"))]
    pub devices: Vec<DeviceLabel>,
    /// The devices and the evidence, in words. A value in which they differ is given for each.
    pub message: String,
    /// Where each of them is among the findings, from 0.
    pub findings: Vec<usize>,
}

/// What two findings must share to fold.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Likeness {
    id: CheckId,
    severity: Severity,
    kind: Option<FaultKind>,
    pattern: Vec<Piece>,
}

impl Likeness {
    fn of(finding: &Finding) -> Self {
        let Finding { id, severity, kind, .. } = *finding;
        Self { id, severity, kind, pattern: finding.statement.pattern() }
    }
}

/// Findings by their places, with the one that leads first.
struct Incident<'f> {
    members: Vec<usize>,
    remedy: &'f str,
}

impl Digest {
    /// Folds `findings`, which are one machine's, worst first. Every one of them is in the result.
    pub fn of(findings: &[Finding]) -> Self {
        let (past, present): (Vec<_>, Vec<_>) =
            (0..findings.len()).partition(|at| is_history(&findings[*at]));
        let mut issues: Vec<Issue> = Vec::new();
        for incident in merge_alike(incidents(&present, findings), findings) {
            let issue = issue(&incident, findings);
            // Those with one remedy go side by side, so that it need be said only once.
            let last_alike = issues.iter().rposition(|other| other.shares_remedy_with(&issue));
            issues.insert(last_alike.map_or(issues.len(), |at| at + 1), issue);
        }
        Self { issues, history: History::of(past, findings) }
    }

    /// The warnings and errors.
    pub fn faults(&self) -> impl Iterator<Item = &Issue> {
        self.issues.iter().filter(|issue| issue.lead.severity != Severity::Info)
    }
}

impl Issue {
    /// Whether the two are of one check and severity, and call for the same.
    pub fn shares_remedy_with(&self, other: &Self) -> bool {
        self.lead.id == other.lead.id
            && self.lead.severity == other.lead.severity
            && self.remedy == other.remedy
    }

    /// The related findings by name alone, such as `Xid 62, Xid 45 (499 times)`. `findings` are
    /// those that it was folded from.
    pub fn related_in_brief(&self, findings: &[Finding]) -> String {
        let related = self.related.iter().flat_map(|folded| &folded.findings);
        let related: Vec<_> = related.filter_map(|at| findings.get(*at)).collect();
        wording::in_brief(&related)
    }
}

/// In strict mode history fails the node, and must then be told as any fault is.
fn is_history(finding: &Finding) -> bool {
    finding.history && finding.severity == Severity::Info
}

/// The findings of each cause together, and every other by itself.
fn incidents<'f>(present: &[usize], findings: &'f [Finding]) -> Vec<Incident<'f>> {
    let is_of_a_fault = |at: &usize| {
        let Finding { severity, statement, .. } = &findings[*at];
        let needs_restart = statement.restart > Some(Restart::Needless);
        *severity != Severity::Info
            && (needs_restart || !matches!(statement.cause, Some(Cause::Function(_))))
    };
    let mut by_cause = BTreeMap::<Cause, Vec<usize>>::new();
    for &at in present {
        if let Some(cause) = findings[at].statement.cause {
            by_cause.entry(cause).or_default().push(at);
        }
    }
    by_cause.retain(|_, members| members.iter().any(is_of_a_fault));

    let mut incidents = Vec::new();
    for &at in present {
        match findings[at].statement.cause.and_then(|cause| by_cause.get(&cause)) {
            None => incidents.push(Incident { members: vec![at], remedy: &findings[at].remedy }),
            Some(members) if members[0] == at => incidents.push(incident(members, findings)),
            Some(_) => {}
        }
    }
    incidents
}

/// The worst finding leads, and the remedy is that of the greatest restart that any calls for.
fn incident<'f>(members: &[usize], findings: &'f [Finding]) -> Incident<'f> {
    let mut members = members.to_vec();
    members.sort_by_key(|at| {
        let finding = &findings[*at];
        let names_none = finding.device.is_none() && finding.address.is_none();
        (finding.severity, finding.id != CheckId::Unresponsive, names_none)
    });
    let mut decisive = &findings[members[0]];
    for finding in members.iter().map(|at| &findings[*at]) {
        if finding.severity != Severity::Info
            && finding.statement.restart > decisive.statement.restart
        {
            decisive = finding;
        }
    }
    Incident { members, remedy: &decisive.remedy }
}

fn merge_alike<'f>(incidents: Vec<Incident<'f>>, findings: &[Finding]) -> Vec<Incident<'f>> {
    let mut merged: Vec<Incident<'_>> = Vec::new();
    let mut places = BTreeMap::new();
    for incident in incidents {
        let key = (Likeness::of(&findings[incident.members[0]]), incident.remedy);
        let place = *places.entry(key).or_insert(merged.len());
        match merged.get_mut(place) {
            Some(earlier) => earlier.members.extend(incident.members),
            None => merged.push(incident),
        }
    }
    merged
}

fn issue(incident: &Incident<'_>, findings: &[Finding]) -> Issue {
    let mut groups: Vec<Vec<usize>> = Vec::new();
    let mut places = BTreeMap::new();
    let mut times_seen = BTreeMap::<_, usize>::new();
    for &at in &incident.members {
        // Two findings of one device stay apart, or their values could not be told from each other.
        let finding = &findings[at];
        let seen = times_seen.entry((Likeness::of(finding), &finding.device)).or_default();
        *seen += 1;
        let place = *places.entry((Likeness::of(finding), *seen)).or_insert(groups.len());
        match groups.get_mut(place) {
            Some(group) => group.push(at),
            None => groups.push(vec![at]),
        }
    }
    let mut related: Vec<_> = groups.into_iter().map(|group| folded(group, findings)).collect();
    let lead = related.remove(0);
    related.sort_by_key(|folded| folded.severity);
    // The lead has said where its devices are.
    for folded in &mut related {
        if let ([at], [device]) = (&folded.findings[..], &folded.devices[..])
            && lead.devices == folded.devices
            && findings[*at].statement.subject.as_ref() == Some(device)
        {
            folded.message = findings[*at].statement.naming(&device.to_string());
        }
    }
    Issue { lead, related, remedy: incident.remedy.into() }
}

fn folded(places: Vec<usize>, findings: &[Finding]) -> Folded {
    let alike: Vec<_> = places.iter().map(|at| &findings[*at]).collect();
    let Finding { id, severity, kind, .. } = *alike[0];
    let devices = alike.iter().filter_map(|finding| finding.device.clone()).collect();
    Folded { id, severity, kind, devices, message: wording::of_several(&alike), findings: places }
}

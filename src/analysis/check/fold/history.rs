//! The faults that are over, in one line.

use serde::Serialize;

use super::wording;
use crate::analysis::check::Finding;
use crate::model::join;

/// The events that a restart or a reset has ended, and the counters that have not grown.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct History {
    /// All of them by name, in one line.
    pub message: String,
    /// What is still to do, where a fault may have outlasted its cure.
    pub remedy: Option<String>,
    /// Where each of them is among the findings, from 0.
    pub findings: Vec<usize>,
}

impl History {
    pub(super) fn of(places: Vec<usize>, findings: &[Finding]) -> Option<Self> {
        let mut periods: Vec<(&str, Vec<&Finding>)> = Vec::new();
        let mut remedies = Vec::new();
        for finding in places.iter().map(|at| &findings[*at]) {
            let Some(past) = finding.statement.past else { continue };
            match periods.iter_mut().find(|(when, _)| *when == past.when) {
                Some((_, members)) => members.push(finding),
                None => periods.push((past.when, vec![finding])),
            }
            if past.needs_follow_up && !remedies.contains(&&finding.remedy) {
                remedies.push(&finding.remedy);
            }
        }
        let told = periods.iter().map(|(when, own)| format!("{when}: {}", wording::in_brief(own)));
        (!places.is_empty()).then(|| Self {
            message: join(told, "; "),
            remedy: (!remedies.is_empty()).then(|| join(remedies, "; ")),
            findings: places,
        })
    }
}

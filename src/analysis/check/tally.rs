use std::collections::BTreeMap;

use super::{CheckId, Finding, Rules, Severity};
use crate::model::{PciAddress, join};

/// What one check made of each of its subjects.
pub(super) struct Tally {
    id: CheckId,
    rules: Rules,
    in_force: bool,
    strict: bool,
    passed: usize,
    /// What would let it check those that it skipped.
    pub remedy: Option<&'static str>,
    /// The subjects that could not be checked, by reason.
    skipped: BTreeMap<&'static str, Vec<String>>,
    pub findings: Vec<Finding>,
}

impl Tally {
    pub fn new(id: CheckId, rules: Rules, in_force: bool, strict: bool) -> Self {
        Self {
            id,
            rules,
            in_force,
            strict,
            remedy: None,
            passed: 0,
            skipped: BTreeMap::new(),
            findings: Vec::new(),
        }
    }

    pub fn pass(&mut self) {
        self.passed += 1;
    }

    pub fn skip(&mut self, subject: impl ToString, reason: &'static str) {
        self.skipped.entry(reason).or_default().push(subject.to_string());
    }

    /// Skips a subject that `remedy` would bring into view.
    pub fn ask(&mut self, subject: impl ToString, reason: &'static str, remedy: &'static str) {
        self.skip(subject, reason);
        self.remedy = Some(remedy);
    }

    /// A counter's growth since an earlier capture. That was asked for, so it needs no rule set.
    pub fn find_growth(
        &mut self,
        severity: Severity,
        address: Option<PciAddress>,
        message: String,
        remedy: &str,
    ) {
        let in_force = std::mem::replace(&mut self.in_force, true);
        self.find(severity, address, message, remedy);
        self.in_force = in_force;
    }

    /// A check that is not in force finds only [`Severity::Info`], which strict mode raises to a warning.
    pub fn find(
        &mut self,
        severity: Severity,
        address: impl Into<Option<PciAddress>>,
        message: String,
        remedy: &str,
    ) {
        let full_severity = severity;
        let severity = if self.in_force { severity } else { Severity::Info };
        let severity = if self.strict { severity.min(Severity::Warning) } else { severity };
        self.findings.push(Finding {
            id: self.id,
            severity,
            rules: self.rules,
            full_severity,
            address: address.into(),
            message,
            remedy: remedy.into(),
        });
    }

    pub fn checked_any(&self) -> bool {
        self.passed > 0 || !self.findings.is_empty()
    }

    /// Why the check did not run in full, if it did not.
    pub fn shortfall(&self, without_subject: &str) -> Option<String> {
        const NAMED: usize = 3;
        let reasons = self.skipped.iter().map(|(reason, subjects)| {
            let more =
                subjects.len().checked_sub(NAMED + 1).map(|more| format!(" and {} more", more + 1));
            format!(
                "{reason} ({}{})",
                join(subjects.iter().take(NAMED), ", "),
                more.unwrap_or_default()
            )
        });
        match self.skipped.is_empty() {
            true => (!self.checked_any()).then(|| without_subject.into()),
            false => Some(join(reasons, "; ")),
        }
    }
}

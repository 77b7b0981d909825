use std::collections::BTreeMap;

use super::{Ask, CheckId, Finding, Rules, Severity, Statement};
use crate::model::{PciAddress, join};

/// What one check made of each of its subjects.
pub(in crate::analysis) struct Tally {
    id: CheckId,
    rules: Rules,
    strict: bool,
    passed: usize,
    /// What would let it check those that it skipped.
    pub remedy: Option<Ask>,
    /// The subjects that could not be checked, by reason.
    skipped: BTreeMap<&'static str, Vec<String>>,
    pub findings: Vec<Finding>,
    pub suspicion: Option<String>,
}

impl Tally {
    pub fn new(id: CheckId, rules: Rules, strict: bool) -> Self {
        Self {
            id,
            rules,
            strict,
            remedy: None,
            passed: 0,
            skipped: BTreeMap::new(),
            findings: Vec::new(),
            suspicion: None,
        }
    }

    pub fn pass(&mut self) {
        self.passed += 1;
    }

    pub fn skip(&mut self, subject: impl ToString, reason: &'static str) {
        self.skipped.entry(reason).or_default().push(subject.to_string());
    }

    /// Skips a subject that `remedy` would bring into view.
    pub fn ask(&mut self, subject: impl ToString, reason: &'static str, remedy: Ask) {
        self.skip(subject, reason);
        self.remedy = Some(remedy);
    }

    /// Skips a subject that seems to have a fault, on evidence that may be cut short.
    pub fn suspect(&mut self, subject: impl ToString, message: String) {
        self.skip(subject, "the listing may not be whole");
        self.suspicion = Some(message);
    }

    /// Reports what can be said of only this machine, or of only this device.
    pub fn find(
        &mut self,
        severity: Severity,
        address: impl Into<Option<PciAddress>>,
        message: String,
        remedy: &str,
    ) {
        self.state(severity, Statement::plain(message).at(address.into()), remedy);
    }

    /// Strict mode raises [`Severity::Info`] to a warning.
    pub fn state(&mut self, severity: Severity, statement: Statement, remedy: &str) {
        let severity = if self.strict { severity.min(Severity::Warning) } else { severity };
        self.findings.push(Finding::new(self.id, severity, self.rules, statement, remedy.into()));
    }

    pub fn skipped_any(&self) -> bool {
        !self.skipped.is_empty()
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

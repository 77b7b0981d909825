use std::collections::BTreeSet;
use std::sync::Arc;

use super::build::Program;
use crate::analysis::check::{self, CheckId};
use crate::analysis::target::Build;
use crate::model::{Log, Software};

/// What is known of the job, beyond what its process shows.
///
/// ```
/// use gputopo::check::{self, CheckId};
///
/// let lenient = check::Options::default().ignore(CheckId::CpuQuota);
/// let options = gputopo::doctor::Options::default().nodes(4).check(lenient);
/// ```
#[derive(Debug, Clone, Default)]
pub struct Options {
    pub(super) nodes: Option<usize>,
    pub(super) check: check::Options,
    pub(super) programs: Vec<Arc<dyn Program>>,
    pub(super) software: Option<Software>,
    pub(super) logs: Vec<Log>,
}

impl Options {
    /// How many nodes the job has. By default it is what the launcher says, or else 1.
    #[must_use]
    pub fn nodes(self, count: usize) -> Self {
        Self { nodes: Some(count), ..self }
    }

    /// A build that the job runs, by its list of targets. Each one that is given is judged.
    #[must_use]
    pub fn built_for(self, build: Build) -> Self {
        self.program(build)
    }

    pub(crate) fn program(mut self, program: impl Program + 'static) -> Self {
        self.programs.push(Arc::new(program));
        self
    }

    /// Whoever gives a build wants a verdict on it.
    pub(super) fn required(&self) -> BTreeSet<CheckId> {
        let mut required = self.check.required.clone();
        if !self.programs.is_empty() && !self.check.ignored.contains(&CheckId::Build) {
            required.insert(CheckId::Build);
        }
        required
    }

    /// The job's framework, from [`Machine::software`](crate::Machine::software).
    #[must_use]
    pub fn software(self, software: Software) -> Self {
        Self { software: Some(software), ..self }
    }

    /// What NCCL did in an earlier run, from [`Machine::nccl_logs`](crate::Machine::nccl_logs).
    #[must_use]
    pub fn logs(self, logs: Vec<Log>) -> Self {
        Self { logs, ..self }
    }

    /// What to hold the node to. What is strict, ignored or required there is so for these rules too.
    #[must_use]
    pub fn check(self, check: check::Options) -> Self {
        Self { check, ..self }
    }
}

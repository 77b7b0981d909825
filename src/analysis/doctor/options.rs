use crate::analysis::check;

/// What is known of the job, beyond what its process shows.
///
/// ```
/// use gputopo::check::{self, CheckId};
///
/// let lenient = check::Options::default().ignore(CheckId::CpuQuota);
/// let options = gputopo::doctor::Options::default().nodes(4).check(lenient);
/// ```
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Options {
    pub(super) nodes: Option<usize>,
    pub(super) check: check::Options,
}

impl Options {
    /// How many nodes the job has. By default it is what the launcher says, or else 1.
    #[must_use]
    pub fn nodes(self, count: usize) -> Self {
        Self { nodes: Some(count), ..self }
    }

    /// What to hold the node to. What is strict, ignored or required there is so for these rules too.
    #[must_use]
    pub fn check(self, check: check::Options) -> Self {
        Self { check, ..self }
    }
}

//! The document on a job's log.

use super::documents;
use crate::analysis::nccl::Comparison;
use crate::model::Log;

documents! {
    /// `gputopo nccl` on a log. Beside a machine, it also has the keys of a prediction.
    pub struct NcclJob {
        /// What the library did on each host.
        pub logs: Vec<Log>,
        /// The first of them against the machine, where there is one.
        #[serde(flatten)]
        pub comparison: Option<Comparison>,
    }
}

impl NcclJob {
    /// What [`Machine::nccl_logs`](crate::Machine::nccl_logs) and
    /// [`nccl::compare`](crate::nccl::compare) gave.
    pub fn of(logs: Vec<Log>, comparison: Option<Comparison>) -> Self {
        Self { logs, comparison }
    }
}

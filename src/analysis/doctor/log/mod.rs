//! Why a job failed or was slow, as far as NCCL's or RCCL's log shows it.

mod failures;
mod slowness;

use super::Options;
use crate::analysis::check::{
    CheckId, Doubt, Finding, NotChecked, Outcome, Report, Rules, Severity, Statement, worst_fault,
};
use crate::model::{Input, Log, Transport, join};

/// No common host has more GPUs, so a job with more ranks is taken to span hosts.
const MOST_RANKS_ON_A_HOST: u32 = 8;

/// One thing that a host's lines show. A log does not say what the job ran under, so its remedy
/// is the most common line, and names the others in a remark.
struct Cause {
    id: CheckId,
    severity: Severity,
    /// The same on each host that has it.
    what: String,
    /// NCCL's own words, in which hosts differ.
    quote: Option<String>,
    remedy: String,
}

impl Cause {
    fn new(
        id: CheckId,
        severity: Severity,
        what: impl Into<String>,
        remedy: impl Into<String>,
    ) -> Self {
        Self { id, severity, what: what.into(), quote: None, remedy: remedy.into() }
    }
}

/// Why a job failed or was slow, from its logs alone, which may be of many hosts. A log shows
/// neither a machine's health nor a process's limits, so the outcome is never healthy. Beside a
/// machine, give the logs to [`Options::logs`] instead.
///
/// ```
/// # #[cfg(feature = "listings")] {
/// use gputopo::{Machine, check::CheckId, doctor};
///
/// let job = Machine::open("testdata/listings/nccl-fell-back.log")?;
/// let options = doctor::Options::default().logs(job.nccl_logs());
/// let report = doctor::review(job.inputs(), &options);
/// assert_eq!(report.findings[0].id, CheckId::SharedMemory);
/// # }
/// # Ok::<(), gputopo::Error>(())
/// ```
pub fn review(inputs: &[Input], options: &Options) -> Report {
    let mut report = Report {
        outcome: Outcome::Inconclusive,
        doubt: Some(Doubt::NoProcess),
        summary: without_a_cause(&options.logs),
        covered: Vec::new(),
        not_covered: Vec::new(),
        inputs: inputs.to_vec(),
        rules: Rules::THIRD,
        findings: findings(options, false),
        passed: Vec::new(),
        not_checked: Vec::new(),
    };
    for id in options.required() {
        let reason = "a log alone does not show it".into();
        report.not_checked.push(NotChecked { id, reason, required: true, remedy: None });
    }
    match worst_fault(&report) {
        Some(summary) => Report { outcome: Outcome::Faulty, doubt: None, summary, ..report },
        None => report,
    }
}

/// Each cause once, with the hosts that show it, worst first.
pub(super) fn findings(options: &Options, is_beside_a_machine: bool) -> Vec<Finding> {
    let logs = &options.logs;
    // A rank that loses its peer only echoes that peer's failure.
    let has_failure = logs.iter().any(failures::has_own_failure);
    let mut shown: Vec<(Cause, Vec<&str>)> = Vec::new();
    for log in logs {
        let spans_hosts = options.nodes.map_or(spans_hosts(log), |nodes| nodes > 1);
        let mut causes = failures::of(log, has_failure);
        causes.extend(slowness::of_network(log, spans_hosts));
        causes.extend(slowness::of_local_links(log, is_beside_a_machine));
        for cause in causes {
            let host = log.host.as_deref().filter(|_| logs.len() > 1);
            match shown.iter_mut().find(|(known, _)| known.what == cause.what) {
                Some((known, hosts)) => {
                    known.severity = known.severity.min(cause.severity);
                    hosts.extend(host.filter(|host| hosts.last() != Some(host)));
                }
                None => shown.push((cause, Vec::from_iter(host))),
            }
        }
    }
    shown.retain(|(cause, _)| !options.check.ignored.contains(&cause.id));
    shown.sort_by_key(|(cause, _)| cause.severity);
    shown.into_iter().map(|(cause, hosts)| finding(cause, &hosts, options)).collect()
}

fn finding(cause: Cause, hosts: &[&str], options: &Options) -> Finding {
    const NAMED: usize = 3;
    let mut message = match hosts.len() {
        0 => String::new(),
        1..=NAMED => format!("on {}, ", join(hosts, ", ")),
        count => format!("on {} and {} more, ", join(&hosts[..NAMED], ", "), count - NAMED),
    };
    message += &cause.what;
    if let Some(quote) = cause.quote {
        message += &format!(": \"{quote}\"");
    }
    let mildest = if options.check.strict { Severity::Warning } else { Severity::Info };
    let severity = cause.severity.min(mildest);
    Finding::new(cause.id, severity, Rules::THIRD, Statement::plain(message), cause.remedy)
}

/// Whether the log shows that. An excerpt of a job on one host shows neither.
fn spans_hosts(log: &Log) -> bool {
    if let Some(hosts) = log.host_count {
        return hosts > 1 && !has_every_rank(log);
    }
    let has_many_ranks = log.rank_count.is_some_and(|ranks| ranks > MOST_RANKS_ON_A_HOST);
    !log.is_local() && (has_many_ranks || uses(log, Transport::Network))
}

/// NCCL counts a GPU as a node of its own where P2P and shared memory are both off.
fn has_every_rank(log: &Log) -> bool {
    log.rank_count.is_some_and(|ranks| ranks as usize <= log.gpus.len())
}

/// The most hosts that any of the logs shows a job on.
pub(super) fn node_count(logs: &[Log]) -> Option<usize> {
    let of_one = |log: &Log| {
        let hosts = log.host_count.map(|hosts| if has_every_rank(log) { 1 } else { hosts });
        hosts.or(spans_hosts(log).then_some(2))
    };
    logs.iter().filter_map(of_one).max().map(|count| count as usize)
}

fn uses(log: &Log, transport: Transport) -> bool {
    log.connections.iter().any(|connection| connection.transport == transport)
}

/// Whether every communicator that the log begins is completed in it.
fn is_initialised(log: &Log) -> bool {
    let mut states = log.gpus.iter().filter_map(|gpu| gpu.is_initialised).peekable();
    states.peek().is_some() && states.all(|is_complete| is_complete)
}

fn without_a_cause(logs: &[Log]) -> String {
    let is_unfinished = |log: &Log| log.gpus.iter().any(|gpu| gpu.is_initialised == Some(false));
    let course = if logs.iter().any(is_unfinished) {
        ", and ends before each rank is set up"
    } else if logs.iter().all(is_initialised) {
        ", and each rank in it was set up"
    } else {
        ""
    };
    format!("the log shows no known cause{course}; run `doctor` where the job runs")
}

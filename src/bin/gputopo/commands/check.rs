use std::collections::BTreeMap;
use std::path::PathBuf;

use gputopo::check::{
    self, CheckId, Digest, Finding, Issue, Options, Outcome, Report, Rules, Severity,
};
use gputopo::input::InputStatus;
use gputopo::{Detail, Topology};

use crate::Failure;
use crate::output::Status;
use crate::session::Session;
use crate::text::{self, DIM, GREEN, RED, YELLOW, paint};

#[derive(clap::Args)]
pub struct Args {
    /// Snapshots, tickets or saved output of one machine, to check in place of this one
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    flags: Flags,
    #[command(flatten)]
    layout: Layout,
}

/// How findings are told.
#[derive(Clone, Copy, clap::Args)]
pub struct Layout {
    /// Print every finding in full, with none folded into another
    #[arg(long)]
    pub all: bool,
}

/// What to hold a machine to, wherever its health is judged.
#[derive(clap::Args)]
pub struct Flags {
    /// Fail on what is often normal too, such as an idle GPU's slow link or an uncabled port
    #[arg(long)]
    strict: bool,
    /// Drop a check, such as link-speed; repeatable
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    ignore: Vec<CheckId>,
    /// Exit 2 unless this check runs in full; repeatable
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    require: Vec<CheckId>,
    /// How many GPUs `list` should show
    #[arg(long, value_name = "N")]
    expect_gpus: Option<usize>,
    /// How many NICs with a PCI address `list` should show
    #[arg(long, value_name = "N")]
    expect_nics: Option<usize>,
    /// The fewest RDMA ports that should be active
    #[arg(long, value_name = "N")]
    expect_ports: Option<usize>,
    /// Pin a set of checks: 1, 2, 3 or latest. Later checks are not run
    #[arg(long, value_name = "N", default_value = "latest")]
    rules: Rules,
    /// A healthy node of this model; fail on anything that it has and this one lacks
    #[arg(long, value_name = "SNAPSHOT")]
    baseline: Option<PathBuf>,
    /// An earlier capture of this node; judge counters by their growth
    #[arg(long, value_name = "SNAPSHOT")]
    since: Option<PathBuf>,
}

impl Args {
    pub fn run(self, session: &mut Session) -> Result<Status, Failure> {
        session.add_files(self.files);
        let topology = session.any_topology(Detail::Identity)?;
        let report = self.flags.check(session, &topology)?;
        session.answer(&report, |report| self.layout.render(report))?;
        Ok(report.outcome.into())
    }
}

impl Flags {
    pub fn check(self, session: &mut Session, topology: &Topology) -> Result<Report, Failure> {
        let options = self.options(session, topology)?;
        Ok(check::check(topology, &session.health(topology)?, &options))
    }

    /// All but those that compare the node with a snapshot.
    pub fn of_any_node(&self) -> Options {
        let mut options = Options::default().strict(self.strict).rules(self.rules);
        options = self.expect_ports.into_iter().fold(options, Options::expect_ports);
        options = self.ignore.iter().copied().fold(options, Options::ignore);
        options = self.require.iter().copied().fold(options, Options::require);
        options = self.expect_gpus.into_iter().fold(options, Options::expect_gpus);
        self.expect_nics.into_iter().fold(options, Options::expect_nics)
    }

    pub fn options(self, session: &Session, topology: &Topology) -> Result<Options, Failure> {
        let mut options = self.of_any_node();
        if let Some(path) = &self.baseline {
            let (healthy, health) = session.snapshot_with_health(path)?;
            options = options.baseline(&healthy, &health);
        }
        if let Some(path) = &self.since {
            let (earlier, health) = session.snapshot_with_health(path)?;
            options = options.since(&earlier, health, topology).map_err(|_| {
                format!("{} is of another node; for a healthy twin, use --baseline", path.display())
            })?;
        }
        Ok(options)
    }
}

impl Layout {
    pub fn render(self, report: &Report) -> String {
        let passed = (!report.passed.is_empty())
            .then(|| format!("passed: {}", text::join(&report.passed, ", ")));
        let findings = &report.findings;
        text::paragraphs([
            headline(report),
            if self.all { text::lines(findings.iter().map(finding)) } else { folded(findings) },
            text::lines(passed.into_iter().chain(not_checked(report)).chain(not_read(report))),
        ])
    }
}

/// Slurm and node-problem-detector keep only this line.
fn headline(report: &Report) -> String {
    let summary = &report.summary;
    match report.outcome {
        Outcome::Faulty => format!("{} {summary}\n", verdict(report.outcome)),
        outcome => format!("{}: {summary}\n", verdict(outcome)),
    }
}

pub fn verdict(outcome: Outcome) -> String {
    match outcome {
        Outcome::Healthy => paint(GREEN, "OK"),
        Outcome::Faulty => paint(RED, "FAIL"),
        _ => paint(YELLOW, "UNKNOWN"),
    }
}

pub fn severity(severity: Severity) -> String {
    let style = match severity {
        Severity::Error => RED,
        Severity::Warning => YELLOW,
        _ => DIM,
    };
    paint(style, severity)
}

fn finding(finding: &Finding) -> String {
    let Finding { id, message, remedy, .. } = finding;
    format!("{} {id}: {message}\n  To do: {remedy}", severity(finding.severity))
}

fn folded(findings: &[Finding]) -> String {
    let digest = Digest::of(findings);
    let mut lines = Vec::new();
    for alike in digest.issues.chunk_by(Issue::shares_remedy_with) {
        for Issue { lead, related, .. } in alike {
            lines.push(format!("{} {}: {}", severity(lead.severity), lead.id, lead.message));
            lines
                .extend(related.iter().map(|also| format!("  Also {}: {}", also.id, also.message)));
        }
        lines.push(format!("  To do: {}", alike[0].remedy));
    }
    if let Some(history) = &digest.history {
        lines.push(format!("{} {}", paint(DIM, "history:"), history.message));
        lines.extend(history.remedy.iter().map(|remedy| format!("  To do: {remedy}")));
    }
    if digest.issues.len() < findings.len() {
        let count = text::count(findings.len(), "finding");
        lines.push(paint(DIM, format_args!("(--all prints the {count} in full)")));
    }
    text::lines(lines)
}

/// The checks that the user can bring into play. The rest are in `--json`.
fn not_checked(report: &Report) -> Vec<String> {
    let mut lines = Vec::new();
    let mut by_remedy = BTreeMap::<&str, Vec<CheckId>>::new();
    for check in &report.not_checked {
        if check.required {
            lines.push(format!("not checked: {}: {}", check.id, check.reason));
        } else if let Some(remedy) = &check.remedy {
            by_remedy.entry(remedy).or_default().push(check.id);
        }
    }
    for (remedy, ids) in by_remedy {
        lines.push(format!("not checked: {}: {remedy}", text::join(ids, ", ")));
    }
    lines
}

fn not_read(report: &Report) -> impl Iterator<Item = String> {
    report
        .inputs
        .iter()
        .filter(|input| input.status() != InputStatus::Read)
        .map(ToString::to_string)
}

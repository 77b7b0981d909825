use gputopo::Detail;
use gputopo::check::{self, CheckId, Finding, Options, Outcome, Report, Rules, Severity};

use crate::Failure;
use crate::output::Status;
use crate::session::Session;
use crate::text::{self, DIM, GREEN, RED, YELLOW, count, paint};

#[derive(clap::Args)]
pub struct Args {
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
    /// The set of checks that can fail: 1, 2 or latest. Later ones are only info
    #[arg(long, value_name = "N", default_value = "1")]
    rules: Rules,
    /// A healthy node of this model; fail on anything that it has and this one lacks
    #[arg(long, value_name = "SNAPSHOT")]
    baseline: Option<std::path::PathBuf>,
    /// An earlier capture of this node; judge counters by their growth
    #[arg(long, value_name = "SNAPSHOT")]
    since: Option<std::path::PathBuf>,
}

impl Args {
    pub fn run(self, session: &mut Session) -> Result<Status, Failure> {
        let mut options = Options::default().strict(self.strict).rules(self.rules);
        options = self.expect_ports.into_iter().fold(options, Options::expect_ports);
        options = self.ignore.into_iter().fold(options, Options::ignore);
        options = self.require.into_iter().fold(options, Options::require);
        options = self.expect_gpus.into_iter().fold(options, Options::expect_gpus);
        options = self.expect_nics.into_iter().fold(options, Options::expect_nics);

        let topology = session.topology(Detail::Links)?;
        if let Some(path) = &self.baseline {
            options = options.baseline(&session.snapshot(path)?);
        }
        if let Some(path) = &self.since {
            let (earlier, health) = session.snapshot_with_health(path)?;
            let is_replaced = |gpu: gputopo::Gpu<'_>| {
                earlier.gpu(gpu.address()).is_none_or(|old| old.id() != gpu.id())
            };
            let names = earlier.host_name().zip(topology.host_name());
            if names.is_some_and(|(old, new)| old != new && old != "redacted")
                || topology.gpus().count() > 0
                    && earlier.gpus().count() > 0
                    && topology.gpus().all(is_replaced)
            {
                return Err(format!(
                    "{} is of another node; for a healthy twin, use --baseline",
                    path.display()
                )
                .into());
            }
            options = options.since(&earlier, health);
        }
        let health = session.machine()?.health(&topology)?;
        session.warn(health.warnings());
        let report = check::check(&topology, &health, &options);
        let timed_out = topology
            .warnings()
            .iter()
            .chain(health.warnings())
            .any(|warning| warning.kind() == gputopo::WarningKind::TimedOut);
        let has_gpu = topology.all_gpus().next().is_some();
        session.answer(&report, |report| render(report, has_gpu, timed_out))?;
        Ok(match report.outcome {
            Outcome::Healthy => Status::Answered,
            Outcome::Faulty => Status::Findings,
            _ => Status::CouldNotTell,
        })
    }
}

fn render(report: &Report, has_gpu: bool, timed_out: bool) -> String {
    let finding = |finding: &Finding| {
        let style = match finding.severity {
            Severity::Error => RED,
            Severity::Warning => YELLOW,
            _ => DIM,
        };
        format!(
            "{} {}: {}\n  To do: {}",
            paint(style, finding.severity),
            finding.id,
            finding.message,
            finding.remedy
        )
    };
    let passed = (!report.passed.is_empty())
        .then(|| format!("passed: {}", text::join(&report.passed, ", ")));
    // The rest are in `--json`, since nothing can be done about them.
    let mut by_remedy = std::collections::BTreeMap::<_, Vec<_>>::new();
    let mut skipped = Vec::new();
    for check in &report.not_checked {
        match &check.remedy {
            _ if check.required => {
                skipped.push(format!("not checked: {}: {}", check.id, check.reason))
            }
            Some(remedy) => by_remedy.entry(remedy).or_default().push(check.id),
            None => {}
        }
    }
    skipped.extend(
        by_remedy
            .into_iter()
            .map(|(remedy, ids)| format!("not checked: {}: {remedy}", text::join(ids, ", "))),
    );
    text::paragraphs([
        headline(report, has_gpu, timed_out) + &deferred(report) + "\n",
        text::lines(report.findings.iter().map(finding)),
        text::lines(passed.into_iter().chain(skipped)),
    ])
}

fn deferred(report: &Report) -> String {
    let is_deferred = |finding: &&Finding| {
        finding.severity == Severity::Info && finding.full_severity != Severity::Info
    };
    let Some(worst) = report.findings.iter().find(is_deferred) else { return String::new() };
    let number = report.findings.iter().filter(is_deferred).count();
    format!(
        "; {} would fail under --rules {}, the worst {}",
        count(number, "finding"),
        worst.rules,
        worst.id
    )
}

/// Slurm and node-problem-detector keep only this line.
fn headline(report: &Report, has_gpu: bool, timed_out: bool) -> String {
    let faults: Vec<_> =
        report.findings.iter().filter(|finding| finding.severity != Severity::Info).collect();
    match (report.outcome, &faults[..], report.not_checked.iter().find(|check| check.required)) {
        (_, [worst], _) => format!("{} {}: {}", paint(RED, "FAIL"), worst.id, worst.message),
        (_, [worst, others @ ..], _) => format!(
            "{} {}: {} (and {} more)",
            paint(RED, "FAIL"),
            worst.id,
            worst.message,
            others.len()
        ),
        (Outcome::Healthy, ..) => format!(
            "{}: {}{} passed, {} info, {} not checked",
            paint(GREEN, "OK"),
            if has_gpu { "" } else { "there is no GPU; " },
            count(report.passed.len(), "check"),
            report.findings.len(),
            report.not_checked.len()
        ),
        (.., Some(check)) => format!(
            "{} {} is required, and was not checked: {}",
            paint(YELLOW, "UNKNOWN"),
            check.id,
            check.reason
        ),
        _ if timed_out => {
            format!("{}: a read timed out, so not all was checked", paint(YELLOW, "UNKNOWN"))
        }
        _ => format!("{}: nothing could be checked", paint(YELLOW, "UNKNOWN")),
    }
}

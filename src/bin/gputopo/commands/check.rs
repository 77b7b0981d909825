use gputopo::Detail;
use gputopo::check::{self, CheckId, Finding, Options, Outcome, Report, Severity};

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
}

impl Args {
    pub fn run(self, session: &mut Session) -> Result<Status, Failure> {
        let mut options = Options::default().strict(self.strict);
        options = self.ignore.into_iter().fold(options, Options::ignore);
        options = self.require.into_iter().fold(options, Options::require);
        options = self.expect_gpus.into_iter().fold(options, Options::expect_gpus);
        options = self.expect_nics.into_iter().fold(options, Options::expect_nics);

        let topology = session.topology(Detail::Links)?;
        let health = session.machine()?.health(&topology)?;
        session.warn(health.warnings());
        let report = check::check(&topology, &health, &options);
        let has_gpu = topology.all_gpus().next().is_some();
        session.answer(&report, |report| render(report, has_gpu))?;
        Ok(match report.outcome {
            Outcome::Healthy => Status::Answered,
            Outcome::Faulty => Status::Findings,
            _ => Status::CouldNotTell,
        })
    }
}

fn render(report: &Report, has_gpu: bool) -> String {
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
    let skipped = report
        .not_checked
        .iter()
        .map(|check| format!("not checked: {}: {}", check.id, check.reason));
    text::paragraphs([
        headline(report, has_gpu) + "\n",
        text::lines(report.findings.iter().map(finding)),
        text::lines(passed.into_iter().chain(skipped)),
    ])
}

/// Slurm and node-problem-detector keep only this line.
fn headline(report: &Report, has_gpu: bool) -> String {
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
        _ if !report.passed.is_empty() => {
            format!("{}: a read timed out, so not all was checked", paint(YELLOW, "UNKNOWN"))
        }
        _ => format!("{}: nothing could be checked", paint(YELLOW, "UNKNOWN")),
    }
}

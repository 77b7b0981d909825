use gputopo::export::{self, SlurmCores};
use gputopo::{Detail, check};

use crate::Failure;
use crate::output::Status;
use crate::session::Session;

#[derive(clap::Args)]
pub struct Args {
    /// The tool to write for
    #[arg(value_enum)]
    format: Format,
    /// For slurm, what Cores= covers: the GPU's whole `socket`, or its `local` cores
    #[arg(long, default_value = "socket", value_name = "EXTENT")]
    cores: SlurmCores,
    /// For labels, how long those of health hold
    #[arg(long, default_value = "900", value_name = "SECONDS")]
    expires_in: u32,
    #[command(flatten, next_help_heading = "For svg, labels and prometheus, as for check")]
    checks: super::check::Flags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// A picture, with the faults marked
    Svg,
    /// A Graphviz graph
    Dot,
    /// Slurm's gres.conf
    Slurm,
    /// Gauges and counters for node_exporter's textfile collector
    Prometheus,
    /// A feature file for Kubernetes' Node Feature Discovery
    Labels,
    /// Shell variables that tie vLLM's workers to their NICs, CPUs and memory
    Vllm,
}

impl Args {
    pub fn run(self, session: &mut Session) -> Result<Status, Failure> {
        session.refuse_json("export writes another tool's format; use `gputopo dump`")?;
        let text = match self.format {
            Format::Svg => {
                let topology = session.topology(Detail::Full)?;
                export::svg(&topology, Some(&self.checks.check(session, &topology)?))
            }
            Format::Dot => export::dot(&session.topology(Detail::Links)?),
            Format::Slurm => {
                let gres = export::slurm(&session.topology(Detail::Full)?, self.cores)?;
                // Nobody reads the comments of a file that a script has just written.
                crate::output::warnings(&gres.warnings);
                gres.text
            }
            Format::Vllm => {
                let settings = export::vllm(&session.topology(Detail::Ranks)?, &session.view()?)?;
                session.warn(&settings.warnings);
                settings.script()
            }
            Format::Labels => {
                let topology = session.topology(Detail::Links)?;
                let expiry = std::time::SystemTime::now()
                    + std::time::Duration::from_secs(self.expires_in.into());
                export::labels(&topology)
                    + &export::health_labels(
                        &self.checks.check(session, &topology)?,
                        humantime::format_rfc3339_seconds(expiry),
                    )
            }
            Format::Prometheus => {
                let topology = session.topology(Detail::Identity)?;
                let options = self.checks.options(session, &topology)?;
                let health = session.health(&topology)?;
                export::prometheus(&topology, Some(&check::check(&topology, &health, &options)))
                    + &export::prometheus_counters(&topology, &health)
            }
        };
        session.print(text)
    }
}

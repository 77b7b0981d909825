use gputopo::Detail;
use gputopo::export::nvidia_smi;
use gputopo::report::Matrix;

use crate::Failure;
use crate::output::{self, Status};
use crate::session::Session;

const SUPPORTED: &str =
    "gputopo nvidia-smi <topo -m|topo --matrix|topo -mp|nvlink --status|nvlink -s|-L>";

#[derive(clap::Args)]
#[command(override_usage = SUPPORTED)]
pub struct Args {
    /// List each GPU's model and UUID
    #[arg(short = 'L', long)]
    list_gpus: bool,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// The matrix of GPUs and NICs
    #[command(override_usage = SUPPORTED, after_help = "Example:\n  gputopo nvidia-smi topo -mp")]
    Topo {
        /// Print the matrix
        #[arg(short, long, required = true)]
        matrix: bool,
        /// With -m, as -mp: leave NVLink out
        #[arg(short)]
        pci: bool,
    },
    /// The state of each NVLink, from saved output
    #[command(override_usage = SUPPORTED)]
    #[command(after_help = "Example:\n  gputopo nvidia-smi nvlink -s --from node17.tar.gz")]
    Nvlink {
        /// Print each link's rate
        #[arg(short, long, required = true)]
        status: bool,
    },
}

impl Args {
    pub fn run(self, session: &mut Session) -> Result<Status, Failure> {
        session.refuse_json("nvidia-smi has none; use `gputopo matrix --json`")?;
        if self.list_gpus == self.command.is_some() {
            return Err(format!("give one of: {SUPPORTED}").into());
        }
        let topology = session.topology(Detail::Distances)?;
        let view = session.view()?;
        let text = match self.command {
            None => nvidia_smi::list(&topology, &view)?,
            Some(Command::Nvlink { .. }) => nvidia_smi::nvlink_status(&topology, &view)?,
            Some(Command::Topo { pci, .. }) => nvidia_smi::topo(&topology, &view, !pci)?,
        };
        if self.list_gpus
            && topology
                .gpus()
                .any(|gpu| gpu.mig_instances().is_some_and(|instances| !instances.is_empty()))
        {
            output::warning(
                "MIG instances are left out, since no file has their profiles or UUIDs",
            );
        }
        if let Some(Command::Topo { pci: false, .. }) = self.command {
            // The vendor's layout has no room to say what is only inferred.
            Matrix::of(&topology).notes.iter().for_each(output::warning);
        }
        session.print(text)
    }
}

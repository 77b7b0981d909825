//! One file for each command.

mod arch;
mod capture;
mod check;
mod clocks;
mod diff;
mod doctor;
mod exec;
mod export;
mod fleet;
mod links;
mod list;
pub mod manual;
mod matrix;
mod nccl;
mod nccl_log;
mod nvidia_smi;
mod path;
mod plan;
mod procs;
mod report;
mod rocm_smi;
mod tree;

use gputopo::Detail;

use crate::Failure;
use crate::output::Status;
use crate::session::Session;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the GPUs and NICs (the default)
    #[command(after_help = "Example:\n  gputopo list --from node17.tar.gz")]
    List,
    /// Show packages, NUMA nodes, host bridges, switches and devices
    #[command(after_help = "Example:\n  gputopo tree --all")]
    Tree(tree::Args),
    /// Show how each pair of GPUs and NICs is connected
    #[command(
        after_help = "Examples:\n  gputopo matrix --show bandwidth\n  gputopo matrix --nvidia-smi"
    )]
    Matrix(matrix::Args),
    /// Show one route, hop by hop, with its narrowest link
    #[command(after_help = "Example:\n  gputopo path GPU3 mlx5_0")]
    Path(path::Args),
    /// Predict NCCL's or RCCL's routes, NICs and transports, or read them from its log
    #[command(
        after_help = "Examples:\n  gputopo nccl --nvidia-smi\n  gputopo nccl job.log\n  gputopo nccl --with job.log"
    )]
    Nccl(nccl::Args),
    /// Print the whole topology as JSON, which --from reads back
    #[command(after_help = "Example:\n  gputopo dump > node17.json")]
    Dump,
    /// Save a snapshot that answers every command offline
    #[command(after_help = "Example:\n  ssh node17 gputopo capture --redact -o - > node17.tar.gz")]
    Capture(capture::Args),
    /// Print compiler targets, or say whether a build runs here
    #[command(after_help = "Examples:\n  hipcc --offload-arch=$(gputopo arch | paste -sd,) \
                            main.hip\n  gputopo arch --built-for gfx90a,gfx942 --wave 64\n  \
                            gputopo arch --binary .venv/lib/python3.12/site-packages/torch")]
    Arch(arch::Args),
    /// List each xGMI link or NVLink
    #[command(after_help = "Example:\n  gputopo links --nvidia-smi")]
    Links,
    /// Show clocks, power, temperature and throttling
    #[command(after_help = "Example:\n  gputopo clocks --nvidia-smi")]
    Clocks,
    /// Show which process uses which GPU
    #[command(after_help = "Example:\n  sudo gputopo procs")]
    Procs,
    /// Print rocm-smi's topology tables, for existing scripts
    #[command(after_help = "Example:\n  gputopo rocm-smi --showtopo")]
    RocmSmi(rocm_smi::Args),
    /// Print nvidia-smi's topology layouts, for existing scripts
    #[command(after_help = "Example:\n  gputopo nvidia-smi topo -mp")]
    NvidiaSmi(nvidia_smi::Args),
    /// Choose a GPU, CPUs, a memory node and NICs for each rank
    #[command(after_help = "Examples:\n  gputopo plan --gpus 4\n  gputopo plan --rank \
                            \"$SLURM_LOCALID\" --env")]
    Plan(plan::Args),
    /// Run a command on its rank's GPU, CPUs and NICs
    #[command(
        after_help = "Example:\n  srun --ntasks-per-node=8 --cpu-bind=none gputopo exec -- ./train"
    )]
    Exec(exec::Args),
    /// Check the machine's health; exit 1 on a warning or an error
    #[command(
        after_help = "Examples:\n  gputopo check --nvidia-smi --baseline healthy.tar.gz\n  gputopo check nvidia-bug-report.log.gz"
    )]
    Check(check::Args),
    /// Say whether a job will run here: in this container, under this launcher, as this user
    #[command(after_help = "Examples:\n  gputopo doctor\n  srun gputopo doctor --nodes 4\n  \
        gputopo doctor --binary site-packages/torch\n  gputopo doctor slurm-104.out")]
    Doctor(doctor::Args),
    /// Say what a machine is, what is wrong with it, and which part to pull
    #[command(after_help = "Examples:\n  sudo gputopo report --nvidia-smi\n  \
        gputopo report nvidia-bug-report.log.gz --html node17.html")]
    Report(report::Args),
    /// Say what differs between two snapshots, and which parts were replaced
    #[command(after_help = "Example:\n  gputopo diff node16.tar.gz node17.tar.gz")]
    Diff(diff::Args),
    /// Sort snapshots by kind of machine, and name the unhealthy and odd ones
    #[command(after_help = "Examples:\n  gputopo fleet snapshots/\n  \
        gputopo fleet tuesday/ --since monday/ --html fleet.html\n  gputopo fleet snapshots/ --inventory > parts.csv")]
    Fleet(fleet::Args),
    /// Draw a picture, or write input for Slurm, Prometheus, Kubernetes or vLLM
    #[command(after_help = "Example:\n  gputopo export svg > node.svg")]
    Export(export::Args),
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  gputopo completions bash > /etc/bash_completion.d/gputopo")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Print the man page
    #[command(after_help = "Example:\n  gputopo man > /usr/local/share/man/man1/gputopo.1")]
    Man,
}

impl Command {
    pub fn run(self, session: &mut Session) -> Result<Status, Failure> {
        match self {
            Self::List => list::run(session),
            Self::Tree(args) => args.run(session),
            Self::Matrix(args) => args.run(session),
            Self::Path(args) => args.run(session),
            Self::Nccl(args) => args.run(session),
            Self::Dump => session
                .any_topology(Detail::Full)
                .and_then(|topology| session.print_json(&topology)),
            Self::Capture(args) => args.run(session),
            Self::Arch(args) => args.run(session),
            Self::Links => links::run(session),
            Self::Clocks => clocks::run(session),
            Self::Procs => procs::run(session),
            Self::RocmSmi(args) => args.run(session),
            Self::NvidiaSmi(args) => args.run(session),
            Self::Plan(args) => args.run(session),
            Self::Exec(args) => args.run(session),
            Self::Check(args) => args.run(session),
            Self::Doctor(args) => args.run(session),
            Self::Report(args) => args.run(session),
            Self::Diff(args) => args.run(session),
            Self::Fleet(args) => args.run(session),
            Self::Export(args) => args.run(session),
            Self::Completions { shell } => session.print(manual::completions(shell)),
            Self::Man => session.print(manual::man_page()?),
        }
    }
}

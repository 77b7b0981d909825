use gputopo::Detail;
use gputopo::export::report::{Plan, Rank};
use gputopo::plan::{self, Options};

use crate::Failure;
use crate::output::Status;
use crate::session::Session;
use crate::text::{self, known};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    placement: Placement,
    /// Print the variables of the rank, or else of the whole job, quoted for a POSIX shell
    #[arg(long)]
    env: bool,
}

/// The flags that `exec` shares.
#[derive(clap::Args)]
pub struct Placement {
    /// Use the best-connected N GPUs, not all
    #[arg(long, value_name = "N")]
    gpus: Option<usize>,
    /// Choose only among these GPUs; repeatable
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    gpu: Vec<String>,
    /// Always take these GPUs; repeatable
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    require_gpu: Vec<String>,
    /// Never take these GPUs; repeatable
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    exclude_gpu: Vec<String>,
    /// This rank alone, counted from 0 on this node
    #[arg(long, value_name = "R")]
    pub rank: Option<usize>,
    /// Place N ranks on this node, several to a GPU if need be
    #[arg(long, value_name = "N")]
    pub ranks: Option<usize>,
    /// Give each rank N cores, not a share of all that are local
    #[arg(long, value_name = "N")]
    cores_per_rank: Option<usize>,
    /// Which GPUs a rank sees: its own (rank), all of the job's (job), or as before (none)
    #[arg(long, value_name = "MASK")]
    pub mask: Option<plan::Mask>,
    /// Write masks as indices, for programs that cannot parse UUIDs
    #[arg(long)]
    mask_by_index: bool,
    /// Use only these NICs; repeatable
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    nic: Vec<String>,
    /// Never use these NICs; repeatable
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    exclude_nic: Vec<String>,
    /// Use this link layer, not the one with the most bandwidth: infiniband or ethernet
    #[arg(long, value_name = "LAYER")]
    link_layer: Option<gputopo::LinkLayer>,

    /// Fail, not warn, where a rank cannot have local cores and memory of its own
    #[arg(long)]
    pub strict: bool,
}

impl Placement {
    pub fn options(&self) -> Options {
        let mut options = Options::default().strict(self.strict).mask_by_index(self.mask_by_index);
        if !self.gpu.is_empty() {
            options = options.among(&self.gpu);
        }
        options = self.gpus.into_iter().fold(options, Options::gpus);
        options = self.require_gpu.iter().fold(options, Options::require_gpu);
        options = self.exclude_gpu.iter().fold(options, Options::exclude_gpu);
        options = self.ranks.into_iter().fold(options, Options::ranks);
        options = self.cores_per_rank.into_iter().fold(options, Options::cores_per_rank);
        options = self.mask.into_iter().fold(options, Options::mask);
        options = self.nic.iter().fold(options, Options::nic);
        options = self.exclude_nic.iter().fold(options, Options::exclude_nic);
        self.link_layer.into_iter().fold(options, Options::link_layer)
    }
}

impl Args {
    pub fn run(self, session: &mut Session) -> Result<Status, Failure> {
        let plan = plan::plan(
            &session.topology(Detail::Full)?,
            &session.view()?,
            &self.placement.options(),
        )?;
        session.warn(&plan.warnings);
        let plan = match self.placement.rank {
            Some(rank) => Plan::of_rank(&plan, rank, self.env)?,
            None if self.env => Plan::with_env(&plan)?,
            None => Plan::of(&plan),
        };
        session.answer(&plan, |plan| match plan.env.as_ref().or(plan.ranks[0].env.as_ref()) {
            Some(env) => {
                text::lines(env.iter().map(|(name, value)| {
                    format!("export {name}='{}'", value.replace('\'', r"'\''"))
                }))
            }
            None => table(&plan.ranks),
        })
    }
}

fn table(ranks: &[Rank]) -> String {
    let partitioned = ranks.iter().any(|rank| rank.resources.partition.get() > 0);
    let row = |Rank { rank, resources: own, .. }: &Rank| {
        [
            rank.to_string(),
            if partitioned {
                format!("{} partition {}", own.gpu, own.partition)
            } else {
                own.gpu.to_string()
            },
            known(own.address),
            own.cpus.as_ref().map_or("unbound".into(), gputopo::CpuSet::abridged),
            own.numa_node.map_or("unbound".into(), |node| node.to_string()),
            if own.nics.is_empty() {
                "none".into()
            } else {
                format!("{} ({})", own.nics.join(","), known(own.nic_distance))
            },
        ]
    };
    text::table(["Rank", "GPU", "Address", "CPUs", "Memory node", "NICs"], ranks.iter().map(row))
}

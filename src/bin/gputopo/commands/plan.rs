use gputopo::plan::{self, Options};
use gputopo::report::{Placement, RankEntry, Ranks};
use gputopo::{Detail, ErrorKind, Topology, View};

use crate::Failure;
use crate::output::Status;
use crate::session::Session;
use crate::text::{self, known};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    placement: Flags,
    /// Print the variables of the rank, or else of the whole job, quoted for a POSIX shell
    #[arg(long)]
    env: bool,
}

/// The flags that `exec` shares.
#[derive(clap::Args)]
pub struct Flags {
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
    /// Place N ranks on this node; with fewer ranks than GPUs, each gets several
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
    link_layer: Option<gputopo::nic::LinkLayer>,

    /// Fail, not warn, where a rank cannot have local cores and memory of its own
    #[arg(long)]
    pub strict: bool,
}

impl Flags {
    /// With `--ranks 1`, nothing need say which rank this is.
    pub fn lone_rank(&self) -> Option<usize> {
        (self.ranks == Some(1)).then_some(0)
    }

    /// As little as most plans with these flags need.
    pub fn topology(&self, session: &mut Session) -> Result<Topology, Failure> {
        session.topology(if self.gpus.is_some() { Detail::Cores } else { Detail::Ranks })
    }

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
        let topology = self.placement.topology(session)?;
        let view = session.view()?;
        let plan = make(session, &topology, &view, &self.placement.options())?;
        session.warn(&plan.warnings);
        let ranks = match self.placement.rank {
            Some(rank) => Ranks::One(rank),
            None if self.placement.lone_rank().is_some() => Ranks::Only,
            None => Ranks::All,
        };
        let plan = Placement::of(&plan, ranks, self.env)?;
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

/// Reads more of the machine if the plan refuses `topology`: to choose among GPUs, or to look up a
/// name such as a VLAN's.
pub fn make(
    session: &mut Session,
    topology: &Topology,
    view: &View,
    options: &Options,
) -> Result<plan::Plan, Failure> {
    let mut plan = plan::plan(topology, view, options);
    for detail in [Detail::Cores, Detail::Full] {
        if plan.as_ref().is_err_and(|error| error.kind() == ErrorKind::Incomplete) {
            plan = plan::plan(&session.topology(detail)?, view, options);
        }
    }
    Ok(plan?)
}

fn table(ranks: &[RankEntry]) -> String {
    let mut partitions = ranks.iter().flat_map(|rank| &rank.resources.partitions);
    let partitioned = partitions.any(|partition| partition.get() > 0);
    let row = |RankEntry { rank, resources: own, .. }: &RankEntry| {
        let nodes: Vec<_> = own.numa_nodes.iter().map(ToString::to_string).collect();
        [
            rank.to_string(),
            gpu_names(own, partitioned),
            if own.gpus.iter().all(|gpu| *gpu == own.gpu) {
                known(own.address)
            } else {
                "several".into()
            },
            own.cpus.as_ref().map_or("unbound".into(), gputopo::CpuSet::abridged),
            if nodes.is_empty() { "unbound".into() } else { nodes.join(",") },
            if own.nics.is_empty() {
                "none".into()
            } else {
                format!("{} ({})", text::join(&own.nics, ","), known(own.nic_distance))
            },
        ]
    };
    text::table(["Rank", "GPU", "Address", "CPUs", "Memory node", "NICs"], ranks.iter().map(row))
}

fn gpu_names(rank: &plan::Rank, partitioned: bool) -> String {
    let mut names = Vec::new();
    for (gpu, partition) in rank.gpus.iter().zip(&rank.partitions) {
        names.push(match (partitioned, rank.gpus.len()) {
            (false, _) => gpu.to_string(),
            (true, 1) => format!("{gpu} partition {partition}"),
            (true, _) => format!("{gpu}/{partition}"),
        });
    }
    names.join(",")
}

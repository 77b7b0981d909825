use gputopo::Detail;
use gputopo::export::report::{Plan, Rank};
use gputopo::plan::{self, Options};

use crate::Failure;
use crate::output::Status;
use crate::session::Session;
use crate::text::{self, known};

#[derive(clap::Args)]
pub struct Args {
    /// Use the best-connected N GPUs, not all
    #[arg(long, value_name = "N")]
    gpus: Option<usize>,
    /// Show this rank alone, counted from 0 on this node
    #[arg(long, value_name = "R")]
    rank: Option<usize>,
    /// Print the rank's variables, quoted for a POSIX shell
    #[arg(long, requires = "rank")]
    env: bool,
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
    strict: bool,
}

impl Args {
    pub fn run(self, session: &mut Session) -> Result<Status, Failure> {
        let options =
            self.gpus.into_iter().fold(Options::default().strict(self.strict), Options::gpus);
        let options = self
            .exclude_nic
            .into_iter()
            .fold(self.nic.into_iter().fold(options, Options::nic), Options::exclude_nic);
        let options = self.link_layer.into_iter().fold(options, Options::link_layer);
        let plan = plan::plan(&session.topology(Detail::Full)?, &session.view()?, &options)?;
        session.warn(&plan.warnings);
        let plan = match self.rank {
            Some(rank) => Plan::of_rank(&plan, rank, self.env)?,
            None => Plan::of(&plan),
        };
        session.answer(&plan, |plan| match &plan.ranks[0].env {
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

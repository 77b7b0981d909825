use gputopo::Detail;
use gputopo::export::rocm_smi::{Cards, Section};

use crate::Failure;
use crate::output::Status;
use crate::session::Session;

#[derive(clap::Args)]
#[group(required = true, multiple = true)]
#[command(override_usage = "gputopo rocm-smi <--showtopo|--shownodesbw|--showtoponuma|\
        --showtopoweight|--showtopohops|--showtopotype>... [--json]")]
pub struct Args {
    /// Weights, hops, link types and NUMA nodes
    #[arg(long)]
    showtopo: bool,
    /// xGMI bandwidth between each pair
    #[arg(long)]
    shownodesbw: bool,
    /// NUMA nodes
    #[arg(long)]
    showtoponuma: bool,
    /// Weights
    #[arg(long)]
    showtopoweight: bool,
    /// rocm-smi's own hop counts; `matrix --show hops` has the true ones
    #[arg(long)]
    showtopohops: bool,
    /// Link types
    #[arg(long)]
    showtopotype: bool,
}

impl Args {
    pub fn run(self, session: &mut Session) -> Result<Status, Failure> {
        let flags = [
            (self.shownodesbw, Section::Bandwidth),
            (self.showtopo, Section::Topo),
            (self.showtopoweight, Section::Weight),
            (self.showtopohops, Section::Hops),
            (self.showtopotype, Section::Type),
            (self.showtoponuma, Section::Numa),
        ];
        let sections: Vec<_> =
            flags.into_iter().filter_map(|(given, section)| given.then_some(section)).collect();
        let topology = session.topology(Detail::Distances)?;
        let cards = Cards::of(&topology)?;
        session.print(if session.wants_json() {
            cards.json(&sections)
        } else {
            cards.text(&sections)
        })
    }
}

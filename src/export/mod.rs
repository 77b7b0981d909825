//! A topology as input for other tools. Text from a snapshot stays text in each format.
//!
//! ```
//! use gputopo::{Machine, export};
//!
//! let topology = Machine::open("testdata/v100.tree")?.topology()?;
//! assert!(export::prometheus(&topology, None).contains("\ngputopo_gpus 4\n"));
//! # Ok::<(), gputopo::Error>(())
//! ```

mod counters;
mod dot;
mod labels;
pub mod nvidia_smi;
pub(crate) mod outline;
mod prometheus;
pub mod rocm_smi;
mod samples;
mod slurm;
#[cfg(feature = "html")]
pub(crate) mod svg;
mod vllm;

pub use counters::prometheus_counters;
pub use dot::dot;
pub use labels::{health_labels, labels};
pub use prometheus::prometheus;
pub use slurm::{GresConf, SlurmCores, slurm};
#[cfg(feature = "html")]
pub use svg::svg;
pub use vllm::{VllmSettings, vllm};

use crate::model::{Gpu, Link, Topology};

/// Two GPUs that a fabric joins.
struct LinkedPair<'t> {
    from: Gpu<'t>,
    to: Gpu<'t>,
    link: Link,
}

/// Each such pair, once.
fn linked_pairs(topology: &Topology) -> Vec<LinkedPair<'_>> {
    let mut pairs = Vec::new();
    for from in topology.gpus() {
        for to in topology.gpus().filter(|to| to.label() > from.label()) {
            pairs.extend(topology.route(from, to).fabric().map(|link| LinkedPair {
                from,
                to,
                link,
            }));
        }
    }
    pairs
}

/// A quoted string for DOT or Prometheus. Text in the model has no control characters left.
fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}

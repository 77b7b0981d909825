//! A topology as input for other tools. Text from a snapshot stays text in each format.
//!
//! ```
//! use gputopo::{Machine, export};
//!
//! let topology = Machine::open("testdata/v100.tree")?.topology()?;
//! assert!(export::prometheus(&topology).contains("\ngputopo_gpus 4\n"));
//! # Ok::<(), gputopo::Error>(())
//! ```

mod dot;
mod outline;
mod prometheus;
mod slurm;

// For the command alone, and no part of the API.
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod nvidia_smi;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod report;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod rocm_smi;

pub use dot::dot;
pub use prometheus::prometheus;
pub use slurm::{SlurmCores, slurm};

use crate::model::{Device, Link, Topology};

/// Each pair of GPUs that a fabric joins, once.
fn linked_pairs(topology: &Topology) -> Vec<(Device<'_>, Device<'_>, Link)> {
    let gpus: Vec<_> = topology.devices().filter(|device| device.gpu.is_some()).collect();
    let pairs =
        gpus.iter().enumerate().flat_map(|(at, a)| gpus[at + 1..].iter().map(move |b| (*a, *b)));
    pairs.filter_map(|(a, b)| Some((a, b, topology.route(a, b).fabric()?))).collect()
}

/// A quoted string for DOT or Prometheus. Text in the model has no control characters left.
fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}

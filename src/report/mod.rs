//! The documents that the command prints with `--json`, and lays out as text without it.
//!
//! Each serialises with the keys that `docs/schema.json` lists. Wrap one in a [`Document`] to get
//! exactly what the command prints.
//!
//! ```
//! use gputopo::report::{Document, Matrix};
//!
//! let topology = gputopo::Machine::open("testdata/mi250.tree")?.topology()?;
//! let matrix = Matrix::of(&topology);
//! let json = serde_json::to_value(Document::new(&matrix, topology.warnings()))?;
//! assert_eq!(json["cells"][0][1]["link"]["count"], 4);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod builds;
mod devices;
mod fleet;
mod hostlist;
#[cfg(feature = "html")]
mod html;
#[cfg(any(feature = "html", feature = "listings"))]
mod inventory;
mod nccl;
mod placement;
mod routes;
#[cfg(test)]
mod schema;
mod summary;
mod ticket;

pub use crate::export::outline::{Node, NodeKind};
pub use crate::model::wrapped;
pub use builds::{BinaryEntry, Compatibility};
pub use devices::{Clocks, GpuEntry, HostEntry, List, NicEntry, Procs, Tree};
pub use fleet::{
    Changes, Diff, Fleet, Inconclusive, NodeFindings, Repeated, Replaced, Stale, Standard, Survey,
    Uncovered, Unhealthy, Unreadable, Visit,
};
pub use hostlist::NodeNames;
pub use nccl::NcclJob;
pub use placement::{Placement, RankEntry, Ranks};
pub use routes::{Cell, Cells, GpuLinks, Links, Matrix, Named, Path, PeerLink};
pub use summary::SummaryLine;
pub use ticket::{FaultyPart, Ticket};

use serde::Serialize;

use crate::model::{Text, Topology, Warning};
use crate::wire::Schema;

/// Declares documents and their parts.
macro_rules! documents {
    ($($item:item)*) => {$(
        #[derive(Debug, Clone, serde::Serialize)]
        #[cfg_attr(test, derive(schemars::JsonSchema))]
        #[non_exhaustive]
        $item
    )*};
}
use documents;

documents! {
    /// `gputopo capture`.
    pub struct Capture {
        /// The file that was written.
        pub path: String,
    }
}

impl Capture {
    /// A capture that was written to `path`.
    pub fn of(path: &std::path::Path) -> Self {
        Self { path: printable(path.display()) }
    }
}

/// What every command's JSON has around its own keys.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Document<'a, T> {
    schema: Schema,
    #[serde(flatten)]
    body: &'a T,
    warnings: &'a [Warning],
}

impl<'a, T> Document<'a, T> {
    /// `body`, with the schema's version and `warnings` beside its keys.
    pub fn new(body: &'a T, warnings: &'a [Warning]) -> Self {
        Self { schema: Schema, body, warnings }
    }
}

/// `text`, with everything that a terminal would act on escaped, as all text in the model is.
pub fn printable(text: impl std::fmt::Display) -> String {
    Text::new(text.to_string()).to_string()
}

/// How to come by the output of `command`, which is of `kind`.
fn how_to_add(topology: &Topology, kind: crate::model::ImportKind, command: &str) -> String {
    if topology.has_import(kind) {
        "the saved output does not state it for every GPU".into()
    } else if topology.is_only_saved_output() {
        format!("ask the sender for `{command}`")
    } else {
        format!("give saved `{command}` output with --with")
    }
}

/// What a reader must know in order to trust any distance.
fn layout_notes(topology: &Topology) -> Vec<String> {
    let mut notes = Vec::new();
    if !topology.can_show_gpus() {
        notes.push("This input cannot show GPUs, so the machine may have any.".into());
    }
    if topology.layout_is_hidden() {
        notes.push(
            "This is a flat virtual machine: the hypervisor hides the real PCI layout.".into(),
        );
    }
    notes
}

//! The documents that the command prints with `--json`, and lays out as text without it.
//!
//! Their keys are kept for good; their Rust types are not. `docs/schema.json` is generated here.
#![allow(missing_docs)]

mod devices;
mod routes;
#[cfg(test)]
mod schema;

pub use super::outline::{Node, NodeKind};
pub use devices::{Clocks, GpuEntry, List, NicEntry, Tree};
pub use routes::{Cell, GpuLinks, Links, Matrix, Path, PeerLink};

use serde::Serialize;

use crate::analysis::{compare, plan, target};
use crate::model::{self, Device, GpuUser, PciAddress, Schema, Text, Topology, Warning};

/// Declares documents and their parts.
macro_rules! documents {
    ($($item:item)*) => {
        $(#[derive(Debug, serde::Serialize)] #[cfg_attr(test, derive(schemars::JsonSchema))] $item)*
    };
}
use documents;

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
    pub fn new(body: &'a T, warnings: &'a [Warning]) -> Self {
        Self { schema: Schema, body, warnings }
    }
}

documents! {
    pub struct Named {
        pub label: String,
        pub address: Option<PciAddress>,
    }

    pub struct Arch {
        /// Each processor once.
        pub targets: Vec<model::Arch>,
        pub gpus: Vec<target::Target>,
        /// Only with `--built-for` or `--wave`.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub verdict: Option<target::Verdict>,
    }

    pub struct Procs {
        pub processes: Vec<GpuUser>,
        pub complete: bool,
    }

    pub struct Plan {
        pub ranks: Vec<Rank>,
    }

    pub struct Rank {
        pub rank: usize,
        #[serde(flatten)]
        pub resources: plan::Rank,
        /// Only with `--env`.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub env: Option<std::collections::BTreeMap<String, String>>,
    }

    pub struct Diff {
        pub differences: Vec<compare::Difference>,
    }

    pub struct Fleet {
        /// Largest first.
        pub groups: Vec<compare::Group>,
        pub unreadable: Vec<Unreadable>,
    }

    pub struct Unreadable {
        pub path: String,
        pub message: String,
    }

    pub struct Capture {
        pub path: String,
    }
}

impl From<Device<'_>> for Named {
    fn from(device: Device<'_>) -> Self {
        Self { label: device.label(), address: device.address() }
    }
}

/// `text`, with everything that a terminal would act on escaped.
pub fn printable(text: impl std::fmt::Display) -> String {
    Text::new(text.to_string()).to_string()
}

/// What a reader must know in order to trust any distance.
fn layout_notes(topology: &Topology) -> Vec<String> {
    let hidden = "This is a flat virtual machine: the hypervisor hides the real PCI layout.";
    Vec::from_iter(topology.layout_is_hidden().then(|| hidden.into()))
}

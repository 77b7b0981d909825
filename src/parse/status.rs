//! The lines of `/proc/self/status` that bound a process.
//!
//! `procfs_core::process::Status` needs every key, and a capture keeps only these.

use super::{field, numa};
use crate::model::{CpuSet, NumaId, ParseError, hex};

pub(crate) const KEYS: [&str; 3] = ["CapEff", "Cpus_allowed_list", "Mems_allowed_list"];
const CAP_SYS_ADMIN: u32 = 21;

#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Status {
    pub privileged: Option<bool>,
    pub cpus: Option<CpuSet>,
    pub memory_nodes: Option<Vec<NumaId>>,
}

pub(crate) fn status(text: &str) -> Result<Status, ParseError> {
    let [capabilities, cpus, nodes] = KEYS.map(|key| field(text, ':', key));
    let status = Status {
        privileged: capabilities.and_then(hex::<u64>).map(|set| set >> CAP_SYS_ADMIN & 1 == 1),
        cpus: cpus.map(numa::some_cpus).transpose()?,
        memory_nodes: nodes.map(numa::node_list).transpose()?,
    };
    if status == Status::default() {
        Err(ParseError::expected("a process status", text))
    } else {
        Ok(status)
    }
}

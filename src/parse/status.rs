//! The lines of `/proc/self/status` that bound a process.
//!
//! `procfs_core::process::Status` needs every key, and a capture keeps only these.

use super::{field, numa, trimmed};
use crate::model::{CpuSet, NumaId, ParseError, hex};

pub(crate) const KEYS: [&str; 3] = ["CapEff", "Cpus_allowed_list", "Mems_allowed_list"];
const CAP_IPC_LOCK: u32 = 14;
const CAP_SYS_ADMIN: u32 = 21;

/// What a process may use.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Status {
    /// Whether it has `CAP_SYS_ADMIN`, which all of config space needs.
    pub privileged: Option<bool>,
    /// Whether it has `CAP_IPC_LOCK`.
    pub may_lock_memory: Option<bool>,
    /// `Cpus_allowed_list`.
    pub cpus: Option<CpuSet>,
    /// `Mems_allowed_list`.
    pub memory_nodes: Option<Vec<NumaId>>,
}

/// A process's `status`, whole or with only these lines.
///
/// ```
/// use gputopo::parse::status::status;
///
/// assert_eq!(status(b"Cpus_allowed_list:\t0-3\n")?.cpus.map(|cpus| cpus.len()), Some(4));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// If it has none of them, or a list is garbled.
pub fn status(input: &(impl AsRef<[u8]> + ?Sized)) -> Result<Status, ParseError> {
    let text = &*trimmed(input.as_ref());
    let [capabilities, cpus, nodes] = KEYS.map(|key| field(text, ':', key));
    let has = |bit: u32| capabilities.and_then(hex::<u64>).map(|set| set >> bit & 1 == 1);
    let status = Status {
        privileged: has(CAP_SYS_ADMIN),
        may_lock_memory: has(CAP_IPC_LOCK),
        cpus: cpus.map(numa::some_cpus).transpose()?,
        memory_nodes: nodes.map(numa::node_list).transpose()?,
    };
    if status == Status::default() {
        Err(ParseError::expected("a process status", text))
    } else {
        Ok(status)
    }
}

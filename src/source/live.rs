//! The few questions that only the running system can answer.

use std::path::Path;

use super::Fault;
use super::own::Space;
use crate::model::{GroupId, Pid};

/// Whether this process may open `path` to read and write.
pub(super) fn access(_path: &Path) -> Result<(), Fault> {
    #[cfg(unix)]
    rustix::fs::access(_path, rustix::fs::Access::READ_OK | rustix::fs::Access::WRITE_OK)?;
    Ok(())
}

#[cfg(unix)]
pub(super) fn space(path: &Path) -> Option<Space> {
    let status = rustix::fs::statvfs(path).ok()?;
    let bytes = |blocks: u64| crate::model::Bytes::new(blocks.saturating_mul(status.f_frsize));
    Some(Space { size: bytes(status.f_blocks), free: bytes(status.f_bavail) })
}

#[cfg(not(unix))]
pub(super) fn space(_: &Path) -> Option<Space> {
    None
}

/// The group of a file that its mode denies to this process, and allows to that group.
#[cfg(unix)]
pub(super) fn missing_group(path: &Path) -> Option<GroupId> {
    use rustix::fs::Mode;
    // A cgroup's refusal is `EPERM`, and no group lifts it.
    let is_by_mode = access(path) == Err(rustix::io::Errno::ACCESS.into());
    let status = rustix::fs::stat(path).ok()?;
    let allows_group = Mode::from_raw_mode(status.st_mode).contains(Mode::RGRP | Mode::WGRP);
    (is_by_mode && allows_group).then_some(GroupId::new(status.st_gid))
}

#[cfg(not(unix))]
pub(super) fn missing_group(_: &Path) -> Option<GroupId> {
    None
}

/// The processes that hold a `wanted` file open, and the first whose files may not be listed.
/// A scan looks no further, so a capture says nothing of any other process.
#[cfg(target_os = "linux")]
pub(super) fn processes_holding(proc: &Path, wanted: impl Fn(&str) -> bool) -> Vec<Pid> {
    let mut denied_any = false;
    let mut found = Vec::new();
    for process in procfs::process::all_processes_with_root(proc).into_iter().flatten().flatten() {
        let keep = match holds(&proc.join(process.pid.to_string()), &wanted) {
            Ok(holds) => holds,
            Err(error) if error.kind() == std::io::ErrorKind::PermissionDenied => {
                !std::mem::replace(&mut denied_any, true)
            }
            Err(_) => false,
        };
        found.extend(u32::try_from(process.pid).ok().filter(|_| keep).map(Pid));
    }
    found
}

/// Root without `CAP_SYS_PTRACE` may list the links and not read them, which `procfs` would hide.
#[cfg(target_os = "linux")]
fn holds(process: &Path, wanted: impl Fn(&str) -> bool) -> std::io::Result<bool> {
    for entry in std::fs::read_dir(process.join("fd"))? {
        match std::fs::read_link(entry?.path()) {
            Ok(target) if target.to_str().is_some_and(&wanted) => return Ok(true),
            Err(error) if error.kind() == std::io::ErrorKind::PermissionDenied => {
                return Err(error);
            }
            _ => {}
        }
    }
    Ok(false)
}

#[cfg(not(target_os = "linux"))]
pub(super) fn processes_holding(_: &Path, _: impl Fn(&str) -> bool) -> Vec<Pid> {
    Vec::new()
}

//! The few questions that only the running system can answer.

use super::Fault;
use crate::model::Pid;

/// Whether this process may open `path` to read and write.
pub(super) fn access(_path: &str) -> Result<(), Fault> {
    #[cfg(unix)]
    rustix::fs::access(_path, rustix::fs::Access::READ_OK | rustix::fs::Access::WRITE_OK)?;
    Ok(())
}

/// The processes that hold a `wanted` file open, and the first whose files may not be listed.
/// A scan looks no further, so a capture says nothing of any other process.
#[cfg(target_os = "linux")]
pub(crate) fn processes_holding(wanted: impl Fn(&str) -> bool) -> Vec<Pid> {
    use procfs::process::{FDInfo, FDTarget};

    let holds = |fd: FDInfo| match fd.target {
        FDTarget::Path(path) => path.to_str().is_some_and(&wanted),
        _ => false,
    };
    let mut denied = false;
    let mut found = Vec::new();
    for process in procfs::process::all_processes().into_iter().flatten().flatten() {
        let keep = match process.fd() {
            Ok(files) => files.flatten().any(holds),
            Err(procfs::ProcError::PermissionDenied(_)) => !std::mem::replace(&mut denied, true),
            Err(_) => false,
        };
        found.extend(u32::try_from(process.pid).ok().filter(|_| keep).map(Pid));
    }
    found
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn processes_holding(_: impl Fn(&str) -> bool) -> Vec<Pid> {
    Vec::new()
}

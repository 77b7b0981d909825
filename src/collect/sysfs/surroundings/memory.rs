//! Shared memory, and the limit on locked memory.

use procfs_core::process::LimitValue;

use super::{Notes, Process};
use crate::model::{Bytes, Ceiling, LockedMemory, SharedMemory, Unknown};
use crate::parse::status;

const SHM: &str = "/dev/shm";

pub(super) fn shared(process: &Process<'_>, notes: &mut Notes) -> SharedMemory {
    let found = if process.root.is_own_root() { measured(process) } else { as_mounted(process) };
    SharedMemory {
        size: notes.recall("shm-size", found.size),
        free: notes.recall("shm-free", found.free),
        is_writable: notes.recall("shm-writable", found.is_writable),
    }
}

/// The mount table has no free space, and also lists mounts that others hide.
fn measured(process: &Process<'_>) -> SharedMemory {
    let is_writable = Some(process.root.dir("/dev").may_open("shm"));
    match process.root.space(SHM) {
        None => SharedMemory { is_writable, ..SharedMemory::default() },
        Some(space) if space.size.get() == 0 => {
            SharedMemory { size: Some(Ceiling::Unlimited), free: None, is_writable }
        }
        Some(space) => SharedMemory {
            size: Some(Ceiling::At(space.size)),
            free: Some(space.free),
            is_writable,
        },
    }
}

fn as_mounted(process: &Process<'_>) -> SharedMemory {
    let Some(mount) = process.mount_at(SHM).filter(|mount| mount.fs_type == "tmpfs") else {
        return SharedMemory::default();
    };
    let size = match mount.super_options.get("size").and_then(Option::as_deref) {
        // With no size it may take half of all memory.
        None | Some("0k") => Some(Ceiling::Unlimited),
        Some(size) => kibibytes(size).map(Ceiling::At),
    };
    SharedMemory { size, free: None, is_writable: Some(!mount.mount_options.contains_key("ro")) }
}

fn kibibytes(size: &str) -> Option<Bytes> {
    size.strip_suffix('k')?.parse::<u64>().ok()?.checked_mul(1024).map(Bytes::new)
}

pub(super) fn locked(process: &Process<'_>, notes: &mut Notes) -> LockedMemory {
    // `procfs_core::process::Limits` needs every line, and a saved copy may have only some.
    let mut lines = process.limits.as_deref().unwrap_or_default().lines();
    let line = lines.find_map(|line| line.strip_prefix("Max locked memory")).unwrap_or_default();
    let mut columns = line.split_whitespace().map(|column| match column.parse().ok()? {
        LimitValue::Unlimited => Some(Ceiling::Unlimited),
        LimitValue::Value(bytes) => Some(Ceiling::At(Bytes::new(bytes))),
    });
    let (soft, hard) = (columns.next().flatten(), columns.next().flatten());
    LockedMemory {
        soft: notes.recall("memlock", soft),
        hard: notes.recall("memlock-hard", hard),
        is_exempt: notes.recall("memlock-exempt", soft.and_then(|_| is_exempt(process))),
    }
}

/// `ib_umem_get` asks `capable(CAP_IPC_LOCK)`, which holds only in the first user namespace.
fn is_exempt(process: &Process<'_>) -> Option<bool> {
    let own = process.root.dir("/proc/self");
    if !own.parse("status", status::status).ok()?.may_lock_memory? {
        return Some(false);
    }
    match own.parse("uid_map", |map| Ok(map.split_whitespace().eq(["0", "0", "4294967295"]))) {
        // A kernel without user namespaces has no such file.
        Err(Unknown::Absent) => Some(true),
        is_first => is_first.ok(),
    }
}

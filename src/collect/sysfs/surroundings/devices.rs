//! The device files that a job opens. None is opened here: that would start a GPU.

use std::collections::BTreeMap;

use super::{Notes, Process};
use crate::catalog::IMEX_CHANNELS;
use crate::collect::sysfs::view;
use crate::model::{DeviceAccess, Permission, Unknown, Vendor};
use crate::source::Reader;

/// They are the `machine`'s files, as in the view, and a capture keeps them as such.
pub(super) fn read(
    machine: &Reader<'_>,
    process: &Process<'_>,
    notes: &mut Notes,
) -> Option<DeviceAccess> {
    // Earlier captures have only some of the files.
    let is_whole = process.is_in_view() && machine.dir("/dev").exists();
    notes.recall("dev-listed", is_whole.then_some(true))?;

    let dev = machine.dir("/dev").expecting(&[Unknown::Denied]);
    let mut permitted = view::device_files(machine).permitted;
    for path in Vendor::ALL.iter().flat_map(|vendor| vendor.row().control_files) {
        let name = path.trim_start_matches("/dev/");
        if dev.has(name) {
            permitted.insert(path.to_string(), dev.may_open(name));
        }
    }
    let channels = dev.dir(IMEX_CHANNELS.trim_start_matches("/dev/"));
    for (_, name) in channels.numbered::<u32>("channel").unwrap_or_default() {
        permitted.insert(format!("{IMEX_CHANNELS}/{name}"), channels.may_open(&name));
    }

    let mut files = BTreeMap::new();
    for (path, is_permitted) in permitted {
        let mut permission = Permission::Granted;
        if !is_permitted {
            let group = notes.recall(&format!("group:{path}"), machine.missing_group(&path));
            permission = group.map_or(Permission::Denied, Permission::NeedsGroup);
        }
        files.insert(path, permission);
    }
    let is_kernels = process.mount_at("/dev").is_some_and(|mount| mount.fs_type == "devtmpfs");
    let is_anothers = machine.is_rooted_elsewhere() && process.root.is_own_root();
    let is_hosts = notes.recall("dev-of-host", Some(is_kernels && !is_anothers));
    Some(DeviceAccess { files, is_hosts: is_hosts == Some(true) })
}

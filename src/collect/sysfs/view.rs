//! What the reading process may use: its cpuset, its privilege and its device files.

use std::collections::BTreeMap;

use crate::model::{DeviceFiles, View};
use crate::parse::{self, status};
use crate::source::Reader;

/// Each directory under `/dev`, with the prefix of the numbered files in it that matter.
const DEVICE_FILES: [(&str, &str); 3] =
    [("/dev", "nvidia"), ("/dev/dri", "renderD"), ("/dev/infiniband", "uverbs")];

pub(crate) fn read(reader: &Reader<'_>, variables: BTreeMap<String, String>) -> View {
    let status = reader.dir("/proc/self").parse("status", status::status).unwrap_or_default();
    let online = reader.dir("/sys/devices/system/cpu").parse("online", parse::numa::some_cpus).ok();
    View {
        cpus: status.cpus.map(|cpus| cpus.within(online.as_ref())),
        memory_nodes: status.memory_nodes,
        privileged: status.privileged,
        variables,
        device_files: device_files(reader),
        warnings: reader.take_warnings(),
    }
}

pub(crate) fn device_files(reader: &Reader<'_>) -> DeviceFiles {
    let mut files = BTreeMap::new();
    for (path, prefix) in DEVICE_FILES {
        let dir = reader.dir(path).expecting(&[crate::Unknown::Denied]);
        for (_, name) in dir.numbered::<u32>(prefix).unwrap_or_default() {
            files.insert(format!("{path}/{name}"), dir.may_open(&name));
        }
    }
    DeviceFiles(files)
}

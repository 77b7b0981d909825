//! What the reading process may use: its cpuset, its privilege, its variables and its device files.

use std::collections::BTreeMap;

use super::{Settings, nccl_settings};
use crate::model::{DeviceFiles, Unknown, Variable, VariableOrigin, View};
use crate::parse::{self, status};
use crate::source::Reader;

/// Each directory under `/dev`, with the prefix of the numbered files in it that matter.
const DEVICE_FILES: [(&str, &str); 3] =
    [("/dev", "nvidia"), ("/dev/dri", "renderD"), ("/dev/infiniband", "uverbs")];

pub(crate) fn read(
    reader: &Reader<'_>,
    settings: Settings,
    environment: BTreeMap<String, String>,
) -> View {
    let status = reader.dir("/proc/self").parse("status", status::status).unwrap_or_default();
    let online = reader.dir("/sys/devices/system/cpu").parse("online", parse::numa::some_cpus).ok();
    let from_files = nccl_settings::read(reader);
    let mut variables = from_files.variables;
    for (name, value) in environment {
        variables.insert(name, Variable { value, origin: VariableOrigin::Environment });
    }
    let mut device_files = device_files(reader);
    device_files.lists_all_verbs = settings.whole_machine && shows_verbs(reader, &device_files);
    View {
        cpus: status.cpus.map(|cpus| cpus.within(online.as_ref())),
        memory_nodes: status.memory_nodes,
        privileged: status.privileged,
        variables,
        device_files,
        warnings: [reader.take_warnings(), from_files.warnings].concat(),
    }
}

pub(crate) fn device_files(reader: &Reader<'_>) -> DeviceFiles {
    let mut files = BTreeMap::new();
    for (path, prefix) in DEVICE_FILES {
        let dir = reader.dir(path).expecting(&[Unknown::Denied]);
        for (_, name) in dir.numbered::<u32>(prefix).unwrap_or_default() {
            files.insert(format!("{path}/{name}"), dir.may_open(&name));
        }
    }
    DeviceFiles { permitted: files, lists_all_verbs: false }
}

/// Whether a verbs file would have been seen. A bare `/dev` is only a place to mount one.
fn shows_verbs(reader: &Reader<'_>, files: &DeviceFiles) -> bool {
    let dev = reader.dir("/dev").expecting(&[Unknown::Denied]);
    match dev.dir("infiniband").numbered::<u32>("uverbs") {
        Ok(_) => true,
        Err(Unknown::Absent) => {
            !files.permitted.is_empty()
                || ["nvidiactl", "kfd", "null"].iter().any(|name| dev.has(name))
        }
        Err(_) => false,
    }
}

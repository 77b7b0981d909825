//! Files that only other tools need: with them, a capture loads in `lspci` and `lstopo`.

use super::Settings;
use super::health::dir_of;
use crate::model::{Topology, Unknown};
use crate::source::{Dir, Reader};

pub(crate) fn read(reader: &Reader<'_>, settings: Settings, topology: &Topology) {
    for function in topology.functions() {
        let dir = dir_of(reader, function);
        touch(&dir, &["irq", "revision", "subsystem_vendor", "subsystem_device", "local_cpus"]);
        touch(&settings.gate(&dir, function.asleep()), &["config"]);
    }
    for node in topology.numa_nodes().unwrap_or_default() {
        touch(&reader.dir(&format!("/sys/devices/system/node/node{}", node.id)), &["cpumap"]);
    }
    let cpus = reader.dir("/sys/devices/system/cpu");
    for cpu in topology.cpus().iter().flat_map(|cpus| cpus.iter()) {
        touch(
            &cpus.dir(&format!("cpu{cpu}/topology")),
            &["core_id", "physical_package_id", "thread_siblings", "core_siblings"],
        );
    }
    for domain in topology.l3_domains().unwrap_or_default() {
        if let Some(cpu) = domain.cpus().first()
            && let Ok(Some(dir)) = super::caches::l3_dir(reader, cpu)
        {
            touch(&dir, &["type", "shared_cpu_map"]);
        }
    }
}

/// Reads each file, only so that the capture records it.
fn touch(dir: &Dir<'_>, names: &[&str]) {
    let dir = dir.expecting(&[Unknown::Denied, Unknown::Unreadable]);
    for name in names {
        dir.decode(name, |_| Ok(())).unwrap_or_default();
    }
}

//! Which CPUs there are, and in which packages, from a report's `/proc/cpuinfo`.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::{CpuId, CpuSet, PackageId, limits};

#[derive(Default)]
pub(super) struct Processors {
    packages: BTreeMap<CpuId, Option<PackageId>>,
    last: Option<CpuId>,
    /// The CPUs of one package, as each entry counts them.
    siblings: usize,
}

impl Processors {
    pub fn push(&mut self, line: &str) {
        let Some((key, value)) = line.split_once(':') else { return };
        match (key.trim(), value.trim()) {
            ("processor", number) => {
                self.last =
                    number.parse().ok().filter(|id: &CpuId| limits::CPU_ID.allows(id.get()));
                self.packages.extend(self.last.map(|cpu| (cpu, None)));
            }
            ("physical id", id) => {
                self.packages.extend(self.last.map(|cpu| (cpu, id.parse().ok())))
            }
            ("siblings", count) => self.siblings = count.parse().unwrap_or(0),
            _ => {}
        }
    }

    /// The files of sysfs that hold the same. There are none where entries were left out.
    pub fn as_files(&self) -> String {
        if self.packages.len() < self.siblings.max(2) {
            return String::new();
        }
        let online: CpuSet = self.packages.keys().copied().collect();
        let mut files = format!("*** /sys/devices/system/cpu/online\n{online}\n");
        let ids: Option<BTreeSet<PackageId>> = self.packages.values().copied().collect();
        for id in ids.into_iter().flatten() {
            let own = self.packages.iter().filter(|(_, package)| **package == Some(id));
            let cpus: CpuSet = own.map(|(cpu, _)| *cpu).collect();
            let Some(first) = cpus.iter().next() else { continue };
            files += &format!(
                "*** /sys/devices/system/cpu/cpu{first}/topology/core_siblings_list\n{cpus}\n"
            );
        }
        files
    }
}

//! Level 3 caches, from `/sys/devices/system/cpu/cpuN/cache`.

use super::numa::list_or_mask;
use crate::model::{CpuId, CpuSet, L3Domain, Reading, Unknown};
use crate::parse::{self, numa::cache_size};
use crate::source::{Dir, Reader};

/// Reads one CPU of each domain.
pub(super) fn l3_domains(reader: &Reader<'_>, online: &CpuSet) -> Reading<Vec<L3Domain>> {
    let mut domains = Vec::new();
    let mut covered = CpuSet::default();
    for cpu in online {
        if covered.contains(cpu) {
            continue;
        }
        let Some(dir) = l3_dir(reader, cpu)? else {
            // Low-power cores can lack one, and come last. If the first does, ask no others.
            if domains.is_empty() {
                break;
            }
            continue;
        };
        let cpus = list_or_mask(&dir, "shared_cpu_list", "shared_cpu_map")?.intersection(online);
        if !cpus.contains(cpu) || !cpus.is_disjoint(&covered) {
            let fault = "the CPUs that share this cache contradict the other caches";
            return Err(dir.malformed("shared_cpu_list", fault));
        }
        covered = covered.union(&cpus);
        let size_bytes = dir.parse("size", cache_size).ok().filter(|size| size.get() > 0);
        domains.push(L3Domain { cpus, size_bytes });
    }
    if domains.is_empty() { Err(Unknown::Absent) } else { Ok(domains) }
}

/// The folder of the level 3 cache of `cpu`, if it has one. That need not be `index3`.
pub(super) fn l3_dir<'r>(reader: &'r Reader<'r>, cpu: CpuId) -> Reading<Option<Dir<'r>>> {
    let caches = reader.dir(&format!("/sys/devices/system/cpu/cpu{cpu}/cache"));
    for (_, name) in caches.numbered::<u32>("index")?.into_iter().rev() {
        let dir = caches.dir(&name);
        if dir.parse("level", parse::integer::<u32>)? == 3 {
            return Ok(Some(dir));
        }
    }
    Ok(None)
}

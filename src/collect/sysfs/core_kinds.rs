//! Kinds of core. Capacities and frequencies differ among like cores, so neither tells kinds apart.

use std::collections::BTreeMap;

use crate::model::{CoreKind, CpuId, CpuSet, Reading, Text, Unknown};
use crate::parse::{self, numa};
use crate::source::Reader;

/// The performance counters of a hybrid Intel processor, each with hwloc's name for its cores.
const INTEL_COUNTERS: [(&str, &str); 3] =
    [("cpu_core", "IntelCore"), ("cpu_atom", "IntelAtom"), ("cpu_lowpower", "IntelLowPower")];

pub(super) fn read(reader: &Reader<'_>, online: &CpuSet) -> Reading<Vec<CoreKind>> {
    let mut kinds = of_intel(reader, online)?;
    if kinds.is_empty() {
        kinds = of_arm(reader, online)?;
    }
    // With a kind missing, or a CPU in two, the rest would mislead.
    let count: usize = kinds.iter().map(|kind| kind.cpus.len()).sum();
    let covered = CpuSet::union_of(kinds.iter().map(CoreKind::cpus));
    if kinds.is_empty() || covered != *online || count != online.len() {
        return Err(Unknown::Absent);
    }
    for kind in &mut kinds {
        let Some(cpu) = kind.cpus.first() else { continue };
        let dir = reader.dir(&format!("/sys/devices/system/cpu/cpu{cpu}"));
        kind.capacity = dir.parse("cpu_capacity", parse::integer).ok();
    }
    kinds.sort_by(|a, b| a.cpus.cmp(&b.cpus));
    Ok(kinds)
}

fn of_intel(reader: &Reader<'_>, online: &CpuSet) -> Reading<Vec<CoreKind>> {
    let mut kinds = Vec::new();
    for (folder, name) in INTEL_COUNTERS {
        let cpus = match reader.dir("/sys/devices").dir(folder).decode("cpus", numa::node_cpus) {
            Err(Unknown::Absent) => continue,
            listed => listed?.intersection(online),
        };
        if !cpus.is_empty() {
            kinds.push(CoreKind { cpus, name: Some(Text::new(name)), capacity: None });
        }
    }
    Ok(kinds)
}

fn of_arm(reader: &Reader<'_>, online: &CpuSet) -> Reading<Vec<CoreKind>> {
    let mut by_id = BTreeMap::<u64, Vec<CpuId>>::new();
    for cpu in online {
        let dir = reader.dir(&format!("/sys/devices/system/cpu/cpu{cpu}/regs/identification"));
        by_id.entry(dir.parse("midr_el1", numa::main_id)?).or_default().push(cpu);
    }
    let mut kinds = Vec::new();
    for (id, cpus) in by_id {
        let part = id >> 4 & 0xfff;
        let name = Some(Text::new(format!("{part:#05x}")));
        kinds.push(CoreKind { cpus: cpus.into_iter().collect(), name, capacity: None });
    }
    Ok(kinds)
}

//! NVIDIA's procfs.

use std::collections::BTreeMap;

use super::Settings;
use crate::model::{
    DeviceMinor, Error, Field, GpuRecord, GpuState, MigInstance, PciAddress, Reading, Text,
    Unknown, WarningKind, catalog, first, inferred, limits, observed,
};
use crate::parse::{NvidiaInformation, nvidia as parse};
use crate::source::{Dir, Reader};

pub(super) struct Nvidia<'r> {
    pub dir: Dir<'r>,
    /// Whether the driver's list was read, so that a GPU missing from it is really missing.
    pub listed: bool,
    pub gpus: BTreeMap<PciAddress, Dir<'r>>,
}

pub(super) fn list<'r>(reader: &'r Reader<'r>) -> Result<Nvidia<'r>, Error> {
    let dir = reader.dir("/proc/driver/nvidia");
    let gpus = dir.dir("gpus");
    let listed = gpus.entries(PciAddress::from_dir_name).ok();
    limits::GPUS.check(listed.as_ref().map_or(0, Vec::len))?;
    let found = listed.iter().flatten().map(|(address, name)| (*address, gpus.dir(name))).collect();
    Ok(Nvidia { dir, listed: listed.is_some(), gpus: found })
}

impl Nvidia<'_> {
    /// Adds what the driver says of `gpu`, and tells whether it offers the GPU for compute.
    pub fn describe(&self, gpu: &mut GpuRecord, settings: Settings) -> Option<GpuState> {
        let dir = settings.gate(self.gpus.get(&gpu.address?)?, gpu.asleep);
        let info: Reading<NvidiaInformation> = dir.value("information");
        if let Ok(info) = &info {
            if let Some(fault) = &info.fault {
                dir.malformed("information", fault);
            }
            if let Some(other) = info.address.filter(|address| Some(*address) != gpu.address) {
                dir.warn(
                    WarningKind::Disagreement,
                    "information",
                    format_args!("it says that its GPU is at {other}"),
                );
            }
        }
        fn stated<T>(
            info: &Reading<NvidiaInformation>,
            pick: impl Fn(&NvidiaInformation) -> Option<T>,
        ) -> Reading<T> {
            let info = info.as_ref().map_err(|reason| *reason)?;
            pick(info).ok_or(if info.fault.is_some() {
                Unknown::Malformed
            } else {
                Unknown::Absent
            })
        }
        let model = observed(stated(&info, |info| info.model.as_ref().map(Text::new)));
        let by_name =
            inferred(model.as_ref().ok().and_then(|(name, _)| catalog::arch_of_nvidia_name(name)));
        // Reading it fails with EIO while MIG instances exist.
        let memory_node =
            dir.expecting(&[Unknown::Unreadable]).parse("numa_status", parse::memory_node);

        let facts = &mut gpu.provenance;
        gpu.model =
            facts.keep(Field::Model, first([model, facts.fact(Field::Model, gpu.model.take())]));
        gpu.arch = facts.keep(Field::Arch, first([facts.fact(Field::Arch, gpu.arch), by_name]));
        gpu.uuid = facts.keep(Field::Uuid, observed(stated(&info, |info| info.uuid)));
        gpu.minor = facts.keep(Field::Minor, observed(stated(&info, |info| info.minor)));
        gpu.memory_node = facts.keep(
            Field::MemoryNode,
            observed(memory_node.and_then(|node| node.ok_or(Unknown::Absent))),
        );
        gpu.mig_instances = gpu.minor.and_then(|minor| self.mig_instances(minor));
        Some(if stated(&info, |info| info.excluded) == Ok(true) {
            GpuState::NoCompute
        } else {
            GpuState::Ready
        })
    }

    fn mig_instances(&self, minor: DeviceMinor) -> Option<Vec<MigInstance>> {
        let mig = self.dir.dir(&format!("capabilities/gpu{minor}/mig"));
        let instance = |(gpu_instance, name): (u32, String)| {
            let inner = mig.dir(&name).numbered("ci").unwrap_or_default();
            MigInstance {
                gpu_instance,
                compute_instances: inner.into_iter().map(|(id, _)| id).collect(),
            }
        };
        Some(mig.numbered("gi").ok()?.into_iter().map(instance).collect())
    }
}

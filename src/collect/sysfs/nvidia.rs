//! NVIDIA's procfs.

use std::collections::BTreeMap;

use super::Settings;
use super::pci::Pci;
use crate::evidence::information::described;
use crate::evidence::{Account, GpuReport};
use crate::model::{
    Basis, DeviceMinor, Error, Fact, GpuRecord, MigInstance, PciAddress, Reading, Unknown, Vendor,
    WarningKind, limits,
};
use crate::parse::{NvidiaInformation, nvidia as parse};
use crate::source::{Dir, Reader};

pub(super) struct Nvidia<'r> {
    dir: Dir<'r>,
    listed: bool,
    pub gpus: BTreeMap<PciAddress, Dir<'r>>,
}

pub(super) fn list<'r>(reader: &'r Reader<'r>) -> Result<Nvidia<'r>, Error> {
    let dir = reader.dir("/proc/driver/nvidia");
    let folder = dir.dir("gpus");
    let entries = folder.entries(PciAddress::from_dir_name);
    let listed = entries.is_ok();
    let entries = entries.unwrap_or_default();
    limits::GPUS.check(entries.len())?;
    let gpus = entries.iter().map(|(address, name)| (*address, folder.dir(name))).collect();
    Ok(Nvidia { dir, listed, gpus })
}

impl Nvidia<'_> {
    pub fn read(&self, settings: Settings, pci: &Pci<'_>, account: &mut Account) {
        if self.listed {
            account.driver_lists.push(Vendor::Nvidia);
        }
        for (address, dir) in &self.gpus {
            let gpu = self.gpu(*address, &settings.gate(dir, pci.is_asleep(*address)));
            account.gpus.push(GpuReport::new(gpu));
        }
    }

    fn gpu(&self, address: PciAddress, dir: &Dir<'_>) -> GpuRecord {
        let information: Reading<NvidiaInformation> = dir.value("information");
        if let Ok(information) = &information {
            if let Some(fault) = &information.fault {
                dir.malformed("information", fault);
            }
            if let Some(other) = information.address.filter(|stated| *stated != address) {
                dir.warn(
                    WarningKind::Disagreement,
                    "information",
                    format_args!("it says that its GPU is at {other}"),
                );
            }
        }
        let mut gpu = described(address, &information, Basis::Observed);
        // Reading it fails with EIO while MIG instances exist.
        let memory_node =
            dir.expecting(&[Unknown::Unreadable]).parse("numa_status", parse::memory_node);
        gpu.memory_node = Fact::observed(memory_node.and_then(|node| node.ok_or(Unknown::Absent)));
        gpu.mig_instances =
            Fact::found(gpu.minor.value().and_then(|minor| self.mig_instances(minor)));
        gpu
    }

    fn mig_instances(&self, minor: DeviceMinor) -> Option<Vec<MigInstance>> {
        let mig = self.dir.dir(&format!("capabilities/gpu{minor}/mig"));
        let mut instances = Vec::new();
        for (gpu_instance, name) in mig.numbered("gi").ok()? {
            let inner = mig.dir(&name).numbered("ci").unwrap_or_default();
            let compute_instances = inner.into_iter().map(|(id, _)| id).collect();
            instances.push(MigInstance { gpu_instance, compute_instances });
        }
        Some(instances)
    }
}

//! One reader for each view of the machine, and the join that reconciles them.

mod amdgpu;
mod drm;
#[cfg(feature = "archive")]
pub(crate) mod extras;
pub(crate) mod health;
mod host;
pub(crate) mod imports;
mod interfaces;
mod join;
mod kfd;
mod locality;
mod nic;
mod numa;
mod nvidia;
mod partitions;
mod pci;
pub(crate) mod processes;
pub(crate) mod telemetry;
pub(crate) mod view;

use std::collections::BTreeSet;

use crate::model::{Detail, Error, Warning, Wire};
use crate::parse;
use crate::source::{Dir, Reader};

/// What a scan may do, and what it knows of its source.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Settings {
    pub wake: bool,
    pub detail: Detail,
    /// A live machine or a capture of one, where a missing file was really missing.
    pub whole_machine: bool,
}

impl Settings {
    /// Whether the device at `dir` sleeps, and the handle for its files that would wake it.
    fn power_gate<'r>(self, dir: &Dir<'r>) -> (crate::model::Reading<bool>, Dir<'r>) {
        let asleep = dir.parse("power/runtime_status", parse::pci::asleep);
        (asleep, self.gate(dir, asleep.ok()))
    }

    fn gate<'r>(self, dir: &Dir<'r>, asleep: Option<bool>) -> Dir<'r> {
        dir.unless(asleep == Some(true) && !self.wake, crate::model::Unknown::Asleep)
    }
}

pub(crate) fn topology(reader: &Reader<'_>, settings: Settings) -> Result<Wire, Error> {
    let numa = numa::read(reader);
    let kfd = kfd::read(reader)?;
    let mut drm = drm::read(reader);
    let nvidia = nvidia::list(reader)?;
    let rdma = nic::list_rdma(reader)?;

    let named: BTreeSet<_> = (kfd.gpus.iter().filter_map(|gpu| gpu.address))
        .chain(nvidia.gpus.keys().copied())
        .chain(rdma.iter().filter_map(|device| device.address))
        .collect();
    let mut pci = pci::read(reader, settings, &numa, &drm, &named)?;
    drm.add_nodes_below(&pci);
    let nics = nic::read(reader, settings, &pci, rdma)?;
    if settings.detail == Detail::Full {
        interfaces::name_functions(reader, &mut pci);
    }
    let gpus = join::gpus(reader, settings, &mut pci, &numa, &kfd, &drm, &nvidia)?;

    let mut wire = Wire {
        host: host::read(reader, &mut pci, &nvidia),
        packages: if settings.detail < Detail::Full {
            None
        } else {
            numa::packages(reader, numa.online.as_ref())
        },
        cpus: numa.online,
        numa_nodes: numa.nodes,
        gpus,
        nics,
        functions: pci.functions,
        kfd_nodes: kfd.nodes,
        ..Wire::default()
    };
    check_answerable(reader, settings, &wire)?;
    wire.warnings = reader.take_warnings();
    Ok(wire)
}

/// "No GPUs" is an answer only where the files could have shown one.
fn check_answerable(reader: &Reader<'_>, settings: Settings, wire: &Wire) -> Result<(), Error> {
    let has_pci = wire.functions.iter().any(|function| function.role.is_some());
    if !wire.gpus.is_empty() {
        if !reader.dir("/sys/bus/pci/devices").exists() && reader.dir("/sos_commands").exists() {
            reader.warn(Warning::incomplete(
                "a sosreport has no PCI tree, \
                so only the GPUs that NVIDIA's driver lists are shown",
            ));
        }
        return Ok(());
    }
    if reader.dir("/dev").has("dxg") {
        return Err(Error::incomplete("this is WSL2, where GPUs cannot be listed from sysfs"));
    }
    let hidden =
        wire.kfd_nodes.iter().any(|node| node.kind != Some(crate::model::KfdNodeKind::Cpu));
    match (has_pci, hidden) {
        (true, _) => Ok(()),
        (false, true) => Err(Error::incomplete(
            "it has no PCI tree, and KFD's GPU nodes are hidden or unreadable",
        )),
        _ if reader.dir("/sos_commands").exists() => Err(Error::incomplete(
            "a sosreport has no PCI tree, and this one has no GPU driver's files; \
                use `gputopo capture`",
        )),
        _ if settings.whole_machine => {
            reader.warn(
                Warning::incomplete("no PCI devices are in view, so a GPU could be missed")
                    .at("/sys/bus/pci/devices"),
            );
            Ok(())
        }
        _ => Err(Error::incomplete(
            "it holds neither readable PCI devices nor a GPU driver's files, so its GPUs are unknown",
        )),
    }
}

//! Facts about the machine as a whole.

use super::nvidia::Nvidia;
use super::pci::Pci;
use crate::model::{Host, ParseError, PciPath, Role, catalog};
use crate::parse::{self, cpuinfo};
use crate::source::Reader;

pub(super) fn read(reader: &Reader<'_>, pci: &mut Pci<'_>, nvidia: &Nvidia<'_>) -> Host {
    let (proc, kernel) = (reader.dir("/proc"), reader.dir("/proc/sys/kernel"));
    let processor = proc.parse("cpuinfo", cpuinfo::first_processor).unwrap_or_default();
    let in_hwloc_capture = |text: &str| -> Result<_, ParseError> {
        Ok(parse::field(text, ':', "Architecture").and_then(|name| cpuinfo::machine(name).ok()))
    };
    let cpu_arch = kernel.parse("arch", cpuinfo::machine).ok();
    Host {
        name: kernel.parse("hostname", parse::word).ok(),
        cpu_arch: cpu_arch
            .or_else(|| proc.parse("hwloc-nofile-info", in_hwloc_capture).ok()?)
            .or(processor.arch),
        virtual_machine: has_emulated_devices(pci).then_some(true).or(processor.under_hypervisor),
        nvidia_driver: nvidia.dir.parse("version", parse::nvidia::version).ok(),
        amdgpu_noretry: reader
            .dir("/sys/module/amdgpu/parameters")
            .parse("noretry", parse::integer)
            .ok(),
    }
}

/// Judged by displays, GPUs and their root ports alone, so that every scan agrees.
fn has_emulated_devices(pci: &mut Pci<'_>) -> bool {
    let displays =
        || pci.functions.iter().filter(|f| matches!(f.role, Some(Role::Gpu | Role::Display)));
    let on_hyper_v =
        |path: &PciPath| path.text.contains("/VMBUS:") || path.text.contains("/MSFT1000:");
    if displays().any(|f| f.is(catalog::is_emulated) || f.path.as_ref().is_some_and(on_hyper_v)) {
        return true;
    }
    let root_ports: Vec<_> = displays().filter_map(|f| f.bridges().first().copied()).collect();
    root_ports
        .into_iter()
        .any(|port| pci.identified(port).is_some_and(|f| f.is(catalog::is_emulated)))
}

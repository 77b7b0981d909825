//! Facts about the machine as a whole.

use super::nvidia::Nvidia;
use crate::model::{FunctionRecord, Host, ParseError, Role, catalog, find_function};
use crate::parse::{self, cpuinfo};
use crate::source::Reader;

pub(super) fn read(reader: &Reader<'_>, functions: &[FunctionRecord], nvidia: &Nvidia<'_>) -> Host {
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
        virtual_machine: has_emulated_devices(functions)
            .then_some(true)
            .or(processor.under_hypervisor),
        nvidia_driver: nvidia.dir.parse("version", parse::nvidia::version).ok(),
        amdgpu_noretry: reader
            .dir("/sys/module/amdgpu/parameters")
            .parse("noretry", parse::integer)
            .ok(),
    }
}

/// Judged by displays, GPUs and their bridges alone, which every scan reads.
fn has_emulated_devices(functions: &[FunctionRecord]) -> bool {
    let mut displays =
        functions.iter().filter(|f| matches!(f.role, Some(Role::Gpu | Role::Display)));
    displays.any(|display| {
        let bridges =
            display.bridges().iter().filter_map(|bridge| find_function(functions, *bridge));
        let hyper_v = display
            .path
            .as_ref()
            .is_some_and(|path| path.text.contains("/VMBUS:") || path.text.contains("/MSFT1000:"));
        hyper_v || bridges.chain([display]).any(|function| function.is(catalog::is_emulated))
    })
}

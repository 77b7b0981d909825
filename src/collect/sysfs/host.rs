//! Facts about the machine as a whole.

use crate::model::{CpuArch, Fact, Host, ParseError, Reading, Text, Unknown};
use crate::parse::{self, cpuinfo, dmi};
use crate::source::{Dir, Reader};

pub(super) fn read(reader: &Reader<'_>, host: &mut Host) {
    let proc = reader.dir("/proc");
    let kernel = reader.dir("/proc/sys/kernel");
    let processor = proc.parse("cpuinfo", cpuinfo::first_processor).unwrap_or_default();
    let arch = match kernel.parse("arch", cpuinfo::machine) {
        Ok(arch) => Some(arch),
        Err(_) => proc.parse("hwloc-nofile-info", arch_in_hwloc_capture).ok().flatten(),
    };
    host.cpu_arch = Fact::found(arch.or(processor.arch));
    host.name = Fact::observed(kernel.parse("hostname", parse::word));
    host.cpu_model = Fact::found(processor.model);
    host.virtual_machine = Fact::found(processor.under_hypervisor);
    let nvidia = reader.dir("/proc/driver/nvidia");
    host.nvidia_driver = Fact::observed(nvidia.parse("version", |text| {
        host.nvidia_module = Fact::found(parse::nvidia::module(text));
        parse::nvidia::version(text)
    }));
    host.has_nvlink_disabled =
        nvidia.parse("params", |text| Ok(parse::nvidia::disables_nvlink(text))) == Ok(true);
    host.amdgpu_driver =
        Fact::observed(reader.dir("/sys/module/amdgpu").parse("version", parse::word));
    host.amdgpu_noretry = Fact::observed(
        reader.dir("/sys/module/amdgpu/parameters").parse("noretry", parse::integer),
    );
}

/// The machine's serial numbers and asset tags are beside these, and are never read.
pub(super) fn read_model(reader: &Reader<'_>, host: &mut Host) {
    let id = reader.dir("/sys/class/dmi/id").or(|| reader.dir("/sys/devices/virtual/dmi/id"));
    let model = dmi::Model {
        vendor: stated(&id, "sys_vendor").ok(),
        product: stated(&id, "product_name").ok(),
        board_vendor: stated(&id, "board_vendor").ok(),
        board: stated(&id, "board_name").ok(),
    }
    .or_board();
    let in_device_tree = || stated(&reader.dir("/sys/firmware/devicetree/base"), "model").ok();
    host.vendor = Fact::found(model.vendor);
    host.product = Fact::found(model.product.or_else(in_device_tree));
    host.bios = Fact::observed(stated(&id, "bios_version"));
}

/// A text that a maker fills in, or does not.
pub(super) fn stated(dir: &Dir<'_>, name: &str) -> Reading<Text> {
    dir.decode(name, |bytes| Ok(dmi::stated(bytes)))?.ok_or(Unknown::Absent)
}

fn arch_in_hwloc_capture(text: &str) -> Result<Option<CpuArch>, ParseError> {
    Ok(parse::field(text, ':', "Architecture").and_then(|name| cpuinfo::machine(name).ok()))
}

/// The places in which NCCL and RCCL look.
pub(super) fn has_peer_memory(reader: &Reader<'_>) -> bool {
    let paths = [
        "module/nvidia_peermem",
        "kernel/mm/memory_peers/nv_mem",
        "kernel/mm/memory_peers/nv_mem_nc",
        "kernel/mm/memory_peers/amdkfd",
        "kernel/memory_peers/amdkfd",
        "memory_peers/amdkfd",
    ];
    paths.iter().any(|path| reader.dir("/sys").dir(path).has("version"))
}

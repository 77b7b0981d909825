//! amdgpu's files in a GPU's PCI directory.

use super::pci::{Pci, PciEntry};
use super::{Settings, host};
use crate::catalog;
use crate::evidence::{Account, GpuReport};
use crate::model::{
    Bytes, Detail, Fact, Firmware, GpuRecord, ModuleId, ParseError, Pod, PodKind, Reading, Role,
    Text, Unknown, Uuid, Vendor, VendorId, hex,
};
use crate::parse::{self, or_blank};
use crate::source::Dir;

pub(super) fn read(settings: Settings, pci: &Pci<'_>, account: &mut Account) {
    for entry in &pci.entries {
        let function = &entry.report.record;
        let in_kfd =
            || account.compute_nodes.iter().any(|node| node.address == Some(function.address));
        let may_be_amd_gpu = match function.vendor_id.value() {
            Some(VendorId::AMD) => function.role.is_none_or(|role| role == Role::Gpu) || in_kfd(),
            Some(_) => false,
            None => function.driver.text() == Some("amdgpu") || in_kfd(),
        };
        if may_be_amd_gpu {
            account
                .gpus
                .push(GpuReport { proves_gpu: false, ..GpuReport::new(gpu(settings, entry)) });
        }
    }
}

fn gpu(settings: Settings, entry: &PciEntry<'_>) -> GpuRecord {
    let function = &entry.report.record;
    // Drivers create these files on cards that cannot answer them.
    let dir = entry.dir.expecting(&[Unknown::Unreadable]);
    let awake = settings.gate(&dir, function.asleep.value());
    let unique_id = dir.parse("unique_id", or_blank(unique_id)).map(Option::flatten);
    let vram = dir.value::<Bytes>("mem_info_vram_total");
    let board = dir.unless(!settings.detail.includes(Detail::Identity), Unknown::NotCollected);
    GpuRecord {
        uuid: Fact::observed(stated(unique_id)),
        memory: Fact::observed(vram),
        vbios: Fact::observed(stated(
            dir.unless(!settings.detail.includes(Detail::Links), Unknown::NotCollected)
                .parse("vbios_version", or_blank(parse::word)),
        )),
        firmware: Fact::observed(firmware(
            &dir.unless(settings.detail < Detail::Full, Unknown::NotCollected),
        )),
        serial: Fact::observed(host::stated(&board, "serial_number")),
        part_number: Fact::observed(host::stated(&board, "product_number")),
        module_id: Fact::observed(module_id(
            &settings.gate(&board, function.asleep.value()),
            entry,
        )),
        pod: Fact::observed(pod(&board.dir("ualink"))),
        vram: Fact::observed(vram),
        gtt: Fact::observed(dir.value("mem_info_gtt_total")),
        compute_partition: Fact::observed(awake.parse("current_compute_partition", parse::word)),
        memory_partition: Fact::observed(awake.parse("current_memory_partition", parse::word)),
        model: Fact::observed(stated(dir.parse("product_name", or_blank(parse::word)))),
        ..GpuRecord::new(Vendor::Amd, Some(function.address))
    }
}

/// A card in a hive has such a number too, which says only how it is bridged.
fn module_id(device: &Dir<'_>, entry: &PciEntry<'_>) -> Reading<ModuleId> {
    let id = device.value("xgmi_physical_id")?;
    let is_module = |text: &str| Ok(matches!(parse::field(text, ':', "type"), Some("oam" | "eam")));
    let by_product = entry.report.record.id().is_some_and(catalog::is_oam);
    device.parse("board_info", is_module).unwrap_or(by_product).then_some(id).ok_or(Unknown::Absent)
}

fn pod(ualink: &Dir<'_>) -> Reading<Pod> {
    // Both ids are zeros until the fabric's manager sets them.
    let id = host::stated(ualink, "ppod_id")?;
    let partition = ualink.parse("vpod_id", parse::integer).ok().filter(|id| *id != 0);
    Ok(Pod { kind: PodKind::Ualink, id, partition })
}

fn firmware(device: &Dir<'_>) -> Reading<Vec<Firmware>> {
    let dir = device.dir("fw_version");
    let mut loaded = Vec::new();
    for (block, name) in dir.entries(|name| name.strip_suffix("_fw_version").map(String::from))? {
        let version = dir.parse(&name, |text| {
            let number = text.strip_prefix("0x").and_then(hex);
            number.ok_or_else(|| ParseError::expected("a hex number", text))
        })?;
        // Older kernels list the blocks that a chip lacks too, with 0.
        if version != 0 {
            loaded.push(Firmware { block: Text::new(block), version });
        }
    }
    Ok(loaded)
}

/// A file that is blank states nothing.
fn stated<T>(reading: Reading<Option<T>>) -> Reading<T> {
    reading?.ok_or(Unknown::Absent)
}

fn unique_id(text: &str) -> Result<Option<Uuid>, ParseError> {
    hex(text).map(Uuid::amd).ok_or_else(|| ParseError::expected("16 hex digits", text))
}

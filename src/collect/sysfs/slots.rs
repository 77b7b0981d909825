//! What the firmware and the kernel call each slot.

use super::pci::Pci;
use super::{Settings, is_asleep};
use crate::evidence::SlotReport;
use crate::model::{PciAddress, Role, SlotSource, Unknown, limits};
use crate::parse::{config_space, dmi};
use crate::source::Reader;

/// Most of these need root, and most machines lack some.
const ORDINARY: &[Unknown] = &[Unknown::Denied, Unknown::Malformed, Unknown::Unreadable];

pub(super) fn read(reader: &Reader<'_>, settings: Settings, pci: &mut Pci<'_>) -> Vec<SlotReport> {
    let mut slots = of_firmware(reader);
    slots.extend(of_kernel(reader));
    for entry in &mut pci.entries {
        let function = &entry.report.record;
        let is_bridge = function.class.value().is_some_and(|class| class.subclass() == 0x0604);
        if !is_bridge && !matches!(function.role, Some(Role::Gpu | Role::Network)) {
            continue;
        }
        let dir = entry.dir.expecting(ORDINARY);
        if let Ok(Some(label)) = dir.decode("label", |bytes| Ok(dmi::stated(bytes))) {
            slots.push(SlotReport::new(&label, SlotSource::Label, function.address));
        }
        // Every port is read, since a number that two of them have names neither.
        if is_bridge && dir.has("config") {
            let awake = settings.gate(&dir, is_asleep(&dir).ok());
            if let Ok(Some(slot)) = awake.decode("config", |all| Ok(config_space::port_slot(all))) {
                slots.push(SlotReport::of_port(function.address, slot.number, Some(slot.bus)));
                // Its maker tells whether the number is the chip's own.
                entry.read_ids();
            }
        }
    }
    slots
}

fn of_firmware(reader: &Reader<'_>) -> Vec<SlotReport> {
    let entries = reader.dir("/sys/firmware/dmi/entries").expecting(ORDINARY);
    let mut slots = Vec::new();
    for (_, name) in entries.numbered::<u8>("9-").unwrap_or_default() {
        if let Ok(Some(slot)) = entries.dir(&name).decode("raw", |raw| Ok(dmi::system_slot(raw))) {
            slots.push(SlotReport::new(&slot.name, SlotSource::Smbios, slot.address));
        }
    }
    slots
}

fn of_kernel(reader: &Reader<'_>) -> Vec<SlotReport> {
    let folder = reader.dir("/sys/bus/pci/slots").expecting(ORDINARY);
    let mut slots = Vec::new();
    for name in folder.names().unwrap_or_default().iter().take(limits::FUNCTIONS.max as usize) {
        // An address has no function, and a placeholder's has no device either.
        let card = |text: &str| Ok(PciAddress::from_dir_name(&format!("{text}.0")));
        if let Ok(Some(address)) = folder.dir(name).parse("address", card) {
            slots.push(SlotReport::new(name, SlotSource::Kernel, address));
        }
    }
    slots
}

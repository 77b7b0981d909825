//! amd-smi's fields, into the record that all of ROCm's tools share.

use super::parse::{Field, Key, Output, Pages, Shortfall};
use crate::evidence::{Account, ProcessReport};
use crate::formats::rocm::collect::of_devices;
use crate::formats::rocm::parse::condition::{
    Condition, Errors, bytes, celsius, megahertz, percent, performance_level, set, stated, watts,
};
use crate::formats::rocm::parse::summary::{compute_mode, memory_mode};
use crate::formats::rocm::parse::{Card, Rocm, tables};
use crate::model::{
    DeviceId, Error, MegatransfersPerSecond, ModuleId, NumaId, PciId, ProcessEvidence, Text,
    ThrottleKind, ThrottleReason, Uuid, VendorId, hex, limits, thousandths,
};

pub(super) fn accounts(output: &Output) -> Result<Vec<Account>, Error> {
    if output.fields.is_empty() {
        return Ok(Vec::new());
    }
    let mut rocm = Rocm::default();
    let mut process_name = None;
    for field in &output.fields {
        rocm.condition(field.device).map_err(Error::damaged)?;
        let card = rocm.cards.entry(field.device).or_default();
        let condition = rocm.conditions.entry(field.device).or_default();
        describe(card, condition, field, &mut process_name);
    }
    for card in rocm.cards.values_mut() {
        // Some releases misspell the target, as `gfx9010` for gfx90a, so the id is the better guide.
        let by_id = card
            .device_id
            .and_then(|device| crate::catalog::arch(PciId { vendor: VendorId::AMD, device }));
        card.arch.take_if(|arch| by_id.is_some_and(|known| known != *arch));
    }
    rocm.shortfall = output.shortfall.map(|shortfall| match shortfall {
        Shortfall::Elided => "some of its lines were left out",
        Shortfall::CutOff => "it is cut off",
    });
    Ok(vec![of_devices(&rocm, "the saved amd-smi output")?])
}

/// Whether the value of `field` is one that its key can have.
pub(super) fn is_understood(field: &Field) -> bool {
    describe(&mut Card::default(), &mut Condition::default(), field, &mut None)
}

/// Returns whether `field` states anything. A process's name comes before its number.
fn describe(
    card: &mut Card,
    condition: &mut Condition,
    field: &Field,
    process_name: &mut Option<Text>,
) -> bool {
    let value = field.value.as_str();
    let in_hex = value.strip_prefix("0x");
    let (readings, errors) = (&mut condition.readings, &mut condition.errors);
    // A count can only grow, so of several samples the highest stands.
    let raise = |count: &mut Option<u64>| {
        set(count, value.parse().ok().map(|own: u64| own.max(count.unwrap_or(0))))
    };
    match field.key {
        Key::Address => set(&mut card.address, tables::address(value)),
        Key::Partition => set(&mut condition.partition, value.parse().ok()),
        Key::Model => set(&mut card.model, stated(value).filter(|_| in_hex.is_none())),
        Key::DeviceId => set(&mut card.device_id, in_hex.and_then(hex).map(DeviceId)),
        Key::UniqueId => set(&mut card.uuid, in_hex.and_then(hex).and_then(Uuid::amd)),
        Key::ComputeUnits => {
            set(&mut card.compute_units, value.parse().ok().filter(|units| *units > 0))
        }
        Key::Target => set(&mut card.arch, value.parse().ok().filter(|_| value.starts_with("gfx"))),
        Key::Vbios => set(&mut card.vbios, stated(value)),
        Key::Serial => set(&mut condition.serial, stated(value)),
        Key::PartNumber => set(&mut condition.part_number, stated(value)),
        // Some releases print all ones where there is none.
        Key::Socket => {
            set(&mut condition.module_id, value.parse().ok().filter(|id| *id < ModuleId(0xff)))
        }
        Key::ComputeMode => set(&mut card.compute_partition, compute_mode(value)),
        Key::MemoryMode => set(&mut card.memory_partition, memory_mode(value)),
        Key::NumaNode => {
            let node =
                value.parse().ok().filter(|node: &NumaId| limits::NUMA_ID.allows(node.get()));
            set(&mut card.numa_node, node)
        }
        Key::Vram => set(&mut condition.vram, bytes(value).filter(|size| size.get() > 0)),
        Key::VramUsed => set(&mut readings.memory_used, bytes(value)),
        Key::LinkWidth => {
            let width = crate::parse::pci::link_width(value).ok().flatten();
            set(&mut condition.link.width, width)
        }
        Key::LinkSpeed => set(&mut condition.link.speed, link_speed(value)),
        Key::Busy => set(&mut readings.busy, percent(value)),
        Key::MemoryBusy => set(&mut readings.memory_busy, percent(value)),
        Key::Power => set(&mut readings.power, watts(value)),
        Key::PowerCap => set(&mut readings.power_cap, watts(value)),
        Key::PowerCapMin => set(&mut readings.power_cap_min, watts(value)),
        Key::PowerCapMax => set(&mut readings.power_cap_max, watts(value)),
        Key::Edge => set(&mut readings.temperature, celsius(value)),
        Key::Hotspot => set(&mut condition.hotspot, celsius(value)),
        Key::GraphicsClock => set(&mut readings.graphics.current, megahertz(value)),
        Key::GraphicsClockMax => set(&mut readings.graphics.max, megahertz(value)),
        Key::MemoryClock => set(&mut readings.memory.current, megahertz(value)),
        Key::MemoryClockMax => set(&mut readings.memory.max, megahertz(value)),
        Key::Fan => set(&mut readings.fan, percent(value)),
        Key::FanSpeed => set(&mut readings.fan_speed, value.parse().ok()),
        Key::PerformanceLevel => set(&mut readings.pstate, performance_level(value)),
        Key::Throttled => {
            let reason = ThrottleReason::new(ThrottleKind::Other, "a cause that is not stated");
            let is_throttled = choice(value, "THROTTLED", "UNTHROTTLED");
            set(&mut readings.throttle, is_throttled.map(|it| Vec::from_iter(it.then_some(reason))))
        }
        Key::Limit(kind, words) => {
            let Some(is_active) = choice(value, "ACTIVE", "NOT ACTIVE") else { return false };
            let reason = ThrottleReason::new(kind, words);
            match condition.limits.iter_mut().find(|(known, _)| *known == reason) {
                Some((_, was_active)) => *was_active |= is_active,
                None => condition.limits.push((reason, is_active)),
            }
            true
        }
        Key::Uncorrectable => raise(&mut errors.uncorrectable),
        Key::Correctable => raise(&mut errors.correctable),
        Key::Deferred => raise(&mut errors.deferred),
        Key::BlockUncorrectable => {
            let Ok(count) = value.parse::<u64>() else { return false };
            let block = errors.blocks.entry(field.section.clone()).or_default();
            block.uncorrectable = count.max(block.uncorrectable);
            true
        }
        // It adds to the total, which holds it where that is given too.
        Key::BlockDeferred => value != "0" && raise(&mut errors.deferred),
        Key::MemoryEcc => set(&mut errors.has_ecc_on, choice(value, "ENABLED", "DISABLED")),
        Key::PastPageThreshold => {
            let is_past = choice(value, "True", "False");
            errors.is_past_page_threshold |= is_past == Some(true);
            is_past.is_some()
        }
        Key::NoPages(kind) if value == "No bad pages found." => {
            pages(errors, kind).get_or_insert_default();
            true
        }
        Key::Page(kind)
            if value.parse::<u64>().is_ok() || in_hex.and_then(hex::<u64>).is_some() =>
        {
            pages(errors, kind).get_or_insert_default().insert(Text::new(value));
            true
        }
        Key::NoPages(_) | Key::Page(_) => false,
        Key::NoProcesses if value == "No running processes detected" => {
            condition.processes.get_or_insert_default();
            true
        }
        Key::NoProcesses => false,
        Key::ProcessName => {
            *process_name = stated(program(value));
            process_name.is_some()
        }
        Key::ProcessId => {
            let Ok(pid) = value.parse() else { return false };
            let process = ProcessReport::new(pid, ProcessEvidence::AmdSmi);
            let process = ProcessReport { name: process_name.take(), ..process };
            condition.processes.get_or_insert_default().push(process);
            true
        }
        Key::ProcessMemory => {
            if let Some(process) = condition.processes.iter_mut().flatten().last() {
                process.memory = bytes(value);
            }
            bytes(value).is_some()
        }
    }
}

/// A program's name, without its folder or its arguments.
pub(super) fn program(command: &str) -> &str {
    let path = command.split(' ').next().unwrap_or_default();
    if path == "N/A" { path } else { path.rsplit('/').next().unwrap_or_default() }
}

fn choice(value: &str, yes: &str, no: &str) -> Option<bool> {
    let is_yes = value.eq_ignore_ascii_case(yes);
    (is_yes || value.eq_ignore_ascii_case(no)).then_some(is_yes)
}

fn link_speed(value: &str) -> Option<MegatransfersPerSecond> {
    let speed = MegatransfersPerSecond(thousandths(value.strip_suffix(" GT/s")?).ok()?);
    speed.generation().map(|_| speed)
}

fn pages(errors: &mut Errors, kind: Pages) -> &mut Option<std::collections::BTreeSet<Text>> {
    match kind {
        Pages::Retired => &mut errors.retired_pages,
        Pages::Pending => &mut errors.pending_pages,
        Pages::Unreservable => &mut errors.failed_pages,
    }
}

//! What `amd-smi` prints with no command, since ROCm 7: two lines for each device, then processes.

use super::monitor::{cells, part_and_whole};
use super::{Output, Shortfall};
use crate::formats::paste::without_remark;
use crate::formats::rocm::parse::tables::address;

/// A longer name is cut to this.
const PROCESS_NAME_WIDTH: usize = 19;

/// The two sides of a line of the table.
fn sides(line: &str) -> Option<(&str, Vec<String>)> {
    let (left, right) = line.strip_prefix('|')?.strip_suffix('|')?.split_once('|')?;
    Some((left.trim(), cells(right)))
}

fn starts_device(line: &str) -> bool {
    line.trim_start_matches('|').split_whitespace().next().and_then(address).is_some()
}

pub(super) fn read(output: &mut Output, text: &str) {
    let Some(start) = text.find("Partition-Mode").filter(|_| text.contains("HIP-ID")) else {
        return;
    };
    let mut lines = text[start..].lines().map(|line| without_remark(line).trim());
    let mut lines = lines.by_ref().filter(|line| !line.is_empty());
    let (mut devices, mut is_open, mut in_processes) = (Vec::new(), true, false);
    let mut is_damaged = false;
    while let Some(line) = lines.next() {
        if line.starts_with("+--") {
            is_open = false;
            in_processes = false;
        } else if line.contains("Partition-Mode") {
            is_open = true;
        } else if line.contains("Process Name") && line.contains("GTT_MEM") {
            in_processes = true;
            for device in devices.drain(..) {
                output.add(device, "", "process_info", "No running processes detected");
            }
        } else if in_processes {
            add_process(output, line);
        } else if is_open && line.starts_with('|') && starts_device(line) {
            match lines.next().and_then(|second| add_device(output, line, second)) {
                Some(device) => devices.push(device),
                None => is_damaged = true,
            }
        }
    }
    if is_open || is_damaged {
        output.shortfall = Some(Shortfall::CutOff);
    }
}

/// Returns the device's number; `None` where the lines are not as the tool prints them.
fn add_device(output: &mut Output, first: &str, second: &str) -> Option<u16> {
    let ((identity, upper), (numbers, lower)) = (sides(first)?, sides(second)?);
    let (address, name) = identity.split_once(' ').unwrap_or((identity, ""));
    let numbers: Vec<_> = numbers.split_whitespace().collect();
    let ([device, .., modes], [memory_busy, temperature, errors, power], [busy, fan, memory]) =
        (&numbers[..], &upper[..], &lower[..])
    else {
        return None;
    };
    let device = device.parse().ok()?;
    let mut add = |section, name, value: &str| _ = output.add(device, section, name, value);
    add("", "bdf", address);
    // A long name has `...` in place of a part of it.
    if !name.contains("...") && !name.contains('…') {
        add("asic", "market_name", name);
    }
    if let Some((compute, memory)) = modes.replace("N/A", "-").split_once('/') {
        add("partition", "compute_partition", compute);
        add("partition", "memory_partition", memory);
    }
    add("usage", "gfx_activity", busy);
    add("usage", "umc_activity", memory_busy);
    add("temperature", "hotspot", temperature);
    add("ecc", "total_uncorrectable_count", errors);
    // Some releases leave the sign out.
    add("fan", "usage", &format!("{} %", fan.trim_end_matches([' ', '%'])));
    let (power, cap) = part_and_whole(power);
    add("power", "socket_power", &power);
    add("limit", "socket_power", &cap);
    let (used, total) = part_and_whole(memory);
    add("mem_usage", "used_vram", &used);
    add("mem_usage", "total_vram", &total);
    Some(device)
}

fn add_process(output: &mut Output, line: &str) {
    let cells = cells(line.trim_matches('|'));
    let [device, pid, rest @ ..] = &cells[..] else { return };
    let Ok(device) = device.parse() else { return };
    let name_words = rest.iter().take_while(|cell| !cell.ends_with('B')).count();
    let name = rest[..name_words].join(" ");
    let is_whole = name.len() < PROCESS_NAME_WIDTH && !name.contains("...");
    output.add(device, "process_info", "name", if is_whole { &name } else { "N/A" });
    output.add(device, "process_info", "pid", pid);
    // The first figure is of system memory.
    if let Some(memory) = rest.get(name_words + 1) {
        output.add(device, "process_info", "vram_mem", memory);
    }
}

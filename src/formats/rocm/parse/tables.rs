//! The tables and the `GPU[0] : key: value` lines of rocm-smi, and the tables of amd-smi.

use super::{Card, Measure, Pair, Rocm, Table};
use crate::catalog;
use crate::model::{DeviceId, ParseError, PciAddress, PciId, Text, Uuid, VendorId, hex, limits};

/// The number of `GPU3`, `GPU[3]` or `GPU 3`.
fn index(label: &str) -> Option<u16> {
    label.trim().strip_prefix("GPU")?.trim_matches(['[', ']', ' ']).parse().ok()
}

pub(crate) fn address(word: &str) -> Option<PciAddress> {
    word.parse().ok().filter(|_| word.contains('.'))
}

pub(crate) fn names_gpu(word: &str) -> bool {
    address(word).is_some() || index(word).is_some()
}

pub(crate) fn is_title(line: &str) -> bool {
    line.starts_with("==") || line.ends_with("TABLE:")
}

/// The number of `GPU[0] : key: value`, and what follows its first colon.
pub(crate) fn card_line(line: &str) -> Option<(u16, &str)> {
    let (label, rest) = line.split_once(':')?;
    Some((index(label)?, rest))
}

/// amd-smi names its columns by address.
pub(crate) fn is_address_header(line: &str) -> bool {
    !line.is_empty() && line.split_whitespace().all(|word| address(word).is_some())
}

pub(super) fn read(rocm: &mut Rocm, text: &str) -> Result<(), ParseError> {
    let mut table = None;
    let mut row = 0;
    // In `amd-smi xgmi`, the GPU whose rows of traffic follow.
    let mut linked_from = None;
    for line in text.lines().map(str::trim) {
        if is_title(line) {
            table = Table::named(&line.to_ascii_lowercase());
            row = 0;
            continue;
        }
        let words: Vec<_> =
            line.split_whitespace().take(2 * limits::IMPORTED_COLUMNS.max as usize + 2).collect();
        if let Some((number, rest)) = card_line(line) {
            if let Some((key, value)) = rest.split_once(':') {
                let key = key.trim().to_ascii_lowercase();
                describe(rocm.card(number)?, &key, value.trim());
                // A person writes `GPU0:`.
                if line.starts_with("GPU[") {
                    rocm.condition(number)?.describe(&key, value.trim());
                }
            }
        } else if is_address_header(line) {
            for (number, word) in (0..).zip(&words) {
                rocm.card(number)?.address = address(word);
            }
        } else if let [label, stated, ..] = words[..]
            && let (Some(number), Some(address)) = (index(label), address(stated))
        {
            rocm.card(number)?.address = Some(address);
            linked_from = words.contains(&"XGMI").then_some(number);
        } else if let (Some(from), ["Read", cells @ ..]) = (linked_from, &words[..]) {
            // A cell is `N/A`, or a number and its unit.
            for (to, cell) in (0..).zip(cells.iter().filter(|cell| !cell.ends_with('B'))) {
                rocm.pairs.extend((*cell != "N/A" && to != from).then_some(Pair {
                    from,
                    to,
                    measure: Measure::IsXgmi(true),
                }));
            }
        } else if let (Some(table), [label, cells @ ..]) = (table, &words[..])
            && cells.first().is_some_and(|cell| index(cell).is_none())
        {
            let Some(from) = index(label).or(address(label).map(|_| row)) else { continue };
            row += 1;
            // A row that is cut off may end inside a cell, as at the 1 of 15.
            let is_cut = !text.ends_with('\n') && text.trim_end().ends_with(line);
            for (to, cell) in
                (0..).zip(&cells[..cells.len() - usize::from(is_cut && table != Table::LinkType)])
            {
                rocm.add(from, to, table, cell)?;
            }
        }
    }
    Ok(())
}

/// Whether amd-smi's last table lacks a row or a cell. Its output has no last line.
pub(crate) fn stops_short(text: &str) -> bool {
    let Some((_, table)) = text.rsplit_once(" TABLE:") else { return false };
    let mut lines = table.lines().filter(|line| !line.trim().is_empty());
    let Some(header) = lines.next() else { return true };
    let columns = header.split_whitespace().filter(|word| names_gpu(word)).count();
    // In `amd-smi xgmi`, a GPU has three rows.
    let has_traffic = header.contains("link_type");
    let mut rows = 0;
    for line in lines {
        let mut words = line.split_whitespace();
        let label = words.next().unwrap_or_default();
        let is_row = if has_traffic { label == "Write" } else { names_gpu(label) };
        let cells = words.filter(|word| !word.ends_with('B')).count();
        rows += usize::from(is_row && cells >= columns);
    }
    rows < columns.max(1)
}

/// The keys that [`describe`] reads.
#[rustfmt::skip]
pub(crate) const KEYS: [&str; 11] = [
    "pci bus", "unique id", "device id", "gpu id", "card model", "card series", "device name",
    "vbios version",
    "compute partition", "memory partition", "(topology) numa affinity",
];

/// `key` is in lower case.
pub(super) fn describe(card: &mut Card, key: &str, value: &str) {
    let number = value.strip_prefix("0x");
    let text = || {
        (!matches!(value, "" | "N/A" | "UNKNOWN") && number.is_none()).then(|| Text::name(value))
    };
    match key {
        "pci bus" => card.address = address(value),
        "unique id" => card.uuid = number.and_then(hex).and_then(Uuid::amd),
        "device id" | "gpu id" => {
            card.device_id = number.and_then(hex).map(DeviceId).or(card.device_id)
        }
        // Up to ROCm 6.0 it is the board maker's id, which for some boards is the same.
        "card model" => {
            let is_gpu = |device: &DeviceId| {
                catalog::arch(PciId { vendor: VendorId::AMD, device: *device }).is_some()
            };
            card.device_id = card.device_id.or(number.and_then(hex).map(DeviceId).filter(is_gpu))
        }
        "card series" => card.model = text().or(card.model.take()),
        "device name" => card.model = card.model.take().or(text()),
        "vbios version" => card.vbios = text(),
        "compute partition" => card.compute_partition = text(),
        "memory partition" => card.memory_partition = text(),
        // Its "Numa Node" is KFD's, which makes one up where the kernel knows none.
        "(topology) numa affinity" => {
            card.numa_node = value
                .parse()
                .ok()
                .filter(|node: &crate::model::NumaId| limits::NUMA_ID.allows(node.get()))
        }
        _ => {}
    }
}

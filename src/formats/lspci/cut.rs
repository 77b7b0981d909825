//! What a capture keeps of `lspci`.
//!
//! A paste can lose the indentation, and mail has lines that start as lspci's do, such as
//! `Status:`. So a line of detail is kept only as far as its words are lspci's own.

use super::parse;
use crate::formats::paste::without_remark;
use crate::model::{PciId, hex, join};
use crate::parse::config_space;
use crate::redact::Redactor;

const SERIAL: &str = "[SN] Serial number";

/// The keys of the lines that are lists of flags and figures.
#[rustfmt::skip]
const KEYS: [&str; 25] = [
    "Control", "Status", "Flags", "NUMA node", "IOMMU group", "Bus", "LnkCap", "LnkCtl", "LnkSta",
    "LnkCap2", "LnkCtl2", "LnkSta2", "DevCap", "DevCtl", "DevSta", "DevCap2", "DevCtl2", "ACSCap",
    "ACSCtl", "ATSCap", "ATSCtl", "UESta", "CESta", "Initial VFs", "Region",
];

/// The words in those lines that are neither flags nor figures.
#[rustfmt::skip]
const WORDS: &[&str] = &[
    "??", "ASPM", "Disabled", "Enabled", "Exit", "I/O", "IOMMU", "IRQ", "L0s", "L1", "Latency", "Link",
    "MaxPayload", "MaxReadReq", "Memory", "NUMA", "Number", "PhantFunc", "Port", "RCB", "Speed", "Speeds:",
    "Supported", "Target", "Total", "VFs:", "VGA", "Width", "Back2Back", "Speed:", "access", "at", "bus", "bytes",
    "denied", "devsel", "disabled", "downgraded", "enhanced", "fast", "features", "group", "ignored",
    "latency", "low-1M", "master", "medium", "node", "non-prefetchable", "not", "of", "ok", "overdriven",
    "palette", "ports", "prefetchable", "slow", "snoop", "stepping", "strange", "supported",
    "unassigned", "unknown", "unlimited", "user-definable", "virtual",
];

/// The settings that are written as `name=value`.
const SETTINGS: [&str; 6] =
    ["DEVSEL", "primary", "secondary", "subordinate", "sec-latency", "size"];

/// The capabilities that bear on a route. Of others, only the offset is kept.
const CAPABILITIES: [&str; 8] = [
    "Access Control Services",
    "Address Translation Service (ATS)",
    "Advanced Error Reporting",
    "Device Serial Number",
    "Express",
    "Physical Resizable BAR",
    "Power Management",
    "Single Root I/O Virtualization (SR-IOV)",
];

pub(super) fn cut(text: &str) -> String {
    rewrite(text, config_space::zero_serial_number)
}

pub(super) fn redact(text: &str, redactor: &mut Redactor) -> String {
    let mut out = String::new();
    for line in rewrite(text, config_space::zero_vendor_bytes).lines() {
        out += &match line.split_once(": ") {
            Some((key, serial)) if key.trim() == SERIAL => {
                format!("{key}: {}", redactor.serial(serial))
            }
            _ => line.into(),
        };
        out.push('\n');
    }
    out
}

fn rewrite(text: &str, blank: fn(&mut [u8])) -> String {
    let mut out = String::new();
    let mut config = Vec::new();
    let mut has_entry = false;
    for line in text.lines() {
        if let Some((offset, bytes)) = line.trim().split_once(": ")
            && offset.len() <= 3
            && hex::<usize>(offset) == Some(config.len())
        {
            let bytes = bytes.split(' ').filter_map(|byte| u8::from_str_radix(byte, 16).ok());
            config.extend(bytes.take(16));
            continue;
        }
        let kept = if parse::is_entry(line) {
            has_entry = true;
            Some(entry(line))
        } else if parse::is_command(line) {
            // A prompt names a user and a host.
            Some(if parse::is_filtered(line) { "lspci -s" } else { "lspci" }.into())
        } else if has_entry && line.trim().is_empty() && !out.ends_with("\n\n") {
            Some(String::new())
        } else {
            detail(line.trim()).filter(|_| has_entry).map(|detail| format!("\t{detail}"))
        };
        // Some pastes have a blank line between any two.
        if let Some(kept) = kept.filter(|kept| config.is_empty() || !kept.is_empty()) {
            out += &dump(std::mem::take(&mut config), blank);
            out += &(kept + "\n");
        }
    }
    out += &dump(config, blank);
    // What was whole must not look cut short for the lines that were dropped.
    if parse::with_cut_marked(&out) != out && parse::with_cut_marked(text) == text {
        out.push('\n');
    }
    out
}

fn dump(mut config: Vec<u8>, blank: fn(&mut [u8])) -> String {
    blank(&mut config);
    let mut out = String::new();
    for (row, bytes) in config.chunks(16).enumerate() {
        let bytes = join(bytes.iter().map(|byte| format!("{byte:02x}")), " ");
        out += &format!("{:02x}: {bytes}\n", row * 16);
    }
    out
}

/// A function's first line, or a line of a tree, up to where lspci ends it.
fn entry(line: &str) -> String {
    // pci.ids has names such as `SMBus Controller #1`, and a remark has a space after its mark.
    let has_numbered_name = line
        .match_indices(" #")
        .all(|(at, _)| line[at + 2..].starts_with(|c: char| c.is_ascii_digit()));
    let mut line = if has_numbered_name && !line.contains(" <") {
        line.trim_end()
    } else {
        without_remark(line)
    };
    let indentation = line.len() - line.trim_start().len();
    if let Some((address, rest)) = line.trim_start().split_once(' ')
        && address.starts_with(|c: char| c.is_ascii_hexdigit())
        && rest.starts_with(char::is_lowercase)
        && hex::<u16>(rest.split(':').next().unwrap_or_default()).is_none()
    {
        // No class's name starts so: it is a sentence about the device.
        return format!("{}{address} Unclassified device: Device", &line[..indentation]);
    }
    let after_revision = line.find(" (rev ").and_then(|at| Some(at + line[at..].find(')')? + 1));
    if let Some(end) = after_revision.or_else(|| parse::end_of_ids(line)) {
        line = &line[..end];
    }
    line.into()
}

fn is_own_word(word: &str) -> bool {
    let word = word.trim_matches([',', ';', '(', ')', '[', ']', '<', '>', '#']);
    let is_flag = word.strip_suffix(['+', '-']).is_some_and(|name| {
        name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/_".contains(&byte))
    });
    // A figure with its unit has one point at most, where an IP address has three.
    let is_figure = word.trim_start_matches('x').starts_with(|c: char| c.is_ascii_digit())
        && word.matches('.').count() < 2;
    let is_setting = word.split_once('=').is_some_and(|(name, _)| SETTINGS.contains(&name));
    is_flag || is_figure || is_setting || WORDS.contains(&word) || hex::<u64>(word).is_some()
}

fn own_words(text: &str) -> Option<String> {
    let words = join(text.split_whitespace().take_while(|word| is_own_word(word)), " ");
    (!words.is_empty()).then_some(words)
}

fn subsystem(text: &str) -> String {
    let mut words = text.split_whitespace().map(|word| word.trim_matches(['[', ']']));
    match words.rfind(|word| word.parse::<PciId>().is_ok()) {
        Some(ids) => format!("Subsystem: Device [{ids}]"),
        None => "Subsystem: Device".into(),
    }
}

fn capability(text: &str) -> Option<String> {
    if text.starts_with("<access denied>") {
        return Some("<access denied>".into());
    }
    let (place, name) = text.strip_prefix('[')?.split_once(']')?;
    if !place.bytes().all(|byte| byte.is_ascii_hexdigit() || b" v".contains(&byte)) {
        return None;
    }
    let name = name.trim();
    let known = match name.strip_prefix("Subsystem: ") {
        Some(ids) => subsystem(ids),
        None => {
            CAPABILITIES.into_iter().find(|known| name.starts_with(known)).unwrap_or("Other").into()
        }
    };
    Some(format!("[{place}] {known}"))
}

/// What is kept of a line below a function's first.
fn detail(line: &str) -> Option<String> {
    if line.starts_with("!!! Unknown header type 7f") {
        return Some("!!! Unknown header type 7f".into());
    }
    if line.starts_with("Memory at") || line.starts_with("I/O ports at") {
        return own_words(line);
    }
    if let Some(number) = parse::slot_number(line) {
        return Some(format!("Slot #{number},"));
    }
    let (key, value) = line.split_once(':')?;
    let value = value.trim();
    let stem =
        key.strip_prefix("Region ").filter(|index| index.len() == 1).map_or(key, |_| "Region");
    let value = match key {
        "Subsystem" => return Some(subsystem(value)),
        "Capabilities" => capability(value)?,
        "DeviceName" if value.to_ascii_lowercase().contains("slot") => without_remark(value).into(),
        "Physical Slot" | "[PN] Part number" | SERIAL => without_remark(value).into(),
        "Kernel driver in use" => value.split_whitespace().next()?.into(),
        _ if KEYS.contains(&stem) => own_words(value)?,
        _ => return None,
    };
    Some(format!("{key}: {value}"))
}

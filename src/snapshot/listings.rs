//! What a capture keeps of each listing, and what redaction then replaces.

use roxmltree::Node;

use super::redact::{Redactor, is_given};
use crate::collect::listings::Listing;
use crate::model::{ImportKind, Uuid, hex, join};
use crate::parse::config_space;
use crate::parse::listings::{bug_report, ibstat, lspci, numactl, rocm, xml};
use crate::source::Rule;
use crate::wire::later::Word;
use crate::wire::manifest::StoredListing;

/// How the lines below an lspci heading start, for those that identify no one.
const LSPCI_DETAILS: [&str; 22] = [
    "Subsystem:",
    "Control:",
    "Status:",
    "Flags:",
    "NUMA node:",
    "IOMMU group:",
    "Bus:",
    "Region ",
    "Memory at",
    "I/O ports at",
    "Kernel ",
    "Capabilities:",
    "Lnk",
    "DevCap",
    "DevCtl",
    "DevSta",
    "ACS",
    "ATS",
    "UESta",
    "CESta",
    "Initial VFs",
    "!!! Unknown header",
];

/// hwloc's `info` elements that are read. Others hold serials, addresses and asset tags.
const HWLOC_INFOS: [&str; 14] = [
    "HostName",
    "Architecture",
    "CPUVendor",
    "CPUFamilyNumber",
    "CPUModelNumber",
    "CPUModel",
    "PCIBusID",
    "GPUModel",
    "NVIDIAUUID",
    "AMDUUID",
    "XGMIHiveID",
    "CUDAGlobalMemorySize",
    "CUDAMultiProcessors",
    "RSMIVRAMSize",
];

fn lines(text: &str, keep: fn(&str) -> bool) -> String {
    text.lines().filter(|line| keep(line)).flat_map(|line| [line, "\n"]).collect()
}

fn rewrite(text: &str, keep: &mut dyn FnMut(Node<'_, '_>, &str, &str) -> Option<String>) -> String {
    let is_unread = |node: Node<'_, '_>| match node.tag_name().name() {
        "info" => !node.attribute("name").is_some_and(|name| {
            HWLOC_INFOS.contains(&name) || name.starts_with("Port") && name.ends_with("State")
        }),
        name => name == "userdata" || node.attribute("type") == Some("Misc"),
    };
    xml::rewrite(xml::root(text).map_or(text, |(_, root)| root), keep, is_unread)
}

pub(crate) fn cut(listing: &Listing) -> StoredListing {
    let text = &*listing.text;
    let text = match listing.kind {
        ImportKind::Lspci => cut_lspci(text, config_space::zero_serial_number),
        ImportKind::Hwloc | ImportKind::Nccl => {
            rewrite(text, &mut |_, _, value| Some(value.into()))
        }
        ImportKind::Rocm => stored_rocm(text, |_| {}),
        ImportKind::KernelLog => super::kernel_log::cut(text),
        ImportKind::Numactl => lines(text, numactl::is_line),
        ImportKind::Ibstat => lines(text, ibstat::is_line),
        // The parser of bug reports has chosen these.
        _ => text.into(),
    };
    StoredListing { kind: listing.kind.into(), text }
}

pub(super) fn redact(listing: StoredListing, redactor: &mut Redactor) -> StoredListing {
    let text = &listing.text;
    let text = match listing.kind {
        Word::Known(ImportKind::Lspci) => cut_lspci(text, config_space::zero_vendor_bytes),
        Word::Known(ImportKind::Hwloc | ImportKind::Nccl) => {
            rewrite(text, &mut |node, name, value| redact_attribute(node, name, value, redactor))
        }
        Word::Known(ImportKind::Rocm) => stored_rocm(text, |card| {
            let id = card.uuid.and_then(|uuid| hex(&uuid.to_string()["GPU-".len()..]));
            card.uuid = id.and_then(|id| Uuid::amd(redactor.id(id)));
        }),
        Word::Known(ImportKind::ReportFiles) => redact_files(text, redactor),
        _ => redactor.tokens(text),
    };
    StoredListing { text, ..listing }
}

fn cut_lspci(text: &str, blank: fn(&mut [u8])) -> String {
    let mut out = String::new();
    let mut config = Vec::new();
    for line in text.lines().chain([""]) {
        let detail = line.trim();
        if let Some((offset, bytes)) = detail.split_once(": ")
            && offset.len() <= 3
            && hex::<usize>(offset) == Some(config.len())
        {
            config.extend(
                bytes.split(' ').filter_map(|byte| u8::from_str_radix(byte, 16).ok()).take(16),
            );
            continue;
        }
        if !detail.is_empty() || line.is_empty() {
            blank(&mut config);
            for (row, bytes) in std::mem::take(&mut config).chunks(16).enumerate() {
                out += &format!(
                    "{:02x}: {}\n",
                    row * 16,
                    join(bytes.iter().map(|byte| format!("{byte:02x}")), " ")
                );
            }
        }
        if lspci::is_entry(line) {
            out.extend([line, "\n"]);
        } else if lspci::is_command(line) {
            // A prompt names a user and a host.
            out += if lspci::is_filtered(line) { "lspci -s\n" } else { "lspci\n" };
        } else if LSPCI_DETAILS.iter().any(|start| detail.starts_with(start)) {
            out.extend([
                "\t",
                detail.split(" Device Serial Number").next().unwrap_or(detail),
                "\n",
            ]);
        }
    }
    out
}

fn stored_rocm(text: &str, change: impl FnMut(&mut rocm::Card)) -> String {
    let mut record = rocm::parse_any(text).ok().flatten().unwrap_or_default();
    record.cards.values_mut().chain(&mut record.agents).for_each(change);
    rocm::STORED.to_owned() + &serde_json::to_string(&record).unwrap_or_default()
}

fn redact_attribute(
    node: Node<'_, '_>,
    name: &str,
    value: &str,
    redactor: &mut Redactor,
) -> Option<String> {
    let is_interface = node.attribute("type") == Some("OSDev")
        && matches!(node.attribute("osdev_type"), Some("2" | "16"))
        || node.has_tag_name("net") && node.attribute("port").is_none_or(|port| port == "0");
    Some(match (name, node.attribute("name")) {
        ("guid" | "host_hash" | "host" | "uuid", _) => return None,
        ("value", Some("HostName")) => "redacted".into(),
        ("value", Some("AMDUUID" | "XGMIHiveID")) => format!("{:x}", redactor.id(hex(value)?)),
        ("name", _) if is_interface && !is_given(value) => {
            format!("if{}", redactor.number(&format!("interface {value}")))
        }
        _ => redactor.tokens(value),
    })
}

/// Each quoted file is redacted as the allow-list says of the file itself.
fn redact_files(text: &str, redactor: &mut Redactor) -> String {
    let mut out = String::new();
    for (path, content) in bug_report::files(text) {
        let Some(rule) = Rule::of(path) else { continue };
        out += &format!(
            "*** {path}\n{}\n",
            String::from_utf8_lossy(&redactor.file(rule.redaction, content.into()))
        );
    }
    out
}

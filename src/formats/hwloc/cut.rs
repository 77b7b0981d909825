//! What a capture keeps of hwloc's XML.

use roxmltree::Node;

use crate::formats::xml;
use crate::model::{Lid, hex};
use crate::parse::dmi;
use crate::redact::Redactor;

/// The elements that are kept, each with the attributes that a redacted capture keeps.
#[rustfmt::skip]
const ELEMENTS: [(&str, &[&str]); 10] = [
    ("topology", &["version"]),
    ("object", &[
        "type", "os_index", "gp_index", "cpuset", "complete_cpuset", "online_cpuset",
        "allowed_cpuset", "nodeset", "complete_nodeset", "allowed_nodeset", "local_memory",
        "cache_size", "cache_linesize", "cache_associativity", "cache_type", "depth", "kind",
        "subkind", "bridge_type", "bridge_pci", "pci_busid", "pci_type", "pci_link_speed",
        "osdev_type", "name",
    ]),
    ("cpukind", &["cpuset"]),
    ("info", &["name", "value"]),
    ("distances", &["nbobjs", "relative_depth", "latency_base"]),
    ("latency", &["value"]),
    ("distances2", &["type", "nbobjs", "kind", "indexing", "name"]),
    ("distances2hetero", &["nbobjs", "kind", "name"]),
    ("indexes", &["length"]),
    ("u64values", &["length"]),
];

/// hwloc's `info` elements that are read. Others hold serials, addresses and asset tags.
#[rustfmt::skip]
const INFOS: [&str; 26] = [
    "HostName", "Architecture", "CPUVendor", "CPUFamilyNumber", "CPUModelNumber", "CPUModel",
    "PCIBusID", "GPUModel", "NVIDIAUUID", "AMDUUID", "XGMIHiveID", "CUDAGlobalMemorySize",
    "CUDAMultiProcessors", "RSMIVRAMSize", "CoreType", "CPUPart", "LinuxCapacity", "DMISysVendor",
    "DMIProductName", "DMIBoardVendor", "DMIBoardName", "DMIBIOSVersion", "PCISlot", "NVIDIASerial",
    "AMDSerial", "NodeGUID",
];

/// The matrices that hwloc itself makes. A program can add others, under any name.
const MATRICES: [&str; 4] = ["NUMALatency", "NVLinkBandwidth", "XGMIBandwidth", "XGMIHops"];

fn attributes_of(node: Node<'_, '_>) -> Option<&'static [&'static str]> {
    ELEMENTS.iter().find(|(name, _)| node.has_tag_name(*name)).map(|(_, attributes)| *attributes)
}

/// What `name` states of a port: `State` for `Port1State`, and `GID` for `Port1GID3`.
fn port_fact(name: &str) -> Option<&str> {
    let fact = name.strip_prefix("Port")?.trim_matches(|c: char| c.is_ascii_digit());
    ["State", "LID", "GID"].contains(&fact).then_some(fact)
}

fn is_dropped(node: Node<'_, '_>) -> bool {
    let name = node.attribute("name");
    match node.tag_name().name() {
        "info" => !name.is_some_and(|name| INFOS.contains(&name) || port_fact(name).is_some()),
        "distances2" | "distances2hetero" => name.is_some_and(|name| !MATRICES.contains(&name)),
        _ => attributes_of(node).is_none() || node.attribute("type") == Some("Misc"),
    }
}

pub(super) fn cut(text: &str) -> String {
    xml::rewrite(text, &mut |_, _, value| Some(value.into()), is_dropped)
}

pub(super) fn redact(text: &str, redactor: &mut Redactor) -> String {
    let mut keep = |node: Node<'_, '_>, name: &str, value: &str| {
        if !attributes_of(node)?.contains(&name) {
            return None;
        }
        Some(match (node.tag_name().name(), name) {
            ("info", "value") => info_value(node.attribute("name")?, value, redactor)?,
            ("object", "name") => device_name(node, value, redactor)?,
            _ => redactor.tokens(value),
        })
    };
    xml::rewrite(text, &mut keep, is_dropped)
}

fn info_value(name: &str, value: &str, redactor: &mut Redactor) -> Option<String> {
    Some(match name {
        "HostName" => "redacted".into(),
        "AMDUUID" | "XGMIHiveID" => format!("{:x}", redactor.id(hex(value)?)),
        "NVIDIAUUID" => redactor.serial(value),
        "NVIDIASerial" | "AMDSerial" => redactor.serial(&dmi::stated(value).unwrap_or_default()),
        "NodeGUID" => redactor.node_guid(value),
        _ if port_fact(name) == Some("GID") => redactor.gid(value.parse().ok()?).to_string(),
        _ if port_fact(name) == Some("LID") => Lid::assigned(value).ok().map(|_| value.into())?,
        _ => redactor.tokens(value),
    })
}

/// Only the names of the operating system's devices are read.
fn device_name(object: Node<'_, '_>, name: &str, redactor: &mut Redactor) -> Option<String> {
    #[rustfmt::skip]
    const STEMS: [&str; 14] = [
        "card", "renderD", "controlD", "cuda", "nvml", "rsmi", "opencl", "ze", "nvme", "pmem", "dax",
        "dma", "mem", "ve",
    ];
    if object.attribute("type") != Some("OSDev") {
        return None;
    }
    let (stem, rest) = name.split_at(name.find(|c: char| c.is_ascii_digit()).unwrap_or(name.len()));
    let is_numbered = rest
        .replace("chan", "")
        .bytes()
        .all(|byte| byte.is_ascii_digit() || b".cdn".contains(&byte));
    let is_disk = name.len() <= 4 && ["sd", "vd", "sr"].iter().any(|start| name.starts_with(start));
    if STEMS.contains(&stem) && is_numbered || is_disk {
        return Some(name.into());
    }
    // The type is a number up to version 2, and then a mask.
    let kind: u32 = object.attribute("osdev_type").and_then(|kind| kind.parse().ok()).unwrap_or(0);
    Some(if kind == 3 || kind & 32 != 0 {
        redactor.rdma_device(name)
    } else {
        redactor.interface(name)
    })
}

//! `nvidia-smi -q -x`. It holds what `-q` does, so it is turned into that text and read as such.

use roxmltree::Node;

use super::cut::Keep;
use super::parse::{Output, whole_query};
use crate::formats::xml;
use crate::model::ParseError;
use crate::redact::Redactor;

pub(super) const ROOT: &str = "nvidia_smi_log";

/// The elements that hold others, with the text form's heading for each.
#[rustfmt::skip]
const SECTIONS: [(&str, &str); 23] = [
    ("gpu", "GPU"), ("mig_mode", "MIG Mode"), ("pci", "PCI"), ("pcie_gen", "PCIe Generation"),
    ("link_widths", "Link Width"), ("fb_memory_usage", "FB Memory Usage"),
    ("clocks_event_reasons", "Clocks Event Reasons"),
    ("clocks_throttle_reasons", "Clocks Event Reasons"), ("volatile", "Volatile"),
    ("double_bit", "Double Bit"), ("retired_pages", "Retired Pages"),
    ("remapped_rows", "Remapped Rows"), ("power_readings", "Power Readings"),
    ("gpu_power_readings", "Power Readings"), ("clocks", "Clocks"), ("max_clocks", "Max Clocks"),
    ("applications_clocks", "Applications Clocks"), ("supported_clocks", "Supported Clocks"),
    ("default_applications_clocks", "Default Applications Clocks"), ("fabric", "Fabric"),
    ("health", "Health"), ("ecc_mode", "ECC Mode"), ("utilization", "Utilization"),
];

/// The elements that hold a value, with the text form's key for each.
#[rustfmt::skip]
const KEYS: [(&str, &str); 84] = [
    ("product_name", "Product Name"), ("uuid", "GPU UUID"), ("minor_number", "Minor Number"),
    ("vbios_version", "VBIOS Version"), ("performance_state", "Performance State"),
    ("gpu_recovery_action", "GPU Recovery Action"), ("reset_required", "Reset Required"),
    ("drain_and_reset_recommended", "Drain and Reset Recommended"), ("current_mig", "Current"),
    ("max_link_gen", "Max"), ("current_link_gen", "Current"), ("max_link_width", "Max"),
    ("current_link_width", "Current"), ("total", "Total"), ("gpu_idle", "Idle"),
    ("applications_clocks_setting", "Applications Clocks Setting"), ("sw_power_cap", "SW Power Cap"),
    ("hw_slowdown", "HW Slowdown"), ("hw_thermal_slowdown", "HW Thermal Slowdown"),
    ("hw_power_brake_slowdown", "HW Power Brake Slowdown"), ("sync_boost", "Sync Boost"),
    ("sw_thermal_slowdown", "SW Thermal Slowdown"),
    ("display_clocks_setting", "Display Clock Setting"),
    ("sram_uncorrectable", "SRAM Uncorrectable"), ("sram_uncorrectable_parity", "SRAM Uncorrectable"),
    ("sram_uncorrectable_secded", "SRAM Uncorrectable"), ("dram_uncorrectable", "DRAM Uncorrectable"),
    ("sram_threshold_exceeded", "SRAM Threshold Exceeded"),
    ("channel_repair_pending", "Channel Repair Pending"), ("tpc_repair_pending", "TPC Repair Pending"),
    ("unrepairable_memory", "Unrepairable Memory"), ("retired_count", "Double Bit ECC"),
    ("pending_retirement", "Pending"), ("remapped_row_unc", "Uncorrectable Error"),
    ("remapped_row_pending", "Pending"), ("remapped_row_failure", "Remapping Failure Occurred"),
    ("gpu_temp", "GPU Current Temp"), ("power_draw", "Power Draw"),
    ("average_power_draw", "Power Draw"), ("instant_power_draw", "Power Draw"),
    ("power_limit", "Power Limit"), ("current_power_limit", "Power Limit"),
    ("enforced_power_limit", "Power Limit"), ("graphics_clock", "Graphics"), ("mem_clock", "Memory"),
    ("supported_graphics_clock", "Graphics"), ("value", "Memory"), ("state", "State"),
    ("status", "Status"), ("summary", "Summary"), ("pid", "Process ID"), ("process_name", "Name"),
    ("used_memory", "Used GPU Memory"), ("pci_device_id", "Device Id"), ("processes", "Processes"),
    ("current_ecc", "Current"), ("gpu_util", "Gpu"), ("mig_devices", "MIG Device"),
    ("bandwidth", "Bandwidth"), ("route_recovery_in_progress", "Route Recovery in progress"),
    ("route_unhealthy", "Route Unhealthy"), ("access_timeout_recovery", "Access Timeout Recovery"),
    ("incorrect_configuration", "Incorrect Configuration"), ("used", "Used"), ("reserved", "Reserved"),
    ("memory_util", "Memory"), ("fan_speed", "Fan Speed"), ("compute_mode", "Compute Mode"),
    ("min_power_limit", "Min Power Limit"), ("max_power_limit", "Max Power Limit"),
    ("default_power_limit", "Default Power Limit"), ("serial", "Serial Number"),
    ("board_part_number", "Board Part Number"), ("module_id", "Module Id"),
    ("gpu_module_id", "Module Id"), ("chassis_serial_number", "Chassis Serial Number"),
    ("slot_number", "Slot Number"), ("tray_index", "Tray Index"), ("host_id", "Host ID"),
    ("cliqueId", "CliqueId"), ("clusterUuid", "ClusterUUID"), ("sram_correctable", "SRAM Correctable"),
    ("dram_correctable", "DRAM Correctable"), ("gpu_part_number", "GPU Part Number"),
];

/// The elements whose children belong to the heading above them.
const GROUPS: [&str; 4] = [
    "multiple_single_bit_retirement",
    "double_bit_retirement",
    "supported_mem_clock",
    "process_info",
];

fn lookup(table: &[(&str, &'static str)], name: &str) -> Option<&'static str> {
    table.iter().find(|(element, _)| *element == name).map(|(_, text)| *text)
}

fn value(node: Node<'_, '_>) -> String {
    node.text().unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" ")
}

pub(crate) fn parse(text: &str) -> Result<Vec<Output>, ParseError> {
    let document = xml::parse(text)?;
    let log = document.root_element();
    let mut lines = vec!["NVSMI LOG".to_owned()];
    for (element, key) in [
        ("timestamp", "Timestamp"),
        ("driver_version", "Driver Version"),
        ("attached_gpus", "Attached GPUs"),
    ] {
        lines.extend(xml::children(log, element).map(|node| format!("{key} : {}", value(node))));
    }
    for gpu in xml::children(log, "gpu") {
        let stated = || gpu.descendants().find(|node| node.has_tag_name("pci_bus_id"))?.text();
        let Some(address) = gpu
            .attribute("id")
            .or_else(stated)
            .and_then(|id| id.trim().parse::<crate::PciAddress>().ok())
        else {
            continue;
        };
        lines.push(format!("GPU {address}"));
        add_lines(&mut lines, gpu);
    }
    lines.push("End".into());
    let lines: Vec<&str> = lines.iter().map(|line| line.trim()).collect();
    Ok(Vec::from_iter(whole_query(&lines)?))
}

fn short_name<'a>(node: Node<'a, '_>) -> &'a str {
    let name = node.tag_name().name();
    name.trim_start_matches("clocks_event_reason_").trim_start_matches("clocks_throttle_reason_")
}

fn add_lines(lines: &mut Vec<String>, parent: Node<'_, '_>) {
    for node in parent.children().filter(Node::is_element) {
        let name = short_name(node);
        if !node.children().any(|child| child.is_element()) {
            let value = match name {
                "pci_device_id" => format!("0x{}", value(node)),
                "processes" if value(node).is_empty() => "None".into(),
                _ => value(node),
            };
            lines.extend(lookup(&KEYS, name).map(|key| format!("{key} : {value}")));
        } else if GROUPS.contains(&name) {
            add_lines(lines, node);
        } else if name == "mig_devices" {
            // A MIG device repeats the GPU's own elements, for its own share.
            lines.extend(xml::children(node, "mig_device").map(|_| "MIG Device".to_owned()));
        } else {
            let heading = match name {
                "processes" => "Processes",
                "single_bit" => "Single Bit",
                _ => lookup(&SECTIONS, name).unwrap_or("Other"),
            };
            lines.push(heading.into());
            add_lines(lines, node);
        }
    }
}

/// The elements that a redacted capture keeps, beside those that are read.
#[rustfmt::skip]
const HARMLESS: &[&str] = &[
    "timestamp", "driver_version", "cuda_version", "attached_gpus", "product_brand",
    "product_architecture", "persistence_mode", "pending_mig", "mig_device", "index",
    "gpu_instance_id", "compute_instance_id", "platformInfo", "gpu_virtualization_mode",
    "virtualization_mode", "gpu_reset_status", "gsp_firmware_version", "pci_bus_id",
    "pci_sub_system_id", "pci_gpu_link_info", "max_device_link_gen", "max_host_link_gen",
    "replay_counter", "free", "bar1_memory_usage", "pending_ecc",
    "ecc_errors", "aggregate", "single_bit", "remapped_row_corr", "temperature", "memory_temp",
    "sm_clock",
];

const IDENTITIES: [&str; 6] =
    ["uuid", "serial", "pdi", "chassis_serial_number", "gpu_fabric_guid", "clusterUuid"];

/// `text` without its comments, and with only as much as `keep` asks for.
pub(crate) fn cut(text: &str, keep: &mut Keep<'_>) -> String {
    let mut out = String::new();
    if let Ok(document) = xml::parse(text) {
        write(&mut out, document.root_element(), keep);
    }
    out
}

fn write(out: &mut String, node: Node<'_, '_>, keep: &mut Keep<'_>) {
    let name = node.tag_name().name();
    *out += &match xml::attribute::<crate::PciAddress>(node, "id") {
        Some(address) => format!("<{name} id=\"{address}\">"),
        None => format!("<{name}>"),
    };
    if node.first_element_child().is_none() {
        let value = match name {
            "process_name" => keep.process(&value(node)),
            _ if IDENTITIES.contains(&name) => keep.identity(Redactor::serial, &value(node)),
            _ => value(node),
        };
        *out += &value.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    }
    for child in node.children().filter(Node::is_element) {
        let name = short_name(child);
        let is_known = lookup(&SECTIONS, name).or(lookup(&KEYS, name)).is_some()
            || [&GROUPS[..], HARMLESS, &IDENTITIES].iter().any(|names| names.contains(&name));
        let is_kept = match name {
            "processes" => keep.processes,
            "accounted_processes" => false,
            _ => is_known || !keep.is_redacting() && !node.has_tag_name("process_info"),
        };
        if is_kept {
            write(out, child, keep);
        }
    }
    *out += &format!("</{name}>\n");
}

//! `nvidia-smi -q -x`. It holds what `-q` does, so it is turned into that text and read as such.

use roxmltree::Node;

use super::xml;
use crate::model::ParseError;
use crate::parse::smi::{self, Output};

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
const KEYS: [(&str, &str); 58] = [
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
    Ok(Vec::from_iter(smi::whole_query(&lines)?))
}

fn add_lines(lines: &mut Vec<String>, parent: Node<'_, '_>) {
    for node in parent.children().filter(Node::is_element) {
        let name = node.tag_name().name();
        let name = name
            .trim_start_matches("clocks_event_reason_")
            .trim_start_matches("clocks_throttle_reason_");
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

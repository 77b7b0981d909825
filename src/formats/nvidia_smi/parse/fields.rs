//! The words of `nvidia-smi -q`, in drivers 340 to 610. They tell its lines from those around them.

#[rustfmt::skip]
const HEADINGS: &[&str] = &[
    "Aggregate", "Aggregate Uncorrectable SRAM Sources", "Applications Clocks", "BAR1 Memory",
    "BAR1 Memory Usage", "Bank Remap Availability Histogram", "Bridge Chip", "Capabilities",
    "Clock Policy", "Clocks", "Clocks Event Reasons", "Clocks Event Reasons Counters",
    "Clocks Throttle Reasons", "Compute Processes", "Conf Compute Protected Memory Usage",
    "DRAM Encryption Mode", "Default Applications Clocks", "Deferred Clocks", "Device Attributes",
    "Double Bit", "Driver Model", "ECC Errors", "ECC Mode", "Ecc Mode", "Encoder Stats",
    "FB Memory Usage", "FBC Stats", "Fabric", "GPU Fabric", "GPU Link Info",
    "GPU Memory Power Readings", "GPU Operation Mode", "GPU Power Readings", "GPU Reset Status",
    "GPU Virtualization Mode", "Health", "IBMNPU", "Inforom BBX Object Flush", "Inforom Version",
    "Link Width", "MIG Device", "MIG Mode", "Max Clocks", "Max Customer Boost Clocks",
    "Memory Clock Samples", "Module Power Readings", "PCI", "PCIe Generation", "Platform Info",
    "Power Readings", "Power Samples", "Processes", "Remapped Rows", "Retired Pages",
    "SM Clock Samples", "Shared", "Single Bit", "Supported Clocks", "Temperature", "Utilization",
    "Volatile", "Voltage", "Workload Power Profiles",
];

/// The keys whose values identify a board, a rack or a cluster.
#[rustfmt::skip]
const IDENTITIES: &[&str] = &[
    "Chassis Serial Number", "ClusterUUID", "GPU Fabric GUID", "GPU PDI", "GPU UUID",
    "RACK Serial Number", "Serial Number",
];

#[rustfmt::skip]
const KEYS: &[&str] = &[
    "Access Timeout Recovery", "Accounting Mode", "Accounting Mode Buffer Size", "Active Sessions",
    "Addressing Mode", "Applications Clocks Setting", "Atomic Caps Inbound", "Atomic Caps Outbound",
    "Attached GPUs", "Auto Boost", "Auto Boost Default", "Average FPS", "Average Latency",
    "Average Power Draw", "Avg", "Bandwidth", "Base Classcode", "Board ID", "Board Part Number",
    "Bus", "Bus Id", "CBU", "CUDA UMD Version", "CUDA Version", "Channel Repair Pending",
    "Chassis Physical Slot Number", "CliqueId", "Compute Instance ID", "Compute Mode",
    "Compute Slot Index", "Compute instance ID", "Correctable Error", "Current",
    "Current Power Limit", "DRAM Correctable", "DRAM Uncorrectable", "Decoder",
    "Default Power Limit", "Device", "Device Current", "Device Id", "Device Max", "Device Memory",
    "Display Active", "Display Attached", "Display Clock Setting", "Display Mode", "Domain",
    "Double Bit ECC", "Drain and Reset Recommended", "Driver Version", "Duration", "ECC Object",
    "EDPp Multiplier", "EGM", "Encoder", "Enforced Power Limit", "Enforced Profiles",
    "FRU Part Number", "Fan Speed", "Firmware", "Free", "GPU", "GPU C2C Mode", "GPU Current Temp",
    "GPU Instance ID", "GPU Max Operating T.Limit Temp", "GPU Max Operating Temp",
    "GPU Part Number", "GPU Recovery Action", "GPU Shutdown T.Limit Temp", "GPU Shutdown Temp",
    "GPU Slowdown T.Limit Temp", "GPU Slowdown Temp", "GPU T.Limit Temp", "GPU Target Temperature",
    "GPU instance ID", "GSP Firmware Version", "Gpu", "Graphics", "HW Power Brake Slowdown",
    "HW Power Braking", "HW Slowdown", "HW Thermal Slowdown", "High", "Host ID", "Host Max",
    "Host VGPU Mode", "Idle", "Image Version", "Incorrect Configuration", "Index",
    "Instantaneous Power Draw", "JPEG", "KMD Version", "L1 Cache", "L2 Cache", "Latest Duration",
    "Latest Timestamp", "Low", "Max", "Max Power Limit", "Memory", "Memory Current Temp",
    "Memory Max Operating T.Limit Temp", "Memory Max Operating Temp", "Min", "Min Power Limit",
    "Minor Number", "Module ID", "Module Id", "MultiGPU Board", "Name", "Node Index", "None",
    "Number of Samples", "OEM Object", "OFA", "Partial", "Partition Assigned", "Peer Type",
    "Pending", "Pending Page Blacklist", "Performance State", "Persistence Mode", "Power Draw",
    "Power Limit", "Power Management", "Power Management Object", "Power Smoothing", "Process ID",
    "Product Architecture", "Product Brand", "Product Name", "Register File",
    "Relaxed Ordering Mode", "Remapping Failure Occurred", "Replay Number Rollovers",
    "Replays Since Reset", "Requested Power Limit", "Requested Profiles", "Reserved",
    "Reset Required", "Route Recovery in progress", "Route Unhealthy", "Rx Throughput", "SM",
    "SRAM Correctable", "SRAM L2", "SRAM Microcontroller", "SRAM Other", "SRAM PCIE", "SRAM SM",
    "SRAM Threshold Exceeded", "SRAM Uncorrectable", "SRAM Uncorrectable Parity",
    "SRAM Uncorrectable SEC-DED", "SW Power Cap", "SW Power Capping", "SW Thermal Slowdown",
    "Single Bit ECC", "Slot Number", "Sparse Operation Mode", "State", "Status", "Sub Classcode",
    "Sub System Id", "Summary", "Sync Boost", "TPC Repair Pending", "Texture Memory",
    "Texture Shared", "Timestamp", "Total", "Tray Index", "Tx Throughput", "Type",
    "Uncorrectable Error", "Unknown", "Unrepairable Memory", "Used", "Used GPU Memory",
    "VBIOS Version", "Video", "Virtualization Mode", "vGPU Heterogeneous Mode",
];

/// Values that are whole as they stand.
#[rustfmt::skip]
const WORDS: &[&str] = &[
    "Active", "Completed", "Default", "Disabled", "Enabled", "False", "Healthy", "In Progress", "N/A",
    "No", "None", "Not Active", "Not Started", "Not Supported", "Success", "True", "Unhealthy",
    "Unknown Error", "Yes", "disabled", "enabled", "Degraded", "ERR!", "GPU is lost",
];

const UNITS: &[&str] =
    &[" %", " C", " KB/s", " MHz", " MiB", " W", " bank(s)", " mV", " sec", " us", "x"];

fn find(table: &[&'static str], name: &str) -> Option<&'static str> {
    table.iter().copied().find(|known| *known == name)
}

pub(crate) fn heading(name: &str) -> Option<&'static str> {
    find(HEADINGS, name)
}

/// A section that has nothing to say is printed as a key, with `N/A` or `None`.
pub(crate) fn key(name: &str) -> Option<&'static str> {
    find(KEYS, name).or_else(|| find(IDENTITIES, name)).or_else(|| heading(name))
}

pub(crate) fn is_identity(key: &str) -> bool {
    IDENTITIES.contains(&key)
}

/// `value` without the words that someone added after a figure, or in brackets after a stock word.
pub(crate) fn without_addition(value: &str) -> &str {
    if is_plain(value) {
        return value;
    }
    let mut ends: Vec<usize> = value.match_indices(' ').map(|(end, _)| end).take(2).collect();
    ends.reverse();
    for end in ends {
        let (start, rest) = value.split_at(end);
        let is_figure = start.starts_with(|c: char| c.is_ascii_digit());
        if is_plain(start) && (is_figure || rest.trim_start().starts_with('(')) {
            return start;
        }
    }
    value
}

/// Whether a heading or a key starts so.
pub(crate) fn begins_a_name(start: &str) -> bool {
    !start.is_empty()
        && [HEADINGS, KEYS, IDENTITIES]
            .iter()
            .copied()
            .flatten()
            .any(|name| name.starts_with(start))
}

/// Whether `value` is a number, a measure or one of nvidia-smi's stock words.
pub(crate) fn is_plain(value: &str) -> bool {
    WORDS.contains(&value) || is_measure(value) || value.parse::<u64>().is_ok()
}

fn is_measure(value: &str) -> bool {
    UNITS
        .iter()
        .any(|unit| value.strip_suffix(unit).is_some_and(|rest| rest.parse::<f64>().is_ok()))
}

/// Whether `value` cannot be the start of a longer one. It matters on a line that has no end.
pub(crate) fn is_whole(key: &str, value: &str) -> bool {
    match key {
        "GPU Recovery Action" => value == "None" || value == "N/A",
        "GPU UUID" | "ClusterUUID" => value.trim_start_matches("GPU-").len() == 36,
        "Device Id" => value.len() == "0x233010DE".len(),
        _ => value == "0" || value == "0x0" || WORDS.contains(&value) || is_measure(value),
    }
}

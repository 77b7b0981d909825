//! The allow-list: the only files that are ever opened, by name, after links are resolved.
//!
//! Some files in sysfs act when read: `psp_vbflash` flashes firmware, `xgmi_error` clears a
//! counter, and `rom`, `resourceN` and `vpd` go to the device. Check the kernel's handler before
//! adding a name. The one exception, for files outside the kernel's trees, is in `named`.

use super::sos::is_sos_output;
use crate::model::limits;

pub(crate) const MANIFEST: &str = "gputopo-manifest.json";

/// An entry of the list. Nothing can be added without deciding both.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Rule {
    pub(super) access: Access,
    pub redaction: Redaction,
}

/// What a redacted capture takes out of a file. The `Always` ones apply to every capture.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Redaction {
    /// GUIDs, and interface names that hold an address. Most files have neither.
    Tokens,
    /// Nothing: it holds only readings.
    Binary,
    /// All of it.
    Whole,
    /// A serial number, for its stand-in.
    Serial,
    /// A GUID, for its stand-in.
    Guid,
    /// As for `Tokens`, and the serial numbers that NVIDIA's driver logs.
    KernelLog,
    ProcessName,
    /// The address, for another of the same kind.
    Gid,
    InterfaceName,
    /// All of it, replaced by the number that stands for the same id in KFD.
    HexId,
    /// The values of `unique_id` and `hive_id`.
    KfdIds,
    /// An open kernel module names the account and host that built it.
    BuildHost,
    /// The `Serial` line, which Arm boards have.
    SerialLine,
    /// The lines that are not known to be harmless, and the UUID.
    KnownKeys,
    /// Config space's Device Serial Number; when redacting, its vendor-specific bytes too.
    AlwaysSerialNumber,
    /// All but the cpuset and the capabilities.
    AlwaysAllButLimits,
    AlwaysAllButArchitecture,
}

/// How a file is read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    /// Text from the kernel's memory.
    Text,
    /// Text that comes from the device, or from behind its driver's lock, and so can block.
    DeviceText,
    /// The same, where trailing NULs are data rather than padding.
    DeviceBinary,
    /// Only the start is read: the kernel does work for each CPU that it prints.
    Head,
    /// A manifest, or a command's saved output.
    Document,
}

impl Rule {
    /// The rule for the file at `path`, if it may be read.
    pub fn of(path: &str) -> Option<Self> {
        use Access::*;
        use Redaction::*;

        let (dir, name) = super::split_last(path);
        let (access, redaction) = match name {
            // PCI.
            "class"
            | "vendor"
            | "device"
            | "revision"
            | "subsystem_vendor"
            | "subsystem_device"
            | "uevent"
            | "irq"
            | "resource"
            | "numa_node"
            | "local_cpulist"
            | "local_cpus"
            | "runtime_status"
            | "removable"
            | "sriov_totalvfs"
            | "aer_dev_correctable"
            | "aer_dev_nonfatal"
            | "aer_dev_fatal" => (Text, Tokens),
            "current_link_speed" | "current_link_width" | "max_link_speed" | "max_link_width" => {
                (DeviceText, Tokens)
            }
            // It takes the device's lock.
            "sriov_numvfs" => (DeviceText, Tokens),
            "config" => (DeviceBinary, AlwaysSerialNumber),

            // CPUs and memory.
            "online"
            | "cpulist"
            | "cpumap"
            | "distance"
            | "meminfo"
            | "core_id"
            | "physical_package_id"
            | "thread_siblings"
            | "thread_siblings_list"
            | "core_siblings"
            | "core_siblings_list" => (Text, Tokens),
            "level" | "size" | "type" | "shared_cpu_list" | "shared_cpu_map"
                if dir.contains("/cache/index") =>
            {
                (Text, Tokens)
            }
            "cpus" if super::file_name(dir).starts_with("cpu_") => (Text, Tokens),
            // The kernel saves the register at boot. It names a design, not a chip.
            "cpu_capacity" | "midr_el1" => (Text, Tokens),
            "cpuinfo" => (Head, SerialLine),

            // KFD and amdgpu.
            "generation_id"
            | "gpu_id"
            | "gpuid"
            | "noretry"
            | "product_name"
            | "vbios_version"
            | "mem_info_vram_used"
            | "mem_info_gtt_used"
            | "mem_info_vram_total"
            | "mem_info_vis_vram_total"
            | "mem_info_gtt_total" => (Text, Tokens),
            // The driver prints a number that it saved when it loaded the firmware.
            _ if name.ends_with("_fw_version") && super::file_name(dir) == "fw_version" => {
                (Text, Tokens)
            }
            "properties" => (Text, KfdIds),
            "unique_id" => (Text, HexId),
            // The driver read the board's EEPROM when it loaded.
            "product_number" | "xgmi_physical_id" => (Text, Tokens),
            "ppod_id" | "vpod_id" if super::file_name(dir) == "ualink" => (Text, Tokens),
            "serial_number" => (Text, Serial),
            "board_info"
            | "current_compute_partition"
            | "current_memory_partition"
            | "gpu_busy_percent"
            | "pp_dpm_sclk"
            | "pp_dpm_mclk"
            | "power_dpm_force_performance_level"
            | "freq1_input"
            | "freq2_input"
            | "temp1_input"
            | "temp2_input"
            | "mem_busy_percent"
            | "cu_occupancy"
            | "fan1_input"
            | "pwm1"
            | "power1_cap_min"
            | "power1_cap_max"
            | "power1_cap_default"
            | "power1_average"
            | "power1_input"
            | "power1_cap" => (DeviceText, Tokens),
            "gpu_metrics" | "gpu_metrics.second" => (DeviceBinary, Binary),

            // NVIDIA's procfs.
            "information" => (DeviceText, KnownKeys),
            "numa_status" => (DeviceText, Tokens),
            "version" => (Text, BuildHost),
            "params" if super::file_name(dir) == "nvidia" => (Text, Tokens),

            // RDMA.
            "ibdev" | "board_id" | "fw_ver" => (Text, Tokens),
            "state" | "phys_state" | "rate" | "link_layer" => (DeviceText, Tokens),

            "node_guid" => (Text, Guid),
            "lid" => (DeviceText, Tokens),
            "mtu" | "operstate" => (Text, Tokens),
            // These come from the kernel's cache, but under the table's lock.
            _ if is_number(name) && super::file_name(dir) == "gids" => (DeviceText, Gid),
            _ if is_number(name) && dir.ends_with("gid_attrs/types") => (DeviceText, Tokens),
            _ if is_number(name) && dir.ends_with("gid_attrs/ndevs") => (DeviceText, InterfaceName),

            // The machine's model. `product_name` is above.
            "sys_vendor" | "board_vendor" | "board_name" | "bios_version" => (Text, Tokens),
            "model" if dir.ends_with("devicetree/base") => (Text, Tokens),

            // Slots. The other files in a slot's folder go to its controller.
            "address" if dir.contains("/pci/slots/") => (Text, Tokens),
            "raw" if dir.contains("/dmi/entries/9-") => (DeviceBinary, Binary),
            // It can run a method of ACPI.
            "label" => (DeviceText, Tokens),

            // The host and its processes.
            "arch" => (Text, Tokens),
            "hostname" | "boot_id" => (Text, Whole),
            "hwloc-nofile-info" => (Text, AlwaysAllButArchitecture),
            "status" => (Text, AlwaysAllButLimits),
            // A capture keeps none of these, but only its notes of what they showed.
            "mountinfo" | "limits" | "cgroup" | "uid_map" if is_of_reader(dir) => (Text, Whole),
            "cpu.max" | "cpu.cfs_quota_us" | "cpu.cfs_period_us" => (Text, Whole),
            "osrelease" | "numa_balancing" => (Text, Whole),
            "notes" if super::file_name(dir) == "gputopo-process" => (Text, Tokens),
            "comm" => (Text, ProcessName),
            "type" if dir.contains("iommu_group") => (Text, Tokens),
            "gpu_vram_bad_pages" => (DeviceText, Tokens),
            // These query the device, so a live machine's are read only on request.
            _ if super::file_name(dir) == "ras" && is_ras_block(name) => (DeviceText, Tokens),
            _ if PORT_COUNTERS.contains(&name) => (DeviceText, Tokens),
            // A capture keeps only what is known of NCCL's files, under these names.
            "nccl.conf" | "rccl.conf" if super::file_name(dir) == "etc" => (Text, Tokens),
            "environment.conf" | "named.conf" | "user.conf" | "topology.xml"
                if super::file_name(dir) == "gputopo-nccl" =>
            {
                (Text, Tokens)
            }
            // A snapshot's copy. The device itself is read by `kmsg`.
            "kmsg" if super::file_name(dir) == "dev" => (Document, KernelLog),
            MANIFEST => (Document, Tokens),
            // A capture keeps these as listings, and never as files.
            _ if is_sos_output(dir, name) => (Document, Whole),
            _ if is_number(name) && super::file_name(dir) == "fdinfo" => (Text, Tokens),
            _ if name.strip_prefix("vram_").is_some_and(is_number) => (Text, Tokens),
            _ => return None,
        };
        Some(Self { access, redaction })
    }
}

impl Access {
    pub fn of(path: &str) -> Option<Self> {
        Some(Rule::of(path)?.access)
    }

    pub fn may_block(self) -> bool {
        matches!(self, Self::DeviceText | Self::DeviceBinary)
    }

    /// How many bytes to ask for: one past the limit, to tell a file that passes it.
    pub fn read_size(self) -> usize {
        match self {
            Self::Head => 16 << 10,
            Self::Document => limits::TEXT_SIZE.max as usize + 1,
            _ => limits::FILE_SIZE.max as usize + 1,
        }
    }

    /// What is kept of `bytes`: nothing if they pass the limit, and none of GNU tar's padding.
    pub fn trim(self, bytes: &[u8]) -> Option<&[u8]> {
        let bytes = &bytes[..bytes.len().min(self.read_size())];
        match self {
            Self::Head => Some(unpadded(bytes)),
            _ if bytes.len() == self.read_size() => None,
            Self::DeviceBinary => Some(bytes),
            _ => Some(unpadded(bytes)),
        }
    }
}

fn unpadded(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.iter().rposition(|byte| *byte != 0).map_or(0, |last| last + 1)]
}

/// The error counters of an RDMA port. Those of congestion are left out.
pub(crate) const PORT_COUNTERS: [&str; 6] = [
    "link_downed",
    "local_link_integrity_errors",
    "excessive_buffer_overrun_errors",
    "symbol_error",
    "link_error_recovery",
    "port_rcv_errors",
];

/// A block's error counts, in the old form or in that of kernels with ACA.
pub(crate) fn is_ras_block(name: &str) -> bool {
    name.ends_with("_err_count") || name.starts_with("aca_")
}

/// `/proc/self`, or the folder that it links to.
fn is_of_reader(dir: &str) -> bool {
    let (parent, name) = super::split_last(dir);
    super::file_name(parent) == "proc" && (name == "self" || is_number(name))
}

fn is_number(text: &str) -> bool {
    text.parse::<u32>().is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_that_act_when_read_are_not_listed() {
        let acting = "psp_vbflash xgmi_error pcie_bw usbc_pd_fw reg_state pm_metrics pp_table rom \
                      resource0 resource2_wc vpd remove rescan reset bind unbind registry \
                      offline_pages unbindLock suspend power cmdline environ product_serial";
        for name in acting.split_whitespace() {
            assert_eq!(Rule::of(&format!("/sys/devices/x/{name}")), None, "{name}");
        }
    }
}

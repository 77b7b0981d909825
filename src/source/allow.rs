//! The allow-list: the only files that are ever opened, by name, after links are resolved.
//!
//! Some files in sysfs act when read: `psp_vbflash` flashes firmware, `xgmi_error` clears a
//! counter, and `rom`, `resourceN` and `vpd` go to the device. Check the kernel's handler before
//! adding a name.

use crate::model::limits;

pub(crate) const MANIFEST: &str = "gputopo-manifest.json";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Rule {
    /// Text from the kernel's memory.
    Text,
    /// Text that comes from the device, or from behind its driver's lock, and so can block.
    DeviceText,
    /// The same, where trailing NULs are data rather than padding.
    DeviceBinary,
    /// Only the start is read: the kernel does work for each CPU that it prints.
    Head,
    Manifest,
}

impl Rule {
    /// The rule for the file at `path`, if it may be read.
    pub fn of(path: &str) -> Option<Self> {
        let (dir, name) = path.rsplit_once('/').unwrap_or(("", path));
        Some(match name {
            // PCI.
            "class" | "vendor" | "device" | "revision" | "subsystem_vendor" | "subsystem_device"
            | "uevent" | "irq" | "resource" | "numa_node" | "local_cpulist" | "local_cpus"
            | "runtime_status" | "sriov_numvfs" | "sriov_totalvfs" | "aer_dev_correctable"
            | "aer_dev_nonfatal" | "aer_dev_fatal"
            // CPUs and memory.
            | "online" | "cpulist" | "cpumap" | "distance" | "meminfo" | "core_id"
            | "physical_package_id" | "thread_siblings" | "thread_siblings_list"
            | "core_siblings" | "core_siblings_list"
            // KFD and amdgpu.
            | "generation_id" | "gpu_id" | "gpuid" | "properties" | "noretry" | "unique_id"
            | "product_name" | "mem_info_vram_total" | "mem_info_gtt_total"
            // The host, its drivers and its processes.
            | "arch" | "hostname" | "hwloc-nofile-info" | "version" | "ibdev" | "status"
            | "comm" => Self::Text,

            "current_link_speed" | "current_link_width" | "max_link_speed" | "max_link_width"
            | "information" | "numa_status"
            | "state" | "phys_state" | "rate" | "link_layer"
            | "current_compute_partition" | "current_memory_partition" | "gpu_busy_percent"
            | "pp_dpm_sclk" | "pp_dpm_mclk" | "power_dpm_force_performance_level"
            | "freq1_input" | "freq2_input" | "temp1_input" | "temp2_input"
            | "power1_average" | "power1_input" | "power1_cap" => Self::DeviceText,

            "config" | "gpu_metrics" | "gpu_metrics.second" => Self::DeviceBinary,
            "cpuinfo" => Self::Head,
            MANIFEST => Self::Manifest,
            _ if is_number(name) && super::file_name(dir) == "fdinfo" => Self::Text,
            _ if name.strip_prefix("vram_").is_some_and(is_number) => Self::Text,
            _ => return None,
        })
    }

    pub fn may_block(self) -> bool {
        matches!(self, Self::DeviceText | Self::DeviceBinary)
    }

    /// How many bytes to ask for: one past the limit, to tell a file that passes it.
    pub fn read_size(self) -> usize {
        match self {
            Self::Head => 16 << 10,
            Self::Manifest => limits::TEXT_SIZE.max as usize + 1,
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

fn is_number(text: &str) -> bool {
    text.parse::<u32>().is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_that_act_when_read_are_not_listed() {
        let acting = "psp_vbflash xgmi_error pcie_bw usbc_pd_fw reg_state pm_metrics pp_table rom \
            resource0 resource2_wc vpd remove rescan reset bind unbind registry offline_pages \
            unbindLock suspend power cmdline environ serial_number";
        for name in acting.split_whitespace() {
            assert_eq!(Rule::of(&format!("/sys/devices/x/{name}")), None, "{name}");
        }
    }
}

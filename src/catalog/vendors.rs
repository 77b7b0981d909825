//! One row for each maker of GPUs. The rest of the crate asks the row, so a vendor gets only the
//! treatment that its row names.

use super::{amd, nvidia, processors};
use crate::model::{
    Arch, DeviceId, DeviceNodeKind, ImportKind, LinkKind, LogDriver, PciId, PciPath, Topology,
    Vendor, VendorId,
};

pub(crate) const CUDA_MASK: &str = "CUDA_VISIBLE_DEVICES";
pub(crate) const HIP_MASK: &str = "HIP_VISIBLE_DEVICES";
pub(crate) const LEVEL_ZERO_MASK: &str = "ZE_AFFINITY_MASK";
pub(crate) const OPENCL_MASK: &str = "GPU_DEVICE_ORDINAL";
pub(crate) const ROCR_MASK: &str = "ROCR_VISIBLE_DEVICES";

/// The folder of the files through which CUDA shares memory with other nodes.
pub(crate) const IMEX_CHANNELS: &str = "/dev/nvidia-caps-imex-channels";

/// The library through which programs reach a GPU.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Runtime {
    Rocm,
    Cuda,
    LevelZero,
}

/// Where a driver lists the GPUs that it offers for compute.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum DeviceList {
    Kfd,
    /// `/proc/driver/nvidia/gpus`.
    Procfs,
    /// It keeps no list; a render node is what its runtimes open.
    RenderNodes,
}

/// Where a GPU's clocks, error counts and condition are stated.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Monitor {
    AmdgpuFiles,
    NvidiaSmi,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Fabric {
    pub kind: LinkKind,
    /// Its links, and the command that prints them, as a sentence names each.
    pub wiring: &'static str,
    pub command: &'static str,
    /// The kind of that command's output, where no other command's is of the same kind.
    pub output: Option<ImportKind>,
}

impl Fabric {
    pub fn was_given(&self, topology: &Topology) -> bool {
        self.output.is_some_and(|kind| topology.has_import(kind))
    }
}

/// The two-port PCIe switch that a discrete GPU can carry in its own package.
pub(crate) struct PackageSwitch {
    /// The vendor ids that its upstream port can have.
    pub upstream_vendors: &'static [VendorId],
    pub is_known_port: fn(PciId) -> bool,
    /// Every discrete GPU from this target on has one.
    pub since: Option<Arch>,
}

pub(crate) struct VendorRow {
    pub id: VendorId,
    /// Its name in a sentence.
    pub brand: &'static str,
    /// Whether some of its GPUs have the PCI class of a processing accelerator.
    pub uses_accelerator_class: bool,
    /// The driver that offers its GPUs for compute, where there is only one.
    pub driver: Option<&'static str>,
    /// That driver, where its lines in the kernel's log are understood.
    pub log_driver: Option<LogDriver>,
    pub device_list: Option<DeviceList>,
    /// The kind of a GPU's own file. Without one, programs open a render node.
    pub device_file: Option<DeviceNodeKind>,
    /// The files that its runtime opens, whichever GPU it uses.
    pub control_files: &'static [&'static str],
    pub monitor: Option<Monitor>,
    pub runtime: Option<Runtime>,
    /// The variables that select its GPUs.
    pub masks: &'static [&'static str],
    /// The others that change which GPUs its runtime shows, or which code that loads.
    pub variables: &'static [&'static str],
    /// How the names of its compiler targets start. With none, builds for it are not judged.
    pub target_prefixes: &'static [&'static str],
    pub fabric: Option<Fabric>,
    pub package_switch: Option<PackageSwitch>,
    /// Whether a GPU with no root port above it is usual, and so no sign of a hypervisor.
    pub may_sit_on_root_bus: bool,
    /// Whether an idle card for desktops narrows its slot's link as well as slowing it.
    pub narrows_link_at_idle: bool,
    /// Whether resetting a GPU clears its driver's counts of memory errors.
    pub reset_clears_errors: bool,
    /// The count of retired pages at which a GPU has no more to spare.
    pub most_retired_pages: Option<u64>,
    pub product_name: fn(DeviceId) -> Option<String>,
    pub arch_of: fn(DeviceId) -> Option<Arch>,
    /// For a GPU that is known by name only, such as `Tesla V100-SXM2-32GB`.
    pub arch_of_name: fn(&str) -> Option<Arch>,
    /// Whether it is a card for desktops, by its ids or its model's name.
    pub is_consumer: fn(Option<PciId>, Option<&str>) -> bool,
    /// Whether a product that is no built-in graphics still shares a package with the CPU.
    pub is_on_cpu_package: fn(DeviceId) -> bool,
    /// Whether a GPU at this place is a CPU's built-in graphics.
    pub is_built_in_at: fn(Place<'_>) -> Option<bool>,
}

/// Where a GPU sits on PCI.
pub(crate) struct Place<'a> {
    pub path: &'a PciPath,
    /// A hypervisor has made the tree up.
    pub is_virtual: bool,
}

/// Nothing is known, so nothing is assumed.
const UNKNOWN: VendorRow = VendorRow {
    id: VendorId::INVALID,
    brand: "such",
    uses_accelerator_class: false,
    driver: None,
    log_driver: None,
    device_list: None,
    device_file: None,
    control_files: &[],
    monitor: None,
    runtime: None,
    masks: &[],
    variables: &[],
    target_prefixes: &[],
    fabric: None,
    package_switch: Some(UNKNOWN_SWITCH),
    may_sit_on_root_bus: false,
    narrows_link_at_idle: false,
    reset_clears_errors: false,
    most_retired_pages: None,
    product_name: |_| None,
    arch_of: |_| None,
    arch_of_name: |_| None,
    is_consumer: |_, _| true,
    is_on_cpu_package: |_| false,
    is_built_in_at: |_| None,
};

const UNKNOWN_SWITCH: PackageSwitch =
    PackageSwitch { upstream_vendors: &[], is_known_port: |_| false, since: None };

const AMD: VendorRow = VendorRow {
    id: VendorId::AMD,
    brand: "AMD",
    uses_accelerator_class: true,
    driver: Some("amdgpu"),
    log_driver: Some(LogDriver::Amdgpu),
    device_list: Some(DeviceList::Kfd),
    control_files: &["/dev/kfd"],
    monitor: Some(Monitor::AmdgpuFiles),
    runtime: Some(Runtime::Rocm),
    masks: &[ROCR_MASK, HIP_MASK, CUDA_MASK, OPENCL_MASK],
    variables: &["HSA_ENABLE_SRAMECC", "HSA_XNACK"],
    target_prefixes: &["gfx", "amdgcn"],
    fabric: Some(Fabric {
        kind: LinkKind::Xgmi,
        wiring: "xGMI wiring",
        command: "`rocm-smi --showbus --showtopo --shownodesbw`",
        output: None,
    }),
    package_switch: Some(PackageSwitch {
        upstream_vendors: &[VendorId::AMD, VendorId::AMD_CPU],
        is_known_port: super::is_amd_package_port,
        since: Some(Arch::gfx(0x900)),
    }),
    narrows_link_at_idle: true,
    arch_of_name: amd::arch_of_name,
    product_name: |device| Some(format!("AMD Instinct {}", amd::instinct_name(device)?)),
    arch_of: processors::arch_of,
    is_consumer: |id, _| !id.is_some_and(amd::is_instinct),
    is_on_cpu_package: |device| {
        amd::instinct_name(device).is_some_and(|name| name.starts_with("MI300A"))
    },
    // It was device 1 before Ryzen, and is now behind the CPU's internal bridge.
    is_built_in_at: |Place { path, is_virtual }| match path.bridges[..] {
        _ if is_virtual => None,
        [] => path.address.is_on_first_bus_at(1, 0).then_some(true),
        [bridge] => bridge.is_on_first_bus_at(8, 1).then_some(true),
        _ => None,
    },
    ..UNKNOWN
};

const NVIDIA: VendorRow = VendorRow {
    id: VendorId::NVIDIA,
    brand: "NVIDIA",
    uses_accelerator_class: true,
    driver: Some("nvidia"),
    log_driver: Some(LogDriver::Nvidia),
    device_list: Some(DeviceList::Procfs),
    device_file: Some(DeviceNodeKind::Nvidia),
    control_files: &["/dev/nvidiactl", "/dev/nvidia-uvm"],
    monitor: Some(Monitor::NvidiaSmi),
    runtime: Some(Runtime::Cuda),
    masks: &[CUDA_MASK],
    variables: &[
        "CUDA_DEVICE_ORDER",
        "CUDA_DISABLE_JIT",
        "CUDA_DISABLE_PTX_JIT",
        "CUDA_FORCE_JIT",
        "CUDA_FORCE_PTX_JIT",
        "NVIDIA_VISIBLE_DEVICES",
    ],
    target_prefixes: &["sm_", "compute_"],
    fabric: Some(Fabric {
        kind: LinkKind::Nvlink,
        wiring: "NVLink wiring",
        command: "`nvidia-smi topo -m`",
        output: Some(ImportKind::Topo),
    }),
    package_switch: None,
    reset_clears_errors: true,
    most_retired_pages: Some(63),
    product_name: |device| Some(format!("NVIDIA {}", nvidia::product(device)?.name)),
    arch_of: nvidia::arch_of,
    arch_of_name: nvidia::arch_of_name,
    is_consumer: |_, model| model.is_some_and(|model| model.contains("GeForce")),
    is_on_cpu_package: |device| {
        nvidia::product(device).is_some_and(|product| product.name.starts_with('G'))
    },
    ..UNKNOWN
};

const INTEL: VendorRow = VendorRow {
    id: VendorId::INTEL,
    brand: "Intel",
    device_list: Some(DeviceList::RenderNodes),
    runtime: Some(Runtime::LevelZero),
    masks: &[LEVEL_ZERO_MASK],
    variables: &["ZE_FLAT_DEVICE_HIERARCHY"],
    package_switch: Some(PackageSwitch { upstream_vendors: &[VendorId::INTEL], ..UNKNOWN_SWITCH }),
    may_sit_on_root_bus: true,
    // It is always device 2 of the first root bus.
    is_built_in_at: |Place { path, .. }| {
        Some(path.bridges.is_empty() && path.address.is_on_first_bus_at(2, 0))
    },
    ..UNKNOWN
};

impl Vendor {
    pub(crate) fn row(self) -> &'static VendorRow {
        match self {
            Self::Amd => &AMD,
            Self::Nvidia => &NVIDIA,
            Self::Intel => &INTEL,
            Self::Unknown => &UNKNOWN,
        }
    }

    /// The known vendor whose row `fits`.
    pub(crate) fn find(fits: impl Fn(&VendorRow) -> bool) -> Option<Self> {
        Self::ALL.iter().copied().find(|vendor| *vendor != Self::Unknown && fits(vendor.row()))
    }

    pub(crate) fn from_id(id: VendorId) -> Option<Self> {
        Self::find(|row| row.id == id)
    }

    pub(crate) fn id(self) -> VendorId {
        self.row().id
    }

    pub(crate) fn brand(self) -> &'static str {
        self.row().brand
    }

    pub(crate) fn has_fabric(self, kind: LinkKind) -> bool {
        self.row().fabric.is_some_and(|fabric| fabric.kind == kind)
    }

    pub(crate) fn has_runtime(self, runtime: Runtime) -> bool {
        self.row().runtime == Some(runtime)
    }

    pub(crate) fn has_monitor(self, monitor: Monitor) -> bool {
        self.row().monitor == Some(monitor)
    }

    pub(crate) fn is_listed_in(self, list: DeviceList) -> bool {
        self.row().device_list == Some(list)
    }
}

/// The variables that change which GPUs a runtime shows, which code it loads, or its libraries' routes.
pub(crate) fn is_gpu_variable(name: &str) -> bool {
    const NCCL: &[&str] = &[
        "NCCL_DMABUF_ENABLE",
        "NCCL_IB_ADDR_FAMILY",
        "NCCL_IB_ADDR_RANGE",
        "NCCL_IB_DATA_DIRECT",
        "NCCL_IB_DISABLE",
        "NCCL_IB_GID_INDEX",
        "NCCL_IB_HCA",
        "NCCL_IB_ROCE_VERSION_NUM",
        "NCCL_IB_ROUTABLE_FLID_GID_INDEX",
        "NCCL_IGNORE_DISABLED_P2P",
        "NCCL_MNNVL_ENABLE",
        "NCCL_NET",
        "NCCL_NET_GDR_C2C",
        "NCCL_NET_GDR_LEVEL",
        "NCCL_P2P_DISABLE",
        "NCCL_P2P_LEVEL",
        "NCCL_PXN_DISABLE",
        "NCCL_SHM_DISABLE",
        "NCCL_SOCKET_IFNAME",
    ];
    const NIC_CHOICE: [&str; 5] = [
        "NVSHMEM_ENABLE_NIC_PE_MAPPING",
        "NVSHMEM_HCA_LIST",
        "NVSHMEM_HCA_PE_MAPPING",
        "VLLM_GPU_NIC_PCIE_MAPPING",
        "VLLM_NIC_SELECTION_VARS",
    ];
    NCCL.contains(&name)
        || NIC_CHOICE.contains(&name)
        || Vendor::find(|row| row.masks.contains(&name) || row.variables.contains(&name)).is_some()
        // ROCr also reads it with the number of a node at its end.
        || name.starts_with("HSA_OVERRIDE_GFX_VERSION")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_vendors_share_an_id_a_driver_or_a_runtime() {
        for vendor in Vendor::ALL.iter().copied().filter(|vendor| *vendor != Vendor::Unknown) {
            let own = vendor.row();
            let first = Vendor::find(|row| {
                row.id == own.id
                    || own.driver.is_some() && row.driver == own.driver
                    || own.runtime.is_some() && row.runtime == own.runtime
            });
            assert_eq!(first, Some(vendor));
        }
        assert_eq!(Vendor::from_id(VendorId::INVALID), None);
    }
}

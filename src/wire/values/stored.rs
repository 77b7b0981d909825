//! The values that dumps and manifests hold whole.

use std::collections::BTreeMap;

use crate::model::{
    Bar, Bytes, CoreKind, CpuModel, CpuSet, CpuVendor, DeviceMinor, Firmware, Input, InputStatus,
    KfdGpuId, KfdNodeId, L3Domain, Lanes, Layout, LayoutSwitch, MegatransfersPerSecond,
    MigInstance, NumaId, NumaNode, Package, PackageId, Partition, PartitionId, PciId, PcieLink,
    RackPlace, Text, Uuid,
};

stored! {
    /// An x86 processor, by the kernel's numbers.
    CpuModel {
        vendor: CpuVendor,
        family: Option<u32>,
        model: Option<u32>,
    }

    /// One KFD node of an AMD GPU. A GPU that is not partitioned has exactly one.
    Partition {
        id: PartitionId,
        kfd_node: KfdNodeId,
        kfd_gpu_id: Option<KfdGpuId>,
        render_minor: Option<DeviceMinor>,
        #[serde(default)]
        card_minor: Option<DeviceMinor>,
        uuid: Option<Uuid>,
        compute_units: Option<u32>,
        memory_bytes: Option<Bytes>,
    }

    /// The firmware that one block of an AMD GPU runs.
    Firmware {
        block: Text,
        version: u32,
    }

    /// A MIG GPU instance. Its profile and UUID are in no file.
    MigInstance {
        /// The GPU instance's number.
        gpu_instance: u32,
        /// The numbers of the compute instances within it.
        compute_instances: Vec<u32>,
    }

    /// Where a GPU's tray is in a rack.
    RackPlace {
        chassis_serial: Option<Text>,
        /// The slot of the chassis, counting those of switches.
        slot: Option<u32>,
        /// The tray, counting only those that compute.
        tray: Option<u32>,
        /// The host within the tray.
        host: Option<u32>,
    }

    /// One file, folder member or machine that an answer draws on.
    Input {
        path: Option<Text>,
        kind: Option<Text>,
        status: InputStatus,
        reason: Option<Text>,
        may_hide_faults: bool,
    }

    /// A NUMA node. It can lack CPUs, as a GPU's memory does, or lack memory.
    NumaNode {
        id: NumaId,
        cpus: Option<CpuSet>,
        memory_bytes: Option<Bytes>,
        distances: Option<BTreeMap<NumaId, u32>>,
    }

    /// A CPU socket. It can span several NUMA nodes.
    Package {
        id: Option<PackageId>,
        cpus: CpuSet,
        cores: Option<Vec<CpuSet>>,
    }

    /// The CPUs that share one level 3 cache.
    L3Domain {
        cpus: CpuSet,
        size_bytes: Option<Bytes>,
    }

    /// The CPUs whose cores are of one design.
    CoreKind {
        cpus: CpuSet,
        name: Option<Text>,
        /// Linux's rating of its first CPU, up to 1024.
        capacity: Option<u32>,
    }

    /// A base address register that is in use.
    Bar {
        /// The register's number, 0 to 5.
        index: u8,
        /// The size of its window. A GPU's BAR is not its memory size.
        #[serde(rename = "size_bytes")]
        size: Bytes,
    }

    /// The speed and width of a PCIe link. It prints as `Gen4 x16`, with `?` for an unknown part.
    PcieLink {
        /// The rate of each lane.
        #[serde(rename = "mt_s")]
        speed: Option<MegatransfersPerSecond>,
        /// The number of lanes.
        width: Option<Lanes>,
    }

    Layout as "StoredLayout" {
        numa_node: Option<NumaId>,
        switches: Vec<LayoutSwitch>,
        link: Option<PcieLink>,
        gdr: Option<bool>,
        index: Option<u32>,
        c2c: bool,
        overrides_pci: bool,
    }

    LayoutSwitch as "StoredSwitch" {
        key: u32,
        #[cfg_attr(test, schemars(with = "Option<String>"))]
        id: Option<PciId>,
        #[cfg_attr(test, schemars(with = "Option<String>"))]
        subsystem: Option<PciId>,
        link: Option<PcieLink>,
        in_package: bool,
    }
}

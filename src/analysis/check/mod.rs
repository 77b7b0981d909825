//! A health check that is safe to gate jobs on. `docs/checks.md` describes each one.
//!
//! ```
//! use gputopo::{Machine, check};
//!
//! let machine = Machine::open("testdata/mi250.tree")?;
//! let topology = machine.topology()?;
//! let options = check::Options::default().expect_gpus(8);
//! let report = check::check(&topology, &machine.health(&topology)?, &options);
//! assert_eq!(report.outcome, check::Outcome::Healthy);
//! # Ok::<(), gputopo::Error>(())
//! ```

mod acs;
mod ask;
mod board;
mod cause;
mod condition;
mod devices;
mod driver;
mod fabric;
mod fold;
mod identify;
mod interconnect;
mod iommu;
mod kernel_log;
mod label;
mod links;
mod logged_time;
mod memory;
mod options;
mod pcie;
mod peers;
mod ports;
mod report;
mod settings;
mod statement;
mod subject;
mod tally;
mod verdict;

use std::collections::BTreeSet;

pub use fold::{Digest, Folded, History, Issue};
pub use label::{DeviceLabel, FaultKind};
pub use logged_time::LoggedTime;
pub use options::{Options, Rules};
pub use report::{Area, Doubt, Finding, NotChecked, Outcome, Report, Severity};

use crate::model::{Health, Topology};
use ask::Ask;
pub(super) use statement::Statement;
use subject::Subject;
pub(super) use tally::Tally;
pub(super) use verdict::worst_fault;

keywords! {
    /// The stable name of a check, or of one of [`doctor`](crate::doctor)'s rules.
    pub CheckId {
        /// A PCIe link is narrower than both of its ends allow.
        LinkWidth = "link-width",
        /// A PCIe link is slower than both of its ends allow.
        LinkSpeed = "link-speed",
        /// A switch port sends peer traffic up to the CPU.
        AcsRedirect = "acs-redirect",
        /// A device has fallen off the bus.
        Unresponsive = "unresponsive",
        /// A GPU has no driver.
        NoDriver = "no-driver",
        /// A GPU's driver offers no compute device.
        NoCompute = "no-compute",
        /// An xGMI link is missing, or its ends disagree.
        XgmiLink = "xgmi-link",
        /// A GPU lacks some of its partitions.
        PartitionCount = "partition-count",
        /// A device's NUMA node is unknown.
        NumaUnknown = "numa-unknown",
        /// An RDMA port is not active.
        NicDown = "nic-down",
        /// PCIe errors were counted.
        AerErrors = "aer-errors",
        /// There are more or fewer GPUs than expected.
        GpuCount = "gpu-count",
        /// There are more or fewer NICs than expected.
        NicCount = "nic-count",
        /// A GPU has fewer active NVLinks than its peers or its board.
        NvlinkDown = "nvlink-down",
        /// NVLink errors were counted.
        NvlinkErrors = "nvlink-errors",
        /// Some of a board's NVSwitches are gone.
        NvswitchCount = "nvswitch-count",
        /// A GPU has not registered with the fabric manager.
        FabricState = "fabric-state",
        /// A GPU is outside the hives that its peers are in, or has uncorrectable xGMI errors.
        XgmiHive = "xgmi-hive",
        /// A GPU's memory has uncorrectable errors, or repairs that failed or wait.
        MemoryErrors = "memory-errors",
        /// The driver calls for a reset.
        NeedsReset = "needs-reset",
        /// Hardware, a power brake or heat slows a GPU.
        Throttled = "throttled",
        /// The kernel logged an Xid, SXid or AER event.
        KernelLog = "kernel-log",
        /// Jobs cannot get a GPU whose peers are ready.
        GpuUnusable = "gpu-unusable",
        /// A port is slower than its peers.
        NicRate = "nic-rate",
        /// A port has counted errors.
        NicErrors = "nic-errors",
        /// Fewer ports are active than expected.
        PortCount = "port-count",
        /// The IOMMU translates peer traffic on bare metal.
        Iommu = "iommu",
        /// A GPU's BAR is smaller than its peers'.
        BarSize = "bar-size",
        /// A firmware version is unlike its peers'.
        VersionMismatch = "version-mismatch",
        /// A healthy node of this model has something that this one lacks.
        Baseline = "baseline",
        /// The vendor's tool failed or hung when it asked the driver.
        DriverQuery = "driver-query",
        /// The kernel module that is loaded cannot drive a GPU.
        KernelModule = "kernel-module",
        /// A board has all of its NVSwitches, and not all of its GPUs.
        BoardGpus = "board-gpus",
        /// A GPU is in MIG mode with no instance, and so runs nothing.
        MigMode = "mig-mode",
        /// A GPU's power cap is well below its peers'.
        PowerCap = "power-cap",
        /// A GPU's ECC or partition mode is unlike its peers'.
        ModeMismatch = "mode-mismatch",
        /// The IOMMU translates for GPUs that reach each other over PCIe alone.
        P2pIommu = "p2p-iommu",
        /// ACS is not as a ConnectX's Data Direct function needs it.
        DataDirect = "data-direct",

        /// `doctor`: the process can open no GPU's device files.
        GpuAccess = "gpu-access",
        /// `doctor`: it can open no RDMA NIC.
        RdmaAccess = "rdma-access",
        /// `doctor`: it has no IMEX channel, where NVLink reaches other nodes.
        ImexChannel = "imex-channel",
        /// `doctor`: it has no libibverbs, or no provider for its NICs.
        VerbsLibrary = "verbs-library",
        /// `doctor`: its `/dev/shm` is too small.
        SharedMemory = "shm-size",
        /// `doctor`: it may lock too little memory for RDMA.
        LockedMemory = "memlock",
        /// `doctor`: its cgroup allows less CPU time than it has CPUs.
        CpuQuota = "cpu-quota",
        /// `doctor`: none of its CPUs is local to its GPUs.
        CpuAffinity = "cpu-affinity",
        /// `doctor`: its build has no code for its GPUs, or needs a newer driver.
        Build = "build",
        /// `doctor`: by its own report, PyTorch found no GPU.
        FrameworkGpu = "framework-gpu",
        /// `doctor`: NCCL's log tells of a failure.
        NcclError = "nccl-error",
        /// `doctor`: NCCL's log shows that data took a slow way.
        NcclTransport = "nccl-transport",
        /// `doctor`: its libcuda or NVML does not fit the kernel module.
        DriverLibrary = "driver-library",
        /// `doctor`: NVSwitches have no fabric manager.
        FabricManager = "fabric-manager",
        /// `doctor`: its NICs cannot reach GPU memory.
        GpuDirect = "gpudirect",
        /// `doctor`: a mask hides every GPU from it.
        GpuMask = "gpu-mask",
        /// `doctor`: ROCm is told to load code that its GPU may not run.
        GfxOverride = "gfx-override",
        /// `doctor`: one of NCCL's variables turns off a link that it has.
        LinkDisabled = "link-disabled",
        /// `doctor`: NCCL takes none of its RDMA NICs, or the wrong ones.
        NicChoice = "nic-choice",
        /// `doctor`: `NCCL_SOCKET_IFNAME` selects no interface, or the wrong ones.
        SocketInterface = "socket-interface",
        /// `doctor`: NCCL takes a GID that is free, or worse than another of the port.
        GidIndex = "gid-index",
        /// `doctor`: the IOMMU or ACS is on a route that its P2P takes.
        P2pRoute = "p2p-route",
        /// `doctor`: an AMD GPU's BAR is too small for its peers to reach its memory.
        SmallBar = "small-bar",
        /// `doctor`: the kernel moves its pages between NUMA nodes, where the GPU's maker says not to.
        NumaBalancing = "numa-balancing",
        /// `doctor`: one of its RoCE ports has no routable GID.
        RoceGid = "roce-gid",
        /// `doctor`: its RoCE ports have unlike MTUs.
        RoceMtu = "roce-mtu",
    }
}

type Check = fn(&Subject<'_>, &mut Tally);

struct Row {
    id: CheckId,
    rules: Rules,
    run: Check,
    /// What to say when nothing here is its subject.
    without_subject: &'static str,
    /// The area that is not covered unless this check runs on all of its subjects.
    area: Option<Area>,
}

impl Row {
    const fn covering(self, area: Area) -> Self {
        Self { area: Some(area), ..self }
    }
}

const fn first(id: CheckId, run: Check, without_subject: &'static str) -> Row {
    Row { id, rules: Rules::FIRST, run, without_subject, area: None }
}

const fn second(id: CheckId, run: Check, without_subject: &'static str) -> Row {
    Row { id, rules: Rules::SECOND, run, without_subject, area: None }
}

const fn third(id: CheckId, run: Check, without_subject: &'static str) -> Row {
    Row { id, rules: Rules::THIRD, run, without_subject, area: None }
}

#[rustfmt::skip]
const CHECKS: &[Row] = &[
    first(CheckId::GpuCount, devices::gpu_count, "no expected count was given"),
    first(CheckId::NicCount, devices::nic_count, "no expected count was given"),
    first(CheckId::Unresponsive, pcie::unresponsive, "there is no GPU or NIC").covering(Area::PcieErrors),
    first(CheckId::NoDriver, devices::no_driver, "there is no GPU").covering(Area::Drivers),
    first(CheckId::NoCompute, devices::no_compute, "no GPU has a compute driver").covering(Area::Drivers),
    first(CheckId::PartitionCount, fabric::partition_count, "no GPU is known to be partitionable"),
    first(CheckId::XgmiLink, fabric::xgmi_link, "no two GPUs are known to share an xGMI hive").covering(Area::Fabric),
    first(CheckId::LinkWidth, links::link_width, "there is no GPU or NIC in a slot").covering(Area::PcieLinks),
    first(CheckId::LinkSpeed, links::link_speed, "there is no GPU or NIC in a slot").covering(Area::PcieLinks),
    first(CheckId::AcsRedirect, acs::acs_redirect, "no GPU is known to share a switch with a GPU or NIC"),
    first(CheckId::AerErrors, pcie::aer_errors, "there is no GPU or NIC").covering(Area::PcieErrors),
    first(CheckId::NicDown, devices::nic_down, "there is no NIC").covering(Area::Ports),
    first(CheckId::NumaUnknown, devices::numa_unknown, "there is no GPU or NIC"),
    second(CheckId::Baseline, peers::baseline, "no baseline was given"),
    second(CheckId::GpuUnusable, peers::gpu_unusable, "no GPU is known to be ready"),
    second(CheckId::NeedsReset, condition::needs_reset, "there is no NVIDIA GPU"),
    second(CheckId::MemoryErrors, memory::memory_errors, "there is no discrete GPU").covering(Area::MemoryErrors),
    second(CheckId::Throttled, condition::throttled, "there is no GPU").covering(Area::Throttling),
    second(CheckId::NvswitchCount, board::nvswitch_count, "no NVSwitch is in view, or one cannot be identified"),
    second(CheckId::NvlinkDown, interconnect::nvlink_down, "no GPU is known to have NVLinks").covering(Area::Fabric),
    second(CheckId::NvlinkErrors, interconnect::nvlink_errors, "no GPU is known to have NVLinks"),
    second(CheckId::FabricState, interconnect::fabric_state, "no GPU is known to need a fabric manager").covering(Area::Fabric),
    second(CheckId::XgmiHive, interconnect::xgmi_hive, "no GPU is known to be in a hive"),
    second(CheckId::KernelLog, kernel_log::kernel_log, "there is no GPU").covering(Area::KernelLog),
    second(CheckId::PortCount, ports::port_count, "no expected count was given"),
    second(CheckId::NicRate, ports::nic_rate, "no two active ports are alike"),
    second(CheckId::NicErrors, ports::nic_errors, "there is no RDMA port"),
    second(CheckId::BarSize, peers::bar_size, "no two GPUs are alike and show their BARs"),
    second(CheckId::VersionMismatch, peers::version_mismatch, "no two devices are alike and show their firmware"),
    second(CheckId::Iommu, iommu::iommu, "no GPU is known to be in an IOMMU group on bare metal"),
    third(CheckId::DriverQuery, driver::driver_query, "there is no NVIDIA GPU"),
    third(CheckId::KernelModule, driver::kernel_module, "no GPU is known to be bound to NVIDIA's driver"),
    third(CheckId::BoardGpus, board::board_gpus, "no whole set of NVSwitches is in view"),
    third(CheckId::MigMode, driver::mig_mode, "no GPU is known to have a MIG mode"),
    third(CheckId::PowerCap, settings::power_cap, "no two data-centre GPUs are alike and show their caps"),
    third(CheckId::ModeMismatch, settings::mode_mismatch, "no two GPUs are alike and show their modes"),
    third(CheckId::P2pIommu, iommu::p2p_iommu, "no two GPUs are known to use P2P over PCIe on bare metal"),
    third(CheckId::DataDirect, acs::data_direct, "no Data Direct function is in view"),
];

/// Runs every check that is not ignored. What cannot be checked is listed, and never passes.
/// It needs [`Detail::Links`](crate::Detail::Links), and names parts with
/// [`Detail::Identity`](crate::Detail::Identity).
///
/// # Panics
/// If `health` is [another topology's](Health::is_of).
#[track_caller]
pub fn check(topology: &Topology, health: &Health, options: &Options) -> Report {
    health.assert_of(topology);
    topology.assert_detail(crate::Detail::Links);
    let machine = Subject { topology, health, options };
    let (mut findings, mut passed, mut not_checked) = (Vec::new(), Vec::new(), Vec::new());
    let (mut covered, mut not_covered) = (BTreeSet::new(), BTreeSet::new());
    let mut suspicion = None;
    for row in CHECKS {
        let id = row.id;
        let required = options.required.contains(&id);
        if let Some(reason) = options.why_left_out(id, row.rules) {
            not_covered.extend(row.area);
            if required || !options.ignored.contains(&id) {
                let remedy = (row.rules > options.rules)
                    .then(|| format!("not run, since rule set {} is pinned", options.rules));
                not_checked.push(NotChecked { id, reason, required, remedy });
            }
            continue;
        }
        let mut tally = Tally::new(id, row.rules, options.strict);
        (row.run)(&machine, &mut tally);
        if tally.skipped_any() {
            not_covered.extend(row.area);
        } else if tally.checked_any() {
            covered.extend(row.area);
        }
        let is_out_of_view = !topology.can_show_gpus() && row.without_subject.contains("GPU");
        let without_subject =
            if is_out_of_view { "this input cannot show GPUs" } else { row.without_subject };
        match tally.shortfall(without_subject) {
            Some(reason) => {
                let remedy = tally.remedy.and_then(|ask| ask.remedy(&machine));
                not_checked.push(NotChecked { id, reason, required, remedy });
            }
            None if tally.findings.is_empty() => passed.push(id),
            None => {}
        }
        suspicion = suspicion.or(tally.suspicion);
        findings.extend(tally.findings);
    }
    for &id in options.required.iter().filter(|id| CHECKS.iter().all(|row| row.id != **id)) {
        let reason = "it is a rule of `doctor`".into();
        not_checked.push(NotChecked { id, reason, required: true, remedy: None });
    }
    findings.sort_by_key(|finding| finding.severity);
    identify::findings(&mut findings, &machine);
    cause::relate(&mut findings, topology);
    let report = Report {
        outcome: Outcome::Healthy,
        doubt: None,
        summary: String::new(),
        covered: covered.difference(&not_covered).copied().collect(),
        not_covered: not_covered.into_iter().collect(),
        inputs: health.inputs.clone(),
        rules: options.rules,
        findings,
        passed,
        not_checked,
    };
    verdict::conclude(report, &machine, suspicion)
}

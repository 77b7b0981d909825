//! What collectors and formats hand to the join: plain records, each fact with its basis.

pub(crate) mod device_numbers;
pub(crate) mod information;
pub(crate) mod ras;
mod variables;

pub(crate) use variables::Variables;

use crate::model::{
    Arch, Basis, Bytes, Clock, ComputeMode, ConfigSpace, CpuSet, DeviceFiles, DeviceId,
    DeviceMinor, DeviceNode, Error, FunctionRecord, GpuHealth, GpuRecord, HiveId, Host, Import,
    KernelLog, KfdGpuId, KfdNode, KfdNodeId, Millicelsius, Milliwatts, NicRecord, NumaId,
    PciAddress, Percent, Pid, ProcessEvidence, Reading, Records, RevolutionsPerMinute, Slot,
    SlotSource, Software, StatedPair, Text, ThrottleReason, ToolFailure, Unknown, Uuid, Vendor,
    Warning,
};

/// All that is known of one machine, before any source is weighed against another.
#[derive(Debug, Clone, Default)]
pub(crate) struct Evidence {
    /// A topology that was joined earlier, and saved as a dump.
    pub dump: Option<Records>,
    pub accounts: Vec<Account>,
    /// What the reading process may open. A tool that it ran saw the same GPUs.
    pub device_files: DeviceFiles,
    /// Where the machine's own NCCL topology file puts its devices.
    pub nccl_layout: Option<Account>,
}

/// What one source says of the machine: its file tree, or the output of one command.
#[derive(Debug, Clone)]
pub(crate) struct Account {
    pub basis: Basis,
    pub coverage: Coverage,
    pub scope: Scope,
    /// What messages call it, such as `the saved nvidia-smi output`.
    pub name: &'static str,
    pub import: Option<Import>,
    pub bundle: Option<Bundle>,
    pub host: Host,
    /// In address order.
    pub functions: Vec<FunctionReport>,
    pub slots: Vec<SlotReport>,
    pub gpus: Vec<GpuReport>,
    /// The vendors whose driver's own list was read, so that a GPU missing from it is really missing.
    pub driver_lists: Vec<Vendor>,
    pub kfd_nodes: Vec<KfdNode>,
    pub compute_nodes: Vec<ComputeNode>,
    pub drm_nodes: Vec<DrmReport>,
    /// The card node of the same DRM device, by render node.
    pub drm_cards: std::collections::BTreeMap<DeviceNode, DeviceNode>,
    /// `None` where the source cannot show NICs.
    pub nics: Option<Vec<NicReport>>,
    /// The devices that are off the bus, or do not answer.
    pub unresponsive: Vec<PciAddress>,
    pub matrix: Option<MatrixReport>,
    /// `None` unless it is a kernel log.
    pub log: Option<KernelLog>,
    /// `None` unless it is a job's log.
    pub nccl_log: Option<std::sync::Arc<crate::model::Log>>,
    pub tool_failures: Vec<ToolFailure>,
    /// Those of the job that printed it. They reach the view.
    pub variables: Variables,
    pub software: Option<Software>,
    /// When it was printed, by the machine's own clock.
    pub time: Option<crate::model::WallClock>,
    /// The process that read the machine ran the tool too.
    pub is_own_run: bool,
    /// Why it is not all that the tool printed, such as `it is cut off`.
    pub partial: Option<Text>,
    /// Set where it should describe every GPU, so that the join can say when it does not.
    pub expected_gpus: Option<ExpectedGpus>,
    /// The GPU behind each of the tool's numbers, where those can be of partitions.
    pub device_owners: device_numbers::Owners,
    /// Nothing in it says whether each of its numbers is a GPU's or a partition's.
    pub may_number_partitions: bool,
    pub if_no_gpu: IfNoGpu,
    pub warnings: Vec<Warning>,
}

impl Account {
    pub fn new(basis: Basis, coverage: Coverage, name: &'static str) -> Self {
        Self {
            basis,
            coverage,
            scope: Scope::Part,
            name,
            import: None,
            bundle: None,
            log: None,
            nccl_log: None,
            tool_failures: Vec::new(),
            variables: Variables::default(),
            software: None,
            time: None,
            is_own_run: false,
            partial: None,
            host: Host::default(),
            functions: Vec::new(),
            slots: Vec::new(),
            gpus: Vec::new(),
            driver_lists: Vec::new(),
            kfd_nodes: Vec::new(),
            compute_nodes: Vec::new(),
            drm_nodes: Vec::new(),
            drm_cards: Default::default(),
            nics: None,
            unresponsive: Vec::new(),
            matrix: None,
            expected_gpus: None,
            device_owners: device_numbers::Owners::new(),
            may_number_partitions: false,
            if_no_gpu: IfNoGpu::Refuse(Error::incomplete(format!("{name} names no GPU"))),
            warnings: Vec::new(),
        }
    }

    /// Whether it shows the machine's devices, and is no log of any kind.
    pub fn outranks_job_log(&self) -> bool {
        let shows_devices = !self.gpus.is_empty() || !self.functions.is_empty();
        shows_devices && self.nccl_log.is_none() && self.log.is_none()
    }
}

/// Which of the machine's GPUs an account shows, and how it names them. More telling sorts first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Coverage {
    /// Every GPU on the bus, by address.
    Machine,
    /// Any of them, by address.
    Addressed,
    /// Every GPU that the tool could reach, by its own number.
    AllNumbered,
    /// Those that the user asked about, by the tool's number and by UUID.
    SomeNumbered,
    /// Those that happen to come up, by the tool's number alone.
    Mentioned,
    /// Those that a log names, by address. They may have gone since.
    Logged,
}

/// The most that an account's kind of output can show, for saying what to ask for next.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(not(feature = "listings"), allow(dead_code))]
pub(crate) enum Scope {
    /// One side of the machine, such as its log or its NUMA nodes.
    Part,
    /// What a GPU's driver knows, where each command has notes of its own on what that lacks.
    Driver,
    /// The devices of one job.
    Job,
    /// Every PCI function, without the CPUs.
    Bus,
    /// Every device, and the CPUs.
    Machine,
}

/// What an output that should describe every GPU says of how many there are.
#[derive(Debug, Clone)]
pub(crate) struct ExpectedGpus {
    /// The start of the warning, up to `3 of 8 GPUs`.
    pub shortfall: &'static str,
    /// How many GPUs the source itself says that there are.
    pub gpu_count: Option<usize>,
    /// Its end was left out, so the GPUs that it shows are the first ones.
    pub shows_first_gpus: bool,
    /// It only names the GPUs, so another account may well say the rest.
    pub only_names_them: bool,
    /// It gives each GPU's condition, rather than its links.
    pub is_of_query: bool,
}

/// What it means when an account shows no GPU.
#[derive(Debug, Clone)]
pub(crate) enum IfNoGpu {
    /// It would have shown one, so there is none.
    ThereIsNone,
    /// There may be one; the rest of the answer still stands.
    Warn(Warning),
    /// It is of other things, which are an answer by themselves.
    #[cfg_attr(not(feature = "listings"), allow(dead_code))]
    CannotShow(Warning),
    /// Nothing useful can be said.
    Refuse(Error),
}

#[derive(Debug, Clone)]
pub(crate) struct FunctionReport {
    pub record: FunctionRecord,
    /// `Ok(None)` is the kernel's −1: it knows of no node.
    pub numa_node: Reading<Option<NumaId>>,
    pub local_cpus: Reading<CpuSet>,
    /// Where its driver's files are.
    pub directory: Option<Text>,
    /// It is plugged in from outside the machine, as through a dock.
    pub removable: bool,
    /// What the source says of its config space, where it is saved output.
    pub config: Option<ConfigSpace>,
    /// A memory BAR was given no address.
    pub has_unassigned_bar: bool,
    /// Those of its card, from its vital product data.
    pub serial: Option<Text>,
    pub part_number: Option<Text>,
}

impl FunctionReport {
    pub fn new(record: FunctionRecord) -> Self {
        Self {
            record,
            numa_node: Err(Unknown::NotCollected),
            local_cpus: Err(Unknown::NotCollected),
            directory: None,
            removable: false,
            config: None,
            has_unassigned_bar: false,
            serial: None,
            part_number: None,
        }
    }
}

/// A slot's name, and the function that a source ties it to.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct SlotReport {
    pub slot: Slot,
    /// The card, or the port above it.
    pub address: PciAddress,
    /// For a port that states its own slot, the bus of a card in that.
    pub bus_below: Option<u8>,
}

impl SlotReport {
    pub fn new(name: &str, source: SlotSource, address: PciAddress) -> Self {
        Self { slot: Slot::new(name, source), address, bus_below: None }
    }

    pub fn of_port(address: PciAddress, number: u16, bus_below: Option<u8>) -> Self {
        Self { bus_below, ..Self::new(&number.to_string(), SlotSource::Port, address) }
    }
}

#[derive(Debug, Clone)]
pub(crate) struct NicReport {
    pub record: NicRecord,

    /// The source says that the device is not one that jobs can open, beside one that is.
    pub is_sub_device: bool,
}

impl From<NicRecord> for NicReport {
    fn from(record: NicRecord) -> Self {
        Self { record, is_sub_device: false }
    }
}

number! {
    /// A vendor tool's number for a GPU: address order, among those that it can reach.
    pub(crate) ToolIndex(u16)
}

/// What one source says of one GPU. It names the GPU by its record's address or UUID, or by `index`.
#[derive(Debug, Clone)]
pub(crate) struct GpuReport {
    pub record: GpuRecord,
    pub index: Option<ToolIndex>,
    /// False for files that were only looked for, which do not prove that the device is a GPU.
    pub proves_gpu: bool,
    /// False where the source breaks off, or has nothing to say, in the part on this GPU.
    pub whole: bool,
    /// The source left the domain out of the address.
    pub lacks_domain: bool,
    pub readings: Option<Readings>,
    pub health: Option<GpuHealth>,
    /// `None` where the source says nothing of processes.
    pub processes: Option<Vec<ProcessReport>>,
}

impl GpuReport {
    pub fn new(record: GpuRecord) -> Self {
        Self {
            record,
            index: None,
            proves_gpu: true,
            whole: true,
            lacks_domain: false,
            readings: None,
            health: None,
            processes: None,
        }
    }
}

/// Clocks, power and throttling, as saved output states them.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Readings {
    pub pstate: Option<String>,
    pub graphics: Clock,
    pub memory: Clock,
    pub power: Option<Milliwatts>,
    pub power_cap: Option<Milliwatts>,
    pub busy: Option<Percent>,
    pub memory_busy: Option<Percent>,
    pub memory_used: Option<Bytes>,
    pub memory_reserved: Option<Bytes>,
    pub fan: Option<Percent>,
    pub fan_speed: Option<RevolutionsPerMinute>,
    pub power_cap_min: Option<Milliwatts>,
    pub power_cap_max: Option<Milliwatts>,
    pub power_cap_default: Option<Milliwatts>,
    pub compute_mode: Option<ComputeMode>,
    pub temperature: Option<Millicelsius>,
    pub throttle: Option<Vec<ThrottleReason>>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct ProcessReport {
    pub pid: Pid,
    /// The tool that lists it.
    pub evidence: ProcessEvidence,
    pub name: Option<Text>,
    pub memory: Option<Bytes>,
    pub share: Option<Percent>,
    pub memory_busy: Option<Percent>,
}

impl ProcessReport {
    pub fn new(pid: Pid, evidence: ProcessEvidence) -> Self {
        Self { pid, evidence, name: None, memory: None, share: None, memory_busy: None }
    }
}

/// What a runtime sees as one device: a GPU, or one partition of it.
#[derive(Debug, Clone)]
pub(crate) struct ComputeNode {
    pub id: KfdNodeId,
    /// A partition's number is mixed into the function bits.
    pub address: Option<PciAddress>,
    pub gpu_id: Option<KfdGpuId>,
    pub render_minor: Option<DeviceMinor>,
    pub device_id: Option<DeviceId>,
    pub arch: Option<Arch>,
    pub wavefront_size: Option<u32>,
    pub compute_units: Option<u32>,
    pub memory: Reading<Bytes>,
    pub uuid: Option<Uuid>,
    pub hive: Option<HiveId>,
    pub sramecc: Option<bool>,
    /// The file that describes it, for warnings.
    pub path: String,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct DrmReport {
    pub node: DeviceNode,
    pub owner: PciAddress,
}

/// A square table of pairs of devices.
#[derive(Debug, Clone)]
pub(crate) struct MatrixReport {
    pub devices: Vec<MatrixDevice>,
    pub cells: Vec<Vec<StatedPair>>,
}

#[derive(Debug, Clone)]
pub(crate) enum MatrixDevice {
    /// A position in the account's `gpus`.
    Gpu(usize),
    Nic(Text),
}

/// A bug report or a sosreport, whose parts are all of one machine.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Bundle {
    /// The machine was opened from it.
    Own,
    /// It was imported, and may be another machine's.
    Added,
}

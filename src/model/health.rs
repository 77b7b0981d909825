use std::collections::{BTreeMap, BTreeSet};

use super::{
    DeviceId, Function, FunctionHealth, Gpu, GpuHealth, GpuLabel, Input, KernelLog, Nic,
    PciAddress, Port, PortHealth, Text, Topology, Uuid, Vendor, Warning,
};

/// Config space, error counters, throttling and logged faults: of each GPU, each NIC and the
/// bridges above them, from the files and from saved output.
///
/// It is the evidence for [`check`](crate::check::check).
///
/// # Panics
/// It fits the topology that it was read for, and any other reading of the same machine with the
/// same GPUs. A function that is given it beside another topology, or a handle of one, panics, since
/// its answer would be about the wrong device. [`is_of`](Self::is_of) tells beforehand. The default
/// knows nothing, and fits every topology.
///
/// ```
/// let machine = gputopo::Machine::example("mi250")?;
/// let topology = machine.topology()?;
/// let health = machine.health(&topology)?;
/// for gpu in topology.gpus() {
///     match health.gpu(gpu).and_then(|gpu| gpu.uncorrectable_errors()) {
///         Some(count) => println!("{}: {count} uncorrectable errors", gpu.name()),
///         None => println!("{}: unknown", gpu.name()),
///     }
/// }
/// assert!(!health.is_of(&gputopo::Machine::example("v100")?.topology()?));
/// # Ok::<(), gputopo::Error>(())
/// ```
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Health {
    /// `None` for the default.
    pub(crate) owner: Option<Owner>,
    pub(crate) functions: BTreeMap<PciAddress, FunctionHealth>,
    pub(crate) gpus: BTreeMap<GpuLabel, GpuHealth>,
    pub(crate) ports: Vec<PortHealth>,
    /// `None` where no kernel log was given.
    pub(crate) log: Option<KernelLog>,
    /// Why the vendor's tool could not ask the driver, in its own words.
    pub(crate) tool_failures: Vec<ToolFailure>,
    /// The GPUs that the vendor's tool left out of its list of all that it could reach.
    pub(crate) unlisted: BTreeMap<GpuLabel, Unlisted>,
    /// The vendor's tool has been asked all that it can be, whatever it answered.
    pub(crate) has_asked_tool: bool,
    /// The functions with a memory BAR that was given no address.
    pub(crate) unassigned_bars: BTreeSet<PciAddress>,
    /// How much of an AMD GPU's memory its BAR shows.
    pub(crate) visible_vram: BTreeMap<PciAddress, super::Bytes>,
    pub(crate) inputs: Vec<Input>,
    /// The machine was opened from a dump, which holds its topology alone.
    pub(crate) is_of_dump: bool,
    /// It was read on the machine itself, where the reader can run other commands too.
    pub(crate) is_live: bool,
    /// What the kernel calls the boot that this was read in.
    pub(crate) boot_id: Option<super::Text>,
    pub(crate) saved_at: Option<super::UnixTime>,
    pub(crate) warnings: Vec<Warning>,
}

impl Health {
    /// Whether the machine is known to have restarted between the two.
    pub(crate) fn is_of_another_boot(&self, other: &Self) -> bool {
        self.boot_id.as_ref().zip(other.boot_id.as_ref()).is_some_and(|(a, b)| a != b)
    }

    /// The condition of `gpu`; `None` if nothing is known of it.
    #[track_caller]
    pub fn gpu(&self, gpu: Gpu<'_>) -> Option<&GpuHealth> {
        self.assert_of(gpu.topology);
        self.gpus.get(&gpu.label())
    }

    /// The condition of `function`. Only the GPUs, the NICs and the bridges above them are read.
    #[track_caller]
    pub fn function(&self, function: Function<'_>) -> Option<&FunctionHealth> {
        self.assert_of(function.topology);
        self.function_at(function.address())
    }

    /// The error counters of one of `nic`'s ports; `None` if none is known.
    ///
    /// # Panics
    /// If `port` is none of `nic`'s.
    #[track_caller]
    pub fn port(&self, nic: Nic<'_>, port: &Port) -> Option<&PortHealth> {
        self.assert_of(nic.topology);
        assert!(nic.ports().unwrap_or_default().contains(port), "the port belongs to another NIC");
        self.port_named(nic.label(), port.number())
    }

    /// Whether it fits `topology`: the two have the same GPUs, and no host name, address or UUID
    /// that both state differs.
    pub fn is_of(&self, topology: &Topology) -> bool {
        self.owner.as_ref().is_none_or(|owner| owner.fits(topology))
    }

    #[track_caller]
    pub(crate) fn assert_of(&self, topology: &Topology) {
        assert!(self.is_of(topology), "the health belongs to another topology");
    }

    pub(crate) fn port_named(&self, nic: &str, number: u32) -> Option<&PortHealth> {
        self.ports.iter().find(|port| *port.nic == *nic && port.port == number)
    }

    pub(crate) fn function_at(&self, address: PciAddress) -> Option<&FunctionHealth> {
        self.functions.get(&address)
    }

    /// When it was captured, by the machine's own clock; or else when the latest saved output was
    /// printed, which states no time zone. `None` for a live machine.
    pub fn saved_at(&self) -> Option<super::UnixTime> {
        self.saved_at
    }

    /// The faults met while reading it.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }
}

/// What tells the machine that a [`Health`] was read for from others.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Owner {
    host_name: Option<String>,
    /// In the order of their labels.
    gpus: Vec<GpuIdentity>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct GpuIdentity {
    vendor: Vendor,
    device_id: Option<DeviceId>,
    address: Option<PciAddress>,
    uuid: Option<Uuid>,
}

impl GpuIdentity {
    fn of(gpu: Gpu<'_>) -> Self {
        let device_id = gpu.record().device_id.value();
        Self { vendor: gpu.vendor(), device_id, address: gpu.address(), uuid: gpu.uuid() }
    }

    fn fits(self, other: Self) -> bool {
        self.vendor == other.vendor
            && agree(self.device_id, other.device_id)
            && agree(self.address, other.address)
            && agree(self.uuid, other.uuid)
    }
}

impl Owner {
    pub fn of(topology: &Topology) -> Self {
        Self {
            host_name: topology.host_name().map(String::from),
            gpus: topology.gpus().map(GpuIdentity::of).collect(),
        }
    }

    fn fits(&self, topology: &Topology) -> bool {
        agree(self.host_name.as_deref(), topology.host_name())
            && self.gpus.len() == topology.gpus().len()
            && self
                .gpus
                .iter()
                .zip(topology.gpus())
                .all(|(own, gpu)| own.fits(GpuIdentity::of(gpu)))
    }
}

/// One reading may lack what another has, as while a GPU sleeps.
fn agree<T: PartialEq>(ours: Option<T>, theirs: Option<T>) -> bool {
    ours.zip(theirs).is_none_or(|(ours, theirs)| ours == theirs)
}

/// Why the vendor's tool does not list a GPU. Worse sorts last.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Unlisted {
    /// The process may not open it.
    Barred,
    /// The tool may have run in a job or a container.
    Unexplained,
    /// Nothing kept the tool from it.
    Unreached,
}

/// A run of the vendor's tool that failed or hung.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct ToolFailure {
    pub cause: ToolFailureCause,
    /// The GPU that it names, if any.
    pub address: Option<PciAddress>,
    /// What the tool printed.
    pub quote: Text,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ToolFailureCause {
    /// The user-space libraries are of another version than the kernel module.
    VersionMismatch,
    /// The kernel module is not loaded, or does not answer.
    NoDriver,
    /// The driver runs, and has started no GPU.
    NoDevices,
    /// The tool or its library is not installed.
    NotInstalled,
    /// This process may not open the GPUs, as in a container that has lost them.
    NoAccess,
    Hang,
    Other,
}

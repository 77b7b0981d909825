//! What a process runs under, and the limits that this puts on it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::str::FromStr;

use super::{Bytes, ParseError, Text};

keywords! {
    /// Something that a process runs in or under, and that sets its limits.
    pub Enclosure {
        /// An Apptainer or Singularity container.
        Apptainer = "Apptainer",
        /// A Podman container.
        Podman = "Podman",
        /// A Docker container.
        Docker = "Docker",
        /// A container whose engine has left no mark.
        Container = "a container",
        /// A Slurm job.
        Slurm = "Slurm",
        /// A Kubernetes pod.
        Kubernetes = "Kubernetes",
        /// A service of systemd.
        Service = "a systemd service",
    }
}

impl Enclosure {
    /// Whether it gives the process files of its own.
    pub fn is_container(self) -> bool {
        !matches!(self, Self::Slurm | Self::Service)
    }
}

number! {
    /// A share of CPU time, in thousandths of one CPU.
    pub Millicpus(u64), "mCPU"
}

impl Millicpus {
    /// How many threads it keeps busy, rounded down.
    pub fn whole_cpus(self) -> usize {
        usize::try_from(self.0 / 1000).unwrap_or(usize::MAX)
    }
}

number! {
    /// A group's number. Its name can differ between a host and an image.
    pub(crate) GroupId(u32)
}

/// The most that a process may have of something. `Unlimited` sorts last.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Ceiling<T> {
    At(T),
    Unlimited,
}

impl<T: fmt::Display> fmt::Display for Ceiling<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::At(most) => most.fmt(f),
            Self::Unlimited => f.write_str("unlimited"),
        }
    }
}

impl<T: FromStr<Err = ParseError>> FromStr for Ceiling<T> {
    type Err = ParseError;
    fn from_str(text: &str) -> Result<Self, ParseError> {
        if text == "unlimited" { Ok(Self::Unlimited) } else { text.parse().map(Self::At) }
    }
}

/// `/dev/shm`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct SharedMemory {
    pub size: Option<Ceiling<Bytes>>,
    pub free: Option<Bytes>,
    /// It is there, and this process may make files in it.
    pub is_writable: Option<bool>,
}

/// `RLIMIT_MEMLOCK`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct LockedMemory {
    pub soft: Option<Ceiling<Bytes>>,
    pub hard: Option<Ceiling<Bytes>>,
    /// The kernel does not hold this process to it.
    pub is_exempt: Option<bool>,
}

/// Whether a process may open a device file that is there.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Permission {
    Granted,
    /// It may not, and members of this group may.
    NeedsGroup(GroupId),
    /// By the file's mode, or by a cgroup.
    Denied,
}

/// The files under `/dev` that GPU jobs open. One that is not listed is not there.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct DeviceAccess {
    pub files: BTreeMap<String, Permission>,
    /// It is the host's own `/dev`, where a driver's tools can still make files.
    pub is_hosts: bool,
}

/// What a program that loads libibverbs would find.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Verbs {
    pub has_library: Option<bool>,
    /// Those that are both registered and installed, such as `mlx5`.
    pub providers: BTreeSet<String>,
}

keywords! {
    /// What a copy of one of NVIDIA's driver libraries is for.
    pub(crate) LibraryKind {
        /// It came with a driver.
        Driver = "driver",
        /// It is from the forward-compatibility package, and is meant to be newer than the module.
        Compat = "compat",
        /// It is from the toolkit, to link against, and does nothing.
        Stub = "stub",
    }
}

/// The copy of one of NVIDIA's driver libraries that the loader would take.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct DriverLibrary {
    pub kind: LibraryKind,
    /// The end of its file's name, such as `550.54.15`.
    pub version: Option<String>,
    /// `LD_LIBRARY_PATH` leads to it.
    pub is_chosen: bool,
    /// `LD_LIBRARY_PATH` puts it before a copy of another version.
    pub shadows_another: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct DriverLibraries {
    pub cuda: Option<DriverLibrary>,
    pub nvml: Option<DriverLibrary>,
}

/// The first two parts of a release of Linux. The rest can name a site.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct KernelRelease {
    pub major: u32,
    pub minor: u32,
}

impl fmt::Display for KernelRelease {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

impl FromStr for KernelRelease {
    type Err = ParseError;
    fn from_str(text: &str) -> Result<Self, ParseError> {
        let mut parts = text.split(|c: char| !c.is_ascii_digit()).map(str::parse);
        match (parts.next(), parts.next()) {
            (Some(Ok(major)), Some(Ok(minor))) => Ok(Self { major, minor }),
            _ => Err(ParseError::expected("a release such as 6.8", text)),
        }
    }
}

/// A network interface.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Interface {
    pub name: Text,
    pub may_be_up: bool,
}

/// What runs on the host, and how its kernel is set, as far as the process is shown.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct HostState {
    pub kernel: Option<KernelRelease>,
    pub balances_numa: Option<bool>,
    pub runs_fabric_manager: Option<bool>,
    /// Empty where they are unknown.
    pub interfaces: Vec<Interface>,
}

/// What one process runs under, and its limits: this process, or the one that took the snapshot.
/// It is for [`doctor`](crate::doctor::doctor). By default nothing is known.
///
/// ```
/// let surroundings = gputopo::Machine::example("v100")?.surroundings()?;
/// assert_eq!(surroundings.enclosures(), None);
/// # Ok::<(), gputopo::Error>(())
/// ```
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Surroundings {
    pub(crate) enclosures: Option<Vec<Enclosure>>,
    /// The launcher's counts of nodes and ranks, and `OMP_NUM_THREADS`.
    pub(crate) counts: BTreeMap<String, String>,
    pub(crate) shared_memory: SharedMemory,
    pub(crate) locked_memory: LockedMemory,
    pub(crate) cpu_quota: Option<Ceiling<Millicpus>>,
    pub(crate) devices: Option<DeviceAccess>,
    pub(crate) verbs: Verbs,
    pub(crate) driver_libraries: DriverLibraries,
    pub(crate) host: HostState,
    /// The machine was read below another root, so `devices` are not the process's own.
    pub(crate) is_rooted_elsewhere: bool,
}

impl Surroundings {
    /// What the process runs under, innermost first. For a plain shell the list is empty.
    pub fn enclosures(&self) -> Option<&[Enclosure]> {
        self.enclosures.as_deref()
    }
}

//! What NCCL or RCCL did on one host, as its own log says.

use super::{LinkLayer, PathType, PciAddress};

/// What one host's lines of an `NCCL_DEBUG=INFO` log say. A log can be an excerpt, so what is
/// `None` or missing from a list was not printed, and may still have happened.
///
/// ```
/// use gputopo::nccl::{ProblemKind, Transport};
///
/// let logs = gputopo::Machine::open("testdata/listings/nccl-fell-back.log")?.nccl_logs();
/// assert_eq!(logs[0].network.as_deref(), Some("Socket"));
/// assert_eq!(logs[0].connections[0].transport, Transport::SharedMemory);
/// assert!(logs[0].has(ProblemKind::SharedMemoryFull));
/// # Ok::<(), gputopo::Error>(())
/// ```
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Log {
    /// The host's name. In a container, that is the container's.
    pub host: Option<String>,
    /// Which library printed it.
    pub library: Option<Library>,
    /// Its version, such as `2.27.7+cuda12.9`.
    pub version: Option<String>,
    /// The newest CUDA that the driver supports, such as `12.9`.
    pub cuda_driver: Option<String>,
    /// The ranks of the largest communicator, on all hosts.
    pub rank_count: Option<u32>,
    /// The most hosts that a communicator spans.
    pub host_count: Option<u32>,
    /// The job's GPUs on this host.
    pub gpus: Vec<LoggedGpu>,
    /// The interface over which the ranks first met.
    pub bootstrap_interface: Option<String>,
    /// The network that it chose: `IB`, `Socket` or a plugin's name.
    pub network: Option<String>,
    /// The libfabric provider, such as `efa`, where the plugin uses one.
    pub provider: Option<String>,
    /// That network's devices.
    pub nics: Vec<LoggedNic>,
    /// Each connection that it set up, once for all channels.
    pub connections: Vec<Connection>,
    /// The routes in its own graph, which it prints under `NCCL_DEBUG_SUBSYS=GRAPH`.
    pub paths: Vec<LoggedPath>,
    /// The topology file that it loaded.
    pub topology_file: Option<String>,
    /// The variables that it read. One on which the ranks differ is there once for each value.
    pub variables: Vec<Setting>,
    /// What went wrong, in the order printed. Of each kind, only the first few are kept.
    pub problems: Vec<Problem>,
    /// What could not be read, in words.
    pub gaps: Vec<String>,
}

impl Log {
    /// Whether it shows a problem of that kind.
    pub fn has(&self, kind: ProblemKind) -> bool {
        self.problems.iter().any(|problem| problem.kind == kind)
    }

    /// The value of a variable, unless the ranks differ on it.
    pub fn variable(&self, name: &str) -> Option<&str> {
        let mut settings = self.variables.iter().filter(|setting| setting.name == name);
        let first = settings.next()?;
        settings.next().is_none().then_some(&first.value)
    }

    /// Whether the network is plain TCP.
    pub fn uses_sockets(&self) -> bool {
        self.network.as_deref() == Some("Socket")
    }

    /// Whether the job is shown to keep to this host, so that its network carries no data.
    pub fn is_local(&self) -> bool {
        let fits = self.rank_count.is_some_and(|ranks| ranks as usize <= self.gpus.len());
        self.host_count.map_or(fits, |hosts| hosts == 1)
            && self.connections.iter().all(|own| own.transport != Transport::Network)
    }
}

keywords! {
    /// A collectives library.
    pub Library {
        /// NVIDIA's.
        Nccl = "NCCL",
        /// AMD's.
        Rccl = "RCCL",
    }
}

/// A GPU of the job.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct LoggedGpu {
    /// Its address, which NCCL prints from 2.5 on.
    pub address: Option<PciAddress>,
    /// NVML's number for it.
    pub index: Option<u32>,
    /// Its rank in the largest communicator.
    pub rank: Option<u32>,
    /// Whether each communicator that it began to set up was completed.
    pub is_initialised: Option<bool>,
}

/// A device of the network that NCCL chose.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct LoggedNic {
    /// The RDMA device, or for sockets the interface.
    pub name: String,
    /// The port of an RDMA device.
    pub port: Option<u32>,
    /// What that port is plugged into.
    pub link_layer: Option<LinkLayer>,
    /// Where NCCL places it, which is at the first function of its card.
    pub address: Option<PciAddress>,
    /// Whether it supports GPUDirect RDMA.
    pub gdr: Option<bool>,
}

/// One end of a [`Connection`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct ConnectionEnd {
    /// Its rank in the connection's communicator.
    pub rank: u32,
    /// Its GPU, where the log shows that to be this host's.
    pub address: Option<PciAddress>,
}

keywords! {
    /// How data passes between two ranks.
    pub Transport {
        /// From GPU to GPU, over a fabric or PCIe.
        P2p = "p2p",
        /// The same, through a third GPU.
        P2pIndirect = "p2p-indirect",
        /// Through the host's memory.
        SharedMemory = "shared-memory",
        /// Through a NIC.
        Network = "network",
    }
}

/// A way from one rank to another.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Connection {
    /// The end that printed it.
    pub own: ConnectionEnd,
    /// The other end.
    pub peer: ConnectionEnd,
    /// How data passes.
    pub transport: Transport,
    /// Set where that is the network.
    pub net: Option<NetworkUse>,
}

/// How a [`Connection`] uses the network.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct NetworkUse {
    /// NCCL's number for the device.
    pub device: u32,
    /// Its name. Ports that NCCL has fused are named as `mlx5_0+mlx5_1`.
    pub nic: Option<String>,
    /// Whether the own end sends, rather than receives.
    pub sends: bool,
    /// Whether GPUDirect RDMA is on.
    pub gdr: bool,
    /// The rank whose GPU passes the data to the NIC (PXN).
    pub through_rank: Option<u32>,
}

/// A route in NCCL's own graph, from a GPU to another or to a NIC.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct LoggedPath {
    /// The GPU.
    pub from: PciAddress,
    /// The other GPU.
    pub gpu: Option<PciAddress>,
    /// Or the NIC's name, or else NCCL's own for it, such as `NET/0`.
    pub nic: Option<String>,
    /// Its type.
    pub kind: PathType,
}

/// A variable that NCCL read.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Setting {
    /// Its name.
    pub name: String,
    /// Its value.
    pub value: String,
}

/// A warning of NCCL's, or another line that tells of a slow or failed job.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Problem {
    /// What it is about.
    pub kind: ProblemKind,
    /// NCCL's words.
    pub message: String,
}

keywords! {
    /// What a [`Problem`] is about.
    pub ProblemKind {
        /// `/dev/shm` has no room.
        SharedMemoryFull = "shared-memory-full",
        /// A shared memory segment could not be made.
        SharedMemory = "shared-memory",
        /// Another rank's segment could not be opened.
        SharedMemoryGone = "shared-memory-gone",
        /// `ibv_reg_mr` or one of its kin failed, as under a low limit on locked memory.
        MemoryRegistration = "memory-registration",
        /// A completion queue or a queue pair could not be made.
        RdmaResources = "rdma-resources",
        /// A queue pair could not be connected, as with the wrong GID.
        RdmaConnect = "rdma-connect",
        /// A transfer ended in an error.
        RdmaTransfer = "rdma-transfer",
        /// A transfer ended in a local protection error, which is status 4.
        RdmaProtection = "rdma-protection",
        /// An RDMA device failed, or its port went down.
        RdmaFailure = "rdma-failure",
        /// An RDMA device reported any other event.
        RdmaEvent = "rdma-event",
        /// It found no RDMA device, in a job that may span hosts.
        NoRdmaDevice = "no-rdma-device",
        /// It could not load libibverbs, in such a job.
        NoVerbsLibrary = "no-verbs-library",
        /// It chose TCP for such a job, and no variable told it to.
        SocketFallback = "socket-fallback",
        /// The network that `NCCL_NET` names is not there.
        NoNetwork = "no-network",
        /// It found no IP interface.
        NoInterface = "no-interface",
        /// A TCP connection could not be made.
        Connect = "connect",
        /// Another rank closed its connection, so the cause is in that rank's lines.
        PeerClosed = "peer-closed",
        /// The driver refuses P2P between two GPUs.
        P2pDisabled = "p2p-disabled",
        /// It does so though they have NVLink, and NCCL gives up.
        NvlinkP2pDisabled = "nvlink-p2p-disabled",
        /// One GPU could not map another's memory.
        PeerAccess = "peer-access",
        /// Two ranks are on one GPU.
        DuplicateGpu = "duplicate-gpu",
        /// Ranks run different versions of the library.
        VersionMismatch = "version-mismatch",
        /// A rank got a longer message than it expected.
        Disagreement = "disagreement",
        /// NVLink SHARP could not be set up.
        Nvls = "nvls",
        /// NVLink between hosts has no working IMEX channel.
        Imex = "imex",
        /// The limit on open files was reached.
        OpenFiles = "open-files",
        /// A GPU's memory is full.
        OutOfMemory = "out-of-memory",
        /// The driver is too old.
        OldDriver = "old-driver",
        /// The driver's libraries differ from its kernel module.
        DriverMismatch = "driver-mismatch",
        /// The NVSwitches are not set up, as with no fabric manager.
        FabricNotReady = "fabric-not-ready",
        /// The library has no code for the GPU.
        NoKernel = "no-kernel",
        /// A rank sees no GPU, or not the one that it asks for.
        NoGpu = "no-gpu",
        /// Another call to CUDA or HIP failed.
        Cuda = "cuda",
        /// A call to NVML failed.
        Nvml = "nvml",
        /// RCCL misses `iommu=pt` on the kernel's command line.
        Iommu = "iommu",
        /// RCCL finds automatic NUMA balancing on.
        NumaBalancing = "numa-balancing",
        /// Any other warning.
        Other = "other",
    }
}

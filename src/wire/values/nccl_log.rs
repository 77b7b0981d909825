//! The keys of what a job's log says.

use crate::model::{
    Connection, ConnectionEnd, Library, LinkLayer, Log, LoggedGpu, LoggedNic, LoggedPath,
    NetworkUse, PathType, PciAddress, Problem, ProblemKind, Setting, Transport,
};

printed! {
    /// What NCCL or RCCL did on one host. What is null or missing was not printed.
    Log {
        /// The host's name. In a container, that is the container's.
        host: Option<String>,
        /// Which library printed it.
        library: Option<Library>,
        /// Its version, such as `2.27.7+cuda12.9`.
        version: Option<String>,
        /// The newest CUDA that the driver supports, such as `12.9`.
        cuda_driver: Option<String>,
        /// The ranks of the largest communicator, on all hosts.
        rank_count: Option<u32>,
        /// The most hosts that a communicator spans.
        host_count: Option<u32>,
        /// The job's GPUs on this host.
        gpus: Vec<LoggedGpu>,
        /// The interface over which the ranks first met.
        bootstrap_interface: Option<String>,
        /// The network that it chose: `IB`, `Socket` or a plugin's name.
        network: Option<String>,
        /// The libfabric provider, such as `efa`, where the plugin uses one.
        provider: Option<String>,
        /// That network's devices.
        nics: Vec<LoggedNic>,
        /// Each connection that it set up, once for all channels.
        connections: Vec<Connection>,
        /// The routes in its own graph, which it prints under `NCCL_DEBUG_SUBSYS=GRAPH`.
        paths: Vec<LoggedPath>,
        /// The topology file that it loaded.
        topology_file: Option<String>,
        /// The variables that it read. One on which the ranks differ is there once for each value.
        variables: Vec<Setting>,
        /// What went wrong, in the order printed. Of each kind, only the first few are kept.
        problems: Vec<Problem>,
        /// What could not be read, in words.
        gaps: Vec<String>,
    }

    /// A GPU of the job.
    LoggedGpu {
        /// Its address, which NCCL prints from 2.5 on.
        address: Option<PciAddress>,
        /// NVML's number for it.
        index: Option<u32>,
        /// Its rank in the largest communicator.
        rank: Option<u32>,
        /// Whether each communicator that it began to set up was completed.
        is_initialised: Option<bool>,
    }

    /// A device of the network that NCCL chose.
    LoggedNic {
        /// The RDMA device, or for sockets the interface.
        name: String,
        /// The port of an RDMA device.
        port: Option<u32>,
        /// What that port is plugged into.
        link_layer: Option<LinkLayer>,
        /// Where NCCL places it, which is at the first function of its card.
        address: Option<PciAddress>,
        /// Whether it supports GPUDirect RDMA.
        gdr: Option<bool>,
    }

    /// One end of a connection.
    ConnectionEnd {
        /// Its rank in the connection's communicator.
        rank: u32,
        /// Its GPU, where the log shows that to be this host's.
        address: Option<PciAddress>,
    }

    /// A way from one rank to another.
    Connection {
        /// The end that printed it.
        own: ConnectionEnd,
        /// The other end.
        peer: ConnectionEnd,
        /// How data passes.
        transport: Transport,
        /// Set where that is the network.
        net: Option<NetworkUse>,
    }

    /// How a connection uses the network.
    NetworkUse {
        /// NCCL's number for the device.
        device: u32,
        /// Its name. Ports that NCCL has fused are named as `mlx5_0+mlx5_1`.
        nic: Option<String>,
        /// Whether the own end sends, rather than receives.
        sends: bool,
        /// Whether GPUDirect RDMA is on.
        gdr: bool,
        /// The rank whose GPU passes the data to the NIC (PXN).
        through_rank: Option<u32>,
    }

    /// A route in NCCL's own graph.
    LoggedPath {
        /// The GPU.
        from: PciAddress,
        /// The other GPU.
        gpu: Option<PciAddress>,
        /// Or the NIC's name, or else NCCL's own for it, such as `NET/0`.
        nic: Option<String>,
        /// Its type.
        kind: PathType,
    }

    /// A variable that NCCL read.
    Setting {
        /// Its name.
        name: String,
        /// Its value.
        value: String,
    }

    /// A line that tells of a slow or failed job.
    Problem {
        /// What it is about.
        kind: ProblemKind,
        /// NCCL's words.
        message: String,
    }
}

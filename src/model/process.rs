use super::{Basis, Bytes, GpuLabel, PciAddress, Percent, Pid, Warning};

/// Who uses which GPU.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Processes {
    /// One entry for each process on each GPU, by GPU and then by pid.
    pub users: Vec<GpuUser>,
    /// False where some users may be missing. `warnings` says why.
    pub complete: bool,
    /// The faults met while reading it.
    pub warnings: Vec<Warning>,
}

/// One process on one GPU.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct GpuUser {
    /// The GPU's label.
    pub gpu: GpuLabel,
    /// The GPU's address.
    pub address: Option<PciAddress>,
    /// The process. KFD states the host's pid, even inside a container.
    pub pid: Pid,
    /// The program's name, never its arguments.
    pub name: Option<String>,
    /// The GPU memory that it holds.
    pub memory: Option<Bytes>,
    /// Its share of the GPU: on NVIDIA, of the time in which kernels ran; on AMD, of the compute
    /// units that hold its waves at this instant.
    pub share: Option<Percent>,
    /// Its load on the memory controller. Only `nvidia-smi pmon` states it.
    pub memory_busy: Option<Percent>,
    /// The strongest sign that it uses the GPU.
    pub evidence: ProcessEvidence,
    /// How this is known.
    pub basis: Basis,
}

keywords! {
    /// What ties a process to a GPU, strongest first.
    pub ProcessEvidence {
        /// KFD lists memory or a queue for it.
        Kfd = "kfd",
        /// Saved `nvidia-smi` output lists it.
        NvidiaSmi = "nvidia-smi",
        /// Saved `amd-smi` output lists it.
        AmdSmi = "amd-smi",
        /// It is a DRM client of the GPU.
        Drm = "drm",
        /// It holds the device file open, as idle daemons do too.
        OpenFile = "open-file",
    }
}

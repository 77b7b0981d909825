use std::collections::BTreeMap;

use super::{CpuSet, NumaId, Warning};

/// The variables that change which GPUs a runtime shows, which code it loads, or NCCL's routes.
pub(crate) fn is_gpu_variable(name: &str) -> bool {
    const NAMES: [&str; 17] = [
        "NCCL_IB_DISABLE",
        "NCCL_IB_HCA",
        "NCCL_NET_GDR_C2C",
        "NCCL_NET_GDR_LEVEL",
        "NCCL_IB_GDR_LEVEL",
        "NCCL_P2P_DISABLE",
        "NCCL_P2P_LEVEL",
        "NCCL_PXN_DISABLE",
        "CUDA_DEVICE_ORDER",
        "CUDA_VISIBLE_DEVICES",
        "HIP_VISIBLE_DEVICES",
        "HSA_ENABLE_SRAMECC",
        "HSA_XNACK",
        "NVIDIA_VISIBLE_DEVICES",
        "ROCR_VISIBLE_DEVICES",
        "ZE_AFFINITY_MASK",
        "ZE_FLAT_DEVICE_HIERARCHY",
    ];
    NAMES.contains(&name) || name.starts_with("HSA_OVERRIDE_GFX_VERSION")
}

/// What one process may use of a machine: this one, or the one that took the snapshot.
///
/// The default view restricts nothing.
///
/// ```
/// use gputopo::{Machine, View, plan};
///
/// let topology = Machine::example("v100")?.topology()?;
/// let job = View::default().with_variable("CUDA_VISIBLE_DEVICES", "2,3");
/// assert_eq!(plan::plan(&topology, &job, &plan::Options::default())?.ranks.len(), 2);
/// # Ok::<(), gputopo::Error>(())
/// ```
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct View {
    pub(crate) cpus: Option<CpuSet>,
    pub(crate) memory_nodes: Option<Vec<NumaId>>,
    pub(crate) privileged: Option<bool>,
    pub(crate) variables: BTreeMap<String, String>,
    pub(crate) device_files: DeviceFiles,
    pub(crate) warnings: Vec<Warning>,
}

impl View {
    /// The CPUs that it may run on.
    pub fn cpus(&self) -> Option<&CpuSet> {
        self.cpus.as_ref()
    }

    /// The NUMA nodes that it may allocate on.
    pub fn memory_nodes(&self) -> Option<&[NumaId]> {
        self.memory_nodes.as_deref()
    }

    /// Whether it holds `CAP_SYS_ADMIN`.
    pub fn privileged(&self) -> Option<bool> {
        self.privileged
    }

    /// The value of a GPU runtime's variable, such as `ROCR_VISIBLE_DEVICES`.
    pub fn variable(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str)
    }

    /// The faults met while reading it.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// The same view with other CPUs, to plan for a job that has not started.
    #[must_use]
    pub fn with_cpus(self, cpus: CpuSet) -> Self {
        Self { cpus: Some(cpus), ..self }
    }

    /// The same view with a variable set, to ask what a runtime would then do.
    #[must_use]
    pub fn with_variable(mut self, name: &str, value: &str) -> Self {
        self.variables.insert(name.into(), value.into());
        self
    }

    /// Whether it is known that the file at `path`, under `/dev`, cannot be opened.
    pub fn bars(&self, path: &str) -> bool {
        self.device_files.bars(path)
    }

    /// Whether it is known that the `/dev/nvidiaN` of `gpu` cannot be opened, as in another job.
    pub(crate) fn bars_gpu(&self, gpu: super::AnyGpu<'_>) -> bool {
        gpu.minor().is_some_and(|minor| self.bars(&format!("/dev/nvidia{minor}")))
    }
}

/// The GPU and RDMA files under `/dev`, each with whether it may be opened.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct DeviceFiles(pub BTreeMap<String, bool>);

impl DeviceFiles {
    /// Whether `path` is denied, or missing while others of its family are there. With the whole
    /// family missing nothing is proved: snapshots omit `/dev`, and NVIDIA makes nodes on demand.
    pub fn bars(&self, path: &str) -> bool {
        let family = path.trim_end_matches(|c: char| c.is_ascii_digit());
        match self.0.get(path) {
            Some(permitted) => !permitted,
            None => self.0.keys().any(|other| other.starts_with(family)),
        }
    }
}

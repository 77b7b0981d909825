use std::collections::BTreeMap;

use super::{CpuSet, NumaId, Warning};

/// The variables that change which GPUs a runtime shows, or which code it loads.
pub(crate) fn is_gpu_variable(name: &str) -> bool {
    const NAMES: [&str; 7] = [
        "CUDA_DEVICE_ORDER",
        "CUDA_VISIBLE_DEVICES",
        "HIP_VISIBLE_DEVICES",
        "HSA_ENABLE_SRAMECC",
        "HSA_XNACK",
        "NVIDIA_VISIBLE_DEVICES",
        "ROCR_VISIBLE_DEVICES",
    ];
    NAMES.contains(&name) || name.starts_with("HSA_OVERRIDE_GFX_VERSION")
}

/// What one process may use of a machine: this one, or the one that took the snapshot.
///
/// The default view restricts nothing.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct View {
    pub(crate) cpus: Option<CpuSet>,
    pub(crate) memory_nodes: Option<Vec<NumaId>>,
    pub(crate) privileged: Option<bool>,
    pub(crate) variables: BTreeMap<String, String>,
    /// The GPU and RDMA files under `/dev`, each with whether it may be opened.
    pub(crate) device_nodes: BTreeMap<String, bool>,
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

    /// Whether `path` is denied, or missing while others of its family are there. With the whole
    /// family missing nothing is proved: snapshots omit `/dev`, and NVIDIA makes nodes on demand.
    pub(crate) fn bars(&self, path: &str) -> bool {
        let family = path.trim_end_matches(|c: char| c.is_ascii_digit());
        match self.device_nodes.get(path) {
            Some(permitted) => !permitted,
            None => self.device_nodes.keys().any(|other| other.starts_with(family)),
        }
    }
}

use std::collections::BTreeMap;

use super::{CpuSet, NumaId, Warning};

keywords! {
    /// Where a [`View`]'s variable was set. Where several set it, the one that sorts first stands.
    pub VariableOrigin {
        /// The process's environment.
        Environment = "environment",
        /// A job's saved output, such as NCCL's log. It overrules the environment in a snapshot.
        SavedOutput = "the saved output",
        /// The file that `NCCL_CONF_FILE` names, which takes the place of the user's own.
        ConfFile = "$NCCL_CONF_FILE",
        /// The user's file for NCCL.
        NcclUser = "~/.nccl.conf",
        /// The user's file for RCCL.
        RcclUser = "~/.rccl.conf",
        /// The machine's file for NCCL.
        NcclSystem = "/etc/nccl.conf",
        /// The machine's file for RCCL.
        RcclSystem = "/etc/rccl.conf",
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Variable {
    pub value: String,
    pub origin: VariableOrigin,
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
    pub(crate) variables: BTreeMap<String, Variable>,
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
    ///
    /// An `NCCL_*` variable that the environment lacks comes from NCCL's configuration files, or
    /// from RCCL's on a machine with AMD's GPUs.
    pub fn variable(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(|variable| variable.value.as_str())
    }

    /// Where that variable was set.
    pub fn variable_origin(&self, name: &str) -> Option<VariableOrigin> {
        self.variables.get(name).map(|variable| variable.origin)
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
        let variable = Variable { value: value.into(), origin: VariableOrigin::Environment };
        self.variables.insert(name.into(), variable);
        self
    }

    /// The same for a variable that a job's saved output states.
    pub(crate) fn with_variable_of_job(mut self, name: &str, value: &str) -> Self {
        let variable = Variable { value: value.into(), origin: VariableOrigin::SavedOutput };
        self.variables.insert(name.into(), variable);
        self
    }

    /// The same view with one variable unset.
    pub(crate) fn without_variable(mut self, name: &str) -> Self {
        self.variables.remove(name);
        self
    }

    /// The same view with no mask, nor any other variable.
    pub(crate) fn without_variables(&self) -> Self {
        Self { variables: BTreeMap::new(), ..self.clone() }
    }

    /// Whether it is known that the file at `path`, under `/dev`, cannot be opened.
    pub fn bars(&self, path: &str) -> bool {
        self.device_files.bars(path)
    }
}

/// The GPU and RDMA files under `/dev`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct DeviceFiles {
    /// Whether each may be opened, by its path.
    pub permitted: BTreeMap<String, bool>,
    /// The process's own `/dev` was seen, so a verbs file that is not listed is not there.
    pub lists_all_verbs: bool,
}

impl DeviceFiles {
    /// Whether `path` is denied, or known to be missing. A whole family that is missing proves
    /// nothing by itself: snapshots omit `/dev`, and NVIDIA makes its files on demand.
    pub fn bars(&self, path: &str) -> bool {
        if let Some(permitted) = self.permitted.get(path) {
            return !permitted;
        }
        let family = path.trim_end_matches(|c: char| c.is_ascii_digit());
        self.lists_all_verbs && family == "/dev/infiniband/uverbs"
            || self.permitted.keys().any(|other| other.starts_with(family))
    }

    /// Whether there is a `/dev/nvidiaN`.
    pub fn has_nvidia_gpu(&self) -> bool {
        self.permitted.keys().any(|path| path.starts_with("/dev/nvidia"))
    }

    /// Whether `path` is barred by being missing, rather than by its permissions.
    pub fn lacks(&self, path: &str) -> bool {
        self.bars(path) && !self.permitted.contains_key(path)
    }
}

//! The serialised form of a topology: schema 1 of `gputopo dump`.
//!
//! A key here is kept for good. A new one needs a default, so that older dumps still load.

use serde::{Deserialize, Serialize};

use super::{
    CpuArch, CpuSet, Error, ErrorKind, FunctionRecord, GpuRecord, KfdNode, NicRecord, NumaNode,
    Package, PciClass, Text, Warning, limits,
};

pub(crate) const SCHEMA: u32 = 1;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Wire {
    pub schema: Schema,
    pub host: Host,
    pub cpus: Option<CpuSet>,
    pub packages: Option<Vec<Package>>,
    pub numa_nodes: Option<Vec<NumaNode>>,
    pub gpus: Vec<GpuRecord>,
    pub nics: Vec<NicRecord>,
    pub functions: Vec<FunctionRecord>,
    pub kfd_nodes: Vec<KfdNode>,
    pub imports: Vec<Import>,
    pub imported_matrix: Option<ImportedMatrix>,
    pub warnings: Vec<Warning>,
}

/// The version of the document. A later one is refused before any other key is judged.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(try_from = "u32", into = "u32")]
pub(crate) struct Schema;

impl TryFrom<u32> for Schema {
    type Error = Error;
    fn try_from(version: u32) -> Result<Self, Error> {
        let message = || format!("dump schema {version} is not schema {SCHEMA}; upgrade gputopo");
        (version == SCHEMA)
            .then_some(Self)
            .ok_or_else(|| Error::new(ErrorKind::NewerFormat, message()))
    }
}

impl From<Schema> for u32 {
    fn from(_: Schema) -> Self {
        SCHEMA
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Host {
    pub name: Option<Text>,
    pub cpu_arch: Option<CpuArch>,
    pub virtual_machine: Option<bool>,
    pub nvidia_driver: Option<Text>,
    /// amdgpu's module parameter: -1 automatic, 0 retry on, 1 retry off.
    pub amdgpu_noretry: Option<i32>,
}

keywords! {
    /// The `nvidia-smi` command that saved output came from.
    pub ImportKind {
        /// `topo -m` or `topo -mp`.
        Topo = "topo",
        /// `nvlink --status`.
        Nvlink = "nvlink",
        /// `-q`, whole or with `-d`.
        Query = "query",
        /// `pmon`.
        Pmon = "pmon",
    }
}

/// One piece of saved vendor output that a topology draws on.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Import {
    pub(crate) kind: ImportKind,
    pub(crate) timestamp: Option<Text>,
}

impl Import {
    /// The command that printed it.
    pub fn kind(&self) -> ImportKind {
        self.kind
    }

    /// When it was printed, in its own words and time zone. Only `-q` says.
    pub fn timestamp(&self) -> Option<&str> {
        self.timestamp.as_deref()
    }
}

/// Saved `topo` output, under this topology's labels.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct ImportedMatrix {
    pub labels: Vec<Text>,
    pub cells: Vec<Vec<ImportedCell>>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct ImportedCell {
    pub pci: Option<PciClass>,
    pub nvlinks: Option<u8>,
}

impl ImportedMatrix {
    pub fn cell(&self, from: &str, to: &str) -> Option<ImportedCell> {
        let at = |label: &str| self.labels.iter().position(|known| &**known == label);
        self.cells.get(at(from)?)?.get(at(to)?).copied()
    }
}

impl Wire {
    /// Checks what lookups and analyses rely on.
    pub fn validate(&self) -> Result<(), Error> {
        fn ascending<K: Ord>(keys: impl Iterator<Item = K>) -> bool {
            keys.is_sorted_by(|a, b| a < b)
        }
        limits::FUNCTIONS.check(self.functions.len())?;
        limits::GPUS.check(self.gpus.len())?;
        limits::NICS.check(self.nics.len())?;
        limits::KFD_NODES.check(self.kfd_nodes.len())?;
        let placed = |f: &FunctionRecord| f.path.as_ref().is_none_or(|p| p.address == f.address);
        let partitions = self.gpus.iter().flat_map(|gpu| &gpu.partitions);
        limits::KFD_NODES.check(partitions.clone().count())?;
        let mut nodes = partitions.map(|partition| partition.kfd_node);
        let rules = [
            (ascending(self.functions.iter().map(|f| f.address)), "functions are out of order"),
            (ascending(self.gpus.iter().map(|gpu| gpu.label)), "GPU labels are out of order"),
            (ascending(self.gpus.iter().filter_map(|gpu| gpu.address)), "GPUs are out of order"),
            (ascending(self.kfd_nodes.iter().map(|node| node.id)), "KFD nodes are out of order"),
            (
                ascending(self.numa_nodes.iter().flatten().map(|n| n.id)),
                "NUMA nodes are out of order",
            ),
            (self.functions.iter().all(placed), "a function's path ends in another address"),
            (
                nodes.all(|id| super::find_kfd_node(&self.kfd_nodes, id).is_some()),
                "a partition names a KFD node that is not listed",
            ),
        ];
        match rules.into_iter().find(|(holds, _)| !holds) {
            Some((_, fault)) => Err(Error::new(ErrorKind::Damaged, fault)),
            None => Ok(()),
        }
    }
}

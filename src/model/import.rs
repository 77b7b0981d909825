//! What saved output adds to a topology.

use std::collections::BTreeMap;

use super::{Link, MegabytesPerSecond, PciAddress, PciClass, Text, Weight};

keywords! {
    /// The command that saved output came from.
    pub ImportKind {
        /// `nvidia-smi topo -m` or `topo -mp`.
        Topo = "topo",
        /// `nvidia-smi nvlink --status`.
        Nvlink = "nvlink",
        /// `nvidia-smi -q`, whole or with `-d`.
        Query = "query",
        /// `nvidia-smi pmon`.
        Pmon = "pmon",
        /// `nvidia-smi topo -p2p`.
        P2p = "p2p",
        /// The table that plain `nvidia-smi` prints.
        SmiTable = "smi-table",
        /// `nvidia-smi --query-gpu=… --format=csv`.
        SmiCsv = "smi-csv",
        /// The report of PyTorch's or vLLM's `collect_env`, or of SGLang's `check_env`.
        CollectEnv = "collect-env",
        /// `lspci`, in any of its forms.
        Lspci = "lspci",
        /// hwloc's XML.
        Hwloc = "hwloc",
        /// A topology file or dump of NCCL or RCCL.
        Nccl = "nccl",
        /// What either prints under `NCCL_DEBUG=INFO`.
        NcclLog = "nccl-log",
        /// `rocm-smi`, `rocminfo`, or `amd-smi topology` or `xgmi`.
        Rocm = "rocm",
        /// `amd-smi`'s table, or another of its commands.
        AmdSmi = "amd-smi",
        /// `dmesg` or `journalctl -k`.
        KernelLog = "kernel-log",
        /// The kernel's and the driver's files, as a bug report quotes them.
        ReportFiles = "report-files",
        /// `numactl --hardware`.
        Numactl = "numactl",
        /// `ibstat`.
        Ibstat = "ibstat",
        /// `ibv_devinfo`.
        IbvDevinfo = "ibv-devinfo",
        /// `ibdev2netdev`.
        Ibdev2netdev = "ibdev2netdev",
        /// `lscpu`.
        Lscpu = "lscpu",
        /// `dmidecode`.
        Dmidecode = "dmidecode",
    }
}

impl ImportKind {
    /// Whether it is of the board, CPUs or NICs alone, and would be the same with any GPUs or none.
    pub(crate) fn is_beside_gpus(self) -> bool {
        matches!(
            self,
            Self::Numactl
                | Self::Lscpu
                | Self::Dmidecode
                | Self::Ibstat
                | Self::IbvDevinfo
                | Self::Ibdev2netdev
        )
    }

    /// Whether it lists the bus in a form that shows when it has been cut short.
    pub(crate) fn has_end_mark(self) -> bool {
        matches!(self, Self::ReportFiles | Self::Hwloc)
    }

    /// Whether it is printed only if NVIDIA's libraries have reached the driver.
    pub(crate) fn shows_driver_answering(self) -> bool {
        matches!(self, Self::Query | Self::Topo | Self::Nvlink)
    }
}

/// One piece of saved output that a topology draws on.
#[derive(Debug, Clone, PartialEq, Eq)]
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

/// One fabric link of a GPU, as saved output lists it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct StatedWire {
    pub active: bool,
    pub rate: Option<MegabytesPerSecond>,
}

/// Where one connected link of a GPU leads, as saved output states it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct StatedEnd {
    /// The link's number, where the source gives it.
    pub link: Option<u16>,
    pub to: FarEnd,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum FarEnd {
    Device(PciAddress),
    Switch,
    Cpu,
}

/// What saved output says of the way from one device to another.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct StatedPair {
    pub pci: Option<PciClass>,
    /// 0 says that there is none.
    pub nvlinks: Option<u8>,
    /// Its kind is `None` where there is known to be none.
    pub xgmi: Option<Link>,
    pub weight: Option<Weight>,
    /// Whether the driver lets one GPU read the other's memory.
    pub p2p: Option<bool>,
}

/// A square table of [`StatedPair`]s, by device label.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct StatedPairs {
    labels: Vec<Text>,
    positions: BTreeMap<String, usize>,
    cells: Vec<Vec<StatedPair>>,
}

impl StatedPairs {
    pub fn labels(&self) -> &[Text] {
        &self.labels
    }

    pub fn rows(&self) -> &[Vec<StatedPair>] {
        &self.cells
    }

    pub fn row(&self, label: &str) -> Option<&[StatedPair]> {
        Some(&self.cells[*self.positions.get(label)?])
    }

    pub fn get(&self, from: &str, to: &str) -> Option<StatedPair> {
        Some(self.cells[*self.positions.get(from)?][*self.positions.get(to)?])
    }

    /// Adds a row and a column for `label` if it has none, and returns their position.
    pub fn add(&mut self, label: &Text) -> usize {
        if let Some(position) = self.positions.get(&**label) {
            return *position;
        }
        let position = self.labels.len();
        self.positions.insert(label.to_string(), position);
        self.labels.push(label.clone());
        self.cells.push(Vec::new());
        for row in &mut self.cells {
            row.resize(position + 1, StatedPair::default());
        }
        position
    }

    pub fn cell_mut(&mut self, row: usize, column: usize) -> &mut StatedPair {
        &mut self.cells[row][column]
    }
}

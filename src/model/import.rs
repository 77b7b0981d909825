//! What saved output adds to a topology.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{MegabytesPerSecond, PciClass, Text};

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
    }
}

/// One piece of saved output that a topology draws on.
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

/// One fabric link of a GPU, as saved output lists it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct StatedWire {
    pub active: bool,
    pub rate: Option<MegabytesPerSecond>,
}

/// What saved output says of the way from one device to another.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct StatedPair {
    pub pci: Option<PciClass>,
    /// 0 says that there is none.
    pub nvlinks: Option<u8>,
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

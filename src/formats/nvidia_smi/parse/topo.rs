//! `nvidia-smi topo -m` and `topo -mp`.

use super::affinity;
use crate::model::{CpuSet, GpuLabel, NumaId, ParseError, PciClass, Text, limits};

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Topo {
    /// The GPUs come first among the labels, in nvidia-smi's order.
    pub gpu_count: usize,
    pub matrix: ImportedMatrix,
    /// One entry for each GPU.
    pub affinities: Vec<Affinity>,
    /// Some rows or cells are missing.
    pub partial: bool,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct ImportedMatrix {
    pub labels: Vec<Text>,
    pub cells: Vec<Vec<ImportedCell>>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct ImportedCell {
    pub pci: Option<PciClass>,
    pub nvlinks: Option<u8>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Affinity {
    pub cpus: Option<CpuSet>,
    pub numa_node: Option<NumaId>,
    /// The NUMA node that is the GPU's own memory.
    pub memory_node: Option<NumaId>,
}

pub(crate) fn is_p2p_status(word: &str) -> bool {
    matches!(word, "OK" | "CNS" | "GNS" | "TNS" | "NS" | "DR" | "U")
}

/// `topo -p2p` has the same header, and other cells.
pub(crate) fn is_p2p_table(lines: &[&str]) -> bool {
    let mut rows = lines.iter().skip(1).filter(|line| line.starts_with("GPU"));
    let has_status = rows.any(|row| row.split_whitespace().any(is_p2p_status));
    // With one GPU its only cell is X, and the legend tells.
    !lines[0].contains("Affinity")
        && (has_status || lines.iter().any(|line| line.contains("Status Ok")))
}

/// In some containers, and on Windows, this follows the header in place of the rows.
pub(crate) fn is_refused(lines: &[&str]) -> bool {
    lines.iter().take(3).any(|line| line.contains("Failed to run topology matrix"))
}

/// The header's names. Where a terminal wrapped it, two can have lost the space between them.
pub(crate) fn columns<'a>(lines: &[&'a str]) -> Vec<&'a str> {
    let mut names = lines[0];
    for title in ["CPU Affinity", "NUMA Affinity", "GPU NUMA"] {
        if let Some((before, _)) = names.split_once(title) {
            names = before;
        }
    }
    let mut rows = Vec::new();
    for line in lines[1..].iter().take(limits::IMPORTED_COLUMNS.max as usize) {
        let mut words = line.split_whitespace();
        if let (Some(name), Some(first_cell)) = (words.next(), words.next())
            && cell(first_cell).is_some()
        {
            rows.push(name);
        }
    }
    let mut columns = Vec::new();
    for mut word in names
        .split_whitespace()
        .take_while(|word| !matches!(*word, "CPU" | "NUMA"))
        .take(limits::IMPORTED_COLUMNS.max as usize + 1)
    {
        // Rows come in the order of the columns, so the next row's name is the one to split off.
        while let Some(name) = rows.get(columns.len())
            && let Some(rest) = word.strip_prefix(name)
            && rest.starts_with(|c: char| c.is_ascii_alphabetic())
            && !rows.contains(&word)
        {
            columns.push(*name);
            word = rest;
        }
        columns.push(word);
    }
    columns
}

pub(crate) fn is_header(line: &str) -> bool {
    let mut words = line.split_whitespace();
    words.next() == Some("GPU0")
        && words.next().is_none_or(|word| cell(word).is_none() && !word.contains(':'))
        && (line.contains("Affinity") || line.contains("GPU1") || line == "GPU0")
}

pub(crate) fn is_cell(word: &str) -> bool {
    cell(word).is_some()
}

fn cell(word: &str) -> Option<ImportedCell> {
    let nvlinks =
        word.strip_prefix("NV").and_then(|count| count.parse().ok()).filter(|count| *count > 0);
    // Old drivers call the link between sockets SOC.
    let pci = if word == "SOC" { Some(PciClass::Sys) } else { word.parse().ok() };
    (pci.is_some() || nvlinks.is_some()).then_some(ImportedCell { pci, nvlinks })
}

/// `may_be_cut` says that the last line had no end.
pub(crate) fn parse(lines: &[&str], prompt: &str, may_be_cut: bool) -> Result<Topo, ParseError> {
    let columns = columns(lines);
    super::within(limits::IMPORTED_COLUMNS, columns.len())?;
    let mut table = Table::new(columns);
    for (number, line) in lines.iter().enumerate().skip(1) {
        table.add_row(super::without_remark(line), may_be_cut && number + 1 == lines.len())?;
    }
    if table.cells.iter().flatten().all(|cell| *cell == ImportedCell::default()) {
        return Err(ParseError::new("the topo matrix is cut off before its first row"));
    }
    if table.shows_nvlink(lines, prompt) {
        for cell in table.cells.iter_mut().flatten() {
            if cell.pci.is_some() {
                cell.nvlinks = Some(0);
            }
        }
    }
    Ok(Topo {
        gpu_count: table.tails.len(),
        affinities: affinity::of_rows(lines[0], &table.tails),
        partial: table.whole_rows < table.columns.len(),
        matrix: ImportedMatrix { labels: table.labels(lines), cells: table.cells },
    })
}

/// The matrix while it is being read.
struct Table<'a> {
    columns: Vec<&'a str>,
    cells: Vec<Vec<ImportedCell>>,
    whole_rows: usize,
    /// For each GPU, what follows its cells: its affinities.
    tails: Vec<&'a str>,
}

impl<'a> Table<'a> {
    fn new(columns: Vec<&'a str>) -> Self {
        let mut gpu_count = 0;
        while columns
            .get(gpu_count)
            .is_some_and(|name| *name == GpuLabel::at(gpu_count).to_string())
        {
            gpu_count += 1;
        }
        let size = columns.len();
        Self {
            columns,
            cells: vec![vec![ImportedCell::default(); size]; size],
            whole_rows: 0,
            tails: vec![""; gpu_count],
        }
    }

    fn position(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|column| *column == name)
    }

    /// A line that is no row is passed over.
    fn add_row(&mut self, line: &'a str, may_be_cut: bool) -> Result<(), ParseError> {
        let size = self.columns.len();
        let mut words = line.split_whitespace();
        let Some(row) = words.next().and_then(|name| self.position(name)) else { return Ok(()) };
        let mut found: Vec<_> = words.map_while(cell).take(size + 1).collect();
        let is_shifted =
            found.get(row).is_some_and(|diagonal| diagonal.pci != Some(PciClass::Same));
        if found.len() > size || is_shifted {
            return Err(ParseError::new(format_args!(
                "the topo row of {:.40} does not fit its header",
                self.columns[row]
            )));
        }
        if found.len() == size {
            self.whole_rows += 1;
            self.set_tail(row, after_words(line, size + 1), may_be_cut);
        } else {
            // The last word may itself be cut: NV1 of NV12.
            found.pop();
        }
        // The matrix is symmetric, so each row also gives a column.
        for (column, cell) in found.into_iter().enumerate() {
            let known = self.cells[row][column];
            if known != ImportedCell::default() && known != cell {
                let (a, b) = (self.columns[row], self.columns[column]);
                return Err(ParseError::new(format_args!(
                    "the topo matrix gives two values for {a:.40} and {b:.40}"
                )));
            }
            self.cells[row][column] = cell;
            self.cells[column][row] = cell;
        }
        Ok(())
    }

    fn set_tail(&mut self, row: usize, mut tail: &'a str, may_be_cut: bool) {
        // A last line may be cut inside a number, unless it reads as an earlier one does.
        if may_be_cut && !tail.ends_with("N/A") && !self.tails.contains(&tail) {
            tail = tail.trim_end_matches(|c: char| !c.is_whitespace());
        }
        if let Some(of_gpu) = self.tails.get_mut(row) {
            *of_gpu = tail;
        }
    }

    /// In `-m` a PCI cell means "no NVLink". `-mp` looks the same and leaves NVLink out.
    fn shows_nvlink(&self, lines: &[&str], prompt: &str) -> bool {
        if self.cells.iter().flatten().any(|cell| cell.nvlinks.is_some()) {
            return true;
        }
        let asked = |flag: &str| {
            prompt.contains("topo") && prompt.split_whitespace().any(|word| word == flag)
        };
        let has_legend = lines.iter().any(|line| line.starts_with("NV#"));
        !asked("-mp") && (has_legend || asked("-m") || asked("--matrix"))
    }

    /// Newer drivers head a NIC's column `NIC0`, and give its name in a legend.
    fn labels(&self, lines: &[&str]) -> Vec<Text> {
        let mut labels: Vec<_> = self.columns.iter().map(|column| Text::name(column)).collect();
        let gpus = &self.columns[..self.tails.len()];
        for (column, name) in lines.iter().filter_map(|line| legend_entry(line)) {
            if !gpus.contains(&name)
                && let Some(position) = self.position(column)
            {
                labels[position] = Text::name(name);
            }
        }
        labels
    }
}

/// The column and the device of `NIC0: mlx5_0`.
pub(crate) fn legend_entry(line: &str) -> Option<(&str, &str)> {
    let (column, name) = line.split_once(':').filter(|_| line.starts_with("NIC"))?;
    Some((column.trim(), name.split_whitespace().next()?))
}

/// What follows the first `count` words of `line`, with the space before it.
fn after_words(mut line: &str, count: usize) -> &str {
    for _ in 0..count {
        line = line.trim_start().trim_start_matches(|c: char| !c.is_whitespace());
    }
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pci_cell_rules_out_nvlink_only_in_dash_m() {
        let lines = ["GPU0 GPU1 CPU Affinity", "GPU0 X PHB 0-3", "GPU1 PHB X 0-3"];
        let nvlinks = |prompt| parse(&lines, prompt, false).unwrap().matrix.cells[0][1].nvlinks;
        assert_eq!(
            ["$ nvidia-smi topo -m", "$ nvidia-smi topo -mp", ""].map(nvlinks),
            [Some(0), None, None]
        );
    }

    #[test]
    fn a_cut_cell_is_not_believed() {
        let topo =
            parse(&["GPU0 GPU1 GPU2 CPU Affinity", "GPU0 X NV12 NV12 0-3", "GPU1 NV1"], "", true)
                .unwrap();
        assert!(topo.partial);
        assert_eq!(
            (topo.matrix.cells[1][0].nvlinks, topo.matrix.cells[1][2].nvlinks),
            (Some(12), None)
        );
    }
}

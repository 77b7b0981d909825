//! `nvidia-smi topo -m` and `topo -mp`.

use serde::{Deserialize, Serialize};

use super::affinity;
use crate::model::{CpuSet, GpuLabel, NumaId, ParseError, PciClass, Text, limits};
use crate::parse::fields;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Topo {
    /// The GPUs come first among the labels, in nvidia-smi's order.
    pub gpu_count: usize,
    pub matrix: ImportedMatrix,
    /// One entry for each GPU.
    pub affinities: Vec<Affinity>,
    /// Some rows or cells are missing.
    pub partial: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct ImportedMatrix {
    pub labels: Vec<Text>,
    pub cells: Vec<Vec<ImportedCell>>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct ImportedCell {
    pub pci: Option<PciClass>,
    pub nvlinks: Option<u8>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Affinity {
    pub cpus: Option<CpuSet>,
    pub numa_node: Option<NumaId>,
    /// The NUMA node that is the GPU's own memory.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub memory_node: Option<NumaId>,
}

/// `topo -p2p` has the same header, and other cells.
pub(super) fn is_p2p_table(lines: &[&str]) -> bool {
    let is_status = |word| matches!(word, "OK" | "CNS" | "GNS" | "TNS" | "NS" | "DR" | "U");
    let mut rows = lines.iter().skip(1).filter(|line| line.starts_with("GPU"));
    let has_status = rows.any(|row| row.split_whitespace().any(is_status));
    // With one GPU its only cell is X, and the legend tells.
    !lines[0].contains("Affinity")
        && (has_status || lines.iter().any(|line| line.contains("Status Ok")))
}

/// The header's names. Where a terminal wrapped it, two can have lost the space between them.
fn columns<'a>(lines: &[&'a str]) -> Vec<&'a str> {
    let header = lines[0];
    let names = ["CPU Affinity", "NUMA Affinity", "GPU NUMA"]
        .iter()
        .filter_map(|title| header.find(title))
        .min()
        .map_or(header, |end| &header[..end]);
    let rows = lines[1..].iter().take(limits::IMPORTED_COLUMNS.max as usize).filter_map(|line| {
        let mut words = line.split_whitespace();
        words.next().filter(|_| words.next().and_then(cell).is_some())
    });
    let rows: Vec<_> = rows.collect();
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

pub(super) fn is_header(line: &str) -> bool {
    let mut words = line.split_whitespace();
    words.next() == Some("GPU0")
        && words.next().is_none_or(|word| cell(word).is_none() && !word.contains(':'))
        && (line.contains("Affinity") || line.contains("GPU1") || line == "GPU0")
}

fn cell(word: &str) -> Option<ImportedCell> {
    let nvlinks =
        word.strip_prefix("NV").and_then(|count| count.parse().ok()).filter(|count| *count > 0);
    // Old drivers call the link between sockets SOC.
    let pci = if word == "SOC" { Some(PciClass::Sys) } else { word.parse().ok() };
    (pci.is_some() || nvlinks.is_some()).then_some(ImportedCell { pci, nvlinks })
}

/// `may_be_cut` says that the last line had no end.
pub(super) fn parse(lines: &[&str], prompt: &str, may_be_cut: bool) -> Result<Topo, ParseError> {
    let columns = columns(lines);
    let size = columns.len();
    super::within(limits::IMPORTED_COLUMNS, size)?;
    let gpu_count =
        (0..).zip(&columns).take_while(|(at, word)| **word == GpuLabel(*at).to_string()).count();

    let mut cells = vec![vec![ImportedCell::default(); size]; size];
    let mut whole_rows = 0;
    let mut tails = vec![""; gpu_count];
    for (number, line) in lines.iter().enumerate().skip(1) {
        let mut words = line.split_whitespace();
        let Some(row) =
            words.next().and_then(|label| columns.iter().position(|column| *column == label))
        else {
            continue;
        };
        let mut found: Vec<_> = words.clone().map_while(cell).take(size + 1).collect();
        if found.len() > size || found.get(row).is_some_and(|cell| cell.pci != Some(PciClass::Same))
        {
            return Err(ParseError::new(format_args!(
                "the topo row of {:.40} does not fit its header",
                columns[row]
            )));
        }
        if found.len() == size {
            whole_rows += 1;
            if row < gpu_count {
                let tail = after_words(line, size + 1);
                // A last line may be cut inside a number, unless it reads as an earlier one does.
                let is_doubtful = may_be_cut
                    && number + 1 == lines.len()
                    && !tail.ends_with("N/A")
                    && !tails.contains(&tail);
                tails[row] = if is_doubtful {
                    tail.trim_end_matches(|c: char| !c.is_whitespace())
                } else {
                    tail
                };
            }
        } else {
            // The last word may itself be cut: NV1 of NV12.
            found.pop();
        }
        for (column, cell) in found.into_iter().enumerate() {
            if ![ImportedCell::default(), cell].contains(&cells[row][column]) {
                let (a, b) = (columns[row], columns[column]);
                return Err(ParseError::new(format_args!(
                    "the topo matrix gives two values for {a:.40} and {b:.40}"
                )));
            }
            (cells[row][column], cells[column][row]) = (cell, cell);
        }
    }
    if cells.iter().flatten().all(|cell| cell.pci.is_none() && cell.nvlinks.is_none()) {
        return Err(ParseError::new("the topo matrix is cut off before its first row"));
    }

    // In `-m` a PCI cell means "no NVLink". `-mp` looks the same and leaves NVLink out.
    let asked =
        |flag: &str| prompt.contains("topo") && prompt.split_whitespace().any(|word| word == flag);
    let has_nvlink_cell = cells.iter().flatten().any(|cell| cell.nvlinks.is_some());
    let has_legend = lines.iter().any(|line| line.starts_with("NV#"));
    if has_nvlink_cell || !asked("-mp") && (has_legend || asked("-m") || asked("--matrix")) {
        let known = cells.iter_mut().flatten().filter(|cell| cell.pci.is_some());
        known.for_each(|cell| cell.nvlinks = Some(0));
    }

    let mut labels: Vec<_> = columns.iter().map(|column| Text::name(column)).collect();
    for (column, name) in
        lines.iter().flat_map(|line| fields(line, ':')).filter(|field| field.0.starts_with("NIC"))
    {
        if let Some(at) = columns.iter().position(|known| *known == column && !name.is_empty())
            && !columns[..gpu_count].contains(&name)
        {
            labels[at] = Text::name(name);
        }
    }
    Ok(Topo {
        gpu_count,
        matrix: ImportedMatrix { labels, cells },
        affinities: affinity::of_rows(lines[0], &tails),
        partial: whole_rows < size,
    })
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

use gputopo::pci::PciClass;
use gputopo::report::{Cell, Matrix};
use gputopo::{Detail, LinkKind};

use crate::Failure;
use crate::grid::{Extra, Grid, Word};
use crate::output::Status;
use crate::session::Session;
use crate::text::{self, DIM, GREEN, known, paint};

/// The most GPUs and NICs that are squeezed into one block.
const ONE_BLOCK: usize = 20;
const UNKNOWN: &str = "?";

/// Each entry is printed if a cell starts with its first part.
const LEGEND: [(&str, &str); 11] = [
    ("XGMI", "XGMI#  # xGMI links; without a number, xGMI of unknown width"),
    ("HOP", "HOP#   xGMI through other GPUs, in # hops"),
    ("NV", "NV#    # NVLinks"),
    ("PIX", "PIX    at most one PCIe switch"),
    ("PXB", "PXB    several PCIe switches"),
    ("PHB", "PHB    one host bridge"),
    ("NODE", "NODE   two host bridges on one NUMA node"),
    ("SYS", "SYS    two NUMA nodes"),
    ("PCIe", "PCIe   no fabric link; the PCI class is unknown"),
    ("-", "-      does not apply"),
    (UNKNOWN, "?      unknown"),
];

#[derive(clap::Args)]
pub struct Args {
    /// What each cell shows; JSON always has them all
    #[arg(long, value_enum, default_value = "link")]
    show: Show,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Show {
    /// xGMI or NVLink where known, else the PCI class
    Link,
    /// The PCI class, as nvidia-smi topo -mp names it
    Pci,
    /// The fabric's rate in MB/s: one link to all links
    Bandwidth,
    /// KFD's weight
    Weight,
    /// Steps over the fabric
    Hops,
    /// NCCL 2.4.7's distance
    #[value(name = "nccl-2.4")]
    Nccl,
    /// Current NCCL's type, by PCIe alone
    #[value(name = "nccl")]
    CurrentNccl,
}

impl Args {
    pub fn run(self, session: &mut Session) -> Result<Status, Failure> {
        let topology = session.topology(Detail::Distances)?;
        let matrix = Matrix::of(&topology);
        if session.wants_json() {
            return session.answer(&matrix, |_| String::new());
        }
        let mut grid = grid(&matrix, self.show);
        let mut key = legend(&grid, self.show);
        let cpus = squeeze(&mut grid, &matrix, &mut key);
        key.extend(caption(&matrix, self.show));

        let none = if matrix.gpu_count == 0 { session.no_gpus() } else { String::new() };
        let below = [cpus, text::lines(key), text::lines(&matrix.notes)];
        session.print_paragraphs([none].into_iter().chain(grid.paragraphs()).chain(below))
    }
}

fn grid(matrix: &Matrix<'_>, show: Show) -> Grid {
    // Only GPUs have a fabric.
    let is_of_fabric = matches!(show, Show::Bandwidth | Show::Weight | Show::Hops);
    let size = if is_of_fabric { matrix.gpu_count } else { matrix.labels.len() };
    let mut grid = Grid::new(&matrix.labels[..size]);
    let mut nodes = Extra { heading: "NUMA", values: Vec::new() };
    let mut cpus = Extra { heading: "CPUs", values: Vec::new() };
    for row in 0..size {
        for cell in &matrix.cells.row(row)[..size] {
            grid.push(text_of(cell, show), coloured);
        }
        nodes.values.push(Word::new(known(matrix.numa_nodes[row])));
        cpus.values.push(Word::new(text::cpus(matrix.cpus[row].as_ref())));
    }
    grid.extras = vec![nodes, cpus];
    grid
}

fn coloured(word: &str) -> String {
    if word.starts_with("XGMI") || word.starts_with("NV") {
        paint(GREEN, word)
    } else {
        word.into()
    }
}

/// Fits a usual server into one block, giving up as little as will do: first the NICs' names as
/// headings, then a space between columns, then the column of CPUs, whose lines it returns.
fn squeeze(grid: &mut Grid, matrix: &Matrix<'_>, key: &mut Vec<String>) -> String {
    let size = grid.headings.len();
    if size > ONE_BLOCK || grid.fits_one_block() {
        return String::new();
    }
    if size > matrix.gpu_count {
        for (number, heading) in grid.headings[matrix.gpu_count..].iter_mut().enumerate() {
            *heading = format!("NIC{number}");
        }
        key.push(paint(DIM, "NIC#   the NICs, in the order of their rows"));
    }
    if !grid.fits_one_block() {
        grid.gap = 1;
    }
    if !grid.fits_one_block()
        && let Some(cpus) = grid.extras.pop()
    {
        return cpu_lines(&cpus, &matrix.labels);
    }
    String::new()
}

/// Each set of local CPUs once, with the devices that have it.
fn cpu_lines(cpus: &Extra, labels: &[String]) -> String {
    let mut lines: Vec<[String; 2]> = Vec::new();
    for (value, label) in cpus.values.iter().zip(labels) {
        match lines.iter_mut().find(|[set, _]| *set == value.text) {
            Some([_, devices]) => *devices += &format!(", {label}"),
            None => lines.push([value.text.clone(), label.clone()]),
        }
    }
    text::table(["CPUs", "Local to"], lines)
}

fn legend(grid: &Grid, show: Show) -> Vec<String> {
    let mut lines = Vec::new();
    for (start, line) in LEGEND {
        // NCCL's words look like nvidia-smi's, and mean something else.
        let applies = start.len() == 1 || !matches!(show, Show::Nccl | Show::CurrentNccl);
        if applies && grid.has_word_starting_with(start) {
            lines.push(paint(DIM, line));
        }
    }
    lines
}

fn caption(matrix: &Matrix<'_>, show: Show) -> Option<String> {
    Some(match show {
        Show::Bandwidth => "MB/s in one direction, from one link to all links together. 0-0: no \
                            direct link."
            .into(),
        Show::CurrentNccl => "NCCL 2.30.7's types by PCIe alone. `gputopo nccl` adds the fabric \
                              and its detours."
            .into(),
        Show::Nccl => format!(
            "NCCL 2.4.7's distances, which are never SYS on POWER. NCCL_MIN_NRINGS defaults to {} \
             here.",
            known(matrix.nccl_2_4_min_rings)
        ),
        _ => return None,
    })
}

fn text_of(cell: &Cell, show: Show) -> String {
    let fabric = cell.link.filter(|link| link.kind != LinkKind::None);
    let without_fabric = cell.link.map(|_| "-".to_owned());
    let class = |class: Option<PciClass>| class.map(|class| class.to_string());
    let text = match (show, fabric) {
        (Show::Weight, _) => cell.weight.map(|weight| weight.to_string()),
        _ if cell.pci == Some(PciClass::Same) => class(cell.pci),
        (Show::Link, _) => cell.word(),
        (Show::Pci, _) => class(cell.pci),
        (Show::CurrentNccl, _) => cell.nccl.map(|kind| kind.to_string()),
        (Show::Nccl, _) => class(cell.nccl_2_4),
        (Show::Bandwidth | Show::Hops, None) => without_fabric,
        (Show::Bandwidth, Some(link)) if link.count == Some(0) => Some("0-0".into()),
        (Show::Bandwidth, Some(link)) => link
            .min_bandwidth
            .zip(link.max_bandwidth)
            .map(|(min, max)| format!("{}-{}", min.get(), max.get())),
        (Show::Hops, Some(link)) => link.hops.map(|hops| hops.to_string()),
    };
    text.unwrap_or_else(|| UNKNOWN.into())
}

use std::ops::Range;

use gputopo::export::report::{Cell, Matrix};
use gputopo::{Detail, LinkKind, PciClass};

use crate::Failure;
use crate::output::Status;
use crate::session::Session;
use crate::text::{self, DIM, GREEN, known, paint};

/// Columns past this width go into a further block. Sixteen GPUs fit in one.
const WIDTH: usize = 120;
/// The most GPUs and NICs that stay in one block, if need be by numbering the NICs' columns.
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
        let matrix = Matrix::of(&session.topology(Detail::Distances)?);
        session.answer(&matrix, |matrix| {
            let none = if matrix.gpu_count == 0 { session.no_gpus() } else { String::new() };
            text::paragraphs([none, render(matrix, self.show)])
        })
    }
}

fn render(matrix: &Matrix, show: Show) -> String {
    let gpus = matrix.gpu_count;
    // Only GPUs have a fabric.
    let size = if matches!(show, Show::Bandwidth | Show::Weight | Show::Hops) {
        gpus
    } else {
        matrix.labels.len()
    };
    let cells: Vec<Vec<_>> = matrix.cells[..size]
        .iter()
        .map(|row| row[..size].iter().map(|cell| text_of(cell, show)).collect())
        .collect();
    let used = |start: &str| cells.iter().flatten().any(|cell| cell.starts_with(start));
    let legend = LEGEND
        .iter()
        .filter(|(start, _)| {
            used(start) && !(matches!(show, Show::Nccl | Show::CurrentNccl) && start.len() > 1)
        })
        .map(|(_, line)| paint(DIM, line));
    let caption = match show {
        Show::Bandwidth => Some(
            "MB/s in one direction, from one link to all links together. 0-0: no direct link."
                .into(),
        ),
        Show::CurrentNccl => Some(
            "NCCL 2.30.7's types by PCIe alone. `gputopo nccl` adds the fabric and its detours."
                .into(),
        ),
        Show::Nccl => Some(format!(
            "NCCL 2.4.7's distances, which are never SYS on POWER. NCCL_MIN_NRINGS defaults to {} \
             here.",
            known(matrix.nccl_2_4_min_rings)
        )),
        _ => None,
    };
    let mut headings = matrix.labels.clone();
    let mut key = None;
    if size <= ONE_BLOCK && size > gpus && column_blocks(&headings, &cells).count() > 1 {
        for (number, heading) in headings[gpus..].iter_mut().enumerate() {
            *heading = format!("N{number}");
        }
        key = Some(paint(DIM, "N#     the NICs, in the order of their rows"));
    }
    let mut blocks = Vec::new();
    blocks.extend(
        column_blocks(&headings, &cells).map(|columns| block(matrix, &headings, &cells, columns)),
    );
    text::paragraphs(
        blocks
            .into_iter()
            .chain([text::lines(legend.chain(key).chain(caption)), text::lines(&matrix.notes)]),
    )
}

fn text_of(cell: &Cell, show: Show) -> String {
    let fabric = cell.link.filter(|link| link.kind != LinkKind::None);
    let without_fabric = cell.link.map(|_| "-".to_owned());
    let class = |class: Option<PciClass>| class.map(|class| class.to_string());
    let text = match (show, fabric) {
        (Show::Weight, _) => cell.weight.map(|weight| weight.to_string()),
        _ if cell.pci == Some(PciClass::Same) => class(cell.pci),
        (Show::Link, Some(link)) => Some(match (link.kind, link.hops) {
            (_, Some(hops @ 2..)) => format!("HOP{hops}"),
            (LinkKind::Nvlink, _) => format!("NV{}", text::join(link.count, "")),
            _ => format!("XGMI{}", text::join(link.count, "")),
        }),
        (Show::Link, None) => class(cell.pci).or(cell.link.map(|_| "PCIe".into())),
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

fn column_blocks(labels: &[String], cells: &[Vec<String>]) -> impl Iterator<Item = Range<usize>> {
    let mut blocks: Vec<(Range<usize>, usize)> = Vec::new();
    for (column, label) in labels.iter().enumerate().take(cells.len()) {
        let width = cells.iter().map(|row| row[column].len()).fold(label.len(), usize::max) + 2;
        match blocks.last_mut().filter(|(_, used)| used + width <= WIDTH) {
            Some((columns, used)) => (columns.end, *used) = (column + 1, *used + width),
            None => blocks.push((column..column + 1, width)),
        }
    }
    blocks.into_iter().map(|(columns, _)| columns)
}

fn block(
    matrix: &Matrix,
    headings: &[String],
    cells: &[Vec<String>],
    columns: Range<usize>,
) -> String {
    let is_last = columns.end == cells.len();
    let header = [""]
        .into_iter()
        .chain(headings[columns.clone()].iter().map(String::as_str))
        .chain(["NUMA", "CPUs"].into_iter().filter(|_| is_last));
    let colour = |cell: &String| {
        if cell.starts_with("XGMI") || cell.starts_with("NV") {
            paint(GREEN, cell)
        } else {
            cell.clone()
        }
    };
    let rows = cells.iter().enumerate().map(|(at, row)| {
        let locality =
            is_last.then(|| [known(matrix.numa_nodes[at]), text::cpus(matrix.cpus[at].as_ref())]);
        [matrix.labels[at].clone()]
            .into_iter()
            .chain(row[columns.clone()].iter().map(colour))
            .chain(locality.into_iter().flatten())
    });
    text::table(header, rows)
}

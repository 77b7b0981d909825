//! The matrix as a heat map.

use std::collections::BTreeMap;

use maud::{Markup, html};

use crate::model::{LinkKind, PciClass, Topology};
use crate::report::{Cell, Matrix};

/// A larger table is of no use to the eye.
const MOST_DEVICES: usize = 48;

/// A class of the style sheet, and what it means. Nearer sorts first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Heat {
    class: &'static str,
    meaning: &'static str,
}

fn heat(cell: &Cell, most_links: Option<u32>) -> Heat {
    let fabric = cell.link.filter(|link| link.kind != LinkKind::None);
    let (class, meaning) = match (fabric, cell.pci) {
        (_, Some(PciClass::Same)) | (None, None) => ("x", ""),
        (Some(link), _) if link.hops > Some(1) => ("c", "HOP: the fabric, through other GPUs"),
        (Some(link), _) if link.count == most_links => ("a", "NV, XGMI: so many direct links"),
        (Some(_), _) => ("b", "fewer direct links"),
        (None, Some(PciClass::Pix | PciClass::Pxb)) => ("d", "PIX, PXB: PCIe switches"),
        (None, Some(PciClass::Phb)) => ("e", "PHB: one host bridge"),
        (None, Some(PciClass::Node)) => ("f", "NODE: one NUMA node"),
        (None, Some(PciClass::Sys)) => ("g", "SYS: across NUMA nodes"),
    };
    Heat { class, meaning }
}

pub(super) fn map(topology: &Topology) -> Markup {
    let matrix = Matrix::of(topology);
    let size = matrix.labels.len().min(MOST_DEVICES);
    if size < 2 {
        return html! {};
    }
    let labels = &matrix.labels[..size];
    let rows: Vec<_> = matrix.cells.rows().take(size).collect();
    let cells = || rows.iter().flat_map(|row| &row[..size]);
    let most_links = cells()
        .filter(|cell| cell.pci != Some(PciClass::Same))
        .filter_map(|cell| cell.link?.count)
        .max()
        .filter(|count| *count > 0);
    let key: BTreeMap<_, _> =
        cells().map(|cell| heat(cell, most_links)).map(|it| (it.class, it.meaning)).collect();
    html! {
        h2 { "Matrix" }
        div.wide { table.heat {
            thead { tr { td {} @for label in labels { th { (label) } } } }
            @for (label, row) in labels.iter().zip(&rows) {
                tr {
                    th { (label) }
                    @for cell in &row[..size] {
                        td class=(heat(cell, most_links).class) { (cell.word().as_deref().unwrap_or("?")) }
                    }
                }
            }
        } }
        p.key {
            @for (class, meaning) in key.into_iter().filter(|(_, meaning)| !meaning.is_empty()) {
                span class=(class) { (meaning) }
            }
        }
        @if size < matrix.labels.len() {
            p.dim { "These are the first " (size) " of " (matrix.labels.len()) " devices." }
        }
    }
}

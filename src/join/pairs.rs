//! A saved table of pairs, checked against the PCI tree and stored under this topology's labels.

use super::mismatch::{Refusal, mismatch};
use super::numbered::{Described, Known};
use super::precedence::merge_pair;
use crate::catalog::{self, Nvlink};
use crate::evidence::{Account, MatrixDevice};
use crate::model::{
    ByAddress, Fact, FunctionRecord, GpuLabel, GpuRecord, NicPurpose, NumaId, PciAddress, PciClass,
    Seat, StatedPair, Text, pci_class,
};

/// The device that a row of the table stands for.
struct Row<'a> {
    label: Text,
    gpu: Option<&'a GpuRecord>,
    seat: Option<Seat<'a>>,
    /// False for a NIC that the machine does not offer to jobs.
    is_known: bool,
}

pub(super) fn add(
    described: &mut Described,
    account: &Account,
    labels: &[Option<GpuLabel>],
    known: &Known<'_>,
) -> Result<(), Refusal> {
    let Some(matrix) = &account.matrix else { return Ok(()) };
    let rows: Vec<_> =
        matrix.devices.iter().map(|device| row(device, labels, &described.gpus, known)).collect();
    let mut cells = Vec::new();
    for (from, line) in rows.iter().zip(&matrix.cells) {
        for (to, cell) in rows.iter().zip(line) {
            let (Some(from), Some(to)) = (from, to) else { continue };
            if from.is_known
                && to.is_known
                && let Some(reason) = contradiction(known.functions, from, to, cell)
            {
                return Err(mismatch(format_args!("{} to {} is {reason}", from.label, to.label)));
            }
            cells.push((from, to, *cell));
        }
    }
    let stated = &mut described.stated_pairs;
    for (from, to, cell) in cells {
        let (from, to) = (stated.add(&from.label), stated.add(&to.label));
        merge_pair(stated.cell_mut(from, to), cell);
    }
    Ok(())
}

fn row<'a>(
    device: &MatrixDevice,
    labels: &[Option<GpuLabel>],
    gpus: &'a [GpuRecord],
    known: &Known<'a>,
) -> Option<Row<'a>> {
    let seat = |address: Option<PciAddress>, numa_node: Fact<NumaId>| {
        let function = known.functions.at(address?)?;
        Some(Seat { function, numa_node: numa_node.value().or(function.numa_node.value()) })
    };
    Some(match device {
        MatrixDevice::Gpu(position) => {
            let label = labels[*position]?;
            let gpu = &gpus[label.position()];
            let seat = seat(gpu.address, gpu.numa_node);
            Row { label: Text::new(label.to_string()), gpu: Some(gpu), seat, is_known: true }
        }
        MatrixDevice::Nic(name) => {
            let nic =
                known.nics.iter().find(|nic| nic.label == *name && nic.purpose == NicPurpose::Jobs);
            let seat = nic.and_then(|nic| seat(nic.address, nic.numa_node));
            Row { label: name.clone(), gpu: None, seat, is_known: nic.is_some() }
        }
    })
}

fn contradiction(
    functions: &[FunctionRecord],
    from: &Row<'_>,
    to: &Row<'_>,
    cell: &StatedPair,
) -> Option<String> {
    let by_tree = if from.label == to.label {
        Some(PciClass::Same)
    } else {
        from.seat.zip(to.seat).and_then(|(from, to)| pci_class(functions, from, to))
    };
    let layout = from.seat.and_then(|seat| seat.function.layout.as_ref());
    match (by_tree, cell.pci) {
        // Some drivers print SYS between the host bridges of one node.
        (Some(PciClass::Node), Some(PciClass::Sys)) => {}
        // The tool saw the hypervisor's tree, and not the layout that a file supplies.
        _ if layout.is_some_and(|layout| layout.overrides_pci) => {}
        (Some(ours), Some(theirs)) if ours != theirs => {
            return Some(format!("{ours} here, and {theirs} in the matrix"));
        }
        _ => {}
    }
    let count = u32::from(cell.nvlinks?);
    let possible = match from.gpu.map_or(Nvlink::None, catalog::nvlink) {
        Nvlink::None => 0,
        Nvlink::Fixed(links, _) => links,
        Nvlink::Possible => return None,
    };
    (count > possible)
        .then(|| format!("NV{count} in the matrix, and {} has {possible} NVLinks", from.label))
}

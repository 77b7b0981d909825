//! A saved table of pairs, checked against the PCI tree and stored under this topology's labels.

use super::{Draft, mismatch};
use crate::catalog::{self, Nvlink};
use crate::collect::{Account, MatrixDevice, MatrixReport};
use crate::model::{Device, Error, GpuLabel, PciClass, StatedPair, Text, Topology};

pub(super) fn add(
    mut draft: Draft,
    account: &Account,
    gpus: &[Option<GpuLabel>],
) -> Result<Draft, Error> {
    let Some(matrix) = &account.matrix else { return Ok(draft) };
    let mut labels = Vec::new();
    for device in &matrix.devices {
        labels.push(match device {
            MatrixDevice::Gpu(position) => {
                gpus[*position].map(|label| Text::new(label.to_string()))
            }
            MatrixDevice::Nic(name) => Some(name.clone()),
        });
    }

    // The rule for a pair's class is the model's own, so ask it.
    let topology = Topology::from_records(draft.records);
    check(&topology, account, matrix, &labels)?;
    draft.records = topology.into_records();

    let stated = &mut draft.records.stated_pairs;
    let positions: Vec<_> = labels.iter().map(|label| Some(stated.add(label.as_ref()?))).collect();
    for (row, from) in matrix.cells.iter().zip(&positions) {
        for (theirs, to) in row.iter().zip(&positions) {
            let Some((from, to)) = from.zip(*to) else { continue };
            // `-m` and `-mp` of one machine each know what the other leaves out.
            let ours = stated.cell_mut(from, to);
            ours.pci = theirs.pci.or(ours.pci);
            ours.nvlinks = theirs.nvlinks.or(ours.nvlinks);
        }
    }
    Ok(draft)
}

fn check(
    topology: &Topology,
    account: &Account,
    matrix: &MatrixReport,
    labels: &[Option<Text>],
) -> Result<(), Error> {
    let named = |label: &Option<Text>| {
        topology.devices().find(|device| Some(&*device.label()) == label.as_deref())
    };
    let devices: Vec<_> = labels.iter().map(named).collect();
    for (row, from) in matrix.cells.iter().zip(&devices) {
        for (cell, to) in row.iter().zip(&devices) {
            if let Some((from, to)) = from.zip(*to)
                && let Some(reason) = contradiction(from, to, cell)
            {
                return Err(mismatch(
                    account,
                    format_args!("{} to {} is {reason}", from.label(), to.label()),
                ));
            }
        }
    }
    Ok(())
}

fn contradiction(from: Device<'_>, to: Device<'_>, cell: &StatedPair) -> Option<String> {
    match (from.pci_class(to), cell.pci) {
        // Some drivers print SYS between the host bridges of one node.
        (Some(PciClass::Node), Some(PciClass::Sys)) => {}
        (Some(ours), Some(theirs)) if ours != theirs => {
            return Some(format!("{ours} here, and {theirs} in the matrix"));
        }
        _ => {}
    }
    let count = u32::from(cell.nvlinks?);
    let record =
        from.as_any_gpu().map(|gpu| &from.topology().records().gpus[gpu.label().position()]);
    let possible = match record.map_or(Nvlink::None, catalog::nvlink) {
        Nvlink::None => 0,
        Nvlink::Fixed(links, _) => links,
        Nvlink::Possible => return None,
    };
    (count > possible)
        .then(|| format!("NV{count} in the matrix, and {} has {possible} NVLinks", from.label()))
}

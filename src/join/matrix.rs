//! A saved table of pairs, checked against the PCI tree and stored under this topology's labels.

use super::mismatch;
use crate::catalog::{self, Nvlink};
use crate::collect::{Account, MatrixDevice, MatrixReport};
use crate::model::{Device, Error, GpuLabel, PciClass, Records, StatedPair, Text, Topology};

pub(super) fn add(
    records: &mut Records,
    account: &Account,
    gpus: &[Option<GpuLabel>],
) -> Result<(), Error> {
    let Some(matrix) = &account.matrix else { return Ok(()) };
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
    let topology = Topology::from_records(std::mem::take(records));
    let outcome = check(&topology, account, matrix, &labels);
    *records = topology.into_records();
    outcome?;

    let stated = &mut records.stated_pairs;
    let positions: Vec<_> = labels.iter().map(|label| Some(stated.add(label.as_ref()?))).collect();
    for (row, from) in matrix.cells.iter().zip(&positions) {
        for (theirs, to) in row.iter().zip(&positions) {
            let Some((from, to)) = from.zip(*to) else { continue };
            // `-m` and `-mp` of one machine each know what the other leaves out.
            let ours = stated.cell_mut(from, to);
            ours.pci = theirs.pci.or(ours.pci);
            ours.nvlinks = theirs.nvlinks.or(ours.nvlinks);
            ours.xgmi =
                theirs.xgmi.filter(|link| link.count.is_some()).or(ours.xgmi).or(theirs.xgmi);
            ours.weight = theirs.weight.or(ours.weight);
            ours.p2p = theirs.p2p.or(ours.p2p);
        }
    }
    Ok(())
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
        // The tool saw the hypervisor's tree, and not the layout that a file supplies.
        _ if from
            .as_function()
            .and_then(|function| function.layout())
            .is_some_and(|layout| layout.overrides_pci) => {}
        (Some(ours), Some(theirs)) if ours != theirs => {
            return Some(format!("{ours} here, and {theirs} in the matrix"));
        }
        _ => {}
    }
    let count = u32::from(cell.nvlinks?);
    let record = from.as_gpu().map(|gpu| &from.topology().records().gpus[gpu.label().position()]);
    let possible = match record.map_or(Nvlink::None, catalog::nvlink) {
        Nvlink::None => 0,
        Nvlink::Fixed(links, _) => links,
        Nvlink::Possible => return None,
    };
    (count > possible)
        .then(|| format!("NV{count} in the matrix, and {} has {possible} NVLinks", from.label()))
}

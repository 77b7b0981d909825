//! Saved `nvidia-smi` output, joined to a topology. It fills gaps and overrides no observed fact.

mod alone;
mod readings;

pub(crate) use alone::topology_of;
pub(crate) use readings::{add_processes, add_telemetry};

use crate::model::catalog::{self, Nvlink};
use crate::model::{
    Basis, Error, ErrorKind, Field, GpuRecord, Import, ImportedMatrix, PciClass, Provenance, Text,
    Topology, Uuid, Vendor, Warning, inferred,
};
use crate::parse::smi::{NvlinkGpu, Output, Query, Topo};

fn mismatch(reason: impl std::fmt::Display) -> Error {
    Error::new(
        ErrorKind::Mismatch,
        format!("the saved nvidia-smi output is not of this machine: {reason}"),
    )
}

/// The GPUs that nvidia-smi numbers, in its order, as positions in `gpus`.
fn numbered(gpus: &[GpuRecord]) -> Vec<usize> {
    (0..gpus.len()).filter(|at| gpus[*at].is_listed_by_nvidia_smi()).collect()
}

pub(crate) fn join(topology: &mut Topology, outputs: &[Output]) -> Result<(), Error> {
    if !outputs.is_empty() && topology.0.gpus.iter().all(|gpu| gpu.vendor != Vendor::Nvidia) {
        return Err(mismatch("it has no NVIDIA GPU"));
    }
    // `-q` goes first: it can supply the UUIDs that the others are joined by.
    let mut ordered: Vec<_> = outputs.iter().collect();
    ordered.sort_by_key(|output| !matches!(output, Output::Query(_)));
    for output in ordered {
        let mut timestamp = None;
        match output {
            Output::Query(query) => {
                join_query(topology, query)?;
                timestamp.clone_from(&query.timestamp);
            }
            Output::Nvlink(gpus) => join_nvlink(topology, gpus)?,
            Output::Topo(topo) => join_topo(topology, topo)?,
            Output::Pmon(rows) => {
                let count = numbered(&topology.0.gpus).len();
                if let Some((index, _)) =
                    rows.iter().find(|(index, _)| usize::from(index.0) >= count)
                {
                    return Err(mismatch(format_args!(
                        "pmon names GPU {index}, and it has {count}"
                    )));
                }
            }
        }
        topology.0.imports.push(Import { kind: output.kind(), timestamp });
    }
    Ok(())
}

fn warn_partial(topology: &mut Topology, message: impl std::fmt::Display) {
    let warning = Warning::incomplete(message);
    if !topology.0.warnings.contains(&warning) {
        topology.0.warnings.push(warning);
    }
}

fn import<T>(facts: &mut Provenance, field: Field, ours: &mut Option<T>, theirs: Option<T>) {
    if let Some(value) = theirs.filter(|_| facts.basis(field) != Ok(Basis::Observed)) {
        *ours = facts.keep(field, Ok((value, Basis::Imported)));
    }
}

/// Checks that `model` and `uuid` can be `gpu`'s, and takes them where it has none.
fn identify(gpu: &mut GpuRecord, model: Option<&Text>, uuid: Option<Uuid>) -> Result<(), Error> {
    let arch = model.and_then(|name| catalog::arch_of_nvidia_name(name));
    if let Some((ours, theirs)) = gpu.uuid.zip(uuid).filter(|(ours, theirs)| ours != theirs) {
        return Err(mismatch(format_args!("{} is {ours}, not {theirs}", gpu.label)));
    }
    if let Some((ours, theirs)) = gpu.arch.zip(arch).filter(|(ours, theirs)| ours != theirs) {
        return Err(mismatch(format_args!("{} is {ours}, not {theirs}", gpu.label)));
    }
    import(&mut gpu.provenance, Field::Uuid, &mut gpu.uuid, uuid);
    import(&mut gpu.provenance, Field::Model, &mut gpu.model, model.cloned());
    if gpu.arch.is_none() {
        let by_id = gpu.device_id.and_then(|id| catalog::arch(gpu.vendor.id(), id));
        gpu.arch = gpu.provenance.keep(Field::Arch, inferred(by_id.or(arch)));
        gpu.assume_wavefront_size();
    }
    Ok(())
}

fn join_query(topology: &mut Topology, query: &Query) -> Result<(), Error> {
    for (address, theirs) in &query.gpus {
        let ours = topology
            .0
            .gpus
            .iter_mut()
            .find(|gpu| gpu.address == Some(*address) && gpu.vendor == Vendor::Nvidia);
        let gpu =
            ours.ok_or_else(|| mismatch(format_args!("it has no NVIDIA GPU at {address}")))?;
        if let Some((ours, theirs)) =
            gpu.device_id.zip(theirs.device_id).filter(|(ours, theirs)| ours != theirs)
        {
            return Err(mismatch(format_args!("{} is device {ours}, not {theirs}", gpu.label)));
        }
        gpu.device_id = gpu.device_id.or(theirs.device_id);
        identify(gpu, theirs.model.as_ref(), theirs.uuid)?;
        import(&mut gpu.provenance, Field::Memory, &mut gpu.memory_bytes, theirs.memory_bytes);
        import(&mut gpu.provenance, Field::Minor, &mut gpu.minor, theirs.minor);
    }
    topology.0.host.nvidia_driver = topology.0.host.nvidia_driver.take().or(query.driver.clone());
    let expected = query.attached.unwrap_or(0).max(numbered(&topology.0.gpus).len());
    if query.gpus.len() < expected {
        warn_partial(
            topology,
            format_args!(
                "saved nvidia-smi -q output covers {} of {expected} GPUs",
                query.gpus.len()
            ),
        );
    }
    Ok(())
}

fn join_nvlink(topology: &mut Topology, listed: &[NvlinkGpu]) -> Result<(), Error> {
    let order = numbered(&topology.0.gpus);
    let mut covered = 0;
    for theirs in listed {
        let gpus = &mut topology.0.gpus;
        let by_uuid = gpus.iter().position(|gpu| gpu.uuid.is_some() && gpu.uuid == theirs.uuid);
        // An index means the same to both only when both see the same GPUs.
        let same_gpus = listed.len() == order.len() || gpus.iter().any(|gpu| gpu.address.is_none());
        let by_index = order.get(usize::from(theirs.index.0)).copied().filter(|_| same_gpus);
        let Some(at) = by_uuid.or(by_index) else {
            let all_known =
                gpus.iter().all(|gpu| gpu.vendor != Vendor::Nvidia || gpu.uuid.is_some());
            match theirs.uuid {
                Some(uuid) if all_known => {
                    return Err(mismatch(format_args!("it has no GPU with UUID {uuid}")));
                }
                _ => continue,
            }
        };
        let gpu = &mut gpus[at];
        identify(gpu, Some(&theirs.model), theirs.uuid)?;
        let Some(links) = &theirs.links else { continue };
        gpu.imported_nvlinks = Some(links.clone());
        covered += usize::from(!theirs.partial && gpu.unlisted_nvlinks() == 0);
    }
    if covered < order.len() {
        warn_partial(
            topology,
            format_args!(
                "saved nvidia-smi nvlink output gives all links of {covered} of {} GPUs",
                order.len()
            ),
        );
    }
    Ok(())
}

fn join_topo(topology: &mut Topology, topo: &Topo) -> Result<(), Error> {
    let order = numbered(&topology.0.gpus);
    if topo.gpu_count != order.len() {
        return Err(mismatch(format_args!(
            "the matrix has {} GPUs, and the machine {}",
            topo.gpu_count,
            order.len()
        )));
    }
    let mut matrix = topo.matrix.clone();
    for (label, at) in matrix.labels.iter_mut().zip(&order) {
        *label = Text::new(topology.0.gpus[*at].label.to_string());
    }
    check_cells(topology, &matrix)?;
    for (theirs, at) in topo.affinities.iter().zip(order) {
        // Where PCI lists the GPU, nvidia-smi only repeats what the kernel told it.
        let in_pci =
            topology.0.gpus[at].address.is_some_and(|address| topology.function(address).is_some());
        if let Some(gpu) = topology.0.gpus.get_mut(at).filter(|_| !in_pci) {
            import(&mut gpu.provenance, Field::NumaNode, &mut gpu.numa_node, theirs.numa_node);
            import(&mut gpu.provenance, Field::Cpus, &mut gpu.cpus, theirs.cpus.clone());
        }
    }
    if topo.partial {
        warn_partial(topology, "the saved nvidia-smi topo matrix is cut off");
    }
    // `-m` and `-mp` of one machine each know what the other leaves out.
    if let Some(earlier) = topology.0.imported_matrix.take() {
        for (row, from) in matrix.cells.iter_mut().zip(&matrix.labels) {
            for (cell, earlier) in row
                .iter_mut()
                .zip(&matrix.labels)
                .filter_map(|(cell, to)| Some((cell, earlier.cell(from, to)?)))
            {
                (cell.pci, cell.nvlinks) =
                    (cell.pci.or(earlier.pci), cell.nvlinks.or(earlier.nvlinks));
            }
        }
    }
    topology.0.imported_matrix = Some(matrix);
    Ok(())
}

fn check_cells(topology: &Topology, matrix: &ImportedMatrix) -> Result<(), Error> {
    let named = |label: &Text| topology.devices().find(|device| device.label() == **label);
    let devices: Vec<_> = matrix.labels.iter().map(named).collect();
    for (row, from) in matrix.cells.iter().zip(&devices) {
        for (cell, (a, b)) in
            row.iter().zip(&devices).filter_map(|(cell, to)| Some((cell, from.zip(*to)?)))
        {
            let pair = || format!("{} to {}", a.label(), b.label());
            match (a.pci_class(b), cell.pci) {
                // Some drivers print SYS between the host bridges of one node.
                (Some(PciClass::Node), Some(PciClass::Sys)) => {}
                (Some(ours), Some(theirs)) if ours != theirs => {
                    return Err(mismatch(format_args!(
                        "{} is {ours} here, and {theirs} in the matrix",
                        pair()
                    )));
                }
                _ => {}
            }
            let count = u32::from(cell.nvlinks.unwrap_or(0));
            let possible = match a.gpu.map_or(Nvlink::None, GpuRecord::nvlink) {
                Nvlink::None => 0,
                Nvlink::Fixed(links, _) => links,
                Nvlink::Possible => count,
            };
            if count > possible {
                return Err(mismatch(format_args!(
                    "{} is NV{count} in the matrix, and {} has {possible} NVLinks",
                    pair(),
                    a.label()
                )));
            }
        }
    }
    Ok(())
}

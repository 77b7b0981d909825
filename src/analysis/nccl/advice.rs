//! The notes and warnings on a prediction's network.

use std::collections::BTreeSet;

use super::system::System;
use super::variables::NamedNetwork;
use super::{Prediction, variables};
use crate::analysis::plan;
use crate::model::{Nic, Remedy, Topology, View, Warning, WarningKind, join};

pub(super) const DATA_DIRECT: &str =
    "NCCL moves a NIC to its Data Direct function, and the input does not pair them";

pub(super) fn add(prediction: &mut Prediction, system: &System<'_>) {
    let (topology, view) = (system.topology, system.view);
    let barred: Vec<_> = topology.nics().filter_map(|nic| why_barred(nic, view)).collect();
    let library = &prediction.library;
    match system.variables.network {
        Some(NamedNetwork::Socket) => {
            prediction
                .notes
                .push(format!("{library} will use sockets between nodes, and no RDMA."));
        }
        Some(NamedNetwork::Plugin) => prediction.notes.push(format!(
            "NCCL_NET names a plugin, which may choose other NICs. Without it, {library} fails."
        )),
        _ => {}
    }
    if system.variables.network == Some(NamedNetwork::Verbs) && system.nics.is_empty() {
        prediction.warnings.push(placement(format!(
            "NCCL_NET allows only RDMA, and the job has no NIC for it in view; without one, \
             {library} fails with \"network IB not found\""
        )));
    } else if !barred.is_empty() && system.nics.is_empty() && !system.variables.disables_verbs {
        prediction.warnings.push(placement(format!(
            "{} can open no RDMA device, so it will use sockets between nodes; give the job its \
             files in /dev/infiniband",
            prediction.library
        )));
    }
    prediction.notes.extend(barred);
    if system.has_data_direct {
        prediction.notes.push(format!("NIC routes are unknown: {DATA_DIRECT}."));
    }
    prediction.notes.extend(variables::notes(view));
    add_topology_file(prediction, topology, view);
    prediction.warnings.extend(unsound_nics(topology, view, prediction));
    prediction.warnings.extend(gdr_lost_to_hypervisor(system, prediction));
}

fn placement(message: impl std::fmt::Display) -> Warning {
    Warning::new(WarningKind::Placement, message)
}

/// A sentence that names the device file which keeps `nic` from the job.
pub(super) fn why_barred(nic: Nic<'_>, view: &View) -> Option<String> {
    let file = nic.device_node().filter(|file| view.bars(file))?;
    let fault = if view.device_files.lacks(file) { "is missing" } else { "may not be opened" };
    Some(format!("The job cannot use {}: {file} {fault}.", nic.label()))
}

fn add_topology_file(prediction: &mut Prediction, topology: &Topology, view: &View) {
    const NAME: &str = "NCCL_TOPO_FILE";
    let Some(origin) = view.variable_origin(NAME).filter(|_| view.variable(NAME) != Some(""))
    else {
        return;
    };
    let place = variables::place(origin);
    if topology.functions().any(|function| function.layout().is_some()) {
        prediction
            .notes
            .push(format!("{NAME} is set in {place}, and a topology file places the devices."));
    } else {
        prediction.warnings.push(Warning::incomplete(format!(
            "{NAME} is set in {place}, but its file is missing, damaged or not for this machine, \
             so the prediction is made without it; give the file as saved output to see why"
        )).remedied_by(Remedy::Import));
    }
}

/// NCCL takes any NIC that is near, even one that a job should leave alone.
fn unsound_nics(topology: &Topology, view: &View, prediction: &Prediction) -> Option<Warning> {
    let sound = plan::sound_nics(topology, view)?;
    let mut unwanted = BTreeSet::new();
    for gpu in &prediction.gpus {
        unwanted.extend(gpu.nics.iter().flatten().filter(|nic| !sound.labels.contains(nic)));
    }
    if unwanted.is_empty() {
        return None;
    }
    let message = format!(
        "{} will use {}, which `plan` leaves out as for management, slower or of another link \
         layer; set NCCL_IB_HCA={}",
        prediction.library,
        join(unwanted, ", "),
        sound.hca_list?
    );
    Some(placement(message))
}

fn gdr_lost_to_hypervisor(system: &System<'_>, prediction: &Prediction) -> Option<Warning> {
    let gpus = prediction.gpus.len();
    let to_nics = &prediction.pairs[gpus * gpus.saturating_sub(1) / 2..];
    let is_off_everywhere =
        !to_nics.is_empty() && to_nics.iter().all(|pair| pair.gdr == Some(false));
    let message = "this flat virtual machine turns GPUDirect RDMA off; set NCCL_TOPO_FILE to the \
                   provider's file";
    let is_by_choice = system.variables.gdr_level.is_some();
    (is_off_everywhere && !is_by_choice && system.topology.layout_is_hidden())
        .then(|| placement(message))
}

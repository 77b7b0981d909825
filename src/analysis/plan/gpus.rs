//! Which GPUs a job gets.

use super::{Options, placement, search};
use crate::analysis::links::nvlink_shortfall;
use crate::analysis::runtime::{self, Agent};
use crate::model::{Error, GpuState, Topology, View, Warning};

pub(super) fn choose<'t>(
    topology: &'t Topology,
    view: &View,
    options: &Options,
    warnings: &mut Vec<Warning>,
) -> Result<Vec<Agent<'t>>, Error> {
    let mut free = usable(topology, view)?;
    for gpu in topology.all_gpus().filter(|gpu| gpu.state() == Some(GpuState::Lost)) {
        warnings.push(
            Warning::incomplete(format!("{} is lost, and gets no rank", gpu.label()))
                .about(gpu.address()),
        );
    }
    let why = if runtime::is_masked(view) { " under the visibility mask" } else { "" };
    let count = options.gpus.unwrap_or(free.len());
    if options.gpus == Some(0) {
        return Err(Error::invalid("a plan needs at least one GPU"));
    }
    if free.is_empty() {
        return Err(Error::invalid(format!("no GPU is usable{why}")));
    }
    if count > free.len() {
        return Err(Error::invalid(format!(
            "{count} GPUs were asked for, and {} are usable{why}",
            free.len()
        )));
    }

    let sound: Vec<_> =
        free.iter().copied().filter(|agent| nvlink_shortfall(agent.gpu).is_none()).collect();
    if sound.len() >= count {
        free = sound;
    }
    let gpus: Vec<_> = free.iter().map(|agent| agent.gpu).collect();
    let chosen: Vec<_> = search::best_connected(&gpus, count, &[])
        .into_iter()
        .map(|position| free[position])
        .collect();
    for agent in &chosen {
        warn_of(agent, warnings);
    }
    Ok(chosen)
}

/// Intel's GPUs get ranks only where there is no other card, and built-in graphics only where there
/// is nothing else at all.
fn usable<'t>(topology: &'t Topology, view: &View) -> Result<Vec<Agent<'t>>, Error> {
    let is_card = |agent: &Agent<'_>| !agent.gpu.is_integrated();
    let mut agents = runtime::visible(topology, view)?;
    // A card that is masked or broken is no reason to run on another vendor's.
    let has_other_card =
        topology.all_gpus().any(|gpu| gpu.vendor() != crate::Vendor::Intel && !gpu.is_integrated());
    if !has_other_card && !runtime::is_masked(view) {
        agents.extend(runtime::level_zero(topology, view)?);
    }
    if agents.iter().any(is_card) {
        agents.retain(is_card);
    }
    Ok(agents)
}

fn warn_of(agent: &Agent<'_>, warnings: &mut Vec<Warning>) {
    let gpu = agent.gpu;
    let mut warn = |fault: String| {
        warnings.push(placement(format!("{} {fault}", gpu.label())).about(gpu.address()))
    };
    if gpu.has_mig_instances() && !agent.is_mig_instance {
        warn("has MIG instances, which no file names; CUDA will use the first".into());
    }
    if let Some(shortfall) = nvlink_shortfall(gpu) {
        warn(format!("has only {} of {} NVLinks active", shortfall.active, shortfall.expected));
    }
}

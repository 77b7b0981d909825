//! Which GPUs a job gets.

use super::{Mask, Options, placement, search};
use crate::analysis::links::nvlink_shortfall;
use crate::analysis::runtime::{self, Agent};
use crate::catalog::Runtime;
use crate::model::{Error, GpuLabel, GpuState, PartitionId, Topology, View, Warning, join};

/// A GPU, or one partition of it.
struct Name {
    gpu: GpuLabel,
    partition: Option<PartitionId>,
}

impl Name {
    fn covers(&self, agent: &Agent<'_>) -> bool {
        let own = agent.partition_id();
        self.gpu == agent.gpu.label() && self.partition.is_none_or(|partition| partition == own)
    }
}

struct Names(Vec<Name>);

impl Names {
    fn of(topology: &Topology, texts: &[String]) -> Result<Self, Error> {
        let mut names = Vec::new();
        for text in texts {
            let split = text.rsplit_once('/').and_then(|(whole, number)| {
                Some((whole, Some(PartitionId::new(number.parse().ok()?))))
            });
            let (whole, partition) = split.unwrap_or((text, None));
            let gpu = topology
                .find(whole)?
                .as_gpu()
                .ok_or_else(|| Error::invalid(format!("{whole} is no GPU")))?;
            names.push(Name { gpu: gpu.label(), partition });
        }
        Ok(Self(names))
    }

    fn cover(&self, agent: &Agent<'_>) -> bool {
        self.0.iter().any(|name| name.covers(agent))
    }
}

/// The GPUs of a job.
pub(super) struct Choice<'t> {
    /// Those that get ranks.
    pub chosen: Vec<Agent<'t>>,
    /// Those that get none, but that the job's mask does not hide.
    pub left_in_view: Vec<Agent<'t>>,
    /// The job has every GPU that its process may use.
    pub is_all_in_view: bool,
    /// The job has every GPU that anyone may use, so no other GPU job runs beside it.
    pub is_whole_machine: bool,
}

pub(super) fn choose<'t>(
    topology: &'t Topology,
    view: &View,
    options: &Options,
    warnings: &mut Vec<Warning>,
) -> Result<Choice<'t>, Error> {
    let mut free = usable(topology, view)?;
    let without_instance: Vec<_> = free.extract_if(.., |agent| lacks_instance(agent)).collect();
    for agent in &without_instance {
        let message = format!(
            "{} is in MIG mode with no instance, so CUDA cannot use it, and it gets no rank",
            agent.gpu.label()
        );
        warnings.push(Warning::incomplete(message).about(agent.gpu.address()));
    }
    let count_in_view = free.len();
    for gpu in topology.gpus().filter(|gpu| gpu.state() == Some(GpuState::Lost)) {
        warnings.push(
            Warning::incomplete(format!("{} is lost, and gets no rank", gpu.label()))
                .about(gpu.address()),
        );
    }
    let mut why = String::new();
    if runtime::is_masked(view) {
        why += " under the visibility mask";
    }
    if !without_instance.is_empty() {
        let labels = join(without_instance.iter().map(|agent| agent.gpu.label()), ", ");
        why += &format!("; MIG mode is on, with no instance, for {labels}");
    }
    if [options.gpus, options.ranks, options.cores_per_rank].contains(&Some(0)) {
        return Err(Error::invalid("a plan needs at least one GPU, rank and core"));
    }
    let required = Names::of(topology, &options.required_gpus)?;
    let excluded = Names::of(topology, &options.excluded_gpus)?;
    let offered = options.free_gpus.as_ref().map(|names| Names::of(topology, names)).transpose()?;
    free.retain(|agent| {
        !excluded.cover(agent)
            && (required.cover(agent)
                || offered.as_ref().is_none_or(|offered| offered.cover(agent)))
    });
    if let Some(name) = required.0.iter().find(|name| !free.iter().any(|agent| name.covers(agent)))
    {
        return Err(Error::invalid(format!(
            "{} is required, and is excluded or not usable{why}",
            name.gpu
        )));
    }
    let required_count = free.iter().filter(|agent| required.cover(agent)).count();
    // A program that indexes by local rank uses the first GPUs of its mask, so those must be the
    // best-connected, and the ones that the ranks are bound beside.
    let indexing_ranks = options.ranks.filter(|ranks| {
        options.is_indexed_by_rank()
            && !options.is_masked_by_launcher
            && options.gpus.is_none()
            && *ranks > 1
    });
    let count = match indexing_ranks {
        Some(ranks) => free.len().min(ranks.max(required_count)),
        None => options.gpus.unwrap_or(free.len()),
    };
    if required_count > count {
        return Err(Error::invalid(format!(
            "{required_count} GPUs are required, and the job has only {count}"
        )));
    }
    if free.is_empty() {
        return Err(Error::too_few(count.max(1), 0, format!("no GPU is usable{why}")));
    }
    if count > free.len() {
        return Err(Error::too_few(
            count,
            free.len(),
            format!("{count} GPUs were asked for, and {} are usable{why}", free.len()),
        ));
    }

    let follows_runtime = options.mask == Some(Mask::None)
        && free.len() == count_in_view
        && options.ranks.map_or(options.gpus.is_none(), |ranks| ranks > 1);
    if follows_runtime {
        sort_as_runtime(topology, view, &mut free, warnings);
    }
    // Whoever wrote a mask has already said which GPU each index means.
    let is_order_fixed = follows_runtime || indexing_ranks.is_some() && runtime::is_masked(view);
    let mut left_in_view = if indexing_ranks.is_some() { free.clone() } else { Vec::new() };
    let chosen = if is_order_fixed && !free[count..].iter().any(|agent| required.cover(agent)) {
        free[..count].to_vec()
    } else {
        best_connected(topology, free, count, &required)?
    };
    for agent in &chosen {
        warn_of(agent, warnings);
    }
    left_in_view.retain(|agent| {
        agent.gpu.vendor() == chosen[0].gpu.vendor()
            && !chosen.iter().any(|taken| taken.device() == agent.device())
    });
    let total = chosen.len() + left_in_view.len();
    Ok(Choice {
        chosen,
        left_in_view,
        is_all_in_view: total == count_in_view,
        is_whole_machine: usable(topology, &View::default())
            .is_ok_and(|all| all.iter().filter(|agent| !lacks_instance(agent)).count() == total),
    })
}

fn best_connected<'t>(
    topology: &Topology,
    mut free: Vec<Agent<'t>>,
    count: usize,
    required: &Names,
) -> Result<Vec<Agent<'t>>, Error> {
    if free.len() == count {
        return Ok(free);
    }
    topology.require(crate::Detail::Links)?;
    let sound: Vec<_> = free
        .iter()
        .copied()
        .filter(|agent| required.cover(agent) || nvlink_shortfall(agent.gpu).is_none())
        .collect();
    if sound.len() >= count {
        free = sound;
    }
    let required: Vec<_> =
        (0..free.len()).filter(|position| required.cover(&free[*position])).collect();
    let gpus: Vec<_> = free.iter().map(|agent| agent.gpu).collect();
    let positions = search::best_connected(&gpus, count, &required);
    Ok(positions.into_iter().map(|position| free[position]).collect())
}

/// With no mask of the plan's own, a program's indices are those that its runtime has now.
fn sort_as_runtime(
    topology: &Topology,
    view: &View,
    agents: &mut [Agent<'_>],
    warnings: &mut Vec<Warning>,
) {
    let order = runtime::in_order(topology, view, agents[0].gpu.vendor()).unwrap_or_default();
    let index = |agent: &Agent<'_>| order.iter().position(|seen| seen.device() == agent.device());
    agents.sort_by_cached_key(|agent| index(agent).unwrap_or(usize::MAX));
    let is_exact = agents.iter().enumerate().all(|(rank, agent)| index(agent) == Some(rank));
    if agents.len() > 1 && !is_exact {
        warnings.push(placement(
            "the masks are left as they are, and a local rank is not sure to be its GPU's index, \
             so a rank may be bound beside another GPU"
                .into(),
        ));
    }
}

/// A mask that names an instance is newer than any saved output that lists none.
fn lacks_instance(agent: &Agent<'_>) -> bool {
    agent.gpu.lacks_mig_instances() && !agent.is_mig_instance
}

/// Intel's GPUs get ranks only where there is no other card, and built-in graphics only where there
/// is nothing else at all.
fn usable<'t>(topology: &'t Topology, view: &View) -> Result<Vec<Agent<'t>>, Error> {
    let is_card = |agent: &Agent<'_>| !agent.gpu.is_integrated();
    let mut agents = runtime::visible(topology, view)?;
    // A card that is masked or broken is no reason to run on another vendor's.
    let has_other_card = topology
        .gpus()
        .any(|gpu| !gpu.vendor().has_runtime(Runtime::LevelZero) && !gpu.is_integrated());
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

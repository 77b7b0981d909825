//! A process's place among the ranks of its node, as its launcher states it.

use super::Mask;

/// A process's number on its node.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct LocalRank {
    /// The launcher that states it, such as `Open MPI`.
    pub launcher: &'static str,
    /// Its number, from 0.
    pub rank: usize,
    /// How many ranks the node has.
    pub count: Option<usize>,
    /// The mask that this launcher's programs expect.
    pub mask: Mask,
    /// Whether the launcher has given each rank CPUs of its own; `None` if it does not say.
    pub is_bound: Option<bool>,
    /// Whether it says that it has given each rank GPUs of its own.
    pub is_masked: bool,
    /// How many GPUs each rank asked for, where the launcher does not say whether it masks them.
    pub gpus_per_rank: Option<usize>,
}

/// PyTorch's launchers, each with its variable for the count. They run inside all the others.
const TORCH_LAUNCHERS: [[&str; 2]; 2] =
    [["torchrun", "LOCAL_WORLD_SIZE"], ["DeepSpeed", "LOCAL_SIZE"]];

/// Each other launcher with its variables for the rank and the count. One that runs inside another, and
/// so inherits its variables, comes first.
#[rustfmt::skip]
const LAUNCHERS: [[&str; 3]; 6] = [
    ["Open MPI", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"],
    ["MVAPICH", "MV2_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_LOCAL_SIZE"],
    ["MPICH or Intel MPI", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"],
    ["Cray PALS", "PALS_LOCAL_RANKID", "PALS_LOCAL_SIZE"],
    ["Flux", "FLUX_TASK_LOCAL_ID", ""],
    ["Slurm", "SLURM_LOCALID", ""],
];

impl LocalRank {
    /// Asks `variable` for each launcher's variables. The innermost launcher wins, and is not passed
    /// over if its rank is no number. Slurm's batch script and `salloc`'s shell are no ranks.
    /// Images and shells leave `LOCAL_RANK` lying about, so without a count it comes last.
    ///
    /// ```
    /// let rank = gputopo::plan::LocalRank::detect(|name| std::env::var(name).ok());
    /// ```
    pub fn detect(variable: impl Fn(&str) -> Option<String>) -> Option<Self> {
        let number = |name: &str| variable(name)?.trim().parse::<usize>().ok();
        let Some(rank) = number("LOCAL_RANK") else { return Self::of_outer(&variable) };
        for [launcher, count] in TORCH_LAUNCHERS {
            if let Some(count) = number(count).filter(|count| rank < *count) {
                return Some(Self::new(launcher, rank, Some(count), Mask::Job, &variable));
            }
        }
        let Some(mut outer) = Self::of_outer(&variable) else {
            return Some(Self::new("torchrun", rank, None, Mask::Job, &variable));
        };
        // A wrapper has copied the rank for PyTorch, which will index by it.
        if outer.rank == rank && number("WORLD_SIZE") > Some(1) {
            outer.mask = Mask::Job;
        }
        Some(outer)
    }

    fn new(
        launcher: &'static str,
        rank: usize,
        count: Option<usize>,
        mask: Mask,
        variable: &impl Fn(&str) -> Option<String>,
    ) -> Self {
        let is_bound = variable("OMPI_MCA_orte_bound_at_launch").map(|_| true);
        Self { launcher, rank, count, mask, is_bound, is_masked: false, gpus_per_rank: None }
    }

    fn of_outer(variable: &impl Fn(&str) -> Option<String>) -> Option<Self> {
        let number = |name: &str| variable(name)?.trim().parse::<usize>().ok();
        let [launcher, rank, count] = LAUNCHERS
            .into_iter()
            .find(|[_, rank, _]| variable(rank).is_some_and(|text| !text.is_empty()))?;
        let count = match launcher {
            "Flux" => number("FLUX_JOB_SIZE")
                .zip(number("FLUX_JOB_NNODES"))
                .filter(|(size, nodes)| *nodes > 0 && size % nodes == 0)
                .map(|(size, nodes)| size / nodes),
            _ => number(count),
        };
        let own = Self::new(launcher, number(rank)?, count, Mask::Rank, variable);
        if launcher == "Slurm" { own.in_slurm_step(variable) } else { Some(own) }
    }

    /// Slurm sets `SLURM_LOCALID` outside steps too. See `setup_env` in its `env.c`.
    fn in_slurm_step(self, variable: &impl Fn(&str) -> Option<String>) -> Option<Self> {
        let number = |name: &str| variable(name)?.trim().parse::<usize>().ok();
        let is_step = match variable("SLURM_STEP_ID").or_else(|| variable("SLURM_STEPID")) {
            Some(id) => id.trim().parse::<u32>().is_ok_and(|id| id <= SLURM_MAX_NORMAL_STEP_ID),
            None => variable("SLURM_STEP_TASKS_PER_NODE").is_some(),
        };
        if !is_step {
            return None;
        }

        let node = number("SLURM_NODEID").unwrap_or(0);
        let on_node = |name: &str| slurm_count(&variable(name)?, node);
        let on_only_node =
            || number("SLURM_STEP_NUM_TASKS").filter(|_| number("SLURM_STEP_NUM_NODES") == Some(1));
        // The last two may be the whole job's.
        let count = on_node("SLURM_STEP_TASKS_PER_NODE")
            .or_else(on_only_node)
            .or_else(|| on_node("SLURM_TASKS_PER_NODE"))
            .or_else(|| on_node("SLURM_NTASKS_PER_NODE"));

        // A step on part of a node gets one mask for all of its tasks, even under `--cpu-bind=none`
        // (`lllp_distribution` in `dist_tasks.c`). Only unlike masks set its tasks apart.
        let masks = variable("SLURM_CPU_BIND_LIST").unwrap_or_default();
        let is_bound = masks.split(',').any(|mask| Some(mask) != masks.split(',').next())
            || variable("SLURM_CPU_BIND_TYPE").is_some_and(|kind| kind.contains("rank"));
        let binds_gpus = slurm_binds_gpus(variable);
        Some(Self {
            count,
            is_bound: Some(is_bound),
            is_masked: binds_gpus == Some(true),
            gpus_per_rank: slurm_gpus_per_task(variable).filter(|_| binds_gpus.is_none()),
            ..self
        })
    }
}

/// The step's own binding comes first: the others are requests, which may be the whole job's.
fn slurm_binds_gpus(variable: &impl Fn(&str) -> Option<String>) -> Option<bool> {
    // As `gres/gpu:per_task:2` or `gpu:verbose,none`, with `+` between resources.
    let of_gpus = |name: &str| {
        variable(name)?.split('+').find_map(|one| Some(one.split_once("gpu:")?.1.to_owned()))
    };
    let binding = of_gpus("SLURMD_TRES_BIND")
        .or_else(|| variable("SLURM_GPU_BIND").filter(|binding| !binding.is_empty()))
        .or_else(|| of_gpus("SLURM_TRES_BIND"))?;
    Some(!binding.ends_with("none") && binding != "verbose")
}

/// From `4` or `a100:4`, or else from `cpu=8,gres/gpu:a100=4`.
fn slurm_gpus_per_task(variable: &impl Fn(&str) -> Option<String>) -> Option<usize> {
    let count = |request: &str| request.rsplit([':', '=']).next()?.trim().parse::<usize>().ok();
    if let Some(requests) = variable("SLURM_GPUS_PER_TASK") {
        return requests.split(',').map(count).sum();
    }
    let requests = variable("SLURM_TRES_PER_TASK")?;
    count(requests.split(',').find(|request| request.contains("gpu"))?)
}

/// From `slurm.h`. The batch script and the interactive shell have ids above it.
const SLURM_MAX_NORMAL_STEP_ID: u32 = 0xffff_fff0;

/// `4(x2),3` is 4 on each of the first two nodes, and 3 on the next.
fn slurm_count(counts: &str, mut node: usize) -> Option<usize> {
    if let Ok(count) = counts.parse() {
        return Some(count);
    }
    for run in counts.split(',') {
        let (count, repeats) = run.trim_end_matches(')').split_once("(x").unwrap_or((run, "1"));
        match node.checked_sub(repeats.parse().ok()?) {
            Some(later) => node = later,
            None => return count.parse().ok(),
        }
    }
    None
}

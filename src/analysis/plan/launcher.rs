//! A process's place among the ranks of its node, as its launcher states it.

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
    pub mask: super::Mask,
}

/// Each launcher with its variables for the rank and the count. One that runs inside another, and
/// so inherits its variables, comes first.
#[rustfmt::skip]
const LAUNCHERS: [[&str; 3]; 7] = [
    ["torchrun", "LOCAL_RANK", "LOCAL_WORLD_SIZE"],
    ["Open MPI", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"],
    ["MVAPICH", "MV2_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_LOCAL_SIZE"],
    ["MPICH or Intel MPI", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"],
    ["Cray PALS", "PALS_LOCAL_RANKID", "PALS_LOCAL_SIZE"],
    ["Flux", "FLUX_TASK_LOCAL_ID", ""],
    ["Slurm", "SLURM_LOCALID", ""],
];

impl LocalRank {
    /// Asks `variable` for each launcher's variables. The innermost launcher wins, and is not passed
    /// over if its rank is no number.
    ///
    /// ```
    /// let rank = gputopo::plan::LocalRank::detect(|name| std::env::var(name).ok());
    /// ```
    pub fn detect(variable: impl Fn(&str) -> Option<String>) -> Option<Self> {
        let number = |name: &str| variable(name)?.trim().parse::<usize>().ok();
        let [launcher, rank, count] = LAUNCHERS
            .into_iter()
            .find(|[_, rank, _]| variable(rank).is_some_and(|text| !text.is_empty()))?;
        let count = match launcher {
            "Flux" => number("FLUX_JOB_SIZE")
                .zip(number("FLUX_JOB_NNODES"))
                .filter(|(size, nodes)| *nodes > 0 && size % nodes == 0)
                .map(|(size, nodes)| size / nodes),
            "Slurm" => {
                let counts =
                    ["SLURM_STEP_TASKS_PER_NODE", "SLURM_TASKS_PER_NODE", "SLURM_NTASKS_PER_NODE"]
                        .into_iter()
                        .find_map(&variable);
                counts.and_then(|counts| slurm_count(&counts, number("SLURM_NODEID").unwrap_or(0)))
            }
            _ => number(count),
        };
        let mask = if launcher == "torchrun" { super::Mask::Job } else { super::Mask::Rank };
        Some(Self { launcher, rank: number(rank)?, count, mask })
    }
}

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

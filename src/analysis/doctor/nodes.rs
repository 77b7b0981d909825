//! How many nodes a job has, as its launcher states it.

enum Statement {
    Nodes(&'static str),
    /// The job's ranks, and those of them on this node.
    Ranks(&'static str, &'static str),
}

/// A launcher that runs inside another comes first, since it can take just part of an allocation.
const STATEMENTS: &[Statement] = &[
    // torchrun, DeepSpeed, and what an operator sets for a torchrun that is yet to start.
    Statement::Nodes("GROUP_WORLD_SIZE"),
    Statement::Ranks("WORLD_SIZE", "LOCAL_WORLD_SIZE"),
    Statement::Nodes("CROSS_SIZE"),
    Statement::Nodes("PET_NNODES"),
    Statement::Nodes("OMPI_MCA_orte_num_nodes"),
    Statement::Ranks("OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE"),
    Statement::Ranks("MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_LOCAL_SIZE"),
    Statement::Ranks("PMI_SIZE", "MPI_LOCALNRANKS"),
    Statement::Nodes("FLUX_JOB_NNODES"),
    // Not the step's count: `srun -N1 gputopo doctor` asks on behalf of the whole job.
    Statement::Nodes("SLURM_JOB_NUM_NODES"),
    Statement::Nodes("SLURM_NNODES"),
    Statement::Nodes("SLURM_STEP_NUM_NODES"),
];

pub(super) fn stated(variable: impl Fn(&str) -> Option<String>) -> Option<usize> {
    // An elastic job gives `least:most`.
    let number = |name| {
        let count = variable(name)?.rsplit(':').next()?.trim().parse::<usize>().ok();
        count.filter(|count| *count > 0)
    };
    STATEMENTS.iter().find_map(|statement| match *statement {
        Statement::Nodes(nodes) => number(nodes),
        Statement::Ranks(all, local) => Some(number(all)?.div_ceil(number(local)?)),
    })
}

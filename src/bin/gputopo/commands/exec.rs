use std::ffi::OsString;
use std::process::Command;

use gputopo::export::report;
use gputopo::plan::{self, LocalRank};
use gputopo::{CpuSet, Detail, RuntimeOrder, Topology, View};

use super::plan::Placement;
use crate::Failure;
use crate::output::{self, Status};
use crate::session::Session;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    placement: Placement,
    /// The program to run, and its arguments
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok()
}

impl Args {
    pub fn run(mut self, session: &mut Session) -> Result<Status, Failure> {
        session.refuse_json("exec prints nothing of its own; use `gputopo plan`")?;
        let launched = LocalRank::detect(variable);
        let Some(rank) = self.placement.rank.or(launched.map(|launched| launched.rank)) else {
            return Err("no launcher states this process's rank; start it with srun, mpirun, \
                        flux or torchrun, or give --rank"
                .into());
        };
        let count = launched
            .and_then(|launched| launched.count)
            .filter(|count| self.placement.rank.is_none() || rank < *count);
        self.placement.ranks = self.placement.ranks.or(count);
        self.placement.mask = self.placement.mask.or(launched.map(|launched| launched.mask));

        let topology = session.topology(Detail::Full)?;
        let mut view = session.view()?;
        if let Some(list) = variable("NCCL_IB_HCA") {
            view = view.with_variable("NCCL_IB_HCA", &list);
        }
        let mut notes = Vec::new();
        let is_bound = count > Some(1) && launcher_has_bound();
        let keeps_binding = is_bound && session.is_live();
        if is_bound {
            let outcome = if keeps_binding { "which is kept" } else { "which is replaced" };
            notes.push(format!(
                "the launcher has already bound each rank to CPUs, {outcome}; turn that off, as \
                 with --bind-to none or --cpu-bind=none"
            ));
        }
        if keeps_binding && let Some(all) = topology.cpus() {
            view = view.with_cpus(all.clone());
        }
        if count > Some(1) && sees_one_of_several(&topology, &view) {
            notes.push(
                "the launcher may already have masked each rank: this one sees a single GPU, and \
                 stays on it"
                    .into(),
            );
        }
        if self.placement.strict && keeps_binding {
            return Err(notes.swap_remove(0).into());
        }

        let plan = plan::plan(&topology, &view, &self.placement.options())?;
        let own = report::Plan::of_rank(&plan, rank, true)?.ranks.swap_remove(0);
        if let Some(file) = session.timed_out().first() {
            return Err(format!("{file} blocked, so the ranks could disagree on the plan").into());
        }
        // Every rank has the same to say.
        if rank == 0 || launched.is_none() {
            output::warnings(&plan.warnings);
            notes.iter().for_each(output::warning);
        }
        let mut command = Command::new(&self.command[0]);
        command.args(&self.command[1..]).envs(own.env.unwrap_or_default());
        if let Some((cpus, cores)) =
            own.resources.cpus.zip(own.resources.cores).filter(|_| !keeps_binding)
        {
            if let Err(error) = bind(&cpus) {
                let message =
                    format!("rank {rank} cannot be bound to CPUs {}: {error}", cpus.abridged());
                if self.placement.strict {
                    return Err(message.into());
                }
                output::warning(message);
            }
            for (name, value) in
                [("OMP_NUM_THREADS", cores.to_string()), ("OMP_PLACES", "cores".into())]
            {
                if std::env::var_os(name).is_none() {
                    command.env(name, value);
                }
            }
        }
        let error = replace_process(command);
        output::error(format_args!("{}: {error}", self.command[0].display()));
        // As a shell does.
        std::process::exit(if error.kind() == std::io::ErrorKind::NotFound { 127 } else { 126 })
    }
}

fn sees_one_of_several(topology: &Topology, view: &View) -> bool {
    let order = RuntimeOrder::of(topology, view);
    let seen: Option<usize> = topology.all_gpus().map(|gpu| Some(order.indices(gpu)?.len())).sum();
    seen == Some(1)
        && topology.all_gpus().filter(|gpu| !gpu.integrated().unwrap_or(false)).count() > 1
}

/// A launcher says so, or else shows it by having more CPUs than its child.
#[cfg(target_os = "linux")]
fn launcher_has_bound() -> bool {
    use rustix::thread::sched_getaffinity;
    let by_slurm = variable("SLURM_CPU_BIND_LIST").is_some_and(|masks| masks.contains(','));
    let counts = [None, rustix::process::getppid()]
        .map(|process| sched_getaffinity(process).map(|cpus| cpus.count()));
    by_slurm
        || variable("OMPI_MCA_orte_bound_at_launch").is_some()
        || matches!(counts, [Ok(own), Ok(parents)] if own < parents)
}

#[cfg(target_os = "linux")]
fn bind(cpus: &CpuSet) -> Result<(), Failure> {
    let mut set = rustix::thread::CpuSet::new();
    for cpu in cpus.iter().map(|cpu| cpu.get() as usize) {
        if cpu >= rustix::thread::CpuSet::MAX_CPU {
            return Err("CPUs past 1023 cannot be bound; pass GPUTOPO_CPUS to taskset".into());
        }
        set.set(cpu);
    }
    Ok(rustix::thread::sched_setaffinity(None, &set)?)
}

#[cfg(target_os = "linux")]
fn replace_process(mut command: Command) -> std::io::Error {
    std::os::unix::process::CommandExt::exec(&mut command)
}

#[cfg(not(target_os = "linux"))]
fn launcher_has_bound() -> bool {
    false
}

#[cfg(not(target_os = "linux"))]
fn bind(_: &CpuSet) -> Result<(), Failure> {
    Err("it needs Linux".into())
}

#[cfg(not(target_os = "linux"))]
fn replace_process(_: Command) -> std::io::Error {
    std::io::Error::other("exec needs Linux")
}

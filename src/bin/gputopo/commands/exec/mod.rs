mod affinity;

use std::ffi::OsString;
use std::process::Command;

use gputopo::plan::LocalRank;
use gputopo::report::{Placement, Ranks};
use gputopo::{CpuSet, Machine, RuntimeOrder, Topology, View};

use super::plan::Flags;
use crate::Failure;
use crate::output::{self, Status};
use crate::session::Session;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    placement: Flags,
    /// The program to run, and its arguments
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

/// With a snapshot's plan, these are still the process's own.
const OWN_VARIABLES: [&str; 5] = [
    "GPU_DEVICE_ORDINAL",
    "NCCL_IB_HCA",
    "NVSHMEM_ENABLE_NIC_PE_MAPPING",
    "NVSHMEM_HCA_LIST",
    "NVSHMEM_HCA_PE_MAPPING",
];

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok()
}

impl Args {
    pub fn run(mut self, session: &mut Session) -> Result<Status, Failure> {
        if !cfg!(target_os = "linux") {
            return Err("exec runs only on Linux; `gputopo plan` shows what it would do".into());
        }
        session.refuse_json("exec prints nothing of its own; use `gputopo plan`")?;
        let launched = LocalRank::detect(variable);
        let rank = self.take_rank(launched)?;
        let topology = self.placement.topology(session)?;
        let mut view = session.view()?;
        if !session.is_live() {
            let own = Machine::live().view()?;
            for name in OWN_VARIABLES {
                if let Some(value) = own.variable(name) {
                    view = view.with_variable(name, value);
                }
            }
        }
        // Without /proc/self in view, the plan must still keep within this process's CPUs.
        if session.is_live()
            && view.cpus().is_none()
            && let Some(own) = affinity::current()
        {
            view = view.with_cpus(own);
        }

        let mut notes = Vec::new();
        let among_others = launched.filter(|launched| launched.count > Some(1));
        let is_bound = among_others.is_some_and(|launched| {
            launched.is_bound.unwrap_or_else(affinity::is_narrower_than_parents)
        });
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
        // A rank that cannot see its peers' GPUs cannot tell which cores they will take.
        let seen = gpus_in_view(&topology, &view);
        let is_masked = among_others.is_some_and(|launched| {
            launched.is_masked || seen.is_some() && seen == launched.gpus_per_rank
        });
        let may_be_masked =
            is_masked || among_others.is_some() && seen == Some(1) && has_several_cards(&topology);
        if is_masked {
            notes.push(
                "the launcher has already given each rank its GPUs, so they and its CPUs are \
                 kept; turn that off, as with --gpu-bind=none"
                    .into(),
            );
        } else if may_be_masked {
            notes.push(
                "the launcher may already have masked each rank: this one sees a single GPU, and \
                 stays on it and on its CPUs"
                    .into(),
            );
        }
        if self.placement.strict && (keeps_binding || is_masked) {
            return Err(notes.swap_remove(0).into());
        }

        let options = self.placement.options().masked_by_launcher(may_be_masked);
        let plan = super::plan::make(session, &topology, &view, &options)?;
        let own = Placement::of(&plan, Ranks::One(rank), true)?.ranks.swap_remove(0);
        if let Some(file) = session.timed_out().first() {
            return Err(format!("{file} blocked, so the ranks could disagree on the plan").into());
        }
        // Every rank has the same to say.
        if rank == 0 || launched.is_none() {
            output::warnings(&plan.warnings);
            notes.iter().for_each(output::warning);
        }

        let mut variables = own.env.unwrap_or_default();
        if user_has_chosen_for_ucx() {
            variables.remove("UCX_NET_DEVICES");
        }
        let mut threads = None;
        if keeps_binding || may_be_masked {
            let kept = affinity::current().map(|cpus| cpus.to_string());
            variables.insert("GPUTOPO_CPUS".into(), kept.unwrap_or_default());
        } else if let Some(cpus) = &own.resources.cpus {
            let before = affinity::current();
            let granted = self.bind(rank, cpus)?;
            threads = granted.map(|granted| granted.len()).min(own.resources.cores);
            // A lone rank that keeps every CPU also keeps its runtime's own view of SMT.
            if plan.ranks.len() == 1 && before.as_ref() == Some(cpus) && threads < Some(cpus.len())
            {
                threads = None;
            }
        }
        if let Some(threads) = within_quota(threads, plan.ranks.len())
            && std::env::var_os("OMP_NUM_THREADS").is_none()
        {
            variables.insert("OMP_NUM_THREADS".into(), threads.to_string());
        }

        let mut command = Command::new(&self.command[0]);
        command.args(&self.command[1..]).envs(variables);
        let error = replace_process(command);
        output::error(format_args!("{}: {error}", self.command[0].display()));
        // As a shell does.
        std::process::exit(if error.kind() == std::io::ErrorKind::NotFound { 127 } else { 126 })
    }

    /// This process's rank. What the flags leave open is filled in from the launcher.
    fn take_rank(&mut self, launched: Option<LocalRank>) -> Result<usize, Failure> {
        let placement = &mut self.placement;
        let stated = placement.rank.or(launched.map(|launched| launched.rank));
        let Some(rank) = stated.or(placement.lone_rank()) else {
            return Err(
                "no launcher states this process's rank; start it with srun, mpirun, flux \
                        or torchrun, or give --rank, or --ranks 1 for a lone process"
                    .into(),
            );
        };
        // A lone task that gives --rank is a script that starts the ranks itself.
        let count = launched
            .and_then(|launched| launched.count)
            .filter(|count| placement.rank.is_none() || rank < *count && *count > 1);
        placement.ranks = placement.ranks.or(count);
        placement.mask = placement.mask.or(launched.map(|launched| launched.mask));
        Ok(rank)
    }

    /// Returns the CPUs that the kernel granted, or `None` if the process is left as it was.
    fn bind(&self, rank: usize, cpus: &CpuSet) -> Result<Option<CpuSet>, Failure> {
        let planned = cpus.abridged();
        let (granted, fault) = match affinity::bind(cpus).map(|()| affinity::current()) {
            Ok(Some(granted)) if granted != *cpus => {
                let fault = format!(
                    "rank {rank} was to have CPUs {planned}, and the kernel grants only {}",
                    granted.abridged()
                );
                (Some(granted), fault)
            }
            Ok(granted) => return Ok(granted),
            Err(error) => (None, format!("rank {rank} cannot be bound to CPUs {planned}: {error}")),
        };
        if self.placement.strict {
            return Err(fault.into());
        }
        output::warning(fault);
        Ok(granted)
    }
}

/// A list of RDMA ports would replace the user's own, or leave UCX without the TCP they asked for.
fn user_has_chosen_for_ucx() -> bool {
    variable("UCX_NET_DEVICES").is_some()
        || variable("UCX_TLS").is_some_and(|list| list.starts_with('^') || list.contains("tcp"))
}

/// Lowers `threads` to one rank's share of the cgroup's quota: more would only be throttled.
/// With `None`, a runtime starts a thread for each CPU.
fn within_quota(threads: Option<usize>, ranks: usize) -> Option<usize> {
    let Some(quota) = Machine::live().cpu_quota().ok().flatten() else { return threads };
    let share = (quota.whole_cpus() / ranks).max(1);
    let unlimited = threads.or_else(|| Some(affinity::current()?.len()));
    if unlimited.is_some_and(|unlimited| unlimited <= share) { threads } else { Some(share) }
}

fn gpus_in_view(topology: &Topology, view: &View) -> Option<usize> {
    let order = RuntimeOrder::of(topology, view);
    topology.gpus().map(|gpu| Some(order.indices(gpu)?.len())).sum()
}

fn has_several_cards(topology: &Topology) -> bool {
    topology.gpus().filter(|gpu| !gpu.integrated().unwrap_or(false)).count() > 1
}

#[cfg(target_os = "linux")]
fn replace_process(mut command: Command) -> std::io::Error {
    std::os::unix::process::CommandExt::exec(&mut command)
}

#[cfg(not(target_os = "linux"))]
fn replace_process(_: Command) -> std::io::Error {
    std::io::Error::other("exec needs Linux")
}

//! A GPU, CPUs, a memory node and NICs for each rank of a job.
//!
//! ```
//! use gputopo::{Machine, plan};
//!
//! let machine = Machine::open("testdata/mi250.tree")?;
//! let options = plan::Options::default().gpus(2);
//! let plan = plan::plan(&machine.topology()?, &machine.view()?, &options)?;
//! // The two dies of one card.
//! assert_eq!(plan.ranks[1].gpu.to_string(), "GPU1");
//! # Ok::<(), gputopo::Error>(())
//! ```

mod cpus;
mod env;
mod gpus;
mod launcher;
mod nics;
mod options;
mod rails;
mod search;

pub use launcher::LocalRank;
pub use options::{Mask, Options};

use serde::Serialize;

use super::runtime::{self, Variable};
use crate::model::{
    CpuSet, Device, Error, GpuLabel, NumaId, PartitionId, PciAddress, PciClass, Topology, View,
    Warning, WarningKind,
};

/// Where each rank of a job should run.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Plan {
    /// The ranks, from 0: in the order of the visibility mask, or else in address order.
    pub ranks: Vec<Rank>,
    /// What it left out, and where it had to settle for less than local, exclusive resources.
    pub warnings: Vec<Warning>,
    #[serde(skip)]
    variables: Option<Vec<Variable>>,
}

impl Plan {
    /// The environment that the whole job shares: its NICs, and a mask of all of its GPUs unless
    /// another [`Mask`] was asked for.
    ///
    /// # Errors
    /// As for [`Rank::env`].
    pub fn env(&self) -> Result<impl Iterator<Item = (&str, &str)>, Error> {
        let variables = self
            .variables
            .as_ref()
            .ok_or_else(|| Error::incomplete("no one mask is sure to select the job's GPUs"))?;
        Ok(variables.iter().map(|(name, value)| (*name, value.as_str())))
    }
}

/// The GPUs that [`plan`] would take, without their CPUs and NICs. Of equally good sets, it takes
/// the one that leaves the best sets for later jobs.
///
/// ```
/// use gputopo::{Machine, View, plan};
///
/// let topology = Machine::example("mi250")?.topology()?;
/// let options = plan::Options::default().gpus(2).among(["GPU1", "GPU4", "GPU5"]);
/// let chosen = plan::allocate(&topology, &View::default(), &options)?;
/// assert_eq!(chosen[0].gpu.to_string(), "GPU4");
///
/// let error = plan::allocate(&topology, &View::default(), &options.gpus(4)).unwrap_err();
/// assert_eq!(error.shortage().map(|shortage| shortage.usable), Some(3));
/// # Ok::<(), gputopo::Error>(())
/// ```
///
/// # Errors
/// As for [`plan`]. Where too few GPUs are free, [`Error::shortage`] says so.
pub fn allocate(
    topology: &Topology,
    view: &View,
    options: &Options,
) -> Result<Vec<crate::RuntimeDevice>, Error> {
    let agents = gpus::choose(topology, view, options, &mut Vec::new())?;
    Ok(agents.iter().map(runtime::Agent::device).collect())
}

/// The resources of one rank.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Rank {
    /// Its GPU's label.
    pub gpu: GpuLabel,
    /// Its GPU's address.
    pub address: Option<PciAddress>,
    /// Its partition of the GPU; 0 where the GPU is whole.
    pub partition: PartitionId,
    /// The CPUs to bind it to; `None` where no local CPU is known and allowed.
    pub cpus: Option<CpuSet>,
    /// How many cores those CPUs make.
    pub cores: Option<usize>,
    /// The NUMA node to allocate host memory on.
    pub numa_node: Option<NumaId>,
    /// The labels of its NICs.
    pub nics: Vec<String>,
    /// The distance from its GPU to its NICs.
    pub nic_distance: Option<PciClass>,
    /// `None` where no mask is sure to select the GPU.
    #[serde(skip)]
    variables: Option<Vec<Variable>>,
}

impl Rank {
    /// The environment that puts a process on this rank's GPU and NICs, whatever masks the view
    /// had. `GPUTOPO_CPUS` and `GPUTOPO_NUMA_NODE` are for a launcher, and are empty if unknown.
    ///
    /// # Errors
    /// [`Incomplete`](crate::ErrorKind::Incomplete) if no mask is sure to select the GPU.
    pub fn env(&self) -> Result<impl Iterator<Item = (&str, &str)>, Error> {
        let Some(variables) = &self.variables else {
            return Err(Error::incomplete(format!(
                "no mask is sure to select {}: KFD's nodes are missing or unreadable",
                self.gpu
            )));
        };
        Ok(variables.iter().map(|(name, value)| (*name, value.as_str())))
    }
}

/// Places ranks on the chosen GPUs. The same arguments always give the same plan, so every rank
/// can compute it alone. It needs [`Detail::Full`](crate::Detail::Full).
///
/// # Errors
/// - [`InvalidArgument`](crate::ErrorKind::InvalidArgument): there are too few usable GPUs, a
///   device that was asked for does not exist, or a [strict](Options::strict) plan cannot be met.
/// - [`Incomplete`](crate::ErrorKind::Incomplete): a visibility mask cannot be resolved.
pub fn plan(topology: &Topology, view: &View, options: &Options) -> Result<Plan, Error> {
    let mut warnings = Vec::new();
    let chosen = gpus::choose(topology, view, options, &mut warnings)?;
    let count = options.ranks.unwrap_or(chosen.len());
    crate::model::limits::KFD_NODES
        .check(count)
        .map_err(|_| Error::invalid(format!("{count} ranks are too many for one node")))?;
    let agents: Vec<_> = (0..count).map(|rank| chosen[rank * chosen.len() / count]).collect();
    let gpus: Vec<_> = agents.iter().map(|agent| Device::from(agent.gpu)).collect();
    let hosts = cpus::assign(topology, view, &gpus, options.cores_per_rank, &mut warnings);
    let network = rails::Network::of(topology, view, options, &mut warnings)?;
    let nics = nics::assign(&network, &gpus);
    network.warn_of_lost_rails(&gpus, &nics, &mut warnings);
    if options.strict
        && let Some(warning) =
            warnings.iter().find(|warning| warning.kind() == WarningKind::Placement)
    {
        return Err(Error::invalid(format!("no strict plan exists: {}", warning.message())));
    }

    let shared = env::of_job(&network, &nics);
    let is_of_one_vendor = chosen.iter().all(|agent| agent.gpu.vendor() == chosen[0].gpu.vendor());
    let job_mask = runtime::mask(&chosen, view, options.by_index).filter(|_| is_of_one_vendor);
    let mut ranks = Vec::new();
    for (rank, agent) in agents.iter().enumerate() {
        let (host, own_nics) = (&hosts[rank], &nics[rank]);
        let mut variables = match options.mask {
            None | Some(Mask::Rank) => runtime::mask(&[*agent], view, options.by_index),
            Some(Mask::Job) => job_mask.clone(),
            Some(Mask::None) => Some(Vec::new()),
        };
        if let Some(variables) = &mut variables {
            variables.extend(shared.iter().cloned());
            variables.extend(env::of_rank(&network, own_nics, host));
        }
        let first_nic = own_nics.first().map(|position| network.rails[*position].nic);
        ranks.push(Rank {
            gpu: agent.gpu.label(),
            address: agent.gpu.address(),
            partition: agent.partition_id(),
            cpus: host.cpus.clone(),
            cores: host.core_count,
            numa_node: host.numa_node,
            nics: own_nics
                .iter()
                .map(|position| network.rails[*position].nic.label().into())
                .collect(),
            nic_distance: first_nic.and_then(|nic| topology.route(agent.gpu, nic).pci()),
            variables,
        });
    }
    let mask =
        if options.mask.is_none_or(|mask| mask == Mask::Job) { job_mask } else { Some(Vec::new()) };
    Ok(Plan { ranks, warnings, variables: mask.map(|mask| [mask, shared].concat()) })
}

/// The NICs that a plan chooses among.
pub(super) struct SoundNics {
    pub labels: Vec<String>,
    /// The value of `NCCL_IB_HCA` that selects them.
    pub hca_list: Option<String>,
}

pub(super) fn sound_nics(topology: &Topology, view: &View) -> Option<SoundNics> {
    let network = rails::Network::of(topology, view, &Options::default(), &mut Vec::new()).ok()?;
    let hca_list =
        env::of_job(&network, &[(0..network.rails.len()).collect()]).pop().map(|(_, list)| list);
    Some(SoundNics {
        labels: network.rails.iter().map(|rail| rail.nic.label().into()).collect(),
        hca_list,
    })
}

fn placement(message: String) -> Warning {
    Warning::new(WarningKind::Placement, message)
}

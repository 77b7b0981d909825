//! GPUs, CPUs, memory nodes and NICs for each rank of a job.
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

mod balance;
mod cpus;
mod domains;
mod env;
mod gpus;
mod launcher;
mod masks;
mod nics;
mod nvshmem;
mod options;
mod rails;
mod rank_nic;
mod search;
mod shares;

pub use launcher::LocalRank;
pub use options::{Mask, Options};
pub use rank_nic::RankNic;

use std::collections::BTreeSet;

use serde::Serialize;

use super::runtime::{self, Variable};
use crate::model::{
    CpuSet, Detail, Device, Error, GpuLabel, NumaId, PartitionId, PciAddress, PciClass, Topology,
    View, Warning, WarningKind,
};

/// Where each rank of a job should run.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Plan {
    /// The ranks, from 0: in the order of the visibility mask, or else in address order.
    pub ranks: Vec<Rank>,
    /// What it left out, and where it had to settle for less than local, exclusive resources.
    pub warnings: Vec<Warning>,
    /// PCI distance is known to mislead, so no program is to be tied to its rank's NICs.
    #[serde(skip)]
    pub(crate) pairing_is_wrong: bool,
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
) -> Result<Vec<super::RuntimeDevice>, Error> {
    topology.require(Detail::Links)?;
    let choice = gpus::choose(topology, view, options, &mut Vec::new())?;
    Ok(choice.chosen.iter().map(runtime::Agent::device).collect())
}

/// The resources of one rank.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Rank {
    /// Its first GPU's label.
    pub gpu: GpuLabel,
    /// That GPU's address.
    pub address: Option<PciAddress>,
    /// Its partition of that GPU; 0 where the GPU is whole.
    pub partition: PartitionId,
    /// The labels of all of its GPUs. A GPU comes once for each partition that the rank has of it.
    pub gpus: Vec<GpuLabel>,
    /// Its partition of each of those.
    pub partitions: Vec<PartitionId>,
    /// The CPUs to bind it to; `None` where no local CPU is known and allowed.
    pub cpus: Option<CpuSet>,
    /// How many cores those CPUs make.
    pub cores: Option<usize>,
    /// The NUMA node to allocate host memory on; `None` where it is unknown, or there are several.
    pub numa_node: Option<NumaId>,
    /// The memory nodes of all of its GPUs.
    pub numa_nodes: Vec<NumaId>,
    /// Its NICs. In JSON, their labels.
    #[serde(serialize_with = "rank_nic::labels")]
    #[cfg_attr(test, schemars(with = "Vec<String>"))]
    pub nics: Vec<RankNic>,
    /// The address of each of those NICs.
    nic_addresses: Vec<Option<PciAddress>>,
    /// The distance from a GPU to its NICs; with several GPUs, the greatest.
    pub nic_distance: Option<PciClass>,
    /// `None` where no mask is sure to select the GPU.
    #[serde(skip)]
    variables: Option<Vec<Variable>>,
}

impl Rank {
    /// The environment that puts a process on this rank's GPUs and NICs, whatever masks the view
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
/// can compute it alone. It needs [`Detail::Ranks`], or to choose among GPUs [`Detail::Cores`].
///
/// # Errors
/// - [`Shortage`](crate::ErrorKind::Shortage): there are too few usable GPUs.
/// - [`InvalidArgument`](crate::ErrorKind::InvalidArgument): a device that was asked for does not
///   exist, or a [strict](Options::strict) plan cannot be met.
/// - [`Incomplete`](crate::ErrorKind::Incomplete): a visibility mask cannot be resolved, or the
///   topology was read in less detail.
pub fn plan(topology: &Topology, view: &View, options: &Options) -> Result<Plan, Error> {
    topology.require(Detail::Ranks)?;
    let mut warnings = Vec::new();
    let choice = gpus::choose(topology, view, options, &mut warnings)?;
    let count = options.ranks.unwrap_or(choice.chosen.len());
    crate::model::limits::KFD_NODES
        .check(count)
        .map_err(|_| Error::invalid(format!("{count} ranks are too many for one node")))?;
    let seats = shares::seats(&choice.chosen, count, options);
    let gpus: Vec<_> = seats.iter().map(|seat| Device::from(seat.agent.gpu)).collect();
    let hosts =
        cpus::assign(topology, view, &choice, &seats, options.cores_per_rank, &mut warnings);
    let network = rails::Network::of(topology, view, options, &mut warnings)?;
    let nics = nics::assign(&network, &gpus);
    network.warn_of_lost_rails(&gpus, &nics, &mut warnings);
    if options.strict
        && let Some(warning) =
            warnings.iter().find(|warning| warning.kind() == WarningKind::Placement)
    {
        return Err(Error::invalid(format!("no strict plan exists: {}", warning.message())));
    }

    // NCCL stripes over all of a GPU's best NICs, so the list takes none of those from it.
    let mut job_rails: BTreeSet<_> = nics.iter().flatten().copied().collect();
    for agent in choice.chosen.iter().chain(&choice.left_in_view) {
        job_rails.extend(nics::best_rails(&network, agent.gpu.into()));
    }
    if options.is_masked_by_launcher || network.pairing_is_wrong {
        job_rails.extend(0..network.rails.len());
    }
    let job_nvshmem = nvshmem::of_job(&network, view, &job_rails);
    let shared = env::of_job(&network, view, job_rails);
    let masks = masks::Masks::new(&choice, &seats, view, options.by_index);
    let job_mask = masks.of_job();

    let mut ranks = Vec::new();
    for (rank, host) in hosts.iter().enumerate() {
        let mut own = Vec::new();
        let mut rails = BTreeSet::new();
        let mut distances = Vec::new();
        for (seat, chosen) in seats.iter().zip(&nics).filter(|(seat, _)| seat.rank == rank) {
            own.push(seat.agent);
            rails.extend(chosen.iter().copied());
            let nic = chosen.first().map(|position| network.rails[*position].nic);
            distances.push(nic.and_then(|nic| topology.route(seat.agent.gpu, nic).pci()));
        }
        let rails = Vec::from_iter(rails);
        let own_nics = rails.iter().map(|position| &network.rails[*position]);

        let mut variables = match options.mask {
            Some(Mask::None) => Some(Vec::new()),
            Some(Mask::Job) if count > 1 => job_mask.clone(),
            _ => masks.of_rank(&own),
        };
        if let Some(variables) = &mut variables {
            variables.extend(shared.iter().cloned());
            variables.extend(env::of_rank(&network, &rails, host));
            if network.pairing_is_wrong {
                variables.extend(job_nvshmem.iter().cloned());
            } else {
                variables.extend(nvshmem::of_rank(&network, view, &rails));
            }
        }
        ranks.push(Rank {
            gpu: own[0].gpu.label(),
            address: own[0].gpu.address(),
            partition: own[0].partition_id(),
            gpus: own.iter().map(|agent| agent.gpu.label()).collect(),
            partitions: own.iter().map(runtime::Agent::partition_id).collect(),
            cpus: host.cpus.clone(),
            cores: host.core_count,
            numa_node: host.numa_nodes.first().copied().filter(|_| host.numa_nodes.len() == 1),
            numa_nodes: host.numa_nodes.iter().copied().collect(),
            nics: own_nics.clone().map(RankNic::of).collect(),
            nic_addresses: own_nics.map(|rail| rail.nic.address()).collect(),
            nic_distance: if distances.contains(&None) {
                None
            } else {
                distances.into_iter().flatten().max()
            },
            variables,
        });
    }
    let mask =
        if options.mask.is_none_or(|mask| mask == Mask::Job) { job_mask } else { Some(Vec::new()) };
    let variables = mask.map(|mask| [mask, shared, job_nvshmem].concat());
    Ok(Plan { ranks, warnings, pairing_is_wrong: network.pairing_is_wrong, variables })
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
        env::of_job(&network, view, (0..network.rails.len()).collect()).pop().map(|(_, list)| list);
    Some(SoundNics {
        labels: network.rails.iter().map(|rail| rail.nic.label().into()).collect(),
        hca_list,
    })
}

fn placement(message: String) -> Warning {
    Warning::new(WarningKind::Placement, message)
}

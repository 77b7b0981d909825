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
mod nics;
mod options;
mod rails;
mod search;

pub use options::Options;

use serde::Serialize;

use super::runtime::{self, Variable};
use crate::model::{
    CpuSet, Device, Error, GpuLabel, NumaId, Partition, PartitionId, PciAddress, PciClass,
    Topology, View, Warning, WarningKind,
};

/// Where each rank of a job should run.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Plan {
    /// The ranks, from 0: in the order of the visibility mask, or else in address order.
    pub ranks: Vec<Rank>,
    /// What it left out, and where it had to settle for less than local, exclusive resources.
    pub warnings: Vec<Warning>,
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
    let agents = gpus::choose(topology, view, options, &mut warnings)?;
    let gpus: Vec<_> = agents.iter().map(|agent| Device::from(agent.gpu)).collect();
    let hosts = cpus::assign(topology, view, &gpus, &mut warnings);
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
    let mut ranks = Vec::new();
    for (rank, agent) in agents.iter().enumerate() {
        let (host, own_nics) = (&hosts[rank], &nics[rank]);
        let mut variables = runtime::mask(&[*agent], view, false);
        if let Some(variables) = &mut variables {
            variables.extend(shared.iter().cloned());
            variables.extend(env::of_rank(&network, own_nics, host));
        }
        let first_nic = own_nics.first().map(|position| network.rails[*position].nic);
        ranks.push(Rank {
            gpu: agent.gpu.label(),
            address: agent.gpu.address(),
            partition: agent.partition.map_or(PartitionId::new(0), Partition::id),
            cpus: host.cpus.clone(),
            numa_node: host.numa_node,
            nics: own_nics
                .iter()
                .map(|position| network.rails[*position].nic.label().into())
                .collect(),
            nic_distance: first_nic.and_then(|nic| topology.route(agent.gpu, nic).pci()),
            variables,
        });
    }
    Ok(Plan { ranks, warnings })
}

fn placement(message: String) -> Warning {
    Warning::new(WarningKind::Placement, message)
}

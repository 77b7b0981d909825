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
mod nics;
mod select;

use serde::Serialize;

use super::runtime::{self, Agent};
use crate::model::{
    CpuSet, Device, Error, GpuLabel, NumaId, PartitionId, PciAddress, PciClass, Topology, View,
    Warning, WarningKind,
};

/// What to plan for. The default is one rank on every usable GPU, with any NIC.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Options {
    gpus: Option<usize>,
    nics: Vec<String>,
    excluded_nics: Vec<String>,
    strict: bool,
}

impl Options {
    /// Plans for the best-connected `count` GPUs. A partition counts as one.
    #[must_use]
    pub fn gpus(self, count: usize) -> Self {
        Self { gpus: Some(count), ..self }
    }

    /// Uses only the NICs given this way, by any name that [`Topology::find`] takes.
    #[must_use]
    pub fn nic(mut self, name: impl Into<String>) -> Self {
        self.nics.push(name.into());
        self
    }

    /// Never uses this NIC.
    #[must_use]
    pub fn exclude_nic(mut self, name: impl Into<String>) -> Self {
        self.excluded_nics.push(name.into());
        self
    }

    /// Fails where the plan would carry a [`Placement`](WarningKind::Placement) warning.
    #[must_use]
    pub fn strict(self, strict: bool) -> Self {
        Self { strict, ..self }
    }
}

/// Where each rank of a job should run.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Plan {
    /// The ranks, from 0: in the order of the visibility mask, or else in address order.
    pub ranks: Vec<Rank>,
    /// Where it had to settle for less than local, exclusive resources.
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
    #[serde(skip)]
    variables: Option<Vec<(&'static str, String)>>,
}

impl Rank {
    /// The environment that puts a process on this rank's GPU and NICs, whatever masks the view
    /// had. `GPUTOPO_CPUS` and `GPUTOPO_NUMA_NODE` are for a launcher, and are empty if unknown.
    ///
    /// # Errors
    /// [`Incomplete`](crate::ErrorKind::Incomplete) if no mask is sure to select the GPU.
    pub fn env(&self) -> Result<impl Iterator<Item = (&str, &str)>, Error> {
        let unknown = || {
            Error::incomplete(format!(
                "no mask is sure to select {}: KFD's nodes are missing or unreadable",
                self.gpu
            ))
        };
        Ok(self
            .variables
            .as_ref()
            .ok_or_else(unknown)?
            .iter()
            .map(|(name, value)| (*name, value.as_str())))
    }
}

/// Places one rank on each chosen GPU. The same arguments always give the same plan, so every
/// rank can compute it alone. It needs [`Detail::Full`](crate::Detail::Full).
///
/// # Errors
/// - [`InvalidArgument`](crate::ErrorKind::InvalidArgument): there are too few usable GPUs, a NIC
///   that was asked for does not exist, or a [strict](Options::strict) plan cannot be met.
/// - [`Incomplete`](crate::ErrorKind::Incomplete): a visibility mask cannot be resolved.
pub fn plan(topology: &Topology, view: &View, options: &Options) -> Result<Plan, Error> {
    let agents = choose(topology, view, options.gpus)?;
    let gpus: Vec<_> = agents.iter().map(|agent| Device::from(agent.gpu)).collect();
    let mut warnings = Vec::new();
    if topology.layout_is_hidden() {
        warnings.push(Warning::incomplete(
            "the hypervisor hides the PCI layout, so the pairing of GPUs and NICs is a guess",
        ));
    }
    for gpu in agents.iter().map(|agent| agent.gpu).filter(|gpu| gpu.has_mig_instances()) {
        let message = format!(
            "{} has MIG instances, which no file names; CUDA will use the first",
            gpu.label()
        );
        warnings.push(placement(message).about(gpu.address()));
    }
    let hosts = cpus::assign(topology, view, &gpus, &mut warnings);
    let nics = nics::assign(topology, view, options, &gpus, &mut warnings)?;
    if let Some(warning) =
        warnings.iter().find(|warning| options.strict && warning.kind() == WarningKind::Placement)
    {
        return Err(Error::invalid(format!("no strict plan exists: {}", warning.message())));
    }
    let ranks =
        agents.iter().zip(gpus).zip(hosts).zip(nics).map(|(((agent, gpu), host), nics)| Rank {
            gpu: agent.gpu.label(),
            address: agent.gpu.address(),
            partition: agent.partition.map_or(PartitionId(0), |partition| partition.id),
            nics: nics.iter().map(|nic| nic.label().to_owned()).collect(),
            nic_distance: nics.first().and_then(|nic| topology.route(gpu, *nic).pci()),
            variables: agent
                .mask(view)
                .map(|mask| [mask, env::of_nics(&nics), env::of_host(&host)].concat()),
            cpus: host.cpus,
            numa_node: host.numa_node,
        });
    Ok(Plan { ranks: ranks.collect(), warnings })
}

fn choose<'t>(
    topology: &'t Topology,
    view: &View,
    count: Option<usize>,
) -> Result<Vec<Agent<'t>>, Error> {
    let mut agents = runtime::visible(topology, view)?;
    // Built-in graphics gets a rank only if it is all there is.
    if agents.iter().any(|agent| !agent.gpu.is_integrated()) {
        agents.retain(|agent| !agent.gpu.is_integrated());
    }
    let why = if runtime::is_masked(view) { " under the visibility mask" } else { "" };
    match count {
        Some(0) => Err(Error::invalid("a plan needs at least one GPU")),
        _ if agents.is_empty() => {
            Err(Error::invalid(format!("no AMD or NVIDIA GPU is usable{why}")))
        }
        Some(count) if count > agents.len() => Err(Error::invalid(format!(
            "{count} GPUs were asked for, and {} are usable{why}",
            agents.len()
        ))),
        Some(count) if count < agents.len() => {
            let gpus: Vec<_> = agents.iter().map(|agent| Device::from(agent.gpu)).collect();
            Ok(select::best_connected(&gpus, count).into_iter().map(|at| agents[at]).collect())
        }
        _ => Ok(agents),
    }
}

fn placement(message: String) -> Warning {
    Warning::new(WarningKind::Placement, message)
}

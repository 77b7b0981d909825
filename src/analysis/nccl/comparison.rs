//! What a log says that NCCL did, against what the machine says that it should have.

use std::collections::BTreeSet;

use serde::Serialize;

use super::job::Job;
use super::{Pair, Prediction, for_job};
use crate::catalog::is_gpu_variable;
use crate::model::{
    Connection, Gpu, Health, Log, NetworkUse, PathType, PciAddress, Topology, Transport, View, join,
};

keywords! {
    /// What a [`Deviation`] is in.
    pub DeviationKind {
        /// The job had a GPU that the machine lacks, or cannot use.
        Gpu = "gpu",
        /// It chose TCP, though the machine has NICs for it.
        Network = "network",
        /// It left a NIC out, or gave a GPU a farther one.
        Nic = "nic",
        /// Whether two GPUs use P2P.
        P2p = "p2p",
        /// Whether a GPU and a NIC use GPUDirect RDMA.
        Gdr = "gdr",
        /// The type of a route in its graph.
        Path = "path",
    }
}

/// One thing that NCCL did otherwise than predicted.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Deviation {
    /// What it is in.
    pub kind: DeviationKind,
    /// The labels of the devices.
    pub devices: Vec<String>,
    /// What was predicted, in words.
    pub predicted: String,
    /// What the log says, in words.
    pub logged: String,
}

/// A log, held against the prediction for its job.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Comparison {
    /// For the log's GPUs, under its variables.
    #[serde(flatten)]
    pub prediction: Prediction,
    /// How many things both the log and the prediction state. With none, no difference proves nothing.
    pub compared: usize,
    /// Those on which they differ.
    pub differences: Vec<Deviation>,
}

/// Predicts for the GPUs and variables in `log`, and says where NCCL did something else. `topology`
/// is the machine's that the job ran on.
///
/// ```
/// use gputopo::{Machine, nccl};
///
/// let machine = Machine::open("testdata/listings/nccl.xml")?
///     .import_file("testdata/listings/nccl-fell-back.log")?;
/// let topology = machine.topology()?;
/// let health = machine.isolation(&topology)?;
/// let found = nccl::compare(&machine.nccl_logs()[0], &topology, &machine.view()?, &health);
/// assert_eq!(found.differences[0].kind, nccl::DeviationKind::Network);
/// # Ok::<(), gputopo::Error>(())
/// ```
///
/// # Panics
/// As [`predict`](super::predict) does.
#[track_caller]
pub fn compare(log: &Log, topology: &Topology, view: &View, health: &Health) -> Comparison {
    health.assert_of(topology);
    let mut view = view.clone();
    for setting in log.variables.iter().filter(|setting| is_gpu_variable(&setting.name)) {
        if let Some(value) = log.variable(&setting.name) {
            view = view.with_variable_of_job(&setting.name, value);
        }
    }
    let own: Vec<_> = log.gpus.iter().filter_map(|gpu| gpu_at(topology, gpu.address?)).collect();
    let job =
        if own.is_empty() { Job::in_view(topology, &view) } else { Job::of_log(topology, &own) };
    let prediction = for_job(topology, &view, health, &job);
    let mut tally = Tally {
        topology,
        prediction: &prediction,
        compared: BTreeSet::new(),
        differences: BTreeSet::new(),
    };
    tally.gpus(log);
    tally.network(log);
    for connection in &log.connections {
        match &connection.net {
            Some(net) => tally.nic(connection, net),
            None => tally.peer(connection),
        };
    }
    tally.paths(log);
    let (compared, differences) = (tally.compared.len(), Vec::from_iter(tally.differences));
    let mut comparison = Comparison { prediction, compared, differences };
    add_notes(&mut comparison, log, topology);
    comparison
}

/// RCCL gives a partition a function of its own.
fn gpu_at(topology: &Topology, address: PciAddress) -> Option<Gpu<'_>> {
    topology.gpu(address).or_else(|| topology.gpu(address.function_zero()))
}

fn add_notes(comparison: &mut Comparison, log: &Log, topology: &Topology) {
    let notes = &mut comparison.prediction.notes;
    let short = |name: &str| name.split('.').next().map(str::to_ascii_lowercase);
    if let Some((theirs, ours)) = log.host.as_deref().zip(topology.host_name())
        && short(theirs) != short(ours)
    {
        notes.push(format!(
            "The log is of {theirs}, and the machine is {ours}; a container has a name of its own."
        ));
    }
    if comparison.differences.is_empty() {
        return;
    }
    if let Some(file) = &log.topology_file {
        notes.push(format!("The job took its layout from the topology file {file}."));
    }
    if let Some((library, version)) = log.library.zip(log.version.as_deref()) {
        let ran = format!("{library} {}", version.split('+').next().unwrap_or(version));
        if ran != comparison.prediction.library {
            notes.push(format!(
                "The job ran {ran}, whose rules can differ from those of {}.",
                comparison.prediction.library
            ));
        }
    }
}

struct Tally<'a> {
    topology: &'a Topology,
    prediction: &'a Prediction,
    compared: BTreeSet<(DeviationKind, Vec<String>)>,
    differences: BTreeSet<Deviation>,
}

fn on_or_off(is_on: bool) -> &'static str {
    if is_on { "on" } else { "off" }
}

impl<'a> Tally<'a> {
    fn add(
        &mut self,
        kind: DeviationKind,
        devices: &[&str],
        agrees: bool,
        predicted: String,
        logged: String,
    ) {
        let devices: Vec<_> = devices.iter().map(|label| label.to_string()).collect();
        self.compared.insert((kind, devices.clone()));
        if !agrees {
            self.differences.insert(Deviation { kind, devices, predicted, logged });
        }
    }

    fn label(&self, address: PciAddress) -> Option<String> {
        Some(gpu_at(self.topology, address)?.label().to_string())
    }

    fn pair(&self, from: &str, to: &str) -> Option<&'a Pair> {
        let joins =
            |pair: &&Pair| pair.from == from && pair.to == to || pair.from == to && pair.to == from;
        self.prediction.pairs.iter().find(joins)
    }

    /// Fused ports are on one card, so either stands for both.
    fn nic_pair(&self, gpu: PciAddress, nic: &str) -> Option<&'a Pair> {
        let gpu = self.label(gpu)?;
        nic.split('+').find_map(|name| self.pair(&gpu, name))
    }

    fn gpus(&mut self, log: &Log) {
        if self.topology.gpus().any(|gpu| gpu.address().is_none()) {
            return;
        }
        for address in log.gpus.iter().filter_map(|gpu| gpu.address) {
            let (name, state) = match gpu_at(self.topology, address) {
                Some(gpu) if gpu.may_be_usable() => continue,
                Some(gpu) => (gpu.label().to_string(), "not usable"),
                None => (address.to_string(), "no such GPU"),
            };
            self.add(DeviationKind::Gpu, &[&name], false, state.into(), "in the job".into());
        }
    }

    fn network(&mut self, log: &Log) {
        let mut expected = BTreeSet::new();
        for name in self.prediction.gpus.iter().flat_map(|gpu| gpu.nics.iter().flatten()) {
            expected.insert(name.as_str());
        }
        if expected.is_empty() || log.is_local() {
            return;
        }
        let Some(network) = &log.network else { return };
        let predicted = format!("RDMA over {}", join(&expected, ","));
        self.add(DeviationKind::Network, &[], !log.uses_sockets(), predicted, network.clone());
        let is_listed = |name: &str| log.nics.iter().any(|nic| nic.name == name);
        // A plugin has names of its own, and so has a NIC that is known only from PCI.
        if !log.uses_sockets() && self.topology.all_nics().any(|nic| is_listed(nic.label())) {
            for name in expected {
                self.add(
                    DeviationKind::Nic,
                    &[name],
                    is_listed(name),
                    "used".into(),
                    "not found".into(),
                );
            }
        }
    }

    fn peer(&mut self, connection: &Connection) -> Option<()> {
        let (own, peer) =
            (self.label(connection.own.address?)?, self.label(connection.peer.address?)?);
        let pair = self.pair(&own, &peer)?;
        let is_on = connection.transport != Transport::SharedMemory;
        let predicted = format!("P2P {}", on_or_off(pair.p2p?));
        let logged = if is_on { "P2P" } else { "shared memory" };
        self.add(
            DeviationKind::P2p,
            &[&pair.from, &pair.to],
            pair.p2p? == is_on,
            predicted,
            logged.into(),
        );
        Some(())
    }

    /// Sending has further conditions, and may go through another GPU.
    fn nic(&mut self, connection: &Connection, net: &NetworkUse) -> Option<()> {
        let pair =
            self.nic_pair(connection.own.address?, net.nic.as_ref()?).filter(|_| !net.sends)?;
        let devices = [pair.from.as_str(), pair.to.as_str()];
        let logged = format!("GPUDirect RDMA {}", on_or_off(net.gdr));
        if let Some(is_on) = pair.gdr {
            let predicted = format!("GPUDirect RDMA {}", on_or_off(is_on));
            self.add(DeviationKind::Gdr, &devices, is_on == net.gdr, predicted, logged);
        } else if pair.pci.is_some_and(|kind| kind <= PathType::Pxb) {
            let predicted = "GPUDirect RDMA on, if supported".into();
            self.add(DeviationKind::Gdr, &devices, net.gdr, predicted, logged);
        }
        let choice = self.prediction.gpus.iter().find(|gpu| gpu.label.to_string() == pair.from)?;
        let best = self.pair(&pair.from, choice.nics.as_ref()?.first()?)?;
        let (best_kind, kind) = best.pci.zip(pair.pci)?;
        // The search for rings may take any NIC that is as near.
        let (predicted, logged) =
            (format!("{} ({best_kind})", best.to), format!("{} ({kind})", pair.to));
        self.add(
            DeviationKind::Nic,
            &[&pair.from],
            kind <= best_kind.max(PathType::Pxb),
            predicted,
            logged,
        );
        Some(())
    }

    fn paths(&mut self, log: &Log) {
        for path in &log.paths {
            let pair = match (path.gpu, &path.nic) {
                (Some(to), _) => {
                    let labels = self.label(path.from).zip(self.label(to));
                    labels.and_then(|(from, to)| self.pair(&from, &to))
                }
                (None, nic) => nic.as_ref().and_then(|nic| self.nic_pair(path.from, nic)),
            };
            if let Some(pair) = pair
                && let Some(kind) = pair.rewritten
            {
                let (predicted, logged) = (kind.to_string(), path.kind.to_string());
                self.add(
                    DeviationKind::Path,
                    &[&pair.from, &pair.to],
                    kind == path.kind,
                    predicted,
                    logged,
                );
            }
        }
    }
}

//! vLLM's choice of NICs and its NUMA binding, by the rules of its `vllm_net_devices.py` and
//! `numa_utils.py`.

use std::collections::{BTreeMap, BTreeSet};

use crate::analysis::RuntimeOrder;
use crate::analysis::plan::{self, Mask, Options, Plan, Rank, RankNic};
use crate::catalog::Runtime;
use crate::model::{
    Basis, CpuSet, Error, LinkLayer, NicKind, PciAddress, Topology, View, Warning, join,
};

const MAPPING: &str = "VLLM_GPU_NIC_PCIE_MAPPING";
const SELECTION: &str = "VLLM_NIC_SELECTION_VARS";

/// What to start vLLM with. It holds only addresses and numbers, and no text of the input.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct VllmSettings {
    /// The variables to add to its environment.
    pub variables: BTreeMap<String, String>,
    /// The arguments to add after its model's name.
    pub arguments: Vec<String>,
    /// What was left out and why, and the warnings of the plan.
    pub warnings: Vec<Warning>,
}

impl VllmSettings {
    /// Lines for a POSIX shell. The arguments are in `GPUTOPO_VLLM_ARGS`.
    pub fn script(&self) -> String {
        let line =
            |name: &str, value: &str| format!("export {name}='{}'\n", value.replace('\'', r"'\''"));
        let mut script = line("GPUTOPO_VLLM_ARGS", &self.arguments.join(" "));
        for (name, value) in &self.variables {
            script += &line(name, value);
        }
        script
    }
}

/// Ties a vLLM worker on each GPU of `view` to the NIC, CPUs and memory that a plan gives it. It
/// needs [`Detail::Ranks`](crate::Detail::Ranks).
///
/// ```
/// use gputopo::{Machine, View, export};
///
/// let topology = Machine::example("mi250")?.topology()?;
/// let settings = export::vllm(&topology, &View::default())?;
/// assert_eq!(settings.arguments[..2], ["--numa-bind", "--numa-bind-nodes"]);
/// assert_eq!(settings.variables["VLLM_GPU_NIC_PCIE_MAPPING"].split(',').count(), 8);
/// # Ok::<(), gputopo::Error>(())
/// ```
///
/// # Errors
/// As for [`plan::plan`].
pub fn vllm(topology: &Topology, view: &View) -> Result<VllmSettings, Error> {
    let plan = plan::plan(topology, view, &Options::default().mask(Mask::None))?;
    let mut settings = VllmSettings { warnings: plan.warnings.clone(), ..VllmSettings::default() };
    match nic_variables(topology, view, &plan) {
        Ok(variables) => settings.variables = variables,
        Err(why) => {
            settings.warnings.push(Warning::incomplete(format!("{MAPPING} is left out: {why}")));
        }
    }
    match binding(topology, view, &plan) {
        Ok(arguments) => settings.arguments = arguments,
        Err(why) => {
            settings.warnings.push(Warning::incomplete(format!("--numa-bind is left out: {why}")));
        }
    }
    let mut gpus = plan.ranks.iter().filter_map(|rank| topology.labelled(rank.gpu));
    if !settings.variables.is_empty() && gpus.any(|gpu| !gpu.vendor().has_runtime(Runtime::Cuda)) {
        settings.warnings.push(Warning::incomplete(format!(
            "vLLM may support {MAPPING} only with CUDA; if it raises NotImplementedError, unset \
             that and {SELECTION}"
        )));
    }
    Ok(settings)
}

/// vLLM refuses to start on a GPU that the mapping lacks, so it is whole or left out.
fn nic_variables(
    topology: &Topology,
    view: &View,
    plan: &Plan,
) -> Result<BTreeMap<String, String>, String> {
    let is_set = |name| view.variable(name).is_some_and(|value| !value.trim().is_empty());
    if is_set(MAPPING) {
        return Err("it is set already".into());
    }
    if plan.pairing_is_wrong {
        return Err("PCI distance does not show which NIC is a GPU's own".into());
    }
    let mut nic_of_gpu = BTreeMap::new();
    let mut ports = BTreeSet::new();
    for rank in &plan.ranks {
        let gpu = rank.address.ok_or_else(|| format!("the address of {} is unknown", rank.gpu))?;
        let nic = rank.nics.first().ok_or_else(|| format!("{} has no NIC", rank.gpu))?;
        nic_of_gpu.entry(gpu).or_insert(verbs_address(topology, nic)?);
        ports.insert(nic.ports.first().copied().unwrap_or(1));
    }
    let [port] = Vec::from_iter(ports)[..] else {
        return Err("the NICs use different port numbers, and vLLM takes one for all".into());
    };

    let pairs = nic_of_gpu.iter().map(|(gpu, nic)| format!("{gpu}={nic}"));
    let mut variables = BTreeMap::from([(MAPPING.into(), join(pairs, ","))]);
    if !is_set(SELECTION) {
        // NCCL is left out, since its list must be the same for all workers.
        let mut selection = format!("UCX_NET_DEVICES:{port}");
        // vLLM puts the NIC in front of a list, which would undo the site's `^`.
        if !is_set("NVSHMEM_HCA_LIST") && !is_set("NVSHMEM_HCA_PE_MAPPING") {
            selection += &format!(",NVSHMEM_HCA_LIST:{port}");
        }
        variables.insert(SELECTION.into(), selection);
    }
    Ok(variables)
}

/// vLLM takes the first RDMA device, by name, that is at the address.
fn verbs_address(topology: &Topology, nic: &RankNic) -> Result<PciAddress, String> {
    let address = nic.address.ok_or_else(|| format!("the address of {nic} is unknown"))?;
    let at_address = topology.all_nics().filter(|other| other.address() == Some(address));
    match at_address.min_by_key(|other| other.label()) {
        Some(first) if first.label() != nic.label => {
            Err(format!("vLLM would take {} for {nic}, which has the same address", first.label()))
        }
        Some(first)
            if first.kind() == NicKind::Rdma
                && first.basis() != Basis::Inferred
                && nic.link_layer != Some(LinkLayer::Efa) =>
        {
            Ok(address)
        }
        _ => Err(format!("{nic} is not known to be an InfiniBand or RoCE device")),
    }
}

/// Both lists go by the index that the runtime gives each visible GPU.
fn binding(topology: &Topology, view: &View, plan: &Plan) -> Result<Vec<String>, String> {
    let unknown_order = "the order in which the runtime shows the GPUs is unknown";
    let first = plan.ranks.first().and_then(|rank| topology.labelled(rank.gpu));
    let order = RuntimeOrder::of(topology, view);
    let devices = first.and_then(|gpu| order.devices(gpu.vendor())).ok_or(unknown_order)?;
    let mut ranks = Vec::new();
    for device in devices {
        let is_on_it = |rank: &&Rank| rank.gpu == device.gpu && rank.partition == device.partition;
        // The lists can end before a device that gets no rank, but can have no gap.
        let Some(rank) = plan.ranks.iter().find(is_on_it) else { break };
        ranks.push(rank);
    }
    if ranks.len() < plan.ranks.len() {
        return Err("the runtime's first devices are not the usable GPUs; set a mask".into());
    }

    let mut arguments = vec!["--numa-bind".to_owned(), "--numa-bind-nodes".to_owned()];
    for rank in &ranks {
        let node = rank.numa_node.ok_or_else(|| format!("{} has no memory node", rank.gpu))?;
        arguments.push(node.to_string());
    }
    let cpus: Option<Vec<_>> = ranks.iter().map(|rank| cpus_on_node(topology, rank)).collect();
    if let Some(cpus) = cpus {
        arguments.push("--numa-bind-cpus".into());
        arguments.extend(cpus.iter().map(CpuSet::to_string));
    }
    Ok(arguments)
}

/// A worker's parent is bound to its workers' nodes, and numactl refuses a CPU outside them.
fn cpus_on_node(topology: &Topology, rank: &Rank) -> Option<CpuSet> {
    let of_node = topology.numa_node(rank.numa_node?)?.cpus()?;
    Some(rank.cpus.as_ref()?.intersection(of_node)).filter(|cpus| !cpus.is_empty())
}

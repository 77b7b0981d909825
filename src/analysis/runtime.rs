//! The devices that ROCm, CUDA and Level Zero show a process, and the masks that select them.

use std::collections::BTreeMap;
use std::fmt;

use super::mask::Syntax;
use crate::catalog::{CUDA_MASK, HIP_MASK, LEVEL_ZERO_MASK, OPENCL_MASK, ROCR_MASK, Runtime};
use crate::model::{
    Basis, DeviceNodeKind, Error, Field, Gpu, GpuLabel, GpuState, KfdNode, KfdNodeKind, Partition,
    PartitionId, RuntimeIndex, Topology, Uuid, Vendor, View, WarningKind, join,
};

const CUDA_ORDER: &str = "CUDA_DEVICE_ORDER";

const ZE_HIERARCHY: &str = "ZE_FLAT_DEVICE_HIERARCHY";

const UNREADABLE_KFD: &str = "KFD's nodes are not all readable";

const UNLIKE_GPUS: &str =
    "CUDA's order of unlike GPUs is in no file; set CUDA_DEVICE_ORDER=PCI_BUS_ID, or use UUIDs";

/// An environment variable, with its value.
pub(super) type Variable = (&'static str, String);

/// What a runtime calls one device: a GPU, or a partition of one.
#[derive(Debug, Clone, Copy)]
pub(super) struct Agent<'t> {
    pub gpu: Gpu<'t>,
    pub partition: Option<&'t Partition>,
    /// Its place in ROCr's list, or in another runtime's when that is in PCI order, before any mask.
    pub index: Option<RuntimeIndex>,
    /// Its UUID, if no other agent has the same.
    unique_uuid: Option<Uuid>,
    /// The mask names a MIG instance of it, which no other mask could.
    pub is_mig_instance: bool,
}

impl<'t> Agent<'t> {
    fn new(gpu: Gpu<'t>, partition: Option<&'t Partition>) -> Self {
        Self { gpu, partition, index: None, unique_uuid: None, is_mig_instance: false }
    }

    /// 0 where the GPU is whole.
    pub fn partition_id(&self) -> PartitionId {
        self.partition.map_or(PartitionId::new(0), Partition::id)
    }

    pub fn device(&self) -> super::RuntimeDevice {
        super::RuntimeDevice { gpu: self.gpu.label(), partition: self.partition_id() }
    }

    fn uuid(&self) -> Option<Uuid> {
        self.partition.map_or(self.gpu.uuid(), Partition::uuid)
    }
}

/// The variables under which a process sees `agents`, all of one vendor, in that order, whatever
/// masks `view` has. `None` where no mask is sure to.
pub(super) fn mask(agents: &[Agent<'_>], view: &View, by_index: bool) -> Option<Vec<Variable>> {
    if agents.iter().any(|agent| agent.is_mig_instance) {
        return Some(Vec::new());
    }
    let uuids: Option<Vec<_>> =
        agents.iter().map(|agent| agent.unique_uuid.filter(|_| !by_index)).collect();
    let indices: Option<Vec<_>> = agents.iter().map(|agent| agent.index).collect();
    let names = match &uuids {
        Some(uuids) => join(uuids, ","),
        None => join(indices?, ","),
    };
    let mut variables = Vec::new();
    match agents.first()?.gpu.vendor().row().runtime? {
        Runtime::Rocm => {
            // HIP's masks index the list that ROCr's leaves.
            let all_of_those = join(0..agents.len(), ",");
            variables.extend([(ROCR_MASK, names), (HIP_MASK, all_of_those.clone())]);
            // So do these, which would otherwise name places in a list that is gone.
            for name in
                [CUDA_MASK, OPENCL_MASK].into_iter().filter(|name| view.variable(name).is_some())
            {
                variables.push((name, all_of_those.clone()));
            }
        }
        // An ordinal means a card or a tile, and follows PCI order, only where these two say so.
        Runtime::LevelZero => variables.extend([
            (LEVEL_ZERO_MASK, names),
            (ZE_HIERARCHY, "COMPOSITE".into()),
            ("ZE_ENABLE_PCI_ID_DEVICE_ORDER", "1".into()),
        ]),
        Runtime::Cuda => {
            variables.push((CUDA_MASK, names));
            if uuids.is_none() {
                variables.push((CUDA_ORDER, "PCI_BUS_ID".into()));
            }
        }
    }
    Some(variables)
}

/// The AMD and NVIDIA agents that `view` reaches: in its masks' order, or else in address order.
pub(super) fn visible<'t>(topology: &'t Topology, view: &View) -> Result<Vec<Agent<'t>>, Error> {
    let mut agents = rocm(topology, view)?;
    agents.extend(cuda(topology, view)?);
    agents.retain(|agent| agent.gpu.may_be_usable());
    if !is_masked(view) {
        agents.sort_by_key(|agent| agent.gpu.label());
    }
    Ok(agents)
}

/// The agents that `vendor`'s runtime shows to the process of `view`. Some may be lost.
pub(super) fn of_vendor<'t>(
    topology: &'t Topology,
    view: &View,
    vendor: Vendor,
) -> Result<Vec<Agent<'t>>, Error> {
    match vendor.row().runtime {
        Some(Runtime::Rocm) => rocm(topology, view),
        Some(Runtime::Cuda) => cuda(topology, view),
        Some(Runtime::LevelZero) => level_zero(topology, view),
        None => Err(Error::incomplete("the runtime of this vendor's GPUs is unknown")),
    }
}

/// The variables that mask those agents, in the order in which they apply.
pub(super) fn masks(view: &View, vendor: Vendor) -> Vec<&'static str> {
    if vendor.has_runtime(Runtime::Rocm) {
        return vec![ROCR_MASK, hip_mask(view)];
    }
    vendor.row().masks.into()
}

/// HIP takes CUDA's mask where it has none of its own.
fn hip_mask(view: &View) -> &'static str {
    if view.variable(HIP_MASK).is_some() { HIP_MASK } else { CUDA_MASK }
}

/// Why an input cannot tell which GPU a runtime calls device N.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum UnknownOrder {
    /// Only CUDA's and HIP's orders are worked out.
    OtherRuntime,
    /// This GPU is lost, and a runtime may or may not count it.
    LostGpu(GpuLabel),
    /// The input does not show whether a driver offers this GPU, as in `lspci`'s output.
    UnknownState(GpuLabel),
    /// The input shows none of the vendor's GPUs, and could have missed them.
    GpusNotShown,
    /// Some of KFD's nodes are unreadable, and HIP counts by them.
    UnreadableKfd,
    /// CUDA puts the fastest GPU first, and these are not known to be alike.
    UnlikeGpus,
    /// This GPU has MIG instances, and no mask picks one.
    Mig(GpuLabel),
    /// A mask names a UUID that no file shows, or names a GPU twice.
    UnresolvedMask,
}

impl fmt::Display for UnknownOrder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OtherRuntime => f.write_str("only CUDA's and HIP's orders are known"),
            Self::LostGpu(gpu) => write!(f, "{gpu} is lost, and may or may not be counted"),
            Self::UnknownState(gpu) => write!(f, "it is unknown whether a driver offers {gpu}"),
            Self::GpusNotShown => f.write_str("the input may not show this vendor's GPUs"),
            Self::UnreadableKfd => f.write_str(UNREADABLE_KFD),
            Self::UnlikeGpus => f.write_str(UNLIKE_GPUS),
            Self::Mig(gpu) => write!(f, "{gpu} has MIG instances, and no mask picks one"),
            Self::UnresolvedMask => {
                f.write_str("the mask names a UUID that no file shows, or names a GPU twice")
            }
        }
    }
}

/// One runtime's agents by index, where the files prove their order.
pub(super) fn in_order<'t>(
    topology: &'t Topology,
    view: &View,
    vendor: Vendor,
) -> Result<Vec<Agent<'t>>, UnknownOrder> {
    let runtime = vendor.row().runtime.ok_or(UnknownOrder::OtherRuntime)?;
    for gpu in listed(topology, runtime) {
        match gpu.state() {
            Some(GpuState::Ready) => {}
            Some(_) => return Err(UnknownOrder::LostGpu(gpu.label())),
            None => return Err(UnknownOrder::UnknownState(gpu.label())),
        }
    }
    if listed(topology, runtime).next().is_none() && !shows_absence(topology, view, runtime) {
        return Err(UnknownOrder::GpusNotShown);
    }
    match runtime {
        Runtime::Rocm => rocm_in_order(topology, view),
        Runtime::Cuda => cuda_in_order(topology, view),
        // Its ordinals follow PCI only under a variable that no view holds.
        Runtime::LevelZero => Err(UnknownOrder::OtherRuntime),
    }
}

fn rocm_in_order<'t>(topology: &'t Topology, view: &View) -> Result<Vec<Agent<'t>>, UnknownOrder> {
    // Only unreadable nodes keep one of ROCm's masks from being resolved.
    let agents = rocm(topology, view).map_err(|_| UnknownOrder::UnreadableKfd)?;
    if agents.iter().any(|agent| agent.index.is_none()) {
        return Err(UnknownOrder::UnreadableKfd);
    }
    Ok(agents)
}

fn cuda_in_order<'t>(topology: &'t Topology, view: &View) -> Result<Vec<Agent<'t>>, UnknownOrder> {
    let is_index = |item: &String| Syntax::Cuda.index(item).is_some();
    let goes_by_index =
        view.variable(CUDA_MASK).is_none_or(|mask| Syntax::Cuda.items(mask).iter().any(is_index));
    if goes_by_index && view.variable(CUDA_ORDER) != Some("PCI_BUS_ID") {
        let reachable: Vec<_> =
            listed(topology, Runtime::Cuda).filter(|gpu| !view.bars_gpu(*gpu)).collect();
        if !reachable.windows(2).all(|pair| are_known_alike(pair[0], pair[1])) {
            return Err(UnknownOrder::UnlikeGpus);
        }
    }
    let agents = cuda(topology, view).map_err(|_| UnknownOrder::UnresolvedMask)?;
    match agents.iter().find(|agent| !agent.is_mig_instance && agent.gpu.has_mig_instances()) {
        Some(agent) => Err(UnknownOrder::Mig(agent.gpu.label())),
        None => Ok(agents),
    }
}

fn are_known_alike(a: Gpu<'_>, b: Gpu<'_>) -> bool {
    a.id() == b.id() && (a.id().is_some() || a.model().is_some() && a.model() == b.model())
}

/// Whether the input would have shown a usable GPU of `runtime`. A sandbox has no PCI tree, and one
/// vendor's tool says nothing of another's GPUs.
fn shows_absence(topology: &Topology, view: &View, runtime: Runtime) -> bool {
    if topology.gpus().any(|gpu| gpu.vendor().has_runtime(runtime) && gpu.function().is_some()) {
        return true;
    }
    let has_pci_tree =
        topology.functions().any(|function| function.basis(Field::Class) == Ok(Basis::Observed));
    let has_gpu_off_pci = match runtime {
        Runtime::LevelZero => false,
        Runtime::Rocm => topology.kfd_nodes().iter().any(may_be_gpu),
        // A Jetson's GPU is known only by its warning, which has no PCI address.
        Runtime::Cuda => {
            view.device_files.has_nvidia_gpu()
                || topology.warnings().iter().any(|warning| {
                    warning.kind() == WarningKind::Unsupported && warning.device().is_none()
                })
        }
    };
    has_pci_tree && !has_gpu_off_pci
}

fn may_be_gpu(node: &KfdNode) -> bool {
    node.kind.is_none_or(|kind| kind == KfdNodeKind::Gpu)
}

pub(super) fn is_masked(view: &View) -> bool {
    [ROCR_MASK, HIP_MASK, CUDA_MASK].iter().any(|name| view.variable(name).is_some())
}

/// A lost GPU keeps its place in its driver's list, so masks still count it.
fn listed(topology: &Topology, runtime: Runtime) -> impl Iterator<Item = Gpu<'_>> {
    topology.gpus().filter(move |gpu| {
        gpu.vendor().has_runtime(runtime)
            && (gpu.may_be_usable() || gpu.state() == Some(GpuState::Lost))
    })
}

fn number(agents: &mut [Agent<'_>], order_is_known: bool) {
    let mut uses = BTreeMap::<Uuid, usize>::new();
    for uuid in agents.iter().filter_map(Agent::uuid) {
        *uses.entry(uuid).or_default() += 1;
    }
    for (index, agent) in (0..).zip(agents) {
        agent.index = order_is_known.then_some(RuntimeIndex::new(index));
        agent.unique_uuid = agent.uuid().filter(|uuid| uses[uuid] == 1);
    }
}

/// ROCr lists KFD's nodes in their own order, which need not be PCI's.
fn rocm<'t>(topology: &'t Topology, view: &View) -> Result<Vec<Agent<'t>>, Error> {
    let mut agents = Vec::new();
    for gpu in listed(topology, Runtime::Rocm) {
        agents.extend(gpu.partitions().iter().map(|partition| Agent::new(gpu, Some(partition))));
        if gpu.partitions().is_empty() && gpu.may_be_usable() {
            agents.push(Agent::new(gpu, None));
        }
    }
    let possible_gpus = topology.kfd_nodes().iter().filter(|node| may_be_gpu(node));
    let order_is_known = agents.iter().all(|agent| agent.partition.is_some())
        && possible_gpus.count() == agents.len();
    agents.retain(|agent| {
        agent.partition.and_then(Partition::render_node).is_none_or(|node| !view.bars(&node.path()))
    });
    agents.sort_by_key(|agent| agent.partition.map(Partition::kfd_node));
    number(&mut agents, order_is_known);

    let unknown_order = (!order_is_known).then_some(UNREADABLE_KFD);
    let agents = apply(view, ROCR_MASK, Syntax::Rocr, agents, unknown_order)?;
    apply(view, hip_mask(view), Syntax::Hip, agents, unknown_order)
}

fn cuda<'t>(topology: &'t Topology, view: &View) -> Result<Vec<Agent<'t>>, Error> {
    let reachable = listed(topology, Runtime::Cuda).filter(|gpu| !view.bars_gpu(*gpu));
    let mut agents: Vec<_> = reachable.map(|gpu| Agent::new(gpu, None)).collect();
    number(&mut agents, true);
    let unknown_order = (!cuda_is_in_pci_order(&agents, view)).then_some(UNLIKE_GPUS);
    apply(view, CUDA_MASK, Syntax::Cuda, agents, unknown_order)
}

/// CUDA puts the fastest GPU first, and equals in PCI order.
fn cuda_is_in_pci_order(agents: &[Agent<'_>], view: &View) -> bool {
    let alike = agents.windows(2).all(|pair| pair[0].gpu.id() == pair[1].gpu.id());
    alike || view.variable(CUDA_ORDER) == Some("PCI_BUS_ID")
}

/// Intel's GPUs, a whole card to each agent.
pub(super) fn level_zero<'t>(topology: &'t Topology, view: &View) -> Result<Vec<Agent<'t>>, Error> {
    let is_barred = |gpu: &Gpu<'_>| {
        gpu.device_node(DeviceNodeKind::Render).is_some_and(|node| view.bars(&node.path()))
    };
    let mut agents: Vec<_> = listed(topology, Runtime::LevelZero)
        .filter(|gpu| !is_barred(gpu))
        .map(|gpu| Agent::new(gpu, None))
        .collect();
    // Level Zero puts built-in graphics last.
    agents.sort_by_key(|agent| agent.gpu.is_integrated());
    number(&mut agents, true);
    let why = "an ordinal may mean a tile; set ZE_FLAT_DEVICE_HIERARCHY=COMPOSITE";
    let mut agents = apply(
        view,
        LEVEL_ZERO_MASK,
        Syntax::LevelZero,
        agents,
        (view.variable(ZE_HIERARCHY) != Some("COMPOSITE")).then_some(why),
    )?;
    agents.retain(|agent| agent.gpu.may_be_usable());
    Ok(agents)
}

/// Filters and reorders `agents` by the mask in `variable`. Every runtime stops at a bad item.
fn apply<'t>(
    view: &View,
    variable: &str,
    syntax: Syntax,
    mut agents: Vec<Agent<'t>>,
    unknown_order: Option<&str>,
) -> Result<Vec<Agent<'t>>, Error> {
    let Some(mask) = view.variable(variable).filter(|_| !agents.is_empty()) else {
        return Ok(agents);
    };
    let unresolved =
        |why: &str| Error::incomplete(format!("{variable}={mask:.80} cannot be resolved: {why}"));
    let is_cuda = syntax == Syntax::Cuda;
    let mut chosen = Vec::new();
    for item in syntax.items(mask) {
        if let Some(instance) = item.strip_prefix("mig-").filter(|_| is_cuda) {
            let position = mig_parent(instance, &agents)
                .ok_or_else(|| unresolved("the UUIDs of MIG instances are in no file"))?;
            agents[position].is_mig_instance = true;
            if !chosen.contains(&position) {
                chosen.push(position);
            }
            continue;
        }
        let Some(position) = position(&item, syntax, &agents, unknown_order).map_err(unresolved)?
        else {
            break;
        };
        if !chosen.contains(&position) {
            chosen.push(position);
        } else if is_cuda {
            return Err(unresolved("it names a GPU twice, and CUDA may then show none"));
        } else if syntax == Syntax::Rocr {
            // ROCr stops at a repeat, where HIP skips it.
            break;
        }
    }
    Ok(chosen.into_iter().map(|position| agents[position]).collect())
}

/// The only GPU that a MIG instance can be on. Before driver 470 its name held the GPU's UUID.
fn mig_parent(instance: &str, agents: &[Agent<'_>]) -> Option<usize> {
    if let Some((uuid, _)) = instance.split_once('/') {
        return position(uuid, Syntax::Cuda, agents, None).ok()?;
    }
    let may_have_instances = |position: &usize| {
        agents[*position].gpu.mig_instances().is_none_or(|instances| !instances.is_empty())
    };
    let with_instances: Vec<_> =
        (0..agents.len()).filter(|position| agents[*position].gpu.has_mig_instances()).collect();
    let candidates = if with_instances.is_empty() {
        (0..agents.len()).filter(may_have_instances).collect()
    } else {
        with_instances
    };
    match candidates[..] {
        [position] => Some(position),
        _ => None,
    }
}

/// The agent that one item of a mask names, if any, or why the files cannot tell.
fn position<'w>(
    item: &str,
    syntax: Syntax,
    agents: &[Agent<'_>],
    unknown_order: Option<&'w str>,
) -> Result<Option<usize>, &'w str> {
    if let Some(index) = syntax.index(item) {
        return match unknown_order {
            Some(why) => Err(why),
            None => Ok((index < agents.len()).then_some(index)),
        };
    }
    let prefix = if syntax == Syntax::Hip { "GPU-" } else { "gpu-" };
    let Some(start) = item.strip_prefix(prefix).filter(|start| !start.is_empty()) else {
        return Ok(None);
    };
    let start = format!("gpu-{start}");
    // A UUID may be cut short, as long as it fits one GPU.
    let fits = |uuid: Uuid| uuid.to_string().to_ascii_lowercase().starts_with(&start);
    let fitting: Vec<_> =
        (0..agents.len()).filter(|position| agents[*position].uuid().is_some_and(fits)).collect();
    // A KFD node without a UUID really has none.
    let is_unknown = |agent: &Agent<'_>| agent.uuid().is_none() && agent.partition.is_none();
    match fitting[..] {
        [position] => Ok(Some(position)),
        // HIP takes the first that fits.
        [first, ..] if syntax == Syntax::Hip => unknown_order.map_or(Ok(Some(first)), Err),
        [] if agents.iter().any(is_unknown) => Err("a GPU's UUID is unknown"),
        _ => Ok(None),
    }
}

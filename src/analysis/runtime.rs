//! The devices that ROCm and CUDA show a process, and the masks that select them.

use crate::model::{
    AnyGpu, Error, KfdNodeKind, Partition, RuntimeIndex, Topology, Uuid, Vendor, View,
};

const ROCR: &str = "ROCR_VISIBLE_DEVICES";
const HIP: &str = "HIP_VISIBLE_DEVICES";
const CUDA: &str = "CUDA_VISIBLE_DEVICES";
const CUDA_ORDER: &str = "CUDA_DEVICE_ORDER";

/// What a runtime calls one device: a GPU, or a partition of one.
#[derive(Debug, Clone, Copy)]
pub(super) struct Agent<'t> {
    pub gpu: AnyGpu<'t>,
    pub partition: Option<&'t Partition>,
    /// Its place in ROCr's list, or in CUDA's when that is in PCI order, before any mask.
    pub index: Option<RuntimeIndex>,
    /// Its UUID, if no other agent has the same.
    unique_uuid: Option<Uuid>,
}

impl Agent<'_> {
    fn uuid(&self) -> Option<Uuid> {
        self.partition.map_or(self.gpu.uuid(), |partition| partition.uuid)
    }

    /// The variables under which a process sees this agent alone, whatever masks `view` has.
    pub fn mask(&self, view: &View) -> Option<Vec<(&'static str, String)>> {
        let name = self
            .unique_uuid
            .map(|uuid| uuid.to_string())
            .or(self.index.map(|index| index.to_string()))?;
        let mask = match self.gpu.vendor() {
            // HIP's masks index the list that ROCr's leaves.
            Vendor::Amd => vec![
                Some((ROCR, name)),
                Some((HIP, "0".into())),
                view.variable(CUDA).map(|_| (CUDA, "0".into())),
            ],
            _ => vec![
                Some((CUDA, name)),
                self.unique_uuid.is_none().then(|| (CUDA_ORDER, "PCI_BUS_ID".into())),
            ],
        };
        Some(mask.into_iter().flatten().collect())
    }
}

/// The AMD and NVIDIA agents that `view` reaches: in its masks' order, or else in address order.
pub(super) fn visible<'t>(topology: &'t Topology, view: &View) -> Result<Vec<Agent<'t>>, Error> {
    let mut agents = rocm(topology, view)?;
    agents.extend(cuda(topology, view)?);
    if !is_masked(view) {
        agents.sort_by_key(|agent| agent.gpu.label());
    }
    Ok(agents)
}

pub(super) fn is_masked(view: &View) -> bool {
    [ROCR, HIP, CUDA].iter().any(|name| view.variable(name).is_some())
}

fn usable(topology: &Topology, vendor: Vendor) -> impl Iterator<Item = AnyGpu<'_>> {
    topology.all_gpus().filter(move |gpu| gpu.vendor() == vendor && gpu.may_be_usable())
}

fn agent<'t>(gpu: AnyGpu<'t>, partition: Option<&'t Partition>) -> Agent<'t> {
    Agent { gpu, partition, index: None, unique_uuid: None }
}

fn number(agents: &mut [Agent<'_>], order_is_known: bool) {
    let mut uuids: Vec<_> = agents.iter().map(Agent::uuid).collect();
    uuids.sort_unstable();
    for (at, agent) in (0..).zip(agents) {
        let uuid = agent.uuid();
        agent.index = order_is_known.then_some(RuntimeIndex(at));
        agent.unique_uuid = uuid
            .filter(|_| uuids.get(uuids.partition_point(|other| *other < uuid) + 1) != Some(&uuid));
    }
}

/// ROCr lists KFD's nodes in their own order, which need not be PCI's.
fn rocm<'t>(topology: &'t Topology, view: &View) -> Result<Vec<Agent<'t>>, Error> {
    let mut agents = Vec::new();
    for gpu in usable(topology, Vendor::Amd) {
        agents.extend(gpu.partitions().iter().map(|partition| agent(gpu, Some(partition))));
        agents.extend(gpu.partitions().is_empty().then(|| agent(gpu, None)));
    }
    let possible_gpus = topology
        .kfd_nodes()
        .iter()
        .filter(|node| node.kind.is_none_or(|kind| kind == KfdNodeKind::Gpu));
    let order_is_known = agents.iter().all(|agent| agent.partition.is_some())
        && possible_gpus.count() == agents.len();
    let render_node = |agent: &Agent<'_>| agent.partition?.render_node();
    agents.retain(|agent| render_node(agent).is_none_or(|node| !view.bars(&node)));
    agents.sort_by_key(|agent| agent.partition.map(|partition| partition.kfd_node));
    number(&mut agents, order_is_known);
    let unknown_order = (!order_is_known).then_some("KFD's nodes are not all readable");
    let agents = apply(view, ROCR, agents, unknown_order)?;
    apply(view, if view.variable(HIP).is_some() { HIP } else { CUDA }, agents, unknown_order)
}

fn cuda<'t>(topology: &'t Topology, view: &View) -> Result<Vec<Agent<'t>>, Error> {
    let reachable = usable(topology, Vendor::Nvidia)
        .filter(|gpu| !gpu.minor().is_some_and(|minor| view.bars(&format!("/dev/nvidia{minor}"))));
    let mut agents: Vec<_> = reachable.map(|gpu| agent(gpu, None)).collect();
    number(&mut agents, true);
    // CUDA puts the fastest GPU first, and equals in PCI order.
    let alike = agents.windows(2).all(|pair| pair[0].gpu.id() == pair[1].gpu.id());
    let in_pci_order = alike || view.variable(CUDA_ORDER) == Some("PCI_BUS_ID");
    let why =
        "CUDA's order of unlike GPUs is in no file; set CUDA_DEVICE_ORDER=PCI_BUS_ID, or use UUIDs";
    apply(view, CUDA, agents, (!in_pci_order).then_some(why))
}

/// Filters and reorders `agents` by the mask in `variable`. Every runtime stops at a bad item.
fn apply<'t>(
    view: &View,
    variable: &str,
    agents: Vec<Agent<'t>>,
    unknown_order: Option<&str>,
) -> Result<Vec<Agent<'t>>, Error> {
    let Some(mask) = view.variable(variable).filter(|_| !agents.is_empty()) else {
        return Ok(agents);
    };
    let unresolved =
        |why: &str| Error::incomplete(format!("{variable}={mask:.80} cannot be resolved: {why}"));
    let is_hip = variable != ROCR && agents[0].gpu.vendor() == Vendor::Amd;
    let mut chosen = Vec::new();
    for item in mask.split(',').map(|item| item.trim().to_ascii_lowercase()) {
        match position(&item, &agents, unknown_order).map_err(unresolved)? {
            Some(at) if !chosen.contains(&at) => chosen.push(at),
            // HIP skips a repeat.
            Some(_) if is_hip => {}
            _ => break,
        }
    }
    Ok(chosen.into_iter().map(|at| agents[at]).collect())
}

/// The agent that one lower-case item of a mask names, if any, or why the files cannot tell.
fn position<'w>(
    item: &str,
    agents: &[Agent<'_>],
    unknown_order: Option<&'w str>,
) -> Result<Option<usize>, &'w str> {
    if let Ok(index) = item.parse::<usize>() {
        return unknown_order.map_or(Ok((index < agents.len()).then_some(index)), Err);
    }
    if item.starts_with("mig-") {
        return Err("the UUIDs of MIG instances are in no file");
    }
    if item.strip_prefix("gpu-").is_none_or(str::is_empty) {
        return Ok(None);
    }
    let fits = |uuid: Uuid| uuid.to_string().to_ascii_lowercase().starts_with(item);
    let fitting: Vec<_> =
        (0..agents.len()).filter(|at| agents[*at].uuid().is_some_and(fits)).collect();
    // A KFD node without a UUID really has none.
    let is_unknown = |agent: &Agent<'_>| agent.uuid().is_none() && agent.partition.is_none();
    match fitting[..] {
        [at] => Ok(Some(at)),
        [] if agents.iter().any(is_unknown) => Err("a GPU's UUID is unknown"),
        _ => Ok(None),
    }
}

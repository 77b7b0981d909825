//! What NCCL 2.30.7 and RCCL 2.21.5 will do on a machine, and what a job's [`Log`] says that they
//! did. `docs/nccl.md` states the rules.
//!
//! ```
//! use gputopo::{Health, Machine, View, nccl};
//!
//! let topology = Machine::example("mi250")?.topology()?;
//! let prediction = nccl::predict(&topology, &View::default(), &Health::default());
//! assert_eq!(prediction.pairs[0].rewritten, Some(nccl::PathType::Xgmi));
//! # Ok::<(), gputopo::Error>(())
//! ```

mod advice;
mod comparison;
mod gid;
mod isolation;
mod job;
mod net;
mod outlook;
mod p2p;
mod place;
mod rccl;
mod system;
mod variables;

use serde::Serialize;

pub use crate::model::{
    Connection, ConnectionEnd, Library, Log, LoggedGpu, LoggedNic, LoggedPath, NetworkUse,
    PathType, Problem, ProblemKind, Setting, Transport,
};
use crate::model::{
    Device, GpuLabel, Health, PciAddress, Topology, View, Warning, WarningKind, join,
};
pub use comparison::{Comparison, Deviation, DeviationKind, compare};
pub use gid::gid;
pub(super) use isolation::Isolation;
use job::Job;
pub(super) use outlook::{Carrier, Outlook};
use place::Place;
use system::{Direct, Outcome, System, UnseenLinks};
pub(super) use variables::{integer, place as place_of_variable};

/// What the library will do for one job.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Prediction {
    /// The library and version that are modelled.
    pub library: String,
    /// The job's GPUs, each with its NICs.
    pub gpus: Vec<Choice>,
    /// Each pair of GPUs once, and then each GPU with each NIC.
    pub pairs: Vec<Pair>,
    /// What the answers depend on, in sentences.
    pub notes: Vec<String>,
    /// Where the library's choice will hurt, and what mends it.
    #[serde(skip)]
    pub warnings: Vec<Warning>,
}

/// The NICs that one GPU prefers.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Choice {
    /// The GPU's label.
    pub label: GpuLabel,
    /// The GPU's address.
    pub address: Option<PciAddress>,
    /// The labels of its NICs, in the order of its channels.
    pub nics: Option<Vec<String>>,
}

/// The route from a GPU to another, or to a NIC.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Pair {
    /// The GPU's label.
    pub from: String,
    /// The other end's label.
    pub to: String,
    /// Whether the other end is a GPU, and not a NIC.
    #[serde(skip)]
    pub is_to_gpu: bool,
    /// Its type by PCIe alone.
    pub pci: Option<PathType>,
    /// Its type as the library's log shows it, after the fabric and any detour.
    #[serde(rename = "final")]
    pub rewritten: Option<PathType>,
    /// Between GPUs, whether P2P is allowed. The driver can still refuse it.
    pub p2p: Option<bool>,
    /// To a NIC, whether GPUDirect RDMA is on for receiving.
    pub gdr: Option<bool>,
    /// Why that is off, what it depends on, or what stands in its way.
    pub reason: Option<String>,
}

/// The type of a route by PCIe alone.
pub(super) fn pci_type(from: Device<'_>, to: Device<'_>) -> Option<PathType> {
    if from == to {
        return Some(PathType::Loc);
    }
    Place::of(from)?.type_to(&Place::of(to)?)
}

/// The same for many pairs of one list of devices, with each placed only once.
#[derive(Debug, Clone)]
pub(crate) struct PciTypes(Vec<Option<Place>>);

impl PciTypes {
    pub fn of(devices: &[Device<'_>]) -> Self {
        Self(devices.iter().map(|device| Place::of(*device)).collect())
    }

    /// By positions in the list.
    pub fn between(&self, from: usize, to: usize) -> Option<PathType> {
        if from == to {
            return Some(PathType::Loc);
        }
        self.0[from].as_ref()?.type_to(self.0[to].as_ref()?)
    }
}

/// An answer worked out twice: without the GPU-to-GPU links that the input does not show, and with
/// them. Only what is the same both ways is known.
struct BothWays<T> {
    without: Option<T>,
    with: Option<T>,
}

impl<T> BothWays<T> {
    fn agreed<V: PartialEq>(&self, part: impl Fn(&T) -> Option<V>) -> Option<V> {
        let without = part(self.without.as_ref()?)?;
        let with = part(self.with.as_ref()?)?;
        (without == with).then_some(without)
    }
}

impl Pair {
    fn new(
        from: Device<'_>,
        to: Device<'_>,
        pci: Option<PathType>,
        outcomes: &BothWays<Outcome>,
    ) -> Self {
        let is_direct = outcomes.agreed(|outcome| match outcome.direct {
            Direct::On => Some(true),
            Direct::Off(_) | Direct::Aborts => Some(false),
            Direct::If(_) => None,
        });
        Self {
            from: from.label(),
            to: to.label(),
            is_to_gpu: to.is_gpu(),
            pci,
            rewritten: outcomes.agreed(|outcome| Some(outcome.path.kind)),
            p2p: if to.is_gpu() { is_direct } else { None },
            gdr: if to.is_gpu() { None } else { is_direct },
            reason: reason(outcomes),
        }
    }
}

fn reason(outcomes: &BothWays<Outcome>) -> Option<String> {
    match (&outcomes.without.as_ref()?.direct, &outcomes.with.as_ref()?.direct) {
        (Direct::On, Direct::On) => None,
        (Direct::Off(reason), Direct::Off(_)) => Some(reason.clone()),
        (Direct::Aborts, Direct::Aborts) => Some("the driver refuses it, so NCCL aborts".into()),
        (Direct::Off(reason), Direct::Aborts) => {
            Some(format!("{reason}; NCCL aborts if NVLink joins them"))
        }
        (Direct::If(condition), Direct::If(_)) => Some((*condition).into()),
        _ => Some("it depends on GPU-to-GPU links that the input does not show".into()),
    }
}

/// Routes and choices for the GPUs that `view` reaches, under its masks and `NCCL_*` variables. An
/// answer that depends on wiring that is not in view is `None`. It needs
/// [`Detail::Links`](crate::Detail::Links).
///
/// Where the mask cannot be resolved, it warns and covers every GPU that the mask could name.
/// `health` lets it name the IOMMU or ACS on each route that P2P takes.
///
/// # Panics
/// If `health` is [another topology's](Health::is_of).
#[track_caller]
pub fn predict(topology: &Topology, view: &View, health: &Health) -> Prediction {
    health.assert_of(topology);
    for_job(topology, view, health, &Job::in_view(topology, view))
}

/// What the library will do on one route.
#[derive(Default)]
pub(crate) struct RouteInUse {
    pub pair: Option<Pair>,
    /// Which job that is for, or why it has no such route.
    pub notes: Vec<String>,
}

/// For the job in view, or for one with every usable GPU if that lacks an end.
pub(crate) fn route(from: Device<'_>, to: Device<'_>, view: &View, health: &Health) -> RouteInUse {
    let topology = from.topology();
    let mut job = Job::in_view(topology, view);
    let ends = [from, to];
    let outside: Vec<_> =
        ends.iter().filter_map(|end| end.as_gpu()).filter(|gpu| job.leaves_out(*gpu)).collect();
    let job_note = if !outside.is_empty() {
        job = Job::whole(topology);
        let labels = join(outside.iter().map(|gpu| gpu.label()), " or ");
        Some(format!(
            "This job does not have {labels}, so NCCL's route is for one with every usable GPU."
        ))
    } else if let Some(doubt) = &job.doubt {
        Some(format!("NCCL's route is for a job with every usable GPU, since {doubt}."))
    } else {
        job.note(view)
    };
    let labels = ends.map(Device::label);
    let mut pairs = for_job(topology, view, health, &job).pairs.into_iter();
    let pair = pairs.find(|pair| labels.contains(&pair.from) && labels.contains(&pair.to));
    let notes = match pair {
        Some(_) => job_note.into_iter().chain(variables::notes(view)).collect(),
        None => ends.iter().filter_map(|end| advice::why_barred(end.as_nic()?, view)).collect(),
    };
    RouteInUse { pair, notes }
}

fn for_job<'t>(
    topology: &'t Topology,
    view: &'t View,
    health: &Health,
    job: &Job<'t>,
) -> Prediction {
    topology.assert_detail(crate::Detail::Links);
    let system = System::new(topology, view, job, UnseenLinks::Absent);
    let linked = System::new(topology, view, job, UnseenLinks::Present);
    let library = if system.is_rccl { "RCCL 2.21.5" } else { "NCCL 2.30.7" };
    let mut prediction = Prediction {
        library: library.into(),
        gpus: Vec::new(),
        pairs: Vec::new(),
        notes: Vec::from_iter(job.note(view)),
        warnings: Vec::new(),
    };
    if let Some(doubt) = &job.doubt {
        let message = format!("the prediction is for a job with every usable GPU, since {doubt}");
        prediction.warnings.push(Warning::incomplete(message));
    }
    add_peers(&mut prediction, &system, &linked, health);
    add_nics(&mut prediction, &system, &linked);
    if system.gpus.iter().zip(&linked.gpus).any(|(gpu, same)| gpu.neighbours != same.neighbours) {
        prediction.notes.push(unseen_links(topology));
    }
    advice::add(&mut prediction, &system);
    prediction
}

fn add_peers(
    prediction: &mut Prediction,
    system: &System<'_>,
    linked: &System<'_>,
    health: &Health,
) {
    let mut isolation = Isolation::default();
    let mut refused = None;
    for from in &system.gpus {
        for to in &system.gpus[from.position + 1..] {
            let outcomes = BothWays {
                without: p2p::route(system, from, to),
                with: p2p::route(linked, &linked.gpus[from.position], &linked.gpus[to.position]),
            };
            let pci = type_between(&from.place, &to.place);
            let mut pair = Pair::new(from.gpu.into(), to.gpu.into(), pci, &outcomes);
            // No route between two GPUs is as near as that, so an unknown one is ruled out too.
            if pair.p2p.is_none() && system.variables.p2p_level == Some(PathType::Loc) {
                pair.p2p = Some(false);
                pair.reason = Some(format!("the P2P level is {}", PathType::Loc));
            }
            match &outcomes.without {
                Some(Outcome { direct: Direct::Aborts, .. }) => {
                    refused.get_or_insert_with(|| format!("{} and {}", pair.from, pair.to));
                }
                Some(Outcome { direct: Direct::On, path }) if path.kind >= PathType::Pix => {
                    let obstacle = isolation.add(from.gpu, to.gpu, health);
                    pair.reason = pair.reason.or(obstacle.map(String::from));
                }
                _ => {}
            }
            prediction.pairs.push(pair);
        }
    }
    if let Some(first) = refused {
        let message = format!(
            "NCCL will abort, since the driver refuses P2P between GPUs that NVLink joins, such as \
             {first}; run `gputopo check`, or set NCCL_IGNORE_DISABLED_P2P=1 to go on without it"
        );
        prediction.warnings.push(Warning::new(WarningKind::Placement, message));
    }
    prediction.warnings.extend(isolation.warnings(system));
}

fn type_between(from: &Option<Place>, to: &Option<Place>) -> Option<PathType> {
    from.as_ref()?.type_to(to.as_ref()?)
}

fn add_nics(prediction: &mut Prediction, system: &System<'_>, linked: &System<'_>) {
    let (mut without, mut with) = (net::network(system), net::network(linked));
    let mut assumes_gdr = false;
    for node in &system.gpus {
        let gpu = node.position;
        for nic in &system.nics {
            let outcomes = BothWays {
                without: without.routes[gpu][nic.position].take(),
                with: with.routes[gpu][nic.position].take(),
            };
            assumes_gdr |= matches!(outcomes.without, Some(Outcome { direct: Direct::If(_), .. }));
            let pci = type_between(&node.place, &nic.place);
            let mut pair = Pair::new(node.gpu.into(), nic.nic.into(), pci, &outcomes);
            if system.has_data_direct && outcomes.without.is_none() {
                pair.reason = Some(advice::DATA_DIRECT.into());
            }
            prediction.pairs.push(pair);
        }
        let picks = BothWays { without: without.picks[gpu].take(), with: with.picks[gpu].take() };
        let nics = picks.agreed(|picks| {
            Some(picks.iter().map(|nic| system.nics[*nic].nic.label().into()).collect())
        });
        prediction.gpus.push(Choice { label: node.gpu.label(), address: node.gpu.address(), nics });
    }
    if assumes_gdr {
        prediction.notes.push(
            "The types and NICs shown hold if GPUDirect RDMA is supported. Without it, PIX and \
             PXB to a NIC become PHB."
                .into(),
        );
    }
}

/// The note for a prediction that had to do without some links between GPUs.
fn unseen_links(topology: &Topology) -> String {
    const NOTE: &str = "The GPU-to-GPU links are not all in view";
    let fabric = topology.gpus().find_map(|gpu| gpu.vendor().row().fabric);
    match fabric.filter(|fabric| !fabric.was_given(topology)) {
        Some(fabric) if topology.is_only_saved_output() => {
            format!("{NOTE}: ask the sender for {}.", fabric.command)
        }
        Some(fabric) => format!("{NOTE}: give saved {} output with --with.", fabric.command),
        None => format!("{NOTE}."),
    }
}

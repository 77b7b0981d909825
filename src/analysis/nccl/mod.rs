//! What NCCL 2.30.7 and RCCL 2.21.5 will do on a machine. `docs/nccl.md` states the rules.
//!
//! ```
//! use gputopo::{Machine, View, nccl};
//!
//! let topology = Machine::example("mi250")?.topology()?;
//! let prediction = nccl::predict(&topology, &View::default());
//! assert_eq!(prediction.pairs[0].rewritten, Some(nccl::PathType::Xgmi));
//! # Ok::<(), gputopo::Error>(())
//! ```

mod net;
mod p2p;
mod place;
mod rccl;
mod system;

use std::collections::BTreeSet;

use serde::Serialize;

use super::plan;
use crate::model::{Device, GpuLabel, PciAddress, Topology, View, Warning, WarningKind, join};
use place::Place;
use system::{Direct, Outcome, System, UnseenLinks};

keywords! {
    /// NCCL's name for a kind of route. Better sorts first.
    pub PathType {
        /// The same device.
        Loc = "LOC",
        /// An NVLink, or an NVSwitch.
        Nvl = "NVL",
        /// RCCL's name for the same.
        Xgmi = "XGMI",
        /// Two NVLinks, through another GPU.
        Nvb = "NVB",
        /// One PCIe switch.
        Pix = "PIX",
        /// Several PCIe switches. One inside a card counts.
        Pxb = "PXB",
        /// NVLink-C2C, and then a NIC of that CPU.
        P2c = "P2C",
        /// NVLink to another GPU, and then that GPU's NIC.
        Pxn = "PXN",
        /// One NUMA node.
        Phb = "PHB",
        /// Two NUMA nodes.
        Sys = "SYS",
    }
}

/// What the library will do for a job that has every usable GPU.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Prediction {
    /// The library and version that are modelled.
    pub library: String,
    /// Each GPU's NICs.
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
    /// Its type by PCIe alone.
    pub pci: Option<PathType>,
    /// Its type as the library's log shows it, after the fabric and any detour.
    #[serde(rename = "final")]
    pub rewritten: Option<PathType>,
    /// Between GPUs, whether P2P is allowed. The driver can still refuse it.
    pub p2p: Option<bool>,
    /// To a NIC, whether GPUDirect RDMA is on for receiving.
    pub gdr: Option<bool>,
    /// Why that is off, or what it depends on.
    pub reason: Option<String>,
}

/// The type of a route by PCIe alone.
pub fn pci_type(from: Device<'_>, to: Device<'_>) -> Option<PathType> {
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
    fn new(from: Device<'_>, to: Device<'_>, outcomes: &BothWays<Outcome>) -> Self {
        let is_direct = outcomes.agreed(|outcome| match outcome.direct {
            Direct::On => Some(true),
            Direct::Off(_) => Some(false),
            Direct::If(_) => None,
        });
        Self {
            from: from.label(),
            to: to.label(),
            pci: pci_type(from, to),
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
        (Direct::If(condition), Direct::If(_)) => Some((*condition).into()),
        _ => Some("it depends on GPU-to-GPU links that the input does not show".into()),
    }
}

/// Routes and choices under the view's `NCCL_*` variables. An answer that depends on wiring that
/// is not in view is `None`. It needs [`Detail::Full`](crate::Detail::Full).
pub fn predict(topology: &Topology, view: &View) -> Prediction {
    let system = System::new(topology, view, UnseenLinks::Absent);
    let linked = System::new(topology, view, UnseenLinks::Present);
    let library = if system.is_rccl { "RCCL 2.21.5" } else { "NCCL 2.30.7" };
    let mut prediction = Prediction {
        library: library.into(),
        gpus: Vec::new(),
        pairs: Vec::new(),
        notes: Vec::new(),
        warnings: Vec::new(),
    };

    let mut has_unseen_links = false;
    for from in &system.gpus {
        for to in &system.gpus[from.position + 1..] {
            let outcomes = BothWays {
                without: p2p::route(&system, from, to),
                with: p2p::route(&linked, &linked.gpus[from.position], &linked.gpus[to.position]),
            };
            prediction.pairs.push(Pair::new(from.gpu.into(), to.gpu.into(), &outcomes));
        }
        has_unseen_links |= from.neighbours != linked.gpus[from.position].neighbours;
    }
    add_nics(&mut prediction, &system, &linked);
    if has_unseen_links {
        prediction.notes.push(
            "The GPU-to-GPU links are not all in view: give saved `nvidia-smi topo -m` or \
             `rocm-smi --showtopo` output with --with."
                .into(),
        );
    }
    prediction.warnings.extend(unsound_nics(topology, view, &prediction));
    prediction.warnings.extend(gdr_lost_to_hypervisor(topology, &prediction));
    prediction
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
            prediction.pairs.push(Pair::new(node.gpu.into(), nic.nic.into(), &outcomes));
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

/// NCCL takes any NIC that is near, even one that a job should leave alone.
fn unsound_nics(topology: &Topology, view: &View, prediction: &Prediction) -> Option<Warning> {
    let sound = plan::sound_nics(topology, view)?;
    let mut unwanted = BTreeSet::new();
    for gpu in &prediction.gpus {
        unwanted.extend(gpu.nics.iter().flatten().filter(|nic| !sound.labels.contains(nic)));
    }
    if unwanted.is_empty() {
        return None;
    }
    let message = format!(
        "{} will use {}, which `plan` leaves out as for management, slower or of another link \
         layer; set NCCL_IB_HCA={}",
        prediction.library,
        join(unwanted, ", "),
        sound.hca_list?
    );
    Some(Warning::new(WarningKind::Placement, message))
}

fn gdr_lost_to_hypervisor(topology: &Topology, prediction: &Prediction) -> Option<Warning> {
    let gpus = prediction.gpus.len();
    let to_nics = &prediction.pairs[gpus * gpus.saturating_sub(1) / 2..];
    let is_off_everywhere =
        !to_nics.is_empty() && to_nics.iter().all(|pair| pair.gdr == Some(false));
    let message = "this flat virtual machine turns GPUDirect RDMA off; set NCCL_TOPO_FILE to the \
                   provider's file, and give it here with --with";
    (is_off_everywhere && topology.layout_is_hidden())
        .then(|| Warning::new(WarningKind::Placement, message))
}

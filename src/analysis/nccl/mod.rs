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

mod place;
mod system;

use serde::Serialize;

use crate::model::{Device, GpuLabel, PciAddress, Topology, View, Warning, join};
use place::Place;
use system::{Direct, Outcome, System};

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

/// The same for every pair of `devices`, by row, with each placed only once.
pub(crate) fn pci_types(devices: &[Device<'_>]) -> Vec<Vec<Option<PathType>>> {
    let places: Vec<_> = devices.iter().map(|device| Place::of(*device)).collect();
    let cell = |a: usize, b: usize| {
        if a == b { Some(PathType::Loc) } else { places[a].as_ref()?.type_to(places[b].as_ref()?) }
    };
    (0..places.len()).map(|a| (0..places.len()).map(|b| cell(a, b)).collect()).collect()
}

fn agreed<T: PartialEq>([a, b]: [Option<T>; 2]) -> Option<T> {
    if a == b { a } else { None }
}

/// `outcomes` holds the answer without, and with, the links that the input does not show.
fn pair(from: Device<'_>, to: Device<'_>, outcomes: [Option<&Outcome>; 2]) -> Pair {
    let is_on = |outcome: &Outcome| match outcome.direct {
        Direct::On => Some(true),
        Direct::Off(_) => Some(false),
        Direct::If(_) => None,
    };
    let direct = agreed(outcomes.map(|outcome| is_on(outcome?)));
    let reason = match outcomes.map(|outcome| outcome.map(|outcome| &outcome.direct)) {
        [Some(Direct::Off(reason)), Some(Direct::Off(_))] => Some(reason.clone()),
        [Some(Direct::If(condition)), Some(Direct::If(_))] => Some((*condition).into()),
        [Some(a), Some(b)] if a != b => {
            Some("it depends on GPU-to-GPU links that the input does not show".into())
        }
        _ => None,
    };
    Pair {
        from: from.label(),
        to: to.label(),
        pci: pci_type(from, to),
        rewritten: agreed(outcomes.map(|outcome| Some(outcome?.path.kind))),
        p2p: direct.filter(|_| to.is_gpu()),
        gdr: direct.filter(|_| !to.is_gpu()),
        reason,
    }
}

/// Routes and choices under the view's `NCCL_*` variables. An answer that depends on wiring that
/// is not in view is `None`. It needs [`Detail::Full`](crate::Detail::Full).
pub fn predict(topology: &Topology, view: &View) -> Prediction {
    let systems = [false, true].map(|assumes_links| System::new(topology, view, assumes_links));
    let System { gpus, nics, is_rccl, .. } = &systems[0];
    let library = if *is_rccl { "RCCL 2.21.5" } else { "NCCL 2.30.7" };
    let mut prediction = Prediction {
        library: library.into(),
        gpus: Vec::new(),
        pairs: Vec::new(),
        notes: Vec::new(),
        warnings: Vec::new(),
    };
    for a in 0..gpus.len() {
        for b in a + 1..gpus.len() {
            let outcomes = systems.each_ref().map(|system| system.between_gpus(a, b));
            prediction.pairs.push(pair(
                gpus[a].into(),
                gpus[b].into(),
                outcomes.each_ref().map(Option::as_ref),
            ));
        }
    }
    let tables = systems.each_ref().map(System::to_nics);
    let paths = tables.each_ref().map(|table| {
        Vec::from_iter(
            table
                .iter()
                .map(|row| Vec::from_iter(row.iter().map(|outcome| Some(outcome.as_ref()?.path)))),
        )
    });
    for (position, gpu) in gpus.iter().enumerate() {
        for (column, nic) in nics.iter().enumerate() {
            prediction.pairs.push(pair(
                (*gpu).into(),
                (*nic).into(),
                tables.each_ref().map(|table| table[position][column].as_ref()),
            ));
        }
        let picked = agreed(paths.each_ref().map(|paths| systems[0].pick(paths, position)));
        let labels =
            picked.map(|picked| picked.into_iter().map(|nic| nics[nic].label().into()).collect());
        prediction.gpus.push(Choice { label: gpu.label(), address: gpu.address(), nics: labels });
    }
    if tables[0].iter().flatten().flatten().any(|outcome| matches!(outcome.direct, Direct::If(_))) {
        prediction.notes.push(
            "The types and NICs shown hold if GPUDirect RDMA is supported. Without it, PIX and \
             PXB to a NIC become PHB."
                .into(),
        );
    }
    if gpus.iter().any(|a| gpus.iter().any(|b| topology.route(*a, *b).link().is_none())) {
        prediction.notes.push(
            "The GPU-to-GPU links are not all in view: give saved `nvidia-smi topo -m` or \
             `rocm-smi --showtopo` output with --with."
                .into(),
        );
    }
    prediction.warnings = warnings(topology, view, &prediction);
    prediction
}

fn warnings(topology: &Topology, view: &View, prediction: &Prediction) -> Vec<Warning> {
    let mut warnings = Vec::new();
    let picked = prediction.gpus.iter().flat_map(|gpu| gpu.nics.iter().flatten());
    if let Some(sound) = super::plan::sound_nics(topology, view) {
        let unwanted: std::collections::BTreeSet<_> =
            picked.filter(|nic| !sound.labels.contains(nic)).collect();
        if let Some(list) = sound.hca_list.filter(|_| !unwanted.is_empty()) {
            let message = format!(
                "{} will use {}, which `plan` leaves out as for management, slower or of another \
                 link layer; set NCCL_IB_HCA={list}",
                prediction.library,
                join(unwanted, ", ")
            );
            warnings.push(Warning::new(crate::WarningKind::Placement, message));
        }
    }
    let mut to_nics =
        prediction.pairs.iter().filter(|pair| pair.to.parse::<GpuLabel>().is_err()).peekable();
    if topology.layout_is_hidden()
        && to_nics.peek().is_some()
        && to_nics.all(|pair| pair.gdr == Some(false))
    {
        warnings.push(Warning::new(
            crate::WarningKind::Placement,
            "this flat virtual machine turns GPUDirect RDMA off; set NCCL_TOPO_FILE to the \
             provider's file, and give it here with --with",
        ));
    }
    warnings
}

//! The documents that describe how devices are joined.

use std::borrow::Cow;
use std::collections::BTreeSet;

use serde::{Serialize, Serializer};

use super::{documents, how_to_add, layout_notes};
use crate::analysis::nccl::{self, PciTypes};
use crate::analysis::{Bandwidth, Endpoint, Route};
use crate::model::{
    Basis, CpuSet, Device, FabricLink, Health, Hop, ImportKind, Link, LinkKind, NumaId, PciAddress,
    PciClass, Topology, View, Weight,
};

documents! {
    /// `gputopo matrix`. Every list has one entry for each of `labels`.
    pub struct Matrix<'t> {
        /// GPUs, then NICs.
        pub labels: Vec<String>,
        /// How many of them are GPUs.
        pub gpu_count: usize,
        /// Their addresses.
        pub addresses: Vec<Option<PciAddress>>,
        /// Their NUMA nodes.
        pub numa_nodes: Vec<Option<NumaId>>,
        /// Their local CPUs.
        pub cpus: Vec<Option<CpuSet>>,
        /// By row, then by column.
        #[cfg_attr(test, schemars(with = "Vec<Vec<Cell>>"))]
        pub cells: Cells<'t>,
        /// The default of `NCCL_MIN_NRINGS` in NCCL 2.4.7.
        pub nccl_2_4_min_rings: Option<u32>,
        /// What a reader must know, in sentences.
        pub notes: Vec<String>,
    }

    /// How one pair of devices is joined.
    pub struct Cell {
        /// The distance over PCI.
        pub pci: Option<PciClass>,
        /// The distance that NCCL 2.4.7 computes.
        pub nccl_2_4: Option<PciClass>,
        /// The type that current NCCL gives it by PCIe alone.
        pub nccl: Option<nccl::PathType>,
        /// KFD's weight.
        pub weight: Option<Weight>,
        /// The xGMI or NVLink connection.
        pub link: Option<Link>,
    }

    /// A device or a NUMA node, by name.
    pub struct Named {
        /// Its name for display.
        pub label: String,
        /// Its address.
        pub address: Option<PciAddress>,
    }

    /// `gputopo path`.
    pub struct Path {
        /// Where it starts.
        pub from: Named,
        /// Where it ends.
        pub to: Named,
        /// The route as a whole.
        #[serde(flatten)]
        pub cell: Cell,
        /// Up from the first device, then down to the second.
        pub hops: Option<Vec<Hop>>,
        /// The hop that has the least bandwidth.
        pub narrowest: Option<Hop>,
        /// Over PCIe.
        pub pci_bandwidth: Bandwidth,
        /// Over xGMI or NVLink.
        pub fabric_bandwidth: Bandwidth,
        /// The firmware's relative cost between the NUMA nodes of its ends, where 10 is local.
        pub numa_distance: Option<u32>,
        /// What current NCCL will do on it, where it joins a GPU to a GPU or a NIC.
        pub nccl_route: Option<nccl::Pair>,
        /// The switch ports whose ACS sends its traffic up to the CPU.
        pub redirecting_ports: Vec<PciAddress>,
        /// What a reader must know, in sentences.
        pub notes: Vec<String>,
    }

    /// `gputopo links`.
    pub struct Links {
        /// One entry for each GPU.
        pub gpus: Vec<GpuLinks>,
        /// What a reader must know, in sentences.
        pub notes: Vec<String>,
    }

    /// One GPU of [`Links`].
    pub struct GpuLinks {
        /// Which GPU.
        #[serde(flatten)]
        pub gpu: Named,
        /// Its single links.
        pub links: Option<Vec<FabricLink>>,
        /// The GPUs that it is known to reach over a fabric.
        pub peers: Vec<PeerLink>,
    }

    /// A GPU that another reaches over a fabric.
    pub struct PeerLink {
        /// Which GPU.
        #[serde(flatten)]
        pub gpu: Named,
        /// How it is reached.
        pub link: Link,
    }
}

impl From<Device<'_>> for Named {
    fn from(device: Device<'_>) -> Self {
        Self { label: device.label(), address: device.address() }
    }
}

impl From<Endpoint<'_>> for Named {
    fn from(end: Endpoint<'_>) -> Self {
        Self { label: end.label(), address: end.address() }
    }
}

impl Cell {
    fn of(route: Route<'_>, nccl: Option<nccl::PathType>) -> Self {
        Self {
            pci: route.pci(),
            nccl_2_4: route.nccl_2_4(),
            nccl,
            weight: route.weight(),
            link: route.link(),
        }
    }
}

/// What is missing from, or only inferred in, the links that a document shows.
#[derive(Default)]
struct FabricNotes(BTreeSet<Cow<'static, str>>);

impl FabricNotes {
    fn add(&mut self, from: Device<'_>, link: Option<Link>) {
        let Some(gpu) = from.as_gpu() else { return };
        let note = match link {
            None if gpu.vendor().has_fabric(LinkKind::Nvlink) => {
                let advice = how_to_add(gpu.topology(), ImportKind::Topo, "nvidia-smi topo -m");
                self.0.insert(format!("The files do not show NVLink wiring: {advice}.").into());
                return;
            }
            None => "The files do not show whether a fabric joins some of these GPUs.",
            Some(Link { kind: LinkKind::Nvlink, basis: Basis::Inferred, .. }) => {
                "The files do not show NVLink wiring: it is inferred from the GPU model and the \
                 NVSwitches."
            }
            Some(_) => return,
        };
        self.0.insert(note.into());
    }

    fn followed_by(self, more: Vec<String>) -> Vec<String> {
        self.0.into_iter().map(String::from).chain(more).collect()
    }
}

/// The cells of a [`Matrix`]. Each row is worked out when it is asked for, so that memory grows with
/// the devices and not with their pairs.
#[derive(Debug, Clone)]
pub struct Cells<'t> {
    devices: Vec<Device<'t>>,
    nccl: PciTypes,
}

impl Cell {
    /// As the matrix has it: the fabric where there is one, such as `NV18`, `XGMI4` or `HOP2`, and
    /// else the PCI class.
    pub fn word(&self) -> Option<String> {
        let class = self.pci.map(|class| class.to_string());
        let fabric = self.link.filter(|link| link.kind != crate::LinkKind::None);
        let Some(link) = fabric.filter(|_| self.pci != Some(PciClass::Same)) else {
            return class.or(self.link.map(|_| "PCIe".into()));
        };
        let count = crate::model::join(link.count, "");
        Some(match (link.kind, link.hops) {
            (_, Some(hops @ 2..)) => format!("HOP{hops}"),
            (crate::LinkKind::Nvlink, _) => format!("NV{count}"),
            _ => format!("XGMI{count}"),
        })
    }
}

impl Cells<'_> {
    /// The cells of one row, in order. There are none past the last row.
    pub fn row(&self, row: usize) -> Vec<Cell> {
        let Some(&from) = self.devices.get(row) else { return Vec::new() };
        let mut cells = Vec::with_capacity(self.devices.len());
        for (column, &to) in self.devices.iter().enumerate() {
            cells.push(Cell::of(from.topology().route(from, to), self.nccl.between(row, column)));
        }
        cells
    }

    /// Every row, in order.
    pub fn rows(&self) -> impl Iterator<Item = Vec<Cell>> {
        (0..self.devices.len()).map(|row| self.row(row))
    }
}

impl Serialize for Cells<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.rows())
    }
}

impl<'t> Matrix<'t> {
    /// Every pair of GPUs and NICs.
    ///
    /// ```
    /// use gputopo::report::Matrix;
    ///
    /// let topology = gputopo::Machine::example("mi250")?.topology()?;
    /// let matrix = Matrix::of(&topology);
    /// assert_eq!(matrix.cells.row(0)[1].link.and_then(|link| link.count), Some(4));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn of(topology: &'t Topology) -> Self {
        let devices: Vec<_> = topology.devices().collect();
        let mut notes = FabricNotes::default();
        for from in topology.gpus() {
            for &to in &devices {
                notes.add(from.into(), topology.route(from, to).link());
            }
        }
        Self {
            labels: devices.iter().map(|device| device.label()).collect(),
            gpu_count: topology.gpus().count(),
            addresses: devices.iter().map(|device| device.address()).collect(),
            numa_nodes: devices.iter().map(|device| device.numa_node()).collect(),
            cpus: devices.iter().map(|device| device.cpus().cloned()).collect(),
            nccl_2_4_min_rings: topology.nccl_2_4_min_rings(),
            notes: notes.followed_by(layout_notes(topology)),
            cells: Cells { nccl: PciTypes::of(&devices), devices },
        }
    }
}

impl Path {
    /// `route`, with what NCCL does on it for the process of `view`, and what
    /// ACS does to it.
    ///
    /// # Panics
    /// If `health` is [another topology's](Health::is_of), or the topology was read with less than
    /// [`Detail::Links`](crate::Detail::Links).
    #[track_caller]
    pub fn of(route: Route<'_>, view: &View, health: &Health) -> Self {
        let topology = route.topology();
        let [from, to] = route.ends();
        let mut notes = FabricNotes::default();
        let mut in_use = nccl::RouteInUse::default();
        if let Some((from, to)) = route.devices() {
            notes.add(from, route.link());
            in_use = nccl::route(from, to, view, health);
        } else if let [Some(from), Some(_)] = route.devices_at_ends() {
            notes.add(from, route.link());
        } else if route.link().is_none() {
            in_use.notes.push(
                "The input does not show whether more than PCIe joins the GPU to its CPU.".into(),
            );
        }
        for lost in route.devices_at_ends().into_iter().flatten().filter(|end| end.is_lost_gpu()) {
            let name = lost.label();
            notes.0.insert(format!("{name} is lost, so this route may carry nothing.").into());
        }
        Self {
            from: from.into(),
            to: to.into(),
            cell: Cell::of(route, route.nccl()),
            hops: route.hops(),
            narrowest: route.narrowest(),
            pci_bandwidth: route.pci_bandwidth(),
            fabric_bandwidth: route.fabric_bandwidth(),
            numa_distance: route.numa_distance(),
            nccl_route: in_use.pair,
            redirecting_ports: route.redirecting_ports(health),
            notes: notes.followed_by([layout_notes(topology), in_use.notes].concat()),
        }
    }
}

impl Links {
    /// Each GPU's xGMI links or NVLinks.
    pub fn of(topology: &Topology) -> Self {
        let mut notes = FabricNotes::default();
        let mut lacks_state = false;
        let mut gpus = Vec::new();
        for gpu in topology.gpus() {
            let mut peers = Vec::new();
            for other in topology.gpus().map(Device::from) {
                let route = topology.route(gpu, other);
                notes.add(gpu.into(), route.link());
                peers.extend(route.fabric().map(|link| PeerLink { gpu: other.into(), link }));
            }
            let links = gpu.fabric_links();
            let all_stated =
                links.is_some_and(|links| links.iter().all(|link| link.active.is_some()));
            // A desktop's one GPU has nothing to be linked to.
            let may_be_linked = topology.gpus().len() > 1 || gpu.is_for_servers();
            lacks_state |=
                gpu.vendor().has_fabric(LinkKind::Nvlink) && may_be_linked && !all_stated;
            gpus.push(GpuLinks {
                gpu: Device::from(gpu).into(),
                links: links.map(Vec::from),
                peers,
            });
        }
        let advice = how_to_add(topology, ImportKind::Nvlink, "nvidia-smi nvlink --status");
        let hint = format!("The files do not show NVLink state: {advice}.");
        Self { gpus, notes: notes.followed_by(Vec::from_iter(lacks_state.then_some(hint))) }
    }
}

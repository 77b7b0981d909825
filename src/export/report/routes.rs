//! The documents that describe how devices are joined.

use super::{Named, documents, layout_notes};
use crate::analysis::{FabricLink, Route};
use crate::model::{
    Basis, CpuSet, Device, Hop, Link, LinkKind, NumaId, PciAddress, PciClass, Topology, Vendor,
    Weight,
};

documents! {
    /// Every list has one entry for each of `labels`: GPUs, then NICs.
    pub struct Matrix {
        pub labels: Vec<String>,
        pub addresses: Vec<Option<PciAddress>>,
        pub numa_nodes: Vec<Option<NumaId>>,
        pub cpus: Vec<Option<CpuSet>>,
        pub cells: Vec<Vec<Cell>>,
        pub nccl_2_4_min_rings: Option<u32>,
        pub notes: Vec<String>,
    }

    pub struct Cell {
        pub pci: Option<PciClass>,
        pub nccl_2_4: Option<PciClass>,
        pub weight: Option<Weight>,
        pub link: Option<Link>,
    }

    pub struct Path {
        pub from: Named,
        pub to: Named,
        #[serde(flatten)]
        pub cell: Cell,
        /// Up from the first device, then down to the second.
        pub hops: Option<Vec<Hop>>,
        pub narrowest: Option<Hop>,
        pub notes: Vec<String>,
    }

    pub struct Links {
        pub gpus: Vec<GpuLinks>,
        pub notes: Vec<String>,
    }

    pub struct GpuLinks {
        #[serde(flatten)]
        pub gpu: Named,
        pub links: Option<Vec<FabricLink>>,
        /// The GPUs that it is known to reach over a fabric.
        pub peers: Vec<PeerLink>,
    }

    pub struct PeerLink {
        #[serde(flatten)]
        pub gpu: Named,
        pub link: Link,
    }
}

impl Cell {
    fn of(route: Route<'_>) -> Self {
        Self {
            pci: route.pci(),
            nccl_2_4: route.nccl_2_4(),
            weight: route.weight(),
            link: route.link(),
        }
    }
}

/// What is missing from, or only inferred in, `links`: each with the device that it starts at.
fn fabric_notes<'t>(
    links: impl Iterator<Item = (Device<'t>, Option<Link>)>,
) -> impl Iterator<Item = String> {
    let note = |(device, link): (Device<'_>, Option<Link>)| match (device.gpu?.vendor, link) {
        (Vendor::Nvidia, None) => Some(
            "The files do not show NVLink wiring: give saved `nvidia-smi topo -m` output with \
                --with.",
        ),
        (Vendor::Nvidia, Some(Link { kind: LinkKind::Nvlink, basis: Basis::Inferred, .. })) => {
            Some(
                "The files do not show NVLink wiring: it is inferred from the GPU model and the \
                    NVSwitches.",
            )
        }
        (_, None) => Some("The files do not show whether a fabric joins some of these GPUs."),
        _ => None,
    };
    links.filter_map(note).collect::<std::collections::BTreeSet<_>>().into_iter().map(String::from)
}

impl Matrix {
    pub fn of(topology: &Topology) -> Self {
        let devices: Vec<_> = topology.devices().collect();
        let cells: Vec<Vec<_>> = devices
            .iter()
            .map(|a| devices.iter().map(|b| Cell::of(topology.route(*a, *b))).collect())
            .collect();
        let links = devices
            .iter()
            .zip(&cells)
            .flat_map(|(device, row)| row.iter().map(|cell| (*device, cell.link)));
        let cpus = |device: &Device<'_>| {
            device.gpu.map_or_else(
                || topology.numa_node(device.numa_node()?)?.cpus.clone(),
                |gpu| gpu.cpus.clone(),
            )
        };
        Self {
            labels: devices.iter().map(|device| device.label()).collect(),
            addresses: devices.iter().map(|device| device.address()).collect(),
            numa_nodes: devices.iter().map(|device| device.numa_node()).collect(),
            cpus: devices.iter().map(cpus).collect(),
            nccl_2_4_min_rings: topology.nccl_2_4_min_rings(),
            notes: fabric_notes(links).chain(layout_notes(topology)).collect(),
            cells,
        }
    }
}

impl Path {
    pub fn of(from: Device<'_>, to: Device<'_>) -> Self {
        let route = from.topology.route(from, to);
        let notes = fabric_notes([(from, route.link())].into_iter())
            .chain(layout_notes(from.topology))
            .collect();
        Self {
            from: from.into(),
            to: to.into(),
            cell: Cell::of(route),
            hops: route.hops(),
            narrowest: route.narrowest(),
            notes,
        }
    }
}

impl Links {
    pub fn of(topology: &Topology) -> Self {
        let devices: Vec<_> = topology.devices().filter(|device| device.gpu.is_some()).collect();
        let to_all = |from: Device<'_>| {
            devices.iter().map(|to| (*to, topology.route(from, *to).link())).collect::<Vec<_>>()
        };
        let rows: Vec<_> = devices.iter().map(|device| to_all(*device)).collect();
        let entry = |(device, row): (&Device<'_>, &Vec<(Device<'_>, Option<Link>)>)| GpuLinks {
            gpu: (*device).into(),
            links: device.fabric_links(),
            peers: row
                .iter()
                .filter_map(|(peer, link)| {
                    Some(PeerLink {
                        gpu: (*peer).into(),
                        link: link.filter(|link| link.kind != LinkKind::None)?,
                    })
                })
                .collect(),
        };
        let gpus: Vec<_> = devices.iter().zip(&rows).map(entry).collect();
        let mut notes: Vec<_> = fabric_notes(rows.into_iter().flatten()).collect();
        let is_nvidia =
            |device: &Device<'_>| device.gpu.is_some_and(|gpu| gpu.vendor == Vendor::Nvidia);
        if devices.iter().zip(&gpus).any(|(device, gpu)| {
            is_nvidia(device)
                && gpu
                    .links
                    .as_ref()
                    .is_none_or(|links| links.iter().any(|link| link.active.is_none()))
        }) {
            notes.push(
                "The files do not show NVLink state: \
                give saved `nvidia-smi nvlink --status` output with --with."
                    .into(),
            );
        }
        Self { gpus, notes }
    }
}

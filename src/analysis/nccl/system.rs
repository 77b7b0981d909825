//! NCCL's routes and choices, for one guess at the wiring that the files do not show.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::PathType;
use super::place::{Place, between_nodes};
use crate::analysis::hca;
use crate::model::{
    AnyGpu, CpuArch, CpuVendor, Device, LinkKind, MegabytesPerSecond, Nic, NicKind, NicPurpose,
    Topology, Vendor, View,
};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Path {
    pub kind: PathType,
    bandwidth: MegabytesPerSecond,
}

/// Whether P2P or GPUDirect RDMA is on, and why not.
#[derive(Debug, Clone, PartialEq)]
pub(super) enum Direct {
    On,
    Off(String),
    If(&'static str),
}

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Outcome {
    pub path: Path,
    pub direct: Direct,
}

pub(super) struct System<'t> {
    topology: &'t Topology,
    view: &'t View,
    pub gpus: Vec<AnyGpu<'t>>,
    pub nics: Vec<Nic<'t>>,
    gpu_places: Vec<Option<Place>>,
    nic_places: Vec<Option<Place>>,
    pub is_rccl: bool,
    /// For each GPU, the others that a fabric joins it to directly.
    neighbours: Vec<BTreeSet<usize>>,
    /// RCCL calls a GPU and a NIC PXB where their addresses are this far apart.
    promotion: Option<u64>,
}

/// Its speed, where it has an active port that NCCL would open.
pub(super) fn port_speed(nic: Nic<'_>, view: &View) -> Option<MegabytesPerSecond> {
    let is_verbs =
        nic.kind() == NicKind::Rdma && nic.link_layer(None) != Some(crate::LinkLayer::Efa);
    let allows = |port| {
        !is_verbs
            || view.variable("NCCL_IB_DISABLE") != Some("1") && hca::allows(view, nic.label(), port)
    };
    if matches!(nic.purpose(), NicPurpose::SubnetManagement | NicPurpose::SriovParent)
        || nic.device_node().is_some_and(|node| view.bars(node))
    {
        return None;
    }
    // Without a stated rate, all such NICs count as alike.
    const UNSTATED: u32 = 100_000;
    let rate = match nic.ports() {
        Some(ports @ [_, ..]) => ports
            .iter()
            .filter(|port| port.may_be_up() && allows(port.number()))
            .map(|port| port.rate().map_or(UNSTATED, |rate| rate.get()))
            .max()?,
        _ => allows(1).then_some(UNSTATED)?,
    };
    Some(MegabytesPerSecond::new(rate / 8))
}

/// The positions of the paths with the most bandwidth, and of those with the best type.
fn best(paths: impl Iterator<Item = Option<Path>>) -> Option<Vec<usize>> {
    let ranks: Vec<_> = paths
        .map(|path| path.map(|path| (Reverse(path.bandwidth), path.kind)))
        .collect::<Option<_>>()?;
    Some(
        (0..ranks.len()).filter(|position| Some(&ranks[*position]) == ranks.iter().min()).collect(),
    )
}

impl<'t> System<'t> {
    /// With `assumes_links`, a fabric is taken to join the pairs of which that is unknown.
    pub fn new(topology: &'t Topology, view: &'t View, assumes_links: bool) -> Self {
        let cards =
            || topology.all_gpus().filter(|gpu| gpu.may_be_usable() && !gpu.is_integrated());
        let is_rccl = !cards().any(|gpu| gpu.vendor() == Vendor::Nvidia)
            && topology.all_gpus().any(|gpu| gpu.vendor() == Vendor::Amd);
        let gpus: Vec<_> = cards()
            .filter(|gpu| gpu.vendor() == if is_rccl { Vendor::Amd } else { Vendor::Nvidia })
            .collect();
        let nics: Vec<_> =
            topology.all_nics().filter(|nic| port_speed(*nic, view).is_some()).take(32).collect();
        let gpu_places = gpus.iter().map(|gpu| Place::of((*gpu).into())).collect();
        let nic_places = nics.iter().map(|nic| Place::of((*nic).into())).collect();
        let is_linked = |a: AnyGpu<'t>, b| {
            a != b
                && topology.route(a, b).link().map_or(assumes_links, |link| {
                    link.kind != LinkKind::None && link.count != Some(0)
                })
        };
        let neighbours = gpus
            .iter()
            .map(|from| (0..gpus.len()).filter(|to| is_linked(*from, gpus[*to])).collect())
            .collect();
        let system = Self {
            topology,
            view,
            gpus,
            nics,
            gpu_places,
            nic_places,
            is_rccl,
            neighbours,
            promotion: None,
        };
        Self { promotion: system.find_promotion(), ..system }
    }

    /// A level is a type's name, or a number from before the types had names.
    fn level(&self, variable: &str) -> Option<PathType> {
        let text = self.view.variable(variable)?;
        let numbered = [PathType::Loc, PathType::Pix, PathType::Pxb, PathType::Phb, PathType::Sys];
        text.parse().ok().or_else(|| Some(numbered[text.parse::<usize>().ok()?.min(4)]))
    }

    fn is_linked(&self, a: usize, b: usize) -> bool {
        self.neighbours[a].contains(&b)
    }

    fn through_cpu(&self, from: &Place, to: &Place) -> Option<Path> {
        let kind = from.type_through_cpu(to)?;
        let bandwidth = from.bandwidth_up_to(0).min(to.bandwidth_up_to(0));
        Some(Path {
            kind,
            bandwidth: if kind == PathType::Sys {
                bandwidth.min(between_nodes(self.topology))
            } else {
                bandwidth
            },
        })
    }

    fn over_pci(&self, from: &Place, to: &Place) -> Option<Path> {
        let kind = from.type_to(to)?;
        if kind >= PathType::Phb {
            self.through_cpu(from, to)
        } else {
            Some(Path { kind, bandwidth: from.bandwidth_to(to) })
        }
    }

    fn p2p_level(&self) -> Option<PathType> {
        if self.view.variable("NCCL_P2P_DISABLE") == Some("1") {
            return Some(PathType::Loc);
        }
        if let Some(level) = self.level("NCCL_P2P_LEVEL") {
            return Some(level);
        }
        if !self.is_rccl && self.gpus.len() > 2 {
            return Some(PathType::Pxb);
        }
        let is_far_reaching = match self.topology.cpu_arch()? {
            CpuArch::X86 => self.topology.cpu_model()?.vendor == CpuVendor::Amd,
            arch => self.is_rccl && arch != CpuArch::Arm,
        };
        Some(if is_far_reaching { PathType::Sys } else { PathType::Pxb })
    }

    pub fn between_gpus(&self, a: usize, b: usize) -> Option<Outcome> {
        let places = self.gpu_places[a].as_ref().zip(self.gpu_places[b].as_ref());
        let fabric = |kind| Path { kind, bandwidth: MegabytesPerSecond::new(u32::MAX) };
        let path = if self.is_linked(a, b) {
            fabric(if self.is_rccl { PathType::Xgmi } else { PathType::Nvl })
        } else if !self.is_rccl && !self.neighbours[a].is_disjoint(&self.neighbours[b]) {
            fabric(PathType::Nvb)
        } else {
            self.over_pci(places?.0, places?.1)?
        };
        let level = self.p2p_level().or((path.kind <= PathType::Pxb).then_some(PathType::Pxb))?;
        let reason =
            if path.kind > level && !(path.kind == PathType::Xgmi && level == PathType::Nvl) {
                format!("{} is past the P2P level, {level}", path.kind)
            } else if self.topology.route(self.gpus[a], self.gpus[b]).peer_access() == Some(false) {
                "the driver refuses peer access".into()
            } else {
                return Some(Outcome { path, direct: Direct::On });
            };
        Some(Outcome { path: self.through_cpu(places?.0, places?.1)?, direct: Direct::Off(reason) })
    }

    fn has_c2c(&self, gpu: usize) -> bool {
        let gpu = self.gpus[gpu];
        gpu.function().and_then(|function| function.layout()).is_some_and(|layout| layout.c2c)
            || !self.is_rccl
                && gpu.memory_node().is_some()
                && self.topology.cpu_arch() == Some(CpuArch::Arm)
    }

    fn capped(&self, path: Path, nic: usize) -> Option<Path> {
        Some(Path { bandwidth: path.bandwidth.min(port_speed(self.nics[nic], self.view)?), ..path })
    }

    fn by_pci(&self, gpu: usize, nic: usize) -> Option<Path> {
        let to = self.nic_places[nic].as_ref()?;
        let mut path = self.over_pci(self.gpu_places[gpu].as_ref()?, to)?;
        if self.has_c2c(gpu) && path.kind == PathType::Phb {
            path.bandwidth = to.bandwidth_up_to(0);
        }
        if self.promotion.is_some() && self.promotion == self.address_gap(gpu, nic) {
            path.kind = path.kind.min(PathType::Pxb);
        }
        self.capped(path, nic)
    }

    /// How far apart the two addresses are, with both read as hexadecimal numbers.
    fn address_gap(&self, gpu: usize, nic: usize) -> Option<u64> {
        let number = |address: crate::PciAddress| {
            u64::from(address.domain()) << 20
                | u64::from(address.bus()) << 12
                | u64::from(address.device()) << 4
                | u64::from(address.function())
        };
        Some(number(self.nics[nic].address()?).abs_diff(number(self.gpus[gpu].address()?)))
    }

    /// Hyper-V gives each MI300 and its NIC addresses a fixed way apart, which RCCL looks for on Intel.
    fn find_promotion(&self) -> Option<u64> {
        let is_intel = self.topology.cpu_model().is_none_or(|cpu| cpu.vendor == CpuVendor::Intel);
        let is_flat_mi300 =
            self.gpus.iter().all(|gpu| gpu.arch().is_some_and(|arch| arch.partitions()))
                && self.nic_places.iter().flatten().all(|place| place.depth() == 0);
        let pairs_all = |gap: &u64| {
            (0..8).all(|gpu| (0..8).any(|nic| self.address_gap(gpu, nic) == Some(*gap)))
        };
        let applies = self.is_rccl
            && is_intel
            && is_flat_mi300
            && self.gpus.len() == 8
            && self.nics.len() == 8;
        [0x10_0000, 0x1000, 0xff0_0000].into_iter().filter(|_| applies).find(pairs_all)
    }

    /// Each GPU's path to each NIC, before the rewrites that depend on other GPUs.
    fn own_paths(&self) -> Vec<Vec<Option<Path>>> {
        let mut table = Vec::new();
        for gpu in 0..self.gpus.len() {
            let mut row: Vec<_> = (0..self.nics.len()).map(|nic| self.by_pci(gpu, nic)).collect();
            for nic in best(row.iter().copied()).filter(|_| self.has_c2c(gpu)).unwrap_or_default() {
                if let Some(path) = row[nic].as_mut().filter(|path| path.kind == PathType::Phb) {
                    path.kind = PathType::P2c;
                }
            }
            table.push(row);
        }
        table
    }

    /// The NICs that a GPU prefers, in the order of its channels.
    pub fn pick(&self, paths: &[Vec<Option<Path>>], gpu: usize) -> Option<Vec<usize>> {
        let nics = best(paths[gpu].iter().copied())?;
        let Some(&first) = nics.first() else { return Some(nics) };
        let sharers = best(paths.iter().map(|row| row[first]))?.len();
        let stated = self.gpus[gpu].function().and_then(|function| function.layout()?.index);
        let mut start = stated.map_or(gpu, |index| index as usize) % sharers;
        if nics.len().is_power_of_two() {
            start = start.reverse_bits().checked_shr(usize::BITS - nics.len().ilog2()).unwrap_or(0);
        }
        Some(
            (0..nics.len().div_ceil(sharers))
                .map(|channel| nics[(start + channel) % nics.len()])
                .collect(),
        )
    }

    /// The GPU that others send through to reach a NIC.
    fn owner(
        &self,
        paths: &[Vec<Option<Path>>],
        picks: &[Option<Vec<usize>>],
        nic: usize,
    ) -> Option<usize> {
        let nearest = best(paths.iter().map(|row| row[nic]))?;
        let channel = |gpu: usize| picks[gpu].as_ref()?.iter().position(|picked| *picked == nic);
        nearest.into_iter().filter(|gpu| channel(*gpu).is_some()).min_by_key(|gpu| channel(*gpu))
    }

    /// RCCL allows PHB on some EPYCs, where the bus numbers say that two devices share a quadrant.
    fn shares_quadrant(&self, gpu: usize, nic: usize) -> bool {
        let is_epyc = self.topology.cpu_model().is_some_and(|cpu| {
            cpu.vendor == CpuVendor::Amd
                && (cpu.family == Some(23) && cpu.model >= Some(49) || cpu.family == Some(25))
        });
        let depths = [&self.gpu_places[gpu], &self.nic_places[nic]]
            .map(|place| place.as_ref().map(Place::depth));
        let buses = self.gpus[gpu].address().zip(self.nics[nic].address());
        self.is_rccl
            && is_epyc
            && depths == [Some(1), Some(0)]
            && buses.is_some_and(|(a, b)| a.bus() >> 4 == b.bus() >> 4)
    }

    fn gdr(&self, gpu: usize, nic: usize, kind: PathType) -> Direct {
        let stated = |device: Device<'_>| device.as_function()?.layout()?.gdr;
        let ends = [stated(self.gpus[gpu].into()), stated(self.nics[nic].into())];
        let is_consumer_card =
            self.gpus[gpu].model().is_some_and(|model| model.contains("GeForce"));
        let default = match () {
            () if self.shares_quadrant(gpu, nic) => PathType::Phb,
            () if self.view.variable("NCCL_NET_GDR_C2C") == Some("0") => PathType::Pxb,
            () => PathType::P2c,
        };
        let level =
            self.level("NCCL_NET_GDR_LEVEL").or(self.level("NCCL_IB_GDR_LEVEL")).unwrap_or(default);
        if ends.contains(&Some(false)) || ends[0].is_none() && is_consumer_card {
            Direct::Off("the GPU or the NIC does not support GPUDirect RDMA".into())
        } else if kind > level {
            Direct::Off(format!(
                "{kind} is past the GPUDirect RDMA level, {}",
                if level == PathType::P2c && !self.has_c2c(gpu) { PathType::Pxb } else { level }
            ))
        } else if ends[1] == Some(true) || self.topology.has_peer_memory() {
            Direct::On
        } else {
            Direct::If("it needs DMA-BUF or a peer-memory module")
        }
    }

    /// By GPU, then by NIC.
    pub fn to_nics(&self) -> Vec<Vec<Option<Outcome>>> {
        let paths = self.own_paths();
        let picks: Vec<_> = (0..self.gpus.len()).map(|gpu| self.pick(&paths, gpu)).collect();
        let has_pxn =
            self.view.variable("NCCL_PXN_DISABLE").map_or(!self.is_rccl, |text| text != "1");
        let owners: Vec<_> = (0..self.nics.len())
            .map(|nic| self.owner(&paths, &picks, nic).filter(|_| has_pxn))
            .collect();
        let outcome = |gpu: usize, nic: usize| {
            let own = paths[gpu][nic]?;
            if let Some(owner) = owners[nic]
                && self.is_linked(gpu, owner)
                && self.between_gpus(gpu, owner)?.direct == Direct::On
            {
                let theirs = paths[owner][nic]?;
                let direct = self.gdr(owner, nic, theirs.kind);
                let is_better = theirs.bandwidth > own.bandwidth || own.kind > PathType::Pxn;
                if theirs.kind <= PathType::P2c && is_better && !matches!(direct, Direct::Off(_)) {
                    return Some(Outcome { path: Path { kind: PathType::Pxn, ..theirs }, direct });
                }
            }
            let direct = self.gdr(gpu, nic, own.kind);
            if own.kind >= PathType::Phb || !matches!(direct, Direct::Off(_)) {
                return Some(Outcome { path: own, direct });
            }
            let detour =
                self.through_cpu(self.gpu_places[gpu].as_ref()?, self.nic_places[nic].as_ref()?)?;
            Some(Outcome { path: self.capped(detour, nic)?, direct })
        };
        (0..self.gpus.len())
            .map(|gpu| (0..self.nics.len()).map(|nic| outcome(gpu, nic)).collect())
            .collect()
    }
}

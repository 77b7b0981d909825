use super::{Endpoint, nccl_2_4};
use crate::model::{
    Basis, CpuArch, Detail, Device, FunctionHealth, Gpu, Health, Hop, Link, LinkKind,
    MegabytesPerSecond, NumaId, PciAddress, PciClass, Peer, Topology, Weight,
};

/// The way from one device or NUMA node to another. `docs/model.md` states each rule.
///
/// ```
/// let topology = gputopo::Machine::example("mi250")?.topology()?;
/// let route = topology.route(topology.find("GPU0")?, topology.find("GPU3")?);
/// assert_eq!(route.pci(), Some(gputopo::pci::PciClass::Sys));
/// assert_eq!(route.fabric().and_then(|link| link.hops), Some(2));
///
/// let gpu = topology.find("GPU0")?;
/// let to_memory = topology.route(gpu, gpu.numa_node().unwrap());
/// assert_eq!(to_memory.pci(), Some(gputopo::pci::PciClass::Phb));
/// # Ok::<(), gputopo::Error>(())
/// ```
#[derive(Debug, Clone, Copy)]
pub struct Route<'t> {
    topology: &'t Topology,
    from: Endpoint<'t>,
    to: Endpoint<'t>,
}

impl Topology {
    /// The route between two of its GPUs, NICs, other functions or NUMA nodes. Nothing is known of
    /// a route to a node that the machine lacks.
    ///
    /// # Panics
    /// If either is of another topology.
    #[track_caller]
    pub fn route<'t>(
        &'t self,
        from: impl Into<Endpoint<'t>>,
        to: impl Into<Endpoint<'t>>,
    ) -> Route<'t> {
        let (from, to) = (from.into(), to.into());
        for device in [from, to].into_iter().filter_map(Endpoint::as_device) {
            self.own(device);
        }
        Route { topology: self, from, to }
    }

    /// The default of `NCCL_MIN_NRINGS` in NCCL 2.4.7, built for this machine's CPUs.
    pub fn nccl_2_4_min_rings(&self) -> Option<u32> {
        self.cpu_arch().map(|arch| if arch == CpuArch::Power { 4 } else { 0 })
    }
}

/// What a route joins, in no order.
enum Between<'t> {
    Devices(Device<'t>, Device<'t>),
    DeviceAndNode(Device<'t>, NumaId),
    Nodes(NumaId, NumaId),
}

impl<'t> Route<'t> {
    /// The topology that it belongs to.
    pub fn topology(self) -> &'t Topology {
        self.topology
    }

    /// Where it starts, and where it ends.
    pub fn ends(self) -> [Endpoint<'t>; 2] {
        [self.from, self.to]
    }

    /// The device at each end. A GPU stands for the NUMA node that is its memory.
    pub fn devices_at_ends(self) -> [Option<Device<'t>>; 2] {
        self.hardware().map(Endpoint::as_device)
    }

    /// Its ends, with a GPU in place of the NUMA node that is its memory.
    fn hardware(self) -> [Endpoint<'t>; 2] {
        self.ends().map(|end| {
            let Endpoint::Numa(node) = end else { return end };
            let owner = self
                .topology
                .gpus()
                .find(|gpu| gpu.memory_node() == Some(node) && gpu.numa_node() != Some(node));
            owner.map_or(end, Endpoint::from)
        })
    }

    fn between(self) -> Option<Between<'t>> {
        let known = |node| self.topology.has_numa_node(node).then_some(node);
        Some(match self.hardware() {
            [Endpoint::Device(from), Endpoint::Device(to)] => Between::Devices(from, to),
            [Endpoint::Numa(from), Endpoint::Numa(to)] => Between::Nodes(known(from)?, known(to)?),
            [Endpoint::Device(device), Endpoint::Numa(node)]
            | [Endpoint::Numa(node), Endpoint::Device(device)] => {
                Between::DeviceAndNode(device, known(node)?)
            }
        })
    }

    /// Its ends, if both were given as devices.
    pub(crate) fn devices(self) -> Option<(Device<'t>, Device<'t>)> {
        self.from.as_device().zip(self.to.as_device())
    }

    /// The distance over PCI, as `nvidia-smi topo -mp` names it. A device is
    /// [`Phb`](PciClass::Phb) from its own NUMA node.
    pub fn pci(self) -> Option<PciClass> {
        Some(match self.between()? {
            Between::Devices(from, to) => from.distance(to)?,
            Between::DeviceAndNode(device, node) if device.numa_node()? == node => PciClass::Phb,
            Between::Nodes(from, to) if from == to => PciClass::Same,
            Between::DeviceAndNode(..) | Between::Nodes(..) => PciClass::Sys,
        })
    }

    /// The distance that NCCL 2.4.7 computes. On POWER it is never [`Sys`](PciClass::Sys).
    pub fn nccl_2_4(self) -> Option<PciClass> {
        let (from, to) = self.devices()?;
        nccl_2_4::distance(from, to)
    }

    /// The type that current NCCL gives it by PCIe alone.
    pub fn nccl(self) -> Option<super::nccl::PathType> {
        let (from, to) = self.devices()?;
        super::nccl::pci_type(from, to)
    }

    /// The switch ports on it whose ACS sends its traffic up to the CPU.
    ///
    /// # Panics
    /// If `health` is [another topology's](Health::is_of).
    #[track_caller]
    pub fn redirecting_ports(self, health: &Health) -> Vec<PciAddress> {
        health.assert_of(self.topology);
        let redirects = |port: &PciAddress| {
            health.function_at(*port).and_then(FunctionHealth::redirects_peer_traffic) == Some(true)
        };
        let hops = self.hops().filter(|_| self.pci() <= Some(PciClass::Pxb)).unwrap_or_default();
        hops.into_iter().filter_map(|hop| hop.port).filter(redirects).collect()
    }

    /// The xGMI or NVLink connection. It is unknown between NVLink-capable GPUs, unless saved
    /// output or an NVSwitch tells. To a NUMA node, it is the GPU's link to its own CPU.
    pub fn link(self) -> Option<Link> {
        match self.between()? {
            Between::Devices(from, to) => from.link_to(to),
            Between::DeviceAndNode(device, _) => {
                device.as_gpu().map_or(Some(Link::none(Basis::Inferred)), link_to_host)
            }
            Between::Nodes(..) => Some(Link::none(Basis::Inferred)),
        }
    }

    /// The link, if there is known to be one.
    pub fn fabric(self) -> Option<Link> {
        self.link().filter(|link| link.kind != LinkKind::None)
    }

    /// Whether its ends are attached to two CPU sockets.
    pub fn crosses_packages(self) -> Option<bool> {
        // Firmware rates the nodes of one socket at 10 to 16, and another socket's at 20 or more.
        const OTHER_SOCKET: u32 = 20;
        let topology = self.topology;
        let (from, to) = self.numa_nodes()?;
        if from == to {
            return Some(false);
        }
        match topology.package_of(from).zip(topology.package_of(to)) {
            Some((ours, theirs)) => Some(!std::ptr::eq(ours, theirs)),
            None => Some(topology.numa_node(from)?.distance(to)? >= OTHER_SOCKET),
        }
    }

    /// The firmware's relative cost between the NUMA nodes of its ends, where 10 is local.
    pub fn numa_distance(self) -> Option<u32> {
        let (from, to) = self.numa_nodes()?;
        self.topology.numa_node(from)?.distance(to)
    }

    fn numa_nodes(self) -> Option<(NumaId, NumaId)> {
        let [from, to] = self.hardware();
        from.numa_node().zip(to.numa_node())
    }

    /// KFD's weight, between two AMD GPUs.
    pub fn weight(self) -> Option<Weight> {
        let (from, to) = self.devices()?;
        kfd_weight(from, to).or_else(|| from.stated_pair(to)?.weight)
    }

    /// Whether the driver lets one GPU read the other's memory, as saved output states it.
    pub fn peer_access(self) -> Option<bool> {
        let (from, to) = self.devices()?;
        from.stated_pair(to)?.p2p
    }

    /// The PCIe links crossed: up from the first device, then down to the second.
    pub fn hops(self) -> Option<Vec<Hop>> {
        let [up, down] = self.hardware().map(|end| match end {
            Endpoint::Device(device) => device.uplinks(),
            Endpoint::Numa(node) => self.topology.has_numa_node(node).then(Vec::new),
        });
        let (mut up, mut down) = up.zip(down)?;
        // The functions of one card share its link.
        while let (Some(a), Some(b)) = (up.last(), down.last())
            && (a == b || a.port.is_some() && a.port == b.port)
        {
            up.pop();
            down.pop();
        }
        up.extend(down.into_iter().rev());
        Some(up)
    }

    /// The hop that now has the least bandwidth. It is unknown if that of any hop is.
    ///
    /// # Panics
    /// If the topology was read with less than [`Detail::Links`].
    #[track_caller]
    pub fn narrowest(self) -> Option<Hop> {
        self.topology.assert_detail(Detail::Links);
        let mut narrowest: Option<(MegabytesPerSecond, Hop)> = None;
        for hop in self.hops()? {
            let rate = hop.link?.bandwidth()?;
            if narrowest.is_none_or(|(least, _)| rate < least) {
                narrowest = Some((rate, hop));
            }
        }
        narrowest.map(|(_, hop)| hop)
    }
}

fn kfd_weight(from: Device<'_>, to: Device<'_>) -> Option<Weight> {
    let ours = from.as_gpu()?.kfd_node()?;
    let theirs = to.as_gpu()?.kfd_node()?;
    if from == to {
        return Some(Weight(0));
    }
    ours.link_to(theirs.id).or(theirs.link_to(ours.id))?.weight
}

/// Unknown wherever something faster than PCIe may join the two, unseen.
fn link_to_host(gpu: Gpu<'_>) -> Option<Link> {
    if let Some(link) = gpu.edge(Peer::Cpu) {
        return Some(link);
    }
    let vendor = gpu.vendor();
    // POWER and Grace have NVLink. KFD would have listed an xGMI link.
    let may_have_one = gpu.is_integrated()
        || vendor.has_fabric(LinkKind::Nvlink) && gpu.topology().cpu_arch() != Some(CpuArch::X86)
        || vendor.has_fabric(LinkKind::Xgmi) && gpu.kfd_node().is_none();
    (!may_have_one).then(|| Link::none(Basis::Inferred))
}

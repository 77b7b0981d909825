use super::nccl_2_4;
use crate::model::{
    CpuArch, Device, FunctionHealth, Health, Hop, Link, LinkKind, MegabytesPerSecond, PciAddress,
    PciClass, Topology, Weight,
};

/// The way from one device to another. `docs/model.md` states each rule.
///
/// ```
/// let topology = gputopo::Machine::example("mi250")?.topology()?;
/// let route = topology.route(topology.find("GPU0")?, topology.find("GPU3")?);
/// assert_eq!(route.pci(), Some(gputopo::pci::PciClass::Sys));
/// assert_eq!(route.fabric().and_then(|link| link.hops), Some(2));
/// # Ok::<(), gputopo::Error>(())
/// ```
#[derive(Debug, Clone, Copy)]
pub struct Route<'t> {
    from: Device<'t>,
    to: Device<'t>,
}

impl Topology {
    /// The route between two of its GPUs, NICs or other functions.
    ///
    /// # Panics
    /// If either is of another topology.
    #[track_caller]
    pub fn route<'t>(
        &'t self,
        from: impl Into<Device<'t>>,
        to: impl Into<Device<'t>>,
    ) -> Route<'t> {
        Route { from: self.own(from), to: self.own(to) }
    }

    /// The default of `NCCL_MIN_NRINGS` in NCCL 2.4.7, built for this machine's CPUs.
    pub fn nccl_2_4_min_rings(&self) -> Option<u32> {
        self.cpu_arch().map(|arch| if arch == CpuArch::Power { 4 } else { 0 })
    }
}

impl Route<'_> {
    /// The distance over PCI, as `nvidia-smi topo -mp` names it.
    pub fn pci(self) -> Option<PciClass> {
        self.from.distance(self.to)
    }

    /// The distance that NCCL 2.4.7 computes. On POWER it is never [`Sys`](PciClass::Sys).
    pub fn nccl_2_4(self) -> Option<PciClass> {
        nccl_2_4::distance(self.from, self.to)
    }

    /// The type that current NCCL gives it by PCIe alone.
    pub fn nccl(self) -> Option<super::nccl::PathType> {
        super::nccl::pci_type(self.from, self.to)
    }

    /// The switch ports on it whose ACS sends its traffic up to the CPU.
    ///
    /// # Panics
    /// If `health` is [another topology's](Health::is_of).
    #[track_caller]
    pub fn redirecting_ports(self, health: &Health) -> Vec<PciAddress> {
        health.assert_of(self.from.topology());
        let redirects = |port: &PciAddress| {
            health.function_at(*port).and_then(FunctionHealth::redirects_peer_traffic) == Some(true)
        };
        let hops = self.hops().filter(|_| self.pci() <= Some(PciClass::Pxb)).unwrap_or_default();
        hops.into_iter().filter_map(|hop| hop.port).filter(redirects).collect()
    }

    /// The xGMI or NVLink connection. It is unknown between NVLink-capable GPUs, unless saved
    /// output or an NVSwitch tells.
    pub fn link(self) -> Option<Link> {
        self.from.link_to(self.to)
    }

    /// The link, if there is known to be one.
    pub fn fabric(self) -> Option<Link> {
        self.link().filter(|link| link.kind != LinkKind::None)
    }

    /// Whether its ends are attached to two CPU sockets.
    pub fn crosses_packages(self) -> Option<bool> {
        // Firmware rates the nodes of one socket at 10 to 16, and another socket's at 20 or more.
        const OTHER_SOCKET: u32 = 20;
        let topology = self.from.topology();
        let (from, to) = (self.from.numa_node()?, self.to.numa_node()?);
        if from == to {
            return Some(false);
        }
        match topology.package_of(from).zip(topology.package_of(to)) {
            Some((ours, theirs)) => Some(!std::ptr::eq(ours, theirs)),
            None => Some(topology.numa_node(from)?.distance(to)? >= OTHER_SOCKET),
        }
    }

    /// KFD's weight, between two AMD GPUs.
    pub fn weight(self) -> Option<Weight> {
        self.kfd_weight().or_else(|| self.from.stated_pair(self.to)?.weight)
    }

    /// Whether the driver lets one GPU read the other's memory, as saved output states it.
    pub fn peer_access(self) -> Option<bool> {
        self.from.stated_pair(self.to)?.p2p
    }

    fn kfd_weight(self) -> Option<Weight> {
        let from = self.from.as_gpu()?.kfd_node()?;
        let to = self.to.as_gpu()?.kfd_node()?;
        if self.from == self.to {
            Some(Weight(0))
        } else {
            from.link_to(to.id).or(to.link_to(from.id))?.weight
        }
    }

    /// The PCIe links crossed: up from the first device, then down to the second.
    pub fn hops(self) -> Option<Vec<Hop>> {
        let (mut up, mut down) = self.from.uplinks().zip(self.to.uplinks())?;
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
    pub fn narrowest(self) -> Option<Hop> {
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

use super::{fabric, nccl};
use crate::model::{
    CpuArch, Device, Hop, ImportedCell, Link, LinkKind, PciClass, Topology, Vendor, Weight,
    outer_bridges,
};

/// The way from one device to another. `docs/model.md` states each rule.
#[derive(Debug, Clone, Copy)]
pub struct Route<'t> {
    from: Device<'t>,
    to: Device<'t>,
}

impl Topology {
    /// The route between two of its GPUs, NICs or other functions.
    pub fn route<'t>(
        &'t self,
        from: impl Into<Device<'t>>,
        to: impl Into<Device<'t>>,
    ) -> Route<'t> {
        Route { from: from.into(), to: to.into() }
    }

    /// The default of `NCCL_MIN_NRINGS` in NCCL 2.4.7, built for this machine's CPUs.
    pub fn nccl_2_4_min_rings(&self) -> Option<u32> {
        self.cpu_arch().map(|arch| if arch == CpuArch::Power { 4 } else { 0 })
    }

    /// Whether the PCI tree looks like a hypervisor's invention, which says nothing of distance.
    pub fn layout_is_hidden(&self) -> bool {
        let discrete = self.devices().filter(|d| {
            d.gpu.is_some_and(|gpu| gpu.vendor != Vendor::Intel && !gpu.is_integrated())
        });
        let placed = discrete
            .filter_map(|device| device.function)
            .filter(|function| function.path.is_some());
        let depths: Vec<_> =
            placed.map(|function| outer_bridges(&self.0.functions, function).len()).collect();
        // Real hardware puts a root port above every card.
        depths.contains(&0)
            || self.0.host.virtual_machine == Some(true) && depths.iter().max() == Some(&1)
    }
}

impl Route<'_> {
    /// The distance over PCI, as `nvidia-smi topo -mp` names it.
    pub fn pci(self) -> Option<PciClass> {
        self.from.pci_class(self.to).or_else(|| imported_cell(self.from, self.to)?.pci)
    }

    /// The distance that NCCL 2.4.7 computes. On POWER it is never [`Sys`](PciClass::Sys).
    pub fn nccl_2_4(self) -> Option<PciClass> {
        nccl::distance(self.from, self.to)
    }

    /// The xGMI or NVLink connection. It is unknown between NVLink-capable GPUs, unless saved
    /// output or an NVSwitch tells.
    pub fn link(self) -> Option<Link> {
        fabric::link(self.from, self.to)
    }

    /// The link, if there is known to be one.
    pub(crate) fn fabric(self) -> Option<Link> {
        self.link().filter(|link| link.kind != LinkKind::None)
    }

    /// KFD's weight, between two AMD GPUs.
    pub fn weight(self) -> Option<Weight> {
        let [from, to] = [self.from, self.to].map(Device::kfd_node);
        let (from, to) = from.zip(to)?;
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
        while up
            .last()
            .zip(down.last())
            .is_some_and(|(a, b)| a == b || a.port.is_some() && a.port == b.port)
        {
            up.pop();
            down.pop();
        }
        up.extend(down.into_iter().rev());
        Some(up)
    }

    /// The hop that now has the least bandwidth. It is unknown if that of any hop is.
    pub fn narrowest(self) -> Option<Hop> {
        let rated: Option<Vec<_>> =
            self.hops()?.into_iter().map(|hop| Some((hop.link?.bandwidth()?, hop))).collect();
        rated?.into_iter().min_by_key(|(rate, _)| *rate).map(|(_, hop)| hop)
    }
}

pub(super) fn imported_cell(from: Device<'_>, to: Device<'_>) -> Option<ImportedCell> {
    from.topology.0.imported_matrix.as_ref()?.cell(&from.label(), &to.label())
}

//! The two kinds of machine on which RCCL goes by PCI addresses, and not by the tree.

use super::place::Place;
use super::system::{GpuNode, NicNode, System};
use crate::model::{Arch, CpuVendor, PciAddress};

/// How far apart two addresses are, with both read as hexadecimal numbers.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct AddressGap(u64);

const HYPER_V_GAPS: [AddressGap; 3] =
    [AddressGap(0x10_0000), AddressGap(0x1000), AddressGap(0xff0_0000)];

impl AddressGap {
    pub fn between(gpu: &GpuNode<'_>, nic: &NicNode<'_>) -> Option<Self> {
        Some(Self(as_number(nic.nic.address()?).abs_diff(as_number(gpu.gpu.address()?))))
    }

    /// Hyper-V gives each of eight MI300s and its NIC addresses a fixed way apart. RCCL looks for that
    /// on Intel CPUs, and then calls each such pair PXB.
    pub fn of_hyper_v(system: &System<'_>) -> Option<Self> {
        let may_be_intel =
            system.topology.cpu_model().is_none_or(|cpu| cpu.vendor == CpuVendor::Intel);
        let gfx94 = Arch::gfx(0x940)..=Arch::gfx(0x94f);
        let are_mi300s = system
            .gpus
            .iter()
            .all(|node| node.gpu.arch().is_some_and(|arch| gfx94.contains(&arch)));
        let is_flat =
            system.nics.iter().all(|nic| nic.place.as_ref().is_none_or(|place| place.depth() == 0));
        // A job that spans nodes gets the rule whatever its share of each, so the machine's
        // devices are counted. Eight of each stand in for the firmware's name, which RCCL reads.
        let has_eight_of_each =
            system.topology.gpus().count() == 8 && system.topology.nics().count() >= 8;
        if !(system.is_rccl && may_be_intel && are_mi300s && is_flat && has_eight_of_each) {
            return None;
        }
        HYPER_V_GAPS.into_iter().find(|gap| gap.pairs_every_gpu(system))
    }

    fn pairs_every_gpu(self, system: &System<'_>) -> bool {
        system
            .gpus
            .iter()
            .all(|gpu| system.nics.iter().any(|nic| Self::between(gpu, nic) == Some(self)))
    }
}

fn as_number(address: PciAddress) -> u64 {
    u64::from(address.domain()) << 20
        | u64::from(address.bus()) << 12
        | u64::from(address.device()) << 4
        | u64::from(address.function())
}

/// RCCL allows GPUDirect RDMA over PHB on Rome and Milan, where the bus numbers say that the two
/// devices share a quadrant of the CPU.
pub(super) fn share_a_quadrant(system: &System<'_>, gpu: &GpuNode<'_>, nic: &NicNode<'_>) -> bool {
    let (Some(cpu), Some(gpu_address), Some(nic_address)) =
        (system.topology.cpu_model(), gpu.gpu.address(), nic.nic.address())
    else {
        return false;
    };
    let is_rome_or_milan = cpu.vendor == CpuVendor::Amd
        && (cpu.family == Some(23) && cpu.model >= Some(49) || cpu.family == Some(25));
    // The GPU's one switch is that of its own package.
    let are_on_root_ports = gpu.place.as_ref().map(Place::depth) == Some(1)
        && nic.place.as_ref().map(Place::depth) == Some(0);
    system.is_rccl
        && is_rome_or_milan
        && are_on_root_ports
        && gpu_address.bus() >> 4 == nic_address.bus() >> 4
}

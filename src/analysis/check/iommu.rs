//! Address translation on bare metal, which slows or stops traffic between devices.

use super::{Severity, Subject, Tally};
use crate::analysis::links::same_model;
use crate::catalog::Runtime;
use crate::model::{CpuArch, Function, Gpu, LinkKind, join};

/// Guests and Grace need translation.
fn needs_translation(machine: &Subject<'_>) -> bool {
    machine.topology.virtual_machine() == Some(true)
        || machine.topology.cpu_arch().is_some_and(|arch| arch != CpuArch::X86)
}

/// The labels of those of `gpus` that it translates for, if there are any.
fn translated<'t>(
    machine: &Subject<'_>,
    tally: &mut Tally,
    gpus: impl Iterator<Item = Gpu<'t>>,
) -> Option<String> {
    let mut labels = Vec::new();
    for gpu in gpus {
        match gpu.address().and_then(|address| machine.health.function_at(address)?.is_translated) {
            Some(true) => labels.push(gpu.label()),
            Some(false) => tally.pass(),
            None => {}
        }
    }
    (!labels.is_empty()).then(|| join(labels, ", "))
}

pub(super) fn iommu(machine: &Subject<'_>, tally: &mut Tally) {
    // One device has no peer traffic.
    if needs_translation(machine) || machine.endpoints().count() < 2 {
        return;
    }
    if let Some(gpus) = translated(machine, tally, machine.driven_gpus()) {
        let message = format!("the IOMMU translates the traffic of {gpus}");
        tally.find(
            Severity::Info,
            None,
            message,
            "if peer traffic is slow or hangs, boot with iommu=pt",
        );
    }
}

/// GeForce cards have no P2P over PCIe.
fn uses_pcie_p2p(gpu: Gpu<'_>) -> bool {
    let has_no_fabric_to = |peer: Gpu<'_>| {
        let link = gpu.topology().route(gpu, peer).link();
        peer != gpu && peer.may_be_usable() && link.is_some_and(|link| link.kind == LinkKind::None)
    };
    gpu.vendor().has_runtime(Runtime::Cuda)
        && !gpu.is_consumer()
        && same_model(gpu).any(has_no_fabric_to)
}

/// CUDA does not support P2P over PCIe on bare metal while the IOMMU translates, and still offers it.
pub(super) fn p2p_iommu(machine: &Subject<'_>, tally: &mut Tally) {
    let topology = machine.topology;
    let is_bare_metal = topology.virtual_machine() == Some(false);
    let hosts_guests = topology.functions().any(Function::is_passed_through);
    if !is_bare_metal || hosts_guests || needs_translation(machine) {
        return;
    }
    if let Some(gpus) =
        translated(machine, tally, machine.driven_gpus().filter(|gpu| uses_pcie_p2p(*gpu)))
    {
        tally.find(
            Severity::Warning,
            None,
            format!("the IOMMU translates for {gpus}, whose P2P over PCIe can then hang"),
            "boot with iommu=pt, and turn ACS off in the firmware; until then, set \
             NCCL_P2P_DISABLE=1",
        );
    }
}

//! The IOMMU and ACS on the routes that P2P takes. NCCL looks at neither.

use std::collections::BTreeSet;

use super::PathType;
use super::system::System;
use crate::model::{
    CpuArch, Gpu, GpuLabel, Health, PciAddress, Topology, Warning, WarningKind, join,
};

/// What stands in the way of a job's P2P over PCIe.
#[derive(Default)]
pub(in crate::analysis) struct Isolation {
    pub translated_gpus: BTreeSet<GpuLabel>,
    /// The ports that hand such traffic to the IOMMU.
    ports_to_iommu: BTreeSet<PciAddress>,
    /// The ports that keep traffic from turning round in their switch.
    pub switch_ports: BTreeSet<PciAddress>,
}

impl Isolation {
    /// Adds the route between two GPUs, and says what is on it.
    pub fn add(&mut self, from: Gpu<'_>, to: Gpu<'_>, health: &Health) -> Option<&'static str> {
        let topology = from.topology();
        let route = topology.route(from, to);
        let switch_ports = route.redirecting_ports(health);
        let is_redirected = !switch_ports.is_empty();
        self.switch_ports.extend(switch_ports);

        let translated: Vec<_> =
            [from, to].into_iter().filter(|gpu| is_translated(*gpu, health)).collect();
        // CUDA does not support P2P over PCIe on bare metal with the IOMMU on, whatever the route.
        if translated.is_empty() || needs_translation(topology) {
            return is_redirected.then_some("ACS redirects its PCIe route");
        }
        self.translated_gpus.extend(translated.iter().map(|gpu| gpu.label()));
        // Linux turns ACS on at every root port, which is harmless where nothing is translated.
        for port in route.hops().into_iter().flatten().filter_map(|hop| hop.port) {
            if redirects(port, health) && !self.switch_ports.contains(&port) {
                self.ports_to_iommu.insert(port);
            }
        }
        Some(if is_redirected {
            "ACS redirects its PCIe route, and the IOMMU translates it"
        } else {
            "the IOMMU translates its PCIe route"
        })
    }

    pub(super) fn warnings(&self, system: &System<'_>) -> Vec<Warning> {
        let mut messages = Vec::new();
        if !self.translated_gpus.is_empty() {
            let mut message = format!(
                "P2P over PCIe can hang, since the IOMMU translates the traffic of {}",
                join(&self.translated_gpus, ", ")
            );
            if !self.ports_to_iommu.is_empty() {
                message +=
                    &format!(" and ACS redirects it at {}", join(&self.ports_to_iommu, ", "));
            }
            let fabric = if system.is_rccl { PathType::Xgmi } else { PathType::Nvl };
            messages.push(format!("{message}; boot with iommu=pt, or set NCCL_P2P_LEVEL={fabric}"));
        }
        // A guest cannot change ACS, and its host needs it.
        if !self.switch_ports.is_empty() && system.topology.virtual_machine() != Some(true) {
            messages.push(format!(
                "P2P over PCIe can be slow or hang, since ACS sends it up to the CPU at switch \
                 port {}; `gputopo check` says what to change",
                join(&self.switch_ports, ", ")
            ));
        }
        messages.into_iter().map(|message| Warning::new(WarningKind::Placement, message)).collect()
    }
}

/// Guests and Grace translate on purpose.
fn needs_translation(topology: &Topology) -> bool {
    topology.virtual_machine() == Some(true)
        || topology.cpu_arch().is_some_and(|arch| arch != CpuArch::X86)
}

fn is_translated(gpu: Gpu<'_>, health: &Health) -> bool {
    gpu.address().and_then(|address| health.function_at(address)?.is_translated) == Some(true)
}

fn redirects(port: PciAddress, health: &Health) -> bool {
    health
        .function_at(port)
        .and_then(|port| port.config.ok()?.acs_redirects)
        .is_some_and(crate::model::Redirects::any)
}

//! The marks that a hypervisor leaves on the PCI tree.

use super::is_emulated;
use crate::model::{ByAddress, FunctionRecord, GpuRecord, Host, Role, Topology, outer_bridges};

/// Judged by displays, GPUs and their root ports alone, so that scans of any detail agree.
pub(crate) fn shows_hypervisor(functions: &[FunctionRecord]) -> bool {
    let is_made_up = |function: &FunctionRecord| function.id().is_some_and(is_emulated);
    for function in functions {
        if !matches!(function.role, Some(Role::Gpu | Role::Display)) {
            continue;
        }
        let path = function.path.as_ref().map_or("", |path| &path.text);
        let on_hyper_v = path.contains("/VMBUS:") || path.contains("/MSFT1000:");
        let root_port = function.bridges().first().and_then(|port| functions.at(*port));
        if on_hyper_v || is_made_up(function) || root_port.is_some_and(is_made_up) {
            return true;
        }
    }
    false
}

/// Whether the machine's maker and model are a hypervisor's, as systemd-detect-virt tells them.
pub(crate) fn is_named_as_guest(host: &Host) -> bool {
    const STARTS: [&str; 8] = [
        "Amazon EC2",
        "Bochs",
        "Google Compute Engine",
        "KVM",
        "OpenStack",
        "QEMU",
        "VMware",
        "Xen",
    ];
    let (vendor, product) = (host.vendor.text().unwrap_or(""), host.product.text().unwrap_or(""));
    let is_named = |start: &&str| vendor.starts_with(start) || product.starts_with(start);
    (STARTS.iter().any(is_named) || product == "Virtual Machine") && !product.contains(".metal")
}

/// Whether the tree is a hypervisor's invention, which says nothing of distance.
pub(crate) fn hides_layout(host: &Host, functions: &[FunctionRecord], gpus: &[GpuRecord]) -> bool {
    let mut depths = Vec::new();
    for gpu in gpus {
        if gpu.vendor.row().may_sit_on_root_bus || gpu.integrated.value() == Some(true) {
            continue;
        }
        if let Some(function) = gpu.address.and_then(|address| functions.at(address))
            && function.path.is_some()
            && !function.layout.as_ref().is_some_and(|layout| layout.overrides_pci)
        {
            depths.push(outer_bridges(functions, function).len());
        }
    }
    // Real hardware puts a root port above every card.
    depths.contains(&0)
        || host.virtual_machine.value() == Some(true) && depths.iter().max() == Some(&1)
}

impl Topology {
    /// Whether the PCI tree looks like a hypervisor's invention, which says nothing of distance.
    pub fn layout_is_hidden(&self) -> bool {
        let records = self.records();
        hides_layout(&records.host, &records.functions, &records.gpus)
    }
}

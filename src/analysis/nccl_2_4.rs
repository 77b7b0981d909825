//! NCCL 2.4.7's distance, which compares two sysfs paths as text (`src/misc/topo.cc`).

use crate::model::{Basis, CpuArch, Device, Field, Function, NumaId, PciClass, Unknown};

pub(super) fn distance(from: Device<'_>, to: Device<'_>) -> Option<PciClass> {
    if from == to {
        return Some(PciClass::Same);
    }
    // The rule is not symmetric, and NCCL always passes the NIC first.
    let (first, second) =
        if from.is_gpu() && to.as_nic().is_some() { (to, from) } else { (from, to) };
    let (first, second) = (first.as_function()?, second.as_function()?);
    let (a, b) = (first.sysfs_path()?, second.sysfs_path()?);
    let depth = a.matches('/').count();
    let score = a
        .bytes()
        .zip(b.bytes())
        .take_while(|(a, b)| a == b)
        .filter(|(byte, _)| *byte == b'/')
        .count();
    match (score, from.topology().cpu_arch()) {
        (..=3, Some(CpuArch::Power)) => Some(PciClass::Node),
        (..=3, _) if stated_node(first)? == stated_node(second)? => Some(PciClass::Node),
        (..=3, arch) => arch.map(|_| PciClass::Sys),
        (4, _) => Some(PciClass::Phb),
        _ if score + 1 == depth => Some(PciClass::Pix),
        _ => Some(PciClass::Pxb),
    }
}

/// What `numa_node` holds, with `Some(None)` for -1: NCCL infers nothing.
fn stated_node(function: Function<'_>) -> Option<Option<NumaId>> {
    match function.basis(Field::NumaNode) {
        Ok(Basis::Observed | Basis::Imported) => Some(function.numa_node()),
        Ok(Basis::Inferred) | Err(Unknown::Absent) => Some(None),
        Err(_) => None,
    }
}

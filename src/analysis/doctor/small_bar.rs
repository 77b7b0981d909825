//! An AMD GPU's BAR shows only part of its memory. amdgpu then allows no peer access over PCIe
//! (`amdgpu_device_is_peer_accessible`), and a NIC cannot reach it either. xGMI needs no BAR.

use super::{Fix, Job, Severity, Tally};
use crate::catalog::Runtime;
use crate::model::{Bytes, Gpu, LinkKind, join};

pub(super) struct Window {
    visible: Bytes,
    memory: Bytes,
}

fn window(job: &Job<'_>, gpu: Gpu<'_>) -> Option<Window> {
    // A GPU on its CPU's package shows its memory by no BAR.
    let card = gpu.function().filter(|function| !function.has_placeholder_link());
    let largest_bar = || card?.bars()?.iter().map(|bar| bar.size).max();
    let visible = job.health.visible_vram.get(&gpu.address()?).copied().or_else(largest_bar)?;
    Some(Window { visible, memory: gpu.vram()? })
}

/// Its window, if that is too small.
pub(super) fn hidden_memory(job: &Job<'_>, gpu: Gpu<'_>) -> Option<Window> {
    window(job, gpu).filter(|window| window.visible < window.memory)
}

pub(super) fn run(job: &Job<'_>, tally: &mut Tally) {
    let mut gpus = job.local_gpus();
    gpus.retain(|gpu| gpu.vendor().has_runtime(Runtime::Rocm) && !gpu.is_integrated());
    let has_no_fabric_to = |gpu: Gpu<'_>, peer: Gpu<'_>| {
        let link = job.topology.route(gpu, peer).link();
        gpu != peer && link.is_some_and(|link| link.kind == LinkKind::None)
    };
    let needs_p2p = gpus.iter().any(|gpu| gpus.iter().any(|peer| has_no_fabric_to(*gpu, *peer)));
    if !needs_p2p && job.rdma_nics().is_empty() {
        return;
    }
    let mut small = Vec::new();
    for gpu in gpus {
        match window(job, gpu) {
            Some(window) if window.visible < window.memory => small.push((gpu.label(), window)),
            Some(_) => tally.pass(),
            None => tally.skip(gpu.label(), "its BAR, or its memory, is not in view"),
        }
    }
    let Some((_, Window { visible, memory })) = small.first() else { return };
    let cause = format!(
        "the BAR of {} shows only {} of {}",
        join(small.iter().map(|(label, _)| label), ", "),
        visible.rounded(),
        memory.rounded()
    );
    let fix = Fix::on_host(job, "sudo systemctl reboot --firmware-setup")
        .remark("turn on Above 4G Decoding and Resizable BAR");
    if needs_p2p {
        job.find(
            tally,
            Severity::Warning,
            format!("{cause}, so amdgpu allows no P2P over PCIe"),
            &fix,
        );
    } else {
        let message = format!("{cause}, so a NIC cannot reach the rest");
        job.find_across_nodes(tally, Severity::Warning, message, &fix);
    }
}

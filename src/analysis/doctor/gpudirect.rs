//! No route from a NIC to GPU memory, so that traffic between nodes is copied through the host's.
//! The route is a peer-memory module, or else DMA-BUF, which only NVIDIA's open module offers.

use super::{Fix, Job, Setting, Severity, Tally};
use crate::analysis::nccl::integer;
use crate::model::{KernelModule, KernelRelease};

/// The first with `ib_umem_dmabuf_get`. Distributions have also added it to older ones.
const FIRST_WITH_DMA_BUF: KernelRelease = KernelRelease { major: 5, minor: 12 };
const LOST: &str = "so traffic between nodes is copied through host memory";

pub(super) fn run(job: &Job<'_>, tally: &mut Tally) {
    let outlook = job.outlook(&job.network_view());
    if outlook.verbs_nics().is_empty() || outlook.gdr_gpus.is_empty() {
        return;
    }
    if job.topology.has_peer_memory() {
        return tally.pass();
    }
    if job.topology.is_only_saved_output() {
        return tally
            .skip("the peer-memory module", "the input does not show the kernel's modules");
    }
    if outlook.is_rccl {
        return tally.skip("amdgpu", "no peer-memory module is in view, and RCCL has other ways");
    }
    let switch = Setting::of(job.view, "NCCL_DMABUF_ENABLE");
    let (message, fix) = match (job.topology.nvidia_module(), switch) {
        (Some(KernelModule::Proprietary), _) => (
            format!(
                "nvidia-peermem is not loaded and the proprietary module has no DMA-BUF, {LOST}"
            ),
            Fix::on_host(job, "sudo modprobe nvidia-peermem").remark("or install the open module"),
        ),
        (_, Some(switch)) if integer(switch.value) == Some(0) => (
            format!("{switch} turns DMA-BUF off and nvidia-peermem is not loaded, {LOST}"),
            switch.removal(),
        ),
        (Some(KernelModule::Open), _)
            if job.surroundings.host.kernel >= Some(FIRST_WITH_DMA_BUF) =>
        {
            return tally.pass();
        }
        _ => return tally.skip("DMA-BUF", "the kernel and its module are not known to have it"),
    };
    job.find_across_nodes(tally, Severity::Warning, message, &fix);
}

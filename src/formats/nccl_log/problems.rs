//! NCCL's warnings, by the words that its source has in each.

use crate::model::ProblemKind::{self, *};

/// The first that a message holds decides.
const SIGNS: &[(&str, ProblemKind)] = &[
    ("failed to extend", SharedMemoryFull),
    ("Call to posix_fallocate failed", SharedMemoryFull),
    ("shared memory segment", SharedMemory),
    ("failed to create shared memory", SharedMemory),
    ("Call to ibv_reg_mr", MemoryRegistration),
    ("Call to ibv_reg_dmabuf_mr", MemoryRegistration),
    ("Call to mlx5dv_reg_dmabuf_mr", MemoryRegistration),
    ("Call to ibv_create_cq", RdmaResources),
    ("Call to ibv_create_qp", RdmaResources),
    ("Call to ibv_modify_qp", RdmaConnect),
    ("Got completion", RdmaTransfer),
    ("Got async", RdmaEvent),
    ("async fatal event", RdmaEvent),
    ("Got non-fatal async event", RdmaEvent),
    ("NET/IB : No device found", NoRdmaDevice),
    ("Failed to open libibverbs.so", NoRdmaDevice),
    ("Could not open libibverbs.so", NoRdmaDevice),
    ("Error: network ", NoNetwork),
    ("Failed to initialize any NET plugin", NoNetwork),
    ("no socket interface found", NoInterface),
    ("no interface found", NoInterface),
    ("No IP interface found", NoInterface),
    ("No usable listening interface found", NoInterface),
    ("Connection closed by remote peer", PeerClosed),
    ("Connection reset by peer", PeerClosed),
    ("socketStartConnect", Connect),
    ("ocketPollConnect", Connect),
    ("Connect to ", Connect),
    ("P2P is disabled between", P2pDisabled),
    ("Could not enable P2P", P2pDisabled),
    ("failed to peer with device", P2pDisabled),
    ("peer access is not supported", P2pDisabled),
    ("Duplicate GPU detected", DuplicateGpu),
    ("Mismatched NCCL version", VersionMismatch),
    ("NCCL version mismatch", VersionMismatch),
    ("Failed to bind NVLink SHARP", Nvls),
    ("out of memory", OutOfMemory),
    ("Failed to CUDA calloc", OutOfMemory),
    ("driver version is insufficient", OldDriver),
    ("Driver version found is", OldDriver),
    ("Cuda failure", Cuda),
    ("HIP failure", Cuda),
    ("NVML failure", Nvml),
    ("nvmlInit", Nvml),
    ("nvmlDeviceGet", Nvml),
    ("Missing \"iommu=pt\"", Iommu),
    ("NUMA auto balancing enabled", NumaBalancing),
];

/// What `strerror` says, which tells one cause from another and names no one.
const CAUSES: &[&str] = &[
    "Cannot allocate memory",
    "No space left on device",
    "Invalid argument",
    "Bad address",
    "Connection timed out",
    "Connection refused",
    "No route to host",
    "Network is unreachable",
    "No such device",
    "Permission denied",
    "Operation not permitted",
];

fn sign_in(message: &str) -> Option<&'static (&'static str, ProblemKind)> {
    SIGNS.iter().find(|(sign, _)| message.contains(sign))
}

pub(super) fn of_warning(message: &str) -> ProblemKind {
    sign_in(message).map_or(Other, |(_, kind)| *kind)
}

/// NCCL prints a few as mere information, and goes on more slowly.
pub(super) fn of_information(message: &str) -> Option<ProblemKind> {
    let (_, kind) = SIGNS.iter().find(|(sign, _)| message.starts_with(sign))?;
    matches!(kind, NoRdmaDevice | P2pDisabled).then_some(*kind)
}

/// Only the words that are known to be NCCL's, since the rest can be a peer, a path or a GID.
pub(super) fn redacted(message: &str) -> String {
    let mut words = Vec::from_iter(sign_in(message).map(|(sign, _)| sign.trim_end()));
    words.push("(redacted)");
    words.extend(CAUSES.iter().find(|cause| message.contains(**cause)));
    words.join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_redacted_warning_keeps_its_kind() {
        for (sign, kind) in SIGNS {
            assert_eq!(of_warning(&redacted(&format!("{sign}node7"))), *kind, "{sign}");
        }
    }
}

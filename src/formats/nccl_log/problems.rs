//! NCCL's warnings, by the words that its source has in each.

use crate::model::ProblemKind::{self, *};

/// The first that a message holds decides.
const SIGNS: &[(&str, ProblemKind)] = &[
    ("Too many open files", OpenFiles),
    ("failed to extend", SharedMemoryFull),
    ("Call to posix_fallocate failed", SharedMemoryFull),
    ("attaching to shared memory segment", SharedMemoryGone),
    ("shared memory segment", SharedMemory),
    ("failed to create shared memory", SharedMemory),
    ("Call to ibv_reg_mr", MemoryRegistration),
    ("Call to ibv_reg_dmabuf_mr", MemoryRegistration),
    ("Call to mlx5dv_reg_dmabuf_mr", MemoryRegistration),
    ("Unable to register memory", MemoryRegistration),
    ("Call to ibv_create_cq", RdmaResources),
    ("Call to ibv_create_qp", RdmaResources),
    ("Call to ibv_modify_qp", RdmaConnect),
    ("Attempted to connect incompatible devices", RdmaConnect),
    ("with error 4,", RdmaProtection),
    ("with status=4 ", RdmaProtection),
    ("IBV_WC_LOC_PROT_ERR", RdmaProtection),
    ("Got completion", RdmaTransfer),
    ("async fatal event", RdmaFailure),
    (": port error", RdmaFailure),
    ("catastrophic error", RdmaFailure),
    ("Got async", RdmaEvent),
    ("Got non-fatal async event", RdmaEvent),
    ("NET/IB : No device found", NoRdmaDevice),
    ("Failed to open libibverbs.so", NoVerbsLibrary),
    ("Could not open libibverbs.so", NoVerbsLibrary),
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
    ("P2P is disabled between NVLINK", NvlinkP2pDisabled),
    ("P2P is disabled between", P2pDisabled),
    ("Could not enable P2P", P2pDisabled),
    ("failed to peer with device", PeerAccess),
    ("peer access is not supported", PeerAccess),
    ("Duplicate GPU detected", DuplicateGpu),
    ("Multiple Ranks are using the same GPU", DuplicateGpu),
    ("Mismatched NCCL version", VersionMismatch),
    ("NCCL version mismatch", VersionMismatch),
    ("Message truncated", Disagreement),
    ("Failed to bind NVLink SHARP", Nvls),
    ("is available but not working on this system", Imex),
    ("out of memory", OutOfMemory),
    ("Failed to CUDA calloc", OutOfMemory),
    ("driver version is insufficient", OldDriver),
    ("Driver version found is", OldDriver),
    ("compiled with an unsupported toolchain", OldDriver),
    ("unsupported display driver / cuda driver combination", DriverMismatch),
    ("Driver/library version mismatch", DriverMismatch),
    ("system not yet initialized", FabricNotReady),
    ("no kernel image is available", NoKernel),
    ("named symbol not found", NoKernel),
    ("invalid device function", NoKernel),
    ("-capable device is detected", NoGpu),
    ("invalid device ordinal", NoGpu),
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
    "not supported",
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
    matches!(kind, NoRdmaDevice | NoVerbsLibrary | P2pDisabled).then_some(*kind)
}

/// Only the words that are known to be NCCL's, since the rest can be a peer, a path or a GID.
pub(super) fn redacted(message: &str) -> String {
    let mut words = Vec::from_iter(sign_in(message).map(|(sign, _)| sign.trim_end()));
    words.push("(redacted)");
    words.extend(CAUSES.iter().find(|cause| message.contains(**cause)));
    words.extend(message.contains("retrying").then_some("retrying"));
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

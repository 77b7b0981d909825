//! What a capture keeps of each listing, and what redaction then replaces.
//!
//! A listing is pasted among prose and prompts, so only what is known to be the tool's is kept.
//! The matches name every kind: a new one must say what is kept of it.

#[cfg(feature = "listings")]
mod host;
#[cfg(feature = "listings")]
mod lspci;
#[cfg(feature = "listings")]
mod rocm;
#[cfg(feature = "listings")]
mod xml;

use super::redact::Redactor;
use super::smi;
use crate::collect::listings::Listing;
use crate::model::ImportKind::{self, *};
use crate::wire::later::Word;
use crate::wire::manifest::StoredListing;

pub(crate) fn cut(listing: &Listing, processes: bool) -> StoredListing {
    let text = &*listing.text;
    let text = match listing.kind {
        Query | Topo | Nvlink | Pmon | P2p => smi::cut(text, processes),
        #[cfg(feature = "listings")]
        Lspci => lspci::cut(text),
        #[cfg(feature = "listings")]
        Hwloc | Nccl => xml::cut(text),
        #[cfg(feature = "listings")]
        Rocm => rocm::cut(text),
        #[cfg(feature = "listings")]
        KernelLog => super::kernel_log::cut(text),
        #[cfg(feature = "listings")]
        ReportFiles => host::cut_files(text),
        #[cfg(feature = "listings")]
        Numactl => host::cut_numactl(text),
        #[cfg(feature = "listings")]
        Ibstat => host::cut_ibstat(text, &mut str::to_owned),
        // Without their parsers, none of these was read.
        #[cfg(not(feature = "listings"))]
        Lspci | Hwloc | Nccl | Rocm | KernelLog | ReportFiles | Numactl | Ibstat => String::new(),
    };
    StoredListing { kind: listing.kind.into(), text }
}

/// `listing` has been cut. `None` for a kind that this release does not know.
pub(super) fn redact(listing: StoredListing, redactor: &mut Redactor) -> Option<StoredListing> {
    let Word::Known(kind) = listing.kind else { return None };
    let text = &listing.text;
    let text = match kind {
        Query | Topo | Nvlink | Pmon | P2p => smi::redact(text, redactor),
        #[cfg(feature = "listings")]
        Lspci => lspci::redact(text),
        #[cfg(feature = "listings")]
        Hwloc | Nccl => xml::redact(text, redactor),
        #[cfg(feature = "listings")]
        Rocm => rocm::redact(text, redactor),
        #[cfg(feature = "listings")]
        KernelLog => redactor.tokens(text),
        #[cfg(feature = "listings")]
        ReportFiles => host::redact_files(text, redactor),
        #[cfg(feature = "listings")]
        Numactl => text.clone(),
        #[cfg(feature = "listings")]
        Ibstat => host::cut_ibstat(text, &mut |name| redactor.rdma_device(name)),
        #[cfg(not(feature = "listings"))]
        Lspci | Hwloc | Nccl | Rocm | KernelLog | ReportFiles | Numactl | Ibstat => return None,
    };
    Some(StoredListing { text, ..listing })
}

/// Whether it takes root to make such a listing.
pub(super) fn is_privileged(listing: &StoredListing) -> bool {
    let kind: ImportKind = match listing.kind {
        Word::Known(kind) => kind,
        _ => return true,
    };
    match kind {
        KernelLog => true,
        // To anyone else, lspci shows neither capabilities nor more than 64 bytes.
        Lspci => listing.text.contains("Capabilities: [") || listing.text.contains("\n40: "),
        Query | Topo | Nvlink | Pmon | P2p | Hwloc | Nccl | Rocm | ReportFiles | Numactl
        | Ibstat => false,
    }
}

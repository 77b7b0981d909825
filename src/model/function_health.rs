//! A PCI function's config space and error counters.

use super::Reading;

/// The condition of one PCI function. `None` is unknown. [`Health::function`](crate::Health::function)
/// gives it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FunctionHealth {
    pub(crate) config: Reading<ConfigSpace>,
    pub(crate) aer: AerTotals,
    pub(crate) busy_percent: Option<u8>,
    /// Whether the IOMMU translates its addresses, rather than passing them through.
    pub(crate) is_translated: Option<bool>,
}

impl Default for FunctionHealth {
    fn default() -> Self {
        Self {
            config: Err(super::Unknown::NotCollected),
            aer: AerTotals::default(),
            busy_percent: None,
            is_translated: None,
        }
    }
}

impl FunctionHealth {
    /// False where its config space reads as all ones, as that of a lost device does.
    pub fn responds(&self) -> Option<bool> {
        Some(self.config.ok()?.responds)
    }

    /// The PCIe errors since boot that the hardware corrected, as AER counts them.
    pub fn correctable_errors(&self) -> Option<u64> {
        self.aer.correctable
    }

    /// Those that cost a transaction, and left the link working.
    pub fn non_fatal_errors(&self) -> Option<u64> {
        self.aer.non_fatal
    }

    /// Those that left the link unreliable.
    pub fn fatal_errors(&self) -> Option<u64> {
        self.aer.fatal
    }

    /// Its ACS bits. It is `None` too for a function that has no ACS. Reading them needs root.
    pub fn acs(&self) -> Option<Acs> {
        self.config.ok()?.acs_control
    }

    /// Whether it sends any peer traffic up to the root complex. One without ACS does not.
    pub fn redirects_peer_traffic(&self) -> Option<bool> {
        self.config.ok()?.acs_redirects.map(Redirects::any)
    }

    /// For a GPU, whether the IOMMU translates its addresses, rather than passing them through.
    pub fn is_translated(&self) -> Option<bool> {
        self.is_translated
    }
}

/// PCIe errors since boot.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct AerTotals {
    pub correctable: Option<u64>,
    pub non_fatal: Option<u64>,
    pub fatal: Option<u64>,
}

/// What config space says of a function.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct ConfigSpace {
    /// False where the header reads as all ones.
    pub responds: bool,
    /// Whether it was seen to have the ACS capability. One without it redirects nothing.
    pub has_acs: bool,
    /// Unknown after a short read.
    pub acs_redirects: Option<Redirects>,
    /// `None` unless the whole register was seen.
    pub acs_control: Option<Acs>,
}

impl ConfigSpace {
    /// Whether it lets through the requests that a device has translated itself, with ATS.
    pub fn acs_passes_translated(self) -> bool {
        self.acs_control.is_some_and(|control| control.direct_translated)
    }
}

/// The bits of a port's ACS Control register, which `lspci` prints as `ACSCtl`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Acs {
    /// `SrcValid`: it checks that a request comes from a bus below it.
    pub source_validation: bool,
    /// `TransBlk`: it blocks the requests that a device has translated itself.
    pub translation_blocking: bool,
    /// `ReqRedir`: it sends peers' requests up to the root complex.
    pub request_redirect: bool,
    /// `CmpltRedir`: it does the same with their completions.
    pub completion_redirect: bool,
    /// `UpstreamFwd`: it passes on what a port below has redirected.
    pub upstream_forwarding: bool,
    /// `EgressCtrl`: a vector says which peers may be reached.
    pub egress_control: bool,
    /// `DirectTrans`: translated requests go straight to the peer, despite any redirect.
    pub direct_translated: bool,
}

impl Acs {
    /// The bits are the kernel's `PCI_ACS_SV` to `PCI_ACS_DT`, in `pci_regs.h`.
    pub(crate) fn from_register(control: u16) -> Self {
        let bit = |number: u16| control & (1 << number) != 0;
        Self {
            source_validation: bit(0),
            translation_blocking: bit(1),
            request_redirect: bit(2),
            completion_redirect: bit(3),
            upstream_forwarding: bit(4),
            egress_control: bit(5),
            direct_translated: bit(6),
        }
    }
}

/// The peer traffic that ACS sends up to the root complex.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Redirects {
    /// `ReqRedir`.
    pub requests: bool,
    /// `CmpltRedir`.
    pub completions: bool,
}

impl Redirects {
    /// Whether it redirects either.
    pub fn any(self) -> bool {
        self.requests || self.completions
    }
}

impl std::fmt::Display for Redirects {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match (self.requests, self.completions) {
            (true, true) => "requests and completions",
            (true, false) => "requests alone",
            (false, true) => "completions alone",
            (false, false) => "nothing",
        })
    }
}

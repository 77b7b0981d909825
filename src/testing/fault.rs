//! What can be wrong with a made-up machine.

use crate::analysis::check::CheckId;

/// A planted fault. GPUs and NICs count from 0 in address order, as on the sound machine.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs)] // the fields, which the line above explains
pub enum Fault {
    /// The GPU has fallen off the bus. It is still listed, and its registers read as all ones.
    LostGpu { gpu: usize },
    /// The GPU was not found at boot, and its slot is empty.
    MissingGpu { gpu: usize },
    /// No driver is bound to the GPU.
    UnboundGpu { gpu: usize },
    /// The GPU's slot has trained to half of its lanes.
    NarrowLink { gpu: usize },
    /// The GPU has counted a fatal PCIe error.
    PcieError { gpu: usize },
    /// One of the GPU's xGMI links or NVLinks is down. It needs a [`Fabric`](super::Fabric).
    DeadFabricLink { gpu: usize },
    /// The NIC's port is down. An Ethernet port then looks like one that never had a cable, so
    /// that fails a check only with [`expectations`](super::Server::expectations).
    DeadPort { nic: usize },
}

impl Fault {
    /// The checks of which one finds it, given the server's
    /// [`expectations`](super::Server::expectations). A second fault can hide it.
    ///
    /// ```
    /// use gputopo::{check::CheckId, testing::Fault};
    ///
    /// assert_eq!(Fault::NarrowLink { gpu: 0 }.found_by(), [CheckId::LinkWidth]);
    /// ```
    pub fn found_by(self) -> &'static [CheckId] {
        match self {
            Self::LostGpu { .. } => &[CheckId::Unresponsive],
            Self::MissingGpu { .. } => &[CheckId::GpuCount],
            Self::UnboundGpu { .. } => &[CheckId::NoDriver],
            Self::NarrowLink { .. } => &[CheckId::LinkWidth],
            Self::PcieError { .. } => &[CheckId::AerErrors],
            Self::DeadFabricLink { .. } => &[CheckId::XgmiLink, CheckId::NvlinkDown],
            Self::DeadPort { .. } => &[CheckId::NicDown, CheckId::PortCount],
        }
    }

    pub(super) fn fits(self, gpus: usize, nics: usize, has_fabric: bool) -> bool {
        match self {
            Self::LostGpu { gpu }
            | Self::MissingGpu { gpu }
            | Self::UnboundGpu { gpu }
            | Self::NarrowLink { gpu }
            | Self::PcieError { gpu } => gpu < gpus,
            Self::DeadFabricLink { gpu } => gpu < gpus && has_fabric,
            Self::DeadPort { nic } => nic < nics,
        }
    }
}

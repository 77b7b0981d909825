//! Reading less of a machine, without getting a wrong answer for it.

use std::cmp::Ordering;

use super::{Error, Topology};

/// How much of a machine to read, for [`Machine::topology_with`](crate::Machine::topology_with).
/// [`Machine::topology`](crate::Machine::topology) reads all of it, and then none of this matters.
///
/// Less is faster: most of a server's PCI functions are parts of its CPUs. A fact that is left out
/// is unknown, as [`NotCollected`](crate::Unknown::NotCollected). A function whose answer would
/// suffer refuses the topology: with an [`Incomplete`](crate::ErrorKind::Incomplete) error if it can
/// return one, and otherwise with a panic.
///
/// One level is greater than another if it reads all that the other does. Neither of
/// [`Ranks`](Self::Ranks) and [`Links`](Self::Links) is, nor of [`Cores`](Self::Cores) and
/// [`Identity`](Self::Identity).
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Detail {
    /// The GPUs and NICs, and the distance and fabric between them.
    Distances,
    /// The distances, the NICs' ports and slots, and packages, cores and L3 domains. It is enough
    /// to plan a job, unless the best-connected of its GPUs must be chosen.
    Ranks,
    /// The distances, the state of every PCIe link above a GPU or NIC, and the NICs' ports and
    /// interfaces. It is enough to list, check and compare machines, and to predict NCCL's routes.
    Links,
    /// Both of those. It is enough for any plan.
    Cores,
    /// The links, the machine's maker and model, and each part's position and serial number, so
    /// that lists, findings and differences name them.
    Identity,
    /// Also the kinds of core, GPUs' firmware, and all facts of every PCI function.
    Full,
}

impl Detail {
    /// Whether it reads all that `other` does.
    pub(crate) fn includes(self, other: Self) -> bool {
        match self {
            Self::Distances | Self::Ranks | Self::Links => {
                other == self || other == Self::Distances
            }
            Self::Cores => !matches!(other, Self::Identity | Self::Full),
            Self::Identity => other == self || Self::Links.includes(other),
            Self::Full => true,
        }
    }
}

impl PartialOrd for Detail {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        match (self.includes(*other), other.includes(*self)) {
            (true, true) => Some(Ordering::Equal),
            (true, false) => Some(Ordering::Greater),
            (false, true) => Some(Ordering::Less),
            (false, false) => None,
        }
    }
}

impl Topology {
    pub(crate) fn require(&self, detail: Detail) -> Result<(), Error> {
        match self.records.host.reduced_detail {
            Some(read) if !read.includes(detail) => Err(Error::incomplete(format!(
                "this needs Detail::{detail:?}, and the topology was read with Detail::{read:?}; \
                 read it with Machine::topology"
            ))),
            _ => Ok(()),
        }
    }

    /// [`require`](Self::require), where no error can be returned. The caller chose the detail, so
    /// no input can cause the panic.
    #[track_caller]
    pub(crate) fn assert_detail(&self, detail: Detail) {
        if let Err(error) = self.require(detail) {
            panic!("{error}");
        }
    }
}

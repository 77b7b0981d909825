//! Reading less of a machine, without getting a wrong answer for it.

use super::{Error, Topology};

/// How much of a machine to read, for [`Machine::topology_with`](crate::Machine::topology_with).
/// [`Machine::topology`](crate::Machine::topology) reads all of it, and then none of this matters.
///
/// Less is faster: most of a server's PCI functions are parts of its CPUs. A fact that is left out
/// is unknown, as [`NotCollected`](crate::Unknown::NotCollected). A function whose answer would
/// suffer refuses the topology: with an [`Incomplete`](crate::ErrorKind::Incomplete) error if it can
/// return one, and otherwise with a panic.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Detail {
    /// The GPUs and NICs, and the distance and fabric between them.
    Distances,
    /// Also the state of the PCIe links above them, and their ports and interfaces. It is enough
    /// to list, check and compare machines, and to predict NCCL's routes.
    Links,
    /// Also packages, cores and L3 domains. It is enough to plan a job.
    Cores,
    /// Also the kinds of core, and all facts of every PCI function.
    Full,
}

impl Topology {
    pub(crate) fn require(&self, detail: Detail) -> Result<(), Error> {
        match self.records.host.reduced_detail {
            Some(read) if read < detail => Err(Error::incomplete(format!(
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

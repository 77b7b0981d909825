//! The ends of a route.

use crate::model::{Device, Error, Function, Gpu, Nic, NumaId, NumaNode, PciAddress, Topology};

/// Either end of a [`Route`](crate::Route). Every handle converts into one, as does a NUMA node.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Endpoint<'t> {
    /// A GPU, a NIC or any other PCI function.
    Device(Device<'t>),
    /// A NUMA node's memory.
    Numa(NumaId),
}

impl<'t> Endpoint<'t> {
    /// The device that it is, if it is one.
    pub fn as_device(self) -> Option<Device<'t>> {
        match self {
            Self::Device(device) => Some(device),
            Self::Numa(_) => None,
        }
    }

    /// Its name for display: a device's label, or `NUMA0`.
    pub fn label(self) -> String {
        match self {
            Self::Device(device) => device.label(),
            Self::Numa(node) => format!("NUMA{node}"),
        }
    }

    /// A device's address.
    pub fn address(self) -> Option<PciAddress> {
        self.as_device()?.address()
    }

    /// The NUMA node that it is, or is attached to.
    pub fn numa_node(self) -> Option<NumaId> {
        match self {
            Self::Device(device) => device.numa_node(),
            Self::Numa(node) => Some(node),
        }
    }
}

impl Topology {
    /// What [`find`](Self::find) finds, or else the NUMA node called `numa0` or `node0`, in either case.
    ///
    /// # Errors
    /// As for `find`; and [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for a node that the
    /// machine is not known to have.
    pub fn find_endpoint(&self, name: &str) -> Result<Endpoint<'_>, Error> {
        let lower = name.to_ascii_lowercase();
        let number = lower.strip_prefix("numa").or(lower.strip_prefix("node"));
        match (self.find(name), number.and_then(|number| number.parse().ok())) {
            (Ok(device), _) => Ok(device.into()),
            (Err(_), Some(node)) if self.has_numa_node(node) => Ok(Endpoint::Numa(node)),
            (Err(_), Some(node)) => Err(Error::invalid(format!("no NUMA node {node} is in view"))),
            (Err(error), None) => Err(error),
        }
    }

    /// Saved output can place a device on a node, and list no nodes.
    pub(super) fn has_numa_node(&self, node: NumaId) -> bool {
        self.numa_node(node).is_some()
            || self.devices().any(|device| device.numa_node() == Some(node))
            || self.gpus().any(|gpu| gpu.memory_node() == Some(node))
    }
}

impl<'t> From<Device<'t>> for Endpoint<'t> {
    fn from(device: Device<'t>) -> Self {
        Self::Device(device)
    }
}

impl<'t> From<Gpu<'t>> for Endpoint<'t> {
    fn from(gpu: Gpu<'t>) -> Self {
        Self::Device(gpu.into())
    }
}

impl<'t> From<Nic<'t>> for Endpoint<'t> {
    fn from(nic: Nic<'t>) -> Self {
        Self::Device(nic.into())
    }
}

impl<'t> From<Function<'t>> for Endpoint<'t> {
    fn from(function: Function<'t>) -> Self {
        Self::Device(function.into())
    }
}

impl From<NumaId> for Endpoint<'_> {
    fn from(node: NumaId) -> Self {
        Self::Numa(node)
    }
}

impl From<&NumaNode> for Endpoint<'_> {
    fn from(node: &NumaNode) -> Self {
        Self::Numa(node.id())
    }
}

//! The NICs that carry cluster traffic. Plain Ethernet is a [`Function`] only.

use super::{
    Basis, Bytes, Function, GidEntry, GidIndex, GidKind, Guid, Lid, MegabitsPerSecond, NicRecord,
    NumaId, PciAddress, Text, Topology,
};

keywords! {
    /// How programs reach a NIC.
    pub NicKind {
        /// Through verbs: InfiniBand, RoCE, iWARP and EFA.
        Rdma = "rdma",
        /// HPE Slingshot.
        Slingshot = "slingshot",
        /// In a way that only a later release knows, in a dump that it wrote.
        Unknown = "unknown",
    }
}

keywords! {
    /// What a NIC is for.
    pub NicPurpose {
        /// Nothing says that jobs cannot use it.
        Jobs = "jobs",
        /// A sub-device of a multi-plane adapter, which carries only subnet management.
        SubnetManagement = "subnet-management",
        /// A port that leads only to an HGX board's own NVSwitches.
        SwitchManagement = "switch-management",
        /// The parent of the virtual functions that this process was given in its place.
        SriovParent = "sriov-parent",
    }
}

keywords! {
    /// The kind of network that a port is on. No two kinds can talk to each other.
    pub LinkLayer {
        /// InfiniBand, and Omni-Path.
        Infiniband = "infiniband",
        /// RoCE and iWARP.
        Ethernet = "ethernet",
        /// Amazon's Elastic Fabric Adapter.
        Efa = "efa",
        /// HPE Slingshot.
        Slingshot = "slingshot",
    }
}

impl LinkLayer {
    /// Its name in prose, which is also how the kernel spells those that it knows.
    pub fn name(self) -> &'static str {
        match self {
            Self::Infiniband => "InfiniBand",
            Self::Ethernet => "Ethernet",
            Self::Efa => "EFA",
            Self::Slingshot => "Slingshot",
        }
    }

    /// `None` for the kernel's `Unknown`, too.
    pub(crate) fn from_name(name: &str) -> Option<Self> {
        name.to_ascii_lowercase().parse().ok()
    }
}

keywords! {
    /// The logical state of an RDMA port.
    pub PortState {
        /// No link.
        Down = "down",
        /// Linked, and waiting for the subnet manager.
        Init = "init",
        /// Configured, and not yet passing data.
        Armed = "armed",
        /// Passing data.
        Active = "active",
    }
}

/// One port of an RDMA device.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Port {
    pub(crate) number: u32,
    pub(crate) state: Option<PortState>,
    pub(crate) physical_state: Option<Text>,
    pub(crate) mbit_s: Option<MegabitsPerSecond>,
    pub(crate) link_layer: Option<LinkLayer>,
    pub(crate) gids: Option<Vec<GidEntry>>,
    pub(crate) guid: Option<Guid>,
    pub(crate) lid: Option<Lid>,
    pub(crate) mtu: Option<Bytes>,
}

impl Port {
    /// One of which nothing else is known.
    pub(crate) fn new(number: u32) -> Self {
        Self {
            number,
            state: None,
            physical_state: None,
            mbit_s: None,
            link_layer: None,
            gids: None,
            guid: None,
            lid: None,
            mtu: None,
        }
    }

    /// Sets its table, and the GUID that entry 0 ends in unless that is an IP or a MAC address.
    pub(crate) fn set_gids(&mut self, gids: Vec<GidEntry>) {
        let is_infiniband = self.link_layer == Some(LinkLayer::Infiniband) || self.lid.is_some();
        if let Some(first) = gids.first().filter(|entry| entry.index == GidIndex(0))
            && (is_infiniband || first.gid.kind() == GidKind::LinkLocal)
        {
            self.guid = first.gid.guid().known();
        }
        self.gids = Some(gids);
    }

    /// Its number, from 1.
    pub fn number(&self) -> u32 {
        self.number
    }

    /// Its logical state.
    pub fn state(&self) -> Option<PortState> {
        self.state
    }

    /// Its rate.
    pub fn rate(&self) -> Option<MegabitsPerSecond> {
        self.mbit_s
    }

    /// What its driver states: InfiniBand or Ethernet. [`Nic::link_layer`] knows the other kinds too.
    pub fn link_layer(&self) -> Option<LinkLayer> {
        self.link_layer
    }

    /// The state of its physical link, in the kernel's words, such as `LinkUp` or `Polling`.
    pub fn physical_state(&self) -> Option<&str> {
        self.physical_state.as_deref()
    }

    /// The GIDs that are in use, by index. Except on Ethernet, only entries 0 and 1 are read.
    /// [`nccl::gid`](crate::nccl::gid) picks among them.
    ///
    /// The machine's files give these, the GUID, the LID and the MTU only with
    /// [`Detail::Full`](crate::Detail::Full).
    pub fn gids(&self) -> Option<&[GidEntry]> {
        self.gids.as_deref()
    }

    /// Its GUID.
    pub fn guid(&self) -> Option<Guid> {
        self.guid
    }

    /// Its base LID. Only an InfiniBand port that the subnet manager has set up has one.
    pub fn lid(&self) -> Option<Lid> {
        self.lid
    }

    /// The most data in one RDMA packet: 256 to 4,096 bytes. For RoCE it is worked out from the
    /// interface's MTU, as the kernel does. No file states it for InfiniBand.
    pub fn mtu(&self) -> Option<Bytes> {
        self.mtu
    }

    /// Whether it is active, or its state is unknown.
    pub fn may_be_up(&self) -> bool {
        self.state.is_none_or(|state| state == PortState::Active)
    }
}

/// An RDMA device or a Slingshot NIC of a [`Topology`].
#[derive(Clone, Copy)]
pub struct Nic<'t> {
    pub(super) topology: &'t Topology,
    pub(super) record: &'t NicRecord,
}

impl<'t> Nic<'t> {
    /// The kernel's name for it, such as `mlx5_0`. Names can move between boots.
    pub fn label(self) -> &'t str {
        &self.record.label
    }

    /// Its address. A software device has none.
    pub fn address(self) -> Option<PciAddress> {
        self.record.address
    }

    /// How programs reach it.
    pub fn kind(self) -> NicKind {
        self.record.kind
    }

    /// How it is known to be a NIC. An [inferred](Basis::Inferred) one is an adapter that is capable
    /// of RDMA, in an input that names no RDMA device; its label is its address.
    pub fn basis(self) -> Basis {
        self.record.basis
    }

    /// How `field` is known.
    ///
    /// # Errors
    /// The reason that its accessor returns `None`.
    pub fn basis_of(self, field: super::Field) -> Result<Basis, super::Unknown> {
        self.record.basis(field)
    }

    /// The maker's name for its board, such as `MT_0000000838`. It needs
    /// [`Detail::Links`](crate::Detail::Links).
    pub fn board_id(self) -> Option<&'t str> {
        self.record.board_id.text()
    }

    /// The version of its firmware. It needs [`Detail::Links`](crate::Detail::Links).
    pub fn firmware(self) -> Option<&'t str> {
        self.record.firmware.text()
    }

    /// Its network interfaces, such as `ib0`. They need [`Detail::Links`](crate::Detail::Links).
    pub fn interfaces(self) -> impl Iterator<Item = &'t str> {
        self.topology.assert_detail(super::Detail::Links);
        let own = self.function().map(|function| &function.record.names);
        let names = own.filter(|names| !names.is_empty()).unwrap_or(&self.record.stated_interfaces);
        names.iter().map(|name| &**name)
    }

    /// What it is for.
    pub fn purpose(self) -> NicPurpose {
        self.record.purpose
    }

    /// The NUMA node that it is attached to.
    pub fn numa_node(self) -> Option<NumaId> {
        self.record.numa_node.value()
    }

    /// The online CPUs of its NUMA node.
    pub fn cpus(self) -> Option<&'t super::CpuSet> {
        super::Device::from(self).cpus()
    }

    /// Its RDMA ports.
    pub fn ports(self) -> Option<&'t [Port]> {
        self.record.ports.slice()
    }

    /// Its file under `/dev/infiniband`.
    pub fn device_node(self) -> Option<&'t str> {
        self.record.device_node.text()
    }

    /// Its PCI function.
    pub fn function(self) -> Option<Function<'t>> {
        self.topology.function(self.record.address?)
    }
}

impl PartialEq for Nic<'_> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.record, other.record)
    }
}

impl Eq for Nic<'_> {}

impl std::hash::Hash for Nic<'_> {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        std::ptr::hash(self.record, state);
    }
}

impl std::fmt::Debug for Nic<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.record.fmt(f)
    }
}

//! The addresses of an RDMA port.

use core::net::{IpAddr, Ipv6Addr};
use std::fmt;
use std::str::FromStr;

use super::{ParseError, Text, hex};

number! {
    /// A place in a port's table of GIDs, as `NCCL_IB_GID_INDEX` names it.
    pub GidIndex(u16)
}
number! {
    /// The address that the subnet manager has given an InfiniBand port.
    pub Lid(u32)
}

impl Lid {
    /// Reads `12` or `0xc`. A port without one shows 0, or the permissive LID.
    pub(crate) fn assigned(text: &str) -> Result<Option<Self>, ParseError> {
        const PERMISSIVE: u32 = 0xffff;
        let number = text.strip_prefix("0x").map_or_else(|| text.parse().ok(), hex::<u32>);
        match number.ok_or_else(|| ParseError::expected("a LID", text))? {
            0 | PERMISSIVE => Ok(None),
            number => Ok(Some(Self(number))),
        }
    }
}

/// A port's globally unique id. It prints as `ibstat` prints it: `0x0c42a10300160c50`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Guid(pub(crate) u64);

impl Guid {
    /// The raw value.
    pub const fn get(self) -> u64 {
        self.0
    }

    /// 0 means that there is none.
    pub(crate) fn known(self) -> Option<Self> {
        (self.0 != 0).then_some(self)
    }
}

impl fmt::Display for Guid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{:#018x}", self.0))
    }
}

impl FromStr for Guid {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let digits = text.strip_prefix("0x").filter(|digits| digits.len() == 16);
        digits.and_then(hex).map(Self).ok_or_else(|| ParseError::expected("a GUID", text))
    }
}

serde_as_text!(Guid);

/// A port's address in a network of any size. It prints as the kernel's files have it.
///
/// ```
/// use gputopo::nic::{Gid, GidKind};
///
/// let gid: Gid = "0000:0000:0000:0000:0000:ffff:c000:0207".parse()?;
/// assert_eq!(gid.kind(), GidKind::Ipv4);
/// assert_eq!(gid.address().to_string(), "192.0.2.7");
/// # Ok::<(), gputopo::ParseError>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Gid(pub(crate) Ipv6Addr);

keywords! {
    /// What a [`Gid`] is made from.
    pub GidKind {
        /// The default prefix, `fe80::`, and a GUID or a MAC address. No router passes it on.
        LinkLocal = "link-local",
        /// An IPv4 address.
        Ipv4 = "ipv4",
        /// An IPv6 address, or an InfiniBand subnet's own prefix and a GUID.
        Global = "global",
    }
}

impl Gid {
    const DEFAULT_PREFIX: u64 = 0xfe80 << 48;

    pub(crate) fn from_parts(prefix: u64, guid: Guid) -> Self {
        Self(Ipv6Addr::from_bits(u128::from(prefix) << 64 | u128::from(guid.0)))
    }

    /// Its bytes, as `ibv_gid` holds them.
    pub fn octets(self) -> [u8; 16] {
        self.0.octets()
    }

    /// The IP address that it stands for under RoCE.
    pub fn address(self) -> IpAddr {
        self.0.to_canonical()
    }

    /// What it is made from.
    pub fn kind(self) -> GidKind {
        if self.prefix() == Self::DEFAULT_PREFIX {
            GidKind::LinkLocal
        } else if self.address().is_ipv4() {
            GidKind::Ipv4
        } else {
            GidKind::Global
        }
    }

    pub(crate) fn prefix(self) -> u64 {
        (self.0.to_bits() >> 64) as u64
    }

    pub(crate) fn guid(self) -> Guid {
        Guid(self.0.to_bits() as u64)
    }

    /// A free entry is all zeros, but on InfiniBand it may have the subnet's default prefix.
    pub(crate) fn is_in_use(self) -> bool {
        self.guid().0 != 0 || !matches!(self.prefix(), 0 | Self::DEFAULT_PREFIX)
    }

    /// Whether an InfiniBand router can reach it: its prefix then holds a floating LID.
    pub(crate) fn has_flid(self) -> bool {
        self.0.segments()[2] != 0
    }

    /// iWARP has a MAC address and then zeros, where RoCE has an IP address.
    pub(crate) fn is_iwarp(self) -> bool {
        self.0.segments()[3..] == [0; 5]
    }
}

impl fmt::Display for Gid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0.segments().map(|group| format!("{group:04x}")).join(":"))
    }
}

impl FromStr for Gid {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        text.parse().map(Self).map_err(|_| ParseError::expected("a GID", text))
    }
}

serde_as_text!(Gid);

keywords! {
    /// How RDMA is carried over Ethernet.
    pub RoceVersion {
        /// In bare Ethernet frames, within one network.
        V1 = "v1",
        /// In UDP, which can be routed.
        V2 = "v2",
    }
}

/// One entry of a port's table of GIDs.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct GidEntry {
    pub(crate) index: GidIndex,
    pub(crate) gid: Gid,
    pub(crate) roce_version: Option<RoceVersion>,
    pub(crate) interface: Option<Text>,
}

impl GidEntry {
    pub(crate) fn new(index: GidIndex, gid: Gid) -> Self {
        Self { index, gid, roce_version: None, interface: None }
    }

    /// Its place in the table. Places can be skipped, and differ from port to port.
    pub fn index(&self) -> GidIndex {
        self.index
    }

    /// The GID.
    pub fn gid(&self) -> Gid {
        self.gid
    }

    /// Its version of RoCE. InfiniBand and iWARP have none.
    pub fn roce_version(&self) -> Option<RoceVersion> {
        self.roce_version
    }

    /// The network interface that owns the address, which can be a VLAN, a bond or a macvlan.
    pub fn interface(&self) -> Option<&str> {
        self.interface.as_deref()
    }
}

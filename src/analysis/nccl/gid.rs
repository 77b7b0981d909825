//! The GID that NCCL sends from, as `ncclIbGetGidIndex` in its verbs transport picks it.

use core::net::IpAddr;

use super::variables::integer;
use crate::model::{Error, GidEntry, GidKind, LinkLayer, Port, RoceVersion, View};

/// The entry of `port`'s table that NCCL will use, under the `NCCL_IB_*` variables of `view`.
///
/// By default that is the first routable IPv4 entry of RoCE v2. On InfiniBand it is entry 0, unless
/// routers have given the port an address. It needs [`Detail::Full`](crate::Detail::Full).
///
/// ```
/// let machine = gputopo::Machine::example("mi250")?;
/// let (topology, view) = (machine.topology()?, machine.view()?);
/// for nic in topology.nics() {
///     for port in nic.ports().unwrap_or_default() {
///         match gputopo::nccl::gid(port, &view) {
///             Ok(entry) => println!("{}: index {}, {}", nic.label(), entry.index(), entry.gid()),
///             Err(why) => println!("{}: {why}", nic.label()),
///         }
///     }
/// }
/// # Ok::<(), gputopo::Error>(())
/// ```
///
/// # Errors
/// - [`Incomplete`](crate::ErrorKind::Incomplete): the input does not show what the choice rests on.
/// - [`InvalidArgument`](crate::ErrorKind::InvalidArgument): NCCL will take an entry that is free.
pub fn gid<'p>(port: &'p Port, view: &View) -> Result<&'p GidEntry, Error> {
    let table = port.gids().ok_or_else(|| Error::incomplete("the port's GIDs are not in view"))?;
    let index = match port.link_layer() {
        Some(LinkLayer::Infiniband) => on_infiniband(table, view)?,
        Some(LinkLayer::Ethernet) => on_ethernet(table, view)?,
        _ => return Err(Error::incomplete("the port is not known to be InfiniBand or Ethernet")),
    };
    at(table, index).ok_or_else(|| {
        Error::invalid(format!("NCCL will take GID index {index}, where the port has no GID"))
    })
}

fn at(table: &[GidEntry], index: i64) -> Option<&GidEntry> {
    table.iter().find(|entry| i64::from(entry.index().get()) == index)
}

fn number(view: &View, name: &str) -> Option<i64> {
    integer(view.variable(name)?)
}

fn on_infiniband(table: &[GidEntry], view: &View) -> Result<i64, Error> {
    let routable = number(view, "NCCL_IB_ROUTABLE_FLID_GID_INDEX").unwrap_or(1);
    match at(table, routable) {
        Some(entry) if entry.gid().has_flid() => Ok(routable),
        None if routable > 1 => {
            Err(Error::incomplete(format!("GID index {routable} is not read on InfiniBand")))
        }
        _ => Ok(0),
    }
}

fn on_ethernet(table: &[GidEntry], view: &View) -> Result<i64, Error> {
    if let Some(index @ 0..) = number(view, "NCCL_IB_GID_INDEX") {
        return Ok(index);
    }
    let wants_ipv4 = view.variable("NCCL_IB_ADDR_FAMILY") != Some("AF_INET6");
    let wanted_version = number(view, "NCCL_IB_ROCE_VERSION_NUM").unwrap_or(2);
    let range = Range::of(view, wants_ipv4)?;
    let is_of_family = |entry: &GidEntry| (entry.gid().kind() == GidKind::Ipv4) == wants_ipv4;

    let mut chosen = at(table, 0);
    for candidate in table.iter().filter(|entry| entry.index().get() > 0) {
        if !is_of_family(candidate) || range.is_some_and(|range| !range.holds(candidate)) {
            continue;
        }
        // A free entry counts as IPv6.
        if !chosen.map_or(!wants_ipv4, is_of_family) {
            chosen = Some(candidate);
            continue;
        }
        if !is_routable(candidate) || version(candidate)? != wanted_version {
            continue;
        }
        match chosen {
            Some(entry) if is_routable(entry) && version(entry)? == wanted_version => {}
            _ => chosen = Some(candidate),
        }
    }
    Ok(chosen.map_or(0, |entry| entry.index().get().into()))
}

fn is_routable(entry: &GidEntry) -> bool {
    entry.gid().kind() != GidKind::LinkLocal
}

fn version(entry: &GidEntry) -> Result<i64, Error> {
    match entry.roce_version() {
        Some(RoceVersion::V1) => Ok(1),
        Some(RoceVersion::V2) => Ok(2),
        None => Err(Error::incomplete(format!(
            "the RoCE version of GID index {} is not in view",
            entry.index()
        ))),
    }
}

/// The network that `NCCL_IB_ADDR_RANGE` names.
#[derive(Clone, Copy)]
struct Range {
    bits: u128,
    /// How many of the last bits may differ.
    host_bits: u32,
}

impl Range {
    /// NCCL ignores a range that it cannot parse, or that is of the other family.
    fn of(view: &View, is_ipv4: bool) -> Result<Option<Self>, Error> {
        match view.variable("NCCL_IB_ADDR_RANGE") {
            Some("redacted") => Err(Error::incomplete("NCCL_IB_ADDR_RANGE was redacted")),
            text => Ok(text.and_then(|text| Self::parse(text, is_ipv4))),
        }
    }

    fn parse(text: &str, is_ipv4: bool) -> Option<Self> {
        let (address, length) = text.split_once('/')?;
        let (address, width) = match address.parse().ok()? {
            IpAddr::V4(address) if is_ipv4 => (address.to_ipv6_mapped(), 32u32),
            IpAddr::V6(address) if !is_ipv4 => (address, 128),
            _ => return None,
        };
        // `strtol` stops at the first stray character.
        let digits = length.trim_start().split(|c: char| !c.is_ascii_digit()).next()?;
        Some(Self { bits: address.to_bits(), host_bits: width.checked_sub(digits.parse().ok()?)? })
    }

    fn holds(self, entry: &GidEntry) -> bool {
        let difference = self.bits ^ u128::from_be_bytes(entry.gid().octets());
        difference.checked_shr(self.host_bits).unwrap_or(0) == 0
    }
}

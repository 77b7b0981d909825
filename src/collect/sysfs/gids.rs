//! An RDMA port's GIDs, GUID, LID and MTU.

use crate::model::{Bytes, Gid, GidEntry, GidIndex, GidKind, Lid, LinkLayer, Port, Unknown};
use crate::parse::{self, infiniband};
use crate::source::{Dir, Reader};

/// Outside Ethernet, entry 0 is the port's own, and entry 1 is the one for routers.
const LAST_INFINIBAND_INDEX: GidIndex = GidIndex(1);

pub(super) fn read(reader: &Reader<'_>, dir: &Dir<'_>, port: &mut Port) {
    // The reads of a free entry's attributes fail, and copying tools leave such files empty.
    let dir = dir.expecting(&[Unknown::Unreadable, Unknown::Malformed]);
    if port.link_layer == Some(LinkLayer::Infiniband) {
        port.lid = dir.parse("lid", Lid::assigned).ok().flatten();
    }
    let Some(gids) = table(&dir, port.link_layer == Some(LinkLayer::Ethernet)) else { return };
    port.mtu = gids.first().and_then(|first| roce_mtu(reader, first));
    port.set_gids(gids);
}

/// `None` unless every entry could be read, since the one that was not may be the one to use.
fn table(port: &Dir<'_>, is_ethernet: bool) -> Option<Vec<GidEntry>> {
    let folder = port.dir("gids");
    let is_wanted = |index: &GidIndex| is_ethernet || *index <= LAST_INFINIBAND_INDEX;
    let listed = folder.entries(|name| name.parse().ok().filter(is_wanted)).ok()?;
    if listed.is_empty() {
        return None;
    }
    let mut entries = Vec::new();
    for (index, _) in listed {
        let gid: Gid = folder.value(&index.to_string()).ok()?;
        // In a pod, the entries in use can follow free ones.
        if !gid.is_in_use() {
            continue;
        }
        let mut entry = GidEntry::new(index, gid);
        if is_ethernet {
            let version = port.parse(&format!("gid_attrs/types/{index}"), infiniband::roce_version);
            // The kernel calls iWARP's entries `IB/RoCE v1` too.
            entry.roce_version = version.ok().filter(|_| !gid.is_iwarp());
            entry.interface = port.parse(&format!("gid_attrs/ndevs/{index}"), parse::word).ok();
        }
        entries.push(entry);
    }
    Some(entries)
}

/// The kernel's `iboe_get_mtu`. Only entry 0, RoCE's default, is sure to name the port's own
/// interface, and not a VLAN or a macvlan with a smaller MTU.
fn roce_mtu(reader: &Reader<'_>, first: &GidEntry) -> Option<Bytes> {
    /// GRH, UDP, BTH, XRC, the atomic header and ICRC.
    const HEADERS: u64 = 40 + 8 + 12 + 4 + 28 + 4;
    if first.index != GidIndex(0) || first.gid.kind() != GidKind::LinkLocal {
        return None;
    }
    let interface = first.interface().filter(|name| !name.contains('/'))?;
    let frame: Bytes = reader.dir("/sys/class/net").dir(interface).value("mtu").ok()?;
    [4096, 2048, 1024, 512, 256].into_iter().find(|size| size + HEADERS <= frame.0).map(Bytes)
}

//! Each NIC's RDMA device, port and interface.

use core::net::{Ipv4Addr, Ipv6Addr};

use super::layout::Layout;
use super::tree::Tree;
use super::{Fault, Server};
use crate::model::{LinkLayer, join};
use crate::source::PORT_COUNTERS;

const LINK_LOCAL: u128 = 0xfe80 << 112;

pub(super) fn write(server: &Server, layout: &Layout, tree: &mut Tree) {
    let is_roce = server.link_layer == LinkLayer::Ethernet;
    let is_gen5 = server.model.product().part.max_link.generation >= 5;
    for (nic, placed) in layout.nics.iter().enumerate() {
        let function = layout.dir_of(placed);
        let name = format!("mlx5_{nic}");
        // The first byte marks it as locally administered.
        let guid = 0x02 << 56 | u64::from(server.identity()) << 16 | nic as u64;
        let device = tree.class_device(function, "infiniband", &name);
        tree.text(&device, "node_type", "1: CA");
        tree.text(&device, "node_guid", groups(&guid.to_be_bytes()));
        tree.text(&device, "sys_image_guid", groups(&guid.to_be_bytes()));
        tree.text(&device, "board_id", "MT_0000000000");
        tree.text(&device, "fw_ver", if is_gen5 { "28.39.1002" } else { "20.39.1002" });

        let verbs = tree.class_device(function, "infiniband_verbs", &format!("uverbs{nic}"));
        tree.text(&verbs, "ibdev", &name);
        tree.bytes("dev/infiniband", &format!("uverbs{nic}"), Vec::new());

        let is_dead = server.has(Fault::DeadPort { nic });
        let interface = if is_roce { format!("eth{nic}") } else { format!("ib{nic}") };
        let net = tree.class_device(function, "net", &interface);
        tree.text(&net, "mtu", if is_roce { 9000 } else { 4092 });
        tree.text(&net, "dev_port", 0);
        tree.text(&net, "operstate", if is_dead { "down" } else { "up" });

        let port = format!("{device}/ports/1");
        let (state, physical_state) = match (is_dead, is_roce) {
            (false, _) => ("4: ACTIVE", "5: LinkUp"),
            (true, false) => ("1: DOWN", "6: LinkErrorRecovery"),
            (true, true) => ("1: DOWN", "3: Disabled"),
        };
        tree.text(&port, "state", state);
        tree.text(&port, "phys_state", physical_state);
        tree.text(
            &port,
            "rate",
            if is_gen5 { "400 Gb/sec (4X NDR)" } else { "200 Gb/sec (4X HDR)" },
        );
        tree.text(&port, "link_layer", if is_roce { "Ethernet" } else { "InfiniBand" });
        tree.text(&port, "lid", format_args!("{:#x}", if is_roce { 0 } else { nic + 1 }));
        for counter in PORT_COUNTERS {
            tree.text(&port, &format!("counters/{counter}"), 0);
        }

        let link_local = Ipv6Addr::from_bits(LINK_LOCAL | u128::from(guid));
        if is_roce {
            let [high, low] = (nic as u16).to_be_bytes();
            let ipv4 = Ipv4Addr::new(10, high, low, (server.identity() % 254 + 1) as u8);
            write_roce_gids(&port, &interface, [link_local, ipv4.to_ipv6_mapped()], tree);
        } else {
            tree.text(&port, "gids/0", groups(&link_local.octets()));
            tree.text(&port, "gid_attrs/types/0", "IB/RoCE v1");
        }
    }
}

/// Each address has an entry for each version.
fn write_roce_gids(port: &str, interface: &str, addresses: [Ipv6Addr; 2], tree: &mut Tree) {
    let mut index = 0;
    for address in addresses {
        for version in ["IB/RoCE v1", "RoCE v2"] {
            tree.text(port, &format!("gids/{index}"), groups(&address.octets()));
            tree.text(port, &format!("gid_attrs/types/{index}"), version);
            tree.text(port, &format!("gid_attrs/ndevs/{index}"), interface);
            index += 1;
        }
    }
}

/// Groups of four hex digits, as the kernel prints a GUID or a GID.
fn groups(bytes: &[u8]) -> String {
    join(bytes.chunks(2).map(|pair| format!("{:02x}{:02x}", pair[0], pair[1])), ":")
}

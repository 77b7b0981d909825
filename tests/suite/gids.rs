//! A port's addresses, the one that NCCL takes, and what a capture keeps of them.

use gputopo::nic::{GidEntry, Port};
use gputopo::{CaptureOptions, Detail, Machine, nccl};
use serde_json::json;

use crate::common::Tree;
use crate::common::tree::capture;

const PORT: &str = "infiniband/mlx5_0/ports/1";
const LINK_LOCAL: &str = "fe80:0000:0000:0000:0e42:a1ff:fe5e:c2e7";
const IPV4: &str = "0000:0000:0000:0000:0000:ffff:0a4d:5ec2";
const OTHER_IPV4: &str = "0000:0000:0000:0000:0000:ffff:0a4e:5ec2";
const IPV6: &str = "2001:0db8:5ec2:0000:0000:0000:0000:5ec2";
const FREE: &str = "0000:0000:0000:0000:0000:0000:0000:0000";

/// Each address has two entries, v1 and then v2.
fn roce(addresses: &[&str]) -> Tree {
    let mut tree = Tree::testdata("mi250");
    let device = tree.pci("19:00.0");
    let port = format!("{device}/{PORT}");
    tree.set_all(&port, "link_layer=Ethernet").set(format!("{device}/net/ZZsite/mtu"), "4200\n");
    tree.link("sys/class/net/ZZsite", &format!("{device}/net/ZZsite"));
    for index in 0..addresses.len() * 2 {
        let (gid, version) = (addresses[index / 2], ["IB/RoCE v1", "RoCE v2"][index % 2]);
        tree.set_all(&port, &format!("gids/{index}={gid}"));
        if gid != FREE {
            let files = format!("types/{index}={version}; ndevs/{index}=ZZsite");
            tree.set_all(&format!("{port}/gid_attrs"), &files);
        }
    }
    tree
}

fn first_port(machine: &Machine) -> Port {
    let topology = machine.topology().unwrap();
    topology.find("mlx5_0").unwrap().as_nic().unwrap().ports().unwrap()[0].clone()
}

fn nccl_index(machine: &Machine) -> Option<u16> {
    let port = first_port(machine);
    nccl::gid(&port, &machine.view().unwrap()).ok().map(|entry| entry.index().get())
}

/// A redacted capture, and all the text that it holds.
fn redacted(machine: &Machine) -> (Machine, String) {
    let archive = capture(machine, CaptureOptions::default().redact(true));
    let mut bytes = Vec::new();
    std::io::Read::read_to_end(&mut flate2::read::GzDecoder::new(&archive[..]), &mut bytes)
        .unwrap();
    (Machine::from_reader(&archive[..]).unwrap(), String::from_utf8_lossy(&bytes).into())
}

#[test]
fn a_roce_port_has_its_table_and_mtu_in_the_files_a_capture_and_a_dump() {
    let mut tree = roce(&[LINK_LOCAL, FREE, IPV4]);
    let machine = tree.machine().unwrap();
    let port = first_port(&machine);
    let last = &port.gids().unwrap()[3];
    assert_eq!(
        json!([last.index(), last.gid().address(), last.roce_version(), last.interface()]),
        json!([5, "10.77.94.194", "v2", "ZZsite"])
    );
    assert_eq!(
        json!([port.mtu(), port.guid(), port.lid()]),
        json!([4096, "0x0e42a1fffe5ec2e7", null])
    );
    for saved in [capture(&machine, CaptureOptions::default()), tree.run("dump").ok().into()] {
        assert_eq!(first_port(&Machine::from_reader(&saved[..]).unwrap()), port);
    }

    let quick = machine.topology_with(Detail::Links).unwrap();
    assert_eq!(quick.nics().next().unwrap().ports().unwrap()[0].gids(), None);
    tree.set_pci("19:00.0", "net/ZZsite/mtu=1500");
    assert_eq!(json!(first_port(&tree.machine().unwrap()).mtu()), 1024);
    tree.set_pci("19:00.0", &format!("{PORT}/gids/2="));
    assert_eq!(first_port(&tree.machine().unwrap()).gids(), None);
}

#[test]
fn nccl_takes_the_first_entry_that_suits_its_variables() {
    let host = [LINK_LOCAL, IPV4, IPV6, OTHER_IPV4];
    for (addresses, setting, index) in [
        (&host[..], "NCCL_IB_GID_INDEX=-1", Some(3)),
        (&host, "NCCL_IB_GID_INDEX=1", Some(1)),
        (&host, "NCCL_IB_GID_INDEX=9", None),
        (&host, "NCCL_IB_ROCE_VERSION_NUM=1", Some(2)),
        (&host, "NCCL_IB_ADDR_FAMILY=AF_INET6", Some(5)),
        (&host, "NCCL_IB_ADDR_RANGE=10.78.0.0/16", Some(7)),
        (&host, "NCCL_IB_ADDR_RANGE=10.78.0.0", Some(3)),
        (&[FREE, FREE, LINK_LOCAL, IPV4], "NCCL_IB_ADDR_RANGE=", Some(7)),
        (&[LINK_LOCAL, IPV6], "NCCL_IB_ADDR_RANGE=", Some(0)),
    ] {
        let (name, value) = setting.split_once('=').unwrap();
        let machine = roce(addresses).set_variable(name, value).machine().unwrap();
        assert_eq!(nccl_index(&machine), index, "{setting} on {addresses:?}");
    }
}

#[test]
fn infiniband_has_a_lid_and_uses_entry_0_unless_it_is_routed() {
    let mut tree = Tree::testdata("mi250");
    let dir = format!("{}/{PORT}", tree.pci("19:00.0"));
    tree.set_all(&dir, &format!("lid=0x1c; gids/0={LINK_LOCAL}; gids/1=fe80::; gids/2={IPV6}"));
    let machine = tree.machine().unwrap();
    let port = first_port(&machine);
    assert_eq!(json!([port.lid(), port.mtu(), port.gids().map(<[_]>::len)]), json!([28, null, 1]));
    assert_eq!(nccl_index(&machine), Some(0));

    let routed = tree.set_all(&dir, "gids/1=fec0:0:7:1::5ec2").machine().unwrap();
    assert_eq!([nccl_index(&routed), nccl_index(&redacted(&routed).0)], [Some(1); 2]);
}

#[test]
fn redaction_keeps_each_gids_kind_and_index_and_no_address() {
    let mut tree = roce(&[LINK_LOCAL, FREE, IPV4, IPV6]);
    let shape = |machine: &Machine| {
        let of = |entry: &GidEntry| (entry.index(), entry.gid().kind(), entry.roce_version());
        let port = first_port(machine);
        (Vec::from_iter(port.gids().unwrap().iter().map(of)), port.mtu(), nccl_index(machine))
    };
    let machine = tree.machine().unwrap();
    assert_eq!(shape(&redacted(&machine).0), shape(&machine));

    tree.set_variable("NCCL_IB_ADDR_RANGE", "10.77.0.0/16");
    tree.set("etc/rccl.conf", "NCCL_IB_ADDR_RANGE=10.77.0.0/16\n");
    let (copy, text) = redacted(&tree.machine().unwrap());
    for secret in ["5ec2", "c2e7", "0a4d", "0db8", "10.77", "ZZ"] {
        assert!(!text.contains(secret), "{secret}");
    }
    assert_eq!(nccl_index(&copy), None);
}

#[test]
fn saved_output_gives_the_addresses_that_it_states() {
    let hwloc = format!(
        "<topology version=\"2.0\"><object type=\"Machine\" cpuset=\"0x1\">\
         <object type=\"PCIDev\" pci_busid=\"0000:19:00.0\" pci_type=\"0207 [15b3:101b] [15b3:0007] 00\">\
         <object type=\"OSDev\" name=\"mlx5_0\" osdev_type=\"3\"><info name=\"Port1State\" value=\"4\"/>\
         <info name=\"Port1LID\" value=\"0x1c\"/><info name=\"Port1GID0\" value=\"{LINK_LOCAL}\"/>\
         </object></object></object></topology>"
    );
    let ibstat = "CA 'mlx5_0'\n\tPort 1:\n\t\tState: Active\n\t\tBase lid: 28\n\
                  \t\tPort GUID: 0x0e42a1fffe5ec2e7\n\t\tLink layer: InfiniBand\n";
    let mut tree = Tree::testdata("mi250");
    tree.remove(&format!("{}/infiniband/mlx5_0/ports", tree.pci("19:00.0")));
    for machine in [
        Machine::from_reader(hwloc.as_bytes()).unwrap(),
        tree.machine().unwrap().import(ibstat.as_bytes()).unwrap(),
    ] {
        let port = first_port(&machine);
        assert_eq!(json!([port.lid(), port.guid()]), json!([28, "0x0e42a1fffe5ec2e7"]));
        let (copy, text) = redacted(&machine);
        assert!(!text.contains("c2e7"));
        assert!(first_port(&copy).guid().is_some() && first_port(&copy).lid() == port.lid());
    }
}

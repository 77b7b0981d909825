//! A bad file costs one field; an input that cannot answer gets one line and exit 2.

use gputopo::testing::{Model, Server};
use gputopo::{Detail, Device};
use serde_json::json;

use crate::common::tree::KFD;
use crate::common::{Subject, Tree, each, every_command_on, gzip, questions, run_from, run_on};

#[test]
fn a_garbled_or_empty_file_costs_one_field_and_is_named() {
    let healthy = Tree::testdata("v100");
    let path = format!("{}/numa_node", healthy.pci("18:00.0"));
    for contents in [&b""[..], b"zero", b"\xff\xfe", b"99999999999999999999"] {
        let mut list = healthy.clone().set(&path, contents).json("list");
        assert_eq!(
            list["warnings"],
            json!([{"kind": "malformed", "path": format!("/{path}"), "device": "0000:18:00.0", "message": list["warnings"][0]["message"]}])
        );
        assert_eq!(
            (&list["gpus"][0]["numa_node"], &list["gpus"][0]["provenance"]["numa_node"]),
            (&json!(null), &json!("malformed"))
        );

        (
            list["warnings"],
            list["gpus"][0]["numa_node"],
            list["gpus"][0]["provenance"]["numa_node"],
        ) = (json!([]), json!(0), json!("observed"));
        assert_eq!(list, healthy.json("list"));
    }
}

#[test]
fn an_unreadable_link_proves_no_absence() {
    let mut tree = Tree::testdata("mi210");
    // GPU0 and GPU1 are nodes 4 and 5, and each has the other as its third link.
    tree.set(format!("{KFD}/4/io_links/3/properties"), "")
        .set(format!("{KFD}/5/io_links/3/properties"), "");
    assert_eq!(tree.json("matrix")["cells"][0][1]["link"], json!(null));
    assert_eq!(tree.json("links")["gpus"][0]["links"], json!(null));
}

#[test]
fn warnings_that_are_alike_are_summarised() {
    let mut tree = Tree::testdata("mi250");
    for address in each(&tree.json("list")["gpus"], "/address").as_array().unwrap() {
        tree.set_pci(address.as_str().unwrap(), "local_cpulist=many");
    }
    let run = tree.run("list --json");
    assert_eq!((run.json()["warnings"].as_array().unwrap().len(), run.err.lines().count()), (8, 1));
    assert!(run.err.contains("7 more"), "{}", run.err);
}

#[test]
fn what_cannot_be_opened_is_refused_in_one_line() {
    let dir = tempfile::tempdir().unwrap();
    run_from(dir.path().join("none"), "list").refused("No such file");
    run_from(dir.path(), "list").refused("no machine");
    run_from("Cargo.toml", "list").refused("in no format that gputopo reads");
    run_on(b"", "list").refused("empty");
    run_on(b"PK\x03\x04....", "list").refused("Zip");
    run_on(&gzip(&[b'x'; 2000]), "list").refused("in no format that gputopo reads");
    run_on(&Tree::default().set("notes.txt", "hello").tar(), "list").refused("no machine");
}

#[test]
fn a_fragment_never_answers_no_gpus() {
    let mut tree = Tree::default();
    tree.set("sys/devices/system/cpu/online", "0-3")
        .set("proc/driver/nvidia/version", "NVRM version: 580.173.02");
    for command in questions() {
        tree.run(command).refused("GPUs are unknown");
    }
}

#[test]
fn escape_codes_in_a_snapshot_never_reach_the_terminal() {
    let evil = "a\x1b[2J\x1b]0;x\x07\u{9b}1m\u{202e}b";
    let mut tree = Tree::testdata("v100");
    let nic = tree.pci("5e:00.0");
    tree.add_rdma(&nic, evil)
        .set("proc/sys/kernel/hostname", evil)
        .set_pci("3b:00.0", &format!("numa_node={}", evil.replace(';', "")));
    tree.replace("proc/driver/nvidia/gpus/0000:18:00.0/information", "Tesla", evil);
    let saved = tree.saved();
    let mut commands = every_command_on(saved.path());
    commands.retain(|(subject, _)| *subject != Subject::Capture);
    let further = ["nvidia-smi -L", "path nothing GPU0"]
        .map(|args| format!("--from {} {args}", saved.path().display()));
    for command in commands.into_iter().map(|(_, args)| args).chain(further) {
        let run = crate::common::run(&command);
        assert!(
            !(run.out + &run.err).contains(['\x1b', '\x07', '\u{9b}', '\u{202e}']),
            "{command}"
        );
    }
    assert!(tree.run("list").out.contains("a\\u{1b}[2J"));
}

#[test]
fn a_kfd_node_at_another_devices_address_reads_alike_at_any_detail() {
    let server = Server::new(Model::Mi210).sockets(1).switches_per_socket(1).nics_per_switch(0);
    let (mut tree, address) = (Tree::made_up(&server), server.gpus().unwrap()[0].address);
    for device in [
        "vendor=0x10de; device=0x22a3; class=0x068000",
        "vendor=0x17db; class=0x020000",
        "vendor=0x1002",
    ] {
        let machine = tree.set_pci(address, device).machine().unwrap();
        let uplinks = |detail| {
            let topology = machine.topology_with(detail).unwrap();
            Device::from(topology.gpus().next().unwrap()).uplinks().unwrap()
        };
        assert_eq!(uplinks(Detail::Links), uplinks(Detail::Full), "{device}");
    }
}

//! `doctor`'s rules for the driver, the variables and the host, on trees of ordinary files.

mod driver;
mod host;
mod network;
mod variables;

use std::collections::BTreeMap;

use gputopo::CaptureOptions;
use gputopo::nic::LinkLayer;
use gputopo::testing::{Model, Server};
use serde_json::{Value, json};

use crate::common::tree::{MANIFEST, capture};
use crate::common::{Tree, each, entries, run_on};

const LIB: &str = "usr/lib/x86_64-linux-gnu";

/// `server`, with nothing wrong for a job across nodes.
fn sound(server: &Server) -> Tree {
    let mut tree = Tree::made_up(server);
    tree.set("proc/self/mountinfo", "22 21 0:32 / /dev/shm rw - tmpfs tmpfs rw\n")
        .set("proc/self/limits", "Max locked memory  unlimited  unlimited  bytes\n")
        .set("sys/module/nvidia_peermem/version", "550.54.15\n")
        .set("etc/libibverbs.d/mlx5.driver", "driver mlx5\n")
        .set_all(LIB, "libibverbs.so.1=; libibverbs/libmlx5-rdmav34.so=");
    tree
}

/// Four GPUs, in two pairs that each share a switch with a NIC.
fn pairs(model: Model) -> Server {
    Server::new(model).switches_per_socket(1).gpus_per_switch(2).cores_per_socket(2)
}

fn roce() -> Tree {
    sound(&pairs(Model::L40s).link_layer(LinkLayer::Ethernet))
}

/// `variables` is as `A=1 B=2`.
fn with(tree: &Tree, variables: &str) -> Tree {
    let pairs = variables.split_whitespace().map(|pair| pair.split_once('=').unwrap());
    let view = json!({ "variables": BTreeMap::from_iter(pairs) });
    let sections = json!({ "topology": {}, "health": {}, "view": view });
    let mut tree = tree.clone();
    tree.set(MANIFEST, json!({ "format": 1, "sections": sections }).to_string());
    tree
}

/// The one path that ends so.
fn path(tree: &Tree, ending: &str) -> String {
    tree.0.keys().find(|path| path.ends_with(ending)).unwrap().clone()
}

fn redacted(tree: &Tree) -> Vec<u8> {
    capture(&tree.machine().unwrap(), CaptureOptions::default().redact(true))
}

/// The only fault, as `severity: message => remedy`. A redacted capture must have it too.
#[track_caller]
fn fault(tree: &Tree, flags: &str, id: &str) -> String {
    let args = format!("doctor --json {flags}");
    let run = tree.run(&args);
    assert_eq!((run.faults(), run.code), (vec![id.to_owned()], 1), "{run:?}");
    let (report, saved) = (run.json(), run_on(&redacted(tree), &args).json());
    for key in ["/id", "/severity"] {
        assert_eq!(each(&saved["findings"], key), each(&report["findings"], key), "{saved}");
    }
    let text = |key: &str| entries(&report, "findings", id)[0][key].as_str().unwrap().to_owned();
    format!("{}: {} => {}", text("severity"), text("message"), text("remedy"))
}

#[track_caller]
fn assert_fault(tree: &Tree, flags: &str, id: &str, parts: &[&str]) {
    let fault = fault(tree, flags, id);
    assert!(parts.iter().all(|part| fault.contains(part)), "{parts:?} are not all in {fault}");
}

#[track_caller]
fn assert_passes(tree: &Tree, flags: &str, id: &str) {
    let run = tree.run(&format!("doctor --json {flags}"));
    let has_passed = run.json()["passed"].as_array().unwrap().contains(&Value::from(id));
    assert!(run.code == 0 && has_passed, "{run:?}");
}

#[track_caller]
fn assert_not_checked(tree: &Tree, flags: &str, id: &str) {
    let run = tree.run(&format!("doctor --json {flags}"));
    assert!(run.code == 0 && entries(&run.json(), "not_checked", id) != json!([]), "{run:?}");
}

#[test]
fn every_made_up_model_is_sound() {
    for model in Model::ALL {
        let run = sound(&Server::new(*model).cores_per_socket(2)).run("doctor --json --nodes 2");
        assert_eq!((run.code, &run.json()["findings"]), (0, &json!([])), "{model:?}");
    }
}

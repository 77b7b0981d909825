//! `diff` and `fleet`.

use gputopo::Machine;
use gputopo::compare::diff;
use serde_json::json;

use crate::common::machines::{v100_with_nic_file, v100_with_nics};
use crate::common::tree::KFD;
use crate::common::{Run, Tree, V100_SAVED, command, each, gzip, run};

fn changes(before: &Tree, after: &Tree) -> Vec<String> {
    diff(&before.topology(), &after.topology()).iter().map(ToString::to_string).collect()
}

#[test]
fn two_healthy_nodes_of_one_model_are_equal() {
    let (before, mut after) = (Tree::testdata("v100"), Tree::testdata("v100"));
    let information = "proc/driver/nvidia/gpus/0000:18:00.0/information";
    after
        .set("proc/sys/kernel/hostname", "other")
        .replace(information, "7e57da7a", "00000001")
        .replace(information, "Minor: 2", "Minor: 5");
    after
        .set_pci("3b:00.0", "current_link_speed=2.5 GT/s PCIe")
        .set_pci("86:00.0", "power/runtime_status=suspended");
    after.set("sys/devices/system/node/node0/meminfo", "Node 0 MemTotal: 200326000 kB");
    assert_eq!(changes(&before, &after), [""; 0]);

    let imported = before
        .machine()
        .unwrap()
        .import(std::fs::File::open(V100_SAVED).unwrap())
        .unwrap()
        .topology()
        .unwrap();
    assert_eq!(diff(&before.topology(), &imported), []);
}

#[test]
fn devices_are_joined_on_address_not_on_label() {
    let before = Tree::testdata("v100");
    let mut after = before.clone();
    after.unplug("18:00.0").set_pci("af:00.0", "current_link_width=8");
    assert_eq!(changes(&before, &after), ["GPU0 (0000:18:00.0) is missing", "GPU3 slot: x16 → x8"]);
}

#[test]
fn links_memory_and_nics_are_told_in_words() {
    let before = Tree::testdata("mi250");
    let mut after = before.clone();
    [8, 9].iter().for_each(|node| {
        _ = after.replace(&format!("{KFD}/{node}/io_links/1/properties"), "200000", "100000")
    });
    after
        .set("sys/devices/system/node/node1/meminfo", "Node 1 MemTotal: 33554432 kB")
        .set_pci("31:00.0", "current_link_speed=8.0 GT/s PCIe");
    let nic = after.pci("99:00.0");
    after
        .remove("sys/class/infiniband/mlx5_2")
        .add_rdma(&nic, "mlx5_bond_0")
        .set_all(&nic, "infiniband/mlx5_bond_0/ports/1/link_layer=InfiniBand");
    let expected = [
        "NUMA node 1 memory: 64 GiB → 32 GiB",
        "GPU0 link to GPU1: xGMI, 4 links (200000 MB/s) → xGMI, 2 links (100000 MB/s)",
        "switch 0000:31:00.0 uplink speed: Gen4 → Gen3",
        "mlx5_2 name: mlx5_2 → mlx5_bond_0",
    ];
    assert_eq!(changes(&before, &after), expected);
}

#[test]
fn a_bond_that_moved_is_told_as_a_move() {
    let (mut before, mut after) = (Tree::testdata("v100"), Tree::testdata("v100"));
    before.remove("sys/class/infiniband").add_rdma(&after.pci("5e:00.0"), "mlx5_bond_0");
    after.remove("sys/class/infiniband").add_rdma(&before.pci("5e:00.1"), "mlx5_bond_0");
    assert_eq!(changes(&before, &after), ["mlx5_bond_0 moved: 0000:5e:00.0 → 0000:5e:00.1"]);
}

#[test]
fn diff_exits_as_diff_does() {
    let codes = ["v100.tree", "mi210.tree", "none"]
        .map(|other| run(&format!("diff testdata/v100.tree testdata/{other}")).code);
    assert_eq!(codes, [0, 1, 2]);
}

#[test]
fn a_fleet_is_grouped_and_each_minority_explained() {
    let healthy = Tree::testdata("v100");
    let mut folder = healthy.renamed(|path| Some(format!("rack2/n4/{path}")));
    folder.set(
        "rack1/n1.tar.gz",
        gzip(&healthy.clone().set_pci("af:00.0", "current_link_width=8").tar()),
    );
    folder.set("rack1/n2.tar", healthy.tar()).set(
        "rack2/n3.tar",
        healthy.clone().set_pci("af:00.0", "power/runtime_status=active").tar(),
    );
    folder.set("rack2/n5.tar.gz", &gzip(&healthy.tar())[..900]).set(".DS_Store", "");
    let root = folder.unpacked();
    let fleet = |args| Run::of(command(args).current_dir(root.path()), &[]);

    let all = fleet("fleet . --json");
    assert_eq!(
        each(&all.json()["groups"], "/members"),
        json!([["./rack1/n2.tar", "./rack2/n3.tar", "./rack2/n4"], ["./rack1/n1.tar.gz"]])
    );
    assert_eq!(
        all.json()["groups"][1]["differences"],
        json!([{"address": "0000:af:00.0", "message": "GPU3 slot: x16 → x8"}])
    );
    assert_eq!(
        (all.code, each(&all.json()["unreadable"], "/path")),
        (1, json!(["./rack2/n5.tar.gz"]))
    );
    assert_eq!(
        ["fleet rack1/n2.tar rack2/n4", "fleet rack2", "fleet rack2/n5.tar.gz missing"]
            .map(|args| fleet(args).code),
        [0, 1, 2]
    );
}

#[test]
fn fleet_blames_the_faulty_node_and_names_an_empty_folder() {
    let dir = tempfile::tempdir().unwrap();
    let (tree, saved) = (Tree::testdata("v100"), std::fs::read_to_string(V100_SAVED).unwrap());
    let dumps = [
        ("a", tree.run_with(&saved.replacen("25.781 GB/s", "<inactive>", 6), "dump")),
        ("b", tree.run_with(&saved, "dump")),
        ("c", tree.run("dump")),
        ("d", tree.run("dump")),
    ];
    std::fs::create_dir_all(dir.path().join("sys/empty")).unwrap();
    for (name, dump) in dumps {
        std::fs::write(dir.path().join(name), dump.ok()).unwrap();
    }
    let fleet = run(&format!("fleet --json {}", dir.path().display())).json();
    assert_eq!(fleet["groups"][1]["members"], json!([dir.path().join("a")]));
    assert_eq!(each(&fleet["unreadable"], "/message"), json!(["the folder is empty"]));
}

#[test]
fn a_fleet_is_sorted_by_kind_then_health_then_versions() {
    let folder = tempfile::tempdir().unwrap();
    let add = |name: &str, tree: &Tree| {
        std::fs::write(folder.path().join(format!("{name}.tar")), tree.tar()).unwrap()
    };
    for name in ["v01", "v02", "v03"] {
        add(name, &v100_with_nics());
    }
    add("v04", &v100_with_nic_file("fw_ver", "19.9"));
    let fleet = |args: &str| run(&format!("fleet {} {args}", folder.path().display()));
    assert_eq!([fleet("").code, fleet("--check").code], [1, 1]);
    for name in ["m1", "m2"] {
        add(name, &Tree::testdata("mi250"));
    }
    let report = fleet("--json").json();
    assert_eq!(each(&report["groups"], "/differences"), json!([[], []]));
    assert_ne!(report["groups"][0]["model"], report["groups"][1]["model"]);
    assert_eq!(report["unhealthy"][0]["findings"][0]["id"], "version-mismatch");
    assert_eq!(report["versions"][0]["usual"], "20.1");
    assert!(fleet("").out.contains("v[01-04]"));
    let diff = |args: &str| {
        run(&format!("diff {0}/v01.tar {0}/v04.tar {args}", folder.path().display())).code
    };
    assert_eq!([diff(""), diff("--versions")], [0, 1]);
}

#[test]
fn an_imported_value_differs_only_from_another_value() {
    let text = std::fs::read_to_string("testdata/listings/lspci.txt").unwrap();
    let listed = Machine::from_reader(text.as_bytes()).unwrap().topology().unwrap();
    let node_differences = |node| {
        let mut tree = Tree::default();
        tree.add_pci("pci0000:00/0000:00:02.0/0000:03:00.0", "10de:20b0", "030200", node);
        let differences = gputopo::compare::diff(&tree.topology(), &listed);
        let of_gpu0 =
            differences.iter().map(ToString::to_string).filter(|line| line.contains("GPU0"));
        of_gpu0.filter(|line| line.contains("NUMA node")).count()
    };
    assert_eq!([0, 1].map(node_differences), [0, 1]);
}

#[test]
fn a_missing_part_is_told_with_its_address_once() {
    let lines = changes(&Tree::testdata("mi250"), &Tree::testdata("v100"));
    let missing = |start: &str| {
        lines.iter().find(|line| line.starts_with(start) && line.ends_with(" is missing")).unwrap()
    };
    assert_eq!(missing("switch").matches("0000:").count(), 1);
    assert_eq!(missing("GPU").matches("0000:").count(), 1);
}

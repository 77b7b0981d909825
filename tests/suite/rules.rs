//! Rule sets, and the checks of set 2: each fault is planted in a healthy machine, and must be the only one reported.

use serde_json::{Value, json};

use crate::common::{Tree, V100_SAVED, run_from};

/// The ids of the warnings and errors.
fn faults(report: &Value) -> Vec<&str> {
    let findings = report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|finding| finding["severity"] != "info");
    let mut ids: Vec<_> = findings.map(|finding| finding["id"].as_str().unwrap()).collect();
    ids.dedup();
    ids
}

fn address(tree: &Tree, gpu: usize) -> String {
    tree.topology().gpus().nth(gpu).unwrap().address().unwrap().to_string()
}

fn assert_only(tree: &Tree, saved: &str, id: &str) {
    let check =
        |args: &str| if saved.is_empty() { tree.run(args) } else { tree.run_with(saved, args) };
    assert_eq!(check("check --json").faults(), [id]);
    let pinned = check("check --rules 1 --json").json();
    let left_out = pinned["not_checked"].as_array().unwrap().iter().find(|check| check["id"] == id);
    assert_eq!(left_out.unwrap()["reason"], "it is in rule set 2, and set 1 is pinned");
    assert!(!pinned["findings"].to_string().contains(&format!("\"{id}\"")), "{pinned}");
}

fn with_nics() -> Tree {
    let mut tree = Tree::testdata("v100");
    for number in 0..3 {
        let dir = tree.add_pci(
            &format!("pci0000:f{number}/0000:f{number}:00.0"),
            "15b3:101b",
            "0x020700",
            0,
        );
        tree.add_rdma(&dir, &format!("mlx5_{number}"));
        for (file, value) in [
            ("board_id", "MT_1"),
            ("fw_ver", "20.1"),
            ("ports/1/state", "4: ACTIVE"),
            ("ports/1/rate", "200 Gb/sec (4X HDR)"),
            ("ports/1/counters/link_downed", "2"),
        ] {
            tree.set(format!("{dir}/infiniband/mlx5_{number}/{file}"), value);
        }
    }
    tree
}

fn with_nic_file(file: &str, value: &str) -> Tree {
    let mut tree = with_nics();
    tree.set(format!("{}/infiniband/mlx5_1/{file}", tree.pci("0000:f1:00.0")), value);
    tree
}

#[test]
fn healthy_machines_pass() {
    for name in ["mi210", "mi250", "v100"] {
        assert_eq!(run_from(format!("testdata/{name}.tree"), "check").code, 0);
    }
    assert_eq!(run_from("testdata/v100.tree", &format!("check --with {V100_SAVED}")).code, 0);
    assert_eq!(with_nics().run("check --expect-ports 3").code, 0);
}

#[test]
fn what_nvidia_smi_and_the_log_report() {
    let tree = Tree::testdata("v100");
    let gpu = address(&tree, 0);
    for (section, id) in [
        ("    GPU Recovery Action : Reset", "needs-reset"),
        ("    ECC Errors\n        Volatile\n            DRAM Uncorrectable : 2", "memory-errors"),
        ("    Remapped Rows\n        Remapping Failure Occurred : Yes", "memory-errors"),
        ("    Clocks Event Reasons\n        HW Power Brake Slowdown : Active", "throttled"),
        (
            "    Fabric\n        State : Completed\n        Status : Insufficient Resources",
            "fabric-state",
        ),
    ] {
        assert_only(
            &tree,
            &format!("==============NVSMI LOG==============\n\nGPU 0000{gpu}\n{section}\n"),
            id,
        );
    }
    let xid =
        |number| format!("[  100.000000] NVRM: Xid (PCI:{}): {number}, pid=1, text\n", &gpu[..10]);
    assert_only(&tree, &xid(48), "kernel-log");
    for harmless in [xid(13), xid(48) + "[    1.000000] Linux version 6.1\n"] {
        assert_eq!(tree.run_with(&harmless, "check").code, 0);
    }
    let links = |gpu: usize| {
        (0..6).map(move |link| {
            format!("\t Link {link}: {}\n", if gpu == 2 { "<inactive>" } else { "25.781 GB/s" })
        })
    };
    let status: String = tree
        .topology()
        .gpus()
        .enumerate()
        .map(|(index, gpu)| {
            format!(
                "GPU {index}: {} (UUID: {})\n{}",
                gpu.model().unwrap(),
                gpu.uuid().unwrap(),
                links(index).collect::<String>()
            )
        })
        .collect();
    assert_only(&tree, &status, "nvlink-down");
}

#[test]
fn what_the_files_show() {
    let mut tree = Tree::testdata("v100");
    let dir = tree.pci(&address(&tree, 1));
    assert_only(tree.clone().bind(&dir, "vfio-pci"), "", "gpu-unusable");
    tree.add_pci("pci0000:f0/0000:f0:00.0", "10de:1ac2", "0x068000", 0);
    assert_only(&tree, "", "nvswitch-count");

    let tree = Tree::testdata("mi250");
    let dir = tree.pci(&address(&tree, 2));
    for (file, value, id) in [
        ("umc_err_count", "ue: 1\nce: 0", "memory-errors"),
        ("gpu_vram_bad_pages", "0x1 : 0x1000 : F", "memory-errors"),
        ("xgmi_wafl_err_count", "ue: 3\nce: 0", "xgmi-hive"),
    ] {
        assert_only(tree.clone().set(format!("{dir}/ras/{file}"), value), "", id);
    }
    let mut small_bar = tree.clone();
    for gpu in 0..8 {
        small_bar.set(
            format!("{}/resource", tree.pci(&address(&tree, gpu))),
            if gpu == 2 {
                "0x10000000 0x1fffffff 0x200\n"
            } else {
                "0x1000000000 0x1fffffffff 0x200\n"
            },
        );
    }
    assert_only(&small_bar, "", "bar-size");
    let report = tree.clone().set(format!("{dir}/iommu_group/type"), "DMA-FQ").json("check");
    assert!(faults(&report).is_empty() && report["findings"].to_string().contains("iommu=pt"));

    assert_only(&with_nic_file("ports/1/rate", "100 Gb/sec (2X HDR)"), "", "nic-rate");
    assert_only(&with_nic_file("fw_ver", "19.9"), "", "version-mismatch");
}

#[test]
fn a_given_standard_holds_under_any_rule_set() {
    let healthy = with_nics().saved();
    let path = healthy.path().display();
    let down = with_nic_file("ports/1/state", "1: DOWN");
    assert_eq!(faults(&down.json("check --rules 1 --expect-ports 3")), ["port-count"]);
    assert_eq!(faults(&down.json(&format!("check --rules 1 --baseline {path}"))), ["baseline"]);
    let worse = down.saved();
    assert_eq!(with_nics().run(&format!("check --baseline {}", worse.path().display())).code, 0);
    assert_eq!(with_nics().run(&format!("check --since {path}")).code, 0);
    assert_eq!(
        faults(
            &with_nic_file("ports/1/counters/link_downed", "3")
                .json(&format!("check --since {path}"))
        ),
        ["nic-errors"]
    );
}

#[test]
fn a_fleet_is_sorted_by_kind_then_health_then_versions() {
    let folder = tempfile::tempdir().unwrap();
    let add = |name: &str, tree: &Tree| {
        std::fs::write(folder.path().join(format!("{name}.tar")), tree.tar()).unwrap()
    };
    for name in ["v01", "v02", "v03"] {
        add(name, &with_nics());
    }
    add("v04", &with_nic_file("fw_ver", "19.9"));
    let fleet =
        |args: &str| crate::common::run(&format!("fleet {} {args}", folder.path().display()));
    assert_eq!([fleet("").code, fleet("--check").code], [1, 1]);
    for name in ["m1", "m2"] {
        add(name, &Tree::testdata("mi250"));
    }
    let report = fleet("--json").json();
    assert_eq!(crate::common::each(&report["groups"], "/differences"), json!([[], []]));
    assert_ne!(report["groups"][0]["model"], report["groups"][1]["model"]);
    assert_eq!(report["unhealthy"][0]["findings"][0]["id"], "version-mismatch");
    assert_eq!(report["versions"][0]["usual"], "20.1");
    assert!(fleet("").out.contains("v[01-04]"));
    let diff = |args: &str| {
        crate::common::run(&format!("diff {0}/v01.tar {0}/v04.tar {args}", folder.path().display()))
            .code
    };
    assert_eq!([diff(""), diff("--versions")], [0, 1]);
}

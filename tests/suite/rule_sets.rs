//! A check runs from its own rule set on. Each fault is planted in a healthy machine, and must be
//! the only one reported.

use crate::common::machines::{v100_with_nic_file, v100_with_nics};
use crate::common::{Tree, V100_SAVED, run_from};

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

#[test]
fn healthy_machines_pass() {
    for name in ["mi210", "mi250", "v100"] {
        assert_eq!(run_from(format!("testdata/{name}.tree"), "check").code, 0);
    }
    assert_eq!(run_from("testdata/v100.tree", &format!("check --with {V100_SAVED}")).code, 0);
    assert_eq!(v100_with_nics().run("check --expect-ports 3").code, 0);
}

#[test]
fn faults_in_nvidia_smis_output_and_the_log_count_from_set_2() {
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
fn faults_in_the_files_count_from_set_2() {
    let mut tree = Tree::testdata("v100");
    let dir = tree.pci(address(&tree, 1));
    assert_only(tree.clone().bind(&dir, "vfio-pci"), "", "gpu-unusable");
    tree.add_pci("pci0000:f0/0000:f0:00.0", "10de:1ac2", "0x068000", 0);
    assert_only(&tree, "", "nvswitch-count");

    let tree = Tree::testdata("mi250");
    let dir = tree.pci(address(&tree, 2));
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
            format!("{}/resource", tree.pci(address(&tree, gpu))),
            if gpu == 2 {
                "0x10000000 0x1fffffff 0x200\n"
            } else {
                "0x1000000000 0x1fffffffff 0x200\n"
            },
        );
    }
    assert_only(&small_bar, "", "bar-size");
    let report = tree.clone().set(format!("{dir}/iommu_group/type"), "DMA-FQ").run("check --json");
    assert!(
        report.faults().is_empty() && report.json()["findings"].to_string().contains("iommu=pt")
    );

    assert_only(&v100_with_nic_file("ports/1/rate", "100 Gb/sec (2X HDR)"), "", "nic-rate");
    assert_only(&v100_with_nic_file("fw_ver", "19.9"), "", "version-mismatch");
}

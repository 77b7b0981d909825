//! Each fault is planted in a healthy machine, and must be the only one reported.

use serde_json::json;

use crate::common::tree::{KFD, config_space};
use crate::common::{Tree, each, entries};
use crate::discovery::kfd;

const AER: &str = "aer_dev_correctable=TOTAL_ERR_COR 0; aer_dev_nonfatal=TOTAL_ERR_NONFATAL 0; \
                   aer_dev_fatal=TOTAL_ERR_FATAL 0";

/// The MI250 machine as root sees it.
fn healthy() -> Tree {
    let mut tree = Tree::testdata("mi250");
    for address in tree.topology().functions().map(|function| function.address().to_string()) {
        tree.set_pci(&address, AER).set_config(&address, config_space(0));
    }
    tree
}

/// The exit code, and each finding's id, severity and device.
fn findings(tree: &Tree, args: &str) -> (i32, Vec<String>) {
    let run = tree.run(&format!("check --json {args}"));
    let line = |finding: &serde_json::Value| {
        ["id", "severity", "address"]
            .map(|key| finding[key].as_str().unwrap_or("-").trim_start_matches("0000:"))
            .join(" ")
    };
    (run.code, run.json()["findings"].as_array().unwrap().iter().map(line).collect())
}

#[track_caller]
fn assert_alone(tree: &Tree, finding: &str) {
    let is_info = finding.contains(" info ");
    assert_eq!(findings(tree, ""), (i32::from(!is_info), vec![finding.into()]));
    assert_eq!(findings(tree, "--strict"), (1, vec![finding.replace(" info ", " warning ")]));
    assert_eq!(
        findings(tree, &format!("--strict --ignore {}", finding.split(' ').next().unwrap())),
        (0, vec![])
    );
}

#[test]
fn a_healthy_machine_passes_all_that_applies() {
    let report = healthy().json("check --strict --expect-gpus 8 --expect-nics 4");
    assert_eq!(
        (&report["outcome"], each(&report["not_checked"], "/id").as_array().unwrap()[..2].to_vec()),
        (&json!("healthy"), vec![json!("partition-count"), json!("baseline")])
    );
}

#[test]
fn faults_in_one_file() {
    let healthy = healthy();
    for (address, change, finding) in [
        ("13:00.0", "current_link_width=8", "link-width warning 15:00.0"),
        ("11:00.0", "current_link_width=4", "link-width warning 11:00.0"),
        ("13:00.0", "current_link_speed=2.5 GT/s PCIe", "link-speed info 15:00.0"),
        ("11:00.0", "current_link_speed=8.0 GT/s PCIe", "link-speed warning 11:00.0"),
        ("19:00.0", "current_link_speed=8.0 GT/s PCIe", "link-speed warning 19:00.0"),
        ("15:00.0", "numa_node=-1", "numa-unknown info 15:00.0"),
        (
            "19:00.0",
            "infiniband/mlx5_0/ports/1/state=1: DOWN; infiniband/mlx5_0/ports/1/phys_state=2: \
             Polling",
            "nic-down info 19:00.0",
        ),
        ("19:00.0", "infiniband/mlx5_0/ports/1/state=2: INIT", "nic-down warning 19:00.0"),
        ("15:00.0", "aer_dev_correctable=TOTAL_ERR_COR 40", "aer-errors info 15:00.0"),
        ("10:01.1", "aer_dev_fatal=TOTAL_ERR_FATAL 1", "aer-errors error 10:01.1"),
    ] {
        assert_alone(healthy.clone().set_pci(address, change), finding);
    }
}

#[test]
fn a_link_is_judged_by_the_lower_of_its_ends_and_by_load() {
    assert_eq!(
        findings(healthy().set_pci("19:00.0", "max_link_speed=32.0 GT/s PCIe"), "--strict"),
        (0, vec![])
    );
    assert_alone(
        healthy()
            .set_pci("13:00.0", "current_link_speed=8.0 GT/s PCIe")
            .set_pci("15:00.0", "gpu_busy_percent=97"),
        "link-speed warning 15:00.0",
    );
}

#[test]
fn a_gpu_off_the_bus_is_unresponsive_and_a_sleeping_one_is_not() {
    let mut tree = healthy();
    tree.set_config("15:00.0", [0xff; 64])
        .set_pci("15:00.0", "current_link_speed=Unknown; current_link_width=63");
    assert_alone(&tree, "unresponsive error 15:00.0");
    assert!(
        tree.run("check")
            .out
            .starts_with("FAIL unresponsive: GPU0 (0000:15:00.0) has fallen off the bus")
    );
    assert_eq!(tree.json("matrix")["cells"], healthy().json("matrix")["cells"]);
    assert_eq!(
        findings(tree.set_pci("15:00.0", "power/runtime_status=suspended"), ""),
        (0, vec![])
    );
}

#[test]
fn acs_matters_between_peers_and_not_on_a_passthrough_host() {
    let redirecting = |address| {
        let mut tree = healthy();
        tree.set_config(address, config_space(0x1d));
        tree
    };
    assert_alone(&redirecting("12:02.0"), "acs-redirect warning 12:02.0");
    assert_eq!(
        findings(&redirecting("10:01.1"), "--strict"),
        (0, vec![]),
        "a root port is between no peers"
    );
    let mut host = redirecting("12:02.0");
    let run = host.bind(&host.pci("b8:00.0"), "vfio-pci").run("check --ignore gpu-unusable");
    assert!(
        run.code == 0 && run.out.contains("info acs-redirect: ACS on switch port 0000:12:02.0")
    );
}

#[test]
fn what_was_not_checked_never_passes() {
    let mut tree = healthy();
    tree.set_config("12:02.0", &config_space(0x1d)[..64]);
    let report = tree.json("check");
    assert!(
        !report["passed"].to_string().contains("acs")
            && report["not_checked"].to_string().contains("only root")
    );
    assert_eq!(
        [
            tree.run("check").code,
            tree.run("check --require acs-redirect").code,
            tree.run("check --require link-width").code
        ],
        [0, 2, 0]
    );

    let mut empty = Tree::default();
    empty.add_pci("pci0000:00/0000:00:00.0", "8086:29c0", "060000", 0);
    assert_eq!(empty.run("check").code, 2);
}

#[test]
fn a_gpu_without_a_driver_or_a_compute_node() {
    let mut tree = healthy();
    assert_alone(tree.remove(&format!("{KFD}/8")), "no-compute error 15:00.0");
    assert_alone(
        tree.remove(&format!("{}/driver", tree.pci("15:00.0"))),
        "no-driver error 15:00.0",
    );
}

#[test]
fn an_xgmi_link_that_is_narrow_at_one_end_or_down_at_both() {
    let [there, back] = [8, 9].map(|node| format!("{KFD}/{node}/io_links/1/properties"));
    assert_alone(
        healthy().replace(&back, "max_bandwidth 200000", "max_bandwidth 150000"),
        "xgmi-link error 18:00.0",
    );

    let mut tree = healthy();
    for link in [there, back] {
        tree.replace(&link, "weight 15", "weight 30").replace(&link, "200000", "0");
    }
    assert_eq!(
        findings(&tree, ""),
        (1, vec!["xgmi-link error 15:00.0".into(), "xgmi-link error 18:00.0".into()])
    );
}

#[test]
fn a_missing_partition_is_named_with_a_hint_at_the_bmc() {
    let mut tree = kfd(&[]);
    for (id, location) in (1..).zip((256..264).chain(512..519)) {
        tree.add_kfd_node(
            id,
            &format!(
                "simd_count 152, simd_per_cu 4, gfx_target_version 90402, location_id {location}"
            ),
        );
    }
    assert_alone(&tree, "partition-count error 02:00.0");
    assert!(tree.run("check").out.contains("BMC"));
}

#[test]
fn a_card_that_vanished_needs_an_expected_count() {
    let mut tree = Tree::testdata("v100");
    assert_eq!(findings(tree.unplug("3b:00.0").unplug("5e:00.1"), ""), (0, vec![]));
    assert_eq!(
        findings(&tree, "--expect-gpus 4 --expect-nics 1"),
        (1, vec!["gpu-count error -".into()])
    );
    assert_eq!(
        findings(&tree, "--expect-gpus 3 --expect-nics 2"),
        (1, vec!["nic-count error -".into()])
    );
}

#[test]
fn a_link_of_unknown_state_is_not_called_asleep() {
    let mut tree = Tree::testdata("v100");
    // Either end of a link tells its state.
    tree.0.retain(|path, _| !path.ends_with("/current_link_width"));
    let skipped = entries(&tree.json("check"), "not_checked", "link-width").to_string();
    assert!(skipped.contains("is unknown") && !skipped.contains("asleep"), "{skipped}");
}

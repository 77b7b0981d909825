//! Output that shows CPUs or NICs, and cannot show a GPU.

use gputopo::Machine;
use serde_json::json;

use crate::common::{Run, each, invariants, run_on};

const ALL: &str = include_str!("../../testdata/listings/host-tools.txt");

fn run(text: &str, args: &str) -> Run {
    run_on(text.as_bytes(), args)
}

#[test]
fn each_opens_alone_and_says_nothing_of_gpus() {
    let ibstat = "CA 'mlx5_0'\n\tPort 1:\n\t\tState: Active\n";
    let numactl = "available: 1 nodes (0)\nnode 0 cpus: 0 1 2 3\nnode 0 size: 1000 MB\n";
    for text in ALL.split("$ ").skip(1).chain([ibstat, numactl]) {
        let list = run(text, "list").ok();
        assert!(list.contains("mlx5_0") || list.contains("0-3"), "{list}");
        assert!(list.contains("cannot show GPUs") && !list.contains("No GPU"), "{list}");
        for args in ["check", "check --expect-gpus 0", "check --expect-gpus 8"] {
            let check = run(text, args);
            assert!(check.code == 2 && !check.out.contains("no GPU"), "{check:?}");
        }
        for args in ["matrix", "export labels", "nccl"] {
            run(text, args).refused("cannot show GPUs");
        }
        invariants::of_capture(&Machine::from_reader(text.as_bytes()).unwrap());
    }
}

#[test]
fn lscpu_gives_the_nodes_only_if_it_lists_them_all() {
    let nodes = |text: &str| -> Option<Vec<String>> {
        let topology = Machine::from_reader(text.as_bytes()).unwrap().topology().unwrap();
        Some(topology.numa_nodes()?.iter().map(|node| node.cpus().unwrap().to_string()).collect())
    };
    let lscpu = ALL[..ALL.find("$ ibv").unwrap()].trim_end();
    let flat: String = lscpu.lines().map(|line| format!("{}\n", line.trim())).collect();
    for text in [lscpu, &flat] {
        assert_eq!(nodes(text).unwrap(), ["0-3,8-11", "4-7,12-15"]);
    }
    for lost in ["5", ",12-15", "  NUMA node1 CPU(s):      4-7,12-15"] {
        assert_eq!(nodes(lscpu.strip_suffix(lost).unwrap()), None, "{lost}");
    }
}

#[test]
fn an_interface_that_is_down_is_no_port_that_is() {
    let list = run(ALL, "list --json").json();
    let nics = &list["nics"];
    assert_eq!(each(nics, "/interfaces/0"), json!(["ibp26s0", "ens1f0", "ens1f1"]));
    assert_eq!(each(nics, "/ports/0/state"), json!(["active", "active", null]));
    assert!(run(ALL, "list").out.contains("400 Gb/s"));
    assert_eq!(run(&run(ALL, "dump").ok(), "list --json").json()["nics"], *nics);
}

#[test]
fn a_port_without_a_subnet_manager_fails() {
    let verbose = "0000:1a:00.0 mlx5_0 (MT4129 - MT0000X00000) ConnectX-7 single port fw 28.39.1002 \
                   port 1 (INIT  ) ==> ib0 (Down)\n";
    assert_eq!(run(verbose, "list --json").json()["nics"][0]["address"], "0000:1a:00.0");
    for text in [verbose, &ALL.replace("PORT_ACTIVE (4)", "PORT_INIT (2)")] {
        assert_eq!(run(text, "check --json").faults(), ["nic-down"]);
    }
}

#[test]
fn a_bug_report_without_numactl_gives_nodes_and_cpus() {
    let rule = format!("\n{}\n\n", "_".repeat(44));
    let cpuinfo: String = (0..4)
        .map(|cpu| format!("processor\t: {cpu}\nphysical id\t: 0\nsiblings\t: 4\n\n"))
        .collect();
    let report = |online: &str| {
        let gpu = "0000:01:00.0";
        let sections = [
            "Start of NVIDIA bug report log file.\n".to_owned(),
            format!("*** /sys/devices/system/node/online\n{online}\n"),
            format!("*** /sys/bus/pci/devices/{gpu}/local_cpulist\n0-3\n"),
            format!("*** /sys/bus/pci/devices/{gpu}/numa_node\n-1\n"),
            format!("*** /proc/cpuinfo\n{cpuinfo}"),
            format!("*** /proc/driver/nvidia/gpus/{gpu}/information\nModel: Tesla T4\n"),
            "End of NVIDIA bug report log file.\n".to_owned(),
        ];
        sections.join(&rule)
    };
    for (online, node, cpus) in [
        ("0", json!(0), json!("0-3")),
        ("[cut]", json!(null), json!("0-3")),
        ("0-1", json!(null), json!(null)),
    ] {
        let gpu = run(&report(online), "list --json").json()["gpus"][0].take();
        assert_eq!([&gpu["numa_node"], &gpu["cpus"]], [&node, &cpus], "{online}");
        invariants::of_capture(&Machine::from_reader(report(online).as_bytes()).unwrap());
    }
}

//! A fleet against its own majority, and against an earlier day.

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::common::tree::MANIFEST;
use crate::common::{Run, Tree, run};

const MONDAY: u64 = 1_700_000_000;
const TUESDAY: u64 = MONDAY + 86_400;
const DEAD_PORT: &str = "infiniband/mlx5_0/ports/1/state=1: DOWN; \
                         infiniband/mlx5_0/ports/1/phys_state=2: Polling";

fn node(number: u32, time: u64) -> Tree {
    let mut tree = Tree::testdata("v100");
    for bus in ["18", "3b", "86", "af"] {
        let information = format!("proc/driver/nvidia/gpus/0000:{bus}:00.0/information");
        tree.replace(&information, "7e57da7a", &format!("{number:08x}"));
    }
    let section = json!({ "collected_at_unix": time });
    let sections = json!({ "topology": section, "health": section });
    tree.set("proc/sys/kernel/hostname", format!("n{number}"))
        .set(MANIFEST, json!({ "format": 1, "sections": sections }).to_string());
    tree
}

struct Day(TempDir);

impl Day {
    /// The nodes `n1` to `n{count}`, each as `change` leaves it.
    fn of(count: u32, time: u64, change: impl Fn(u32, &mut Tree) -> &mut Tree) -> Self {
        let day = Self(tempfile::tempdir().unwrap());
        for number in 1..=count {
            day.add(&format!("n{number}"), change(number, &mut node(number, time)));
        }
        day
    }

    fn add(&self, name: &str, tree: &Tree) {
        std::fs::write(self.0.path().join(format!("{name}.tar")), tree.tar()).unwrap();
    }

    fn fleet(&self, args: &str) -> Run {
        run(&format!("fleet {} {args}", self.0.path().display()))
    }

    fn since(&self, earlier: &Self, args: &str) -> Run {
        self.fleet(&format!("--since {} {args}", earlier.0.path().display()))
    }
}

/// Each node of `list` by its file's name, with the ids of its findings.
fn told(list: &Value) -> Vec<String> {
    let tell = |node: &Value| {
        let path = node["path"].as_str().or(node.as_str()).unwrap();
        let name = path.rsplit('/').next().unwrap().trim_end_matches(".tar");
        let findings = node["findings"].as_array().into_iter().flatten();
        findings.fold(name.to_owned(), |text, it| text + " " + it["id"].as_str().unwrap())
    };
    let mut lines: Vec<_> = list.as_array().unwrap().iter().map(tell).collect();
    lines.sort();
    lines
}

fn with_counts(tree: &mut Tree, flaps: u32, corrected: u32) -> &mut Tree {
    tree.set_pci("5e:00.0", &format!("infiniband/mlx5_0/ports/1/counters/link_downed={flaps}"))
        .set_pci("18:00.0", &format!("aer_dev_correctable=TOTAL_ERR_COR {corrected}"))
}

#[test]
fn a_node_that_lacks_what_most_have_is_unhealthy_once_with_each_fault() {
    let day = Day::of(6, MONDAY, |number, tree| match number {
        2 => tree.set_pci("5e:00.0", DEAD_PORT),
        3 => tree.unplug("86:00.0").set_pci("18:00.0", "current_link_width=8"),
        _ => tree,
    });
    let fleet = day.fleet("--check --json");
    assert_eq!(fleet.code, 1);
    assert_eq!(told(&fleet.json()["unhealthy"]), ["n2 baseline", "n3 baseline link-width"]);
    let text = day.fleet("").out;
    assert_eq!(text.lines().filter(|line| line.trim() == "n3").count(), 1, "{text}");
}

#[test]
fn what_half_or_all_of_a_kind_lack_is_no_fault() {
    for uncabled in [2, 4] {
        let day = Day::of(4, MONDAY, |number, tree| match number <= uncabled {
            true => tree.set_pci("5e:00.0", DEAD_PORT),
            false => tree,
        });
        assert_eq!(day.fleet("--check").code, 0, "{uncabled}");
    }
}

#[test]
fn since_tells_what_is_new_mended_silent_and_replaced() {
    let monday = Day::of(6, MONDAY, |number, tree| match number {
        1 | 2 => tree.set_pci("18:00.0", "current_link_width=8"),
        _ => tree,
    });
    let tuesday = Day::of(5, TUESDAY, |number, tree| match number {
        2 | 3 => tree.set_pci("18:00.0", "current_link_width=8"),
        4 => tree.replace("proc/driver/nvidia/gpus/0000:3b:00.0/information", "-4000-", "-4111-"),
        _ => tree,
    });
    let changes = &tuesday.since(&monday, "--json").json()["changes"];
    assert_eq!(told(&changes["new"]), ["n3 baseline link-width"]);
    assert_eq!(told(&changes["mended"]), ["n1 link-width"]);
    assert_eq!(told(&changes["silent"]), ["n6"]);
    assert_eq!(told(&changes["replaced"]), ["n4"]);
    assert!(tuesday.since(&monday, "").first_line().contains("new faults on 1 node, 1 mended"));
}

#[test]
fn what_a_node_had_earlier_is_its_own_baseline_even_where_all_have_lost_it() {
    let monday = Day::of(3, MONDAY, |_, tree| tree);
    let tuesday = Day::of(3, TUESDAY, |_, tree| tree.set_pci("5e:00.0", DEAD_PORT));
    let fleet = tuesday.since(&monday, "--check --json");
    assert_eq!(
        told(&fleet.json()["changes"]["new"]),
        ["n1 baseline", "n2 baseline", "n3 baseline"]
    );

    let since = format!("check --json --since {}/n1.tar", monday.0.path().display());
    let mut later = node(1, TUESDAY);
    assert_eq!(later.unplug("86:00.0").run(&since).faults(), ["baseline"]);
    assert_eq!(later.run(&format!("{since} --rules 2")).code, 0);
}

#[test]
fn a_loss_is_mended_when_the_device_is_back_and_not_when_most_share_it() {
    let lacking = |time, nodes: &[u32]| {
        Day::of(3, time, |number, tree| match nodes.contains(&number) {
            true => tree.unplug("18:00.0"),
            false => tree,
        })
    };
    let monday = lacking(MONDAY, &[3]);
    let spread = lacking(TUESDAY, &[2, 3]).since(&monday, "--json").json();
    assert_eq!(told(&spread["unhealthy"]), ["n2 baseline", "n3 baseline"]);
    assert_eq!(spread["changes"]["mended"], json!([]));
    let back = lacking(TUESDAY, &[]).since(&monday, "--json");
    assert_eq!(
        (told(&back.json()["changes"]["mended"]), back.code),
        (vec!["n3 baseline".into()], 0)
    );
}

#[test]
fn a_logged_fault_stands_until_the_log_shows_that_it_is_over() {
    let xid = |second| format!("4,1,{second}000000,-;NVRM: Xid (PCI:0000:18:00): 48, pid=1, DBE\n");
    let quiet = "6,9,80000000000,-;usb 1-1: new device\n";
    let monday = Day::of(4, MONDAY, |_, tree| tree.set("dev/kmsg", xid(100) + quiet));
    let tuesday = Day::of(4, TUESDAY, |number, tree| match number {
        1 => tree.set("dev/kmsg", xid(100) + quiet),
        2 => tree.set("dev/kmsg", xid(100) + &xid(900) + quiet),
        3 => tree.set("dev/kmsg", quiet),
        _ => tree.set("dev/kmsg", "5,0,0,-;Linux version 6.1.0\n".to_owned() + quiet),
    });
    let fleet = tuesday.since(&monday, "--json").json();
    assert_eq!(told(&fleet["unhealthy"]), ["n1 kernel-log", "n2 kernel-log"]);
    assert_eq!(told(&fleet["changes"]["new"]), ["n2 kernel-log"]);
    assert_eq!(told(&fleet["changes"]["unchecked"]), ["n3 kernel-log"]);
    assert_eq!(told(&fleet["changes"]["mended"]), ["n4 kernel-log"]);
}

#[test]
fn an_equal_count_after_a_reboot_is_new() {
    let day = |time, boots: [u32; 2]| {
        Day::of(2, time, |number, tree| {
            let id = format!("{:08}-0000-4000-8000-000000000000\n", boots[number as usize - 1]);
            tree.set("proc/sys/kernel/random/boot_id", id)
                .set_pci("18:00.0", "aer_dev_fatal=TOTAL_ERR_FATAL 1")
        })
    };
    let changes = &day(TUESDAY, [1, 3]).since(&day(MONDAY, [1, 2]), "--json").json()["changes"];
    assert_eq!(told(&changes["unchanged"]), ["n1 aer-errors"]);
    assert_eq!(told(&changes["new"]), ["n2 aer-errors"]);
}

#[test]
fn a_node_is_known_again_with_a_domain_or_by_its_parts_alone() {
    const NAME: &str = "proc/sys/kernel/hostname";
    let monday = Day::of(2, MONDAY, |number, tree| match number {
        1 => with_counts(tree, 0, 0),
        _ => with_counts(tree, 0, 0).set(NAME, "localhost"),
    });
    let tuesday = Day::of(1, TUESDAY, |_, tree| with_counts(tree, 1, 0).set(NAME, "n1.example"));
    tuesday.add("pod", with_counts(&mut node(2, TUESDAY), 1, 0).set(NAME, "localhost"));
    let changes = &tuesday.since(&monday, "--json").json()["changes"];
    assert_eq!(told(&changes["new"]), ["n1 nic-errors", "pod nic-errors"]);
    assert_eq!(changes["silent"], json!([]));
}

#[test]
fn ecc_that_most_have_on_is_a_fault_where_it_is_off_and_saved_output_is_not_odd_for_what_it_lacks()
{
    let day = Day::of(2, MONDAY, |_, tree| tree);
    for (name, mode) in [("q1", "Enabled"), ("q2", "Enabled"), ("q3", "Disabled")] {
        let mut text = String::from("==============NVSMI LOG==============\n\n");
        for bus in ["18", "3B", "86", "AF"] {
            text += &format!(
                "GPU 00000000:{bus}:00.0\n    Product Name : Tesla V100-SXM2-32GB\n    PCI\n        \
                 Device Id : 0x1DB510DE\n    Ecc Mode\n        Current : {mode}\n    Processes : None\n\n"
            );
        }
        std::fs::write(day.0.path().join(name), text).unwrap();
    }
    let fleet = day.fleet("--json").json();
    assert_eq!(told(&fleet["unhealthy"]), ["q3 baseline"]);
    assert_eq!(fleet["groups"].as_array().unwrap().len(), 1, "{fleet}");
}

#[test]
fn with_no_majority_it_is_the_node_with_less_that_is_odd() {
    let day = Day::of(4, MONDAY, |number, tree| match number {
        1 | 2 => tree.set_pci("5e:00.0", DEAD_PORT),
        _ => tree,
    });
    std::fs::write(day.0.path().join("fleet.html"), "<!doctype html>").unwrap();
    let fleet = day.fleet("--json").json();
    assert_eq!(told(&fleet["groups"][1]["members"]), ["n1", "n2"]);
    assert_eq!(fleet["unreadable"], json!([]));
}

#[test]
fn a_node_that_stopped_reporting_is_never_a_pass() {
    let (monday, tuesday) = (Day::of(3, MONDAY, |_, it| it), Day::of(2, TUESDAY, |_, it| it));
    assert_eq!([tuesday.since(&monday, "").code, tuesday.since(&monday, "--check").code], [1, 2]);
    assert_eq!(tuesday.fleet("").code, 0);
}

#[test]
fn counters_are_judged_by_their_growth() {
    let monday = Day::of(4, MONDAY, |_, tree| with_counts(tree, 2, 5000));
    let tuesday = Day::of(4, TUESDAY, |number, tree| match number {
        1 => with_counts(tree, 3, 5000),
        2 => with_counts(tree, 2, 5101),
        3 => with_counts(tree, 2, 5100),
        _ => with_counts(tree, 2, 5000),
    });
    assert_eq!(tuesday.fleet("").code, 0);
    let changes = &tuesday.since(&monday, "--json").json()["changes"];
    assert_eq!(told(&changes["new"]), ["n1 nic-errors", "n2 aer-errors"]);
    assert_eq!(told(&changes["grown"]), ["n3 aer-errors"]);
}

#[test]
fn the_latest_capture_of_a_host_stands_and_a_stale_one_is_named() {
    let day = Day::of(3, TUESDAY, |_, tree| tree);
    day.add("z-older", node(1, MONDAY).set_pci("18:00.0", "current_link_width=8"));
    day.add("n4", &node(4, MONDAY - 1));
    let fleet = day.fleet("--json");
    assert_eq!(told(&fleet.json()["groups"][0]["members"]), ["n1", "n2", "n3", "n4"]);
    assert_eq!(told(&fleet.json()["repeated"][0]["superseded"]), ["z-older"]);
    assert_eq!((told(&fleet.json()["stale"]), fleet.code), (vec!["n4".to_owned()], 0));
}

#[test]
fn machines_that_share_only_a_host_name_stay_apart() {
    let day = Day::of(2, TUESDAY, |_, tree| tree.set("proc/sys/kernel/hostname", "gpu"));
    let mut faulty = node(3, MONDAY);
    day.add("n3", faulty.set("proc/sys/kernel/hostname", "gpu").unplug("86:00.0"));
    assert_eq!(told(&day.fleet("--json").json()["unhealthy"]), ["n3 baseline"]);
}

#[test]
fn the_inventory_has_a_row_for_each_device_and_no_formula() {
    let day = Day::of(2, MONDAY, |number, tree| match number {
        1 => {
            tree.set_all("sys/class/dmi/id", "sys_vendor==cmd|'/c calc'!A1; bios_version=@SUM(1,2)")
        }
        _ => tree.set("sys/class/dmi/id/product_name", "-1+1;+2"),
    });
    let csv = day.fleet("--inventory").ok();
    assert_eq!(csv.lines().count(), 1 + 2 * 6);
    assert!(csv.contains("'=cmd") && csv.contains("\"'@SUM(1,2)\"") && csv.contains("'-1+1;'+2"));
    let mut cells = csv.split([',', ';', '\n']).map(|cell| cell.trim_start_matches('"'));
    assert!(cells.all(|cell| !cell.starts_with(['=', '+', '-', '@'])), "{csv}");
}

#[test]
fn the_page_shows_every_node_and_the_report_of_only_the_faulty_one() {
    let day = Day::of(4, MONDAY, |number, tree| match number {
        2 => tree.set_pci("18:00.0", "current_link_width=8").set("proc/sys/kernel/hostname", "<b>"),
        _ => tree,
    });
    let page = day.fleet("--html -").out;
    assert!((1..=4).all(|number| page.contains(&format!("n{number}"))));
    assert!(page.contains("GPU-00000002") && !page.contains("GPU-00000001"));
    assert!(page.contains("&lt;b&gt;") && !page.contains("<script"));
}

#[test]
fn prometheus_has_the_counters_and_each_findings_device() {
    let mut tree = node(1, MONDAY);
    let baseline = tree.saved();
    with_counts(&mut tree, 2, 7).set_pci("5e:00.0", DEAD_PORT);
    let metrics =
        tree.run(&format!("export prometheus --baseline {}", baseline.path().display())).out;
    let value = |name: &str, labels: [&str; 2]| {
        let is_it =
            |line: &&str| line.starts_with(name) && labels.iter().all(|it| line.contains(it));
        metrics.lines().find(is_it).and_then(|line| line.rsplit(' ').next())
    };
    assert_eq!(value("gputopo_port_errors_total{", ["mlx5_0", "link_downed"]), Some("2"));
    assert_eq!(value("gputopo_pcie_errors_total{", ["GPU0", "\"correctable"]), Some("7"));
    assert_eq!(value("gputopo_finding{", ["mlx5_0", "baseline"]), Some("1"), "{metrics}");
    assert_eq!(value("gputopo_gpu_memory_errors_total{", ["GPU0", "kind"]), None);
}

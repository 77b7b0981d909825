//! `report`, its page and the picture, and the folding that it shares with `check`.

use crate::common::{Tree, run, run_from};

const TICKET: &str = "testdata/listings/ticket.md";
const MARKUP: &str = "<script>alert(1)</script>\"&";

fn narrowed(gpus: impl IntoIterator<Item = usize>) -> Tree {
    let mut tree = Tree::testdata("v100");
    for gpu in gpus {
        tree.set_pci(["18:00.0", "3b:00.0", "86:00.0", "af:00.0"][gpu], "current_link_width=8");
    }
    tree
}

#[test]
fn its_exit_code_and_findings_are_those_of_check() {
    for (args, code) in [
        ("example:mi250", 0),
        ("example:mi250 --expect-gpus 9", 1),
        (TICKET, 1),
        ("testdata/listings/host-tools.txt --ignore nic-down", 2),
    ] {
        let [check, report] = ["check", "report"].map(|name| run(&format!("{name} {args} --json")));
        assert_eq!((check.code, report.code), (code, code), "{args}");
        assert_eq!(check.json()["findings"], report.json()["findings"], "{args}");
    }
}

#[test]
fn like_findings_fold_into_one_with_one_remedy_and_all_unfolds_them() {
    let tree = narrowed([0, 1, 2]);
    for command in ["check", "report"] {
        let text = tree.run(command).out;
        assert!(text.contains("GPU0-2") && text.matches("To do").count() == 1, "{text}");
    }
    assert_eq!(tree.run("check --all").out.matches("To do").count(), 3);
}

#[test]
fn a_fold_keeps_each_devices_own_figure_and_position() {
    let mut tree = crate::slots::numbered([4, 3, 2, 1]);
    for (address, width) in [("18:00.0", 8), ("3b:00.0", 8), ("86:00.0", 4)] {
        tree.set_pci(address, &format!("current_link_width={width}"));
    }
    let text = tree.run("report").out;
    assert!(text.contains("x8 (GPU0-1) or x4 (GPU2)"), "{text}");
    assert!(["slot 4", "slot 3", "slot 2"].iter().all(|slot| text.contains(slot)), "{text}");
}

#[test]
fn every_finding_is_in_one_issue_or_in_the_history() {
    let log = "[  100.000000] NVRM: Xid (PCI:0000:18:00): 48, pid=1, name=a, DBE\n\
               [    0.000000] Linux version 6.1.0\n\
               [  200.000000] NVRM: Xid (PCI:0000:3b:00): 79, pid=1, name=a, GPU has fallen off the bus.\n";
    let tree = narrowed([1, 2, 3]);
    let report = tree.run_with(log, "report --json").json();
    let issues = report["issues"].as_array().unwrap();
    let folded = issues
        .iter()
        .flat_map(|issue| [&issue["lead"]].into_iter().chain(issue["related"].as_array().unwrap()));
    let mut told: Vec<_> = folded
        .chain([&report["history"]])
        .flat_map(|fold| fold["findings"].as_array().unwrap())
        .map(|index| index.as_u64().unwrap())
        .collect();
    told.sort_unstable();
    assert_eq!(told, [0, 1, 2, 3, 4]);
    let text = tree.run_with(log, "check").out;
    let history: Vec<_> = text.lines().filter(|line| line.contains("Xid 48")).collect();
    assert!(matches!(history[..], [line] if line.starts_with("history: ")), "{text}");
}

#[test]
fn a_machine_with_many_faults_still_fits_one_screen_and_counts_the_rest() {
    let mut log = String::new();
    for (second, xid) in [48, 64, 74, 95, 119, 140, 120, 79, 32, 38, 56, 57].iter().enumerate() {
        let bus = ["19", "3b", "4c", "5d", "9b", "bb", "cb", "db"][second % 8];
        log += &format!("[  {second}00.000000] NVRM: Xid (PCI:0000:{bus}:00): {xid}, pid=1, x\n");
    }
    let text = Tree::testdata("h100").run_with(&log, "report").out;
    let before_the_rest = text.split("And ").next().unwrap().lines().rev();
    assert!(
        before_the_rest.take(2).any(|line| line.contains("To do")) && text.contains("Xid 79"),
        "{text}"
    );
    assert!(text.lines().count() <= 40, "{text}");
    assert!(text.lines().all(|line| line.chars().count() <= 120), "{text}");
    assert!(
        text.contains("1. error") && text.contains("more, which `gputopo check` lists"),
        "{text}"
    );
}

#[test]
fn the_picture_marks_a_fault_by_words_and_a_sound_machine_by_none() {
    let picture = |tree: &Tree| tree.run("export svg").ok();
    let (sound, faulty) = (picture(&narrowed([])), picture(&narrowed([2])));
    for label in ["GPU0", "GPU3", "mlx5_1", "NUMA node 1", "package 0"] {
        assert!(sound.contains(label), "{label}");
    }
    assert!(!sound.contains("x8") && faulty.contains("runs at x8"), "{faulty}");
}

#[test]
fn text_from_an_input_is_no_markup_in_the_picture_or_the_page() {
    let mut tree = narrowed([0]);
    tree.replace("proc/driver/nvidia/gpus/0000:18:00.0/information", "Tesla", MARKUP)
        .set("proc/sys/kernel/hostname", MARKUP)
        .set("sys/class/dmi/id/product_name", MARKUP)
        .set_pci("18:00.0", &format!("label=slot {MARKUP}"));
    for args in ["export svg", "report --html -"] {
        let text = tree.run(args).out;
        assert!(text.contains("&lt;script&gt;") && !text.contains("<script"), "{args}");
    }
}

#[test]
fn the_page_fetches_nothing_and_each_of_its_links_leads_somewhere() {
    // An empty icon keeps a browser from asking a server for one.
    let page =
        narrowed([1]).run("report --html -").out.replace(r#"<link rel="icon" href="data:,">"#, "");
    for outside in ["src=", "url(", "@import", "<link", "<script"] {
        assert!(!page.contains(outside), "{outside}");
    }
    let targets: Vec<_> =
        page.split("href=\"").skip(1).map(|rest| rest.split('"').next().unwrap()).collect();
    assert_eq!(targets, ["#device1"]);
    for target in targets {
        let id = format!("id=\"{}\"", target.strip_prefix('#').unwrap());
        assert_eq!(page.matches(&id).count(), 1, "{target}");
    }
}

#[test]
fn the_page_replaces_an_earlier_page_and_no_other_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out");
    let write = || run_from(TICKET, &format!("report --html {}", path.display()));
    assert_eq!([write().code, write().code], [1, 1]);
    assert!(std::fs::read_to_string(&path).unwrap().contains("1320000000065"));
    std::fs::write(&path, "a customer's log").unwrap();
    write().refused("is no page");
    assert_eq!(std::fs::read_to_string(&path).unwrap(), "a customer's log");
}

#[test]
fn a_gpu_that_fell_off_the_bus_and_is_missing_from_its_board_is_one_fault() {
    let log = "[  200.000000] NVRM: Xid (PCI:0000:4c:00): 79, pid=1, name=a, GPU has fallen off the bus.\n";
    let report = Tree::testdata("h100").unplug("4c:00.0").run_with(log, "report");
    assert_eq!(report.first_line(), "FAIL: 1 fault on h100");
}

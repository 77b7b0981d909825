//! Live `/sys` and `/proc`, as a real kernel serves them.

mod common;

use std::path::Path;

use common::{Tree, run_from};
use serde_json::{Value, json};

/// In the machine of `common::qemu`, 23 and 24 share the switch on node 0, and 81 is alone on node 1.
const COMMANDS: [&str; 9] = [
    "path 23:00.0 24:00.0",
    "path 23:00.0 81:00.0",
    "dump",
    "list",
    "tree --all",
    "matrix",
    "check --expect-gpus 0",
    "clocks",
    "procs",
];

const FAULT: &str =
    "NVRM: Xid (PCI:0000:23:00): 79, pid=7, name=secret, GPU has fallen off the bus.";

fn boot(work: &Path) -> Tree {
    let binary = std::env::var("GPUTOPO_STATIC").expect("set GPUTOPO_STATIC");
    let mut commands = String::new();
    for (number, args) in COMMANDS.iter().enumerate() {
        commands += &format!("gputopo {args} --json > {number}.json\n");
    }
    commands += "gputopo capture --processes -o capture.tar.gz\n";
    commands += &format!(
        "echo '{FAULT}' > /dev/kmsg
         gputopo check --expect-gpus 0 --json > fault.json; echo $? > fault.code
         gputopo capture -o fault.tar.gz\n"
    );
    common::qemu::run(work, &[&binary], &commands)
}

/// `inputs` says whether an answer is of the live machine or of a capture, and what to do about a
/// check that did not run depends on that.
fn without_origin(mut answer: Value) -> Value {
    if let Some(keys) = answer.as_object_mut() {
        keys.remove("inputs");
    }
    if let Some(Value::Array(skipped)) = answer.get_mut("not_checked") {
        skipped.iter_mut().for_each(|check| check["remedy"] = Value::Null);
    }
    answer
}

/// Root reads a clean log, and then finds the line that it wrote. A user may not read the log.
fn assert_log_is_read(results: &Tree, work: &Path) {
    let report = |path: &str| serde_json::from_str::<Value>(&results.text(path)).unwrap();
    let of_log = |report: &Value, list: &str| -> Vec<Value> {
        let items = report[list].as_array().unwrap().iter();
        items.filter(|item| *item == "kernel-log" || item["id"] == "kernel-log").cloned().collect()
    };
    assert_eq!(of_log(&report("root/6.json"), "passed").len(), 1);

    let faulty = report("root/fault.json");
    let findings = of_log(&faulty, "findings");
    assert_eq!(common::each(&json!(findings), "/address"), json!(["0000:23:00.0"]));
    assert_eq!(findings[0]["severity"], "error");
    assert_eq!(results.text("root/fault.code").trim(), "1");
    let capture = work.join("results/root/fault.tar.gz");
    assert_eq!(of_log(&run_from(&capture, "check --json").json(), "findings"), findings);
    let kept = Tree::untar(&std::fs::read(capture).unwrap()).text("dev/kmsg");
    assert!(kept.contains("Xid") && !kept.contains("secret"), "{kept}");

    let denied = report("user/fault.json");
    assert!(of_log(&denied, "passed").is_empty() && of_log(&denied, "findings").is_empty());
    let reason = &of_log(&denied, "not_checked")[0]["reason"];
    assert!(reason.as_str().unwrap().contains("may not read /dev/kmsg"), "{reason}");
    let captured = run_from(work.join("results/user/fault.tar.gz"), "check --json").json();
    for (report, hint) in [(&denied, "run it as root"), (&captured, "ask the sender")] {
        let remedy = &of_log(report, "not_checked")[0]["remedy"];
        assert!(remedy.as_str().unwrap().starts_with(hint), "{remedy}");
    }
}

#[test]
#[ignore = "needs QEMU, busybox-static and cpio; set GPUTOPO_KERNEL and GPUTOPO_STATIC"]
fn live_answers_match_the_machine_and_their_own_capture() {
    let work = Path::new(env!("CARGO_TARGET_TMPDIR")).join("kernel");
    let results = boot(&work);
    results.write(&work.join("results"));
    assert_log_is_read(&results, &work);
    for (who, config_size) in [("root", 4096), ("user", 64)] {
        let live: Vec<Value> = (0..COMMANDS.len())
            .map(|at| serde_json::from_str(&results.text(&format!("{who}/{at}.json"))).unwrap())
            .collect();
        assert_eq!([&live[0]["pci"], &live[1]["pci"]], ["PIX", "SYS"]);
        let dump = &live[2];
        let function = |address: &str| {
            dump["functions"]
                .as_array()
                .unwrap()
                .iter()
                .find(|function| function["address"] == address)
                .unwrap()
        };
        let facts = |address| {
            json!([
                function(address)["numa_node"],
                function(address)["role"],
                function(address)["iommu_group"].is_number()
            ])
        };
        assert_eq!(
            ["0000:23:00.0", "0000:24:00.0", "0000:81:00.0"].map(facts),
            [json!([0, "display", true]), json!([0, "network", true]), json!([1, "display", true])]
        );
        assert_eq!(
            (common::each(&dump["numa_nodes"], "/cpus"), &dump["gpus"], &dump["warnings"]),
            (json!(["0-1", "2-3"]), &json!([]), &json!([]))
        );
        assert_eq!(live[8]["complete"], who == "root");

        let capture = work.join(format!("results/{who}/capture.tar.gz"));
        for (args, live) in COMMANDS.iter().zip(&live) {
            let captured = run_from(&capture, &format!("{args} --json")).json();
            assert_eq!(without_origin(captured), without_origin(live.clone()), "{who}: {args}");
        }
        let files = Tree::untar(&std::fs::read(&capture).unwrap());
        assert_eq!(files.bytes(&format!("{}/config", files.pci("24:00.0"))).len(), config_size);
        assert_eq!(
            gputopo::Machine::open(&capture).unwrap().view().unwrap().privileged(),
            Some(who == "root")
        );
    }
}

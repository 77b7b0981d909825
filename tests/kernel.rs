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
    "check",
    "clocks",
    "procs",
];

fn boot(work: &Path) -> Tree {
    let binary = std::env::var("GPUTOPO_STATIC").expect("set GPUTOPO_STATIC");
    let mut commands = String::new();
    for (number, args) in COMMANDS.iter().enumerate() {
        commands += &format!("gputopo {args} --json > {number}.json\n");
    }
    commands += "gputopo capture --processes -o capture.tar.gz\n";
    common::qemu::run(work, &[&binary], &commands)
}

#[test]
#[ignore = "needs QEMU, busybox-static and cpio; set GPUTOPO_KERNEL and GPUTOPO_STATIC"]
fn live_answers_match_the_machine_and_their_own_capture() {
    let work = Path::new(env!("CARGO_TARGET_TMPDIR")).join("kernel");
    let results = boot(&work);
    results.write(&work.join("results"));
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
            assert_eq!(
                &run_from(&capture, &format!("{args} --json")).json(),
                live,
                "{who}: {args}"
            );
        }
        let files = Tree::untar(&std::fs::read(&capture).unwrap());
        assert_eq!(files.bytes(&format!("{}/config", files.pci("24:00.0"))).len(), config_size);
        assert_eq!(
            gputopo::Machine::open(&capture).unwrap().view().unwrap().privileged(),
            Some(who == "root")
        );
    }
}

//! Which part a device is: its serial and module, in findings, in `diff` and under redaction.

use gputopo::CaptureOptions;
use gputopo::check::CheckId;
use serde_json::{Value, json};

use crate::common::tree::capture;
use crate::common::{Tree, each, run, run_from, run_on};
use crate::sketch::{A100_PCIE, A100_SXM, Sketch, words};
use crate::slots::numbered;

const TICKET: &str = "testdata/listings/ticket.md";
const INFORMATION: &str = "proc/driver/nvidia/gpus/0000:3b:00.0/information";

fn modules(id: &str, numbers: [u32; 2]) -> Sketch {
    let mut sketch = Sketch::with_gpus(id, 2);
    let name = if id == A100_SXM { "A100-SXM4-80GB" } else { "A100 80GB PCIe" };
    sketch.query(|gpu| {
        format!(
            "    Product Name : NVIDIA {name}\n    \
             Serial Number : 165000000000{gpu}\n    Board Part Number : 692-2G506-0200-002\n    \
             Module ID : {}\n    GPU Reset Status\n        Reset Required : {}",
            numbers[gpu],
            ["No", "Yes"][gpu]
        )
    });
    sketch
}

fn listed(sketch: &Sketch, options: CaptureOptions, key: &str) -> Value {
    each(&run_on(&capture(&sketch.machine(), options), "list --json").json()["gpus"], key)
}

#[test]
fn the_machine_is_named_by_its_firmware_less_any_filler() {
    let host = |files| {
        let mut tree = Tree::testdata("v100");
        let host = tree.set_all("sys/class/dmi/id", files).json("list")["host"].clone();
        json!([host["vendor"], host["product"], host["bios"], host["driver"]])
    };
    assert_eq!(
        host("sys_vendor=Acme; product_name=G400; bios_version=2.7"),
        json!(["Acme", "G400", "2.7", "450.51.06"])
    );
    assert_eq!(
        host("sys_vendor=To Be Filled By O.E.M.; product_name=Default string"),
        json!([null, null, null, "450.51.06"])
    );
}

#[test]
fn a_module_id_counts_only_for_a_module_and_only_if_no_other_has_it() {
    let ids = |id, numbers| listed(&modules(id, numbers), Default::default(), "/module_id");
    assert_eq!(ids(A100_SXM, [4, 2]), json!([4, 2]));
    assert_eq!(ids(A100_SXM, [1, 1]), json!([null, null]));
    assert_eq!(ids(A100_PCIE, [4, 2]), json!([null, null]));
}

#[test]
fn a_finding_names_the_position_and_the_part() {
    let report = modules(A100_SXM, [4, 2]).check();
    let message = words(&report, CheckId::NeedsReset);
    assert!(message.contains("GPU1 (0000:02:00.0, module 2, serial 1650000000001)"), "{message}");
}

#[test]
fn amdgpu_states_its_module_its_serial_and_its_pod() {
    let pod = "11111111-2222-3333-4444-555555555555";
    let files = |kind| {
        format!(
            "xgmi_physical_id=5; board_info=type : {kind}; serial_number=ZZ692251; \
             product_number=102-G30211; ualink/ppod_id={pod}; ualink/vpod_id=3"
        )
    };
    let mut tree = Tree::testdata("mi210");
    tree.set_pci("03:00.0", &files("oam")).set_pci("26:00.0", &files("cem").replace('5', "6"));
    let gpus = tree.json("list")["gpus"].clone();
    let facts = ["module_id", "serial", "part_number"].map(|key| gpus[0][key].clone());
    assert_eq!(json!(facts), json!([5, "ZZ692251", "102-G30211"]));
    assert_eq!((&gpus[0]["pod"]["id"], &gpus[1]["module_id"]), (&json!(pod), &Value::Null));

    let redacted = capture(&tree.machine().unwrap(), CaptureOptions::default().redact(true));
    let list = run_on(&redacted, "list --json").ok();
    assert!(!list.contains("ZZ") && !list.contains(pod) && list.contains("102-G30211"), "{list}");
}

#[test]
fn a_lost_gpu_is_named_by_its_port_and_by_the_kernel_log_with_the_time() {
    let findings = &run_from(TICKET, "check --json").json()["findings"];
    assert_eq!(each(findings, "/position"), json!(["slot 2", "slot 2"]));
    assert_eq!(each(findings, "/serial"), json!(["1320000000065", "1320000000065"]));
    assert_eq!(findings[1]["time"]["clock"], "2026-03-03T04:12:07");
}

#[test]
fn a_serial_among_the_mixed_lines_of_two_gpus_is_given_to_neither() {
    let gpu_at = |bus| {
        format!("NVRM: GPU at PCI:0000:{bus}:00: GPU-7e57da7a-0000-4000-8000-0000000000{bus}")
    };
    let serial = |number| format!("NVRM: GPU Board Serial Number: {number}");
    let serials = |lines: [String; 4]| {
        let log: String = lines.iter().map(|line| format!("[  100.000000] {line}\n")).collect();
        let list = Tree::testdata("v100").run_with(&log, "list --json").json();
        each(&list["gpus"], "/serial")
    };
    assert_eq!(
        serials([gpu_at("18"), serial("1111"), gpu_at("3b"), serial("2222")]),
        json!(["1111", "2222", null, null])
    );
    assert_eq!(
        serials([gpu_at("18"), gpu_at("3b"), serial("1111"), serial("2222")]),
        json!([null, null, null, null])
    );
}

#[test]
fn a_gpu_that_is_gone_takes_its_part_only_from_a_baseline_of_the_same_node() {
    let mut now = Tree::testdata("v100");
    now.unplug("3b:00.0");
    let missing = |baseline: &Tree| {
        let file = baseline.saved();
        let report = now.json(&format!("check --baseline {}", file.path().display()));
        let findings = report["findings"].as_array().unwrap();
        let found = findings.iter().find(|it| it["address"] == "0000:3b:00.0").unwrap();
        json!([found["position"], found["uuid"]])
    };
    let mut baseline = numbered([4, 3, 2, 1]);
    assert_eq!(missing(&baseline), json!(["slot 3", "GPU-7e57da7a-0000-4000-8000-00000000003b"]));
    assert_eq!(missing(baseline.set("proc/sys/kernel/hostname", "other")), json!(["slot 3", null]));
}

#[test]
fn diff_tells_a_replacement_on_one_node_and_none_between_two() {
    let before = numbered([4, 3, 2, 1]);
    let diff = |after: &Tree| {
        let [before, after] = [&before, after].map(Tree::saved);
        run(&format!("diff {} {}", before.path().display(), after.path().display()))
    };
    let mut after = before.clone();
    let swapped = diff(after.replace(INFORMATION, "7e57da7a", "0badc0de"));
    assert_eq!((swapped.code, swapped.out.lines().count()), (1, 1));
    assert!(swapped.out.starts_with("GPU1 (0000:3b:00.0, slot 3) was replaced: UUID GPU-7e57da7a"));
    assert_eq!(diff(after.set("proc/sys/kernel/hostname", "other")).code, 0);
}

#[test]
fn redaction_replaces_the_serials_of_every_source_and_keeps_the_positions() {
    let redact = || CaptureOptions::default().redact(true);
    let sketch = modules(A100_SXM, [4, 2]);
    let serials = listed(&sketch, redact(), "/serial");
    assert!(serials[0].is_string() && serials[0] != serials[1], "{serials}");
    assert!(!serials.to_string().contains("165000"));
    assert_eq!(listed(&sketch, redact(), "/module_id"), json!([4, 2]));

    for (path, serial) in
        [(TICKET, "1320000000065"), ("testdata/listings/lspci.txt", "SECRETSERIAL")]
    {
        let machine = gputopo::Machine::open(path).unwrap();
        let is_kept = |options| {
            let kept = Tree::untar(&capture(&machine, options));
            kept.text(crate::common::tree::MANIFEST).contains(serial)
        };
        assert!(is_kept(Default::default()) && !is_kept(redact()), "{path}");
    }
}

#[test]
fn the_two_dies_of_one_module_have_no_module_ids_of_their_own() {
    let mut tree = Tree::testdata("mi250");
    for (id, address) in ["15:00.0", "18:00.0"].into_iter().enumerate() {
        tree.set_pci(
            address,
            &format!("xgmi_physical_id={id}; board_info=type : oam; serial_number=S1"),
        );
    }
    assert_eq!(tree.json("list")["gpus"][1]["module_id"], Value::Null);
}

#[test]
fn where_buses_are_numbered_anew_the_part_that_is_gone_is_named() {
    let saved = |serials: &[u32]| {
        let mut csv = String::from("index, name, pci.bus_id, serial\n");
        for (index, serial) in serials.iter().enumerate() {
            csv += &format!(
                "{index}, NVIDIA RTX A6000, 00000000:0{}:00.0, 132000000000{serial}\n",
                index + 3
            );
        }
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, csv).unwrap();
        file
    };
    let files = [saved(&[1, 2, 3]), saved(&[1, 3])];
    let [before, after] = files.each_ref().map(|file| file.path().display());
    let report = run(&format!("report {after} --baseline {before} --json")).json();
    assert_eq!(each(&report["parts"], "/serial"), json!(["1320000000002"]));
    let diff = run(&format!("diff {before} {after}")).out;
    assert!(diff.contains("serial 1320000000002, is gone") && !diff.contains("replaced"), "{diff}");
}

#[test]
fn a_logged_fault_is_of_the_part_that_the_log_names_and_only_until_a_boot() {
    let named = "[  100.000000] NVRM: GPU at PCI:0000:18:00: GPU-0badc0de-0000-4000-8000-000000000018\n\
                 [  100.000000] NVRM: GPU Board Serial Number: 1320000000777\n";
    let xid = "[  100.000000] NVRM: Xid (PCI:0000:18:00): 48, pid=1, DBE\n";
    let finding = |log: &str| {
        Tree::testdata("v100").run_with(log, "check --json").json()["findings"][0].clone()
    };
    let replaced = finding(&[named, xid].concat());
    assert_eq!(replaced["serial"], "1320000000777");
    assert!(replaced["message"].as_str().unwrap().contains("names another part"));

    let serial = |log: String| {
        run_on(log.as_bytes(), "check --json").json()["findings"][0]["serial"].clone()
    };
    let failed = "[   19.000000] NVRM: GPU 0000:18:00.0: RmInitAdapter failed! (0x62:0x40:2404)\n";
    let old_form = "[  101.000000] NVRM: GPU at 0000:18:00.0 has fallen off the bus.\n";
    assert_eq!(serial([named, xid, old_form].concat()), "1320000000777");
    assert_eq!(
        serial([named, xid, "[    0.000000] Linux version 6.1.0\n", failed].concat()),
        Value::Null
    );
    assert_eq!(serial([xid, named.trim_end_matches("777\n")].concat()), Value::Null);
}

#[test]
fn lines_after_an_elision_may_be_another_devices_and_name_no_part() {
    let lspci = std::fs::read_to_string("testdata/listings/lspci.txt").unwrap();
    let lspci = lspci.replace("\t\t\t[SN]", "...\n\t\t\t[SN]");
    let query = "==============NVSMI LOG==============\n\nGPU 00000000:18:00.0\n    \
                 Product Name : Tesla V100-SXM2-32GB\n...\n    Serial Number : SECRETSERIAL\n";
    let slots =
        "System Slot Information\n\tDesignation: SECRETSERIAL\n...\n\tBus Address: 0000:03:00.0\n";
    for text in [lspci.clone(), query.into(), lspci + "\n" + slots] {
        let captured =
            capture(&gputopo::Machine::from_reader(text.as_bytes()).unwrap(), Default::default());
        for input in [text.as_bytes(), &captured] {
            assert!(!run_on(input, "list --json").ok().contains("SECRETSERIAL"), "{text}");
        }
    }
}

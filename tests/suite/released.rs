//! Files that a release wrote. They are never regenerated, and must open, whole, for good.

use serde_json::{Value, json};

use crate::common::tree::MANIFEST;
use crate::common::{Tree, each, run_from, run_on};

const CAPTURE: &str = "testdata/released/format-1.tar.gz";
const DUMP: &str = "testdata/released/schema-1.json";

/// Later releases may add keys, and nothing else.
#[track_caller]
fn assert_holds(new: &Value, old: &Value, at: &str) {
    match (new, old) {
        (Value::Object(new), Value::Object(old)) => old.iter().for_each(|(key, old)| {
            assert_holds(
                new.get(key).unwrap_or_else(|| panic!("{at}/{key} is gone")),
                old,
                &format!("{at}/{key}"),
            )
        }),
        (Value::Array(new), Value::Array(old)) if new.len() == old.len() => {
            new.iter().zip(old).for_each(|(new, old)| assert_holds(new, old, at))
        }
        _ => assert!(new == old || at.ends_with("/message"), "{at}: {new} was {old}"),
    }
}

#[test]
fn a_schema_1_dump_and_a_format_1_capture_open_whole() {
    let released = serde_json::from_str(&std::fs::read_to_string(DUMP).unwrap()).unwrap();
    for path in [DUMP, CAPTURE] {
        assert_holds(&run_from(path, "dump").json(), &released, "");
    }
}

#[test]
fn every_section_of_a_format_1_capture_is_read() {
    let json = |args: &str| run_from(CAPTURE, &format!("{args} --json")).json();
    assert_eq!(json("list")["hidden_kfd_nodes"], json!([2]));
    assert_eq!(each(&json("procs")["processes"], "/evidence"), json!(["nvidia-smi", "kfd"]));
    assert_eq!(each(&json("check")["findings"], "/id"), json!(["aer-errors"]));
    let clocks = json("clocks");
    assert_eq!([0, 1].map(|at| clocks["gpus"][at]["graphics"]["current_mhz"].clone()), [800, 1290]);
    assert_eq!(each(&json("plan")["ranks"], "/cpus"), json!(["0-3", null]));
}

#[test]
fn the_capture_of_a_real_kernel_opens() {
    let path = run_from("testdata/qemu.tar.gz", "path 23:00.0 24:00.0 --json").json();
    assert_eq!((&path["pci"], &path["warnings"]), (&json!("PIX"), &json!([])));
}

#[test]
fn a_capture_of_listings_and_its_dump_open_whole() {
    let [capture, dump] = ["format-1-listings.tar.gz", "schema-1-listings.json"]
        .map(|name| format!("testdata/released/{name}"));
    let released = serde_json::from_str(&std::fs::read_to_string(&dump).unwrap()).unwrap();
    for path in [&dump, &capture] {
        assert_holds(&run_from(path, "dump").json(), &released, "");
    }
    assert!(run_from(capture, "check --rules 2").out.contains("Xid 79"));
}

#[test]
fn a_later_releases_key_or_value_costs_that_field() {
    let v100 = Tree::testdata("v100");
    let mut dump = v100.json("dump");
    dump["gpus"][1]["state"] = "draining".into();
    dump["gpus"][1]["provenance"]["voltage"] = "observed".into();
    dump["gpus"][1]["provenance"]["uuid"] = "measured".into();
    dump["nics"][0]["ports"][0]["state"] = "training".into();
    dump["cooling"] = json!({ "liquid": true });
    let list = run_on(dump.to_string().as_bytes(), "list --json").json();
    assert_eq!(each(&list["gpus"], "/state"), json!(["ready", null, "ready", "ready"]));
    assert_eq!(list["gpus"][1]["uuid"], dump["gpus"][1]["uuid"]);
    assert_eq!(list["warnings"].as_array().unwrap().len(), 5);

    let mut captured = v100.clone();
    let imports = json!({ "imports": { "outputs": [{ "dmon": [] }] } });
    captured.set(MANIFEST, json!({ "format": 1, "sections": imports }).to_string());
    let list = captured.run("list");
    assert!(
        list.err.contains("\"dmon\" is not known to this release") && list.ok().contains("GPU3")
    );
}

const NVIDIA_SMI: &str = "testdata/released/format-1-nvidia-smi.tar.gz";
const ROCM: &str = "testdata/released/format-1-rocm.tar.gz";

/// A new capture of the one at `path`, and all the text in it.
fn captured_again(path: &str, args: &str) -> (Vec<u8>, String) {
    let folder = tempfile::tempdir().unwrap();
    let out = folder.path().join("again.tar.gz");
    run_from(path, &format!("capture {args} -o {}", out.display())).ok();
    let archive = std::fs::read(out).unwrap();
    let mut bytes = Vec::new();
    std::io::copy(&mut flate2::read::GzDecoder::new(&archive[..]), &mut bytes).unwrap();
    (archive, String::from_utf8_lossy(&bytes).into_owned())
}

#[test]
fn the_records_of_nvidia_smi_and_rocm_open_whole_and_survive_another_capture() {
    for (capture, dump) in [(NVIDIA_SMI, "nvidia-smi"), (ROCM, "rocm")] {
        let dump = std::fs::read_to_string(format!("testdata/released/schema-1-{dump}.json"));
        let released = serde_json::from_str(&dump.unwrap()).unwrap();
        assert_holds(&run_from(capture, "dump").json(), &released, "");
        let (again, _) = captured_again(capture, "--processes");
        assert_holds(&run_on(&again, "dump").json(), &released, "");
    }
}

#[test]
fn the_records_of_nvidia_smi_keep_their_faults_readings_and_processes() {
    let (again, _) = captured_again(NVIDIA_SMI, "--processes");
    for archive in [std::fs::read(NVIDIA_SMI).unwrap(), again] {
        let check = run_on(&archive, "check").out;
        for fault in [
            "errors: 2",
            "runs at x8",
            "retirement pending",
            "HW Slowdown",
            "failures: 3",
            "retries: 9",
        ] {
            assert!(check.contains(fault), "{fault} is not in {check}");
        }
        assert!(run_on(&archive, "clocks").out.contains("61.5 W, cap 300 W"));
        let processes = &run_on(&archive, "procs --json").json()["processes"];
        assert_eq!(each(processes, "/name"), json!(["train", "serve", "train"]));
    }
}

#[test]
fn records_are_cut_and_redacted_when_they_are_captured_again() {
    let (_, plain) = captured_again(NVIDIA_SMI, "");
    assert!(plain.contains("7e57da7a") && !plain.contains("train") && !plain.contains("serve"));
    for capture in [NVIDIA_SMI, ROCM] {
        let (archive, text) = captured_again(capture, "--redact --processes");
        for identity in ["7e57da7a", "train", "serve", "rack7"] {
            assert!(!text.contains(identity), "{identity} in {text}");
        }
        let gpus = &run_on(&archive, "list --json").json()["gpus"];
        assert!(gpus[0]["uuid"].is_string() && gpus[0]["uuid"] != gpus[1]["uuid"]);
    }
}

#[test]
fn the_captures_and_dumps_of_0_2_open_whole_and_survive_another_capture() {
    for name in ["job", "ticket", "nccl-log"] {
        let capture = format!("testdata/released/format-1-{name}.tar.gz");
        let dump = format!("testdata/released/schema-1-{name}.json");
        let released = serde_json::from_str(&std::fs::read_to_string(&dump).unwrap()).unwrap();
        for path in [&dump, &capture] {
            assert_holds(&run_from(path, "dump").json(), &released, name);
        }
        let (again, _) = captured_again(&capture, "");
        assert_holds(&run_on(&again, "dump").json(), &released, name);
    }
}

#[test]
fn the_captures_of_0_2_keep_what_no_dump_holds() {
    let findings = |name: &str, command: &str| {
        let capture = format!("testdata/released/format-1-{name}.tar.gz");
        run_from(capture, &format!("{command} --json")).json()["findings"].clone()
    };
    let job = findings("job", "doctor --nodes 2");
    for id in ["needs-reset", "kernel-log", "shm-size", "link-disabled", "memlock"] {
        assert!(each(&job, "/id").as_array().unwrap().contains(&json!(id)), "no {id} in {job}");
    }
    assert!(job.to_string().contains("docker run --shm-size"), "{job}");
    assert_eq!(findings("ticket", "check")[1]["time"]["clock"], "2026-03-03T04:12:07");
    assert_eq!(
        each(&findings("nccl-log", "doctor"), "/id"),
        json!(["shm-size", "nccl-transport", "nccl-transport", "nccl-transport"])
    );
}

//! Kernel logs.

use serde_json::Value;

use crate::common::{Run, Tree, command, corpus, run_from};

fn check(machine: impl AsRef<std::ffi::OsStr>, log: &str, more: &[&str]) -> Run {
    let mut command = command("check --json --from");
    Run::of(command.arg(machine).arg("--with").arg(corpus(log)).args(more), &[])
}

/// Each as `SEVERITY: MESSAGE: REMEDY`, the worst first.
fn findings(report: &Value) -> Vec<String> {
    let all = report["findings"].as_array().unwrap().iter();
    let words = |finding: &Value| {
        ["severity", "message", "remedy"].map(|key| finding[key].as_str().unwrap()).join(": ")
    };
    all.filter(|finding| finding["id"] == "kernel-log").map(words).collect()
}

#[test]
#[ignore = "needs the corpus: set GPUTOPO_CORPUS"]
fn each_log_has_its_verdict() {
    for (example, log, severity, words) in [
        ("mi250", "verdicts/log-amdgpu-fatal", "error", "uncorrectable"),
        ("mi250", "pastes/dmesg/mi300x-ras", "error", "uncorrectable"),
        ("mi250", "pastes/dmesg/mi50-ras", "error", "uncorrectable"),
        ("mi250", "pastes/dmesg/amdgpu-crash1", "info", "14:37:38, before a reset"),
        ("mi250", "pastes/dmesg/mi210-pagefault", "info", "program's own fault"),
        ("v100", "verdicts/log-off-the-bus", "error", "fell off the bus"),
        ("v100", "pastes/dmesg/nvsentinel-155", "error", "fell off the bus"),
        ("v100", "verdicts/log-xid137", "info", "Xid 137"),
        ("v100", "verdicts/log-xid154-cleared", "info", "recovered"),
        ("v100", "pastes/dmesg/stas-xid63", "warning", "reset the GPU"),
        ("v100", "verdicts/log-mlx5-fatal", "error", "mlx5_0"),
        ("v100", "verdicts/log-firmware-first-aer", "warning", "uncorrectable PCIe error"),
        ("v100", "verdicts/log-nvme-aer", "info", "on no route"),
        ("v100", "verdicts/log-driver-reload", "error", "mlx5_0"),
        ("v100", "verdicts/log-newest-first", "error", "Xid 79"),
        ("v100", "verdicts/log-json", "error", "Xid 79"),
    ] {
        let run = check(format!("example:{example}"), &format!("{log}.txt"), &[]);
        let worst = &findings(&run.json())[0];
        assert!(worst.starts_with(severity) && worst.contains(words), "{log}: {worst}");
        assert_eq!(run.code, i32::from(severity != "info"), "{log}");
    }
}

#[test]
#[ignore = "needs the corpus: set GPUTOPO_CORPUS"]
fn each_report_names_its_cause_and_replaces_no_gpu() {
    for (report, words) in [
        ("mi300x-fatal-dmesg", "uncorrectable hardware error"),
        ("nvml-version-mismatch", "API mismatch: the client has the version 550.144.03"),
        ("rtx5090-closed-module", "requires use of the NVIDIA open kernel modules"),
    ] {
        let machine = corpus(&format!("reports/{report}/machine.tar.gz"));
        let run = check(machine, &format!("reports/{report}/dmesg.txt"), &[]);
        let found = findings(&run.json());
        assert!(run.code == 1 && found[0].contains(words), "{found:?}");
        assert!(!found.concat().contains("replace"), "{found:?}");
    }
    let report = run_from(corpus("listings/bug-report/a6000x3-lost-535.log.gz"), "check --json");
    let found = findings(&report.json());
    let failed_start = found.iter().find(|finding| finding.contains("could not start it")).unwrap();
    assert!(!failed_start.contains("program"), "{failed_start}");
}

#[test]
#[ignore = "needs the corpus: set GPUTOPO_CORPUS"]
fn a_log_alone_names_its_gpus_and_which_are_lost() {
    for (log, gpus, lost) in [
        ("verdicts/log-pod-prefix.txt", 5, 1),
        ("verdicts/log-off-the-bus.txt", 1, 1),
        ("pastes/dmesg/nvsentinel-155.txt", 1, 1),
        ("pastes/dmesg/trm109.txt", 1, 0),
    ] {
        let list = run_from(corpus(log), "list --json").json();
        let listed = list["gpus"].as_array().unwrap();
        let found = listed.iter().filter(|gpu| gpu["state"] == "lost").count();
        assert_eq!((listed.len(), found), (gpus, lost), "{log}");
    }
}

#[test]
#[ignore = "needs the corpus: set GPUTOPO_CORPUS"]
fn an_equal_count_is_not_the_same_event() {
    let earlier = corpus("verdicts/before-reboot.tar.gz");
    let since = ["--since", earlier.to_str().unwrap()];
    let run = check("example:v100", "verdicts/log-xid48-after-reboot.txt", &since);
    assert!(findings(&run.json())[0].starts_with("error"));
    assert!(findings(&run_from(earlier, "check --json").json())[0].contains("Xid 48"));
}

#[test]
#[ignore = "needs the corpus: set GPUTOPO_CORPUS"]
fn stamped_output_of_nvidia_smi_is_no_log() {
    let report = check("example:v100", "verdicts/smi-timestamped.txt", &[]).json();
    assert!(!report["passed"].as_array().unwrap().contains(&"kernel-log".into()));
}

#[test]
#[ignore = "needs the corpus: set GPUTOPO_CORPUS"]
fn a_capture_keeps_no_field_around_a_message() {
    let log = std::fs::File::open(corpus("verdicts/log-json.txt")).unwrap();
    let machine = gputopo::Machine::example("v100").unwrap().import(log).unwrap();
    for redact in [false, true] {
        let options = gputopo::CaptureOptions::default().redact(redact);
        let kept = Tree::untar(&crate::common::tree::capture(&machine, options));
        let manifest = kept.text("gputopo-manifest.json");
        assert!(manifest.contains("Xid"));
        for planted in ["ZZ", "4242", "5ec2e7ee", "10.9.8.7"] {
            assert!(!manifest.contains(planted), "{planted}");
        }
    }
}

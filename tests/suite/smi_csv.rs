//! `nvidia-smi --query-gpu=… --format=csv`.

use std::io::Read;

use gputopo::{CaptureOptions, Machine};
use serde_json::{Value, json};

use crate::common::tree::capture;
use crate::common::{Tree, each, invariants, run_on};

const CSV: &str = include_str!("../../testdata/listings/smi-query.csv");

fn alone(text: &str, args: &str) -> Value {
    run_on(text.as_bytes(), &format!("{args} --json")).json()
}

fn faults(text: &str) -> Vec<String> {
    run_on(text.as_bytes(), "check --json").faults()
}

#[test]
fn the_header_names_what_is_read() {
    let gpus = &alone(CSV, "list")["gpus"];
    assert_eq!(each(gpus, "/address"), json!(["0000:19:00.0", "0000:3b:00.0"]));
    assert_eq!(gpus[0]["memory_bytes"], 81559_u64 << 20);
    assert_eq!(each(&alone(CSV, "clocks")["gpus"], "/busy_percent"), json!([3, 100]));
    assert_eq!(faults(CSV), ["memory-errors", "link-width", "throttled"]);
}

#[test]
fn units_delimiters_and_prose_change_nothing() {
    let forms = [
        CSV.replace(" MiB,", ",").replace(" W,", ",").replace(" %,", ","),
        CSV.replace(", ", ";"),
        CSV.replace("clocks_throttle", "clocks_event"),
        CSV.lines().map(|line| format!("\"{}\"\n", line.replace(", ", "\",\""))).collect(),
        format!("Hello, all\n```\n{CSV}```\nThanks, and regards\n"),
        format!("{CSV}pid, gpu_name, used_gpu_memory [MiB]\n7, NVIDIA H100 80GB HBM3, 9 MiB\n"),
    ];
    for form in forms {
        for command in ["list", "clocks", "check"] {
            assert_eq!(alone(&form, command), alone(CSV, command), "{form}");
        }
    }
}

#[test]
fn rows_without_a_header_are_refused_for_that() {
    let rows = CSV.split_once('\n').unwrap().1.replace(", G520.0200.00.05", "");
    let asked = "$ nvidia-smi --query-gpu=index,temperature.gpu --format=csv,noheader\n0, 33\n";
    for text in [&rows, "NVIDIA A10, 23028 MiB\n", asked] {
        run_on(text.as_bytes(), "list").refused("needs its header line");
    }
    let other = run_on(b"index, name\n0, Alice\n", "list");
    assert!(other.code == 2 && !other.err.contains("CSV"), "{other:?}");
}

#[test]
fn a_check_passes_only_on_columns_that_could_show_its_fault() {
    let passed = |columns: &str, row: &str| {
        alone(&format!("index, {columns}\n0, {row}\n"), "check")["passed"].clone()
    };
    let [dram, sram] =
        ["dram", "sram"].map(|part| format!("ecc.errors.uncorrected.volatile.{part}"));
    assert_eq!(passed(&dram, "0"), json!([]));
    assert_eq!(passed(&format!("{dram}, {sram}"), "0, [N/A]"), json!([]));
    assert_eq!(passed(&format!("{dram}, {sram}"), "0, 0"), json!(["memory-errors"]));
    assert_eq!(faults(&format!("index, {dram}\n0, 2\n")), ["memory-errors"]);
    let [hardware, software] =
        ["hw", "sw_thermal"].map(|kind| format!("clocks_event_reasons.{kind}_slowdown"));
    assert_eq!(passed(&hardware, "Not Active"), json!([]));
    assert_eq!(
        passed(&format!("{hardware}, {software}"), "Not Active, Not Active"),
        json!(["throttled"])
    );
    assert_eq!(faults(&format!("index, {hardware}\n0, Active\n")), ["throttled"]);
    assert_eq!(passed("fabric.state", "Completed"), json!([]));
}

#[test]
fn the_drivers_errors_are_findings() {
    let found = |row: &str| faults(&format!("index, temperature.gpu, temperature.memory\n{row}\n"));
    assert_eq!(found("0, 40, [GPU requires reset]"), ["needs-reset"]);
    assert_eq!(found("0, [Unknown Error], N/A"), ["driver-query"]);
    assert_eq!(found("0, [Not Supported], [Unknown Error]"), [""; 0]);
}

#[test]
fn the_samples_of_a_log_are_not_gpus() {
    let log = "index, utilization.gpu [%]\n0, 1 %\n1, 2 %\n0, 3 %\n1, 4 %\n";
    assert_eq!(each(&alone(log, "clocks")["gpus"], "/busy_percent"), json!([3, 4]));
    let unnumbered = "timestamp, power.draw [W]\n2025/01/14 10:02:11.101, 60.00 W\n\
                      2025/01/14 10:02:12.101, 61.00 W\n";
    run_on(unnumbered.as_bytes(), "list").refused("ask for `index`");
    let two_hosts = "index, name\n0, NVIDIA A10\n0, NVIDIA L4\n";
    run_on(two_hosts.as_bytes(), "list").refused("several machines");
}

#[test]
fn a_value_that_may_be_wrong_is_named_and_left_unknown() {
    let header = "index;memory.total [MiB]\n";
    for (row, cause) in [("0;81,559\n", "\"81,559\" under memory.total"), ("0;815", "may be cut")] {
        let list = run_on(format!("{header}{row}").as_bytes(), "list --json").json();
        assert_eq!(list["gpus"][0]["memory_bytes"], Value::Null);
        assert!(list["warnings"].to_string().replace('\\', "").contains(cause), "{list}");
    }
    assert_eq!(alone(&CSV.replace(", 100 %", ""), "check")["inputs"][0]["status"], "partial");
}

#[test]
fn a_fault_that_cannot_be_placed_leaves_no_machine_healthy() {
    let header = "index, ecc.errors.uncorrected.volatile.total\n";
    let check = |rows: &str| Tree::testdata("v100").run_with(&format!("{header}{rows}"), "check");
    assert!(check("0, 0\n1, 0\n2, 5\n3, 0\n").first_line().contains("GPU2"));
    assert_eq!(check("2, 5\n").code, 2);
    check("0, 0\n1, 5\n").refused("it has 2 GPUs, and the machine 4");
}

#[test]
fn a_capture_answers_alike_and_holds_no_identity() {
    let failed = "name, temperature.memory\nNVIDIA L4, [GPU is lost]\n";
    for text in [CSV, failed] {
        let machine = Machine::from_reader(text.as_bytes()).unwrap();
        invariants::of_capture(&machine);
        let stored = capture(&machine, CaptureOptions::default().redact(true));
        assert_eq!(run_on(&stored, "check --json").faults(), faults(text));
        assert_eq!(run_on(&stored, "clocks").out, run_on(text.as_bytes(), "clocks").out);
        let mut bytes = Vec::new();
        flate2::read::GzDecoder::new(&stored[..]).read_to_end(&mut bytes).unwrap();
        for identity in ["7e57da7a", "1650000000019", "G520"] {
            assert!(!String::from_utf8_lossy(&bytes).contains(identity), "{identity}");
        }
    }
}

#[test]
fn only_a_later_time_clears_an_earlier_rows_errors() {
    let header = "index, ecc.errors.uncorrected.volatile.total";
    assert_eq!(faults(&format!("{header}\n0, 5\n1, 0\n0, 0\n1, 0\n")), ["memory-errors"]);
    let timed = format!(
        "{header}, timestamp\n0, 5, 2025/01/14 10:02:11.101\n0, 0, 2025/01/14 11:02:11.101\n"
    );
    assert!(faults(&timed).is_empty());
}

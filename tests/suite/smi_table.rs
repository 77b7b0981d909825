//! The table that plain `nvidia-smi` prints.

use gputopo::{CaptureOptions, Machine};
use serde_json::{Value, json};

use crate::common::tree::capture;
use crate::common::{Tree, each, invariants, run_on, severities};

const TABLE: &str = include_str!("../../testdata/listings/smi-table.txt");

fn alone(text: &str, args: &str) -> Value {
    run_on(text.as_bytes(), &format!("{args} --json")).json()
}

fn machine(text: &str) -> Machine {
    Machine::from_reader(text.as_bytes()).unwrap()
}

/// In the layout of the drivers before 450, with one V100 at each bus.
fn old_table(buses: &[&str]) -> String {
    let mut table = String::from("| NVIDIA-SMI 418.67   Driver Version: 418.67   |\n|=====|\n");
    for (index, bus) in buses.iter().enumerate() {
        table += &format!(
            "|   {index}  Tesla V100-SXM2...  Off  | 0000:{bus}:00.0     Off |   0 |\n\
             | N/A   38C    P0    55W / 300W |  0MiB / 32510MiB |   0%   Default |\n+-----+\n"
        );
    }
    table
}

fn status(text: &str) -> Value {
    alone(text, "check")["inputs"][0]["status"].clone()
}

#[test]
fn a_table_gives_gpus_readings_and_processes() {
    let gpus = &alone(TABLE, "list")["gpus"];
    assert_eq!(each(gpus, "/address"), json!(["0000:07:00.0", "0000:0f:00.0"]));
    assert_eq!(gpus[1]["model"], "NVIDIA A100-SXM4-40GB");
    assert_eq!(gpus[1]["memory_bytes"], 40_u64 << 30);
    let machine = machine(TABLE);
    let topology = machine.topology().unwrap();
    assert_eq!(topology.nvidia_driver(), Some("550.54.15"));
    let first = machine.telemetry(&topology).unwrap().gpus.remove(0);
    assert_eq!(first.power.unwrap().get(), 212_000);
    assert_eq!(first.busy.unwrap().get(), 87);
    assert_eq!(first.memory_used.unwrap().get(), 2 << 30);
    assert_eq!(first.compute_mode.unwrap().to_string(), "exclusive-process");
    let users = machine.processes(&topology).unwrap().users;
    let names: Vec<_> = users.iter().map(|user| user.name.as_deref()).collect();
    assert_eq!(names, [Some("trainer"), None, Some("python3")]);
    assert_eq!(users[2].gpu.to_string(), "GPU1");
}

#[test]
fn other_drivers_and_pastes_read_alike() {
    let forms = [
        TABLE.replace("Driver Version", "KMD Version"),
        TABLE.replace(" On  |", "WDDM |"),
        TABLE.replace("Disabled |", "Disabled* |"),
        TABLE.replace('\n', "\n\n"),
        TABLE.lines().map(|line| format!("# {line}\n")).collect(),
        TABLE.split(' ').filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" "),
        format!("It hangs...\n```\n{TABLE}```\n...\n"),
    ];
    for form in forms {
        for command in ["list", "clocks", "procs", "check"] {
            assert_eq!(alone(&form, command), alone(TABLE, command), "{form}");
        }
    }
}

#[test]
fn a_cut_name_is_no_model() {
    let table = old_table(&["18"]);
    let gpu = &alone(&table, "list")["gpus"][0];
    assert_eq!((&gpu["model"], &gpu["arch"]), (&Value::Null, &json!("sm_70")));
    // This may be the start of `T400`.
    let gpu = &alone(&table.replace("Tesla V100-SXM2", "NVIDIA T4"), "list")["gpus"][0];
    assert_eq!(gpu["arch"], Value::Null);
}

#[test]
fn list_leaves_out_the_columns_that_no_gpu_has() {
    let list = run_on(TABLE.as_bytes(), "list").ok();
    let header: Vec<_> = list.lines().nth(2).unwrap().split_whitespace().collect();
    assert_eq!(header, ["GPU", "Address", "Model", "Arch", "Memory"]);
}

#[test]
fn an_error_in_any_cell_is_a_finding() {
    let severity = |from, to| severities(&alone(&TABLE.replace(from, to), "check"), "driver-query");
    assert_eq!(severity("51C", "ERR!"), json!(["error"]));
    assert_eq!(severity("212W", "ERR!"), json!(["error"]));
    assert_eq!(severity("0  NVIDIA A100-SXM4-40GB", "0  ERR!"), json!(["error"]));
    assert_eq!(severity("| N/A   51C", "|ERR!   51C"), json!(["warning"]));
    assert_eq!(severity("87%", "ERR!"), json!(["warning"]));
}

#[test]
fn only_a_count_of_the_whole_gpu_passes_for_no_errors() {
    let faults = |text: &str| run_on(text.as_bytes(), "check --json").faults();
    assert_eq!(faults(&TABLE.replace("  0 |\n| N/A", "  3 |\n| N/A")), ["memory-errors"]);
    assert_eq!(faults(&TABLE.replace("42      0", "42      2")), ["memory-errors"]);
    assert_eq!(alone(TABLE, "check")["passed"], json!(["mig-mode", "power-cap", "mode-mismatch"]));
    assert_eq!(alone(&old_table(&["18"]), "check")["passed"], json!(["memory-errors"]));
    let without_ecc = old_table(&["18"]).replace("|   0 |", "| N/A |");
    assert_eq!(run_on(without_ecc.as_bytes(), "check").code, 2);
}

#[test]
fn mig_mode_lacks_instances_only_where_their_table_says_so() {
    let found = |text: &str| severities(&alone(text, "check"), "mig-mode");
    let without: String =
        TABLE.split_inclusive('\n').filter(|line| !line.contains("19968MiB")).collect();
    assert_eq!(found(&without), json!(["warning"]));
    assert_eq!(found(&TABLE[..TABLE.find("|  1    2").unwrap()]), json!([]));
}

#[test]
fn missing_lines_make_it_partial() {
    let table = old_table(&["18", "3b", "86"]);
    let lines: Vec<_> = table.split_inclusive('\n').collect();
    let without = |range: std::ops::Range<usize>| {
        [&lines[..range.start], &lines[range.end..]].concat().concat()
    };
    assert_eq!(status(&table), "read");
    for range in [0..2, 5..6, 6..7, 5..8, 9..11, 10..11] {
        assert_eq!(status(&without(range.clone())), "partial", "{range:?}");
    }
    assert_eq!(status(&(without(8..11) + "...\n")), "partial");
    assert_eq!(status(&format!("$ nvidia-smi -i 1,2\n{}", without(2..5))), "read");
    assert_eq!(status(&TABLE[..TABLE.find("trainer").unwrap()]), "read");
    run_on(without(2..11).as_bytes(), "list").refused("no GPU's row can be read");
}

#[test]
fn a_machine_shows_what_the_table_lacks() {
    let tree = Tree::testdata("v100");
    let whole = tree.run_with(&old_table(&["18", "3b", "86", "af"]), "check --json").json();
    assert!(whole["passed"].as_array().unwrap().contains(&json!("driver-query")));
    let short = tree.run_with(&old_table(&["18", "3b", "86"]), "check");
    assert!(short.code == 2 && short.first_line().contains("does not list GPU3"), "{short:?}");
}

#[test]
fn several_tables_hide_no_fault_and_make_no_larger_machine() {
    let earlier = TABLE.replace("10:02:11", "09:00:00").replace("51C", "ERR!");
    assert_eq!(run_on((earlier + TABLE).as_bytes(), "check --json").faults(), ["driver-query"]);
    let two = old_table(&["18"]) + &old_table(&["3b"]);
    run_on(two.as_bytes(), "list").refused("several machines");
}

#[test]
fn a_capture_answers_alike_and_names_no_one() {
    let cut = &TABLE[..TABLE.find("75MiB").unwrap()];
    for text in [TABLE, cut, &TABLE.replace("51C", "ERR!"), &old_table(&["18", "3b"])] {
        invariants::of_capture(&machine(text));
        let stored = capture(&machine(text), CaptureOptions::default().redact(true));
        assert_eq!(run_on(&stored, "clocks").out, run_on(text.as_bytes(), "clocks").out);
        assert_eq!(
            run_on(&stored, "check --json").faults(),
            run_on(text.as_bytes(), "check --json").faults()
        );
    }
    let procs = |options| run_on(&capture(&machine(TABLE), options), "procs");
    let with_processes = CaptureOptions::default().processes(true);
    procs(CaptureOptions::default()).refused("processes were not collected");
    assert_eq!(procs(with_processes).out, run_on(TABLE.as_bytes(), "procs").out);
    let redacted = procs(with_processes.redact(true)).ok();
    assert!(redacted.contains("4242") && !redacted.contains("trainer"), "{redacted}");
}

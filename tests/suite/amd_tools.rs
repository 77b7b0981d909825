//! What rocm-smi and amd-smi print of devices, readings and errors.

use gputopo::Machine;
use serde_json::{Value, json};

use crate::common::{Run, each, invariants, run_on};

const AMD_SMI: &str = include_str!("../../testdata/listings/amd-smi.txt");
const PARTITIONED: &str = include_str!("../../testdata/listings/rocm-smi-table.txt");

fn run(text: &str, args: &str) -> Run {
    run_on(text.as_bytes(), &format!("{args} --json"))
}

fn gpus(text: &str, command: &str, pointer: &str) -> Value {
    each(&run(text, command).json()["gpus"], pointer)
}

/// `lines` below each of `count` devices.
fn blocks(count: usize, lines: impl Fn(usize) -> String) -> String {
    (0..count).map(|number| format!("GPU: {number}\n{}\n\n", lines(number))).collect()
}

fn ecc(uncorrectable: usize) -> String {
    format!("    ECC:\n        TOTAL_UNCORRECTABLE_COUNT: {uncorrectable}")
}

fn redacted(text: &str) -> Machine {
    let mut archive = Vec::new();
    let options = gputopo::CaptureOptions::default().redact(true).processes(true);
    Machine::from_reader(text.as_bytes()).unwrap().capture(&mut archive, options).unwrap();
    Machine::from_reader(&archive[..]).unwrap()
}

#[test]
fn amd_smis_commands_are_one_machine_and_a_cut_name_is_no_model() {
    assert_eq!(gpus(AMD_SMI, "list", "/address"), json!(["0000:15:00.0", "0000:35:00.0"]));
    assert_eq!(gpus(AMD_SMI, "list", "/model"), json!(["AMD Instinct MI300X", null]));
    assert_eq!(gpus(AMD_SMI, "list", "/numa_node"), json!([1, null]));
    assert_eq!(gpus(AMD_SMI, "list", "/memory_bytes")[1], 196_592_u64 << 20);
    assert_eq!(gpus(AMD_SMI, "clocks", "/busy_percent"), json!([93, 0]));
    let process = run(AMD_SMI, "procs").json()["processes"][0].take();
    assert_eq!([&process["name"], &process["evidence"]], ["train", "amd-smi"]);
    assert_eq!(each(&run(AMD_SMI, "check").json()["inputs"], "/status"), json!(["read"]));

    let flat: String = AMD_SMI.lines().map(|line| format!("{}\n", line.trim())).collect();
    assert_eq!(run(&flat, "list"), run(AMD_SMI, "list"));
}

#[test]
fn serials_are_read_and_redaction_replaces_them() {
    let rocm_smi =
        r#"{"card0": {"Serial Number": "692251000770"}, "card1": {"Serial Number": "0"}}"#;
    for text in [AMD_SMI, rocm_smi] {
        let serials = |machine: Machine| -> Vec<_> {
            let topology = machine.topology().unwrap();
            topology.gpus().map(|gpu| gpu.serial().map(String::from)).collect()
        };
        let plain = serials(Machine::from_reader(text.as_bytes()).unwrap());
        assert_eq!(plain, [Some("692251000770".into()), None]);
        let replaced = serials(redacted(text));
        assert!(replaced[0].as_ref().unwrap().starts_with("redacted-") && replaced[1].is_none());
    }
    let topology = redacted(AMD_SMI).topology().unwrap();
    let gpu = topology.gpus().next().unwrap();
    assert_eq!(gpu.part_number(), Some("102-G30211-0C"));
    assert!(!gpu.uuid().unwrap().to_string().contains("7e57da7a"));
}

#[test]
fn captures_answer_as_the_text_does() {
    for text in [AMD_SMI, PARTITIONED] {
        invariants::of_capture(&Machine::from_reader(text.as_bytes()).unwrap());
    }
}

#[test]
fn partitions_are_no_gpus() {
    assert_eq!(gpus(PARTITIONED, "list", "/model"), json!(vec!["AMD Instinct MI300X"; 2]));
    assert_eq!(gpus(PARTITIONED, "clocks", "/busy_percent"), json!([97, 0]));

    // `metric` has only numbers, and another command says whose they are.
    let metric = blocks(4, |number| ecc(if number == 3 { 2 } else { 0 }));
    let list = blocks(4, |number| format!("    BDF: 0000:{}5:00.{}", number / 2, number % 2));
    let showbus: String = (0..4)
        .map(|number| format!("GPU[{number}] : PCI Bus: 0000:{}5:00.{}\n", number / 2, number % 2))
        .collect();
    for other in [&*list, &showbus, PARTITIONED] {
        let text = format!("{other}{metric}");
        assert_eq!(gpus(&text, "list", "/label"), json!(["GPU0", "GPU1"]), "{text}");
        let message = run(&text, "check").json()["findings"][0]["message"].to_string();
        assert!(message.contains("GPU1") && message.contains("errors: 2"), "{message}");
    }

    let modes = blocks(2, |_| "    PARTITION:\n        COMPUTE_PARTITION: CPX".into());
    run(&modes, "list").refused("does not say which share a GPU");
}

#[test]
fn another_vendors_output_in_the_same_text_is_read_too() {
    let nvidia = std::fs::read_to_string(crate::common::V100_SAVED).unwrap();
    let vendors = gpus(&format!("{PARTITIONED}{nvidia}"), "list", "/vendor");
    let count =
        |vendor: &str| vendors.as_array().unwrap().iter().filter(|it| *it == vendor).count();
    assert_eq!(
        [count("amd"), count("nvidia")],
        [2, gpus(&nvidia, "list", "/vendor").as_array().unwrap().len()]
    );
}

#[test]
fn older_tables_give_readings_and_no_more() {
    let rocm_3 = "GPU  Temp   AvgPwr  SCLK    MCLK    Fan   Perf  PwrCap  VRAM%  GPU%\n\
                  1    35.0c  17.0W   931Mhz  351Mhz  0.0%  auto  225.0W    0%   9%\n";
    // Its numbers are the kernel's, and card 0 is the BMC's.
    assert_eq!(gpus(rocm_3, "clocks", "/busy_percent"), json!([9]));

    let rocm_6 = |name: &str| {
        format!(
            "Device  [Model : Revision]  Temp    Power  Partitions  SCLK    MCLK     Fan  Perf  PwrCap  VRAM%  GPU%\n\
             0       [0x0c34 : 0x02]     34.0°C  43.0W  N/A, N/A    800Mhz  1600Mhz  0%   auto  300.0W  0%     0%\n\
             {name}\n"
        )
    };
    assert_eq!(gpus(&rocm_6("Instinct MI210"), "list", "/model"), json!(["Instinct MI210"]));
    assert_eq!(gpus(&rocm_6("Instinct MI210"), "list", "/arch"), json!(["gfx90a"]));
    let prefixed: String =
        rocm_3.lines().map(|line| format!("node1 out: {line}\n").repeat(2)).collect();
    assert_eq!(gpus(&prefixed, "clocks", "/busy_percent"), json!([9]));
    assert_eq!(gpus(&rocm_6("AMD Radeon RX 7900 X"), "list", "/model"), json!([null]));
}

#[test]
fn what_could_not_show_an_error_is_not_healthy() {
    // amd-smi's total is 0 too where nothing is counted.
    for text in [PARTITIONED, &blocks(2, |_| ecc(0))] {
        assert_eq!(run(text, "check").code, 2, "{text}");
    }
    let counted =
        blocks(2, |_| "    ECC_BLOCKS:\n        UMC:\n            UNCORRECTABLE_COUNT: 0".into());
    let report = run(&counted, "check").json();
    assert_eq!(report["passed"], json!(["memory-errors"]));
}

#[test]
fn errors_and_bad_pages_fail_in_every_layout() {
    let ras = "GPU[0]: \tRAS INFO\n Block Status Correctable Error Uncorrectable Error\n";
    let pages = "GPU[0]: \tALL PAGES INFO\n Page address Page size Status\n 0x1a 0x1000";
    for text in [
        AMD_SMI.replace("44 °C   0", "44 °C   3"),
        AMD_SMI.replace("0 %           0           0", "0 %           0           1"),
        AMD_SMI.replacen(
            r#""un_res": "No bad pages found.""#,
            r#""un_res": [{"page_address": 1}]"#,
            1,
        ),
        blocks(1, |_| "    PENDING:\n        PAGE_ADDRESS: 77\n        STATUS: PENDING".into()),
        blocks(1, |_| "    RAS:\n        BAD_PAGE_THRESHOLD_EXCEEDED: True".into()),
        json!({"gpu_data": [{"gpu": 0, "ecc": {"total_uncorrectable_count": 1}}]}).to_string(),
        json!([{"gpu": "0", "ecc": {"total_uncorrectable_count": 1.0}}]).to_string(),
        format!("{ras} UMC ENABLED 0 2\n ATHUB ENABLED\n"),
        format!("{pages} unreservable\n"),
    ] {
        assert_eq!(run(&text, "check").faults(), ["memory-errors"], "{text}");
        let machine = redacted(&text);
        let topology = machine.topology().unwrap();
        let health = machine.health(&topology).unwrap();
        let report = gputopo::check::check(&topology, &health, &Default::default());
        assert_eq!(report.outcome, gputopo::check::Outcome::Faulty, "{text}");
    }
    assert_eq!(run(&format!("{ras} UMC ENABLED 5 0\n{pages} reserved\n"), "check").code, 0);
}

#[test]
fn output_that_breaks_off_is_partial_or_refused() {
    let table = &AMD_SMI[..AMD_SMI.find("|   1 ").unwrap()];
    let metric = blocks(2, |_| format!("    POWER:\n        SOCKET_POWER: 90 W\n{}", ecc(0)));
    let name = "GPU: 0\n    BDF: 0000:15:00.0\n    ASIC:\n        MARKET_NAME: AMD Instinct MI3";
    for text in [table, &metric[..metric.rfind("    ECC").unwrap()], name] {
        assert_eq!(each(&run(text, "check").json()["inputs"], "/status"), json!(["partial"]));
    }
    assert_eq!(gpus(name, "list", "/model"), json!([null]));
    run(&AMD_SMI[..AMD_SMI.len() - 9], "list").refused("cut off");
}

#[test]
fn errors_of_a_gpu_that_cannot_be_placed_are_not_passed_over() {
    let check = |text: &str| {
        let args = "check --json --from testdata/mi250.tree --with -";
        Run::of(&mut crate::common::command(args), text.as_bytes())
    };
    assert_eq!(check(&blocks(8, |number| ecc(number / 7))).faults(), ["memory-errors"]);
    assert_eq!(check(&blocks(1, |_| ecc(1))).code, 2);
}

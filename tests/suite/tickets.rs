//! Whole tickets as one input, the kinds that are refused by name, and hints that fit the input.

use serde_json::{Value, json};

use crate::common::{Tree, V100_SAVED, each, run_on};

const XID: &str = "[ 100.000001] NVRM: Xid (PCI:0000:18:00): 79, GPU has fallen off the bus.\n";
const DCGMI: &str = "+------------+--------+\n| Diagnostic | Result |\n| PCIe       | Fail   |\n";
const DESKTOP: &str = "00:00.0 Host bridge [0600]: Intel Corporation Device [8086:4660]\n\
    01:00.0 VGA compatible controller [0300]: NVIDIA Corporation Device [10de:2503] (rev a1)\n";

fn smi() -> String {
    std::fs::read_to_string(V100_SAVED).unwrap()
}

fn listing(name: &str) -> String {
    std::fs::read_to_string(format!("testdata/listings/{name}")).unwrap()
}

fn prefixed(prefix: &str, text: &str) -> String {
    text.lines().map(|line| format!("{prefix}{line}\n")).collect()
}

fn fenced(text: &str) -> String {
    format!("```text\n{text}```\n")
}

fn answer(text: &str, args: &str) -> Value {
    run_on(text.as_bytes(), &format!("{args} --json")).json()
}

fn printed(text: &str, args: &str) -> String {
    let run = run_on(text.as_bytes(), args);
    format!("{}{}", run.out, run.err)
}

#[test]
fn output_reads_the_same_however_a_ticket_wraps_it() {
    let prose = "Our job [hangs](https://example.com) <b>often</b>.\n...\nAny idea?\n\n";
    let long_prose = "It fails now and then.\n".repeat(500);
    let listings = ["lspci.txt", "hwloc.xml", "nccl.xml", "rocm.txt"].map(listing);
    for clean in listings.into_iter().chain([smi()]) {
        let with = |prefix| prefixed(prefix, &clean);
        let forms = [
            format!(
                "{prose}<details>\n<summary>Output</summary>\n\n{}</details>\n",
                fenced(&clean)
            ),
            format!("{prose}{}{prose}", prefixed("> ", &fenced(&clean))),
            format!("1. Run it:\n{}{prose}", prefixed("   ", &fenced(&clean))),
            format!("{prose}{{noformat}}\n{clean}{{noformat}}\n"),
            format!("{prose}```{}```\n", clean.trim_end()),
            format!("{prose}{}", fenced(&with("node17: "))),
            format!("{long_prose}{}", with("> ")),
            format!("{long_prose}\n{}", with("    ")),
            format!("{long_prose}{}", with("trainer-1  | ")),
            format!("{long_prose}{}", with("[pod/train-0/main] ")),
            with("build\tRun tests\t2025-01-14T10:02:11.1234567Z "),
            with("2025-01-14T10:02:11.123456Z 01O "),
            with("\x1b_bk;t=1745322209921\x07"),
            with("[2025-01-14T10:02:11.123Z] "),
            with("10:02:11  "),
        ];
        let expected = answer(&clean, "matrix");
        for (number, form) in forms.iter().enumerate() {
            assert_eq!(answer(form, "matrix"), expected, "form {number} of {clean:.60}");
        }
    }
}

#[test]
fn each_block_counts_and_prose_does_not() {
    let prose = "I saw no Xid 79 or `ERR!`, and never NVRM: GPU has fallen off the bus.\n\
                 We ran `dcgmi diag`, and grep for \"NVRM: Xid (\" shows nothing.\n";
    let code = "```python\nraise RuntimeError('no GPU')\n```\n```\npip install torch\n```\n";
    for healthy in [format!("{prose}{}{code}", fenced(&smi())), format!("{prose}{}", smi())] {
        let report = answer(&healthy, "check");
        assert_eq!(report["findings"], json!([]));
        assert_eq!(each(&report["inputs"], "/status"), json!(["read"]));
        let faulty = answer(&(healthy + &fenced(XID)), "check");
        assert_eq!(faulty["outcome"], "faulty");
    }
}

#[test]
fn a_block_that_could_hold_a_fault_is_accounted_for() {
    let unknown = "GPU 3: memory test FAILED\n";
    for rest in [fenced(DCGMI), DCGMI.into(), fenced(unknown), format!("$ acme-diag\n{unknown}")] {
        let report = answer(&(smi() + &rest), "check");
        assert_eq!(each(&report["inputs"], "/status"), json!(["read", "unread"]), "{rest}");
        assert_eq!(report["outcome"], "inconclusive");
    }
    let compiler = fenced("nvcc: NVIDIA (R) Cuda compiler driver\n");
    assert_eq!(answer(&(fenced(&smi()) + &compiler), "check")["outcome"], "healthy");
}

#[test]
fn blocks_of_two_hosts_are_not_one_machine() {
    let [first, second] = ["node17: ", "node18: "].map(|host| fenced(&prefixed(host, &smi())));
    run_on(format!("{first}and\n{second}").as_bytes(), "matrix").refused("node17, node18");
}

#[test]
fn a_capture_keeps_none_of_the_prose() {
    let ticket = format!(
        "Zebra `nvidia-smi Zebra`:\n{}Zebra\n{}",
        fenced(&smi()),
        fenced("Zebra GPU failed\n")
    );
    let machine = gputopo::Machine::from_reader(ticket.as_bytes()).unwrap();
    let mut archive = Vec::new();
    machine.capture(&mut archive, gputopo::CaptureOptions::default()).unwrap();
    let mut tar = Vec::new();
    std::io::copy(&mut flate2::read::GzDecoder::new(&archive[..]), &mut tar).unwrap();
    assert!(!String::from_utf8_lossy(&tar).contains("Zebra"));
    assert_eq!(run_on(&archive, "check --json").json()["outcome"], "inconclusive");
}

#[test]
fn unread_kinds_are_refused_by_name() {
    for (text, name) in [
        (DCGMI, "dcgmi"),
        ("Machine (247GB total)\n  Package L#0\n", "lstopo --whole-io"),
        ("  *-display\n       description: 3D controller\n", "lshw"),
        ("| Device ID | Device Information |\n", "xpu-smi"),
        ("| HL-SMI Version:   hl-1.17.0 |\n", "hl-smi"),
        ("| npu-smi 24.1.1    Version: 24.1.1 |\n", "npu-smi"),
        ("[0] Tesla K80 | 31'C,   0 % |     0 / 11441 MB |\n", "gpustat"),
        (" Device 0 [Tesla T4] PCIe GEN 3@ 8x RX: 0.000 KiB/s\n", "nvtop"),
        ("Infiniband device 'mlx5_0' port 1 status:\n\tstate: 1: DOWN\n", "ibstatus"),
        ("# nThread 1 nGpus 8 minBytes 8\n", "nccl-tests"),
        ("%PDF-1.7\n", "PDF"),
        ("My dcgmi and lshw runs fail.\n", "no format that gputopo reads"),
        ("{\"name\": 1}\n", "no format that gputopo reads"),
    ] {
        run_on(text.as_bytes(), "list").refused(name);
        run_on(text.as_bytes(), "list").refused("ask for");
    }
    run_on(b"\x89PNG\r\n\x1a\n", "check").refused("screenshot");
}

#[test]
fn hints_say_what_to_ask_the_sender_for() {
    let of_capture = Tree::testdata("v100").run("check").out;
    for text in [printed(&smi(), "check"), printed(DESKTOP, "check"), of_capture] {
        assert!(text.contains("ask the sender for the output of `sudo dmesg`"), "{text}");
        assert!(!text.contains("as root") && !text.contains("--with"), "{text}");
    }
    for command in ["list", "links", "clocks", "check", "nccl"] {
        let text = printed(DESKTOP, command);
        assert!(!["RDMA", "NVLink", "--with"].iter().any(|word| text.contains(word)), "{text}");
    }
    let matrix = "\tGPU0\tGPU1\tCPU Affinity\nGPU0\t X \tNV2\t0-7\nGPU1\tNV2\t X \t0-7\n";
    let text = printed(matrix, "check");
    assert!(text.contains("`nvidia-smi -q`") && !text.contains("topo -m"), "{text}");
}

#[test]
fn the_prefixes_of_steps_actors_and_loggers_change_nothing() {
    let prefixes = [
        "[step-test] ",
        "(Worker pid=123, ip=10.0.0.1) ",
        "#12 0.532 ",
        "[2025-01-14 10:02:11,123] INFO - ",
        "[2025-01-14T10:02:11.123+0000] {subprocess.py:93} INFO - ",
    ];
    for name in ["smi-table.txt", "collect-env.txt", "amd-smi.txt", "rocm-smi-table.txt"] {
        let clean = listing(name);
        let expected = answer(&clean, "list");
        for prefix in prefixes {
            assert_eq!(answer(&prefixed(prefix, &clean), "list"), expected, "{prefix} {name}");
        }
    }
}

fn bug_report(sections: &[&str]) -> String {
    let parts = ["Start of NVIDIA bug report log file.\nDate: today\nuname: Linux n1 6.8 x86_64\n"];
    let parts = parts.iter().chain(sections).chain(&["End of NVIDIA bug report log file.\n"]);
    parts.map(|part| format!("{}\n\n{part}\n", "_".repeat(44))).collect()
}

#[test]
fn the_words_that_start_a_quoted_logs_lines_are_no_hosts() {
    for word in ["CONFTEST:", "warning:"] {
        let log = format!("*** /var/lib/dkms/make.log\n{}", format!(" {word} pci\n").repeat(390));
        let report = bug_report(&[&log, &format!("/usr/bin/lspci -nn\n{DESKTOP}")]);
        assert_eq!(each(&answer(&report, "list")["gpus"], "/address"), json!(["0000:01:00.0"]));
    }
}

#[test]
fn a_bug_reports_kernel_log_can_show_that_there_is_one_node() {
    let lspci = format!("/usr/bin/lspci -nn\n{DESKTOP}");
    let cpuinfo = "*** /proc/cpuinfo\nprocessor : 0\nsiblings : 2\n\nprocessor : 1\n";
    let gpu = |nodes: &str| {
        let dmesg = format!("dmesg:\n[    0.100000] smp: Brought up {nodes}, 2 CPUs\n");
        printed(&bug_report(&[cpuinfo, &lspci, &dmesg]), "list")
    };
    assert!(gpu("1 node").contains("  0     0-1"), "{}", gpu("1 node"));
    assert!(!gpu("2 nodes").contains("0-1"));
}

#[test]
fn a_kernels_version_is_no_kernel_log() {
    for line in ["kernel: 6.8.0-40", "Linux kernel: 6.8.0", "- kernel: Ubuntu's own"] {
        let report = answer(&format!("{line}\n{}", smi()), "check");
        assert!(!report["covered"].to_string().contains("kernel-log"), "{line}");
    }
}

#[test]
fn tables_of_two_machines_are_not_one_in_two_fences() {
    let table = listing("smi-table.txt");
    let other = table.replace("00000000:", "00000001:");
    run_on((fenced(&table) + &fenced(&other)).as_bytes(), "check").refused("several machines");
    assert_eq!(answer(&fenced(&table).repeat(2), "list")["gpus"], answer(&table, "list")["gpus"]);
}

#[test]
fn a_rocminfo_of_fewer_gpus_costs_only_itself() {
    let errors = "GPU: 0\n    ECC:\n        TOTAL_UNCORRECTABLE_COUNT: 0\n\
                  GPU: 1\n    ECC:\n        TOTAL_UNCORRECTABLE_COUNT: 3\n";
    let agent = "Agent 2\n  Name: gfx942\n  Device Type: GPU\n  BDFID: 1280\n*** Done ***\n";
    let report = printed(&(fenced(errors) + &fenced(agent)), "check");
    assert!(report.starts_with("FAIL memory-errors: GPU1 "), "{report}");
    assert!(report.contains("rocminfo shows 1 of 2 GPUs"), "{report}");
}

#[test]
fn output_that_names_no_gpu_is_refused_for_its_cause() {
    for (text, cause) in [
        ("ERROR:root:Driver not initialized (amdgpu not found in modules)\n", "is not loaded"),
        ("WARNING: No AMD GPUs specified\n", "found no GPU"),
        ("pid, used_gpu_memory [MiB]\n42, 300 MiB\n", "CSV of processes"),
        ("0, 81920, 35 %\n1, 81920, 0 %\n", "needs a header line"),
    ] {
        run_on(text.as_bytes(), "check").refused(cause);
    }
}

#[test]
fn a_gpu_has_its_nodes_cpus_where_the_matrix_cuts_their_list() {
    let text = "NUMA node(s): 2\nNUMA node0 CPU(s): 0,2,4,6,8,10,12\nNUMA node1 CPU(s): 1,3,5,7,9,11,13\n\
                \tGPU0\tCPU Affinity\tNUMA Affinity\nGPU0\t X \t0,2,4,6,8,10\t0\n";
    let list = printed(&format!("Architecture: x86_64\nCPU(s): 14\n{text}"), "list --json");
    assert!(list.contains("0,2,4,6,8,10,12") && !list.contains("what a process"), "{list}");
}

#[test]
fn redaction_drops_a_builders_own_label_from_a_version() {
    let report = "PyTorch version: 2.4.0+cu121.acme\nGPU models and configuration: GPU 0: NVIDIA L4\n\
                  Nvidia driver version: 550.54.15\n";
    let machine = gputopo::Machine::from_reader(report.as_bytes()).unwrap();
    let redact = gputopo::CaptureOptions::default().redact(true);
    let archive = crate::common::tree::capture(&machine, redact);
    let software = format!("{:?}", gputopo::Machine::from_reader(&archive[..]).unwrap().software());
    assert!(software.contains("2.4.0+cu121.redacted"), "{software}");
}

#[test]
fn gpus_of_two_vendors_keep_their_address_order_and_their_dump_opens() {
    let text = "$ lspci -nn -s c1:00.0\n\
        c1:00.0 3D controller [0302]: NVIDIA Corporation GA100 [A100 PCIe 80GB] [10de:20b5]\n\
        $ amd-smi static -g 0\nGPU: 0\n    BUS:\n        BDF: 0000:15:00.0\n\
        $ rocm-smi --showtopo\n\
        ============ ROCm System Management Interface ============\n\
        ======================= Numa Nodes =======================\n\
        GPU[0]          : (Topology) Numa Affinity: 0\n\
        GPU[1]          : (Topology) Numa Affinity: 1\n\
        ================== End of ROCm SMI Log ===================\n";
    let dump = run_on(text.as_bytes(), "dump").ok();
    for input in [text, &dump] {
        let gpus = &run_on(input.as_bytes(), "list --json").json()["gpus"];
        assert_eq!(each(gpus, "/address"), json!(["0000:15:00.0", "0000:c1:00.0", null]));
        assert_eq!(each(gpus, "/numa_node"), json!([0, null, 1]));
    }
}

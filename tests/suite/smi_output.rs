//! nvidia-smi's failures, its output when cut off or wrapped, and `--nvidia-smi`.

use std::os::unix::fs::PermissionsExt;

use gputopo::check::{Options, Outcome, check};
use gputopo::{Detail, Machine};
use serde_json::{Value, json};

use crate::common::{Run, Tree, V100_SAVED, command, each, run_from, run_on};

const V100_ADDRESSES: [&str; 4] = ["18", "3B", "86", "AF"];

fn check_with(text: &str) -> Run {
    Run::of(&mut command("check --json --from example:v100 --with -"), text.as_bytes())
}

fn is_partial(run: &Run) -> bool {
    each(&run.json()["inputs"], "/status").as_array().unwrap().contains(&json!("partial"))
}

fn messages(run: &Run) -> String {
    each(&run.json()["findings"], "/message").to_string()
}

/// `nvidia-smi -q` of the four V100s, with `errors` uncorrectable errors on the last.
fn query(errors: u32) -> String {
    let mut text = String::from(
        "==============NVSMI LOG==============\n\nTimestamp : Mon Nov 23 18:56:48 2020\n\
         Driver Version : 450.51.06\n\nAttached GPUs : 4\n",
    );
    for bus in V100_ADDRESSES {
        let errors = if bus == "AF" { errors } else { 0 };
        text += &format!(
            "GPU 00000000:{bus}:00.0
    Product Name : Tesla V100-SXM2-32GB
    Product Brand : Tesla
    GPU Recovery Action : None
    ECC Errors
        Volatile
            SRAM Correctable : 0
            SRAM Uncorrectable : 0
            DRAM Correctable : 0
            DRAM Uncorrectable : {errors}
    Fabric
        State : Completed
        Status : Success
    Processes : None

"
        );
    }
    text
}

fn link_status() -> String {
    let saved = std::fs::read_to_string(V100_SAVED).unwrap();
    let lines = saved.lines().filter(|line| line.contains("(UUID:") || line.contains("Link "));
    lines.flat_map(|line| [line, "\n"]).collect()
}

/// `nvidia-smi nvlink -e` of the four V100s, with these counters on every link.
fn link_counters(counters: &[(&str, u32)]) -> String {
    let mut text = String::new();
    for heading in link_status().lines().filter(|line| line.starts_with("GPU")) {
        text += &format!("{heading}\n");
        for link in 0..6 {
            for (name, count) in counters {
                text += &format!("\t Link {link}: {name}: {count}\n");
            }
        }
    }
    text
}

/// What `check` makes of `machine` with `saved`.
fn outcome(machine: &Machine, saved: &str) -> Outcome {
    let Ok(machine) = machine.clone().import(saved.as_bytes()) else {
        return Outcome::Inconclusive;
    };
    let Ok(topology) = machine.topology_with(Detail::Links) else { return Outcome::Inconclusive };
    check(&topology, &machine.health(&topology).unwrap(), &Options::default()).outcome
}

#[test]
fn no_cut_of_a_faulty_output_passes_and_no_cut_of_a_healthy_one_fails() {
    let machine = Machine::example("v100").unwrap();
    let status = link_status();
    let dead_link = status[..status.rfind("25.781").unwrap()].to_owned() + "<inactive>\n";
    for (healthy, faulty) in [(query(0), query(12)), (status, dead_link)] {
        assert_eq!(outcome(&machine, &healthy), Outcome::Healthy);
        assert_eq!(outcome(&machine, healthy.trim_end()), Outcome::Healthy);
        assert_eq!(outcome(&machine, &faulty), Outcome::Faulty);
        // Every line's end, and every byte of the last GPU.
        let last_gpu = faulty.rfind("\nGPU ").unwrap();
        for end in (1..faulty.len()).filter(|end| *end > last_gpu || faulty[..*end].ends_with('\n'))
        {
            assert_ne!(outcome(&machine, &faulty[..end]), Outcome::Healthy, "{}", &faulty[..end]);
            let cut = &healthy[..end.min(healthy.len())];
            assert_ne!(outcome(&machine, cut), Outcome::Faulty, "{cut}");
        }
    }
}

#[test]
fn an_elided_block_is_partial_and_a_chosen_gpu_is_not() {
    let whole = query(0);
    assert!(!is_partial(&check_with(&format!("{whole}Any ideas...\nStatus: urgent\n"))));
    assert!(is_partial(&check_with(&whole.replacen("DRAM Correctable : 0", "[...]", 1))));
    let first = &whole[..whole.find("GPU 00000000:3B").unwrap()];
    assert!(is_partial(&check_with(first)));
    assert!(is_partial(&check_with(&format!("$ nvidia-smi -q | grep -i -A20 gpu\n{first}"))));
    assert!(!is_partial(&check_with(&format!("$ nvidia-smi -q -i 0\n{first}"))));
}

#[test]
fn a_remark_does_not_hide_a_count() {
    let run = check_with(&query(12).replace(": 12", ": 12   <-- this one"));
    assert!(run.code == 1 && messages(&run).contains("uncorrectable errors: 12"), "{run:?}");
}

#[test]
fn cut_counters_are_not_added_up() {
    let whole = link_counters(&[("Replay Errors", 0), ("Recovery Errors", 0), ("CRC Errors", 250)]);
    assert!(!is_partial(&check_with(&whole)));
    for lost in ["0\n", "\t Link 5: CRC Errors: 250\n"] {
        let run = check_with(whole.strip_suffix(lost).unwrap());
        assert!(is_partial(&run) && !messages(&run).contains("GPU3"), "{run:?}");
    }
    assert!(is_partial(&check_with(&whole[..whole.find("GPU 3").unwrap()])));
}

#[test]
fn nvlink_5s_errors_count_and_its_traffic_does_not() {
    let normal = [
        ("Tx packets", 9000),
        ("FEC Errors - 0", 9000),
        ("Raw Errors Lane 0", 82),
        ("Rx Errors", 0),
    ];
    assert!(!messages(&check_with(&link_counters(&normal))).contains("NVLink"));
    let run =
        check_with(&link_counters(&[("Malformed packet Errors", 1), ("Rx remote Errors", 2)]));
    assert!(messages(&run).contains("NVLink failures: 18"), "{run:?}");
}

#[test]
fn a_wrapped_matrix_reads_as_the_whole_one() {
    let lines = [
        "        GPU0    GPU1    NIC0    NIC1    CPU Affinity    NUMA Affinity",
        "GPU0     X      NV12    PIX     NODE    0-31,64-95      0",
        "GPU1    NV12     X      SYS     SYS     32-63,96-127    1",
        "NIC0    PIX     SYS      X      NODE",
        "NIC1    NODE    SYS     NODE     X ",
    ];
    let dump = |width: usize| {
        let pieces = lines.iter().flat_map(|line| line.as_bytes().chunks(width));
        let text: Vec<u8> = pieces.flat_map(|piece| [piece, b"\n"].concat()).collect();
        run_on(&text, "dump").ok()
    };
    for width in [24, 27, 32, 34, 43, 50, 60] {
        assert_eq!(dump(width), dump(200), "{width}");
    }
}

#[test]
fn a_failure_is_a_finding_beside_a_machine_or_alone() {
    for failure in [
        "No devices were found",
        "Failed to initialize NVML: Driver/library version mismatch",
        "NVIDIA-SMI couldn't find libnvidia-ml.so library in your system.",
    ] {
        let text = format!("{failure}\n");
        for run in [check_with(&text), run_on(text.as_bytes(), "check --json")] {
            assert!(run.code == 1 && messages(&run).contains(failure), "{run:?}");
        }
    }
}

#[test]
fn a_failure_is_no_fault_of_another_vendors_machine_and_a_lost_gpu_counts_once() {
    let missing = b"bash: nvidia-smi: command not found\n";
    Run::of(&mut command("check --from example:mi250 --with -"), missing).ok();
    let run =
        check_with("Unable to determine the device handle for GPU0000:86:00.0: Unknown Error\n");
    assert_eq!(each(&run.json()["findings"], "/severity"), json!(["error", "info"]), "{run:?}");
}

#[test]
fn a_file_that_breaks_off_as_its_next_output_begins_is_partial() {
    assert!(is_partial(&check_with(&(query(0) + "GPU 0: Tesla V1"))));
    assert!(is_partial(&check_with(&(link_status() + "==============NVS"))));
}

#[test]
fn a_mig_devices_counts_are_not_added_to_its_gpus() {
    let device = "MIG Device\nIndex : 0\nECC Errors\nVolatile\nSRAM Uncorrectable : 2\n";
    let saved = |devices: usize| {
        format!(
            "GPU 00000000:18:00.0\nMIG Mode\nCurrent : Enabled\n{}Accounting Mode : Disabled\n\
             ECC Errors\nVolatile\nSRAM Uncorrectable : 2\nDRAM Uncorrectable : 0\n",
            device.repeat(devices)
        )
    };
    let with_devices = messages(&check_with(&saved(2)));
    assert!(with_devices.contains("errors: 2") && !with_devices.contains("MIG"), "{with_devices}");
    assert!(messages(&check_with(&saved(0))).contains("MIG"));
}

/// A machine mounted in a folder, and a script in place of nvidia-smi that notes its arguments.
struct Node(tempfile::TempDir);

impl Node {
    /// `cases` are those of a shell's `case "$*"`.
    fn new(tree: &Tree, cases: &str) -> Self {
        let node = Self(tempfile::tempdir().unwrap());
        let folder = node.0.path();
        std::fs::create_dir(folder.join("root")).unwrap();
        tar::Archive::new(&tree.tar()[..]).unpack(folder.join("root")).unwrap();
        std::fs::write(folder.join("query"), query(0)).unwrap();
        std::fs::write(folder.join("faulty"), query(3)).unwrap();
        std::fs::write(folder.join("status"), link_status()).unwrap();
        let script = format!(
            "#!/bin/sh\nPATH=/usr/bin:/bin\ncd {}\necho \"$*\" >> asked\ncase \"$*\" in\n{cases}\n\
             -q) cat query;;\n'nvlink -s') cat status;;\nesac\n",
            folder.display()
        );
        // Written by another process, so that no fork of this one holds it open when it is run.
        let mut write = std::process::Command::new("sh");
        Run::of(write.args(["-c", "cat > nvidia-smi"]).current_dir(folder), script.as_bytes()).ok();
        std::fs::set_permissions(folder.join("nvidia-smi"), PermissionsExt::from_mode(0o755))
            .unwrap();
        node
    }

    fn v100(cases: &str) -> Self {
        Self::new(&Tree::testdata("v100"), cases)
    }

    fn run(&self, args: &str) -> Run {
        let mut command = command(&format!("{args} --nvidia-smi --root root"));
        Run::of(command.env("PATH", self.0.path()).current_dir(self.0.path()), &[])
    }

    fn asked(&self) -> Value {
        let asked = std::fs::read_to_string(self.0.path().join("asked")).unwrap_or_default();
        asked.lines().collect()
    }
}

#[test]
fn the_flag_runs_each_query_once_and_reads_its_answer() {
    let node = Node::v100("");
    assert_eq!(node.run("check").code, 0);
    assert_eq!(node.asked(), json!(["-q", "topo -m", "nvlink -s", "nvlink -e"]));
    let run = Node::v100("-q) cat faulty;;").run("check --json");
    assert!(run.code == 1 && messages(&run).contains("uncorrectable errors: 3"), "{run:?}");
    run_from("example:v100", "check --nvidia-smi").refused("--from");
}

#[test]
fn a_hang_is_waited_for_once_and_survives_in_a_capture() {
    let node = Node::v100("'topo -m') sleep 600;;");
    node.run("capture --redact -o node.tar.gz --timeout 3").ok();
    assert_eq!(node.asked(), json!(["-q", "topo -m"]));
    let run = run_from(node.0.path().join("node.tar.gz"), "check --json");
    assert!(run.code == 1 && messages(&run).contains("topo -m did not answer"), "{run:?}");
}

#[test]
fn a_failed_query_is_one_finding_and_an_unsupported_one_is_none() {
    for (cases, quote) in [
        ("*) echo 'No devices were found'; exit 6;;", "No devices were found"),
        ("-q) echo 'Out of luck' >&2; exit 255;;", "status 255: Out of luck"),
        ("-q) ;;", "ended with status 0"),
        ("'nvlink -e') kill -SEGV $$;;", "signal 11"),
    ] {
        let run = Node::v100(cases).run("check --json");
        assert!(run.code == 1 && messages(&run).matches(quote).count() == 1, "{run:?}");
    }
    for cases in [
        "nvlink*) echo 'Invalid option'; exit 2;;",
        "'topo -m') printf 'GPU0 GPU1\\nFailed to run topology matrix\\n'; exit 255;;",
        "'topo -m') printf 'GPU0 GPU1 CPU Affinity\\nGPU0 X NV2 0\\nGPU1 NV2 X 0\\n';;",
    ] {
        let run = Node::v100(cases).run("check");
        assert_eq!(run.code, 0, "{run:?}");
    }
}

#[test]
fn nothing_is_run_without_an_nvidia_gpu_or_while_one_sleeps() {
    let amd = Node::new(&Tree::testdata("mi250"), "");
    amd.run("list").ok();
    assert_eq!(amd.asked(), json!([]));

    let asleep =
        Node::new(Tree::testdata("v100").set_pci("3b:00.0", "power/runtime_status=suspended"), "");
    assert!(asleep.run("list").err.contains("--wake"));
    assert_eq!(asleep.asked(), json!([]));
    asleep.run("list --wake").ok();
    assert_eq!(asleep.asked()[0], "-q");
}

#[test]
fn a_missing_nvidia_smi_is_a_finding() {
    let node = Node::v100("");
    std::fs::remove_file(node.0.path().join("nvidia-smi")).unwrap();
    let run = node.run("check --json");
    // Where the real one is installed, it is found, and these GPUs are not its own.
    let is_installed = std::path::Path::new("/usr/bin/nvidia-smi").exists();
    assert!(
        is_installed || run.code == 1 && messages(&run).contains("command not found"),
        "{run:?}"
    );
}

#[test]
fn a_gpu_that_nvidia_smi_leaves_out_is_a_fault_only_where_nothing_confines_it() {
    let whole = query(0).replace("Attached GPUs : 4", "Attached GPUs : 3");
    let three = &whole[..whole.rfind("GPU 0000").unwrap()];
    assert_eq!(check_with(three).code, 2);
    // With no /dev in view, with all of it, and with a job's share.
    for (device_files, code) in [(0, 2), (4, 1), (3, 0)] {
        let mut tree = Tree::testdata("v100");
        let topology = tree.topology();
        for gpu in topology.gpus().take(device_files) {
            tree.set(&gpu.device_nodes().next().unwrap().path()[1..], "");
        }
        let node = Node::new(&tree, "'nvlink -s') ;;");
        std::fs::write(node.0.path().join("query"), three).unwrap();
        let run = node.run("check --json");
        assert_eq!(run.code, code, "{run:?}");
        assert!(!run.json().to_string().contains("--nvidia-smi"), "{run:?}");
    }
}

#[test]
fn links_that_are_unlisted_or_carry_nothing_never_pass_in_any_order() {
    let status = link_status();
    let lines = status.lines().enumerate().filter(|(number, _)| !(8..14).contains(number));
    let unlisted: String = lines.flat_map(|(_, line)| [line, "\n"]).collect();
    assert_eq!(check_with(&unlisted).code, 2);
    let [sound, dead] = [status.clone(), status.replacen("25.781", "0", 1)]
        .map(|text| format!("$ nvidia-smi nvlink -s\n{text}"));
    for text in [format!("{sound}{dead}"), format!("{dead}{sound}")] {
        assert_eq!(check_with(&text).faults(), ["nvlink-down"]);
    }
}

#[test]
fn a_partial_query_says_which_gpu_lacks_what() {
    let whole = query(0);
    let throttle = "    Clocks Event Reasons\n        Idle : Active\n    Fabric\n";
    for (text, lack) in [
        (
            whole.replacen("    Fabric\n", throttle, 1),
            "18:00.0 lacks the rest of its throttle reasons",
        ),
        (
            whole.replacen("DRAM Correctable : 0", "[...]", 1),
            "18:00.0 lacks lines after `SRAM Uncorrectable`",
        ),
        (
            whole[..whole.rfind("    Fabric").unwrap()].into(),
            "af:00.0 lacks lines after `DRAM Uncorrectable`",
        ),
    ] {
        let inputs = check_with(&text).json()["inputs"].to_string();
        assert!(inputs.contains(lack), "{inputs}");
    }
}

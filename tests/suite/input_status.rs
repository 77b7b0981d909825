//! Whether each input was read, partial or unread.

use std::io::Write;
use std::path::Path;

use gputopo::{ErrorKind, Machine};
use serde_json::{Value, json};

use crate::common::{Run, Tree, V100_SAVED, command, each, gzip, run, run_from, run_on};

const RULE: &str = "\n____________________________________________\n\n";
const CLEAN_LOG: &str = "[    0.000000] Linux version 6.8.0\n[    1.500000] usb 1-1: new device\n";
/// Of a GPU in `lspci.txt`.
const XID: &str = "[  200.000000] NVRM: Xid (PCI:0000:03:00): 79, GPU has fallen off the bus.\n";
const MISMATCH: &str = "Failed to initialize NVML: Driver/library version mismatch\n";

/// A machine with one healthy GPU.
fn lspci() -> String {
    let text = std::fs::read_to_string("testdata/listings/lspci.txt").unwrap();
    text.replace("x8 (downgraded)", "x16")
}

fn report(sections: &[&str]) -> String {
    let lspci = format!("/usr/bin/lspci -nnvvv\n\n{}", lspci());
    let mut all = vec!["", "Start of NVIDIA bug report log file.", &lspci];
    all.extend(sections);
    all.push("End of NVIDIA bug report log file.\n");
    all.join(RULE)
}

/// Longer than is ever held at once.
fn long_log() -> String {
    format!("[    2.000000] usb 1-1: {}\n", "reset ".repeat(100)).repeat(4000)
}

fn check(input: impl AsRef<[u8]>) -> Run {
    run_on(input.as_ref(), "check --json")
}

fn statuses(run: &Run) -> Value {
    each(&run.json()["inputs"], "/status")
}

/// The paths of the inputs that have `status`, below `folder`.
fn paths(run: &Run, status: &str, folder: &Path) -> Vec<String> {
    let mut paths = Vec::new();
    for input in run.json()["inputs"].as_array().unwrap() {
        if input["status"] == status {
            let path = Path::new(input["path"].as_str().unwrap());
            paths.push(path.strip_prefix(folder).unwrap().display().to_string());
        }
    }
    paths
}

fn lost(run: Run) -> usize {
    let states = each(&run.json()["gpus"], "/state");
    states.as_array().unwrap().iter().filter(|state| *state == "lost").count()
}

fn write(folder: &Path, name: &str, contents: impl AsRef<[u8]>) {
    let path = folder.join(name);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, contents).unwrap();
}

/// The same files as a folder, a tar archive and a zip file.
fn packed(work: &Path, files: &[(&str, &[u8])]) -> [std::path::PathBuf; 3] {
    let mut tree = Tree::default();
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, contents) in files {
        write(&work.join("folder"), name, contents);
        tree.set(*name, contents);
        zip.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(contents).unwrap();
    }
    write(work, "t.tar", tree.tar());
    write(work, "t.zip", zip.finish().unwrap().into_inner());
    ["folder", "t.tar", "t.zip"].map(|name| work.join(name))
}

#[test]
fn each_file_of_a_ticket_is_accounted_for() {
    let work = tempfile::tempdir().unwrap();
    let lspci = lspci();
    let files: [(&str, &[u8]); 4] = [
        ("a/b/c/lspci.txt", lspci.as_bytes()),
        (".DS_Store", b"\0\0\0\x01Bud1"),
        ("empty.txt", b""),
        ("logs/dmesg.gz", &gzip(CLEAN_LOG.as_bytes())),
    ];
    for ticket in packed(work.path(), &files) {
        let run = run_from(&ticket, "check --json");
        assert_eq!(run.code, 0, "{run:?}");
        assert_eq!(paths(&run, "read", &ticket), ["a/b/c/lspci.txt", "logs/dmesg.gz"]);
        assert_eq!(paths(&run, "unread", &ticket), [".DS_Store", "empty.txt"]);
    }
    for ticket in packed(work.path(), &[files[0], ("screenshot.png", b"\x89PNG\r\n")]) {
        let run = run_from(&ticket, "check --json");
        assert_eq!(run.code, 2, "{run:?}");
        assert!(paths(&run, "unread", &ticket).contains(&"screenshot.png".into()));
        assert!(run_from(&ticket, "list").err.contains("screenshot.png"));
    }
}

#[test]
fn a_link_in_a_ticket_is_read_or_named() {
    let work = tempfile::tempdir().unwrap();
    write(work.path(), "ticket/lspci.txt", lspci());
    write(work.path(), "elsewhere.txt", XID);
    let ticket = work.path().join("ticket");
    std::os::unix::fs::symlink("../elsewhere.txt", ticket.join("dmesg")).unwrap();
    std::os::unix::fs::symlink(".", ticket.join("loop")).unwrap();
    assert_eq!(lost(run_from(&ticket, "list --json")), 1);

    let mut tar = Tree::default();
    tar.set("t/lspci.txt", lspci()).link("t/latest", "t/lspci.txt");
    assert_eq!(statuses(&check(tar.tar())), json!(["read"]));
    let run = check(tar.link("t/dmesg", "var/log/dmesg").tar());
    assert_eq!((run.code, statuses(&run)), (2, json!(["unread", "read"])));
}

#[test]
fn saved_output_beside_a_machines_tree_is_read() {
    let xid = XID.replace("03:00", "18:00");
    let v100 = Tree::testdata("v100");
    for (root, log) in [("", "dmesg.txt"), ("t/node/", "t/a/dmesg"), ("t/node/", "t/z/dmesg")] {
        let mut tree = v100.renamed(|path| Some(format!("{root}{path}")));
        tree.set(log, &xid);
        for run in [tree.run("check"), run_from(tree.unpacked().path(), "check")] {
            assert!(run.code == 1 && run.out.contains("Xid 79"), "{log}: {run:?}");
        }
    }
}

#[test]
fn files_are_opened_together_in_any_order() {
    let gpus =
        |paths: &[&str]| Machine::open_all(paths)?.topology().map(|found| found.gpus().count());
    assert_eq!(gpus(&["Cargo.toml", V100_SAVED, "testdata/v100.tree"]).unwrap(), 4);
    let refusal = |paths| gpus(paths).unwrap_err().kind();
    assert_eq!(refusal(&["testdata/v100.tree", "testdata/mi250.tree"]), ErrorKind::NoMachine);
    assert_eq!(refusal(&["Cargo.toml", "Cargo.lock"]), ErrorKind::UnknownFormat);
    assert_eq!(refusal(&["testdata/v100.tree", "mistyped"]), ErrorKind::Io);
}

#[test]
fn an_empty_file_beside_a_machine_passes_nothing_and_hides_nothing() {
    let alone = run("check --json --from example:v100");
    for empty in ["", "\n"] {
        let beside =
            Run::of(&mut command("check --json --from example:v100 --with -"), empty.as_bytes());
        assert_eq!((beside.code, &beside.json()["passed"]), (0, &alone.json()["passed"]));
    }
}

#[test]
fn a_bug_report_with_no_last_line_is_partial_and_stays_so_in_a_capture() {
    let whole = report(&[&format!("dmesg:\n{CLEAN_LOG}"), "/usr/bin/lsusb\n"]);
    assert_eq!((check(&whole).code, statuses(&check(&whole))), (0, json!(["read"])));
    let zipped = gzip(whole.as_bytes());
    assert_eq!(statuses(&check(&zipped[..zipped.len() - 4])), json!(["partial"]));

    let work = tempfile::tempdir().unwrap();
    write(work.path(), "secret-host.log", &whole[..whole.find("/usr/bin/lsusb").unwrap()]);
    let machine = Machine::open(work.path().join("secret-host.log")).unwrap();
    let options = gputopo::CaptureOptions::default().redact(true);
    let capture = crate::common::tree::capture(&machine, options);
    let run = check(&capture);
    assert_eq!((run.code, statuses(&run)), (2, json!(["read", "partial"])));
    assert!(!Tree::untar(&capture).text("gputopo-manifest.json").contains("secret"));
}

#[test]
fn a_section_that_is_not_understood_is_named() {
    let run = check(report(&["/usr/bin/nvidia-smi --query\n\nlorem ipsum\n"]));
    assert_eq!((run.code, statuses(&run)), (2, json!(["partial", "unread"])));
    // Without root, dmesg prints nothing, which shows neither a fault nor that there is none.
    let run = check(report(&["dmesg:\n\n"]));
    assert!(run.code == 0 && !run.json()["passed"].to_string().contains("kernel-log"), "{run:?}");
}

#[test]
fn a_failed_nvidia_smi_in_a_report_is_a_finding() {
    let mut sosreport = Tree::testdata("v100");
    sosreport.set("sos_commands/nvidia/nvidia-smi_-q", MISMATCH);
    let section = format!("/usr/bin/nvidia-smi --query\n\n{MISMATCH}");
    for run in [check(sosreport.tar()), check(report(&[&section]))] {
        assert!(run.code == 1 && run.out.contains("version mismatch"), "{run:?}");
    }
}

#[test]
fn a_long_log_is_read_to_its_end_wherever_it_is() {
    let log = long_log() + XID;
    let mixed = [lspci() + &log, log.clone() + &lspci(), report(&[&format!("dmesg:\n{log}")])];
    for text in mixed {
        let list = run_on(&gzip(text.as_bytes()), "list --json");
        assert_eq!((list.json()["nics"].as_array().unwrap().len(), lost(list)), (1, 1));
    }
    let (work, lspci) = (tempfile::tempdir().unwrap(), lspci());
    let ticket = [("dmesg", log.as_bytes()), ("lspci", lspci.as_bytes())];
    let sosreport = [
        ("sosreport-n1/sos_commands/kernel/dmesg", log.as_bytes()),
        ("sosreport-n1/sos_commands/pci/lspci_-nnvv", lspci.as_bytes()),
    ];
    for (name, files) in [("ticket", ticket), ("sosreport", sosreport)] {
        for path in packed(&work.path().join(name), &files) {
            assert_eq!(lost(run_from(&path, "list --json")), 1, "{path:?}");
        }
    }
}

#[test]
fn a_log_past_its_limit_is_refused_by_name_before_it_is_read() {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(long_log().as_bytes()).unwrap();
    file.as_file().set_len((512 << 20) + 1).unwrap();
    run_from(file.path(), "list").refused("kernel log or bug report size limit of 512 MiB");
}

#[test]
fn endless_binary_input_is_refused_at_its_start() {
    let error = Machine::from_reader(std::io::repeat(0x89)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::UnknownFormat);
}

#[test]
fn archives_may_not_nest_without_end() {
    let nested = (0..8).fold(lspci().into_bytes(), |bytes, _| gzip(&bytes));
    run_on(&nested, "list").refused("archive nesting depth");
}

#[test]
fn a_repeated_section_counts_once_and_too_many_are_refused() {
    let list = |uuid: usize| {
        format!(
            "/usr/bin/nvidia-smi -L\nGPU 0: A100 (UUID: GPU-{uuid:08}-0000-0000-0000-000000000001)\n"
        )
    };
    let open = |sections: Vec<String>| {
        let text = report(&Vec::from_iter(sections.iter().map(String::as_str)));
        Machine::from_reader(text.as_bytes())
    };
    assert_eq!(open(vec![list(1); 20_000]).unwrap().topology().unwrap().gpus().count(), 1);
    let error = open((0..20_000).map(list).collect()).unwrap_err();
    assert!(error.to_string().contains("saved output count"), "{error}");
}

#[test]
fn lspci_that_stops_within_an_entry_is_partial() {
    let whole = lspci();
    let status = |text: &str| statuses(&check(text))[0].clone();
    for form in [
        whole.clone(),
        whole.trim_end().into(),
        format!("{whole}\n"),
        format!("{whole}me@host:~$ "),
    ] {
        assert_eq!(status(&form), "read", "{form}");
    }
    let gpu = whole.find("03:00.0").unwrap();
    let up_to = |end: &str| &whole[..gpu + whole[gpu..].find(end).unwrap() + end.len()];
    for end in [
        "[A100 PC",
        "(rev a1)\n",
        "NUMA node: 0\n",
        "LnkSta:\tSpeed 16GT/s, Width x1",
        "use: nvi",
        "04:0",
    ] {
        let run = check(up_to(end));
        assert_eq!((run.code, statuses(&run)), (2, json!(["partial"])), "{end}");
    }
    for mark in ["...", "[…]", "<snip>", "(12 lines omitted)"] {
        assert_eq!(
            status(&whole.replace("\n\n04:", &format!("\n{mark}\n04:"))),
            "partial",
            "{mark}"
        );
    }
}

#[test]
fn other_output_that_lacks_its_end_is_partial() {
    let tree =
        "-[0000:00]-+-01.0-[01]----00.0  NVIDIA Corporation GA100 [A100 SXM4 40GB] [10de:20b0]\n";
    let rocminfo = "HSA Agents\nAgent 1\n  Name: gfx942\n  Device Type: GPU\n  BDFID: 9728\n";
    let rocm_smi = "== ROCm System Management Interface ==\nGPU[0] : PCI Bus: 0000:26:00.0\n";
    let amd_smi = "LINK TYPE TABLE:\n 0000:0c:00.0 0000:22:00.0\n0000:0c:00.0 SELF XGMI\n";
    let xgmi = "LINK METRIC TABLE:\n bdf link_type 0000:0c:00.0 0000:22:00.0\nGPU0 0000:0c:00.0 XGMI\n \
                Write N/A 1 KB\nGPU1 0000:22:00.0 XGMI\n";
    let ibstat = lspci() + "\nCA 'mlx5_0'\n\tNumber of ports: 1\n\tPort 1:\n\t\tState: Active\n";
    for (start, end) in [
        (tree, "           \\-1f.0  Intel Corporation Device [8086:1b81]\n"),
        (rocminfo, "*** Done ***\n"),
        (rocm_smi, "== End of ROCm SMI Log ==\n"),
        (amd_smi, "0000:22:00.0 XGMI SELF\n"),
        (xgmi, " Write 1 KB N/A\n"),
        (&ibstat, "\t\tRate: 200\n\t\tLink layer: InfiniBand\n"),
    ] {
        assert_eq!(statuses(&check(start)), json!(["partial"]), "{start}");
        assert_eq!(statuses(&check(format!("{start}{end}"))), json!(["read"]), "{start}");
    }
}

#[test]
fn a_remark_is_no_part_of_its_line_and_an_elision_costs_no_agent() {
    let remarked = lspci().replace("use: nvidia", "use: nvidia # as expected");
    assert_eq!(run_on(remarked.as_bytes(), "dump").ok(), run_on(lspci().as_bytes(), "dump").ok());
    let elided = "Agent 1\n  Name: EPYC\n  Uuid: CPU-XX\n  Device Type: CPU\n[...]\n  Name: gfx942\n  \
                  Marketing Name: AMD Instinct MI300X\n  Device Type: GPU\n  BDFID: 9728\n";
    let list = run_on(elided.as_bytes(), "list --json").json();
    assert_eq!(each(&list["gpus"], "/arch"), json!(["gfx942"]));
}

/// One text of each format.
fn samples() -> Vec<String> {
    let files = ["listings/hwloc.xml", "listings/nccl.xml", "v100.nvidia-smi.txt"];
    let mut samples: Vec<_> =
        files.map(|name| std::fs::read_to_string(format!("testdata/{name}")).unwrap()).into();
    samples.extend([lspci(), XID.into(), report(&[&format!("dmesg:\n{XID}")])]);
    samples
}

#[test]
fn utf16_reads_as_utf8_in_every_format() {
    let tree = std::fs::read_to_string("testdata/v100.tree").unwrap();
    for text in samples().into_iter().chain([tree, run("dump --from example:mi210").ok()]) {
        let expected = run_on(text.as_bytes(), "dump").ok();
        for order in [u16::to_le_bytes, u16::to_be_bytes] {
            let bytes: Vec<_> = format!("\u{feff}{text}").encode_utf16().flat_map(order).collect();
            assert_eq!(run_on(&bytes, "dump").ok(), expected);
        }
    }
}

#[test]
fn a_prefix_on_each_line_changes_nothing() {
    let prefixes = [
        "[2026-01-02T10:00:00.123Z] ",
        "2026-01-02T10:00:00.123456789Z stdout F ",
        "Jan  2 10:00:00 ",
        "[pod/gpu-x7/main] 2026-01-02T10:00:00+01:00 ",
        "[1,0]<stdout>:",
    ];
    for text in samples() {
        let expected = run_on(text.as_bytes(), "dump").ok();
        for prefix in prefixes {
            let prefixed: String = text.lines().map(|line| format!("{prefix}{line}\n")).collect();
            assert_eq!(run_on(prefixed.as_bytes(), "dump").ok(), expected, "{prefixed}");
        }
    }
    run_on(format!("[pod/a/main] {XID}[pod/b/main] {XID}").as_bytes(), "list")
        .refused("several hosts");
}

#[test]
fn a_kernel_log_is_found_among_other_output() {
    let hwloc = std::fs::read_to_string("testdata/listings/hwloc.xml").unwrap();
    let address = run_on(hwloc.as_bytes(), "list --json").json()["gpus"][0]["address"].take();
    let xid = XID.replace("0000:03:00", address.as_str().unwrap().trim_end_matches(".0"));
    for paste in [format!("{xid}{hwloc}"), format!("{hwloc}{xid}"), lspci() + XID] {
        assert_eq!(lost(run_on(paste.as_bytes(), "list --json")), 1, "{paste}");
    }
    let passed = check(lspci() + &CLEAN_LOG.repeat(10)).json()["passed"].to_string();
    assert!(passed.contains("kernel-log"), "{passed}");
}

#[test]
fn output_that_is_stamped_as_the_kernels_is_no_clean_log() {
    for stamp in ["[   12.345678] ", "Jan  2 10:00:00 node1 collect[77]: "] {
        let stamped: String = lspci().lines().map(|line| format!("{stamp}{line}\n")).collect();
        assert_eq!(check(stamped).json(), check(lspci()).json(), "{stamp}");
    }
}

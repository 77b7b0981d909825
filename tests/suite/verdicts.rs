//! The rule itself: an OK rests on evidence, and damage changes no verdict.

use gputopo::Machine;
use gputopo::check::{self, Options, Outcome};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::common::{Tree, V100_SAVED, run, run_on};

fn label(run: crate::common::Run) -> String {
    let out = run.ok();
    out.lines().find_map(|line| line.split_once("/health=")).unwrap().1.into()
}

fn with_counters(counts: &str) -> Tree {
    let mut tree = Tree::testdata("mi250");
    for gpu in tree.topology().gpus() {
        tree.set_pci(gpu.address().unwrap(), &format!("ras/umc_err_count={counts}"));
    }
    tree
}

#[test]
fn the_first_line_says_what_an_ok_covers() {
    let bare = run("check example:v100");
    let (covered, not_covered) = bare.first_line().split_once("; not checked: ").unwrap();
    assert!(covered.starts_with("OK: 4 GPUs; checked drivers, PCIe links"), "{covered}");
    assert!(not_covered.starts_with("memory errors, fabric, kernel log"), "{not_covered}");

    let dump = run("dump --from example:mi250").ok();
    assert!(
        run_on(dump.as_bytes(), "check").first_line().contains("a dump, which holds no health")
    );
}

#[test]
fn the_label_is_healthy_only_where_memory_and_fabric_were_checked() {
    let counted = with_counters("ue: 0\nce: 0");
    assert_eq!(label(counted.run("export labels")), "healthy");
    assert_eq!(label(counted.run("export labels --ignore xgmi-link")), "partly-checked");
    assert_eq!(label(counted.run("export labels --rules 1")), "partly-checked");
    assert_eq!(label(counted.run("export labels --expect-gpus 9")), "faulty");
    assert_eq!(label(Tree::testdata("mi250").run("export labels")), "partly-checked");
    let mut one_short = counted.clone();
    one_short.remove(&format!("{}/ras", counted.pci("35:00.0")));
    assert_eq!(label(one_short.run("export labels")), "partly-checked");
    assert!(one_short.run("export prometheus").ok().contains("checked{area=\"memory-errors\"} 0"));
}

#[test]
fn finding_nothing_proves_nothing_without_a_gpu_or_a_passed_check() {
    let mut nics_alone = Tree::default();
    nics_alone.add_nic("pci0000:00/0000:00:01.0", 0, "mlx5_0", "");
    assert_eq!(nics_alone.json("check")["doubt"], "no-gpu");
    assert_eq!(
        [nics_alone.run("check").code, nics_alone.run("check --expect-gpus 0").code],
        [2, 0]
    );

    let names = "GPU 0: Tesla T4 (UUID: GPU-00000000-0000-0000-0000-000000000001)\n";
    let run = run_on(names.as_bytes(), "check --json");
    assert_eq!((run.code, &run.json()["doubt"]), (2, &"nothing-passed".into()));
}

#[test]
fn a_machine_at_a_root_is_live_and_polled_unless_told_not_to_be() {
    let root = with_counters("ue: 3\nce: 0").unpacked();
    let check = |args| run(&format!("check --json {args} --root {}", root.path().display()));
    assert_eq!(check("").faults(), ["memory-errors"]);
    assert!(check("--no-poll").faults().is_empty());
    assert!(!check("--no-poll").json()["passed"].to_string().contains("memory-errors"));
    run("check --root testdata").refused("no machine is mounted there");
}

#[test]
fn a_fleet_fails_for_a_bad_node_and_never_for_its_kinds() {
    let healthy = with_counters("ue: 0\nce: 0");
    let mut odd = healthy.clone();
    odd.set_pci("19:00.0", "numa_node=2");
    let mut short = healthy.clone();
    short.unplug("19:00.0");
    let codes = |extra: Option<Vec<u8>>| {
        let folder = tempfile::tempdir().unwrap();
        let nodes = [healthy.tar(), healthy.tar(), Tree::testdata("v100").tar()];
        for (number, node) in nodes.into_iter().chain(extra).enumerate() {
            std::fs::write(folder.path().join(format!("n{number}.tar")), node).unwrap();
        }
        let fleet = |args| run(&format!("fleet {args} {}", folder.path().display()));
        assert!(fleet("").out.contains("Not checked\n  memory errors: n2\n"), "{}", fleet("").out);
        [fleet("").code, fleet("--check").code]
    };
    assert_eq!(codes(None), [0, 0]);
    assert_eq!(codes(Some(odd.tar())), [1, 0]);
    assert_eq!(codes(Some(short.tar())), [1, 1]);
    assert_eq!(codes(Some(with_counters("ue: 1\nce: 0").tar())), [1, 1]);
    assert_eq!(codes(Some(b"no snapshot".to_vec())), [1, 2]);
}

/// Saved output of one format, and the machine that it goes with.
#[derive(Debug, Clone)]
struct Sample {
    machine: Option<&'static str>,
    /// The outputs of its commands, or the lines of a log, whose order means nothing.
    parts: Vec<String>,
    /// The text that shows the fault; `None` for a healthy sample.
    fault: Option<&'static str>,
}

/// `healthy`, and the same with the last `sound` in it replaced by `fault`.
fn pair(
    machine: Option<&'static str>,
    healthy: Vec<String>,
    sound: &str,
    fault: &'static str,
) -> [Sample; 2] {
    let mut parts = healthy.clone();
    let part =
        parts.iter_mut().rfind(|part| part.contains(sound)).unwrap_or_else(|| panic!("no {sound}"));
    let start = part.rfind(sound).unwrap();
    part.replace_range(start..start + sound.len(), fault);
    [Sample { machine, parts: healthy, fault: None }, Sample { machine, parts, fault: Some(fault) }]
}

fn samples() -> Vec<Sample> {
    let v100 = Machine::example("v100").unwrap().topology().unwrap();
    let (mut query, mut xml, mut links) = (String::new(), String::new(), String::new());
    for (index, gpu) in v100.gpus().enumerate() {
        let (address, uuid) = (gpu.address().unwrap(), gpu.uuid().unwrap());
        query += &format!(
            "GPU 0000{address}\n    Product Name : Tesla V100-SXM2-32GB\n    ECC Errors\n        \
             Volatile\n            DRAM Uncorrectable : 0\n    Processes : None\n\n"
        );
        xml += &format!(
            "<gpu id=\"0000{address}\">\n<ecc_errors>\n<volatile>\n<dram_uncorrectable>0\
             </dram_uncorrectable>\n</volatile>\n</ecc_errors>\n</gpu>\n"
        );
        links += &format!("GPU {index}: Tesla V100-SXM2-32GB (UUID: {uuid})\n");
        links.extend((0..6).map(|link| format!("\t Link {link}: 25.781 GB/s\n")));
    }
    let query = format!("==============NVSMI LOG==============\n\nAttached GPUs : 4\n{query}");
    let xml = format!("<?xml version=\"1.0\" ?>\n<nvidia_smi_log>\n{xml}</nvidia_smi_log>\n");
    let log = |lines: &[&str]| -> Vec<String> {
        let stamped = |(second, line)| format!("[  {}.000000] {line}\n", 100 * (second + 1));
        lines.iter().enumerate().map(stamped).collect()
    };
    let nvidia_log = log(&[
        "NVRM: loading NVIDIA UNIX x86_64 Kernel Module  535.54.03",
        "NVRM: Xid (PCI:0000:18:00): 13, pid=1, Graphics Exception",
        "usb 1-1: new device",
    ]);
    let amd_log = log(&[
        "[drm] amdgpu kernel modesetting enabled.",
        "amdgpu 0000:15:00.0: amdgpu: SMU is initialized successfully!",
        "usb 1-1: new device",
    ]);
    let rule = "____________________________________________\n\n";
    let report = format!(
        "{rule}Start of NVIDIA bug report log file.\n\n{rule}dmesg:\n\n{}\n{rule}/usr/bin/nvidia-smi \
         --query\n\n{query}{rule}End of NVIDIA bug report log file.\n",
        nvidia_log.concat()
    );
    let narrow = std::fs::read_to_string("testdata/listings/lspci.txt").unwrap();
    let lspci = narrow.replace("x8 (downgraded)", "x16");
    let v100 = Some("v100");
    let ecc = ("Uncorrectable : 0", "Uncorrectable : 12");
    let pairs = [
        pair(v100, vec![query.clone(), links.clone()], ecc.0, ecc.1),
        pair(v100, vec![query, links], "Link 5: 25.781 GB/s", "Link 5: <inactive>"),
        pair(v100, vec![xml], ">0</dram", ">12</dram"),
        pair(
            v100,
            nvidia_log,
            "13, pid=1, Graphics Exception",
            "48, pid=1, An uncorrectable error",
        ),
        pair(
            Some("mi250"),
            amd_log,
            "SMU is initialized successfully!",
            "uncorrectable hardware error(ERREVENT_ATHUB_INTERRUPT) detected!",
        ),
        pair(None, vec![report], ecc.0, ecc.1),
        pair(None, vec![lspci], "Kernel driver in use: nvidia", "Kernel driver in use: nouveau"),
    ];
    let mut samples: Vec<_> = pairs.into_iter().flatten().collect();
    let saved = std::fs::read_to_string(V100_SAVED).unwrap();
    samples.push(Sample { machine: v100, parts: vec![saved], fault: None });
    samples
}

/// `None` for a refusal.
fn outcome(sample: &Sample, bytes: &[u8]) -> Option<Outcome> {
    let machine = match sample.machine {
        Some(name) => Machine::example(name).unwrap().import(bytes).ok()?,
        None => Machine::from_reader(bytes).ok()?,
    };
    let topology = machine.topology().ok()?;
    Some(check::check(&topology, &machine.health(&topology).ok()?, &Options::default()).outcome)
}

fn expected(sample: &Sample) -> Outcome {
    if sample.fault.is_some() { Outcome::Faulty } else { Outcome::Healthy }
}

const PREFIXES: [&str; 6] =
    ["", "node17: ", "3: ", "> ", "2026-01-02T03:04:05.678Z ", "[pod/gpu-0/main] "];

#[derive(Debug, Clone, Copy)]
enum Encoding {
    Plain,
    Crlf,
    Utf16,
    Coloured,
}

fn saved_as(text: &str, prefix: &str, encoding: Encoding) -> Vec<u8> {
    let text: String = text.split_inclusive('\n').flat_map(|line| [prefix, line]).collect();
    match encoding {
        Encoding::Plain => text.into(),
        Encoding::Crlf => text.replace('\n', "\r\n").into(),
        Encoding::Utf16 => {
            format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
        }
        Encoding::Coloured => text.replace('\n', "\x1b[0m\n").into(),
    }
}

#[test]
fn no_prefix_encoding_or_reversal_changes_a_verdict() {
    for sample in samples() {
        let reversed: String = sample.parts.iter().rev().map(String::as_str).collect();
        for text in [sample.parts.concat(), reversed] {
            for prefix in PREFIXES {
                for encoding in
                    [Encoding::Plain, Encoding::Crlf, Encoding::Utf16, Encoding::Coloured]
                {
                    let found = outcome(&sample, &saved_as(&text, prefix, encoding));
                    assert_eq!(found, Some(expected(&sample)), "{prefix:?} {encoding:?}\n{text}");
                }
            }
        }
    }
}

/// Whether nothing tells the first `length` bytes from a shorter output that never had the fault.
fn may_be_whole(whole: &str, length: usize, fault: &str) -> bool {
    let line_of_fault = whole[..whole.find(fault).unwrap()].rfind('\n').map_or(0, |end| end + 1);
    // A log has no last line of its own, and a paste often lacks its last line end.
    let is_log = whole.starts_with('[');
    length <= line_of_fault && (is_log || whole[..length].ends_with('\n'))
}

proptest! {
    #![proptest_config(Config {
        cases: 400,
        rng_seed: RngSeed::Fixed(19),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn no_cut_turns_a_verdict_into_its_opposite(
        sample in prop::sample::select(samples()),
        length in any::<prop::sample::Index>(),
    ) {
        let whole = sample.parts.concat();
        // Before the command that shows the fault has begun, nothing says that there was one.
        let sound = sample.parts.iter().take_while(|part| sample.fault.is_some_and(|fault| !part.contains(fault)));
        let kept = sound.map(String::len).sum::<usize>() + "GPU 0".len();
        let cut = &whole.as_bytes()[..kept + length.index(whole.len() - kept)];
        let text = String::from_utf8_lossy(cut);
        let found = outcome(&sample, cut);
        match sample.fault {
            None => prop_assert_ne!(found, Some(Outcome::Faulty), "{}", text),
            Some(fault) if may_be_whole(&whole, cut.len(), fault) => {}
            Some(_) => prop_assert_ne!(found, Some(Outcome::Healthy), "{}", text),
        }
    }
}

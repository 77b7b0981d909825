//! Other people's captures, against what the vendors' tools printed and what was published.

mod common;

use std::collections::BTreeMap;
use std::path::PathBuf;

use common::{
    Run, Tree, command, corpus, corpus_archive, each, questions, run_from, shell, unpack,
};
use serde_json::{Value, json};

fn run(name: &str, args: &str) -> Run {
    run_from(corpus_archive(name), args)
}

fn json(name: &str, args: &str) -> Value {
    run(name, &format!("{args} --json")).json()
}

fn text(path: &str) -> String {
    std::fs::read_to_string(corpus(path)).unwrap()
}

fn files(folders: &[&str]) -> Vec<PathBuf> {
    let mut files: Vec<_> = folders
        .iter()
        .flat_map(|folder| corpus(folder).read_dir().unwrap())
        .map(|entry| entry.unwrap().path())
        .collect();
    files.sort();
    assert!(!files.is_empty());
    files
}

/// The words of each row of a vendor's matrix, less the header.
fn rows(text: &str) -> Vec<Vec<&str>> {
    let rows = text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    rows.filter(|words| {
        words.len() > 2
            && (words[0].starts_with("GPU") || words[0].starts_with("mlx"))
            && words[1] != "GPU1"
    })
    .collect()
}

/// Compares every PCI cell of a vendor's matrix with ours, and returns how many there were.
fn compare_pci_cells(ours: &Value, theirs: &str) -> usize {
    let mut count = 0;
    for (a, row) in rows(theirs).iter().enumerate() {
        assert_eq!(ours["labels"][a], row[0]);
        for (b, cell) in row[1..]
            .iter()
            .enumerate()
            .filter(|(_, cell)| cell.parse::<gputopo::pci::PciClass>().is_ok())
        {
            assert_eq!(ours["cells"][a][b]["pci"], *cell, "{} to column {b}", row[0]);
            count += 1;
        }
    }
    count
}

fn v100_reference_saved() -> String {
    files(&["nvidia-smi/v100-reference"])
        .iter()
        .map(|path| format!(" --with {}", path.display()))
        .collect()
}

#[test]
#[ignore = "needs the corpus: set GPUTOPO_CORPUS"]
fn mi210_is_two_hives_of_four() {
    let gpus = &json("mi210-kfd", "list")["gpus"];
    assert_eq!(
        each(gpus, "/address"),
        json!(
            ["03", "26", "43", "63", "83", "a3", "c3", "e3"].map(|bus| format!("0000:{bus}:00.0"))
        )
    );
    assert_eq!(
        (each(gpus, "/arch"), each(gpus, "/compute_units")),
        (json!(vec!["gfx90a"; 8]), json!(vec![104; 8]))
    );
    let cells = &json("mi210-kfd", "matrix")["cells"];
    for (a, b) in (0..8).flat_map(|a| (0..8).map(move |b| (a, b))).filter(|(a, b)| a != b) {
        let (cell, link) = (&cells[a][b], &cells[a][b]["link"]);
        let expected = if a / 4 == b / 4 {
            json!([true, "xgmi", 50000, 50000, 15])
        } else {
            json!([false, "none", null, null, 72])
        };
        assert_eq!(
            json!([
                gpus[a]["hive"] == gpus[b]["hive"],
                link["kind"],
                link["min_mb_s"],
                link["max_mb_s"],
                cell["weight"]
            ]),
            expected
        );
    }
}

#[test]
#[ignore = "needs the corpus: set GPUTOPO_CORPUS"]
fn mi250_has_rocm_smis_bandwidths() {
    let (matrix, expected) =
        (json("mi250-reference", "matrix"), text("expected/mi250-reference.shownodesbw.txt"));
    let cell = |cell: &Value| match cell["link"]["kind"] == "xgmi" {
        true => format!("{}-{}", cell["link"]["min_mb_s"], cell["link"]["max_mb_s"])
            .replace("null", "0"),
        false => "N/A".into(),
    };
    let ours: Vec<Vec<_>> =
        (0..8).map(|a| (0..8).map(|b| cell(&matrix["cells"][a][b])).collect()).collect();
    assert_eq!(ours, rows(&expected).iter().map(|row| row[1..].to_vec()).collect::<Vec<_>>());
    assert_eq!(matrix["numa_nodes"], json!([3, 3, 2, 2, 7, 7, 6, 6]));
    let [near, far] = [1, 3].map(|b| &matrix["cells"][0][b]["link"]);
    assert_eq!(json!([near["count"], far["count"], far["hops"]]), json!([4, 0, 2]));
}

#[test]
#[ignore = "needs the corpus: set GPUTOPO_CORPUS"]
fn v100_machines_have_nvidia_smis_classes() {
    let (matrix, published) =
        (json("v100-reference", "matrix"), text("nvidia-smi/v100-reference/topo-m.txt"));
    assert_eq!(compare_pci_cells(&matrix, &published), 24);
    for (at, row) in rows(&published).iter().take(4).enumerate() {
        assert_eq!(
            [matrix["cpus"][at].as_str().unwrap(), &matrix["numa_nodes"][at].to_string()],
            row[7..]
        );
    }
    assert_eq!(
        compare_pci_cells(&json("v100-dgx2", "matrix"), &text("expected/v100-dgx2.topo-mp.txt")),
        128
    );
    let power = json("v100-ac922", "matrix");
    assert_eq!(compare_pci_cells(&power, &text("expected/v100-ac922.topo-m.txt")), 60);
    assert_eq!(
        json!([
            power["cells"][0][2]["pci"],
            power["cells"][0][2]["nccl_2_4"],
            power["nccl_2_4_min_rings"]
        ]),
        json!(["SYS", "NODE", 4])
    );
}

#[test]
#[ignore = "needs the corpus: set GPUTOPO_CORPUS"]
fn partitions_and_memory_nodes_are_counted() {
    let gpus = json("mi300x-cpx-kfd", "list")["gpus"].take();
    let counts: Vec<_> = gpus
        .as_array()
        .unwrap()
        .iter()
        .map(|gpu| gpu["partitions"].as_array().unwrap().len())
        .collect();
    assert_eq!((counts.len(), counts.iter().sum()), (8, 63));
    assert_eq!(
        each(&json("v100-power9", "list")["gpus"], "/memory_node"),
        json!([255, 254, 253, 252, 251, 250])
    );
}

#[test]
#[ignore = "needs the corpus: set GPUTOPO_CORPUS"]
fn every_archive_answers_as_its_directory_and_its_capture_do() {
    for archive in files(&["captured", "derived", "nvidia-procfs"]) {
        let name = archive.file_name().unwrap().to_str().unwrap().trim_end_matches(".tar.gz");
        if ["gb10-no-pci", "infiniband-only", "580.173-nogpu"].contains(&name) {
            run(name, "list").refused("GPUs are unknown");
            continue;
        }
        let (dir, _) = unpack(&archive);
        assert_eq!(run_from(dir.path(), "dump").ok(), run(name, "dump").ok(), "{name}");
        let list = run(name, "list");
        insta::assert_snapshot!(name, list.out + &list.err);

        let capture = dir.path().join("capture.tar.gz");
        run(name, &format!("capture --processes -o {}", capture.display())).ok();
        assert!(capture.metadata().unwrap().len() < 300_000, "{name}");
        for args in questions() {
            let (source, offline) = (run(name, args), run_from(&capture, args));
            assert_eq!(source.answer(), offline.answer(), "{name} {args}");
        }
        common::invariants::of_machine(&gputopo::Machine::open(&archive).unwrap());
    }
}

#[test]
#[ignore = "needs the corpus: set GPUTOPO_CORPUS"]
fn each_functions_ancestor_is_lspcis() {
    for name in ["xeon-mlx4", "xeon-switches", "vm-5-digit-domain"] {
        let (_dir, root) = unpack(&corpus_archive(name));
        let listing = shell(&format!(
            "lspci -A linux-sysfs -O sysfs.path={}/sys/bus/pci -D -PP -n",
            root.display()
        ))
        .ok();
        let parent = |line: &str| {
            let path = line.split(' ').next().unwrap();
            let (domain, path) = path.split_once(':').unwrap();
            let mut upwards = path.rsplit('/').map(|address| {
                format!("{domain}:{address}").parse::<gputopo::PciAddress>().unwrap()
            });
            (upwards.next().unwrap(), upwards.next())
        };
        let topology = gputopo::Machine::open(&root).unwrap().topology().unwrap();
        let ours: BTreeMap<_, _> = topology
            .functions()
            .map(|function| (function.address(), function.parent().map(|parent| parent.address())))
            .collect();
        assert_eq!(ours, listing.lines().map(parent).collect(), "{name}");
    }
}

#[test]
#[ignore = "needs the corpus: set GPUTOPO_CORPUS"]
fn rocm_smi_matches_byte_for_byte() {
    for name in ["mi210-kfd", "mi250-reference", "mi250x-tioga"] {
        for flag in ["showtopo", "shownodesbw", "showtoponuma"] {
            assert_eq!(
                run(name, &format!("rocm-smi --{flag}")).ok(),
                text(&format!("expected/{name}.{flag}.txt")),
                "{name} {flag}"
            );
        }
    }
    assert_eq!(rows(&run("mi300x-cpx-kfd", "rocm-smi --showtopoweight").ok()).len(), 63);
}

#[test]
#[ignore = "needs the corpus: set GPUTOPO_CORPUS"]
fn targets_of_real_gpus() {
    assert_eq!(
        json("mi210-kfd", "arch")["gpus"][0]["target_id"],
        "amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack-"
    );
    let radeon = run("gfx1032-kfd", "arch --built-for gfx90a,gfx942 --wave 64 --json");
    assert_eq!(
        (radeon.code, each(&radeon.json()["verdict"]["gpus"][0]["causes"], "/kind")),
        (1, json!(["arch", "wavefront-size"]))
    );
    assert_eq!(run("gfx1032-kfd", "arch --built-for gfx1032 --wave 64").code, 1);
}

#[test]
#[ignore = "needs the corpus: set GPUTOPO_CORPUS"]
fn clocks_agree_with_rocm_smi() {
    for name in ["rx7600s-drm", "rx9070-drm"] {
        let (gpu, theirs) = (
            json(name, "clocks")["gpus"][0].take(),
            text(&format!("expected/{name}.showmetrics.txt")),
        );
        let metric = |key: &str| {
            theirs
                .lines()
                .find(|line| line.contains(key))
                .unwrap()
                .rsplit(' ')
                .next()
                .unwrap()
                .parse::<u64>()
                .unwrap()
        };
        let ours = json!([
            gpu["graphics"]["current_mhz"],
            gpu["memory"]["current_mhz"],
            gpu["power_mw"],
            gpu["temperature_millicelsius"],
            gpu["throttle"] == json!([])
        ]);
        assert_eq!(
            ours,
            json!([
                metric("current_gfxclk "),
                metric("current_uclk"),
                metric("average_socket_power") * 1000,
                metric("temperature_edge") * 1000,
                // These cards set the hotspot's bit, 36, at any temperature.
                metric("indep_throttle_status") & !(1 << 36) == 0
            ])
        );
    }
}

#[test]
#[ignore = "needs the corpus: set GPUTOPO_CORPUS"]
fn clocks_agree_with_mangohuds_readings() {
    let read = |name: &str| {
        let mut tree = Tree::default();
        let dir = tree.add_pci("pci0000:00/0000:00:01.0", "1002:73bf", "030000", 0);
        tree.set(
            format!("{dir}/gpu_metrics"),
            std::fs::read(corpus(&format!("gpu-metrics/mangohud-{name}.bin"))).unwrap(),
        );
        let gpu = tree.json("clocks")["gpus"][0].take();
        json!([
            gpu["graphics"]["current_mhz"],
            gpu["memory"]["current_mhz"],
            gpu["temperature_millicelsius"],
            gpu["throttle"].to_string().contains("power"),
            gpu["power_mw"]
        ])
    };
    assert_eq!(read("dgpu"), json!([2165, 1000, 36000, false, 33000]));
    assert_eq!(read("apu"), json!([1040, 687, 81750, true, null]));
}

#[test]
#[ignore = "needs the corpus: set GPUTOPO_CORPUS"]
fn every_odd_clock_table_is_read() {
    let names = [
        "phoenix",
        "r9-280",
        "rx5700xt",
        "rx6600xt",
        "rx6900xt",
        "rx7600s",
        "rx9070",
        "strixpoint",
        "vangogh",
        "vega56",
    ];
    let answers = names.map(|name| run(&format!("{name}-drm"), "clocks"));
    assert!(answers.iter().all(|run| run.code == 0 && run.err.is_empty()), "{answers:?}");
    insta::assert_snapshot!(
        names
            .iter()
            .zip(answers)
            .map(|(name, run)| format!("{name}: {}", run.out))
            .collect::<String>()
    );
}

#[test]
#[ignore = "needs the corpus: set GPUTOPO_CORPUS"]
fn the_v100_machine_with_its_five_saved_files() {
    let answer = |args: &str| json("v100-reference", &format!("{args} {}", v100_reference_saved()));
    let (matrix, links) = (answer("matrix"), answer("links"));
    for a in 0..4 {
        assert!((0..4).all(|b| a == b || matrix["cells"][a][b]["link"]["count"] == 2));
        assert_eq!(each(&links["gpus"][a]["links"], "/mb_s"), json!(vec![25781; 6]));
    }
    let gpu = answer("clocks")["gpus"][0].take();
    let (graphics, levels) =
        (&gpu["graphics"], gpu["graphics"]["supported_mhz"].as_array().unwrap());
    let ours = json!([
        graphics["current_mhz"],
        graphics["max_mhz"],
        gpu["memory"]["current_mhz"],
        levels.first(),
        levels.last(),
        graphics["supported_complete"],
        gpu["pstate"],
        gpu["throttle"]
    ]);
    assert_eq!(ours, json!([1290, 1530, 877, 135, 1530, false, "P0", []]));
    let printed =
        run("v100-reference", &format!("nvidia-smi topo -m {}", v100_reference_saved())).ok();
    assert_eq!(rows(&printed), rows(&text("nvidia-smi/v100-reference/topo-m.txt")));
}

#[test]
#[ignore = "needs the corpus: set GPUTOPO_CORPUS"]
fn every_saved_output_answers_alone() {
    let mut answers = String::new();
    for (folder, args) in
        [("topo", "matrix"), ("nvlink", "links"), ("query", "clocks"), ("pmon", "procs")]
    {
        for path in files(&[&format!("nvidia-smi/{folder}")]) {
            let run = run_from(&path, args);
            assert_eq!(run.code, 0, "{run:?}");
            answers += &format!(
                "== {folder}/{}\n{}{}",
                path.file_name().unwrap().display(),
                run.out,
                run.err
            );
        }
    }
    let answers = answers.replace(&format!("{}/", corpus("nvidia-smi").display()), "");
    insta::assert_snapshot!(answers);
}

#[test]
#[ignore = "needs the corpus: set GPUTOPO_CORPUS"]
fn a_query_joins_its_own_machine_only() {
    let with = format!(
        "clocks --with {}",
        corpus("nvidia-smi/query/gpud-535.161.08.out.0.valid.txt").display()
    );
    assert!(each(&json("h100x8", &with)["gpus"], "/throttle").to_string().contains("Slowdown"));
    run("v100-reference", &with).refused("not of this machine");
}

#[test]
#[ignore = "needs the corpus: set GPUTOPO_CORPUS"]
fn plans_for_real_layouts() {
    let ranks = |name, args: &str, key| each(&json(name, &format!("plan {args}"))["ranks"], key);
    let nics = json("h100x8", "list")["nics"].take();
    let connectx7 = nics
        .as_array()
        .unwrap()
        .iter()
        .filter(|nic| nic["model"].as_str().unwrap().contains("ConnectX-7"));
    assert_eq!(
        ranks("h100x8", "", "/nics"),
        connectx7.map(|nic| json!([nic["label"]])).collect::<Value>()
    );
    for name in ["a100-aws-p4d", "mi250x-tioga"] {
        let twice = each(&json(name, "list")["nics"], "/label")
            .as_array()
            .unwrap()
            .iter()
            .flat_map(|nic| [json!([nic]), json!([nic])])
            .collect::<Value>();
        assert_eq!(ranks(name, "", "/nics"), twice, "{name}");
    }
    assert_eq!(ranks("mi250-reference", "--gpus 2", "/gpu"), json!(["GPU0", "GPU1"]));
    assert_eq!(ranks("mi210-kfd", "--gpus 4", "/gpu"), json!(["GPU0", "GPU1", "GPU2", "GPU3"]));
}

#[test]
#[ignore = "needs the corpus: set GPUTOPO_CORPUS"]
fn healthy_machines_pass_and_the_missing_partition_is_caught() {
    for name in [
        "h100x8",
        "mi250-reference",
        "v100-reference",
        "mi250x-tioga",
        "v100-dgx2",
        "v100-ac922",
        "a100-aws-p4d",
        "mi210-kfd",
    ] {
        run(name, "check").ok();
    }
    let caught = run("mi300x-cpx-kfd", "check --json");
    assert_eq!(
        (caught.code, each(&caught.json()["findings"], "/id")),
        (1, json!(["partition-count"]))
    );
}

#[test]
#[ignore = "needs the corpus: set GPUTOPO_CORPUS"]
fn real_config_space_is_read_as_lspci_reads_it() {
    let mut count = 0;
    for listing in files(&["pci-config"]).iter().map(|path| std::fs::read_to_string(path).unwrap())
    {
        let mut functions: Vec<(String, Vec<u8>)> = Vec::new();
        for line in listing.lines().filter(|line| !line.is_empty()) {
            match line
                .split_once(": ")
                .filter(|(offset, _)| u16::from_str_radix(offset, 16).is_ok())
            {
                Some((_, hex)) => functions.last_mut().unwrap().1.extend(
                    hex.split_whitespace().map(|byte| u8::from_str_radix(byte, 16).unwrap()),
                ),
                None if line.starts_with('\t') => functions.last_mut().unwrap().0 += line,
                None => functions.push(Default::default()),
            }
        }
        for (reading, config) in functions {
            let mut tree = Tree::testdata("mi250");
            let findings = tree.set_config("12:00.0", &config).json("check")["findings"].take();
            let redirects =
                reading.split("ACSCtl").nth(1).is_some_and(|control| control.contains("ReqRedir+"));
            assert_eq!(findings.to_string().contains("acs-redirect"), redirects);

            let kept = Tree::untar(
                &command("capture -o - --from")
                    .arg(tree.unpacked().path())
                    .output()
                    .unwrap()
                    .stdout,
            );
            let changed = kept.bytes(&format!("{}/config", tree.pci("12:00.0"))) != config;
            assert_eq!(changed, reading.contains("Device Serial Number"));
            count += 1;
        }
    }
    assert!(count >= 6);
}

fn report(name: &str, args: &str) -> Run {
    run_from(corpus(&format!("reports/{name}")), &format!("{args} --json"))
}

#[test]
#[ignore = "needs the corpus: set GPUTOPO_CORPUS"]
fn public_reports_get_their_right_answers() {
    let plan = |name: &str, args: &str, key| {
        each(
            &report(&format!("{name}/machine.tar.gz"), &format!("plan {args}")).json()["ranks"],
            key,
        )
    };
    let has_one_nic = |name| {
        plan(name, "", "/nics").as_array().unwrap().windows(2).all(|pair| pair[0] == pair[1])
    };
    assert!(has_one_nic("b200-nvswitch-ports"));
    report("b200-nvswitch-ports/rails.tar.gz", "check --expect-nics 10").ok();
    assert_eq!(plan("chipset-slot", "--gpus 2", "/gpu"), json!(["GPU1", "GPU2"]));
    assert!(report("cx8-data-direct/machine.tar.gz", "plan").err.contains("guess"));
    report("cx8-smi-subdevice/machine.tar.gz", "check --expect-nics 1").ok();
    assert!(
        plan("efa-p5en", "", "/nics").as_array().unwrap().iter().all(|nics| nics
            .as_array()
            .unwrap()
            .len()
            == 2)
    );
    let with = |name: &str| format!("--with {}", corpus(&format!("reports/{name}")).display());
    assert_eq!(
        each(
            &report(
                "gvisor-no-pci/machine.tar.gz",
                &format!("list {}", with("gvisor-no-pci/q.txt"))
            )
            .json()["gpus"],
            "/numa_node"
        ),
        json!(vec![Value::Null; 8])
    );
    for (name, arch) in [("machine", "gfx950"), ("mi300x-vf", "gfx942"), ("mi325x", "gfx942")] {
        assert_eq!(
            report(&format!("instinct-ids-without-kfd/{name}.tar.gz"), "list").json()["gpus"][0]["arch"],
            arch
        );
    }
    assert_eq!(
        plan("intel-max-mask", "", "/cpus")
            .as_array()
            .unwrap()
            .iter()
            .filter(|cpus| cpus.is_string())
            .count(),
        6
    );
    assert!(report("jetson-orin/machine.tar.gz", "list").err.contains("Tegra"));
    assert!(!plan("l40s-ethernet-beside-ib", "", "/nics").to_string().contains("mlx5_0"));
    report("mi355x-gim-host/machine.tar.gz", "check --expect-gpus 8").ok();
    assert_eq!(plan("mig-uuid-mask", "", "/gpu"), json!(["GPU0"]));
    assert_eq!(
        plan("nccl-hca-per-rank", "--rank 1 --env", "/env/NCCL_IB_HCA"),
        json!(["=mlx5_0:1,mlx5_1:1,mlx5_2:1,mlx5_3:1"])
    );
    assert!(
        !plan(
            "nvlink-all-inactive",
            &format!("--gpus 4 {}", with("nvlink-all-inactive/nvlink.txt")),
            "/gpu"
        )
        .to_string()
        .contains("GPU2")
    );
    assert_eq!(report("pascal-geforce/machine.tar.gz", "arch").json()["targets"], json!(["sm_61"]));
    assert_eq!(
        report("topo-numa-list/topo.txt", "matrix").json()["numa_nodes"],
        json!([0, 0, 1, 1])
    );
    assert_eq!(
        report("topo-numa-list/unknown.txt", "matrix").json()["numa_nodes"],
        json!(vec![Value::Null; 8])
    );
    assert_eq!(report("topo-then-p2p/paste.txt", "matrix").json()["cells"][3][4]["pci"], "PHB");
    assert_eq!(
        report("usb4-egpu/machine.tar.gz", "path GPU0 GPU1").json()["narrowest"],
        Value::Null
    );
}

/// The target that gputopo infers from a PCI id alone.
fn arch_of(vendor: &str, device: &str) -> Value {
    let mut tree = Tree::default();
    tree.add_pci(
        "pci0000:00/0000:00:03.0/0000:01:00.0",
        &format!("{vendor}:{device}"),
        "030000",
        0,
    );
    json!(tree.topology().gpus().next().and_then(|gpu| gpu.arch()))
}

#[test]
#[ignore = "needs Debian's pci.ids and libdrm-common"]
fn every_listed_gpu_has_a_target() {
    let nvidia = [
        ("GK104", 30),
        ("GK106", 30),
        ("GK107", 30),
        ("GK210", 37),
        ("GK", 35),
        ("GM1", 50),
        ("GM2", 52),
        ("GP100", 60),
        ("GP1", 61),
        ("GV", 70),
        ("TU", 75),
        ("GA100", 80),
        ("GA1", 86),
        ("AD1", 89),
        ("GH1", 90),
    ];
    let amd = [
        ("Vega 10", "900"),
        ("Vega 12", "904"),
        ("Vega 20", "906"),
        ("Raven", "902"),
        ("Picasso", "902"),
        ("Renoir", "90c"),
        ("Cezanne", "90c"),
        ("Arcturus", "908"),
        ("Aldebaran", "90a"),
        ("Navi 10", "1010"),
        ("Navi 12", "1011"),
        ("Navi 14", "1012"),
        ("Navi 21", "1030"),
        ("Navi 22", "1031"),
        ("Navi 23", "1032"),
        ("VanGogh", "1033"),
        ("Navi 24", "1034"),
        ("Rembrandt", "1035"),
        ("Raphael", "1036"),
        ("Mendocino", "1036"),
        ("Navi 31", "1100"),
        ("Navi 32", "1101"),
        ("Navi 33", "1102"),
        ("Phoenix", "1103"),
    ];
    let (mut vendor, mut count) = ("", 0);
    let listed = std::fs::read_to_string("/usr/share/misc/pci.ids").unwrap();
    for (id, name) in listed
        .lines()
        .filter(|line| !line.starts_with("\t\t") && !line.starts_with('#'))
        .filter_map(|line| line.split_once("  "))
    {
        let Some(device) = id.strip_prefix('\t') else {
            vendor = id;
            continue;
        };
        if ["Audio", "USB", "Port", "Bridge", "NVSwitch", "rocessor", "HDMI"]
            .iter()
            .any(|word| name.contains(word))
        {
            continue;
        }
        let expected = match vendor {
            "10de" => nvidia
                .iter()
                .find(|(chip, _)| name.starts_with(chip))
                .map(|(_, sm)| format!("sm_{sm}")),
            "1002" => amd
                .iter()
                .find(|(chip, _)| name.starts_with(chip))
                .map(|(_, gfx)| format!("gfx{gfx}")),
            _ => None,
        };
        if let Some(expected) = expected {
            assert_eq!(arch_of(vendor, device), expected, "{device} {name}");
            count += 1;
        }
    }
    assert!(count > 700, "{count}");

    let named = std::fs::read_to_string("/usr/share/libdrm/amdgpu.ids").unwrap();
    let from_vega = [
        "Vega",
        "Instinct MI1",
        "Instinct MI2",
        "RX 5300",
        "RX 5500",
        "RX 5600",
        "RX 5700",
        "RX 6",
        "RX 7",
        "W5",
        "W6",
        "W7",
    ];
    let is_current = |line: &&str| {
        from_vega.iter().any(|word| line.contains(word))
            && !line.contains("FirePro")
            && !line.contains("RX 640")
    };
    for line in named.lines().filter(is_current) {
        assert_ne!(arch_of("1002", &line[..4].to_lowercase()), Value::Null, "{line}");
    }
}

#[test]
#[ignore = "needs GPUTOPO_CORPUS"]
fn the_examples_have_the_matrices_of_the_listings_that_they_are_made_from() {
    use common::cells;

    let example = |name| run_from(format!("example:{name}"), "matrix --json").json();
    let listing = |path| run_from(corpus(path), "matrix --json").json();
    let (h100, lspci) = (example("h100"), listing("listings/lspci/gpud-h100x8.vvv.txt"));
    let (mi300x, hwloc) = (example("mi300x"), listing("pastes/hwloc-xml/rixl-mi300x.xml"));
    for (ours, theirs) in [(&h100, &lspci), (&mi300x, &hwloc)] {
        for key in ["gpu_count", "addresses", "numa_nodes"] {
            assert_eq!(ours[key], theirs[key], "{key}");
        }
        for key in ["/pci", "/nccl"] {
            assert_eq!(cells(ours, key), cells(theirs, key), "{key}");
        }
    }
    assert_eq!(cells(&h100, "/link"), cells(&lspci, "/link"));
    assert_eq!((&mi300x["labels"], &mi300x["cpus"]), (&hwloc["labels"], &hwloc["cpus"]));

    let amd_smi = listing("listings/amd-text/amd-smi-topology-mi300x8.txt");
    for (from, to) in (0..8).flat_map(|from| (0..from).map(move |to| (from, to))) {
        for key in ["/weight", "/link/kind", "/link/count", "/link/hops", "/link/max_mb_s"] {
            let [ours, theirs] = [&mi300x, &amd_smi].map(|it| it["cells"][from][to].pointer(key));
            assert!(ours == theirs && ours.is_some(), "{from} {to} {key}");
        }
    }
}

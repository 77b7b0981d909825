//! Other tools' real output, against independent readings and against the tools themselves.

mod common;

use std::path::{Path, PathBuf};

use common::{corpus, corpus_archive, each, invariants, run_from, run_on, shell, unpack};
use gputopo::Machine;
use serde_json::{Value, json};

fn files(folder: &str) -> Vec<PathBuf> {
    let mut paths: Vec<_> =
        corpus(folder).read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| !path.to_string_lossy().ends_with(".truth.json"));
    paths.sort();
    paths
}

fn answer(path: impl AsRef<Path>, args: &str) -> Value {
    run_from(path.as_ref(), &format!("{args} --json")).json()
}

/// The classes between GPUs, and how many of them `ours` knows. Each must be as in `theirs`.
fn same_classes(ours: &Value, theirs: &Value) -> usize {
    let size = ours["gpu_count"].as_u64().unwrap() as usize;
    assert_eq!(ours["gpu_count"], theirs["gpu_count"]);
    let mut known = 0;
    for (a, b) in (0..size).flat_map(|a| (0..a).map(move |b| (a, b))) {
        let (ours, theirs) = (&ours["cells"][a][b], &theirs["cells"][a][b]);
        for pointer in ["/pci", "/link/count"] {
            let both = ours.pointer(pointer).zip(theirs.pointer(pointer));
            if let Some((ours, theirs)) =
                both.filter(|(ours, theirs)| !ours.is_null() && !theirs.is_null())
            {
                assert_eq!(ours, theirs, "GPU{a} to GPU{b}");
                known += 1;
            }
        }
    }
    known
}

#[test]
#[ignore = "needs the corpus"]
fn each_file_agrees_with_its_independent_reading_and_with_its_capture() {
    let mut refused = Vec::new();
    for path in ["lspci", "hwloc-xml", "nccl-xml", "amd-text", "nvidia", "bug-report"]
        .iter()
        .flat_map(|folder| files(&format!("listings/{folder}")))
    {
        let Ok((machine, topology)) =
            Machine::open(&path).and_then(|machine| Ok((machine.clone(), machine.topology()?)))
        else {
            refused.push(path.file_name().unwrap().to_string_lossy().into_owned());
            continue;
        };
        invariants::of_machine(&machine);
        invariants::of_capture(&machine);
        let Ok(truth) = std::fs::read(path.with_extension("truth.json")) else { continue };
        let truth: Value = serde_json::from_slice(&truth).unwrap();
        let mut addresses: Vec<_> =
            truth["gpus"].as_array().unwrap().iter().filter_map(Value::as_str).collect();
        addresses.sort();
        assert_eq!(
            topology.gpus().map(|gpu| gpu.address().unwrap().to_string()).collect::<Vec<_>>(),
            addresses
        );
        for gpu in topology.gpus() {
            let node = &truth["numa"][gpu.address().unwrap().to_string()];
            assert!(
                node.as_i64().is_none_or(|node| node < 0) || *node == json!(gpu.numa_node()),
                "{gpu:?}"
            );
        }
    }
    let expected = [
        "rtx5000x8.t.txt",
        "file-aws-g5.48xl.xml",
        "graph-azure-ncv4.xml",
        "amd-smi-topology-json-new-elided.txt",
        "fabric-insufficient.txt",
        "fabric-unhealthy.txt",
        "fabricmanager-gpud.log",
    ];
    assert_eq!(refused, expected);
}

#[test]
#[ignore = "needs the corpus"]
fn two_files_of_one_machine_agree() {
    for (ours, theirs) in [
        ("listings/nccl-xml/dump-b200x8.xml", "listings/topo-m/b200x8.txt"),
        ("listings/nccl-xml/dump-perlmutter-a100x4.xml", "listings/topo-m/perlmutter-a100x4.txt"),
        ("listings/lspci/wrx90-ada6000x2.tv.txt", "nvidia-smi/topo/wrx90.txt"),
        ("listings/lspci/gpud-h100x8.vvv.txt", "derived/h100x8.tar.gz"),
        ("listings/hwloc-xml/v3-dgx2-v100x16.xml", "derived/v100-dgx2.tar.gz"),
    ] {
        assert!(
            same_classes(&answer(corpus(ours), "matrix"), &answer(corpus(theirs), "matrix")) > 0,
            "{ours}"
        );
    }
    let both = answer(
        corpus("listings/lspci/asus-e12-ada6000x4.tv.txt"),
        &format!(
            "matrix --with {}",
            corpus("listings/lspci/asus-e12-ada6000x4.vvv-s.txt").display()
        ),
    );
    assert_eq!(
        same_classes(&both, &answer(corpus("listings/topo-m/asus-e12-ada6000x4.txt"), "matrix")),
        12
    );
}

#[test]
#[ignore = "needs the corpus"]
fn a_vendors_file_supplies_the_layout_of_a_flat_machine() {
    let matrix = answer(
        corpus_archive("a100-aws-p4d"),
        &format!("matrix --with {}", corpus("nccl/aws-p4d.xml").display()),
    );
    for gpu in 0..8 {
        assert_eq!(matrix["cells"][gpu][8 + gpu / 2]["pci"], "PIX");
    }
}

#[test]
#[ignore = "needs the corpus"]
fn real_mi200_and_v100_machines() {
    for name in ["hwloc-xml/v2-lassen-v100x4", "hwloc-xml/v2-tioga-mi250x8", "nccl-xml/rccl-8p1h"] {
        let path = corpus(&format!("listings/{name}.xml"));
        insta::assert_snapshot!(
            name.replace('/', "-"),
            ["list", "matrix"].map(|args| run_from(&path, args).ok()).join("\n")
        );
    }
}

#[test]
#[ignore = "needs the corpus, lspci and lstopo"]
fn the_real_tools_output_gives_the_matrix_of_the_tree() {
    for archive in files("derived") {
        let (_dir, root) = unpack(&archive);
        let (tree, root) = (answer(&root, "matrix"), root.display());
        let count = tree["gpu_count"].as_u64().unwrap() as usize;
        for tool in [
            format!("lspci -A linux-sysfs -O sysfs.path={root}/sys/bus/pci -vvv"),
            format!("HWLOC_PLUGINS_PATH=/nonexistent lstopo-no-graphics -i {root} --of xml"),
        ] {
            let listed = run_on(shell(&tool).ok().as_bytes(), "matrix --json").json();
            assert!(
                same_classes(&listed, &tree) >= count * (count - 1) / 2,
                "{tool} {}",
                archive.display()
            );
        }
    }
}

#[test]
#[ignore = "needs the corpus, and sos run as root"]
fn a_real_sosreport_is_read_packed_or_not() {
    let dir = tempfile::tempdir().unwrap();
    let (work, lspci) = (dir.path().display(), corpus("listings/lspci/gpud-h100x8.vvv.txt"));
    shell(&format!(
        "set -e; cd {work}; sos report --batch --build --tmp-dir . --only-plugins processor,pci; \
         mv sosreport-*/ report; mkdir -p report/sos_commands/pci; rm -f \
         report/sos_commands/pci/*; cp {} report/sos_commands/pci/lspci_-nnvv; tar cJf \
         report.tar.xz report",
        lspci.display()
    ))
    .ok();
    for name in ["report", "report.tar.xz"] {
        assert_eq!(
            each(&answer(dir.path().join(name), "list")["gpus"], "/address"),
            each(&answer(&lspci, "list")["gpus"], "/address")
        );
    }
}

/// The checks that fail under the latest rules.
fn faults(from: &Path, with: &str) -> Vec<String> {
    let with =
        if with.is_empty() { String::new() } else { format!("--with {}", corpus(with).display()) };
    let run = run_from(from, &format!("check --json {with}"));
    let mut ids = if run.out.is_empty() { Vec::new() } else { run.faults() };
    ids.sort();
    ids
}

#[test]
#[ignore = "needs the corpus"]
fn only_the_broken_machines_fail() {
    let folders = [
        "captured",
        "derived",
        "nvidia-procfs",
        "nvidia-smi/topo",
        "listings/lspci",
        "listings/hwloc-xml",
        "listings/nccl-xml",
        "listings/amd-text",
        "listings/nvidia",
        "listings/bug-report",
        "listings/topo-m",
        "listings/sysfs",
    ];
    let mut failing = String::new();
    for path in folders.into_iter().flat_map(files) {
        let ids = faults(&path, "");
        if !ids.is_empty() {
            failing += &format!("{}: {}\n", path.file_name().unwrap().display(), ids.join(", "));
        }
    }
    insta::assert_snapshot!(failing);
}

#[test]
#[ignore = "needs the corpus"]
fn each_planted_fault_is_found_alone() {
    for (from, with, ids) in [
        // Its `-q` section has a hardware slowdown too.
        ("faults/base-v100.tgz", "faults/smi-gpu2-nvlinks-dead.txt", "nvlink-down,throttled"),
        ("nvidia-smi/query/gpud-535.161.08.out.0.valid.txt", "", "throttled"),
        ("faults/h100-1of4-nvswitch.tgz", "", "nvswitch-count"),
        ("faults/xgmi-one-out-of-hive.tgz", "", "xgmi-hive"),
        ("faults/nv-vfio-one.tgz", "", "gpu-unusable"),
        ("faults/container-2-of-8.tgz", "", ""),
        ("reports/mi300x-xgmi-errors/machine.tar.gz", "", "xgmi-hive"),
        ("reports/mi300x-xgmi-errors/healthy.tar.gz", "", ""),
        ("reports/mi355x-gim-host/machine.tar.gz", "", ""),
        (
            "reports/nvlink-all-inactive/machine.tar.gz",
            "reports/nvlink-all-inactive/nvlink.txt",
            "nvlink-down",
        ),
        (
            "reports/nvlink-all-inactive/machine.tar.gz",
            "reports/nvlink-all-inactive/healthy.txt",
            "",
        ),
        (
            "reports/h100-nvl-unused-links/machine.tar.gz",
            "reports/h100-nvl-unused-links/smi.txt",
            "",
        ),
        (
            "reports/fabric-not-registered/machine.tar.gz",
            "reports/fabric-not-registered/q.txt",
            "fabric-state",
        ),
        (
            "reports/fabric-not-registered/machine.tar.gz",
            "reports/fabric-not-registered/failed.txt",
            "fabric-state",
        ),
        (
            "reports/fabric-not-registered/machine.tar.gz",
            "reports/fabric-not-registered/healthy.txt",
            "",
        ),
    ] {
        assert_eq!(faults(&corpus(from), with).join(","), ids, "{from} {with}");
    }
}

#[test]
#[ignore = "needs the corpus"]
fn hips_order_is_kfds() {
    assert_eq!(
        each(&answer(corpus_archive("mi210-kfd"), "list")["gpus"], "/runtime_indices/0"),
        json!([2, 3, 1, 0, 6, 7, 5, 4])
    );
}

#[test]
#[ignore = "needs the corpus"]
fn ranks_on_corona_keep_within_l3_domains() {
    let machine = gputopo::Machine::open(corpus("listings/hwloc-xml/v2-corona-mi50x8.xml"));
    let topology = machine.unwrap().topology().unwrap();
    let domains = topology.l3_domains().unwrap();
    assert_eq!(domains.len(), 16);
    let options = gputopo::plan::Options::default;
    for options in [options().gpus(3), options().ranks(12), options().ranks(24)] {
        for rank in gputopo::plan::plan(&topology, &Default::default(), &options).unwrap().ranks {
            let cpus = rank.cpus.unwrap();
            let touched = domains.iter().map(|domain| domain.cpus());
            let touched: Vec<_> = touched.filter(|domain| !domain.is_disjoint(&cpus)).collect();
            let are_whole = touched.iter().all(|domain| domain.is_subset(&cpus));
            assert!(touched.len() == 1 || are_whole, "{cpus} with {options:?}");
        }
    }
}

#[test]
#[ignore = "needs the corpus"]
fn pasted_tables_and_reports_agree_with_their_index_and_with_their_captures() {
    let index = std::fs::read_to_string(corpus("pastes/INDEX.tsv")).unwrap();
    let mut seen = 0;
    for row in index.lines() {
        let [name, count, model, ..] = row.split('\t').collect::<Vec<_>>()[..] else { continue };
        if !["smi-table/", "query-csv/", "collect-env/"].iter().any(|kind| name.starts_with(kind)) {
            continue;
        }
        let machine = Machine::open(corpus(&format!("pastes/{name}"))).unwrap();
        let topology = machine.topology().unwrap();
        assert_eq!(topology.gpus().count().to_string(), count, "{name}");
        for gpu in topology.gpus() {
            // This table cuts its names.
            let is_cut = name.ends_with("azure-pbs.txt");
            assert_eq!(gpu.model().map(|own| own.contains(model)), (!is_cut).then_some(true));
        }
        invariants::of_capture(&machine);
        seen += 1;
    }
    assert!(seen >= 5);
    let faults =
        |name: &str| run_from(corpus(&format!("pastes/made/{name}")), "check --json").faults();
    assert_eq!(faults("query.csv"), ["memory-errors", "link-width"]);
    assert_eq!(faults("table-with-err.md"), ["driver-query"]);
    let vllm = answer(corpus("pastes/made/vllm.md"), "nccl");
    assert_eq!(vllm["pairs"][0]["p2p"], false);
}

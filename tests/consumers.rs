//! What gputopo writes, fed to the programs that read it; and what real archivers write, fed to it.

mod common;

use std::process::Command;

use gputopo::testing::{Fault, Model, Server};

use common::{Run, Tree, V100_SAVED, run_from, shell, unpack};

/// The three test machines, and one whose names try to break out of each format.
fn exports(format: &str) -> [String; 4] {
    let mut hostile = Tree::testdata("v100");
    let name = "x\"} \\ \\N <b>&amp; # File=y";
    hostile
        .replace("proc/driver/nvidia/gpus/0000:18:00.0/information", "Tesla", name)
        .add_rdma(&Tree::testdata("v100").pci("5e:00.0"), name);
    let export = |tree: Tree, args: &str| tree.run(&format!("export {format} {args}")).ok();
    [
        export(Tree::testdata("mi250"), ""),
        export(Tree::testdata("mi210"), ""),
        export(Tree::testdata("v100"), &format!("--with {V100_SAVED}")),
        export(hostile, ""),
    ]
}

#[test]
#[ignore = "needs graphviz"]
fn dot_renders_every_name_as_text() {
    let pictures =
        exports("dot").map(|graph| Run::of(Command::new("dot").arg("-Tsvg"), graph.as_bytes()));
    assert!(
        pictures
            .iter()
            .all(|run| run.code == 0 && run.err.is_empty() && run.out.contains(">GPU3<")),
        "{pictures:?}"
    );
    assert!(
        pictures[3].out.contains(r">x&quot;} \ \N &lt;b&gt;&amp;amp; # File=y<"),
        "{}",
        pictures[3].out
    );
}

/// The document as Chromium has parsed it, and all that it logged, such as a blocked request.
fn in_chromium(name: &str, text: &str) -> Run {
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join(name), text).unwrap();
    shell(&format!(
        "cd {} && timeout 120 chromium --headless --no-sandbox --disable-gpu --user-data-dir=profile \
         --disable-background-networking --enable-logging=stderr --dump-dom file://$PWD/{name}",
        dir.path().display()
    ))
}

#[test]
#[ignore = "needs chromium"]
fn chromium_shows_every_name_as_text_and_is_asked_to_fetch_nothing() {
    let mut tree = Tree::testdata("v100");
    let name = "</text></svg><img src=x>";
    tree.replace("proc/driver/nvidia/gpus/0000:18:00.0/information", "Tesla", name)
        .set_pci("18:00.0", "current_link_width=8");
    for (file, args) in [("page.html", "report --html -"), ("picture.svg", "export svg")] {
        let shown = in_chromium(file, &tree.run(args).out);
        assert!(!shown.err.contains("CONSOLE"), "{}", shown.err);
        let document = shown.ok();
        assert!(document.contains("&lt;img src=x&gt;") && document.contains("runs at x8"));
        assert!(!document.contains("<img src=\"x") && !document.contains("parsererror"), "{file}");
    }
}

#[test]
#[ignore = "needs prometheus"]
fn promtool_accepts_the_metrics() {
    for metrics in exports("prometheus") {
        Run::of(Command::new("promtool").args(["check", "metrics"]), metrics.as_bytes()).ok();
    }
}

#[test]
#[ignore = "needs slurmd"]
fn slurmd_finds_every_gpu() {
    for (gres, (cores, threads, gpus)) in
        exports("slurm").into_iter().zip([(16, 2, 8), (8, 2, 8), (6, 1, 4), (6, 1, 4)])
    {
        let dir = tempfile::tempdir().unwrap();
        let at = dir.path().display();
        // slurmd wants each file to be a device of its own.
        std::fs::create_dir_all(dir.path().join("dev/dri")).unwrap();
        let files = gres.split_whitespace().filter_map(|field| field.strip_prefix("File=/"));
        files.for_each(|file| {
            std::os::unix::fs::symlink("/dev/null", dir.path().join(file)).unwrap()
        });
        let declared = gres.lines().next().unwrap().rsplit(' ').next().unwrap();
        let conf = format!(
            "ClusterName=t\nSlurmctldHost=localhost\nSlurmdSpoolDir={at}\nProctrackType=proctrack/\
             pgid\nSelectType=select/cons_tres\nGresTypes=gpu\nSlurmdParameters=config_overrides\
             \nPartitionName=p Nodes=n1\nNodeName=n1 NodeAddr=127.0.0.1 Sockets=2 \
             CoresPerSocket={cores} ThreadsPerCore={threads} {declared}\n"
        );
        std::fs::write(dir.path().join("slurm.conf"), conf).unwrap();
        std::fs::write(
            dir.path().join("gres.conf"),
            gres.replace("File=/", &format!("File={at}/")),
        )
        .unwrap();
        // Bad cores or links still exit 0.
        let log = shell(&format!("slurmd -G -N n1 -f {at}/slurm.conf 2>&1")).ok();
        assert!(log.matches("Gres Name=gpu").count() == gpus && !log.contains("error:"), "{log}");
    }
}

#[test]
#[ignore = "needs pciutils and hwloc-nox"]
fn an_unpacked_capture_loads_in_lspci_and_lstopo() {
    let (_dir, root) = unpack("testdata/qemu.tar.gz".as_ref());
    let listing =
        shell(&format!("lspci -A linux-sysfs -O sysfs.path={}/sys/bus/pci -n -D", root.display()));
    let functions = run_from(&root, "dump").json()["functions"].as_array().unwrap().len();
    assert!(
        listing.out.lines().count() == functions
            && listing.out.contains("0000:24:00.0 0200: 8086:10d3"),
        "{listing:?}"
    );
    let picture = shell(&format!("lstopo-no-graphics -i {} --of console", root.display())).ok();
    assert_eq!(
        ["NUMANode", "Package", "PU L#", "PCI 24:00.0"].map(|part| picture.matches(part).count()),
        [2, 2, 4, 1],
        "{picture}"
    );
}

#[test]
#[ignore = "needs hwloc-nox"]
fn a_capture_of_the_mi250_machine_has_its_cpus_in_lstopo() {
    let root = Tree::testdata("mi250").unpacked();
    let picture =
        shell(&format!("lstopo-no-graphics -i {} --of console", root.path().display())).ok();
    assert_eq!(
        ["NUMANode", "Package", "Core L#", "PU L#"].map(|part| picture.matches(part).count()),
        [8, 2, 32, 64],
        "{picture}"
    );
}

fn written(server: &Server) -> tempfile::TempDir {
    let root = tempfile::tempdir().unwrap();
    server.write(root.path()).unwrap();
    root
}

#[test]
#[ignore = "needs pciutils"]
fn lspci_shows_a_made_up_machine_and_its_narrow_link() {
    let server = Server::new(Model::H100).functions_per_cpu(9).fault(Fault::NarrowLink { gpu: 3 });
    let root = written(&server);
    let lspci = format!("lspci -A linux-sysfs -O sysfs.path={}/sys/bus/pci", root.path().display());
    let listing = shell(&format!("{lspci} -D -nn -vvv")).ok();
    let parts = ["[10de:2330]", "[10de:22a3]", "[15b3:1021]", "Width x8 (downgraded)"];
    assert_eq!(parts.map(|part| listing.matches(part).count()), [8, 4, 8, 1], "{listing}");

    // lspci takes the tree from config space, where gputopo takes it from the directories.
    let from_listing = common::run_on(listing.as_bytes(), "matrix --json").json();
    let from_files = run_from(root.path(), "matrix --json").json();
    for key in ["/pci", "/link"] {
        assert_eq!(common::cells(&from_listing, key), common::cells(&from_files, key), "{key}");
    }
}

#[test]
#[ignore = "needs hwloc-nox"]
fn lstopo_shows_a_made_up_machine() {
    let root = written(&Server::new(Model::Mi300x).cores_per_socket(6).cores_per_l3(3));
    let lstopo = format!("lstopo-no-graphics -i {}", root.path().display());
    let run = shell(&format!("{lstopo} --of console"));
    let parts = ["Package", "NUMANode", "L3 L#", "Core L#", "PU L#", "HostBridge", "\"mlx5_"];
    assert_eq!(parts.map(|part| run.out.matches(part).count()), [2, 2, 4, 12, 24, 8, 8], "{run:?}");
    assert!(!run.err.contains("invalid"), "{run:?}");

    let xml = shell(&format!("{lstopo} --whole-io --of xml")).ok();
    let classes = |matrix: Run| common::cells(&matrix.json(), "/pci");
    let theirs = classes(common::run_on(xml.as_bytes(), "matrix --json"));
    assert_eq!(theirs, classes(run_from(root.path(), "matrix --json")));
}

#[test]
#[ignore = "needs root and GPUTOPO_ROCM"]
fn rocm_smi_shows_a_made_up_machine() {
    let flags = "--showtopo --shownodesbw";
    for model in [Model::Mi210, Model::Mi300x] {
        let root = written(&Server::new(model).reverse_driver_order(model == Model::Mi210));
        let theirs = shell(&common::real_rocm_smi(root.path(), flags)).ok();
        assert!(theirs.contains("XGMI") && theirs.contains("GPU7"), "{theirs}");
        assert_eq!(run_from(root.path(), &format!("rocm-smi {flags}")).ok(), theirs);
    }
}

#[test]
#[ignore = "needs tar, bzip2, xz and zstd"]
fn archives_from_real_tools_load() {
    let root = Tree::testdata("mi250").unpacked();
    let (clean, bin) = (run_from(root.path(), "dump").ok(), common::BIN);
    for (format, compress) in [
        ("gnu", "gzip"),
        ("posix", "bzip2"),
        ("oldgnu", "xz -T2 --block-size=64KiB"),
        ("posix", "zstd --long"),
        ("gnu", "pzstd -p2"),
    ] {
        let line = format!(
            "tar c --format={format} -C {} . | {compress} | '{bin}' dump --from -",
            root.path().display()
        );
        assert_eq!(shell(&line).ok(), clean, "{line}");
    }
}

#[test]
#[ignore = "needs Open MPI, MPICH and two CPUs"]
fn real_launchers_bind_each_rank_where_the_plan_says() {
    let allowed = gputopo::Machine::live().view().unwrap().cpus().unwrap().clone();
    let cpus: Vec<_> = allowed.iter().take(2).map(|cpu| cpu.to_string()).collect();
    let mut tree = common::Tree::default();
    for (number, cpu) in cpus.iter().enumerate() {
        let dir = tree.add_pci(
            &format!("pci0000:0{number}/0000:0{number}:00.0"),
            "10de:20b0",
            "0x030200",
            number as i32,
        );
        tree.set(format!("{dir}/local_cpulist"), cpu);
        tree.bind(&dir, "nvidia");
    }
    let machine = tree.unpacked();
    for launcher in [
        "mpirun.openmpi --allow-run-as-root --oversubscribe --bind-to none --mca plm isolated",
        "mpirun.mpich -launcher fork",
    ] {
        let script =
            "echo $CUDA_VISIBLE_DEVICES $(grep Cpus_allowed_list /proc/self/status | cut -f2)";
        let output = common::shell(&format!(
            "{launcher} -n 2 {} exec --from {} -- sh -c '{script}' | sort",
            common::BIN,
            machine.path().display()
        ))
        .ok();
        assert_eq!(output, format!("0 {}\n1 {}\n", cpus[0], cpus[1]), "{launcher}");
    }
}

//! The command beside its peers, on the same trees in one run. `docs/performance.md` says how to
//! run it, and holds its table.

#[path = "../../tests/common/mod.rs"]
mod common;
mod measure;

use std::io::Read;
use std::path::Path;

use gputopo::testing::{Model, Server};

use common::{BIN, Tree, corpus, corpus_archive, qemu, real_rocm_smi, run_from, shell, unpack};
use measure::{Peer, row};

/// With this and a list of paths, the benchmark is the minimal loop.
const LOOP: &str = "--minimal-loop";

const GROUPS: [(&str, fn()); 9] = [
    ("trees", trees),
    ("rocm-smi", rocm_smi),
    ("fleet", fleet),
    ("binaries", binaries),
    ("listings", listings),
    ("logs", logs),
    ("scaling", scaling),
    ("limits", limits),
    ("live", live),
];

fn main() {
    let args: Vec<_> = std::env::args().skip(1).filter(|arg| arg != "--bench").collect();
    if let [flag, list] = &args[..]
        && flag == LOOP
    {
        return minimal_loop(list);
    }
    println!("| Work | gputopo | Peer | Its time | Ratio |\n|---|---|---|---|---|");
    for (name, run) in GROUPS {
        if args.is_empty() || args.iter().any(|arg| arg == name) {
            run();
        }
    }
}

/// Checks the type of each path and reads it, and does nothing else.
fn minimal_loop(list: &str) {
    let mut buffer = [0; 8192];
    for path in std::fs::read_to_string(list).unwrap().lines() {
        let read = match std::fs::symlink_metadata(path).unwrap().is_dir() {
            true => std::fs::read_dir(path).unwrap().count(),
            false => std::fs::File::open(path).unwrap().read(&mut buffer).unwrap(),
        };
        std::hint::black_box(read);
    }
}

fn lstopo(input: &Path) -> Peer<'static> {
    Peer {
        name: "`lstopo`",
        line: format!("lstopo-no-graphics -i {} --of console", input.display()),
    }
}

/// The value of `name`, without which some rows are left out.
fn optional(name: &str) -> Option<String> {
    std::env::var(name)
        .inspect_err(|_| eprintln!("{name} is not set, so its rows are left out"))
        .ok()
}

fn trees() {
    let archive = corpus_archive("h100x8");
    let (work, root) = unpack(&archive);
    let matrix = format!("matrix --from {}", root.display());
    row("`matrix`, h100x8 unpacked", &matrix, &lstopo(&root), 30);

    // The tree has more CPUs than most hosts, so `exec` warns that it is granted fewer.
    let from = root.display();
    let launching = [
        ("plan", format!("plan --from {from}")),
        ("exec", format!("exec --from {from} --rank 0 -- /bin/true")),
        ("nccl", format!("nccl --from {from}")),
    ];
    for (name, args) in &launching {
        row(&format!("`{name}`, h100x8 unpacked"), args, &lstopo(&root), 30);
    }

    let list = work.path().join("opened");
    std::fs::write(&list, measure::opened(&format!("{BIN} {matrix}"), &root).join("\n")).unwrap();
    let bare = format!("{} {LOOP} {}", std::env::current_exe().unwrap().display(), list.display());
    measure::row_of("A minimal loop over the same files", &bare, &lstopo(&root), 30);

    let tar = Peer { name: "`tar tzf`", line: format!("tar tzf {}", archive.display()) };
    row("`matrix`, h100x8.tar.gz", &format!("matrix --from {}", archive.display()), &tar, 20);
    let line = format!("lspci -A linux-sysfs -O sysfs.path={}/sys/bus/pci -tv", root.display());
    row(
        "`tree --all`, h100x8 unpacked",
        &format!("tree --all --from {}", root.display()),
        &Peer { name: "`lspci -tv`", line },
        10,
    );

    let [own, other] =
        [format!("{BIN} {matrix}"), lstopo(&root).line].map(|line| measure::system_calls(&line));
    println!("`matrix` on h100x8 unpacked makes {own} system calls, and `lstopo` {other}.");
    for (name, args) in &launching {
        println!("`{name}` makes {}.", measure::system_calls(&format!("{BIN} {args}")));
    }
}

fn rocm_smi() {
    if optional("GPUTOPO_ROCM").is_none() {
        return;
    }
    let (_work, root) = unpack(&corpus_archive("mi250-reference"));
    let peer = Peer { name: "rocm-smi", line: real_rocm_smi(&root, "--showtopo") };
    row(
        "`rocm-smi --showtopo`, mi250-reference",
        &format!("rocm-smi --showtopo --from {}", root.display()),
        &peer,
        5,
    );
}

fn fleet() {
    let work = tempfile::tempdir().unwrap();
    let capture = work.path().join("capture.tar.gz");
    run_from(corpus_archive("h100x8"), &format!("capture -o {}", capture.display())).ok();
    let [few, many] = [200, 10_000].map(|count| {
        let folder = work.path().join(count.to_string());
        std::fs::create_dir(&folder).unwrap();
        for node in 0..count {
            std::fs::hard_link(&capture, folder.join(format!("node{node}.tar.gz"))).unwrap();
        }
        folder.display().to_string()
    });
    let gzip = Peer { name: "`gzip -tr`", line: format!("gzip -tfr {few}") };
    row("`fleet`, with health, 200 captures of h100x8", &format!("fleet {few}"), &gzip, 1);
    println!("`fleet` on 10,000 captures: {}.", measure::once(&format!("{BIN} fleet {many}")));

    let mut faulty = Tree::untar(&std::fs::read(&capture).unwrap());
    faulty.set_pci("3b:00.0", "current_link_width=8");
    for node in (0..10_000).step_by(100) {
        let path = format!("{many}/node{node}.tar.gz");
        std::fs::remove_file(&path).unwrap();
        std::fs::write(&path, common::gzip(&faulty.tar())).unwrap();
    }
    let page = work.path().join("fleet.html");
    let line = format!("sh -c '{BIN} fleet {many} --html {}; test $? = 1'", page.display());
    println!("With 1% faulty and `--html`: {}.", measure::once(&line));
    println!("The page has {} bytes.", page.metadata().unwrap().len());
}

fn binaries() {
    let Some(folder) = optional("GPUTOPO_BINARIES") else { return };
    let file = format!("{folder}/usr/lib/x86_64-linux-gnu/librocrand.so.1.1");
    let peer = Peer {
        name: "`llvm-objdump --offloading`",
        line: format!("llvm-objdump-22 --offloading {file}"),
    };
    row(
        "`arch --binary`, librocrand",
        &format!("arch --from example:mi210 --binary {file}"),
        &peer,
        5,
    );

    let file = format!("{folder}/nvidia/cu13/lib/libnvjpeg.so.13");
    let peer = Peer {
        name: "`cuobjdump -lelf -lptx`",
        line: format!("{folder}/cuda/bin/cuobjdump -lelf -lptx {file}"),
    };
    // Its driver is new enough for CUDA 13.
    let h100 = corpus("nvidia-smi/query/exporter-h100-80gb-hbm3__590.48.01-load.txt");
    row(
        "`arch --binary`, libnvjpeg",
        &format!("arch --from {} --binary {file}", h100.display()),
        &peer,
        5,
    );
}

/// A cut bug report, brought to its usual size by a section like the GPU's crash dump.
fn padded_report(folder: &Path, megabytes: u32) -> String {
    let path = format!("{}/report-{megabytes}.log.gz", folder.display());
    let cut = corpus("listings/bug-report/rtx5000x8-460.log.gz");
    let padding = format!(
        "printf '%s\\n' {} nvidia-debugdump; seq 9000000 | base64 | head -c {megabytes}000000",
        "_".repeat(44)
    );
    // It goes before the report's last rule and line.
    let cut = cut.display();
    let parts = format!("zcat {cut} | head -n -3; {padding}; echo; zcat {cut} | tail -n 3");
    shell(&format!("({parts}) | gzip > {path}")).ok();
    path
}

fn listings() {
    let work = tempfile::tempdir().unwrap();
    let [usual, large] = [6, 30].map(|megabytes| padded_report(work.path(), megabytes));
    let gzip = Peer { name: "`gzip -t`", line: format!("gzip -t {usual}") };
    row("`matrix`, a 6 MB bug report", &format!("matrix --from {usual}"), &gzip, 10);
    let itself = Peer { name: "itself, on 6 MB", line: format!("{BIN} matrix --from {usual}") };
    row("`matrix`, a 30 MB bug report", &format!("matrix --from {large}"), &itself, 5);
    let xml = corpus("listings/hwloc-xml/v2-tioga-mi250x8.xml");
    row(
        "`matrix`, hwloc XML of Tioga",
        &format!("matrix --from {}", xml.display()),
        &lstopo(&xml),
        20,
    );
}

/// Just under the limit. One line in a hundred is a fault.
fn logs() {
    let work = tempfile::tempdir().unwrap();
    let folder = work.path().display();
    let report = corpus("listings/bug-report/rtx5000x8-460.log.gz");
    let lspci = corpus("listings/lspci/rtx5000x8.nn.txt");
    let (report, lspci) = (report.display(), lspci.display());
    shell(&format!(
        r#"set -e; cd {folder}
        mkdir -p sos/sos_commands/{{kernel,pci}}
        cp {lspci} sos/sos_commands/pci/lspci_-nnvv
        log=sos/sos_commands/kernel/dmesg
        awk 'BEGIN {{ for (i = 1; size < 511 * 2^20; i++) {{
            text = i % 100 ? "docker0: port 1(veth" i ") entered forwarding state" \
                : "NVRM: Xid (PCI:0000:1a:00): 13, pid=" i ", Graphics Exception"
            line = sprintf("[%12.6f] %s", i / 100, text); print line; size += length(line) + 1
        }} }}' > $log
        gzip -1 < $log > log.gz
        (zcat {report} | sed '/^dmesg:/q'; cat $log; zcat {report} | sed '1,/^dmesg:/d') | gzip -1 > report.gz
        tar c sos | gzip -1 > sos.tar.gz"#
    ))
    .ok();
    for (work, name) in [
        ("`list`, a 511 MiB kernel log", "log.gz"),
        ("`list`, a bug report that holds it", "report.gz"),
        ("`list`, a sosreport that holds it", "sos.tar.gz"),
    ] {
        let gzip = Peer { name: "`gzip -t`", line: format!("gzip -t {folder}/{name}") };
        row(work, &format!("list --from {folder}/{name}"), &gzip, 1);
    }
}

/// The shape of an 8-GPU server with 500 PCI functions, `scale` times over.
fn server(scale: usize) -> Server {
    Server::new(Model::V100Pcie).sockets(2 * scale).cores_per_socket(52).functions_per_cpu(220)
}

fn scaling() {
    let machines = [1, 10].map(|scale| common::Tree::made_up(&server(scale)).unpacked());
    let [small, large] = machines.each_ref().map(|dir| dir.path().display());
    for command in ["list", "dump", "plan", "check"] {
        let itself =
            Peer { name: "itself, on a tenth", line: format!("{BIN} {command} --from {small}") };
        row(
            &format!("`{command}`, 80 GPUs and 5,000 functions"),
            &format!("{command} --from {large}"),
            &itself,
            3,
        );
    }
}

fn limits() {
    let server = server(16).leaves_per_switch(4).gpus_per_switch(2).nics_per_switch(2);
    let archive = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&archive, common::Tree::made_up(&server).tar()).unwrap();
    for command in ["matrix", "matrix --json"] {
        let cost = measure::once(&format!("{BIN} {command} --from {}", archive.path().display()));
        println!("`{command}` on 1,024 GPUs and 1,024 NICs: {cost}.");
    }
}

fn live() {
    if optional("GPUTOPO_KERNEL").is_none() {
        return;
    }
    let lines = [
        "gputopo matrix",
        "gputopo tree --all",
        "gputopo check",
        "lstopo-no-graphics --of console",
    ];
    let mut commands = String::new();
    for (number, line) in lines.iter().enumerate() {
        commands += &format!("strace -f -c -o {number} {line} > /dev/null\n");
    }
    let work = tempfile::tempdir().unwrap();
    let results =
        qemu::run(work.path(), &[BIN, "/usr/bin/strace", "/usr/bin/lstopo-no-graphics"], &commands);
    for (number, line) in lines.iter().enumerate() {
        println!(
            "Live, `{line}` makes {} system calls.",
            measure::total_calls(&results.text(&format!("root/{number}")))
        );
    }
}

//! The command beside its peers, on the same trees in one run. `docs/performance.md` says how to
//! run it, and holds its table.

#[path = "../tests/common/mod.rs"]
mod common;

use std::path::Path;
use std::process::Command;

use common::generate::Spec;
use common::{BIN, Run, corpus_archive, real_rocm_smi, run_from, shell, unpack};

/// The two take turns, so that a busy moment on the machine falls on both.
const ROUNDS: usize = 5;

/// The median time of each command line, in seconds.
fn time(lines: [&str; 2], runs: u32) -> [f64; 2] {
    let results = tempfile::NamedTempFile::new().unwrap();
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..ROUNDS {
        let mut hyperfine = Command::new("hyperfine");
        hyperfine
            .args([
                "-N",
                "--warmup",
                if runs > 1 { "2" } else { "0" },
                "--runs",
                &runs.to_string(),
                "--export-json",
            ])
            .arg(results.path())
            .args(lines);
        Run::of(hyperfine.env("HWLOC_PLUGINS_PATH", "/nonexistent"), &[]).ok();
        let json: serde_json::Value =
            serde_json::from_slice(&std::fs::read(results.path()).unwrap()).unwrap();
        for (at, times) in times.iter_mut().enumerate() {
            times.extend(
                json["results"][at]["times"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .filter_map(serde_json::Value::as_f64),
            );
        }
    }
    times.map(|mut times| {
        times.sort_by(f64::total_cmp);
        times[times.len() / 2]
    })
}

/// The number in the last line that `tool` prints about `line`.
fn measure(tool: &str, line: &str, column: usize) -> u64 {
    let report =
        shell(&format!("HWLOC_PLUGINS_PATH=/nonexistent {tool} {line} 2>&1 >/dev/null")).ok();
    report
        .lines()
        .last()
        .and_then(|last| last.split_whitespace().nth(column)?.parse().ok())
        .unwrap()
}

fn row(work: &str, ours: &str, peer: &str, theirs: &str, runs: u32) {
    let ours = format!("{BIN} {ours}");
    let [own, other] = time([&ours, theirs], runs);
    let memory = measure("/usr/bin/time -f %M", &ours, 0) as f64 / 1024.0;
    println!(
        "| {work} | {:.1} ms, {memory:.0} MiB | {peer} | {:.1} ms | {:.3} |",
        own * 1000.0,
        other * 1000.0,
        own / other
    );
}

/// A folder of `count` names for `capture`.
fn fleet(capture: &Path, count: u32) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    (0..count).for_each(|node| {
        std::fs::hard_link(capture, folder.path().join(format!("node{node}.tar.gz"))).unwrap()
    });
    folder
}

/// A cut bug report, brought to its usual size by a section like the GPU's crash dump.
fn padded_report(folder: &Path, megabytes: u32) -> String {
    let path = format!("{}/report-{megabytes}.log.gz", folder.display());
    let cut = common::corpus("listings/bug-report/rtx5000x8-460.log.gz");
    let padding = format!(
        "printf '%s\\n' {} nvidia-debugdump; seq 9000000 | base64 | head -c {megabytes}000000",
        "_".repeat(44)
    );
    shell(&format!("(zcat {}; {padding}) | gzip > {path}", cut.display())).ok();
    path
}

fn main() {
    let archive = corpus_archive("h100x8");
    let ((work, h100), (_mi250_dir, mi250)) =
        (unpack(&archive), unpack(&corpus_archive("mi250-reference")));
    let capture = work.path().join("capture.tar.gz");
    run_from(&archive, &format!("capture -o {}", capture.display())).ok();
    let fleets = [100, 1000].map(|count| fleet(&capture, count));
    let machines = [1, 10].map(|scale| Spec::server(scale).build().0.unpacked());
    let [few, many] = fleets.each_ref().map(|dir| dir.path().display());
    let [small, large] = machines.each_ref().map(|dir| dir.path().display());

    println!("| Work | gputopo | Peer | Its time | Ratio |\n|---|---|---|---|---|");
    let (matrix, lstopo) = (
        format!("matrix --from {}", h100.display()),
        format!("lstopo-no-graphics -i {} --of console", h100.display()),
    );
    row("`matrix`, h100x8 unpacked", &matrix, "`lstopo`", &lstopo, 30);
    row(
        "`tree --all`, h100x8 unpacked",
        &format!("tree --all --from {}", h100.display()),
        "`lspci -tv`",
        &format!("lspci -A linux-sysfs -O sysfs.path={}/sys/bus/pci -tv", h100.display()),
        10,
    );
    match std::env::var_os("GPUTOPO_ROCM") {
        Some(_) => row(
            "`rocm-smi --showtopo`, mi250-reference",
            &format!("rocm-smi --showtopo --from {}", mi250.display()),
            "rocm-smi",
            &real_rocm_smi(&mi250, "--showtopo"),
            5,
        ),
        None => eprintln!("rocm-smi is left out, since GPUTOPO_ROCM is not set"),
    }
    row(
        "`matrix`, h100x8.tar.gz",
        &format!("matrix --from {}", archive.display()),
        "`tar tzf`",
        &format!("tar tzf {}", archive.display()),
        20,
    );

    row(
        "`fleet`, 100 captures of h100x8",
        &format!("fleet {few}"),
        "`gzip -tr`",
        &format!("gzip -tfr {few}"),
        1,
    );
    row(
        "`fleet`, 1,000 captures",
        &format!("fleet {many}"),
        "itself, on 100",
        &format!("{BIN} fleet {few}"),
        1,
    );
    if let Ok(folder) = std::env::var("GPUTOPO_BINARIES") {
        for (file, peer, tool) in [
            (
                "usr/lib/x86_64-linux-gnu/librocrand.so.1.1",
                "`llvm-objdump --offloading`",
                "llvm-objdump-22 --offloading".into(),
            ),
            (
                "nvidia/cu13/lib/libnvjpeg.so.13",
                "`cuobjdump -lelf -lptx`",
                format!("{folder}/cuda/bin/cuobjdump -lelf -lptx"),
            ),
        ] {
            let (name, from) = match file.contains("roc") {
                true => ("librocrand", "example:mi210".into()),
                false => (
                    "libnvjpeg",
                    common::corpus("listings/nvidia/qx-a100.xml").display().to_string(),
                ),
            };
            row(
                &format!("`arch --binary`, {name}"),
                &format!("arch --from {from} --binary {folder}/{file}"),
                peer,
                &format!("{tool} {folder}/{file}"),
                5,
            );
        }
    }
    let [report, large_report] = [6, 30].map(|megabytes| padded_report(work.path(), megabytes));
    row(
        "`matrix`, a 6 MB bug report",
        &format!("matrix --from {report}"),
        "`gzip -t`",
        &format!("gzip -t {report}"),
        10,
    );
    row(
        "`matrix`, a 30 MB bug report",
        &format!("matrix --from {large_report}"),
        "itself, on 6 MB",
        &format!("{BIN} matrix --from {report}"),
        5,
    );
    let xml = common::corpus("listings/hwloc-xml/v2-tioga-mi250x8.xml");
    row(
        "`matrix`, hwloc XML of Tioga",
        &format!("matrix --from {}", xml.display()),
        "`lstopo`",
        &format!("lstopo-no-graphics -i {} --of console", xml.display()),
        20,
    );
    for args in ["list", "dump", "plan", "check"] {
        row(
            &format!("`{args}`, 80 GPUs and 5,000 functions"),
            &format!("{args} --from {large}"),
            "itself, on a tenth",
            &format!("{BIN} {args} --from {small}"),
            3,
        );
    }
    let [own, other] =
        [format!("{BIN} {matrix}"), lstopo].map(|line| measure("strace -f -c", &line, 3));
    println!("\n`matrix` on h100x8 makes {own} system calls, and `lstopo` {other}.");
}

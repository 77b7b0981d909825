//! Time, memory and system calls of whole processes.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use crate::common::{BIN, Run, shell};

/// The two take turns, so that a busy moment on the machine falls on both.
const ROUNDS: usize = 5;

/// Plugins would make `lstopo` load libraries that it does not need here.
const NO_PLUGINS: &str = "HWLOC_PLUGINS_PATH=/nonexistent";

pub struct Peer<'a> {
    pub name: &'a str,
    pub line: String,
}

/// The median time of each command line.
fn time(lines: [&str; 2], runs: u32) -> [Duration; 2] {
    let results = tempfile::NamedTempFile::new().unwrap();
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..ROUNDS {
        let mut hyperfine = Command::new("env");
        hyperfine.args([NO_PLUGINS, "hyperfine", "-N", "--runs", &runs.to_string()]);
        hyperfine.args(["--warmup", if runs > 1 { "2" } else { "0" }]);
        Run::of(hyperfine.arg("--export-json").arg(results.path()).args(lines), &[]).ok();
        let json: serde_json::Value =
            serde_json::from_slice(&std::fs::read(results.path()).unwrap()).unwrap();
        for (result, times) in json["results"].as_array().unwrap().iter().zip(&mut times) {
            for seconds in result["times"].as_array().unwrap() {
                times.push(Duration::from_secs_f64(seconds.as_f64().unwrap()));
            }
        }
    }
    times.map(|mut times| {
        times.sort();
        times[times.len() / 2]
    })
}

/// What `tool` says of `line`.
fn report(tool: &str, line: &str) -> String {
    shell(&format!("{NO_PLUGINS} {tool} {line} 2>&1 >/dev/null")).ok()
}

fn last_line_field(report: &str, field: usize) -> &str {
    report.lines().last().unwrap().split_whitespace().nth(field).unwrap()
}

/// The total in what `strace -c` prints.
pub fn total_calls(summary: &str) -> &str {
    last_line_field(summary, 3)
}

pub fn system_calls(line: &str) -> String {
    total_calls(&report("strace -f -c", line)).into()
}

/// One run's time and peak memory, in words.
pub fn once(line: &str) -> String {
    let report = report("/usr/bin/time -f '%e %M'", line);
    format!("{} s, {}", last_line_field(&report, 0), mebibytes(last_line_field(&report, 1)))
}

fn mebibytes(kibibytes: &str) -> String {
    format!("{:.0} MiB", kibibytes.parse::<f64>().unwrap() / 1024.0)
}

/// The files and directories below `root` that `line` opens, in order.
pub fn opened(line: &str, root: &Path) -> Vec<String> {
    let trace = report("strace -f -y -e trace=openat", line);
    let results = trace.lines().filter_map(|call| call.strip_suffix('>')?.rsplit_once('<'));
    results
        .map(|(_, path)| path.to_owned())
        .filter(|path| Path::new(path).starts_with(root))
        .collect()
}

/// Prints a row of the table for `gputopo args`.
pub fn row(work: &str, args: &str, peer: &Peer<'_>, runs: u32) {
    row_of(work, &format!("{BIN} {args}"), peer, runs);
}

pub fn row_of(work: &str, line: &str, peer: &Peer<'_>, runs: u32) {
    let [own, other] = time([line, &peer.line], runs);
    let memory = mebibytes(last_line_field(&report("/usr/bin/time -f %M", line), 0));
    let ratio = own.div_duration_f64(other);
    println!("| {work} | {own:.1?}, {memory} | {} | {other:.1?} | {ratio:.2} |", peer.name);
}

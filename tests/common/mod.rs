//! What the test binaries and the benchmarks share.
#![allow(dead_code)] // each uses a part

pub mod invariants;
pub mod machines;
pub mod nvidia;
pub mod qemu;
pub mod tree;

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::Value;
pub use tree::Tree;

pub const BIN: &str = env!("CARGO_BIN_EXE_gputopo");
pub const V100_SAVED: &str = "testdata/v100.nvidia-smi.txt";

/// What a command works on.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Subject {
    /// It answers a question about the machine in `--from`.
    Machine,
    /// It saves that machine.
    Capture,
    /// The snapshots that stand in place of `SNAPSHOT`.
    Snapshots,
    /// The command line itself.
    Manual,
}

/// Every command, some in several forms. A test holds this against `--help`.
pub const COMMANDS: &[(Subject, &str)] = &[
    (Subject::Machine, "list"),
    (Subject::Machine, "tree --all"),
    (Subject::Machine, "matrix"),
    (Subject::Machine, "matrix --json"),
    (Subject::Machine, "path GPU0 GPU1"),
    (Subject::Machine, "dump"),
    (Subject::Machine, "arch --json"),
    (Subject::Machine, "links --json"),
    (Subject::Machine, "clocks --json"),
    (Subject::Machine, "procs --json"),
    (Subject::Machine, "rocm-smi --showtopo --shownodesbw"),
    (Subject::Machine, "nvidia-smi topo -m"),
    (Subject::Machine, "nvidia-smi nvlink -s"),
    (Subject::Machine, "plan --json"),
    (Subject::Machine, "plan --rank 0 --env"),
    (Subject::Machine, "check --json"),
    (Subject::Machine, "doctor --json"),
    (Subject::Machine, "report"),
    (Subject::Machine, "report --json"),
    (Subject::Machine, "export svg"),
    (Subject::Machine, "export dot"),
    (Subject::Machine, "export slurm"),
    (Subject::Machine, "export prometheus"),
    (Subject::Machine, "export labels"),
    (Subject::Machine, "nccl --json"),
    (Subject::Machine, "exec --ranks 1 -- /usr/bin/env"),
    (Subject::Capture, "capture -o -"),
    (Subject::Snapshots, "diff SNAPSHOT SNAPSHOT"),
    (Subject::Snapshots, "fleet SNAPSHOT"),
    (Subject::Manual, "completions bash"),
    (Subject::Manual, "man"),
];

/// The commands that answer a question about one machine.
pub fn questions() -> impl Iterator<Item = &'static str> {
    COMMANDS.iter().filter(|(subject, _)| *subject == Subject::Machine).map(|(_, args)| *args)
}

/// The arguments of every command, each aimed at `snapshot`.
pub fn every_command_on(snapshot: &std::path::Path) -> Vec<(Subject, String)> {
    let path = snapshot.to_str().unwrap();
    let aimed = |&(subject, args): &(Subject, &str)| match subject {
        Subject::Machine | Subject::Capture => (subject, format!("--from {path} {args}")),
        Subject::Snapshots | Subject::Manual => (subject, args.replace("SNAPSHOT", path)),
    };
    COMMANDS.iter().map(aimed).collect()
}

#[derive(Debug, PartialEq)]
pub struct Run {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Run {
    pub fn of(command: &mut Command, input: &[u8]) -> Self {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap_or_else(|error| panic!("{command:?}: {error}"));
        let mut stdin = child.stdin.take().unwrap();
        let output = std::thread::scope(|scope| {
            // A refusal can come before all of the input is read.
            scope.spawn(move || stdin.write_all(input).ok());
            child.wait_with_output().unwrap()
        });
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code().expect("killed by a signal"),
            out: text(&output.stdout),
            err: text(&output.stderr),
        }
    }

    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, 0, "{self:?}");
        self.out
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }

    /// The ids of the warnings and errors in `check --json`, each once.
    #[track_caller]
    pub fn faults(&self) -> Vec<String> {
        let mut ids = Vec::new();
        for finding in self.json()["findings"].as_array().unwrap() {
            let id = finding["id"].as_str().unwrap().to_owned();
            if finding["severity"] != "info" && !ids.contains(&id) {
                ids.push(id);
            }
        }
        ids
    }

    /// The exit code and the answer, less what differs between any two runs: the list of inputs,
    /// which names the very files given, and the time at which labels expire.
    pub fn answer(&self) -> (i32, String) {
        let Ok(Value::Object(mut document)) = serde_json::from_str(&self.out) else {
            let lines = self.out.split_inclusive('\n');
            return (
                self.code,
                lines.filter(|line| !line.starts_with("# +expiry-time=")).collect(),
            );
        };
        document.remove("inputs");
        (self.code, Value::Object(document).to_string())
    }

    pub fn first_line(&self) -> &str {
        self.out.lines().next().unwrap_or_default()
    }

    /// Exit 2, no answer, and one line that holds `cause`.
    #[track_caller]
    pub fn refused(&self, cause: &str) {
        assert!(
            self.code == 2
                && self.out.is_empty()
                && self.err.lines().count() == 1
                && self.err.contains(cause),
            "no refusal for {cause:?}: {self:?}"
        );
    }
}

/// The command with `args`, split at spaces, and none of this process's variables.
pub fn command(args: &str) -> Command {
    let mut command = Command::new(BIN);
    command.args(args.split_whitespace()).env_clear();
    // Coverage tools say by this where a process leaves its counts.
    command.envs(std::env::vars_os().filter(|(name, _)| name == "LLVM_PROFILE_FILE"));
    command
}

pub fn run(args: &str) -> Run {
    Run::of(&mut command(args), &[])
}

pub fn run_from(path: impl AsRef<std::ffi::OsStr>, args: &str) -> Run {
    // Options go first, since `exec` passes on all that follows its `--`.
    Run::of(command("--from").arg(path).args(args.split_whitespace()), &[])
}

pub fn run_on(input: &[u8], args: &str) -> Run {
    Run::of(&mut command(&format!("--from - {args}")), input)
}

impl Tree {
    pub fn run(&self, args: &str) -> Run {
        run_on(&self.tar(), args)
    }

    /// With `saved` given by `--with`.
    pub fn run_with(&self, saved: &str, args: &str) -> Run {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        file.write_all(saved.as_bytes()).unwrap();
        self.run(&format!("--with {} {args}", file.path().display()))
    }

    /// As an archive on disk, for the options that name a snapshot.
    pub fn saved(&self) -> tempfile::NamedTempFile {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, self.tar()).unwrap();
        file
    }

    pub fn json(&self, args: &str) -> Value {
        self.run(&format!("{args} --json")).json()
    }
}

/// The value at `pointer` in each item of `array`.
pub fn each(array: &Value, pointer: &str) -> Value {
    array
        .as_array()
        .unwrap_or_else(|| panic!("no array: {array}"))
        .iter()
        .map(|item| {
            item.pointer(pointer).cloned().unwrap_or_else(|| panic!("no {pointer} in {item}"))
        })
        .collect()
}

/// The value at `pointer` in each cell of `matrix --json`.
pub fn cells(matrix: &Value, pointer: &str) -> Vec<Value> {
    matrix["cells"].as_array().unwrap().iter().map(|row| each(row, pointer)).collect()
}

/// The entries of `list`, in a report of `check`, that are of the check `id`.
pub fn entries(report: &Value, list: &str, id: &str) -> Value {
    report[list].as_array().unwrap().iter().filter(|entry| entry["id"] == id).cloned().collect()
}

pub fn severities(report: &Value, id: &str) -> Value {
    each(&entries(report, "findings", id), "/severity")
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn corpus(path: &str) -> std::path::PathBuf {
    let root = std::env::var_os("GPUTOPO_CORPUS").expect("set GPUTOPO_CORPUS to the corpus folder");
    let path = std::path::Path::new(&root).join(path);
    assert!(path.exists(), "{} is missing", path.display());
    path
}

/// The corpus archive called `name`, in whichever folder it is.
pub fn corpus_archive(name: &str) -> std::path::PathBuf {
    let mut paths = ["captured", "derived", "nvidia-procfs"]
        .iter()
        .map(|folder| corpus(folder).join(format!("{name}.tar.gz")));
    paths.find(|path| path.exists()).unwrap_or_else(|| panic!("the corpus has no {name}"))
}

/// Unpacks `archive` with the system's tar. The path is that of the machine's `/` inside it.
pub fn unpack(archive: &std::path::Path) -> (tempfile::TempDir, std::path::PathBuf) {
    let dir = tempfile::tempdir().unwrap();
    Run::of(Command::new("tar").arg("xf").arg(archive).arg("-C").arg(dir.path()), &[]).ok();
    let mut places = dir.path().read_dir().unwrap().map(|entry| entry.unwrap().path());
    let root = places.find(|place| place.join("sys/devices").is_dir()).unwrap_or(dir.path().into());
    (dir, root)
}

/// The real rocm-smi, installed in `$GPUTOPO_ROCM`, with `root`'s `sys` mounted over `/sys`.
pub fn real_rocm_smi(root: &std::path::Path, args: &str) -> String {
    let prefix = std::env::var("GPUTOPO_ROCM")
        .expect("set GPUTOPO_ROCM to where rocm-smi 7.0.2 is installed");
    let mounts = format!("mount --bind {}/sys /sys; mount -t tmpfs t /dev/shm", root.display());
    let program = format!(
        "ROCM_SMI_LIB_PATH={prefix}/lib/librocm_smi64.so python3 \
         {prefix}/libexec/rocm_smi/rocm_smi.py"
    );
    format!("unshare -m -n --propagation private bash -c '{mounts}; {program} {args}'")
}

pub fn shell(line: &str) -> Run {
    Run::of(Command::new("bash").args(["-c", line]), &[])
}

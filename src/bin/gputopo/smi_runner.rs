//! `--nvidia-smi`: runs nvidia-smi's read-only queries, and reads them as saved output.
//!
//! A run that hangs or fails is written down as one more line of that output. So it becomes a
//! finding as nvidia-smi's own messages do, and a capture keeps it.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use gputopo::{Detail, GpuState, Machine, Vendor};

const QUERY: &str = "-q";
const TOPO: &str = "topo -m";
const QUERIES: [&str; 4] = [QUERY, TOPO, "nvlink -s", "nvlink -e"];

/// Searched after `PATH`, which a Slurm prolog lacks. The last four are GKE's, Flatcar's, WSL's and NixOS's.
const USUAL_PLACES: [&str; 7] = [
    "/usr/bin",
    "/usr/local/bin",
    "/bin",
    "/usr/local/nvidia/bin",
    "/opt/bin",
    "/usr/lib/wsl/lib",
    "/run/current-system/sw/bin",
];

/// In gVisor and WSL, these are the only sign of a GPU.
const DRIVER_FILES: [&str; 2] = ["/dev/nvidiactl", "/dev/dxg"];

/// `-q` prints about 12 KB for each GPU.
const MOST_BYTES: u64 = 4 << 20;

/// By nvidia-smi's manual: an unknown flag, an operation that the GPU lacks, no permission for
/// the operation, nothing found, and a function that this NVML lacks.
const UNSUPPORTED_STATUSES: [i32; 5] = [2, 3, 4, 6, 13];

/// In lower case. These come with the catch-all status.
const UNSUPPORTED_WORDS: [&str; 6] = [
    "not supported",
    "does not have or support",
    "all links are inactive",
    "failed to run topology matrix",
    "not recognized",
    "invalid combination of input arguments",
];

pub struct Runner {
    /// For each query.
    pub timeout: Duration,
    pub wake: bool,
}

impl Runner {
    /// `machine` with what nvidia-smi says of it. What is left out, and why, goes to `notes`.
    pub fn add_to(
        &self,
        machine: Machine,
        notes: &mut Vec<String>,
    ) -> Result<Machine, gputopo::Error> {
        let answers = match (survey(&machine), find_program()) {
            (Gpus::None, _) | (Gpus::Unseen, None) => return Ok(machine),
            (Gpus::Asleep(name), _) if !self.wake => {
                notes.push(format!(
                    "nvidia-smi was not run, since it would wake {name}; add --wake"
                ));
                return Ok(machine);
            }
            (_, None) => return machine.import(&b"nvidia-smi: command not found\n"[..]),
            (_, Some(program)) => self.ask_all(&program),
        };
        let whole = machine.clone().import(transcript(answers.iter()).as_bytes());
        let error =
            match whole.and_then(|whole| whole.topology_with(Detail::Distances).map(|_| whole)) {
                Ok(whole) => return Ok(whole),
                Err(error) => error,
            };
        // A matrix that does not fit must not cost the faults that the other queries show.
        let others = answers.iter().filter(|answer| answer.query != TOPO);
        notes.push(format!("the output of nvidia-smi {TOPO} is left out: {error}"));
        machine.import(transcript(others).as_bytes())
    }

    fn ask_all(&self, program: &Path) -> Vec<Answer> {
        let mut answers = Vec::new();
        for query in QUERIES {
            let answer = self.ask(program, query);
            let is_last = answer.is_last;
            answers.push(answer);
            if is_last {
                break;
            }
        }
        answers
    }

    fn ask(&self, program: &Path, query: &'static str) -> Answer {
        let last = |text| Answer { query, text, is_last: true };
        let run = match run(program, query, self.timeout) {
            Ok(Some(run)) => run,
            Ok(None) => {
                let seconds = self.timeout.as_secs_f64();
                return last(format!("nvidia-smi {query} did not answer within {seconds} s\n"));
            }
            Err(error) => {
                let errno = error.raw_os_error().unwrap_or_default();
                return last(format!(
                    "nvidia-smi {query} could not start, with errno {errno}: {error}\n"
                ));
            }
        };
        if query != QUERY && !run.status.success() && run.is_unsupported() {
            // What it printed of the other GPUs still counts, and so does any word of a lost one.
            return Answer { query, text: run.text, is_last: false };
        }
        // Every driver answers `-q`, so there silence is a failure too.
        let is_understood = query != QUERY || Machine::from_reader(run.text.as_bytes()).is_ok();
        if run.status.success() && is_understood {
            return Answer { query, text: run.text, is_last: false };
        }
        Answer {
            query,
            is_last: query == QUERY && !run.text.contains("Attached GPUs"),
            text: format!("{}nvidia-smi {query} {}\n", run.text, run.ending()),
        }
    }
}

/// What the machine's files show of the GPUs that nvidia-smi would ask about.
enum Gpus {
    None,
    /// The files show no GPU, yet the driver is there.
    Unseen,
    /// nvidia-smi wakes every GPU as it starts, even when asked about another.
    Asleep(String),
    Awake,
}

fn survey(machine: &Machine) -> Gpus {
    let topology = machine.topology_with(Detail::Links).ok();
    let Some(topology) = topology.filter(|topology| {
        topology.functions().next().is_some() || topology.gpus().next().is_some()
    }) else {
        let has_driver = DRIVER_FILES.iter().any(|file| Path::new(file).exists());
        return if has_driver { Gpus::Unseen } else { Gpus::None };
    };
    let mut found = Gpus::None;
    for gpu in topology.gpus() {
        // A host that lends its GPUs to guests rightly has no driver for them.
        if gpu.vendor() != Vendor::Nvidia || gpu.state() == Some(GpuState::Passthrough) {
            continue;
        }
        if gpu.asleep() == Some(true) {
            return Gpus::Asleep(gpu.name());
        }
        found = Gpus::Awake;
    }
    found
}

fn find_program() -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    // An empty entry means the working directory, which root must not run programs from.
    let folders = std::env::split_paths(&path).filter(|folder| !folder.as_os_str().is_empty());
    folders
        .chain(USUAL_PLACES.map(PathBuf::from))
        .map(|folder| folder.join("nvidia-smi"))
        .find(|program| program.is_file())
}

struct Answer {
    query: &'static str,
    text: String,
    /// The other queries would fare no better.
    is_last: bool,
}

fn transcript<'a>(answers: impl Iterator<Item = &'a Answer>) -> String {
    answers
        .map(|answer| format!("$ nvidia-smi {} # run by gputopo\n{}", answer.query, answer.text))
        .collect()
}

/// A run that came to an end.
struct Run {
    status: ExitStatus,
    /// Standard output and then standard error, in whole lines.
    text: String,
}

impl Run {
    fn is_unsupported(&self) -> bool {
        let Some(code) = self.status.code() else { return false };
        let text = self.text.to_ascii_lowercase();
        UNSUPPORTED_STATUSES.contains(&code)
            || UNSUPPORTED_WORDS.iter().any(|words| text.contains(words))
    }

    fn ending(&self) -> String {
        #[cfg(unix)]
        if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&self.status) {
            return format!("ended with signal {signal}");
        }
        let code = self.status.code().unwrap_or_default();
        // A field is no message, and can hold a process's command line.
        match self.text.lines().map(str::trim).rfind(|line| !line.is_empty()) {
            Some(words) if !words.contains("  : ") => {
                format!("ended with status {code}: {words:.200}")
            }
            _ => format!("ended with status {code}"),
        }
    }
}

/// `None` if it is still running after `timeout`.
fn run(program: &Path, query: &str, timeout: Duration) -> io::Result<Option<Run>> {
    const POLL: Duration = Duration::from_millis(2);
    let mut command = Command::new(program);
    command
        .args(query.split(' '))
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    // In a group of its own, a wrapper script can be killed together with what it started.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    let start = Instant::now();
    let mut child = command.spawn()?;
    let streams = [Stream::of(child.stdout.take())?, Stream::of(child.stderr.take())?];
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        if start.elapsed() >= timeout {
            kill(&mut child);
            return Ok(None);
        }
        std::thread::sleep(POLL);
    };
    // Something that it left running may hold a pipe open for ever.
    let ended = Instant::now();
    while !streams.iter().all(Stream::is_finished) && ended.elapsed() < Duration::from_secs(1) {
        std::thread::sleep(POLL);
    }
    Ok(Some(Run { status, text: streams.iter().map(Stream::lines).collect() }))
}

/// It is not waited for: a process that is stuck in the driver does not die.
fn kill(child: &mut Child) {
    #[cfg(unix)]
    {
        use rustix::process::{Pid, Signal, kill_process_group};
        let _ = kill_process_group(Pid::from_child(child), Signal::KILL);
    }
    let _ = child.kill();
}

/// One of a child's pipes, read on a thread that can be left behind.
struct Stream {
    bytes: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
}

impl Stream {
    fn of(pipe: Option<impl Read + Send + 'static>) -> io::Result<Self> {
        let mut pipe = pipe.ok_or(io::ErrorKind::BrokenPipe)?.take(MOST_BYTES);
        let bytes = Arc::new(Mutex::new(Vec::new()));
        let shared = Arc::clone(&bytes);
        let reader = std::thread::Builder::new().spawn(move || {
            let mut chunk = [0; 8192];
            while let Ok(length @ 1..) = pipe.read(&mut chunk) {
                shared.lock().unwrap_or_else(PoisonError::into_inner).extend(&chunk[..length]);
            }
        })?;
        Ok(Self { bytes, reader })
    }

    fn is_finished(&self) -> bool {
        self.reader.is_finished()
    }

    fn lines(&self) -> String {
        let bytes = self.bytes.lock().unwrap_or_else(PoisonError::into_inner);
        String::from_utf8_lossy(&bytes).lines().flat_map(|line| [line, "\n"]).collect()
    }
}

//! The global options: which machine to read, and how to answer.

use std::path::{Path, PathBuf};
use std::time::Duration;

use gputopo::report::Document;
use gputopo::{Detail, Health, Machine, Topology, View, Warning};

use crate::Failure;
use crate::output::{self, Status};
use crate::smi_runner::Runner;

#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct Globals {
    /// Read a directory, archive, dump, bug report or another tool's saved output, not this
    /// machine; - is standard input, and example:h100, example:mi210, example:mi250,
    /// example:mi300x and example:v100 are built in
    #[arg(long, global = true, value_name = "PATH")]
    from: Option<PathBuf>,
    /// Read the running machine whose / is mounted at DIR, as in a DaemonSet
    #[arg(long, global = true, value_name = "DIR")]
    root: Option<PathBuf>,
    /// Add saved output of nvidia-smi, lspci, lstopo, NCCL, rocm-smi or dmesg; repeatable
    #[arg(long, global = true, value_name = "FILE")]
    with: Vec<PathBuf>,
    /// Run nvidia-smi's read-only queries, each under --timeout, where there is an NVIDIA GPU
    #[arg(long, global = true)]
    nvidia_smi: bool,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
    /// Read even the files that wake a sleeping GPU
    #[arg(long, global = true)]
    wake: bool,
    /// On a live machine, read the error counters that query a device (the default)
    #[arg(long, global = true, overrides_with = "no_poll")]
    poll: bool,
    /// Leave those counters unread
    #[arg(long, global = true, overrides_with = "poll")]
    no_poll: bool,
    /// Skip a device when reading one of its files blocks this long
    #[arg(long, global = true, value_name = "SECONDS", default_value = "10", value_parser = seconds)]
    timeout: Duration,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.filter(|duration| !duration.is_zero()).ok_or("expected a number of seconds above 0")
}

pub fn is_dash(path: &Path) -> bool {
    path.as_os_str() == "-"
}

fn example_name(path: &Path) -> Option<&str> {
    path.to_str()?.strip_prefix("example:").filter(|_| !path.exists())
}

pub struct Session {
    globals: Globals,
    /// Files of one machine that were given as arguments.
    files: Vec<PathBuf>,
    machine: Option<Machine>,
    warnings: Vec<Warning>,
    /// What `--nvidia-smi` left out, and why.
    notes: Vec<String>,
}

impl Session {
    pub fn new(globals: Globals) -> Self {
        Self { globals, files: Vec::new(), machine: None, warnings: Vec::new(), notes: Vec::new() }
    }

    /// Takes `files` as the machine, or as saved output where an option has named the machine.
    pub fn add_files(&mut self, files: Vec<PathBuf>) {
        for path in files {
            let is_named = self.globals.from.is_some() || self.globals.root.is_some();
            let is_file = !is_dash(&path) && example_name(&path).is_none();
            match (is_named, is_file) {
                (true, _) => self.globals.with.push(path),
                (false, true) => self.files.push(path),
                (false, false) => {
                    self.globals.from = Some(path);
                    self.globals.with.append(&mut self.files);
                }
            }
        }
    }

    pub fn is_live(&self) -> bool {
        self.globals.from.is_none() && self.files.is_empty()
    }

    pub fn wants_json(&self) -> bool {
        self.globals.json
    }

    pub fn refuse_json(&self, why: &str) -> Result<(), Failure> {
        if self.globals.json { Err(format!("--json does not apply: {why}").into()) } else { Ok(()) }
    }

    /// For the commands that take snapshots as arguments.
    pub fn refuse_source(&self) -> Result<(), Failure> {
        if self.globals.nvidia_smi {
            return Err("--nvidia-smi does not apply to snapshots: give it to `capture`".into());
        }
        match self.globals.from.is_some()
            || self.globals.root.is_some()
            || !self.globals.with.is_empty()
        {
            true => Err("--root, --from and --with do not apply: name each snapshot as an \
                         argument, and add saved output with `capture --with`"
                .into()),
            false => Ok(()),
        }
    }

    /// One of several snapshots to compare. With a device skipped, any difference would mislead.
    pub fn snapshot(&self, path: &Path) -> Result<Topology, Failure> {
        let machine = self.open(Some(path))?;
        let topology = machine.topology_with(Detail::Identity)?;
        require_whole(&machine, path)?;
        require_gpus_in_view(&topology, Some(path))?;
        Ok(topology)
    }

    pub fn snapshot_with_health(&self, path: &Path) -> Result<(Topology, Health), Failure> {
        with_health(&self.open(Some(path))?, path)
    }

    pub fn open(&self, path: Option<&Path>) -> Result<Machine, Failure> {
        if path.is_none() && self.files.is_empty() && !cfg!(target_os = "linux") {
            return Err(
                "a running machine can be read only on Linux; give a snapshot with --from".into()
            );
        }
        let machine = match path {
            None if !self.files.is_empty() => Machine::open_all(&self.files)?,
            None => self.globals.root.as_ref().map_or(Ok(Machine::live()), Machine::live_at)?,
            Some(path) if is_dash(path) => Machine::from_reader(std::io::stdin().lock())?,
            Some(path) => match example_name(path) {
                Some(name) => Machine::example(name)?,
                None => Machine::open(path)?,
            },
        };
        Ok(machine
            .wake(self.globals.wake)
            .poll(!self.globals.no_poll)
            .timeout(self.globals.timeout))
    }

    pub fn machine(&mut self) -> Result<&Machine, Failure> {
        let runs_nvidia_smi = self.globals.nvidia_smi && self.machine.is_none();
        if runs_nvidia_smi && !self.is_live() {
            return Err("--nvidia-smi asks this machine, not the one in --from; give saved output with --with".into());
        }
        let mut machine = match self.machine.take() {
            Some(machine) => machine,
            None if self.globals.from.is_some() && self.globals.root.is_some() => {
                return Err("--from and --root name two machines; give one".into());
            }
            None if self
                .globals
                .from
                .iter()
                .chain(&self.globals.with)
                .filter(|path| is_dash(path))
                .count()
                > 1 =>
            {
                return Err("standard input can be read only once".into());
            }
            None => self
                .globals
                .with
                .iter()
                .try_fold(self.open(self.globals.from.as_deref())?, |machine, path| {
                    import(machine, path)
                })?,
        };
        if runs_nvidia_smi {
            let runner = Runner { timeout: self.globals.timeout, wake: self.globals.wake };
            machine = runner.add_to(machine, &mut self.notes)?;
        }
        Ok(self.machine.insert(machine))
    }

    /// For a question about GPUs, to which "none" would be a wrong answer where none can be seen.
    pub fn topology(&mut self, detail: Detail) -> Result<Topology, Failure> {
        let topology = self.any_topology(detail)?;
        require_gpus_in_view(&topology, None)?;
        Ok(topology)
    }

    /// For the commands that show or judge whatever there is, be it only CPUs or NICs.
    pub fn any_topology(&mut self, detail: Detail) -> Result<Topology, Failure> {
        let topology = self.machine()?.topology_with(detail)?;
        self.warn(topology.warnings());
        Ok(topology)
    }

    pub fn view(&mut self) -> Result<View, Failure> {
        let view = self.machine()?.view()?;
        self.warn(view.warnings());
        Ok(view)
    }

    pub fn health(&mut self, topology: &Topology) -> Result<Health, Failure> {
        let health = self.machine()?.health(topology)?;
        self.warn(health.warnings());
        Ok(health)
    }

    /// Two scans can meet the same fault.
    pub fn warn(&mut self, warnings: &[Warning]) {
        let known: std::collections::HashSet<_> = self.warnings.iter().cloned().collect();
        self.warnings.extend(warnings.iter().filter(|warning| !known.contains(warning)).cloned());
    }

    pub fn timed_out(&self) -> Vec<String> {
        self.machine.as_ref().map(Machine::timed_out).unwrap_or_default()
    }

    /// Prints `report` as JSON, or as `text` lays it out.
    pub fn answer<T: serde::Serialize>(
        &self,
        report: &T,
        text: impl FnOnce(&T) -> String,
    ) -> Result<Status, Failure> {
        match self.globals.json {
            true => self.print_json(&Document::new(report, &self.warnings)),
            false => self.finish(output::print(&text(report))),
        }
    }

    /// Prints text that may be too long to hold at once.
    pub fn print_paragraphs(
        &self,
        paragraphs: impl Iterator<Item = String>,
    ) -> Result<Status, Failure> {
        let mut paragraphs = paragraphs.filter(|paragraph| !paragraph.is_empty()).enumerate();
        self.finish(paragraphs.try_for_each(|(position, paragraph)| {
            output::print(&if position == 0 { paragraph } else { format!("\n{paragraph}") })
        }))
    }

    pub fn print_json(&self, document: &impl serde::Serialize) -> Result<Status, Failure> {
        self.finish(output::write(|out| {
            serde_json::to_writer_pretty(&mut *out, document)
                .map_err(Into::into)
                .and_then(|()| writeln!(out))
        }))
    }

    /// Prints another tool's format, which has no colour to strip.
    pub fn print(&self, bytes: impl AsRef<[u8]>) -> Result<Status, Failure> {
        self.finish(output::write(|out| out.write_all(bytes.as_ref())))
    }

    /// Prints what is of no use in part, so that a reader that has left is a fault.
    pub fn print_whole(&self, bytes: &[u8]) -> Result<Status, Failure> {
        use std::io::Write;
        let mut out = std::io::stdout().lock();
        self.finish(out.write_all(bytes).and_then(|()| out.flush()))
    }

    /// What to say in place of an empty table of GPUs.
    pub fn no_gpus(&self) -> String {
        let unsupported = self
            .warnings
            .iter()
            .filter(|warning| warning.kind() == gputopo::WarningKind::Unsupported);
        match crate::text::lines(unsupported) {
            seen if seen.is_empty() => "No GPUs.\n".into(),
            seen => format!("No supported GPU, but:\n{seen}"),
        }
    }

    /// Warnings come last, so that `check`'s reason is the first line of both streams together.
    fn finish(&self, written: std::io::Result<()>) -> Result<Status, Failure> {
        self.notes.iter().for_each(output::warning);
        output::warnings(&self.warnings);
        written
            .map(|()| Status::Answered)
            .map_err(|error| format!("standard output: {error}").into())
    }
}

/// What is checked of the snapshot at `path`.
pub fn with_health(machine: &Machine, path: &Path) -> Result<(Topology, Health), Failure> {
    let topology = machine.topology_with(Detail::Identity)?;
    let health = machine.health(&topology)?;
    require_whole(machine, path)?;
    require_gpus_in_view(&topology, Some(path))?;
    Ok((topology, health))
}

fn require_whole(machine: &Machine, path: &Path) -> Result<(), Failure> {
    match machine.timed_out().first() {
        Some(file) => Err(format!("{}: timed out reading {file}", path.display()).into()),
        None => Ok(()),
    }
}

fn import(machine: Machine, path: &Path) -> Result<Machine, Failure> {
    if !is_dash(path) {
        return Ok(machine.import_file(path)?);
    }
    machine.import(std::io::stdin().lock()).map_err(|error| format!("-: {error}").into())
}

fn require_gpus_in_view(topology: &Topology, path: Option<&Path>) -> Result<(), Failure> {
    if topology.can_show_gpus() {
        return Ok(());
    }
    let name = path.map_or("this input".into(), |path| path.display().to_string());
    Err(format!(
        "{name} cannot show GPUs; `gputopo list` shows what it holds, and beside `lspci -nnvvv` or \
         a capture, --with adds it to a machine"
    )
    .into())
}

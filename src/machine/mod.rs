//! The entry point: a machine, and what it yields.

mod deserialize;
mod hosts;
mod input;

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use crate::catalog::{Monitor, is_gpu_variable};
use crate::collect::sysfs::{self, Settings};
use crate::evidence::Evidence;
use crate::formats::Saved;
use crate::join::{self, Joined, SavedReadings};
use crate::model::{
    Ceiling, Detail, Error, ErrorKind, GpuTelemetry, Health, Millicpus, Processes, Remedy,
    Software, Surroundings, Telemetry, Topology, UnixTime, View, Warning,
};
use crate::source::{Files, Medium, Reader, Source, Watchdog};
use crate::wire::manifest::Sections;
pub use hosts::Host;
use input::{Base, Opened};

/// A live machine or a snapshot of one. Both go through the same code and give the same answers.
///
/// Opening a snapshot takes nothing from the machine that reads it. Clones share their files.
///
/// ```
/// let saved = std::fs::File::open("testdata/v100.nvidia-smi.txt")?;
/// let topology = gputopo::Machine::example("v100")?.import(saved)?.topology()?;
/// assert!(topology.gpus().all(|gpu| gpu.active_links() == Some(6)));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone)]
pub struct Machine {
    base: Base,
    /// What errors call it.
    path: Option<PathBuf>,
    saved: Saved,
    /// Set where any input names hosts. `saved` then has only this machine's part.
    given: Option<Arc<hosts::Given>>,
    wake: bool,
    poll: bool,
    watchdog: Watchdog,
    /// The last join of `saved`, which questions about its topology draw on.
    joined: Arc<Mutex<Option<Joined>>>,
}

impl Machine {
    fn new(Opened { base, saved }: Opened) -> Self {
        Self {
            base,
            path: None,
            saved,
            given: None,
            wake: false,
            poll: true,
            watchdog: Watchdog::default(),
            joined: Arc::default(),
        }
        .with_own_host(false)
    }

    /// The machine that this process runs on. Nothing is read until it is asked for.
    ///
    /// On a system other than Linux, each question gives [`NoMachine`](ErrorKind::NoMachine).
    pub fn live() -> Self {
        Self::new(Opened::of_base(Base::Tree(Arc::new(Source::live()), None), "live"))
    }

    /// The running machine, with its `/` mounted at `root`, as a privileged pod sees its node.
    ///
    /// Unlike a directory given to [`open`](Self::open), it is live: throttling is sampled, the
    /// kernel's log is read, and the [`view`](Self::view) has this process's variables and its
    /// access to the files under `root/dev`. Each question reads afresh, no link leads out of
    /// `root`, and paths in answers are the node's own, without `root`.
    ///
    /// ```no_run
    /// let node = gputopo::Machine::live_at("/host")?.timeout(std::time::Duration::from_secs(10));
    /// println!("{} GPUs", node.topology()?.gpus().len());
    /// # Ok::<(), gputopo::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Io`](ErrorKind::Io) if `root` cannot be opened, and [`NoMachine`](ErrorKind::NoMachine)
    /// if it has no `sys`, or this system is not Linux.
    pub fn live_at(root: impl AsRef<Path>) -> Result<Self, Error> {
        let root = root.as_ref();
        let source = Source::live_at(root).map_err(|error| error.in_file(root))?;
        Ok(Self::new(Opened::of_base(Base::Tree(Arc::new(source), None), "live")))
    }

    /// A directory that holds a machine's `sys` and `proc`, or a file that
    /// [`from_reader`](Self::from_reader) takes.
    ///
    /// # Errors
    /// [`Io`](ErrorKind::Io) if `path` cannot be read, and as for `from_reader`.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let input = Opened::open(path)
            .and_then(Opened::unless_blank)
            .map_err(|error| error.in_file(path))?;
        Ok(Self { path: Some(path.into()), ..Self::new(input.named(path)) })
    }

    /// Several files of one machine, in any order: saved output, and at most one snapshot or dump.
    /// A file that is not understood is [unread](crate::input::InputStatus::Unread), if another can be read.
    ///
    /// # Errors
    /// [`NoMachine`](ErrorKind::NoMachine) for two snapshots, and as for [`open`](Self::open).
    pub fn open_all(paths: &[impl AsRef<Path>]) -> Result<Self, Error> {
        match paths {
            [path] => Self::open(path),
            _ => Opened::open_all(&Vec::from_iter(paths.iter().map(AsRef::as_ref))).map(Self::new),
        }
    }

    /// A tar or zip archive (plain, gzip, bzip2, xz or zstd, with the `archive` feature), a `.tree`
    /// file, a dump, or anything that [`import`](Self::import) takes. The format is told by content.
    ///
    /// # Errors
    /// - [`UnknownFormat`](ErrorKind::UnknownFormat): it is none of those.
    /// - [`Damaged`](ErrorKind::Damaged): it is cut off or corrupt.
    /// - [`NewerFormat`](ErrorKind::NewerFormat): a later release wrote it.
    /// - [`Limit`](ErrorKind::Limit): it is past a stated limit.
    /// - [`NoMachine`](ErrorKind::NoMachine): it holds no machine, or several.
    pub fn from_reader(reader: impl Read) -> Result<Self, Error> {
        Opened::read(reader)?.unless_blank().map(Self::new)
    }

    /// A reference machine that is built in, for tests and first steps: `h100`, `mi210`, `mi250`,
    /// `mi300x` or `v100`. Each is reconstructed from published output, and is no capture.
    ///
    /// ```
    /// let topology = gputopo::Machine::example("mi250")?.topology()?;
    /// assert_eq!(topology.gpus().count(), 8);
    /// # Ok::<(), gputopo::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`InvalidArgument`](ErrorKind::InvalidArgument) for any other name.
    pub fn example(name: &str) -> Result<Self, Error> {
        let tree: &[u8] = match name {
            "h100" => include_bytes!("../../testdata/h100.tree"),
            "mi210" => include_bytes!("../../testdata/mi210.tree"),
            "mi250" => include_bytes!("../../testdata/mi250.tree"),
            "mi300x" => include_bytes!("../../testdata/mi300x.tree"),
            "v100" => include_bytes!("../../testdata/v100.tree"),
            _ => {
                return Err(Error::invalid(format!(
                    "there is no example {name}; there are h100, mi210, mi250, mi300x and v100"
                )));
            }
        };
        Self::from_reader(tree)
    }

    /// Whether `path` is itself a directory that stands for a machine's `/` or `/sys`, rather than
    /// one that holds snapshots.
    pub fn is_snapshot_directory(path: impl AsRef<Path>) -> bool {
        Source::is_machine(path.as_ref())
    }

    /// A machine made of files in memory.
    ///
    /// # Errors
    /// [`Limit`](ErrorKind::Limit) or [`NoMachine`](ErrorKind::NoMachine).
    pub fn from_files(files: Files) -> Result<Self, Error> {
        Opened::tree(Source::memory(files)?).map(Self::new)
    }

    /// Whether to read files that wake a sleeping device. By default they stay unknown.
    #[must_use]
    pub fn wake(self, wake: bool) -> Self {
        Self { wake, ..self }
    }

    /// Whether a live machine's [`health`](Self::health) and captures read the counters that
    /// query the device: amdgpu's RAS counts and power cap, and the RDMA ports' errors. By default they do, unless
    /// the device sleeps. A snapshot's are always read.
    #[must_use]
    pub fn poll(self, poll: bool) -> Self {
        Self { poll, ..self }
    }

    /// Skips a device whose file blocks for this long, with a
    /// [`TimedOut`](crate::WarningKind::TimedOut) warning.
    ///
    /// Scans then run on a thread of their own, and a thread that blocked is left behind.
    #[must_use]
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.watchdog.timeout = Some(timeout);
        self
    }

    /// The files that have blocked past the [`timeout`](Self::timeout) so far. Those that a
    /// capture merely records as having done so are not among them.
    pub fn timed_out(&self) -> Vec<String> {
        self.watchdog
            .blocked()
            .iter()
            .map(|path| crate::model::Text::new(path).to_string())
            .collect()
    }

    /// Adds saved output of `nvidia-smi topo -m`, `nvlink --status`, `-q` or `pmon`, one or
    /// several to a file. The `listings` feature adds `lspci`, hwloc and NCCL XML, ROCm's tools, kernel
    /// logs and bug reports. [`topology`](Self::topology) checks that it is this machine's.
    /// Empty output, as from `dmesg | grep Xid`, adds nothing.
    ///
    /// # Errors
    /// [`UnknownFormat`](ErrorKind::UnknownFormat) if it holds no such output,
    /// [`Damaged`](ErrorKind::Damaged) if it contradicts itself, or [`Limit`](ErrorKind::Limit).
    pub fn import(self, saved: impl Read) -> Result<Self, Error> {
        self.add(input::saved_output(Opened::read(saved))?.beside_machine())
    }

    /// The same for a file, a pipe, a folder or an archive, which is then named among the
    /// [inputs](crate::input::Input).
    ///
    /// # Errors
    /// [`Io`](ErrorKind::Io) if `path` cannot be read, and as for [`import`](Self::import).
    pub fn import_file(self, path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        input::saved_output(Opened::open(path))
            .map(|saved| saved.named(&path.to_string_lossy()).beside_machine())
            .and_then(|saved| self.add(saved))
            .map_err(|error| error.in_file(path))
    }

    /// Every device, and how they are wired. It reads no telemetry, and of config space only the
    /// slot numbers of the ports that are awake.
    ///
    /// # Errors
    /// - [`Incomplete`](ErrorKind::Incomplete): the files cannot say which GPUs there are.
    /// - [`NoMachine`](ErrorKind::NoMachine): the input is of several [hosts](Self::hosts).
    /// - [`Mismatch`](ErrorKind::Mismatch): [imported](Self::import) output is another machine's.
    /// - [`Limit`](ErrorKind::Limit): it is past a stated limit.
    pub fn topology(&self) -> Result<Topology, Error> {
        self.topology_with(Detail::Full)
    }

    /// The same, for a fraction of the reading where less than all is needed.
    ///
    /// # Errors
    /// As for [`topology`](Self::topology).
    pub fn topology_with(&self, detail: Detail) -> Result<Topology, Error> {
        self.require_one_host()?;
        let settings = Settings { detail, ..self.settings() };
        let mut evidence = Evidence::default();
        match &self.base {
            Base::Tree(_, Some(manifest)) if manifest.listings_only => {}
            Base::Tree(source, _) => {
                let with_listings = !self.saved.is_empty();
                let read = self
                    .watchdog
                    .run(source, move |reader| sysfs::evidence(reader, settings, with_listings));
                evidence = read.map_err(|error| self.named(error))?;
                evidence.accounts[0].bundle = self.saved.bundle_of_files();
                if self.saved.is_empty() {
                    evidence.accounts[0].warnings.extend(self.saved.all_warnings());
                }
            }
            Base::Dump(records) => evidence.dump = Some(records.as_ref().clone()),
            Base::None => {}
        }
        evidence.accounts.extend(self.saved.accounts());
        let joined = join::join(evidence).map_err(|error| self.named(error))?;
        let topology = joined.topology.clone();
        *self.joined.lock().unwrap_or_else(PoisonError::into_inner) = Some(joined);
        Ok(topology)
    }

    /// What this process may use; in a snapshot, the process that took it. Where that was not
    /// recorded, the view restricts nothing. The variables in a job's saved output are added to it.
    ///
    /// # Errors
    /// [`Limit`](ErrorKind::Limit), or [`Io`](ErrorKind::Io) if no thread can be started.
    pub fn view(&self) -> Result<View, Error> {
        self.require_one_host()?;
        let variables = self.variables();
        let view = self.scan(
            |sections| sections.view.is_some(),
            move |reader, settings| sysfs::view::read(reader, settings, variables.clone()),
        )?;
        let is_live = matches!(&self.base, Base::Tree(source, _) if source.medium == Medium::Live);
        Ok(join::with_saved_variables(view.unwrap_or_default(), &self.saved.accounts(), is_live))
    }

    /// Each input that it was opened from, and how much of it was understood.
    pub fn inputs(&self) -> &[crate::model::Input] {
        &self.saved.inputs
    }

    /// The job's framework and what that was built for, from the first `collect_env` report among
    /// the saved output. No file of a machine states them.
    pub fn software(&self) -> Option<Software> {
        self.saved.accounts().into_iter().find_map(|account| account.software)
    }

    /// What this process runs under, and its limits, for [`doctor`](crate::doctor::doctor); in a
    /// snapshot, those of the process that took it. With [`live_at`](Self::live_at) the limits are
    /// still this process's own, unless the root holds a copy of `proc/self`.
    ///
    /// # Errors
    /// As for [`view`](Self::view).
    pub fn surroundings(&self) -> Result<Surroundings, Error> {
        let variables = self.variables();
        let read = self.scan(
            |sections| sections.view.is_some(),
            move |reader, _| sysfs::surroundings::read(reader, &variables),
        )?;
        Ok(read.unwrap_or_default())
    }

    /// The CPU time that the same process's cgroups allow, if they are known to limit it.
    ///
    /// ```
    /// if let Some(quota) = gputopo::Machine::example("v100")?.cpu_quota()? {
    ///     println!("at most {} busy threads", quota.whole_cpus());
    /// }
    /// # Ok::<(), gputopo::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`view`](Self::view).
    pub fn cpu_quota(&self) -> Result<Option<Millicpus>, Error> {
        let read = self.scan(
            |sections| sections.view.is_some(),
            |reader, _| sysfs::surroundings::cpu_quota(reader),
        )?;
        match read.flatten() {
            Some(Ceiling::At(quota)) => Ok(Some(quota)),
            Some(Ceiling::Unlimited) | None => Ok(None),
        }
    }

    /// Config space and error counters, for [`check`](crate::check::check). Most of config space
    /// needs root.
    ///
    /// # Errors
    /// As for [`view`](Self::view).
    pub fn health(&self, topology: &Topology) -> Result<Health, Error> {
        topology.require(Detail::Links)?;
        let own = topology.clone();
        let read = self.scan(
            |sections| sections.health.is_some(),
            move |reader, settings| sysfs::health::read(reader, settings, &own),
        )?;
        let mut health = read.unwrap_or_default();
        health.is_of_dump = matches!(self.base, Base::Dump(_));
        if let Base::Tree(_, Some(manifest)) = &self.base {
            let seconds = manifest.sections.topology.as_ref().map(|own| own.collected_at_unix);
            health.saved_at = seconds.filter(|seconds| *seconds > 0).map(UnixTime);
        }
        health.inputs.clone_from(&self.saved.inputs);
        let mut telemetry = None;
        let is_live = matches!(&self.base, Base::Tree(source, _) if source.medium == Medium::Live);
        health.is_live = is_live;
        if (self.poll || !is_live)
            && topology.gpus().any(|gpu| gpu.vendor().has_monitor(Monitor::AmdgpuFiles))
        {
            let own = topology.clone();
            let read = move |reader: &Reader<'_>, settings| {
                sysfs::telemetry::read(reader, Settings { detail: Detail::Links, ..settings }, &own)
            };
            telemetry = self.scan(|sections| sections.telemetry.is_some(), read)?;
        }
        Ok(self.saved_readings(topology)?.health(topology, health, telemetry))
    }

    /// Only ACS and the IOMMU above the GPUs, which is all of [`health`](Self::health) that
    /// [`nccl::predict`](crate::nccl::predict) uses. It reads no counter and no log.
    ///
    /// ```
    /// use gputopo::{Detail, Machine, nccl};
    ///
    /// let machine = Machine::example("v100")?;
    /// let topology = machine.topology_with(Detail::Links)?;
    /// let prediction = nccl::predict(&topology, &machine.view()?, &machine.isolation(&topology)?);
    /// assert_eq!(prediction.gpus.len(), 4);
    /// # Ok::<(), gputopo::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`view`](Self::view).
    pub fn isolation(&self, topology: &Topology) -> Result<Health, Error> {
        let own = topology.clone();
        let read = self.scan(
            |sections| sections.health.is_some(),
            move |reader, settings| sysfs::isolation::read(reader, settings, &own),
        )?;
        Ok(self.saved_readings(topology)?.health(topology, read.unwrap_or_default(), None))
    }

    /// Clocks, power and throttling. Live, it takes 0.2 s where throttling needs two samples.
    ///
    /// # Errors
    /// As for [`view`](Self::view).
    pub fn telemetry(&self, topology: &Topology) -> Result<Telemetry, Error> {
        let own = topology.clone();
        let read = self.scan(
            |sections| sections.telemetry.is_some(),
            move |reader, settings| sysfs::telemetry::read(reader, settings, &own),
        )?;
        let telemetry = read.unwrap_or_else(|| {
            let warning = Warning::incomplete("telemetry was not collected in this snapshot");
            let warnings = Vec::from_iter(self.saved.is_empty().then_some(warning));
            Telemetry { gpus: topology.gpus().map(GpuTelemetry::unknown).collect(), warnings }
        });
        Ok(self.saved_readings(topology)?.telemetry(topology, telemetry))
    }

    /// Which process uses which GPU.
    ///
    /// # Errors
    /// [`Incomplete`](ErrorKind::Incomplete) for a snapshot in which processes were not collected.
    pub fn processes(&self, topology: &Topology) -> Result<Processes, Error> {
        let own = topology.clone();
        let read = self.scan(
            |sections| sections.processes.is_some(),
            move |reader, settings| sysfs::processes::read(reader, settings, &own),
        )?;
        self.saved_readings(topology)?.processes(topology, read.flatten()).ok_or_else(|| {
            let mut message =
                "processes were not collected; ask for a capture with them".to_owned();
            if topology.gpus().any(|gpu| gpu.vendor().has_monitor(Monitor::NvidiaSmi)) {
                message += ", or for `nvidia-smi pmon -c 1`";
            }
            self.named(Error::incomplete(message).remedied_by(Remedy::CaptureProcesses))
        })
    }

    /// Writes a `.tar.gz` that gives every answer that this machine does, and returns the faults
    /// met on the way. Nothing is written until all has been read.
    ///
    /// # Errors
    /// As for [`topology`](Self::topology); [`Io`](ErrorKind::Io) if `out` fails; and
    /// [`InvalidArgument`](ErrorKind::InvalidArgument) for a dump, which has no files.
    #[cfg(feature = "archive")]
    pub fn capture(
        &self,
        out: impl std::io::Write,
        options: crate::CaptureOptions,
    ) -> Result<Vec<Warning>, Error> {
        let snapshot = self.snapshot(options)?;
        snapshot.write(out).map_err(Error::io)?;
        Ok(snapshot.warnings().to_vec())
    }

    /// Takes a [`capture`](Self::capture) without writing it, for a caller that must first know
    /// whether it [is privileged](crate::Snapshot::is_privileged).
    ///
    /// # Errors
    /// As for `capture`.
    #[cfg(feature = "archive")]
    pub fn snapshot(&self, options: crate::CaptureOptions) -> Result<crate::Snapshot, Error> {
        self.require_one_host()?;
        let (source, earlier) = match &self.base {
            Base::Tree(source, earlier) => (source.clone(), earlier.clone()),
            Base::None => (
                Arc::new(Source::empty()),
                Some(Arc::new(crate::wire::manifest::Manifest::of_listings())),
            ),
            Base::Dump(_) => {
                return Err(self.named(Error::new(
                    ErrorKind::InvalidArgument,
                    "it holds none of a machine's files, so there is nothing to capture",
                )));
            }
        };
        let (settings, variables, saved) = (self.settings(), self.variables(), self.saved.clone());
        let record = move |reader: &Reader<'_>| {
            crate::snapshot::record(
                reader,
                settings,
                options,
                earlier.as_deref(),
                &variables,
                &saved,
            )
        };
        let capture: crate::snapshot::Capture =
            self.watchdog.run(&source, record).map_err(|error| self.named(error))?;
        Ok(crate::Snapshot(capture))
    }

    /// The readings in saved output, on the GPUs of `topology`.
    fn saved_readings(&self, topology: &Topology) -> Result<Arc<SavedReadings>, Error> {
        let last = self.joined.lock().unwrap_or_else(PoisonError::into_inner).clone();
        if let Some(joined) = last.filter(|joined| joined.topology.is(topology)) {
            return Ok(joined.readings);
        }
        // It is an earlier topology, or was loaded from a dump, and its labels may differ.
        let files =
            if self.saved.is_empty() { Default::default() } else { self.view()?.device_files };
        Ok(Arc::new(SavedReadings::of(topology, self.saved.accounts(), &files)))
    }

    fn named(&self, error: Error) -> Error {
        match &self.path {
            Some(path) if error.kind() != ErrorKind::Mismatch => error.in_file(path),
            _ => error,
        }
    }

    fn settings(&self) -> Settings {
        let whole_machine = match &self.base {
            Base::Tree(_, Some(manifest)) => manifest.live,
            Base::Tree(source, None) => source.medium == Medium::Live,
            _ => false,
        };
        Settings { wake: self.wake, poll: self.poll, detail: Detail::Full, whole_machine }
    }

    fn variables(&self) -> BTreeMap<String, String> {
        match &self.base {
            // WebAssembly has no environment, and panics when asked for it.
            Base::Tree(source, _) if source.medium == Medium::Live && cfg!(unix) => {
                let text = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
                std::env::vars_os()
                    .map(|(name, value)| (text(name), text(value)))
                    .filter(|(name, _)| is_gpu_variable(name))
                    .collect()
            }
            Base::Tree(_, Some(manifest)) => {
                manifest.sections.view.iter().flat_map(|view| view.variables.clone()).collect()
            }
            _ => BTreeMap::new(),
        }
    }

    /// `None` where there are no files, or a capture's manifest says that they were not `collected`.
    fn scan<T: Send + 'static>(
        &self,
        collected: fn(&Sections) -> bool,
        read: impl Fn(&Reader<'_>, Settings) -> T + Send + Sync + 'static,
    ) -> Result<Option<T>, Error> {
        match &self.base {
            Base::Tree(source, manifest)
                if manifest.as_ref().is_none_or(|manifest| collected(&manifest.sections)) =>
            {
                let settings = self.settings();
                self.watchdog
                    .run(source, move |reader| Ok(Some(read(reader, settings))))
                    .map_err(|error| self.named(error))
            }
            _ => Ok(None),
        }
    }
}

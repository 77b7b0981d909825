//! One scan of a source: link resolution, the allow-list, warnings, and the record of what was read.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

use super::allow::Access;
use super::watchdog::Watch;
use super::{Backend, Cause, Dir, DirEntry, Fault, Kind, Medium, Source, kmsg, live, split_last};
use crate::model::{Error, PciAddress, Pid, Reading, Warning, WarningKind, limits};

type Listing = Rc<[DirEntry]>;

/// What a scan is charged for each step, so that links cannot multiply its work without bound.
const STEP_COST: usize = 16;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Entry {
    Dir,
    File(Vec<u8>),
    Link(String),
    /// It was seen to exist, and never read.
    Unread,
}

/// Everything that a scan asked for, by link-free path.
#[derive(Debug, Default)]
pub(crate) struct Recording {
    pub entries: BTreeMap<String, Entry>,
    pub faults: BTreeMap<String, Fault>,
}

pub(crate) struct Reader<'s> {
    pub(super) source: &'s Source,
    backend: Box<dyn Backend + 's>,
    pub(super) watch: Option<&'s Watch>,
    listings: RefCell<HashMap<String, Listing>>,
    known_dirs: RefCell<HashSet<String>>,
    spent: Cell<usize>,
    warnings: RefCell<Vec<Warning>>,
    recording: RefCell<Option<Recording>>,
}

impl<'s> Reader<'s> {
    pub fn new(source: &'s Source, watch: Option<&'s Watch>) -> Self {
        Self {
            source,
            backend: source.backend(),
            watch,
            listings: RefCell::default(),
            known_dirs: RefCell::default(),
            spent: Cell::new(0),
            warnings: RefCell::default(),
            recording: RefCell::default(),
        }
    }

    /// The directory at `path`, from the machine's `/`.
    pub fn dir(&self, path: &str) -> Dir<'_> {
        Dir::root(self).dir(path)
    }

    pub fn is_live(&self) -> bool {
        self.source.medium == Medium::Live
    }

    /// Whether its files are already in memory, so that reading one costs nothing and opens nothing.
    pub fn is_in_memory(&self) -> bool {
        self.source.medium == Medium::Memory
    }

    /// The devices of the files that have blocked, now or when the capture was taken.
    pub fn blocked_devices(&self) -> Vec<PciAddress> {
        let recorded = self
            .source
            .faults
            .iter()
            .filter(|(_, fault)| fault.cause == Cause::TimedOut)
            .map(|(path, _)| path);
        let present = self.watch.into_iter().flat_map(Watch::blocked);
        recorded.chain(present).filter_map(|path| device_of(path)).collect()
    }

    pub fn warn(&self, warning: Warning) {
        let mut warnings = self.warnings.borrow_mut();
        // A timeout decides the exit code, so it is never dropped.
        if limits::WARNINGS.allows(warnings.len() + 1) || warning.kind() == WarningKind::TimedOut {
            warnings.push(warning);
        }
    }

    /// The warnings since the last call, each once.
    pub fn take_warnings(&self) -> Vec<Warning> {
        let mut warnings = self.warnings.take();
        if !limits::WARNINGS.allows(warnings.len() + 1) {
            warnings.push(Warning::new(
                WarningKind::Limit,
                format_args!("further warnings are {}", limits::WARNINGS),
            ));
        }
        let mut seen = HashSet::new();
        warnings.retain(|warning| seen.insert(warning.clone()));
        warnings
    }

    /// An error once the scan has done more work than any machine calls for.
    pub fn check_budget(&self) -> Result<(), Error> {
        limits::SCAN.check(self.spent.get())
    }

    #[cfg(feature = "archive")]
    pub fn start_recording(&self) {
        self.recording.replace(Some(Recording::default()));
    }

    #[cfg(feature = "archive")]
    pub fn take_recording(&self) -> Recording {
        self.recording.take().unwrap_or_default()
    }

    pub(super) fn is_recording(&self) -> bool {
        self.recording.borrow().is_some()
    }

    /// Runs `read` so that a capture keeps nothing of what it asks for.
    pub(super) fn off_the_record<T>(&self, read: impl FnOnce() -> T) -> T {
        let recording = self.recording.take();
        let answer = read();
        self.recording.replace(recording);
        answer
    }

    /// Drops all that was learned below `dir`, which changed while it was being read.
    pub(super) fn forget(&self, dir: &str) {
        self.backend.forget();
        let below = format!("{dir}/");
        let keep = |path: &str| !path.starts_with(&below);
        self.listings.borrow_mut().retain(|path, _| keep(path) && path != dir);
        self.known_dirs.borrow_mut().retain(|path| keep(path));
        self.warnings.borrow_mut().retain(|warning| warning.path().is_none_or(keep));
        if let Some(recording) = &mut *self.recording.borrow_mut() {
            recording.entries.retain(|path, _| keep(path));
            recording.faults.retain(|path, _| keep(path));
        }
    }

    pub(super) fn record(&self, path: &str, entry: impl FnOnce() -> Entry) {
        if let Some(recording) = &mut *self.recording.borrow_mut()
            && recording.entries.get(path).is_none_or(|known| *known == Entry::Unread)
        {
            recording.entries.insert(path.into(), entry());
        }
    }

    /// Notes that `path` exists, so that a capture lists it too.
    pub(super) fn record_presence(&self, path: &str, kind: Kind) {
        match kind {
            _ if !self.is_recording() => {}
            Kind::Dir => self.record(path, || Entry::Dir),
            Kind::Link => drop(self.link(path)),
            Kind::File | Kind::Special => self.record(path, || Entry::Unread),
        }
    }

    pub(super) fn record_fault(&self, path: &str, fault: Fault) -> Fault {
        if let Some(recording) = &mut *self.recording.borrow_mut()
            && fault.cause != Cause::Absent
        {
            recording.faults.entry(path.into()).or_insert(fault);
        }
        fault
    }

    fn spend(&self, amount: usize) {
        self.spent.set(self.spent.get().saturating_add(amount));
    }

    /// Every request to the backend passes here.
    fn ask<T>(
        &self,
        path: &str,
        request: impl FnOnce(&dyn Backend) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        self.spend(path.len());
        self.check_budget().map_err(|_| Cause::Skipped)?;
        let answer = match (self.source.faults.get(path), self.watch) {
            (Some(fault), _) => Err(*fault),
            (None, Some(watch)) => watch.guard(path, || request(&*self.backend)),
            (None, None) => request(&*self.backend),
        };
        answer.map_err(|fault| self.record_fault(path, fault))
    }

    pub(super) fn kind(&self, path: &str) -> Result<Kind, Fault> {
        let kind =
            if self.is_in_memory() { self.backend.kind(path) } else { self.kind_on_disk(path) };
        match kind {
            Ok(Kind::Dir) => {
                self.record(path, || Entry::Dir);
                Ok(Kind::Dir)
            }
            Err(fault) => {
                Err(self.record_fault(path, self.source.faults.get(path).copied().unwrap_or(fault)))
            }
            found => found,
        }
    }

    /// It takes a system call only where no earlier lookup or listing has the answer.
    fn kind_on_disk(&self, path: &str) -> Result<Kind, Fault> {
        let (parent, name) = split_last(path);
        if let Some(listing) = self.listings.borrow().get(parent) {
            let position = listing.binary_search_by(|entry| entry.name.as_str().cmp(name));
            return Ok(listing[position.map_err(|_| Cause::Absent)?].kind);
        }
        if self.known_dirs.borrow().contains(path) {
            return Ok(Kind::Dir);
        }
        let kind = match self.watch {
            Some(watch) => watch.time(path, || self.backend.kind(path))?,
            None => self.backend.kind(path)?,
        };
        if kind == Kind::Dir {
            self.known_dirs.borrow_mut().insert(path.into());
            self.spend(path.len());
        }
        Ok(kind)
    }

    pub(super) fn peek_link(&self, path: &str) -> Result<String, Fault> {
        self.ask(path, |backend| backend.link(path)).inspect(|target| self.spend(target.len()))
    }

    pub(super) fn link(&self, path: &str) -> Result<String, Fault> {
        let target = self.peek_link(path)?;
        self.record(path, || Entry::Link(target.clone()));
        Ok(target)
    }

    /// The link-free path of `relative` from `dir`. `..` stops at the root, and an absolute link
    /// starts from it, so the result is always inside.
    pub(super) fn resolve(&self, dir: &str, relative: &str) -> Result<(String, Kind), Fault> {
        let mut path = String::with_capacity(dir.len() + relative.len() + 1);
        path.push_str(dir);
        let kind = self.walk(&mut path, relative, &mut 0)?;
        Ok((path, kind))
    }

    fn walk(&self, path: &mut String, relative: &str, links: &mut u64) -> Result<Kind, Fault> {
        let pop = |path: &mut String| path.truncate(split_last(path).0.len());
        let mut kind = Kind::Dir;
        for part in relative.split('/').filter(|part| !part.is_empty() && *part != ".") {
            self.spend(STEP_COST + path.len() / 8);
            if kind != Kind::Dir || self.check_budget().is_err() {
                return Err(Cause::Absent.into());
            }
            if part == ".." {
                pop(path);
                continue;
            }
            path.extend(["/", part]);
            kind = self.kind(path)?;
            if kind == Kind::Link {
                *links += 1;
                if !limits::LINK_DEPTH.allows(*links) {
                    return Err(Cause::LinkDepth.into());
                }
                let target = self.link(path)?;
                if target.starts_with('/') {
                    path.clear()
                } else {
                    pop(path)
                }
                kind = self.walk(path, &target, links)?;
            }
        }
        Ok(kind)
    }

    /// The entries of `path`, sorted by name. They also spare later lookups a system call.
    pub(super) fn list(&self, path: &str) -> Result<Listing, Fault> {
        if let Some(listing) = self.listings.borrow().get(path) {
            self.spend(listing.len() * STEP_COST);
            self.check_budget().map_err(|_| Cause::Skipped)?;
            return Ok(listing.clone());
        }
        let listing: Listing = self.ask(path, |backend| backend.list(path))?.into();
        self.spend(listing.iter().map(|entry| entry.name.len() + 4 * STEP_COST).sum());
        self.listings.borrow_mut().insert(path.into(), listing.clone());
        Ok(listing)
    }

    /// The bytes at `path`. A capture reads each file once, so that it holds what its scan saw.
    pub(super) fn read(&self, path: &str, kind: Kind) -> Result<Vec<u8>, Fault> {
        if let Some(Entry::File(bytes)) =
            self.recording.borrow().as_ref().and_then(|r| r.entries.get(path))
        {
            self.spend(bytes.len());
            self.check_budget().map_err(|_| Cause::Skipped)?;
            return Ok(bytes.clone());
        }
        let bytes = self.read_afresh(path, kind)?;
        self.record(path, || Entry::File(bytes.clone()));
        Ok(bytes)
    }

    pub(super) fn read_afresh(&self, path: &str, kind: Kind) -> Result<Vec<u8>, Fault> {
        // These two refusals follow from the tree itself, so a capture needs no record of them.
        let Some(rule) = Access::of(path) else {
            self.record_presence(path, kind);
            return Err(Cause::NotAllowed.into());
        };
        self.read_as(path, kind, rule)
    }

    pub(super) fn read_as(&self, path: &str, kind: Kind, rule: Access) -> Result<Vec<u8>, Fault> {
        if kind == Kind::Dir {
            return Err(Cause::NotAFile.into());
        }
        self.ask(path, |backend| {
            if kind != Kind::File {
                return Err(Cause::NotAFile.into());
            }
            let mut bytes = backend.read(path, rule.read_size())?;
            self.spend(bytes.len());
            bytes.truncate(rule.trim(&bytes).ok_or(Cause::TooLarge)?.len());
            Ok(bytes)
        })
    }

    /// Gives each line of the kernel's log to `take`, and returns whether that was all of it.
    pub fn kernel_log(&self, take: &mut dyn FnMut(&str)) -> Reading<bool> {
        let mut read = || {
            // No link is followed on the way.
            if self.kind(split_last(kmsg::PATH).0)? != Kind::Dir {
                return Err(Cause::Absent.into());
            }
            if self.is_live() {
                return self
                    .ask(kmsg::PATH, |_| kmsg::read(&self.source.mounted(kmsg::PATH), take));
            }
            if self.kind(kmsg::PATH)? != Kind::File {
                return Err(Cause::Absent.into());
            }
            let bytes = self.read_afresh(kmsg::PATH, Kind::File)?;
            String::from_utf8_lossy(&bytes).lines().for_each(&mut *take);
            Ok(true)
        };
        read().map_err(Fault::unknown)
    }

    /// Has a capture keep `text` in place of the kernel's log, which names hosts and processes.
    pub fn record_kernel_log(&self, text: &str) {
        self.record(kmsg::PATH, || Entry::File(text.into()));
    }

    /// Whether the device file at `path` may be opened. It is not opened to find out.
    pub(super) fn may_open(&self, path: &str) -> bool {
        let access = || live::access(&self.source.mounted(path));
        self.ask(path, |_| if self.is_live() { access() } else { Ok(()) }).is_ok()
    }

    /// A live machine's processes that hold a `wanted` file open.
    pub fn processes_holding(&self, wanted: impl Fn(&str) -> bool) -> Vec<Pid> {
        live::processes_holding(&self.source.mounted("/proc"), wanted)
    }
}

/// The PCI function that `path` belongs to.
pub(super) fn device_of(path: &str) -> Option<PciAddress> {
    path.rsplit('/').find_map(PciAddress::from_dir_name)
}

//! Bytes, link targets and listings by path, from a live machine, a directory or an archive.
//!
//! A [`Backend`] answers for link-free paths. A [`Reader`] resolves links inside the root, keeps
//! to the allow-list, and turns faults into warnings. Nothing here knows what a GPU is.

mod allow;
#[cfg(feature = "archive")]
pub(crate) mod archive;
#[cfg(feature = "archive")]
mod decompress;
mod dir;
#[cfg(unix)]
mod disk;
mod fault;
mod kmsg;
mod live;
mod memory;
mod named;
mod nodes;
mod own;
#[cfg(any(not(unix), test))]
mod portable;
mod reader;
mod root;
mod sos;
#[cfg(feature = "archive")]
mod tar_stream;
pub(crate) mod tree_file;
mod watchdog;
#[cfg(feature = "archive")]
mod zip;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

#[cfg(any(feature = "archive", feature = "listings"))]
pub(crate) use allow::Rule;
pub(crate) use allow::{MANIFEST, PORT_COUNTERS, Redaction, is_ras_block};
pub(crate) use dir::Dir;
pub(crate) use fault::{Cause, Fault};
pub use memory::Files;
pub(crate) use reader::{Entry, Reader};
pub(crate) use sos::SOS_OUTPUTS;
pub(crate) use watchdog::Watchdog;

use crate::model::{Error, ErrorKind};
use nodes::Nodes;
use root::Root;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Dir,
    File,
    Link,
    /// A FIFO, a socket or a device file. It is never opened.
    Special,
}

#[derive(Debug)]
struct DirEntry {
    name: String,
    kind: Kind,
}

/// One scan's way into storage. Each path is empty or starts with `/`, and only its last part may
/// be a link.
trait Backend {
    fn kind(&self, path: &str) -> Result<Kind, Fault>;
    /// Sorted by name.
    fn list(&self, path: &str) -> Result<Vec<DirEntry>, Fault>;
    fn link(&self, path: &str) -> Result<String, Fault>;
    /// At most the first `max` bytes.
    fn read(&self, path: &str, max: usize) -> Result<Vec<u8>, Fault>;
    /// Lets go of any directory that it holds open, since that may have been replaced.
    fn forget(&self) {}
}

#[derive(Debug)]
enum Storage {
    #[cfg(unix)]
    Disk(disk::Disk),
    #[cfg(any(not(unix), test))]
    Portable(portable::Folder),
    Memory(Nodes),
}

impl Storage {
    #[cfg(unix)]
    fn directory(path: &Path) -> Result<Self, Error> {
        disk::Disk::open(path).map(Self::Disk)
    }

    #[cfg(not(unix))]
    fn directory(path: &Path) -> Result<Self, Error> {
        portable::Folder::open(path).map(Self::Portable)
    }

    fn backend(&self) -> Box<dyn Backend + '_> {
        match self {
            #[cfg(unix)]
            Self::Disk(disk) => Box::new(disk.backend()),
            #[cfg(any(not(unix), test))]
            Self::Portable(folder) => Box::new(folder),
            Self::Memory(nodes) => Box::new(nodes.backend()),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Medium {
    Live,
    Directory,
    Memory,
}

/// One machine's files.
#[derive(Debug)]
pub(crate) struct Source {
    storage: Storage,
    root: Root,
    pub medium: Medium,
    /// Where a live machine's `/` is mounted.
    mount: PathBuf,
    /// What failed when a capture was taken. It fails again, in the same way.
    pub faults: BTreeMap<String, Fault>,
}

impl Source {
    fn whole(storage: Storage, medium: Medium) -> Self {
        Self { storage, root: Root::default(), medium, mount: "/".into(), faults: BTreeMap::new() }
    }

    /// The one machine that is somewhere in `storage`.
    fn within(storage: Storage, medium: Medium) -> Result<Self, Error> {
        let root = Root::find(&*storage.backend())?;
        Ok(Self { root, ..Self::whole(storage, medium) })
    }

    fn backend(&self) -> Box<dyn Backend + '_> {
        self.root.confine(self.storage.backend())
    }

    pub fn live() -> Self {
        #[cfg(unix)]
        let storage = Storage::Disk(disk::Disk::default());
        #[cfg(not(unix))]
        let storage = Storage::Memory(Nodes::new());
        Self::whole(storage, Medium::Live)
    }

    /// The running machine, with its `/` mounted at `mount`.
    pub fn live_at(mount: &Path) -> Result<Self, Error> {
        require_linux()?;
        if !mount.join("sys/devices").is_dir() {
            mount.metadata().map_err(Error::io)?;
            let message = "no machine is mounted there: it has no sys/devices";
            return Err(Error::new(ErrorKind::NoMachine, message));
        }
        let storage = Storage::directory(mount)?;
        // The process may change its directory before the next scan.
        let mount = std::path::absolute(mount).map_err(Error::io)?;
        Ok(Self { mount, ..Self::whole(storage, Medium::Live) })
    }

    /// Where this process finds a live machine's `path`.
    fn mounted(&self, path: &str) -> PathBuf {
        self.mount.join(path.trim_start_matches('/'))
    }

    pub fn directory(path: &Path) -> Result<Self, Error> {
        Self::within(Storage::directory(path)?, Medium::Directory)
    }

    /// A directory as a system other than Unix reads it.
    #[cfg(test)]
    pub fn portable_directory(path: &Path) -> Result<Self, Error> {
        Self::within(Storage::Portable(portable::Folder::open(path)?), Medium::Directory)
    }

    #[cfg(feature = "archive")]
    pub fn empty() -> Self {
        Self::whole(Storage::Memory(Nodes::new()), Medium::Memory)
    }

    pub fn is_machine(path: &Path) -> bool {
        Storage::directory(path).is_ok_and(|found| root::layout(&*found.backend(), "").is_some())
    }

    pub fn memory(files: Files) -> Result<Self, Error> {
        Self::within(Storage::Memory(files.finish()?), Medium::Memory)
    }
}

/// Other systems have no sysfs, and must not pass for machines without GPUs.
fn require_linux() -> Result<(), Error> {
    if cfg!(target_os = "linux") {
        return Ok(());
    }
    let message = "a running machine can be read only on Linux; open a snapshot of one instead";
    Err(Error::new(ErrorKind::NoMachine, message))
}

/// The last part of `path`.
pub(crate) fn file_name(path: &str) -> &str {
    split_last(path).1
}

/// The directory and the name. Names are so short that a plain loop beats `rsplit_once`.
fn split_last(path: &str) -> (&str, &str) {
    match path.bytes().rposition(|byte| byte == b'/') {
        Some(slash) => (&path[..slash], &path[slash + 1..]),
        None => ("", path),
    }
}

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
pub(crate) mod live;
mod memory;
mod reader;
mod root;
pub(crate) mod tree_file;
mod watchdog;
#[cfg(feature = "archive")]
mod zip;

use std::collections::BTreeMap;
use std::path::Path;

pub(crate) use allow::{MANIFEST, PORT_COUNTERS, SOS_OUTPUTS};
#[cfg(feature = "archive")]
pub(crate) use allow::{Redaction, Rule};
pub(crate) use dir::Dir;
pub(crate) use fault::{Cause, Fault};
pub use memory::Files;
pub(crate) use reader::{Entry, Reader};
pub(crate) use watchdog::Watchdog;

use crate::model::Error;
use root::Root;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Dir,
    File,
    Link,
    /// A FIFO, a socket or a device file. It is never opened.
    Special,
}

/// Storage. Each path is empty or starts with `/`, and only its last part may be a link.
trait Backend: std::fmt::Debug + Send + Sync {
    fn kind(&self, path: &str) -> Result<Kind, Fault>;
    fn list(&self, path: &str) -> Result<Vec<(String, Kind)>, Fault>;
    fn link(&self, path: &str) -> Result<String, Fault>;
    /// At most the first `max` bytes.
    fn read(&self, path: &str, max: usize) -> Result<Vec<u8>, Fault>;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Medium {
    Live,
    #[cfg(unix)]
    Directory,
    Memory,
}

/// One machine's files.
#[derive(Debug)]
pub(crate) struct Source {
    root: Root,
    pub medium: Medium,
    /// What failed when a capture was taken. It fails again, in the same way.
    pub faults: BTreeMap<String, Fault>,
}

impl Source {
    pub fn live() -> Self {
        #[cfg(unix)]
        let backend = disk::Disk::default();
        #[cfg(not(unix))]
        let backend = Files::new();
        Self { root: Root::whole(Box::new(backend)), medium: Medium::Live, faults: BTreeMap::new() }
    }

    #[cfg(unix)]
    pub fn directory(path: &Path) -> Result<Self, Error> {
        let root = Root::find(Box::new(disk::Disk::open(path)?))?;
        Ok(Self { root, medium: Medium::Directory, faults: BTreeMap::new() })
    }

    #[cfg(not(unix))]
    pub fn directory(_: &Path) -> Result<Self, Error> {
        Err(Error::invalid("a directory can be read on Unix only; give an archive of it"))
    }

    #[cfg(feature = "archive")]
    pub fn empty() -> Self {
        Self {
            root: Root::whole(Box::new(Files::new())),
            medium: Medium::Memory,
            faults: BTreeMap::new(),
        }
    }

    pub fn is_machine(_path: &Path) -> bool {
        #[cfg(unix)]
        if let Ok(disk) = disk::Disk::open(_path) {
            return root::layout(&disk, "").is_some();
        }
        false
    }

    pub fn memory(files: Files) -> Result<Self, Error> {
        let root = Root::find(Box::new(files.finish()?))?;
        Ok(Self { root, medium: Medium::Memory, faults: BTreeMap::new() })
    }
}

/// The last part of `path`.
pub(crate) fn file_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

//! A directory on disk, or the live machine's `/`.

use std::cell::RefCell;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;

use rustix::fs::{self, AtFlags, FileType, Mode, OFlags};

use super::{Backend, Cause, DirEntry, Fault, Kind};
use crate::model::{Error, limits};

const PAGE: usize = 4096;
const READ: OFlags = OFlags::RDONLY.union(OFlags::NOCTTY).union(OFlags::CLOEXEC);

/// Without a root, paths are the live machine's own.
#[derive(Debug, Default)]
pub(super) struct Disk {
    root: Option<OwnedFd>,
}

impl Disk {
    pub fn open(root: &Path) -> Result<Self, Error> {
        let root = fs::open(root, READ | OFlags::DIRECTORY, Mode::empty()).map_err(Error::io)?;
        Ok(Self { root: Some(root) })
    }

    pub fn backend(&self) -> impl Backend {
        Cursor { disk: self, last_listed: RefCell::default() }
    }

    fn at<'p>(&self, path: &'p str) -> (BorrowedFd<'_>, &'p str) {
        match (&self.root, path.trim_start_matches('/')) {
            (Some(root), "") => (root.as_fd(), "."),
            (Some(root), relative) => (root.as_fd(), relative),
            (None, "") => (fs::CWD, "/"),
            (None, _) => (fs::CWD, path),
        }
    }
}

impl From<rustix::io::Errno> for Fault {
    fn from(errno: rustix::io::Errno) -> Self {
        io::Error::from(errno).into()
    }
}

fn kind_of(file_type: FileType) -> Kind {
    match file_type {
        FileType::Directory => Kind::Dir,
        FileType::RegularFile => Kind::File,
        FileType::Symlink => Kind::Link,
        _ => Kind::Special,
    }
}

struct Cursor<'d> {
    disk: &'d Disk,
    /// It stays open, so that the kernel need not walk from the root to each file below it.
    last_listed: RefCell<Option<OpenDir>>,
}

struct OpenDir {
    /// With a slash at its end.
    path: String,
    dir: fs::Dir,
}

impl Cursor<'_> {
    /// Makes a system call, with the nearest open directory and the rest of `path`.
    fn at<T>(
        &self,
        path: &str,
        call: impl FnOnce(BorrowedFd<'_>, &str) -> rustix::io::Result<T>,
    ) -> Result<T, Fault> {
        if let Some(open) = &*self.last_listed.borrow()
            && let Some(below) = path.strip_prefix(&open.path)
            && !below.is_empty()
        {
            return Ok(call(open.dir.fd()?, below)?);
        }
        let (root, relative) = self.disk.at(path);
        Ok(call(root, relative)?)
    }

    fn open(&self, path: &str, flags: OFlags) -> Result<OwnedFd, Fault> {
        self.at(path, |dir, path| {
            fs::openat(dir, path, READ | OFlags::NOFOLLOW | flags, Mode::empty())
        })
    }
}

impl Backend for Cursor<'_> {
    fn kind(&self, path: &str) -> Result<Kind, Fault> {
        let status = self.at(path, |dir, path| fs::statat(dir, path, AtFlags::SYMLINK_NOFOLLOW))?;
        Ok(kind_of(FileType::from_raw_mode(status.st_mode)))
    }

    fn list(&self, path: &str) -> Result<Vec<DirEntry>, Fault> {
        let mut dir = fs::Dir::new(self.open(path, OFlags::DIRECTORY)?)?;
        let mut entries = Vec::new();
        for entry in &mut dir {
            let entry = entry?;
            // An entry that no kernel would name so, or that vanishes mid-listing, is left out.
            let Some(name) =
                entry.file_name().to_str().ok().filter(|name| !matches!(*name, "." | ".."))
            else {
                continue;
            };
            let kind = match entry.file_type() {
                FileType::Unknown => self.kind(&format!("{path}/{name}")).ok(),
                file_type => Some(kind_of(file_type)),
            };
            entries.extend(kind.map(|kind| DirEntry { name: name.to_owned(), kind }));
            if !limits::ENTRIES.allows(entries.len()) {
                return Err(Cause::TooManyEntries.into());
            }
        }
        entries.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        self.last_listed.replace(Some(OpenDir { path: format!("{path}/"), dir }));
        Ok(entries)
    }

    fn link(&self, path: &str) -> Result<String, Fault> {
        let target = self.at(path, |dir, path| fs::readlinkat(dir, path, Vec::new()))?;
        Ok(target.to_string_lossy().into_owned())
    }

    fn forget(&self) {
        self.last_listed.take();
    }

    fn read(&self, path: &str, max: usize) -> Result<Vec<u8>, Fault> {
        let file = self.open(path, OFlags::empty())?;
        // sysfs hands over a whole attribute at once; only procfs stops short of the end.
        let short_read_ends = !path.contains("/proc/");
        let (mut bytes, mut buffer) = (Vec::new(), [MaybeUninit::uninit(); 2 * PAGE]);
        while bytes.len() < max {
            let count = rustix::io::retry_on_intr(|| {
                let (read, _) = rustix::io::read(&file, &mut buffer)?;
                bytes.extend_from_slice(&read[..read.len().min(max - bytes.len())]);
                Ok(read.len())
            })?;
            if count == 0 || short_read_ends && count <= PAGE {
                break;
            }
        }
        Ok(bytes)
    }
}

//! A directory on disk, or the live machine's `/`.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;

use rustix::fs::{self, AtFlags, FileType, Mode, OFlags};

use super::{Backend, Cause, Fault, Kind};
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

impl Backend for Disk {
    fn kind(&self, path: &str) -> Result<Kind, Fault> {
        let (root, path) = self.at(path);
        Ok(kind_of(FileType::from_raw_mode(
            fs::statat(root, path, AtFlags::SYMLINK_NOFOLLOW)?.st_mode,
        )))
    }

    fn list(&self, path: &str) -> Result<Vec<(String, Kind)>, Fault> {
        let (root, relative) = self.at(path);
        let mut entries = Vec::new();
        for entry in fs::Dir::new(fs::openat(
            root,
            relative,
            READ | OFlags::NOFOLLOW | OFlags::DIRECTORY,
            Mode::empty(),
        )?)? {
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
            entries.extend(kind.map(|kind| (name.to_owned(), kind)));
            if !limits::ENTRIES.allows(entries.len()) {
                return Err(Cause::TooManyEntries.into());
            }
        }
        entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        Ok(entries)
    }

    fn link(&self, path: &str) -> Result<String, Fault> {
        let (root, path) = self.at(path);
        Ok(fs::readlinkat(root, path, Vec::new())?.to_string_lossy().into_owned())
    }

    fn read(&self, path: &str, max: usize) -> Result<Vec<u8>, Fault> {
        let (root, relative) = self.at(path);
        let file = fs::openat(root, relative, READ | OFlags::NOFOLLOW, Mode::empty())?;
        // sysfs hands over a whole attribute at once; only procfs stops short of the end.
        let short_read_ends = !path.contains("/proc/");
        let (mut bytes, mut buffer) = (Vec::new(), [0; 2 * PAGE]);
        while bytes.len() < max {
            let count = rustix::io::retry_on_intr(|| rustix::io::read(&file, &mut buffer))?;
            bytes.extend_from_slice(&buffer[..count.min(max - bytes.len())]);
            if count == 0 || short_read_ends && count <= PAGE {
                break;
            }
        }
        Ok(bytes)
    }
}

//! A directory on disk, or the live machine's `/`.

use std::io;
use std::path::{Path, PathBuf};

use rustix::fs::{self, FileType, Mode, OFlags};

use super::{Backend, Cause, Fault, Kind};
use crate::model::limits;

const PAGE: usize = 4096;

#[derive(Debug)]
pub(super) struct Disk {
    root: PathBuf,
}

impl Disk {
    pub fn new(root: &Path) -> Self {
        Self { root: root.into() }
    }

    fn at(&self, path: &str) -> PathBuf {
        self.root.join(path.trim_start_matches('/'))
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
        Ok(kind_of(FileType::from_raw_mode(fs::lstat(self.at(path))?.st_mode)))
    }

    fn list(&self, path: &str) -> Result<Vec<(String, Kind)>, Fault> {
        let mut entries = Vec::new();
        for entry in std::fs::read_dir(self.at(path))? {
            let entry = entry?;
            // An entry that vanishes mid-listing, or that no kernel would name so, is left out.
            let (Ok(name), Ok(file_type)) = (entry.file_name().into_string(), entry.file_type())
            else {
                continue;
            };
            let kinds = [
                (file_type.is_dir(), Kind::Dir),
                (file_type.is_file(), Kind::File),
                (file_type.is_symlink(), Kind::Link),
            ];
            entries.push((
                name,
                kinds.into_iter().find(|(is, _)| *is).map_or(Kind::Special, |(_, kind)| kind),
            ));
            if !limits::ENTRIES.allows(entries.len()) {
                return Err(Cause::TooManyEntries.into());
            }
        }
        entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        Ok(entries)
    }

    fn link(&self, path: &str) -> Result<String, Fault> {
        Ok(std::fs::read_link(self.at(path))?.to_string_lossy().into_owned())
    }

    fn read(&self, path: &str, max: usize) -> Result<Vec<u8>, Fault> {
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NOCTTY | OFlags::CLOEXEC;
        let file = fs::open(self.at(path), flags, Mode::empty())?;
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

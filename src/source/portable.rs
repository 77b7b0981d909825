//! A directory on disk, read with the standard library alone, for systems other than Unix.
//!
//! The tests on Unix build it too, and hold it to the answers of `disk`.

use std::fs::{self, File, FileType};
use std::io::Read;
use std::path::{Component, MAIN_SEPARATOR, Path, PathBuf};

use super::{Backend, Cause, DirEntry, Fault, Kind};
use crate::model::{Error, PciAddress, RootBus, limits};

/// Windows allows no colon in a name. Cygwin and WSL store this character in its place.
const PRIVATE_COLON: &str = "\u{f03a}";
/// What libarchive, and so Windows's own `tar`, unpacks a colon as.
const PLAIN_COLON: &str = "_";

#[derive(Debug)]
pub(super) struct Folder {
    root: PathBuf,
}

impl Folder {
    pub fn open(root: &Path) -> Result<Self, Error> {
        // On Windows this gives a verbatim path, below which `NUL` or `.. ` is a name like any other.
        let root = root.canonicalize().map_err(Error::io)?;
        fs::read_dir(&root).map_err(Error::io)?;
        Ok(Self { root })
    }

    /// Where `path` is stored, which is always below the root.
    fn locate(&self, path: &str) -> Result<PathBuf, Fault> {
        let mut found = self.root.clone();
        for name in path.split('/').filter(|name| !name.is_empty()) {
            found = child(&found, name).ok_or(Cause::Absent)?;
        }
        Ok(found)
    }

    /// The same, if it is of `kind`. No portable call opens a path without following its link.
    fn locate_as(&self, path: &str, kind: Kind) -> Result<PathBuf, Fault> {
        let found = self.locate(path)?;
        if kind_at(&found)? == kind {
            return Ok(found);
        }
        Err(if kind == Kind::File { Cause::NotAFile } else { Cause::Absent }.into())
    }
}

/// The entry of `dir` that stands for `name`.
fn child(dir: &Path, name: &str) -> Option<PathBuf> {
    if !name.contains(':') {
        return is_one_name(name).then(|| dir.join(name));
    }
    for colon in [":", PRIVATE_COLON, PLAIN_COLON] {
        let stored = name.replace(':', colon);
        if !is_one_name(&stored) || kernel_name(&stored) != name {
            continue;
        }
        let path = dir.join(stored);
        if kind_at(&path) != Err(Cause::Absent.into()) {
            return Some(path);
        }
    }
    None
}

/// Whether this system takes `name` for one entry, and not for a path, a drive or a stream.
fn is_one_name(name: &str) -> bool {
    if cfg!(windows) && name.contains(':') {
        return false;
    }
    matches!(Path::new(name).components().next(), Some(Component::Normal(first)) if first == name)
}

/// The name that the kernel gave, before it was unpacked as `stored`.
fn kernel_name(stored: &str) -> String {
    let with_colons = stored.replace(PLAIN_COLON, ":");
    if PciAddress::from_dir_name(&with_colons).is_some() || with_colons.parse::<RootBus>().is_ok() {
        return with_colons;
    }
    stored.replace(PRIVATE_COLON, ":")
}

fn kind_at(path: &Path) -> Result<Kind, Fault> {
    Ok(kind_of(fs::symlink_metadata(path)?.file_type()))
}

/// A junction counts as a link.
fn kind_of(file_type: FileType) -> Kind {
    if file_type.is_symlink() {
        Kind::Link
    } else if file_type.is_dir() {
        Kind::Dir
    } else if file_type.is_file() {
        Kind::File
    } else {
        Kind::Special
    }
}

impl Backend for &Folder {
    fn kind(&self, path: &str) -> Result<Kind, Fault> {
        kind_at(&self.locate(path)?)
    }

    fn list(&self, path: &str) -> Result<Vec<DirEntry>, Fault> {
        let mut entries = Vec::new();
        for entry in fs::read_dir(self.locate_as(path, Kind::Dir)?)? {
            let entry = entry?;
            // An entry that no kernel would name so, or that vanishes mid-listing, is left out.
            let (Ok(name), Ok(file_type)) = (entry.file_name().into_string(), entry.file_type())
            else {
                continue;
            };
            entries.push(DirEntry { name: kernel_name(&name), kind: kind_of(file_type) });
            if !limits::ENTRIES.allows(entries.len()) {
                return Err(Cause::TooManyEntries.into());
            }
        }
        entries.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        entries.dedup_by(|a, b| a.name == b.name);
        Ok(entries)
    }

    fn link(&self, path: &str) -> Result<String, Fault> {
        let target = fs::read_link(self.locate(path)?)?;
        let target = target.to_string_lossy();
        let names: Vec<_> = target.split(['/', MAIN_SEPARATOR]).map(kernel_name).collect();
        Ok(names.join("/"))
    }

    fn read(&self, path: &str, max: usize) -> Result<Vec<u8>, Fault> {
        let mut bytes = Vec::new();
        File::open(self.locate_as(path, Kind::File)?)?.take(max as u64).read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}

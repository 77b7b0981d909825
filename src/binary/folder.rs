//! A folder, such as `site-packages/torch`.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::package::{self, Package};
use super::span::Span;
use super::{Binary, Format};
use crate::model::{Error, Text, limits};

/// Most of a package's files. Opening each one is slow on a network's file system.
const SOURCES: &[&str] = &["py", "pyc", "pyi", "h", "hpp", "cuh", "cpp", "cu", "json", "txt"];

/// Reading a file there can block, or wake a GPU.
fn is_of_the_kernel(real_path: &Path) -> bool {
    real_path.starts_with("/proc") || real_path.starts_with("/sys")
}

struct Folder {
    /// With no link in it.
    root: PathBuf,
    package: Package,
    code_objects: Vec<PathBuf>,
    /// The files that links have led to, so that `libx.so` and `libx.so.1` are one library.
    linked: BTreeSet<PathBuf>,
}

pub(super) fn read(path: &Path) -> Result<Vec<Binary>, Error> {
    let root = fs::canonicalize(path).map_err(Error::io)?;
    let walk = WalkDir::new(&root).sort_by_file_name().into_iter();
    let mut folder = Folder {
        root,
        package: Package::default(),
        code_objects: Vec::new(),
        linked: BTreeSet::new(),
    };
    for (count, entry) in walk.filter_entry(|entry| !is_of_the_kernel(entry.path())).enumerate() {
        limits::ENTRIES.check(count)?;
        match entry {
            Ok(entry) => folder.visit(&entry),
            Err(error) if error.depth() == 0 => return Err(Error::io(std::io::Error::from(error))),
            Err(error) => {
                let member = member(&folder.root, error.path().unwrap_or(&folder.root));
                let cause = error.io_error().map_or(error.to_string(), ToString::to_string);
                folder.package.add(unread(member, cause));
            }
        }
    }
    let Folder { root, package, code_objects, .. } = folder;
    package.finish(code_objects.iter().map(|path| Ok(file(member(&root, path), path))))
}

impl Folder {
    fn visit(&mut self, entry: &DirEntry) {
        let path = entry.path();
        let is_source = path.extension().is_some_and(|end| SOURCES.iter().any(|own| end == *own));
        if entry.file_type().is_dir() || is_source {
            return;
        }
        let member = member(&self.root, path);
        self.package.note(&member);
        let is_file = if entry.path_is_symlink() {
            self.follow(&member, path)
        } else {
            entry.file_type().is_file()
        };
        if !is_file {
            return;
        }
        if package::is_code_object(&member) {
            self.code_objects.push(path.into());
        } else {
            self.package.add(file(member, path));
        }
    }

    /// Whether `link` is to be read. Conda, Nix and uv link a package's libraries from elsewhere.
    fn follow(&mut self, member: &Text, link: &Path) -> bool {
        let target = match fs::canonicalize(link) {
            Ok(target) => target,
            Err(error) => {
                if super::file_name(member).contains(".so") {
                    self.package
                        .add(unread(member.clone(), format!("its link is broken: {error}")));
                }
                return false;
            }
        };
        if target.is_dir() {
            if !target.starts_with(&self.root) && !self.root.starts_with(&target) {
                let cause = "it is a link to another folder, which is not followed";
                self.package.add(unread(member.clone(), cause));
            }
            return false;
        }
        // The walk comes to such a file by itself, but only the link may have PyTorch's name.
        let is_inside = target.starts_with(&self.root);
        if is_inside && !super::pytorch::has_the_kernels(super::file_name(member)) {
            return false;
        }
        target.is_file() && !is_of_the_kernel(&target) && self.linked.insert(target)
    }
}

fn member(root: &Path, path: &Path) -> Text {
    let parts = path.strip_prefix(root).unwrap_or(path).iter();
    Text::new(Vec::from_iter(parts.map(|part| part.to_string_lossy())).join("/"))
}

fn unread(member: Text, cause: impl ToString) -> Binary {
    Binary { member: Some(member), unread: Some(Text::new(cause.to_string())), ..Binary::default() }
}

/// One bad file does not hide the others.
fn file(member: Text, path: &Path) -> Binary {
    let read = || {
        let mut file = File::open(path).map_err(Error::io)?;
        let span = Span { start: 0, size: file.metadata().map_err(Error::io)?.len() };
        match Format::of(&span.head(&mut file, Format::MAGIC_SIZE)?) {
            Some(format) => Binary::of_member(member.clone(), &mut file, span, format),
            None if super::pytorch::has_the_kernels(super::file_name(&member)) => {
                Err(super::damaged("it is no ELF file"))
            }
            None => Ok(Binary::default()),
        }
    };
    read().unwrap_or_else(|error| unread(member.clone(), error))
}

//! A directory: a machine's tree, files of saved output at any depth, or both.

use std::path::Path;

use walkdir::{DirEntry, WalkDir};

use super::ticket::{Ticket, is_litter};
use super::{Nesting, Opened, unknown_format};
use crate::formats::sosreport;
use crate::model::{Error, ErrorKind, limits};
use crate::source::{MANIFEST, Source};

pub(super) fn open(folder: &Path) -> Result<Opened, Error> {
    let source = match Source::directory(folder) {
        Err(error) if error.finds_no_tree() => {
            let mut ticket = Ticket::default();
            add_files(&mut ticket, folder, None)?;
            return ticket.finish(error);
        }
        source => source?,
    };
    let root = folder.join(source.root_path());
    let long_log = long_log_in(&root);
    let mut ticket = Ticket::around(Opened::tree_with_log(source, long_log)?);
    // What lies at the top of a sosreport, or of this very machine, is no one's saved output.
    let is_own_machine = root.canonicalize().is_ok_and(|root| root.parent().is_none());
    if !is_own_machine && !root.join(sosreport::COMMANDS).exists() {
        add_files_beside_sys(&mut ticket, folder, &root)?;
    }
    if root != folder {
        add_files(&mut ticket, folder, Some(&root))?;
    }
    ticket.finish(unknown_format("holds no machine"))
}

/// The kernel log below `root`, if it is too long to be read as the tree's other files are.
fn long_log_in(root: &Path) -> Option<Result<Opened, Error>> {
    let path = root.join(sosreport::LOG);
    let metadata = path.symlink_metadata().ok()?;
    // A link could lead out of the tree.
    let has_link = path.ancestors().take(3).any(Path::is_symlink);
    if has_link || !metadata.is_file() || limits::FILE_SIZE.allows(metadata.len()) {
        return None;
    }
    Some(Opened::of_file(&path, &Nesting::default()))
}

fn name_in(folder: &Path, path: &Path) -> String {
    path.strip_prefix(folder).unwrap_or(path).to_string_lossy().into_owned()
}

/// No link is followed, since the tree's links mean places on its own machine.
fn add_files_beside_sys(ticket: &mut Ticket, folder: &Path, root: &Path) -> Result<(), Error> {
    let entries = WalkDir::new(root).min_depth(1).max_depth(1).sort_by_file_name();
    let is_file = |entry: &DirEntry| entry.file_type().is_file() && entry.file_name() != MANIFEST;
    for (count, entry) in (1..).zip(entries.into_iter().flatten().filter(is_file)) {
        if !limits::LOOSE_FILES.allows(count) {
            ticket.add_overflow();
            break;
        }
        let name = name_in(folder, entry.path());
        if !is_litter(&name) {
            ticket.add_from_root(&name, open_file(entry.path(), &Nesting::default()))?;
        }
    }
    Ok(())
}

/// Adds every file of `folder`, but for those of the machine's tree at `root`.
fn add_files(ticket: &mut Ticket, folder: &Path, root: Option<&Path>) -> Result<(), Error> {
    let walk = WalkDir::new(folder).min_depth(1).sort_by_file_name().into_iter();
    let entries: Vec<_> = walk
        .filter_entry(|entry| Some(entry.path()) != root)
        .filter(|entry| !entry.as_ref().is_ok_and(|entry| entry.file_type().is_dir()))
        .take(limits::LOOSE_FILES.max as usize + 1)
        .collect();
    if !limits::LOOSE_FILES.allows(entries.len()) {
        ticket.add_overflow();
        return Ok(());
    }
    let nesting = Nesting::default();
    for entry in entries {
        let path = match entry {
            Ok(entry) => entry.into_path(),
            Err(error) => {
                let name = name_in(folder, error.path().unwrap_or(folder));
                ticket.add_unread(&name, Error::io(error));
                continue;
            }
        };
        let name = name_in(folder, &path);
        if is_litter(&name) {
            ticket.add_litter(&name);
        } else if !leads_within(folder, &path) {
            ticket.add(&name, open_file(&path, &nesting))?;
        }
    }
    Ok(())
}

/// Whether `path` is a link to something that is read under its own name.
fn leads_within(folder: &Path, path: &Path) -> bool {
    let (true, Ok(folder), Ok(target)) =
        (path.is_symlink(), folder.canonicalize(), path.canonicalize())
    else {
        return false;
    };
    target.starts_with(folder)
}

/// Only what is plainly a file is opened: a FIFO, or a link to `/proc/kmsg`, would block for ever.
fn open_file(path: &Path, nesting: &Nesting) -> Result<Opened, Error> {
    let metadata = path.metadata().map_err(Error::io)?;
    if !metadata.is_file() {
        return Err(Error::new(ErrorKind::Io, "it is no regular file, nor a link to one"));
    }
    if metadata.len() == 0 {
        return Ok(Opened::default());
    }
    Opened::of_file(path, nesting)
}

//! A compressed file or an archive: a machine's tree, files of saved output, or both.

use std::fs::File;
use std::io::{self, BufReader, Read};

use super::ticket::{Ticket, is_litter};
use super::{Base, Nesting, Opened};
use crate::formats::sosreport;
use crate::model::limits::{self, archive::NESTING, archive::UNPACKED};
use crate::model::{Error, ErrorKind};
use crate::source::archive::{self, Compression, Visitor};
use crate::source::{Files, MANIFEST, Source};

/// Small files wait in memory, up to this many bytes, since most turn out to be a tree's own.
const HELD: usize = 8 << 20;

/// What follows the root of a machine's tree in the paths of its files.
const TREE_MARKS: [&str; 7] = [
    "sys/devices/",
    "sys/bus/",
    "sys/class/",
    "proc/driver/",
    "proc/cpuinfo",
    "sos_commands/",
    MANIFEST,
];

impl Nesting {
    fn deeper(&self) -> Result<Self, Error> {
        NESTING.check(self.depth + 1)?;
        Ok(Self { depth: self.depth + 1, unpacked: self.unpacked.clone() })
    }

    fn count(&self, bytes: u64) -> Result<(), Error> {
        self.unpacked.set(self.unpacked.get().saturating_add(bytes));
        UNPACKED.check(self.unpacked.get())
    }
}

/// Decompressed bytes. A stream that is cut off ends early, so that its start can still be read.
struct Plain<'a> {
    input: Box<dyn Read + 'a>,
    nesting: &'a Nesting,
    is_cut: bool,
}

impl Read for Plain<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.is_cut {
            return Ok(0);
        }
        match self.input.read(buffer) {
            Ok(count) => self.nesting.count(count as u64).map(|()| count).map_err(io::Error::other),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => Err(error),
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                self.is_cut = true;
                Ok(0)
            }
            Err(error) => Err(io::Error::other(archive::damaged(error))),
        }
    }
}

/// Reads what starts with `head`, which `input` yields again.
pub(super) fn of_stream(
    head: &[u8],
    input: &mut dyn Read,
    nesting: &Nesting,
) -> Result<Opened, Error> {
    let nesting = &nesting.deeper()?;
    let Some(compression) = Compression::of(head) else {
        let mut members = Members::new(nesting);
        let files = archive::unpack(head, input, &mut members)?;
        return members.finish(files);
    };
    let input = compression.reader(BufReader::with_capacity(64 << 10, input));
    let mut plain = Plain { input, nesting, is_cut: false };
    let opened = Opened::of_stream(&mut plain, None, nesting);
    if !plain.is_cut {
        return opened;
    }
    match opened {
        Ok(mut opened) if matches!(opened.base, Base::None) && !opened.saved.is_empty() => {
            opened.saved.inputs[0].mark_partial("it is cut off");
            Ok(opened)
        }
        _ => Err(archive::damaged(io::ErrorKind::UnexpectedEof.into())),
    }
}

/// A zip file on disk need not be held in memory to reach its index.
pub(super) fn of_zip_file(file: File, nesting: &Nesting) -> Result<Opened, Error> {
    let nesting = &nesting.deeper()?;
    let mut members = Members::new(nesting);
    let files = archive::unpack_zip(BufReader::new(file), &mut members)?;
    members.finish(files)
}

enum Member {
    Held(Vec<u8>),
    Read(Box<Result<Opened, Error>>),
    /// With its target's path in the archive, unless it leads outside.
    Link(Option<String>),
}

/// The members that may be saved output. Only at the end is it known which are a tree's own.
struct Members<'a> {
    nesting: &'a Nesting,
    members: Vec<(String, Member)>,
    held: usize,
    /// Where a machine's tree seems to be, with a `/` at the end. Its files need no look.
    tree: Option<String>,
    /// The folder that holds all those members for which there was no room.
    overflow: Option<String>,
}

/// `path` without `.`, `..` or empty parts; `None` if it leads above the archive.
fn normalised(path: &str) -> Option<String> {
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop()?,
            part => parts.push(part),
        }
    }
    Some(parts.join("/"))
}

fn relative(path: &str) -> &str {
    path.trim_start_matches("./").trim_start_matches('/')
}

/// Where the tree that holds `path` begins, if the path shows one.
fn tree_of(path: &str) -> Option<&str> {
    let mut starts = std::iter::once(0).chain(path.match_indices('/').map(|(slash, _)| slash + 1));
    let root = starts.find(|start| {
        let (above, rest) = path.split_at(*start);
        // A sosreport's gigabytes of logs can come before its other files.
        let is_sos_log = rest.starts_with("var/") && above.contains("sosreport-");
        is_sos_log || TREE_MARKS.iter().any(|mark| rest.starts_with(mark))
    })?;
    Some(&path[..root])
}

/// Whether `path` is in one of the directories of the tree at `root`, and is read with it.
fn is_within(root: &str, path: &str) -> bool {
    let Some(rest) = path.strip_prefix(root) else { return false };
    rest.contains('/') && rest != sosreport::LOG || rest == MANIFEST
}

impl Visitor for Members<'_> {
    fn wants(&mut self, path: &str, size: u64) -> bool {
        let path = relative(path);
        if self.tree.is_none()
            && let Some(root) = tree_of(path)
        {
            self.members.retain(|(path, _)| !is_within(root, path));
            self.tree = Some(root.into());
        }
        if self.tree.as_ref().is_some_and(|root| is_within(root, path)) {
            return false;
        }
        if path.ends_with(sosreport::LOG) {
            return !limits::FILE_SIZE.allows(size)
                && limits::LOOSE_FILES.allows(self.members.len());
        }
        if limits::LOOSE_FILES.allows(self.members.len() + 1) {
            return true;
        }
        let shared = self.overflow.get_or_insert_with(|| path.into());
        while !(shared.is_empty() || shared.ends_with('/') && path.starts_with(shared.as_str())) {
            shared.pop();
        }
        false
    }

    fn file(&mut self, path: &str, size: u64, body: &mut dyn Read) -> io::Result<()> {
        let member = if limits::FILE_SIZE.allows(size) && self.held < HELD {
            let mut bytes = Vec::new();
            body.read_to_end(&mut bytes)?;
            self.held += bytes.len();
            Member::Held(bytes)
        } else {
            let mut body = Plain { input: Box::new(body), nesting: self.nesting, is_cut: false };
            let opened = Opened::of_stream(&mut body, Some(size), self.nesting);
            if body.is_cut {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            if let Ok(opened) = &opened {
                self.held += opened.retained();
            }
            limits::RETAINED.check(self.held).map_err(io::Error::other)?;
            Member::Read(Box::new(opened))
        };
        self.members.push((relative(path).into(), member));
        Ok(())
    }

    fn link(&mut self, path: &str, target: &str, is_hard: bool) {
        let path = relative(path);
        let target = if is_hard {
            normalised(target)
        } else if target.starts_with('/') {
            None
        } else {
            normalised(&format!("{path}/../{target}"))
        };
        self.members.push((path.into(), Member::Link(target)));
    }
}

impl Opened {
    /// About how many bytes it holds.
    fn retained(&self) -> usize {
        let files = match &self.base {
            Base::Tree(source, _) => source.retained(),
            // A dump's records are not measured, and take no more than its text can.
            Base::Dump(_) => limits::TEXT_SIZE.max as usize,
            Base::None => 0,
        };
        files + self.saved.retained()
    }
}

impl<'a> Members<'a> {
    fn new(nesting: &'a Nesting) -> Self {
        Self { nesting, members: Vec::new(), held: 0, tree: None, overflow: None }
    }

    fn finish(mut self, files: Files) -> Result<Opened, Error> {
        let source = match Source::memory(files) {
            Err(error) if error.finds_no_tree() => {
                let mut ticket = Ticket::default();
                if let Some(root) = &self.tree {
                    let reason = "it holds part of a machine's tree, which cannot be read alone";
                    ticket.add_unread(root, Error::new(ErrorKind::NoMachine, reason));
                }
                self.add_to(&mut ticket, None)?;
                return ticket.finish(error);
            }
            source => source?,
        };
        let root = match source.root_path() {
            "" => String::new(),
            root => format!("{root}/"),
        };
        let long_log = self.take_read(&format!("{root}{}", sosreport::LOG));
        let is_sosreport = crate::source::Reader::new(&source, None).dir("/sos_commands").exists();
        self.members.retain(|(path, member)| {
            let is_trees_own = is_sosreport || matches!(member, Member::Link(_)) || is_litter(path);
            !(is_within(&root, path) || path.starts_with(&root) && is_trees_own)
        });
        self.overflow.take_if(|folder| folder.starts_with(&root));
        let mut ticket = Ticket::around(Opened::tree_with_log(source, long_log)?);
        self.add_to(&mut ticket, Some(&root))?;
        ticket.finish(super::unknown_format("holds no machine"))
    }

    fn take_read(&mut self, wanted: &str) -> Option<Result<Opened, Error>> {
        let position = self.members.iter().rposition(|(path, _)| path == wanted)?;
        match self.members.remove(position) {
            (_, Member::Read(opened)) => Some(*opened),
            _ => None,
        }
    }

    /// In the order of their names, as a folder's files are.
    fn add_to(mut self, ticket: &mut Ticket, root: Option<&str>) -> Result<(), Error> {
        if self.overflow.is_some() {
            ticket.add_overflow();
            return Ok(());
        }
        self.members.sort_by(|(a, _), (b, _)| a.split('/').cmp(b.split('/')));
        let paths: Vec<String> = self.members.iter().map(|(path, _)| path.clone()).collect();
        let is_member = |target: &str| {
            let mut paths = paths.iter().map(String::as_str).chain(root);
            paths.any(|path| std::path::Path::new(path).starts_with(target))
        };
        for (path, member) in self.members {
            let opened = match member {
                _ if is_litter(&path) => {
                    ticket.add_litter(&path);
                    continue;
                }
                Member::Held(bytes) => Opened::of_stream(&mut &bytes[..], None, self.nesting),
                Member::Read(opened) => *opened,
                Member::Link(Some(target)) if is_member(&target) => continue,
                Member::Link(_) => {
                    Err(Error::new(ErrorKind::Io, "it is a link to a file that was not packed"))
                }
            };
            if root.is_some_and(|root| path.starts_with(root)) {
                ticket.add_from_root(&path, opened)?;
            } else {
                ticket.add(&path, opened)?;
            }
        }
        Ok(())
    }
}

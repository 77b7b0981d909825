//! Archives, read into memory in one pass.

use std::io::{self, Read, Seek};

use tar::EntryType;

use super::allow::Access;
pub(crate) use super::decompress::Compression;
use super::nodes::Content;
use super::tar_stream::{Body, Member, TarStream, is_tar};
pub(crate) use super::zip::is_zip;
use super::{Cause, Files};
use crate::model::limits::{self, archive::WINDOW};
use crate::model::{Error, ErrorKind};

/// A file off the allow-list can be the first name of a hard link that is on it. Only a small one
/// can be a copy of an attribute, and only this many bytes of them are kept.
const SPARE_FILE: u64 = 4096;
const SPARE_TOTAL: usize = 16 << 20;

pub(crate) fn recognises(head: &[u8]) -> bool {
    Compression::of(head).is_some() || is_tar(head) || is_zip(head)
}

/// Is shown the members of an archive as they pass, since some may be no part of a machine's tree.
pub(crate) trait Visitor {
    /// Whether to be handed this file or link.
    fn wants(&mut self, path: &str, size: u64) -> bool;
    fn file(&mut self, path: &str, size: u64, body: &mut dyn Read) -> io::Result<()>;
    /// A hard link's target starts at the top of the archive, and a symbolic link's beside it.
    fn link(&mut self, path: &str, target: &str, is_hard: bool);
}

/// What a failure to unpack or decompress means.
pub(crate) fn damaged(error: io::Error) -> Error {
    match error.downcast::<Error>() {
        Ok(error) => error,
        Err(error) if error.kind() == io::ErrorKind::OutOfMemory => WINDOW.error(),
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
            Error::new(ErrorKind::Damaged, "the archive is cut off")
        }
        Err(error) => Error::new(
            ErrorKind::Damaged,
            format!("the archive is cut off or damaged: {:.120}", error.to_string()),
        ),
    }
}

/// Reads the tar or zip archive that starts with `head`, which `plain` yields again.
pub(crate) fn unpack(
    head: &[u8],
    plain: &mut dyn Read,
    visitor: &mut dyn Visitor,
) -> Result<Files, Error> {
    if is_zip(head) {
        return unpack_zip(super::zip::in_memory(plain).map_err(damaged)?, visitor);
    }
    let mut unpacker = Unpacker::new(visitor);
    let mut stream = TarStream::new(plain);
    // `cat a.tar b.tar` is an archive too. Reading on to the end also checks the last checksum.
    loop {
        stream.read_archive(|member| unpacker.add(member)).map_err(damaged)?;
        if !stream.skip_padding().map_err(damaged)? {
            return Ok(unpacker.files);
        }
        unpacker.is_later_archive = true;
    }
}

pub(crate) fn unpack_zip(zip: impl Read + Seek, visitor: &mut dyn Visitor) -> Result<Files, Error> {
    let mut unpacker = Unpacker::new(visitor);
    super::zip::unpack(zip, &mut unpacker).map_err(damaged)?;
    Ok(unpacker.files)
}

pub(super) struct Unpacker<'a> {
    pub files: Files,
    visitor: &'a mut dyn Visitor,
    entries: u64,
    spare: usize,
    is_later_archive: bool,
}

impl<'a> Unpacker<'a> {
    fn new(visitor: &'a mut dyn Visitor) -> Self {
        Self { files: Files::new(), visitor, entries: 0, spare: 0, is_later_archive: false }
    }

    fn add(&mut self, member: Member<'_>) -> io::Result<()> {
        use EntryType::*;

        self.entries += 1;
        limits::ENTRIES.check(self.entries).map_err(io::Error::other)?;
        let path = String::from_utf8_lossy(&member.path);
        match (member.kind, member.target.as_deref().map(String::from_utf8_lossy)) {
            (Directory, _) => _ = self.files.dir(&path),
            (Symlink, Some(target)) => self.add_link(&path, &target),
            (Link, Some(target)) => self.add_hard_link(&path, &target),
            // The oldest format has no type for directories.
            (Regular | Continuous | GNUSparse, _) if path.ends_with('/') => {
                _ = self.files.dir(&path)
            }
            (Regular | Continuous | GNUSparse, _) => {
                self.add_file(&path, member.size, member.body)?
            }
            (Fifo | Char | Block, _) => {
                _ = self.files.insert(&path, Content::Unavailable(Cause::NotAFile))
            }
            _ => {}
        }
        self.files.check().map_err(io::Error::other)
    }

    pub fn add_link(&mut self, path: &str, target: &str) {
        if self.visitor.wants(path, 0) {
            self.visitor.link(path, target, false);
        }
        self.files.link(path, target);
    }

    fn add_hard_link(&mut self, path: &str, target: &str) {
        if self.visitor.wants(path, 0) {
            self.visitor.link(path, target, true);
        }
        match self.files.get(target) {
            Some(Content::File(bytes)) if Access::of(path).is_some() => {
                let bytes = bytes.to_vec();
                self.files.file(path, bytes)
            }
            Some(Content::Link(target)) => {
                let target = target.to_owned();
                self.files.link(path, &target)
            }
            Some(Content::Unavailable(cause)) => {
                self.files.insert(path, Content::Unavailable(cause))
            }
            _ => self.files.insert(path, Content::Unavailable(Cause::Unreadable)),
        };
    }

    pub fn add_file(&mut self, path: &str, size: u64, body: Body<'_>) -> io::Result<()> {
        if !self.visitor.wants(path, size) {
            return self.keep_file(path, size, body);
        }
        if limits::FILE_SIZE.allows(size) {
            let bytes = body.start(size)?;
            self.visitor.file(path, size, &mut &bytes[..])?;
            return self.keep_file(path, size, Body::Buffered(&bytes));
        }
        self.files.insert(path, Content::Unavailable(Cause::TooLarge));
        match body {
            Body::Buffered(mut bytes) => self.visitor.file(path, size, &mut bytes),
            Body::Streamed(reader) => self.visitor.file(path, size, reader),
        }
    }

    fn keep_file(&mut self, path: &str, size: u64, body: Body<'_>) -> io::Result<()> {
        let Some(rule) = Access::of(path) else { return self.add_unlisted_file(path, size, body) };
        // The parts of one machine differ in their files. Merging two would hide what the second lost.
        if self.is_later_archive && self.files.get(path).is_some() {
            let message = "holds several machines: archives were joined, as by `>>` for `>`, and \
                           repeat a file; give one of them";
            return Err(io::Error::other(Error::several_machines(message)));
        }
        self.files.file_under(Some(rule), path, &body.start(rule.read_size() as u64)?);
        Ok(())
    }

    fn add_unlisted_file(&mut self, path: &str, size: u64, body: Body<'_>) -> io::Result<()> {
        if size == 0 || size <= SPARE_FILE && self.spare < SPARE_TOTAL {
            self.spare += size as usize + path.len();
            self.files.file_under(None, path, &body.start(size)?);
        } else {
            self.files.dir(super::split_last(path).0);
        }
        Ok(())
    }
}

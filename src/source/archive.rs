//! Archives, read into memory in one pass.

use std::io::{self, BufRead, Read};

use tar::EntryType;

use super::allow::Access;
use super::decompress::Compression;
use super::nodes::Content;
use super::tar_stream::{BLOCK, Body, Member, TarStream, is_tar};
use super::{Cause, Files};
use crate::model::limits::{self, archive::WINDOW};
use crate::model::{Error, ErrorKind};

/// A file off the allow-list can be the first name of a hard link that is on it. Only a small one
/// can be a copy of an attribute, and only this many bytes of them are kept.
const SPARE_FILE: u64 = 4096;
const SPARE_TOTAL: usize = 16 << 20;

pub(crate) fn recognises(head: &[u8]) -> bool {
    Compression::of(head).is_some() || is_tar(head) || super::zip::is_zip(head)
}

pub(crate) enum Contents {
    /// `loose` holds the files of an archive that has only a few, which may then be saved output.
    Files { files: Box<Files>, loose: Vec<Vec<u8>> },
    /// One compressed file that is no archive, up to a byte past the limit for text.
    Other(Vec<u8>),
}

/// Reads the archive that starts with `head`, which `input` yields again.
pub(crate) fn read(head: &[u8], input: impl BufRead) -> Result<Contents, Error> {
    let plain: Box<dyn Read> = match Compression::of(head) {
        Some(compression) => compression.reader(input),
        None => Box::new(input),
    };
    unpack(plain).map_err(|error| match error.downcast::<Error>() {
        Ok(error) => error,
        Err(error) if error.kind() == io::ErrorKind::OutOfMemory => WINDOW.error(),
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
            Error::new(ErrorKind::Damaged, "the archive is cut off")
        }
        Err(error) => Error::new(
            ErrorKind::Damaged,
            format!("the archive is cut off or damaged: {:.120}", error.to_string()),
        ),
    })
}

fn unpack(mut plain: impl Read) -> io::Result<Contents> {
    let mut head = Vec::new();
    plain.by_ref().take(BLOCK as u64).read_to_end(&mut head)?;
    let mut unpacker = Unpacker::default();
    if super::zip::is_zip(&head) {
        super::zip::unpack(head.as_slice().chain(plain), &mut unpacker)?;
        return Ok(unpacker.finish());
    }
    if !is_tar(&head) {
        plain.take(limits::TEXT_SIZE.max + 1).read_to_end(&mut head)?;
        return Ok(Contents::Other(head));
    }
    let mut stream = TarStream::new(head.as_slice().chain(plain));
    // `cat a.tar b.tar` is an archive too. Reading on to the end also checks the last checksum.
    loop {
        stream.read_archive(|member| unpacker.add(member))?;
        if !stream.skip_padding()? {
            return Ok(unpacker.finish());
        }
        unpacker.is_later_archive = true;
    }
}

#[derive(Default)]
pub(super) struct Unpacker {
    pub files: Files,
    pub entries: u64,
    loose: Vec<Vec<u8>>,
    spare: usize,
    is_later_archive: bool,
}

impl Unpacker {
    fn finish(self) -> Contents {
        let loose = if limits::LOOSE_FILES.allows(self.entries) { self.loose } else { Vec::new() };
        Contents::Files { files: Box::new(self.files), loose }
    }

    fn add(&mut self, member: Member<'_>) -> io::Result<()> {
        use EntryType::*;

        self.entries += 1;
        limits::ENTRIES.check(self.entries).map_err(io::Error::other)?;
        let path = String::from_utf8_lossy(&member.path);
        match (member.kind, member.target.as_deref().map(String::from_utf8_lossy)) {
            (Directory, _) => _ = self.files.dir(&path),
            (Symlink, Some(target)) => _ = self.files.link(&path, &target),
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

    fn add_hard_link(&mut self, path: &str, target: &str) {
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
        let Some(rule) = Access::of(path) else { return self.add_unlisted_file(path, size, body) };
        // The parts of one machine differ in their files. Merging two would hide what the second lost.
        if self.is_later_archive && self.files.get(path).is_some() {
            let message = "holds several machines: archives were joined, as by `>>` for `>`, and \
                           repeat a file; give one of them";
            return Err(io::Error::other(Error::new(ErrorKind::NoMachine, message)));
        }
        self.files.file_under(Some(rule), path, &body.start(rule.read_size() as u64)?);
        Ok(())
    }

    fn add_unlisted_file(&mut self, path: &str, size: u64, body: Body<'_>) -> io::Result<()> {
        if self.may_be_saved_output(path, size) {
            let bytes = body.start(size)?.into_owned();
            if size <= SPARE_FILE {
                self.files.file_under(None, path, &bytes);
            }
            self.loose.push(bytes);
        } else if size == 0 || size <= SPARE_FILE && self.spare < SPARE_TOTAL {
            self.spare += size as usize + path.len();
            self.files.file_under(None, path, &body.start(size)?);
        } else {
            self.files.dir(super::split_last(path).0);
        }
        Ok(())
    }

    /// Whether it is one of a few files, in one folder at most, that fit the limit for text together.
    fn may_be_saved_output(&self, path: &str, size: u64) -> bool {
        if !limits::LOOSE_FILES.allows(self.entries) {
            return false;
        }
        let is_shallow = path.trim_start_matches("./").matches('/').count() <= 1;
        let held: usize = self.loose.iter().map(Vec::len).sum();
        is_shallow && limits::TEXT_SIZE.allows(size.saturating_add(held as u64))
    }
}

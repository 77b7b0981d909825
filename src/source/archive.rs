//! Archives, read into memory in one pass.

use std::cell::Cell;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};

use tar::EntryType;

use super::allow::Access;
use super::decompress::Compression;
use super::memory::Node;
use super::{Cause, Files};
use crate::model::limits::{self, archive::HEADER, archive::SIZE, archive::WINDOW};
use crate::model::{Error, ErrorKind};

const BLOCK: usize = 512;
const BUFFER: usize = 128 << 10;

/// A file off the allow-list can be the first name of a hard link that is on it. Only a small one
/// can be a copy of an attribute, and only this many bytes of them are kept.
const SPARE_FILE: u64 = 4096;
const SPARE_TOTAL: usize = 16 << 20;

pub(crate) fn recognises(head: &[u8]) -> bool {
    Compression::of(head).is_some() || is_tar(head) || super::zip::is_zip(head)
}

/// By its checksum, since the oldest format has no magic. An empty archive is all zeros.
fn is_tar(head: &[u8]) -> bool {
    head.get(..BLOCK).is_some_and(|block| {
        let mut header = tar::Header::from_byte_slice(block).clone();
        let stated = header.cksum().ok();
        header.set_cksum();
        stated == header.cksum().ok() || block.iter().all(|byte| *byte == 0)
    })
}

pub(crate) enum Contents {
    /// `loose` holds the files of an archive that has only a few, which may then be saved output.
    Files { files: Files, loose: Vec<Vec<u8>> },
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
    let header_bytes = Cell::new(Some(0));
    let input = BufReader::with_capacity(BUFFER, head.as_slice().chain(plain));
    let mut stream = Stream { input, position: 0, start: 0, header_bytes: &header_bytes };

    // `cat a.tar b.tar` is an archive too. Reading on to the end also checks the last checksum.
    loop {
        for entry in tar::Archive::new(&mut stream).entries_with_seek()? {
            header_bytes.set(None);
            unpacker.add(entry?)?;
            header_bytes.set(Some(0));
        }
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
    buffer: Vec<u8>,
    spare: usize,
    is_later_archive: bool,
}

impl Unpacker {
    fn finish(self) -> Contents {
        let loose = if limits::LOOSE_FILES.allows(self.entries) { self.loose } else { Vec::new() };
        Contents::Files { files: self.files, loose }
    }

    fn add(&mut self, mut entry: tar::Entry<'_, impl Read>) -> io::Result<()> {
        self.entries += 1;
        limits::ENTRIES.check(self.entries).map_err(io::Error::other)?;
        let path = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        let target =
            entry.link_name_bytes().map(|name| String::from_utf8_lossy(&name).into_owned());
        match (entry.header().entry_type(), target) {
            (EntryType::Directory, _) => self.files.dir(&path),
            (EntryType::Symlink, Some(target)) => self.files.link(&path, &target),
            (EntryType::Link, Some(target)) => match self.files.node(&target).cloned() {
                Ok(Node::File(bytes)) if Access::of(&path).is_some() => {
                    self.files.file(&path, bytes)
                }
                Ok(link @ (Node::Link(_) | Node::Unavailable(_))) => self.files.insert(&path, link),
                _ => self.files.insert(&path, Node::Unavailable(Cause::Unreadable)),
            },
            (EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse, _)
                if path.ends_with('/') =>
            {
                self.files.dir(&path)
            }
            (EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse, _) => {
                self.add_file(&path, entry.size(), &mut entry)?
            }
            (EntryType::Fifo | EntryType::Char | EntryType::Block, _) => {
                self.files.insert(&path, Node::Unavailable(Cause::NotAFile))
            }
            _ => &mut self.files,
        };
        self.files.check().map_err(io::Error::other)
    }

    pub fn add_file(&mut self, path: &str, size: u64, entry: impl Read) -> io::Result<&mut Files> {
        let rule = Access::of(path);
        // The parts of one machine differ in their files. Merging two would hide what the second lost.
        if self.is_later_archive && rule.is_some() && self.files.node(path).is_ok() {
            let message = "holds several machines: archives were joined, as by `>>` for `>`, and \
                           repeat a file; give one of them";
            return Err(io::Error::other(Error::new(ErrorKind::NoMachine, message)));
        }
        let is_shallow = path.trim_start_matches("./").matches('/').count() <= 1;
        let held: usize = self.loose.iter().map(Vec::len).sum();
        if rule.is_none()
            && is_shallow
            && limits::LOOSE_FILES.allows(self.entries)
            && limits::TEXT_SIZE.allows(size.saturating_add(held as u64))
        {
            let mut bytes = Vec::new();
            entry.take(size).read_to_end(&mut bytes)?;
            if size <= SPARE_FILE {
                self.files.file(path, &bytes);
            }
            self.loose.push(bytes);
            return Ok(&mut self.files);
        }
        let is_spare = size == 0 || size <= SPARE_FILE && self.spare < SPARE_TOTAL;
        if rule.is_none() && !is_spare {
            return Ok(self.files.dir(path.rsplit_once('/').map_or("", |(parent, _)| parent)));
        }
        self.buffer.clear();
        entry
            .take(rule.unwrap_or(Access::Text).read_size() as u64)
            .read_to_end(&mut self.buffer)?;
        if rule.is_none() {
            self.spare += self.buffer.len() + path.len();
        }
        Ok(self.files.file(path, &self.buffer))
    }
}

/// The uncompressed archive, with what the `tar` crate leaves out: bounds on its size and on long
/// names, and an error where it ends without an end marker.
struct Stream<'a, R> {
    input: BufReader<R>,
    position: u64,
    /// Where the present one of several joined archives began.
    start: u64,
    /// Header bytes read since the last entry; `None` while an entry's own bytes are read.
    header_bytes: &'a Cell<Option<usize>>,
}

impl<R: Read> Stream<'_, R> {
    fn advance(&mut self, count: usize) -> io::Result<()> {
        self.position += count as u64;
        SIZE.check(self.position).map_err(io::Error::other)
    }

    /// Whether more follows the zeros that end an archive.
    fn skip_padding(&mut self) -> io::Result<bool> {
        loop {
            let buffer = self.input.fill_buf()?;
            let (length, zeros) =
                (buffer.len(), buffer.iter().take_while(|byte| **byte == 0).count());
            self.input.consume(zeros);
            self.advance(zeros)?;
            if zeros < length || length == 0 {
                self.start = self.position;
                self.header_bytes.set(Some(0));
                return Ok(length > 0);
            }
        }
    }
}

impl<R: Read> Read for Stream<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.input.read(buffer)?;
        if count == 0 && !buffer.is_empty() {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        if let Some(before) = self.header_bytes.get() {
            self.header_bytes.set(Some(before + count));
            HEADER.check(before + count).map_err(io::Error::other)?;
        }
        self.advance(count).map(|()| count)
    }
}

/// Forwards only. Without it, the `tar` crate zeroes a large buffer for each entry that it skips.
impl<R: Read> Seek for Stream<'_, R> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let SeekFrom::Current(left @ 0..) = to else {
            return Err(io::ErrorKind::InvalidData.into());
        };
        let mut left = left as u64;
        SIZE.check(self.position.saturating_add(left)).map_err(io::Error::other)?;
        while left > 0 {
            let count = self.input.fill_buf()?.len().min(left as usize);
            if count == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            self.input.consume(count);
            self.advance(count)?;
            left -= count as u64;
        }
        Ok(self.position - self.start)
    }
}

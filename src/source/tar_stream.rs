//! The members of a tar stream, within the limits.

use std::borrow::Cow;
use std::cell::Cell;
use std::io::{self, BufRead, BufReader, Read};

use tar::{EntryType, Header};

use crate::model::limits::archive::{HEADER, SIZE};

const BLOCK: usize = 512;
const BUFFER: usize = 128 << 10;

/// Where a header states its checksum. The sum counts that field as spaces.
const CHECKSUM: std::ops::Range<usize> = 148..156;

pub(super) struct Member<'a> {
    pub kind: EntryType,
    pub path: Cow<'a, [u8]>,
    pub target: Option<Cow<'a, [u8]>>,
    pub size: u64,
    pub body: Body<'a>,
}

pub(super) enum Body<'a> {
    Buffered(&'a [u8]),
    Streamed(&'a mut dyn Read),
}

impl<'a> Body<'a> {
    /// At most the first `max` bytes.
    pub fn start(self, max: u64) -> io::Result<Cow<'a, [u8]>> {
        match self {
            Self::Buffered(bytes) => Ok(bytes[..bytes.len().min(max as usize)].into()),
            Self::Streamed(reader) => {
                let mut bytes = Vec::new();
                reader.take(max).read_to_end(&mut bytes)?;
                Ok(bytes.into())
            }
        }
    }
}

/// By its checksum, since the oldest format has no magic. An empty archive is all zeros.
pub(super) fn is_tar(head: &[u8]) -> bool {
    head.first_chunk().is_some_and(|block| has_its_checksum(block) || *block == [0; BLOCK])
}

fn has_its_checksum(block: &[u8; BLOCK]) -> bool {
    // Half a block sums within 16 bits, which compiles to far fewer instructions.
    let sum = |bytes: &[u8]| u32::from(bytes.iter().map(|byte| u16::from(*byte)).sum::<u16>());
    let (first, second) = block.split_at(BLOCK / 2);
    let total = sum(first) + sum(second) - sum(&block[CHECKSUM]) + sum(&[b' '; 8]);
    Header::from_byte_slice(block).cksum().is_ok_and(|stated| stated == total)
}

/// The uncompressed archive, with what the `tar` crate leaves out: bounds on its size and on long
/// names, and an error where it ends without an end marker.
pub(super) struct TarStream<R> {
    input: BufReader<R>,
    position: u64,
}

impl<R: Read> TarStream<R> {
    pub fn new(input: R) -> Self {
        Self { input: BufReader::with_capacity(BUFFER, input), position: 0 }
    }

    /// Hands each member to `add`, up to the end marker.
    pub fn read_archive(
        &mut self,
        mut add: impl FnMut(Member<'_>) -> io::Result<()>,
    ) -> io::Result<()> {
        loop {
            // A capture is thousands of members of a few bytes, and the `tar` crate's iterator
            // copies each header several times. That took longer than decompression does.
            if let Some(member) = plain_member(self.input.fill_buf()?) {
                let length = BLOCK as u64 + padded(member.size);
                add(member)?;
                self.skip(length)?;
            } else if !self.read_any_member(&mut add)? {
                return Ok(());
            }
        }
    }

    /// Reads one member with its extension headers. Returns false at the end marker.
    fn read_any_member(
        &mut self,
        add: &mut impl FnMut(Member<'_>) -> io::Result<()>,
    ) -> io::Result<bool> {
        let (count, is_in_header) = (Cell::new(0), Cell::new(true));
        let mut archive = tar::Archive::new(Counted {
            input: &mut self.input,
            count: &count,
            is_in_header: &is_in_header,
        });
        let Some(mut entry) = archive.entries()?.next().transpose()? else {
            self.advance(count.get())?;
            return Ok(false);
        };
        is_in_header.set(false);
        let (kind, size) = (entry.header().entry_type(), entry.size());
        let stored_size = if kind.is_gnu_sparse() { entry.header().entry_size()? } else { size };
        let length = count.get().saturating_add(padded(stored_size));
        SIZE.check(self.position.saturating_add(length)).map_err(io::Error::other)?;
        let path = entry.path_bytes().into_owned().into();
        let target = entry.link_name_bytes().map(|name| name.into_owned().into());
        add(Member { kind, path, target, size, body: Body::Streamed(&mut entry) })?;
        self.advance(count.get())?;
        self.skip(length.saturating_sub(count.get()))?;
        Ok(true)
    }

    /// Whether more follows the zeros that end an archive.
    pub fn skip_padding(&mut self) -> io::Result<bool> {
        loop {
            let buffer = self.input.fill_buf()?;
            let length = buffer.len();
            let zeros = buffer.iter().take_while(|byte| **byte == 0).count();
            self.skip(zeros as u64)?;
            if zeros < length || length == 0 {
                return Ok(length > 0);
            }
        }
    }

    fn skip(&mut self, mut length: u64) -> io::Result<()> {
        self.advance(length)?;
        while length > 0 {
            let count = self.input.fill_buf()?.len().min(length as usize);
            if count == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            self.input.consume(count);
            length -= count as u64;
        }
        Ok(())
    }

    fn advance(&mut self, length: u64) -> io::Result<()> {
        self.position += length;
        SIZE.check(self.position).map_err(io::Error::other)
    }
}

fn padded(size: u64) -> u64 {
    size.checked_next_multiple_of(BLOCK as u64).unwrap_or(u64::MAX)
}

/// The member at the start of `buffer`, if all of it is there and its one header tells all.
fn plain_member(buffer: &[u8]) -> Option<Member<'_>> {
    let (block, rest) = buffer.split_first_chunk()?;
    let header = Header::from_byte_slice(block);
    let kind = header.entry_type();
    if !matches!(kind, EntryType::Regular | EntryType::Directory | EntryType::Symlink)
        || !has_its_checksum(block)
    {
        return None;
    }
    let size = header.entry_size().ok()?;
    let body = Body::Buffered(rest.get(..usize::try_from(size).ok()?)?);
    Some(Member { kind, path: header.path_bytes(), target: header.link_name_bytes(), size, body })
}

/// What the `tar` crate reads through.
struct Counted<'a, R> {
    input: R,
    count: &'a Cell<u64>,
    is_in_header: &'a Cell<bool>,
}

impl<R: Read> Read for Counted<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.input.read(buffer)?;
        if count == 0 && !buffer.is_empty() {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        self.count.set(self.count.get() + count as u64);
        if self.is_in_header.get() {
            HEADER.check(self.count.get()).map_err(io::Error::other)?;
        }
        Ok(count)
    }
}

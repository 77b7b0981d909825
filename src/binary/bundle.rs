//! Clang's offload bundles, plain and compressed.

use std::collections::BTreeSet;
use std::io::Read;

use super::span::{Source, Span, number};
use super::{Binary, damaged};
use crate::model::{Error, Text, limits};

pub(super) const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
/// A table of as many targets as are allowed fits in this.
const TABLE_SIZE: u64 = 32 << 10;

/// The target in an id such as `hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-`. The host's has none.
pub(super) fn target(id: &str) -> Option<String> {
    Some(Text::name(crate::target::after_triple(id)?).to_string()).filter(|name| !name.is_empty())
}

struct Table {
    targets: BTreeSet<String>,
    /// Where the plain bundle ends.
    end: u64,
}

fn table(bytes: &[u8]) -> Result<Table, Error> {
    if !bytes.starts_with(MAGIC) {
        return Err(damaged("an offload bundle has no header"));
    }
    let count = number(bytes, 24, 8)?;
    limits::binary::TARGETS.check(count)?;
    let (mut table, mut at) = (Table { targets: BTreeSet::new(), end: 32 }, 32);
    for _ in 0..count {
        let length = number(bytes, at + 16, 8)?.min(TABLE_SIZE) as usize;
        let id = bytes
            .get(at + 24..at + 24 + length)
            .ok_or_else(|| damaged("a bundle's table ends early"))?;
        table.targets.extend(target(&String::from_utf8_lossy(id)));
        let end = number(bytes, at, 8)?.saturating_add(number(bytes, at + 8, 8)?);
        at += 24 + length;
        table.end = table.end.max(end).max(at as u64);
    }
    Ok(table)
}

pub(super) fn add_all(
    binary: &mut Binary,
    source: &mut dyn Source,
    mut rest: Span,
) -> Result<(), Error> {
    while let Some(span) = rest.unpadded(source)? {
        let head = span.head(source, TABLE_SIZE)?;
        let table = if head.starts_with(b"CCOB") {
            compressed(source, span, &head)?
        } else {
            table(&head)?
        };
        binary.add_targets(table.targets)?;
        rest = span.after(table.end)?;
    }
    Ok(())
}

fn compressed(source: &mut dyn Source, span: Span, head: &[u8]) -> Result<Table, Error> {
    let (header_size, total) = match number(head, 4, 2)? {
        1 => (20, None),
        2 => (24, Some(number(head, 8, 4)?)),
        3 => (32, Some(number(head, 8, 8)?)),
        version => {
            return Err(Error::new(
                crate::ErrorKind::NewerFormat,
                format!("it has a compressed bundle of version {version}; upgrade gputopo"),
            ));
        }
    };
    let payload = span.after(header_size)?;
    let mut start = Vec::new();
    let size = if number(head, 6, 2)? == 0 {
        source.seek(std::io::SeekFrom::Start(payload.start)).map_err(Error::io)?;
        let mut stream = flate2::read::ZlibDecoder::new(source.take(payload.size));
        stream.by_ref().take(TABLE_SIZE).read_to_end(&mut start).map_err(damaged)?;
        if total.is_none() {
            std::io::copy(
                &mut stream.by_ref().take(limits::binary::MEMBER_SIZE.max),
                &mut std::io::sink(),
            )
            .map_err(damaged)?;
        }
        stream.total_in()
    } else {
        let (frame, size) = first_blocks(source, payload)?;
        ruzstd::decoding::StreamingDecoder::new(&frame[..])
            .map_err(damaged)?
            .take(TABLE_SIZE)
            .read_to_end(&mut start)
            .map_err(damaged)?;
        size
    };
    Ok(Table { end: total.unwrap_or(header_size + size).max(header_size), ..table(&start)? })
}

/// The start of a zstd frame as a frame of its own, and the size of the whole.
///
/// The real frame's window is its whole content, so a decoder would yield nothing before its end.
fn first_blocks(source: &mut dyn Source, payload: Span) -> Result<(Vec<u8>, u64), Error> {
    /// No checksum, and a window of 1 MiB.
    const HEADER: [u8; 6] = [0x28, 0xb5, 0x2f, 0xfd, 0x00, 0x50];
    const KEPT_BLOCKS: usize = 2;
    let head = payload.head(source, 5)?;
    if !head.starts_with(&HEADER[..4]) {
        return Err(damaged("a compressed bundle is not zstd"));
    }
    let flags = number(&head, 4, 1)?;
    let is_one_segment = flags >> 5 & 1;
    let mut at = 5
        + (1 - is_one_segment)
        + [0, 1, 2, 4][flags as usize & 3]
        + [is_one_segment, 2, 4, 8][flags as usize >> 6];
    let mut frame = HEADER.to_vec();
    for count in 1.. {
        limits::ENTRIES.check(count)?;
        let header = number(&payload.after(at)?.head(source, 3)?, 0, 3)?;
        let is_one_byte_repeated = header >> 1 & 3 == 1;
        let block = payload.part(at, 3 + if is_one_byte_repeated { 1 } else { header >> 3 })?;
        if count <= KEPT_BLOCKS {
            let mut bytes = block.head(source, block.size)?;
            bytes[0] |= u8::from(count == KEPT_BLOCKS);
            frame.extend(bytes);
        }
        at += block.size;
        if header & 1 == 1 {
            break;
        }
    }
    Ok((frame, at + 4 * (flags >> 2 & 1)))
}

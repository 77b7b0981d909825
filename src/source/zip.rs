//! Zip files. Their index is at the end, so one that comes as a stream is read whole first.

use std::io::{self, Cursor, Read, Seek};

use super::archive::Unpacker;
use super::tar_stream::Body;
use crate::model::limits::{self, archive::PIPED_ZIP, archive::SIZE};

pub(crate) fn is_zip(head: &[u8]) -> bool {
    matches!(head, [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..])
}

pub(super) fn in_memory(input: &mut dyn Read) -> io::Result<Cursor<Vec<u8>>> {
    let mut bytes = Vec::new();
    input.take(PIPED_ZIP.max + 1).read_to_end(&mut bytes)?;
    PIPED_ZIP.check(bytes.len()).map_err(io::Error::other)?;
    Ok(Cursor::new(bytes))
}

pub(super) fn unpack(input: impl Read + Seek, unpacker: &mut Unpacker<'_>) -> io::Result<()> {
    let mut zip = zip::ZipArchive::new(input)?;
    limits::ENTRIES.check(zip.len()).map_err(io::Error::other)?;
    let mut total = 0u64;
    for position in 0..zip.len() {
        let mut entry = zip.by_index(position)?;
        // Windows' own tools write backslashes.
        let (path, size) = (entry.name().replace('\\', "/"), entry.size());
        total = total.saturating_add(size);
        SIZE.check(total).map_err(io::Error::other)?;
        if entry.is_dir() {
            unpacker.files.dir(&path);
        } else if entry.is_symlink() {
            let target = io::read_to_string(entry.take(limits::PATH_LENGTH.max + 1))?;
            unpacker.add_link(&path, &target);
        } else {
            unpacker.add_file(&path, size, Body::Streamed(&mut entry.by_ref().take(size)))?;
        }
        unpacker.files.check().map_err(io::Error::other)?;
    }
    Ok(())
}

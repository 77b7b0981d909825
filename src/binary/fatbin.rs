//! CUDA's fatbins. Their headers name the targets, but only a cubin names its toolkit.

use std::collections::BTreeSet;
use std::io::{Cursor, Read};

use super::span::{Source, Span, number};
use super::{Binary, damaged, elf};
use crate::catalog::PtxVersion;
use crate::model::{CudaVersion, Error, limits};
use crate::target::Image;

const MAGIC: u64 = 0xba55_ed50;

const PTX: u64 = 1;
const CUBIN: u64 = 2;

const LZ4: u64 = 0x2000;
const ZSTD: u64 = 0x8000;
const ONE_ARCHITECTURE: u64 = 0x10_0000;
const ONE_FAMILY: u64 = 0x20_0000;

/// No more of a file's cubins than this is unpacked to learn its toolkit.
const UNPACKED_CUBINS: u64 = 256 << 20;

#[derive(Default)]
struct Fatbin {
    images: BTreeSet<Image>,
    smallest_cubin: Option<Cubin>,
}

#[derive(Clone, Copy)]
struct Cubin {
    stored: Span,
    flags: u64,
    unpacked_size: u64,
}

pub(super) fn add_all(
    binary: &mut Binary,
    source: &mut dyn Source,
    mut rest: Span,
) -> Result<(), Error> {
    while let Some(span) = rest.unpadded(source)? {
        let header = span.head(source, 16)?;
        let header_size = number(&header, 6, 2)?;
        if number(&header, 0, 4)? != MAGIC || header_size < 16 {
            return Err(damaged("a fatbin has no header"));
        }
        let entries = span.part(header_size, number(&header, 8, 8)?)?;
        let fatbin = read(source, entries)?;
        // Fatbins with the same targets come from one build, so the first speaks for them all.
        if !binary.containers.contains_key(&fatbin.images)
            && let Some(cubin) = fatbin.smallest_cubin
            && cubin.unpacked_size <= UNPACKED_CUBINS - binary.unpacked_cubins
        {
            binary.unpacked_cubins += cubin.unpacked_size;
            binary.toolkit = binary.toolkit.max(cubin.toolkit(source));
        }
        binary.add(fatbin.images)?;
        rest = span.after(header_size + entries.size)?;
    }
    Ok(())
}

fn read(source: &mut dyn Source, mut entries: Span) -> Result<Fatbin, Error> {
    let mut fatbin = Fatbin::default();
    while entries.size > 0 {
        let header = entries.head(source, 64)?;
        let header_size = number(&header, 4, 4)?;
        if header_size < 48 {
            return Err(damaged("a fatbin's entry has no header"));
        }
        let payload = entries.part(header_size, number(&header, 8, 8)?)?;
        fatbin.images.extend(image(&header)?);
        limits::binary::TARGETS.check(fatbin.images.len())?;
        if let Some(cubin) = Cubin::of(&header, payload)
            && fatbin.smallest_cubin.is_none_or(|other| cubin.unpacked_size < other.unpacked_size)
        {
            fatbin.smallest_cubin = Some(cubin);
        }
        entries = entries.after(header_size + payload.size)?;
    }
    Ok(fatbin)
}

/// `None` for an entry that no driver loads, such as code for link-time optimisation.
fn image(header: &[u8]) -> Result<Option<Image>, Error> {
    let (architecture, flags) = (number(header, 28, 4)?, number(header, 40, 8)?);
    let suffix = if flags & ONE_ARCHITECTURE != 0 {
        "a"
    } else if flags & ONE_FAMILY != 0 {
        "f"
    } else {
        ""
    };
    let version =
        PtxVersion { major: number(header, 26, 2)? as u16, minor: number(header, 24, 2)? as u16 };
    let (kind, ptx_version) = match number(header, 0, 2)? {
        PTX => ("compute", Some(version)),
        CUBIN => ("sm", None),
        _ => return Ok(None),
    };
    let target = format!("{kind}_{architecture}{suffix}");
    Ok(Some(Image { target, ptx_version, is_zstd: flags & ZSTD != 0 }))
}

impl Cubin {
    fn of(header: &[u8], payload: Span) -> Option<Self> {
        let field = |offset, width| number(header, offset, width).ok();
        if field(0, 2)? != CUBIN {
            return None;
        }
        let flags = field(40, 8)?;
        if flags & (LZ4 | ZSTD) == 0 {
            return Some(Self { stored: payload, flags, unpacked_size: payload.size });
        }
        let stored = payload.part(0, field(16, 4)?).ok()?;
        Some(Self { stored, flags, unpacked_size: field(56, 8)? })
    }

    /// `None` where it cannot be read. The layout is not published, so that is no sign of damage.
    fn toolkit(self, source: &mut dyn Source) -> Option<CudaVersion> {
        if self.flags & (LZ4 | ZSTD) == 0 {
            return elf::cubin_toolkit(source, self.stored);
        }
        let stored = self.stored.head(source, UNPACKED_CUBINS).ok()?;
        let mut bytes = vec![0; self.unpacked_size as usize];
        if self.flags & LZ4 != 0 {
            lz4_flex::block::decompress_into(&stored, &mut bytes).ok()?;
        } else {
            let mut stream = ruzstd::decoding::StreamingDecoder::new(&stored[..]).ok()?;
            stream.read_exact(&mut bytes).ok()?;
        }
        elf::cubin_toolkit(&mut Cursor::new(bytes), Span { start: 0, size: self.unpacked_size })
    }
}

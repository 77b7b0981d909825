//! The sections of an ELF file that hold GPU code, and ELF files that are GPU code themselves.

use std::collections::BTreeSet;

use object::read::archive::ArchiveFile;
use object::read::elf::{FileHeader, SectionHeader};
use object::{Endianness, ReadCache, elf};

use super::span::{Source, Span, number};
use super::{Binary, bundle, damaged, fatbin, offload};
use crate::model::{CudaVersion, Error, limits};

const RELOCATABLE: u64 = 1;
const CUDA: u64 = 190;
const AMDGPU: u64 = 224;

/// LLVM's numbers for AMD's processors, in the low byte of `e_flags`.
#[rustfmt::skip]
const PROCESSORS: &[(u64, &str)] = &[
    (0x20, "600"), (0x21, "601"), (0x3a, "602"), (0x22, "700"), (0x23, "701"), (0x24, "702"),
    (0x25, "703"), (0x26, "704"), (0x3b, "705"), (0x28, "801"), (0x29, "802"), (0x2a, "803"),
    (0x3c, "805"), (0x2b, "810"), (0x2c, "900"), (0x2d, "902"), (0x2e, "904"), (0x2f, "906"),
    (0x30, "908"), (0x31, "909"), (0x3f, "90a"), (0x32, "90c"), (0x40, "940"), (0x4b, "941"),
    (0x4c, "942"), (0x4f, "950"), (0x33, "1010"), (0x34, "1011"), (0x35, "1012"), (0x42, "1013"),
    (0x36, "1030"), (0x37, "1031"), (0x38, "1032"), (0x39, "1033"), (0x3e, "1034"), (0x3d, "1035"),
    (0x45, "1036"), (0x41, "1100"), (0x46, "1101"), (0x47, "1102"), (0x44, "1103"), (0x43, "1150"),
    (0x4a, "1151"), (0x55, "1152"), (0x58, "1153"), (0x57, "1154"), (0x5d, "1170"), (0x5e, "1171"),
    (0x5c, "1172"), (0x48, "1200"), (0x4e, "1201"), (0x49, "1250"), (0x5a, "1251"), (0x50, "1310"),
    (0x51, "9-generic"), (0x5f, "9-4-generic"), (0x52, "10-1-generic"), (0x53, "10-3-generic"),
    (0x54, "11-generic"), (0x62, "11-7-generic"), (0x59, "12-generic"), (0x5b, "12-5-generic"),
    (0x63, "13-generic"),
];

struct Section {
    name: String,
    /// `None` where it takes no room in the file.
    span: Option<Span>,
    /// Whether it is mapped when the program runs.
    is_loaded: bool,
}

fn sections<H: FileHeader<Endian = Endianness>>(
    source: &mut dyn Source,
    file: Span,
) -> Result<Vec<Section>, Error> {
    let cache = ReadCache::new(source);
    let data = cache.range(file.start, file.size);
    let header = H::parse(data).map_err(damaged)?;
    let endian = header.endian().map_err(damaged)?;
    limits::ENTRIES.check(header.shnum(endian, data).map_err(damaged)?)?;
    let table = header.sections(endian, data).map_err(damaged)?;
    let mut sections = Vec::new();
    for section in table.iter() {
        // Only the names of interest need to be readable, and those are short.
        let Ok(name) = table.section_name(endian, section) else { continue };
        let span =
            section.file_range(endian).map(|(start, size)| file.part(start, size)).transpose()?;
        let is_loaded = section.sh_flags(endian).contains(elf::SHF_ALLOC);
        sections.push(Section { name: String::from_utf8_lossy(name).into(), span, is_loaded });
    }
    Ok(sections)
}

pub(super) fn archive_members(source: &mut dyn Source, archive: Span) -> Result<Vec<Span>, Error> {
    let cache = ReadCache::new(source);
    let mut spans = Vec::new();
    for member in
        ArchiveFile::parse(cache.range(archive.start, archive.size)).map_err(damaged)?.members()
    {
        let (start, size) = member.map_err(damaged)?.file_range();
        spans.push(archive.part(start, size)?);
        limits::ENTRIES.check(spans.len())?;
    }
    Ok(spans)
}

pub(super) fn add(binary: &mut Binary, source: &mut dyn Source, file: Span) -> Result<(), Error> {
    let header = file.head(source, 64)?;
    let sections = match number(&header, 4, 1)? {
        1 => sections::<elf::FileHeader32<Endianness>>(source, file)?,
        _ => sections::<elf::FileHeader64<Endianness>>(source, file)?,
    };
    let mut start_of = |name: &str| {
        let span =
            sections.iter().find(|section| section.name == name).and_then(|section| section.span);
        span.map_or(Ok(Vec::new()), |span| span.head(source, limits::FILE_SIZE.max))
    };
    match number(&header, 18, 2)? {
        AMDGPU => {
            // A MessagePack key, and then its value in one byte.
            const KEY: &[u8] = b"\xaf.wavefront_size";
            binary.wavefront_size = start_of(".note")?
                .windows(KEY.len() + 1)
                .find(|bytes| bytes.starts_with(KEY))
                .map(|bytes| bytes[KEY.len()].into());
            return binary.add_targets([amdgpu_target(&header)?]);
        }
        CUDA => {
            let target = cubin_target(&header, &start_of(".nv.compat")?)?;
            binary.toolkit = binary.toolkit.max(cubin_toolkit(source, file));
            return binary.add_targets([target]);
        }
        _ => {}
    }

    let is_relocatable = number(&header, 16, 2)? == RELOCATABLE;
    let mut unbundled = BTreeSet::new();
    for Section { name, span, is_loaded } in sections {
        match (name.as_str(), span) {
            (".rocm_kpack_ref", _) | (".hip_fatbin", None) => binary.has_code_elsewhere = true,
            (".hip_fatbin", Some(span)) => bundle::add_all(binary, source, span)?,
            (".nv_fatbin", Some(span)) => fatbin::add_all(binary, source, span)?,
            // In a linked file this is a left-over, which no runtime loads.
            ("__nv_relfatbin", Some(span)) if is_relocatable => {
                fatbin::add_all(binary, source, span)?
            }
            // A linked OpenMP program loads its images from here.
            (".llvm.offloading", Some(span)) if is_relocatable || is_loaded => {
                offload::add_all(binary, source, span)?
            }
            _ if name.as_bytes().starts_with(bundle::MAGIC) && is_relocatable => {
                unbundled.extend(bundle::target(&name))
            }
            _ => {}
        }
    }
    binary.add_targets(unbundled)
}

fn amdgpu_target(header: &[u8]) -> Result<String, Error> {
    let flags = number(header, 48, 4)?;
    let processor = PROCESSORS.iter().find(|(number, _)| *number == flags & 0xff);
    let Some((_, processor)) = processor else {
        return Ok(format!("amdgcn-unknown-{:#x}", flags & 0xff));
    };
    let mut name = format!("gfx{processor}");
    // Before version 4 a feature has one bit, and its absence says nothing.
    let is_old = number(header, 8, 1)? < 2;
    for (feature, old_bit, shift) in [("sramecc", 9, 10), ("xnack", 8, 8)] {
        match if is_old { (flags >> old_bit & 1) * 3 } else { flags >> shift & 3 } {
            2 => name += &format!(":{feature}-"),
            3 => name += &format!(":{feature}+"),
            _ => {}
        }
    }
    Ok(name)
}

/// The toolkit that wrote `file`, if that is a cubin and says so.
pub(super) fn cubin_toolkit(source: &mut dyn Source, file: Span) -> Option<CudaVersion> {
    let header = file.head(source, 64).ok()?;
    if !header.starts_with(b"\x7fELF") || number(&header, 18, 2).ok()? != CUDA {
        return None;
    }
    // Up to ABI 7, `e_version` is 124 for CUDA 12.4.
    if number(&header, 8, 1).ok()? <= 7 {
        let version = number(&header, 20, 4).ok().filter(|version| (10..1000).contains(version))?;
        return Some(CudaVersion { major: (version / 10) as u16, minor: (version % 10) as u16 });
    }
    let sections = sections::<elf::FileHeader64<Endianness>>(source, file).ok()?;
    let note = sections.iter().find(|section| section.name == ".note.nv.tkinfo")?;
    let bytes = note.span?.head(source, limits::FILE_SIZE.max).ok()?;
    // Each tool that worked on it leaves "Cuda compilation tools, release 13.2, V13.2.51".
    let text = String::from_utf8_lossy(&bytes);
    let releases = text.split(", release ").skip(1);
    releases.filter_map(|rest| rest.split_once(',')?.0.parse().ok()).max()
}

fn cubin_target(header: &[u8], compatibility: &[u8]) -> Result<String, Error> {
    let flags = number(header, 48, 4)?;
    let (architecture, is_exact) = match number(header, 8, 1)? {
        ..=7 => (flags & 0xff, flags & 0x800 != 0),
        _ => {
            (flags >> 8 & 0xff, compatibility.chunks(4).any(|attribute| attribute == [2, 9, 1, 0]))
        }
    };
    Ok(format!("sm_{architecture}{}", if is_exact { "a" } else { "" }))
}

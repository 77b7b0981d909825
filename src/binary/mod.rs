//! The GPU targets inside an executable, a library, an archive, a code object or a Python wheel.
//!
//! ```
//! use gputopo::{Machine, View, binary, target};
//!
//! let files = binary::open("testdata/binaries/gfx90a-gfx1030.hipfb")?;
//! assert_eq!(files[0].targets(), ["gfx1030", "gfx90a"]);
//!
//! let targets = target::targets(&Machine::example("mi210")?.topology()?, &View::default())?;
//! assert_eq!(files[0].judge(&targets).and_then(|verdict| verdict.runs), Some(true));
//! # Ok::<(), gputopo::Error>(())
//! ```

mod bundle;
mod elf;
mod fatbin;
mod span;

use std::collections::BTreeSet;
use std::io::{BufReader, Cursor, Read, Seek, SeekFrom};
use std::path::Path;

use crate::model::limits::{self, binary::MEMBER_SIZE};
use crate::model::{Error, ErrorKind, Text, Vendor};
use crate::target::{Build, Targets, Verdict};
use span::{Source, Span};

/// The GPU code in one file.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Binary {
    member: Option<Text>,
    /// The targets of each offload bundle or fatbin. Those that are alike are kept once.
    containers: BTreeSet<BTreeSet<String>>,
    wavefront_size: Option<u32>,
    has_code_elsewhere: bool,
}

impl Binary {
    /// Its path inside a wheel.
    pub fn member(&self) -> Option<&str> {
        self.member.as_deref()
    }

    /// Every target in any of its containers, sorted, and spelt as a [`Build`] parses them.
    pub fn targets(&self) -> Vec<&str> {
        self.containers
            .iter()
            .flatten()
            .map(String::as_str)
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect()
    }

    /// The wavefront size of a bare AMDGPU code object's kernels.
    pub fn wavefront_size(&self) -> Option<u32> {
        self.wavefront_size
    }

    /// Whether it keeps its code in other files, as recent ROCm builds do in `.kpack` files.
    pub fn has_code_elsewhere(&self) -> bool {
        self.has_code_elsewhere
    }

    /// Whether any of its code is for `vendor`'s GPUs.
    pub fn is_for(&self, vendor: Vendor) -> bool {
        self.targets().iter().any(|name| vendor == vendor_of(name))
    }

    /// Whether every one of its containers has code for every GPU. `None` where it has no code, keeps
    /// some elsewhere, or has a container whose targets this release does not know.
    pub fn judge(&self, targets: &Targets) -> Option<Verdict> {
        let is_ours =
            |name: &String| targets.gpus.iter().any(|gpu| gpu.arch.vendor() == vendor_of(name));
        // A program with code for two vendors loads only the kind that it needs.
        let has_ours = self.containers.iter().flatten().any(is_ours);
        let mut verdicts = Vec::new();
        for names in self.containers.iter().filter(|names| !has_ours || names.iter().any(is_ours)) {
            let known = names.iter().filter(|name| name.parse::<Build>().is_ok());
            let mut build: Build = crate::model::join(known, ",").parse().ok()?;
            build.is_read = true;
            verdicts.push(targets.judge(&build));
        }
        verdicts.into_iter().reduce(Verdict::and).filter(|_| !self.has_code_elsewhere)
    }

    fn add(&mut self, container: BTreeSet<String>) -> Result<(), Error> {
        if !container.is_empty() {
            self.containers.insert(container);
        }
        limits::binary::CONTAINERS.check(self.containers.len())
    }

    /// False where `span` starts as no known format does.
    fn add_file(
        &mut self,
        source: &mut dyn Source,
        span: Span,
        in_archive: bool,
    ) -> Result<bool, Error> {
        let head = span.head(source, 24)?;
        match head[..] {
            [0x7f, b'E', b'L', b'F', ..] => elf::add(self, source, span)?,
            [0x50, 0xed, 0x55, 0xba, ..] => fatbin::add_all(self, source, span)?,
            [0x10, 0xff, 0x10, 0xad, ..] => bundle::add_offload_records(self, source, span)?,
            _ if head.starts_with(b"CCOB") || head == bundle::MAGIC => {
                bundle::add_all(self, source, span)?
            }
            _ if head.starts_with(b"!<arch>\n") && !in_archive => {
                for member in elf::archive_members(source)? {
                    self.add_file(source, span.part(member.start, member.size)?, true)?;
                }
            }
            _ => return Ok(false),
        }
        Ok(true)
    }
}

fn vendor_of(target: &str) -> Vendor {
    if target.starts_with("sm_") || target.starts_with("compute_") {
        Vendor::Nvidia
    } else {
        Vendor::Amd
    }
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Damaged, format!("it is cut off or damaged: {cause}"))
}

/// As [`read`], from a file.
///
/// # Errors
/// As for [`read`].
pub fn open(path: impl AsRef<Path>) -> Result<Vec<Binary>, Error> {
    let file = std::fs::File::open(&path).map_err(Error::io);
    file.and_then(read).map_err(|error| error.in_file(path.as_ref()))
}

/// One entry for a file, or one for each member of a wheel that has GPU code. Only headers are
/// read, except that a wheel's libraries are unpacked into memory one at a time.
///
/// # Errors
/// [`UnknownFormat`](ErrorKind::UnknownFormat), [`Damaged`](ErrorKind::Damaged),
/// [`Limit`](ErrorKind::Limit) or [`Io`](ErrorKind::Io).
pub fn read(mut input: impl Read + Seek) -> Result<Vec<Binary>, Error> {
    let span = Span { start: 0, size: input.seek(SeekFrom::End(0)).map_err(Error::io)? };
    if span.head(&mut input, 4)? == b"PK\x03\x04" {
        return wheel(BufReader::new(input));
    }
    let mut binary = Binary::default();
    if !binary.add_file(&mut input, span, false)? {
        return Err(Error::new(
            ErrorKind::UnknownFormat,
            "it is no ELF file, static archive, offload bundle, fatbin or wheel",
        ));
    }
    Ok(vec![binary])
}

fn wheel(input: impl Read + Seek) -> Result<Vec<Binary>, Error> {
    let mut zip = zip::ZipArchive::new(input).map_err(damaged)?;
    limits::ENTRIES.check(zip.len())?;
    let (mut binaries, mut unpacked) = (Vec::new(), 0u64);
    for position in 0..zip.len() {
        let mut entry = zip.by_index(position).map_err(damaged)?;
        let (name, size) = (Text::new(entry.name()), entry.size());
        let mut bytes = Vec::new();
        entry.by_ref().take(4).read_to_end(&mut bytes).map_err(damaged)?;
        // A bare code object is one of many alternatives that a library chooses among.
        if bytes != b"\x7fELF"
            || [".co", ".hsaco", ".cubin"].iter().any(|ending| name.ends_with(ending))
        {
            continue;
        }
        unpacked = unpacked.saturating_add(size);
        MEMBER_SIZE
            .check(size)
            .and(limits::binary::WHEEL_SIZE.check(unpacked))
            .map_err(|error| error.context(&name))?;
        entry.take(size).read_to_end(&mut bytes).map_err(damaged)?;
        let mut binary = Binary { member: Some(name.clone()), ..Binary::default() };
        let span = Span { start: 0, size: bytes.len() as u64 };
        binary
            .add_file(&mut Cursor::new(bytes), span, true)
            .map_err(|error| error.context(&name))?;
        if !binary.containers.is_empty() || binary.has_code_elsewhere {
            binaries.push(binary);
        }
    }
    if binaries.is_empty() {
        binaries.push(Binary::default());
    }
    Ok(binaries)
}

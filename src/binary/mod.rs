//! The GPU targets inside an executable, a library, an archive, a code object, a Python wheel or
//! a folder.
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
mod folder;
mod judgement;
mod offload;
mod package;
mod pytorch;
mod span;
mod wheel;

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use crate::model::{Error, ErrorKind, Text, Vendor, limits};
use crate::target::{self, Build, Containers, CudaVersion, Image, Targets, Verdict};
pub use judgement::{FileVerdict, Judgement, Standing, judge};
use span::{Source, Span};

/// The GPU code in one file.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Binary {
    member: Option<Text>,
    /// The name of a file that was opened alone.
    own_name: Option<Text>,
    /// Whether it is a package's loose fatbin or bundle, which a library loads by name.
    is_data_file: bool,
    /// What each offload bundle or fatbin holds, and how many hold the same.
    containers: BTreeMap<BTreeSet<Image>, usize>,
    /// The newest toolkit that a cubin names.
    toolkit: Option<CudaVersion>,
    /// The bytes that were unpacked to learn it.
    unpacked_cubins: u64,
    wavefront_size: Option<u32>,
    has_code_elsewhere: bool,
    /// Whether it stands for a PyTorch that has no library for any GPU.
    is_cpu_only: bool,
    unread: Option<Text>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Format {
    Elf,
    Archive,
    Fatbin,
    Bundle,
    OffloadRecords,
}

impl Format {
    const MAGIC_SIZE: u64 = bundle::MAGIC.len() as u64;

    fn of(head: &[u8]) -> Option<Self> {
        match head {
            [0x7f, b'E', b'L', b'F', ..] => Some(Self::Elf),
            [0x50, 0xed, 0x55, 0xba, ..] => Some(Self::Fatbin),
            [0x10, 0xff, 0x10, 0xad, ..] => Some(Self::OffloadRecords),
            _ if head.starts_with(b"CCOB") || head.starts_with(bundle::MAGIC) => Some(Self::Bundle),
            _ if head.starts_with(b"!<arch>\n") => Some(Self::Archive),
            _ => None,
        }
    }
}

impl Binary {
    /// Its path inside a wheel or a folder.
    pub fn member(&self) -> Option<&str> {
        self.member.as_deref()
    }

    /// Every target in any of its containers, sorted, and spelt as a [`Build`] parses them.
    pub fn targets(&self) -> Vec<&str> {
        let names: BTreeSet<_> = self.images().map(|image| image.target.as_str()).collect();
        names.into_iter().collect()
    }

    /// The CUDA toolkit that compiled it. Where no cubin says, the first that knew its PTX.
    pub fn cuda(&self) -> Option<CudaVersion> {
        let newest_ptx = self.images().filter_map(|image| image.ptx_version).max();
        self.toolkit.or_else(|| Some(newest_ptx?.release()?.cuda))
    }

    /// The wavefront size of a bare AMDGPU code object's kernels.
    pub fn wavefront_size(&self) -> Option<u32> {
        self.wavefront_size
    }

    /// Whether it keeps its code in other files, as recent ROCm builds do in `.kpack` files.
    pub fn has_code_elsewhere(&self) -> bool {
        self.has_code_elsewhere
    }

    /// Why a folder's file could not be read, if it could not.
    pub fn unread(&self) -> Option<&str> {
        self.unread.as_deref()
    }

    /// Whether any of its code is for `vendor`'s GPUs, or is of no known vendor.
    pub fn is_for(&self, vendor: Vendor) -> bool {
        self.targets().iter().any(|name| may_be_for(name, vendor))
    }

    /// Whether it runs on each GPU, and under its driver. Every HIP bundle must have code for the
    /// GPU, but only some of CUDA's fatbins; of PyTorch's own library, only the usual ones count.
    /// `None` where it has no code, keeps some elsewhere, or has a container whose targets this
    /// release does not know.
    pub fn judge(&self, targets: &Targets) -> Option<Verdict> {
        if self.has_code_elsewhere {
            return None;
        }
        if self.is_cpu_only {
            return Some(targets.judge_cpu_only());
        }
        let is_ours = |image: &Image| {
            targets.gpus.iter().any(|gpu| may_be_for(&image.target, gpu.arch.vendor()))
        };
        // A program with code for two vendors loads only the kind that it needs.
        let has_ours = self.images().any(is_ours);
        let cuda = self.cuda();
        let (mut containers, mut loaded) = (Vec::new(), BTreeSet::new());
        let usual = self.usual_container().filter(|_| self.is_pytorch());
        for (images, &count) in &self.containers {
            if usual.is_some_and(|usual| usual != images) {
                continue;
            }
            if !has_ours || images.iter().any(is_ours) {
                containers.push(Containers { build: Build::of_images(images, cuda)?, count });
                loaded.extend(images);
            }
        }
        target::judge_containers(&targets.gpus, &containers, &Build::of_images(loaded, cuda)?)
    }

    /// The targets that most of its code has: what `torch.cuda.get_arch_list()` would give. PyTorch
    /// builds some source files for a few GPUs only, and launches their kernels on no other.
    fn usual_container(&self) -> Option<&BTreeSet<Image>> {
        let weight = |images: &BTreeSet<Image>, count: usize| {
            let build = Build::of_images(images, None);
            (build.is_some_and(|build| !build.is_for_single_chips()), count * images.len())
        };
        let usual = self.containers.iter().max_by_key(|(images, count)| weight(images, **count));
        usual.map(|(images, _)| images)
    }

    /// All of its code as one build.
    fn build(&self) -> Option<Build> {
        Build::of_images(self.images(), None)
    }

    fn name(&self) -> &str {
        self.member().map(file_name).or(self.own_name.as_deref()).unwrap_or_default()
    }

    fn is_pytorch(&self) -> bool {
        self.is_cpu_only || pytorch::has_the_kernels(self.name())
    }

    fn has_code(&self) -> bool {
        !self.containers.is_empty() || self.has_code_elsewhere
    }

    /// Whether a package can load this member in the place of `other`.
    fn stands_in_for(&self, other: &Self) -> bool {
        // Loose files are picked by name, usually one for each architecture.
        if self.is_data_file && other.is_data_file {
            return true;
        }
        // One library built by several toolkits, as `libx_cuda118.so` beside `libx_cuda130.so`.
        let stem = |file: &Self| file.member().map(|name| name.replace(char::is_numeric, ""));
        self.cuda() != other.cuda() && stem(self) == stem(other)
    }

    fn images(&self) -> impl Iterator<Item = &Image> {
        self.containers.keys().flatten()
    }

    fn of_member(
        member: Text,
        source: &mut dyn Source,
        span: Span,
        format: Format,
    ) -> Result<Self, Error> {
        let is_data_file = !matches!(format, Format::Elf | Format::Archive);
        let mut binary = Self { member: Some(member), is_data_file, ..Self::default() };
        binary.add_file(source, span, format)?;
        Ok(binary)
    }

    fn add(&mut self, container: BTreeSet<Image>) -> Result<(), Error> {
        if !container.is_empty() {
            *self.containers.entry(container).or_default() += 1;
        }
        limits::binary::CONTAINERS.check(self.containers.len())
    }

    fn add_targets(&mut self, container: impl IntoIterator<Item = String>) -> Result<(), Error> {
        self.add(container.into_iter().map(Image::of).collect())
    }

    fn add_file(
        &mut self,
        source: &mut dyn Source,
        span: Span,
        format: Format,
    ) -> Result<(), Error> {
        match format {
            Format::Elf => elf::add(self, source, span),
            Format::Archive => self.add_archive(source, span),
            Format::Fatbin => fatbin::add_all(self, source, span),
            Format::Bundle => bundle::add_all(self, source, span),
            Format::OffloadRecords => offload::add_all(self, source, span),
        }
    }

    fn add_archive(&mut self, source: &mut dyn Source, archive: Span) -> Result<(), Error> {
        for member in elf::archive_members(source, archive)? {
            match Format::of(&member.head(source, Format::MAGIC_SIZE)?) {
                // No linker looks into an archive inside an archive.
                None | Some(Format::Archive) => {}
                Some(format) => self.add_file(source, member, format)?,
            }
        }
        Ok(())
    }
}

/// A target of no known vendor may be anyone's.
fn may_be_for(target: &str, vendor: Vendor) -> bool {
    let owner =
        Vendor::find(|row| row.target_prefixes.iter().any(|prefix| target.starts_with(prefix)));
    owner.is_none_or(|owner| owner == vendor)
}

fn file_name(member: &str) -> &str {
    member.rsplit('/').next().unwrap_or(member)
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Damaged, format!("it is cut off or damaged: {cause}"))
}

/// As [`read`], from a file. A folder is taken as a wheel is, except that a file in it that cannot
/// be read is an entry that [says so](Binary::unread), and no error.
///
/// # Errors
/// As for [`read`].
pub fn open(path: impl AsRef<Path>) -> Result<Vec<Binary>, Error> {
    let path = path.as_ref();
    if path.is_dir() {
        return folder::read(path).map_err(|error| error.in_file(path));
    }
    let file = std::fs::File::open(path).map_err(Error::io);
    let mut files = file.and_then(read).map_err(|error| error.in_file(path))?;
    if let [file] = &mut files[..] {
        file.own_name = path.file_name().map(|name| Text::new(name.to_string_lossy()));
    }
    Ok(files)
}

/// One entry for a file, or one for each member of a wheel that has GPU code. Only headers and
/// a few cubins are read, except that a wheel's libraries are unpacked into memory one at a time.
///
/// # Errors
/// [`UnknownFormat`](ErrorKind::UnknownFormat), [`Damaged`](ErrorKind::Damaged),
/// [`Limit`](ErrorKind::Limit) or [`Io`](ErrorKind::Io).
pub fn read(mut input: impl Read + Seek) -> Result<Vec<Binary>, Error> {
    let span = Span { start: 0, size: input.seek(SeekFrom::End(0)).map_err(Error::io)? };
    let head = span.head(&mut input, Format::MAGIC_SIZE)?;
    if head.starts_with(b"PK\x03\x04") {
        return wheel::read(BufReader::new(input));
    }
    let Some(format) = Format::of(&head) else {
        return Err(Error::new(
            ErrorKind::UnknownFormat,
            "it is no ELF file, static archive, offload bundle, fatbin or wheel",
        ));
    };
    let mut binary = Binary::default();
    binary.add_file(&mut input, span, format)?;
    Ok(vec![binary])
}

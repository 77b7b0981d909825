//! Telling what a path or a stream holds, by its content.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;
use std::sync::Arc;

use crate::collect::listings::Saved;
use crate::model::{Error, ErrorKind, ImportKind, Input, Records, limits};
#[cfg(feature = "archive")]
use crate::source::archive;
use crate::source::{Reader, SOS_OUTPUTS, Source, tree_file};
use crate::wire::{dump, manifest::Manifest};

/// Enough to hold a tar header.
const HEAD: u64 = 512;

/// A machine's files or its dump, if there is either, and any saved output that came with it.
pub(super) struct Opened {
    pub base: Base,
    pub saved: Saved,
}

#[derive(Debug, Clone)]
pub(super) enum Base {
    Tree(Arc<Source>, Option<Arc<Manifest>>),
    Dump(Arc<Records>),
    None,
}

fn unknown_format(message: &str) -> Error {
    Error::new(ErrorKind::UnknownFormat, message)
}

impl Opened {
    pub fn of_base(base: Base, kind: &str) -> Self {
        let mut saved = Saved::default();
        saved.inputs.push(Input::read(kind));
        Self { base, saved }
    }

    pub fn named(self, path: &Path) -> Self {
        Self { saved: self.saved.named(&path.to_string_lossy()), ..self }
    }

    /// Several files as one input. One that cannot be understood is unread, if another can be.
    pub fn open_all(paths: &[&Path]) -> Result<Self, Error> {
        let (mut base, mut saved) = (Base::None, Saved::default());
        let mut others = Vec::new();
        let mut refusal = None;
        for path in paths {
            match Self::open(path).map(|opened| opened.named(path)) {
                Ok(Self { base: Base::None, saved }) => others.push(saved),
                Ok(_) if !matches!(base, Base::None) => {
                    let message = "it is a second machine; give one, or use `gputopo fleet`";
                    return Err(Error::new(ErrorKind::NoMachine, message).in_file(path));
                }
                Ok(opened) => (base, saved) = (opened.base, opened.saved),
                Err(error) if error.kind() == ErrorKind::Io => return Err(error.in_file(path)),
                Err(error) => {
                    let mut unread = Saved::default();
                    unread.inputs.push(Input::unread(&error));
                    others.push(unread.named(&path.to_string_lossy()));
                    refusal.get_or_insert(error.in_file(path));
                }
            }
        }
        for other in others {
            let is_first = matches!(base, Base::None) && saved.is_empty();
            saved.append(if is_first { other } else { other.beside_machine() })?;
        }
        if matches!(base, Base::None) && saved.is_empty() {
            return Err(refusal.unwrap_or_else(|| Error::invalid("no file was given")));
        }
        Ok(Self { base, saved })
    }

    pub fn open(path: &Path) -> Result<Self, Error> {
        if !path.metadata().map_err(Error::io)?.is_dir() {
            return Self::read(File::open(path).map_err(Error::io)?);
        }
        match Source::directory(path) {
            Err(error) if error.kind() == ErrorKind::NoMachine => {
                Self::of_loose_files(loose_files(path)?, error)
            }
            source => Self::tree(source?),
        }
    }

    pub fn tree(mut source: Source) -> Result<Self, Error> {
        let reader = Reader::new(&source, None);
        let mut manifest = Manifest::read(&reader)?;
        let mut saved = match &manifest {
            Some(manifest) => manifest.saved(),
            None => sosreport_output(&reader),
        };
        drop(reader);
        saved.inputs.insert(0, Input::read("snapshot"));
        source.faults = manifest
            .as_mut()
            .map(|manifest| std::mem::take(&mut manifest.faults))
            .unwrap_or_default();
        Ok(Self { base: Base::Tree(Arc::new(source), manifest.map(Arc::new)), saved })
    }

    pub fn read(input: impl Read) -> Result<Self, Error> {
        Self::read_at_depth(Box::new(input), false)
    }

    fn read_at_depth(mut input: Box<dyn Read + '_>, _is_nested: bool) -> Result<Self, Error> {
        let mut head = Vec::new();
        input.by_ref().take(HEAD).read_to_end(&mut head).map_err(Error::io)?;
        if head.is_empty() {
            return Err(unknown_format("it is empty"));
        }
        let input = BufReader::with_capacity(64 << 10, head.as_slice().chain(input));
        #[cfg(feature = "archive")]
        if archive::recognises(&head) {
            return match archive::read(&head, input)? {
                archive::Contents::Other(bytes) => Self::of_text(&bytes),
                archive::Contents::Files { files, loose } => match Source::memory(*files) {
                    Err(error) if error.kind() == ErrorKind::NoMachine && !_is_nested => {
                        Self::of_loose_files(loose, error)
                    }
                    source => Self::tree(source?),
                },
            };
        }
        Self::of_text(&bounded(input)?)
    }

    /// What a folder or an archive with no machine's tree holds: one input, or the output of several commands.
    fn of_loose_files(files: Vec<Vec<u8>>, no_machine: Error) -> Result<Self, Error> {
        let (mut bases, mut saved) = (Vec::new(), Saved::default());
        for bytes in files {
            let input =
                Self::read_at_depth(Box::new(&bytes[..]), true).map(|Self { base, saved }| {
                    bases.extend(Some(base).filter(|base| !matches!(base, Base::None)));
                    saved
                });
            match input {
                Ok(other) => saved.append(other)?,
                Err(error) => saved.inputs.push(Input::unread(error)),
            }
            if bases.len() > 1 {
                return Err(Error::new(
                    ErrorKind::NoMachine,
                    "holds several snapshots; name one of them, or use `gputopo fleet`",
                ));
            }
        }
        match bases.pop() {
            None if saved.is_empty() => Err(no_machine),
            base => Ok(Self { base: base.unwrap_or(Base::None), saved }),
        }
    }

    fn of_text(bytes: &[u8]) -> Result<Self, Error> {
        limits::TEXT_SIZE
            .check(bytes.len())
            .map_err(|error| error.context("it is no archive, and is too long for text"))?;
        let whole = String::from_utf8_lossy(bytes);
        let text = whole.trim_start_matches('\u{feff}').trim_matches(['\0', ' ', '\t', '\r', '\n']);
        if text.starts_with(tree_file::MAGIC) {
            return Self::tree(Source::memory(tree_file::read(text)?)?);
        }
        let as_dump = || Ok(Self::of_base(Base::Dump(Arc::new(dump::read(text)?)), "dump"));
        if text.starts_with('{') && text.contains("\"schema\"") {
            return as_dump();
        }
        let saved = Saved::read(&whole)?;
        if !saved.is_empty() {
            return Ok(Self { base: Base::None, saved });
        }
        if text.starts_with('{') {
            return as_dump();
        }
        let archives = if cfg!(feature = "archive") {
            "a tar archive"
        } else {
            "a directory (archives need the `archive` feature)"
        };
        let others = if cfg!(feature = "listings") {
            "nor output of lspci, lstopo, NCCL, rocm-smi or dmesg"
        } else {
            "and other tools' output needs the `listings` feature"
        };
        Err(unknown_format(&format!(
            "it is not {archives}, a dump or saved nvidia-smi output, {others}"
        )))
    }
}

/// Up to a byte past the limit for text.
fn bounded(input: impl Read) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    input.take(limits::TEXT_SIZE.max + 1).read_to_end(&mut bytes).map_err(Error::io)?;
    Ok(bytes)
}

/// The files of a folder, if they are few and small enough to be saved output.
fn loose_files(folder: &Path) -> Result<Vec<Vec<u8>>, Error> {
    let mut paths = Vec::new();
    let mut total = 0u64;
    for entry in folder.read_dir().map_err(Error::io)? {
        let entry = entry.map_err(Error::io)?;
        let metadata = entry.metadata().map_err(Error::io)?;
        if !metadata.is_file() {
            continue;
        }
        total = total.saturating_add(metadata.len());
        paths.push(entry.path());
        if !limits::LOOSE_FILES.allows(paths.len()) || !limits::TEXT_SIZE.allows(total) {
            return Ok(Vec::new());
        }
    }
    paths.sort();
    paths.iter().map(|path| bounded(File::open(path).map_err(Error::io)?)).collect()
}

fn sosreport_output(reader: &Reader<'_>) -> Saved {
    if !reader.dir("/sos_commands").exists() {
        return Saved::default();
    }
    let mut saved = Saved::default();
    let mut lspci = String::new();
    for path in SOS_OUTPUTS {
        let Ok(text) = reader.dir("/").decode(&format!("sos_commands/{path}"), |bytes| {
            Ok(String::from_utf8_lossy(bytes).into_owned())
        }) else {
            continue;
        };
        match path.split('/').next() {
            Some("pci") => lspci.extend(["lspci\n", &text, "\n"]),
            Some("lstopo") => saved.add_section(ImportKind::Hwloc, &text),
            Some("numa") => saved.add_section(ImportKind::Numactl, &text),
            Some("infiniband") => saved.add_section(ImportKind::Ibstat, &text),
            Some("kernel") => saved.add_section(ImportKind::KernelLog, &text),
            _ => saved.add_section(ImportKind::Query, &text),
        }
    }
    saved.add_section(ImportKind::Lspci, &lspci);
    saved.bundled()
}

/// The saved output in any input, to add to another.
pub(super) fn saved_output(opened: Result<Opened, Error>) -> Result<Saved, Error> {
    let nothing = "it holds no output of nvidia-smi topo -m, nvlink --status, -q or pmon, nor of \
                   another tool that gputopo reads";
    match opened {
        Ok(input) if !input.saved.is_empty() => Ok(input.saved),
        Err(error) if !error.is_unrecognised() => Err(error),
        _ => Err(unknown_format(nothing)),
    }
}

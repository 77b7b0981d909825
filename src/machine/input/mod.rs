//! Telling what a path or a stream holds, by its content.

#[cfg(feature = "archive")]
mod archive;
mod folder;
#[cfg(all(test, target_os = "linux", feature = "cli"))]
mod tests;
mod text;
mod ticket;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use crate::formats::{self, Saved, sosreport};
use crate::model::{Error, ErrorKind, Input, Records};
use crate::source::{Reader, Source};
use crate::wire::manifest::Manifest;
use ticket::Ticket;

/// Enough to hold a tar header.
const HEAD: u64 = 512;

/// A machine's files or its dump, if there is either, and any saved output that came with it.
/// A file that is blank has neither.
#[derive(Default)]
pub(super) struct Opened {
    pub base: Base,
    pub saved: Saved,
}

#[derive(Debug, Clone, Default)]
pub(super) enum Base {
    Tree(Arc<Source>, Option<Arc<Manifest>>),
    Dump(Arc<Records>),
    #[default]
    None,
}

/// How deep inside archives a file lies, and how much those around it have unpacked so far.
#[derive(Clone, Default)]
struct Nesting {
    #[cfg(feature = "archive")]
    depth: u64,
    #[cfg(feature = "archive")]
    unpacked: std::rc::Rc<std::cell::Cell<u64>>,
}

fn unknown_format(message: &str) -> Error {
    Error::new(ErrorKind::UnknownFormat, message)
}

/// A reader below may have wrapped an error of ours, such as a limit.
fn read_error(error: io::Error) -> Error {
    error.downcast().unwrap_or_else(Error::io)
}

fn head_of(input: &mut dyn Read) -> Result<Vec<u8>, Error> {
    let mut head = Vec::new();
    input.take(HEAD).read_to_end(&mut head).map_err(read_error)?;
    Ok(head)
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

    fn is_blank(&self) -> bool {
        matches!(self.base, Base::None) && self.saved.is_empty()
    }

    /// A blank file can stand beside a machine, but not for one.
    pub fn unless_blank(self) -> Result<Self, Error> {
        if self.is_blank() { Err(unknown_format("it is empty")) } else { Ok(self) }
    }

    pub fn open(path: &Path) -> Result<Self, Error> {
        if path.metadata().map_err(Error::io)?.is_dir() {
            return folder::open(path);
        }
        Self::of_file(path, &Nesting::default())
    }

    /// Several files as one input. One that cannot be understood is unread, if another can be.
    pub fn open_all(paths: &[&Path]) -> Result<Self, Error> {
        let mut ticket = Ticket::default();
        for path in paths {
            match Self::open(path) {
                // A name that was mistyped is no file of the ticket.
                Err(error) if error.kind() == ErrorKind::Io => return Err(error.in_file(path)),
                opened => ticket.add(&path.to_string_lossy(), opened)?,
            }
        }
        ticket.finish(unknown_format("no file holds a machine or any tool's saved output"))
    }

    pub fn read(mut input: impl Read) -> Result<Self, Error> {
        Self::of_stream(&mut input, None, &Nesting::default())
    }

    fn of_file(path: &Path, nesting: &Nesting) -> Result<Self, Error> {
        let mut file = File::open(path).map_err(Error::io)?;
        let metadata = file.metadata().map_err(Error::io)?;
        if !metadata.is_file() {
            return Self::of_stream(&mut file, None, nesting);
        }
        let head = head_of(&mut file)?;
        #[cfg(feature = "archive")]
        if crate::source::archive::is_zip(&head) {
            return archive::of_zip_file(file, nesting);
        }
        Self::of_stream(&mut head.as_slice().chain(file), Some(metadata.len()), nesting)
    }

    /// A `size` that is known beforehand lets a file that is too long be refused unread.
    fn of_stream(
        input: &mut dyn Read,
        size: Option<u64>,
        _nesting: &Nesting,
    ) -> Result<Self, Error> {
        let head = head_of(input)?;
        let mut input = head.as_slice().chain(input);
        #[cfg(feature = "archive")]
        if crate::source::archive::recognises(&head) {
            return archive::of_stream(&head, &mut input, _nesting);
        }
        if let Some(refusal) = formats::refusal_of_head(&head) {
            return Err(refusal);
        }
        text::read(&mut input, size)
    }

    pub fn tree(source: Source) -> Result<Self, Error> {
        Self::tree_with_log(source, None)
    }

    /// `long_log` is a sosreport's kernel log, where that had to be read as a stream.
    fn tree_with_log(
        mut source: Source,
        long_log: Option<Result<Self, Error>>,
    ) -> Result<Self, Error> {
        let reader = Reader::new(&source, None);
        let mut manifest = Manifest::read(&reader)?;
        let mut saved = match &manifest {
            Some(manifest) => manifest.saved(),
            None => sosreport::read(&reader, long_log.map(|log| Ok(log?.saved)))?,
        };
        drop(reader);
        saved.inputs.insert(0, Input::read("snapshot"));
        source.faults = manifest
            .as_mut()
            .map(|manifest| std::mem::take(&mut manifest.faults))
            .unwrap_or_default();
        Ok(Self { base: Base::Tree(Arc::new(source), manifest.map(Arc::new)), saved })
    }
}

/// The saved output in any input, to add to another.
pub(super) fn saved_output(opened: Result<Opened, Error>) -> Result<Saved, Error> {
    let nothing = "it holds no output of nvidia-smi, nor of another tool that gputopo reads";
    let Opened { base, mut saved } = match opened {
        // As from `dmesg | grep Xid` on a healthy machine.
        Ok(opened) if opened.is_blank() => return Ok(Opened::of_base(Base::None, "empty").saved),
        Ok(opened) if !opened.saved.is_empty() => opened,
        Err(error) if !error.is_unrecognised() => return Err(error),
        _ => return Err(unknown_format(nothing)),
    };
    if let Base::Tree(_, manifest) = base
        && !manifest.as_ref().is_some_and(|manifest| manifest.listings_only)
    {
        let own = &mut saved.inputs[0];
        own.mark_partial("beside another machine, only the tools' output in it is read");
        // A capture's files hold the error counters. A sosreport's hold none.
        own.may_hide_faults = manifest.is_some();
    }
    Ok(saved)
}

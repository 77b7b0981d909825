//! Telling what a path or a stream holds, by its content.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;
use std::sync::Arc;

use crate::model::{Error, ErrorKind, Records, limits};
use crate::parse::smi::{self, Output};
#[cfg(feature = "archive")]
use crate::source::archive;
use crate::source::{Reader, Source, tree_file};
use crate::wire::{dump, manifest::Manifest};

/// Enough to hold a tar header.
const HEAD: u64 = 512;

#[derive(Debug, Clone)]
pub(super) enum Input {
    Tree(Arc<Source>, Option<Arc<Manifest>>),
    Dump(Arc<Records>),
    Saved(Vec<Output>),
}

fn unknown_format(message: &str) -> Error {
    Error::new(ErrorKind::UnknownFormat, message)
}

impl Input {
    pub fn open(path: &Path) -> Result<Self, Error> {
        match path.metadata().map_err(Error::io)?.is_dir() {
            true => Self::tree(Source::directory(path)?),
            false => Self::read(File::open(path).map_err(Error::io)?),
        }
    }

    pub fn tree(mut source: Source) -> Result<Self, Error> {
        let mut manifest = Manifest::read(&Reader::new(&source, None))?;
        source.faults = manifest
            .as_mut()
            .map(|manifest| std::mem::take(&mut manifest.faults))
            .unwrap_or_default();
        Ok(Self::Tree(Arc::new(source), manifest.map(Arc::new)))
    }

    pub fn read(mut input: impl Read) -> Result<Self, Error> {
        let mut head = Vec::new();
        input.by_ref().take(HEAD).read_to_end(&mut head).map_err(Error::io)?;
        let input = BufReader::with_capacity(64 << 10, head.as_slice().chain(input));
        #[cfg(feature = "archive")]
        if archive::recognises(&head) {
            return match archive::read(&head, input)? {
                archive::Contents::Files(files) => Self::tree(Source::memory(files)?),
                archive::Contents::Other(bytes) => Self::of_text(&bytes[..]),
            };
        }
        match head[..] {
            [] => return Err(unknown_format("it is empty")),
            [b'P', b'K', 3 | 5, 4 | 6, ..] => {
                return Err(unknown_format(
                    "it is a zip file; unzip it and give the folder, or use a tar archive",
                ));
            }
            _ => {}
        }
        Self::of_text(input)
    }

    fn of_text(input: impl Read) -> Result<Self, Error> {
        let text = text_of(input)?;
        let whole = &text;
        let text = text.trim_start_matches('\u{feff}').trim_matches(['\0', ' ', '\t', '\r', '\n']);
        if text.starts_with(tree_file::MAGIC) {
            Self::tree(Source::memory(tree_file::read(text)?)?)
        } else if text.starts_with('{') {
            Ok(Self::Dump(Arc::new(dump::read(text)?)))
        } else {
            let archives = if cfg!(feature = "archive") {
                "a tar archive"
            } else {
                "a directory (archives need the `archive` feature)"
            };
            outputs(whole, &format!("it is not {archives}, a dump or saved nvidia-smi output"))
                .map(Self::Saved)
        }
    }
}

fn text_of(input: impl Read) -> Result<String, Error> {
    let mut bytes = Vec::new();
    input.take(limits::TEXT_SIZE.max + 1).read_to_end(&mut bytes).map_err(Error::io)?;
    limits::TEXT_SIZE
        .check(bytes.len())
        .map_err(|error| error.context("it is no archive, and is too long for text"))?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn outputs(text: &str, refusal: &str) -> Result<Vec<Output>, Error> {
    let outputs =
        smi::outputs(text).map_err(|error| Error::new(ErrorKind::Damaged, error.to_string()))?;
    if outputs.is_empty() { Err(unknown_format(refusal)) } else { Ok(outputs) }
}

pub(super) fn saved_output(input: impl Read) -> Result<Vec<Output>, Error> {
    outputs(
        &text_of(input)?,
        "it holds no output of nvidia-smi topo -m, nvlink --status, -q or pmon",
    )
}

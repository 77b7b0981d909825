//! Finding a machine's `/` inside a directory or an archive.

use std::collections::VecDeque;

use super::{Backend, DirEntry, Fault, Kind, MANIFEST};
use crate::model::{Error, ErrorKind, join, limits};

/// The directory that stands for the machine's `/`.
#[derive(Debug, Default)]
pub(super) struct Root {
    prefix: String,
    /// The snapshot was made from inside `/sys`.
    is_sys: bool,
}

impl super::Source {
    /// Where the machine's `/` is in the folder or archive that holds it. Empty for the top.
    pub fn root_path(&self) -> &str {
        self.root.prefix.trim_start_matches('/')
    }
}

impl Root {
    /// Searches breadth first, and never below a machine that it has found.
    pub fn find(backend: &dyn Backend) -> Result<Self, Error> {
        let mut found = Vec::new();
        let mut queue = VecDeque::from([String::new()]);
        let mut seen = 0;
        while let Some(dir) = queue.pop_front() {
            if let Some(layout) = layout(backend, &dir) {
                found.push(Self { prefix: dir, is_sys: layout == Layout::Sys });
                continue;
            }
            let entries = match backend.list(&dir) {
                Err(fault) if dir.is_empty() => {
                    return Err(Error::new(ErrorKind::Io, fault.to_string()));
                }
                entries => entries.unwrap_or_default(),
            };
            for DirEntry { name, .. } in entries.into_iter().filter(|entry| entry.kind == Kind::Dir)
            {
                seen += 1;
                limits::SEARCHED_DIRS
                    .check(seen)
                    .map_err(|error| error.context("no single machine found"))?;
                queue.push_back(format!("{dir}/{name}"));
            }
        }
        match &found[..] {
            [_] => Ok(found.remove(0)),
            [] => Err(Error::new(
                ErrorKind::NoMachine,
                "holds no machine: there is no sys or proc tree in it",
            )),
            several => Err(Error::several_machines(format!(
                "holds several machines ({}{}); name one of them, or unpack it and use `gputopo \
                 fleet`",
                join(several.iter().take(3).map(|root| &root.prefix[1..]), ", "),
                if several.len() > 3 { ", ..." } else { "" },
            ))),
        }
    }

    /// `backend`, as seen from here.
    pub fn confine<'a>(&'a self, backend: Box<dyn Backend + 'a>) -> Box<dyn Backend + 'a> {
        if self.prefix.is_empty() && !self.is_sys {
            return backend;
        }
        Box::new(Confined { root: self, backend })
    }

    fn inner(&self, mut path: &str) -> String {
        if self.is_sys
            && let Some(rest) = path.strip_prefix("/sys")
            && (rest.is_empty() || rest.starts_with('/'))
        {
            path = rest;
        }
        [&self.prefix, path].concat()
    }
}

/// What a directory of a snapshot stands for.
#[derive(PartialEq)]
pub(super) enum Layout {
    Root,
    Sys,
}

pub(super) fn layout(backend: &dyn Backend, dir: &str) -> Option<Layout> {
    let has = |path: &str| exists(backend, dir, path);
    if SYS_MARKS.iter().any(|mark| has(&format!("sys/{mark}"))) {
        return Some(Layout::Root);
    }
    if SYS_MARKS.into_iter().any(has) {
        return Some(Layout::Sys);
    }
    ["proc/driver", "proc/cpuinfo", "sos_commands", MANIFEST]
        .into_iter()
        .any(has)
        .then_some(Layout::Root)
}

const SYS_MARKS: [&str; 7] = [
    "bus/pci",
    "class/kfd",
    "class/drm",
    "class/infiniband",
    "devices/system",
    "devices/virtual",
    "devices/pci0000:00",
];

/// Whether `path` is below `dir`, without following a link on the way.
fn exists(backend: &dyn Backend, dir: &str, path: &str) -> bool {
    let mut parents = path.match_indices('/').map(|(end, _)| &path[..end]);
    let kind = |path: &str| backend.kind(&format!("{dir}/{path}"));
    parents.all(|parent| kind(parent) == Ok(Kind::Dir)) && kind(path).is_ok()
}

struct Confined<'a> {
    root: &'a Root,
    backend: Box<dyn Backend + 'a>,
}

impl Backend for Confined<'_> {
    fn forget(&self) {
        self.backend.forget();
    }

    fn kind(&self, path: &str) -> Result<Kind, Fault> {
        self.backend.kind(&self.root.inner(path))
    }

    fn list(&self, path: &str) -> Result<Vec<DirEntry>, Fault> {
        self.backend.list(&self.root.inner(path))
    }

    fn link(&self, path: &str) -> Result<String, Fault> {
        self.backend.link(&self.root.inner(path))
    }

    fn read(&self, path: &str, max: usize) -> Result<Vec<u8>, Fault> {
        self.backend.read(&self.root.inner(path), max)
    }
}

//! Finding a machine's `/` inside a directory or an archive.

use std::borrow::Cow;
use std::collections::VecDeque;

use super::{Backend, Fault, Kind, MANIFEST};
use crate::model::{Error, ErrorKind, join, limits};

/// A backend, seen from the directory that stands for the machine's `/`.
#[derive(Debug)]
pub(super) struct Root {
    backend: Box<dyn Backend>,
    prefix: String,
    /// The snapshot was made from inside `/sys`.
    is_sys: bool,
}

impl Root {
    pub fn whole(backend: Box<dyn Backend>) -> Self {
        Self { backend, prefix: String::new(), is_sys: false }
    }

    /// Searches breadth first, and never below a machine that it has found.
    pub fn find(backend: Box<dyn Backend>) -> Result<Self, Error> {
        let mut found = Vec::new();
        let mut queue = VecDeque::from([String::new()]);
        let mut seen = 0;
        while let Some(dir) = queue.pop_front() {
            if let Some(layout) = layout(&*backend, &dir) {
                found.push((dir, layout == Layout::Sys));
                continue;
            }
            let entries = match backend.list(&dir) {
                Err(fault) if dir.is_empty() => {
                    return Err(Error::new(ErrorKind::Io, fault.to_string()));
                }
                entries => entries.unwrap_or_default(),
            };
            for (name, _) in entries.into_iter().filter(|(_, kind)| *kind == Kind::Dir) {
                seen += 1;
                limits::SEARCHED_DIRS
                    .check(seen)
                    .map_err(|error| error.context("no single machine found"))?;
                queue.push_back(format!("{dir}/{name}"));
            }
        }
        let refuse = |message: String| Err(Error::new(ErrorKind::NoMachine, message));
        match &found[..] {
            [(prefix, is_sys)] => Ok(Self { backend, prefix: prefix.clone(), is_sys: *is_sys }),
            [] => refuse("holds no machine: there is no sys or proc tree in it".into()),
            several => refuse(format!(
                "holds several machines ({}{}); name one of them, or unpack it and use `gputopo \
                 fleet`",
                join(several.iter().take(3).map(|(dir, _)| &dir[1..]), ", "),
                if several.len() > 3 { ", ..." } else { "" },
            )),
        }
    }

    fn inner<'p>(&self, path: &'p str) -> Cow<'p, str> {
        let within_sys =
            path.strip_prefix("/sys").filter(|rest| rest.is_empty() || rest.starts_with('/'));
        let path = within_sys.filter(|_| self.is_sys).unwrap_or(path);
        if self.prefix.is_empty() { path.into() } else { [&self.prefix, path].concat().into() }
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

impl Backend for Root {
    fn kind(&self, path: &str) -> Result<Kind, Fault> {
        self.backend.kind(&self.inner(path))
    }

    fn list(&self, path: &str) -> Result<Vec<(String, Kind)>, Fault> {
        self.backend.list(&self.inner(path))
    }

    fn link(&self, path: &str) -> Result<String, Fault> {
        self.backend.link(&self.inner(path))
    }

    fn read(&self, path: &str, max: usize) -> Result<Vec<u8>, Fault> {
        self.backend.read(&self.inner(path), max)
    }
}

//! A tree of files in memory.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::allow::Access;
use super::{Backend, Cause, Fault, Kind};
use crate::model::{Error, limits};

/// What the allocator spends on an entry, and on a directory's first one, beyond their contents.
const ENTRY_COST: usize = 128;
const DIRECTORY_COST: usize = 560;

#[derive(Debug, Clone)]
pub(super) enum Node {
    /// Each child's name and position.
    Dir(BTreeMap<Box<str>, usize>),
    File(Arc<[u8]>),
    Link(Box<str>),
    /// A file whose bytes are not here.
    Unavailable(Cause),
}

/// A machine's files, built in memory for [`Machine::from_files`](crate::Machine::from_files).
///
/// Parent directories are made as needed, and a later entry replaces an earlier one.
///
/// ```
/// let mut files = gputopo::Files::new();
/// files.file("/proc/driver/nvidia/gpus/0000:18:00.0/information", "Model: Tesla V100-SXM2-32GB\n");
/// let topology = gputopo::Machine::from_files(files)?.topology()?;
/// assert_eq!(topology.gpus().next().and_then(|gpu| gpu.arch()), "sm_70".parse().ok());
/// # Ok::<(), gputopo::Error>(())
/// ```
#[derive(Clone)]
pub struct Files {
    /// The root is the first.
    nodes: Vec<Node>,
    /// The directory of the last entry, which in an archive is mostly that of the next.
    recent: (String, usize),
    retained: usize,
    /// The first limit that was passed. Nothing is added after it.
    refusal: Option<Error>,
}

impl Files {
    /// An empty tree.
    pub fn new() -> Self {
        Self {
            nodes: vec![Node::Dir(BTreeMap::new())],
            recent: (String::new(), 0),
            retained: 0,
            refusal: None,
        }
    }

    /// Adds a regular file.
    pub fn file(&mut self, path: &str, contents: impl AsRef<[u8]>) -> &mut Self {
        let kept = Access::of(path).unwrap_or(Access::DeviceBinary).trim(contents.as_ref());
        self.insert(
            path,
            kept.map_or(Node::Unavailable(Cause::TooLarge), |bytes| Node::File(bytes.into())),
        )
    }

    /// Adds a symbolic link. It resolves inside the tree, whatever its target.
    pub fn link(&mut self, path: &str, target: &str) -> &mut Self {
        self.insert(path, Node::Link(target.into()))
    }

    /// Adds a directory.
    pub fn dir(&mut self, path: &str) -> &mut Self {
        self.insert(path, Node::Dir(BTreeMap::new()))
    }

    pub(super) fn insert(&mut self, path: &str, node: Node) -> &mut Self {
        if self.refusal.is_none() {
            self.refusal = self
                .try_insert(path, node)
                .and_then(|()| limits::RETAINED.check(self.retained))
                .err();
        }
        self
    }

    fn try_insert(&mut self, path: &str, node: Node) -> Result<(), Error> {
        limits::PATH_LENGTH.check(path.len())?;
        let trimmed = path.trim_end_matches('/');
        let (parent, name) = trimmed.rsplit_once('/').unwrap_or(("", trimmed));
        if self.recent.0 != parent {
            limits::PATH_DEPTH.check(parts(path).count())?;
            let Some(dir) = parts(parent).try_fold(0, |dir, part| self.child(dir, part)) else {
                return Ok(());
            };
            parent.clone_into(&mut self.recent.0);
            self.recent.1 = dir;
        }
        let Some(at) = self.child(self.recent.1, name) else { return Ok(()) };
        match &node {
            Node::File(bytes) => self.retained += bytes.len(),
            Node::Link(target) => {
                limits::PATH_LENGTH.check(target.len())?;
                self.retained += target.len();
            }
            _ => {}
        }
        if !matches!(&self.nodes[at], Node::Dir(children) if !children.is_empty()) {
            self.nodes[at] = node;
        }
        Ok(())
    }

    /// The entry `name` of `dir`, which is made a directory if it is new.
    fn child(&mut self, dir: usize, name: &str) -> Option<usize> {
        let next = self.nodes.len();
        // Nothing is written through a link.
        let Node::Dir(children) = &mut self.nodes[dir] else { return None };
        match name {
            "" | "." => return Some(dir),
            // Such a name is outside the tree, or is one of the attribute files that macOS adds.
            _ if name == ".." || name == "__MACOSX" || name.starts_with("._") => return None,
            _ => {}
        }
        let cost = ENTRY_COST + name.len() + if children.is_empty() { DIRECTORY_COST } else { 0 };
        let at = *children.entry(name.into()).or_insert(next);
        if at == next {
            self.retained += cost;
            self.nodes.push(Node::Dir(BTreeMap::new()));
        }
        Some(at)
    }

    pub(super) fn node(&self, path: &str) -> Result<&Node, Fault> {
        let found = parts(path).try_fold(&self.nodes[0], |at, part| match at {
            Node::Dir(children) => children.get(part).map(|at| &self.nodes[*at]),
            _ => None,
        });
        found.ok_or(Cause::Absent.into())
    }

    pub(super) fn check(&self) -> Result<(), Error> {
        self.refusal.clone().map_or(Ok(()), Err)
    }

    pub(super) fn finish(self) -> Result<Self, Error> {
        self.check().map(|()| self)
    }
}

fn parts(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|part| !part.is_empty() && *part != ".")
}

impl Default for Files {
    fn default() -> Self {
        Self::new()
    }
}

impl std::fmt::Debug for Files {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Files").field("retained", &self.retained).finish_non_exhaustive()
    }
}

impl Node {
    fn kind(&self) -> Kind {
        match self {
            Self::Dir(_) => Kind::Dir,
            Self::Link(_) => Kind::Link,
            Self::Unavailable(Cause::NotAFile) => Kind::Special,
            Self::File(_) | Self::Unavailable(_) => Kind::File,
        }
    }
}

impl Backend for Files {
    fn kind(&self, path: &str) -> Result<Kind, Fault> {
        self.node(path).map(Node::kind)
    }

    fn list(&self, path: &str) -> Result<Vec<(String, Kind)>, Fault> {
        let Node::Dir(children) = self.node(path)? else { return Err(Cause::Absent.into()) };
        Ok(children.iter().map(|(name, at)| (name.to_string(), self.nodes[*at].kind())).collect())
    }

    fn link(&self, path: &str) -> Result<String, Fault> {
        let Node::Link(target) = self.node(path)? else { return Err(Cause::Absent.into()) };
        Ok(target.to_string())
    }

    fn read(&self, path: &str, max: usize) -> Result<Vec<u8>, Fault> {
        match self.node(path)? {
            Node::File(bytes) => Ok(bytes[..bytes.len().min(max)].to_vec()),
            Node::Unavailable(cause) => Err((*cause).into()),
            _ => Err(Cause::NotAFile.into()),
        }
    }
}

//! A tree of files in memory.

use super::Cause;
use super::allow::Access;
use super::nodes::{Content, NodeId, Nodes, Trail};
use crate::model::{Error, limits};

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
    nodes: Nodes,
    trail: Trail,
    /// The first limit that was passed. Nothing is added after it.
    refusal: Option<Error>,
}

impl Files {
    /// An empty tree.
    pub fn new() -> Self {
        Self { nodes: Nodes::new(), trail: Trail::default(), refusal: None }
    }

    /// Adds a regular file.
    pub fn file(&mut self, path: &str, contents: impl AsRef<[u8]>) -> &mut Self {
        self.file_under(Access::of(path), path, contents.as_ref())
    }

    /// The same, where the allow-list has been looked at already.
    pub(super) fn file_under(
        &mut self,
        rule: Option<Access>,
        path: &str,
        contents: &[u8],
    ) -> &mut Self {
        match rule.unwrap_or(Access::DeviceBinary).trim(contents) {
            Some(kept) => self.insert(path, Content::File(kept)),
            None => self.insert(path, Content::Unavailable(Cause::TooLarge)),
        }
    }

    /// Adds a symbolic link. It resolves inside the tree, whatever its target.
    pub fn link(&mut self, path: &str, target: &str) -> &mut Self {
        self.insert(path, Content::Link(target))
    }

    /// Adds a directory.
    pub fn dir(&mut self, path: &str) -> &mut Self {
        self.insert(path, Content::Dir)
    }

    pub(super) fn insert(&mut self, path: &str, content: Content<'_>) -> &mut Self {
        if self.refusal.is_none()
            && let Err(error) = self.try_insert(path, content)
        {
            self.refusal = Some(error);
        }
        self
    }

    fn try_insert(&mut self, path: &str, content: Content<'_>) -> Result<(), Error> {
        limits::PATH_LENGTH.check(path.len())?;
        // Each part takes two bytes at least, so few paths need counting.
        if !limits::PATH_DEPTH.allows(path.len().div_ceil(2)) {
            limits::PATH_DEPTH
                .check(path.split('/').filter(|part| !matches!(*part, "" | ".")).count())?;
        }
        if let Content::Link(target) = content {
            limits::PATH_LENGTH.check(target.len())?;
        }
        let nodes = &mut self.nodes;
        if let Some(node) = self.trail.follow(path, |dir, name| child(nodes, dir, name))
            && node != NodeId::ROOT
        {
            self.nodes.set(node, content);
        }
        limits::RETAINED.check(self.nodes.retained())
    }

    #[cfg(feature = "archive")]
    pub(super) fn get(&self, path: &str) -> Option<Content<'_>> {
        let node = Trail::default().follow(path, |dir, name| self.nodes.child(dir, name))?;
        Some(self.nodes.content(node))
    }

    pub(super) fn check(&self) -> Result<(), Error> {
        match &self.refusal {
            Some(error) => Err(error.clone()),
            None => Ok(()),
        }
    }

    pub(super) fn finish(self) -> Result<Nodes, Error> {
        self.check()?;
        Ok(self.nodes)
    }
}

/// The entry `name` of `dir`, which is made a directory if it is new.
fn child(nodes: &mut Nodes, dir: NodeId, name: &str) -> Option<NodeId> {
    // Such a name is outside the tree, or is one of the attribute files that macOS adds.
    if name == ".." || name == "__MACOSX" || name.starts_with("._") {
        return None;
    }
    nodes.child(dir, name).or_else(|| nodes.add(dir, name))
}

#[cfg(feature = "archive")]
impl super::Source {
    /// About how many bytes of memory its files take.
    pub fn retained(&self) -> usize {
        match &self.storage {
            #[cfg(unix)]
            super::Storage::Disk(_) => 0,
            #[cfg(any(not(unix), test))]
            super::Storage::Portable(_) => 0,
            super::Storage::Memory(nodes) => nodes.retained(),
        }
    }
}

impl Default for Files {
    fn default() -> Self {
        Self::new()
    }
}

impl std::fmt::Debug for Files {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Files").field("retained", &self.nodes.retained()).finish_non_exhaustive()
    }
}

//! How a tree is held in memory.
//!
//! A capture has thousands of tiny files, most of which a command never reads. So names and
//! contents share two buffers, and an entry costs no allocation of its own.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use super::{Backend, Cause, DirEntry, Fault, Kind};

/// What an entry costs beyond its name and contents, with its share of an index.
const ENTRY_COST: usize = 128;

/// A directory with more entries than this gets an index. A smaller one is searched in turn.
const UNINDEXED: u32 = 32;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct NodeId(usize);

impl NodeId {
    pub const ROOT: Self = Self(0);
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Content<'a> {
    Dir,
    File(&'a [u8]),
    Link(&'a str),
    /// A file whose bytes are not here.
    Unavailable(Cause),
}

#[derive(Clone)]
enum Stored {
    Dir { newest: Option<NodeId>, count: u32 },
    File(Range<usize>),
    Link(Range<usize>),
    Unavailable(Cause),
}

const EMPTY_DIR: Stored = Stored::Dir { newest: None, count: 0 };

#[derive(Clone)]
struct Node {
    name: Range<usize>,
    /// The entry that was added to the same directory before it. The root stands for none.
    older: NodeId,
    stored: Stored,
}

#[derive(Clone)]
pub(super) struct Nodes {
    nodes: Vec<Node>,
    /// Names and link targets.
    text: String,
    bytes: Vec<u8>,
    indices: BTreeMap<NodeId, HashMap<Box<str>, NodeId>>,
}

impl Nodes {
    pub fn new() -> Self {
        let root = Node { name: 0..0, older: NodeId::ROOT, stored: EMPTY_DIR };
        Self { nodes: vec![root], text: String::new(), bytes: Vec::new(), indices: BTreeMap::new() }
    }

    /// About how many bytes it takes.
    pub fn retained(&self) -> usize {
        self.nodes.len() * ENTRY_COST + self.text.len() + self.bytes.len()
    }

    fn name(&self, node: NodeId) -> &str {
        &self.text[self.nodes[node.0].name.clone()]
    }

    pub fn content(&self, node: NodeId) -> Content<'_> {
        match &self.nodes[node.0].stored {
            Stored::Dir { .. } => Content::Dir,
            Stored::File(range) => Content::File(&self.bytes[range.clone()]),
            Stored::Link(range) => Content::Link(&self.text[range.clone()]),
            Stored::Unavailable(cause) => Content::Unavailable(*cause),
        }
    }

    fn children(&self, dir: NodeId) -> impl Iterator<Item = NodeId> {
        let newest = match self.nodes[dir.0].stored {
            Stored::Dir { newest, .. } => newest,
            _ => None,
        };
        std::iter::successors(newest, |node| {
            Some(self.nodes[node.0].older).filter(|older| *older != NodeId::ROOT)
        })
    }

    pub fn child(&self, dir: NodeId, name: &str) -> Option<NodeId> {
        if matches!(self.nodes[dir.0].stored, Stored::Dir { count, .. } if count > UNINDEXED) {
            return self.indices[&dir].get(name).copied();
        }
        self.children(dir)
            .find(|node| self.nodes[node.0].name.len() == name.len() && self.name(*node) == name)
    }

    /// Adds an empty directory to `dir`, which must lack that name. Nothing is added below a link.
    pub fn add(&mut self, dir: NodeId, name: &str) -> Option<NodeId> {
        let node = NodeId(self.nodes.len());
        let Stored::Dir { newest, count } = &mut self.nodes[dir.0].stored else { return None };
        let older = newest.replace(node).unwrap_or(NodeId::ROOT);
        *count += 1;
        let needs_index = *count > UNINDEXED;
        let stored_name = self.keep_text(name);
        self.nodes.push(Node { name: stored_name, older, stored: EMPTY_DIR });
        if needs_index {
            self.index(dir, node, name);
        }
        Some(node)
    }

    fn index(&mut self, dir: NodeId, node: NodeId, name: &str) {
        if let Some(index) = self.indices.get_mut(&dir) {
            index.insert(name.into(), node);
            return;
        }
        let all = self.children(dir).map(|child| (self.name(child).into(), child)).collect();
        self.indices.insert(dir, all);
    }

    /// A directory that has entries stays as it is.
    pub fn set(&mut self, node: NodeId, content: Content<'_>) {
        if self.children(node).next().is_some() {
            return;
        }
        self.nodes[node.0].stored = match content {
            Content::Dir => EMPTY_DIR,
            Content::File(bytes) => {
                self.bytes.extend_from_slice(bytes);
                Stored::File(self.bytes.len() - bytes.len()..self.bytes.len())
            }
            Content::Link(target) => Stored::Link(self.keep_text(target)),
            Content::Unavailable(cause) => Stored::Unavailable(cause),
        };
    }

    fn keep_text(&mut self, text: &str) -> Range<usize> {
        self.text.push_str(text);
        self.text.len() - text.len()..self.text.len()
    }

    pub fn backend(&self) -> impl Backend {
        Cursor { nodes: self, trail: RefCell::default() }
    }
}

impl std::fmt::Debug for Nodes {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Nodes").field("retained", &self.retained()).finish_non_exhaustive()
    }
}

/// The last path that was followed. The next mostly shares all but its end.
#[derive(Clone, Default)]
pub(super) struct Trail {
    path: String,
    steps: Vec<Step>,
}

/// A directory on the trail, and where what is below it starts in the path.
#[derive(Clone, Copy)]
struct Step {
    dir: NodeId,
    end: usize,
}

impl Trail {
    /// The node at `path`, found by asking `child` for each part that is not on the trail.
    pub fn follow(
        &mut self,
        path: &str,
        mut child: impl FnMut(NodeId, &str) -> Option<NodeId>,
    ) -> Option<NodeId> {
        while let Some(step) = self.steps.last()
            && !path.starts_with(&self.path[..step.end])
        {
            self.steps.pop();
        }
        let mut step = self.steps.last().copied().unwrap_or(Step { dir: NodeId::ROOT, end: 0 });
        self.path.truncate(step.end);
        loop {
            let rest = &path[step.end..];
            let slash = rest.bytes().position(|byte| byte == b'/');
            let name = &rest[..slash.unwrap_or(rest.len())];
            let node = if matches!(name, "" | ".") { step.dir } else { child(step.dir, name)? };
            let Some(slash) = slash else { return Some(node) };
            self.path.push_str(&rest[..=slash]);
            step = Step { dir: node, end: self.path.len() };
            self.steps.push(step);
        }
    }
}

struct Cursor<'n> {
    nodes: &'n Nodes,
    trail: RefCell<Trail>,
}

impl Cursor<'_> {
    fn find(&self, path: &str) -> Result<NodeId, Fault> {
        let found = self.trail.borrow_mut().follow(path, |dir, name| self.nodes.child(dir, name));
        found.ok_or(Cause::Absent.into())
    }

    fn kind_of(&self, node: NodeId) -> Kind {
        match self.nodes.content(node) {
            Content::Dir => Kind::Dir,
            Content::Link(_) => Kind::Link,
            Content::Unavailable(Cause::NotAFile) => Kind::Special,
            Content::File(_) | Content::Unavailable(_) => Kind::File,
        }
    }
}

impl Backend for Cursor<'_> {
    fn kind(&self, path: &str) -> Result<Kind, Fault> {
        Ok(self.kind_of(self.find(path)?))
    }

    fn list(&self, path: &str) -> Result<Vec<DirEntry>, Fault> {
        let dir = self.find(path)?;
        if self.kind_of(dir) != Kind::Dir {
            return Err(Cause::Absent.into());
        }
        let mut entries = Vec::new();
        for node in self.nodes.children(dir) {
            entries.push(DirEntry { name: self.nodes.name(node).into(), kind: self.kind_of(node) });
        }
        entries.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        Ok(entries)
    }

    fn link(&self, path: &str) -> Result<String, Fault> {
        match self.nodes.content(self.find(path)?) {
            Content::Link(target) => Ok(target.into()),
            _ => Err(Cause::Absent.into()),
        }
    }

    fn read(&self, path: &str, max: usize) -> Result<Vec<u8>, Fault> {
        match self.nodes.content(self.find(path)?) {
            Content::File(bytes) => Ok(bytes[..bytes.len().min(max)].to_vec()),
            Content::Unavailable(cause) => Err(cause.into()),
            _ => Err(Cause::NotAFile.into()),
        }
    }
}

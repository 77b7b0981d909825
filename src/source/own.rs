//! The files of the reading process, which name users, pods and paths, and which no capture holds.

use super::{Medium, Reader, Source, live};
use crate::model::{Bytes, GroupId};

/// The size of a file system, and the room that is left in it.
pub(crate) struct Space {
    pub size: Bytes,
    pub free: Bytes,
}

impl Reader<'_> {
    /// Whether a live machine is read below another root than this process's own.
    pub fn is_rooted_elsewhere(&self) -> bool {
        self.source.medium == Medium::Live && self.source.mount.as_os_str() != "/"
    }

    /// Whether this is the `/` of the running process.
    pub fn is_own_root(&self) -> bool {
        self.is_live() && !self.is_rooted_elsewhere()
    }

    /// Runs `read` on the `/` of the process itself. It leaves no record, and no warning.
    pub fn as_process<T>(&self, read: impl FnOnce(&Reader<'_>) -> T) -> T {
        if self.is_rooted_elsewhere() && !self.aside(holds_saved_process) {
            return read(&Reader::new(&Source::live(), self.watch));
        }
        self.aside(read)
    }

    /// The same on the machine's `/`.
    pub fn aside<T>(&self, read: impl FnOnce(&Reader<'_>) -> T) -> T {
        read(&Reader::new(self.source, self.watch))
    }

    /// Of the file system that holds `path`, on a live machine.
    pub fn space(&self, path: &str) -> Option<Space> {
        self.is_live().then(|| live::space(&self.source.mounted(path)))?
    }

    /// The group that would let this process open `path`, on a live machine.
    pub fn missing_group(&self, path: &str) -> Option<GroupId> {
        self.is_live().then(|| live::missing_group(&self.source.mounted(path)))?
    }

    /// The link-free path of the regular file at `path`. The file is not opened.
    pub fn real_path(&self, path: &str) -> Option<String> {
        let (path, kind) = self.off_the_record(|| self.resolve("", path)).ok()?;
        (kind == super::Kind::File).then_some(path)
    }
}

/// The kernel's `/proc/self` is a link, so a folder of that name is a copy of some process's files.
fn holds_saved_process(root: &Reader<'_>) -> bool {
    let own = root.dir("/proc/self");
    own.path() == Ok("/proc/self") && (own.has("mountinfo") || own.has("limits"))
}

//! A made-up machine's files, before they go to memory or to disk.

use std::collections::BTreeMap;
use std::fmt::Display;

use crate::source::Files;

/// One entry of a made-up machine's file system.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Entry {
    /// A directory. One that holds other entries need not be listed.
    Dir,
    /// A file, with its contents.
    File(Vec<u8>),
    /// A symbolic link, with its target.
    Link(String),
}

#[derive(Default)]
pub(super) struct Tree {
    pub entries: BTreeMap<String, Entry>,
}

impl Tree {
    /// A text file, which ends in a newline as the kernel's do.
    pub fn text(&mut self, dir: &str, name: &str, text: impl Display) {
        self.bytes(dir, name, format!("{text}\n").into());
    }

    pub fn bytes(&mut self, dir: &str, name: &str, bytes: Vec<u8>) {
        self.entries.insert(format!("{dir}/{name}"), Entry::File(bytes));
    }

    pub fn dir(&mut self, path: &str) {
        self.entries.insert(path.into(), Entry::Dir);
    }

    /// A link within `sys`. It stays inside, so that `sys` can be mounted alone.
    pub fn link(&mut self, dir: &str, name: &str, target: &str) {
        let up = "../".repeat(dir.matches('/').count());
        let target = format!("{up}{}", target.trim_start_matches("sys/"));
        self.entries.insert(format!("{dir}/{name}"), Entry::Link(target));
    }

    /// Adds a class device below the function at `device`, and returns its directory.
    pub fn class_device(&mut self, device: &str, class: &str, name: &str) -> String {
        let dir = format!("{device}/{class}/{name}");
        self.link(&format!("sys/class/{class}"), name, &dir);
        // Tools read the function's address from the end of this link.
        let address = crate::source::file_name(device);
        self.entries.insert(format!("{dir}/device"), Entry::Link(format!("../../../{address}")));
        dir
    }

    pub fn files(&self) -> Files {
        let mut files = Files::new();
        for (path, entry) in &self.entries {
            match entry {
                Entry::Dir => files.dir(path),
                Entry::File(bytes) => files.file(path, bytes),
                Entry::Link(target) => files.link(path, target),
            };
        }
        files
    }

    #[cfg(unix)]
    pub fn write(&self, root: &std::path::Path) -> std::io::Result<()> {
        use std::{fs, io};

        fs::create_dir_all(root)?;
        // What is there could be another machine, or a real `/`.
        if fs::read_dir(root)?.next().is_some() {
            return Err(io::ErrorKind::DirectoryNotEmpty.into());
        }
        for (path, entry) in &self.entries {
            let path = root.join(path);
            fs::create_dir_all(path.parent().unwrap_or(root))?;
            match entry {
                Entry::Dir => fs::create_dir_all(path)?,
                Entry::File(bytes) => fs::write(path, bytes)?,
                Entry::Link(target) => std::os::unix::fs::symlink(target, path)?,
            }
        }
        Ok(())
    }
}

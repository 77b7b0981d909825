//! Where the dynamic loader would find a library. Nothing is loaded, and no library is opened.

use super::Process;
use crate::collect::sysfs::nccl_settings::absolute;
use crate::source::{Reader, file_name};

const CACHE: &str = "/etc/ld.so.cache";

/// Where glibc's and musl's loaders look last, on the 64-bit machines that have GPUs.
#[rustfmt::skip]
const SYSTEM_FOLDERS: &[&str] = &[
    "/lib/x86_64-linux-gnu", "/usr/lib/x86_64-linux-gnu",
    "/lib/aarch64-linux-gnu", "/usr/lib/aarch64-linux-gnu",
    "/lib/powerpc64le-linux-gnu", "/usr/lib/powerpc64le-linux-gnu",
    "/lib64", "/usr/lib64", "/lib", "/usr/lib",
];

pub(super) struct Libraries<'a> {
    root: &'a Reader<'a>,
    /// `LD_LIBRARY_PATH`.
    chosen_folders: Vec<String>,
    /// The paths in the loader's cache, in its order.
    cached: Vec<String>,
}

/// A library that the loader would take. Its paths can hold a user's name.
pub(super) struct Library {
    /// With links resolved, so that it ends in the library's full version.
    pub real_path: String,
    /// `LD_LIBRARY_PATH` leads to it.
    pub is_chosen: bool,
}

impl Library {
    pub fn folder(&self) -> &str {
        self.real_path.rsplit_once('/').map_or("", |(folder, _)| folder)
    }
}

impl<'a> Libraries<'a> {
    /// `None` where the input shows no libraries, and so cannot show that one is missing.
    pub fn of(process: &Process<'a>) -> Option<Self> {
        let root = process.root;
        let shows_any = || SYSTEM_FOLDERS.iter().any(|folder| root.dir(folder).exists());
        if !root.is_own_root() && (!process.is_in_view() || !shows_any()) {
            return None;
        }
        Self::below(root, process)
    }

    /// Those under `root`, which may show only some.
    pub fn below(root: &'a Reader<'a>, process: &Process<'_>) -> Option<Self> {
        let mut chosen_folders = Vec::new();
        for folder in
            process.variable("LD_LIBRARY_PATH").iter().flat_map(|list| list.split([':', ';']))
        {
            // An empty item means the working directory.
            let folder = if folder.is_empty() { "." } else { folder };
            chosen_folders.push(if root.is_live() { absolute(folder) } else { folder.into() });
        }
        let cache = root.read_named(CACHE, CACHE).ok()?.unwrap_or_default();
        Some(Self { root, chosen_folders, cached: cached_paths(&cache).unwrap_or_default() })
    }

    /// By a name such as `libcuda.so.1`. A program's own `RPATH` is not known.
    pub fn find(&self, name: &str) -> Option<Library> {
        self.copies(name).into_iter().next()
    }

    /// Every copy that the loader could reach, in the order in which it tries them.
    pub fn copies(&self, name: &str) -> Vec<Library> {
        let chosen = self.chosen_folders.iter().map(|folder| format!("{folder}/{name}"));
        let cached = self.cached.iter().filter(|path| file_name(path) == name).cloned();
        let system = SYSTEM_FOLDERS.iter().map(|folder| format!("{folder}/{name}"));
        let mut copies = Vec::new();
        for (position, path) in chosen.chain(cached).chain(system).enumerate() {
            if let Some(real_path) = self.root.real_path(&path) {
                copies.push(Library { real_path, is_chosen: position < self.chosen_folders.len() });
            }
        }
        copies
    }

    /// Every folder in which the loader finds libraries without its cache.
    pub fn folders(&self) -> impl Iterator<Item = &str> {
        self.chosen_folders.iter().map(String::as_str).chain(SYSTEM_FOLDERS.iter().copied())
    }
}

/// The 64-bit entries of `struct cache_file_new`, in glibc's `sysdeps/generic/dl-cache.h`.
fn cached_paths(file: &[u8]) -> Option<Vec<String>> {
    const MAGIC: &[u8] = b"glibc-ld.so.cache1.1";
    const HEADER_SIZE: usize = 48;
    const ENTRY_SIZE: usize = 24;
    /// `FLAG_X8664_LIB64`, `FLAG_POWERPC_LIB64` and `FLAG_AARCH64_LIB64`.
    const WIDE: [usize; 3] = [0x0300, 0x0500, 0x0a00];
    let word = |bytes: &[u8], at: usize| {
        Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?) as usize)
    };
    // Before glibc 2.32 a table in an older format comes first.
    let cache = &file[file.windows(MAGIC.len()).position(|bytes| bytes == MAGIC)?..];
    let mut paths = Vec::new();
    for entry in cache.get(HEADER_SIZE..)?.chunks_exact(ENTRY_SIZE).take(word(cache, MAGIC.len())?)
    {
        if WIDE.contains(&(word(entry, 0)? & 0xff00)) {
            let path =
                cache.get(word(entry, 8)?..)?.iter().take(256).take_while(|byte| **byte != 0);
            paths.push(String::from_utf8_lossy(&Vec::from_iter(path.copied())).into_owned());
        }
    }
    Some(paths)
}

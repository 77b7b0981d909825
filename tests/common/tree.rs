//! A machine's files, open to any change.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::Read;
use std::path::Path;

pub use gputopo::testing::Entry;
use gputopo::testing::Server;
use gputopo::{CaptureOptions, Files, Machine, Topology};
use tar::EntryType;

pub const KFD: &str = "sys/devices/virtual/kfd/kfd/topology/nodes";
pub const MANIFEST: &str = "gputopo-manifest.json";

/// Paths have no leading slash, and pass through no link.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Tree(pub BTreeMap<String, Entry>);

impl Tree {
    /// Every entry of a `.tree` file, read here and not by gputopo, so that a test of captures
    /// does not compare the readers with a recording of themselves.
    pub fn testdata(name: &str) -> Self {
        let text = std::fs::read_to_string(format!("testdata/{name}.tree")).unwrap();
        let mut tree = Self::default();
        let (mut dir, mut last) = (String::new(), String::new());
        for line in text.lines().skip(1).filter(|line| !line.is_empty() && !line.starts_with('#')) {
            if let Some(section) = line.strip_prefix("[/") {
                dir = section.trim_end_matches(']').into();
                tree.0.insert(dir.clone(), Entry::Dir);
            } else if line.starts_with([' ', '\t']) {
                let before = tree.text(&last);
                tree.set(&last, format!("{}{}\n", before.trim_start(), line.trim()));
            } else if let Some((name, target)) = line.split_once(" -> ") {
                tree.0.insert(format!("{dir}/{name}"), Entry::Link(target.into()));
            } else {
                let (name, value) = line.split_once(" =").unwrap();
                last = format!("{dir}/{name}");
                tree.set(&last, format!("{}\n", value.trim()));
            }
        }
        tree
    }

    pub fn made_up(server: &Server) -> Self {
        Self(server.entries().unwrap())
    }

    /// The files that gputopo reads of `machine`.
    pub fn of(machine: &Machine) -> Self {
        let mut tree = Self::untar(&capture(machine, CaptureOptions::default().processes(true)));
        tree.remove(MANIFEST);
        tree
    }

    pub fn untar(gzipped: &[u8]) -> Self {
        let mut tree = Self::default();
        for entry in tar::Archive::new(flate2::read::GzDecoder::new(gzipped)).entries().unwrap() {
            let mut entry = entry.unwrap();
            let path = entry.path().unwrap().to_str().unwrap().trim_end_matches('/').to_owned();
            let mut bytes = Vec::new();
            entry.read_to_end(&mut bytes).unwrap();
            let entry = match entry.header().entry_type() {
                EntryType::Directory => Entry::Dir,
                EntryType::Symlink => {
                    Entry::Link(entry.link_name().unwrap().unwrap().to_str().unwrap().into())
                }
                _ => Entry::File(bytes),
            };
            tree.0.insert(path, entry);
        }
        tree
    }

    pub fn set(&mut self, path: impl Into<String>, contents: impl AsRef<[u8]>) -> &mut Self {
        self.0.insert(path.into(), Entry::File(contents.as_ref().into()));
        self
    }

    /// Sets each `name=text` of `files`, which are split by `;`, below `dir`.
    pub fn set_all(&mut self, dir: &str, files: &str) -> &mut Self {
        for (name, text) in files.split(';').filter_map(|file| file.trim().split_once('=')) {
            self.set(format!("{dir}/{name}"), format!("{text}\n"));
        }
        self
    }

    /// A relative link to `target`, which is given from the root.
    pub fn link(&mut self, path: impl Into<String>, target: &str) -> &mut Self {
        let path = path.into();
        let up = "../".repeat(path.matches('/').count());
        self.0.insert(path, Entry::Link(format!("{up}{target}")));
        self
    }

    #[track_caller]
    pub fn remove(&mut self, path: &str) -> &mut Self {
        let (before, below) = (self.0.len(), format!("{path}/"));
        self.0.retain(|known, _| known != path && !known.starts_with(&below));
        assert!(self.0.len() < before, "there is no {path}");
        self
    }

    #[track_caller]
    pub fn bytes(&self, path: &str) -> &[u8] {
        let Some(Entry::File(bytes)) = self.0.get(path) else { panic!("{path} is no file") };
        bytes
    }

    pub fn text(&self, path: &str) -> String {
        String::from_utf8_lossy(self.bytes(path)).into_owned()
    }

    #[track_caller]
    pub fn replace(&mut self, path: &str, from: &str, to: &str) -> &mut Self {
        let text = self.text(path);
        assert!(text.contains(from), "{path} has no {from}");
        self.set(path, text.replace(from, to))
    }

    /// The directory of the function at `address`, whose domain may be left out.
    #[track_caller]
    pub fn pci(&self, address: impl Display) -> String {
        let ending = format!("{address}/class");
        let class = self.0.keys().find(|path| path.ends_with(&ending));
        class.unwrap_or_else(|| panic!("there is no {address}")).trim_end_matches("/class").into()
    }

    pub fn set_pci(&mut self, address: impl Display, files: &str) -> &mut Self {
        self.set_all(&self.pci(address), files)
    }

    pub fn set_config(&mut self, address: &str, bytes: impl AsRef<[u8]>) -> &mut Self {
        self.set(format!("{}/config", self.pci(address)), bytes)
    }

    /// Adds the function whose directory is `path` below `sys/devices`, and returns the directory.
    pub fn add_pci(&mut self, path: &str, ids: &str, class: &str, numa_node: i32) -> String {
        let (dir, (vendor, device)) = (format!("sys/devices/{path}"), ids.split_once(':').unwrap());
        self.link(format!("sys/bus/pci/devices/{}", path.rsplit('/').next().unwrap()), &dir);
        self.set_all(
            &dir,
            &format!(
                "vendor=0x{vendor}; device=0x{device}; class=0x{class}; numa_node={numa_node}"
            ),
        );
        dir
    }

    pub fn bind(&mut self, dir: &str, driver: &str) -> &mut Self {
        self.link(format!("{dir}/driver"), &format!("sys/bus/pci/drivers/{driver}"))
    }

    pub fn add_rdma(&mut self, dir: &str, name: &str) -> &mut Self {
        let own = format!("{dir}/infiniband/{name}");
        self.link(format!("sys/class/infiniband/{name}"), &own)
            .set_all(&own, "ports/1/state=4: ACTIVE; ports/1/rate=200 Gb/sec (4X HDR)")
    }

    /// Adds an adapter with one active port, and returns its directory.
    pub fn add_nic(&mut self, path: &str, numa_node: i32, name: &str, port: &str) -> String {
        let dir = self.add_pci(path, "15b3:101b", "020700", numa_node);
        self.add_rdma(&dir, name).set_all(&format!("{dir}/infiniband/{name}/ports/1"), port);
        dir
    }

    /// Gives the RDMA device `name` a verbs node, and puts that in `/dev` if it is `granted`.
    pub fn add_verbs(&mut self, number: u32, name: &str, granted: bool) -> &mut Self {
        if granted {
            self.set(format!("dev/infiniband/uverbs{number}"), "");
        }
        self.set(format!("sys/class/infiniband_verbs/uverbs{number}/ibdev"), name)
    }

    /// Sets a variable of the process that took the snapshot.
    pub fn set_variable(&mut self, name: &str, value: &str) -> &mut Self {
        let sections = serde_json::json!({ "topology": {}, "health": {}, "view": { "variables": { name: value } } });
        self.set(MANIFEST, serde_json::json!({ "format": 1, "sections": sections }).to_string())
    }

    /// Adds a KFD node, with `properties` split by commas.
    pub fn add_kfd_node(&mut self, id: u32, properties: &str) -> &mut Self {
        self.link("sys/class/kfd/kfd", "sys/devices/virtual/kfd/kfd")
            .set(format!("{KFD}/{id}/properties"), properties.replace(", ", "\n"))
    }

    /// Takes a function out of PCI and out of NVIDIA's list, as if its card were pulled.
    pub fn unplug(&mut self, address: &str) -> &mut Self {
        let names = |text: &str| text.split('/').any(|part| part.ends_with(address));
        self.0.retain(|path, entry| {
            !names(path) && !matches!(entry, Entry::Link(target) if names(target))
        });
        self
    }

    pub fn machine(&self) -> Result<Machine, gputopo::Error> {
        let mut files = Files::new();
        for (path, entry) in &self.0 {
            match entry {
                Entry::Dir => files.dir(path),
                Entry::File(bytes) => files.file(path, bytes),
                Entry::Link(target) => files.link(path, target),
            };
        }
        Machine::from_files(files)
    }

    pub fn topology(&self) -> Topology {
        self.machine().unwrap().topology().unwrap()
    }

    pub fn tar(&self) -> Vec<u8> {
        let mut tar = tar::Builder::new(Vec::new());
        self.append_to(&mut tar);
        tar.into_inner().unwrap()
    }

    pub fn append_to(&self, tar: &mut tar::Builder<Vec<u8>>) {
        for (path, entry) in &self.0 {
            match entry {
                Entry::Dir => append(tar, EntryType::Directory, path, &[], ""),
                Entry::File(bytes) => append(tar, EntryType::Regular, path, bytes, ""),
                Entry::Link(target) => append(tar, EntryType::Symlink, path, &[], target),
            }
        }
    }

    pub fn renamed(&self, rename: impl Fn(&str) -> Option<String>) -> Self {
        Self(
            self.0
                .iter()
                .filter_map(|(path, entry)| Some((rename(path)?, entry.clone())))
                .collect(),
        )
    }

    pub fn write(&self, root: &Path) {
        for (path, entry) in &self.0 {
            let path = root.join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            match entry {
                Entry::Dir => std::fs::create_dir_all(path),
                Entry::File(bytes) => std::fs::write(path, bytes),
                Entry::Link(target) => std::os::unix::fs::symlink(target, path),
            }
            .unwrap();
        }
    }

    pub fn unpacked(&self) -> tempfile::TempDir {
        let dir = tempfile::tempdir().unwrap();
        self.write(dir.path());
        dir
    }
}

pub fn capture(machine: &Machine, options: CaptureOptions) -> Vec<u8> {
    let mut archive = Vec::new();
    machine.capture(&mut archive, options).unwrap();
    archive
}

/// Appends an entry under any name at all, which the `tar` crate's own methods would not.
pub fn append(
    tar: &mut tar::Builder<Vec<u8>>,
    kind: EntryType,
    path: &str,
    contents: &[u8],
    target: &str,
) {
    const SHORT: usize = 100;
    for (kind, name) in [(EntryType::GNULongLink, target), (EntryType::GNULongName, path)] {
        if name.len() > SHORT {
            append(tar, kind, "././@LongLink", format!("{name}\0").as_bytes(), "");
        }
    }
    let mut header = tar::Header::new_gnu();
    let fields = header.as_old_mut();
    for (field, text) in [(&mut fields.name, path), (&mut fields.linkname, target)] {
        field.iter_mut().zip(text.bytes()).for_each(|(slot, byte)| *slot = byte);
    }
    header.set_entry_type(kind);
    header.set_mode(0o755);
    header.set_size(contents.len() as u64);
    header.set_cksum();
    tar.append(&header, contents).unwrap();
}

/// Config space of a function that responds, with this ACS control word.
pub fn config_space(acs_control: u8) -> Vec<u8> {
    let mut bytes = vec![0; 4096];
    bytes[..4].copy_from_slice(&[0x00, 0x10, 0x10, 0xc0]);
    bytes[0x100..0x108].copy_from_slice(&[0x0d, 0, 0x01, 0, 0x1f, 0, acs_control, 0]);
    bytes
}

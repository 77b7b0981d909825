//! Bounds on untrusted input. `docs/snapshots.md` states each one.

use super::{Error, ErrorKind};

const MIB: u64 = 1 << 20;

/// A named bound, so that every refusal can say which one was passed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Limit {
    name: &'static str,
    pub max: u64,
    in_bytes: bool,
}

const fn bytes(name: &'static str, max: u64) -> Limit {
    Limit { name, max, in_bytes: true }
}

const fn count(name: &'static str, max: u64) -> Limit {
    Limit { name, max, in_bytes: false }
}

#[cfg(feature = "archive")]
pub(crate) mod archive {
    use super::{Limit, MIB, bytes, count};

    pub const SIZE: Limit = bytes("archive size", 8192 * MIB);
    /// Of all the archives and compressed files within one another, together.
    pub const UNPACKED: Limit = bytes("total unpacked size", 16_384 * MIB);
    pub const NESTING: Limit = count("archive nesting depth", 6);
    /// The index is at the end, so one that is not on disk is held in memory.
    pub const PIPED_ZIP: Limit = bytes("piped zip file size", 160 * MIB);
    pub const HEADER: Limit = bytes("archive header size", MIB);
    pub const MEMBERS: Limit = count("compressed member count", 100_000);
    pub const WINDOW: Limit = bytes("decompression window", 128 * MIB);
}

#[cfg(feature = "binaries")]
pub(crate) mod binary {
    use super::{Limit, MIB, bytes, count};

    pub const MEMBER_SIZE: Limit = bytes("wheel member size", 2048 * MIB);
    pub const WHEEL_SIZE: Limit = bytes("unpacked wheel size", 16_384 * MIB);
    pub const TARGETS: Limit = count("targets in one container", 256);
    pub const CONTAINERS: Limit = count("unlike container count", 4096);
}

pub(crate) const ENTRIES: Limit = count("entry count", 1_000_000);
pub(crate) const RETAINED: Limit = bytes("retained bytes", 160 * MIB);
pub(crate) const FILE_SIZE: Limit = bytes("file size", MIB);
pub(crate) const TEXT_SIZE: Limit = bytes("text input size", 32 * MIB);
pub(crate) const LINES: Limit = count("line count", 2_000_000);
/// These two are streamed, and are bound by neither of the limits above.
pub(crate) const LOG_SIZE: Limit = bytes("kernel log or bug report size", 512 * MIB);
pub(crate) const SCAN: Limit = bytes("bytes read in one scan", 256 * MIB);
pub(crate) const PATH_LENGTH: Limit = count("path length", 4096);
pub(crate) const PATH_DEPTH: Limit = count("path depth", 256);
pub(crate) const LINK_DEPTH: Limit = count("link depth", 40);
pub(crate) const SEARCHED_DIRS: Limit = count("searched directory count", 10_000);
pub(crate) const CPU_ID: Limit = count("CPU id", 32_767);
pub(crate) const NUMA_ID: Limit = count("NUMA node id", 1023);
pub(crate) const PCI_DEPTH: Limit = count("PCI nesting depth", 64);
pub(crate) const FUNCTIONS: Limit = count("PCI function count", 32_768);
pub(crate) const GPUS: Limit = count("GPU count", 1024);
pub(crate) const NICS: Limit = count("NIC count", 1024);
pub(crate) const KFD_NODES: Limit = count("KFD node count", 4096);
pub(crate) const FABRIC_LINKS: Limit = count("links of one GPU", 256);
pub(crate) const IMPORTS: Limit = count("saved output count", 256);
/// The files of a folder or an archive that are no part of a machine's tree.
pub(crate) const LOOSE_FILES: Limit = count("loose file count", 1024);
#[cfg(feature = "listings")]
pub(crate) const XML_DEPTH: Limit = count("XML nesting depth", 128);
pub(crate) const IMPORTED_COLUMNS: Limit = count("saved matrix width", 256);
/// In the output of one job.
#[cfg(feature = "listings")]
pub(crate) const HOSTS: Limit = count("host count", 4096);
pub(crate) const TASKS: Limit = count("task count", 65_536);
pub(crate) const WARNINGS: Limit = count("warning count", 10_000);

impl Limit {
    pub fn allows(self, amount: impl TryInto<u64>) -> bool {
        amount.try_into().is_ok_and(|amount| amount <= self.max)
    }

    pub fn check(self, amount: impl TryInto<u64>) -> Result<(), Error> {
        if self.allows(amount) { Ok(()) } else { Err(self.error()) }
    }

    pub fn error(self) -> Error {
        Error::new(ErrorKind::Limit, self.to_string())
    }
}

impl std::fmt::Display for Limit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.in_bytes {
            true => write!(f, "past the {} limit of {} MiB", self.name, self.max / MIB),
            false => write!(f, "past the {} limit of {}", self.name, self.max),
        }
    }
}

//! `/dev/kmsg`, the one device file that is opened. Reading it takes nothing from other readers.

use std::io::{self, BufRead, Read};
use std::path::Path;

use super::{Cause, Fault};

pub(super) const PATH: &str = "/dev/kmsg";

/// Far above the size of the kernel's buffer. It ends the read of a log that grows as fast.
const MOST_BYTES: u64 = 256 << 20;
/// The kernel hands over one record for each read, and fails if it does not fit.
const LONGEST_RECORD: usize = 16 << 10;

/// Gives each line to `take`, and returns whether it reached the end.
pub(super) fn read(path: &Path, take: &mut dyn FnMut(&str)) -> Result<bool, Fault> {
    let mut log = io::BufReader::with_capacity(LONGEST_RECORD, open(path)?.take(MOST_BYTES));
    let mut line = Vec::new();
    loop {
        line.clear();
        match log.by_ref().take(LONGEST_RECORD as u64).read_until(b'\n', &mut line) {
            Ok(0) => return Ok(log.get_ref().limit() > 0),
            Ok(_) => take(&String::from_utf8_lossy(&line)),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Ok(true),
            // The kernel overwrote the next record, and goes on with the oldest that it has.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {}
            Err(error) => return Err(error.into()),
        }
    }
}

/// Containers put other devices here, such as the console, and those are left unopened.
#[cfg(target_os = "linux")]
fn open(path: &Path) -> Result<std::fs::File, Fault> {
    use rustix::fs::{self, FileType, Mode, OFlags};

    let status = fs::lstat(path)?;
    match FileType::from_raw_mode(status.st_mode) {
        FileType::CharacterDevice if status.st_rdev == fs::makedev(1, 11) => {}
        FileType::RegularFile => {}
        _ => return Err(Cause::Absent.into()),
    }
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    Ok(fs::open(path, flags, Mode::empty())?.into())
}

#[cfg(not(target_os = "linux"))]
fn open(_: &Path) -> Result<std::fs::File, Fault> {
    Err(Cause::Absent.into())
}

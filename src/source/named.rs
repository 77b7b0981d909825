//! Settings files whose paths a user chose, and which therefore cannot be on the allow-list.

use super::allow::Access;
use super::{Cause, Entry, Fault, Reader, split_last};

impl Reader<'_> {
    /// The regular file at `path`, which a capture knows only as `kept_as`: the path can hold a
    /// user's name. `None` where a program of this user would find nothing to read there.
    ///
    /// A capture holds none of its bytes, unless they are given to [`keep`](Self::keep).
    pub fn read_named(&self, path: &str, kept_as: &str) -> Result<Option<Vec<u8>>, Fault> {
        let read = self.off_the_record(|| {
            let (path, kind) = self.resolve("", path)?;
            // The kernel's files can act when read.
            if path.starts_with("/sys/") || path.starts_with("/proc/") {
                return Err(Cause::NotAllowed.into());
            }
            self.read_as(&path, kind, Access::Text)
        });
        match read {
            Ok(bytes) => Ok(Some(bytes)),
            Err(Fault { cause: Cause::Absent | Cause::Denied | Cause::NotAFile, .. }) => Ok(None),
            Err(fault) => {
                self.record(split_last(kept_as).0, || Entry::Dir);
                Err(self.record_fault(kept_as, fault))
            }
        }
    }

    /// Has a capture hold `contents` at `path`, which must be on the allow-list.
    pub fn keep(&self, path: &str, contents: impl FnOnce() -> String) {
        debug_assert!(Access::of(path).is_some(), "{path} is not on the allow-list");
        self.record(split_last(path).0, || Entry::Dir);
        self.record(path, || Entry::File(contents().into()));
    }
}

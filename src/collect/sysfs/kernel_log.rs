//! The machine's own kernel log.

use crate::formats::kernel_log::parse::{Digest, events};
use crate::model::{KernelLog, Unknown};
use crate::source::Reader;

/// `None` where the machine or its snapshot has no `/dev/kmsg`.
pub(super) fn read(reader: &Reader<'_>) -> Option<KernelLog> {
    let mut digest = Digest::default();
    match reader.kernel_log(&mut |line| digest.push(line)) {
        Ok(true) => {}
        Ok(false) => digest.break_off(),
        Err(Unknown::Absent) => return None,
        Err(reason) => return Some(KernelLog { unread: Some(reason), ..KernelLog::default() }),
    }
    let kept = digest.finish();
    reader.record_kernel_log(&kept);
    Some(events(&kept))
}

//! The text of dmesg, the journal or syslog. Its parser also reads a machine's own `/dev/kmsg`.

// Without `listings`, only that is read.
#![cfg_attr(not(feature = "listings"), allow(dead_code))]

mod collect;
pub(crate) mod parse;

use super::format::{Format, Log, LogDigest, Spot};
use super::paste;
use super::unread::FABRIC_MANAGER_SIGN;
use crate::evidence::Account;
use crate::model::{Error, ImportKind};
use crate::redact::Redactor;
use parse::{Digest, is_log};

#[derive(Debug)]
pub(super) struct LogText;

impl Format for LogText {
    fn kind(&self) -> ImportKind {
        ImportKind::KernelLog
    }

    fn spots(&self) -> &'static [Spot] {
        &[Spot::Log(Log { is_in: has_log, digest: || Box::new(Digest::default()) })]
    }

    fn read(&self, text: &str) -> Result<Vec<Account>, Error> {
        let log = parse::events(text);
        collect::require_one_host(&log)?;
        Ok(vec![collect::account(log)])
    }

    fn cut(&self, text: &str, _processes: bool) -> String {
        // Only faults, cures and their times: no host names, process names or other fields.
        Digest::of(text).finish()
    }

    fn redact(&self, text: &str, redactor: &mut Redactor) -> String {
        redactor.kernel_log(text)
    }

    fn is_privileged(&self, _text: &str) -> bool {
        true
    }
}

impl LogDigest for Digest {
    fn push(&mut self, line: &str) {
        Digest::push(self, line);
    }

    fn finish(self: Box<Self>) -> String {
        Digest::finish(*self)
    }
}

/// Whether `text` is a kernel log, or has one among other output.
fn has_log(text: &str) -> bool {
    if !text.contains(FABRIC_MANAGER_SIGN) && is_log(text) {
        return true;
    }
    let is_kernels =
        |line: &&str| paste::has_kernel_stamp(line) && !line.contains(FABRIC_MANAGER_SIGN);
    is_log(&text.split_inclusive('\n').filter(is_kernels).collect::<String>())
}

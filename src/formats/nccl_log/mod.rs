//! What NCCL and RCCL print under `NCCL_DEBUG=INFO`, among a job's other output.

mod channel;
mod collect;
mod digest;
mod event;
mod graph;
mod line;
mod problems;
mod record;
mod redact;

use super::format::{Format, JobLog, Spot};
use super::hosts;
use crate::evidence::Account;
use crate::model::{Error, ImportKind};
use crate::redact::Redactor;
use digest::{Digest, HostLines};

#[derive(Debug)]
pub(super) struct NcclLog;

impl Format for NcclLog {
    fn kind(&self) -> ImportKind {
        ImportKind::NcclLog
    }

    fn spots(&self) -> &'static [Spot] {
        &[Spot::JobLog(JobLog { is_in: has_log, digest: || Box::new(Digest::default()) })]
    }

    fn read(&self, text: &str) -> Result<Vec<Account>, Error> {
        match &Digest::of(text)[..] {
            [] => Ok(Vec::new()),
            [host] => Ok(vec![collect::account(host)]),
            several => Err(hosts::refusal(several.iter().map(|host| host.name.as_str()))),
        }
    }

    fn cut(&self, text: &str, _processes: bool) -> String {
        let hosts = Digest::of(text).into_iter().map(HostLines::without_pids);
        hosts.map(|host| host.to_string()).collect()
    }

    fn redact(&self, text: &str, redactor: &mut Redactor) -> String {
        let hosts = Digest::of(text).into_iter();
        hosts.map(|host| redact::host(host, redactor).to_string()).collect()
    }

    fn can_show_faults(&self) -> bool {
        false
    }
}

fn has_log(text: &str) -> bool {
    text.lines().any(|text| line::Line::read(text).is_some())
}

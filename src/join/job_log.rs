//! A job's log beside a better source.
//!
//! It shows a few devices, as they were then and as a topology file may have told them. So it
//! describes the machine only where nothing else does.

use std::borrow::Cow;

use super::mismatch::mismatch;
use crate::evidence::{Account, Coverage, Evidence, IfNoGpu};
use crate::model::{Error, GpuRecord};

/// `evidence`, less the devices of a log that something else outranks.
pub(super) fn weighed(evidence: &Evidence) -> Cow<'_, Evidence> {
    let accounts = &evidence.accounts;
    let is_outranked = evidence.dump.is_some() || accounts.iter().any(Account::outranks_job_log);
    if !is_outranked || accounts.iter().all(|account| account.nccl_log.is_none()) {
        return Cow::Borrowed(evidence);
    }
    let mut evidence = evidence.clone();
    for account in evidence.accounts.iter_mut().filter(|account| account.nccl_log.is_some()) {
        *account = Account {
            import: account.import.take(),
            nccl_log: account.nccl_log.take(),
            warnings: std::mem::take(&mut account.warnings),
            if_no_gpu: IfNoGpu::clone(&account.if_no_gpu),
            ..Account::new(account.basis, Coverage::Logged, account.name)
        };
    }
    Cow::Owned(evidence)
}

/// One GPU that has gone since may be why the job failed. Where all have, it ran elsewhere.
pub(super) fn require_same_machine(accounts: &[&Account], gpus: &[GpuRecord]) -> Result<(), Error> {
    // RCCL gives a partition a function of its own.
    let ours: Option<Vec<_>> = gpus.iter().map(|gpu| Some(gpu.address?.function_zero())).collect();
    let Some(ours) = ours.filter(|ours| !ours.is_empty()) else { return Ok(()) };
    for account in accounts {
        let logged = account.nccl_log.iter().flat_map(|log| &log.gpus);
        let theirs: Vec<_> = logged.filter_map(|gpu| gpu.address).collect();
        if let Some(first) = theirs.first()
            && !theirs.iter().any(|address| ours.contains(&address.function_zero()))
        {
            return Err(mismatch(format_args!("it has no GPU at {first}")).into_error(account));
        }
    }
    Ok(())
}

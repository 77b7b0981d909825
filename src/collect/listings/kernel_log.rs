//! A kernel log's faults, and the GPUs that they name.

use std::collections::BTreeSet;

use crate::collect::{Account, Coverage, GpuReport, Silence};
use crate::model::{Basis, Error, EventKind, GpuRecord, KernelEvent, KernelLog, Vendor};

const FELL_OFF_BUS: u32 = 79;

pub(super) fn account(events: Vec<KernelEvent>) -> Account {
    let mut account = Account::new(Basis::Imported, Coverage::Logged, "the kernel log");
    let of_gpu = |event: &&KernelEvent| {
        matches!(
            event.kind,
            EventKind::Xid { .. } | EventKind::FellOffBus | EventKind::FailedToStart
        )
    };
    let addresses: BTreeSet<_> = events.iter().filter(of_gpu).map(|event| event.address).collect();
    account.gpus = addresses
        .into_iter()
        .map(|address| GpuReport::new(GpuRecord::new(Vendor::Nvidia, Some(address))))
        .collect();
    let losses = events.iter().filter(|event| {
        !event.is_past
            && matches!(
                event.kind,
                EventKind::FellOffBus | EventKind::Xid { number: FELL_OFF_BUS, .. }
            )
    });
    account.unresponsive = losses.map(|event| event.address).collect();
    if events.is_empty() {
        account.silence = Silence::Refusal(Error::incomplete(
            "the kernel log shows no fault and names no GPU; give it with --with, beside `lspci \
             -nnvvv` or a capture",
        ));
    } else {
        account.silence = Silence::Doubt(crate::Warning::incomplete(
            "the kernel log names no GPU, which does not show that there is none",
        ));
    }
    account.log = Some(KernelLog { events });
    account
}

//! A kernel log's faults, and the GPUs that they name.

use std::collections::BTreeMap;

use crate::collect::{Account, Coverage, GpuReport, Silence};
use crate::model::{Basis, Error, GpuRecord, KernelLog, Text};

pub(super) fn account(log: KernelLog) -> Account {
    let mut account = Account::new(Basis::Imported, Coverage::Logged, "the kernel log");
    let gpus: BTreeMap<_, _> =
        log.events.iter().filter_map(|event| event.address.zip(event.gpu_vendor())).collect();
    for (address, vendor) in gpus {
        account.gpus.push(GpuReport::new(GpuRecord::new(vendor, Some(address))));
    }
    account.unresponsive = log.lost_gpus().collect();
    account.partial = log.gap.map(|gap| Text::new(gap.reason()));
    if log.events.is_empty() {
        account.silence = Silence::Refusal(Error::incomplete(
            "the kernel log shows no fault and names no GPU; give it with --with, beside `lspci \
             -nnvvv` or a capture",
        ));
    } else {
        account.silence = Silence::Doubt(crate::Warning::incomplete(
            "the kernel log names no GPU, which does not show that there is none",
        ));
    }
    account.log = Some(log);
    account
}

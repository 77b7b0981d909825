//! A kernel log's faults, and the GPUs that they name.

use std::collections::BTreeMap;

use crate::evidence::{Account, Coverage, GpuReport, IfNoGpu};
use crate::model::{Basis, Error, GpuRecord, KernelLog, LogGap, Remedy, Text};

/// One host's boot would seem to cure another's fault.
pub(super) fn require_one_host(log: &KernelLog) -> Result<(), Error> {
    match log.gap {
        Some(gap @ LogGap::SeveralHosts) => Err(Error::several_machines(format!(
            "{}; keep one host's lines, or give its `dmesg`",
            gap.reason()
        ))),
        _ => Ok(()),
    }
}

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
        account.if_no_gpu = IfNoGpu::Refuse(
            Error::incomplete(
                "the kernel log shows no fault and names no GPU; give it beside \
             `lspci -nnvvv` or a capture",
            )
            .remedied_by(Remedy::ImportIntoMachine),
        );
    } else {
        account.if_no_gpu = IfNoGpu::Warn(crate::Warning::incomplete(
            "the kernel log names no GPU, which does not show that there is none",
        ));
    }
    account.log = Some(log);
    account
}

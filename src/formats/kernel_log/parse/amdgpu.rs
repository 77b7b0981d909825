//! amdgpu's and KFD's messages, from `drivers/gpu/drm/amd` in Linux.

use super::entry::{Entry, Sign, find, look_up, reporter};
use super::line::address;
use crate::model::{AmdFault, EventKind, LogDriver};

const fn fault(fault: AmdFault) -> Sign {
    Sign::Fault(EventKind::Amd(fault))
}

const FAILED_TO_START: Sign = Sign::Fault(EventKind::FailedToStart);

/// The first that fits is taken.
#[rustfmt::skip]
const MESSAGES: &[(&str, Sign)] = {
    use AmdFault::*;
    &[
        // amdgpu_ras.c, amdgpu_aca.c, kfd_int_process_v9.c
        ("uncorrectable hardware error(ERREVENT_ATHUB_INTERRUPT) detected!", fault(FatalInterrupt)),
        ("uncorrectable hardware error(", fault(FatalInterrupt)),
        ("Uncorrectable error detected in UMC", fault(Uncorrectable)),
        ("RAS poison consumption", fault(PoisonConsumed)),
        ("poison is consumed by client", fault(PoisonConsumed)),
        ("Poison is created", fault(Deferred)),
        ("Accelerator Check Architecture events logged", fault(CheckRecord)),
        // amdgpu_ras_eeprom.c
        ("RAS records:* exceeds 90% of threshold:*", fault(NearBadPageLimit)),
        ("RAS records:* exceed threshold:*", fault(BadPageLimit)),
        ("Saved bad pages * reaches threshold value *", fault(BadPageLimit)),
        // amdgpu_job.c, kfd_device_queue_manager.c
        ("ring * timeout, but soft recovered", fault(SoftRecovered)),
        ("ring * timeout, signaled", fault(Hang)),
        ("qcm fence wait loop timeout expired", fault(Hang)),
        ("The cp might be in an unrecoverable state", fault(Hang)),
        ("MES might be in unrecoverable state", fault(Hang)),
        ("Ring * reset succeeded", Sign::QueueReset),
        ("GPU Recovery Failed: *", fault(ResetFailed)),
        // amdgpu_ib.c
        ("IB test failed on uvd", fault(VideoTestFailed)),
        ("IB test failed on vce", fault(VideoTestFailed)),
        ("IB test failed on vcn", fault(VideoTestFailed)),
        ("IB test failed on vpe", fault(VideoTestFailed)),
        ("IB test failed on jpeg", fault(VideoTestFailed)),
        ("IB test failed on *", fault(RingTestFailed)),
        // amdgpu_device.c, amdgpu_kms.c
        ("resume of IP block <*> failed", fault(ResumeFailed)),
        ("GPU reset begin!", fault(ResetBegun)),
        ("GPU reset(*) succeeded", Sign::DeviceReset),
        ("GPU reset(*) failed", fault(ResetFailed)),
        ("GPU reset end with ret = -*", fault(ResetFailed)),
        ("ASIC reset failed with error", fault(ResetFailed)),
        ("PCIe error recovery failed", fault(ResetFailed)),
        ("device lost from bus", Sign::Fault(EventKind::FellOffBus)),
        ("Fatal error during GPU init", FAILED_TO_START),
        ("amdgpu_device_ip_init failed", FAILED_TO_START),
        ("amdgpu_device_ip_late_init failed", FAILED_TO_START),
        ("probe with driver amdgpu failed with error *", FAILED_TO_START),
        ("amdgpu kernel modesetting enabled", Sign::DriverLoaded),
        // gmc_v*.c
        ("page fault", fault(PageFault)),
        ("GPU fault detected", fault(PageFault)),
        // smu_cmn.c, amdgpu_smu.c, smu_v*.c
        ("SMU: I'm not done with your previous command", fault(SmuSilent)),
        ("SMU: response:0xFFFFFFFF", fault(SmuSilent)),
        ("Failed to send message *, response 0xffffffff", fault(SmuSilent)),
        ("SMU is in hanged state", fault(SmuSilent)),
        ("GPU over temperature range(SW CTF) detected", fault(Overheated)),
        ("GPU HW Critical Temperature Fault(aka CTF) detected", fault(Overheated)),
        ("System is going to shutdown due to GPU * CTF", fault(Overheated)),
        // amdgpu_xgmi.c, amdgpu_ras.c
        ("xgmi link training failed", fault(Xgmi)),
        ("XGMI: Failed to add node", fault(Xgmi)),
        ("XGMI: Failed to initialize xgmi session", fault(Xgmi)),
        ("XGMI: Get topology failure", fault(Xgmi)),
        ("XGMI: Set topology failure", fault(Xgmi)),
    ]
};

pub(super) fn read(message: &str) -> Option<Entry> {
    let device = reporter(message).map(|(_, address)| address);
    let entry = |sign, words: &str| Entry::of_device(sign, LogDriver::Amdgpu, device, words);
    if let Some((before, _)) = message.split_once(" hardware errors detected in ") {
        let (kind, words) = counted_errors(message, before)?;
        return Some(entry(fault(kind), &words));
    }
    let Some((sign, words)) = look_up(message, MESSAGES) else { return of_probe(message) };
    // The name is also in stack traces and lists of modules, beside other code's page faults.
    (device.is_some() || sign != fault(AmdFault::PageFault)).then(|| entry(sign, words))
}

/// `3 new uncorrectable hardware errors detected in umc block`. Totals are printed at 0 too.
fn counted_errors(message: &str, before: &str) -> Option<(AmdFault, String)> {
    let mut words = before.rsplit(' ').filter(|word| *word != "new");
    let class = words.next()?;
    let kind = match class {
        "uncorrectable" => AmdFault::Uncorrectable,
        "deferred" => AmdFault::Deferred,
        "correctable" => AmdFault::Corrected,
        _ => return None,
    };
    // A newer kernel puts the event's number first, as in `{1}3`.
    let count: u64 = words.next()?.rsplit('}').next()?.parse().ok().filter(|count| *count > 0)?;
    let place = find(message, "detected in total in * block")
        .or_else(|| find(message, "detected in *"))?
        .trim_end_matches(" block");
    Some((kind, format!("{count} {class} hardware errors {place} block")))
}

/// The messages that name their device at the end, or in the middle.
fn of_probe(message: &str) -> Option<Entry> {
    let word_after = |words| message.split_once(words)?.1.split(' ').next();
    if message.contains("failed with error") {
        let device = address(word_after("amdgpu: probe of ")?)?;
        let text = format!("[drm] amdgpu: probe of {device} failed with error");
        return Some(Entry::new(FAILED_TO_START, LogDriver::Amdgpu, Some(device), text));
    }
    find(message, "Initialized amdgpu ")?;
    let device = address(word_after(" for ")?)?;
    let text = format!("[drm] Initialized amdgpu for {device}");
    Some(Entry::new(Sign::DeviceStarted, LogDriver::Amdgpu, Some(device), text))
}

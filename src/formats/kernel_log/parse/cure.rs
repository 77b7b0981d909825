//! Which faults still stand at the end of a log.

use std::collections::BTreeMap;
use std::time::Duration;

use super::entry::{Entry, Sign};
use crate::model::{
    AmdFault, Cure, EventKind, KernelEvent, LogDriver, NvidiaFault, RecoveryAction, Refusal, Text,
    Xid, XidNote,
};

/// Loading NVIDIA's driver takes no longer than this.
const LOAD_TIME: Duration = Duration::from_secs(30);

/// `entries` are in order, and few.
pub(super) fn events(mut entries: Vec<Entry>, is_in_utc: bool) -> Vec<KernelEvent> {
    name_hung_gpus(&mut entries);
    let mut events = BTreeMap::new();
    for (position, entry) in entries.iter().enumerate() {
        let Sign::Fault(kind) = entry.sign else { continue };
        let cure = first_cure(entry, kind, &entries[position + 1..]);
        let mut event = KernelEvent {
            address: entry.address,
            driver: entry.driver,
            kind,
            quote: Text::new(&entry.text),
            cure,
            count: entry.count,
            last: entry.stamp,
            is_in_utc,
        };
        let key = (cure.is_none(), entry.address, kind);
        if let Some(KernelEvent { count, driver, .. }) = events.remove(&key) {
            event.count = event.count.saturating_add(count);
            event.driver = event.driver.min(driver);
        }
        events.insert(key, event);
    }
    events.into_values().collect()
}

/// Older kernels name no device for a hung ring. The reset that follows does.
fn name_hung_gpus(entries: &mut [Entry]) {
    let mut next_reset = None;
    for entry in entries.iter_mut().rev() {
        match entry.sign {
            Sign::Fault(EventKind::Amd(AmdFault::ResetBegun)) => next_reset = entry.address,
            Sign::Fault(EventKind::Amd(AmdFault::Hang)) => {
                entry.address = entry.address.or(next_reset);
            }
            Sign::Boot | Sign::UptimeFell => next_reset = None,
            _ => {}
        }
    }
}

fn first_cure(fault: &Entry, kind: EventKind, later: &[Entry]) -> Option<Cure> {
    let mut is_first_load = true;
    for entry in later {
        // The PCI core logs a PCIe error under the name of the device's driver.
        let is_own_driver = entry.driver == fault.driver && !matches!(kind, EventKind::Aer(_));
        let is_own_device =
            is_own_driver && fault.address.is_none_or(|own| entry.address == Some(own));
        match entry.sign {
            Sign::Boot | Sign::UptimeFell => return Some(Cure::Restart),
            // It had no driver then. One that loads says so itself if it is still silent.
            Sign::DriverLoaded
                if kind == EventKind::Inaccessible && fault.driver == LogDriver::Other =>
            {
                return Some(Cure::DriverLoad);
            }
            Sign::DriverLoaded if is_own_driver && !outlasts_load(kind) => {
                if !(is_first_load && is_of_load(fault, kind, entry)) {
                    return Some(Cure::DriverLoad);
                }
                is_first_load = false;
            }
            Sign::DeviceStarted
                if is_own_device && (kind == EventKind::FailedToStart || ends_with_reset(kind)) =>
            {
                return Some(Cure::DriverLoad);
            }
            Sign::DeviceReset if is_own_device && ends_with_reset(kind) => {
                return Some(Cure::Reset);
            }
            // The tests of a start can come before the line that ends it, which so cures none.
            Sign::DeviceReset if is_own_device && is_ring_test(kind) => return Some(Cure::Reset),
            Sign::QueueReset if is_own_device && kind == EventKind::Amd(AmdFault::Hang) => {
                return Some(Cure::Reset);
            }
            Sign::Recovered { by_reset } if is_own_device => match kind {
                EventKind::Xid(Xid::RECOVERY_ACTION, _) => return Some(Cure::Recovery),
                EventKind::Xid(Xid::FELL_OFF_BUS | Xid::REMAPPING_FAILED, _) => {}
                EventKind::Xid(..)
                | EventKind::Nvidia(
                    NvidiaFault::NeedsReset | NvidiaFault::LinkDetection | NvidiaFault::DisplayHang,
                ) if by_reset => return Some(Cure::Reset),
                _ => {}
            },
            _ => {}
        }
    }
    None
}

fn outlasts_load(kind: EventKind) -> bool {
    matches!(
        kind,
        EventKind::Xid(_, Some(XidNote::Calls(RecoveryAction::Reboot)))
            | EventKind::Xid(Xid::REMAPPING_FAILED, _)
            | EventKind::Nvidia(NvidiaFault::NeedsReboot)
    )
}

fn is_ring_test(kind: EventKind) -> bool {
    matches!(kind, EventKind::Amd(AmdFault::RingTestFailed | AmdFault::VideoTestFailed))
}

/// amdgpu resets a GPU after an uncorrectable error too, which mends no hardware.
fn ends_with_reset(kind: EventKind) -> bool {
    use AmdFault::*;
    matches!(
        kind,
        EventKind::Amd(Hang | ResetBegun | ResetFailed | ResumeFailed | SmuSilent)
            | EventKind::Inaccessible
            | EventKind::FellOffBus
            | EventKind::NicFailure
    )
}

/// NVIDIA's driver probes its GPUs before it says that it is loading.
fn is_of_load(fault: &Entry, kind: EventKind, load: &Entry) -> bool {
    let EventKind::Refused(refusal) = kind else { return false };
    let is_of_probe = !matches!(
        refusal,
        Refusal::VersionMismatch
            | Refusal::NeedsOpenModule
            | Refusal::GuestUnlikeHost
            | Refusal::NoPowerCable
    );
    let by_uptime = fault.stamp.uptime.zip(load.stamp.uptime);
    let by_clock = fault.stamp.clock.zip(load.stamp.clock).map(|(a, b)| (a.0, b.0));
    is_of_probe && by_uptime.or(by_clock).is_none_or(|(a, b)| a.abs_diff(b) <= LOAD_TIME)
}

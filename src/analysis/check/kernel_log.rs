//! The faults in a saved kernel log, by what each calls for.

use super::{Severity, Subject, Tally};
use crate::model::{AerSeverity, Device, EventKind, KernelEvent, KernelLog};

/// Levels follow the first action in NVIDIA's Xid catalogue.
fn xid(number: u32, is_fatal: Option<bool>) -> (Severity, &'static str) {
    match (number, is_fatal) {
        (79, _) => (Severity::Error, "it fell off the bus"),
        (48 | 64 | 95 | 140, _) => (Severity::Error, "an uncorrectable memory error"),
        (74, _) => (Severity::Error, "an NVLink fault"),
        (119 | 120, _) => (Severity::Error, "its firmware processor hung or failed"),
        (_, Some(true)) => (Severity::Error, "it needs a reset"),
        (46 | 54 | 62 | 109 | 110 | 136 | 143 | 155 | 156 | 158, _) => {
            (Severity::Warning, "it may need a reset")
        }
        (8 | 11 | 13 | 25 | 31 | 32 | 43 | 45 | 68 | 69 | 80, _) => {
            (Severity::Info, "usually a program's own fault")
        }
        (63 | 92 | 94 | 121, _) | (_, Some(false)) => {
            (Severity::Info, "it was contained or corrected")
        }
        _ => (Severity::Warning, "see NVIDIA's Xid catalogue"),
    }
}

fn meaning(kind: EventKind) -> (Severity, String) {
    match kind {
        EventKind::Xid { number, is_fatal } => {
            let (severity, words) = xid(number, is_fatal);
            (severity, format!("Xid {number} ({words})"))
        }
        EventKind::Sxid { number, is_fatal: true } => {
            (Severity::Error, format!("fatal SXid {number}"))
        }
        EventKind::Sxid { number, .. } => (Severity::Info, format!("non-fatal SXid {number}")),
        EventKind::Aer(AerSeverity::Fatal) => (Severity::Error, "a fatal PCIe error".into()),
        EventKind::Aer(AerSeverity::NonFatal) => {
            (Severity::Warning, "a non-fatal PCIe error".into())
        }
        EventKind::Aer(AerSeverity::Correctable) => {
            (Severity::Info, "a corrected PCIe error".into())
        }
        EventKind::FellOffBus => (Severity::Error, "that it fell off the bus".into()),
        EventKind::FailedToStart => (Severity::Error, "that the driver could not start it".into()),
        EventKind::NicFailure => (Severity::Error, "a firmware failure".into()),
    }
}

pub(super) fn kernel_log(machine: &Subject<'_>, tally: &mut Tally) {
    let Some(KernelLog { events }) = &machine.health.log else {
        if machine.topology.all_gpus().next().is_some() {
            tally.ask("this machine", "no log was given", "add --with <(dmesg)");
        }
        return;
    };
    tally.pass();
    let earlier = machine.options.earlier.as_ref().and_then(|earlier| earlier.health.log.as_ref());
    let is_old = |event: &KernelEvent| {
        earlier.is_some_and(|earlier| {
            earlier.events.iter().any(|old| {
                old.address == event.address
                    && old.kind == event.kind
                    && !old.is_past
                    && old.count == event.count
            })
        })
    };
    for event in events {
        let gpu = machine.topology.gpu(event.address).map(Device::from);
        let device = gpu.or(machine.topology.function(event.address).map(Device::from));
        let name = device
            .filter(|device| device.is_gpu() || device.as_nic().is_some())
            .map_or(event.address.to_string(), Device::name);
        let (mut severity, what) = meaning(event.kind);
        let mut message = format!("{name} logged {what}");
        if event.count > 1 {
            message += &format!(", {} times", event.count);
        }
        if event.is_past || is_old(event) {
            severity = Severity::Info;
            message += if event.is_past {
                ", before the last restart"
            } else {
                ", before the earlier capture"
            };
        }
        let remedy = if severity == Severity::Info {
            "nothing, unless it recurs with different programs"
        } else {
            "drain the node and reset the device; if it recurs, replace it"
        };
        tally.find(severity, event.address, message, remedy);
    }
}

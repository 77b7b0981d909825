//! The faults in the kernel's log, by what each calls for.

mod kind;
mod meaning;

use std::collections::BTreeSet;

use super::statement::{Past, Unit};
use super::{Ask, LoggedTime, Severity, Statement, Subject, Tally};
use crate::model::{
    AmdFault, Cure, Device, EventKind, Gpu, KernelEvent, KernelLog, LogDriver, NvidiaFault,
    PciAddress, Refusal, Role, Topology, Unknown,
};
use meaning::Meaning;

pub(super) fn kernel_log(machine: &Subject<'_>, tally: &mut Tally) {
    let Some(log) = &machine.health.log else {
        if machine.topology.gpus().next().is_some() {
            tally.ask("this machine", "no log was given or read", Ask::Log);
        }
        return;
    };
    tally_coverage(machine, log, tally);
    let routes = routes(machine);
    let mut events = Vec::from_iter(log.events.iter().filter(|event| !is_explained(event, log)));
    // Among errors, a GPU that is gone is the worst.
    events.sort_by_key(|event| !event.is_loss() || event.cure.is_some());
    for event in events {
        if is_another_device_asleep(machine, event) {
            continue;
        }
        let Meaning { mut severity, what, mut remedy } = meaning::of(event);
        let unit = match event.kind {
            // These drivers state one fault in several ways.
            EventKind::Amd(_) | EventKind::NicFailure => Unit::Lines,
            _ => Unit::Times,
        };
        let mut logged = subject(machine.topology, event)
            .words(format!("logged {what}"))
            .repeated(event.count, unit)
            .logged_at(LoggedTime::of(event))
            .of_kind(kind::of(event.kind));
        if let Some(cure) = event.cure {
            let follow_up = meaning::follow_up(event.kind);
            severity = Severity::Info;
            remedy = follow_up.unwrap_or("nothing, unless it recurs");
            logged = cured(logged, cure, follow_up.is_some());
        } else if is_in_earlier_capture(machine, log, event) {
            let past = Past { when: "before the earlier capture", needs_follow_up: false };
            severity = Severity::Info;
            logged = logged.words(format!(", {}", past.when)).in_the_past(past);
        } else if is_off_route(event, routes.as_ref()) {
            severity = Severity::Info;
            remedy = "nothing for GPU jobs; have the device looked at if it recurs";
            logged = logged.either("; it is", "; they are").words("on no route of a GPU or NIC");
        } else {
            logged.restart = kind::restart(event.kind, severity);
            logged.cause = kind::cause(event.kind);
        }
        if meaning::is_quoted(event.kind) {
            logged = logged.quoting(&event.quote);
        }
        tally.state(severity, logged, remedy);
    }
}

fn cured(logged: Statement, cure: Cure, needs_follow_up: bool) -> Statement {
    let (of_one, when) = match cure {
        Cure::Restart => (", before the last restart", "before the last restart"),
        Cure::DriverLoad => (", before its driver last loaded", "before the driver last loaded"),
        Cure::Reset => (", before a reset that succeeded", "before a reset that succeeded"),
        Cure::Recovery => (", and has since recovered", "since recovered"),
    };
    logged.words(of_one).in_the_past(Past { when, needs_follow_up })
}

/// A GPU passes only where the log would have shown its faults.
fn tally_coverage(machine: &Subject<'_>, log: &KernelLog, tally: &mut Tally) {
    if let Some(gap) = log.gap {
        return tally.ask("this machine", gap.reason(), Ask::WholeLog);
    }
    if log.covers.is_empty() {
        let (reason, remedy) = match log.unread {
            Some(Unknown::Denied) => ("this user may not read /dev/kmsg", Ask::LogAsRoot),
            Some(_) => ("/dev/kmsg could not be read", Ask::Journal),
            None => ("the log has no line that shows what it covers", Ask::WholeLog),
        };
        return tally.ask("this machine", reason, remedy);
    }
    if machine.topology.gpus().next().is_none() {
        tally.pass();
    }
    for gpu in machine.topology.gpus() {
        if !has_known_driver(gpu) {
            if !gpu.is_integrated() {
                tally.skip(gpu.label(), "only the messages of nvidia and amdgpu are understood");
            }
        } else if log.covers.contains(&gpu.vendor()) {
            tally.pass();
        } else if !gpu.is_integrated() {
            let reason = "the log has only other drivers' lines";
            tally.ask(gpu.label(), reason, Ask::WholeLog);
        }
    }
}

fn has_known_driver(gpu: Gpu<'_>) -> bool {
    let driver = gpu.function().and_then(|function| function.driver());
    let row = gpu.vendor().row();
    row.log_driver.is_some() && (driver.is_none() || driver == row.driver)
}

fn subject(topology: &Topology, event: &KernelEvent) -> Statement {
    let Some(address) = event.address else {
        let is_amd = event.driver == LogDriver::Amdgpu;
        return Statement::plain(if is_amd { "AMD's driver" } else { "NVIDIA's driver" });
    };
    let gpu = topology.gpu(address).map(Device::from);
    let device = gpu.or(topology.function(address).map(Device::from));
    if topology.function(address).is_some_and(|function| function.role() == Some(Role::Nvswitch)) {
        return Statement::about_function(address).after("NVSwitch", "NVSwitches");
    }
    let known = device.filter(|device| device.is_gpu() || device.as_nic().is_some());
    known.map_or(Statement::about_function(address), Statement::about)
}

/// Whether it only follows from another event, which names the cause and its remedy.
fn is_explained(event: &KernelEvent, log: &KernelLog) -> bool {
    let is_cause: fn(EventKind) -> bool = match event.kind {
        EventKind::Nvidia(fault) => return is_stated_with_its_gpu(fault, event, log),
        EventKind::FailedToStart | EventKind::Refused(Refusal::ProbeFailed) => {
            meaning::explains_failed_start
        }
        EventKind::Amd(AmdFault::ResetBegun) => {
            |kind| matches!(kind, EventKind::Amd(AmdFault::Hang | AmdFault::ResetFailed))
        }
        _ => return false,
    };
    log.events.iter().any(|other| {
        other.address.is_none_or(|address| Some(address) == event.address)
            && other.cure.is_some() == event.cure.is_some()
            && is_cause(other.kind)
    })
}

/// The driver's lines that name no GPU add nothing to one that does, and calls for as much.
fn is_stated_with_its_gpu(fault: NvidiaFault, event: &KernelEvent, log: &KernelLog) -> bool {
    let named =
        log.events.iter().filter(|it| it.driver == LogDriver::Nvidia && it.address.is_some());
    named.filter(|other| other.cure.is_some() == event.cure.is_some()).any(|other| {
        other.is_loss()
            || !matches!(fault, NvidiaFault::GpuLost | NvidiaFault::NeedsReboot)
                && matches!(other.kind, EventKind::Xid(..))
                && meaning::of(other).severity == Severity::Error
    })
}

/// Healthy machines log this of idle ports, and of a card's audio function.
fn is_another_device_asleep(machine: &Subject<'_>, event: &KernelEvent) -> bool {
    event.kind == EventKind::Inaccessible
        && matches!(event.driver, LogDriver::Nvme | LogDriver::Other)
        && !machine.endpoints().any(|device| device.address() == event.address)
}

/// Only its time shows that an event is the one that the earlier capture has.
fn is_in_earlier_capture(machine: &Subject<'_>, log: &KernelLog, event: &KernelEvent) -> bool {
    let earlier = machine.options.earlier.as_ref().and_then(|earlier| earlier.health.log.as_ref());
    let earlier = earlier.filter(|_| !machine.has_restarted());
    let is_same_event =
        |other: &&KernelEvent| other.is_same_fault(event) && other.last.is_same_moment(event.last);
    let mut matches = earlier.iter().flat_map(|earlier| &earlier.events).filter(is_same_event);
    // Where a cured event has the same uptime, the earlier capture may be of that boot.
    matches.any(|old| old.cure.is_none() && old.count >= event.count)
        && log.events.iter().filter(is_same_event).all(|same| same.cure.is_none())
}

/// Each function of a GPU, NIC or NVSwitch, and the bridges above them. `None` without a PCI tree.
fn routes(machine: &Subject<'_>) -> Option<BTreeSet<PciAddress>> {
    let topology = machine.topology;
    topology.functions().next()?;
    let mut routes = BTreeSet::new();
    let switches = topology.functions().filter(|it| it.role() == Some(Role::Nvswitch));
    for device in machine.endpoints().chain(switches.map(Device::from)) {
        let address = device.address()?;
        // A card's other functions share its link.
        routes.extend((0..8).map(|function| address.with_function(function)));
        if let Some(function) = device.as_function() {
            function.root_bus()?;
            routes.extend(function.bridges());
        }
    }
    Some(routes)
}

fn is_off_route(event: &KernelEvent, routes: Option<&BTreeSet<PciAddress>>) -> bool {
    match (event.driver, routes.zip(event.address)) {
        // A GPU that the machine no longer shows is the worst case of all.
        (LogDriver::Nvidia | LogDriver::Amdgpu, _) => false,
        (_, Some((routes, address))) => !routes.contains(&address),
        (driver, None) => driver == LogDriver::Nvme,
    }
}

//! Checks of one device at a time: is it there, driven, placed and up?

use super::cause::Cause;
use super::subject::NOT_IN_TREE;
use super::{Severity, Statement, Subject, Tally};
use crate::analysis::links::same_model;
use crate::catalog::DeviceList;
use crate::model::{Field, Gpu, GpuState, PortState, Unknown};

fn count(tally: &mut Tally, what: &str, found: usize, expected: Option<usize>, lack: Cause) {
    let Some(expected) = expected else { return };
    let message = format!("{found} {what} found, and {expected} expected");
    match found.cmp(&expected) {
        std::cmp::Ordering::Equal => tally.pass(),
        std::cmp::Ordering::Less => tally.state(
            Severity::Error,
            Statement::plain(message).caused_by(lack),
            "run `gputopo diff` against a healthy node to see which, then read dmesg and reseat it",
        ),
        std::cmp::Ordering::Greater => tally.find(
            Severity::Warning,
            None,
            message,
            "compare `gputopo list` with the expected count",
        ),
    }
}

pub(super) fn gpu_count(machine: &Subject<'_>, tally: &mut Tally) {
    if !machine.topology.can_show_gpus() && machine.options.gpus.is_some() {
        return tally.skip("this machine", "this input cannot show GPUs");
    }
    count(tally, "GPUs", machine.topology.gpus().count(), machine.options.gpus, Cause::MissingGpus);
}

pub(super) fn nic_count(machine: &Subject<'_>, tally: &mut Tally) {
    if machine.topology.functions().next().is_none() && machine.options.nics.is_some() {
        return tally.skip("this snapshot", "there is no PCI tree");
    }
    if machine.options.nics.is_some()
        && machine.topology.nics().any(|nic| nic.basis() != crate::Basis::Observed)
    {
        return tally
            .skip("this snapshot", "saved output need not list every RDMA device by address");
    }
    count(
        tally,
        "NICs",
        machine.topology.nics().filter(|nic| nic.address().is_some()).count(),
        machine.options.nics,
        Cause::MissingNics,
    );
}

/// Built-in graphics is often left without a compute driver on purpose.
fn severity(gpu: Gpu<'_>) -> Severity {
    if gpu.is_integrated() { Severity::Info } else { Severity::Error }
}

pub(super) fn no_driver(machine: &Subject<'_>, tally: &mut Tally) {
    for gpu in machine.topology.gpus() {
        let has_driver = gpu
            .address()
            .and_then(|address| machine.topology.function(address)?.driver())
            .is_some();
        match gpu.state() {
            Some(GpuState::NoDriver) => tally.state(
                severity(gpu),
                Statement::about(gpu).has().words("no driver bound"),
                "load its kernel module, and read dmesg for a failed probe",
            ),
            None if !has_driver => tally.skip(gpu.label(), "the driver is unknown"),
            _ => tally.pass(),
        }
    }
}

fn is_uninitialised(gpu: Gpu<'_>) -> bool {
    gpu.vendor().is_listed_in(DeviceList::Procfs)
        && gpu.basis(Field::Uuid) == Err(Unknown::Absent)
        && same_model(gpu).any(|peer| peer.uuid().is_some())
}

pub(super) fn no_compute(machine: &Subject<'_>, tally: &mut Tally) {
    for gpu in machine.topology.gpus() {
        match gpu.state() {
            Some(GpuState::NoCompute) => {
                let driver = gpu
                    .address()
                    .and_then(|address| machine.topology.function(address)?.driver())
                    .unwrap_or("its driver");
                let remedy = if gpu.vendor().is_listed_in(DeviceList::Kfd) {
                    "search dmesg for kfd, which refuses a GPU whose slot lacks PCIe atomics"
                } else {
                    "bind the vendor's compute driver, and read dmesg"
                };
                let bound = Statement::about(gpu)
                    .is()
                    .words(format!("bound to {driver}, which offers no compute device for"))
                    .either("it", "them");
                tally.state(severity(gpu), bound, remedy);
            }
            Some(GpuState::Ready) if is_uninitialised(gpu) => tally.state(
                Severity::Info,
                Statement::about(gpu).of_condition("uninitialised").either(
                    "has no UUID yet, unlike its peers: the driver has not initialised it",
                    "have no UUID yet, unlike their peers: the driver has not initialised them",
                ),
                "it may simply not have been opened; run nvidia-smi, and if it stays so, read \
                 dmesg",
            ),
            Some(GpuState::Ready) => tally.pass(),
            Some(GpuState::Hidden) => tally.skip(gpu.label(), "hidden from this process"),
            Some(GpuState::NoDriver | GpuState::Passthrough | GpuState::Lost) => {}
            None => tally.skip(gpu.label(), "the driver's own list is missing"),
        }
    }
}

pub(super) fn numa_unknown(machine: &Subject<'_>, tally: &mut Tally) {
    for device in machine.endpoints() {
        match (device.numa_node(), device.as_function()) {
            (Some(_), _) => tally.pass(),
            (None, None) => tally.skip(device.label(), NOT_IN_TREE),
            (None, Some(function))
                if function.basis(Field::NumaNode) == Err(Unknown::NotCollected) =>
            {
                tally.skip(device.label(), "this input has no NUMA nodes")
            }
            (None, Some(_)) => {
                let remedy =
                    "enable NUMA in the firmware, or give the virtual machine a NUMA layout";
                tally.state(
                    Severity::Info,
                    Statement::about(device).has().words("no known NUMA node"),
                    remedy,
                );
            }
        }
    }
}

pub(super) fn nic_down(machine: &Subject<'_>, tally: &mut Tally) {
    for nic in machine.topology.nics() {
        let ports = nic.ports().unwrap_or_default();
        if ports.is_empty() {
            tally.skip(nic.label(), "no port state is in view");
        }
        for port in ports {
            let Some(state) = port.state else {
                tally.skip(nic.label(), "no port state is in view");
                continue;
            };
            // No file tells a port that never had a cable from one that lost it.
            let (severity, remedy) = match (state, port.physical_state.as_deref()) {
                (PortState::Active, _) => {
                    tally.pass();
                    continue;
                }
                (PortState::Down, physical)
                    if !matches!(
                        physical,
                        Some("PortConfigurationTraining" | "LinkUp" | "LinkErrorRecovery")
                    ) =>
                {
                    (Severity::Info, "if it should be cabled, check the cable and the switch port")
                }
                (PortState::Down, _) => (
                    Severity::Warning,
                    "it has a cable, and the link does not come up; check the cable and the \
                     switch port",
                ),
                _ => (
                    Severity::Warning,
                    "the link is up and not configured; check the subnet manager",
                ),
            };
            let physical = port
                .physical_state
                .as_ref()
                .map(|physical| format!("({physical})"))
                .unwrap_or_default();
            let own = Statement::about(nic).by_label().words(format!("port {}", port.number));
            tally.state(severity, own.is().words(state).words(physical), remedy);
        }
    }
}

//! Whether NVIDIA's driver can run the GPUs at all. None of these faults is the hardware's.

use super::cause::{Cause, Restart};
use super::subject::ask_driver;
use super::{Ask, Severity, Statement, Subject, Tally};
use crate::catalog;
use crate::model::{
    Arch, Gpu, GpuState, KernelModule, Sensors, ToolFailure, ToolFailureCause, Unlisted, Vendor,
};

const READ_LOG: &str =
    "drain the node, read the kernel log for an Xid, and reset the GPU or reboot";
const LOOK_CLOSER: &str = "read the kernel log for an Xid, and see that any fan turns; some \
                           drivers, and WSL, print this for a sound GPU too";

fn nvidia_gpus<'t>(machine: &'t Subject<'t>) -> impl Iterator<Item = Gpu<'t>> {
    machine.topology.gpus().filter(|gpu| gpu.vendor() == Vendor::Nvidia)
}

fn remedy(failure: &ToolFailure) -> &'static str {
    match failure.cause {
        ToolFailureCause::VersionMismatch => {
            "the libraries and the loaded kernel module differ; reboot or reload the module, and \
             keep driver libraries out of container images"
        }
        ToolFailureCause::NoDriver => {
            "load the nvidia module, or rebuild it for this kernel; the kernel log says why it is \
             not running"
        }
        ToolFailureCause::NoDevices => "read the kernel log for why the driver started no GPU",
        ToolFailureCause::NotInstalled => {
            "install the driver's utilities, or pass them into this container"
        }
        ToolFailureCause::NoAccess => {
            "give this process the GPUs' device files; a container that has lost them needs a restart"
        }
        ToolFailureCause::Hang => {
            "read the kernel log for an Xid, and reboot if the driver stays stuck; if it is only \
             slow to start, turn on persistence mode"
        }
        ToolFailureCause::Other => "read the kernel log for the driver's own account",
    }
}

fn failed(failure: &ToolFailure) -> Statement {
    let failed = Statement::plain("nvidia-smi failed").quoting(&failure.quote).at(failure.address);
    match failure.cause {
        ToolFailureCause::VersionMismatch => {
            failed.of_condition("version-mismatch").caused_by(Cause::DriverVersions)
        }
        ToolFailureCause::NoDriver => failed.of_condition("no-driver"),
        ToolFailureCause::NoDevices => failed.of_condition("no-devices"),
        ToolFailureCause::NotInstalled => failed.of_condition("not-installed"),
        ToolFailureCause::NoAccess => failed.of_condition("no-access"),
        ToolFailureCause::Hang => failed.of_condition("hang"),
        ToolFailureCause::Other => failed,
    }
}

/// What nvidia-smi `cannot` do with `gpu`.
fn smi(cannot: &'static str, gpu: Gpu<'_>) -> Statement {
    Statement::about(gpu).after(cannot, cannot)
}

pub(super) fn driver_query(machine: &Subject<'_>, tally: &mut Tally) {
    // A host that lends every GPU to guests has no use for the driver.
    let is_host_of_guests = nvidia_gpus(machine).next().is_some()
        && nvidia_gpus(machine).all(|gpu| gpu.state() == Some(GpuState::Passthrough));
    // One script may run nvidia-smi on every node of a mixed fleet.
    let has_only_other_gpus =
        nvidia_gpus(machine).next().is_none() && machine.topology.gpus().next().is_some();
    let is_lost = |address| {
        nvidia_gpus(machine)
            .any(|gpu| gpu.address() == Some(address) && gpu.state() == Some(GpuState::Lost))
    };
    let mut told = Vec::new();
    for failure in &machine.health.tool_failures {
        if told.contains(&(failure.cause, failure.address)) {
            continue;
        }
        told.push((failure.cause, failure.address));
        let severity = match failure.cause {
            _ if is_host_of_guests || has_only_other_gpus => Severity::Info,
            // The loss is a finding of its own, and one fault should count once.
            _ if failure.address.is_some_and(is_lost) => Severity::Info,
            ToolFailureCause::NotInstalled => Severity::Warning,
            _ => Severity::Error,
        };
        tally.state(severity, failed(failure), remedy(failure));
    }
    let has_answered =
        machine.topology.imports().iter().any(|import| import.kind().shows_driver_answering());
    for gpu in nvidia_gpus(machine) {
        let sensors = machine.condition(gpu).and_then(|condition| condition.sensors.as_ref());
        if let Some(Sensors::Failed(reading)) = sensors
            && gpu.state() != Some(GpuState::Lost)
        {
            let unread =
                smi("nvidia-smi cannot read", gpu).quoting(reading).of_condition("unreadable");
            tally.state(Severity::Error, unread.ended_by(Restart::Reset), READ_LOG);
        } else if let Some(Sensors::Incomplete(reading)) = sensors {
            let unread = smi("nvidia-smi cannot read all of", gpu).quoting(reading);
            tally.state(Severity::Warning, unread.of_condition("partly-unreadable"), LOOK_CLOSER);
        } else if !told.is_empty() {
            continue;
        } else if let Some(why) = machine.health.unlisted.get(&gpu.label()) {
            judge_unlisted(tally, gpu, *why);
        } else if !has_answered && sensors.is_none() {
            ask_driver(tally, gpu);
        } else if gpu.function().is_some() {
            tally.pass();
        } else {
            tally.skip(gpu.label(), "nothing but nvidia-smi says which GPUs it should reach");
        }
    }
}

fn judge_unlisted(tally: &mut Tally, gpu: Gpu<'_>, why: Unlisted) {
    let unlisted = smi("nvidia-smi does not list", gpu).of_condition("unlisted");
    match why {
        Unlisted::Barred => tally.ask(gpu.label(), "this process may not open it", Ask::OutsideJob),
        Unlisted::Unexplained => tally.suspect(
            gpu.label(),
            unlisted.words(": it has failed, or nvidia-smi ran in a job or a container").message(),
        ),
        Unlisted::Unreached => tally.state(
            Severity::Error,
            unlisted.words(", which the driver and PCI show").ended_by(Restart::Reset),
            READ_LOG,
        ),
    }
}

pub(super) fn kernel_module(machine: &Subject<'_>, tally: &mut Tally) {
    /// The open module needs the firmware processor that came with Turing.
    const FIRST_OPEN: Arch = Arch::sm(75);
    for gpu in nvidia_gpus(machine).filter(|gpu| gpu.state() != Some(GpuState::Passthrough)) {
        let Some((module, arch)) = machine.topology.nvidia_module().zip(gpu.arch()) else {
            tally.skip(gpu.label(), "the kind of module, or of GPU, is unknown");
            continue;
        };
        // Only a GPU that the driver has started has a UUID.
        if gpu.uuid().is_some() {
            tally.pass();
            continue;
        }
        let (fault, remedy) = match module {
            KernelModule::Proprietary if catalog::needs_open_module(arch) => (
                "the open kernel module, and the proprietary one is loaded",
                "install NVIDIA's open kernel modules, and reboot",
            ),
            KernelModule::Open if arch < FIRST_OPEN => (
                "the proprietary kernel module, and the open one is loaded",
                "install NVIDIA's proprietary kernel modules, and reboot",
            ),
            KernelModule::Proprietary | KernelModule::Open => {
                tally.pass();
                continue;
            }
        };
        let needs = Statement::about(gpu).either("needs", "need").words(fault);
        tally.state(Severity::Error, needs.caused_by(Cause::WrongModule), remedy);
    }
}

pub(super) fn mig_mode(machine: &Subject<'_>, tally: &mut Tally) {
    for gpu in nvidia_gpus(machine) {
        if gpu.lacks_mig_instances() {
            let unusable = Statement::about(gpu)
                .is()
                .words("in MIG mode with no instance, so CUDA cannot use");
            tally.state(
                Severity::Warning,
                unusable.either("it", "them"),
                "turn MIG off with `nvidia-smi -mig 0`, or create instances",
            );
        } else if gpu.mig_mode() == Some(false) || gpu.has_mig_instances() {
            tally.pass();
        } else if gpu.mig_mode() == Some(true) {
            tally.skip(gpu.label(), "its instances are not in view");
        } else if gpu.mig_instances().is_some() && machine.condition(gpu).is_none() {
            ask_driver(tally, gpu);
        } else if nvidia_gpus(machine).any(|peer| {
            peer.mig_mode().is_some() && gpu.model().is_none_or(|own| peer.model() == Some(own))
        }) {
            tally.skip(gpu.label(), "its MIG mode is not in view");
        }
    }
}

//! Which findings are signs of one fault, so that one remedy serves for them all.

use super::{CheckId, DeviceLabel, Finding, Severity};
use crate::model::{PciAddress, Topology};

/// The restart that a fault calls for. A later one ends all that an earlier one does.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Restart {
    Needless,
    Reset,
    Reboot,
    PowerCycle,
}

/// What several findings have in common.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Cause {
    /// This function is lost, or needs a restart.
    Function(PciAddress),
    /// What a driver says of the whole node once any one GPU is lost.
    AnyLoss,
    MissingGpus,
    MissingNics,
    MissingPorts,
    /// The driver's libraries and its kernel module differ.
    DriverVersions,
    /// The kernel module that is loaded cannot drive the GPUs.
    WrongModule,
}

/// What these checks find of a lost device says only that it is lost.
const FOLLOW_A_LOSS: &[CheckId] = &[
    CheckId::AerErrors,
    CheckId::Baseline,
    CheckId::DriverQuery,
    CheckId::FabricState,
    CheckId::LinkSpeed,
    CheckId::LinkWidth,
    CheckId::NicDown,
    CheckId::NoCompute,
    CheckId::NoDriver,
    CheckId::XgmiLink,
];

/// Gives each finding the cause that it shares with others, where it has one.
pub(super) fn relate(findings: &mut [Finding], topology: &Topology) {
    let losses = findings.iter().filter(|finding| finding.id == CheckId::Unresponsive);
    let lost: Vec<_> = losses.filter_map(|finding| finding.address).collect();
    let lacks_ports = findings.iter().any(|finding| finding.id == CheckId::PortCount);
    let lacks_gpus = findings.iter().any(|it| it.statement.cause == Some(Cause::MissingGpus));
    for finding in findings {
        finding.statement.cause = match finding.statement.cause {
            _ if finding.history => None,
            _ if lacks_gpus && is_of_a_missing_gpu(finding, topology) => Some(Cause::MissingGpus),
            Some(Cause::AnyLoss) => {
                let gpu = lost.iter().find(|address| topology.gpu(**address).is_some());
                let own = of_its_function(finding, &lost, topology);
                let is_lost = finding.address.is_some_and(|address| lost.contains(&address));
                let of_gpu = gpu.and_then(|gpu| loss_at_or_above(*gpu, &lost, topology));
                of_gpu.filter(|_| !is_lost).map(Cause::Function).or(own)
            }
            Some(stated) => Some(stated),
            None if lacks_ports && is_a_missing_port(finding) => Some(Cause::MissingPorts),
            None => of_its_function(finding, &lost, topology),
        };
    }
}

fn is_of_a_missing_gpu(finding: &Finding, topology: &Topology) -> bool {
    let is_gone = |address| topology.function(address).is_none() && topology.gpu(address).is_none();
    finding.id == CheckId::KernelLog
        && finding.statement.restart == Some(Restart::PowerCycle)
        && finding.address.is_some_and(is_gone)
}

/// A port that is cabled and still down has a remedy of its own.
fn is_a_missing_port(finding: &Finding) -> bool {
    finding.id == CheckId::PortCount
        || finding.id == CheckId::NicDown && finding.severity == Severity::Info
}

fn of_its_function(finding: &Finding, lost: &[PciAddress], topology: &Topology) -> Option<Cause> {
    let address = finding.address?;
    let needs_restart = finding.statement.restart.is_some();
    if needs_restart || FOLLOW_A_LOSS.contains(&finding.id) {
        let is_bridge = matches!(finding.device, Some(DeviceLabel::Function(_)));
        let below =
            lost.iter().find(|lost| is_bridge && port_of(**lost, topology) == Some(address));
        let loss = loss_at_or_above(address, lost, topology).or(below.copied());
        if let Some(loss) = loss {
            return Some(Cause::Function(loss));
        }
    }
    needs_restart.then_some(Cause::Function(address))
}

/// A bridge that is lost takes all below it along.
fn loss_at_or_above(
    address: PciAddress,
    lost: &[PciAddress],
    topology: &Topology,
) -> Option<PciAddress> {
    let bridges = topology.function(address).map(|function| function.bridges()).unwrap_or_default();
    bridges.iter().copied().chain([address]).find(|own| lost.contains(own))
}

/// The other end of a function's link, which counts the errors of its going.
fn port_of(address: PciAddress, topology: &Topology) -> Option<PciAddress> {
    topology.function(address)?.bridges().last().copied()
}

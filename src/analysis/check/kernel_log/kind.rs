//! Which fault a logged event is, and which others it goes with.

use crate::analysis::check::cause::{Cause, Restart};
use crate::analysis::check::{FaultKind, Severity};
use crate::catalog::{self, XidAction};
use crate::model::{
    AerSeverity, AmdFault, EventKind, NvidiaFault, RecoveryAction, Refusal, Xid, XidNote,
};

pub(super) fn of(event: EventKind) -> FaultKind {
    FaultKind::Condition(match event {
        EventKind::Xid(number, _) => return FaultKind::Xid(number.0),
        EventKind::Sxid { number, .. } => return FaultKind::Sxid(number),
        EventKind::FellOffBus
        | EventKind::Refused(Refusal::OffTheBus)
        | EventKind::Nvidia(NvidiaFault::GpuLost) => "fell-off-bus",
        EventKind::FailedToStart | EventKind::Refused(Refusal::ProbeFailed | Refusal::Unstated) => {
            "failed-start"
        }
        EventKind::Refused(Refusal::VersionMismatch) => "version-mismatch",
        EventKind::Refused(Refusal::NeedsOpenModule | Refusal::NeedsClosedModule) => "wrong-module",
        EventKind::Refused(Refusal::Unsupported | Refusal::NeedsLegacyDriver) => "unsupported-gpu",
        EventKind::Refused(Refusal::GuestUnlikeHost) => "guest-driver",
        EventKind::Refused(Refusal::InvalidBar) => "invalid-bar",
        EventKind::Refused(Refusal::NoPowerCable) => "no-power-cable",
        EventKind::Nvidia(NvidiaFault::NeedsReset) => "needs-reset",
        EventKind::Nvidia(NvidiaFault::NeedsReboot) => "needs-reboot",
        EventKind::Nvidia(NvidiaFault::LinkDetection) => "nvlink-detection",
        EventKind::Nvidia(NvidiaFault::DisplayHang) => "display-hang",
        EventKind::Amd(fault) => amd(fault),
        EventKind::Aer(AerSeverity::Fatal) => "aer-fatal",
        EventKind::Aer(AerSeverity::NonFatal) => "aer-non-fatal",
        EventKind::Aer(AerSeverity::Correctable) => "aer-correctable",
        EventKind::Inaccessible => "inaccessible",
        EventKind::NicFailure => "firmware-failure",
        EventKind::NicStrain => "heat-or-power",
    })
}

fn amd(fault: AmdFault) -> &'static str {
    match fault {
        AmdFault::Uncorrectable => "uncorrectable-error",
        AmdFault::FatalInterrupt => "fatal-error",
        AmdFault::Deferred => "deferred-error",
        AmdFault::PoisonConsumed => "poison-consumed",
        AmdFault::Corrected => "corrected-error",
        AmdFault::CheckRecord => "error-record",
        AmdFault::BadPageLimit => "bad-page-limit",
        AmdFault::NearBadPageLimit => "near-bad-page-limit",
        AmdFault::Hang => "hang",
        AmdFault::SoftRecovered => "ended-hang",
        AmdFault::ResetBegun => "reset-begun",
        AmdFault::ResetFailed => "failed-reset",
        AmdFault::ResumeFailed => "failed-resume",
        AmdFault::RingTestFailed => "failed-engine-test",
        AmdFault::VideoTestFailed => "failed-video-test",
        AmdFault::PageFault => "page-fault",
        AmdFault::SmuSilent => "silent-smu",
        AmdFault::Overheated => "overheated",
        AmdFault::Xgmi => "xgmi-failure",
    }
}

/// `None` for a fault that needs more than a restart: a repair, a cable, cooling or software.
pub(super) fn restart(event: EventKind, severity: Severity) -> Option<Restart> {
    use AmdFault::{BadPageLimit, NearBadPageLimit, Overheated};
    Some(match event {
        EventKind::Xid(Xid::REMAPPING_FAILED, _)
        | EventKind::Amd(BadPageLimit | NearBadPageLimit | Overheated)
        | EventKind::NicStrain => return None,
        _ if severity == Severity::Info => Restart::Needless,
        EventKind::Xid(_, Some(XidNote::Calls(action))) => match action {
            RecoveryAction::Reset | RecoveryAction::DrainAndReset => Restart::Reset,
            RecoveryAction::Reboot => Restart::Reboot,
            RecoveryAction::DrainPeers | RecoveryAction::RecoverImexDomain => return None,
        },
        EventKind::Xid(_, Some(_)) => Restart::Reset,
        EventKind::Xid(number, None) => match catalog::xid(number).action {
            XidAction::Reset | XidAction::ResetNow => Restart::Reset,
            XidAction::RestartMachine => Restart::PowerCycle,
            _ => return None,
        },
        EventKind::FellOffBus
        | EventKind::Inaccessible
        | EventKind::FailedToStart
        | EventKind::Refused(Refusal::OffTheBus)
        | EventKind::Nvidia(NvidiaFault::GpuLost) => Restart::PowerCycle,
        EventKind::Refused(_) => return None,
        EventKind::NicFailure | EventKind::Nvidia(NvidiaFault::NeedsReset) => Restart::Reset,
        EventKind::Sxid { .. } | EventKind::Nvidia(_) | EventKind::Amd(_) | EventKind::Aer(_) => {
            Restart::Reboot
        }
    })
}

/// A cause that is not the device's own.
pub(super) fn cause(event: EventKind) -> Option<Cause> {
    match event {
        EventKind::Xid(_, Some(XidNote::Calls(RecoveryAction::Reboot)))
        | EventKind::Nvidia(NvidiaFault::GpuLost | NvidiaFault::NeedsReboot) => {
            Some(Cause::AnyLoss)
        }
        EventKind::Refused(Refusal::VersionMismatch) => Some(Cause::DriverVersions),
        EventKind::Refused(Refusal::NeedsOpenModule | Refusal::NeedsClosedModule) => {
            Some(Cause::WrongModule)
        }
        _ => None,
    }
}

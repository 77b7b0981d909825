//! How bad each logged fault is, and what to do about it.

use super::Severity::{self, Error, Info, Warning};
use crate::catalog::{self, XidAction};
use crate::model::{
    AerSeverity, AmdFault, EventKind, KernelEvent, NvidiaFault, RecoveryAction, Refusal, Xid,
    XidNote,
};

pub(super) struct Meaning {
    pub severity: Severity,
    /// It follows "GPU0 logged".
    pub what: String,
    pub remedy: &'static str,
}

const RESET: &str = "drain the node and reset the GPU (`nvidia-smi -r`), or reboot; if it recurs, \
                     report it to the vendor";
const REBOOT: &str = "drain the node and reboot it; if it recurs, report it to the vendor";
const RESEAT: &str = "drain the node and power-cycle it; if it recurs, check the GPU's seating, \
                      power and cooling";
const CONNECT_POWER: &str = "power the node off, and connect the GPU's power cables";
const MATCH_GUEST: &str = "install a guest driver that is compatible with the host's vGPU manager";
const OWN_FAULT: &str = "restart the program; it is usually the program's own fault, unless it \
                         recurs with different programs";
const RESTART_PROGRAM: &str = "restart the program; if it recurs, run the vendor's diagnostics";
const CONTAINED: &str = "restart the program that it stopped; the fault is in the GPU's memory, so \
                         read `nvidia-smi -q -d ECC,ROW_REMAPPER`, and reset the GPU when it is idle";
const NOT_REMAPPED: &str = "drain the node and reset the GPU; if `nvidia-smi -q -d ROW_REMAPPER` \
                            shows a remapping failure, have the vendor service it";
const WATCH: &str = "nothing, unless it keeps recurring";
const RAS: &str = "drain the node and read `amd-smi metric --ecc`; if errors recur after a reboot, \
                   report them to the vendor";

fn meaning(severity: Severity, what: impl Into<String>, remedy: &'static str) -> Meaning {
    Meaning { severity, what: what.into(), remedy }
}

pub(super) fn of(event: &KernelEvent) -> Meaning {
    const CHECK_SLOT: &str = "drain the node and reboot it; if it recurs, reseat the device and \
                              check its riser or cable";
    match event.kind {
        EventKind::Xid(number, note) => xid(number, note),
        EventKind::Sxid { number, is_fatal: true } => meaning(
            Error,
            format!("fatal SXid {number}"),
            "drain the node, and reset all of its GPUs and NVSwitches, or reboot",
        ),
        EventKind::Sxid { number, .. } => meaning(Info, format!("non-fatal SXid {number}"), WATCH),
        EventKind::Refused(cause) => refusal(cause),
        EventKind::Nvidia(fault) => nvidia(fault),
        EventKind::Inaccessible => meaning(Error, "that it does not answer on the bus", RESEAT),
        EventKind::Amd(fault) => amd(fault),
        EventKind::Aer(AerSeverity::Fatal) => {
            meaning(Error, "a fatal uncorrectable PCIe error", CHECK_SLOT)
        }
        EventKind::Aer(AerSeverity::NonFatal) => {
            meaning(Warning, "a non-fatal uncorrectable PCIe error", CHECK_SLOT)
        }
        EventKind::Aer(AerSeverity::Correctable) => meaning(Info, "a corrected PCIe error", WATCH),
        EventKind::FellOffBus => meaning(Error, "that it fell off the bus", RESEAT),
        EventKind::FailedToStart => meaning(
            Error,
            "that the driver could not start it",
            "read the driver's lines before this one for a cause; if they give none, power-cycle \
             the node, and check the GPU's power and the driver's firmware files",
        ),
        EventKind::NicFailure => meaning(
            Error,
            "a firmware failure",
            "drain the node and reset the NIC (`mlxfwreset`), or reboot; if it recurs, check its \
             firmware and its slot",
        ),
        EventKind::NicStrain => {
            meaning(Info, "heat or a lack of power", "check the NIC's cooling and its slot's power")
        }
    }
}

/// What is left to do once the log shows a fault to be over. No restart repairs memory.
pub(super) fn follow_up(kind: EventKind) -> Option<&'static str> {
    use AmdFault::*;
    Some(match kind {
        EventKind::Xid(Xid::REMAPPING_FAILED, _) => {
            "a restart repairs no memory: if `nvidia-smi -q -d ROW_REMAPPER` shows a remapping \
             failure, have the vendor service the GPU"
        }
        EventKind::Xid(Xid(48 | 63 | 94 | 95 | 140 | 171 | 172), _) => {
            "see in `nvidia-smi -q -d ROW_REMAPPER,PAGE_RETIREMENT` that no repair is pending or failed"
        }
        EventKind::Amd(BadPageLimit | NearBadPageLimit) => {
            "a restart repairs no memory: read `amd-smi bad-pages`, and show it to the vendor"
        }
        _ => return None,
    })
}

/// Whether the driver's own words add to the name of the fault.
pub(super) fn is_quoted(kind: EventKind) -> bool {
    match kind {
        EventKind::Xid(_, note) => matches!(note, Some(XidNote::AwaitsReset | XidNote::Calls(_))),
        EventKind::Sxid { .. } | EventKind::Aer(_) | EventKind::FellOffBus => false,
        EventKind::Amd(AmdFault::PageFault) => false,
        _ => true,
    }
}

pub(super) fn explains_failed_start(kind: EventKind) -> bool {
    match kind {
        EventKind::Xid(number, _) => {
            matches!(catalog::xid(number).action, XidAction::CheckPower | XidAction::UpdateSoftware)
        }
        EventKind::Refused(Refusal::ProbeFailed | Refusal::VersionMismatch) => false,
        EventKind::Refused(_) | EventKind::Amd(AmdFault::BadPageLimit) => true,
        _ => false,
    }
}

fn xid(number: Xid, note: Option<XidNote>) -> Meaning {
    let entry = catalog::xid(number);
    let (severity, remedy) = match (note, entry.action) {
        (Some(XidNote::Fatal), _) => (Error, RESET),
        (Some(XidNote::Nonfatal), _) => (Info, WATCH),
        (Some(XidNote::AwaitsReset), _) => {
            (Warning, "reset the GPU (`nvidia-smi -r`) when it is idle, to finish the repair")
        }
        (Some(XidNote::Calls(action)), _) => (Error, recovery(action)),
        (None, _) if number == Xid::CONTAINED => (Info, CONTAINED),
        (None, _) if number == Xid::REMAPPING_FAILED => (Error, NOT_REMAPPED),
        (None, XidAction::Ignore) => (Info, WATCH),
        (None, XidAction::RestartProgram) => (Info, RESTART_PROGRAM),
        (None, XidAction::DebugProgram) => (Info, OWN_FAULT),
        (None, XidAction::ResetNow) => (Error, RESET),
        (None, XidAction::Reset) => (Warning, RESET),
        (None, XidAction::RestartMachine) => (Error, RESEAT),
        (None, XidAction::RestartGuest) => (Warning, "restart the virtual machine"),
        (None, XidAction::CheckPower) => (Warning, CONNECT_POWER),
        (None, XidAction::UpdateSoftware) => (Error, MATCH_GUEST),
        (None, XidAction::AsStated | XidAction::Investigate) => {
            (Warning, "look the whole line up in NVIDIA's Xid catalogue")
        }
    };
    meaning(severity, format!("Xid {} ({})", number.0, entry.meaning), remedy)
}

fn recovery(action: RecoveryAction) -> &'static str {
    match action {
        RecoveryAction::Reset | RecoveryAction::DrainAndReset => RESET,
        RecoveryAction::Reboot => REBOOT,
        RecoveryAction::DrainPeers => {
            "stop the programs that use its peers' memory, then see what `nvidia-smi -q` calls for"
        }
        RecoveryAction::RecoverImexDomain => "recover the IMEX domain on each of its nodes",
    }
}

fn refusal(cause: Refusal) -> Meaning {
    let not_started = |remedy| meaning(Error, "that the driver could not start it", remedy);
    match cause {
        Refusal::OffTheBus => meaning(Error, "that it fell off the bus", RESEAT),
        Refusal::VersionMismatch => meaning(
            Error,
            "a version mismatch between its libraries and its kernel module",
            "make sure that the kernel module and all NVIDIA driver components have the same \
             version: after an upgrade, reboot or reload the module; in a container, use the \
             host's libraries",
        ),
        Refusal::NeedsOpenModule => {
            not_started("install the NVIDIA open kernel modules in place of the closed ones")
        }
        Refusal::NeedsClosedModule => {
            not_started("install NVIDIA's proprietary kernel modules in place of the open ones")
        }
        Refusal::Unsupported => not_started("install a driver release that supports this GPU"),
        Refusal::NeedsLegacyDriver => meaning(
            Warning,
            "that it ignores a GPU which is too old for it",
            "install the legacy driver that supports that GPU, if it is to be used",
        ),
        Refusal::GuestUnlikeHost => not_started(MATCH_GUEST),
        Refusal::InvalidBar => not_started(
            "give the GPU's BARs room: turn on Above 4G Decoding in the firmware, boot with \
             pci=realloc, or widen the guest's 64-bit MMIO window",
        ),
        Refusal::NoPowerCable => not_started(CONNECT_POWER),
        Refusal::ProbeFailed => not_started("read the driver's lines before this one for a cause"),
        Refusal::Unstated => not_started("read the rest of the driver's message, which says why"),
    }
}

fn nvidia(fault: NvidiaFault) -> Meaning {
    match fault {
        NvidiaFault::GpuLost => meaning(Error, "that a GPU fell off the bus", RESEAT),
        NvidiaFault::NeedsReset => meaning(Error, "that a GPU needs a reset", RESET),
        NvidiaFault::NeedsReboot => meaning(Error, "that the node needs a reboot", REBOOT),
        NvidiaFault::LinkDetection => {
            meaning(Warning, "that it could not detect a GPU's NVLinks", REBOOT)
        }
        NvidiaFault::DisplayHang => meaning(Warning, "a hang of a GPU's display engine", REBOOT),
    }
}

fn amd(fault: AmdFault) -> Meaning {
    match fault {
        AmdFault::Uncorrectable => meaning(Error, "an uncorrectable hardware error", RAS),
        AmdFault::FatalInterrupt => meaning(Error, "a fatal uncorrectable hardware error", RAS),
        AmdFault::PoisonConsumed => meaning(Error, "a read of uncorrectable data", RAS),
        AmdFault::Deferred => meaning(Warning, "a deferred hardware error", RAS),
        AmdFault::Corrected => meaning(Info, "a corrected hardware error", WATCH),
        AmdFault::CheckRecord => meaning(Info, "a hardware error record", WATCH),
        AmdFault::BadPageLimit => meaning(
            Error,
            "too many bad pages of memory",
            "drain the node, and have the vendor service the GPU",
        ),
        AmdFault::NearBadPageLimit => meaning(
            Warning,
            "nearly too many bad pages of memory",
            "arrange for the vendor to service the GPU",
        ),
        AmdFault::Hang => meaning(Warning, "a hang", REBOOT),
        AmdFault::SoftRecovered => meaning(Info, "a hang that the driver ended", OWN_FAULT),
        AmdFault::ResetBegun => meaning(Warning, "the start of a reset", REBOOT),
        AmdFault::ResetFailed => meaning(Error, "a reset that failed", REBOOT),
        AmdFault::ResumeFailed => meaning(Error, "that it could not resume", REBOOT),
        AmdFault::RingTestFailed => meaning(Error, "an engine that failed its test", REBOOT),
        AmdFault::VideoTestFailed => meaning(
            Info,
            "a video engine that failed its test",
            "reboot, if jobs encode or decode video",
        ),
        AmdFault::PageFault => meaning(Info, "a page fault in a program", OWN_FAULT),
        AmdFault::SmuSilent => meaning(Warning, "that its power controller is silent", REBOOT),
        AmdFault::Overheated => meaning(
            Error,
            "a critical temperature",
            "drain the node, and check its fans, its airflow or its coolant",
        ),
        AmdFault::Xgmi => meaning(Error, "an xGMI failure", REBOOT),
    }
}

//! The messages of NVIDIA's driver, from its open kernel modules.

use super::entry::{Entry, Sign, find, look_up};
use super::line::address;
use crate::model::{
    EventKind, LogDriver, NvidiaFault, PciAddress, RecoveryAction, Refusal, Stamp, Xid, XidNote,
};

const ACTIONS: [(&str, RecoveryAction); 7] = [
    ("(GPU Reset Required)", RecoveryAction::Reset),
    ("(Node Reboot Required)", RecoveryAction::Reboot),
    ("(PF FLR)", RecoveryAction::Reset),
    ("(OS Reboot)", RecoveryAction::Reboot),
    ("(Drain P2P)", RecoveryAction::DrainPeers),
    ("(Drain and Reset)", RecoveryAction::DrainAndReset),
    ("(Recover IMEX Domain)", RecoveryAction::RecoverImexDomain),
];

/// A status is in brackets only where it was returned. Assertions also name those they allow.
const UNNUMBERED: [(&str, NvidiaFault); 7] = [
    ("GPU lost from the bus [NV_ERR_GPU_IS_LOST]", NvidiaFault::GpuLost),
    ("Reset required [NV_ERR_RESET_REQUIRED]", NvidiaFault::NeedsReset),
    // kernel_gsp.c, nv_gpu_ops.c
    ("GPU marked for reset", NvidiaFault::NeedsReset),
    ("uvm encountered global fatal error *, requiring os reboot", NvidiaFault::NeedsReboot),
    // kernel_nvlink.c, kernel_nvlink_gh100.c
    ("Failed to update Rx Detect Link mask", NvidiaFault::LinkDetection),
    ("postRxDetLinkMask failed", NvidiaFault::LinkDetection),
    // nvidia-modeset
    ("Error while waiting for GPU progress", NvidiaFault::DisplayHang),
];

const GUEST_UNLIKE_HOST: &str = "Guest driver is incompatible with host driver";

/// A message that states its cause, over several lines.
struct Cause {
    refusal: Refusal,
    /// Words that one of its lines has.
    sign: &'static str,
    /// The rest of the sentence that starts "The NVIDIA GPU".
    words: &'static str,
}

const CAUSES: [Cause; 8] = [
    Cause {
        refusal: Refusal::OffTheBus,
        sign: "fallen off the bus and is not",
        words: "has fallen off the bus and is not responding to commands.",
    },
    Cause {
        refusal: Refusal::NeedsOpenModule,
        sign: "requires use of the NVIDIA open",
        words: "requires use of the NVIDIA open kernel modules.",
    },
    Cause {
        refusal: Refusal::NeedsClosedModule,
        sign: "is not supported by open",
        words: "is not supported by open nvidia.ko",
    },
    Cause {
        refusal: Refusal::NeedsClosedModule,
        sign: "vGPU host system is not supported by",
        words: "",
    },
    Cause {
        refusal: Refusal::Unsupported,
        sign: "system is not supported by the",
        words: "is not supported by the NVIDIA driver release.",
    },
    Cause {
        refusal: Refusal::NeedsLegacyDriver,
        sign: "supported through the NVIDIA",
        words: "is supported through the NVIDIA Legacy drivers.",
    },
    Cause { refusal: Refusal::InvalidBar, sign: "I/O region assigned to your NVIDIA", words: "" },
    Cause { refusal: Refusal::VersionMismatch, sign: "API mismatch", words: "" },
];

fn entry(sign: Sign, address: Option<PciAddress>, text: String) -> Entry {
    Entry::new(sign, LogDriver::Nvidia, address, text)
}

/// The first address in `text`. That of an Xid has no function.
pub(super) fn first_address(text: &str) -> Option<PciAddress> {
    text.split([' ', '(', ')', '\n', '\\'])
        .find_map(|word| address(word.trim_start_matches("PCI:").trim_end_matches([':', '.', ','])))
}

/// The device, the number and the rest of `Xid (PCI:0000:3b:00): 79, ...`.
fn numbered(text: &str) -> Option<(PciAddress, u32, &str)> {
    let (device, rest) = text.split_once("): ")?;
    let digits = rest.bytes().take_while(u8::is_ascii_digit).count();
    Some((first_address(device)?, rest[..digits].parse().ok()?, &rest[digits..]))
}

/// Whether `message` is an Xid that ends before its number does.
pub(super) fn is_cut(message: &str) -> bool {
    let Some((_, text)) = message.split_once("NVRM: Xid (") else { return false };
    numbered(text).is_none_or(|(_, _, rest)| rest.is_empty())
}

/// A message of one line.
pub(super) fn read(message: &str) -> Option<Entry> {
    if let Some((_, text)) = message.split_once("SXid (") {
        return sxid(text);
    }
    if let Some((_, text)) = message.split_once("NVRM: Xid (") {
        return xid(text);
    }
    let (_, text) = message.split_once("NVRM: ")?;
    if text.starts_with("loading NVIDIA") {
        return Some(entry(Sign::DriverLoaded, None, "NVRM: loading NVIDIA".into()));
    }
    let messages = [
        ("GPU has fallen off the bus", EventKind::FellOffBus),
        ("has fallen off the bus.", EventKind::FellOffBus),
        ("RmInitAdapter failed! (*:*:*)", EventKind::FailedToStart),
        ("RmInitAdapter failed", EventKind::FailedToStart),
        ("The host version (*) is too old", EventKind::Refused(Refusal::GuestUnlikeHost)),
        (
            "GPU does not have the necessary power cables connected",
            EventKind::Refused(Refusal::NoPowerCable),
        ),
    ];
    let Some((kind, words)) = look_up(text, &messages) else { return unnumbered(text) };
    let device = first_address(text);
    let name = device.map_or(String::new(), |device| format!("GPU {device}: "));
    Some(entry(Sign::Fault(kind), device, format!("NVRM: {name}{words}")))
}

pub(super) fn unnumbered(message: &str) -> Option<Entry> {
    let (fault, words) = look_up(message, &UNNUMBERED)?;
    Some(entry(Sign::Fault(EventKind::Nvidia(fault)), None, format!("NVRM: {words}")))
}

/// The driver core's line, which it has worded in two ways.
pub(super) fn failed_probe(message: &str) -> Option<Entry> {
    let (_, rest) = message.split_once("nvidia: probe of ").unwrap_or(("", ""));
    let device = if message.contains("probe with driver nvidia failed") {
        first_address(message)?
    } else {
        first_address(rest).filter(|_| rest.contains(" failed"))?
    };
    // The driver turns virtual functions down as a matter of course.
    let sign = Sign::Fault(EventKind::Refused(Refusal::ProbeFailed));
    let words = "probe with driver nvidia failed";
    (device.function() == 0).then(|| Entry::of_device(sign, LogDriver::Nvidia, Some(device), words))
}

fn sxid(text: &str) -> Option<Entry> {
    let (device, number, rest) = numbered(text)?;
    // One event has further lines of data, with no severity.
    let (is_fatal, words) = look_up(rest, &[(", Fatal", true), (", Non-fatal", false)])?;
    let text = format!("nvidia-nvswitch: SXid (PCI:{device}): {number}{words}");
    Some(entry(Sign::Fault(EventKind::Sxid { number, is_fatal }), Some(device), text))
}

fn xid(text: &str) -> Option<Entry> {
    /// No Xid's number begins with a greater one.
    const LONGEST_START: u32 = 19;
    let (device, number, rest) = numbered(text)?;
    if rest.is_empty() && number <= LONGEST_START {
        return None;
    }
    let plain = Sign::Fault(EventKind::Xid(Xid(number), None));
    let (sign, words) = stated(Xid(number), rest).unwrap_or((plain, String::new()));
    let name = device.to_string();
    let text = format!("NVRM: Xid (PCI:{}): {number}, {words}", name.trim_end_matches(".0"));
    Some(entry(sign, Some(device), text.trim_end().into()))
}

/// What the rest of an Xid's line adds to its number, and the words that say so.
fn stated(xid: Xid, rest: &str) -> Option<(Sign, String)> {
    let notes: &[_] = match xid.0 {
        63 => &[
            ("reset gpu to activate", XidNote::AwaitsReset),
            ("reboot to activate", XidNote::AwaitsReset),
        ],
        78 if rest.contains(GUEST_UNLIKE_HOST) => {
            let kind = EventKind::Refused(Refusal::GuestUnlikeHost);
            return Some((Sign::Fault(kind), GUEST_UNLIKE_HOST.into()));
        }
        // The driver then marks the GPU for that action, as Xid 154 reports on later drivers. See
        // `gpuUpdateErrorContainmentState_GA100` in NVIDIA's open kernel modules.
        94 => &[
            ("D-RST: Yes", XidNote::Calls(RecoveryAction::DrainAndReset)),
            ("RST: Yes", XidNote::Calls(RecoveryAction::Reset)),
        ],
        144..=150 => &[(" Nonfatal", XidNote::Nonfatal), (" Fatal", XidNote::Fatal)],
        _ if xid == Xid::RECOVERY_ACTION => return recovery(rest),
        _ => return None,
    };
    let (note, words) = look_up(rest, notes)?;
    Some((Sign::Fault(EventKind::Xid(xid, Some(note))), words.trim().into()))
}

/// `GPU recovery action changed from 0x0 (None) to 0x1 (GPU Reset Required)`.
fn recovery(rest: &str) -> Option<(Sign, String)> {
    let (from, to) = rest.rsplit_once(" to ")?;
    if !to.contains("(None)") {
        let (action, name) = look_up(to, &ACTIONS)?;
        let kind = EventKind::Xid(Xid::RECOVERY_ACTION, Some(XidNote::Calls(action)));
        return Some((Sign::Fault(kind), format!("GPU recovery action changed to {name}")));
    }
    let before = look_up(from, &ACTIONS);
    let by_reset =
        matches!(before, Some((RecoveryAction::Reset | RecoveryAction::DrainAndReset, _)));
    let name = before.map_or("(None)", |(_, name)| name);
    Some((
        Sign::Recovered { by_reset },
        format!("GPU recovery action changed from {name} to (None)"),
    ))
}

/// What has been read of a message that takes several lines. They can come in either order.
#[derive(Default)]
pub(super) struct Paragraph {
    stamp: Stamp,
    address: Option<PciAddress>,
    refusal: Option<Refusal>,
    /// Only the message for a lost GPU goes on from "installed in this system has".
    ends_with_has: bool,
    /// The client's and the module's.
    versions: Vec<String>,
}

impl Paragraph {
    /// Returns the message before, if `message` starts another.
    pub fn read(&mut self, message: &str, stamp: Stamp) -> Option<Entry> {
        let (_, text) = message.split_once("NVRM: ")?;
        let names_gpu = ["The NVIDIA GPU ", "The NVIDIA vGPU ", "BAR* is * @ ", "is invalid (PCI:"]
            .iter()
            .any(|pattern| find(text, pattern).is_some());
        let address = first_address(text).filter(|_| names_gpu);
        let refusal = CAUSES.iter().find(|cause| text.contains(cause.sign)).map(|it| it.refusal);
        let wants_address = self.address.is_none() && self.refusal.is_none_or(names_a_gpu);
        let starts_another = refusal.is_some() && self.refusal.is_some()
            || address.is_some() && !wants_address
            || refusal.is_some_and(|new| !names_a_gpu(new));
        let before = if starts_another { self.finish() } else { None };
        if address.is_some() || refusal.is_some() {
            self.stamp = stamp;
        }
        self.address = self.address.or(address);
        self.refusal = self.refusal.or(refusal);
        self.ends_with_has |= self.address.is_some() && text.ends_with("in this system has");
        if self.refusal == Some(Refusal::VersionMismatch) {
            let versions = text.split("the version ").skip(1).filter_map(version);
            self.versions.extend(versions.take(2 - self.versions.len()));
        }
        before
    }

    pub fn finish(&mut self) -> Option<Entry> {
        let Self { stamp, address, refusal, ends_with_has, versions } = std::mem::take(self);
        let implied = if ends_with_has { Refusal::OffTheBus } else { Refusal::Unstated };
        let refusal = refusal.or(address.and(Some(implied)))?;
        let words = match (refusal, &versions[..]) {
            (Refusal::VersionMismatch, [client, module]) => format!(
                "API mismatch: the client has the version {client}, but this kernel module has \
                 the version {module}. {SAME_VERSION}"
            ),
            (Refusal::VersionMismatch, _) => format!("API mismatch. {SAME_VERSION}"),
            (Refusal::InvalidBar, _) => format!(
                "This PCI I/O region assigned to your NVIDIA device is invalid{}",
                address.map_or(String::new(), |address| format!(" (PCI:{address})"))
            ),
            _ => format!(
                "The NVIDIA GPU {}installed in this system {}",
                address.map_or(String::new(), |address| format!("{address} ")),
                CAUSES.iter().find(|cause| cause.refusal == refusal).map_or("", |it| it.words)
            ),
        };
        let text = format!("NVRM: {}", words.trim_end());
        Some(Entry { stamp, ..entry(Sign::Fault(EventKind::Refused(refusal)), address, text) })
    }
}

const SAME_VERSION: &str = "Please make sure that this kernel module and all NVIDIA driver \
                            components have the same version.";

fn names_a_gpu(refusal: Refusal) -> bool {
    !matches!(refusal, Refusal::VersionMismatch | Refusal::NeedsLegacyDriver)
}

fn version(text: &str) -> Option<String> {
    let length = text.bytes().take(16).take_while(|b| b.is_ascii_digit() || *b == b'.').count();
    Some(text[..length].trim_end_matches('.').to_owned()).filter(|version| !version.is_empty())
}
